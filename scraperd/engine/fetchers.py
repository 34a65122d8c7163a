"""The fetchers and their pool.

A fetcher is a greenlet that fetches one URL after another. For each URL it goes through four states:

- `lock`: it waits for a permit of the host and a thread of the task.
- `run`: it fetches the URL.
- `wait`: it holds the permit through the politeness delay.
- `idle`: it waits for the pool to assign it to a host queue.
"""

import os
from collections import deque
from contextlib import suppress
from time import monotonic

import gevent
from gevent import Greenlet
from gevent.event import Event
from gevent.pool import Pool

from scraperd.engine.fetch.context import Attempt
from scraperd.engine.fetch.outcome import cancel, time_out
from scraperd.engine.fetch.pipeline import FetchPipeline
from scraperd.engine.outbox import Outbox
from scraperd.engine.politeness.host import Host
from scraperd.engine.politeness.limits import Permit
from scraperd.engine.scheduler.queues import HostQueue
from scraperd.engine.scheduler.task import ConcurrencyLimiter
from scraperd.model.limits import MAX_THREADS
from scraperd.protocol.engine_messages import DELAY_REASON, Defer, PendingKey, PendingUrl, Record
from scraperd.protocol.views import FetcherState

MAX_FETCHERS = MAX_THREADS + 2000
MAX_BLOCKED_FETCHERS = 3000  # in `lock` or `wait`; with this many, the frontier brings in no more hosts
MAX_IDLE_FETCHERS = 200

BASE_IN_FLIGHT = 256  # this many requests may always be in flight
ADMISSION_STEP = 16  # this many more may start each time that the event loop is idle
ADMISSION_SECONDS = 0.1  # or after this long, so that busy fetchers cannot shut out all the others


class Killed(BaseException):
    """Thrown into a fetcher to end it. It is our own class, so that no library mistakes it for one of its timeouts."""

    def __init__(self, timed_out: bool) -> None:
        self.timed_out = timed_out


class Fetcher:
    """One greenlet that fetches URLs. It may be killed in any state, and then loses no permit, thread or URL."""

    def __init__(self, pool: "FetcherPool", pipeline: FetchPipeline, queue: HostQueue | None) -> None:
        self.name = f"fetcher_{os.urandom(16).hex()}"
        self.state: FetcherState = "lock" if queue else "idle"
        self.queue = queue
        self.attempt: Attempt | None = None
        self.wake = Event()
        self.greenlet: Greenlet[..., object] = Greenlet(self._loop)
        self._pool, self._pipeline, self._in_flight = pool, pipeline, pool.admission.in_flight
        self._was_killed = False
        self._level = 0  # of the last URL, whose delay it waits out

    def _loop(self) -> None:
        try:
            while not self._was_killed:
                queue = self.queue or self._idle()
                try:
                    self._serve_one_url(queue)
                finally:
                    queue.host.retire_if_idle()
                self.queue, self.state = None, "idle"
                if not self._was_killed and not self._pool.keep_idle(self):
                    break
        except Killed:
            pass
        finally:
            self._pool.remove(self)

    def _serve_one_url(self, queue: HostQueue) -> None:
        if (permit := self._lock(queue)) is None:
            return
        try:
            try:
                delay = self._run(queue)
            finally:
                self._release_thread(queue)
            if delay:
                self._wait(queue, delay)
        finally:
            permit.release()

    def _lock(self, queue: HostQueue) -> Permit | None:
        """Waits for a permit of the host and then for a thread of the task. Returns None if the queue closes first.

        If other tasks share the host, they should not have to wait for this task's threads, so the fetcher hands the
        permit back while it waits for one. It does so only every other time, so that it cannot starve.
        """
        permits, threads = queue.host.permits, queue.task.threads
        handed_back = False
        while not queue.is_closed:
            first = permits.take()
            has_priority = handed_back
            handed_back = not handed_back and threads.is_saturated and len(queue.host.task_ids) > 1
            if handed_back:
                first.release()
            try:
                self._take_thread(queue, priority=has_priority)
            except BaseException:
                first.release()
                raise
            permit = permits.take_if_free() if handed_back else first
            if permit and permits.held <= permits.limit and not queue.is_closed:  # the limit may have fallen meanwhile
                return permit
            self._release_thread(queue)
            if permit:
                permit.release()
        return None

    def _take_thread(self, queue: HostQueue, *, priority: bool) -> None:
        """Waits for one of the task's threads, and then for the engine to admit another request."""
        queue.task.threads.take(priority=priority)
        try:
            self._in_flight.take()
        except BaseException:
            queue.task.threads.release()
            raise

    def _release_thread(self, queue: HostQueue) -> None:
        self._in_flight.release()
        queue.task.threads.release()

    def _run(self, queue: HostQueue) -> float:
        """Fetches the queue's next URL and reports the outcome. Returns how many seconds the permit must stay held."""
        self.state = "run"
        self.attempt = attempt = self._pipeline.begin(queue, self._pool.start_run(self, queue))
        self._level, timed_out = attempt.entry.level, False
        try:
            outcome = self._pipeline.run(attempt)
        except Killed as kill:
            self._was_killed, timed_out = True, kill.timed_out
            outcome = time_out(attempt) if timed_out else cancel(attempt)
        self.state, self.attempt = "wait", None
        delay = 0.0
        if attempt.client.has_contacted_host:
            queue.task.count_fetch(attempt.spent, timed_out)
            delay = queue.host.delay_for(queue.task.levels[self._level].limits)
        self._pool.end_run(self, queue, outcome)
        return delay

    def _wait(self, queue: HostQueue, delay: float) -> None:
        """Sleeps through the delay while holding the permit. An edit of the task's `--delay` takes effect at once."""
        host, task = queue.host, queue.task
        started, task_delay = monotonic(), task.levels[self._level].limits.delay
        host.begin_delay(delay)
        try:
            while (left := started + delay - monotonic()) > 0:
                self.wake.clear()
                self.wake.wait(left)
                if (limits := task.levels[self._level].limits).delay != task_delay:
                    task_delay, delay = limits.delay, host.delay_for(limits)
                    host.begin_delay(started + delay - monotonic(), edited=True)
        except Killed:
            # The permit is about to be released, so a cool-down stands in for the rest of the delay.
            host.cool_down(started + delay - monotonic(), DELAY_REASON, log=False)
            raise

    def _idle(self) -> HostQueue:
        while self.queue is None:
            self.wake.clear()
            self.wake.wait()
        return self.queue


class FetcherPool:
    """Starts, reuses and kills an engine's fetchers.

    Each host queue that has a URL ready gets exactly one fetcher in `lock`. When that fetcher starts to run, the
    frontier asks for the next one, so a long queue never ties up more fetchers than its host has permits, plus one.
    """

    def __init__(self, pipeline: FetchPipeline, outbox: Outbox) -> None:
        self._pipeline, self._outbox = pipeline, outbox
        self.fetchers: set[Fetcher] = set()
        self.running: set[Fetcher] = set()
        self.admission = AdmissionControl()
        self._greenlets = Pool(MAX_FETCHERS)
        self._idle: list[Fetcher] = []
        self._locking: dict[HostQueue, Fetcher] = {}
        self._backlog: deque[HostQueue] = deque()  # queues that got no fetcher because the pool was full

    # What the frontier and the engine call

    @property
    def has_capacity(self) -> bool:
        """Whether few enough fetchers are blocked on hosts for the frontier to bring in more hosts."""
        return len(self.fetchers) - len(self.running) - len(self._idle) < MAX_BLOCKED_FETCHERS

    @property
    def is_busy(self) -> bool:
        """Whether fetchers are waiting for admission, which means that the engine itself is the bottleneck."""
        return self.admission.in_flight.waiting > 0

    def assign(self, queue: HostQueue) -> None:
        """Has a fetcher wait for a permit of the queue's host, unless one already does so for this queue."""
        if queue in self._locking:
            return
        if self._idle:
            fetcher = self._idle.pop()
            fetcher.queue, fetcher.state = queue, "lock"
            fetcher.wake.set()
            self._locking[queue] = fetcher
        elif self._greenlets.full():
            self._backlog.append(queue)
        else:
            self._locking[queue] = self._spawn(queue)

    def assign_backlog(self) -> None:
        """Assigns fetchers to the queues that got none while the pool was full."""
        while self._backlog and (self._idle or not self._greenlets.full()):
            if (queue := self._backlog.popleft()).ready:
                self.assign(queue)

    def unassign(self, queue: HostQueue) -> None:
        """Kills the fetcher that waits for a permit on behalf of a queue that has closed."""
        if fetcher := self._locking.pop(queue, None):
            self.kill(fetcher)

    def kill(self, fetcher: Fetcher, *, timed_out: bool = False) -> None:
        """Kills a fetcher on the event loop's next round, unless it has moved on to another state or URL by then."""
        doing = fetcher.state, fetcher.queue, fetcher.attempt

        def throw() -> None:
            # A greenlet that has not started would skip its `finally`; but it starts before any later callback.
            if fetcher.greenlet and doing == (fetcher.state, fetcher.queue, fetcher.attempt):
                fetcher.greenlet.throw(Killed(timed_out))

        gevent.get_hub().loop.run_callback(throw)

    def replace(self, fetcher: Fetcher) -> None:
        """Kills a fetcher that has timed out, and starts an idle one in its place.

        The killed fetcher still holds its permit through the politeness delay before it exits.
        """
        self.kill(fetcher, timed_out=True)
        if len(self._idle) < MAX_IDLE_FETCHERS and not self._greenlets.full():
            self._idle.append(self._spawn(None))

    def end_delays(self, hosts: set[Host]) -> None:
        """Kills the fetchers that are in `wait` on these hosts. Each host cools down for the rest of its delay."""
        for fetcher in self.fetchers:
            if fetcher.state == "wait" and fetcher.queue and fetcher.queue.host in hosts:
                self.kill(fetcher)

    def recheck_delays(self) -> None:
        """Wakes the fetchers that are in `wait`, so that they notice a change of their task's delay."""
        for fetcher in self.fetchers:
            if fetcher.state == "wait":
                fetcher.wake.set()

    def _spawn(self, queue: HostQueue | None) -> Fetcher:
        fetcher = Fetcher(self, self._pipeline, queue)
        self.fetchers.add(fetcher)
        self._greenlets.start(fetcher.greenlet)
        return fetcher

    # What the fetchers call

    def start_run(self, fetcher: Fetcher, queue: HostQueue) -> PendingUrl:
        """Counts the fetcher as running, and returns the URL that it is to fetch."""
        del self._locking[queue]
        self.running.add(fetcher)
        url = queue.take()
        self._outbox.mark_in_flight(PendingKey(queue.task.id, url.host, url.ticket))
        return url

    def end_run(self, fetcher: Fetcher, queue: HostQueue, outcome: Record | Defer) -> None:
        """Passes the outcome of a fetch on to the outbox and to the host queue."""
        self.running.discard(fetcher)
        self._outbox.add_outcome(outcome)
        if not self.running and not queue.ready:
            self._outbox.report_urgently()  # no other outcome is coming that could share the report
        queue.finish(outcome)

    def keep_idle(self, fetcher: Fetcher) -> bool:
        """Keeps a fetcher for reuse. Returns False if enough are idle already, and this one should exit."""
        if len(self._idle) >= MAX_IDLE_FETCHERS:
            return False
        self._idle.append(fetcher)
        self.assign_backlog()
        return True

    def remove(self, fetcher: Fetcher) -> None:
        """Forgets a fetcher whose greenlet is ending. If it was in `lock`, its queue gets another fetcher."""
        self.fetchers.discard(fetcher)
        if (queue := fetcher.queue) is None:
            if fetcher in self._idle:
                self._idle.remove(fetcher)
        elif self._locking.get(queue) is fetcher:
            del self._locking[queue]
            self.assign(queue)


class AdmissionControl:
    """Keeps an engine from starting requests faster than it can read their responses, which would pile up in memory.

    Beyond a base number in flight, more are admitted only when the event loop has nothing to do. Requests to slow hosts
    leave the loop idle, so any number of those can be in flight.
    """

    def __init__(self) -> None:
        self._has_waiters = Event()
        self.in_flight = ConcurrencyLimiter(self._has_waiters.set)
        self.in_flight.set_limit(BASE_IN_FLIGHT)

    def admit_forever(self) -> None:
        while self._has_waiters.wait():
            with suppress(TimeoutError), gevent.Timeout(ADMISSION_SECONDS, TimeoutError):
                gevent.idle()
            self.in_flight.set_limit(self.in_flight.running + ADMISSION_STEP)
            self.in_flight.set_limit(BASE_IN_FLIGHT)
            if not self.in_flight.waiting:
                self._has_waiters.clear()
