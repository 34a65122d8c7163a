"""The child process that reads a workbook on stdin, and writes its cells as text to stdout, in msgpack.

The first message lists the names of the visible sheets. Each row that is not empty then gives [sheet, row number,
cells, links, formulas]. `links` has [index of the cell, address behind it or ""] for each column that has links of any
kind. `formulas` has [index of the cell, address or None] for each HYPERLINK(). A message that is a string is an error.
"""

import os
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import zip_longest
from typing import Any

import msgpack
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from scraperctl.lists.xlsx import CellReader, formula_address, link_formulas, linked_cells, zero_padded_cells


def main() -> None:
    """Runs the process. Its one argument is its memory limit in bytes."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # a lower limit is in force
        resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[1]),) * 2)
    packer = msgpack.Packer()
    with os.fdopen(sys.stdout.fileno(), "wb") as out:
        try:
            out.writelines(map(packer.pack, _messages()))
        except MemoryError:
            raise  # the parent explains the limit
        except Exception as error:  # openpyxl raises all kinds for a workbook that it cannot read
            out.write(packer.pack(str(error)))


def _messages() -> Iterator[object]:
    book = CalamineWorkbook.from_filelike(sys.stdin.buffer)
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    yield names
    for name in names:
        yield from _rows(book, name)


def _rows(book: CalamineWorkbook, name: str) -> Iterator[object]:
    """Yields the message for each row of one sheet."""
    sheet = book.get_sheet_by_name(name)
    formulas = link_formulas(sys.stdin.buffer, name)
    # A formula with no saved value may lie outside the cells that calamine knows of.
    columns = {column for row in formulas.links.values() for column in row}
    start = sheet.start[1] if sheet.start else min(columns, default=0)
    left = min([start, *columns])
    rows = sheet.iter_rows() if sheet.start else iter(())  # from the sheet's first row, and its first used column
    read_cell = _cell_reader(book, name, formulas.uncalculated)
    padded = zero_padded_cells(sys.stdin.buffer, name)
    linked = sorted(linked_cells(sys.stdin.buffer, name, sheet.end[0] + 1, sheet.end[1]).items()) if sheet.end else []
    for number, (saved, _) in enumerate(zip_longest(rows, range(max(formulas.links, default=0))), 1):
        row: list[Any] = saved or []
        if columns:
            row = [""] * (start - left) + row + [""] * (max(columns) + 1 - start - len(row))
        for column, digits in padded.get(number, {}).items():
            if 0 <= (at := column - left) < len(row) and type(row[at]) in (int, float):
                row[at] = _text(row[at]).zfill(digits)
        cells = [cell if type(cell) is str else _text(cell) for cell in row]
        addresses = {
            column - left: formula_address(
                formula, None if (number, column) in formulas.uncalculated else cells[column - left], read_cell
            )
            for column, formula in formulas.links.get(number, {}).items()
        }
        if any(cells) or addresses:
            links = {column - left: "" for column in columns}
            links |= {column - left: urls.get(number, "") for column, urls in linked}
            within = sorted((at, url) for at, url in links.items() if 0 <= at < len(cells))
            yield name, number, cells, within, list(addresses.items())


def _cell_reader(book: CalamineWorkbook, own_sheet: str, uncalculated: set[tuple[int, int]]) -> CellReader:
    """Returns the function with which the formulas of `own_sheet` read the cells that they refer to."""

    @cache
    def values(name: str) -> list[list[Any]]:
        return book.get_sheet_by_name(name).to_python(skip_empty_area=False) if name in book.sheet_names else []

    def read_cell(sheet: str | None, row: int, column: int) -> str | None:
        rows = values(sheet or own_sheet)
        text = _text(rows[row - 1][column]) if 0 < row <= len(rows) and 0 <= column < len(rows[row - 1]) else ""
        if text and isinstance(rows[row - 1][column], date | time | timedelta):
            return None  # a formula would join the date's serial number, and not this text
        is_known = text or (sheet in (None, own_sheet) and (row, column) not in uncalculated)
        return text if is_known else None

    return read_cell


def _text(cell: object) -> str:
    """Returns a cell's value as text, much as a spreadsheet shows it."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):  # a spreadsheet shows 15 digits
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{cell:.15g}"
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)


if __name__ == "__main__":
    main()
