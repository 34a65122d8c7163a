"""The HTTP/1.1 wire format (RFC 9112): writing a request, parsing a response's head, and finding the end of its body.

The head is the status line and the headers, and is parsed as tolerantly as in a browser. This module opens no sockets.
"""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from requests import PreparedRequest
from requests.exceptions import InvalidHeader
from urllib3.util.request import body_to_chunks

from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB, MAX_HEAD_BYTES
from scraperd.model.urls import parse_url
from scraperd.web.request import Request
from scraperd.web.tls import describe_error

_FRAMING = ("content-length", "transfer-encoding")
_WITH_BODY = ("POST", "PUT", "PATCH")
_BLOCK_BYTES = 65536

RECEIVE_BYTES = 96 * KIB  # enough for most compressed pages, yet below the size at which malloc calls mmap

_BLANK = re.compile(rb"\s+")
_FOLD = re.compile(r"\n[ \t]+")
_END = re.compile(rb"\n\r?\n")
# A few stray bytes may come first, left by a server that miscounted the previous body.
_STATUS = re.compile(r".{0,4}?HTTP/(\d)(?:\.(\d))?[ \t]+([1-9]\d\d)(?!\d)(.*)", re.IGNORECASE | re.ASCII)
_START = re.compile(rb".{0,4}?HTTP/", re.IGNORECASE)

_MAX_LINE = 16 * KIB
_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9A-Fa-f]{1,16})[ \t\r]*(?:;|$)")


def from_prepared(request: PreparedRequest) -> Request:
    """Converts a PreparedRequest to a Request that is ready to send.

    It adds Host, joins the body into one piece, and sets Content-Length to the true length whatever the headers said.
    """
    if not (url := parse_url(request.url or "")):
        raise FetchError("bad_url", "the request has no usable HTTP URL")
    method = request.method or "GET"
    headers = {"Host": url.authority.encode()}
    for name in request.headers:
        if (lower := name.lower()) not in _FRAMING:
            value = request.headers[name]
            headers["Host" if lower == "host" else name] = _as_bytes(value, "latin-1")
    body = None
    if request.body is not None or method in _WITH_BODY:
        body = b"".join(map(_as_bytes, body_to_chunks(request.body, method, _BLOCK_BYTES).chunks or ()))
        headers["Content-Length"] = b"%d" % len(body)
    return Request(url, method, headers, body)


def serialize_request(method: str, target: str, headers: Mapping[str, bytes], body: bytes | None = None) -> bytes:
    """Returns the bytes of a request. Raises InvalidHeader if a line break in a header would start another header."""
    lines = [f"{method} {target} HTTP/1.1".encode()]
    lines += [b"%b: %b" % (name.encode(), value) for name, value in headers.items()]
    head = b"\r\n".join(lines)
    if not head.count(b"\r") == head.count(b"\n") == len(headers):
        raise InvalidHeader("a header of the request holds a line break")
    return b"%b\r\n\r\n%b" % (head, body or b"")


def _as_bytes(data: bytes | str, charset: str = "utf-8") -> bytes:
    return data.encode(charset) if isinstance(data, str) else data


class NoResponse(FetchError):
    """Raised when nothing that looks like HTTP came back.

    On a pooled connection, it usually means that the server closed it.
    """

    def __init__(self, detail: str) -> None:
        super().__init__("protocol", detail)


class ResponseHead(NamedTuple):
    """A response's status line and headers."""

    status: int
    reason: str
    is_http11: bool  # HTTP/1.1, not 1.0
    headers: list[tuple[str, str]]
    values: dict[str, list[str]]  # by lower-case name
    rest: bytes  # what arrived after the head

    def tokens(self, name: str) -> list[str]:
        """Returns the comma-separated items of all headers with this name, in lower case."""
        if name not in self.values:
            return []
        return [token for item in ",".join(self.values[name]).lower().split(",") if (token := item.strip())]


def read_head(receive: Callable[[int], bytes]) -> ResponseHead:
    """Reads from `receive` until it has the head of the final response, and returns that head.

    Interim (1xx) responses are skipped, but count toward the size limit.
    """
    data: bytes | bytearray = _receive_more(receive, first=True)
    start = searched = 0
    while True:
        if blank := _BLANK.match(data, start):
            start = blank.end()
        if end := _END.search(data, max(start, searched), MAX_HEAD_BYTES):
            line, _, fields = data[start : end.start()].decode("latin-1").partition("\n")
            if not (status := _STATUS.match(line)):
                raise _not_http(line)
            major, minor, code, reason = status.groups("0")
            if code >= "200" or code == "101":
                is_http11 = (major, minor) >= ("1", "1")
                return ResponseHead(
                    int(code), reason.strip(" \t\r"), is_http11, *_parse_headers(fields), bytes(data[end.end() :])
                )
            start = end.end()
        elif len(data) >= MAX_HEAD_BYTES:
            raise FetchError("protocol", f"the response's headers are longer than {MAX_HEAD_BYTES // KIB} KiB")
        elif len(data) - start > 8 and not _START.match(data, start):
            raise _not_http(data[start : start + 40].decode("latin-1"))
        else:
            searched = len(data) - 2
            data = data if isinstance(data, bytearray) else bytearray(data)
            data += _receive_more(receive, first=len(data) <= 4)


def _receive_more(receive: Callable[[int], bytes], first: bool) -> bytes:
    """Returns the next bytes of a response's head.

    If the connection ends, it raises NoResponse when these are the `first` bytes, and otherwise FetchError.
    """
    try:
        if data := receive(RECEIVE_BYTES):
            return data
        what = "the server closed the connection"
    except OSError as error:
        what = f"the connection broke ({describe_error(error)})"
    raise NoResponse(f"{what} with no response") if first else FetchError("protocol", f"{what} within the headers")


def _parse_headers(fields: str) -> tuple[list[tuple[str, str]], dict[str, list[str]]]:
    """Returns the headers as a list in their order, and indexed by lower-case name. It skips malformed lines."""
    headers = []
    values: dict[str, list[str]] = {}
    for line in _FOLD.sub(" ", fields.replace("\r\n", "\n")).replace("\r", " ").replace("\0", " ").split("\n"):
        name, colon, value = line.partition(":")
        if colon and (name := name.strip(" \t")):
            headers.append((name, value := value.strip(" \t")))
            values.setdefault(name.lower(), []).append(value)
    return headers, values


def _not_http(start: str) -> NoResponse:
    return NoResponse(f"the answer is not HTTP: it begins {start[:40]!a}")


class LengthFraming:
    """Finds the end of a body by its Content-Length. With no length, the body ends when the connection closes."""

    error_detail = None

    def __init__(self, length: int | None, keep_alive: bool) -> None:
        self._length = length
        self.left = length or 0  # the bytes known to be still to come
        self.done = length == 0
        self.keep_alive = keep_alive and length is not None

    def feed(self, data: bytes) -> bytes:
        """Takes bytes from the connection, and returns the part that belongs to the body."""
        if self._length is None:
            return data
        if len(data) > self.left:
            data, self.keep_alive = data[: self.left], False
        self.left -= len(data)
        self.done = not self.left
        return data

    def feed_eof(self) -> None:
        """Handles the end of the connection. Raises FetchError if the body is incomplete."""
        if self._length is not None:
            raise FetchError("protocol", f"the body was cut after {self._length - self.left} of {self._length} bytes")
        self.done = True


class ChunkedFraming:
    """Decodes a body that is sent with `Transfer-Encoding: chunked`, and finds its end."""

    def __init__(self, keep_alive: bool) -> None:
        self.left = 0  # the bytes of the current chunk that are still to come
        self.done = False
        self.keep_alive = keep_alive
        self.error_detail: str | None = None  # recorded and not raised, so the data before it is kept
        self._line = b""
        self._after_chunk = self._in_trailers = False
        self._overhead_budget = MAX_HEAD_BYTES  # bounds size lines and trailers, so they cannot go on for ever

    def feed(self, data: bytes) -> bytes:
        """Takes bytes from the connection, and returns the chunk data in them."""
        data, self._line = self._line + data, b""
        parts, at = [], 0
        while at < len(data) and not (self.done or self.error_detail):
            if self.left:
                parts.append(part := data[at : at + self.left])
                at += len(part)
                self.left -= len(part)
                self._overhead_budget += 16 * len(part)
            elif (end := data.find(b"\n", at)) >= 0:
                self._feed_line(data[at:end])
                at = end + 1
            elif len(data) - at > _MAX_LINE:
                self.error_detail = "a line between the body's chunks has no end"
            else:
                self._line, at = data[at:], len(data)
        if at < len(data):
            self.keep_alive = False
        return b"".join(parts)

    def feed_eof(self) -> None:
        """Handles the end of the connection. Raises FetchError unless the last chunk has arrived."""
        if not self._in_trailers:
            raise FetchError("protocol", "the body was cut before its last chunk")
        self.done, self.keep_alive = True, False

    def _feed_line(self, line: bytes) -> None:
        """Handles one line that is not chunk data: a chunk's size, the line break after a chunk, or a trailer."""
        self._overhead_budget -= len(line) + 1
        if self._overhead_budget < 0:
            self.error_detail = "the body's chunks carry next to no data"
        elif self._in_trailers:
            self.done = line in (b"", b"\r")
        elif self._after_chunk:
            self._after_chunk = False
            if line not in (b"", b"\r"):
                self.error_detail = "a chunk of the body is longer than it says"
        elif size := _CHUNK_SIZE.match(line):
            self.left = int(size[1], 16)
            self._after_chunk, self._in_trailers = True, not self.left
        else:
            self.error_detail = "a chunk of the body has no valid size"


def framing_of(head: ResponseHead, method: str = "GET") -> LengthFraming | ChunkedFraming:
    """Returns the framing that finds the end of this response's body.

    The framing also knows whether the connection can be reused.
    """
    connection = head.tokens("connection") + head.tokens("proxy-connection")
    keep_alive = "close" not in connection and (head.is_http11 or "keep-alive" in connection)
    if method == "HEAD" or head.status in (101, 204, 304):
        return LengthFraming(0, keep_alive and head.status != 101)
    lengths = head.tokens("content-length")
    if "chunked" in head.tokens("transfer-encoding"):
        return ChunkedFraming(keep_alive and not lengths)
    stated = {int(length) if length.isascii() and length.isdigit() and len(length) < 20 else None for length in lengths}
    if len(stated) > 1:
        raise FetchError("protocol", "the response states different lengths for its body")
    return LengthFraming(stated.pop() if stated else None, keep_alive)
