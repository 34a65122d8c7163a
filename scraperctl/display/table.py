"""Lays out tables, and lists of labelled values, in the width that there is."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scraperctl.display.lines import Line, Span, Text, clipped, line, padded, width_of

_GAP = 2


class Column(NamedTuple):
    title: str
    right: bool = False
    least: int | None = None  # the width to which it may be cut
    spare: int = 0  # where room is short, the column with the highest number is left out first; 0: never


def table(columns: Sequence[Column], rows: Iterable[Sequence[Text]], width: int | None) -> list[Line]:
    """The header and a line for each row."""
    cells = [[line(Span(column.title, "bold")) for column in columns], *([line(c) for c in row] for row in rows)]
    widths = {index: max(width_of(row[index]) for row in cells) for index in range(len(columns))}
    if width is not None:
        _narrow(columns, widths, width)
    lines = []
    for row in cells:
        spans: Line = []
        for index, cell_width in widths.items():
            spans += [*padded(row[index], cell_width, right=columns[index].right), Span(" " * _GAP)]
        lines.append(clipped(spans[:-1], width))
    return lines


def _narrow(columns: Sequence[Column], widths: dict[int, int], width: int) -> None:
    least = {index: min(natural, columns[index].least or natural) for index, natural in widths.items()}

    def excess(of: dict[int, int]) -> int:
        return sum(of.values()) + _GAP * (len(of) - 1) - width

    while excess(least) > 0 and columns[index := max(least, key=lambda index: columns[index].spare)].spare:
        del least[index], widths[index]
    for index in widths:
        widths[index] = min(widths[index], max(width, least[index]))
    while excess(widths) > 0 and (loose := [index for index in widths if widths[index] > least[index]]):
        widths[max(loose, key=widths.__getitem__)] -= 1


def labelled(pairs: Iterable[tuple[str, Text | None]]) -> list[Line]:
    """A line for each pair that has a value. An empty label continues the one above."""
    shown = [(line(Span(label, "dim")), value) for label, value in pairs if value]
    width = max((width_of(label) for label, _ in shown), default=0)
    return [line(padded(label, width + _GAP), value) for label, value in shown]


def under(label: str, values: Iterable[Text]) -> list[tuple[str, Text]]:
    """Pairs for `labelled` that put several values under one label."""
    return [("" if index else label, value) for index, value in enumerate(values)]
