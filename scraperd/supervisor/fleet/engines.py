"""Keeps the engines running: divides the shards among them, and replaces any that dies, freezes or grows too large."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from time import monotonic
from typing import Protocol

import gevent

from scraperd.model.text import format_size
from scraperd.model.urls import shard_of
from scraperd.protocol import engine_messages
from scraperd.protocol.parse_marker import ParseMarker
from scraperd.supervisor.config import ConfigFile
from scraperd.supervisor.fleet.engine_process import EngineProcess
from scraperd.supervisor.fleet.spawn import SpawnedEngine, spawn_engine
from scraperd.supervisor.greenlets import Broadcast
from scraperd.system.log import logger

CRASHES_IN_A_LOOP = 3
STABLE_SECONDS = 60.0  # an engine that ran this long before it crashed was not in a loop
MIN_RECOVERY_SECONDS = 10.0  # longer than the longest pause before a restart
WATCH_SECONDS = 0.25
START_SECONDS = 30.0  # for a new engine's first heartbeat
RETIREMENT_GRACE = 10.0
_MIN_UPTIME_SECONDS = 3.0


class CrashLoopDetector:
    """Follows the crashes of the engines that replace one another on the same shards.

    Three crashes in a row, each within a minute of the engine's start, are a loop. The loop is over once there has been
    no crash for ten seconds plus twice as long as the longest-lived of those engines ran.
    """

    def __init__(self) -> None:
        self._lifetimes: deque[float] = deque(maxlen=CRASHES_IN_A_LOOP)
        self._last_crash_at = 0.0
        self._last_cause = ""

    def record_crash(self, started_at: float, now: float, cause: str) -> None:
        if now - started_at < STABLE_SECONDS:
            self._lifetimes.append(now - started_at)
        else:
            self._lifetimes.clear()
        self._last_crash_at, self._last_cause = now, cause

    def problem(self, now: float) -> str | None:
        """Returns a description of the crash loop for users, or None if there is no loop."""
        if len(self._lifetimes) < CRASHES_IN_A_LOOP:
            return None
        if now - self._last_crash_at > MIN_RECOVERY_SECONDS + 2 * max(self._lifetimes):
            return None
        return f"an engine is in a crash loop (the last one {self._last_cause}; see the daemon's log)"


class EngineListener(Protocol):
    """Receives the engines' messages and hears of their deaths. The dispatcher implements it."""

    def on_message(self, engine: EngineProcess, message: engine_messages.ToSupervisor) -> None: ...
    def on_engine_exit(
        self, engine: EngineProcess, suspect: engine_messages.PendingKey | None
    ) -> engine_messages.Takeover: ...


@dataclass(eq=False)
class EngineSlot:
    """A place for one engine, with the shards and the crash history that pass from each process to its replacement.

    Its engine is restarted for as long as it is in `Fleet.engine_slots`.
    """

    parse_marker: ParseMarker
    shards: dict[int, engine_messages.Takeover] = field(default_factory=dict)
    engine: EngineProcess | None = None
    crashes: CrashLoopDetector = field(default_factory=CrashLoopDetector)


class Fleet:
    """All of this node's engines. It starts and watches them, and sends each one its plan."""

    listener: EngineListener  # set before the first engine starts; it needs the fleet, so it is built later

    def __init__(self, file: ConfigFile, spawn: Callable[..., object], first_engine: SpawnedEngine | None) -> None:
        self.engine_slots: list[EngineSlot] = []
        self.replaced = 0
        self.reported = Broadcast()
        self._file, self._spawn = file, spawn
        self._first_engine = first_engine  # already running, until `start_engines` gives it a slot
        self._tasks: list[engine_messages.Assignment] = []
        self._lease = engine_messages.Lease(-math.inf)
        self._grace = 0.0

    @property
    def engines(self) -> list[EngineProcess]:
        """The engine processes that are alive."""
        return [
            engine_slot.engine
            for engine_slot in self.engine_slots
            if engine_slot.engine and not engine_slot.engine.is_gone
        ]

    @property
    def shards(self) -> set[int]:
        return {shard for engine_slot in self.engine_slots for shard in engine_slot.shards}

    @property
    def crash_loop(self) -> str | None:
        """A description of the problem while any engine crashes again and again, and otherwise None."""
        return next(filter(None, (engine_slot.crashes.problem(monotonic()) for engine_slot in self.engine_slots)), None)

    # Messages to the engines

    def assign(self, tasks: list[engine_messages.Assignment]) -> None:
        """Sets the tasks that the engines work on, and sends them new plans."""
        self._tasks = tasks
        self._send_plans()

    def extend_lease(self, until: float) -> None:
        self._lease = engine_messages.Lease(until)
        for engine in self.engines:
            engine.send(self._lease)

    def notify_new_urls(self, task: int, hosts: Iterable[int] | None) -> None:
        """Tells the engines that own these hosts that the task has new URLs there.

        If `hosts` is None, all engines are told.
        """
        by_shard = defaultdict(list)
        for host in hosts or ():
            by_shard[shard_of(host)].append(host)
        for engine_slot in self.engine_slots:
            theirs = [host for shard in by_shard.keys() & engine_slot.shards for host in by_shard[shard]]
            if engine_slot.engine and (theirs or hosts is None):
                engine_slot.engine.send(engine_messages.NewUrlsNotice(task, theirs or None))

    def _send_plans(self) -> None:
        """Sends each engine its plan, if that has changed. An engine that is retiring gets no shards."""
        config = self._file.config
        for engine_slot in self.engine_slots:
            if engine_slot.engine:
                is_retiring = engine_slot.engine.lifecycle.state == "retiring"
                shards = {} if is_retiring else dict(engine_slot.shards)
                grace = min(RETIREMENT_GRACE, self._grace or math.inf) if is_retiring else self._grace
                engine_slot.engine.send_plan(
                    engine_messages.Plan(
                        0,
                        self._tasks,
                        shards,
                        grace,
                        config.hosts,
                        config.network,
                        config.host_down_after,
                        config.max_engine_memory,
                        config.browser,
                    )
                )

    def wait_for_plans(self) -> None:
        """Waits until every engine has applied the plan that it was last sent, or has died."""
        serials = {engine: engine.plan.serial for engine in self.engines if engine.plan}
        self.reported.wait_until(
            lambda: all(e.is_gone or (e.report and e.report.plan >= serial) for e, serial in serials.items())
        )

    # Shards

    def add_shards(self, shards: Collection[int], takeover: engine_messages.Takeover) -> None:
        """Divides new shards evenly among the engines. Each gets consecutive shards, which it can scan as one range."""
        fair = math.ceil((len(self.shards) + len(shards)) / len(self.engine_slots))
        left = sorted(shards, reverse=True)
        for engine_slot in sorted(self.engine_slots, key=lambda engine_slot: len(engine_slot.shards)):
            while left and len(engine_slot.shards) < fair:
                engine_slot.shards[left.pop()] = takeover
        self._send_plans()

    def release_shards(self, count: int, grace: float) -> set[int]:
        """Takes `count` shards from the engines, and returns them once no request is in flight on them.

        Requests that take more than `grace` seconds to finish are cancelled.
        """
        given = set()
        for _ in range(count):
            engine_slot = max(self.engine_slots, key=lambda engine_slot: len(engine_slot.shards))
            given.add(shard := max(engine_slot.shards))
            del engine_slot.shards[shard]
        self._grace = grace
        self._send_plans()
        self.reported.wait_until(lambda: all(engine.is_drained for engine in self.engines))
        self._grace = 0.0
        return given

    # Processes

    def start_engines(self, count: int) -> None:
        running = [self._first_engine, *[None] * (count - 1)]
        self.engine_slots = [EngineSlot(ParseMarker(spawned.marker_fd if spawned else None)) for spawned in running]
        self._first_engine = None
        for engine_slot, spawned in zip(self.engine_slots, running, strict=True):
            self._spawn(self._keep_engine_running, engine_slot, spawned)

    def kill_engines(self) -> None:
        """Kills every engine at once, without replacing it. Anything that they still report is ignored."""
        engines, self.engine_slots = self.engines, []
        for engine in engines:
            engine.lifecycle.on("abandon")
        for engine in engines:  # in a second loop, since a kill lets other greenlets run
            engine.kill("closed")
        self.reported.wait_until(lambda: all(engine.is_gone for engine in engines), seconds=5)

    def _keep_engine_running(self, engine_slot: EngineSlot, spawned: SpawnedEngine | None) -> None:
        """Starts an engine, unless one has been `spawned` already, and a new one whenever it exits.

        The pause between them grows while they die early.
        """
        pause = 0.0
        while engine_slot in self.engine_slots:
            started = monotonic()
            try:
                engine_slot.engine = EngineProcess(spawned or spawn_engine(engine_slot.parse_marker.fd))
            except OSError as error:
                logger.error("cannot start an engine: %s", error)
                engine_slot.crashes.record_crash(started, monotonic(), f"could not start: {error}")
            else:
                self._serve_until_exit(engine_slot, engine_slot.engine)
            spawned = None
            pause = min(pause * 2 or 0.05, 5.0) if monotonic() - started < _MIN_UPTIME_SECONDS else 0.0
            gevent.sleep(pause)
        engine_slot.parse_marker.close()

    def _serve_until_exit(self, engine_slot: EngineSlot, engine: EngineProcess) -> None:
        """Passes an engine's messages to the listener until it exits, and then prepares its shards for the next."""
        if engine_slot not in self.engine_slots:  # kill_engines() ran while the process started
            engine.kill("closed")
        engine.send(self._lease)
        self._send_plans()
        for message in engine.messages():
            if engine_slot in self.engine_slots:
                if isinstance(message, engine_messages.Report):
                    engine.report = message
                    if message.outcomes:
                        engine.lifecycle.on("work")
                self.listener.on_message(engine, message)
                self.reported.notify_all()
        was_retiring = engine.lifecycle.state == "retiring"
        status = engine.reap()
        self.reported.notify_all()
        if engine_slot in self.engine_slots:
            self.replaced += 1
            how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            engine.cause = engine.cause or how
            logger.warning("engine %d %s; starting another", engine.pid, engine.cause)
            suspect = engine_slot.parse_marker.take()
            # A page that kills the parser soon fails for good, and a retirement is planned. Neither is a loop.
            if not (was_retiring or suspect):
                engine_slot.crashes.record_crash(engine.started_at, monotonic(), engine.cause)
            takeover = self.listener.on_engine_exit(engine, suspect)
            engine_slot.shards = dict.fromkeys(engine_slot.shards, takeover)

    def watch_forever(self) -> None:
        """Kills any engine whose heartbeat has stopped, and checks the engines' memory about once a second."""
        measured_at = 0.0
        while True:
            before = monotonic()
            gevent.sleep(WATCH_SECONDS)
            # If this process stood still, that says nothing about the engines.
            elapsed = min(monotonic() - before, 2 * WATCH_SECONDS)
            for engine in self.engines:
                engine.count_silence(elapsed)
                if engine.silent_seconds > (engine_messages.HEARTBEAT_LIMIT if engine.report else START_SECONDS):
                    engine.kill(f"was silent for {engine.silent_seconds:.0f} s and was killed")
            if before - measured_at >= 0.9:
                measured_at = before
                self._check_memory()

    def _check_memory(self) -> None:
        """Retires any engine that has grown past `max_engine_memory`. It finishes its requests, and is replaced."""
        limit = self._file.config.max_engine_memory
        for engine in self.engines:
            engine.measure()
            has_grown = engine.rss > limit and engine.lifecycle.state == "working"
            if has_grown and monotonic() - engine.started_at > _MIN_UPTIME_SECONDS:
                engine.lifecycle.on("retire")
                self._send_plans()
                self._spawn(self._retire, engine, f"grew to {format_size(engine.rss)}, past max_engine_memory")

    def _retire(self, engine: EngineProcess, cause: str) -> None:
        self.reported.wait_until(lambda: engine.is_drained)
        engine.kill(f"{cause}, and was drained")
