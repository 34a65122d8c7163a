"""The robots.txt files that an engine remembers, and for whom each one counts."""

from typing import NamedTuple

from scraperd.engine.recent import Recent
from scraperd.engine.robots.rules import Rules
from scraperd.engine.schedule.brief import Brief
from scraperd.model.limits import MIB
from scraperd.model.options import DAY

MAX_FILES = 4096
MAX_BYTES = 16 * MIB
FAILURE_SECONDS = 600.0  # for how long a robots.txt that kept failing forbids all


class Robots(NamedTuple):
    rules: Rules
    status: int | None
    public: bool
    fetched_at: float
    key: int = 0  # the voice of the tasks that share it, or one task's own


class RobotsCache:
    def __init__(self) -> None:
        self._files: Recent[Robots] = Recent(MAX_FILES, MAX_BYTES)
        self._failures: Recent[tuple[int, float]] = Recent(MAX_FILES)

    def get(self, origin: str, brief: Brief, now: float) -> Robots | None:
        for key in (brief.voice, brief.own):
            if (robots := self._files.get((origin, key))) and now - robots.fetched_at < DAY:
                return robots
        return None

    def put(self, origin: str, brief: Brief, robots: Robots, *, has_password: bool) -> Robots:
        """A file, or word that there is none, holds for all who would ask alike. A refusal holds for this task."""
        is_answer = robots.status in (404, 410) or 200 <= (robots.status or 0) < 300
        robots = robots._replace(key=brief.voice if is_answer and not has_password else brief.own)
        self._files.put((origin, robots.key), robots, robots.rules.size)
        self._failures.forget((origin, brief.own))
        return robots

    def failures(self, origin: str, brief: Brief, now: float) -> int:
        """How often in a row the file has lately failed this task."""
        count, failed_at = self._failures.get((origin, brief.own)) or (0, now)
        return count if now - failed_at <= FAILURE_SECONDS else 0

    def note_failures(self, origin: str, brief: Brief, count: int, now: float) -> None:
        self._failures.put((origin, brief.own), (count, now))
