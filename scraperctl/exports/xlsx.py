"""Writes rows as an Excel workbook, in which no text becomes a formula or a link."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook  # type: ignore[import-untyped]
from xlsxwriter.exceptions import FileCreateError  # type: ignore[import-untyped]
from xlsxwriter.utility import xl_rowcol_to_cell  # type: ignore[import-untyped]

from scraperctl.display.terminal import warn
from scraperctl.exports.columns import Rows, Table, cell_text
from scraperctl.exports.files import write_via_temporary_file
from scraperctl.exports.plan import Export
from scraperd.model.text import format_count

SHEET_ROWS = 1_048_575  # under the header
_CELL_CHARACTERS = 32_767
_LOSES_DIGITS = 10**15  # Excel keeps 15 digits of a number, so a longer id is written as text
_LONG_TEXT = "long text"  # the sheet for what does not fit in a cell
_SHOWN_WITH_AN_EXPONENT = 10**11  # from here on Excel shows 1E+11 in a cell with no format; barcodes have 13 digits


class _ExactFloat(float):
    """A float that is written with all its digits. XlsxWriter writes 16, and a double may need 17."""

    def __format__(self, _: str) -> str:
        return repr(self)


def write(export: Export, table: Table) -> None:
    write_via_temporary_file(export.destination.open(), lambda path: _build(path, table.names, table.batches))


def _build(path: Path, names: Sequence[str], batches: Iterable[Rows]) -> None:
    book = Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True})
    sheets = _SheetWriter(book, names)
    for row in chain.from_iterable(batches):
        sheets.add(row)
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None
    if sheets.count > 1:
        warn(f"a sheet holds {SHEET_ROWS:,} rows under its header, so the rows go on over {sheets.count} sheets.")
    if sheets.long_texts:
        cells = format_count(sheets.long_texts, "cell")
        warn(f"a cell holds {_CELL_CHARACTERS:,} characters, so the text of {cells} goes on in the sheet {_LONG_TEXT}.")


class _SheetWriter:
    """Adds rows to a workbook, and starts a new sheet whenever one is full."""

    def __init__(self, book: Any, names: Sequence[str]) -> None:
        self._book, self._names = book, names
        self._bold, self._digits = book.add_format({"bold": True}), book.add_format({"num_format": "0"})
        self.count = self.long_texts = 0
        self._start_sheet()

    def add(self, values: Sequence[Any]) -> None:
        if self._row == SHEET_ROWS:
            self._start_sheet()
        self._row += 1
        sheet, row = self._sheet, self._row
        for column, value in enumerate(values):
            if value is None:
                continue
            if type(value) is bool:
                sheet.write_boolean(row, column, value)
            elif type(value) is float:
                sheet.write_number(row, column, _ExactFloat(value))
            elif type(value) is int and abs(value) < _LOSES_DIGITS:
                sheet.write_number(row, column, value, self._digits if abs(value) >= _SHOWN_WITH_AN_EXPONENT else None)
            else:
                self._write_text(column, cell_text(value))

    def _start_sheet(self) -> None:
        self.count += 1
        self._sheet, self._row = self._book.add_worksheet(f"results {self.count}" if self.count > 1 else "results"), 0
        self._sheet.freeze_panes(1, 0)
        for column, name in enumerate(self._names):
            self._write_text(column, name, self._bold)

    def _write_text(self, column: int, text: str, style: Any = None) -> None:
        """Writes a text cell. What does not fit goes to a row of another sheet, after the cell's address."""
        self._sheet.write_string(self._row, column, text[:_CELL_CHARACTERS], style)
        if len(text) > _CELL_CHARACTERS:
            sheet = self._book.get_worksheet_by_name(_LONG_TEXT) or self._book.add_worksheet(_LONG_TEXT)
            rest = [text[at : at + _CELL_CHARACTERS] for at in range(_CELL_CHARACTERS, len(text), _CELL_CHARACTERS)]
            for at, part in enumerate([f"{self._sheet.name}!{xl_rowcol_to_cell(self._row, column)}", *rest]):
                sheet.write_string(self.long_texts, at, part)
            self.long_texts += 1
