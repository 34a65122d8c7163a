"""Integration with systemd: readiness notifications, the watchdog, and socket activation."""

import os
import socket
from contextlib import suppress
from functools import cache

_FIRST_PASSED_FD = 3
_SERVICE_VARIABLES = ("NOTIFY_SOCKET", "WATCHDOG_", "LISTEN_", "JOURNAL_STREAM")


def environment_for_children() -> dict[str, str]:
    """Returns the environment without the variables that systemd meant for this process alone."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_SERVICE_VARIABLES)}


class Notifier:
    """Sends sd_notify messages. It takes its settings out of the environment, so no engine or hook can use them."""

    def __init__(self) -> None:
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) if address else None
        microseconds, pid = os.environ.pop("WATCHDOG_USEC", ""), os.environ.pop("WATCHDOG_PID", str(os.getpid()))
        is_watched = microseconds.isdigit() and int(microseconds) and pid == str(os.getpid())
        self.watchdog_seconds = int(microseconds) / 1e6 if is_watched else None

    @property
    def is_connected(self) -> bool:
        """Whether systemd runs this process, and listens for its messages."""
        return self._socket is not None

    def notify(self, *lines: str) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.sendto("\n".join(lines).encode(), self._address)


def passed_socket() -> int | None:
    """Returns a duplicate of the listening socket that systemd passed in, or None. The caller must close it."""
    return os.dup(_FIRST_PASSED_FD) if _take_socket() else None


@cache
def _take_socket() -> bool:
    """Returns whether systemd passed this process a socket, and hides that from child processes."""
    pid, count = os.environ.pop("LISTEN_PID", ""), os.environ.pop("LISTEN_FDS", "0")
    os.environ.pop("LISTEN_FDNAMES", None)
    if pid != str(os.getpid()) or count == "0":
        return False
    os.set_inheritable(_FIRST_PASSED_FD, False)
    return True
