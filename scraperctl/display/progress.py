"""A line of progress on stderr: drawn on a terminal, and absent in a pipe."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from scraperctl.display.lines import Line, Span, clipped, line, painted, width_of
from scraperctl.display.tasks import bar, pace, percent
from scraperctl.display.terminal import columns, has_colour, is_screen

if TYPE_CHECKING:
    from rich.live import Live

    from scraperd.protocol.views import TaskView

Draw = Callable[[Line], None]

_BAR_WIDTH = 30
_REDRAW_SECONDS = 0.1


@contextlib.contextmanager
def progress(*, wanted: bool = True, after: float = 0.0) -> Iterator[Draw]:
    """Gives a function that draws the line. Work that is over within `after` seconds shows none."""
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
        live.update(Text.from_ansi(painted(clipped(spans, _room()), has_colour(sys.stderr))), refresh=True)
        due = time.monotonic() + _REDRAW_SECONDS

    try:
        yield draw if wanted and is_screen(sys.stderr) else lambda _: None
    finally:
        if live:
            live.stop()


def task_progress(task: TaskView) -> Line:
    failed = Span(f"  {task['failed']:,} failed" if task["failed"] else "", "red")
    state = pace(task) if task["status"] == "work" else task["status"]
    return _with_bar(percent(task), line(f"{task['done'] + task['failed']:,}/{task['total']:,}", failed, "  ", state))


def export_progress(written: int, total: int) -> Line:
    return _with_bar(min(100, 100 * written // max(total, 1)), line(f"{written:,}/{total:,} results written"))


def _with_bar(percentage: int, words: Line) -> Line:
    words = line(f"{percentage:3}%  ", words)
    width = min(_BAR_WIDTH, _room() // 3, _room() - width_of(words) - 1)
    return line(bar(percentage, width), " ", words) if width >= 5 else words


def _room() -> int:
    return (columns(sys.stderr) or 80) - 1
