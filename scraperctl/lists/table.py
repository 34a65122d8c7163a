"""Reads a table, whether it came from CSV, a workbook or JSON arrays.

`find_layout` finds the header and the column of URLs in a sample of the rows. `table_rows` then reads all of them.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from scraperctl.client.upload import Row
from scraperctl.lists.cells import (
    ListOptions,
    NumberedRow,
    UrlLikeness,
    could_be_heading,
    is_known_heading,
    quoted,
    same_name,
    url_likeness,
)
from scraperd.model.columns import MAX_COLUMNS
from scraperd.model.errors import BadInput, suggestion

_RULE = re.compile(r"[-=:+]{3,}")  # the line under the header of a table that a program printed


class TableLayout(NamedTuple):
    """Where a table's data starts, what its columns are called, and which of them holds the URLs."""

    header: list[str] | None
    start: int  # the first line that may hold data
    names: list[str]
    column: int  # the index of the column that holds the URLs or keywords


def find_layout(sample: list[NumberedRow], options: ListOptions) -> TableLayout:
    """Works out a table's layout from its first rows, and notes any titles above it that are skipped."""
    rows = [(line, cells) for line, cells in sample if any(cells)]
    if not rows:
        return TableLayout(None, 0, ["1"], 0)
    for line, cells in rows:
        _check_width(line, cells)
    at = find_header(rows, options)
    header = None if at is None else rows[at][1]
    if at is not None:
        titles, data = rows[:at], rows[at + 1 :]
    else:
        titles = list(takewhile(lambda row: len(row[1]) == 1 and could_be_heading(row[1][0]), rows))
        titles = [] if options.keywords or len(titles) == len(rows) else titles
        data = rows[len(titles) :]
    start = rows[at][0] + 1 if at is not None else data[0][0]
    if header and data and all(map(_RULE.fullmatch, filter(None, data[0][1]))):
        start = data.pop(0)[0] + 1
    widths = {len(cells) for _, cells in data}
    width = max(len(header), min(widths, default=0)) if header else max(widths)
    names = _column_names(header or [], width)
    columns: dict[str, list[str]] = {name: [] for name in names}
    for _, cells in data:
        for name, cell in zip(names, cells, strict=False):
            columns[name].append(cell)
    column = names.index(pick_column(columns, options))
    for line, cells in titles:
        if not cells[0].startswith("#"):
            options.note(f"passed over line {line}, above the table: {quoted(' '.join(filter(None, cells)))}")
    if header and not is_known_heading(names[column], options.keywords) and names[column] != options.column:
        options.note(f"took line {rows[len(titles)][0]} for a header: {quoted(', '.join(header))}")
    return TableLayout(header, start, names, column)


def table_rows(
    rows: Iterable[NumberedRow], layout: TableLayout, options: ListOptions, separator: str = ""
) -> Iterator[Row]:
    """Yields each data row's URL or keyword, with its other columns. Comments and repeated headers are skipped.

    If the URL is in the last column and a row has too many cells, they are joined to the URL again with `separator`.
    """
    header, start, names, column = layout
    width, keywords = len(names), options.keywords
    unnamed = [name for at, name in enumerate(names) if not header or at >= len(header) or not header[at]]
    commented = uneven = False
    for line, cells in rows:
        if line < start or not any(cells) or cells == header:
            continue
        if cells[0][:1] == "#" and _is_comment(cells, column, keywords):
            if not commented:
                options.note(f"passed over line {line}, and any others that start with #, as comments")
                commented = True
            continue
        if len(cells) == 1 and column:  # a stray line, which gets a bad_url result so that the user sees it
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
                    name: cell
                    for name, cell in zip(_column_names(names, len(cells))[width:], extra, strict=True)
                    if cell
                }
            if header and not uneven:
                uneven = True
                treatment = "taken as the rest of the URL" if joins else "kept under their numbers; are quotes missing?"
                options.note(f"line {line} has more cells than the header; such cells are {treatment}")
        for name in unnamed:
            if others.get(name) == "":
                del others[name]
        yield (value, others) if others else value


def _column_names(header: list[str], width: int) -> list[str]:
    """Names each column by its heading, or else by its number. A name that is taken gets a suffix such as _2."""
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
    """Returns whether a row that starts with # is a comment. A first cell such as #1042 or #N/A is data."""
    if cells[0].startswith("# ") or not cells[0].strip("#"):
        return not (cells[0][2:].isdecimal() and len(cells) > 1)
    return not keywords and (len(cells) == 1 or (column == 0 and url_likeness(cells[0].lstrip("#")) > UrlLikeness.NONE))


def _check_width(line: int, cells: list[str]) -> None:
    if len(cells) > MAX_COLUMNS:
        raise BadInput(f"line {line} is over the limit of {MAX_COLUMNS:,} columns; a list has one URL on each line")


_HEADER_WITHIN = 50  # rows that are not empty


def find_header(rows: list[NumberedRow], options: ListOptions) -> int | None:
    """Returns the index of the header among a table's first rows, or None if it has none. No row may be empty."""
    table = [cells for _, cells in rows]
    if len({at for cells in table for at, cell in enumerate(cells) if cell}) == 1:
        return find_single_column_header([max(cells) for cells in table], options)
    end = min(_HEADER_WITHIN, len(table) if options.keywords else _start_of_urls(table))
    # A title may contain a word such as URL too. But it fills fewer cells than the header, or an empty row follows it.
    after_gap = max((at for at in range(1, end) if rows[at][0] > rows[at - 1][0] + 1), default=0)
    ranked = sorted(range(end), key=lambda at: (-_count_filled(table[at]), not options.keywords and at < after_gap))
    column = options.column if options.column and not options.column.isdecimal() else None
    usual = Counter(map(_count_filled, table)).most_common(1)[0][0]
    for at in ranked:
        if column and any(same_name(cell, column) for cell in table[at]):
            return at
    for at in ranked:
        if options.keywords and at not in (0, ranked[0], after_gap):
            continue  # with no URL to show where the data starts, this may be data
        if _count_filled(table[at]) * 2 > usual and any(is_known_heading(cell, options.keywords) for cell in table[at]):
            return at
    if options.keywords:
        first = next(at for at, cells in enumerate(table) if _count_filled(cells) * 2 > usual)
        return (
            first
            if column or any(_is_word_above_ids(list(cells)) for cells in zip(*table[first:], strict=False))
            else None
        )
    below = table[end] if end < len(table) else []
    return next((at for at in ranked if _could_be_header(table[at], below)), None)


def find_single_column_header(values: list[str], options: ListOptions) -> int | None:
    """Returns the index of the header among the first values of a single column, or None if it has none."""
    top = values[:_HEADER_WITHIN]
    if not options.keywords:
        top = list(takewhile(could_be_heading, top))
    if (column := options.column) and not column.isdecimal():
        for at, value in enumerate(top):
            if same_name(value, column):
                return at
    named = [at for at, value in enumerate(top) if is_known_heading(value, options.keywords)]
    if not options.keywords:
        lone = options.is_table and len(top) == 1 < len(values) and not url_likeness(top[0])
        return named[0] if named else 0 if lone else None
    # Any word could be a keyword, so it takes two signs: its name, ids below it, or a file that is a table.
    if named and named[0] < (3 if options.is_table else 1) and _is_word_above_ids(values[named[0] :]):
        return named[0]
    return 0 if options.is_table and (0 in named or _is_word_above_ids(values)) else None


def _start_of_urls(table: list[list[str]]) -> int:
    """Returns the index of the first row that is certainly data, because it holds a URL."""
    for least in (UrlLikeness.HOST, UrlLikeness.DOTTED):
        for first, cells in enumerate(table):
            if not cells[0].startswith("# ") and any(url_likeness(cell) >= least for cell in cells):
                return _skip_report_preamble(table, first)
    return len(table)


def _skip_report_preamble(table: list[list[str]], first: int) -> int:
    """Returns the index of the first data row, given the index of the first row with a URL.

    That is usually the same row. But a report may name a URL above its table, such as the site that it is about, and
    the data then starts below the header that follows.
    """
    for at in range(first + 1, min(first + 10, len(table) - 1)):
        cells = table[at]
        pairs = zip(cells, table[at + 1], strict=False)
        heads_urls = any(is_known_heading(name, False) and url_likeness(cell) for name, cell in pairs)
        if heads_urls and not any(map(url_likeness, cells)) and cells not in table[:at]:
            return at + 1 if _count_filled(cells) >= max(map(_count_filled, table[:at])) else first
    return first


def _could_be_header(cells: list[str], below: list[str]) -> bool:
    """Returns whether a row above the first URL holds column names, and not data whose URL is missing or wrong."""
    over_urls = [cells[at : at + 1] for at, cell in enumerate(below) if url_likeness(cell) >= UrlLikeness.HOST]
    if len(cells) < 2 or cells[0].startswith("# ") or not all(name and could_be_heading(*name) for name in over_urls):
        return False
    return cells[0] in ("", "#") or could_be_heading(cells[0])


def _is_word_above_ids(values: list[str]) -> bool:
    """Returns whether the first value has no digit and all the others have one, as with "sku" above ids."""
    digits = [any(map(str.isdigit, value)) for value in values if value]
    return len(digits) > 1 and bool(values[0]) and not digits[0] and all(digits[1:])


def _count_filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


class NoSuchColumn(BadInput):
    """The table lacks the wanted column. The workbook reader catches this, and tries the next sheet."""


def pick_column(columns: Mapping[str, Sequence[str]], options: ListOptions) -> str:
    """Returns the name of the column that holds the URLs or keywords, given each column's first cells.

    JSON records use this too, with their keys as columns. Raises BadInput if no column fits, or if several do.
    """
    if options.column is not None:
        return _column_by_name(list(columns), options.column)
    if options.keywords:
        filled = [name for name, cells in columns.items() if any(cells)]
        found = [name for name in filled if is_known_heading(name, True)] or filled
    else:
        found = _columns_with_urls(columns) or [name for name in columns if is_known_heading(name, False)]
    what = "ids or keywords" if options.keywords else "URLs"
    if not found:
        hint = "" if options.keywords else ", and give --url-template if it holds ids or keywords"
        raise NoSuchColumn(f"no column holds {what}. Name one of {_quoted_list(columns)} with --column{hint}")
    if len(found) > 1:
        raise BadInput(f"the {what} could be in the columns {_quoted_list(found)}; choose one with --column NAME")
    if len(columns) > 1:
        options.note(f"the {what} are in the column {quoted(found[0])}")
    return found[0]


def _column_by_name(names: list[str], wanted: str) -> str:
    """Returns the column that --column means: by its exact name, by its name in any case, or by its number."""
    if wanted in names:
        return wanted
    if len(close := [name for name in names if same_name(name, wanted)]) == 1:
        return close[0]
    if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise NoSuchColumn(
        f"it has no column {wanted}, for --column.{suggestion(wanted, names)} It has {_quoted_list(names)}"
    )


def _columns_with_urls(columns: Mapping[str, Sequence[str]]) -> list[str]:
    """Returns the columns that hold mostly URLs. File names do not count, nor do notes with an occasional link."""
    grades = {name: [url_likeness(cell) for cell in cells if cell] for name, cells in columns.items()}
    for least in (UrlLikeness.HOST, UrlLikeness.DOTTED):
        hits = {name: sum(grade >= least for grade in column) for name, column in grades.items()}
        hits = {name: count for name, count in hits.items() if count}
        mostly = [
            name
            for name, count in hits.items()
            if is_known_heading(name, False)
            or (count * 2 >= max(hits.values()) and (count * 2 > len(grades[name]) or UrlLikeness.URL in grades[name]))
        ]
        if mostly or (hits and least == UrlLikeness.HOST):
            return mostly or list(hits)
    return []


def _quoted_list(names: Iterable[str]) -> str:
    shown = [quoted(name) for name in islice(names, 31)]
    return ", ".join(shown[:30]) + (" and more" if len(shown) > 30 else "")
