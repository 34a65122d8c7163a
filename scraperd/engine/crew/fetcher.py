"""A fetcher: a greenlet that goes lock, run, wait, idle."""

import os
from time import monotonic
from typing import Protocol

from gevent import Greenlet
from gevent.event import Event

from scraperd.engine.fetch.context import Attempt
from scraperd.engine.fetch.outcome import cancel, time_out
from scraperd.engine.fetch.pipeline import FetchPipeline
from scraperd.engine.hosts.host import ITS_DELAY
from scraperd.engine.hosts.permits import Permit
from scraperd.engine.schedule.lane import Lane
from scraperd.engine.schedule.threads import Threads
from scraperd.protocol.engine_messages import Defer, PendingUrl, Record
from scraperd.protocol.views import FetcherState


class Killed(BaseException):
    """Ours alone, so that no library takes it for one of its timeouts."""

    def __init__(self, timed_out: bool) -> None:
        self.timed_out = timed_out


class Employer(Protocol):
    """What a fetcher tells its pool."""

    def start_run(self, fetcher: "Fetcher", lane: Lane) -> PendingUrl: ...
    def end_run(self, fetcher: "Fetcher", lane: Lane, outcome: Record | Defer) -> None: ...
    def keep(self, fetcher: "Fetcher") -> bool: ...
    def forget(self, fetcher: "Fetcher") -> None: ...


class Fetcher:
    def __init__(self, employer: Employer, pipeline: FetchPipeline, places: Threads, lane: Lane | None) -> None:
        self.name = f"fetcher_{os.urandom(16).hex()}"
        self.state: FetcherState = "lock" if lane else "idle"
        self.lane = lane
        self.attempt: Attempt | None = None
        self.wake = Event()
        self.greenlet: Greenlet[..., object] = Greenlet(self._live)
        self._employer, self._pipeline, self._places = employer, pipeline, places
        self._was_killed = False

    def _live(self) -> None:
        try:
            while not self._was_killed:
                lane = self.lane or self._idle()
                try:
                    self._take_turn(lane)
                finally:
                    lane.host.retire_if_idle()
                self.lane, self.state = None, "idle"
                if not self._was_killed and not self._employer.keep(self):
                    break
        except Killed:
            pass
        finally:
            self._employer.forget(self)

    def _take_turn(self, lane: Lane) -> None:
        if (permit := self._lock(lane)) is None:
            return
        try:
            try:
                hold = self._run(lane)
            finally:
                self._release_thread(lane)
            if hold:
                self._wait(lane, hold)
        finally:
            permit.release()

    def _lock(self, lane: Lane) -> Permit | None:
        """Waits for a permit of the host and then a thread of the task. None: the lane has closed meanwhile."""
        permits, threads = lane.host.permits, lane.work.threads
        gave_way = False
        while not lane.is_closed:
            first = permits.take()
            # Another task should not wait for this one's threads. But whoever gave way once must get its turn.
            is_owed, gave_way = gave_way, not gave_way and threads.are_all_busy and len(lane.host.tasks) > 1
            if gave_way:
                first.release()
            try:
                self._take_thread(lane, ahead=is_owed)
            except BaseException:
                first.release()
                raise
            permit = permits.take_if_free() if gave_way else first
            if permit and permits.out <= permits.limit and not lane.is_closed:  # the limit may have fallen meanwhile
                return permit
            self._release_thread(lane)
            if permit:
                permit.release()
        return None

    def _take_thread(self, lane: Lane, *, ahead: bool) -> None:
        """One of the task's, and a place among the engine's requests in flight."""
        lane.work.threads.take(ahead=ahead)
        try:
            self._places.take()
        except BaseException:
            lane.work.threads.release()
            raise

    def _release_thread(self, lane: Lane) -> None:
        self._places.release()
        lane.work.threads.release()

    def _run(self, lane: Lane) -> float:
        """Fetches the lane's next URL. Returns for how long the permit must stay held."""
        self.state = "run"
        self.attempt = attempt = self._pipeline.begin(lane, self._employer.start_run(self, lane))
        timed_out = False
        try:
            outcome = self._pipeline.run(attempt)
        except Killed as kill:
            self._was_killed, timed_out = True, kill.timed_out
            outcome = time_out(attempt) if timed_out else cancel(attempt)
        self.state, self.attempt = "wait", None
        hold = 0.0
        if attempt.client.contacted:
            lane.work.count_fetch(attempt.spent, timed_out)
            hold = lane.host.delay_for(lane.work.brief.claim)
        self._employer.end_run(self, lane, outcome)
        return hold

    def _wait(self, lane: Lane, hold: float) -> None:
        """Holds the permit through the delay, which an edit of the task may change."""
        host, work = lane.host, lane.work
        ended, asked = monotonic(), work.brief.claim.delay
        host.begin_delay(hold)
        try:
            while (left := ended + hold - monotonic()) > 0:
                self.wake.clear()
                self.wake.wait(left)
                if (claim := work.brief.claim).delay != asked:
                    asked, hold = claim.delay, host.delay_for(claim)
                    host.begin_delay(ended + hold - monotonic(), edited=True)
        except Killed:
            host.rest(ended + hold - monotonic(), ITS_DELAY, tell=False)  # the permit goes, but the delay stays
            raise

    def _idle(self) -> Lane:
        while self.lane is None:
            self.wake.clear()
            self.wake.wait()
        return self.lane
