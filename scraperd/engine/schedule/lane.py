"""The first few of one task's pending URLs on one host."""

from collections import deque
from collections.abc import Callable
from typing import Literal

from scraperd.engine.hosts.host import Host
from scraperd.engine.schedule.work import Work
from scraperd.model.states import Lifecycle
from scraperd.protocol.link import SCAN_ROWS, Defer, Job, Record

LaneState = Literal["whole", "partial", "asked", "asked_early", "closed"]
LaneEvent = Literal["hint", "ask", "answer", "close"]

# A hint says that the store may have rows that the lane has not seen.
TRANSITIONS: dict[LaneState, dict[LaneEvent, LaneState]] = {
    "whole":       {"hint": "partial",                         "close": "closed"},  # it has seen them all
    "partial":     {"hint": "partial",     "ask": "asked",      "close": "closed"},
    "asked":       {"hint": "asked_early", "answer": "whole",   "close": "closed"},
    "asked_early": {"hint": "asked_early", "answer": "partial", "close": "closed"},  # the answer may lack some
    "closed":      {"hint": "closed",      "answer": "closed"},
}  # fmt: skip


class Lane:
    __slots__ = (
        "_on_change", "awaited", "batch", "has_witness", "host", "jobs", "life", "running", "sleeping", "taken", "work",
    )  # fmt: skip

    def __init__(self, work: Work, host: Host, on_change: Callable[["Lane"], None]) -> None:
        self.work, self.host = work, host
        self.life: Lifecycle[LaneState, LaneEvent] = Lifecycle(TRANSITIONS, "whole")
        self.jobs: deque[Job] = deque()  # those that are due
        self.sleeping = self.running = 0
        self.awaited: set[int] = set()  # the tickets of outcomes that may bring it more rows once they are on disk
        self.taken = 0  # the last ticket that came from the store
        self.batch = SCAN_ROWS  # how many rows were last asked for
        self.has_witness = False
        self._on_change = on_change

    @property
    def is_closed(self) -> bool:
        return self.life.state == "closed"

    @property
    def is_spent(self) -> bool:
        return self.life.state == "whole" and not (self.jobs or self.running or self.sleeping or self.awaited)

    @property
    def is_hungry(self) -> bool:
        return self.life.state == "partial" and len(self.jobs) <= self.batch // 2 and self.sleeping < 2 * self.batch

    def take(self) -> Job:
        job = self.jobs.popleft()
        self.running += 1
        self._on_change(self)
        return job

    def finish(self, outcome: Record | Defer) -> None:
        self.running -= 1
        # If the lane closed until its next rows came, its task's limits would stop binding the others meanwhile.
        if len(self.host.tasks) > 1 and (isinstance(outcome, Defer) or outcome.links):
            self.awaited.add(outcome.place.ticket)
        self._on_change(self)
