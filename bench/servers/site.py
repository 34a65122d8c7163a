"""What every server gives its user, and how a server of our own gets a process."""

import contextlib
import multiprocessing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from bench.machine import SERVER_CORE, on_cores
from bench.servers.log import Log


class Site(NamedTuple):
    origins: list[str]
    port: int
    log: Log
    folder: Path | None = None  # of the files that it serves


@contextlib.contextmanager
def in_background(serve: Callable[[], object]) -> Iterator[None]:
    """Forks, so that sockets which are bound already take requests from the first moment."""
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
