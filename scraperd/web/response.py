"""What a server answered: what its headers mean, and its body."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, Self

import gevent

from scraperd.formats.content_type import parse_content_type
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_RETRY_AFTER
from scraperd.model.text import printable, without_password
from scraperd.model.urls import Url, parse_url
from scraperd.web.dates import parse_date
from scraperd.web.decoding import gunzipped
from scraperd.web.link_header import relations_in

REDIRECTS = frozenset((301, 302, 303, 307, 308))

_STEPS_PER_TURN = 16
_NOT_ASCII = re.compile("[\x80-\xff]")


class Body(Protocol):
    def pieces(self) -> Iterator[bytes]:
        """Decoded. They end normally only if the body is whole."""

    def drain(self) -> None: ...
    def close(self) -> None: ...


class WholeBody(NamedTuple):
    """One that is in memory already."""

    data: bytes

    def pieces(self) -> Iterator[bytes]:
        return iter([self.data])

    def drain(self) -> None:
        """Nothing is left to come."""

    def close(self) -> None:
        """It holds no connection."""


class _HeldBody:
    """One that can be read from its start again. Whoever has the original lets go of it."""

    def __init__(self, original: Body) -> None:
        self._rest = original.pieces()
        self._read: list[bytes] = []
        self._error: FetchError | None = None

    def pieces(self) -> Iterator[bytes]:
        yield from self._read
        if self._error:
            raise self._error
        try:
            while piece := next(filter(None, self._rest), b""):
                self._read.append(piece)
                yield piece
        except FetchError as error:
            self._error = error
            raise

    def drain(self) -> None:
        """The rest may still be wanted."""

    def close(self) -> None:
        """The same."""


class Peer(NamedTuple):
    """Where a response came from."""

    address: str | None  # the host's; None behind a proxy
    public: bool
    dialled: tuple[str, int] = ("", 0)  # the host, or the proxy


class Response:
    """A context manager. Leaving it lets go of the body, and never waits."""

    __slots__ = ("_body", "_values", "headers", "peer", "reason", "status")

    def __init__(
        self,
        status: int,
        reason: str,
        headers: list[tuple[str, str]],
        body: Body,
        peer: Peer,
        values: Mapping[str, list[str]] | None = None,
    ) -> None:
        """`values` are the headers by lower-case name, for a caller that has them so already."""
        self.status, self.reason, self.headers, self.peer = status, reason, headers, peer
        self._body = body
        self._values = _by_name(headers) if values is None else values

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._body.close()

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    def with_body(self, whole: bytes) -> "Response":
        """The same again, for one whose body has been read."""
        return Response(self.status, self.reason, self.headers, WholeBody(whole), self.peer, self._values)

    def rereadable(self) -> "Response":
        """The same again, with a body that can be read more than once. This one must still be closed."""
        return Response(self.status, self.reason, self.headers, _HeldBody(self._body), self.peer, self._values)

    def values(self, name: str) -> Sequence[str]:
        """All that came under a lower-case name."""
        return self._values.get(name, ())

    def header(self, name: str) -> str | None:
        """The first value under a lower-case name."""
        values = self._values.get(name)
        return values[0] if values else None

    @property
    def content_type(self) -> str | None:
        """The MIME type's essence, such as "text/html". As in the Fetch standard, the last valid one counts."""
        return parse_content_type(self._values.get("content-type", ())).essence or None

    @property
    def links(self) -> dict[str, str]:
        """The first target in the Link headers for each relation, such as "next". A target may be relative."""
        targets: dict[str, str] = {}
        for header in self.values("link"):
            for relation, target in relations_in(_escaped(header)):
                targets.setdefault(relation, target)
        return targets

    def location(self, base: Url) -> Url | None:
        """Where a redirect leads; None if this is no redirect."""
        if self.status not in REDIRECTS or not (places := set(self._values.get("location", ())) - {""}):
            return None
        if len(places) > 1:
            raise FetchError("bad_url", "the redirect names several different places")
        place = _escaped(places.pop())
        if url := parse_url(place, base.href):
            return url
        shown = printable(without_password(place)[:200])
        raise FetchError("bad_url", f"the redirect leads to {shown}, which is no usable HTTP URL")

    def retry_after(self) -> float | None:
        text = self.header("retry-after") or ""
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", text):
            return min(float(text), MAX_RETRY_AFTER)
        if (then := parse_date(text)) is None:
            return None
        now = parse_date(self.header("date") or "") or time.time()  # the server's clock may differ from ours
        return min(max(then - now, 0.0), MAX_RETRY_AFTER)

    def body(self, limit: int, gunzip: bool = False) -> Iterator[bytes]:
        """The decoded body in pieces. It ends normally only if the body is whole and within the limit.

        With `gunzip`, a body that is itself a gzip file is inflated too, and the limit counts what comes out.
        """
        room = limit
        pieces = self._body.pieces()
        for piece in in_turns(gunzipped(pieces)) if gunzip else pieces:
            if len(piece) > room:
                if room:
                    yield piece[:room]
                raise FetchError("too_large", f"the body is longer than the limit of {limit:,} bytes")
            room -= len(piece)
            yield piece

    def drain(self) -> None:
        """Reads past a small remainder that comes at once, so that the connection can be kept."""
        self._body.drain()


def in_turns(steps: Iterator[bytes]) -> Iterator[bytes]:
    """The pieces that are not empty, with pauses in which other greenlets run."""
    for step, piece in enumerate(steps, 1):
        if piece:
            yield piece
        if step % _STEPS_PER_TURN == 0:
            gevent.sleep(1e-6)  # sleep(0) may come back without the hub having looked at timers or sockets


def _escaped(url: str) -> str:
    """The bytes beyond ASCII are escaped as they came, whatever their charset."""
    return _NOT_ASCII.sub(lambda byte: f"%{ord(byte[0]):02X}", url)


def _by_name(headers: list[tuple[str, str]]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for name, value in headers:
        values.setdefault(name.lower(), []).append(value)
    return values
