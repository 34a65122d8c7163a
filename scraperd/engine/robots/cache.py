"""The robots.txt files that an engine remembers, by origin."""

from collections import OrderedDict
from typing import NamedTuple

from scraperd.engine.robots.rules import Rules
from scraperd.model.limits import MIB
from scraperd.model.options import DAY

MAX_ORIGINS = 4096
MAX_BYTES = 16 * MIB


class Robots(NamedTuple):
    rules: Rules
    status: int | None
    public: bool
    fetched_at: float


class RobotsCache:
    def __init__(self) -> None:
        self._known: OrderedDict[str, Robots] = OrderedDict()
        self._bytes = 0

    def get(self, origin: str, now: float) -> Robots | None:
        robots = self._known.get(origin)
        if robots is None or now - robots.fetched_at >= DAY:
            return None
        self._known.move_to_end(origin)
        return robots

    def put(self, origin: str, robots: Robots) -> None:
        if old := self._known.pop(origin, None):
            self._bytes -= old.rules.size
        self._known[origin] = robots
        self._bytes += robots.rules.size
        while len(self._known) > 1 and (len(self._known) > MAX_ORIGINS or self._bytes > MAX_BYTES):
            self._bytes -= self._known.popitem(last=False)[1].rules.size
