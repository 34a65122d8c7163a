"""Keeps the engines running: deals out the shards, watches the heartbeats, and replaces what dies or freezes."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from time import monotonic
from typing import Protocol

import gevent

from scraperd.model.units import show_size
from scraperd.model.urls import shard_of
from scraperd.protocol import engine_messages
from scraperd.protocol.parse_marker import ParseMarker
from scraperd.supervisor.configuration import ConfigFile
from scraperd.supervisor.fleet.crash_loop import CrashLoopDetector
from scraperd.supervisor.fleet.engine_process import EngineProcess
from scraperd.supervisor.pacing import Bell
from scraperd.system.log import logger

WATCH_SECONDS = 0.25
START_SECONDS = 30.0  # for a new engine's first heartbeat
RETIREMENT_GRACE = 10.0
_YOUNG_SECONDS = 3.0


class Listener(Protocol):
    def hear(self, engine: EngineProcess, message: engine_messages.ToSupervisor) -> None: ...
    def mourn(self, engine: EngineProcess, suspect: engine_messages.PendingKey | None) -> engine_messages.Takeover: ...


@dataclass(eq=False)
class Seat:
    """An engine's shards, which outlast any one process. A seat is open as long as the fleet lists it."""

    shards: dict[int, engine_messages.Takeover] = field(default_factory=dict)
    note: ParseMarker = field(default_factory=ParseMarker)
    engine: EngineProcess | None = None
    crashes: CrashLoopDetector = field(default_factory=CrashLoopDetector)


class Fleet:
    listener: Listener  # set before the first seat opens; it needs the fleet, so it is built later

    def __init__(self, file: ConfigFile, spawn: Callable[..., object]) -> None:
        self.seats: list[Seat] = []
        self.replaced = 0
        self.reported = Bell()
        self._file, self._spawn = file, spawn
        self._tasks: list[engine_messages.Assignment] = []
        self._lease = engine_messages.Lease(-math.inf)
        self._grace = 0.0

    @property
    def engines(self) -> list[EngineProcess]:
        return [seat.engine for seat in self.seats if seat.engine and not seat.engine.is_gone]

    @property
    def shards(self) -> set[int]:
        return {shard for seat in self.seats for shard in seat.shards}

    @property
    def crash_loop(self) -> str | None:
        """A description of the problem while any engine crashes again and again, and otherwise None."""
        return next(filter(None, (seat.crashes.problem(monotonic()) for seat in self.seats)), None)

    # What engines are told

    def assign(self, tasks: list[engine_messages.Assignment]) -> None:
        self._tasks = tasks
        self._send_plans()

    def extend_lease(self, until: float) -> None:
        self._lease = engine_messages.Lease(until)
        for engine in self.engines:
            engine.send(self._lease)

    def nudge(self, task: int, hosts: Iterable[int] | None) -> None:
        by_shard = defaultdict(list)
        for host in hosts or ():
            by_shard[shard_of(host)].append(host)
        for seat in self.seats:
            theirs = [host for shard in by_shard.keys() & seat.shards for host in by_shard[shard]]
            if seat.engine and (theirs or hosts is None):
                seat.engine.send(engine_messages.NewUrlsNotice(task, theirs or None))

    def _send_plans(self) -> None:
        config = self._file.config
        for seat in self.seats:
            if seat.engine:
                is_retiring = seat.engine.life.state == "retiring"
                shards = {} if is_retiring else dict(seat.shards)
                grace = min(RETIREMENT_GRACE, self._grace or math.inf) if is_retiring else self._grace
                seat.engine.send_plan(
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

    def settle(self) -> None:
        """Returns once every engine has the present plan in force, or is gone."""
        serials = {engine: engine.plan.serial for engine in self.engines if engine.plan}
        self.reported.until(
            lambda: all(e.is_gone or (e.report and e.report.plan >= serial) for e, serial in serials.items())
        )

    # Shards

    def gain(self, shards: Collection[int], takeover: engine_messages.Takeover) -> None:
        """Each engine gets a run of neighbours, which it can scan as one range."""
        fair = math.ceil((len(self.shards) + len(shards)) / len(self.seats))
        left = sorted(shards, reverse=True)
        for seat in sorted(self.seats, key=lambda seat: len(seat.shards)):
            while left and len(seat.shards) < fair:
                seat.shards[left.pop()] = takeover
        self._send_plans()

    def give_up(self, count: int, grace: float) -> set[int]:
        """Returns that many shards once no request is in flight on them. Those that outlast `grace` are cancelled."""
        given = set()
        for _ in range(count):
            seat = max(self.seats, key=lambda seat: len(seat.shards))
            given.add(shard := max(seat.shards))
            del seat.shards[shard]
        self._grace = grace
        self._send_plans()
        self.reported.until(lambda: all(engine.is_drained for engine in self.engines))
        self._grace = 0.0
        return given

    # Processes

    def open_seats(self, count: int) -> None:
        self.seats = [Seat() for _ in range(count)]
        for seat in self.seats:
            self._spawn(self._keep_filled, seat)

    def close_seats(self) -> None:
        """Ends every engine at once."""
        engines, self.seats = self.engines, []
        for engine in engines:
            engine.life.on("disown")
        for engine in engines:  # apart, since a kill lets other greenlets run
            engine.kill("closed")
        self.reported.until(lambda: all(engine.is_gone for engine in engines), seconds=5)

    def _keep_filled(self, seat: Seat) -> None:
        pause = 0.0
        while seat in self.seats:
            started = monotonic()
            try:
                seat.engine = EngineProcess(seat.note)
            except OSError as error:
                logger.error("cannot start an engine: %s", error)
                seat.crashes.record_crash(started, monotonic(), f"could not start: {error}")
            else:
                self._see_through(seat, seat.engine)
            pause = min(pause * 2 or 0.05, 5.0) if monotonic() - started < _YOUNG_SECONDS else 0.0
            gevent.sleep(pause)
        seat.note.close()

    def _see_through(self, seat: Seat, engine: EngineProcess) -> None:
        if seat not in self.seats:  # it was closed while the process started
            engine.kill("closed")
        engine.send(self._lease)
        self._send_plans()
        for message in engine.messages():
            if seat in self.seats:
                if isinstance(message, engine_messages.Report):
                    engine.report = message
                    if message.outcomes:
                        engine.life.on("work")
                self.listener.hear(engine, message)
                self.reported.ring()
        was_retiring = engine.life.state == "retiring"
        status = engine.bury()
        self.reported.ring()
        if seat in self.seats:
            self.replaced += 1
            how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            engine.cause = engine.cause or how
            logger.warning("engine %d %s; starting another", engine.pid, engine.cause)
            suspect = seat.note.take()
            # A page that kills the parser soon fails for good, and a retirement is planned. Neither is a loop.
            if not (was_retiring or suspect):
                seat.crashes.record_crash(engine.started_at, monotonic(), engine.cause)
            owing = self.listener.mourn(engine, suspect)
            seat.shards = dict.fromkeys(seat.shards, owing)

    def watch_forever(self) -> None:
        """Does for engines what their managers do for fetchers."""
        measured_at = 0.0
        while True:
            before = monotonic()
            gevent.sleep(WATCH_SECONDS)
            # If this process stood still, that says nothing about the engines.
            elapsed = min(monotonic() - before, 2 * WATCH_SECONDS)
            for engine in self.engines:
                engine.count_silence(elapsed)
                if engine.silence > (engine_messages.HEARTBEAT_LIMIT if engine.report else START_SECONDS):
                    engine.kill(f"was silent for {engine.silence:.0f} s and was killed")
            if before - measured_at >= 0.9:
                measured_at = before
                self._check_memory()

    def _check_memory(self) -> None:
        limit = self._file.config.max_engine_memory
        for engine in self.engines:
            engine.measure()
            has_grown = engine.rss > limit and engine.life.state == "working"
            if has_grown and monotonic() - engine.started_at > _YOUNG_SECONDS:
                engine.life.on("retire")
                self._send_plans()
                self._spawn(self._retire, engine, f"grew to {show_size(engine.rss)}, past max_engine_memory")

    def _retire(self, engine: EngineProcess, cause: str) -> None:
        self.reported.until(lambda: engine.is_drained)
        engine.kill(f"{cause}, and was drained")
