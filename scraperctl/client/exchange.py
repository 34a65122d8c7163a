"""One request and its answer, on a connection of their own."""

import codecs
import contextlib
import socket
from collections.abc import Iterator, Mapping
from typing import Any, Self

import msgpack

from scraperd.model.errors import BadInput, NoSuchTask, Refused, Unavailable, Unreachable
from scraperd.model.limits import MAX_REPLY_BYTES
from scraperd.protocol.frames import Frames, FrameTooLarge

_ERRORS = {error.kind: error for error in (NoSuchTask, Unavailable, BadInput)}
_LONGEST_TIMEOUT = 1e6  # poll() counts milliseconds in 31 bits
_KEYS = ("ready", "chunk", "reply")

# msgpack refuses a lone surrogate. A browser would put U+FFFD in its place.
codecs.register_error("scraperctl", lambda error: ("\ufffd".encode(), error.start + 1))


class Exchange:
    """Turns every failure of the socket, and every `error` frame, into one of the project's exceptions."""

    def __init__(self, connection: socket.socket, path: str) -> None:
        self._connection = connection
        self._path = path
        self._frames = Frames(connection, MAX_REPLY_BYTES)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def limit_silence(self, seconds: float | None) -> None:
        self._connection.settimeout(None if seconds is None else min(seconds, _LONGEST_TIMEOUT))

    def send(self, message: Mapping[str, Any]) -> None:
        try:
            payload = msgpack.packb(message, unicode_errors="scraperctl")
        except (TypeError, ValueError, OverflowError) as error:
            raise BadInput(f"a value cannot be sent to the daemon: {error}") from None
        try:
            self._frames.send(payload)
        except OSError:
            self.receive()  # a daemon that hangs up early has usually said why
            raise self._gone() from None

    def receive(self) -> tuple[str, Any]:
        """The next frame's key and value."""
        try:
            frame = msgpack.unpackb(self._frames.receive())
            if "error" in frame:
                raise _ERRORS.get(frame["error"]["kind"], Refused)(frame["error"]["message"])
            [key] = (key for key in _KEYS if key in frame)
            return key, frame[key]
        except TimeoutError:
            raise Unreachable(f"the daemon at {self._path} does not answer. See its log.") from None
        except (EOFError, OSError):
            raise self._gone() from None
        except (FrameTooLarge, ValueError, TypeError, KeyError):
            raise Unreachable(f"what listens at {self._path} does not answer as scraperd does") from None

    def chunks(self) -> Iterator[Any]:
        """The chunks of a long answer, up to the reply that shows it to be whole."""
        while (frame := self.receive())[0] == "chunk":
            yield frame[1]

    def await_close(self) -> None:
        with contextlib.suppress(OSError):
            self._connection.recv(1)

    def _gone(self) -> Unreachable:
        return Unreachable(f"the daemon at {self._path} went away before it had answered. See its log.")
