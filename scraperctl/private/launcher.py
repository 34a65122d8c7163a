"""A script that runs a private daemon until its own stdin closes, and then kills the daemon and deletes its files.

It is a separate process so that the cleanup happens even if the client gets SIGKILL. It prints the socket's path, and
also the end of the daemon's log if the daemon exits by itself. It passes the first line of its stdin to the daemon as
the config, so the daemon can start to import its code before the client knows what it needs.
"""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_LOG_TAIL_BYTES = 2000
_MAX_TEMP_PATH_BYTES = 70  # a socket's whole path may have 107 bytes


def run_daemon(folder: Path) -> None:
    """Runs a daemon in `folder`, and returns when stdin closes or the daemon exits."""
    socket, log = folder / "socket", folder / "log"
    flags = ["--socket", str(socket), "--state-dir", str(folder / "state"), "--config", "/proc/self/fd/0", "--quiet"]
    prctl = ctypes.CDLL(None).prctl
    with log.open("wb") as output:
        daemon = subprocess.Popen(
            [sys.executable, "-m", "scraperd", *flags],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            cwd=folder,
            process_group=0,
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )
    try:
        os.write(1, bytes(socket) + b"\n")
        assert daemon.stdin
        with contextlib.suppress(BrokenPipeError), daemon.stdin:
            daemon.stdin.write(sys.stdin.buffer.readline())
        while not select.select([0], [], [], 0.1)[0]:
            if daemon.poll() is not None:
                os.write(1, log.read_bytes()[-_LOG_TAIL_BYTES:])
                return
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(daemon.pid, signal.SIGKILL)  # its state is about to be deleted, so no clean shutdown is needed
        daemon.wait()


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # the client gets these too, and cleanup starts when it exits
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _MAX_TEMP_PATH_BYTES
    with tempfile.TemporaryDirectory(prefix="scraperd-", dir=None if is_short else "/tmp") as name:
        run_daemon(Path(name))
