"""The first few of one task's pending URLs on one host."""

from collections import deque
from collections.abc import Callable
from typing import Literal

from scraperd.engine.hosts.host import Host
from scraperd.engine.schedule.work import Work
from scraperd.model.states import Lifecycle
from scraperd.model.urls import host_name, parse_listed
from scraperd.protocol.engine_messages import SCAN_ROWS, Defer, PendingUrl, Record, SavedHostState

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
        "_on_change", "awaited", "batch", "has_run", "has_witness", "host", "jobs", "life", "running", "sleeping",
        "taken", "work",
    )  # fmt: skip

    def __init__(self, work: Work, host: Host, on_change: Callable[["Lane"], None]) -> None:
        self.work, self.host = work, host
        self.life: Lifecycle[LaneState, LaneEvent] = Lifecycle(TRANSITIONS, "whole")
        self.jobs: deque[PendingUrl] = deque()  # those that are due
        self.sleeping = self.running = 0
        self.awaited: set[int] = set()  # the tickets of outcomes that may bring it more rows once they are on disk
        self.taken = 0  # the last ticket that came from the store
        self.batch = SCAN_ROWS  # how many rows were last asked for
        self.has_run = self.has_witness = False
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

    def ask(self, most: int) -> tuple[int, int, int]:
        """Its part of a Need."""
        self.life.on("ask")
        self.batch = min(self.batch * 4 if self.taken else SCAN_ROWS, most)
        return self.host.key, self.taken, self.batch

    def receive(self, jobs: list[PendingUrl], note: SavedHostState | None) -> None:
        """Notes how far these rows bring it. The frontier sorts them into those that are due and the others."""
        if not self.taken:
            self._introduce(jobs[0], note)
        self.taken = jobs[-1].ticket
        if jobs[-1].is_cut:
            self.batch = len(jobs)
        if len(jobs) >= self.batch:
            self.life.on("hint")

    def _introduce(self, first: PendingUrl, note: SavedHostState | None) -> None:
        """The first rows tell the host's name, bring what is stored of it, and make the task's limits bind."""
        host, brief = self.host, self.work.brief
        if not host.name and not brief.options.offline:
            url = parse_listed((first.progress and first.progress.url) or first.entry.url)
            host.take_name(host_name(url) if url else "")
        if note and not host.is_recalled:
            host.recall(note)
        host.is_recalled = True
        host.claim(self.work.id, brief.claim)

    def take(self) -> PendingUrl:
        job = self.jobs.popleft()
        self.running += 1
        self.has_run = True
        self._on_change(self)
        return job

    def finish(self, outcome: Record | Defer) -> None:
        self.running -= 1
        # If the lane closed until its next rows came, its task's limits would stop binding the others meanwhile.
        if len(self.host.tasks) > 1 and (isinstance(outcome, Defer) or outcome.links):
            self.awaited.add(outcome.place.ticket)
        self._on_change(self)
