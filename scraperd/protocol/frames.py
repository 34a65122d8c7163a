"""Splits a stream socket into frames. A frame is a four-byte big-endian length, and then that many bytes of msgpack."""

from typing import Protocol

from scraperd.model.errors import Unreachable

VERSION = 1
_READ_SIZE = 256 * 1024


class ByteStream(Protocol):
    """The socket methods that framing needs. Both a blocking socket and a gevent socket have them."""

    def recv(self, size: int, /) -> bytes: ...
    def sendall(self, data: bytes, /) -> None: ...


class FrameTooLarge(Unreachable):
    """The other end announced a frame over the size limit. It is left unread, so the connection must be dropped."""


class FrameStream:
    """Sends and receives whole frames on one socket, and refuses to receive a frame of more than `limit` bytes."""

    def __init__(self, stream: ByteStream, limit: int) -> None:
        self._stream = stream
        self._limit = limit
        self._buffer = bytearray()

    def send(self, payload: bytes) -> None:
        self._stream.sendall(len(payload).to_bytes(4) + payload)

    def receive(self) -> bytes:
        """Returns the next frame's payload.

        Raises EOFError once the other end has closed, and OSError as a socket does.
        """
        self._fill(4)
        size = int.from_bytes(self._buffer[:4])
        if size > self._limit:
            raise FrameTooLarge(f"a message of {size} bytes is over the limit of {self._limit}")
        self._fill(4 + size)
        payload = bytes(memoryview(self._buffer)[4 : 4 + size])
        del self._buffer[: 4 + size]
        return payload

    def _fill(self, size: int) -> None:
        """Reads from the socket until the buffer holds at least `size` bytes."""
        while len(self._buffer) < size:
            if not (data := self._stream.recv(_READ_SIZE)):
                raise EOFError
            self._buffer += data
