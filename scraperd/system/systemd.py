"""systemd's side of things: notifications, the watchdog, and a socket that it opened for us."""

import os
import socket
from contextlib import suppress
from functools import cache

_FIRST_PASSED_FD = 3


class Notifier:
    """Takes its settings out of the environment, so that no engine or hook speaks for the daemon."""

    def __init__(self) -> None:
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) if address else None
        microseconds, pid = os.environ.pop("WATCHDOG_USEC", ""), os.environ.pop("WATCHDOG_PID", str(os.getpid()))
        is_watched = microseconds.isdigit() and int(microseconds) and pid == str(os.getpid())
        self.watchdog_seconds = int(microseconds) / 1e6 if is_watched else None

    def notify(self, *lines: str) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.sendto("\n".join(lines).encode(), self._address)


def passed_socket() -> int | None:
    """A descriptor of the caller's own, to close."""
    return os.dup(_FIRST_PASSED_FD) if _take_socket() else None


@cache
def _take_socket() -> bool:
    pid, count = os.environ.pop("LISTEN_PID", ""), os.environ.pop("LISTEN_FDS", "0")
    os.environ.pop("LISTEN_FDNAMES", None)
    if pid != str(os.getpid()) or count == "0":
        return False
    os.set_inheritable(_FIRST_PASSED_FD, False)
    return True
