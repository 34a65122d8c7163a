"""Receives a client's list of URLs and loads it into the store.

The list first goes to a scratch file, where duplicates are merged and the rows are sorted. It is then loaded, in short
transactions, into a task that clients cannot see. One last commit publishes that task, so a list counts whole or not at
all.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from scraperd.model.columns import InputColumnNames
from scraperd.model.cookies import has_cookies_for
from scraperd.model.entry import NewUrl, new_listed_url, with_value
from scraperd.model.errors import BadInput, Refused
from scraperd.model.limits import MAX_LINE_CHARS, MIB
from scraperd.model.options import Options, check_list_columns, options_with, shown_options
from scraperd.model.secrets import hide_in_column, hide_in_url
from scraperd.model.settings import Trait
from scraperd.model.task import Task
from scraperd.model.urls import fill_template
from scraperd.store import intake, records
from scraperd.store.base import Store, as_json
from scraperd.store.intake import LOAD_QUERIES, ROWS_PER_INSERT, ScratchFile
from scraperd.supervisor.background import Purger
from scraperd.supervisor.control.server import ClientConnection
from scraperd.supervisor.greenlets import AdaptiveBatchSize
from scraperd.supervisor.halts import DiskMonitor

_decode_columns = msgspec.json.Decoder(dict[str, Any]).decode
SHORT_LIST, SHORT_LIST_BYTES, FEW_PAGES = 10_000, 16 * MIB, 100  # this much is accepted even below min_free_disk


class ReceivedList(NamedTuple):
    """What was learned about a list while it was received."""

    columns: list[str]  # the names of the list's other columns
    warnings: list[str]
    digest: str = ""  # a hash of the rows, by which a job that is run again is known to be unchanged


def receive_list(client: ClientConnection, scratch: ScratchFile, options: Options) -> ReceivedList:
    """Reads the client's list into the scratch file, and sorts it. Raises BadInput if the list holds no URL."""
    names = InputColumnNames()
    has_cookie_for = (
        has_cookies_for(options.cookies, time.time()) if options.cookies else None
    )  # None once a cookie fits

    def to_new_url(row: str | tuple[str, str]) -> NewUrl:
        nonlocal has_cookie_for
        found = listed_row(row, options, names)
        if has_cookie_for and has_cookie_for(found.name):
            has_cookie_for = None
        return found

    digest = blake2b(digest_size=12)
    for rows in client.receive_rows(shown_options(options)):
        digest.update(msgspec.msgpack.encode(rows))
        scratch.add(map(to_new_url, rows))
    scratch.sort()
    if scratch.bad == scratch.distinct:
        hint = " For a list of ids or keywords, use --url-template." if scratch.bad and not options.url_template else ""
        raise BadInput(f"the list holds no URL.{hint}")
    check_list_columns(options, names.known)
    if options.cookies and has_cookie_for:
        unused = f"no cookie in {options.cookies.name} is for a host of this list, or all that are have expired."
        return ReceivedList(list(names.known), [unused], digest.hexdigest())
    return ReceivedList(list(names.known), [], digest.hexdigest())


def listed_row(row: str | tuple[str, str], options: Options, names: InputColumnNames) -> NewUrl:
    """Prepares a row of the client's list for the store, and adds the names of its other columns to `names`."""
    template = options.url_template
    text, columns = (row.strip(), None) if isinstance(row, str) else (row[0].strip(), _columns(row[1]))
    value = text if template and text and options.placeholders else None
    if value:  # Only a job's `urls` can hold a secret, and those have no other columns.
        columns = with_value(columns or {}, value if columns else hide_in_column(options.secrets, value))
    if columns:
        names.add(columns)
    url = fill_template(template, text) if template and text else text
    found = new_listed_url(url, as_json(columns) if columns else None, value=value, routes=options.by_level[0].renders)
    return hide_in_url(options.secrets, found) if options.secrets else found


def _columns(text: str) -> dict[str, Any]:
    """Decodes the JSON object that holds a row's other columns."""
    if len(text) > 8 * MAX_LINE_CHARS:  # as JSON, a row also holds its names, and escapes
        raise BadInput(f"the list has a row of over {MAX_LINE_CHARS:,} characters")
    try:
        return _decode_columns(text)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise BadInput(f"a row's columns are no JSON object: {error}") from None


def _earlier_levels(options: Options) -> list[dict[str, Any]]:
    return [options_with(Trait.SHAPES_VALUES, level) for level in options.by_level[:-1]]


class ListImporter:
    """Builds unlisted tasks from a scratch file or from another task.

    Each `build` method yields the task to a `with` block. The task is purged afterwards, unless the block has published
    it or given it to background work.
    """

    def __init__(self, store: Store, purger: Purger, disk: DiskMonitor, state_dir: Path) -> None:
        self._store = store
        self._purger = purger
        self._disk = disk
        self._state_dir = state_dir

    def new_scratch(self) -> ScratchFile:
        """Returns a new scratch file, in which a list can be merged and sorted."""
        return ScratchFile(self._state_dir)

    @contextmanager
    def build(
        self,
        client: ClientConnection,
        scratch: ScratchFile,
        name: str,
        options: Options,
        columns: list[str],
        *,
        for_queue: bool,
    ) -> Iterator[Task]:
        """Yields a task with the scratch file's URLs.

        `for_queue` is false if they are only to be added to another task.
        """
        with self._purger.unlisted_task(name, options, for_queue=for_queue) as task:
            task.total = task.last_n = task.last_ticket = scratch.distinct
            task.busiest, task.input_columns = scratch.busiest, columns
            for load in (
                LOAD_QUERIES if for_queue else LOAD_QUERIES[:1]
            ):  # a list for another task needs no pending rows
                self._load(client, scratch, task, load)
            yield task

    @contextmanager
    def build_copy(self, client: ClientConnection, source: Task, name: str, options: Options) -> Iterator[Task]:
        """Yields a task with the URLs that were listed in `source`."""
        with self.new_scratch() as scratch:
            batch_size, after = AdaptiveBatchSize(most=ROWS_PER_INSERT), -1
            while after:
                with batch_size.step() as rows:
                    after, joiners = self._store.read(intake.read_listed_urls, source.id, after, rows, options)
                scratch.add(joiners)
                client.check_connected()
            self._store.read(records.find, source.id)  # a task that is being purged gave only a part
            scratch.sort()
            with self.build(client, scratch, name, options, source.input_columns, for_queue=True) as task:
                yield task

    @contextmanager
    def build_offline_copy(self, client: ClientConnection, source: Task, name: str, options: Options) -> Iterator[Task]:
        """Yields a task with copies of the pages that `source` has kept, to be read again without the network."""
        if not (source.options.keeps_bodies or source.options.offline):
            raise Refused(f"{source.label} has no kept pages. Only a task with --keep-pages can be copied --offline.")
        if _earlier_levels(options) != _earlier_levels(source.options):
            raise BadInput("an offline copy keeps the values from a job's earlier levels, so only the last can change")
        with self._purger.unlisted_task(name, options, for_queue=True) as task:
            task.input_columns, batch_size = source.input_columns, AdaptiveBatchSize(first=8, least=1)
            while True:
                with batch_size.step() as rows:
                    numbers = self._store.write(intake.copy_kept_pages, task, source.id, task.last_n, rows)
                if not numbers:
                    break
                task.total += len(numbers)
                task.last_n = task.last_ticket = numbers[-1]
                client.check_connected()
                if task.total > FEW_PAGES:
                    self._disk.require_free_space()
            yield task

    def _load(self, client: ClientConnection, scratch: ScratchFile, task: Task, load: str) -> None:
        """Copies the scratch file's rows into one table. Each batch is read while the previous one is written."""
        batch_size = AdaptiveBatchSize(first=256, least=16 if task.input_columns else 1000)
        if not scratch.distinct:  # a chained task, whose URLs come later
            return
        upcoming, read = scratch.batch(load, 0, 256), 0
        while read < scratch.distinct:
            read, part = upcoming()
            if scratch.distinct > SHORT_LIST or scratch.size > SHORT_LIST_BYTES:
                self._disk.require_free_space()
            with batch_size.step() as rows:
                upcoming = scratch.batch(load, read, rows)
                self._store.write(intake.insert_batch, task, load, part)
            client.check_connected()
