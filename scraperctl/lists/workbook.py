"""Reads a list from a workbook: xlsx, xls or ods.

The library holds a sheet whole, and aborts the process if it cannot. So it runs in `sheets`, a process of its own
with a limit on its memory.
"""

import subprocess
import sys
from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import IO, Any

import msgpack

from scraperctl.client.upload import Row
from scraperctl.lists.cells import Cells, Likeness, Reading, likeness, quoted, take_sample, too_long, trim
from scraperctl.lists.tables import find_layout, table_rows
from scraperctl.lists.url_column import NoSuchColumn
from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_LINE_CHARS, MIB
from scraperd.model.units import show_size

MAX_WORKBOOK_MEMORY = 2048 * MIB


def workbook_rows(file: IO[bytes], reading: Reading) -> Iterator[Row]:
    """The rows of the first visible sheet that has the wanted column."""
    command = [sys.executable, "-P", "-m", "scraperctl.lists.sheets", str(MAX_WORKBOOK_MEMORY)]
    with subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield from _first_list(_messages(process), reading)
        finally:
            process.kill()


def _messages(process: "subprocess.Popen[bytes]") -> Iterator[Any]:
    try:
        for message in msgpack.Unpacker(process.stdout):
            if isinstance(message, str):
                raise BadInput(f"it cannot be read as a workbook ({message}); save the sheet as CSV")
            yield message
    except msgpack.BufferFull:
        raise BadInput(f"a row is over the limit of {MAX_LINE_CHARS:,} characters") from None
    if process.wait():
        limit = show_size(MAX_WORKBOOK_MEMORY)
        raise BadInput(f"the workbook is damaged, or needs over {limit} of memory; save the sheet as CSV")


def _first_list(messages: Iterator[Any], reading: Reading) -> Iterator[Row]:
    sheets: list[str] = next(messages)
    refusal = None
    for sheet, group in groupby(messages, itemgetter(0)):
        first = take_sample(group)
        by_links = not reading.keywords and _has_mostly_links(first)
        sample = take_sample(_cells(_without_labels(message) if by_links else message, by_links) for message in first)
        try:
            layout = find_layout(sample, reading)
        except NoSuchColumn as error:
            refusal = refusal or error
            continue
        if others := [quoted(name) for name in sheets if name != sheet]:
            reading.note(f"read the sheet {quoted(sheet)}, and not {', '.join(others)}")
        if by_links:
            reading.note("took the addresses behind the links, and kept their text as a further column")
        url_column = None if reading.keywords else layout.column
        rows = (
            _cells(message, by_links, url_column if message[1] >= layout.start else None)
            for message in chain(first, group)
        )
        yield from table_rows(rows, layout, reading)
        return
    if refusal:
        raise refusal


def _has_mostly_links(messages: list[Any]) -> bool:
    """Whether more rows have an address behind a cell than show one. A formula's label shows none."""
    linked = shown = 0
    for _, _, cells, links, formulas in messages:
        labels = {at for at, url in formulas if url != cells[at]}
        linked += any(url for _, url in links) or any(_may_be_url(url) for at, url in formulas if at in labels)
        shown += any(likeness(trim(cell)) >= Likeness.HOST for at, cell in enumerate(cells) if at not in labels)
    return linked > 0 and linked > shown


def _may_be_url(address: str | None) -> bool:
    """A formula may as well lead to a mail address, or to another sheet."""
    return address is None or likeness(trim(address)) >= Likeness.HOST


def _without_labels(message: Any) -> Any:
    """A label such as example.com must not pass for a second column of URLs."""
    sheet, line, cells, links, formulas = message
    labels = {at for at, url in formulas if url and _may_be_url(url)}
    return sheet, line, ["label" if at in labels and cell else cell for at, cell in enumerate(cells)], links, formulas


def _cells(message: Any, by_links: bool, url_column: int | None = None) -> Cells:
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
        raise too_long(line)
    return line, [trim(cell) for cell in cells]
