"""A script that runs a private daemon until its own stdin closes, and then kills the daemon and deletes its files.

It is a separate process so that the cleanup happens even if the client gets SIGKILL. Its arguments are the parent of
its temporary folder and the text of the daemon's config. It prints the socket's path, and also the end of the daemon's
log if the daemon exits by itself.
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


def run_daemon(folder: Path, config: str) -> None:
    """Runs a daemon in `folder`, and returns when stdin closes or the daemon exits."""
    socket, config_file, log = folder / "socket", folder / "scraperd.toml", folder / "log"
    config_file.write_text(config)
    flags = ["--socket", str(socket), "--state-dir", str(folder / "state"), "--config", str(config_file), "--quiet"]
    prctl = ctypes.CDLL(None).prctl
    with log.open("wb") as output:
        daemon = subprocess.Popen(
            [sys.executable, "-m", "scraperd", *flags],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=folder,
            process_group=0,
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )
    try:
        os.write(1, bytes(socket) + b"\n")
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
    with tempfile.TemporaryDirectory(prefix="scraperd-", dir=sys.argv[1]) as name:
        run_daemon(Path(name), sys.argv[2])
