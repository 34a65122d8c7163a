"""Runs the long work that goes on beside the crawl: appends, retries, comparisons, hooks, and purging deleted tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic

import gevent
from gevent.event import Event
from gevent.pool import Group

from scraperd.model.errors import Unavailable
from scraperd.model.options import Options
from scraperd.model.task import Task
from scraperd.store import background, bodies, intake
from scraperd.store.base import Store
from scraperd.store.records import BackgroundWork
from scraperd.supervisor.config import ConfigFile
from scraperd.supervisor.greenlets import AdaptiveBatchSize
from scraperd.supervisor.halts import RETRY_SECONDS
from scraperd.supervisor.hooks import run_hook
from scraperd.system.log import logger
from scraperd.system.process import uptime

POLL_WORK_SECONDS = 5.0
POLL_PURGE_SECONDS = 1.0
POLL_BODIES_SECONDS = 60.0
MAX_CONCURRENT_HOOKS = 8


class BackgroundWorker:
    """Runs the background work that is recorded in the store, each item in a greenlet and in short transactions.

    A command records such work when it has too many rows to change at once. Work that a crash or a dead node left
    unfinished is picked up too.
    """

    def __init__(self, file: ConfigFile, store: Store, socket: str, lease_end: Callable[[], float]) -> None:
        self._file, self._store, self._socket, self._lease_end = file, store, socket, lease_end
        self._running: dict[int, gevent.Greenlet[..., BackgroundWork | None]] = {}
        self._hooks = Group()
        self._unknown_hooks: set[str] = set()
        self._due = Event()

    def wake(self) -> None:
        self._due.set()

    def poll_forever(self) -> None:
        """Claims and starts the work that no node is doing, when woken and every few seconds."""
        while True:
            self._due.clear()
            with suppress(Unavailable):
                for work in self._store.read(background.available_work):
                    if (
                        work.id not in self._running
                        and self._can_do(work)
                        and self._store.write(background.claim, work)
                    ):
                        self._start(work)
            self._due.wait(POLL_WORK_SECONDS)

    def finish(self, work: BackgroundWork) -> BackgroundWork | None:
        """Runs the work and waits for it. The work goes on even if the waiting greenlet is killed.

        Returns its final record, or None if its task was deleted or another node took it over.
        """
        return self._start(work).get()

    def stop(self, seconds: float) -> None:
        """Gives running hooks `seconds` to finish, and then kills all work.

        Whatever is cut short resumes at the next start.
        """
        self._hooks.join(timeout=seconds)
        gevent.killall(list(self._running.values()), timeout=1)

    def _can_do(self, work: BackgroundWork) -> bool:
        """Returns whether this node can start the work now.

        A hook needs an entry in the config and a valid lease, and must stay within MAX_CONCURRENT_HOOKS.
        """
        if work.kind != "hook":
            return True
        if work.hook not in (*self._file.config.hooks, *self._unknown_hooks):
            self._unknown_hooks.add(work.hook)
            logger.warning("task %d waits for the hook %s, which this config lacks", work.task, work.hook)
        may_start = len(self._hooks) < MAX_CONCURRENT_HOOKS and uptime() < self._lease_end()
        return may_start and work.hook in self._file.config.hooks

    def _start(self, work: BackgroundWork) -> "gevent.Greenlet[..., BackgroundWork | None]":
        if work.id not in self._running:
            is_hook = work.kind == "hook"
            greenlet = self._hooks.spawn(self._run_hook, work) if is_hook else gevent.spawn(self._run_steps, work)
            self._running[work.id] = greenlet
            greenlet.rawlink(lambda _: self._running.pop(work.id))
        return self._running[work.id]

    def _run_steps(self, work: BackgroundWork) -> BackgroundWork | None:
        """Waits until the work is next in line for its task, and then runs its steps until it is done."""
        batch_size = AdaptiveBatchSize(least=100)
        is_next = False
        while True:
            try:
                if not (is_next := is_next or self._store.read(background.is_next, work)):
                    gevent.sleep(0.05)
                    continue
                with batch_size.step() as rows:
                    stepped = self._store.write(background.run_step, work.id, rows)
            except Unavailable:
                gevent.sleep(RETRY_SECONDS)
                continue
            if stepped is None or stepped[1]:
                return stepped[0] if stepped else None

    def _run_hook(self, work: BackgroundWork) -> BackgroundWork | None:
        """Runs a hook and stores how it ended. Returns None if it was interrupted, and so must run again."""
        config, env = self._file.config, {"SCRAPERD_SOCKET": self._socket, "SCRAPERD_TASK": str(work.task)}
        command = config.hooks.get(work.hook)
        summary = command and run_hook(command, work.stdin, env, config.hook_timeout, self._lease_end)
        while summary:
            try:
                self._store.write(background.finish_hook, work, summary)
                return work
            except Unavailable:
                gevent.sleep(RETRY_SECONDS)
        return None


class Purger:
    """Removes the rows of deleted, expired and half-built tasks, and gives their disk space back."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._in_use: set[int] = set()
        self._being_created = 0  # unlisted tasks whose ids are not known here yet
        self._due = Event()
        self._clean_up_at = self._purge_bodies_at = 0.0

    @contextmanager
    def unlisted_task(self, name: str, options: Options, *, for_queue: bool) -> Iterator[Task]:
        """Creates a task that clients cannot see, and protects it from purging during the `with` block.

        It is purged afterwards, unless the block has published it or given it to background work.
        """
        self._being_created += 1
        try:
            task = self._store.write(intake.create_task, name, options, for_queue=for_queue)
        finally:
            self._being_created -= 1
        self._in_use.add(task.id)
        try:
            yield task
        finally:
            self._in_use.discard(task.id)
            self.wake()

    def wake(self) -> None:
        self._due.set()

    def purge_forever(self) -> None:
        while True:
            self._due.clear()
            with suppress(Unavailable):
                self._purge_unlisted()
                self._purge_bodies_if_due()
            self._due.wait(POLL_PURGE_SECONDS)

    def _purge_unlisted(self) -> None:
        """Purges each unlisted task that no node owns, or that this node owns and no longer uses."""
        store = self._store
        self._clean_up_if_due()
        for task, owner in store.read(background.unlisted_tasks):
            is_abandoned = owner is None or (
                owner == store.node and not self._being_created and task not in self._in_use
            )
            if is_abandoned and store.node is not None and store.write(background.mark_for_purge, task):
                self._purge(task)

    def _clean_up_if_due(self) -> None:
        """Runs the store's routine clean-up if there is any to do, checking at most twice a second while there is none.

        Every `add` wakes the purger, but the check costs more with each slot, and nothing here is urgent.
        """
        if monotonic() < self._clean_up_at:
            return
        if self._store.read(background.needs_clean_up):
            self._store.write(background.clean_up)
        else:
            self._clean_up_at = monotonic() + POLL_PURGE_SECONDS / 2

    def _purge(self, task: int) -> None:
        """Deletes a task's rows table by table in short transactions, and then the task itself."""
        for purge in background.PURGE_QUERIES:
            batch_size, more = AdaptiveBatchSize(first=16, least=4 if purge == "purge_pages" else 200), True
            while more:
                with batch_size.step() as rows:
                    more = self._store.write(background.purge_batch, task, purge, rows)
            while self._store.reclaim():
                pass
            self._clean_up_if_due()
        self._store.write(background.finish_purge, task)
        self._purge_bodies_at = 0.0

    def _purge_bodies_if_due(self) -> None:
        """Deletes the chunks of large bodies that nothing uses. It looks after each purged task, and once a minute."""
        if monotonic() < self._purge_bodies_at or self._store.node is None:
            return
        for body in self._store.read(bodies.unused):
            batch_size, more = AdaptiveBatchSize(first=4, least=1), True
            while more:
                with batch_size.step() as chunks:
                    more = self._store.write(bodies.purge_batch, body, chunks)
            while self._store.reclaim():
                pass
        self._purge_bodies_at = monotonic() + POLL_BODIES_SECONDS
