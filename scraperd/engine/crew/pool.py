"""The pool of fetchers: who is next in line for each lane, who is running, and who is idle."""

from collections import deque

import gevent
from gevent.pool import Pool

from scraperd.engine.crew.admission import Admission
from scraperd.engine.crew.fetcher import Fetcher, Killed
from scraperd.engine.fetch.pipeline import FetchPipeline
from scraperd.engine.hosts.host import Host
from scraperd.engine.outbox import Outbox
from scraperd.engine.schedule.lane import Lane
from scraperd.model.limits import MAX_THREADS
from scraperd.protocol.engine_messages import Defer, PendingKey, PendingUrl, Record

MAX_FETCHERS = MAX_THREADS + 2000
USUAL_FETCHERS = 3000  # in lock or wait; past this, no more hosts are brought in
MAX_IDLE = 200


class Crew:
    def __init__(self, pipeline: FetchPipeline, outbox: Outbox) -> None:
        self._pipeline, self._outbox = pipeline, outbox
        self.fetchers: set[Fetcher] = set()
        self.running: set[Fetcher] = set()
        self.admission = Admission()
        self._pool = Pool(MAX_FETCHERS)
        self._idle: list[Fetcher] = []
        self._next_in_line: dict[Lane, Fetcher] = {}
        self._unstaffed: deque[Lane] = deque()  # while the pool is full

    @property
    def has_room(self) -> bool:
        return len(self.fetchers) - len(self.running) - len(self._idle) < USUAL_FETCHERS

    @property
    def is_busy(self) -> bool:
        return self.admission.places.waiting > 0

    def assign(self, lane: Lane) -> None:
        """Puts a fetcher next in line for the lane's host, unless one is."""
        if lane in self._next_in_line:
            return
        if self._idle:
            fetcher = self._idle.pop()
            fetcher.lane, fetcher.state = lane, "lock"
            fetcher.wake.set()
            self._next_in_line[lane] = fetcher
        elif self._pool.full():
            self._unstaffed.append(lane)
        else:
            self._next_in_line[lane] = self._hire(lane)

    def assign_unstaffed(self) -> None:
        while self._unstaffed and (self._idle or not self._pool.full()):
            if (lane := self._unstaffed.popleft()).jobs:
                self.assign(lane)

    def _hire(self, lane: Lane | None) -> Fetcher:
        fetcher = Fetcher(self, self._pipeline, self.admission.places, lane)
        self.fetchers.add(fetcher)
        self._pool.start(fetcher.greenlet)
        return fetcher

    def start_run(self, fetcher: Fetcher, lane: Lane) -> PendingUrl:
        del self._next_in_line[lane]
        self.running.add(fetcher)
        job = lane.take()
        self._outbox.expect(PendingKey(lane.work.id, job.host, job.ticket))
        return job

    def end_run(self, fetcher: Fetcher, lane: Lane, outcome: Record | Defer) -> None:
        self.running.discard(fetcher)
        self._outbox.put(outcome)
        if not self.running and not lane.jobs:
            self._outbox.at_once()  # nothing is coming that could share the report
        lane.finish(outcome)

    def keep(self, fetcher: Fetcher) -> bool:
        """Whether a fetcher that has gone idle is still needed."""
        if len(self._idle) >= MAX_IDLE:
            return False
        self._idle.append(fetcher)
        self.assign_unstaffed()
        return True

    def forget(self, fetcher: Fetcher) -> None:
        self.fetchers.discard(fetcher)
        if (lane := fetcher.lane) is None:
            if fetcher in self._idle:
                self._idle.remove(fetcher)
        elif self._next_in_line.get(lane) is fetcher:
            del self._next_in_line[lane]
            self.assign(lane)

    def kill(self, fetcher: Fetcher, *, timed_out: bool = False) -> None:
        """Interrupts what the fetcher is doing now. If it has moved on when the blow would land, it is spared."""
        doing = fetcher.state, fetcher.lane, fetcher.attempt

        def strike() -> None:
            # A greenlet that has not started would skip its `finally`; but it starts before any later callback.
            if fetcher.greenlet and doing == (fetcher.state, fetcher.lane, fetcher.attempt):
                fetcher.greenlet.throw(Killed(timed_out))

        gevent.get_hub().loop.run_callback(strike)

    def replace(self, fetcher: Fetcher) -> None:
        """Kills one whose budget is spent. It sees its permit through the delay and ends, and a new one stands by."""
        self.kill(fetcher, timed_out=True)
        if len(self._idle) < MAX_IDLE and not self._pool.full():
            self._idle.append(self._hire(None))

    def dismiss(self, lane: Lane) -> None:
        if fetcher := self._next_in_line.pop(lane, None):
            self.kill(fetcher)

    def end_waits(self, hosts: set[Host]) -> None:
        """Frees the fetchers that hold these hosts' permits. Each host rests for what is left of the delay."""
        for fetcher in self.fetchers:
            if fetcher.state == "wait" and fetcher.lane and fetcher.lane.host in hosts:
                self.kill(fetcher)

    def reconsider_waits(self) -> None:
        for fetcher in self.fetchers:
            if fetcher.state == "wait":
                fetcher.wake.set()
