"""Reads a list with one URL, id or keyword on each line."""

import re
from collections.abc import Iterator
from itertools import chain

from scraperctl.client.upload import Row
from scraperctl.lists.cells import BLANKS, Reading, is_heading, quoted, trim
from scraperctl.lists.headers import find_lone_header

_COMMENT = re.compile(r"(?<=\s)#(?:\s|$)|(?<=\s\s)#|(?<=\t)#")
_SPACED_URL = re.compile(r"https?://\S+ ", re.IGNORECASE)
_PAIRS = {'"': '"', "'": "'", "<": ">", "“": "”", "„": "“", "‘": "’"}


def plain_rows(sample: list[str], rest: Iterator[str], reading: Reading) -> Iterator[Row]:
    first = list(_values(iter(sample), reading))
    header = find_lone_header(first, reading)
    if not reading.keywords and (spaced := next(filter(_SPACED_URL.match, first), None)):
        reading.note(f"a line is one URL, with its spaces, as in {quoted(spaced)}; put # before a remark")
    if header is None:
        if reading.column not in (None, "1"):
            reading.note(f"it has no columns, so --column {reading.column} does not apply")
        return chain(first, _values(rest, reading))
    name = first[header]
    for title in first[:header]:
        reading.note(f"passed over {quoted(title)}, above the header")
    reading.note(f"took {quoted(name)} for a header")
    values = chain(first[header + 1 :], _values(rest, reading))
    if reading.keywords:
        return ((value, {name: value}) for value in values)
    return filter(name.__ne__, values) if is_heading(name, False) else values  # joined files repeat their header


def without_comment(line: str) -> str:
    return trim(line[: found.start()]) if (found := _COMMENT.search(line)) else line


def _values(lines: Iterator[str], reading: Reading) -> Iterator[str]:
    keywords = reading.keywords
    # Quotes may be part of a search, so a keyword loses them only in a CSV.
    pairs = _PAIRS if not keywords else {'"': '"'} if reading.tabular else {}
    for line in lines:
        for part in line.splitlines():  # a word processor has line ends of its own
            if not (value := part.strip(BLANKS)):
                continue
            if "#" in value:
                if value[0] == "#" and not (keywords and value.lstrip("#")[:1].strip()):  # #tag is a keyword
                    continue
                if not keywords:
                    value = without_comment(value)
            if value[0] in pairs and (inside := value[1:].removesuffix(",")).endswith(pairs[value[0]]):
                value = trim(inside[:-1].replace('""', '"'))
            if value:
                yield value
