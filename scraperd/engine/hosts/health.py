"""How a host has been behaving, and how long it must be left alone for that. No clock and no I/O."""

import random
from dataclasses import dataclass

FAILURES_UNTIL_DOWN = 20  # in a row
FALTERS_UNTIL_DOWN = 100  # likewise; more, since a few URLs in a row may well be at fault themselves
LONGEST_BACKOFF = 60.0
_RECOVERY_PER_ANSWER = 0.2
_MOST_PUSHBACK = 9.0


def backoff(failures: float) -> float:
    """About 1 s after the first, doubling up to a minute, with jitter."""
    return min(2.0 ** (min(failures, 16) - 1) * random.uniform(0.75, 1.25), LONGEST_BACKOFF)


@dataclass(slots=True)
class Health:
    pushback: float = 0.0  # one more for each 429, and a little less for each other answer
    failures: int = 0  # in a row
    down_for: float = 0.0  # the rests since it was taken to be down
    falters: int = 0  # in a row: it took the connection, and then hung up or said that its server is away

    @property
    def is_down(self) -> bool:
        return self.failures >= FAILURES_UNTIL_DOWN

    @property
    def delay(self) -> float:
        """The least delay for a host that keeps pushing back; one push alone does not slow it."""
        return min(0.125 * 2**self.pushback, LONGEST_BACKOFF) if self.pushback > 1 else 0.0

    def answered(self) -> None:
        self.pushback = max(0.0, round(self.pushback - _RECOVERY_PER_ANSWER, 6))
        self.failures, self.falters, self.down_for = 0, 0, 0.0

    def faltered(self) -> bool:
        """Returns whether it counts as a failure."""
        self.falters += 1
        return self.is_down or self.falters > FALTERS_UNTIL_DOWN - FAILURES_UNTIL_DOWN

    def pushed_back(self, retry_after: float | None) -> float:
        """Returns the rest that it gets."""
        self.pushback = min(self.pushback + 1, _MOST_PUSHBACK)
        self.failures += 1
        rest = backoff(self.pushback) if retry_after is None else retry_after
        if self.is_down:
            self.down_for += max(rest, self.delay)
        return rest

    def failed(self, patience: float) -> float:
        """Returns the rest before the next probe; 0 while it is not down, and once `patience` has run out."""
        self.failures += 1
        if not self.is_down:
            return 0.0
        return max(0.0, min(backoff(self.failures - FAILURES_UNTIL_DOWN + 1), patience - self.down_for))
