"""One engine as the supervisor sees it: its process, the socket to it, and the check for whether it has hung."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count
from time import monotonic
from typing import Literal, NamedTuple

import gevent
import msgspec
import psutil
from gevent.event import AsyncResult
from gevent.queue import Queue
from gevent.socket import socket

from scraperd.model.errors import Unreachable
from scraperd.model.lifecycle import Lifecycle
from scraperd.model.limits import MAX_REPLY_BYTES
from scraperd.protocol.engine_messages import HEARTBEAT_SECONDS, EngineReply, Plan, Report, ToEngine, ToSupervisor
from scraperd.protocol.frames import FrameStream
from scraperd.protocol.views import BrowserView
from scraperd.supervisor.fleet.spawn import SpawnedEngine
from scraperd.supervisor.fleet.threads import ThreadAccount

EngineState = Literal["fresh", "working", "retiring", "dead", "abandoned", "discarded"]
EngineEvent = Literal["work", "retire", "abandon", "die"]
TRANSITIONS: dict[EngineState, dict[EngineEvent, EngineState]] = {
    # It has reported no outcome yet. It is not retired for its size, since a new engine would be just as large.
    "fresh": {"work": "working", "abandon": "abandoned", "die": "dead"},
    "working": {"work": "working", "retire": "retiring", "abandon": "abandoned", "die": "dead"},
    # It has grown too large. It finishes what it has in flight, and is given no more.
    "retiring": {"work": "retiring", "abandon": "abandoned", "die": "dead"},
    "dead": {},
    # The fleet has dropped it, as after a lost lease. Its outcomes are ignored, even after its death.
    "abandoned": {"die": "discarded"},
    "discarded": {},
}

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(ToSupervisor).decode


class CpuSample(NamedTuple):
    """What the kernel reports about an engine's process at one moment."""

    status: str  # of its main thread
    cpu: float  # seconds so far


class HangDetector:
    """Counts how long an engine has been silent, leaving out the time in which it was waiting for a core.

    Time counts if the engine spends it computing, as in an endless loop, or sleeping, as when it is blocked. On an
    overloaded machine an engine may do neither, and killing it would not help.
    """

    def __init__(self) -> None:
        self._own_seconds = 0.0
        self._not_running_seconds = 0.0  # tells a stopped process from one that a CPU limiter stops and continues
        self._cpu: float | None = None

    @property
    def seconds(self) -> float:
        return max(self._own_seconds, self._not_running_seconds)

    @property
    def is_suspect(self) -> bool:
        """Whether a heartbeat is overdue. Until then, sampling the process is not worth its cost."""
        return self.seconds >= 1.5 * HEARTBEAT_SECONDS

    def add_silence(self, elapsed: float, sample: CpuSample | None) -> None:
        """Counts `elapsed` more seconds without a message. If there is no sample, all of that time counts."""
        self._not_running_seconds += elapsed
        if sample is None:
            self._own_seconds += elapsed
            return
        used = 0.0 if self._cpu is None else sample.cpu - self._cpu
        self._cpu = sample.cpu
        if used or sample.status == psutil.STATUS_RUNNING:
            self._not_running_seconds = 0.0
        is_held_back = sample.status in (psutil.STATUS_RUNNING, psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
        self._own_seconds += min(used, elapsed) if is_held_back else elapsed


class EngineProcess:
    """Exchanges messages with one engine, and keeps its latest plan, report and resource use."""

    def __init__(self, spawned: SpawnedEngine) -> None:
        self._process, self._socket = spawned.process, socket(fileno=spawned.socket_fd)
        self.pid = self._process.pid
        self.started_at = monotonic()
        self.lifecycle: Lifecycle[EngineState, EngineEvent] = Lifecycle(TRANSITIONS, "fresh")
        self.cause = ""  # why we ended it
        self._hang_detector = HangDetector()
        self.report: Report | None = None
        self.plan: Plan | None = None
        self.shares = ThreadAccount()
        self.rss, self.cpu_percent = 0, 0.0
        self._frames = FrameStream(self._socket, MAX_REPLY_BYTES)
        self._payloads: Queue[bytes] = Queue()  # an engine that stops reading is killed within seconds
        self._writer = gevent.spawn(self._write)
        self._serials = count(1)
        self._replies: dict[int, AsyncResult[EngineReply | None]] = {}

    @property
    def is_gone(self) -> bool:
        return self.lifecycle.state in ("dead", "discarded")

    @property
    def is_abandoned(self) -> bool:
        return self.lifecycle.state in ("abandoned", "discarded")

    @property
    def browser(self) -> BrowserView | None:
        return self.report.browser if self.report else None

    @property
    def has_applied_plan(self) -> bool:
        """Whether the engine has reported that its latest plan is in force. It is also true of a dead engine."""
        return self.is_gone or self.plan is None or (self.report is not None and self.report.plan == self.plan.serial)

    @property
    def is_drained(self) -> bool:
        """Whether the engine has finished and reported all requests on shards that its plan no longer includes."""
        return self.is_gone or self.report is None or (self.has_applied_plan and not self.report.unplanned_requests)

    def send(self, message: ToEngine) -> None:
        """Queues a message for the engine without blocking. A message to a dead engine is dropped."""
        if not self.is_gone:
            self._payloads.put(_encode(message))

    def send_plan(self, plan: Plan) -> None:
        """Sends the plan under a new serial number, unless it equals the previous one."""
        plan.serial = self.plan.serial if self.plan else 0
        if plan != self.plan:
            plan.serial += 1
            self.send(plan_delta(plan, self.plan))
            self.plan = plan

    def ask(self, make_request: Callable[[int], ToEngine], seconds: float) -> EngineReply | None:
        """Sends a request to the engine, and returns the reply, or None if none comes in time.

        `make_request` builds the request from a serial number.
        """
        serial = next(self._serials)
        self._replies[serial] = AsyncResult()
        try:
            self.send(make_request(serial))
            return self._replies[serial].wait(seconds)
        finally:
            del self._replies[serial]

    def messages(self) -> Iterator[ToSupervisor]:
        """Yields the engine's messages until its socket closes. Replies go to the waiting `ask` call instead."""
        with suppress(EOFError, OSError, Unreachable):
            while True:
                message = _decode(self._frames.receive())
                self._hang_detector = HangDetector()
                if not isinstance(message, EngineReply):
                    yield message
                elif waiting := self._replies.get(message.serial):
                    waiting.set(message)

    @cached_property
    def _stats(self) -> psutil.Process:
        """The psutil handle of the process.

        It is created on first use, since that reads /proc and fails if descriptors are short.
        """
        return psutil.Process(self.pid)

    @property
    def silent_seconds(self) -> float:
        return self._hang_detector.seconds

    def count_silence(self, elapsed: float) -> None:
        self._hang_detector.add_silence(elapsed, self._sample_cpu() if self._hang_detector.is_suspect else None)

    def _sample_cpu(self) -> CpuSample | None:
        with suppress(psutil.Error, OSError), self._stats.oneshot():
            times = self._stats.cpu_times()
            return CpuSample(self._stats.status(), times.user + times.system)
        return None

    def measure(self) -> None:
        """Updates `rss` and `cpu_percent`. If the process cannot be read, they keep their values."""
        with suppress(psutil.Error, OSError), self._stats.oneshot():
            self.rss, self.cpu_percent = self._stats.memory_info().rss, self._stats.cpu_percent()

    def kill(self, cause: str) -> None:
        self.cause = self.cause or cause
        self._process.kill()

    def reap(self) -> int:
        """Kills the process, and returns its exit status once it is dead and so has no request open."""
        self._process.kill()
        while (status := self._process.poll()) is None:
            gevent.sleep(0.005)
        self.lifecycle.on("die")
        self._writer.kill()
        self._socket.close()
        for waiting in self._replies.values():
            waiting.set(None)
        return status

    def _write(self) -> None:
        with suppress(OSError):
            while True:
                self._frames.send(self._payloads.get())


def plan_delta(plan: Plan, before: Plan | None) -> Plan:
    """Returns the plan with its unchanged tasks listed only by id, so that a plan with many tasks stays small."""
    known = {task.id: task for task in before.tasks} if before else {}
    kept = {task.id for task in plan.tasks if known.get(task.id) == task}
    return msgspec.structs.replace(plan, tasks=[task for task in plan.tasks if task.id not in kept], kept=kept)
