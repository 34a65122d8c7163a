"""Finds the daemon's socket and connects to it, or says what to do about it."""

import os
import socket

from scraperd.model.errors import Unreachable
from scraperd.system.places import SYSTEM_SOCKET, user_sockets

SOCKET_VARIABLE = "SCRAPERD_SOCKET"


class NoDaemon(Unreachable):
    """Nothing listens at any of the places that were tried."""


def usual_sockets() -> list[str]:
    return [*user_sockets(), SYSTEM_SOCKET]


def connect(paths: list[str]) -> tuple[socket.socket, str]:
    """A connection to the first of these where a daemon listens, and that path."""
    for path in paths:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(path)
        except OSError as error:
            connection.close()
            if isinstance(error, FileNotFoundError | NotADirectoryError | ConnectionRefusedError):
                continue
            if len(paths) > 1 and path != SYSTEM_SOCKET and not os.path.lexists(path):
                continue  # after su, XDG_RUNTIME_DIR still names another user's folder
            if isinstance(error, PermissionError):
                raise Unreachable(_how_to_join(path)) from None
            raise Unreachable(f"cannot connect to {path}: {error.strerror or error}") from None
        return connection, path
    raise NoDaemon(
        f"no daemon listens at {' or '.join(paths)}. Start one with `scraperd` or `systemctl start scraperd`, "
        f"or name its socket with --socket or ${SOCKET_VARIABLE}."
    )


def _how_to_join(path: str) -> str:
    import grp
    from pathlib import Path

    # Where a folder keeps us out, the socket's own group cannot be seen, but the folder's can.
    barrier = next(place for place in (Path(path), *Path(path).parents) if os.path.lexists(place))
    try:
        group = grp.getgrgid(barrier.stat().st_gid).gr_name
    except (KeyError, OSError):
        group = "GROUP"
    return (
        f"permission denied on {path}. Members of its group may use it: "
        f"join with `sudo usermod -aG {group} $USER`, then log in again."
    )
