"""The servers' record of requests, and what it says about a host's limits."""

import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

FLUSH_SECONDS = 0.05


class Request(NamedTuple):
    start: float  # by the wall clock, when the request had been read
    end: float  # just before the answer was written, or when the client was seen to have gone
    host: str
    target: str

    @property
    def is_page(self) -> bool:
        return self.target != "/robots.txt"


class Limit(NamedTuple):
    permits: int
    delay: float


class Log:
    """Reads lines of "END DURATION HOST TARGET" while a server appends them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0
        path.touch()

    def take(self, *, settle: bool = True) -> list[Request]:
        """The requests that have ended since the last call, in the order in which they started."""
        if settle:
            time.sleep(4 * FLUSH_SECONDS)
        with self.path.open("rb") as file:
            file.seek(self._offset)
            whole_lines = b"".join(file.read().rpartition(b"\n")[:2])
        self._offset += len(whole_lines)
        rows = (line.split() for line in whole_lines.decode().splitlines())
        return sorted(Request(float(end) - float(took), float(end), host, target) for end, took, host, target in rows)


def breaches(requests: Iterable[Request], limit: Limit) -> dict[Request, float]:
    """The requests that arrived while all of their host's permits were held, and by how many seconds.

    A request holds a permit from its start until the delay after its end. One for robots.txt holds it only until its
    end, since a page may follow it at once. There is no allowance for clocks, kills or freezes.
    """
    found = {}
    permits, delay = limit
    releases = defaultdict[str, list[float]](list)
    for request in sorted(requests):
        held = sorted(release for release in releases[request.host] if release > request.start)
        if len(held) >= permits:
            found[request] = held[-permits] - request.start
        releases[request.host] = [*held, request.end + (delay if request.is_page else 0)]
    return found
