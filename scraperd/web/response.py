"""A response whose head has arrived: what its headers mean, and its body."""

import re
import time
from collections.abc import Callable, Iterator
from typing import Self

import gevent

from scraperd.model.content_type import parse_content_type
from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB, MAX_RETRY_AFTER
from scraperd.model.text import printable, without_password
from scraperd.model.urls import Url, parse_url
from scraperd.web.dates import parse_date
from scraperd.web.decoding import decoded
from scraperd.web.framing import framing_of
from scraperd.web.head import RECEIVE_BYTES, Head
from scraperd.web.tls import describe
from scraperd.web.transport import Connection

REDIRECTS = frozenset((301, 302, 303, 307, 308))
DRAIN_BYTES = 192 * KIB
DRAIN_SECONDS = 0.1

_STEPS_PER_TURN = 16
_NOT_ASCII = re.compile("[\x80-\xff]")


class Response:
    """A context manager. Leaving it keeps or closes the connection, and never waits."""

    def __init__(
        self, head: Head, connection: Connection, keep: Callable[[Connection], None], address: str | None, public: bool
    ) -> None:
        self.status = head.status
        self.reason = head.reason
        self.headers = head.headers
        self.peer = connection.peer
        self.address = address
        self.public = public
        self._head = head
        self._connection: Connection | None = connection
        self._keep = keep
        self._framing = framing_of(head)
        self._arrived = self._framing.take(head.rest)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        connection, self._connection = self._connection, None
        if connection and self._framing.done and self._framing.keep_alive:
            self._keep(connection)
        elif connection:
            connection.close()

    def header(self, name: str) -> str | None:
        """The first value under a lower-case name."""
        values = self._head.values.get(name)
        return values[0] if values else None

    @property
    def content_type(self) -> str | None:
        """The MIME type's essence, such as "text/html". As in the Fetch standard, the last valid one counts."""
        return parse_content_type(self._head.values.get("content-type", ())).essence or None

    def location(self, base: Url) -> Url | None:
        """Where a redirect leads; None if this is no redirect."""
        if self.status not in REDIRECTS or not (places := set(self._head.values.get("location", ())) - {""}):
            return None
        if len(places) > 1:
            raise FetchError("bad_url", "the redirect names several different places")
        # The bytes are escaped as they came, whatever their charset.
        place = _NOT_ASCII.sub(lambda byte: f"%{ord(byte[0]):02X}", places.pop())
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

    def body(self, limit: int) -> Iterator[bytes]:
        """The decoded body in pieces. It ends normally only if the body is whole and within the limit."""
        codings = self._head.tokens("content-encoding") + self._head.tokens("transfer-encoding")
        room = limit
        for step, piece in enumerate(decoded(self._pieces(), codings), 1):
            if len(piece) > room:
                if room:
                    yield piece[:room]
                raise FetchError("too_large", f"the body is longer than the limit of {limit:,} bytes")
            if piece:
                room -= len(piece)
                yield piece
            if step % _STEPS_PER_TURN == 0:
                gevent.sleep(1e-6)  # sleep(0) may come back without the hub having looked at timers or sockets

    def drain(self) -> None:
        """Reads past a small remainder that comes at once, so that the connection can be kept."""
        framing, connection = self._framing, self._connection
        if framing.done or connection is None:
            return
        room, until = DRAIN_BYTES, time.monotonic() + DRAIN_SECONDS
        try:
            while framing.keep_alive and not (framing.done or framing.fault) and framing.left <= room:
                if (patience := until - time.monotonic()) < -DRAIN_SECONDS:
                    break
                # Past the time, what is there is still taken: it may be the hub that was slow, and not the host.
                connection.sock.settimeout(max(patience, 0.0))
                if not (data := connection.sock.recv(RECEIVE_BYTES)):
                    break
                room -= len(data)
                framing.take(data)
        except OSError:
            framing.keep_alive = False
        self.__exit__()

    def _pieces(self) -> Iterator[bytes]:
        """The body as it was sent, without its framing."""
        framing = self._framing
        yield self._arrived
        while not framing.done:
            if framing.fault or self._connection is None:
                raise FetchError("protocol", framing.fault or "the body was not read to its end")
            try:
                data = self._connection.sock.recv(RECEIVE_BYTES)
            except OSError as error:
                raise FetchError("protocol", f"the connection broke within the body: {describe(error)}") from None
            if data:
                yield framing.take(data)
            else:
                framing.closed()
