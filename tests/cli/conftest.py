"""Fixtures that run scraperctl in the background, or with its default sockets in a temporary folder."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.cli.terminal import restore_default_signals
from tests.support.daemon import BIN, ENV, ISOLATED_MAIN


class Machine:
    """Runs scraperctl as on a machine where no socket is named. A private daemon would put its files in `temp`."""

    def __init__(self, folder):
        self.folder, self.temp = folder, folder / "t"
        self.temp.mkdir()
        self.command = [sys.executable, "-c", ISOLATED_MAIN, str(folder)]
        self.env = {"TMPDIR": str(self.temp)}

    def ctl(self, *args, env=None):
        command = [*self.command, *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, env=ENV | self.env | (env or {}), timeout=90)
        assert "Traceback" not in done.stderr, done.stderr
        return done


@pytest.fixture
def machine():
    folder = Path(tempfile.mkdtemp(prefix="sd-"))
    yield Machine(folder)
    shutil.rmtree(folder)


@pytest.fixture
def spawn():
    """Starts scraperctl in the background, with its output in pipes."""
    with contextlib.ExitStack() as stack:

        def start(daemon, *args):
            command = [BIN / "scraperctl", "--socket", daemon.socket, *map(str, args)]
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            process = stack.enter_context(
                subprocess.Popen(command, env=ENV, text=True, preexec_fn=restore_default_signals, **pipes)
            )
            stack.callback(process.kill)
            return process

        yield start
