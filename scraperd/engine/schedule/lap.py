"""One task's way round an engine's shards, in search of hosts that have pending URLs. No clock and no I/O."""

import random
from collections import deque
from collections.abc import Sequence
from itertools import groupby

from scraperd.model.urls import SHARD_SHIFT

LAP_SECONDS = 10.0  # nudges announce new rows, so a lap with no cause is only a safety net
SOON_SECONDS = 0.5
SKIP_SECONDS = 0.05


class Lap:
    def __init__(self, shards: Sequence[int], slowness: float) -> None:
        """Each run of neighbours in `shards` is scanned as one range of host keys. `slowness` stretches the pauses."""
        runs = [[shard for _, shard in run] for _, run in groupby(enumerate(shards), lambda pair: pair[1] - pair[0])]
        self.ranges = deque((run[0] << SHARD_SHIFT, ((run[-1] + 1) << SHARD_SHIFT) - 1) for run in runs)
        self.due_at = 0.0  # no scan, or no new lap, before then
        self._has_passed_over = False
        self._slowness = slowness * random.uniform(0.75, 1)  # so that no task always comes first to a host

    def advance(self, scanned: list[int], limit: int, now: float) -> None:
        """Takes the hosts that a scan of the first range met."""
        _, high = self.ranges.popleft()
        if len(scanned) >= limit and scanned[-1] < high:
            self.ranges.appendleft((scanned[-1] + 1, high))
        elif not self.ranges:
            self.due_at = now + (SOON_SECONDS * self._slowness if self._has_passed_over else LAP_SECONDS)

    def pass_over(self, now: float) -> None:
        """A host that has work was left out, so the next lap must come soon."""
        self._has_passed_over = True
        if not self.ranges:
            self.due_at = min(self.due_at, now + SOON_SECONDS * self._slowness)

    def skip(self, now: float) -> None:
        """A host was left out because it rests. Skipping costs no waiting, and so would take all the CPU."""
        self.pass_over(now)
        self.due_at = now + SKIP_SECONDS * self._slowness
