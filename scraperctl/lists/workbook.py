"""Reads a list from a workbook: xlsx, xls or ods.

The calamine library holds a whole sheet in memory, and aborts the process if it cannot. So it runs in a child process
with a memory limit. `workbook_process` is that program, and describes the messages that this module reads.
"""

import subprocess
import sys
from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import IO, Any

import msgpack

from scraperctl.client.upload import Row
from scraperctl.lists.cells import (
    ListOptions,
    NumberedRow,
    UrlLikeness,
    line_too_long,
    quoted,
    take_sample,
    trim,
    url_likeness,
)
from scraperctl.lists.table import NoSuchColumn, find_layout, table_rows
from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_LINE_CHARS, MIB
from scraperd.model.text import format_size

MAX_WORKBOOK_MEMORY = 2048 * MIB


def workbook_rows(file: IO[bytes], options: ListOptions) -> Iterator[Row]:
    """Yields the rows of the first visible sheet that has the wanted column."""
    command = [sys.executable, "-P", "-m", "scraperctl.lists.workbook_process", str(MAX_WORKBOOK_MEMORY)]
    with subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield from _first_list(_messages(process), options)
        finally:
            process.kill()


def _messages(process: "subprocess.Popen[bytes]") -> Iterator[Any]:
    """Yields the child process's messages. Raises BadInput if it reports an error or dies."""
    try:
        for message in msgpack.Unpacker(process.stdout):
            if isinstance(message, str):
                raise BadInput(f"it cannot be read as a workbook ({message}); save the sheet as CSV")
            yield message
    except msgpack.BufferFull:
        raise BadInput(f"a row is over the limit of {MAX_LINE_CHARS:,} characters") from None
    if process.wait():
        limit = format_size(MAX_WORKBOOK_MEMORY)
        raise BadInput(f"the workbook is damaged, or needs over {limit} of memory; save the sheet as CSV")


def _first_list(messages: Iterator[Any], options: ListOptions) -> Iterator[Row]:
    sheets: list[str] = next(messages)
    first_error = None
    for sheet, group in groupby(messages, itemgetter(0)):
        first = take_sample(group)
        by_links = not options.keywords and _has_mostly_links(first)
        sample = take_sample(_cells(_without_labels(message) if by_links else message, by_links) for message in first)
        try:
            layout = find_layout(sample, options)
        except NoSuchColumn as error:
            first_error = first_error or error
            continue
        if others := [quoted(name) for name in sheets if name != sheet]:
            options.note(f"read the sheet {quoted(sheet)}, and not {', '.join(others)}")
        if by_links:
            options.note("took the addresses behind the links, and kept their text as a further column")
        url_column = None if options.keywords else layout.column
        rows = (
            _cells(message, by_links, url_column if message[1] >= layout.start else None)
            for message in chain(first, group)
        )
        yield from table_rows(rows, layout, options)
        return
    if first_error:
        raise first_error


def _has_mostly_links(messages: list[Any]) -> bool:
    """Returns whether more rows have a hyperlink than have a URL as visible text.

    The label of a HYPERLINK() formula does not count as such a URL.
    """
    linked = shown = 0
    for _, _, cells, links, formulas in messages:
        labels = {at for at, url in formulas if url != cells[at]}
        linked += any(url for _, url in links) or any(_may_be_url(url) for at, url in formulas if at in labels)
        shown += any(url_likeness(trim(cell)) >= UrlLikeness.HOST for at, cell in enumerate(cells) if at not in labels)
    return linked > 0 and linked > shown


def _may_be_url(address: str | None) -> bool:
    """Returns whether a formula's address is a URL or unknown. It could also be a mail address or another sheet."""
    return address is None or url_likeness(trim(address)) >= UrlLikeness.HOST


def _without_labels(message: Any) -> Any:
    """Masks the labels of link formulas, so that one such as example.com is not taken for a second column of URLs."""
    sheet, line, cells, links, formulas = message
    labels = {at for at, url in formulas if url and _may_be_url(url)}
    return sheet, line, ["label" if at in labels and cell else cell for at, cell in enumerate(cells)], links, formulas


def _cells(message: Any, by_links: bool, url_column: int | None = None) -> NumberedRow:
    """Turns a message into a table's row.

    With `by_links`, each link's address replaces its cell, and the cell's text moves to a new column at the end.
    Otherwise only a formula in `url_column` is replaced by its address.
    """
    _, line, cells, links, formulas = message
    wanted = {at: url for at, url in formulas if at == url_column or (by_links and _may_be_url(url))}
    if None in wanted.values():
        raise BadInput(
            f"row {line} has a HYPERLINK() formula whose address cannot be worked out; only text, cells, & and "
            "CONCATENATE can. Put the addresses in a column of their own"
        )
    if by_links:
        for at, behind in links:
            url = wanted.get(at) or behind
            cells = [*cells[:at], url or cells[at], *cells[at + 1 :], cells[at] if url else ""]
    elif wanted:
        cells = [wanted.get(at, cell) for at, cell in enumerate(cells)]
    if sum(map(len, cells)) > MAX_LINE_CHARS:
        raise line_too_long(line)
    return line, [trim(cell) for cell in cells]
