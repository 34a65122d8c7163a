"""Tells a dead host from a dead network, so that the network's failures cost no URL anything.

A failure to reach a host is held back until there is evidence that the network worked after it: another answer,
or a connection to a witness, which is a host that has answered this task before.
"""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

import gevent

from scraperd.model.task import Task
from scraperd.protocol.link import Defer, Doubt, Happening, Load, Probe, Reached, Record, Witness
from scraperd.supervisor.configuration import ConfigFile
from scraperd.supervisor.fleet.engine_process import EngineProcess
from scraperd.supervisor.flow.recorder import Recorder
from scraperd.system.log import logger

WITNESSES = 8
LOOK_SECONDS = 0.1
PROBE_GAP = 1.0
LONGEST_PROBE_GAP = 10.0
TRIAL_GAP, TRIAL_SECONDS = 30.0, 2.0  # real URLs are tried now and then, in case only the witnesses are dead
REMEMBER_GAP = 30.0


@dataclass
class Surroundings:
    file: ConfigFile
    recorder: Recorder
    engines: Callable[[], list[EngineProcess]]
    replan: Callable[[], None]
    spawn: Callable[..., object]


class OutageWatch:
    """For one task on this node."""

    def __init__(self, task: Task, around: Surroundings) -> None:
        self.task = task
        self.is_down = self.is_on_trial = self.has_left = False
        self._around = around
        self._witnesses = {stored[0]: Witness(*stored) for stored in task.witnesses}
        self._remember_at = 0.0
        self._worked_at: dict[Doubt, float] = {"network": 0.0, "names": 0.0}
        self._held: list[tuple[float, EngineProcess, Record | Defer]] = []
        self._excused_until = self._probe_at = 0.0
        self._is_judging = False

    def observe(self, load: Load) -> None:
        self._note_evidence("network", load.answered_at)
        self._note_evidence("names", load.resolved_at)
        is_new = len(self._witnesses) < WITNESSES and any(new.name not in self._witnesses for new in load.witnesses)
        for witness in load.witnesses:
            self._witnesses.pop(witness.name, None)
            self._witnesses[witness.name] = witness
        while len(self._witnesses) > WITNESSES:
            del self._witnesses[next(iter(self._witnesses))]
        if is_new or (load.witnesses and monotonic() > self._remember_at):  # for a start in the middle of an outage
            self._remember_at = monotonic() + REMEMBER_GAP
            self._around.recorder.remember(self.task.id, list(self._witnesses.values()))

    def _note_evidence(self, of: Doubt, at: float) -> None:
        self._worked_at[of] = max(self._worked_at[of], at)

    def judge(self, engine: EngineProcess, outcome: Record | Defer) -> None:
        """Passes a doubtful outcome on to the recorder, now or later, as it is or free of cost."""
        if self.is_down or monotonic() < self._excused_until:
            self._excuse(engine, outcome)
        elif not self._witnesses:
            self._around.recorder.add(engine, [outcome], urgent=True)
        else:
            self._held.append((monotonic(), engine, outcome))
            if not self._is_judging:
                self._is_judging = True
                self._around.spawn(self._judge_held)

    def _excuse(self, engine: EngineProcess, outcome: Record | Defer) -> None:
        self._around.recorder.add(engine, [Defer(outcome.place, outcome.place.host, PROBE_GAP)])

    def _judge_held(self) -> None:
        while self._held:
            gevent.sleep(LOOK_SECONDS)
            self._release_proven()
            if self._held and monotonic() >= self._probe_at:
                doubt: Doubt = "names" if any(outcome.doubt == "names" for *_, outcome in self._held) else "network"
                if self._probe(doubt) is False:
                    self._sit_out(doubt)
                self._probe_at = monotonic() + PROBE_GAP
                self._release_proven()
        self._is_judging = False

    def _release_proven(self) -> None:
        held, self._held = self._held, []
        for at, engine, outcome in held:
            if self.has_left:
                self._excuse(engine, outcome)
            elif at <= self._worked_at[outcome.doubt or "network"]:
                self._around.recorder.add(engine, [outcome], urgent=True)
            else:
                self._held.append((at, engine, outcome))

    def _probe(self, doubt: Doubt) -> bool | None:
        """Whether the network works, as far as can be told; None if no engine could look."""
        started, engines = monotonic(), self._around.engines()
        witnesses = list(self._witnesses.values())
        reached: Reached = "yes"
        if witnesses:
            engine = min(engines, key=lambda engine: engine.silence, default=None)
            if not (answer := engine and engine.ask(lambda serial: Probe(serial, witnesses, doubt == "names"), 12)):
                return None
            reached = answer.reached
            self._witnesses[witnesses[0].name] = self._witnesses.pop(witnesses[0].name, witnesses[0])  # next in turn
        if is_outage(reached, witnesses):
            return False
        self._note_evidence("network", started)
        self._note_evidence(doubt, started)
        return True

    def _sit_out(self, doubt: Doubt) -> None:
        since = trial_at = monotonic()
        self._announce(True, "the network seems down, since hosts that answered cannot be reached; waiting for it")
        for _, engine, outcome in self._held:
            self._excuse(engine, outcome)
        self._held, gap = [], PROBE_GAP
        while not self.has_left and self._worked_at[doubt] < since:
            if monotonic() - since > self._around.file.config.network_down_after:
                self._witnesses.clear()
                self._announce(False, "the network is still down after network_down_after; failures count again")
                return
            if monotonic() - trial_at > TRIAL_GAP:
                self._try_real_urls()
                trial_at = monotonic()
            gevent.sleep(gap)
            gap = min(gap * 1.25, LONGEST_PROBE_GAP)
            self._probe(doubt)
        self._excused_until = monotonic() + PROBE_GAP
        if not self.has_left:
            self._announce(False, "the network is back")

    def _try_real_urls(self) -> None:
        self.is_on_trial = True
        self._around.replan()
        gevent.sleep(TRIAL_SECONDS)
        self.is_on_trial = False
        self._around.replan()

    def _announce(self, is_down: bool, text: str) -> None:
        self.is_down = is_down
        logger.warning("%s: %s", self.task.label, text)
        self._around.recorder.note(happenings=[Happening(self.task.id, "engine", text)])
        self._around.replan()


def is_outage(reached: Reached, witnesses: list[Witness]) -> bool:
    """One site that has gone away, under however many names, is not the network."""
    if reached == "no_name":
        return sum(witness.looked_up for witness in witnesses) > 1
    through_proxy = any(not witness.looked_up and witness.address != witness.name.strip("[]") for witness in witnesses)
    if reached == "no":
        return len({witness.address for witness in witnesses}) > 1 or (through_proxy and len(witnesses) > 1)
    return reached == "no_route"
