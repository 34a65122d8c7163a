"""The writers of the text formats: JSON Lines, JSON, CSV, TSV, templates, and the aligned table.

Each batch is flushed as soon as it is written, so that --follow shows results as they arrive.
"""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec

from scraperctl.display.terminal import columns
from scraperctl.exports.columns import Batches, Table, cell_text
from scraperctl.exports.plan import Export
from scraperctl.exports.template import parse_template
from scraperd.model.text import printable

# JSON allows these characters unescaped, but a terminal acts on them, or a program that reads lines splits at them.
_UNSAFE_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
# Spreadsheets ignore leading blanks, and some take the full-width signs for the plain ones.
_FORMULA = r"[\t\r\n]|[\s\x00-\x1f\ufeff\u200b]*+[-=+@＝＋－＠]"
_NUMBER = r" *[-+](?:[0-9]++(?:[.,][0-9]++)*+\.?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?%? *\Z"
_runs_in_a_spreadsheet = re.compile(f"(?={_FORMULA})(?!{_NUMBER})").match
# A TSV is quoted only where it must be, so that cut and awk can read nearly any.
_NEEDS_QUOTES = {",": re.compile('[^,"\r\n]*+[,"\r\n]').match, "\t": re.compile(' *"|[^\t\r\n]*+[\t\r\n]').match}
_GAP = "  "
_NARROWEST = 8
_MAX_PADDING = 80  # when nothing is cut, one long cell must not widen every row
# The columns that are never cut, with the width of their longest usual value, which the first rows may not contain.
_FIXED_WIDTHS = {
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


def write_json_lines(export: Export, batches: Batches) -> None:
    _write(export, _json_lines(batches))


def write_json_array(export: Export, batches: Batches) -> None:
    _write(export, _json_array(batches))


def write_csv(export: Export, table: Table) -> None:
    _write(export, _delimited(export, table, ","))


def write_tsv(export: Export, table: Table) -> None:
    _write(export, _delimited(export, table, "\t"))


def write_template(export: Export, table: Table) -> None:
    fill = parse_template(export.request.template or "").form.format
    _write(export, ("".join([fill(*map(printable, map(cell_text, row))) for row in rows]) for rows in table.batches))


def write_aligned(export: Export, table: Table) -> None:
    _write(export, _aligned(table, columns(sys.stdout) if export.destination.is_terminal else None))


def _write(export: Export, texts: Iterable[str]) -> None:
    with export.destination.open() as out:
        for text in texts:
            out.write(text.encode(errors="backslashreplace"))
            out.flush()


def _json_lines(batches: Batches) -> Iterator[str]:
    encoder = msgspec.json.Encoder()
    return (_escape_unsafe(encoder.encode_lines(batch).decode()) for batch in batches)


def _json_array(batches: Batches) -> Iterator[str]:
    started = False
    for lines in filter(None, _json_lines(batches)):
        yield (",\n" if started else "[\n") + lines[:-1].replace("\n", ",\n")
        started = True
    yield "\n]\n" if started else "[]\n"


def _escape_unsafe(text: str) -> str:
    """Writes the characters of `_UNSAFE_IN_JSON` as JSON escapes, which changes no value."""
    if text.isascii() and "\x7f" not in text:
        return text
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _delimited(export: Export, table: Table, separator: str) -> Iterator[str]:
    """Yields CSV or TSV. Unless --raw is given, text that a spreadsheet would run as a formula gets a ' before it."""
    terminal, raw = export.destination.is_terminal, export.request.raw
    needs_quotes = _NEEDS_QUOTES[separator]
    end = "\r\n" if separator == "," else "\n"

    def cell(value: Any) -> str:
        if type(value) is int:
            return str(value)
        text = printable(cell_text(value)) if terminal else cell_text(value)
        if not raw and _runs_in_a_spreadsheet(text):
            text = "'" + text
        return '"' + text.replace('"', '""') + '"' if needs_quotes(text) else text

    for rows in chain([[list(table.names)]], table.batches):
        lines = [separator.join(["" if value is None else cell(value) for value in row]) for row in rows]
        yield "".join([(line or '""') + end for line in lines])  # CSV readers skip an empty line


def _aligned(table: Table, width: int | None) -> Iterator[str]:
    """Yields the rows in aligned columns under a header.

    The first batch sets the widths. With no `width`, no cell is cut.
    """
    names = table.names
    header = [printable(name) for name in names]
    cut = [width is not None and name not in _FIXED_WIDTHS for name in names]
    widths: list[int] = []
    for rows in filter(None, table.batches):
        lines = [[printable(cell_text(value)) for value in row] for row in rows]
        if not widths:
            lines.insert(0, header)
            widths = _widths(names, lines, table.url_count, width)
        yield "".join([_line(cells, widths, cut) for cells in lines])
    if not widths:
        yield _GAP.join(header) + "\n"


def _line(cells: list[str], widths: list[int], cut: list[bool]) -> str:
    fitted = [
        fit(cell, size) if may_cut else cell + " " * (size - cell_width(cell))
        for cell, size, may_cut in zip(cells, widths, cut, strict=True)
    ]
    return _GAP.join(fitted).rstrip(" ") + "\n"


def _widths(names: Sequence[str], lines: list[list[str]], total: int, width: int | None) -> list[int]:
    """Returns each column's width. If the terminal is too narrow, the columns that may be cut share what is left."""
    least = _FIXED_WIDTHS | {"n": len(str(total))}
    columns = zip(names, zip(*lines, strict=True), strict=True)
    widths = [max(least.get(name, 0), *map(cell_width, cells)) for name, cells in columns]
    if width is None:
        return [min(size, _MAX_PADDING) for size in widths]
    flexible = sorted((at for at, name in enumerate(names) if name not in _FIXED_WIDTHS), key=widths.__getitem__)
    spare = width - len(_GAP) * (len(names) - 1) - sum(widths) + sum(widths[at] for at in flexible)
    for done, at in enumerate(flexible):  # narrow columns go first, and leave their unused width to the others
        widths[at] = min(widths[at], max(_NARROWEST, spare // (len(flexible) - done)))
        spare -= widths[at]
    for done, at in enumerate(sorted(flexible)):  # later rows may be longer, and width at a line's end costs nothing
        share = max(spare, 0) // (len(flexible) - done)
        growth = share if at == len(names) - 1 else min(share, _NARROWEST + widths[at] // 2)
        widths[at] += growth
        spare -= growth
    return widths


def cell_width(text: str) -> int:
    """Returns how many cells of a terminal the printable text takes. A wide character takes two."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def fit(text: str, width: int) -> str:
    """Returns the printable text in exactly `width` cells, padded with spaces or cut with an ellipsis."""
    if (spare := width - cell_width(text)) >= 0:
        return text + " " * spare
    if width < 1:
        return ""
    if text.isascii():
        return text[: width - 1] + "…"
    from rich.cells import set_cell_size

    return set_cell_size(text, width - 1) + "…"
