"""Writes a task's results as a table, JSON, CSV, TSV, lines of a template, or WARC, a batch at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

from scraperctl.exports.aligned import table_text
from scraperctl.exports.columns import all_columns, check_names, flat_rows, table_columns
from scraperctl.exports.formats import delimited_text, json_array_text, json_lines_text
from scraperctl.exports.plan import FORMATS, Export, check_export, plan_export
from scraperctl.exports.template import parse_template, template_text
from scraperd.protocol.views import PageView, TaskView

__all__ = ["FORMATS", "Export", "check_export", "plan_export", "write_results", "write_warc"]

Batches = Iterable[list[dict[str, Any]]]


def write_results(out: BinaryIO, export: Export, task: TaskView, batches: Batches, *, width: int | None = None) -> int:
    """Writes and flushes each batch as it comes, and returns the number of results. A table is cut to `width`."""
    count = 0

    def counted() -> Iterator[list[dict[str, Any]]]:
        nonlocal count
        for batch in batches:
            count += len(batch)
            yield batch

    check_names(export.names, task["options"], task["input_columns"])
    with _packed(out, export.compressed) as stream:
        for text in _text(export, task, counted(), width):
            stream.write(text.encode(errors="backslashreplace"))
            stream.flush()
    out.flush()
    return count


def write_warc(out: BinaryIO, export: Export, task: TaskView, pages: Iterable[PageView]) -> int:
    """Writes a record for each kept page, and returns their number."""
    from scraperctl.exports.warc import write_archive  # warcio is slow to import

    return write_archive(out, task, pages, compressed=export.compressed)


def _text(export: Export, task: TaskView, batches: Batches, width: int | None) -> Iterator[str]:
    options = task["options"]
    if export.template is not None:
        return template_text(parse_template(export.template), flat_rows(batches, export.names, options))
    if export.format in ("jsonl", "json"):
        if picked := export.names:
            flat = flat_rows(batches, picked, options)
            batches = ([dict(zip(picked, row, strict=True)) for row in rows] for rows in flat)
        return json_lines_text(batches) if export.format == "jsonl" else json_array_text(batches)
    if export.format == "table":
        names = export.columns or table_columns(options)
        if task["status"] == "completed":  # no row has to be waited for, so many can settle the widths
            batches = _with_long_first(iter(batches))
        return table_text(names, flat_rows(batches, names, options), task["total"], width)
    names = export.columns or all_columns(options, task["input_columns"])
    separator = "\t" if export.format == "tsv" else ","
    return delimited_text(names, flat_rows(batches, names, options), separator, terminal=export.terminal)


def _with_long_first(batches: Iterator[list[dict[str, Any]]]) -> Batches:
    first: list[dict[str, Any]] = []
    while len(first) < 200 and (batch := next(batches, None)) is not None:
        first += batch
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
