"""A daemon of the client's own, for when no other is named or found."""

import contextlib
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from scraperctl.client import Client
from scraperctl.client.sockets import NoDaemon
from scraperctl.display.terminal import note
from scraperd.model.errors import Unreachable

_LONGEST_TEMP_FOLDER = 70  # a socket's whole path may have 107 bytes
_SERVICE_VARIABLES = ("NOTIFY_SOCKET", "WATCHDOG_", "LISTEN_", "JOURNAL_STREAM")  # these speak of the client's unit


@contextlib.contextmanager
def any_daemon(client: Client, *, config: str = "") -> Iterator[tuple[Client, bool]]:
    """The client, with a daemon to talk to, and whether that is a private one."""
    if client.socket_path or _answers(client):
        yield client, False
        return
    note("No daemon is running, so this uses a private one, which leaves nothing behind.")
    with _private_daemon(client, config):
        yield client, True


def _answers(client: Client) -> bool:
    try:
        client.status()
    except NoDaemon:
        return False
    return True


@contextlib.contextmanager
def _private_daemon(client: Client, config: str) -> Iterator[None]:
    parent = tempfile.gettempdir()
    parent = parent if len(os.fsencode(parent)) <= _LONGEST_TEMP_FOLDER else "/tmp"
    keeper = subprocess.Popen(
        [sys.executable, "-I", "-S", Path(__file__).with_name("keeper.py"), parent, config],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        env={name: value for name, value in os.environ.items() if not name.startswith(_SERVICE_VARIABLES)},
        start_new_session=True,
    )
    try:
        assert keeper.stdout
        client.socket_path = os.fsdecode(keeper.stdout.readline().rstrip(b"\n"))
        while not _answers(client):
            if select.select([keeper.stdout], [], [], 0.02)[0]:
                said = keeper.stdout.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise Unreachable(f"the private daemon did not start: {said or 'it gave no reason'}")
        yield
    finally:
        keeper.communicate()  # closes its stdin, as our death would, and waits until it has cleaned up
