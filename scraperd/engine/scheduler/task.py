"""A task as one engine sees it: its compiled options, its share of the threads, and the load that it reports."""

from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from random import getrandbits
from time import monotonic

from gevent.event import Event

from scraperd.engine.politeness.limits import Strictness, TaskLimits
from scraperd.model.bodies import BodyTemplate
from scraperd.model.options import Options, options_with
from scraperd.model.secrets import Masker, masker_of
from scraperd.model.settings import Trait
from scraperd.model.urls import digest
from scraperd.page.recipe import Recipe, compile_recipe
from scraperd.protocol.engine_messages import Assignment, Canary, TaskLoad
from scraperd.protocol.views import HostFailure, HostLimit
from scraperd.web.profile import Profile


@dataclass(frozen=True, eq=False)
class CompiledOptions:
    """Everything that follows from the options of a task, or of one level of a job, computed once.

    An edit of the task makes a new instance, and a fetch that is under way keeps the one that it began with.
    """

    options: Options
    recipe: Recipe
    profile: Profile
    body: BodyTemplate | None
    limits: TaskLimits
    # This cache key is equal for tasks whose requests no server can tell apart, and that trust the same servers.
    identity_key: int
    # This cache key is unique to the task. It is for cached results that other tasks must not use.
    task_key: int
    masker: Masker | None  # if the task has secrets
    next_level: "CompiledOptions | None"  # in a job, the level that this one's rows lead to


def compile_levels(
    options: Options, profile_of: Callable[[Options], Profile], serial: int, label: str
) -> list[CompiledOptions]:
    """Compiles the options of each of a task's levels. Raises BadInput if one, such as a selector, is invalid."""
    levels: list[CompiledOptions] = []
    for level in reversed(options.by_level):
        levels.insert(0, _compile(level, profile_of(level), serial, label, levels[0] if levels else None))
    return levels


def _compile(
    options: Options, profile: Profile, serial: int, label: str, next_level: CompiledOptions | None
) -> CompiledOptions:
    proxies = options.proxy, options.proxies
    identity = digest(options_with(Trait.IDENTIFIES, options))
    task_key = digest(identity, serial)
    robots_keys = () if options.no_robots or options.offline else (identity, task_key)
    limits = TaskLimits(serial, label, options.per_host, options.delay, robots_keys, digest(proxies, options.timeout))
    return CompiledOptions(
        options,
        compile_recipe(options),
        profile,
        options.body,
        limits,
        identity,
        task_key,
        masker_of(options.secrets),
        next_level,
    )


class ActiveTask:
    """A task that is in this engine's plan, with the counts that go into the engine's next report."""

    def __init__(
        self, assignment: Assignment, profile_of: Callable[[Options], Profile], on_thread_shortage: Callable[[], None]
    ) -> None:
        self.id, self.generation, self.trial = assignment.id, assignment.generation, assignment.trial
        # A task gets a new number, and so new cache keys, whenever it is resumed, retried or taken over by an engine.
        self._serial = getrandbits(52)
        self.edit(assignment, profile_of)
        self.is_open = False  # whether requests may start
        self.outage = False  # whether our network seems down, so that failures say nothing about hosts
        self.session, self.has_known_pages = assignment.session, assignment.has_known_pages
        self.threads = ConcurrencyLimiter(on_thread_shortage)
        self.slowed_by: HostLimit | None = None
        self.failing: HostFailure | None = None
        self._fetches = self._timeouts = 0
        self._seconds = self._answered_at = self._resolved_at = 0.0
        self._canaries: deque[Canary] = deque(maxlen=4)
        self._last_reported: object = None

    def edit(self, assignment: Assignment, profile_of: Callable[[Options], Profile]) -> None:
        self.levels = compile_levels(assignment.options, profile_of, self._serial, assignment.label)
        self.options = assignment.options
        self.strictness = Strictness(*map(max, zip(*(level.limits.strictness for level in self.levels), strict=True)))

    def count_fetch(self, seconds: float, timed_out: bool) -> None:
        if timed_out:
            self._timeouts += 1
        else:
            self._fetches += 1
            self._seconds += seconds

    def count_response(self, canary: Canary | None = None, just_resolved: bool = False) -> None:
        """Records that a host has responded, which tells the supervisor that our network is up.

        `canary` offers that host for later probes, and `just_resolved` says that DNS has just worked too.
        """
        self._answered_at = monotonic()
        if canary:
            self._canaries.append(canary)
        if just_resolved:
            self._resolved_at = self._answered_at

    def needs_report(self, *, or_lacks_threads: bool) -> bool:
        """Returns whether the task's load has changed since it was last reported.

        With `or_lacks_threads`, it also returns True while fetchers are waiting for the task's threads.
        """
        threads = self.threads
        if self._fetches or self._timeouts or (or_lacks_threads and threads.waiting):
            return True
        return self._last_reported != (
            threads.running,
            threads.waiting,
            self._answered_at,
            self.slowed_by,
            self.failing,
        )

    def take_load(self) -> TaskLoad:
        """Returns the task's load for a report, and resets the counts."""
        threads, causes = self.threads, (self.slowed_by, self.failing)
        self._last_reported = threads.running, threads.waiting, self._answered_at, *causes
        counts = self._fetches, self._seconds, self._timeouts, self._answered_at, self._resolved_at
        load = TaskLoad(threads.running, threads.waiting, *counts, list(self._canaries), *causes)
        self._fetches, self._seconds, self._timeouts = 0, 0.0, 0
        self._canaries.clear()
        return load


class ConcurrencyLimiter:
    """A first-come, first-served semaphore whose limit can change, as a task's share of threads does.

    It stays cheap with thousands of waiters, which gevent's semaphores do not.
    """

    def __init__(self, on_shortage: Callable[[], None]) -> None:
        """`on_shortage` is called when a greenlet has to wait and none was waiting before."""
        self.limit = self.running = 0
        self._waiters: OrderedDict[Event, None] = OrderedDict()
        self._on_shortage = on_shortage

    @property
    def waiting(self) -> int:
        return len(self._waiters)

    @property
    def is_saturated(self) -> bool:
        """Whether the limit is used up. A limit of 0 with nothing running is not, as a grant may be on its way."""
        return self.running >= max(self.limit, 1)

    def take(self, *, priority: bool = False) -> None:
        """Blocks until fewer than `limit` are running. With `priority`, the caller goes ahead of the other waiters."""
        if self.running < self.limit:
            self.running += 1
            return
        if not self._waiters:
            self._on_shortage()
        self._waiters[granted := Event()] = None
        if priority:
            self._waiters.move_to_end(granted, last=False)
        try:
            granted.wait()
        except BaseException:
            if granted.is_set():
                self.release()
            else:
                del self._waiters[granted]
            raise

    def release(self) -> None:
        self.running -= 1
        if self._waiters:
            self.set_limit(self.limit)

    def set_limit(self, limit: int) -> None:
        """Changes the limit. A higher one wakes waiters at once, and a lower one takes effect as holders release."""
        self.limit = limit
        while self._waiters and self.running < limit:
            self.running += 1
            self._waiters.popitem(last=False)[0].set()
