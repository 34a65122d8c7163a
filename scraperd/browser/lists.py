"""Makes a page load the rest of its list, for --scroll and --click, and reads through a virtual list without them.

The work is done in rounds of one view or one click, each with a --timeout of its own. If a round fails, the list ends
there, and the rows so far are kept.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from scraperd.browser import input as user
from scraperd.browser.frames import DomSnapshot, Frame
from scraperd.browser.readiness import PageWaiter, RowChange
from scraperd.browser.tab import PageFrozen
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_CLICKS, MAX_GRID_WIDTH, MAX_VIEWS, MAX_VIRTUAL_LIST_LOADS
from scraperd.model.text import format_duration

_ROUNDS_ALWAYS_READ = 8  # After these, a list that only ever grows is read each time that it has grown by a tenth.
_MAX_CLICKS_WITHOUT_ROWS = 5  # In a row, on a button that adds elements each time, such as a notice.


@dataclass(slots=True)
class ListReport:
    """What scrolling and clicking found, for `scraperctl try` and for the result."""

    views: int = 0
    scrolls_with_more: int = 0  # The passes to the page's end that brought more.
    clicks: int = 0
    clicks_with_more: int = 0
    is_virtual: bool = False  # The list holds only the rows that are in view.
    cut_short: str | None = None  # Why the list may go on beyond what was read.


class _Button(NamedTuple):
    """A button that --click has found in the page or in one of its frames."""

    frame: Frame
    number: int


class _CutShort(Exception):
    """Raised when the list may have more rows that cannot be loaded."""


class ListLoader:
    """Scrolls and clicks in one page until that brings nothing more."""

    def __init__(self, page: PageWaiter) -> None:
        self.report = ListReport()
        self._page, self._options = page, page.options
        self._scrolls_left = page.options.scroll or 0
        self._starts_over = True  # The next pass starts at the top.
        self._buttons: dict[_Button, int] = {}  # For each one that was clicked, how many clicks it has left.
        self._rounds = self._elements_when_read = 0
        self._has_dropped_rows = False
        self._last_read: DomSnapshot | None = None

    def load(self) -> DomSnapshot:
        """Loads all that there is, and returns the last snapshot that could be read."""
        page = self._page
        page.tab.blocked_navigations, page.tab.navigation_was_blocked = None, False
        try:
            self._draw_all_columns()
            if not self._scrolls_left and self._is_virtual_list():
                self._scrolls_left = MAX_VIRTUAL_LIST_LOADS
            if not (self._scrolls_left or self._options.click):
                return page.snapshot()
            self._start_rows()
            try:
                self._scroll_and_click()
            except _CutShort as reason:
                self.report.cut_short = str(reason)
            self._note_rows("scroll", is_virtual=False)
        except FetchError as error:
            if self._last_read is None or not (isinstance(error, PageFrozen) or error.error == "too_large"):
                raise
            self.report.cut_short = error.detail
        assert self._last_read is not None
        return self._last_read

    def _scroll_and_click(self) -> None:
        """Runs the two loops in turn, since a click may allow more scrolling, and a scroll may bring a new button."""
        self._scroll()
        while self._options.click and self._click_next():
            self._scroll()
        if self._page.tab.navigation_was_blocked:
            raise _CutShort("a click or a scroll leads to another page, which was not opened; see --next")
        if self.report.is_virtual and not self._scrolls_left:
            raise _CutShort(f"it still grew after {MAX_VIRTUAL_LIST_LOADS} scrolls to its end; see --scroll")

    # Scrolling

    def _draw_all_columns(self) -> None:
        page = self._page
        if self._options.takes_lists and any(page.frames.call_all("widenGrids", MAX_GRID_WIDTH)):
            self._begin_round("scroll")
            page.settle()

    def _is_virtual_list(self) -> bool:
        """Looks at a blank stretch of the page, if it has one, to see whether rows appear there."""
        page = self._page
        if not (self._options.takes_lists or self._options.links) or not any(page.frames.call_all("hasBlankStretch")):
            return False
        self._start_rows()
        height = sum(page.frames.call_all("beginPass", True))
        self._begin_round("scroll")
        page.frames.call_all("scrollToBlankStretch")
        page.settle(is_quick=True)
        change = self._note_rows("scroll", is_virtual=True)
        # An endless list that has merely grown is left alone, as --scroll was not given.
        if not (change.has_new and (change.has_dropped or sum(page.frames.call_all("totalHeight")) <= height)):
            return False
        page.frames.call_all("scrollToStart")
        page.settle(is_quick=True)
        self.report.is_virtual = True
        return True

    def _scroll(self) -> None:
        """Goes through the page to its end, view by view, and again while that brings more and --scroll allows."""
        page, frames = self._page, self._page.frames
        while self._scrolls_left:
            height, elements = sum(frames.call_all("beginPass", self._starts_over)), page.state.elements
            self._starts_over, has_new, views = False, False, self.report.views
            is_virtual = self.report.is_virtual or any(frames.call_all("hasBlankStretch"))
            while self._scroll_one_view():
                has_new |= self._read_rows("scroll", is_virtual=is_virtual).has_new
            if self.report.views == views:
                frames.call_all("sendScrollEvent")
            user.turn_wheel(page.tab)
            self._settle()
            has_new |= self._read_rows("scroll", is_virtual=is_virtual).has_new
            has_grown = sum(frames.call_all("totalHeight")) > height
            if not (has_grown or has_new or page.state.elements > elements):
                return
            self.report.scrolls_with_more += 1
            self._scrolls_left -= 1

    def _scroll_one_view(self) -> bool:
        if self.report.views >= MAX_VIEWS:
            raise _CutShort(f"it goes on beyond {MAX_VIEWS:,} views")
        self._begin_round("scroll")
        if not any(self._page.frames.call_all("scrollOneView")):
            return False
        self.report.views += 1
        self._settle(is_quick=True)
        return True

    # Clicking

    def _click_next(self) -> bool:
        """Clicks each new button, or else clicks again one that has loaded more. Returns whether it found any."""
        has_clicked = False
        while True:
            buttons = self._list_buttons()
            if not (new := [each for each, is_open in buttons.items() if not is_open and each not in self._buttons]):
                break
            self._click(new[0])
            has_clicked = True
            if len(new) == 1:
                break
        if not has_clicked and (again := next(filter(self._buttons.get, buttons), None)):
            self._click(again)
            return True
        return has_clicked

    def _list_buttons(self) -> dict[_Button, bool]:
        """Returns the visible buttons, and for each whether it says that what it opens is open already."""
        selector = self._page.selectors[self._options.click or ""]
        return {
            _Button(frame, number): is_open
            for frame in self._page.frames
            for number, is_open in frame.call("listButtons", selector) or ()
        }

    def _click(self, button: _Button) -> None:
        """Clicks a button, and decides from what happens whether to click it again."""
        page, clicks_left = self._page, self._buttons.get(button)
        before = page.state
        self._press(button)
        change = self._read_rows("click", is_virtual=False)
        self._starts_over |= change.has_dropped
        has_grown = (page.state.elements, page.state.characters) > (before.elements, before.characters)
        self.report.clicks_with_more += change.has_new or has_grown
        if change.has_new or (has_grown and not self._options.takes_lists):
            self._buttons[button] = _MAX_CLICKS_WITHOUT_ROWS
        else:
            self._buttons[button] = clicks_left - 1 if clicks_left and has_grown else 0
        if change.has_new:
            return
        is_open = self._list_buttons().get(button)
        if is_open:
            self._buttons[button] = 0  # Another click would close what this one has opened.
        elif is_open is not None and clicks_left and page.state.elements < before.elements:
            self._press(button)  # It has closed what its first click opened.
            self._read_rows("click", is_virtual=False)

    def _press(self, button: _Button) -> None:
        if self.report.clicks >= MAX_CLICKS:
            raise _CutShort(f"it goes on beyond {MAX_CLICKS:,} clicks")
        self.report.clicks += 1
        self._begin_round("click")
        if (target := user.prepare(button.frame, "prepareButton", button.number)).is_ready:
            user.click(self._page.tab, target)
        elif target.problem:
            button.frame.call("pressButton", button.number)
        self._settle()

    # Reading the rows

    def _begin_round(self, cause: Literal["scroll", "click"]) -> None:
        self._page.renew_time(f"the end of what --{cause} brings")
        self._page.begin_round(cause)

    def _settle(self, *, is_quick: bool = False) -> None:
        page = self._page
        if not page.settle(is_quick=is_quick):
            raise _CutShort(f"it waited {format_duration(self._options.timeout)} for {page.waiting_for}")

    def _read_rows(self, cause: Literal["scroll", "click"], *, is_virtual: bool) -> RowChange:
        """Has the engine note the rows that the page has now, since they may be gone after the next round.

        Reading a long list after every round would take quadratic time. So that is skipped while it only grows.
        """
        page, elements = self._page, self._page.state.elements
        self._rounds += 1
        only_grows = self._rounds > _ROUNDS_ALWAYS_READ and not (self._has_dropped_rows or is_virtual)
        if only_grows and page.elements_before_round < elements < 1.1 * self._elements_when_read:
            return RowChange(has_new=True, has_dropped=False)
        if page.is_unchanged_since_snapshot:
            return RowChange(has_new=False, has_dropped=False)
        return self._note_rows(cause, is_virtual=is_virtual)

    def _start_rows(self) -> None:
        self._page.reader.start_rows(snapshot := self._page.snapshot())
        self._last_read = snapshot

    def _note_rows(self, cause: Literal["scroll", "click"], *, is_virtual: bool) -> RowChange:
        change = self._page.reader.note_rows(snapshot := self._page.snapshot(), cause, is_virtual=is_virtual)
        self._last_read, self._elements_when_read = snapshot, self._page.state.elements
        self._has_dropped_rows |= change.has_dropped
        return change
