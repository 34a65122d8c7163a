"""The first few of one task's pending URLs on one host."""

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from scraperd.protocol.link import SCAN_ROWS, Job

if TYPE_CHECKING:
    from scraperd.engine.crew.fetcher import Fetcher
    from scraperd.engine.hosts.host import Host
    from scraperd.engine.schedule.work import Work


@dataclass(slots=True, eq=False)
class Lane:
    work: "Work"
    host: "Host"
    jobs: deque[Job] = field(default_factory=deque)  # those that are due
    sleeping: int = 0
    running: int = 0
    awaited: int = 0  # outcomes that may bring it more rows once they are on disk
    taken: int = 0  # the last ticket that came from the store
    batch: int = SCAN_ROWS  # how many rows were last asked for
    more: bool = True  # the store may have later ones
    asked: bool = False
    next_in_line: "Fetcher | None" = None
    closed: bool = False
    witnessed: bool = False
