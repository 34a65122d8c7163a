"""A task as one engine works on it."""

from collections import deque
from collections.abc import Callable
from itertools import count
from time import monotonic

from scraperd.engine.schedule.brief import brief_for
from scraperd.engine.schedule.threads import Threads
from scraperd.protocol.engine_messages import Assignment, Canary, TaskLoad
from scraperd.protocol.views import HostLimit
from scraperd.web.profile import Profile

_serials = count(1)


class Work:
    def __init__(self, assignment: Assignment, profile: Profile, on_shortage: Callable[[], None]) -> None:
        self.id, self.generation, self.trial = assignment.id, assignment.generation, assignment.trial
        self._serial = next(_serials)  # a task that is stopped and resumed, or retried, starts with a clean slate
        self.brief = brief_for(assignment.options, profile, self._serial, assignment.label)
        self.open = self.outage = False
        self.session, self.has_known_pages = assignment.session, assignment.has_known_pages
        self.threads = Threads(on_shortage)
        self.slowed_by: HostLimit | None = None
        self._fetches = self._timeouts = 0
        self._seconds = self._answered_at = self._resolved_at = 0.0
        self._witnesses: deque[Canary] = deque(maxlen=4)
        self._told: object = None  # what its last load said

    def edit(self, assignment: Assignment, profile: Profile) -> None:
        self.brief = brief_for(assignment.options, profile, self._serial, assignment.label)

    def count_fetch(self, seconds: float, timed_out: bool) -> None:
        if timed_out:
            self._timeouts += 1
        else:
            self._fetches += 1
            self._seconds += seconds

    def count_answer(self, witness: Canary | None = None, just_resolved: bool = False) -> None:
        self._answered_at = monotonic()
        if witness:
            self._witnesses.append(witness)
        if just_resolved:
            self._resolved_at = self._answered_at

    def has_news(self, *, or_lacks_threads: bool) -> bool:
        threads = self.threads
        if self._fetches or self._timeouts or (or_lacks_threads and threads.waiting):
            return True
        return self._told != (threads.running, threads.waiting, self._answered_at, self.slowed_by)

    def take_load(self) -> TaskLoad:
        self._told = self.threads.running, self.threads.waiting, self._answered_at, self.slowed_by
        counts = self._fetches, self._seconds, self._timeouts, self._answered_at, self._resolved_at
        load = TaskLoad(self.threads.running, self.threads.waiting, *counts, list(self._witnesses), self.slowed_by)
        self._fetches, self._seconds, self._timeouts = 0, 0.0, 0
        self._witnesses.clear()
        return load
