"""Serves the control socket. Each connection carries one request, and a client that misbehaves affects only its own."""

import os
import pwd
import select
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, reduce
from operator import or_
from socket import SO_PEERCRED, SOL_SOCKET
from typing import Any, TypeVar

import gevent
import gevent.select
import msgspec
from gevent.pool import Pool
from gevent.socket import socket

from scraperd.model.errors import BadInput, Refused, ScraperdError, Unavailable
from scraperd.model.limits import MAX_CLIENTS, MAX_REQUEST_BYTES
from scraperd.protocol.frames import VERSION, FrameStream, FrameTooLarge
from scraperd.protocol.messages import ListPart
from scraperd.system.log import logger

T = TypeVar("T")
REQUEST_SECONDS = 30
_UCRED = struct.Struct("iII")


class _Envelope(msgspec.Struct):
    """The protocol version of a request. It is decoded first, so that another version gets a clear error."""

    v: int


class ClientConnection:
    """The daemon's end of one client's connection."""

    def __init__(self, connection: socket) -> None:
        self._socket = connection
        self._frames = FrameStream(connection, MAX_REQUEST_BYTES)

    @cached_property
    def user(self) -> str:
        """The name of the Unix user who runs the client, for logs."""
        _, uid, _ = _UCRED.unpack(self._socket.getsockopt(SOL_SOCKET, SO_PEERCRED, _UCRED.size))
        try:
            return pwd.getpwuid(uid).pw_name
        except KeyError:
            return f"uid {uid}"

    def receive_request(self, request_types: Any) -> Any:
        """Reads the request and decodes it as one of `request_types`. Raises BadInput if it is late or invalid."""
        with gevent.Timeout(REQUEST_SECONDS, BadInput(f"no whole request came within {REQUEST_SECONDS} s")):
            payload = self._receive()
        if (version := _decode(payload, _Envelope).v) != VERSION:
            raise BadInput(f"this daemon speaks protocol version {VERSION}, not {version}. Use its own scraperctl.")
        return _decode(payload, request_types)

    def receive_rows(self, options: dict[str, Any]) -> Iterator[list[str | tuple[str, str]]]:
        """Asks the client for its list, and yields the rows frame by frame.

        The client is sent the given options, which say how to read the list.
        """
        self.send("ready", options)
        while True:
            part = _decode(self._receive(), ListPart)
            yield part.rows
            if part.end:
                return

    def send(self, key: str, value: object) -> None:
        self._frames.send(msgspec.msgpack.encode({key: value}))

    def check_connected(self) -> None:
        """Raises EOFError if the client has disconnected.

        Handlers call this during long work, in which they would not notice otherwise.
        """
        if not self.is_connected:
            raise EOFError

    @property
    def is_connected(self) -> bool:
        poll = select.poll()
        poll.register(self._socket, select.POLLHUP)
        return not poll.poll(0)

    def wait_for_close(self, seconds: float) -> bool:
        """Waits for at most `seconds`, and returns whether the client has closed the connection."""
        if gevent.select.select([self._socket], [], [], seconds)[0] and self.is_connected:
            gevent.sleep(seconds)  # it has sent something, and must not keep the daemon busy
        return not self.is_connected

    def keep_open_until_exit(self) -> None:
        """Keeps the connection open until this process exits, so that the client of `shutdown` can wait for that."""
        os.dup(self._socket.fileno())

    def _receive(self) -> bytes:
        try:
            return self._frames.receive()
        except FrameTooLarge as error:
            raise BadInput(str(error)) from None


Handlers = Mapping[
    Any, Callable[[ClientConnection, Any], object]
]  # keyed by the type of the request; each returns its reply


def _decode(payload: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(payload, type=kind)
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise BadInput(f"the message makes no sense: {error!s:.200}") from None


class ControlServer:
    """Accepts clients, and runs the handler of each one's request in a greenlet from a bounded pool."""

    def __init__(self, listener: socket, handlers: Handlers, before_each: Callable[[], None]) -> None:
        self._listener, self._handlers, self._before_each = listener, handlers, before_each
        self._request_types = reduce(or_, handlers)
        self._clients = Pool(MAX_CLIENTS)

    def accept_forever(self) -> None:
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:  # out of descriptors; the client waits in the backlog
                gevent.sleep(0.1)
                continue
            if self._clients.full():
                with connection:
                    _send_error(
                        ClientConnection(connection),
                        Unavailable(f"the daemon has {MAX_CLIENTS} clients, which is its limit"),
                    )
            else:
                self._clients.spawn(self._serve, connection)

    def drop_clients(self) -> None:
        self._clients.kill(timeout=1)

    def _serve(self, connection: socket) -> None:
        """Reads one request, and sends its handler's reply or an error."""
        with connection:
            client = ClientConnection(connection)
            try:
                request = client.receive_request(self._request_types)
                self._before_each()
                client.send("reply", self._handlers[type(request)](client, request))
            except (EOFError, ConnectionError):
                pass
            except ScraperdError as error:
                _send_error(client, error)
            except Exception as error:
                logger.error("a fault in scraperd, while answering a client", exc_info=True)
                _send_error(client, Refused(f"the daemon failed at this ({error!r:.200}); its log has more"))


def _send_error(client: ClientConnection, error: ScraperdError) -> None:
    with suppress(OSError):
        client.send("error", {"kind": error.kind, "message": str(error)})
