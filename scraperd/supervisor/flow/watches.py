"""Keeps an outage watch for each task that holds a slot, and does what the watches decide."""

from collections.abc import Callable, Mapping, Sequence
from time import monotonic

import gevent

from scraperd.model.task import Task
from scraperd.protocol.engine_messages import Canary, Defer, Outcome, Probe, ProbeResult, Record, TaskEvent, TaskLoad
from scraperd.supervisor.configuration import ConfigFile
from scraperd.supervisor.fleet.engine_process import EngineProcess
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.flow.outage import Effects, OutageWatch, Question, State, Verdict
from scraperd.supervisor.flow.recorder import Recorder
from scraperd.system.log import logger

TICK_SECONDS = 0.1
PROBE_SECONDS = 12.0
GATHER_PER_TASK = 0.0002


class Watches:
    def __init__(self, file: ConfigFile, fleet: Fleet, recorder: Recorder, spawn: Callable[..., object]) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._file, self._fleet, self._recorder, self._spawn = file, fleet, recorder, spawn
        self._labels: dict[int, str] = {}
        self._watches: dict[int, OutageWatch[EngineProcess]] = {}
        self._attended: set[OutageWatch[EngineProcess]] = set()  # those that have a greenlet
        self._has_turned = False

    def state(self, task: int) -> State:
        return self._watches[task].state

    def follow(self, tasks: Sequence[Task]) -> None:
        """Takes the tasks that hold a slot, as they are in the store now."""
        self._labels = {task.id: task.label for task in tasks}
        for gone in self._watches.keys() - self._labels.keys():
            self._carry_out(gone, self._watches.pop(gone).leave())
        for task in tasks:
            if task.id not in self._watches:
                self._watches[task.id] = OutageWatch(Canary(*stored) for stored in task.witnesses)

    def observe(self, loads: Mapping[int, TaskLoad]) -> None:
        for task, load in loads.items():
            if (watch := self._watches.get(task)) and (witnesses := watch.observe(load, monotonic())):
                self._recorder.remember(task, witnesses)

    def take_doubtful(self, engine: EngineProcess, outcomes: Sequence[Record | Defer]) -> list[Outcome]:
        """Those that the network may have caused reach the recorder from here. Returns the others."""
        certain: list[Outcome] = []
        for outcome in outcomes:
            task = outcome.place.task
            if outcome.doubt and (watch := self._watches.get(task)):
                self._carry_out(task, watch.judge(engine, outcome, monotonic()))
                if watch.state == "doubting" and watch not in self._attended:
                    self._attended.add(watch)
                    self._spawn(self._attend, task, watch)
            else:
                certain.append(outcome)
        return certain

    def _attend(self, task: int, watch: OutageWatch[EngineProcess]) -> None:
        while watch.state not in ("up", "left"):
            gevent.sleep(TICK_SECONDS)
            self._carry_out(task, watch.tick(monotonic()))
            if question := watch.question(monotonic()):
                reached = self._probe(question)
                patience = self._file.config.network_down_after
                self._carry_out(task, watch.answer(question, reached, monotonic(), patience))
        self._attended.remove(watch)

    def _probe(self, question: Question) -> ProbeResult | None:
        """None if no engine could look."""
        engine = min(self._fleet.engines, key=lambda engine: engine.silence, default=None)
        if engine is None:
            return None
        answer = engine.ask(lambda serial: Probe(serial, question.witnesses, question.doubt == "names"), PROBE_SECONDS)
        return answer.reached if answer else None

    def _carry_out(self, task: int, effects: Effects[EngineProcess]) -> None:
        for effect in effects:
            if isinstance(effect, Verdict):
                self._recorder.add(effect.sender, [effect.outcome], urgent=True)
                continue
            if effect.news:
                logger.warning("%s: %s", self._labels.get(task, f"task {task}"), effect.news)
                self._recorder.note(happenings=[TaskEvent(task, "engine", effect.news)])
            if not self._has_turned:
                self._has_turned = True
                self._spawn(self._announce)

    def _announce(self) -> None:
        """An outage turns all the watches at about the same time, and one new plan will do for many."""
        gevent.sleep(GATHER_PER_TASK * len(self._watches))
        self._has_turned = False
        self.on_change()
