"""Decides when a page is ready to be read, and scrolls and clicks to make it load more."""

from enum import Enum, auto
from time import monotonic
from typing import Literal, NamedTuple, Protocol

import msgspec

from scraperd.browser.tab import Tab
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_RENDERED_CHARS
from scraperd.model.options import Options
from scraperd.model.text import format_duration

QUIET_SECONDS = 0.3
LONG_QUIET_SECONDS = 2.5  # The quiet time for a page that has a timer running, or no values yet.
_POLL_SECONDS = 0.1


class DomSnapshot(NamedTuple):
    """The page's URL and its DOM as HTML, at one moment."""

    url: str
    html: bytes  # In UTF-8.


LastAction = Literal["start", "scroll", "click"]


class Content(Enum):
    """How much a page has of what the task asks for."""

    NOTHING = auto()
    LOADING = auto()  # It shows a placeholder such as "Loading…".
    DOUBTFUL = auto()  # It still has a value of the plain page that may be a placeholder, such as $0.00.
    SOME = auto()
    ALL = auto()


class TimeLeft(Protocol):
    """The part of --timeout that the page has left. Waiting for a host's delay does not use it up."""

    left: float


class SnapshotReader(Protocol):
    """Answers questions about a snapshot that depend on what the task extracts. The engine implements it."""

    def content_of(self, snapshot: DomSnapshot) -> Content: ...
    def rows_were_replaced(self, snapshot: DomSnapshot, action: LastAction) -> bool:
        """Returns whether rows of the previous snapshot have disappeared from this one."""


class _PageState(msgspec.Struct):
    """What `getState` in watcher.js reports about the page."""

    is_busy: bool = True  # It is still loading, or its main thread has work to do.
    has_timers: bool = False  # A short setTimeout is pending.
    has_match: bool = False  # The selector of --wait-for matches.
    open_requests: int = 0  # As the page counts them, so with those that have not reached us yet.
    unread_urls: list[str] = []  # The requests whose responses no script waits for.
    socket_urls: list[str] = []  # The WebSockets that it has tried to open since the last poll.
    mutations: int = -1  # The number of times that the DOM has changed.
    shapes: int = 0  # The number of different sizes that the DOM has had. A ticking clock soon adds none.
    elements: int = 0


class PageWaiter:
    """Polls one page until it is ready, and then takes its snapshot.

    A page is ready when the selector of --wait-for matches. Without that option, it is ready when it is quiet: for a
    short time its main thread was idle, its DOM did not change, and no request was open.
    """

    def __init__(self, tab: Tab, options: Options, reader: SnapshotReader, time: TimeLeft) -> None:
        self.warnings: list[str] = []  # Reasons why the page may be incomplete.
        self._tab, self._options, self._reader, self._time = tab, options, reader, time
        self._state, self._polled_at, self._quiet_since = _PageState(), monotonic(), monotonic()
        self._activity_count = -1
        self._content: tuple[int, Content] | None = None  # A count of mutations, and what the page had then.
        self._snapshot: DomSnapshot | None = None  # Valid until the next poll.
        self._waiting_for = "its scripts to go quiet"

    @property
    def waiting_for(self) -> str:
        """Describes what the page is still waiting for, to be used in a warning or a timeout's message."""
        if monotonic() - self._polled_at > 2:
            return f"{self._waiting_for}, and a script that kept the page from answering"
        requests = self._tab.traffic.pending
        return f"{self._waiting_for}, and an answer from {requests[0].url}" if requests else self._waiting_for

    def wait(self) -> None:
        """Returns when the page is ready and --scroll and --click are done. The attempt's timeout is the only limit."""
        if selector := self._options.wait_for:
            self._waiting_for = f"a match for {selector}"
            while not self._poll(selector).has_match:
                self._tab.sleep(_POLL_SECONDS)
        else:
            self._wait_for_quiet()
        if self._options.scroll or self._options.click:
            self._load_more()

    def snapshot(self) -> DomSnapshot:
        """Returns the page's current DOM. The browser is asked again only if the page has been polled since."""
        if self._snapshot is None:
            max_chars = min(self._options.max_size, MAX_RENDERED_CHARS)
            read = self._tab.call_watcher("snapshot", max_chars)
            if read["html"] is None:
                raise FetchError("too_large", f"the rendered page is longer than the limit of {max_chars:,} characters")
            self._snapshot = DomSnapshot(read["url"], read["html"].encode())
        return self._snapshot

    def _wait_for_quiet(self) -> None:
        """Waits until the page is quiet, and longer if it has no values yet, or only placeholders.

        After half of its time, a page that has values is read even if it is not quiet, with a warning.
        """
        half_time = self._time.left / 2
        while True:
            is_quiet, is_late = self._is_quiet(), self._time.left < half_time
            if is_quiet and (is_late or self._has_waited_enough()):
                return
            if is_late and self._current_content() != Content.NOTHING:
                waited = format_duration(self._options.timeout / 2)
                self.warnings.append(
                    f"The page was read after {waited} of waiting for {self.waiting_for}; see --wait-for."
                )
                return
            self._tab.sleep(QUIET_SECONDS if is_late else self._poll_interval())

    def _has_waited_enough(self) -> bool:
        """Judges a page that is quiet, apart from requests that seem to be long polls. It may lack their answers."""
        content, traffic = self._current_content(), self._tab.traffic
        if content in (Content.ALL, Content.SOME):
            return content == Content.ALL or not traffic.pending
        quiet_for = monotonic() - max(self._quiet_since, traffic.last_active_at)
        return content != Content.LOADING and quiet_for >= LONG_QUIET_SECONDS

    def _load_more(self) -> None:
        """Scrolls and clicks until that loads nothing more, or the scrolls that --scroll allows are used up.

        It scrolls straight to the end, unless rows then disappear. Such a virtual list holds only the rows that are in
        view, so it is scrolled again from the top, one view at a time.
        """
        tab, button, scrolls = self._tab, self._options.click, self._options.scroll or 0
        self._waiting_for = "the end of what --scroll or --click brings"
        if self._options.wait_for:
            self._settle()
        tab.blocked_navigations = None
        self._rows_were_replaced("start")
        view_by_view, is_settled = False, True
        while True:
            before = self._state
            tab.traffic.begin_action("click" if button else "scroll")
            can_scroll_further = bool(scrolls) and tab.call_watcher("scrollOneView" if view_by_view else "scrollToEnd")
            has_clicked = bool(button) and not can_scroll_further and tab.call_watcher("click", button)
            if not (scrolls or has_clicked):
                break
            scrolls -= bool(scrolls) and not can_scroll_further
            is_settled = self._settle()
            rows_were_replaced = self._rows_were_replaced("click" if has_clicked else "scroll")
            if rows_were_replaced and not (has_clicked or view_by_view):
                view_by_view, scrolls = True, scrolls + 1
                tab.call_watcher("scrollToStart")
                self._settle()
                self._rows_were_replaced("start")
            elif not (rows_were_replaced or can_scroll_further or self._state.elements > before.elements):
                break
        if tab.navigation_was_blocked:
            self.warnings.append("A click or a scroll leads to another page, which was not opened; see --next.")
        elif not is_settled:
            self.warnings.append(f"More may have come, but the page was read while waiting for {self.waiting_for}.")

    def _rows_were_replaced(self, action: LastAction) -> bool:
        return self._options.has_items and self._reader.rows_were_replaced(self.snapshot(), action)

    def _settle(self) -> bool:
        """Waits a limited time for the page to go quiet after a scroll or click. Returns whether it did."""
        self._quiet_since, self._activity_count = monotonic(), -1
        end = monotonic() + max(self._options.timeout / 6, 2 * LONG_QUIET_SECONDS)
        while not (is_quiet := self._is_quiet()) and monotonic() < end:
            self._tab.sleep(self._poll_interval())
        return is_quiet

    def _is_quiet(self) -> bool:
        """Polls the page, and returns whether it has been quiet for long enough.

        The quiet time starts at a poll that found the page idle, so a page that is starved of CPU never seems quiet.
        """
        before, traffic = self._state, self._tab.traffic
        state = self._poll()
        has_changed = state.shapes != before.shapes or traffic.activity_count != self._activity_count
        has_requests = (
            not all(each.is_background for each in traffic.pending) or state.open_requests > traffic.open_count
        )
        if has_changed or state.is_busy or before.is_busy or has_requests:
            self._quiet_since, self._activity_count = monotonic(), traffic.activity_count
        return monotonic() - self._quiet_since >= (LONG_QUIET_SECONDS if state.has_timers else QUIET_SECONDS)

    def _poll_interval(self) -> float:
        is_active = self._state.is_busy or self._tab.traffic.pending
        return _POLL_SECONDS if is_active else QUIET_SECONDS

    def _poll(self, selector: str | None = None) -> _PageState:
        self._state = msgspec.convert(self._tab.call_watcher("getState", selector), _PageState)
        self._tab.traffic.note_script_activity(self._state.unread_urls, self._state.socket_urls)
        self._polled_at, self._snapshot = monotonic(), None
        return self._state

    def _current_content(self) -> Content:
        """Returns how much the page has of the task's values. The answer is cached until the DOM changes."""
        if self._content is None or self._content[0] != self._state.mutations:
            self._content = self._state.mutations, self._reader.content_of(self.snapshot())
        return self._content[1]
