"""One engine's process, and the supervisor's end of the link to it."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count
from time import monotonic
from typing import Literal

import gevent
import msgspec
import psutil
from gevent.event import AsyncResult
from gevent.queue import Queue
from gevent.socket import socketpair

from scraperd.model.errors import Unreachable
from scraperd.model.limits import MAX_REPLY_BYTES
from scraperd.model.states import Lifecycle
from scraperd.protocol.engine_messages import EngineReply, Plan, Report, ToEngine, ToSupervisor
from scraperd.protocol.frames import Frames
from scraperd.protocol.parse_marker import ParseMarker
from scraperd.protocol.views import BrowserView
from scraperd.supervisor.fleet.plans import as_change
from scraperd.supervisor.fleet.shares import Shares
from scraperd.supervisor.fleet.silence import Pulse, Silence

State = Literal["fresh", "working", "retiring", "dead", "disowned", "discarded"]
Event = Literal["work", "retire", "disown", "die"]
LIFE: dict[State, dict[Event, State]] = {
    # It has reported no outcome yet, so however large it is, another would do no better.
    "fresh": {"work": "working", "disown": "disowned", "die": "dead"},
    "working": {"work": "working", "retire": "retiring", "disown": "disowned", "die": "dead"},
    # It has grown too large. It finishes what it has in flight, and is given no more.
    "retiring": {"work": "retiring", "disown": "disowned", "die": "dead"},
    "dead": {},
    # Its seat was closed. What it did counts for nothing, before its death or after.
    "disowned": {"die": "discarded"},
    "discarded": {},
}

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(ToSupervisor).decode


class EngineProcess:
    def __init__(self, note: ParseMarker) -> None:
        self._socket, theirs = socketpair()
        with theirs:
            fds = (theirs.fileno(), note.fd)
            command = [sys.executable, "-P", "-m", "scraperd.engine", str(os.getpid()), *map(str, fds)]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=fds)
        self.pid = self._process.pid
        self.started_at = monotonic()
        self.life: Lifecycle[State, Event] = Lifecycle(LIFE, "fresh")
        self.cause = ""  # why we ended it
        self._silence = Silence()
        self.report: Report | None = None
        self.plan: Plan | None = None
        self.shares = Shares()
        self.rss, self.cpu_percent = 0, 0.0
        self._frames = Frames(self._socket, MAX_REPLY_BYTES)
        self._payloads: Queue[bytes] = Queue()  # an engine that stops reading is killed within seconds
        self._writer = gevent.spawn(self._write)
        self._serials = count(1)
        self._questions: dict[int, AsyncResult[EngineReply | None]] = {}

    @property
    def is_gone(self) -> bool:
        return self.life.state in ("dead", "discarded")

    @property
    def is_disowned(self) -> bool:
        return self.life.state in ("disowned", "discarded")

    @property
    def browser(self) -> BrowserView | None:
        return self.report.browser if self.report else None

    @property
    def is_settled(self) -> bool:
        """Whether the last plan is in force."""
        return self.is_gone or self.plan is None or (self.report is not None and self.report.plan == self.plan.serial)

    @property
    def is_drained(self) -> bool:
        """Whether all its requests are on the shards that it has now, and it has reported the others' outcomes."""
        return self.is_gone or self.report is None or (self.is_settled and not self.report.strays)

    def send(self, message: ToEngine) -> None:
        if not self.is_gone:
            self._payloads.put(_encode(message))

    def send_plan(self, plan: Plan) -> None:
        plan.serial = self.plan.serial if self.plan else 0
        if plan != self.plan:
            plan.serial += 1
            self.send(as_change(plan, self.plan))
            self.plan = plan

    def ask(self, question: Callable[[int], ToEngine], seconds: float) -> EngineReply | None:
        """None if it does not answer in time."""
        serial = next(self._serials)
        self._questions[serial] = AsyncResult()
        try:
            self.send(question(serial))
            return self._questions[serial].wait(seconds)
        finally:
            del self._questions[serial]

    def messages(self) -> Iterator[ToSupervisor]:
        """What it says, less the answers, until it is gone."""
        with suppress(EOFError, OSError, Unreachable):
            while True:
                message = _decode(self._frames.receive())
                self._silence = Silence()
                if not isinstance(message, EngineReply):
                    yield message
                elif waiting := self._questions.get(message.serial):
                    waiting.set(message)

    @cached_property
    def _gauge(self) -> psutil.Process:
        """Making it reads /proc, which fails while descriptors are short."""
        return psutil.Process(self.pid)

    @property
    def silence(self) -> float:
        return self._silence.seconds

    def count_silence(self, elapsed: float) -> None:
        self._silence.count(elapsed, self._pulse() if self._silence.is_suspect else None)

    def _pulse(self) -> Pulse | None:
        with suppress(psutil.Error, OSError), self._gauge.oneshot():
            times = self._gauge.cpu_times()
            return Pulse(self._gauge.status(), times.user + times.system)
        return None

    def measure(self) -> None:
        with suppress(psutil.Error, OSError), self._gauge.oneshot():
            self.rss, self.cpu_percent = self._gauge.memory_info().rss, self._gauge.cpu_percent()

    def kill(self, cause: str) -> None:
        self.cause = self.cause or cause
        self._process.kill()

    def bury(self) -> int:
        """Returns its exit status once it is dead, and so has no request open."""
        self._process.kill()
        while (status := self._process.poll()) is None:
            gevent.sleep(0.005)
        self.life.on("die")
        self._writer.kill()
        self._socket.close()
        for waiting in self._questions.values():
            waiting.set(None)
        return status

    def _write(self) -> None:
        with suppress(OSError):
            while True:
                self._frames.send(self._payloads.get())
