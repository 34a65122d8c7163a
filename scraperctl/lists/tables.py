"""Finds a table's header and its column of URLs, and reads its rows by them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from scraperctl.lists.cells import (
    Cells,
    Likeness,
    Reading,
    Row,
    could_be_heading,
    is_heading,
    likeness,
    quoted,
    same_name,
)
from scraperctl.lists.columns import pick_column
from scraperd.model.errors import BadInput

MAX_COLUMNS = 16_384  # as in Excel
_HEADER_WITHIN = 50  # rows that are not empty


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
    at = _find_header(rows, reading)
    header = None if at is None else rows[at][1]
    if at is not None:
        titles, data = rows[:at], rows[at + 1 :]
    else:
        titles = list(takewhile(lambda row: len(row[1]) == 1 and could_be_heading(row[1][0]), rows))
        titles = [] if reading.keywords or len(titles) == len(rows) else titles
        data = rows[len(titles) :]
    start = rows[at][0] + 1 if at is not None else data[0][0]
    widths = Counter(len(cells) for _, cells in data)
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
        reading.note(f"took line {start - 1} for a header: {quoted(', '.join(header))}")
    return Layout(header, start, names, column)


def table_rows(rows: Iterable[Cells], layout: Layout, reading: Reading, separator: str = "") -> Iterator[Row]:
    header, start, names, column = layout
    width, keywords = len(names), reading.keywords
    unnamed = [name for at, name in enumerate(names) if not header or at >= len(header) or not header[at]]
    comments: list[int] = []
    uneven = False
    for line, cells in rows:
        if line < start or not any(cells) or cells == header:
            continue
        if cells[0][:1] == "#" and _is_comment(cells, column, keywords):
            if not comments:
                reading.note(f"passed over line {line}, and any others that start with #, as comments")
                comments.append(line)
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


def find_lone_header(values: list[str], reading: Reading) -> int | None:
    """Which of the first values of a single column is its header, if any."""
    column = reading.column
    top = values[:_HEADER_WITHIN]
    if not reading.keywords:
        top = list(takewhile(lambda value: could_be_heading(value), top))
    if column and not column.isdecimal():
        for at, value in enumerate(top):
            if same_name(value, column):
                return at
    if not reading.keywords:
        named = [at for at, value in enumerate(top) if is_heading(value, False)]
        lone = reading.tabular and len(top) == 1 < len(values) and not likeness(top[0])
        return named[0] if named else 0 if lone else None
    for at, value in enumerate(top[: 3 if reading.tabular else 1]):
        above_ids = not _has_digit(value) and len(values) > at + 1 and all(map(_has_digit, values[at + 1 :]))
        named_so = is_heading(value, True) and (at == 0 or above_ids)
        if (named_so or (above_ids and at == 0)) if reading.tabular else (named_so and above_ids):
            return at
    return None


def _find_header(rows: list[Cells], reading: Reading) -> int | None:
    table = [cells for _, cells in rows]
    if len({at for cells in table for at, cell in enumerate(cells) if cell}) == 1:
        return find_lone_header([max(cells) for cells in table], reading)
    top = table[:_HEADER_WITHIN]
    if not reading.keywords:
        top = top[: _first_with_url(table)]
    # A title or a group's heading may have the very word, but fills fewer cells than the header.
    fullest_first = sorted(range(len(top)), key=lambda at: -sum(map(bool, top[at])))
    if (column := reading.column) and not column.isdecimal():
        for at in fullest_first:
            if any(same_name(cell, column) for cell in top[at]):
                return at
    usual = Counter(sum(map(bool, cells)) for cells in table).most_common(1)[0][0]
    for at in fullest_first:
        if sum(map(bool, top[at])) * 2 > usual and any(is_heading(cell, reading.keywords) for cell in top[at]):
            return at
    if reading.keywords:
        columns = zip(*table, strict=False)
        return (
            0
            if any(name and not _has_digit(name) and rest and all(map(_has_digit, rest)) for name, *rest in columns)
            else None
        )
    below = table[len(top)] if len(top) < len(table) else []
    url_columns = [at for at, cell in enumerate(below) if likeness(cell) >= Likeness.HOST]
    for at in fullest_first:
        cells = top[at]
        over_urls = [cells[column] if column < len(cells) else "" for column in url_columns]
        numbers = sum(bool(cell) and not could_be_heading(cell) and cell != "#" for cell in cells)
        if (
            len(cells) > 1
            and all(map(could_be_heading, over_urls))
            and not cells[0].startswith("# ")
            and (not numbers or could_be_heading(cells[0]))
        ):
            return at
    return None


def _first_with_url(table: list[list[str]]) -> int:
    """Where the data surely has begun. A title may have a URL too: that of the report, or of the site."""
    for least in (Likeness.HOST, Likeness.DOTTED):
        found = (
            at
            for at, cells in enumerate(table)
            if cells[0][:2] != "# " and any(likeness(cell) >= least for cell in cells)
        )
        for first in islice(found, 1):
            for at, cells in enumerate(table[first + 1 : first + 10], first + 1):
                fuller = all(sum(map(bool, cells)) > sum(map(bool, above)) for above in table[:at])
                if fuller and any(is_heading(cell, False) for cell in cells) and not any(map(likeness, cells)):
                    return at + 1
            return first
    return len(table)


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


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
