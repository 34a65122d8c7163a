"""Creates tasks and takes in their URLs: from a list, from a task that is copied, or from another task's results.

A list may be too long for memory and for one transaction. So it is first deduplicated and sorted in a scratch file, and
the task is then built unlisted, in many small commits. One last commit puts the task in the queue. A crash before that
leaves nothing that users can see.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from gevent.threadpool import ThreadPool

from scraperd.model.columns import InputColumnNames
from scraperd.model.counts import RowCounts
from scraperd.model.entry import Entry, NewUrl, new_listed_url, with_value
from scraperd.model.errors import BadInput, Refused, Unavailable, suggestion
from scraperd.model.limits import BATCH_BYTES, batches
from scraperd.model.options import Options, check_list_columns
from scraperd.model.result import ResultRow
from scraperd.model.secrets import hide_in_url
from scraperd.model.task import BUSIEST_HOSTS, Task
from scraperd.model.text import format_count, without_password
from scraperd.model.urls import fill_template, has_scheme, host_key, parse_url
from scraperd.store import frontier, lifecycle, queue, records
from scraperd.store.base import Tx, as_json, start_in_thread
from scraperd.store.changes import baseline
from scraperd.store.queries import load_queries
from scraperd.store.records import BackgroundWork
from scraperd.store.sqlite import sqlite_errors

T = TypeVar("T")
LOAD_QUERIES = ("add_urls", "add_seen", "add_fresh_pending")
ROWS_PER_INSERT = 500
_columns_of = attrgetter("key", "host", "name", "entry", "input")
_QUERIES = load_queries("sqlite", "scratch")

CHAINABLE_KEYS = ("url", "final_url")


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

    The file has no name, so even a crash leaves nothing behind. A short list never reaches the disk. The store receives
    the rows of each table in key order, which is much faster than in the list's order.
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
        """Starts reading up to `count` rows in a thread. `load` names the query of LOAD_QUERIES that they are for.

        Returns a function that waits for the read, and then returns the next value of `after` and the rows as JSON.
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


def create_task(tx: Tx, name: str, options: Options, *, for_queue: bool) -> Task:
    """Creates an empty, unlisted task. One that will never be listed gets a negative id, so users see no gaps."""
    if not tx.value("is_member", id=tx.node):
        raise Unavailable("this node is joining the store. Try again in a moment.")
    task_id = tx.value("next_id") if for_queue else -tx.value("next_serial")
    task = Task(id=task_id, name=name, options=options, owner=tx.node)
    records.save(tx, task)
    records.save_options(tx, task)
    return task


def _check_still_building(tx: Tx, task: Task) -> None:
    """Refuses to go on if the task was discarded, which happens when its node loses its lease."""
    current = records.load(tx, task.id)
    if current is None or current.stage != "building":
        raise Refused("this node lost its lease while the list was being stored. Nothing was added; try again.")


def insert_batch(tx: Tx, task: Task, load: str, batch: str) -> None:
    """Inserts a batch of rows from the scratch file, with the query that `load` names."""
    _check_still_building(tx, task)
    tx.run(load, task=task.id, batch=batch)


def read_listed_urls(tx: Tx, source: int, after: int, limit: int, options: Options) -> tuple[int, list[NewUrl]]:
    """Reads the next URLs of the task `source`, and leaves out those that a crawl found.

    Returns the number of the last row read, which is 0 at the end, and the URLs, ready to be added to another task.
    """
    if task := records.load(tx, source):
        records.check_supported(task, "copy")
    limit = tx.limit_by_size("url_sizes", limit, task=source, after=after)
    rows = tx.items("listed_urls", tuple[int, Entry, Any], task=source, after=after, limit=limit)
    return rows[-1][0] if rows else 0, [
        rebuild_listed_url(entry, cells, options) for _, entry, cells in rows if not entry.provenance
    ]


def rebuild_listed_url(entry: Entry, columns: object, options: Options) -> NewUrl:
    """Turns a stored URL of a list back into the form in which it was added, with its key and its host."""
    value = entry.extras.value if entry.extras else None
    cells, routes = as_json(columns) if columns else None, options.by_level[0].renders
    return hide_in_url(options.secrets, new_listed_url(entry.revealed.url, cells, entry.public, value, routes=routes))


def copy_kept_pages(tx: Tx, task: Task, source: int, after: int, limit: int) -> list[int]:
    """Copies the next URLs of `source` and their kept pages into an offline task. Returns their numbers."""
    _check_still_building(tx, task)
    records.check_supported(records.find(tx, source), "copy")
    limit = tx.limit_by_size("kept_sizes", limit, task=source, after=after)
    if numbers := tx.items("url_numbers", int, task=source, after=after, limit=limit):
        for query in ("copy_urls", "copy_pages"):
            tx.run(query, task=task.id, source=source, after=after, until=numbers[-1])
        tx.run("add_fresh_pending", task=task.id, batch=[[frontier.offline_host(n), n] for n in numbers])
    return numbers


def publish(tx: Tx, task: Task, who: str, *, stopped: bool = False, now: bool = False) -> None:
    """Puts a task that has been built at the bottom of the queue, where users can see it."""
    _check_still_building(tx, task)
    queue.check_name_is_free(tx, task.options.name)
    task = msgspec.structs.replace(task, owner=None, extra_slot=now, created_at=int(time.time()), counts=RowCounts())
    task.change_stage("publish")
    if stopped:
        task.change_status("stop")
    if task.options.since or task.options.compare_runs:
        baseline.attach(tx, task)
    what = format_count(task.total, "URL")
    if task.options.source:
        source, field = find_chain_source(tx, task.options)
        task.input_columns = chained_input_columns(task.options)
        task.waits_for, what = source.id, f"URLs to come from the field {field} of task {source.id}"
        if source.status == "completed":
            records.save_work(tx, BackgroundWork("chain", task.id, source=source.id), owner=None)
    records.log(tx, task, "status", f"added as {task.status}, with {what}", who)
    records.save(tx, task)
    tx.run("append_to_queue", id=task.id)
    if not stopped:
        lifecycle.save_or_complete(tx, task)  # a copy of a chained task that found no URL has none
    lifecycle.fill_slots(tx)


def start_trial(tx: Tx, task: Task, rows: list[NewUrl], input_columns: list[str]) -> None:
    """Starts the unlisted task behind `try`, `suggest` or `repair`, which has a few URLs and needs no slot."""
    _check_still_building(tx, task)
    frontier.add_urls(tx, task, rows)
    task.input_columns = input_columns
    task.change_stage("try")
    lifecycle.change_status(tx, task, "start")


def attach_list(
    tx: Tx, staged: Task, target: int, who: str, edit_options: queue.OptionsEditor | None
) -> BackgroundWork:
    """Schedules the background work that moves the URLs of the unlisted task `staged` into the task `target`.

    They are appended, unless `edit_options` is given. Then they are part of an edit, and replace the pending URLs.
    """
    _check_still_building(tx, staged)
    task = queue.edit(tx, target, edit_options, who) if edit_options else queue.find_editable(tx, target, "append to")
    names = InputColumnNames()
    names.add([*task.input_columns, *staged.input_columns])
    task.input_columns = list(names.known)
    what = "replaced the pending URLs with" if edit_options else "appended"
    records.log(tx, task, "edit", f"{what} a list of {staged.total}", who)
    if edit_options:
        task.clearing = tx.notification.queue_changed = True
        task.generation += 1
    records.save(tx, task)
    return records.save_work(
        tx, BackgroundWork("replace" if edit_options else "append", task.id, source=staged.id), tx.node
    )


def find_chain_source(tx: Tx, options: Options) -> tuple[Task, str]:
    """Returns the task and the field that `--from` names.

    Raises BadInput if that task cannot have the field, or one of the fields that `--carry` names.
    """
    name, _, field = (options.source or "").rpartition(":")
    source = records.find(tx, name)
    records.check_supported(source, "take URLs from")
    known = [*source.options.field_names, *source.item_columns, *CHAINABLE_KEYS]
    carried = [*known, "title", *source.input_columns]
    if source.status == "completed" or not source.options.has_own_columns:  # else more columns may appear
        for wanted, among in [(field, known), *((name, carried) for name in options.carry)]:
            if wanted not in among:
                has = ", ".join(among[:50])
                raise BadInput(f"{source.label} has no field {wanted}.{suggestion(wanted, among)} It has {has}.")
    check_list_columns(options, chained_input_columns(options))
    return source, field


def chained_input_columns(options: Options) -> list[str]:
    """Returns a chained task's input columns: those of `--carry`, and the value itself if a request body uses it."""
    columns = dict.fromkeys(options.carry)
    return list(with_value(columns, "?") if options.url_template and options.placeholders else columns)


def field_values(row: ResultRow, field: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yields each value of the field in a good result, with the other values of its item or page, for `--carry`."""
    if row.result.error is None:
        urls = {"url": row.entry.url, "final_url": row.result.final_url or row.entry.url}
        page = {**(row.input or {}), "title": row.result.title, **{key: without_password(urls[key]) for key in urls}}
        for values in (urls, row.result.fields or {}, *(row.result.items or ())):
            for text in _texts(values.get(field)):
                yield text, page | (row.result.fields or {} if values is urls else values)


def chained_url(options: Options, field: str, row: ResultRow, value: str, siblings: Mapping[str, Any]) -> NewUrl:
    """Makes a URL for a chained task from one value of the source's field. `siblings` has the values to carry."""
    columns = {name: siblings.get(name) for name in options.carry}
    if template := options.url_template:
        in_body = value if options.placeholders else None
        columns = {name: columns.get(name, value) for name in chained_input_columns(options)}
        url, cells = fill_template(template, value), as_json(columns) if columns else None
        return new_listed_url(url, cells, value=in_body, routes=options.by_level[0].renders)
    url = value if field == "url" else _absolute(value, row.result.final_url or row.entry.url)
    return new_listed_url(
        url, as_json(columns) if columns else None, row.result.public, routes=options.by_level[0].renders
    )


def _texts(value: object) -> Iterator[str]:
    """Yields a value as text, or each of its parts if it is a list. Empty values are left out."""
    if isinstance(value, list):
        for part in value:
            yield from _texts(part)
    elif value is not None and (text := str(value).strip()):
        yield text


def _absolute(value: str, page: str) -> str:
    """Resolves a relative link against its page, since a field may hold an href just as it was written."""
    url = None if has_scheme(value) or value.startswith("www.") else parse_url(value, page)
    return url.href if url else value
