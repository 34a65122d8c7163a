"""Runs all CPU-bound work on pages one step at a time, with a limit of CPU time for each page.

Pages are hostile, so parsing one must neither stall the engine's heartbeat nor crash the engine unnoticed.
"""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

import gevent
from gevent.lock import Semaphore

from scraperd.engine.budget import TimeBudget
from scraperd.model.errors import FetchError
from scraperd.protocol.engine_messages import HEARTBEAT_LIMIT, PendingKey
from scraperd.protocol.parse_marker import ParseMarker
from scraperd.web.tcp import ResourceShortage, is_shortage

T = TypeVar("T")
MAX_BUSY_SECONDS = 0.25  # after this much parsing since the manager's last tick, the other greenlets get a turn
# Python code and `re` can be interrupted, which spares the engine. Only a kill stops a parser that is written in C.
CPU_SECONDS_PER_PAGE = HEARTBEAT_LIMIT - 1.5
_TIMER_SECONDS = 0.05


class _CpuLimitExceeded(BaseException):
    """Interrupts a parsing step. It is no `Exception`, so that a library cannot catch it by accident."""


class Parser:
    """Runs the parsing steps of all of an engine's fetchers, and turns their crashes and overruns into fetch errors.

    A step runs in its fetcher's own greenlet, while the bytes that were just decompressed are still in the CPU's cache.
    """

    def __init__(self, marker: ParseMarker, request_heartbeat: Callable[[], None]) -> None:
        self._marker, self._request_heartbeat = marker, request_heartbeat
        self._lock = Semaphore()
        self._current: ParseContext | None = None
        self._busy_seconds = self._charged_at = 0.0

    @contextmanager
    def limiting_cpu(self) -> Iterator[None]:
        """Runs a CPU timer during the block. Each interval is charged to the page that is being parsed when it ends."""
        self._charged_at = os.times().user
        signal.signal(signal.SIGVTALRM, self._charge_cpu_time)
        signal.setitimer(signal.ITIMER_VIRTUAL, _TIMER_SECONDS, _TIMER_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def run(self, context: "ParseContext", step: Callable[[], T]) -> T:
        """Runs one step and returns its result. Raises FetchError if it crashes, or uses up the page's CPU time."""
        with self._lock:
            if self._busy_seconds > MAX_BUSY_SECONDS:
                self._yield_to_heartbeat()
            return self._run_guarded(context, step)

    def tick(self) -> None:
        """Resets the count of parsing time, unless a pause is already due. The manager calls this on each tick."""
        if self._busy_seconds <= MAX_BUSY_SECONDS:
            self._busy_seconds = 0.0

    def _yield_to_heartbeat(self) -> None:
        """Pauses so that a heartbeat can go out. Otherwise a series of slow pages would look like a frozen engine."""
        self._request_heartbeat()
        for _ in range(5):  # a heartbeat takes several rounds of the event loop, and under load one sleep is one round
            gevent.sleep(0.001)
        self._busy_seconds = 0.0

    def _run_guarded(self, context: "ParseContext", step: Callable[[], T]) -> T:
        started = monotonic()
        self._marker.write(context.key)  # if the engine dies now, the supervisor knows which page to blame
        try:
            try:
                self._current = context
                return step()
            finally:
                self._current = None
        except FetchError:
            raise
        except _CpuLimitExceeded as error:
            slow = " and ".join(getattr(error, "__notes__", ["parsing the page"]))
            raise FetchError("parse", f"{slow} took more than {CPU_SECONDS_PER_PAGE:g} s") from None
        except Exception as error:
            if isinstance(error, OSError) and is_shortage(error):  # a lazy import found no free file descriptor
                raise ResourceShortage(error) from None
            raise FetchError("parse", f"the page crashed the parser: {error!r:.200}") from None
        finally:
            self._marker.clear()
            self._busy_seconds += monotonic() - started

    def _charge_cpu_time(self, *_: object) -> None:
        """Handles the timer's signal, and interrupts the current step if its page has no CPU time left."""
        since, self._charged_at = self._charged_at, os.times().user
        if context := self._current:
            context.cpu_left -= self._charged_at - since
            if context.cpu_left <= 0:
                self._current = None
                raise _CpuLimitExceeded


class ParseContext:
    """One fetch's handle on the parser. Calling it with a function runs that function as a parsing step.

    It holds the CPU time that the page has left. Parsing is not the host's fault, so it pauses the fetch's time budget.
    """

    __slots__ = ("_budget", "_parser", "cpu_left", "key")

    def __init__(self, parser: Parser, key: PendingKey, budget: TimeBudget) -> None:
        self.key = key
        self.cpu_left = CPU_SECONDS_PER_PAGE
        self._parser, self._budget = parser, budget

    def __call__(self, step: Callable[[], T]) -> T:
        with self._budget:
            return self._parser.run(self, step)

    def reset_cpu_limit(self) -> None:
        """Restores the full CPU time, when the same fetch goes on to parse another page."""
        self.cpu_left = CPU_SECONDS_PER_PAGE

    def yield_to_hub(self) -> None:
        """Lets the other ready fetchers run up to the same point.

        They then go through the parser one after another, which keeps its code in the CPU's caches.
        """
        with self._budget:
            gevent.sleep(0)
