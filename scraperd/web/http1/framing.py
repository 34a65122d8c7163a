"""Finds where a body ends in the bytes of a connection (RFC 9112, section 6). No I/O."""

import re

from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB, MAX_HEAD_BYTES
from scraperd.web.http1.head import Head

_MAX_LINE = 16 * KIB
_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9A-Fa-f]{1,16})[ \t\r]*(?:;|$)")


class Counted:
    """A body of a stated length, or with none, one that lasts until the connection closes."""

    fault = None

    def __init__(self, length: int | None, keep_alive: bool) -> None:
        self._length = length
        self.left = length or 0  # the bytes known to be still to come
        self.done = length == 0
        self.keep_alive = keep_alive and length is not None

    def take(self, data: bytes) -> bytes:
        """The part of these bytes that is body."""
        if self._length is None:
            return data
        if len(data) > self.left:
            data, self.keep_alive = data[: self.left], False
        self.left -= len(data)
        self.done = not self.left
        return data

    def closed(self) -> None:
        if self._length is not None:
            raise FetchError("protocol", f"the body was cut after {self._length - self.left} of {self._length} bytes")
        self.done = True


class Chunked:
    def __init__(self, keep_alive: bool) -> None:
        self.left = 0  # of the current chunk
        self.done = False
        self.keep_alive = keep_alive
        self.fault: str | None = None  # noted rather than raised, so that what came before it is not lost
        self._line = b""
        self._after_chunk = self._in_trailers = False
        self._allowance = MAX_HEAD_BYTES  # for all that is not body, which must not go on for ever

    def take(self, data: bytes) -> bytes:
        """The part of these bytes that is body."""
        data, self._line = self._line + data, b""
        parts, at = [], 0
        while at < len(data) and not (self.done or self.fault):
            if self.left:
                parts.append(part := data[at : at + self.left])
                at += len(part)
                self.left -= len(part)
                self._allowance += 16 * len(part)
            elif (end := data.find(b"\n", at)) >= 0:
                self._take_line(data[at:end])
                at = end + 1
            elif len(data) - at > _MAX_LINE:
                self.fault = "a line between the body's chunks has no end"
            else:
                self._line, at = data[at:], len(data)
        if at < len(data):
            self.keep_alive = False
        return b"".join(parts)

    def closed(self) -> None:
        if not self._in_trailers:
            raise FetchError("protocol", "the body was cut before its last chunk")
        self.done, self.keep_alive = True, False

    def _take_line(self, line: bytes) -> None:
        self._allowance -= len(line) + 1
        if self._allowance < 0:
            self.fault = "the body's chunks carry next to no data"
        elif self._in_trailers:
            self.done = line in (b"", b"\r")
        elif self._after_chunk:
            self._after_chunk = False
            if line not in (b"", b"\r"):
                self.fault = "a chunk of the body is longer than it says"
        elif size := _CHUNK_SIZE.match(line):
            self.left = int(size[1], 16)
            self._after_chunk, self._in_trailers = True, not self.left
        else:
            self.fault = "a chunk of the body has no valid size"


def framing_of(head: Head, method: str = "GET") -> Counted | Chunked:
    connection = head.tokens("connection") + head.tokens("proxy-connection")
    keep_alive = "close" not in connection and (head.modern or "keep-alive" in connection)
    if method == "HEAD" or head.status in (101, 204, 304):
        return Counted(0, keep_alive and head.status != 101)
    lengths = head.tokens("content-length")
    if "chunked" in head.tokens("transfer-encoding"):
        return Chunked(keep_alive and not lengths)
    stated = {int(length) if length.isascii() and length.isdigit() and len(length) < 20 else None for length in lengths}
    if len(stated) > 1:
        raise FetchError("protocol", "the response states different lengths for its body")
    return Counted(stated.pop() if stated else None, keep_alive)
