"""Reads a response's status line and headers, as tolerantly as a browser."""

import re
from collections.abc import Callable
from typing import NamedTuple

from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB, MAX_HEAD_BYTES
from scraperd.web.net.tls import describe

RECEIVE_BYTES = 96 * KIB  # most compressed pages in one call, yet below the size at which malloc asks the kernel

_BLANK = re.compile(rb"\s+")
_FOLD = re.compile(r"\n[ \t]+")
_END = re.compile(rb"\n\r?\n")
# A few stray bytes may come first, left by a server that miscounted the body before.
_STATUS = re.compile(r".{0,4}?HTTP/(\d)(?:\.(\d))?[ \t]+([1-9]\d\d)(?!\d)(.*)", re.IGNORECASE | re.ASCII)
_START = re.compile(rb".{0,4}?HTTP/", re.IGNORECASE)


class Unanswered(FetchError):
    """Nothing that looks like a response came: the mark of a kept connection that had gone bad."""

    def __init__(self, detail: str) -> None:
        super().__init__("protocol", detail)


class Head(NamedTuple):
    status: int
    reason: str
    modern: bool  # HTTP/1.1, not 1.0
    headers: list[tuple[str, str]]
    values: dict[str, list[str]]  # by lower-case name
    rest: bytes  # what arrived after the head

    def tokens(self, name: str) -> list[str]:
        """The items of a comma-separated header, over all of its lines, in lower case."""
        if name not in self.values:
            return []
        return [token for item in ",".join(self.values[name]).lower().split(",") if (token := item.strip())]


def read_head(receive: Callable[[int], bytes]) -> Head:
    """The final response's head. Interim responses are skipped, and count toward the limit."""
    data: bytes | bytearray = _more(receive, first=True)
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
                modern = (major, minor) >= ("1", "1")
                return Head(int(code), reason.strip(" \t\r"), modern, *_parse(fields), bytes(data[end.end() :]))
            start = end.end()
        elif len(data) >= MAX_HEAD_BYTES:
            raise FetchError("protocol", f"the response's headers are longer than {MAX_HEAD_BYTES // KIB} KiB")
        elif len(data) - start > 8 and not _START.match(data, start):
            raise _not_http(data[start : start + 40].decode("latin-1"))
        else:
            searched = len(data) - 2
            data = data if isinstance(data, bytearray) else bytearray(data)
            data += _more(receive, first=len(data) <= 4)


def _more(receive: Callable[[int], bytes], first: bool) -> bytes:
    try:
        if data := receive(RECEIVE_BYTES):
            return data
        what = "the server closed the connection"
    except OSError as error:
        what = f"the connection broke ({describe(error)})"
    raise Unanswered(f"{what} with no response") if first else FetchError("protocol", f"{what} within the headers")


def _parse(fields: str) -> tuple[list[tuple[str, str]], dict[str, list[str]]]:
    headers = []
    values: dict[str, list[str]] = {}
    for line in _FOLD.sub(" ", fields.replace("\r\n", "\n")).replace("\r", " ").replace("\0", " ").split("\n"):
        name, colon, value = line.partition(":")
        if colon and (name := name.strip(" \t")):
            headers.append((name, value := value.strip(" \t")))
            values.setdefault(name.lower(), []).append(value)
    return headers, values


def _not_http(start: str) -> Unanswered:
    return Unanswered(f"the answer is not HTTP: it begins {start[:40]!a}")
