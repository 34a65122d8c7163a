"""Counts a host's failures and its throttling, and computes the cool-downs that follow. It uses no clock and no I/O."""

import random
from dataclasses import dataclass

FAILURES_UNTIL_DOWN = 20  # a host is down after this many failures in a row
SOFT_FAILURES_UNTIL_DOWN = 100  # more of these are needed, since a few URLs in a row may well be at fault themselves
MAX_BACKOFF = 60.0
_RECOVERY_PER_RESPONSE = 0.2
_MAX_THROTTLE_LEVEL = 9.0


def backoff(failures: float) -> float:
    """Returns how long to wait after this many failures: about 1 s at first, doubling up to a minute, with jitter."""
    return min(2.0 ** (min(failures, 16) - 1) * random.uniform(0.75, 1.25), MAX_BACKOFF)


@dataclass(slots=True)
class HostHealth:
    """How a host has behaved lately.

    In a soft failure, the host accepts the connection, and then hangs up or says that its server is unavailable.
    """

    throttle_level: float = 0.0  # it rises by one for each 429, and falls a little with each other response
    failures: int = 0  # consecutive failures
    down_for: float = 0.0  # the total of the cool-downs since the host was found to be down
    soft_failures: int = 0  # consecutive soft failures

    @property
    def is_down(self) -> bool:
        return self.failures >= FAILURES_UNTIL_DOWN

    @property
    def min_delay(self) -> float:
        """The delay for a host that keeps throttling us. A single 429 does not add a delay."""
        return min(0.125 * 2**self.throttle_level, MAX_BACKOFF) if self.throttle_level > 1 else 0.0

    def record_success(self) -> None:
        self.throttle_level = max(0.0, round(self.throttle_level - _RECOVERY_PER_RESPONSE, 6))
        self.failures, self.soft_failures, self.down_for = 0, 0, 0.0

    def record_soft_failure(self) -> bool:
        """Counts a soft failure, and returns whether there have been so many that it counts as a full failure too."""
        self.soft_failures += 1
        return self.is_down or self.soft_failures > SOFT_FAILURES_UNTIL_DOWN - FAILURES_UNTIL_DOWN

    def record_throttling(self, retry_after: float | None) -> float:
        """Counts a response that asks us to slow down, and returns the length of the cool-down in seconds."""
        self.throttle_level = min(self.throttle_level + 1, _MAX_THROTTLE_LEVEL)
        self.failures += 1
        cool_down = backoff(self.throttle_level) if retry_after is None else retry_after
        if self.is_down:
            self.down_for += max(cool_down, self.min_delay)
        return cool_down

    def record_failure(self, give_up_after: float) -> float:
        """Counts a failure, and returns the length of the cool-down before the next request.

        That is 0 while the host is not down, and again once it has been down for `give_up_after` seconds.
        """
        self.failures += 1
        if not self.is_down:
            return 0.0
        return max(0.0, min(backoff(self.failures - FAILURES_UNTIL_DOWN + 1), give_up_after - self.down_for))
