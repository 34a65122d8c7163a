"""Runs a command in a real pseudo-terminal, and keeps what a user would see there."""

import contextlib
import fcntl
import os
import pty
import select
import signal
import subprocess
import termios

import pyte

from tests.support.daemon import BIN, ENV, eventually

_OWN = ("NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES")
TERMINAL_ENV = {key: value for key, value in ENV.items() if key not in _OWN} | {"TERM": "xterm", "LC_ALL": "C.UTF-8"}


def restore_default_signals():
    """Restores the default signal handlers. Tests started in a script's background would otherwise pass on
    ignored signals.
    """
    for number in (signal.SIGINT, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)


def _take_terminal():
    restore_default_signals()
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Terminal:
    """A command that runs in a pseudo-terminal, and the screen that it has drawn."""

    def __init__(self, command, *, width=80, height=24, env=None, cwd=None):
        self.screen = pyte.Screen(width, height)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self._master, self._slave = pty.openpty()
        self.resize(width, height)
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            env=TERMINAL_ENV | (env or {}),
            cwd=cwd,
            start_new_session=True,
            preexec_fn=_take_terminal,
        )

    @classmethod
    def of(cls, daemon, *args, **settings):
        return cls([BIN / "scraperctl", "--socket", daemon.socket, *args], **settings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        print("\n".join(self.lines()))
        os.close(self._master)
        os.close(self._slave)
        assert b"Traceback" not in self.raw, self.raw.decode(errors="replace")

    def resize(self, width, height):
        self.screen.resize(height, width)
        termios.tcsetwinsize(self._master, (height, width))

    def type(self, keys):
        os.write(self._master, keys.encode())

    def echoes(self):
        return bool(termios.tcgetattr(self._slave)[3] & termios.ECHO)

    def lines(self):
        with contextlib.suppress(OSError):
            while select.select([self._master], [], [], 0.02)[0]:
                data = os.read(self._master, 65536)
                self.raw += data
                self._stream.feed(data)
        return [line.rstrip() for line in self.screen.display]

    def text(self):
        return "\n".join(self.lines())

    def shows(self, *words):
        """Waits for a line that has all these words, and returns it."""
        return eventually(lambda: next((line for line in self.lines() if all(w in line for w in words)), None))

    def finish(self):
        """Waits for the command to exit, and returns its exit code."""
        eventually(lambda: self.lines() and self.process.poll() is not None, 60)
        self.lines()
        return self.process.returncode
