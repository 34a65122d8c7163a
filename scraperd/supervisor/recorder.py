"""Collects the engines' outcomes, commits them to the store in batches, and acknowledges them."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence

import gevent
import msgspec
from gevent.event import Event

from scraperd.model.errors import Unavailable
from scraperd.model.result import Result
from scraperd.model.text import format_time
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
from scraperd.supervisor.greenlets import Broadcast
from scraperd.supervisor.halts import RETRY_SECONDS, Halts
from scraperd.system.log import logger

BATCH_SECONDS = 0.12
MIN_COMMIT_INTERVAL = 0.02  # the least time between two commits, even urgent ones
RECENT_FAILURES = 50


class Recorder:
    """Holds the next batch of outcomes and commits it.

    It also counts results for the metrics, and keeps the recent failures.
    """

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
        self._committed = Broadcast()

    def add(self, engine: EngineProcess, new: Sequence[Outcome], *, urgent: bool = False) -> None:
        """Adds an engine's outcomes to the next batch.

        The batch is committed without the usual wait if `urgent` is set, or if an outcome queues URLs that an engine
        could be fetching.
        """
        if new and not engine.is_abandoned:
            self._batch.outcomes += new
            self._senders[engine] += [outcome.pending_key for outcome in new]
            self._due.set()
            if urgent or any(not isinstance(outcome, Record) or outcome.links for outcome in new):
                self._urgent.set()

    def add_events(self, host_states: Iterable[SavedHostState] = (), events: Sequence[TaskEvent] = ()) -> None:
        """Adds hosts' states and entries for tasks' logs to the next batch."""
        self._batch.host_states.update((state.host, state) for state in host_states)
        self._batch.events += events
        if self._batch.host_states or events:
            self._due.set()

    def reject(self, rejections: Iterable[Rejection]) -> None:
        """Adds engines' rejections to the next batch, whose commit stops the tasks that they cannot run."""
        for rejection in rejections:
            self._batch.rejections[rejection.task] = rejection
            self._due.set()

    def save_canaries(self, task: int, canaries: list[Canary]) -> None:
        """Adds a task's canary hosts to the next batch.

        They are stored only if that batch also has outcomes or events of the task.
        """
        self._batch.canaries[task] = canaries

    def discard(self) -> None:
        """Drops the uncommitted batch after a lost lease, so that its outcomes are not committed under the new one."""
        self._batch, self._senders = OutcomeBatch(None), defaultdict(list)

    def flush(self, seconds: float = float("inf")) -> bool:
        """Commits everything that was added so far, and returns whether that finished within `seconds`."""
        goal = self._rounds + self._is_committing + self._due.is_set()
        if self._due.is_set():
            self._urgent.set()
        return self._committed.wait_until(lambda: self._rounds >= goal, seconds)

    def commit_forever(self) -> None:
        """Commits each batch shortly after its first outcome arrives, and then acknowledges it to the engines."""
        while self._due.wait():
            self._urgent.wait(BATCH_SECONDS)
            self._due.clear()
            self._urgent.clear()
            batch, senders = self._batch, self._senders
            self.discard()
            batch.node, self._is_committing = self._store.node, True
            for part in batch.parts():
                self._count(self._commit(part))
            self._is_committing = False
            self._rounds += 1
            for engine, pending_keys in senders.items():
                engine.send(Ack(pending_keys))
            self._committed.notify_all()
            gevent.sleep(MIN_COMMIT_INTERVAL)

    def _commit(self, batch: OutcomeBatch) -> list[Record]:
        """Commits one batch, and returns the results that were stored.

        While the store fails, it halts work and keeps trying.
        """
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
            if record.error and record.pending_key.task > 0:
                self._failures.append(Record(record.pending_key, record.result, record.error, record.url))
                logger.debug("task %d: %s failed as %s", record.pending_key.task, record.url, record.error)

    def failures(self) -> list[FailureView]:
        """Returns the most recent failures that this node has committed, oldest first."""
        results = ((record, msgspec.json.decode(record.result, type=Result)) for record in self._failures)
        return [
            FailureView(
                task=record.pending_key.task,
                at=format_time(result.fetched_at),
                url=record.url,
                error=result.error or "",
                detail=result.detail or "",
            )
            for record, result in results
        ]
