"""Reads a table's rows by its header and its column of URLs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from scraperctl.client.upload import Row
from scraperctl.lists.cells import (
    Cells,
    Likeness,
    Reading,
    could_be_heading,
    is_heading,
    likeness,
    quoted,
)
from scraperctl.lists.headers import find_header
from scraperctl.lists.url_column import pick_column
from scraperd.model.column_names import MAX_COLUMNS
from scraperd.model.errors import BadInput

_RULE = re.compile(r"[-=:+]{3,}")  # under the header of a table that was printed


class Layout(NamedTuple):
    header: list[str] | None
    start: int  # the first line that may hold data
    names: list[str]
    column: int  # the one with the URLs


def find_layout(sample: list[Cells], reading: Reading) -> Layout:
    rows = [(line, cells) for line, cells in sample if any(cells)]
    if not rows:
        return Layout(None, 0, ["1"], 0)
    for line, cells in rows:
        _check_width(line, cells)
    at = find_header(rows, reading)
    header = None if at is None else rows[at][1]
    if at is not None:
        titles, data = rows[:at], rows[at + 1 :]
    else:
        titles = list(takewhile(lambda row: len(row[1]) == 1 and could_be_heading(row[1][0]), rows))
        titles = [] if reading.keywords or len(titles) == len(rows) else titles
        data = rows[len(titles) :]
    start = rows[at][0] + 1 if at is not None else data[0][0]
    if header and data and all(map(_RULE.fullmatch, filter(None, data[0][1]))):
        start = data.pop(0)[0] + 1
    widths = {len(cells) for _, cells in data}
    width = max(len(header), min(widths, default=0)) if header else max(widths)
    names = _names(header or [], width)
    columns: dict[str, list[str]] = {name: [] for name in names}
    for _, cells in data:
        for name, cell in zip(names, cells, strict=False):
            columns[name].append(cell)
    column = names.index(pick_column(columns, reading))
    for line, cells in titles:
        if not cells[0].startswith("#"):
            reading.note(f"passed over line {line}, above the table: {quoted(' '.join(filter(None, cells)))}")
    if header and not is_heading(names[column], reading.keywords) and names[column] != reading.column:
        reading.note(f"took line {rows[len(titles)][0]} for a header: {quoted(', '.join(header))}")
    return Layout(header, start, names, column)


def table_rows(rows: Iterable[Cells], layout: Layout, reading: Reading, separator: str = "") -> Iterator[Row]:
    header, start, names, column = layout
    width, keywords = len(names), reading.keywords
    unnamed = [name for at, name in enumerate(names) if not header or at >= len(header) or not header[at]]
    commented = uneven = False
    for line, cells in rows:
        if line < start or not any(cells) or cells == header:
            continue
        if cells[0][:1] == "#" and _is_comment(cells, column, keywords):
            if not commented:
                reading.note(f"passed over line {line}, and any others that start with #, as comments")
                commented = True
            continue
        if len(cells) == 1 and column:  # a line of something else, which is shown as the bad URL that it is
            yield ("", {names[0]: cells[0]}) if keywords or could_be_heading(cells[0]) else cells[0]
            continue
        if len(cells) < width:
            cells = cells + [""] * (width - len(cells))
        others = dict(zip(names, cells, strict=False))
        value = cells[column] if keywords else others.pop(names[column])
        if len(cells) > width and any(extra := cells[width:]):
            _check_width(line, cells)
            whole = separator.join([value, *extra])
            joins = column == width - 1 and separator in (",", ";", "|") and not keywords and " " not in whole
            if joins:
                value = whole
            else:
                others |= {
                    name: cell for name, cell in zip(_names(names, len(cells))[width:], extra, strict=True) if cell
                }
            if header and not uneven:
                uneven = True
                fate = "taken as the rest of the URL" if joins else "kept under their numbers; are quotes missing?"
                reading.note(f"line {line} has more cells than the header; such cells are {fate}")
        for name in unnamed:
            if others.get(name) == "":
                del others[name]
        yield (value, others) if others else value


def _names(header: list[str], width: int) -> list[str]:
    """A name for each column: its heading, else its number, with a count if it is taken."""
    names: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for at in range(width):
        name = base = " ".join(header[at].split()) if at < len(header) and header[at] else str(at + 1)
        while name in names:
            counts[base] += 1
            name = f"{base}_{counts[base] + 1}"
        names[name] = None
    return list(names)


def _is_comment(cells: list[str], column: int, keywords: bool) -> bool:
    """A first cell such as #1042 or #N/A is data."""
    if cells[0].startswith("# ") or not cells[0].strip("#"):
        return not (cells[0][2:].isdecimal() and len(cells) > 1)
    return not keywords and (len(cells) == 1 or (column == 0 and likeness(cells[0].lstrip("#")) > Likeness.NONE))


def _check_width(line: int, cells: list[str]) -> None:
    if len(cells) > MAX_COLUMNS:
        raise BadInput(f"line {line} is over the limit of {MAX_COLUMNS:,} columns; a list has one URL on each line")
