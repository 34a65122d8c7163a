"""A fetcher: a greenlet that goes lock, run, wait, idle."""

import os
import traceback
from time import monotonic
from typing import TYPE_CHECKING

from gevent import Greenlet
from gevent.event import Event

from scraperd.engine.fetch.attempt import Attempt
from scraperd.engine.hosts.permits import Permit
from scraperd.engine.schedule.lane import Lane
from scraperd.model.errors import FetchError
from scraperd.protocol.views import FetcherState

if TYPE_CHECKING:
    from scraperd.engine.crew.pool import Crew


class Killed(BaseException):
    """Ours alone, so that no library takes it for one of its timeouts."""

    def __init__(self, timed_out: bool) -> None:
        self.timed_out = timed_out


class Fetcher:
    def __init__(self, crew: "Crew", lane: Lane | None) -> None:
        self.name = f"fetcher_{os.urandom(16).hex()}"
        self.state: FetcherState = "lock" if lane else "idle"
        self.lane = lane
        self.attempt: Attempt | None = None
        self.wake = Event()
        self.greenlet: Greenlet[..., object] = Greenlet(self._live)
        self._crew = crew
        self._was_killed = False

    def _live(self) -> None:
        try:
            while not self._was_killed:
                lane = self.lane or self._idle()
                self._take_turn(lane)
                self.lane, self.state = None, "idle"
                if not self._was_killed and not self._crew.keep(self):
                    break
        except Killed:
            pass
        finally:
            self._crew.forget(self)

    def _take_turn(self, lane: Lane) -> None:
        if (permit := self._lock(lane)) is None:
            return
        try:
            try:
                hold = self._run(lane)
            finally:
                lane.work.threads.release()
            if hold:
                self._wait(lane, hold)
        finally:
            permit.release()
            self._crew.hosts.retire_if_idle(lane.host)

    def _lock(self, lane: Lane) -> Permit | None:
        """Waits for a permit of the host and then a thread of the task. None: the lane has closed meanwhile."""
        permits, threads = lane.host.permits, lane.work.threads
        gave_way = False
        while not lane.closed:
            first = permits.take()
            # Another task should not wait for this one's threads. But whoever gave way once must get its turn.
            is_owed, gave_way = gave_way, not gave_way and threads.are_all_busy and len(lane.host.lanes) > 1
            if gave_way:
                first.release()
            try:
                threads.take(ahead=is_owed)
            except BaseException:
                first.release()
                self._crew.hosts.retire_if_idle(lane.host)
                raise
            permit = permits.take_if_free() if gave_way else first
            if permit and permits.out <= permits.limit and not lane.closed:  # the limit may have fallen meanwhile
                return permit
            threads.release()
            if permit:
                permit.release()
        self._crew.hosts.retire_if_idle(lane.host)
        return None

    def _run(self, lane: Lane) -> float:
        """Fetches the lane's next URL. Returns for how long the permit must stay held."""
        crew = self._crew
        self.state = "run"
        self.attempt = attempt = Attempt(crew.tools, lane, crew.frontier.take(lane))
        crew.running.add(self)
        timed_out = False
        try:
            outcome = attempt.run()
        except Killed as kill:
            self._was_killed, timed_out = True, kill.timed_out
            outcome = attempt.timed_out() if timed_out else attempt.cancelled()
        except Exception as error:  # a fault of ours must cost no more than this URL
            traceback.print_exc()
            outcome = attempt.fail(FetchError("protocol", f"the response could not be handled: {error!r:.200}"))
        self.state, self.attempt = "wait", None
        crew.running.discard(self)
        crew.tools.outbox.put(outcome)
        hold = 0.0
        if attempt.visit.contacted:
            lane.work.count_fetch(attempt.spent, timed_out)
            hold = lane.host.delay_for(lane.work.options)
        if not crew.running and not lane.jobs:
            crew.tools.outbox.at_once()  # nothing is coming that could share the report
        crew.frontier.finish(lane, outcome)
        return hold

    def _wait(self, lane: Lane, hold: float) -> None:
        """Holds the permit through the delay, which an edit of the task may change."""
        host, work = lane.host, lane.work
        ended, asked = monotonic(), work.options.delay
        host.begin_delay(hold)
        try:
            while (left := ended + hold - monotonic()) > 0:
                self.wake.clear()
                self.wake.wait(left)
                if work.options.delay != asked:
                    asked, hold = work.options.delay, host.delay_for(work.options)
                    host.begin_delay(ended + hold - monotonic(), edited=True)
        except Killed:
            host.rest(ended + hold - monotonic(), "its delay", tell=False)  # the permit goes, but the delay stays
            raise

    def _idle(self) -> Lane:
        while self.lane is None:
            self.wake.clear()
            self.wake.wait()
        return self.lane
