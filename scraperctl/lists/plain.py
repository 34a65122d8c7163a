"""Reads a list with one URL, id or keyword on each line."""

import re
from collections.abc import Iterator
from itertools import chain

from scraperctl.client.upload import Row
from scraperctl.lists.cells import BLANKS, ListOptions, is_known_heading, quoted, trim, without_comment
from scraperctl.lists.table import find_single_column_header

_SPACED_URL = re.compile(r"https?://\S+ ", re.IGNORECASE)
_QUOTE_PAIRS = {'"': '"', "'": "'", "<": ">", "“": "”", "„": "“", "‘": "’"}


def plain_rows(sample: list[str], rest: Iterator[str], options: ListOptions) -> Iterator[Row]:
    """Returns the rows of a plain list, without its header if it has one. `sample` holds the first lines."""
    first = list(_values(iter(sample), options))
    header = find_single_column_header(first, options)
    if not options.keywords and (spaced := next(filter(_SPACED_URL.match, first), None)):
        options.note(f"a line is one URL, with its spaces, as in {quoted(spaced)}; put # before a remark")
    if header is None:
        if options.column not in (None, "1"):
            options.note(f"it has no columns, so --column {options.column} does not apply")
        return chain(first, _values(rest, options))
    name = first[header]
    for title in first[:header]:
        options.note(f"passed over {quoted(title)}, above the header")
    options.note(f"took {quoted(name)} for a header")
    values = chain(first[header + 1 :], _values(rest, options))
    if options.keywords:
        return ((value, {name: value}) for value in values)
    return filter(name.__ne__, values) if is_known_heading(name, False) else values  # joined files repeat their header


def _values(lines: Iterator[str], options: ListOptions) -> Iterator[str]:
    """Yields each line's value, without comments and surrounding quotes. Empty lines are skipped."""
    keywords = options.keywords
    # Quotes may be part of a search, so a keyword loses them only in a CSV.
    pairs = _QUOTE_PAIRS if not keywords else {'"': '"'} if options.is_table else {}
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
