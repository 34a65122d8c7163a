"""Gathers the engines' outcomes, commits them in batches, and acknowledges them."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence

import gevent
import msgspec
from gevent.event import Event

from scraperd.model.errors import Unavailable
from scraperd.model.result import Result
from scraperd.model.units import show_time
from scraperd.protocol.engine_messages import (
    Ack,
    Canary,
    Outcome,
    PendingKey,
    Record,
    Rejection,
    SavedHostState,
    TaskEvent,
)
from scraperd.protocol.views import FailureView
from scraperd.store import outcomes
from scraperd.store.base import Store
from scraperd.store.outcomes import OutcomeBatch
from scraperd.supervisor.fleet.engine_process import EngineProcess
from scraperd.supervisor.halts import RETRY_SECONDS, Halts
from scraperd.supervisor.pacing import Bell
from scraperd.system.log import logger

GATHER_SECONDS = 0.12
SHORTEST_GAP = 0.02  # between commits, when further work hangs on them
RECENT_FAILURES = 50


class Recorder:
    def __init__(self, store: Store, halts: Halts) -> None:
        self.results: Counter[str] = Counter()  # "ok", and each kind of error
        self.commits, self.commit_seconds = 0, 0.0
        self.is_slow = False
        self._store, self._halts = store, halts
        self._failures: deque[Record] = deque(maxlen=RECENT_FAILURES)
        self._batch = OutcomeBatch(None)
        self._senders: dict[EngineProcess, list[PendingKey]] = defaultdict(list)
        self._due, self._urgent = Event(), Event()
        self._is_committing = False
        self._rounds = 0
        self._committed = Bell()

    def add(self, engine: EngineProcess, new: Sequence[Outcome], *, urgent: bool = False) -> None:
        if new and not engine.is_disowned:
            self._batch.outcomes += new
            self._senders[engine] += [outcome.place for outcome in new]
            self._due.set()
            if urgent or any(not isinstance(outcome, Record) or outcome.links for outcome in new):
                self._urgent.set()

    def note(self, notes: Iterable[SavedHostState] = (), happenings: Sequence[TaskEvent] = ()) -> None:
        self._batch.notes.update((note.host, note) for note in notes)
        self._batch.happenings += happenings
        if self._batch.notes or happenings:
            self._due.set()

    def reject(self, rejections: Iterable[Rejection]) -> None:
        """Has the next commit stop the tasks that an engine cannot run."""
        for rejection in rejections:
            self._batch.rejections[rejection.task] = rejection
            self._due.set()

    def remember(self, task: int, witnesses: list[Canary]) -> None:
        """They go with the task's next outcomes."""
        self._batch.witnesses[task] = witnesses

    def discard(self) -> None:
        """What was gathered under a lease that is lost must not be committed under the next one."""
        self._batch, self._senders = OutcomeBatch(None), defaultdict(list)

    def flush(self, seconds: float = float("inf")) -> bool:
        """Returns whether all that has been added so far is on disk."""
        goal = self._rounds + self._is_committing + self._due.is_set()
        if self._due.is_set():
            self._urgent.set()
        return self._committed.until(lambda: self._rounds >= goal, seconds)

    def commit_forever(self) -> None:
        while self._due.wait():
            self._urgent.wait(GATHER_SECONDS)
            self._due.clear()
            self._urgent.clear()
            batch, senders = self._batch, self._senders
            self.discard()
            batch.node, self._is_committing = self._store.node, True
            for part in batch.parts():
                self._count(self._commit(part))
            self._is_committing = False
            self._rounds += 1
            for engine, places in senders.items():
                engine.send(Ack(places))
            self._committed.ring()
            gevent.sleep(SHORTEST_GAP)

    def _commit(self, batch: OutcomeBatch) -> list[Record]:
        while True:
            started = time.monotonic()
            try:
                counted = self._store.write(outcomes.commit, batch)
            except Unavailable as error:
                self._halts.set("results", str(error))
                gevent.sleep(RETRY_SECONDS)
                continue
            self._halts.set("results", None)
            seconds = time.monotonic() - started
            self.commits, self.commit_seconds, self.is_slow = (
                self.commits + 1,
                self.commit_seconds + seconds,
                seconds > 1,
            )
            return counted

    def _count(self, records: list[Record]) -> None:
        self.results.update(record.error or "ok" for record in records)
        for record in records:
            if record.error and record.place.task > 0:
                self._failures.append(Record(record.place, record.result, record.error, record.url))
                logger.debug("task %d: %s failed as %s", record.place.task, record.url, record.error)

    def failures(self) -> list[FailureView]:
        results = ((record, msgspec.json.decode(record.result, type=Result)) for record in self._failures)
        return [
            FailureView(
                task=record.place.task,
                at=show_time(result.fetched_at),
                url=record.url,
                error=result.error or "",
                detail=result.detail or "",
            )
            for record, result in results
        ]
