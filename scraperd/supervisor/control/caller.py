"""The daemon's end of one client's connection."""

import os
import pwd
import select
import struct
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from socket import SO_PEERCRED, SOL_SOCKET
from typing import Any, TypeVar

import gevent
import msgspec
from gevent.socket import socket

from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_REQUEST_BYTES
from scraperd.protocol.frames import VERSION, Frames, FrameTooLarge
from scraperd.protocol.messages import ListPart

T = TypeVar("T")
REQUEST_SECONDS = 30
_UCRED = struct.Struct("iII")


class _Envelope(msgspec.Struct):
    v: int


class Caller:
    def __init__(self, connection: socket) -> None:
        self._socket = connection
        self._frames = Frames(connection, MAX_REQUEST_BYTES)

    @cached_property
    def who(self) -> str:
        _, uid, _ = _UCRED.unpack(self._socket.getsockopt(SOL_SOCKET, SO_PEERCRED, _UCRED.size))
        try:
            return pwd.getpwuid(uid).pw_name
        except KeyError:
            return f"uid {uid}"

    def request(self, kinds: Any) -> Any:
        with gevent.Timeout(REQUEST_SECONDS, BadInput(f"no whole request came within {REQUEST_SECONDS} s")):
            payload = self._receive()
        if (version := _decode(payload, _Envelope).v) != VERSION:
            raise BadInput(f"this daemon speaks protocol version {VERSION}, not {version}. Use its own scraperctl.")
        return _decode(payload, kinds)

    def rows(self, options: dict[str, Any]) -> Iterator[list[str | tuple[str, str]]]:
        """Asks for the list, and gives it as it comes."""
        self.send("ready", options)
        while True:
            part = _decode(self._receive(), ListPart)
            yield part.rows
            if part.end:
                return

    def send(self, key: str, value: object) -> None:
        self._frames.send(msgspec.msgpack.encode({key: value}))

    def check_is_there(self) -> None:
        """Raises EOFError if the client has gone, which a long wait would otherwise not notice."""
        poll = select.poll()
        poll.register(self._socket, select.POLLHUP)
        if poll.poll(0):
            raise EOFError

    def stay_connected(self) -> None:
        """The client then sees the end of the stream only when this process has exited."""
        os.dup(self._socket.fileno())

    def _receive(self) -> bytes:
        try:
            return self._frames.receive()
        except FrameTooLarge as error:
            raise BadInput(str(error)) from None


Handlers = Mapping[Any, Callable[[Caller, Any], object]]  # by the type of the request; each returns its reply


def _decode(payload: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(payload, type=kind)
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise BadInput(f"the message makes no sense: {error!s:.200}") from None
