"""A response's body while it is still on its connection."""

import time
from collections.abc import Callable, Iterator

from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB
from scraperd.web.decoding import decoded
from scraperd.web.http1.connection import Connection
from scraperd.web.http1.framing import framing_of
from scraperd.web.http1.head import RECEIVE_BYTES, Head
from scraperd.web.net.tls import describe
from scraperd.web.response import in_turns

DRAIN_BYTES = 192 * KIB
DRAIN_SECONDS = 0.1


class WireBody:
    def __init__(self, head: Head, method: str, connection: Connection, keep: Callable[[Connection], None]) -> None:
        self._head = head
        self._connection: Connection | None = connection
        self._keep = keep
        self._framing = framing_of(head, method)
        self._arrived = self._framing.take(head.rest)

    def close(self) -> None:
        """Keeps or closes the connection, and never waits."""
        connection, self._connection = self._connection, None
        if connection and self._framing.done and self._framing.keep_alive:
            self._keep(connection)
        elif connection:
            connection.close()

    def pieces(self) -> Iterator[bytes]:
        codings = self._head.tokens("content-encoding") + self._head.tokens("transfer-encoding")
        return in_turns(decoded(self._sent(), codings))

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
        self.close()

    def _sent(self) -> Iterator[bytes]:
        """The body as it was sent, without its framing."""
        framing = self._framing
        yield self._arrived
        while not framing.done:
            if framing.fault or self._connection is None:
                raise FetchError("protocol", framing.fault or "the body was not read to its end")
            try:
                data = self._connection.receive(RECEIVE_BYTES)
            except OSError as error:
                raise FetchError("protocol", f"the connection broke within the body: {describe(error)}") from None
            if data:
                yield framing.take(data)
            else:
                framing.closed()
