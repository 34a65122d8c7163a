"""A host's permits and delay: the strictest that anyone asks for, and whose that is. No clock and no I/O."""

from collections.abc import Iterable
from operator import attrgetter, gt
from typing import NamedTuple


class Strictness(NamedTuple):
    """The ways in which one task can hold others back. In each, more is stricter."""

    fewness: float  # of permits: their number, negated
    delay: float
    reads_robots: float

    def exceeds(self, other: "Strictness") -> bool:
        return any(map(gt, self, other))


class Claim(NamedTuple):
    """What one task asks of each host on which it has URLs."""

    serial: int  # of the task's work
    label: str
    per_host: int
    delay: float
    robots: tuple[int, ...]  # the keys under which it knows a robots.txt; none if it reads none
    way: int  # stands for its proxies and its patience, on which a failure to reach a host depends

    @property
    def strictness(self) -> Strictness:
        return Strictness(-self.per_host, self.delay, bool(self.robots))


class Bound(NamedTuple):
    """One party's limits for a host."""

    permits: int
    delay: float
    whose: str


class Pace(NamedTuple):
    permits: int = 1
    delay: float = 0.0
    permits_set_by: str = ""
    delay_set_by: str = ""

    def stricter_than(self, claim: Claim) -> str | None:
        """Whose limit slows this task more than its own would, if anyone's does."""
        if self.delay > claim.delay:
            return self.delay_set_by
        return self.permits_set_by if self.permits < claim.per_host else None


def strictest(bounds: Iterable[Bound]) -> Pace:
    """Of equal limits, the first counts."""
    bounds = list(bounds)
    fewest, longest = min(bounds, key=attrgetter("permits")), max(bounds, key=attrgetter("delay"))
    return Pace(fewest.permits, longest.delay, fewest.whose, longest.whose)
