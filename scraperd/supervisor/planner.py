"""Turns the queue in the store into plans, which tell the engines which tasks to work on."""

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
from scraperd.supervisor.fleet.progress import ProgressTracker
from scraperd.supervisor.fleet.threads import rebalance_threads
from scraperd.supervisor.halts import RETRY_SECONDS, Halts
from scraperd.supervisor.outage import OUTAGE_STATES, OutageMonitor

REFRESH_PAUSE_PER_TASK = 0.001  # between refreshes, since each reads every task that holds a slot
_LABELS = {"trial": "a `try`", "login": "a login"}


class Planner:
    """Keeps a snapshot of the tasks that hold a slot, and sends the engines a new plan when anything changes."""

    def __init__(
        self, store: Store, halts: Halts, fleet: Fleet, progress: ProgressTracker, outages: OutageMonitor
    ) -> None:
        self.snapshot = queue.QueueSnapshot(0, [], 0.0, 0.0, [])  # only a cache of the store
        self._store, self._halts, self._fleet, self._progress, self._outages = store, halts, fleet, progress, outages
        self.assigned: dict[int, engine_messages.Assignment] = {}
        self._stale = Event()
        self._refreshing = Semaphore()

    @property
    def halted(self) -> str | None:
        """Why all or some work stands still, or None: a halt, an engine's crash loop, or a network outage."""
        waiting = (
            task
            for task in self.snapshot.tasks
            if task.status == "work" and self._outages.state(task.id) in OUTAGE_STATES
        )
        return (
            self._halts.reason
            or self._fleet.crash_loop
            or next((f"the network seems down, and {task.label} waits for it" for task in waiting), None)
        )

    def mark_stale(self) -> None:
        self._stale.set()

    def refresh_forever(self) -> None:
        """Refreshes the snapshot when it is marked stale, and periodically while a task works or work is halted."""
        while True:
            is_busy = self._halts.reason or any(task.status == "work" for task in self.snapshot.tasks)
            pause = max(1.0, 5 * REFRESH_PAUSE_PER_TASK * len(self.snapshot.tasks))
            self._stale.wait(pause if is_busy else None)  # the rates need fresh counts
            self._stale.clear()
            try:
                self.refresh()
            except Unavailable:
                gevent.sleep(RETRY_SECONDS)
            gevent.sleep(REFRESH_PAUSE_PER_TASK * len(self.snapshot.tasks))

    def refresh(self) -> None:
        """Reads a new snapshot from the store, and replans.

        If the store cannot be read, it halts work and raises Unavailable.
        """
        with self._refreshing:
            try:
                self.snapshot = self._store.read(queue.snapshot)
            except Unavailable as error:
                self._halts.set("read", str(error))
                raise
            self._outages.update_tasks(self.snapshot.tasks)
            self._progress.update_tasks(self.snapshot.tasks, self.snapshot.host_states)
            self._halts.set("read", None)
            self.replan()

    def replan(self) -> None:
        """Sends the engines a plan made from the present snapshot, and rebalances the changed tasks' threads."""
        assignments = []
        for task in self.snapshot.tasks:
            outage_state = self._outages.state(task.id)
            may_work = not (self._halts.reason or task.is_held_back) and outage_state != "down"
            is_open, is_trial = task.status == "work" and may_work, task.stage in ("trial", "login")
            login = task.login or Login()
            session = engine_messages.SessionInfo(
                login.number,
                login.page,
                tuple(login.sites),
                tuple(login.forms),
                login.token,
                login.refusals,
                login.storage,
            )
            has_known_pages = bool(task.tracking and task.tracking.known)
            label = _LABELS.get(task.stage) or task.label
            assignments.append(
                engine_messages.Assignment(
                    task.id,
                    task.generation,
                    task.options,
                    is_open,
                    is_trial,
                    outage_state in OUTAGE_STATES,
                    label,
                    session,
                    has_known_pages,
                )
            )
        before, self.assigned = self.assigned, {task.id: task for task in assignments}
        self._fleet.assign(assignments)
        for engine in self._fleet.engines:
            engine.shares.forget(before.keys() - self.assigned.keys())
        changed = (task.id for task in assignments if task != before.get(task.id))
        rebalance_threads(self._fleet.engines, self._progress.threads(changed), monotonic())

    def wait_until_applied(self) -> int:
        """Refreshes the snapshot, and returns the queue's revision once all of this node's engines have applied it."""
        self.refresh()
        revision = self.snapshot.revision
        self._fleet.wait_for_plans()
        return revision

    def takeover(self) -> engine_messages.Takeover:
        """Returns the delays that an engine must assume are still running on the shards that it receives now."""
        now, store_now, known = monotonic(), self._store.now(), self.snapshot
        ended = now if known.tasks else now - max(0.0, store_now - known.worked_at)
        longest = max((task.options.longest_delay for task in known.tasks), default=0.0)
        return engine_messages.Takeover(
            ended, longest, now + min(known.quiet_at - store_now, engine_messages.MIN_STORED_DELAY)
        )
