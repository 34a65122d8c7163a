"""Decides when a page is ready to be read, and when it has settled after an action, a scroll or a click."""

from collections.abc import Mapping
from enum import Enum, auto
from time import monotonic
from typing import Literal, NamedTuple, Protocol

import msgspec

from scraperd.browser.frames import DomSnapshot, Frames
from scraperd.browser.tab import Tab
from scraperd.browser.traffic import Cause
from scraperd.model.limits import MAX_RENDERED_CHARS
from scraperd.model.options import Options
from scraperd.model.text import format_duration

_POLL_SECONDS = 0.1


class _Patience(NamedTuple):
    """How long a page must be quiet, in seconds."""

    quiet: float
    with_timer: float  # For a page that has a timer running, or no values yet.
    unrest: float  # A page that keeps changing without any request is waited for no longer than this.


_PATIENT = _Patience(0.3, 2.5, 5.0)
_BRIEF = _Patience(0.05, 0.6, 1.0)  # After one view of many.


class Content(Enum):
    """How much a page has of what the task asks for."""

    NOTHING = auto()
    LOADING = auto()  # It shows a placeholder such as "Loading…".
    DOUBTFUL = auto()  # It still has a value of the plain page that may be a placeholder, such as $0.00.
    SOME = auto()
    ALL = auto()


class RowChange(NamedTuple):
    """What a scroll or a click did to a page's rows."""

    has_new: bool
    has_dropped: bool


class SnapshotReader(Protocol):
    """Answers questions about a snapshot that depend on what the task extracts. The engine implements it."""

    def content_of(self, snapshot: DomSnapshot) -> Content: ...
    def values_of(self, snapshot: DomSnapshot) -> object: ...
    def start_rows(self, snapshot: DomSnapshot) -> None:
        """Starts collecting the rows of a list, which may let go of them as it is scrolled or clicked."""

    def note_rows(self, snapshot: DomSnapshot, cause: Literal["scroll", "click"], *, is_virtual: bool) -> RowChange:
        """Adds the rows of the next snapshot. `is_virtual` says that the list may reuse its elements for other rows."""


class TimeLeft(Protocol):
    """The part of --timeout that the page has left. Waiting for a host's delay does not use it up."""

    left: float

    def refill(self, seconds: float) -> None: ...


class PageState(msgspec.Struct):
    """What `getState` in changes.js reports about the page, with its frames counted in."""

    is_busy: bool = False  # It is still loading, or its main thread has work to do.
    has_timers: bool = False  # A short setTimeout is pending, which began in this round.
    has_match: bool = False  # The selector of --wait-for matches.
    asks_for_password: bool = False  # It shows one password input, as a login form does.
    open_requests: int = 0  # As the page counts them, so with those that have not reached us yet.
    unread_urls: list[str] = []  # The requests whose responses no script waits for.
    socket_urls: list[str] = []  # The WebSockets that it has tried to open since the last poll.
    mutations: int = 0  # The number of times that the DOM has changed.
    shapes: int = 0  # The number of different sizes that the DOM has had. A ticking clock soon adds none.
    elements: int = 0
    characters: int = 0

    def add(self, frame: "PageState") -> None:
        for name in self.__struct_fields__:
            own, other = getattr(self, name), getattr(frame, name)
            setattr(self, name, (own or other) if isinstance(own, bool) else own + other)


class PageWaiter:
    """Polls one page until it is ready or has settled, and takes its snapshots.

    A page is ready when the selector of --wait-for matches. Without that option, it is ready when it is quiet: for a
    short time its main thread was idle, its DOM did not change, and no request was open.
    """

    def __init__(
        self, tab: Tab, options: Options, selectors: Mapping[str, object], reader: SnapshotReader, time: TimeLeft
    ) -> None:
        """`selectors` has each of the task's selectors for the browser, in the form that elements.js takes."""
        self.tab, self.frames, self.options, self.selectors, self.reader = tab, Frames(tab), options, selectors, reader
        self.state = PageState(is_busy=True)
        self.elements_before_round = 0
        self.warnings: list[str] = []
        self.is_unsettled = False  # It was read while it was still growing, and its values were still changing.
        self._time = time
        self._polled_at = self._quiet_since = monotonic()
        self._activity_count = -1
        self._mutations_when_calm = 0  # The count of mutations when the quiet time began.
        self._content: tuple[object, Content] | None = None  # A version of the page, and what it had then.
        self._snapshot: DomSnapshot | None = None
        self._snapshot_version: object = None
        self._is_snapshot_current = False  # There has been no poll since.
        self._waiting_for = "its scripts to go quiet"

    @property
    def waiting_for(self) -> str:
        """Describes what the page is still waiting for, to be used in a warning or a timeout's message."""
        if monotonic() - self._polled_at > 2:
            return f"{self._waiting_for}, and a script that kept the page from answering"
        requests = self.tab.traffic.pending
        return f"{self._waiting_for}, and an answer from {requests[0].url}" if requests else self._waiting_for

    # Waiting

    def wait_for_match(self, selector: str) -> None:
        """Returns once the selector matches. The attempt's timeout is the only limit."""
        self._waiting_for = f"a match for {selector}"
        while not self.has_match(selector):
            self.tab.sleep(_POLL_SECONDS)

    def has_match(self, selector: str) -> bool:
        return self._poll(self.selectors[selector]).has_match

    def wait_for_values(self) -> None:
        """Waits until the page is quiet, and longer if it has no values yet, or only placeholders.

        After half of its time, a page that has values is read even if it is not quiet, with a warning.
        """
        half_time = self._time.left / 2
        while True:
            is_quiet, is_late = self._is_quiet(_PATIENT), self._time.left < half_time
            if is_quiet and (is_late or self._has_waited_enough()):
                break
            if is_late and self.content() != Content.NOTHING:
                waited = format_duration(self.options.timeout / 2)
                self.warnings.append(
                    f"The page was read after {waited} of waiting for {self.waiting_for}; see --wait-for."
                )
                self.is_unsettled = not self._have_values_stopped(_PATIENT.quiet)
                return
            is_active = self.state.is_busy or self.tab.traffic.pending
            self.tab.sleep(_POLL_SECONDS if is_active and not is_late else _PATIENT.quiet)
        # A figure that counts up changes the DOM, but not its shape.
        may_be_counting = self.state.mutations != self._mutations_when_calm
        if may_be_counting and not self._have_values_stopped(min(_PATIENT.unrest, self._time.left / 2)):
            self.warnings.append("Some of the page's values were still changing when it was read.")

    def renew_time(self, waiting_for: str, extra: float = 0.0) -> None:
        """Gives the next step a whole --timeout, and as much again in which to read the page if the step overruns."""
        self._waiting_for = waiting_for
        self._time.refill(2 * self.options.timeout + extra)
        self.tab.reply_seconds = 0.9 * self.options.timeout

    def restore_time(self) -> None:
        """Goes back to one --timeout for all that is left to do."""
        self._waiting_for, self.tab.reply_seconds = "its scripts to go quiet", None
        self._time.refill(self.options.timeout)

    def begin_round(self, cause: Cause) -> None:
        """Notes that an action, a scroll or a click follows, so that only what it starts is waited for."""
        self.elements_before_round = self.state.elements
        self.tab.traffic.begin_round(cause)
        self.frames.call_all("beginRound")

    def settle(self, *, is_quick: bool = False) -> bool:
        """Waits for the page to go quiet again. Returns False if it still waits for an answer after a --timeout."""
        patience, started_at = _BRIEF if is_quick else _PATIENT, monotonic()
        self._time.refill(2 * self.options.timeout)
        if is_quick:
            self.frames.main.call("afterDrawing")
        self._activity_count = -1
        while not self._is_quiet(patience):
            if self._time.left < self.options.timeout:
                return not self._awaits_answer()
            if self._awaits_answer():
                started_at = monotonic()
            elif monotonic() - started_at > patience.unrest:
                break
            self.tab.sleep(min(_POLL_SECONDS, patience.quiet))
        return True

    # Reading

    def snapshot(self) -> DomSnapshot:
        """Returns the page's current DOM. The browser is asked again only if the page has been polled since."""
        if self._snapshot is None or not self._is_snapshot_current:
            snapshot = self.frames.snapshot(min(self.options.max_size, MAX_RENDERED_CHARS))
            self._snapshot = snapshot._replace(responses=self.tab.traffic.wanted_responses())
            self._snapshot_version, self._is_snapshot_current = self._version, True
        return self._snapshot

    @property
    def is_unchanged_since_snapshot(self) -> bool:
        """Whether the DOM has not changed, and no response has come that the task wants."""
        return self._snapshot_version == self._version

    def content(self) -> Content:
        """Returns how much the page has of the task's values. The answer is cached until the page changes."""
        if self._content is None or self._content[0] != self._version:
            self._content = self._version, self.reader.content_of(self.snapshot())
        return self._content[1]

    @property
    def _version(self) -> object:
        return self.state.mutations, self.state.elements, self.tab.traffic.wanted_count

    def _has_waited_enough(self) -> bool:
        """Judges a page that is quiet, apart from requests that seem to be long polls. It may lack their answers."""
        content, traffic = self.content(), self.tab.traffic
        if content in (Content.ALL, Content.SOME):
            return content == Content.ALL or not traffic.pending
        quiet_for = monotonic() - max(self._quiet_since, traffic.last_active_at)
        return content != Content.LOADING and quiet_for >= _PATIENT.with_timer

    def _have_values_stopped(self, seconds: float) -> bool:
        """Waits for up to `seconds` until two looks at the page give the same values, and returns whether they did."""
        deadline, values = monotonic() + seconds, self.reader.values_of(self.snapshot())
        while monotonic() < deadline:
            self.tab.sleep(_PATIENT.quiet)
            self._poll()
            before, values = values, self.reader.values_of(self.snapshot())
            if values == before:
                return True
        return False

    def _awaits_answer(self) -> bool:
        traffic = self.tab.traffic
        return self.state.open_requests > traffic.open_count or not all(each.is_background for each in traffic.pending)

    def _is_quiet(self, patience: _Patience) -> bool:
        """Polls the page, and returns whether it has been quiet for long enough.

        The quiet time starts at a poll that found the page idle, so a page that is starved of CPU never seems quiet.
        """
        before, traffic = self.state, self.tab.traffic
        state = self._poll()
        has_changed = state.shapes != before.shapes or traffic.activity_count != self._activity_count
        if has_changed or state.is_busy or before.is_busy or self._awaits_answer():
            self._quiet_since, self._activity_count = monotonic(), traffic.activity_count
            self._mutations_when_calm = state.mutations
        return monotonic() - self._quiet_since >= (patience.with_timer if state.has_timers else patience.quiet)

    def _poll(self, selector: object = None) -> PageState:
        self.state = state = msgspec.convert(self.frames.main.call("getState", selector), PageState)
        for frame in self.frames:
            if frame.parent and (reported := frame.call("getFrameState", selector)):
                state.add(msgspec.convert(reported, PageState))
        self.tab.traffic.note_script_activity(state.unread_urls, state.socket_urls)
        self._polled_at, self._is_snapshot_current = monotonic(), False
        return state
