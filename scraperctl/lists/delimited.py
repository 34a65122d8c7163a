"""Splits lines into cells as RFC 4180 does, without letting a stray quote swallow the rows after it."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator

from scraperctl.lists.cells import BLANKS, Cells
from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_LINE_CHARS


def split_rows(lines: Iterable[str], separator: str) -> Iterator[Cells]:
    """Each row's trimmed cells, after the number of its first line."""
    csv.field_size_limit(2 * MAX_LINE_CHARS)
    source = iter(lines)
    again: deque[str] = deque()  # lines that a stray quote took
    taken: list[str] = []  # the lines of the row in hand

    def feed() -> Iterator[str]:
        size = 0
        while size <= MAX_LINE_CHARS and (line := again.popleft() if again else next(source, "")):
            size = size + len(line) if taken else 0
            taken.append(line)
            yield line if len(taken) > 1 else _unpadded(line, separator)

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
        yield number, _split_loosely(taken[0], separator)
        number += 1
        again.extendleft(reversed(taken[1:]))
        taken.clear()


def _unpadded(line: str, separator: str) -> str:
    """Without the mark that starts each of several joined files, or the spaces that would make a last, empty cell."""
    return line.lstrip("\ufeff") if separator != " " else line.strip(BLANKS) + "\n"


def _split_loosely(line: str, separator: str) -> list[str]:
    """A line with broken quoting: a quote counts only where it closes at the end of a cell."""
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
