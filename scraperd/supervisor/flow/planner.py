"""Follows the queue in the store, and tells the engines which tasks to work on."""

from time import monotonic

import gevent
from gevent.event import Event
from gevent.lock import Semaphore

from scraperd.model.errors import Unavailable
from scraperd.model.login import Login
from scraperd.protocol import engine_messages
from scraperd.store import queue
from scraperd.store.base import Store
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.fleet.gauges import Gauges
from scraperd.supervisor.fleet.grants import regrant
from scraperd.supervisor.flow.outage import OUTAGE
from scraperd.supervisor.flow.watches import Watches
from scraperd.supervisor.halts import RETRY_SECONDS, Halts

GAP_PER_TASK = 0.001  # between refreshes, since each reads every task that holds a slot
_LABELS = {"trial": "a `try`", "login": "a login"}


class Planner:
    def __init__(self, store: Store, halts: Halts, fleet: Fleet, gauges: Gauges, watches: Watches) -> None:
        self.snapshot = queue.QueueSnapshot(0, [], 0.0, 0.0, [])  # only a cache of the store
        self._store, self._halts, self._fleet, self._gauges, self._watches = store, halts, fleet, gauges, watches
        self.assigned: dict[int, engine_messages.Assignment] = {}
        self._stale = Event()
        self._refreshing = Semaphore()

    @property
    def halted(self) -> str | None:
        """Why no work goes on, or some does not."""
        waiting = (
            task for task in self.snapshot.tasks if task.status == "work" and self._watches.state(task.id) in OUTAGE
        )
        return (
            self._halts.reason
            or self._fleet.crash_loop
            or next((f"the network seems down, and {task.label} waits for it" for task in waiting), None)
        )

    def mark_stale(self) -> None:
        self._stale.set()

    def refresh_forever(self) -> None:
        while True:
            is_busy = self._halts.reason or any(task.status == "work" for task in self.snapshot.tasks)
            pause = max(1.0, 5 * GAP_PER_TASK * len(self.snapshot.tasks))
            self._stale.wait(pause if is_busy else None)  # the gauges follow the totals
            self._stale.clear()
            try:
                self.refresh()
            except Unavailable:
                gevent.sleep(RETRY_SECONDS)
            gevent.sleep(GAP_PER_TASK * len(self.snapshot.tasks))

    def refresh(self) -> None:
        with self._refreshing:
            try:
                self.snapshot = self._store.read(queue.snapshot)
            except Unavailable as error:
                self._halts.set("read", str(error))
                raise
            self._watches.follow(self.snapshot.tasks)
            self._gauges.follow(self.snapshot.tasks, self.snapshot.notes)
            self._halts.set("read", None)
            self.replan()

    def replan(self) -> None:
        assignments = []
        for task in self.snapshot.tasks:
            network = self._watches.state(task.id)
            may_work = not (self._halts.reason or task.is_held_back) and network != "down"
            is_open, is_trial = task.status == "work" and may_work, task.stage in ("trial", "login")
            login = task.login or Login()
            session = engine_messages.SessionInfo(login.number, login.page, tuple(login.sites))
            knows = bool(task.tracking and task.tracking.known)
            label = _LABELS.get(task.stage) or task.label
            assignments.append(
                engine_messages.Assignment(
                    task.id, task.generation, task.options, is_open, is_trial, network in OUTAGE, label, session, knows
                )
            )
        before, self.assigned = self.assigned, {task.id: task for task in assignments}
        self._fleet.assign(assignments)
        for engine in self._fleet.engines:
            engine.shares.forget(before.keys() - self.assigned.keys())
        changed = (task.id for task in assignments if task != before.get(task.id))
        regrant(self._fleet.engines, self._gauges.threads(changed), monotonic())

    def settle(self) -> int:
        """Returns the queue's revision once this node's engines all act on it."""
        self.refresh()
        revision = self.snapshot.revision
        self._fleet.settle()
        return revision

    def takeover(self) -> engine_messages.Takeover:
        """What shards that come to an engine just now may owe their hosts."""
        now, store_now, known = monotonic(), self._store.now(), self.snapshot
        ended = now if known.tasks else now - max(0.0, store_now - known.worked_at)
        longest = max((task.options.delay for task in known.tasks), default=0.0)
        return engine_messages.Takeover(
            ended, longest, now + min(known.quiet_at - store_now, engine_messages.MIN_STORED_DELAY)
        )
