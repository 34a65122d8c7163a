"""Full-screen terminal handling for `top`: it draws frames, reads keys, and always restores the terminal."""

import contextlib
import os
import re
import select
import signal
import sys
import termios
import tty
from collections.abc import Iterator

from scraperctl.display.terminal import has_colour
from scraperctl.display.text import Line, clipped, to_ansi

_ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[2J"  # the alternate screen, with no cursor and no wrapping
_LEAVE = "\x1b[?7h\x1b[?25h\x1b[?1049l"
_KEY = re.compile(r"\x1b[\[O]([0-9;]*[@-~])|\x1b?.", re.DOTALL)
_KEY_NAMES = {
    "A": "up",
    "B": "down",
    "5~": "page up",
    "6~": "page down",
    "H": "home",
    "1~": "home",
    "F": "end",
    "4~": "end",
}


class Screen:
    """The terminal in full-screen mode. `wakeup` is a pipe that becomes readable when a signal arrives."""

    def __init__(self, wakeup: int) -> None:
        self._wakeup = wakeup
        self._modes = termios.tcgetattr(sys.stdin)

    def enter(self) -> None:
        tty.setcbreak(sys.stdin, termios.TCSADRAIN)
        _write(_ENTER)

    def leave(self) -> None:
        with contextlib.suppress(OSError, termios.error):  # the terminal may have hung up
            _write(_LEAVE)
            termios.tcsetattr(sys.stdin, termios.TCSADRAIN, self._modes)

    def size(self) -> tuple[int, int]:
        width, height = os.get_terminal_size(sys.stdout.fileno())
        return width or 80, height or 24

    def draw(self, lines: list[Line]) -> None:
        width, colour = self.size()[0], has_colour(sys.stdout)
        _write("".join(f"\x1b[{n};1H\x1b[2K{to_ansi(clipped(it, width), colour)}" for n, it in enumerate(lines, 1)))

    def keys(self, seconds: float) -> list[str]:
        """Waits up to `seconds` for input, and returns the keys that were pressed.

        A resize or Ctrl-Z ends the wait early. Raises EOFError if the terminal has closed.
        """
        ready = select.select([sys.stdin, self._wakeup], [], [], seconds)[0]
        if self._wakeup in ready and signal.SIGTSTP in os.read(self._wakeup, 1024):
            self._suspend()
            return []
        if sys.stdin not in ready:
            return []
        if not (typed := os.read(sys.stdin.fileno(), 1024)):
            raise EOFError
        return [
            _KEY_NAMES.get(found[1], "") if found[1] else found[0] for found in _KEY.finditer(typed.decode("latin-1"))
        ]

    def _suspend(self) -> None:
        """Handles Ctrl-Z: restores the terminal, stops the process, and returns to full screen on SIGCONT."""
        self.leave()
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        self.enter()


@contextlib.contextmanager
def full_screen() -> Iterator[Screen]:
    """Switches the terminal to full-screen mode for the block, and then restores it and the signal handlers."""
    with contextlib.ExitStack() as undo:
        wakeup, alarm = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        undo.callback(os.close, wakeup)
        undo.callback(os.close, alarm)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(alarm))
        for number in (signal.SIGWINCH, signal.SIGTSTP):  # `keys` learns of them through the pipe
            undo.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        screen = Screen(wakeup)
        undo.callback(screen.leave)
        screen.enter()
        yield screen


def _write(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()
