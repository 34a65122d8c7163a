"""Runs an export: reads a task from the daemon, flattens it as the format needs, and calls the format's writer."""

import gc
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from scraperctl.client import Client, Only, Result
from scraperctl.display.progress import Draw, export_progress, progress
from scraperctl.display.terminal import note, warn
from scraperctl.exports.column_types import converted
from scraperctl.exports.columns import (
    SUCCEEDED,
    AvailableColumns,
    Batches,
    ChangeColumns,
    HistoryColumns,
    LinkColumns,
    ResultColumns,
    Table,
    choose_columns,
    item_keys_in,
    item_keys_of_changes,
    upsert_key,
)
from scraperctl.exports.plan import Export, check_width
from scraperd.model.errors import BadInput
from scraperd.model.limits import BATCH_BYTES
from scraperd.model.text import format_count, printable
from scraperd.protocol.views import PageStream, TaskView, is_set_anywhere, keeps_items_whole

T = TypeVar("T")

_ROWS_FOR_WIDTHS = 200


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """Makes the collector run less often. Rows are many small lists with no cycles, and it took a third of the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_rare_garbage_collection()
def write_export(client: Client, task: TaskView, export: Export, *, patient: bool, earlier: Sequence[int] = ()) -> None:
    """Exports what the task has now, in list order. With `patient`, it waits for a daemon that is restarting.

    In an export of changes, those of the `earlier` tasks come first.
    """
    request = export.request
    only = request.only if request.subject == "results" else None
    read_results = partial(
        client.result_batches, task["id"], only=only, patient=patient, all_levels=request.link_report
    )
    read_pages = partial(client.page_streams, task["id"], only=only, patient=patient)
    total = _finished_count(task, only)
    with progress(enabled=export.destination.kind != "stdout", after=0.3) as draw:
        results: Batches = _with_progress(read_results(), total, draw)
        if request.save_to is not None:
            from scraperctl.exports.saving import with_files_saved

            kept = read_pages() if request.saves_pages or _keeps_only_downloads(task) else iter(())
            is_bad = task["verdict"] == "bad"
            results = with_files_saved(
                results, kept, task["options"], request.save_to, request.save_field, is_bad=is_bad
            )
            if request.changes or export.format.takes == "pages":
                deque(results, maxlen=0)  # files are saved as the results are read, and these exports read none
        if export.format.takes == "pages":
            pages = _with_progress(([page] for page in read_pages()), total, draw)
            written = format_count(write_pages(export, task, pages), "page")
        elif request.changes:
            read_changes = partial(_change_batches, client, [*earlier, task["id"]], patient, export.skips_delivered)
            written = format_count(write_changes(export, task, read_changes), "change")
        elif request.link_report:
            from scraperctl.exports.link_report import link_batches

            links = link_batches(results, _with_progress(read_results(links=True), total, draw), request.only)
            written = format_count(write_links(export, task, links), "link")
        else:
            written = format_count(write_results(export, task, results), _result_noun(export))
    _report_written(export, written)


def _change_batches(client: Client, tasks: Sequence[int], patient: bool, undelivered: bool) -> Batches:
    return (batch for task in tasks for batch in client.change_batches(task, patient=patient, undelivered=undelivered))


def follow_export(client: Client, task: TaskView, export: Export, seconds: float | None) -> TaskView:
    """Exports the results as they arrive. Returns the task as it is when it ends, or when the time is up."""
    if not export.can_follow:
        task = client.wait(task["id"], seconds)
        write_export(client, task, export, patient=True)
        return task
    only, ended = export.request.only, task

    def batches() -> Iterator[list[Result]]:
        nonlocal ended
        ended = (yield from client.result_batches(task["id"], only=only, follow=True, seconds=seconds)) or task

    total = _finished_count(task, only) + task["pending"]
    with progress(enabled=export.destination.kind != "stdout", after=0.3) as draw:
        count = write_results(export, task, _with_progress(batches(), total, draw))
    _report_written(export, format_count(count, _result_noun(export)))
    return ended


def write_results(export: Export, task: TaskView, batches: Batches) -> int:
    """Writes the results, and returns the number of rows. A format that takes whole results has one for each."""
    results = _CountedBatches(batches)
    if _takes_whole_records(export):
        export.format.load()(export, results)
        return results.count
    columns_for = partial(ResultColumns, export.request, task["options"], task["input_columns"])
    keys, more_keys = task.get("item_columns", []), task["status"] != "completed"
    available, rest = columns_for(keys, more_keys=more_keys), iter(results)
    if available.depends_on_keys():
        first: list[Result] = []
        while more_keys and not keys and (batch := next(rest, None)) is not None:  # wait for the first item
            first += batch
            keys = item_keys_in(batch)
        available, rest = columns_for(keys, more_keys=more_keys), chain([first], rest)
    has_default_keys = available.come_from_pages and not export.request.names
    return _write_table(export, task, available, available.warning_of_late_keys(rest) if has_default_keys else rest)


def _result_noun(export: Export) -> str:
    return "result" if _takes_whole_records(export) else "row"


def write_links(export: Export, task: TaskView, batches: Batches) -> int:
    """Writes the rows of a link report, and returns their number."""
    links = _CountedBatches(batches)
    _write_table(export, task, LinkColumns(), links)
    return links.count


def write_changes(export: Export, task: TaskView, read: Callable[[], Batches]) -> int:
    """Writes the changes, and returns their number.

    If the items' keys name the columns, `read` is called twice, because an item that is gone may have other keys.
    """
    changes, keys = _CountedBatches(read()), task.get("item_columns", [])
    if _takes_whole_records(export):
        export.format.load()(export, changes)
        return changes.count
    if keeps_items_whole(task["options"]) and not export.request.names:
        keys = item_keys_of_changes(keys, read())
    _write_table(export, task, ChangeColumns(export.request, task["options"], task["input_columns"], keys), changes)
    return changes.count


def write_history(export: Export, task: TaskView, read: Callable[[], Batches], *, of_item: bool) -> int:
    """Writes the runs of the task's name, or one item's values in them, and returns the number of rows.

    For an item, a table calls `read` twice, because earlier runs may have had other fields.
    """
    rows = _CountedBatches(read())
    if _takes_whole_records(export):
        export.format.load()(export, rows)
    else:
        keys = [*{key: None for batch in read() for row in batch for key in row}] if of_item else None
        _write_table(export, task, HistoryColumns(task["options"], keys), _with_large_first_batch(iter(rows)))
    _report_written(export, format_count(rows.count, "run"))
    return rows.count


def write_pages(export: Export, task: TaskView, batches: Iterable[list[PageStream]]) -> int:
    """Writes the kept pages, and returns their number."""
    pages = _CountedBatches(batches)
    export.format.load()(export, task, chain.from_iterable(pages))
    return pages.count


def remove_stale_partial(export: Export) -> None:
    """Removes what an earlier bad run wrote beside the export. Call it once a good run has been written."""
    stale = export.as_partial()
    try:
        if stale.writes_in_place:
            stale.format.load("remove_partial")(stale)
        elif stale.destination.kind == "file" and (path := Path(stale.destination.path)).is_file():
            path.unlink()
    except (OSError, BadInput) as error:
        warn(f"{stale.destination_name} is from an earlier run, and could not be removed: {error}")


def _takes_whole_records(export: Export) -> bool:
    return export.format.takes == "records" and not export.request.shapes_rows


def _write_table(export: Export, task: TaskView, available: AvailableColumns, records: Batches) -> int:
    """Flattens the records into the columns that the request chooses, writes the rows, and returns their number."""
    request, format = export.request, export.format
    columns = choose_columns(available, request, compact=format.is_for_reading)
    check_width(format, len(columns))
    if isinstance(available, ResultColumns):
        available.warn_of_hidden_fields(columns)
    key = upsert_key(available, request, columns)
    if key is None and request.upsert is not None:
        raise BadInput(printable(f"--upsert names {request.upsert}, and no item has that key so far"))
    if format.is_for_reading and task["status"] == "completed":
        records = _with_large_first_batch(iter(records))
    flat = available.rows(records, columns if key is None else [*columns, SUCCEEDED])
    rows = _CountedBatches(converted(columns, flat))
    table = Table(columns, rows, task["total"], key)
    if format.takes == "records":
        names = table.names
        format.load()(export, ([dict(zip(names, row, strict=True)) for row in batch] for batch in rows))
    else:
        format.load()(export, table)
    return rows.count


def _with_large_first_batch(batches: Iterator[list[dict[str, Any]]]) -> Batches:
    """Joins the first batches into one, because an aligned table takes its widths from its first batch."""
    first: list[dict[str, Any]] = []
    bytes_left = BATCH_BYTES
    while len(first) < _ROWS_FOR_WIDTHS and bytes_left > 0 and (batch := next(batches, None)) is not None:
        first += batch
        bytes_left -= len(msgspec.json.encode(batch))
    yield first
    yield from batches


class _CountedBatches(Generic[T]):
    """Passes batches on, and counts their members."""

    def __init__(self, batches: Iterable[list[T]]) -> None:
        self._batches = batches
        self.count = 0

    def __iter__(self) -> Iterator[list[T]]:
        for batch in self._batches:
            self.count += len(batch)
            yield batch


def _with_progress(batches: Iterable[list[T]], total: int, draw: Draw) -> Iterator[list[T]]:
    count = 0
    for batch in batches:
        yield batch
        count += len(batch)
        draw(export_progress(count, max(count, total)))


def _keeps_only_downloads(task: TaskView) -> bool:
    """Returns whether the task's kept bodies are all downloads, which are then saved beside a --save-field."""
    return is_set_anywhere(task["options"], "download") and not is_set_anywhere(task["options"], "keep_pages")


def _finished_count(task: TaskView, only: Only) -> int:
    return {"ok": task["done"], "failed": task["failed"], None: task["done"] + task["failed"]}[only]


def _report_written(export: Export, written: str) -> None:
    """Tells a user at a terminal what was written. Anyone is told if the file's name did not choose its format."""
    destination = export.destination
    if export.is_fallback_format and destination.kind == "file":
        why = "since its name says no format. --format chooses one"
        note(f"Wrote {written} to {destination.name} as JSON Lines, {why}.")
    elif destination.kind != "stdout" and sys.stderr.isatty():
        note(f"Wrote {written} to {export.destination_name}.")
