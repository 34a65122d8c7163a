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
        rows = (_cells(message, by_links) for message in chain(first, group))
        sample = take_sample(rows)
        try:
            layout = find_layout(sample, reading)
        except NoSuchColumn as error:
            refusal = refusal or error
            continue
        if others := [quoted(name) for name in sheets if name != sheet]:
            reading.note(f"read the sheet {quoted(sheet)}, and not {', '.join(others)}")
        if by_links:
            reading.note("took the addresses behind the links, and kept their text as a further column")
        yield from table_rows(chain(sample, rows), layout, reading)
        return
    if refusal:
        raise refusal


def _has_mostly_links(messages: list[Any]) -> bool:
    """Whether more rows have an address behind a cell than show one."""
    linked = sum(any(url for _, url in links) for *_, links in messages)
    shown = (any(likeness(trim(cell)) >= Likeness.HOST for cell in cells) for _, _, cells, _ in messages)
    return linked > 0 and linked > sum(shown)


def _cells(message: Any, by_links: bool) -> Cells:
    _, line, cells, links = message
    for at, url in links if by_links else ():
        cells = [*cells[:at], url or cells[at], *cells[at + 1 :], cells[at] if url else ""]
    if sum(map(len, cells)) > MAX_LINE_CHARS:
        raise too_long(line)
    return line, [trim(cell) for cell in cells]
