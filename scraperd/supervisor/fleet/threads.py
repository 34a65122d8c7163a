"""Divides each task's threads among the engines, and chooses the number of threads for `--threads auto`.

A thread is the right to have one request in flight. Threads are granted by demand, because an even split fails for a
task with one thread, and when one engine has all the hosts that are ready.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import lt
from typing import Protocol

from scraperd.protocol.engine_messages import Report, TaskLoad, ThreadGrant

ROTATION_SECONDS = 0.5  # threads that do not divide evenly move to the next engine this often
INITIAL_THREADS = 32
MIN_THREADS = 2
_MIN_WINDOW_SECONDS = 0.3
_SLOW_LATENCY = 0.1  # from this latency on, a step takes long to judge, so the steps are larger
_HOLD_SECONDS = 15.0  # the number is not raised for this long after it was lowered


@dataclass
class ThreadAccount:
    """How many threads of each task one engine has been granted, is using, and wants.

    Reports and grants carry only what has changed, so the supervisor keeps the whole picture here.
    """

    serial: int = 0  # the serial number of the last grant
    granted: dict[int, int] = field(default_factory=dict)
    may_run: dict[int, int] = field(default_factory=dict)  # the most threads that it can be using
    loads: dict[int, TaskLoad] = field(default_factory=dict)  # the latest load of each task
    unsettled: set[int] = field(default_factory=set)  # tasks to look at again, once the last grant is in force

    def running(self, task: int) -> int:
        return self.loads[task].running if task in self.loads else 0

    def demand(self, task: int) -> int:
        return load.running + load.waiting if (load := self.loads.get(task)) else 0

    def forget(self, tasks: Iterable[int]) -> None:
        for task in tasks:
            self.granted.pop(task, None)
            self.may_run.pop(task, None)
            self.loads.pop(task, None)
            self.unsettled.discard(task)


class GrantReceiver(Protocol):
    """The part of `EngineProcess` that the division of threads uses."""

    shares: ThreadAccount
    report: Report | None

    def send(self, message: ThreadGrant) -> None: ...


def fair_shares(threads: int, demands: Sequence[int], turn: int) -> list[int]:
    """Divides `threads` among engines with the given demands, and returns each one's share.

    Small demands are met in full, and the others share the rest evenly. `turn` decides who is first when threads do not
    divide evenly. Threads that nobody wants are spread evenly too.
    """
    size = len(demands)
    shares, left = [0] * size, threads
    order = [(index + turn) % size for index in range(size)]
    while left and (wanting := [index for index in order if shares[index] < demands[index]]):
        each = max(1, left // len(wanting))
        for index in wanting:
            more = min(each, demands[index] - shares[index], left)
            shares[index] += more
            left -= more
    return [share + left // size + (index < left % size) for index, share in enumerate(shares)]


def rebalance_threads(engines: Sequence[GrantReceiver], threads: Mapping[int, int], now: float) -> None:
    """Sends the engines new grants for the tasks in `threads`, which maps each task to its total.

    A thread goes to one engine only after another has reported giving it up, so the total is never exceeded.
    """
    grants: dict[GrantReceiver, dict[int, int]] = {}
    for engine in engines:
        shares = engine.shares
        if engine.report and engine.report.grant == shares.serial:
            grants[engine] = {}
            shares.may_run |= {task: max(shares.granted.get(task, 0), shares.running(task)) for task in threads}
            shares.unsettled.difference_update(threads)
        else:
            shares.unsettled.update(threads)
    for task, total in threads.items() if grants else ():
        demands = [engine.shares.demand(task) for engine in engines]
        held = [engine.shares.granted.get(task, 0) for engine in engines]
        if sum(held) == total and all(map(lt, demands, held)):
            continue  # every engine holds more threads than it needs
        fair = fair_shares(total, demands, int(now / ROTATION_SECONDS))
        spare = total - sum(engine.shares.may_run.get(task, 0) for engine in engines)
        for engine, share in zip(engines, fair, strict=True):
            if engine in grants:
                may_run = engine.shares.may_run
                granted = min(share, may_run[task] + max(spare, 0))
                spare -= max(0, granted - may_run[task])
                may_run[task] = max(may_run[task], granted)
                if granted != engine.shares.granted.get(task):
                    grants[engine][task] = granted
    for engine, changes in grants.items():
        if changes:
            engine.shares.serial += 1
            engine.shares.granted |= changes
            engine.shares.unsettled.update(changes)
            engine.send(ThreadGrant(engine.shares.serial, changes))


@dataclass
class TuningWindow:
    """Measurements of one task's fetches over a short period."""

    seconds: float = 0.0
    fetches: int = 0  # the fetches that ended without a timeout
    fetch_seconds: float = 0.0
    timeouts: int = 0
    starved_seconds: float = 0.0  # the time in which a host was ready and no thread was free

    @property
    def rate(self) -> float:
        return self.fetches / self.seconds

    @property
    def latency(self) -> float:
        return self.fetch_seconds / self.fetches if self.fetches else 0.0


class ThreadTuner:
    """Chooses the number of threads for one task with `--threads auto`.

    It raises the number while that brings more pages a second, and lowers it when more threads only add latency.
    """

    def __init__(self) -> None:
        self.threads = INITIAL_THREADS
        self.window = TuningWindow()
        self._before: tuple[int, TuningWindow] | None = (
            None  # the threads and window before a raise, until it is judged
        )
        self._best_latency = float("inf")
        self._is_settling = False
        self._hold = 0.0

    def adjust(self, timeout: float, is_cpu_saturated: bool, most: int) -> None:
        """Updates `threads` if the current window is long enough to judge. It is called with each report.

        `most` is the largest number that the limit on open files allows. The first window after a change is ignored.
        """
        window = self.window
        # A window must last at least as long as a fetch, or it measures the previous number of threads.
        if window.seconds < (max(_MIN_WINDOW_SECONDS, window.latency) if window.fetches else timeout / 4):
            return
        self.window, self._hold = TuningWindow(), self._hold - window.seconds
        if self._is_settling:
            self._is_settling = False
            return
        threads = min(max(self._choose(window, timeout, is_cpu_saturated), MIN_THREADS), most)
        self._is_settling = threads != self.threads
        self.threads = threads

    def _choose(self, window: TuningWindow, timeout: float, is_cpu_saturated: bool) -> int:
        """Returns the next number of threads.

        It undoes a raise that added latency but no speed, and backs off when fetches come near the timeout. It raises
        the number if the task mostly waited for threads and the CPU has room.
        """
        before, self._before = self._before, None
        # The best latency drifts up, so that a stretch of slow hosts is not mistaken for congestion for ever.
        self._best_latency = min(self._best_latency * (1 + 0.02 * window.seconds), window.latency or float("inf"))
        is_congested = window.latency > 1.5 * self._best_latency
        if before and window.rate < 1.1 * before[1].rate and window.latency > 1.3 * before[1].latency > 0:
            self._hold = _HOLD_SECONDS
            return before[0]
        if is_congested and (window.latency > timeout / 3 or window.timeouts > window.fetches / 5):
            self._hold = _HOLD_SECONDS
            return self.threads * 3 // 4
        if self._hold > 0 or is_cpu_saturated or window.starved_seconds < window.seconds / 2:
            return self.threads
        self._before = self.threads, window
        # On a saturated connection, latency grows as the threads do, and must stay well inside the timeout.
        if not is_congested and _SLOW_LATENCY < window.latency < timeout / 8:
            return self.threads * 4
        return self.threads * 2 if window.latency < timeout / 4 else self.threads + max(1, self.threads // 4)
