"""A task as one engine works on it."""

from collections import deque
from collections.abc import Callable
from itertools import count
from time import monotonic
from typing import TYPE_CHECKING

from scraperd.engine.schedule.threads import Threads
from scraperd.page.recipe import compile_recipe
from scraperd.protocol.link import Assignment, Load, Witness
from scraperd.web.client import Web

if TYPE_CHECKING:
    from scraperd.engine.schedule.lane import Lane

_serials = count(1)


class Work:
    def __init__(self, assignment: Assignment, web: Web, on_shortage: Callable[[], None]) -> None:
        self.id, self.generation, self.trial = assignment.id, assignment.generation, assignment.trial
        self.serial = next(_serials)  # a task that is stopped and resumed, or retried, starts with a clean slate
        self.options = assignment.options
        self.recipe, self.profile = compile_recipe(self.options), web.profile(self.options)
        self.open = self.outage = False
        self.threads = Threads(on_shortage)

        self.lanes: dict[int, Lane] = {}  # by host
        self.hungry: set[Lane] = set()
        self.unscanned: deque[tuple[int, int]] = deque()  # the host keys left of this lap
        self.scan_at = 0.0  # no scan, or no new lap, before then
        self.passed_over = False  # in this lap, a host that has work

        self._fetches = self._timeouts = 0
        self._seconds = self._answered_at = self._resolved_at = 0.0
        self._witnesses: deque[Witness] = deque(maxlen=4)

    def update(self, assignment: Assignment, web: Web) -> bool:
        """Returns whether the options changed."""
        self.outage = assignment.outage
        if assignment.options == self.options:
            return False
        self.options = assignment.options
        self.recipe, self.profile = compile_recipe(self.options), web.profile(self.options)
        return True

    def count_fetch(self, seconds: float, timed_out: bool) -> None:
        if timed_out:
            self._timeouts += 1
        else:
            self._fetches += 1
            self._seconds += seconds

    def count_answer(self, witness: Witness | None = None, just_resolved: bool = False) -> None:
        self._answered_at = monotonic()
        if witness:
            self._witnesses.append(witness)
        if just_resolved:
            self._resolved_at = self._answered_at

    def take_load(self) -> Load:
        counts = self._fetches, self._seconds, self._timeouts, self._answered_at, self._resolved_at
        load = Load(self.threads.running, self.threads.waiting, *counts, list(self._witnesses))
        self._fetches, self._seconds, self._timeouts = 0, 0.0, 0
        self._witnesses.clear()
        return load
