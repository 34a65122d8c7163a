"""Reads a response's status line and headers, as tolerantly as a browser."""

import re
from collections.abc import Callable
from typing import NamedTuple

from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB, MAX_HEAD_BYTES
from scraperd.web.tls import describe

RECEIVE_BYTES = 96 * KIB  # most compressed pages in one call, yet below the size at which malloc asks the kernel

_END = re.compile(rb"\n\r?\n")
# A few stray bytes may come first, left by a server that miscounted the body before.
_STATUS = re.compile(r"\s*.{0,4}?HTTP/(\d)(?:\.(\d))?[ \t]+([1-9]\d\d)(?!\d)(.*)", re.IGNORECASE | re.ASCII)
_START = re.compile(rb"\s*.{0,4}?HTTP/", re.IGNORECASE)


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
    data, room = b"", MAX_HEAD_BYTES
    while True:
        data, end = _read_to_blank_line(receive, data, room)
        head = _parse(data[:end].decode("latin-1"), data[end:])
        if head.status >= 200 or head.status == 101:
            return head
        data, room = head.rest, room - end


def _read_to_blank_line(receive: Callable[[int], bytes], start: bytes, room: int) -> tuple[bytes, int]:
    untouched = room == MAX_HEAD_BYTES
    data: bytes | bytearray = (start or _more(receive, untouched)).lstrip()
    searched, room = 0, room - 1
    while not (end := _END.search(data, searched, room + 1)):
        if len(data) > room:
            raise FetchError("protocol", f"the response's headers are longer than {MAX_HEAD_BYTES // KIB} KiB")
        if len(data) > 8 and not _START.match(data):
            raise _not_http(data[:40].decode("latin-1"))
        searched = max(0, len(data) - 2)
        more = _more(receive, untouched and len(data) <= 4)
        if data:
            data = data if isinstance(data, bytearray) else bytearray(data)
            data += more
        else:
            data = more.lstrip()
            room -= len(more) - len(data)
    return bytes(data), end.end()


def _more(receive: Callable[[int], bytes], first: bool) -> bytes:
    try:
        if data := receive(RECEIVE_BYTES):
            return data
        what = "the server closed the connection"
    except OSError as error:
        what = f"the connection broke ({describe(error)})"
    raise Unanswered(f"{what} with no response") if first else FetchError("protocol", f"{what} within the headers")


def _parse(text: str, rest: bytes) -> Head:
    lines = text.replace("\r\n", "\n").replace("\r", " ").replace("\0", " ").split("\n")
    if not (status := _STATUS.match(lines[0])):
        raise _not_http(lines[0])
    headers: list[tuple[str, str]] = []
    foldable = False
    for line in lines[1:-2]:
        name, colon, value = line.partition(":")
        if foldable and line[0] in " \t":
            name, value = headers[-1]
            headers[-1] = name, (value + " " + line.strip(" \t")).strip(" ")
        elif foldable := bool(colon and (name := name.strip(" \t"))):
            headers.append((name, value.strip(" \t")))
    values: dict[str, list[str]] = {}
    for name, value in headers:
        values.setdefault(name.lower(), []).append(value)
    major, minor, code, reason = status.groups("0")
    return Head(int(code), reason.strip(" \t"), (major, minor) >= ("1", "1"), headers, values, rest)


def _not_http(start: str) -> Unanswered:
    return Unanswered(f"the answer is not HTTP: it begins {start[:40]!a}")
