"""The building blocks of terminal output: styled lines, tables, and the usual formats of counts and times.

Widths are measured in terminal cells with `rich.cells`, imported only for text that is not ASCII. This module does not
use the exports' table, because importing the exports would slow the start of `scraperctl list`.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from scraperd.model.text import format_duration, printable

BAR = "█░"
_GAP = 2
_ANSI_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}


class Span(NamedTuple):
    """A piece of text in one style. The style is a key of `_ANSI_CODES`, or "" for plain text."""

    text: str
    style: str = ""


Line = list[Span]
Text = str | Span | Line


def line(*parts: Text) -> Line:
    """Joins strings, spans and lines into one line.

    Control characters are replaced, so a page's text cannot affect the terminal.
    """
    spans = (span for part in parts for span in (part if isinstance(part, list) else [part]))
    return [Span(printable(s)) if isinstance(s, str) else Span(printable(s.text), s.style) for s in spans]


def width_of(spans: Line) -> int:
    return sum(_cell_width(span.text) for span in spans)


def clipped(spans: Line, width: int | None) -> Line:
    """Returns the line, truncated with an ellipsis if it is wider than `width`."""
    if width is None or width_of(spans) <= width:
        return spans
    from rich.cells import set_cell_size

    kept: Line = []
    for span in spans:
        if (cells := _cell_width(span.text)) >= width:
            return [*kept, Span(set_cell_size(span.text, width - 1) + "…", span.style)] if width > 0 else kept
        kept.append(span)
        width -= cells
    return kept


def padded(spans: Line, width: int, *, right: bool = False) -> Line:
    """Returns the line padded or truncated to exactly `width`. With `right`, it is aligned to the right."""
    spans = clipped(spans, width)
    gap = Span(" " * (width - width_of(spans)))
    return [gap, *spans] if right else [*spans, gap]


def to_ansi(spans: Line, colour: bool) -> str:
    """Returns the line as a string, with ANSI escape sequences for its styles if `colour` is true."""
    return "".join(f"\x1b[{_ANSI_CODES[style]}m{text}\x1b[0m" if style and colour else text for text, style in spans)


def _cell_width(text: str) -> int:
    if text.strip(BAR).isascii():  # the usual case, in which `scraperctl list` need not import rich
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


class TableColumn(NamedTuple):
    """A column's title and alignment, and how the column shrinks in a narrow terminal."""

    title: str
    right: bool = False
    min_width: int | None = None  # the column may be truncated down to this width; None means never
    drop_order: int = 0  # when narrow, the column with the highest number is dropped first; 0 means never


def table(columns: Sequence[TableColumn], rows: Iterable[Sequence[Text]], width: int | None) -> list[Line]:
    """Returns a header line and one line for each row, fitted to `width` unless that is None."""
    cells = [[line(Span(column.title, "bold")) for column in columns], *([line(c) for c in row] for row in rows)]
    widths = {index: max(width_of(row[index]) for row in cells) for index in range(len(columns))}
    if width is not None:
        _shrink_to_fit(columns, widths, width)
    lines = []
    for row in cells:
        spans: Line = []
        for index, cell_width in widths.items():
            spans += [*padded(row[index], cell_width, right=columns[index].right), Span(" " * _GAP)]
        lines.append(clipped(spans[:-1], width))
    return lines


def _shrink_to_fit(columns: Sequence[TableColumn], widths: dict[int, int], width: int) -> None:
    """Changes `widths` in place to fit the table into `width`.

    It drops optional columns until the rest can fit at their minimum widths, and then narrows the widest ones.
    """
    min_width = {index: min(natural, columns[index].min_width or natural) for index, natural in widths.items()}

    def excess(of: dict[int, int]) -> int:
        return sum(of.values()) + _GAP * (len(of) - 1) - width

    while (
        excess(min_width) > 0
        and columns[index := max(min_width, key=lambda index: columns[index].drop_order)].drop_order
    ):
        del min_width[index], widths[index]
    for index in widths:
        widths[index] = min(widths[index], max(width, min_width[index]))
    while excess(widths) > 0 and (shrinkable := [index for index in widths if widths[index] > min_width[index]]):
        widths[max(shrinkable, key=widths.__getitem__)] -= 1


def labelled(pairs: Iterable[tuple[str, Text | None]]) -> list[Line]:
    """Returns aligned "label value" lines, and skips pairs that have no value.

    An empty label continues the one above.
    """
    shown = [(line(Span(label, "dim")), value) for label, value in pairs if value]
    width = max((width_of(label) for label, _ in shown), default=0)
    return [line(padded(label, width + _GAP), value) for label, value in shown]


def labelled_group(label: str, values: Iterable[Text]) -> list[tuple[str, Text]]:
    """Returns the pairs that make `labelled` print several values under one label."""
    return [("" if index else label, value) for index, value in enumerate(values)]


def format_counts(counts: Mapping[str, int]) -> str:
    """Formats counts by name, largest first, as in "12 http, 3 dns". Zero counts are left out."""
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items(), key=lambda pair: -pair[1]) if count)


def per_second(rate: float | None) -> str:
    return "" if rate is None else f"{rate:,.0f}/s" if rate >= 10 else f"{rate:.1f}/s"


def whole_seconds(seconds: float | None) -> str:
    """Formats a duration rounded to whole seconds, and never as less than one second. None gives ""."""
    return "" if seconds is None else format_duration(max(1, round(seconds)))


def local_time(stamp: str | None, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    """Formats an ISO timestamp in the local time zone. None gives ""."""
    from datetime import datetime

    return datetime.fromisoformat(stamp).astimezone().strftime(form) if stamp else ""
