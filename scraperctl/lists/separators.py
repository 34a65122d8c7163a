"""Tells a table from a plain list, whose URLs may hold commas and semicolons of their own."""

import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from scraperctl.lists.cells import Likeness, Reading, could_be_heading, is_heading, likeness, same_name, trim
from scraperctl.lists.delimited import split_rows
from scraperctl.lists.plain import without_comment
from scraperd.model.errors import BadInput

_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}  # the least ambiguous first
_NOT_IN_ONE_URL = re.compile(r'[\s"]|^(?:\w+://)?[^/?#]*[,;|]|^[^?#]*[,;|]https?://')
_REST_OF_A_URL = re.compile(r"^[_+]|[=&?#]|%[0-9A-F]{2}|[a-z]/|/[a-z]|/$|\.(?:html?|php|aspx?|jsp)$")


class _Case(NamedTuple):
    """How well a separator explains the first lines. Greater is better."""

    named: bool  # a header names the wanted column
    headed: bool
    proofs: int  # rows with a URL in a cell, and that are no URL as a whole
    even: bool  # alike, and not in what looks like the middle of a URL
    alike: bool  # every row splits into as many cells


def find_separator(lines: list[str], reading: Reading) -> str | None:
    """The separator of the table that starts with these lines; None if they are a plain list."""
    cases = {}
    for separator in _SEPARATORS:
        if any(separator in trim(line) for line in lines):
            rows = _rows(lines, separator)
            cases[separator] = (_keyword_case if reading.keywords else _url_case)(rows, separator, reading)
    if not cases:
        return None
    best = max(cases, key=cases.__getitem__)
    if any(cases[best][:3]):
        return best
    if not cases[best].alike:
        return None
    if reading.column is not None and reading.column.isdecimal():
        return best
    if reading.tabular and cases[best].even and sum(map(bool, map(trim, lines))) > 1:
        reading.note(f"split at each {_SEPARATORS[best]}, as the file's name suggests; quote a line that is one value")
        return best
    reading.note(f"each line is taken whole, with its {_SEPARATORS[best]}; if it is a table, give --column 1")
    return None


def _rows(lines: list[str], separator: str) -> list[tuple[str, list[str]]]:
    """The first line and the cells of each row that is not empty."""
    rows = []
    with suppress(BadInput):  # the sample may end inside a quote
        for number, cells in split_rows(lines, separator):
            if any(cells):
                rows.append((trim(lines[number - 1]), cells))
    return rows


def _names_column(cells: list[str], reading: Reading) -> bool:
    wanted = reading.column if reading.column and not reading.column.isdecimal() else None
    return len(cells) > 1 and any(
        is_heading(cell, reading.keywords) or (wanted and same_name(cell, wanted)) for cell in cells
    )


def _url_case(rows: list[tuple[str, list[str]]], separator: str, reading: Reading) -> _Case:
    above: list[tuple[str, list[str]]] = []
    data: list[tuple[str, list[str]]] = []
    for line, cells in rows:
        if any(map(_is_one_url, cells)) and not line.startswith("# "):
            data.append((line, cells))
        elif not data:
            above.append((line, cells))
    split = [(line, cells) for line, cells in data if len(cells) > 1 and not _is_commented_url(line)]
    proofs = [cells for line, cells in split if not _is_one_url(line)]
    widths = Counter(len(cells) for _, cells in data)
    alike = len(widths) == 1 and len(split) == len(data)
    if separator == " ":  # prose has spaces too, and so has many a URL as typed
        named = alike and any(_names_column(cells, reading) and len(cells) in widths for _, cells in above)
        proofs = [cells for cells in proofs if Likeness.URL in map(likeness, cells[1:])]
        return _Case(named, False, int(alike and len(proofs) == len(data) > 1), False, False)

    even = alike and not any(_cuts_a_url(cells) for line, cells in split if _is_one_url(line))
    proven = len(proofs) * 2 > len(data)
    named = headed = False
    for line, cells in above:
        prose = line.startswith("#") or (f"{separator} " in line and not proofs)  # such as "Links, March"
        fits = (even or proven) and len(cells) == widths.most_common(1)[0][0]
        named |= _names_column(cells, reading) and (fits or not prose)
        headed |= fits and not prose and any(map(could_be_heading, cells[1:])) and not any(map(likeness, cells))
    padded = alike and len(data) > 1 and not any(any(cells[1:]) for _, cells in data)  # a sheet's empty columns
    enough = proven or padded or (proofs and (even or separator == "\t"))
    return _Case(named, headed, max(len(proofs), 1) if enough else 0, even, alike)


def _keyword_case(rows: list[tuple[str, list[str]]], separator: str, reading: Reading) -> _Case:
    rows = [(line, cells) for line, cells in rows if not line.startswith("# ")]
    if separator == " " or not rows:
        return _Case(False, False, 0, False, False)
    width, count = Counter(len(cells) for _, cells in rows).most_common(1)[0]
    even = width > 1 and count == len(rows)
    named = any(
        _names_column(cells, reading) and (reading.column or reading.tabular or (at == 0 and even))
        for at, (_, cells) in enumerate(rows[:20])
    )
    mostly = width > 1 and count * 2 > len(rows) and (separator == "\t" or reading.tabular or reading.column)
    return _Case(named, False, count if mostly else 0, even, even)


def _is_one_url(text: str) -> bool:
    return not _NOT_IN_ONE_URL.search(text) and likeness(text) > Likeness.NONE


def _is_commented_url(line: str) -> bool:
    return "#" in line and (url := without_comment(line)) != line and _is_one_url(url)


def _cuts_a_url(cells: list[str]) -> bool:
    """Whether the cells after the first look like the rest of its URL."""
    numbers = re.search(r"[@=]-?[\d.]+$", cells[0]) and re.match(r"-?\d", cells[1])  # ?ids=1,2 or /@52.5,13.4
    return bool(numbers) or any(map(_REST_OF_A_URL.search, cells[1:]))
