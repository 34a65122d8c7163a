"""Starts a temporary private daemon for `run` and `try` when no other daemon is named or running."""

import contextlib
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from scraperctl.client import Client
from scraperctl.client.connection import NoDaemon
from scraperctl.display.terminal import note
from scraperd.model.errors import Unreachable

_MAX_TEMP_PATH_BYTES = 70  # a socket's whole path may have 107 bytes
_SERVICE_VARIABLES = ("NOTIFY_SOCKET", "WATCHDOG_", "LISTEN_", "JOURNAL_STREAM")  # meant for the client's own unit


@contextlib.contextmanager
def existing_or_private_daemon(client: Client, *, config: str = "") -> Iterator[tuple[Client, bool]]:
    """Yields the client and whether its daemon is private.

    If no socket was named and no daemon listens on a default one, a private daemon runs for the length of the block,
    with `config` as the text of its config file.
    """
    if client.socket_path or _is_listening(client):
        yield client, False
        return
    note("No daemon is running, so this uses a private one, which leaves nothing behind.")
    with _private_daemon(client, config):
        yield client, True


def _is_listening(client: Client) -> bool:
    try:
        client.status()
    except NoDaemon:
        return False
    return True


@contextlib.contextmanager
def _private_daemon(client: Client, config: str) -> Iterator[None]:
    """Starts launcher.py, points the client at the new daemon's socket, and waits until that daemon answers."""
    parent = tempfile.gettempdir()
    parent = parent if len(os.fsencode(parent)) <= _MAX_TEMP_PATH_BYTES else "/tmp"
    launcher = subprocess.Popen(
        [sys.executable, "-I", "-S", Path(__file__).with_name("launcher.py"), parent, config],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        env={name: value for name, value in os.environ.items() if not name.startswith(_SERVICE_VARIABLES)},
        start_new_session=True,
    )
    try:
        assert launcher.stdout
        client.socket_path = os.fsdecode(launcher.stdout.readline().rstrip(b"\n"))
        while not _is_listening(client):
            if select.select([launcher.stdout], [], [], 0.02)[0]:
                last_line = launcher.stdout.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise Unreachable(f"the private daemon did not start: {last_line or 'it gave no reason'}")
        yield
    finally:
        launcher.communicate()  # closing its stdin tells it to clean up; this waits until it has
