"""Detects network outages, so that URLs do not use up their attempts while our own network is down.

A failure to reach a host is held back until there is evidence that the network worked after it. The evidence is an
answer from any host, or a connection to a canary, which is a host that has answered this task before. If the canaries
cannot be reached either, the task waits, and its failed URLs are queued again at no cost.

`OutageDetector` makes the decisions for one task, and does no I/O. `OutageMonitor` does the waiting and the probing.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Generic, Literal, TypeVar

import gevent

from scraperd.model.lifecycle import Lifecycle
from scraperd.model.task import Task
from scraperd.protocol.engine_messages import (
    Canary,
    Defer,
    Outcome,
    Probe,
    ProbeResult,
    Record,
    SuspectedCause,
    TaskEvent,
    TaskLoad,
)
from scraperd.supervisor.config import ConfigFile
from scraperd.supervisor.fleet.engine_process import EngineProcess
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.recorder import Recorder
from scraperd.system.log import logger

MAX_CANARIES = 8
SAVE_INTERVAL = 30.0
PROBE_INTERVAL = 1.0
MAX_PROBE_INTERVAL = 10.0
SAMPLE_INTERVAL, SAMPLE_SECONDS = 30.0, 2.0
TICK_SECONDS = 0.1
PROBE_SECONDS = 12.0
REPLAN_DELAY_PER_TASK = 0.0002


OutageState = Literal["up", "suspect", "down", "sampling", "left"]
OutageEvent = Literal["hold", "clear", "fail", "sample", "end_sample", "recover", "give_up", "leave"]
TRANSITIONS: dict[OutageState, dict[OutageEvent, OutageState]] = {
    "up": {"hold": "suspect", "leave": "left"},
    # Failures are held back, while the task works on.
    "suspect": {"hold": "suspect", "clear": "up", "fail": "down", "leave": "left"},
    # The task starts no request, and failures cost nothing.
    "down": {"sample": "sampling", "recover": "up", "give_up": "up", "leave": "left"},
    # Real URLs are tried for a moment, in case only the canaries are down.
    "sampling": {"end_sample": "down", "leave": "left"},
    # The task has given up its slot.
    "left": {},
}
OUTAGE_STATES: tuple[OutageState, ...] = ("down", "sampling")

Sender = TypeVar("Sender")


class CanarySet:
    """The few hosts that have answered a task most recently."""

    def __init__(self, stored: Iterable[Canary]) -> None:
        self._by_name = {canary.name: canary for canary in stored}
        self._save_at = 0.0

    @property
    def in_probe_order(self) -> list[Canary]:
        return list(self._by_name.values())

    def add(self, answered: Sequence[Canary], now: float) -> bool:
        """Adds hosts that have just answered, and drops the oldest. Returns whether the set should be stored now.

        It is stored so that a daemon that starts in the middle of an outage can still detect it.
        """
        is_new = len(self._by_name) < MAX_CANARIES and any(new.name not in self._by_name for new in answered)
        for canary in answered:
            self._by_name.pop(canary.name, None)
            self._by_name[canary.name] = canary
        while len(self._by_name) > MAX_CANARIES:
            del self._by_name[next(iter(self._by_name))]
        if is_new or (answered and now > self._save_at):
            self._save_at = now + SAVE_INTERVAL
            return True
        return False

    def move_to_back(self, canary: Canary) -> None:
        self._by_name[canary.name] = self._by_name.pop(canary.name, canary)

    def clear(self) -> None:
        self._by_name.clear()


def is_outage(result: ProbeResult, canaries: list[Canary]) -> bool:
    """Returns whether a probe's result shows that the network is down.

    One unreachable address is not enough, however many names it has, since that site alone may have gone away. A proxy
    that several canaries were reached through is an exception.
    """
    if result == "no_name":
        return sum(canary.looked_up for canary in canaries) > 1
    through_proxy = any(not canary.looked_up and canary.address != canary.name.strip("[]") for canary in canaries)
    if result == "no":
        return len({canary.address for canary in canaries}) > 1 or (through_proxy and len(canaries) > 1)
    return result == "no_route"


@dataclass(frozen=True)
class ReleasedOutcome(Generic[Sender]):
    """An outcome that may now be committed: the failure that the engine sent, or a `Defer` that costs no attempt."""

    sender: Sender
    outcome: Record | Defer


@dataclass(frozen=True)
class PlanChange:
    """Says that the task's outage state has changed, so that the engines need a new plan."""

    message: str = ""  # for the log


@dataclass(frozen=True)
class PlannedProbe:
    """A probe that is due: which canaries to try, and whether DNS is suspected too."""

    canaries: list[Canary]
    cause: SuspectedCause
    asked_at: float


Effects = list[ReleasedOutcome[Sender] | PlanChange]


class OutageDetector(Generic[Sender]):
    """Decides whether one task's connection failures on this node are the hosts' fault or the network's.

    Its methods are given the time, and return the effects that the caller must apply. `Sender` is whatever the caller
    uses to identify the engine that reported a failure.
    """

    def __init__(self, canaries: Iterable[Canary]) -> None:
        self._lifecycle: Lifecycle[OutageState, OutageEvent] = Lifecycle(TRANSITIONS, "up")
        self._canaries = CanarySet(canaries)
        self._worked_at: dict[SuspectedCause, float] = {"network": 0.0, "names": 0.0}
        self._held: list[tuple[float, Sender, Record | Defer]] = []
        self._requeue_until = self._probe_at = 0.0
        # These describe the latest outage.
        self._cause: SuspectedCause = "network"
        self._down_since = self._sampled_until = 0.0
        self._probe_interval = PROBE_INTERVAL

    @property
    def state(self) -> OutageState:
        return self._lifecycle.state

    def observe(self, load: TaskLoad, now: float) -> list[Canary] | None:
        """Notes from an engine's report when hosts last answered. Returns the canaries if they should be stored now."""
        self._note_evidence("network", load.answered_at)
        self._note_evidence("names", load.resolved_at)
        return self._canaries.in_probe_order if self._canaries.add(load.canaries, now) else None

    def on_failure(self, sender: Sender, outcome: Record | Defer, now: float) -> Effects[Sender]:
        """Handles a failure that the network may have caused, by holding it back, requeueing it or passing it on.

        Each failure is returned as a `ReleasedOutcome` exactly once, by this call or by a later one.
        """
        if self.state in OUTAGE_STATES or now < self._requeue_until:
            return [_requeued(sender, outcome)]
        if not self._canaries.in_probe_order:
            return [ReleasedOutcome(sender, outcome)]
        self._lifecycle.on("hold")
        self._held.append((now, sender, outcome))
        return []

    def tick(self, now: float) -> Effects[Sender]:
        """Releases the held failures that later answers have confirmed, and ends a sampling period whose time is up."""
        if self.state == "suspect":
            return self._release_confirmed()
        if self.state == "sampling" and now >= self._sampled_until:
            self._lifecycle.on("end_sample")
            return [PlanChange()]
        return []

    def due_probe(self, now: float) -> PlannedProbe | None:
        """Returns the probe to make now, or None if none is due."""
        if self.state not in ("suspect", "down") or now < self._probe_at:
            return None
        if self.state == "suspect":
            self._cause = (
                "names" if any(outcome.suspected_cause == "names" for *_, outcome in self._held) else "network"
            )
        return PlannedProbe(self._canaries.in_probe_order, self._cause, now)

    def on_probe_result(
        self, probe: PlannedProbe, result: ProbeResult | None, now: float, max_outage_seconds: float
    ) -> Effects[Sender]:
        """Takes the result of a probe, which is None if no engine could make it. An outage may begin or end here."""
        if self.state == "left":
            return []
        has_failed = result is not None and is_outage(result, probe.canaries)
        if result is not None:
            self._canaries.move_to_back(probe.canaries[0])
            if not has_failed:
                self._note_evidence("network", probe.asked_at)
                self._note_evidence(probe.cause, probe.asked_at)
        self._probe_at = now + PROBE_INTERVAL
        if self.state == "down":
            return self._review_outage(now, max_outage_seconds)
        if has_failed:
            return self._begin_outage(now) + self._review_outage(now, max_outage_seconds)
        return self._release_confirmed()

    def leave(self) -> Effects[Sender]:
        """Ends the detection when the task gives up its slot. Its held failures are queued again at no cost."""
        self._lifecycle.on("leave")
        return self._requeue_held()

    def _note_evidence(self, of: SuspectedCause, at: float) -> None:
        self._worked_at[of] = max(self._worked_at[of], at)

    def _release_confirmed(self) -> Effects[Sender]:
        """Releases each held failure as a real one, if the network is known to have worked since it happened."""
        held, self._held = self._held, []
        confirmed: Effects[Sender] = []
        for at, sender, outcome in held:
            if at <= self._worked_at[outcome.suspected_cause or "network"]:
                confirmed.append(ReleasedOutcome(sender, outcome))
            else:
                self._held.append((at, sender, outcome))
        if not self._held:
            self._lifecycle.on("clear")
        return confirmed

    def _requeue_held(self) -> Effects[Sender]:
        held, self._held = self._held, []
        return [_requeued(sender, outcome) for _, sender, outcome in held]

    def _begin_outage(self, now: float) -> Effects[Sender]:
        self._lifecycle.on("fail")
        self._down_since = self._sampled_until = now
        self._probe_interval = PROBE_INTERVAL
        message = "the network seems down, since hosts that answered cannot be reached; waiting for it"
        return [PlanChange(message), *self._requeue_held()]

    def _review_outage(self, now: float, max_outage_seconds: float) -> Effects[Sender]:
        """Ends the outage if the network has worked since it began, or if it has lasted too long.

        Otherwise it plans the next probe.
        """
        if self._worked_at[self._cause] >= self._down_since:
            self._lifecycle.on("recover")
            self._requeue_until = now + PROBE_INTERVAL  # for the requests that are still failing from before
            return [PlanChange("the network is back")]
        if now - self._down_since >= max_outage_seconds:
            self._lifecycle.on("give_up")
            self._canaries.clear()
            return [PlanChange("the network is still down after network_down_after; failures count again")]
        self._probe_at = now + self._probe_interval
        self._probe_interval = min(self._probe_interval * 1.25, MAX_PROBE_INTERVAL)
        if now - self._sampled_until > SAMPLE_INTERVAL:
            self._lifecycle.on("sample")
            self._sampled_until = now + SAMPLE_SECONDS
            self._probe_at += SAMPLE_SECONDS
            return [PlanChange()]
        return []


def _requeued(sender: Sender, outcome: Record | Defer) -> ReleasedOutcome[Sender]:
    """Replaces a failure with a `Defer` that leaves the URL pending and uses none of its attempts."""
    return ReleasedOutcome(sender, Defer(outcome.pending_key, outcome.pending_key.host, PROBE_INTERVAL))


class OutageMonitor:
    """Keeps an `OutageDetector` for each task that holds a slot.

    It makes the detectors' probes through an engine, and applies their effects.
    """

    def __init__(self, file: ConfigFile, fleet: Fleet, recorder: Recorder, spawn: Callable[..., object]) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._file, self._fleet, self._recorder, self._spawn = file, fleet, recorder, spawn
        self._labels: dict[int, str] = {}
        self._detectors: dict[int, OutageDetector[EngineProcess]] = {}
        self._running: set[OutageDetector[EngineProcess]] = set()  # the detectors that have a greenlet
        self._is_replan_due = False

    def state(self, task: int) -> OutageState:
        return self._detectors[task].state

    def is_in_outage(self, task: int) -> bool:
        """Returns whether the network seems down for the task, which need not hold a slot."""
        return task in self._detectors and self.state(task) in OUTAGE_STATES

    def update_tasks(self, tasks: Sequence[Task]) -> None:
        """Creates and drops detectors to match the tasks that hold a slot now."""
        self._labels = {task.id: task.label for task in tasks}
        for gone in self._detectors.keys() - self._labels.keys():
            self._apply(gone, self._detectors.pop(gone).leave())
        for task in tasks:
            if task.id not in self._detectors:
                self._detectors[task.id] = OutageDetector(Canary(*stored) for stored in task.canaries)

    def observe(self, loads: Mapping[int, TaskLoad]) -> None:
        for task, load in loads.items():
            if (detector := self._detectors.get(task)) and (canaries := detector.observe(load, monotonic())):
                self._recorder.save_canaries(task, canaries)

    def hold_suspect_failures(self, engine: EngineProcess, outcomes: Sequence[Record | Defer]) -> list[Outcome]:
        """Gives the detectors the failures that the network may have caused, and returns the other outcomes.

        The held ones are passed to the recorder when their detector releases them.
        """
        certain: list[Outcome] = []
        for outcome in outcomes:
            task = outcome.pending_key.task
            if outcome.suspected_cause and (detector := self._detectors.get(task)):
                self._apply(task, detector.on_failure(engine, outcome, monotonic()))
                if detector.state == "suspect" and detector not in self._running:
                    self._running.add(detector)
                    self._spawn(self._run_detector, task, detector)
            else:
                certain.append(outcome)
        return certain

    def _run_detector(self, task: int, detector: OutageDetector[EngineProcess]) -> None:
        """Drives a detector's timer and probes, in its own greenlet, until the network is up or the task has left."""
        while detector.state not in ("up", "left"):
            gevent.sleep(TICK_SECONDS)
            self._apply(task, detector.tick(monotonic()))
            if probe := detector.due_probe(monotonic()):
                result = self._probe(probe)
                max_outage_seconds = self._file.config.network_down_after
                self._apply(task, detector.on_probe_result(probe, result, monotonic(), max_outage_seconds))
        self._running.remove(detector)

    def _probe(self, probe: PlannedProbe) -> ProbeResult | None:
        """Asks the most responsive engine to connect to the canaries. Returns None if no engine answers."""
        engine = min(self._fleet.engines, key=lambda engine: engine.silent_seconds, default=None)
        if engine is None:
            return None
        answer = engine.ask(lambda serial: Probe(serial, probe.canaries, probe.cause == "names"), PROBE_SECONDS)
        return answer.reached if answer else None

    def _apply(self, task: int, effects: Effects[EngineProcess]) -> None:
        for effect in effects:
            if isinstance(effect, ReleasedOutcome):
                self._recorder.add(effect.sender, [effect.outcome], urgent=True)
                continue
            if effect.message:
                logger.warning("%s: %s", self._labels.get(task, f"task {task}"), effect.message)
                self._recorder.add_events(events=[TaskEvent(task, "engine", effect.message)])
            if not self._is_replan_due:
                self._is_replan_due = True
                self._spawn(self._replan_soon)

    def _replan_soon(self) -> None:
        """Asks for a new plan after a short wait.

        An outage hits all tasks at about the same time, so one plan serves many.
        """
        gevent.sleep(REPLAN_DELAY_PER_TASK * len(self._detectors))
        self._is_replan_due = False
        self.on_change()
