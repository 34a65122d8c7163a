"""The parser: one greenlet, behind a bounded channel, that does all the work on pages' bytes."""

import signal
from collections.abc import Callable
from time import monotonic
from typing import Any, TypeVar, cast

import gevent
from gevent.event import AsyncResult
from gevent.queue import Queue

from scraperd.engine.budget import Budget
from scraperd.model.errors import FetchError
from scraperd.protocol.link import HEARTBEAT_LIMIT, Place
from scraperd.protocol.parse_note import ParseNote
from scraperd.web.net.shortage import Shortage, is_shortage

T = TypeVar("T")
CHANNEL_SIZE = 32
TURN_SECONDS = 0.25  # of parsing since the manager's last tick, after which the others get a turn
# Python code and `re` can be interrupted, which spares the engine. Only a kill stops a parser that is written in C.
CPU_SECONDS_PER_PAGE = HEARTBEAT_LIMIT - 1.5


class _TooSlow(BaseException):
    pass


class Parser:
    def __init__(self, note: ParseNote) -> None:
        self._note = note
        self._channel: Queue[tuple[Parsing, Callable[[], Any], AsyncResult[Any]]] = Queue(CHANNEL_SIZE)
        self._is_parsing = False
        self._busy = 0.0

    def submit(self, parsing: "Parsing", step: Callable[[], T]) -> T:
        reply: AsyncResult[T] = AsyncResult()
        self._channel.put((parsing, step, reply))
        return cast(T, reply.get())

    def parse_forever(self) -> None:
        signal.signal(signal.SIGVTALRM, self._interrupt)
        while True:
            parsing, step, reply = self._channel.get()
            started = monotonic()
            self._note.write(parsing.place)
            try:
                reply.set(self._timed(parsing, step))
            except FetchError as error:
                reply.set_exception(error)
            except _TooSlow as error:
                slow = " and ".join(getattr(error, "__notes__", ["parsing the page"]))
                detail = f"{slow} took more than {CPU_SECONDS_PER_PAGE:g} s"
                reply.set_exception(FetchError("parse", detail))
            except Exception as error:
                if isinstance(error, OSError) and is_shortage(error):  # a module that is loaded late
                    reply.set_exception(Shortage(error))
                else:
                    reply.set_exception(FetchError("parse", f"the page crashed the parser: {error!r:.200}"))
            self._note.clear()
            del parsing, step, reply  # they hold the page
            self._busy += monotonic() - started
            if self._busy > TURN_SECONDS:  # a line of slow pages would hold up the heartbeat, and pass for a freeze
                self._busy = 0.0
                for _ in range(5):  # a heartbeat takes several rounds of the hub, and starved, one sleep is one round
                    gevent.sleep(0.01)

    def tick(self) -> None:
        self._busy = 0.0

    def _timed(self, parsing: "Parsing", step: Callable[[], T]) -> T:
        signal.setitimer(signal.ITIMER_VIRTUAL, max(parsing.cpu_left, 0.001))
        try:
            self._is_parsing = True
            return step()
        finally:
            self._is_parsing = False
            parsing.cpu_left, _ = signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def _interrupt(self, *_: object) -> None:
        if self._is_parsing:
            self._is_parsing = False
            raise _TooSlow


class Parsing:
    """One page's way to the parser. Its time there is not the host's fault, so the fetcher's budget stands still."""

    __slots__ = ("_budget", "_parser", "cpu_left", "place")

    def __init__(self, parser: Parser, place: Place, budget: Budget) -> None:
        self.place = place
        self.cpu_left = CPU_SECONDS_PER_PAGE
        self._parser, self._budget = parser, budget

    def __call__(self, step: Callable[[], T]) -> T:
        with self._budget:
            return self._parser.submit(self, step)
