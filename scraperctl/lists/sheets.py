"""The process that reads a workbook on stdin, and writes its cells as text to stdout, in msgpack.

It writes the visible sheets' names, then [sheet, row number, cells, links] for each row that is not empty. The links
are [index of the cell, address or ""] for each column that has any. A string in place of any of these says what went
wrong.
"""

import os
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time

import msgpack
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from scraperctl.lists.xlsx import linked_cells, padded_cells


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
        sheet = book.get_sheet_by_name(name)
        if sheet.start is None:
            continue
        padded = padded_cells(sys.stdin.buffer, name)
        linked = sorted(linked_cells(sys.stdin.buffer, name).items())
        for number, row in enumerate(sheet.iter_rows(), 1):  # from the sheet's first row, and its first used column
            for column, digits in padded.get(number, {}).items():
                if 0 <= (at := column - sheet.start[1]) < len(row) and type(row[at]) in (int, float):
                    row[at] = _text(row[at]).zfill(digits)
            if any(cells := [cell if type(cell) is str else _text(cell) for cell in row]):
                links = ((column - sheet.start[1], urls.get(number, "")) for column, urls in linked)
                yield name, number, cells, [(at, url) for at, url in links if 0 <= at < len(cells)]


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
