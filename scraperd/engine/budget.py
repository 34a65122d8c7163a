"""The two budgets that bound a fetch: its time, and the memory that its response body may take."""

from collections.abc import Hashable
from time import monotonic

from gevent.event import Event

from scraperd.model.limits import KIB

TICK_SECONDS = 0.1  # how often the manager charges the time budgets
_MAX_CHARGE_SECONDS = 3 * TICK_SECONDS  # a longer gap means that the event loop stalled, which is not the page's fault

FREE_BYTES = 64 * KIB  # this much of each body is not counted; most titles need no more
SHARE_OF_MEMORY = 1 / 8  # a body is held up to three times over while it is joined, parsed or packed


class TimeBudget:
    """The part of `--timeout` that a fetch has left. `scraperctl fetchers` shows it as `alive`.

    The manager counts it down, and kills the fetcher when it runs out. Inside a `with budget:` block the countdown is
    paused, which is for waits that are not the host's fault.
    """

    __slots__ = ("_charged_at", "added", "left")

    def __init__(self, seconds: float, now: float) -> None:
        self.left, self.added = seconds, 0.0
        self._charged_at: float | None = now

    def charge(self, now: float) -> bool:
        """Subtracts the time since the last charge, and returns whether the budget has run out."""
        if self._charged_at is None:
            return False
        self.left -= min(now - self._charged_at, _MAX_CHARGE_SECONDS)
        self._charged_at = now
        return self.left <= 0

    def refill(self, seconds: float) -> None:
        """Resets the remaining time to `seconds`, for a download that is making progress.

        `added` keeps the total of the extra time.
        """
        self.added += seconds - self.swap(seconds)

    def swap(self, seconds: float) -> float:
        """Starts counting down from `seconds` instead, and returns what was left so that the caller can restore it."""
        self.charge(monotonic())
        left, self.left = self.left, seconds
        return left

    def __enter__(self) -> None:
        self.charge(monotonic())
        self._charged_at = None

    def __exit__(self, *_: object) -> None:
        self._charged_at = monotonic()


class MemoryBudget:
    """A semaphore of bytes for all the response bodies that an engine holds at once.

    Fetches that already hold memory go first, and the oldest may exceed the limit, so they cannot deadlock.
    """

    def __init__(self, size: float) -> None:
        self.size = size
        self._used = 0
        self._is_paused = False
        self._held: dict[Hashable, int] = {}  # bytes by holder, the oldest first
        self._waiting_holders: dict[Hashable, tuple[int, Event]] = {}  # these hold some memory, and need more
        self._waiting_newcomers: dict[Hashable, tuple[int, Event]] = {}

    def take(self, holder: Hashable, size: int) -> None:
        """Blocks until the holder may use `size` bytes in total, including those that it already holds."""
        if size <= self._held.get(holder, 0):
            return
        if not (self._is_paused or self._waiting_holders or self._waiting_newcomers) and self._used + size <= self.size:
            self._allocate(holder, size)
            return
        waiters = self._waiting_holders if holder in self._held else self._waiting_newcomers
        granted = Event()
        waiters[holder] = size, granted
        self._serve_waiters()
        granted.wait()

    def release(self, holder: Hashable) -> None:
        """Frees all of the holder's bytes. If the holder was killed while it waited, its request is dropped too."""
        if holder in self._held or holder in self._waiting_newcomers:
            self._used -= self._held.pop(holder, 0)
            self._waiting_holders.pop(holder, None)
            self._waiting_newcomers.pop(holder, None)
            if self._waiting_holders or self._waiting_newcomers:
                self._serve_waiters()

    def set_paused(self, is_paused: bool) -> None:
        """Stops or resumes giving out memory. The engine pauses it while too many outcomes wait to be stored."""
        self._is_paused = is_paused
        self._serve_waiters()

    def _serve_waiters(self) -> None:
        if self._is_paused:
            return
        if (oldest := next(iter(self._held), None)) in self._waiting_holders:
            self._wake(self._waiting_holders, oldest)
        while waiters := self._waiting_holders or self._waiting_newcomers:
            holder = next(iter(waiters))
            if self._held and self._used + waiters[holder][0] - self._held.get(holder, 0) > self.size:
                return
            self._wake(waiters, holder)

    def _wake(self, waiters: dict[Hashable, tuple[int, Event]], holder: Hashable) -> None:
        size, granted = waiters.pop(holder)
        self._allocate(holder, size)
        granted.set()

    def _allocate(self, holder: Hashable, size: int) -> None:
        self._used += size - self._held.get(holder, 0)
        self._held[holder] = size
