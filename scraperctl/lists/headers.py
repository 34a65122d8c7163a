"""Tells a table's header from the titles above it and the data below it."""

from collections import Counter
from itertools import takewhile

from scraperctl.lists.cells import Cells, Likeness, Reading, could_be_heading, is_heading, likeness, same_name

_HEADER_WITHIN = 50  # rows that are not empty


def find_header(rows: list[Cells], reading: Reading) -> int | None:
    """Which of a table's first rows, none of them empty, is its header, if any."""
    table = [cells for _, cells in rows]
    if len({at for cells in table for at, cell in enumerate(cells) if cell}) == 1:
        return find_lone_header([max(cells) for cells in table], reading)
    end = min(_HEADER_WITHIN, len(table) if reading.keywords else _start_of_urls(table))
    # A title may have the very word, but it fills fewer cells than the header, or an empty row sets it apart.
    after_gap = max((at for at in range(1, end) if rows[at][0] > rows[at - 1][0] + 1), default=0)
    ranked = sorted(range(end), key=lambda at: (-_filled(table[at]), not reading.keywords and at < after_gap))
    column = reading.column if reading.column and not reading.column.isdecimal() else None
    usual = Counter(map(_filled, table)).most_common(1)[0][0]
    for at in ranked:
        if column and any(same_name(cell, column) for cell in table[at]):
            return at
    for at in ranked:
        if reading.keywords and at not in (0, ranked[0], after_gap):
            continue  # with no URL to show where the data starts, this may be data
        if _filled(table[at]) * 2 > usual and any(is_heading(cell, reading.keywords) for cell in table[at]):
            return at
    if reading.keywords:
        first = next(at for at, cells in enumerate(table) if _filled(cells) * 2 > usual)
        return first if column or any(_tops_ids(list(cells)) for cells in zip(*table[first:], strict=False)) else None
    below = table[end] if end < len(table) else []
    return next((at for at in ranked if _could_head(table[at], below)), None)


def find_lone_header(values: list[str], reading: Reading) -> int | None:
    """Which of the first values of a single column is its header, if any."""
    top = values[:_HEADER_WITHIN]
    if not reading.keywords:
        top = list(takewhile(could_be_heading, top))
    if (column := reading.column) and not column.isdecimal():
        for at, value in enumerate(top):
            if same_name(value, column):
                return at
    named = [at for at, value in enumerate(top) if is_heading(value, reading.keywords)]
    if not reading.keywords:
        lone = reading.tabular and len(top) == 1 < len(values) and not likeness(top[0])
        return named[0] if named else 0 if lone else None
    # Any word could be a keyword, so it takes two signs: its name, ids below it, or a file that is a table.
    if named and named[0] < (3 if reading.tabular else 1) and _tops_ids(values[named[0] :]):
        return named[0]
    return 0 if reading.tabular and (0 in named or _tops_ids(values)) else None


def _start_of_urls(table: list[list[str]]) -> int:
    """The row at which the data has surely begun."""
    for least in (Likeness.HOST, Likeness.DOTTED):
        for first, cells in enumerate(table):
            if not cells[0].startswith("# ") and any(likeness(cell) >= least for cell in cells):
                return _past_late_header(table, first)
    return len(table)


def _past_late_header(table: list[list[str]], first: int) -> int:
    """A report may give a URL above its table, such as that of the site which it is about."""
    for at in range(first + 1, min(first + 10, len(table) - 1)):
        cells = table[at]
        pairs = zip(cells, table[at + 1], strict=False)
        heads_urls = any(is_heading(name, False) and likeness(cell) for name, cell in pairs)
        if heads_urls and not any(map(likeness, cells)) and cells not in table[:at]:
            return at + 1 if _filled(cells) >= max(map(_filled, table[:at])) else first
    return first


def _could_head(cells: list[str], below: list[str]) -> bool:
    """Whether a row above the first URL is names, and not data whose URL is missing or wrong."""
    over_urls = [cells[at : at + 1] for at, cell in enumerate(below) if likeness(cell) >= Likeness.HOST]
    if len(cells) < 2 or cells[0].startswith("# ") or not all(name and could_be_heading(*name) for name in over_urls):
        return False
    return cells[0] in ("", "#") or could_be_heading(cells[0])


def _tops_ids(values: list[str]) -> bool:
    """Whether the first value is a word, and the others all have digits."""
    digits = [any(map(str.isdigit, value)) for value in values if value]
    return len(digits) > 1 and bool(values[0]) and not digits[0] and all(digits[1:])


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))
