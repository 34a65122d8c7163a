"""Turns a request into the bytes that are sent. No I/O."""

from collections.abc import Mapping

from requests import PreparedRequest
from requests.exceptions import InvalidHeader
from urllib3.util.request import body_to_chunks

from scraperd.model.errors import FetchError
from scraperd.model.urls import parse_url
from scraperd.web.request import Request

_FRAMING = ("content-length", "transfer-encoding")
_WITH_BODY = ("POST", "PUT", "PATCH")
_BLOCK_BYTES = 65536


def framed(request: PreparedRequest) -> Request:
    """The request with a Host, its body in one piece, and the length of that body whatever its headers claimed."""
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


def message(method: str, target: str, headers: Mapping[str, bytes], body: bytes | None = None) -> bytes:
    lines = [f"{method} {target} HTTP/1.1".encode()]
    lines += [b"%b: %b" % (name.encode(), value) for name, value in headers.items()]
    head = b"\r\n".join(lines)
    if not head.count(b"\r") == head.count(b"\n") == len(headers):
        raise InvalidHeader("a header of the request holds a line break")
    return b"%b\r\n\r\n%b" % (head, body or b"")


def _as_bytes(data: bytes | str, charset: str = "utf-8") -> bytes:
    return data.encode(charset) if isinstance(data, str) else data
