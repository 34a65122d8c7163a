"""The client's connection to the daemon: finding the socket, exchanging frames, and reconnecting after an outage."""

import codecs
import contextlib
import os
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import msgpack

from scraperd.model.errors import BadInput, NoSuchTask, Refused, ScraperdError, Unavailable, Unreachable
from scraperd.model.limits import MAX_REPLY_BYTES
from scraperd.protocol.frames import FrameStream, FrameTooLarge
from scraperd.system.paths import SYSTEM_SOCKET, user_sockets

SOCKET_VARIABLE = "SCRAPERD_SOCKET"


OUTAGE_ERRORS = (Unreachable, Unavailable)
MAX_OUTAGE_SECONDS = 60.0
_RETRY_SECONDS = 0.2
_ERRORS = {error.kind: error for error in (NoSuchTask, Unavailable, BadInput)}
_MAX_TIMEOUT_SECONDS = 1e6  # poll() counts milliseconds in 31 bits
_FRAME_KEYS = ("ready", "chunk", "reply")

# msgpack refuses a lone surrogate, so this handler replaces it with U+FFFD, as a browser does.
codecs.register_error("scraperctl", lambda error: ("\ufffd".encode(), error.start + 1))


class NoDaemon(Unreachable):
    """Raised when no daemon listens on any of the socket paths that were tried."""


def default_sockets() -> list[str]:
    """Returns the paths to try when no socket is named: the user's own daemon first, and then the system's."""
    return [*user_sockets(), SYSTEM_SOCKET]


def connect(paths: list[str]) -> tuple[socket.socket, str]:
    """Connects to the first of `paths` on which a daemon listens, and returns the socket and that path.

    Raises Unreachable, with advice for the user, if no connection can be made.
    """
    for path in paths:
        sock = socket.socket(socket.AF_UNIX)
        try:
            sock.connect(path)
        except OSError as error:
            sock.close()
            if isinstance(error, FileNotFoundError | NotADirectoryError | ConnectionRefusedError):
                continue
            if len(paths) > 1 and path != SYSTEM_SOCKET and not os.path.lexists(path):
                continue  # after su, XDG_RUNTIME_DIR still names another user's folder
            if isinstance(error, PermissionError):
                raise Unreachable(_permission_advice(path)) from None
            raise Unreachable(f"cannot connect to {path}: {error.strerror or error}") from None
        return sock, path
    raise NoDaemon(
        f"no daemon listens at {' or '.join(paths)}. Start one with `scraperd` or `systemctl start scraperd`, "
        f"or name its socket with --socket or ${SOCKET_VARIABLE}."
    )


def _permission_advice(path: str) -> str:
    """Returns the error message for a socket that the user may not open. It names the group to join."""
    import grp
    from pathlib import Path

    # If a folder denies access, the socket's group cannot be read, so the folder's group is named instead.
    visible = next(place for place in (Path(path), *Path(path).parents) if os.path.lexists(place))
    try:
        group = grp.getgrgid(visible.stat().st_gid).gr_name
    except (KeyError, OSError):
        group = "GROUP"
    return (
        f"permission denied on {path}. Members of its group may use it: "
        f"join with `sudo usermod -aG {group} $USER`, then log in again."
    )


class DaemonConnection:
    """A connection that carries one request and its reply.

    Socket failures and `error` frames are raised as subclasses of ScraperdError.
    """

    def __init__(self, sock: socket.socket, path: str) -> None:
        self._socket = sock
        self._path = path
        self._frames = FrameStream(sock, MAX_REPLY_BYTES)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def set_timeout(self, seconds: float | None) -> None:
        self._socket.settimeout(None if seconds is None else min(seconds, _MAX_TIMEOUT_SECONDS))

    def send(self, message: Mapping[str, Any]) -> None:
        try:
            payload = msgpack.packb(message, unicode_errors="scraperctl")
        except (TypeError, ValueError, OverflowError) as error:
            raise BadInput(f"a value cannot be sent to the daemon: {error}") from None
        try:
            self._frames.send(payload)
        except OSError:
            self.receive()  # a daemon that closes early has usually sent an error, which this raises
            raise self._disconnected_error() from None

    def receive(self) -> tuple[str, Any]:
        """Reads the next frame. Returns its kind, which is "ready", "chunk" or "reply", and its value."""
        try:
            frame = msgpack.unpackb(self._frames.receive())
            if "error" in frame:
                raise _ERRORS.get(frame["error"]["kind"], Refused)(frame["error"]["message"])
            [key] = (key for key in _FRAME_KEYS if key in frame)
            return key, frame[key]
        except TimeoutError:
            raise Unreachable(f"the daemon at {self._path} does not answer. See its log.") from None
        except (EOFError, OSError):
            raise self._disconnected_error() from None
        except (FrameTooLarge, ValueError, TypeError, KeyError):
            raise Unreachable(f"what listens at {self._path} does not answer as scraperd does") from None

    def chunks(self) -> Iterator[Any]:
        """Yields the chunks of a streamed reply, up to the final frame that shows the stream to be complete."""
        while (frame := self.receive())[0] == "chunk":
            yield frame[1]

    def hang_up(self) -> None:
        """Ends the connection at once, also while another thread is reading from it."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def wait_for_close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.recv(1)

    def _disconnected_error(self) -> Unreachable:
        return Unreachable(f"the daemon at {self._path} went away before it had answered. See its log.")


class ReconnectPolicy:
    """Decides how long one operation keeps retrying while the daemon is unreachable or unavailable.

    Each outage may last up to a minute. `notify` is called with a message when an outage begins and when it ends.
    """

    def __init__(self, notify: Callable[[str], object], clock: Callable[[], float] = time.monotonic) -> None:
        self._notify = notify
        self._clock = clock
        self._outage_started: float | None = None

    def record_success(self) -> None:
        """Records that the daemon answered, which ends the current outage if there is one."""
        if self._outage_started is not None:
            self._notify("The daemon is back.")
        self._outage_started = None

    def wait_or_raise(self, error: ScraperdError) -> None:
        """Sleeps briefly before the caller's next try, or raises `error` if the outage has lasted too long."""
        if self._outage_started is None:
            self._outage_started = self._clock()
            why = f"cannot work just now ({error})" if isinstance(error, Unavailable) else "is away"
            self._notify(f"The daemon {why}. Waiting for up to a minute.")
        if self._clock() - self._outage_started >= MAX_OUTAGE_SECONDS:
            raise error
        time.sleep(_RETRY_SECONDS)
