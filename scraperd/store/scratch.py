"""Removes duplicates from a list of any length, and numbers and sorts it, in a temporary SQLite file.

The store then receives the rows of each table in key order, which is much faster than in the list's order.
"""

import os
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, Self, TypeVar

from gevent.threadpool import ThreadPool

from scraperd.model.entry import NewUrl
from scraperd.model.limits import BATCH_BYTES, batches
from scraperd.model.task import BUSIEST_HOSTS
from scraperd.model.urls import host_key
from scraperd.store.base import start_in_thread
from scraperd.store.queries import load_queries
from scraperd.store.sqlite import sqlite_errors

T = TypeVar("T")
LOAD_QUERIES = ("add_urls", "add_seen", "add_fresh_pending")
ROWS_PER_INSERT = 500
_columns_of = attrgetter("key", "host", "name", "entry", "input")
_QUERIES = load_queries("sqlite", "scratch")


def keep_scratch_files_in(folder: Path) -> None:
    """Makes SQLite put the temporary files of this process in `folder`, since /tmp is often in memory and too small.

    Call it before any other thread uses SQLite. SQLITE_TMPDIR would come too late, since it is read at import. The
    folder is named by a descriptor, so that its path needs no quoting.
    """
    fd = os.open(folder, os.O_DIRECTORY)  # open until the process ends
    with sqlite_errors(folder / "scratch"), closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"PRAGMA temp_store_directory = '/proc/self/fd/{fd}'")


class ScratchFile:
    """A temporary database for one list. Call `add` for its URLs, then `sort`, and then read it with `batch`.

    The file has no name, so even a crash leaves nothing behind. A short list never reaches the disk.
    """

    def __init__(self, folder: Path) -> None:
        self.lines = self.size = self.distinct = self.bad = 0
        self.busiest: dict[int, tuple[str, int]] = {}
        self._widest = 0
        self._path = folder / "scratch"
        self._pool = ThreadPool(1)
        self._db = sqlite3.connect("", isolation_level=None, check_same_thread=False, cached_statements=4)

    def __enter__(self) -> Self:
        self._run(lambda: self._db.executescript(_QUERIES["create"]))
        return self

    def __exit__(self, *_: object) -> None:
        self._db.interrupt()
        self._run(self._db.close)
        self._pool.kill()

    def add(self, new_urls: Iterable[NewUrl]) -> None:
        for batch in batches(new_urls, _size, ROWS_PER_INSERT):
            self._insert(batch)

    def _insert(self, new_urls: list[NewUrl]) -> None:
        """Inserts the URLs with one statement, as bound values. Passing them as JSON would take twice as long."""
        statement = _QUERIES["add"] + ", (?, ?, ?, ?, ?)" * (len(new_urls) - 1)
        values = [*chain.from_iterable(map(_columns_of, new_urls))]
        self._run(lambda: self._db.execute(statement, values).close())
        sizes = [*map(_size, new_urls)]
        self.lines += len(new_urls)
        self.size += sum(sizes)
        self._widest = max(self._widest, *sizes)

    def sort(self) -> None:
        """Removes duplicates and sorts the list. Counts its distinct and its bad URLs, and finds its busiest hosts."""
        self._run(lambda: self._db.executescript(_QUERIES["sort"]))
        [(self.distinct, self.bad)] = self._rows("counts", no_host=host_key(""))
        self.busiest = {host: (name, urls) for host, name, urls in self._rows("busiest", limit=BUSIEST_HOSTS) if name}

    def batch(self, load: str, after: int, count: int) -> Callable[[], tuple[int, str]]:
        """Starts to read up to `count` rows in the background, for the one of LOAD_QUERIES that `load` names.

        Returns a function that waits for them, and gives the next value of `after` and the rows as JSON.
        """

        def read() -> tuple[int, str]:
            until = after + count
            if load == "add_urls" and count * self._widest > BATCH_BYTES:
                for (rows_that_fit,) in self._query("url_sizes", after=after, until=until, limit=count):
                    until = after + rows_that_fit
            return until, self._query(load, after=after, until=until)[0][0]

        return self._start(read)

    def _rows(self, name: str, **parameters: object) -> list[Any]:
        return self._run(lambda: self._query(name, **parameters))

    def _query(self, name: str, **parameters: object) -> list[Any]:
        return self._db.execute(_QUERIES[name], parameters).fetchall()

    def _run(self, work: Callable[[], T]) -> T:
        return self._start(work)()

    def _start(self, work: Callable[[], T]) -> Callable[[], T]:
        return start_in_thread(self._pool, sqlite_errors(self._path)(work))


def _size(new_url: NewUrl) -> int:
    return len(new_url.entry) + len(new_url.input or "")
