"""Purges deleted, expired and half-built tasks, and gives their space back."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from gevent.event import Event

from scraperd.model.errors import Unavailable
from scraperd.model.options import Options
from scraperd.model.task import Task
from scraperd.store import cleanup, intake
from scraperd.store.base import Store
from scraperd.supervisor.pacing import Stride

LOOK_SECONDS = 1.0


class Janitor:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._in_use: set[int] = set()
        self._beginning = 0  # unlisted tasks whose ids are not known here yet
        self._due = Event()
        self._tidy_at = 0.0

    @contextmanager
    def unlisted_task(self, name: str, options: Options, *, for_queue: bool) -> Iterator[Task]:
        """A task to build. Unless the block lists it or hands it over, it is purged afterwards."""
        self._beginning += 1
        try:
            task = self._store.write(intake.create_task, name, options, for_queue=for_queue)
        finally:
            self._beginning -= 1
        self._in_use.add(task.id)
        try:
            yield task
        finally:
            self._in_use.discard(task.id)
            self.look_soon()

    def look_soon(self) -> None:
        self._due.set()

    def sweep_forever(self) -> None:
        while True:
            self._due.clear()
            with suppress(Unavailable):
                self._sweep()
            self._due.wait(LOOK_SECONDS)

    def _sweep(self) -> None:
        store = self._store
        self._tidy()
        for task, owner in store.read(cleanup.unlisted_tasks):
            is_abandoned = owner is None or (owner == store.node and not self._beginning and task not in self._in_use)
            if is_abandoned and store.node is not None and store.write(cleanup.mark_for_purge, task):
                self._purge(task)

    def _tidy(self) -> None:
        """Every `add` wakes the janitor, but looking costs more with each slot, and nothing here is urgent."""
        if monotonic() < self._tidy_at:
            return
        if self._store.read(cleanup.is_needed):
            self._store.write(cleanup.clean_up)
        else:
            self._tidy_at = monotonic() + LOOK_SECONDS / 2

    def _purge(self, task: int) -> None:
        for purge in cleanup.PURGE_QUERIES:
            stride, more = Stride(first=16, least=4 if purge == "purge_pages" else 200), True
            while more:
                with stride.step() as rows:
                    more = self._store.write(cleanup.purge_batch, task, purge, rows)
            while self._store.reclaim():
                pass
            self._tidy()
        self._store.write(cleanup.finish_purge, task)
