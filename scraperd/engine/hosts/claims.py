"""The claims of the tasks on one host, kept so that the strictest is found at once among a thousand."""

from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from scraperd.engine.hosts.pace import Bound, Claim, Strictness

K = TypeVar("K")


class _Groups(dict[K, dict[int, Claim]], Generic[K]):
    """Claims by something that many of them have in common, and then by task."""

    def add(self, key: K, task: int, claim: Claim) -> None:
        self.setdefault(key, {})[task] = claim

    def remove(self, key: K, task: int) -> None:
        del self[key][task]
        if not self[key]:
            del self[key]

    def first(self, key: K) -> Claim:
        return next(iter(self[key].values()))


class Claims:
    __slots__ = ("_by_delay", "_by_permits", "_by_voice", "by_task")

    def __init__(self) -> None:
        self.by_task: dict[int, Claim] = {}
        self._by_permits: _Groups[int] = _Groups()
        self._by_delay: _Groups[float] = _Groups()
        self._by_voice: _Groups[int] = _Groups()  # of those that read robots.txt

    def add(self, task: int, claim: Claim) -> None:
        self.remove(task)
        self.by_task[task] = claim
        self._by_permits.add(claim.per_host, task, claim)
        self._by_delay.add(claim.delay, task, claim)
        if claim.robots:
            self._by_voice.add(claim.robots[0], task, claim)

    def remove(self, task: int) -> None:
        if claim := self.by_task.pop(task, None):
            self._by_permits.remove(claim.per_host, task)
            self._by_delay.remove(claim.delay, task)
            if claim.robots:
                self._by_voice.remove(claim.robots[0], task)

    @property
    def strictness(self) -> Strictness | None:
        if not self.by_task:
            return None
        return Strictness(-min(self._by_permits), max(self._by_delay), bool(self._by_voice))

    def is_decisive(self, task: int) -> bool:
        """Whether the other tasks here would be held less strictly without this one."""
        if (claim := self.by_task.get(task)) is None or len(self.by_task) == 1:
            return False
        return (
            (len(self._by_permits[claim.per_host]) == 1 and claim.per_host == min(self._by_permits))
            or (len(self._by_delay[claim.delay]) == 1 and claim.delay == max(self._by_delay))
            or (bool(claim.robots) and len(self._by_voice) == 1 == len(self._by_voice[claim.robots[0]]))
        )

    def bounds(self) -> Iterator[Bound]:
        if self.by_task:
            for claim in (self._by_permits.first(min(self._by_permits)), self._by_delay.first(max(self._by_delay))):
                yield Bound(claim.per_host, claim.delay, claim.label)

    def crawl_delay(self, known: Mapping[int, float]) -> float:
        """The longest that holds for any of them. `known` is by the key that a robots.txt is known under."""
        shared = [delay for key, delay in known.items() if key in self._by_voice]
        others = {key: delay for key, delay in known.items() if delay and key not in self._by_voice}
        own = [others.get(claim.robots[1], 0.0) for claim in self.by_task.values() if claim.robots] if others else []
        return max([*shared, *own], default=0.0)

    def any_lacks_robots(self, known: Mapping[int, float]) -> bool:
        return any(
            claim.robots[1] not in known
            for voice, claims in self._by_voice.items()
            if voice not in known
            for claim in claims.values()
        )
