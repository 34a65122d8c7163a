"""Sends an engine's messages to the supervisor, and tracks the outcomes that the supervisor has not yet stored."""

from collections.abc import Callable
from typing import Literal

import msgspec
from gevent.event import Event
from gevent.lock import Semaphore
from gevent.queue import Queue

from scraperd.model.limits import MIB
from scraperd.protocol.engine_messages import (
    HEARTBEAT_SECONDS,
    Defer,
    PendingKey,
    Record,
    Report,
    SavedHostState,
    TaskEvent,
    ToSupervisor,
)
from scraperd.protocol.frames import FrameStream

BATCH_SECONDS = 0.03  # how long a report waits for more outcomes to join it
BATCH_SECONDS_PER_TASK = 0.00015  # it waits longer when there are many tasks, since each report looks at every task
MAX_UNACKNOWLEDGED = 2000
MAX_UNACKNOWLEDGED_BYTES = 16 * MIB


class Outbox:
    """Batches outcomes, host states and log events into reports, and writes all of the engine's messages in order."""

    def __init__(self, frames: FrameStream, new_report: Callable[[], Report]) -> None:
        """`new_report` returns a report of the engine's state, to which the outbox adds what it has collected."""
        self._in_flight: dict[PendingKey, int] = {}  # the size of each URL's outcome, or 0 while it is being fetched
        self.on_full: Callable[[], None] = lambda: None
        self.task_count = 0
        self._frames, self._new_report = frames, new_report
        self._write_lock = Semaphore()
        self._encode = msgspec.msgpack.Encoder().encode
        self._payloads: Queue[bytes] = Queue()  # bounded by MAX_UNACKNOWLEDGED, and by one `UrlRequest` at a time
        self._outcomes: list[Record | Defer] = []
        self._host_states: dict[int, SavedHostState] = {}
        self._events: list[TaskEvent] = []
        self._unacknowledged = self._unacknowledged_bytes = 0
        self._due, self._urgent = Event(), Event()

    @property
    def is_full(self) -> bool:
        """Whether too many outcomes wait to be stored. No fetch may start then, since its result would only pile up."""
        return self._unacknowledged >= MAX_UNACKNOWLEDGED or self._unacknowledged_bytes >= MAX_UNACKNOWLEDGED_BYTES

    def send(self, message: ToSupervisor) -> None:
        """Queues a message for the writer greenlet, and never blocks."""
        self._payloads.put(self._encode(message))

    def mark_in_flight(self, key: PendingKey) -> None:
        self._in_flight[key] = 0

    def is_in_flight(self, key: PendingKey) -> bool:
        """Returns whether this URL is being fetched, or was fetched and its outcome is not yet acknowledged.

        The store still lists such a URL as pending, and it must not be fetched a second time.
        """
        return key in self._in_flight

    def add_outcome(self, outcome: Record | Defer) -> None:
        self._in_flight[outcome.pending_key] = size = outcome.size if isinstance(outcome, Record) else 1
        self._unacknowledged += 1
        self._unacknowledged_bytes += size
        self._outcomes.append(outcome)
        self.report_soon()
        if self.is_full:
            self.on_full()

    def acknowledge(self, keys: list[PendingKey]) -> None:
        """Forgets the outcomes that the supervisor has stored or discarded."""
        for key in keys:
            if size := self._in_flight.pop(key, 0):
                self._unacknowledged -= 1
                self._unacknowledged_bytes -= size

    def save_host_state(self, state: SavedHostState) -> None:
        """Has the supervisor store a host's state. Only the latest state of each host goes into a report."""
        self._host_states[state.host] = state
        self.report_soon()

    def log_event(self, task_id: int, kind: Literal["timeout", "rest"], text: str, fetcher: str | None = None) -> None:
        """Adds a line to a task's log."""
        self._events.append(TaskEvent(task_id, kind, text, fetcher))
        self.report_soon()

    def report_soon(self) -> None:
        """Schedules a report, after a short wait in which more outcomes may join it."""
        if not self._due.is_set():
            self._due.set()

    def report_urgently(self) -> None:
        """Schedules a report without the usual wait for more outcomes."""
        self._due.set()
        self._urgent.set()

    def report_now(self) -> None:
        """Writes a report from the calling greenlet, so that it does not wait for any other greenlet's turn.

        A fetcher must not call this, since it could be killed in the middle of the write.
        """
        self._queue_report()
        self._write_queued()

    def report_forever(self) -> None:
        """Queues a report whenever one is scheduled, and at regular intervals, since reports are also the heartbeat."""
        while True:
            if self._due.wait(HEARTBEAT_SECONDS):
                self._urgent.wait(max(BATCH_SECONDS, BATCH_SECONDS_PER_TASK * self.task_count))
            self._due.clear()
            self._urgent.clear()
            self._queue_report()

    def write_forever(self) -> None:
        while self._payloads.peek():
            self._write_queued()

    def _queue_report(self) -> None:
        report = self._new_report()
        report.outcomes, report.host_states = self._outcomes, list(self._host_states.values())
        report.events = self._events
        self._outcomes, self._host_states, self._events = [], {}, []
        self.send(report)

    def _write_queued(self) -> None:
        with self._write_lock:
            while not self._payloads.empty():
                self._frames.send(self._payloads.get())
