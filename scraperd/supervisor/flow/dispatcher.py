"""Answers what the engines say: feeds them URLs and kept pages, and passes their reports on."""

from collections.abc import Callable
from time import monotonic

import gevent

from scraperd.model.errors import Unavailable
from scraperd.protocol import engine_messages
from scraperd.store import frontier, lookups
from scraperd.store.base import Store
from scraperd.supervisor.fleet.engine_process import EngineProcess
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.fleet.gauges import Gauges
from scraperd.supervisor.fleet.grants import regrant
from scraperd.supervisor.flow.planner import Planner
from scraperd.supervisor.flow.recorder import Recorder
from scraperd.supervisor.flow.watches import Watches
from scraperd.supervisor.halts import RETRY_SECONDS, Halts


class Dispatcher:
    def __init__(
        self,
        store: Store,
        halts: Halts,
        fleet: Fleet,
        gauges: Gauges,
        recorder: Recorder,
        watches: Watches,
        planner: Planner,
        spawn: Callable[..., object],
    ) -> None:
        self._store = store
        self._halts = halts
        self._fleet = fleet
        self._gauges = gauges
        self._recorder = recorder
        self._watches = watches
        self._planner = planner
        self._spawn = spawn
        self._feed_pause = 0.0

    def hear(self, engine: EngineProcess, message: engine_messages.ToSupervisor) -> None:
        if isinstance(message, engine_messages.Report):
            self._take_report(engine, message)
        elif isinstance(message, engine_messages.UrlRequest):
            self._spawn(self._feed, engine, message)
        elif isinstance(message, engine_messages.LookupRequest):
            self._spawn(self._look_up, engine, message)

    def mourn(self, engine: EngineProcess, suspect: engine_messages.PendingKey | None) -> engine_messages.Takeover:
        """Returns what the engine may have left owing, once its outcomes are on disk."""
        text = f"engine {engine.pid} {engine.cause}, and is replaced"
        self._recorder.note(
            happenings=[engine_messages.TaskEvent(task.id, "engine", text) for task in self._planner.snapshot.tasks]
        )
        if suspect:
            self._recorder.add(engine, [engine_messages.ParserCrash(suspect)])
        self._recorder.flush(seconds=5)  # or its successor would fetch those URLs again
        return self._planner.takeover()

    def _take_report(self, engine: EngineProcess, report: engine_messages.Report) -> None:
        self._watches.observe(report.loads)
        certain = self._watches.take_doubtful(engine, report.outcomes)
        self._recorder.note(report.notes, report.happenings)
        self._recorder.reject(report.rejections)
        engine.shares.loads |= {task: load for task, load in report.loads.items() if task in self._planner.assigned}
        # An engine with nothing else in hand may have just finished a task that someone is waiting for.
        is_idle = not any(load.running or load.waiting for load in engine.shares.loads.values())
        self._recorder.add(engine, certain, urgent=is_idle)
        engines = self._fleet.engines
        self._gauges.count(report.loads, engines)
        regrant(engines, self._gauges.threads({*report.loads, *engine.shares.unsettled}), monotonic())

    def _feed(self, engine: EngineProcess, want: engine_messages.UrlRequest) -> None:
        try:
            feed = self._store.read(frontier.read_pending, want)
        except Unavailable as error:
            self._halts.set("feed", str(error))
            self._feed_pause = min(max(2 * self._feed_pause, RETRY_SECONDS), 30)  # a damaged store fails every time
            gevent.sleep(self._feed_pause)
            self._halts.set("feed", None)
            feed = engine_messages.UrlBatch([], [], is_read=False)
        else:
            self._feed_pause = 0.0
        engine.send(feed)

    def _look_up(self, engine: EngineProcess, message: engine_messages.LookupRequest) -> None:
        try:
            engine.send(engine_messages.LookupReply(self._store.read(lookups.answer, message.questions)))
        except Unavailable:
            engine.send(engine_messages.LookupReply([]))
