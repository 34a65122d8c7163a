"""All that an engine says to the supervisor, and what it still waits to hear back."""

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

GATHER_SECONDS = 0.03
GATHER_PER_TASK = 0.00015  # each report looks at every task
MAX_UNACKNOWLEDGED = 2000
MAX_UNACKNOWLEDGED_BYTES = 16 * MIB


class Outbox:
    def __init__(self, frames: FrameStream, blank: Callable[[], Report]) -> None:
        self._in_flight: dict[PendingKey, int] = {}  # with the size of each one's outcome, until that is on disk
        self.on_choke: Callable[[], None] = lambda: None
        self.tasks = 0  # how many the engine has
        self._frames, self._blank = frames, blank
        self._writing = Semaphore()
        self._encode = msgspec.msgpack.Encoder().encode
        self._payloads: Queue[bytes] = Queue()  # bounded by MAX_UNACKNOWLEDGED, and by one Want at a time
        self._outcomes: list[Record | Defer] = []
        self._notes: dict[int, SavedHostState] = {}
        self._happenings: list[TaskEvent] = []
        self._unacknowledged = self._bytes = 0
        self._due, self._urgent = Event(), Event()

    @property
    def is_choked(self) -> bool:
        """While it is, no fetch may start: what cannot be stored is not fetched."""
        return self._unacknowledged >= MAX_UNACKNOWLEDGED or self._bytes >= MAX_UNACKNOWLEDGED_BYTES

    def send(self, message: ToSupervisor) -> None:
        self._payloads.put(self._encode(message))

    def expect(self, place: PendingKey) -> None:
        self._in_flight[place] = 0

    def is_in_flight(self, place: PendingKey) -> bool:
        """Whether a row that the store still has is being fetched, or has been."""
        return place in self._in_flight

    def put(self, outcome: Record | Defer) -> None:
        self._in_flight[outcome.place] = size = outcome.size if isinstance(outcome, Record) else 1
        self._unacknowledged += 1
        self._bytes += size
        self._outcomes.append(outcome)
        self.soon()
        if self.is_choked:
            self.on_choke()

    def acknowledge(self, places: list[PendingKey]) -> None:
        for place in places:
            if size := self._in_flight.pop(place, 0):
                self._unacknowledged -= 1
                self._bytes -= size

    def note(self, note: SavedHostState) -> None:
        self._notes[note.host] = note
        self.soon()

    def tell(self, task: int, kind: Literal["timeout", "rest"], text: str, fetcher: str | None = None) -> None:
        self._happenings.append(TaskEvent(task, kind, text, fetcher))
        self.soon()

    def soon(self) -> None:
        if not self._due.is_set():
            self._due.set()

    def at_once(self) -> None:
        self._due.set()
        self._urgent.set()

    def report_forever(self) -> None:
        """The reports are also the heartbeat."""
        while True:
            if self._due.wait(HEARTBEAT_SECONDS):
                self._urgent.wait(max(GATHER_SECONDS, GATHER_PER_TASK * self.tasks))
            self._due.clear()
            self._urgent.clear()
            self._report()

    def report_now(self) -> None:
        """Without waiting for any other greenlet's turn. No fetcher may call it, since a fetcher can be killed."""
        self._report()
        self._write()

    def write_forever(self) -> None:
        while self._payloads.peek():
            self._write()

    def _report(self) -> None:
        report = self._blank()
        report.outcomes, report.notes = self._outcomes, list(self._notes.values())
        report.happenings = self._happenings
        self._outcomes, self._notes, self._happenings = [], {}, []
        self.send(report)

    def _write(self) -> None:
        with self._writing:
            while not self._payloads.empty():
                self._frames.send(self._payloads.get())
