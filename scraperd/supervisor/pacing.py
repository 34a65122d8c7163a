"""Small aids for greenlets that wait, and for long work that must leave room for others."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from gevent.event import Event

STEP_SECONDS = 0.015
POLL_SECONDS = 0.25  # for those who wait for results, since other nodes' results ring no bell here


class Bell:
    """Wakes all who are waiting just now."""

    def __init__(self) -> None:
        self._event = Event()

    def ring(self) -> None:
        event, self._event = self._event, Event()
        event.set()

    def wait(self, seconds: float) -> None:
        self._event.wait(seconds)

    def until(self, condition: Callable[[], object], seconds: float = float("inf")) -> bool:
        deadline = monotonic() + seconds
        while not condition():
            if (left := deadline - monotonic()) <= 0:
                return False
            self.wait(min(left, 1.0))
        return True


class Stride:
    """How many rows to take in one step of long work, so that a step stays short whatever the rows and the disk."""

    def __init__(self, first: int = 64, least: int = 16, most: int = 8000) -> None:
        self._rows, self._least, self._most = first, least, most

    @contextmanager
    def step(self) -> Iterator[int]:
        started = monotonic()
        try:
            yield self._rows
        except Exception:  # it may have been too much at once
            self._rows = max(self._rows // 4, self._least)
            raise
        factor = min(max(STEP_SECONDS / (monotonic() - started + 1e-6), 0.8), 2.0)
        self._rows = min(max(round(self._rows * factor), self._least), self._most)
