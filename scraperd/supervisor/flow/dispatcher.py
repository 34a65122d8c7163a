"""Stands between the store and the engines: tells them the plan, feeds them URLs, and takes their reports."""

from collections.abc import Callable
from time import monotonic

import gevent
from gevent.event import Event
from gevent.lock import Semaphore

from scraperd.model.errors import Unavailable
from scraperd.protocol import link
from scraperd.store import feeding, queue, results
from scraperd.store.base import Store
from scraperd.supervisor.configuration import ConfigFile
from scraperd.supervisor.fleet.engine_process import EngineProcess
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.fleet.gauges import Gauges
from scraperd.supervisor.fleet.grants import regrant
from scraperd.supervisor.flow.outage import OutageWatch, Surroundings
from scraperd.supervisor.flow.recorder import Recorder
from scraperd.supervisor.halts import RETRY_SECONDS, Halts


class Dispatcher:
    def __init__(self, file: ConfigFile, store: Store, halts: Halts, spawn: Callable[..., object]) -> None:
        self.snapshot = queue.Snapshot(0, [], 0.0, 0.0, [])  # only a cache of the store
        self.fleet = Fleet(file, self, spawn)
        self.recorder = Recorder(store, halts)
        self.gauges = Gauges()
        self.timeouts = 0
        self._store, self._halts, self._spawn = store, halts, spawn
        self._around = Surroundings(file, self.recorder, lambda: self.fleet.engines, self.replan, spawn)
        self._watches: dict[int, OutageWatch] = {}
        self._feed_pause = 0.0
        self._stale = Event()
        self._refreshing = Semaphore()

    @property
    def halted(self) -> str | None:
        """Why no work goes on, or some does not."""
        waiting = [watch.task for watch in self._watches.values() if watch.is_down and watch.task.status == "work"]
        return self._halts.reason or next(
            (f"the network seems down, and {task.label} waits for it" for task in waiting), None
        )

    # The plan

    def mark_stale(self) -> None:
        self._stale.set()

    def refresh_forever(self) -> None:
        while True:
            is_busy = self._halts.reason or any(task.status == "work" for task in self.snapshot.tasks)
            self._stale.wait(1 if is_busy else None)  # the gauges follow the totals
            self._stale.clear()
            try:
                self.refresh()
            except Unavailable:
                gevent.sleep(RETRY_SECONDS)

    def refresh(self) -> None:
        with self._refreshing:
            try:
                self.snapshot = self._store.read(queue.snapshot)
            except Unavailable as error:
                self._halts.set("read", str(error))
                raise
            tasks = {task.id: task for task in self.snapshot.tasks}
            for gone in self._watches.keys() - tasks.keys():
                self._watches.pop(gone).has_left = True
            for task in tasks.values():
                self._watches[task.id] = watch = self._watches.get(task.id) or OutageWatch(task, self._around)
                watch.task = task
            self.gauges.follow(self.snapshot.tasks, self.snapshot.notes)
            self._halts.set("read", None)
            self.replan()

    def replan(self) -> None:
        assignments = []
        for task in self.snapshot.tasks:
            watch = self._watches[task.id]
            may_work = not (self._halts.reason or task.clearing) and (watch.is_on_trial or not watch.is_down)
            is_open, is_trial = task.status == "work" and may_work, task.stage == "trial"
            assignments.append(
                link.Assignment(task.id, task.generation, task.options, is_open, is_trial, watch.is_down)
            )
        self.fleet.assign(assignments)
        regrant(self.fleet.engines, self.gauges.threads, monotonic())

    def settle(self) -> int:
        """Returns the queue's revision once this node's engines all act on it."""
        self.refresh()
        revision = self.snapshot.revision
        self.fleet.settle()
        return revision

    def takeover(self) -> link.Takeover:
        """What shards that come to an engine just now may owe their hosts."""
        now, store_now, known = monotonic(), self._store.now(), self.snapshot
        ended = now if known.tasks else now - max(0.0, store_now - known.worked_at)
        longest = max((task.options.delay for task in known.tasks), default=0.0)
        return link.Takeover(ended, longest, now + min(known.quiet_at - store_now, link.LONG_REST))

    # What the fleet passes on

    def hear(self, engine: EngineProcess, message: link.ToSupervisor) -> None:
        if isinstance(message, link.Report):
            self._take_report(engine, message)
        elif isinstance(message, link.Want):
            self._spawn(self._feed, engine, message)
        elif isinstance(message, link.WantKept):
            self._spawn(self._send_kept, engine, message)

    def mourn(self, engine: EngineProcess, suspect: link.Place | None) -> link.Takeover:
        text = f"engine {engine.pid} {engine.cause}, and is replaced"
        self.recorder.note(happenings=[link.Happening(task.id, "engine", text) for task in self.snapshot.tasks])
        if suspect:
            self.recorder.add(engine, [link.Strike(suspect)])
        self.recorder.flush(seconds=5)  # or its successor would fetch those URLs again
        return self.takeover()

    def _take_report(self, engine: EngineProcess, report: link.Report) -> None:
        for task, load in report.loads.items():
            if watch := self._watches.get(task):
                watch.observe(load)
        certain = []
        for outcome in report.outcomes:
            if outcome.doubt and (watch := self._watches.get(outcome.place.task)):
                watch.judge(engine, outcome)
            else:
                certain.append(outcome)
        engine.has_worked |= bool(report.outcomes)
        self.timeouts += sum(load.timeouts for load in report.loads.values())
        self.recorder.note(report.notes, report.happenings)
        # An engine with nothing else in hand may have just finished a task that someone is waiting for.
        is_idle = not any(load.running or load.waiting for load in report.loads.values())
        self.recorder.add(engine, certain, urgent=is_idle)
        if self.snapshot.tasks:
            engines = self.fleet.engines
            self.gauges.count(report.loads, engines)
            regrant(engines, self.gauges.threads, monotonic())

    def _feed(self, engine: EngineProcess, want: link.Want) -> None:
        working = [task.id for task in self.snapshot.tasks if task.status == "work" and not task.clearing]
        try:
            feed = self._store.read(feeding.feed, want.needs, working)
        except Unavailable as error:
            self._halts.set("feed", str(error))
            self._feed_pause = min(max(2 * self._feed_pause, RETRY_SECONDS), 30)  # a damaged store fails every time
            gevent.sleep(self._feed_pause)
            self._halts.set("feed", None)
            feed = link.Feed([], [])
        else:
            self._feed_pause = 0.0
        engine.send(feed)

    def _send_kept(self, engine: EngineProcess, want: link.WantKept) -> None:
        try:
            found = self._store.read(results.next_page, want.task, want.n)
        except Unavailable:
            engine.send(link.KeptReply(want.serial, None, failed=True))
        else:
            engine.send(link.KeptReply(want.serial, found[1] if found and found[0] == want.n else None))
