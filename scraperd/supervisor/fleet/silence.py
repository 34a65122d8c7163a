"""Counts how long an engine has been silent through its own fault, and not for want of a core."""

from typing import NamedTuple

import psutil

from scraperd.protocol.engine_messages import HEARTBEAT_SECONDS


class Pulse(NamedTuple):
    status: str  # of its main thread
    cpu: float  # seconds so far


class Silence:
    """An engine that spins uses CPU time, one that is blocked sleeps, and one that is starved does neither."""

    def __init__(self) -> None:
        self._charged = 0.0
        self._still = 0.0  # since it was seen to run, which tells a stop for good from a limiter that works by signals
        self._cpu: float | None = None

    @property
    def seconds(self) -> float:
        return max(self._charged, self._still)

    @property
    def is_suspect(self) -> bool:
        """Until then, its pulse is not worth taking."""
        return self.seconds >= 1.5 * HEARTBEAT_SECONDS

    def count(self, elapsed: float, pulse: Pulse | None) -> None:
        """With no pulse, all of the time counts."""
        self._still += elapsed
        if pulse is None:
            self._charged += elapsed
            return
        used = 0.0 if self._cpu is None else pulse.cpu - self._cpu
        self._cpu = pulse.cpu
        if used or pulse.status == psutil.STATUS_RUNNING:
            self._still = 0.0
        is_held_back = pulse.status in (psutil.STATUS_RUNNING, psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
        self._charged += min(used, elapsed) if is_held_back else elapsed
