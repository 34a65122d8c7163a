"""The limits on requests to one host: what each task asks for, the strictest of these, and the host's permits."""

from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter, gt
from typing import Generic, NamedTuple, TypeVar

from gevent.lock import BoundedSemaphore

from scraperd.model.limits import MAX_PER_HOST

K = TypeVar("K")


class Permits:
    """A host's permits: a BoundedSemaphore whose limit can change while permits are held.

    The semaphore's bound is the highest possible limit, and its counter is kept at the number of free permits.
    """

    __slots__ = ("_semaphore", "held", "limit")

    def __init__(self) -> None:
        self._semaphore = BoundedSemaphore(MAX_PER_HOST)
        self._semaphore.counter = 0
        self.limit = self.held = 0

    def take(self) -> "Permit":
        """Blocks until a permit is free. Waiters are served in the order in which they came."""
        self._semaphore.acquire()
        self.held += 1
        return Permit(self)

    def take_if_free(self) -> "Permit | None":
        return self.take() if self._semaphore.counter else None

    def set_limit(self, limit: int) -> None:
        """Changes the limit. A higher one wakes waiters at once, and a lower one takes effect as permits return."""
        self.limit = limit
        free = max(0, limit - self.held)
        self._semaphore.counter = min(self._semaphore.counter, free)
        for _ in range(free - self._semaphore.counter):
            self._semaphore.release()


class Permit:
    """The right to send a request to a host. Releasing it twice is harmless, and never frees a second permit."""

    __slots__ = ("_permits",)

    def __init__(self, permits: Permits) -> None:
        self._permits: Permits | None = permits

    def release(self) -> None:
        permits, self._permits = self._permits, None
        if permits:
            permits.held -= 1
            permits.set_limit(permits.limit)


class Strictness(NamedTuple):
    """The three ways in which one task can slow the others on a host. In each field, a greater value is stricter."""

    negated_permits: float
    delay: float
    reads_robots: float

    def exceeds(self, other: "Strictness") -> bool:
        """Returns whether this is stricter than `other` in at least one way."""
        return any(map(gt, self, other))


class TaskLimits(NamedTuple):
    """The limits that one task asks for on each host where it has URLs."""

    serial: int  # identifies this run of the task in this engine
    label: str
    per_host: int
    delay: float
    robots_keys: tuple[int, ...]  # its identity key and its task key; empty if it does not read robots.txt
    route_key: int  # a digest of its proxies and its timeout, on which a failure to reach a host depends

    @property
    def strictness(self) -> Strictness:
        return Strictness(-self.per_host, self.delay, bool(self.robots_keys))


class Constraint(NamedTuple):
    """The limits that one source puts on a host. A source is a task, the config, robots.txt or the host's health."""

    permits: int
    delay: float
    source: str  # as `scraperctl hosts` names it


class HostLimits(NamedTuple):
    """The limits that are in force on a host, and the source of each."""

    permits: int = 1
    delay: float = 0.0
    permits_set_by: str = ""
    delay_set_by: str = ""

    def stricter_source(self, limits: TaskLimits) -> str | None:
        """Returns the source whose limit slows a task more than the task's own limits do, or None if there is none."""
        if self.delay > limits.delay:
            return self.delay_set_by
        return self.permits_set_by if self.permits < limits.per_host else None


def strictest(constraints: Iterable[Constraint]) -> HostLimits:
    """Returns the fewest permits and the longest delay among the constraints. In a tie, the first is the source."""
    constraints = list(constraints)
    fewest, longest = min(constraints, key=attrgetter("permits")), max(constraints, key=attrgetter("delay"))
    return HostLimits(fewest.permits, longest.delay, fewest.source, longest.source)


class _LimitsByValue(dict[K, dict[int, TaskLimits]], Generic[K]):
    """Groups tasks' limits by one value that many of them share, such as the delay, and then by task id."""

    def add(self, key: K, task_id: int, limits: TaskLimits) -> None:
        self.setdefault(key, {})[task_id] = limits

    def remove(self, key: K, task_id: int) -> None:
        del self[key][task_id]
        if not self[key]:
            del self[key]

    def first(self, key: K) -> TaskLimits:
        return next(iter(self[key].values()))


class TaskLimitsIndex:
    """The limits of all tasks on one host, indexed so that the strictest is found quickly among a thousand tasks."""

    __slots__ = ("_by_delay", "_by_identity", "_by_permits", "by_task")

    def __init__(self) -> None:
        self.by_task: dict[int, TaskLimits] = {}
        self._by_permits: _LimitsByValue[int] = _LimitsByValue()
        self._by_delay: _LimitsByValue[float] = _LimitsByValue()
        self._by_identity: _LimitsByValue[int] = _LimitsByValue()  # only the tasks that read robots.txt

    def add(self, task_id: int, limits: TaskLimits) -> None:
        self.remove(task_id)
        self.by_task[task_id] = limits
        self._by_permits.add(limits.per_host, task_id, limits)
        self._by_delay.add(limits.delay, task_id, limits)
        if limits.robots_keys:
            self._by_identity.add(limits.robots_keys[0], task_id, limits)

    def remove(self, task_id: int) -> None:
        if limits := self.by_task.pop(task_id, None):
            self._by_permits.remove(limits.per_host, task_id)
            self._by_delay.remove(limits.delay, task_id)
            if limits.robots_keys:
                self._by_identity.remove(limits.robots_keys[0], task_id)

    @property
    def strictness(self) -> Strictness | None:
        """The strictest value of each field among these tasks, or None if there is no task."""
        if not self.by_task:
            return None
        return Strictness(-min(self._by_permits), max(self._by_delay), bool(self._by_identity))

    def is_sole_strictest(self, task_id: int) -> bool:
        """Returns whether the host has other tasks, and they would get laxer limits if this task left."""
        if (limits := self.by_task.get(task_id)) is None or len(self.by_task) == 1:
            return False
        keys = limits.robots_keys
        return (
            (len(self._by_permits[limits.per_host]) == 1 and limits.per_host == min(self._by_permits))
            or (len(self._by_delay[limits.delay]) == 1 and limits.delay == max(self._by_delay))
            or (bool(keys) and len(self._by_identity) == 1 == len(self._by_identity[keys[0]]))
        )

    def constraints(self) -> Iterator[Constraint]:
        """Yields the limits of the task with the fewest permits, and of the task with the longest delay."""
        if self.by_task:
            for limits in (self._by_permits.first(min(self._by_permits)), self._by_delay.first(max(self._by_delay))):
                yield Constraint(limits.per_host, limits.delay, limits.label)

    def crawl_delay(self, known: Mapping[int, float]) -> float:
        """Returns the longest Crawl-delay that applies to any of these tasks.

        `known` maps the cache key of each robots.txt that has been read to its Crawl-delay.
        """
        shared = [delay for key, delay in known.items() if key in self._by_identity]
        others = {key: delay for key, delay in known.items() if delay and key not in self._by_identity}
        tasks = self.by_task.values() if others else ()
        private = [others.get(limits.robots_keys[1], 0.0) for limits in tasks if limits.robots_keys]
        return max([*shared, *private], default=0.0)

    def any_lacks_robots(self, known: Mapping[int, float]) -> bool:
        """Returns whether some task obeys robots.txt, but has none of its cache keys in `known` yet."""
        return any(
            limits.robots_keys[1] not in known
            for identity_key, group in self._by_identity.items()
            if identity_key not in known
            for limits in group.values()
        )
