"""The parser: all work on pages' bytes passes through it, one step at a time, and within a limit of CPU time."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

import gevent
from gevent.lock import Semaphore

from scraperd.engine.budget import Budget
from scraperd.model.errors import FetchError
from scraperd.protocol.engine_messages import HEARTBEAT_LIMIT, PendingKey
from scraperd.protocol.parse_marker import ParseMarker
from scraperd.web.tcp import ResourceShortage, is_shortage

T = TypeVar("T")
TURN_SECONDS = 0.25  # of parsing since the manager's last tick, after which the others get a turn
# Python code and `re` can be interrupted, which spares the engine. Only a kill stops a parser that is written in C.
CPU_SECONDS_PER_PAGE = HEARTBEAT_LIMIT - 1.5
_CHARGE_SECONDS = 0.05


class _TooSlow(BaseException):
    pass


class Parser:
    """A step runs in its fetcher's greenlet, while the bytes that were just inflated are still in the CPU's cache."""

    def __init__(self, note: ParseMarker, beat: Callable[[], None]) -> None:
        """`beat` asks for a heartbeat."""
        self._note, self._beat = note, beat
        self._turn = Semaphore()
        self._parsing: Parsing | None = None
        self._busy = self._charged_at = 0.0

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Within the block, the CPU time of each interval is charged to the page that is being parsed at its end."""
        self._charged_at = os.times().user
        signal.signal(signal.SIGVTALRM, self._charge)
        signal.setitimer(signal.ITIMER_VIRTUAL, _CHARGE_SECONDS, _CHARGE_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def run(self, parsing: "Parsing", step: Callable[[], T]) -> T:
        with self._turn:
            if self._busy > TURN_SECONDS:
                self._give_way()
            return self._guarded(parsing, step)

    def tick(self) -> None:
        if self._busy <= TURN_SECONDS:
            self._busy = 0.0

    def _give_way(self) -> None:
        """A line of slow pages would hold up the heartbeat, and pass for a freeze."""
        self._beat()
        for _ in range(5):  # a heartbeat takes several rounds of the hub, and starved, one sleep is one round
            gevent.sleep(0.001)
        self._busy = 0.0

    def _guarded(self, parsing: "Parsing", step: Callable[[], T]) -> T:
        started = monotonic()
        self._note.write(parsing.place)
        try:
            try:
                self._parsing = parsing
                return step()
            finally:
                self._parsing = None
        except FetchError:
            raise
        except _TooSlow as error:
            slow = " and ".join(getattr(error, "__notes__", ["parsing the page"]))
            raise FetchError("parse", f"{slow} took more than {CPU_SECONDS_PER_PAGE:g} s") from None
        except Exception as error:
            if isinstance(error, OSError) and is_shortage(error):  # a module that is loaded late
                raise ResourceShortage(error) from None
            raise FetchError("parse", f"the page crashed the parser: {error!r:.200}") from None
        finally:
            self._note.clear()
            self._busy += monotonic() - started

    def _charge(self, *_: object) -> None:
        since, self._charged_at = self._charged_at, os.times().user
        if parsing := self._parsing:
            parsing.cpu_left -= self._charged_at - since
            if parsing.cpu_left <= 0:
                self._parsing = None
                raise _TooSlow


class Parsing:
    """One page's way to the parser. Its time there is not the host's fault, so the fetcher's budget stands still."""

    __slots__ = ("_budget", "_parser", "cpu_left", "place")

    def __init__(self, parser: Parser, place: PendingKey, budget: Budget) -> None:
        self.place = place
        self.cpu_left = CPU_SECONDS_PER_PAGE
        self._parser, self._budget = parser, budget

    def start_afresh(self) -> None:
        """For another page of the same fetch."""
        self.cpu_left = CPU_SECONDS_PER_PAGE

    def __call__(self, step: Callable[[], T]) -> T:
        with self._budget:
            return self._parser.run(self, step)

    def fall_in(self) -> None:
        """Lets the other fetchers that are ready catch up. Code that many run in a row stays in the CPU's caches."""
        with self._budget:
            gevent.sleep(0)
