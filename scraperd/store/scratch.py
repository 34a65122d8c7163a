"""A scratch file that merges, numbers and sorts a list of any length, so that it can be loaded in key order."""

import os
import sqlite3
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar

from gevent.threadpool import ThreadPool
from msgspec.structs import astuple

from scraperd.model.joiner import Joiner
from scraperd.model.task import BUSIEST_HOSTS
from scraperd.model.urls import host_key
from scraperd.store.base import start_in_thread
from scraperd.store.queries import load_queries
from scraperd.store.sqlite import sqlite_errors

T = TypeVar("T")
LOADS = ("add_urls", "add_seen", "add_fresh_pending")
_QUERIES = load_queries("sqlite", "scratch")


def keep_scratch_files_in(folder: Path) -> None:
    """To be called before SQLite is first used. The usual /tmp is often memory, and too small."""
    os.environ["SQLITE_TMPDIR"] = str(folder)


class Scratch:
    """The file has no name, so even a crash leaves nothing behind. A short list never reaches the disk."""

    def __init__(self, folder: Path) -> None:
        self.lines = self.distinct = self.bad = 0
        self.busiest: dict[int, tuple[str, int]] = {}
        self._path = folder / "scratch"
        self._pool = ThreadPool(1)
        self._db = sqlite3.connect("", isolation_level=None, check_same_thread=False, cached_statements=4)

    def __enter__(self) -> Self:
        self._do(lambda: self._db.executescript(_QUERIES["create"]))
        return self

    def __exit__(self, *_: object) -> None:
        self._db.interrupt()
        self._do(self._db.close)
        self._pool.kill()

    def add(self, joiners: list[Joiner]) -> None:
        """One statement takes them all, as values: reading them out of JSON would take twice as long."""
        if joiners:
            statement = _QUERIES["add"] + ", (?, ?, ?, ?, ?)" * (len(joiners) - 1)
            values = [*chain.from_iterable(map(astuple, joiners))]
            self._do(lambda: self._db.execute(statement, values).close())
        self.lines += len(joiners)

    def sort(self) -> None:
        self._do(lambda: self._db.executescript(_QUERIES["sort"]))
        [(self.distinct, self.bad)] = self._rows("counts", no_host=host_key(""))
        self.busiest = {host: (name, urls) for host, name, urls in self._rows("busiest", limit=BUSIEST_HOSTS) if name}

    def batch(self, load: str, after: int, count: int) -> Callable[[], str]:
        """Starts to read that many rows for one of the LOADS. The function waits for them."""
        rows = self._start_query(load, after=after, until=after + count)
        return lambda: str(rows()[0][0])

    def _rows(self, name: str, **parameters: object) -> list[Any]:
        return self._start_query(name, **parameters)()

    def _start_query(self, name: str, **parameters: object) -> Callable[[], list[Any]]:
        return self._start(lambda: self._db.execute(_QUERIES[name], parameters).fetchall())

    def _do(self, work: Callable[[], T]) -> T:
        return self._start(work)()

    def _start(self, work: Callable[[], T]) -> Callable[[], T]:
        return start_in_thread(self._pool, sqlite_errors(self._path)(work))
