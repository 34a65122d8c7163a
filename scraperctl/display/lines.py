"""A line of styled text that knows its width in a terminal's cells.

It asks rich.cells directly: going through the exports' table would load all of them, and slow the start of `list`.
"""

from typing import NamedTuple

from scraperd.model.text import printable

BAR = "█░"
_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}


class Span(NamedTuple):
    text: str
    style: str = ""


Line = list[Span]
Text = str | Span | Line


def line(*parts: Text) -> Line:
    """Joins the parts. Whatever they hold, the line has no control character."""
    spans = (span for part in parts for span in (part if isinstance(part, list) else [part]))
    return [Span(printable(s)) if isinstance(s, str) else Span(printable(s.text), s.style) for s in spans]


def width_of(spans: Line) -> int:
    return sum(_cells(span.text) for span in spans)


def clipped(spans: Line, width: int | None) -> Line:
    """The line, cut with an ellipsis if it is wider than this."""
    if width is None or width_of(spans) <= width:
        return spans
    from rich.cells import set_cell_size

    kept: Line = []
    for span in spans:
        if (cells := _cells(span.text)) >= width:
            return [*kept, Span(set_cell_size(span.text, width - 1) + "…", span.style)] if width > 0 else kept
        kept.append(span)
        width -= cells
    return kept


def padded(spans: Line, width: int, *, right: bool = False) -> Line:
    """The line at exactly this width."""
    spans = clipped(spans, width)
    gap = Span(" " * (width - width_of(spans)))
    return [gap, *spans] if right else [*spans, gap]


def painted(spans: Line, colour: bool) -> str:
    return "".join(f"\x1b[{_CODES[style]}m{text}\x1b[0m" if style and colour else text for text, style in spans)


def _cells(text: str) -> int:
    if text.strip(BAR).isascii():  # the usual case, for which `list` need not load the tables of widths
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
