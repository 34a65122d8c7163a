"""Bounds the bytes of all the bodies that an engine's fetches hold at once."""

from collections.abc import Hashable

from gevent.event import Event

from scraperd.model.limits import KIB

FREE_BYTES = 64 * KIB  # of each body, which is all that most titles need
SHARE_OF_MEMORY = 1 / 8  # a body is held up to three times over while it is joined, parsed or packed


class Room:
    """Those who hold some are served first, and the oldest never waits for the others, so all of them finish."""

    def __init__(self, size: float) -> None:
        self.size = size
        self._used = 0
        self._is_shut = False
        self._held: dict[Hashable, int] = {}  # the oldest first
        self._growing: dict[Hashable, tuple[int, Event]] = {}
        self._new: dict[Hashable, tuple[int, Event]] = {}

    def take(self, holder: Hashable, size: int) -> None:
        """Waits until the holder has this much in all."""
        if size <= self._held.get(holder, 0):
            return
        if not (self._is_shut or self._growing or self._new) and self._used + size <= self.size:
            self._give(holder, size)
            return
        line = self._growing if holder in self._held else self._new
        turn = Event()
        line[holder] = size, turn
        self._serve()
        turn.wait()

    def release(self, holder: Hashable) -> None:
        """Also takes it out of the line, if it was killed there."""
        if holder in self._held or holder in self._new:
            self._used -= self._held.pop(holder, 0)
            self._growing.pop(holder, None)
            self._new.pop(holder, None)
            if self._growing or self._new:
                self._serve()

    def shut(self, is_shut: bool) -> None:
        """No one gets more while the outcomes of those who have finished pile up."""
        self._is_shut = is_shut
        self._serve()

    def _serve(self) -> None:
        if self._is_shut:
            return
        if (oldest := next(iter(self._held), None)) in self._growing:
            self._grant(self._growing, oldest)
        while line := self._growing or self._new:
            holder = next(iter(line))
            if self._held and self._used + line[holder][0] - self._held.get(holder, 0) > self.size:
                return
            self._grant(line, holder)

    def _grant(self, line: dict[Hashable, tuple[int, Event]], holder: Hashable) -> None:
        size, turn = line.pop(holder)
        self._give(holder, size)
        turn.set()

    def _give(self, holder: Hashable, size: int) -> None:
        self._used += size - self._held.get(holder, 0)
        self._held[holder] = size
