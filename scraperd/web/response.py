"""The response object, which interprets a server's headers and streams its body."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, Self

import gevent

from scraperd.formats.mime import parse_content_type
from scraperd.model.errors import FetchError
from scraperd.model.text import printable, without_password
from scraperd.model.urls import Url, parse_url
from scraperd.web.decoding import gunzipped
from scraperd.web.headers import relations_in

REDIRECTS = frozenset((301, 302, 303, 307, 308))

_STEPS_PER_YIELD = 16
_NOT_ASCII = re.compile("[\x80-\xff]")


class ResponseBody(Protocol):
    """The source of a response's body, which is either a connection or memory."""

    def pieces(self, *, keep_gzip: bool = False) -> Iterator[bytes]:
        """Yields the decoded body in pieces. Raises FetchError if the body turns out to be incomplete.

        With `keep_gzip`, a body that is being received with `Content-Encoding: gzip` stays a gzip file.
        """

    def drain(self) -> None: ...
    def close(self) -> None: ...


class InMemoryBody(NamedTuple):
    """A body that is already in memory, such as a stored page or a rendered one."""

    data: bytes

    def pieces(self, *, keep_gzip: bool = False) -> Iterator[bytes]:
        return iter([self.data])

    def drain(self) -> None:
        """Does nothing, because there is nothing left to receive."""

    def close(self) -> None:
        """Does nothing, because there is no connection to release."""


class _BufferedBody:
    """Wraps a body and keeps what was read, so that it can be read again from the start.

    The owner of the original body must still close it.
    """

    def __init__(self, original: ResponseBody) -> None:
        self._unread = original.pieces()
        self._read: list[bytes] = []
        self._error: FetchError | None = None

    def pieces(self, *, keep_gzip: bool = False) -> Iterator[bytes]:
        yield from self._read
        if self._error:
            raise self._error
        try:
            while piece := next(filter(None, self._unread), b""):
                self._read.append(piece)
                yield piece
        except FetchError as error:
            self._error = error
            raise

    def drain(self) -> None:
        """Does nothing, because a later reader may still want the rest."""

    def close(self) -> None:
        """Does nothing, because the original body owns the connection."""


class Peer(NamedTuple):
    """The network address that a response came from."""

    address: str | None  # the host's IP address; None behind a proxy
    public: bool  # the host is not at a private address
    endpoint: tuple[str, int] = ("", 0)  # the address and port that were connected to: the host's, or the proxy's


class Response:
    """An HTTP response whose body has not necessarily been read yet.

    Use it as a context manager. Leaving the block pools or closes its connection, and never waits for the network.
    """

    __slots__ = ("_body", "_values", "headers", "peer", "reason", "status")

    def __init__(
        self,
        status: int,
        reason: str,
        headers: list[tuple[str, str]],
        body: ResponseBody,
        peer: Peer,
        values: Mapping[str, list[str]] | None = None,
    ) -> None:
        """Creates a response. To save work, `values` may give its headers already indexed by lower-case name."""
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
        """Returns a copy of this response with the given bytes as its body."""
        return Response(self.status, self.reason, self.headers, InMemoryBody(whole), self.peer, self._values)

    def rereadable(self) -> "Response":
        """Returns a copy of this response whose body can be read more than once. The original must still be closed."""
        return Response(self.status, self.reason, self.headers, _BufferedBody(self._body), self.peer, self._values)

    def values(self, name: str) -> Sequence[str]:
        """Returns all values of a header. `name` must be in lower case."""
        return self._values.get(name, ())

    def header(self, name: str) -> str | None:
        """Returns the first value of a header, or None. `name` must be in lower case."""
        values = self._values.get(name)
        return values[0] if values else None

    def has_any_header(self, names: frozenset[str]) -> bool:
        """Returns whether the response has one of these headers. The names must be in lower case."""
        return not names.isdisjoint(self._values)

    @property
    def content_type(self) -> str | None:
        """The MIME type without parameters, such as "text/html".

        As in the Fetch standard, the last valid one counts.
        """
        return parse_content_type(self._values.get("content-type", ())).essence or None

    @property
    def links(self) -> dict[str, str]:
        """The first target in the Link headers for each relation, such as "next". A target may be relative."""
        targets: dict[str, str] = {}
        for header in self.values("link"):
            for relation, target in relations_in(_percent_escaped(header)):
                targets.setdefault(relation, target)
        return targets

    def location(self, base: Url) -> Url | None:
        """Returns the URL that this response redirects to, or None if it is not a redirect.

        Raises FetchError if the target is unusable, or if several different targets are given.
        """
        if self.status not in REDIRECTS or not (locations := set(self._values.get("location", ())) - {""}):
            return None
        if len(locations) > 1:
            raise FetchError("bad_url", "the redirect names several different places")
        location = _percent_escaped(locations.pop())
        if url := parse_url(location, base.href):
            return url
        shown = printable(without_password(location)[:200])
        raise FetchError("bad_url", f"the redirect leads to {shown}, which is no usable HTTP URL")

    def body(self, limit: int, gunzip: bool = False, *, keep_gzip: bool = False) -> Iterator[bytes]:
        """Yields the decoded body in pieces. Raises FetchError if it is incomplete, or longer than `limit` bytes.

        With `gunzip`, a body that is itself a gzip file is decompressed too, and the limit applies to the result.
        `keep_gzip` does the opposite, as `ResponseBody.pieces` describes.
        """
        remaining = limit
        pieces = self._body.pieces(keep_gzip=keep_gzip)
        for piece in cooperatively(gunzipped(pieces)) if gunzip else pieces:
            if len(piece) > remaining:
                if remaining:
                    yield piece[:remaining]
                raise FetchError("too_large", f"the body is longer than the limit of {limit:,} bytes")
            remaining -= len(piece)
            yield piece

    def drain(self) -> None:
        """Discards the rest of the body if it is small and arrives quickly, so the connection can be reused."""
        self._body.drain()


def cooperatively(steps: Iterator[bytes]) -> Iterator[bytes]:
    """Yields the non-empty pieces of a body, and pauses regularly so that other greenlets can run."""
    for step, piece in enumerate(steps, 1):
        if piece:
            yield piece
        if step % _STEPS_PER_YIELD == 0:
            gevent.sleep(1e-6)  # sleep(0) may come back without the hub having looked at timers or sockets


def _percent_escaped(url: str) -> str:
    """Percent-encodes the non-ASCII bytes of a URL from a header exactly as they came, whatever their charset."""
    return _NOT_ASCII.sub(lambda byte: f"%{ord(byte[0]):02X}", url)


def _by_name(headers: list[tuple[str, str]]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for name, value in headers:
        values.setdefault(name.lower(), []).append(value)
    return values
