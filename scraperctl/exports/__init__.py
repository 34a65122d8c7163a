"""Writes a task's results as a table, JSON, CSV, TSV, lines of a template, or WARC, a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, BinaryIO, cast

import msgspec

from scraperctl.exports.aligned import table_text
from scraperctl.exports.columns import Batches, Columns, Rows, item_keys_in
from scraperctl.exports.formats import delimited_text, json_array_text, json_lines_text
from scraperctl.exports.plan import FORMATS, Export, check_export, plan_export
from scraperctl.exports.template import parse_template, template_text
from scraperd.model.batches import BATCH_BYTES
from scraperd.protocol.views import PageView, TaskView

__all__ = ["FORMATS", "Export", "check_export", "plan_export", "write_results", "write_warc"]


def write_results(out: BinaryIO, export: Export, task: TaskView, batches: Batches, *, width: int | None = None) -> int:
    """Writes and flushes each batch as it comes, and returns the number of results. A table is cut to `width`."""
    count = 0

    def counted() -> Iterator[list[dict[str, Any]]]:
        nonlocal count
        for batch in batches:
            count += len(batch)
            yield batch

    texts = _text(export, task, counted(), width)
    with _packed(out, export.compressed) as stream:
        for text in texts:
            stream.write(text.encode(errors="backslashreplace"))
            stream.flush()
    out.flush()
    return count


def write_warc(out: BinaryIO, export: Export, task: TaskView, pages: Iterable[PageView]) -> int:
    """Writes a record for each kept page, and returns their number."""
    from scraperctl.exports.warc import write_archive  # warcio is slow to import

    return write_archive(out, task, pages, compressed=export.compressed)


def _text(export: Export, task: TaskView, batches: Batches, width: int | None) -> Iterator[str]:
    if export.format in ("jsonl", "json") and not export.names:
        return json_lines_text(batches) if export.format == "jsonl" else json_array_text(batches)
    if export.format == "table" and task["status"] == "completed":
        batches = _with_long_first(iter(batches))  # no row has to be waited for, so many can settle the widths
    names, rows = _flat(export, task, batches)
    if export.template is not None:
        return template_text(parse_template(export.template), rows)
    if export.format == "table":
        return table_text(names, rows, task["total"], width)
    if export.format in ("csv", "tsv"):
        return delimited_text(names, rows, "\t" if export.format == "tsv" else ",", terminal=export.terminal)
    picked = ([dict(zip(names, row, strict=True)) for row in batch] for batch in rows)
    return json_lines_text(picked) if export.format == "jsonl" else json_array_text(picked)


def _flat(export: Export, task: TaskView, batches: Batches) -> tuple[Sequence[str], Iterator[Rows]]:
    """The names of the columns, and the rows."""
    keys = task.get("item_columns", [])
    columns = Columns(task["options"], task["input_columns"], keys if task["status"] == "completed" else None)
    columns.check(export.names)
    if columns.come_from_pages and not export.names:
        rest, first = iter(batches), list[dict[str, Any]]()
        while not keys and task["status"] != "completed" and (batch := next(rest, None)) is not None:
            first += batch  # the header must wait for the first item
            keys = item_keys_in(batch)
        columns = Columns(task["options"], task["input_columns"], keys)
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
