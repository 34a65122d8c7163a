"""Reads CSV and its relatives: finds the separator, and splits lines into cells.

Finding the separator also decides whether the file is a table at all, since the URLs of a plain list may contain commas
and semicolons.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from scraperctl.lists.cells import (
    BLANKS,
    ListOptions,
    NumberedRow,
    UrlLikeness,
    could_be_heading,
    is_known_heading,
    same_name,
    trim,
    url_likeness,
    without_comment,
)
from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_LINE_CHARS


def split_rows(lines: Iterable[str], separator: str) -> Iterator[NumberedRow]:
    """Yields each row's line number and trimmed cells, with quoting as in RFC 4180.

    A quote that never closes is read as an ordinary character, so that it does not swallow the rows after it.
    """
    csv.field_size_limit(2 * MAX_LINE_CHARS)
    source = iter(lines)
    again: deque[str] = deque()  # lines that a stray quote swallowed, to be read again
    taken: list[str] = []  # the lines of the current row

    def feed() -> Iterator[str]:
        size = 0
        while size <= MAX_LINE_CHARS and (line := again.popleft() if again else next(source, "")):
            size = size + len(line) if taken else 0
            taken.append(line)
            yield line if len(taken) > 1 else _without_padding(line, separator)

    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                yield number, [cell.strip(BLANKS) for cell in cells]
                number += len(taken)
                taken.clear()
            if not taken:
                return
        except csv.Error:
            if any('"' in line for line in taken[1:-1]):
                raise BadInput(
                    f"line {number} opens a quote that does not close properly within {MAX_LINE_CHARS:,} characters; "
                    'close it, and write "" for a quote inside a cell'
                ) from None
        yield number, _split_broken_line(taken[0], separator)
        number += 1
        again.extendleft(reversed(taken[1:]))
        taken.clear()


def _without_padding(line: str, separator: str) -> str:
    """Strips the byte order mark that joined files leave at a line's start, or spaces that would add an empty cell."""
    return line.lstrip("\ufeff") if separator != " " else line.strip(BLANKS) + "\n"


def _split_broken_line(line: str, separator: str) -> list[str]:
    """Splits a line whose quoting is broken. A quote counts only if it closes at the end of a cell."""
    pieces = line.split(separator)
    closes = [at for at, piece in enumerate(pieces) if piece.rstrip(BLANKS).endswith('"')][::-1]
    cells, at = [], 0
    while at < len(pieces):
        while closes and closes[-1] < at:
            closes.pop()
        cell = pieces[at].strip(BLANKS)
        if cell.startswith('"') and closes and (closes[-1] == at or cell.count('"') % 2):
            cell = separator.join(pieces[at : closes[-1] + 1]).strip(BLANKS)[1:-1].replace('""', '"').strip(BLANKS)
            at = closes[-1]
        cells.append(cell)
        at += 1
    return cells


_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}  # the least ambiguous first
_NOT_IN_ONE_URL = re.compile(r'[\s"]|^(?:\w+://)?[^/?#]*[,;|]|^[^?#]*[,;|]https?://')
_REST_OF_A_URL = re.compile(r"^[_+]|[=&?#]|%[0-9A-F]{2}|[a-z]/|/[a-z]|/$|\.(?:html?|php|aspx?|jsp)$")


class _Evidence(NamedTuple):
    """How well one separator explains a list's first lines. The tuples are compared, and the greatest wins."""

    named: bool  # a header names the wanted column
    has_header: bool  # a row above the data looks like a header, and has as many cells
    split_urls: int  # the rows that have a URL in one cell, and whose whole line is not a URL
    is_clean: bool  # every row has as many cells, and no split falls in what looks like the middle of a URL
    same_width: bool  # every row splits into as many cells


def find_separator(lines: list[str], options: ListOptions) -> str | None:
    """Returns the separator of the table that starts with these lines, or None if they are a plain list."""
    evidence = {}
    for separator in _SEPARATORS:
        if any(separator in trim(line) for line in lines):
            rows = _rows(lines, separator)
            evidence[separator] = (_evidence_in_keywords if options.keywords else _evidence_in_urls)(
                rows, separator, options
            )
    if not evidence:
        return None
    best = max(evidence, key=evidence.__getitem__)
    if any(evidence[best][:3]):
        return best
    if not evidence[best].same_width:
        return None
    if options.column is not None and options.column.isdecimal():
        return best
    if options.is_table and evidence[best].is_clean and sum(map(bool, map(trim, lines))) > 1:
        options.note(f"split at each {_SEPARATORS[best]}, as the file's name suggests; quote a line that is one value")
        return best
    options.note(f"each line is taken whole, with its {_SEPARATORS[best]}; if it is a table, give --column 1")
    return None


def _rows(lines: list[str], separator: str) -> list[tuple[str, list[str]]]:
    """Returns the first line and the cells of each row that is not empty."""
    rows = []
    with suppress(BadInput):  # the sample may end inside a quote
        for number, cells in split_rows(lines, separator):
            if any(cells):
                rows.append((trim(lines[number - 1]), cells))
    return rows


def _names_column(cells: list[str], options: ListOptions) -> bool:
    """Returns whether the row has several cells, and one of them is the name of the wanted column."""
    wanted = options.column if options.column and not options.column.isdecimal() else None
    return len(cells) > 1 and any(
        is_known_heading(cell, options.keywords) or (wanted and same_name(cell, wanted)) for cell in cells
    )


def _evidence_in_urls(rows: list[tuple[str, list[str]]], separator: str, options: ListOptions) -> _Evidence:
    """Scores a separator for a list of URLs. It scores well if splitting gives whole URLs and cuts none apart."""
    above: list[tuple[str, list[str]]] = []
    data: list[tuple[str, list[str]]] = []
    for line, cells in rows:
        if any(map(_is_one_url, cells)) and not line.startswith("# "):
            data.append((line, cells))
        elif not data:
            above.append((line, cells))
    split = [(line, cells) for line, cells in data if len(cells) > 1 and not _is_commented_url(line)]
    split_urls = [cells for line, cells in split if not _is_one_url(line)]
    widths = Counter(len(cells) for _, cells in data)
    same_width = len(widths) == 1 and len(split) == len(data)
    if separator == " ":  # prose has spaces too, and so do many URLs as people type them
        named = same_width and any(_names_column(cells, options) and len(cells) in widths for _, cells in above)
        split_urls = [cells for cells in split_urls if UrlLikeness.URL in map(url_likeness, cells[1:])]
        return _Evidence(named, False, int(same_width and len(split_urls) == len(data) > 1), False, False)

    is_clean = same_width and not any(_splits_a_url(cells) for line, cells in split if _is_one_url(line))
    proven = len(split_urls) * 2 > len(data)
    named = has_header = False
    for line, cells in above:
        prose = line.startswith("#") or (f"{separator} " in line and not split_urls)  # such as "Links, March"
        fits = (is_clean or proven) and len(cells) == widths.most_common(1)[0][0]
        named |= _names_column(cells, options) and (fits or not prose)
        has_header |= fits and not prose and any(map(could_be_heading, cells[1:])) and not any(map(url_likeness, cells))
    padded = same_width and len(data) > 1 and not any(any(cells[1:]) for _, cells in data)  # a sheet's empty columns
    enough = proven or padded or (split_urls and (is_clean or separator == "\t"))
    return _Evidence(named, has_header, max(len(split_urls), 1) if enough else 0, is_clean, same_width)


def _evidence_in_keywords(rows: list[tuple[str, list[str]]], separator: str, options: ListOptions) -> _Evidence:
    """Scores a separator for a list of keywords.

    A keyword may hold any character, so only the header and the rows' widths count.
    """
    rows = [(line, cells) for line, cells in rows if not line.startswith("# ")]
    if separator == " " or not rows:
        return _Evidence(False, False, 0, False, False)
    width, count = Counter(len(cells) for _, cells in rows).most_common(1)[0]
    is_clean = width > 1 and count == len(rows)
    named = any(
        _names_column(cells, options) and (options.column or options.is_table or (at == 0 and is_clean))
        for at, (_, cells) in enumerate(rows[:20])
    )
    mostly = width > 1 and count * 2 > len(rows) and (separator == "\t" or options.is_table or options.column)
    return _Evidence(named, False, count if mostly else 0, is_clean, is_clean)


def _is_one_url(text: str) -> bool:
    return not _NOT_IN_ONE_URL.search(text) and url_likeness(text) > UrlLikeness.NONE


def _is_commented_url(line: str) -> bool:
    return "#" in line and (url := without_comment(line)) != line and _is_one_url(url)


def _splits_a_url(cells: list[str]) -> bool:
    """Returns whether the cells after the first look like the rest of the first cell's URL."""
    numbers = re.search(r"[@=]-?[\d.]+$", cells[0]) and re.match(r"-?\d", cells[1])  # ?ids=1,2 or /@52.5,13.4
    return bool(numbers) or any(map(_REST_OF_A_URL.search, cells[1:]))
