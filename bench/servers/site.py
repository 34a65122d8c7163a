"""What the servers have in common: their log of requests, their description, and how one gets its own process."""

import contextlib
import multiprocessing
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from bench.machine import SERVER_CORE, on_cores

FLUSH_SECONDS = 0.05


class LoggedRequest(NamedTuple):
    """One request, as a server logged it."""

    start: float  # by the wall clock, when the request had been read
    end: float  # just before the answer was written, or when the client was seen to have gone
    host: str
    target: str

    @property
    def is_page(self) -> bool:
        return self.target != "/robots.txt"


class PolitenessLimit(NamedTuple):
    """The politeness limit of a host: how many requests it may have at once, and the delay after each."""

    permits: int
    delay: float


class RequestLog:
    """Reads lines of "END DURATION HOST TARGET" while a server appends them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0
        path.touch()

    def take(self, *, settle: bool = True) -> list[LoggedRequest]:
        """Returns the requests that have ended since the last call, in the order in which they started.

        With `settle`, it first waits for the server to flush its log.
        """
        if settle:
            time.sleep(4 * FLUSH_SECONDS)
        with self.path.open("rb") as file:
            file.seek(self._offset)
            whole_lines = b"".join(file.read().rpartition(b"\n")[:2])
        self._offset += len(whole_lines)
        rows = (line.split() for line in whole_lines.decode().splitlines())
        return sorted(
            LoggedRequest(float(end) - float(took), float(end), host, target) for end, took, host, target in rows
        )


def breaches(requests: Iterable[LoggedRequest], limit: PolitenessLimit) -> dict[LoggedRequest, float]:
    """Returns the requests that arrived while all of their host's permits were held, each with how early it was.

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


class BenchSite(NamedTuple):
    """A running server: the origins that it answers on, and its log."""

    origins: list[str]
    port: int
    log: RequestLog
    folder: Path | None = None  # of the files that it serves


@contextlib.contextmanager
def in_background(serve: Callable[[], object]) -> Iterator[None]:
    """Runs `serve` in a forked process on the servers' core. Sockets that are already bound accept requests at once."""
    process = multiprocessing.get_context("fork").Process(target=_until_interrupted, args=[serve], daemon=True)
    with on_cores(SERVER_CORE):
        process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def _until_interrupted(serve: Callable[[], object]) -> None:
    with contextlib.suppress(KeyboardInterrupt):
        serve()
