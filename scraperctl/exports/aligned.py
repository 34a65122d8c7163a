"""Text in columns that line up on a terminal, wide characters included."""

from collections.abc import Iterable, Iterator, Sequence

from scraperctl.exports.columns import Rows, cell_text
from scraperd.model.text import printable

_GAP = "  "
_NARROWEST = 8
_MOST_PADDING = 80  # where nothing is cut, one long cell must not push every row apart
# The columns that are never cut, and the room for their longest usual value, which the first rows may not show.
_FIXED = {
    "n": 1,
    "ok": 5,
    "status": 3,
    "error": 9,
    "attempts": 1,
    "fetched_at": 20,
    "elapsed_ms": 5,
    "depth": 1,
    "change": 7,
}


def cell_width(text: str) -> int:
    """How many cells of a terminal the printable text takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def fit(text: str, width: int) -> str:
    """The printable text in exactly `width` cells: padded with spaces, or cut with an ellipsis."""
    if (spare := width - cell_width(text)) >= 0:
        return text + " " * spare
    if width < 1:
        return ""
    if text.isascii():
        return text[: width - 1] + "…"
    from rich.cells import set_cell_size

    return set_cell_size(text, width - 1) + "…"


def table_text(names: Sequence[str], batches: Iterable[Rows], total: int, width: int | None) -> Iterator[str]:
    """The rows under a header. The first batch settles the columns' widths; with no `width`, nothing is cut."""
    header = [printable(name) for name in names]
    cut = [width is not None and name not in _FIXED for name in names]
    widths: list[int] = []
    for rows in filter(None, batches):
        lines = [[printable(cell_text(value)) for value in row] for row in rows]
        if not widths:
            lines.insert(0, header)
            widths = _widths(names, lines, total, width)
        yield "".join([_line(cells, widths, cut) for cells in lines])
    if not widths:
        yield _GAP.join(header) + "\n"


def _line(cells: list[str], widths: list[int], cut: list[bool]) -> str:
    fitted = [
        fit(cell, room) if may_cut else cell + " " * (room - cell_width(cell))
        for cell, room, may_cut in zip(cells, widths, cut, strict=True)
    ]
    return _GAP.join(fitted).rstrip(" ") + "\n"


def _widths(names: Sequence[str], lines: list[list[str]], total: int, width: int | None) -> list[int]:
    least = _FIXED | {"n": len(str(total))}
    columns = zip(names, zip(*lines, strict=True), strict=True)
    widths = [max(least.get(name, 0), *map(cell_width, cells)) for name, cells in columns]
    if width is None:
        return [min(room, _MOST_PADDING) for room in widths]
    flexible = sorted((at for at, name in enumerate(names) if name not in _FIXED), key=widths.__getitem__)
    spare = width - len(_GAP) * (len(names) - 1) - sum(widths) + sum(widths[at] for at in flexible)
    for served, at in enumerate(flexible):  # narrow ones first, which leave what they do not need to the others
        widths[at] = min(widths[at], max(_NARROWEST, spare // (len(flexible) - served)))
        spare -= widths[at]
    for served, at in enumerate(sorted(flexible)):  # later rows may be longer, and room at a line's end costs nothing
        share = max(spare, 0) // (len(flexible) - served)
        growth = share if at == len(names) - 1 else min(share, _NARROWEST + widths[at] // 2)
        widths[at] += growth
        spare -= growth
    return widths
