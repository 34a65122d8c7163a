"""Tells the clients that wait on systemd's socket why the daemon could not start."""

import socket
from contextlib import suppress
from time import monotonic

import msgspec

from scraperd.model.errors import Refused, ScraperdError
from scraperd.model.limits import MAX_REQUEST_BYTES
from scraperd.protocol.frames import Frames
from scraperd.system import systemd

_SECONDS_IN_ALL = 5.0
_SECONDS_FOR_EACH = 0.5


def turn_away_waiting(reason: str) -> None:
    """systemd starts the service again for as long as a connection waits, whatever the exit code was."""
    if (fd := systemd.passed_socket()) is None:
        return
    # Not `unavailable`, on which a client would call again.
    answer = msgspec.msgpack.encode({"error": {"kind": Refused.kind, "message": f"the daemon cannot start: {reason}"}})
    give_up = monotonic() + _SECONDS_IN_ALL
    with socket.socket(fileno=fd) as listener, suppress(OSError):  # which ends it once nobody waits
        listener.setblocking(False)
        while monotonic() < give_up:
            with listener.accept()[0] as client, suppress(OSError, EOFError, ScraperdError):
                client.settimeout(_SECONDS_FOR_EACH)
                frames = Frames(client, MAX_REQUEST_BYTES)
                frames.send(answer)
                frames.receive()  # to close with the request unread would reset the connection
