"""A script that runs a private daemon until its stdin closes, and then removes every trace of it.

It is a process apart so that this happens even if the client gets SIGKILL. Its arguments are the folder to work under
and the daemon's config. It prints the socket's path, and later the daemon's log if that ends by itself.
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


def keep(folder: Path, config: str) -> None:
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
            os.killpg(daemon.pid, signal.SIGKILL)  # its state is about to go, so there is nothing to end in order
        daemon.wait()


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # the client gets these too, and its end is our cue
    with tempfile.TemporaryDirectory(prefix="scraperd-", dir=sys.argv[1]) as name:
        keep(Path(name), sys.argv[2])
