"""Starts the process of an engine.

This module imports little, so that the first engine can start while the supervisor is still importing its own code.
"""

import os
import socket
import subprocess
import sys
from typing import NamedTuple

from scraperd.system.memory_file import create_memory_file
from scraperd.system.systemd import environment_for_children


class SpawnedEngine(NamedTuple):
    """A new engine's process, with the supervisor's descriptors of their socket and of their `ParseMarker`."""

    process: "subprocess.Popen[bytes]"
    socket_fd: int
    marker_fd: int


def spawn_engine(marker_fd: int) -> SpawnedEngine:
    """Starts an engine, which imports its code and then waits for a plan. Raises OSError if it cannot be started."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        fds = (theirs.fileno(), marker_fd)
        command = [sys.executable, "-P", "-m", "scraperd.engine", str(os.getpid()), *map(str, fds)]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=fds, env=environment_for_children())
        return SpawnedEngine(process, ours.detach(), marker_fd)


def spawn_first_engine() -> SpawnedEngine | None:
    """Starts an engine before there is a fleet to run it. If that fails, the fleet tries again and reports why."""
    try:
        return spawn_engine(create_memory_file("parse-marker"))
    except OSError:
        return None
