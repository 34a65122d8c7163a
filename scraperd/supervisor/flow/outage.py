"""Tells a dead host from a dead network, so that the network's failures cost no URL anything.

A failure to reach a host is held back until there is evidence that the network worked after it: another answer,
or a connection to a witness, which is a host that has answered this task before. This file only decides. It is told
the time, and `watches.py` does the waiting and the probing.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from scraperd.model.states import Lifecycle
from scraperd.protocol.engine_messages import Canary, Defer, ProbeResult, Record, SuspectedCause, TaskLoad
from scraperd.supervisor.flow.witnesses import Witnesses, is_outage

PROBE_GAP = 1.0
LONGEST_PROBE_GAP = 10.0
SAMPLE_GAP, SAMPLE_SECONDS = 30.0, 2.0

State = Literal["up", "doubting", "down", "sampling", "left"]
Event = Literal["hold", "clear", "fail", "sample", "rest", "recover", "give_up", "leave"]
LIFE: dict[State, dict[Event, State]] = {
    "up": {"hold": "doubting", "leave": "left"},
    # Failures are held back, while the task works on.
    "doubting": {"hold": "doubting", "clear": "up", "fail": "down", "leave": "left"},
    # The task starts no request, and failures cost nothing.
    "down": {"sample": "sampling", "recover": "up", "give_up": "up", "leave": "left"},
    # Real URLs are tried for a moment, in case only the witnesses are dead.
    "sampling": {"rest": "down", "leave": "left"},
    # The task has given up its slot.
    "left": {},
}
OUTAGE: tuple[State, ...] = ("down", "sampling")

Sender = TypeVar("Sender")


@dataclass(frozen=True)
class Verdict(Generic[Sender]):
    """An outcome to record: the one that was sent, or in its place a defer that costs nothing."""

    sender: Sender
    outcome: Record | Defer


@dataclass(frozen=True)
class Turn:
    """The engines need a new plan."""

    news: str = ""  # for the log


@dataclass(frozen=True)
class Question:
    """A probe to make."""

    witnesses: list[Canary]
    doubt: SuspectedCause
    asked_at: float


Effects = list[Verdict[Sender] | Turn]


class OutageWatch(Generic[Sender]):
    """For one task on this node."""

    def __init__(self, witnesses: Iterable[Canary]) -> None:
        self._life: Lifecycle[State, Event] = Lifecycle(LIFE, "up")
        self._witnesses = Witnesses(witnesses)
        self._worked_at: dict[SuspectedCause, float] = {"network": 0.0, "names": 0.0}
        self._held: list[tuple[float, Sender, Record | Defer]] = []
        self._excused_until = self._probe_at = 0.0
        # Of the latest outage:
        self._doubt: SuspectedCause = "network"
        self._down_since = self._sampled_until = 0.0
        self._gap = PROBE_GAP

    @property
    def state(self) -> State:
        return self._life.state

    def observe(self, load: TaskLoad, now: float) -> list[Canary] | None:
        """Takes an engine's evidence. Returns the witnesses, if it is time to store them."""
        self._note_evidence("network", load.answered_at)
        self._note_evidence("names", load.resolved_at)
        return self._witnesses.in_turn if self._witnesses.add(load.witnesses, now) else None

    def judge(self, sender: Sender, outcome: Record | Defer, now: float) -> Effects[Sender]:
        """Each doubtful outcome gets one verdict, at once or later."""
        if self.state in OUTAGE or now < self._excused_until:
            return [_excused(sender, outcome)]
        if not self._witnesses.in_turn:
            return [Verdict(sender, outcome)]
        self._life.on("hold")
        self._held.append((now, sender, outcome))
        return []

    def tick(self, now: float) -> Effects[Sender]:
        if self.state == "doubting":
            return self._release_proven()
        if self.state == "sampling" and now >= self._sampled_until:
            self._life.on("rest")
            return [Turn()]
        return []

    def question(self, now: float) -> Question | None:
        """The probe that is due, if one is."""
        if self.state not in ("doubting", "down") or now < self._probe_at:
            return None
        if self.state == "doubting":
            self._doubt = "names" if any(outcome.doubt == "names" for *_, outcome in self._held) else "network"
        return Question(self._witnesses.in_turn, self._doubt, now)

    def answer(self, question: Question, reached: ProbeResult | None, now: float, patience: float) -> Effects[Sender]:
        """`reached` is None if no engine could look. An outage is sat out for `patience` seconds."""
        if self.state == "left":
            return []
        has_failed = reached is not None and is_outage(reached, question.witnesses)
        if reached is not None:
            self._witnesses.move_to_back(question.witnesses[0])
            if not has_failed:
                self._note_evidence("network", question.asked_at)
                self._note_evidence(question.doubt, question.asked_at)
        self._probe_at = now + PROBE_GAP
        if self.state == "down":
            return self._review_outage(now, patience)
        if has_failed:
            return self._begin_outage(now) + self._review_outage(now, patience)
        return self._release_proven()

    def leave(self) -> Effects[Sender]:
        self._life.on("leave")
        return self._excuse_held()

    def _note_evidence(self, of: SuspectedCause, at: float) -> None:
        self._worked_at[of] = max(self._worked_at[of], at)

    def _release_proven(self) -> Effects[Sender]:
        held, self._held = self._held, []
        proven: Effects[Sender] = []
        for at, sender, outcome in held:
            if at <= self._worked_at[outcome.doubt or "network"]:
                proven.append(Verdict(sender, outcome))
            else:
                self._held.append((at, sender, outcome))
        if not self._held:
            self._life.on("clear")
        return proven

    def _excuse_held(self) -> Effects[Sender]:
        held, self._held = self._held, []
        return [_excused(sender, outcome) for _, sender, outcome in held]

    def _begin_outage(self, now: float) -> Effects[Sender]:
        self._life.on("fail")
        self._down_since = self._sampled_until = now
        self._gap = PROBE_GAP
        news = "the network seems down, since hosts that answered cannot be reached; waiting for it"
        return [Turn(news), *self._excuse_held()]

    def _review_outage(self, now: float, patience: float) -> Effects[Sender]:
        if self._worked_at[self._doubt] >= self._down_since:
            self._life.on("recover")
            self._excused_until = now + PROBE_GAP  # for the requests that are still failing from before
            return [Turn("the network is back")]
        if now - self._down_since >= patience:
            self._life.on("give_up")
            self._witnesses.forget()
            return [Turn("the network is still down after network_down_after; failures count again")]
        self._probe_at = now + self._gap
        self._gap = min(self._gap * 1.25, LONGEST_PROBE_GAP)
        if now - self._sampled_until > SAMPLE_GAP:
            self._life.on("sample")
            self._sampled_until = now + SAMPLE_SECONDS
            self._probe_at += SAMPLE_SECONDS
            return [Turn()]
        return []


def _excused(sender: Sender, outcome: Record | Defer) -> Verdict[Sender]:
    return Verdict(sender, Defer(outcome.place, outcome.place.host, PROBE_GAP))
