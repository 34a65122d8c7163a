"""The process that reads a workbook on stdin, and writes its cells as text to stdout, in msgpack.

It writes the visible sheets' names, then [sheet, row number, cells, links, formulas] for each row that is not empty.
The links are [index of the cell, address behind it or ""] for each column that has links of any kind. The formulas are
[index of the cell, address or None] for each HYPERLINK(). A string in place of any of these says what went wrong.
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
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from scraperctl.lists.formulas import CellText, address
from scraperctl.lists.xlsx import link_formulas, linked_cells, padded_cells


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # a lower limit is in force
        resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[1]),) * 2)
    packer = msgpack.Packer()
    with os.fdopen(sys.stdout.fileno(), "wb") as out:
        try:
            out.writelines(map(packer.pack, _messages()))
        except CalamineError as error:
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
    sheet = book.get_sheet_by_name(name)
    formulas = link_formulas(sys.stdin.buffer, name)
    # A formula with no saved value may lie outside the cells that the library knows of.
    columns = {column for row in formulas.links.values() for column in row}
    start = sheet.start[1] if sheet.start else min(columns, default=0)
    left = min([start, *columns])
    rows = sheet.iter_rows() if sheet.start else iter(())  # from the sheet's first row, and its first used column
    cell_text = _cell_reader(book, name, formulas.unsaved)
    padded = padded_cells(sys.stdin.buffer, name)
    linked = sorted(linked_cells(sys.stdin.buffer, name).items())
    for number, (saved, _) in enumerate(zip_longest(rows, range(max(formulas.links, default=0))), 1):
        row: list[Any] = saved or []
        if columns:
            row = [""] * (start - left) + row + [""] * (max(columns) + 1 - start - len(row))
        for column, digits in padded.get(number, {}).items():
            if 0 <= (at := column - left) < len(row) and type(row[at]) in (int, float):
                row[at] = _text(row[at]).zfill(digits)
        cells = [cell if type(cell) is str else _text(cell) for cell in row]
        addresses = {
            column - left: address(
                formula, None if (number, column) in formulas.unsaved else cells[column - left], cell_text
            )
            for column, formula in formulas.links.get(number, {}).items()
        }
        if any(cells) or addresses:
            links = {column - left: "" for column in columns}
            links |= {column - left: urls.get(number, "") for column, urls in linked}
            within = sorted((at, url) for at, url in links.items() if 0 <= at < len(cells))
            yield name, number, cells, within, list(addresses.items())


def _cell_reader(book: CalamineWorkbook, home: str, unsaved: set[tuple[int, int]]) -> CellText:
    @cache
    def values(name: str) -> list[list[Any]]:
        return book.get_sheet_by_name(name).to_python(skip_empty_area=False) if name in book.sheet_names else []

    def cell_text(sheet: str | None, row: int, column: int) -> str | None:
        rows = values(sheet or home)
        text = _text(rows[row - 1][column]) if 0 < row <= len(rows) and 0 <= column < len(rows[row - 1]) else ""
        if text and isinstance(rows[row - 1][column], date | time | timedelta):
            return None  # a formula would join its serial number
        is_known = text or (sheet in (None, home) and (row, column) not in unsaved)
        return text if is_known else None

    return cell_text


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):  # a spreadsheet shows 15 digits
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{cell:.15g}"
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell)


if __name__ == "__main__":
    main()
