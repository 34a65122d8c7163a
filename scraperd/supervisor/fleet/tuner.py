"""`--threads auto`: climbs while more threads bring more pages, and backs off when they only add waiting."""

from dataclasses import dataclass

FIRST_THREADS = 32
LEAST_THREADS = 2
_SHORTEST_WINDOW = 0.3
_SLOW_HOSTS = 0.1  # from this latency on, a step takes long to judge, so the steps are larger
_HOLD_SECONDS = 15.0  # after a step back


@dataclass
class Window:
    """What happened to a task's fetches over some time."""

    seconds: float = 0.0
    fetches: int = 0  # that ended by themselves
    fetch_seconds: float = 0.0
    timeouts: int = 0
    starved_seconds: float = 0.0  # in which a host was ready and no thread was free

    @property
    def rate(self) -> float:
        return self.fetches / self.seconds

    @property
    def latency(self) -> float:
        return self.fetch_seconds / self.fetches if self.fetches else 0.0


class Tuner:
    def __init__(self) -> None:
        self.threads = FIRST_THREADS
        self.window = Window()
        self._before: tuple[int, Window] | None = None  # the last raise, while it is on trial
        self._quickest = float("inf")
        self._is_settling = False
        self._hold = 0.0

    def adjust(self, timeout: float, cpu_is_spent: bool, most: int) -> None:
        """To be called often. `most` is what the descriptors allow."""
        window = self.window
        # A window must be long beside a fetch, or it shows the previous number of threads.
        if window.seconds < (max(_SHORTEST_WINDOW, window.latency) if window.fetches else timeout / 4):
            return
        self.window, self._hold = Window(), self._hold - window.seconds
        if self._is_settling:
            self._is_settling = False
            return
        threads = min(max(self._choose(window, timeout, cpu_is_spent), LEAST_THREADS), most)
        self._is_settling = threads != self.threads
        self.threads = threads

    def _choose(self, window: Window, timeout: float, cpu_is_spent: bool) -> int:
        before, self._before = self._before, None
        # The quickest latency drifts up, so that a stretch of slow hosts is not taken for our own crowding for ever.
        self._quickest = min(self._quickest * (1 + 0.02 * window.seconds), window.latency or float("inf"))
        is_crowded = window.latency > 1.5 * self._quickest
        if before and window.rate < 1.1 * before[1].rate and window.latency > 1.3 * before[1].latency > 0:
            self._hold = _HOLD_SECONDS
            return before[0]
        if is_crowded and (window.latency > timeout / 3 or window.timeouts > window.fetches / 5):
            self._hold = _HOLD_SECONDS
            return self.threads * 3 // 4
        if self._hold > 0 or cpu_is_spent or window.starved_seconds < window.seconds / 2:
            return self.threads
        self._before = self.threads, window
        # If the line is full already, latency grows as the threads do, and must stay well inside the timeout.
        if not is_crowded and _SLOW_HOSTS < window.latency < timeout / 8:
            return self.threads * 4
        return self.threads * 2 if window.latency < timeout / 4 else self.threads + max(1, self.threads // 4)
