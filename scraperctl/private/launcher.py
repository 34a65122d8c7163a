"""A script that runs a private daemon until its own stdin closes, and then kills the daemon and deletes its files.

It is a separate process so that the cleanup happens even if the client gets SIGKILL. It prints the socket's path, and
also the end of the daemon's log if the daemon exits by itself. It passes the first line of its stdin to the daemon as
the config, so the daemon can start to import its code before the client knows what it needs.

The daemon is a fork of this process, which saves starting another interpreter and importing the same modules again.
"""

import contextlib
import os
import runpy
import select
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from scraperd.system.process import die_with

_LOG_TAIL_BYTES = 2000
_MAX_TEMP_PATH_BYTES = 70  # a socket's whole path may have 107 bytes


def main() -> None:
    os.dup2(1, 2)  # from here on, the client gets any error; what the interpreter printed as it started was discarded
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # the client gets these too, and cleanup starts when it exits
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _MAX_TEMP_PATH_BYTES
    folder = Path(tempfile.mkdtemp(prefix="scraperd-", dir=None if is_short else "/tmp"))
    launcher, (config_reader, config_writer) = os.getpid(), os.pipe()
    try:
        if daemon := os.fork():
            os.close(config_reader)
            _watch_daemon(daemon, folder, config_writer)
        else:
            die_with(launcher)
            os.close(config_writer)
            _become_daemon(folder, config_reader)
    finally:
        if os.getpid() == launcher:
            shutil.rmtree(folder)


def _become_daemon(folder: Path, config_reader: int) -> None:
    """Runs the daemon in the forked process, in a process group of its own and with its output in a log."""
    os.setpgid(0, 0)
    os.chdir(folder)
    with (folder / "log").open("wb") as log, open(config_reader, "rb") as config:
        for file, standard_fd in ((config, 0), (log, 1), (log, 2)):
            os.dup2(file.fileno(), standard_fd)
    sys.argv[1:] = [f"--socket={folder}/socket", f"--state-dir={folder}/state", "--config=/proc/self/fd/0", "--quiet"]
    runpy.run_module("scraperd", run_name="__main__")


def _watch_daemon(daemon: int, folder: Path, config_writer: int) -> None:
    """Gives the daemon its config, and waits until stdin closes or the daemon exits. Then it kills the daemon."""
    os.setpgid(daemon, daemon)  # the daemon does this too, since either process may run first
    try:
        os.write(1, bytes(folder / "socket") + b"\n")
        with contextlib.suppress(BrokenPipeError), open(config_writer, "wb") as config:
            config.write(sys.stdin.buffer.readline())
        while not select.select([0], [], [], 0.1)[0]:
            if os.waitid(os.P_PID, daemon, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                os.write(1, (folder / "log").read_bytes()[-_LOG_TAIL_BYTES:])
                return
    finally:
        os.killpg(daemon, signal.SIGKILL)  # its state is about to be deleted, so no clean shutdown is needed
        os.waitpid(daemon, 0)


if __name__ == "__main__":
    main()
