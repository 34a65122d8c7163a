"""Handles the messages that the engines send to the supervisor."""

from collections.abc import Callable
from time import monotonic

import gevent

from scraperd.model.errors import Unavailable
from scraperd.protocol import engine_messages
from scraperd.store import bodies, frontier, lookups
from scraperd.store.base import Store
from scraperd.supervisor.fleet.engine_process import EngineProcess
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.fleet.progress import ProgressTracker
from scraperd.supervisor.fleet.threads import rebalance_threads
from scraperd.supervisor.halts import RETRY_SECONDS, Halts
from scraperd.supervisor.outage import OutageMonitor
from scraperd.supervisor.planner import Planner
from scraperd.supervisor.recorder import Recorder


class Dispatcher:
    """Answers the engines' requests from the store, and passes their reports on to the recorder and other parts."""

    def __init__(
        self,
        store: Store,
        halts: Halts,
        fleet: Fleet,
        progress: ProgressTracker,
        recorder: Recorder,
        outages: OutageMonitor,
        planner: Planner,
        spawn: Callable[..., object],
    ) -> None:
        self._store = store
        self._halts = halts
        self._fleet = fleet
        self._progress = progress
        self._recorder = recorder
        self._outages = outages
        self._planner = planner
        self._spawn = spawn
        self._read_backoff = 0.0

    def on_message(self, engine: EngineProcess, message: engine_messages.ToSupervisor) -> None:
        """Handles one message. Each use of the store gets its own greenlet, so that it delays no heartbeat."""
        if isinstance(message, engine_messages.Report):
            self._handle_report(engine, message)
        elif isinstance(message, engine_messages.UrlRequest):
            self._spawn(self._send_urls, engine, message)
        elif isinstance(message, engine_messages.LookupRequest):
            self._spawn(self._answer_lookups, engine, message)
        elif isinstance(message, engine_messages.StoreChunk):
            self._spawn(self._store_chunk, engine, message)

    def on_engine_exit(
        self, engine: EngineProcess, suspect: engine_messages.PendingKey | None
    ) -> engine_messages.Takeover:
        """Logs an engine's death in each task's log, and commits the outcomes that it had reported.

        `suspect` is the page that it was parsing, if any, which is charged with the crash. Returns the delays that the
        next engine must assume are still running.
        """
        text = f"engine {engine.pid} {engine.cause}, and is replaced"
        self._recorder.add_events(
            events=[engine_messages.TaskEvent(task.id, "engine", text) for task in self._planner.snapshot.tasks]
        )
        if suspect:
            self._recorder.add(engine, [engine_messages.ParserCrash(suspect)])
        self._recorder.flush(seconds=5)  # or its successor would fetch those URLs again
        return self._planner.takeover()

    def _handle_report(self, engine: EngineProcess, report: engine_messages.Report) -> None:
        """Passes a report's outcomes to the recorder, and rebalances the threads.

        Failures that a network outage may explain are held back.
        """
        self._outages.observe(report.loads)
        certain = self._outages.hold_suspect_failures(engine, report.outcomes)
        self._recorder.add_events(report.host_states, report.events)
        self._recorder.reject(report.rejections)
        engine.shares.loads |= {task: load for task, load in report.loads.items() if task in self._planner.assigned}
        # An engine with nothing else in hand may have just finished a task that someone is waiting for.
        is_idle = not any(load.running or load.waiting for load in engine.shares.loads.values())
        self._recorder.add(engine, certain, urgent=is_idle)
        engines = self._fleet.engines
        self._progress.record_loads(report.loads, engines)
        rebalance_threads(engines, self._progress.threads({*report.loads, *engine.shares.unsettled}), monotonic())

    def _send_urls(self, engine: EngineProcess, request: engine_messages.UrlRequest) -> None:
        """Reads the pending URLs that an engine asked for, and sends them.

        If the store cannot be read, work is halted for a growing pause, and the engine is then told to ask again.
        """
        try:
            batch = self._store.read(frontier.read_pending, request)
        except Unavailable as error:
            self._halts.set("read_urls", str(error))
            self._read_backoff = min(max(2 * self._read_backoff, RETRY_SECONDS), 30)  # a damaged store fails every time
            gevent.sleep(self._read_backoff)
            self._halts.set("read_urls", None)
            batch = engine_messages.UrlBatch([], [], is_read=False)
        else:
            self._read_backoff = 0.0
        engine.send(batch)

    def _answer_lookups(self, engine: EngineProcess, message: engine_messages.LookupRequest) -> None:
        try:
            engine.send(engine_messages.LookupReply(self._store.read(lookups.answer, message.lookups)))
        except Unavailable:
            engine.send(engine_messages.LookupReply([]))

    def _store_chunk(self, engine: EngineProcess, chunk: engine_messages.StoreChunk) -> None:
        """Stores a chunk of a large body, unless the disk is nearly full, and tells the engine whether it was."""
        try:
            is_stored = not self._halts.low_disk and self._store.write(bodies.add_chunk, chunk)
        except Unavailable:
            is_stored = False
        engine.send(engine_messages.ChunkReply(chunk.body, is_stored))
