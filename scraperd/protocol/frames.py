"""Frames on a stream socket: a length in four bytes, big-endian, then that many bytes of msgpack."""

from typing import Protocol

from scraperd.model.errors import Unreachable

VERSION = 1
_READ_SIZE = 256 * 1024


class Stream(Protocol):
    """A blocking socket or a gevent one."""

    def recv(self, size: int, /) -> bytes: ...
    def sendall(self, data: bytes, /) -> None: ...


class FrameTooLarge(Unreachable):
    """The stream is out of step from here on, so the connection must be dropped."""


class Frames:
    def __init__(self, stream: Stream, limit: int) -> None:
        self._stream = stream
        self._limit = limit
        self._buffer = bytearray()

    def send(self, payload: bytes) -> None:
        self._stream.sendall(len(payload).to_bytes(4) + payload)

    def receive(self) -> bytes:
        """The next frame's payload. Raises EOFError once the other end has closed, and OSError as a socket does."""
        self._fill(4)
        size = int.from_bytes(self._buffer[:4])
        if size > self._limit:
            raise FrameTooLarge(f"a message of {size} bytes is over the limit of {self._limit}")
        self._fill(4 + size)
        payload = bytes(memoryview(self._buffer)[4 : 4 + size])
        del self._buffer[: 4 + size]
        return payload

    def _fill(self, size: int) -> None:
        while len(self._buffer) < size:
            if not (data := self._stream.recv(_READ_SIZE)):
                raise EOFError
            self._buffer += data
