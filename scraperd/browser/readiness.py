"""Waits until a page is ready to be read, and has it bring more by scrolling and clicking."""

from time import monotonic
from typing import Literal, NamedTuple, Protocol

import msgspec

from scraperd.browser.tab import Tab
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_RENDERED_CHARS
from scraperd.model.options import Options
from scraperd.model.units import show_duration

QUIET_SECONDS = 0.3
PATIENCE_SECONDS = 2.5  # the quiet that is asked of a page with a timer running, or with nothing in it yet
_LOOK_SECONDS = 0.1


class Snapshot(NamedTuple):
    url: str
    html: bytes  # in UTF-8


Turn = Literal["start", "scroll", "click"]


class Onlooker(Protocol):
    """Whoever knows what the task takes from a page."""

    def is_empty(self, snapshot: Snapshot) -> bool: ...
    def has_moved_on(self, snapshot: Snapshot, turn: Turn) -> bool:
        """Whether other items stand in the place of those that it saw at the last turn."""


class _Look(msgspec.Struct):
    """What watcher.js sees."""

    is_busy: bool = True
    has_timers: bool = False
    has_match: bool = False
    asking: int = 0
    edits: int = -1
    shapes: int = 0
    size: int = 0


class Readiness:
    def __init__(self, tab: Tab, options: Options, onlooker: Onlooker) -> None:
        self.remarks: list[str] = []  # why a page that was read may not be whole
        self._tab, self._options, self._onlooker = tab, options, onlooker
        self._look, self._looked_at, self._calm_since = _Look(), monotonic(), monotonic()
        self._news = -1
        self._verdict: tuple[int, bool] | None = None  # of `is_empty`, with the edits that it had seen
        self._snapshot: Snapshot | None = None  # taken since the last look
        self._awaited = "its scripts to go quiet"

    @property
    def awaited(self) -> str:
        """In words, for a page that is never ready."""
        if monotonic() - self._looked_at > 2:
            return f"{self._awaited}, and a script that kept the page from answering"
        requests = self._tab.traffic.awaited
        return f"{self._awaited}, and an answer from {requests[0].url}" if requests else self._awaited

    def wait(self) -> None:
        if selector := self._options.wait_for:
            self._awaited = f"a match for {selector}"
            while not self._look_again(selector).has_match:
                self._tab.pause(_LOOK_SECONDS)
        else:
            self._wait_for_quiet()
        if self._options.scroll or self._options.click:
            self._bring_more()

    def snapshot(self) -> Snapshot:
        if self._snapshot is None:
            most = min(self._options.max_size, MAX_RENDERED_CHARS)
            read = self._tab.ask("read", most)
            if read["html"] is None:
                raise FetchError("too_large", f"the rendered page is longer than the limit of {most:,} characters")
            self._snapshot = Snapshot(read["url"], read["html"].encode())
        return self._snapshot

    def _wait_for_quiet(self) -> None:
        half_time = monotonic() + self._options.timeout / 2
        while True:
            is_quiet, is_late = self._is_quiet(), monotonic() > half_time
            is_silent = monotonic() - max(self._calm_since, self._tab.traffic.stirred_at) >= PATIENCE_SECONDS
            if is_quiet and (is_late or is_silent or not self._has_nothing()):
                return
            if is_late and not self._has_nothing():
                waited = show_duration(self._options.timeout / 2)
                self.remarks.append(f"The page was read after {waited} of waiting for {self.awaited}; see --wait-for.")
                return
            self._tab.pause(QUIET_SECONDS if is_late else self._next_look())

    def _bring_more(self) -> None:
        tab, button, scrolls = self._tab, self._options.click, self._options.scroll or 0
        self._awaited = "the end of what --scroll or --click brings"
        if self._options.wait_for:
            self._settle()
        tab.stays_for = None
        self._has_moved_on("start")
        view_by_view, is_settled = False, True
        while True:
            before = self._look
            tab.traffic.expect_more()
            has_further = bool(scrolls) and tab.ask("scrollOneView" if view_by_view else "scrollToEnd")
            has_clicked = bool(button) and not has_further and tab.ask("click", button)
            if not (scrolls or has_clicked):
                break
            scrolls -= bool(scrolls) and not has_further
            is_settled = self._settle()
            has_moved_on = self._has_moved_on("click" if has_clicked else "scroll")
            if has_moved_on and not (has_clicked or view_by_view):  # it shows only what is in view, so some were missed
                view_by_view, scrolls = True, scrolls + 1
                tab.ask("scrollToStart")
                self._settle()
                self._has_moved_on("start")
            elif not (has_moved_on or has_further or self._look.size > before.size):
                break
        if tab.was_held_back:
            self.remarks.append("A click or a scroll leads to another page, which was not opened; see --next.")
        elif not is_settled:
            self.remarks.append(f"More may have come, but the page was read while waiting for {self.awaited}.")

    def _has_moved_on(self, turn: Turn) -> bool:
        return self._options.has_items and self._onlooker.has_moved_on(self.snapshot(), turn)

    def _settle(self) -> bool:
        """Waits for quiet after an action, but not for long. Returns whether it came."""
        self._calm_since, self._news = monotonic(), -1
        end = monotonic() + max(self._options.timeout / 6, 2 * PATIENCE_SECONDS)
        while not (is_quiet := self._is_quiet()) and monotonic() < end:
            self._tab.pause(self._next_look())
        return is_quiet

    def _is_quiet(self) -> bool:
        """Calm is counted from a look that found the page idle, so a page that is starved of CPU has none."""
        before, traffic = self._look, self._tab.traffic
        look = self._look_again()
        has_changed = look.shapes != before.shapes or traffic.news != self._news
        if has_changed or look.is_busy or before.is_busy or traffic.awaited or look.asking > traffic.open:
            self._calm_since, self._news = monotonic(), traffic.news
        return monotonic() - self._calm_since >= (PATIENCE_SECONDS if look.has_timers else QUIET_SECONDS)

    def _next_look(self) -> float:
        is_stirring = self._look.is_busy or self._tab.traffic.awaited
        return _LOOK_SECONDS if is_stirring else QUIET_SECONDS

    def _look_again(self, selector: str | None = None) -> _Look:
        self._look = msgspec.convert(self._tab.ask("look", selector), _Look)
        self._looked_at, self._snapshot = monotonic(), None
        return self._look

    def _has_nothing(self) -> bool:
        if self._verdict is None or self._verdict[0] != self._look.edits:
            self._verdict = self._look.edits, self._onlooker.is_empty(self.snapshot())
        return self._verdict[1]
