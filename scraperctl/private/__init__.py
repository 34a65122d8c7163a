"""Starts a temporary private daemon for a command such as `run`, when no other daemon is named or running."""

import contextlib
import os
import select
import subprocess
import sys
from collections.abc import Iterator, Sequence

from scraperctl.client import Client
from scraperctl.client.connection import NoDaemon, default_sockets
from scraperctl.display.terminal import note
from scraperd.model.errors import Unreachable
from scraperd.system.systemd import environment_for_children

_LAUNCHER = f"{__path__[0]}/launcher.py"
_started_early: "list[subprocess.Popen[bytes]]" = []  # the launcher of `head_start`, until the command takes it


@contextlib.contextmanager
def head_start(arguments: Sequence[str]) -> Iterator[None]:
    """Starts a private daemon at once, if a command with these arguments is likely to ask for one within the block.

    The daemon then imports its code while the command imports its own. A wrong guess costs only time.
    """
    has_other_plans = any(argument.startswith(("--socket", "--help", "-h")) for argument in arguments)
    if has_other_plans or Client().socket_path or any(map(os.path.lexists, default_sockets())):
        yield
        return
    _started_early.append(_start_launcher())
    try:
        yield
    finally:
        if _started_early:
            _started_early.pop().communicate()


@contextlib.contextmanager
def existing_or_private_daemon(client: Client, *, one_engine: bool) -> Iterator[tuple[Client, bool]]:
    """Yields the client and whether its daemon is private.

    If no socket was named and no daemon listens on a default one, a private daemon runs for the length of the block.
    It has an engine for each core, unless `one_engine` says that the work is too little to repay their start-up.
    """
    if client.socket_path or _is_listening(client):
        yield client, False
        return
    note("No daemon is running, so this uses a private one, which leaves nothing behind.")
    launcher = _started_early.pop() if _started_early else _start_launcher()
    try:
        _connect(client, launcher, config="engines = 1" if one_engine else "")
        yield client, True
    finally:
        launcher.communicate()  # closing its stdin tells it to clean up; this waits until it has


def _is_listening(client: Client) -> bool:
    try:
        client.status()
    except NoDaemon:
        return False
    return True


def _start_launcher() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", _LAUNCHER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        env=environment_for_children(),
        start_new_session=True,
    )


def _connect(client: Client, launcher: "subprocess.Popen[bytes]", config: str) -> None:
    """Gives the launcher's daemon its one line of config, points the client at it, and waits until it answers."""
    assert launcher.stdin and launcher.stdout
    with contextlib.suppress(BrokenPipeError):  # the launcher has failed, and its output says why
        launcher.stdin.write(f"{config}\n".encode())
    client.socket_path = os.fsdecode(launcher.stdout.readline().rstrip(b"\n"))
    while not _is_listening(client):
        if select.select([launcher.stdout], [], [], 0.01)[0]:
            last_line = launcher.stdout.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise Unreachable(f"the private daemon did not start: {last_line or 'it gave no reason'}")
