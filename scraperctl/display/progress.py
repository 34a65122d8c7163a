"""Draws a progress line on stderr when that is a terminal. Nothing is drawn in a pipe."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from scraperctl.display.tasks import bar, percent, rate_and_time_left
from scraperctl.display.terminal import columns, has_colour, supports_ansi
from scraperctl.display.text import Line, Span, clipped, line, to_ansi, width_of

if TYPE_CHECKING:
    from rich.live import Live

    from scraperd.protocol.views import TaskView

Draw = Callable[[Line], None]

_BAR_WIDTH = 30
_REDRAW_SECONDS = 0.1


@contextlib.contextmanager
def progress(*, enabled: bool = True, after: float = 0.0) -> Iterator[Draw]:
    """Yields a function that redraws the progress line, and erases the line when the block ends.

    Nothing is drawn for the first `after` seconds, so quick work shows no progress.
    """
    live: Live | None = None
    due = time.monotonic() + after

    def draw(spans: Line) -> None:
        nonlocal live, due
        if time.monotonic() < due:
            return
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        if live is None:  # it takes over sys.stderr, so that notes appear above the line
            live = Live(console=Console(file=sys.stderr), auto_refresh=False, transient=True, redirect_stdout=False)
            live.start()
        live.update(Text.from_ansi(to_ansi(clipped(spans, _available_width()), has_colour(sys.stderr))), refresh=True)
        due = time.monotonic() + _REDRAW_SECONDS

    try:
        yield draw if enabled and supports_ansi(sys.stderr) else lambda _: None
    finally:
        if live:
            live.stop()


def task_progress(task: TaskView) -> Line:
    failed = Span(f"  {task['failed']:,} failed" if task["failed"] else "", "red")
    state = rate_and_time_left(task) if task["status"] == "work" else task["status"]
    return _with_bar(percent(task), line(f"{task['done'] + task['failed']:,}/{task['total']:,}", failed, "  ", state))


def export_progress(written: int, total: int) -> Line:
    return _with_bar(min(100, 100 * written // max(total, 1)), line(f"{written:,}/{total:,} results written"))


def _with_bar(percentage: int, words: Line) -> Line:
    """Puts the percentage before the text, and a bar before that if the terminal is wide enough."""
    words = line(f"{percentage:3}%  ", words)
    width = min(_BAR_WIDTH, _available_width() // 3, _available_width() - width_of(words) - 1)
    return line(bar(percentage, width), " ", words) if width >= 5 else words


def _available_width() -> int:
    return (columns(sys.stderr) or 80) - 1
