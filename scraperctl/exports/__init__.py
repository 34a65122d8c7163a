"""Writes a task's results, links or changes in any of the formats, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, cast

import msgspec

from scraperctl.exports.aligned import table_text
from scraperctl.exports.change_columns import ChangeColumns, item_keys_of_changes
from scraperctl.exports.columns import LINK_COLUMNS, Batches, Columns, Rows, item_keys_in
from scraperctl.exports.formats import delimited_text, json_array_text, json_lines_text
from scraperctl.exports.plan import FORMATS, TYPED, Export, check_export, check_width, plan_export
from scraperctl.exports.template import parse_template, template_text
from scraperd.model.batches import BATCH_BYTES
from scraperd.protocol.shapes import keeps_items_whole
from scraperd.protocol.views import PageView, TaskView

__all__ = [
    "FORMATS",
    "Export",
    "check_export",
    "plan_export",
    "write_changes",
    "write_links",
    "write_results",
    "write_warc",
]

_Flat = tuple[Sequence[str], Iterable[Rows]]  # the names of the columns, and the rows


def write_results(out: BinaryIO, export: Export, task: TaskView, batches: Batches, *, width: int | None = None) -> int:
    """Writes and flushes each batch as it comes, and returns the number of results. A table is cut to `width`."""
    return _write(out, export, task, batches, partial(_flat_results, export, task), width)


def write_links(out: BinaryIO, export: Export, task: TaskView, batches: Batches, *, width: int | None = None) -> int:
    def flat(links: Batches) -> _Flat:
        names = export.names or LINK_COLUMNS
        return names, ([[link[name] for name in names] for link in batch] for batch in links)

    return _write(out, export, task, batches, flat, width)


def write_changes(
    out: BinaryIO, export: Export, task: TaskView, read: Callable[[], Batches], *, width: int | None = None
) -> int:
    """`read` is called twice if the columns are the keys of items, since an item that is gone may have others."""

    def flat(changes: Batches) -> _Flat:
        needs_keys = keeps_items_whole(task["options"]) and not export.names
        keys = item_keys_of_changes(task["item_columns"], read()) if needs_keys else None
        columns = ChangeColumns(task["options"], task["input_columns"], keys)
        names = export.names or (columns.few if export.format == "table" else columns.every)
        return names, columns.rows(changes, names)

    return _write(out, export, task, read(), flat, width)


def write_warc(out: BinaryIO, export: Export, task: TaskView, pages: Iterable[PageView]) -> int:
    """Writes a record for each kept page, and returns their number."""
    from scraperctl.exports.warc import write_archive  # warcio is slow to import

    return write_archive(out, task, pages, compressed=export.compressed)


def _write(
    out: BinaryIO, export: Export, task: TaskView, batches: Batches, flat: Callable[[Batches], _Flat], width: int | None
) -> int:
    count = 0

    def counted() -> Iterator[list[dict[str, Any]]]:
        nonlocal count
        for batch in batches:
            count += len(batch)
            yield batch

    if export.format in TYPED:
        from scraperctl.exports.typed import write_typed

        names, rows = flat(counted())
        check_width(export, names)
        with _packed(out, export.compressed) as stream:
            write_typed(stream, export.format, names, rows)
    else:
        texts = _text(export, task, counted(), flat, width)
        with _packed(out, export.compressed) as stream:
            for text in texts:
                stream.write(text.encode(errors="backslashreplace"))
                stream.flush()
    out.flush()
    return count


def _text(
    export: Export, task: TaskView, batches: Batches, flat: Callable[[Batches], _Flat], width: int | None
) -> Iterator[str]:
    if export.format in ("jsonl", "json") and not export.names:
        return json_lines_text(batches) if export.format == "jsonl" else json_array_text(batches)
    if export.format == "table" and task["status"] == "completed":
        batches = _with_long_first(iter(batches))  # no row has to be waited for, so many can settle the widths
    names, rows = flat(batches)
    if export.template is not None:
        return template_text(parse_template(export.template), rows)
    if export.format == "table":
        return table_text(names, rows, task["total"], width)
    if export.format in ("csv", "tsv"):
        separator = "\t" if export.format == "tsv" else ","
        return delimited_text(names, rows, separator, terminal=export.terminal, raw=export.raw)
    picked = ([dict(zip(names, row, strict=True)) for row in batch] for batch in rows)
    return json_lines_text(picked) if export.format == "jsonl" else json_array_text(picked)


def _flat_results(export: Export, task: TaskView, batches: Batches) -> _Flat:
    keys = task.get("item_columns", [])
    columns_for = partial(Columns, task["options"], task["input_columns"], with_file=export.with_file)
    columns = columns_for(keys if task["status"] == "completed" else None)
    columns.check(export.names)
    if columns.come_from_pages and not export.names:
        rest, first = iter(batches), list[dict[str, Any]]()
        while not keys and task["status"] != "completed" and (batch := next(rest, None)) is not None:
            first += batch  # the header must wait for the first item
            keys = item_keys_in(batch)
        columns = columns_for(keys)
        batches = columns.watched(chain([first], rest))
    names = export.names or (columns.few if export.format == "table" else columns.every)
    return names, columns.rows(batches, names)


def _with_long_first(batches: Iterator[list[dict[str, Any]]]) -> Batches:
    first: list[dict[str, Any]] = []
    room = BATCH_BYTES
    while len(first) < 200 and room > 0 and (batch := next(batches, None)) is not None:
        first += batch
        room -= len(msgspec.json.encode(batch))
    yield first
    yield from batches


@contextmanager
def _packed(out: BinaryIO, compressed: bool) -> Iterator[BinaryIO]:
    if not compressed:
        yield out
        return
    from gzip import GzipFile

    with GzipFile(filename="", mode="wb", fileobj=out, compresslevel=4, mtime=0) as stream:
        yield cast(BinaryIO, stream)
