"""Detects engines that crash again and again, so that `status` does not call such a daemon healthy."""

from collections import deque

CRASHES_IN_A_LOOP = 3
STABLE_SECONDS = 60.0  # an engine that ran this long before it crashed was not in a loop
MIN_RECOVERY_SECONDS = 10.0  # longer than the longest pause before a restart


class CrashLoopDetector:
    """Follows the crashes of the engines that replace one another on the same shards.

    Three crashes in a row, each within a minute of the engine's start, are a loop. The loop is over once there has been
    no crash for ten seconds plus twice as long as the longest-lived of those engines ran.
    """

    def __init__(self) -> None:
        self._lifetimes: deque[float] = deque(maxlen=CRASHES_IN_A_LOOP)
        self._last_crash_at = 0.0
        self._last_cause = ""

    def record_crash(self, started_at: float, now: float, cause: str) -> None:
        if now - started_at < STABLE_SECONDS:
            self._lifetimes.append(now - started_at)
        else:
            self._lifetimes.clear()
        self._last_crash_at, self._last_cause = now, cause

    def problem(self, now: float) -> str | None:
        """Returns a description of the crash loop for users, or None if there is no loop."""
        if len(self._lifetimes) < CRASHES_IN_A_LOOP:
            return None
        if now - self._last_crash_at > MIN_RECOVERY_SECONDS + 2 * max(self._lifetimes):
            return None
        return f"an engine is in a crash loop (the last one {self._last_cause}; see the daemon's log)"
