"""Reads the parts of an xlsx workbook that calamine leaves out: links, HYPERLINK() formulas and leading zeros.

openpyxl reads them, but it is about ten times slower than calamine. So each function first searches the workbook's
raw XML, and loads it only if there is something to find. Rows are counted from 1 and columns from 0.
"""

import re
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from scraperd.model.limits import MAX_URL_CHARS, MIB

# Returns the text of the cell at a sheet (None for the formula's own), row and column, or None if that is not known.
CellReader = Callable[[str | None, int, int], str | None]

_ZEROS_FORMAT = re.compile(r"(0{2,40})(?:;.*)?")
_HYPERLINK_CALL = re.compile(r"[\s=+]*HYPERLINK\(", re.IGNORECASE)
_FORMULA_TOKEN = re.compile(
    r"""\s*(?: "(?P<text>(?:[^"]|"")*+)"
    | (?P<open>(?:(?:_xlfn\.)?CONCAT(?:ENATE)?)?\()
    | (?:(?P<sheet>\w+|'(?:[^']|'')++')!)? \$?(?P<column>[A-Z]{1,3}) \$?(?P<row>\d{1,7}) (?![\w(:])
    | (?P<number>[1-9]\d{0,14})(?![\w.])
    | (?P<sign>[&,)]) )""",
    re.VERBOSE | re.IGNORECASE,
)


class Formulas(NamedTuple):
    """What the list reader needs to know of a sheet's formulas."""

    links: dict[int, dict[int, str]]  # the formulas that call HYPERLINK(), by row and then by column
    uncalculated: set[tuple[int, int]]  # the row and column of each formula that was saved without its value


def zero_padded_cells(file: IO[bytes], sheet: str) -> dict[int, dict[int, int]]:
    """Returns how many digits each cell with a format such as 000 shows, by row and then by column."""
    found: dict[int, dict[int, int]] = {}
    if _contains(file, "xl/styles", b'FORMATCODE="00'):
        for cell in _streamed_cells(file, sheet):
            if zeros := _ZEROS_FORMAT.fullmatch(cell.number_format or ""):
                found.setdefault(cell.row, {})[cell.column - 1] = len(zeros[1])
    return found


def linked_cells(file: IO[bytes], sheet: str, last_row: int, last_column: int) -> dict[int, dict[int, str]]:
    """Returns the web address behind each cell that has one, by column and then by row."""
    found: dict[int, dict[int, str]] = {}
    if _contains(file, "xl/worksheets/_rels/", b'TARGET="HTTP'):
        # openpyxl gives links only when it loads a workbook whole.
        for row in _load(file)[sheet].iter_rows(max_row=last_row, max_col=last_column + 1):
            for cell in row:
                if cell.hyperlink and (url := cell.hyperlink.target or "").lower().startswith("http"):
                    found.setdefault(cell.column - 1, {})[cell.row] = url
    return found


def link_formulas(file: IO[bytes], sheet: str) -> Formulas:
    """Returns the sheet's formulas that call HYPERLINK(). One that was filled down has each row's own references."""
    found = Formulas({}, set())
    if _contains(file, "xl/worksheets/", b"HYPERLINK("):
        for cell, saved in zip(_streamed_cells(file, sheet), _streamed_cells(file, sheet, values=True), strict=True):
            if cell.data_type != "f":
                continue
            if saved.value is None and saved.data_type != "str":  # "str" with no value is a saved empty text
                found.uncalculated.add((cell.row, cell.column - 1))
            text = str(getattr(cell.value, "text", cell.value))  # an array formula is an object
            if "HYPERLINK(" in text.upper():
                found.links.setdefault(cell.row, {})[cell.column - 1] = text
    return found


def formula_address(formula: str, saved_value: str | None, read_cell: CellReader) -> str | None:
    """Returns the address that a HYPERLINK() formula leads to, or None if it cannot be worked out.

    It can evaluate text and cells that are joined by &, CONCAT or CONCATENATE. If the formula has no label, any
    expression works, because the cell's saved value is then the address itself.
    """
    if saved_value == "":  # as IF(A2="","",HYPERLINK(A2)) gives below the last row
        return ""
    if not (call := _HYPERLINK_CALL.match(formula)):
        return None
    address = _evaluate_first_argument(formula, call.end(), read_cell)
    return saved_value if address is None and _is_only_argument(formula[call.end() :]) else address


def _contains(file: IO[bytes], part_prefix: str, upper_case_text: bytes) -> bool:
    """Returns whether the file is an xlsx with this text in a part whose name starts with `part_prefix`.

    The search ignores case.
    """
    try:
        archive = ZipFile(file)
    except BadZipFile:  # an xls workbook is no zip
        return False
    names = archive.namelist()
    for name in names if "xl/workbook.xml" in names else ():
        if name.startswith(part_prefix):
            with archive.open(name) as part:
                data = b""
                while piece := part.read(MIB):
                    if upper_case_text in (data := data[-len(upper_case_text) :] + piece.upper()):
                        return True
    return False


def _load(file: IO[bytes], **options: bool) -> Any:
    """Loads the workbook with openpyxl, also if the program that wrote it left the workbook out of its manifest."""
    from openpyxl.packaging.manifest import Manifest, Override  # type: ignore[import-untyped]  # slow to import
    from openpyxl.reader.excel import ExcelReader  # type: ignore[import-untyped]
    from openpyxl.xml.constants import SHARED_STRINGS, XLSX  # type: ignore[import-untyped]

    reader = ExcelReader(file, keep_links=False, **options)
    parts = {"xl/workbook.xml": XLSX, "xl/sharedStrings.xml": SHARED_STRINGS}
    manifest = [Override(f"/{name}", kind) for name, kind in parts.items() if name in reader.valid_files]
    read_manifest = reader.read_manifest

    def read_and_complete_manifest() -> None:
        read_manifest()
        reader.package = Manifest(Override=[*reader.package.Override, *manifest])

    reader.read_manifest = read_and_complete_manifest
    reader.read()
    return reader.wb


def _streamed_cells(file: IO[bytes], sheet: str, *, values: bool = False) -> Iterator[Any]:
    """Yields each cell that the sheet stores. With `values`, a formula's cell has its saved value instead."""
    worksheet = _load(file, read_only=True, data_only=values)[sheet]
    worksheet.reset_dimensions()  # some programs save a wrong size, which would cut the sheet short
    return (cell for row in worksheet.iter_rows() for cell in row if hasattr(cell, "row"))


def _evaluate_first_argument(formula: str, at: int, read_cell: CellReader) -> str | None:
    """Joins the text, numbers and cells from `at` to the argument's end. Returns None if it meets anything else."""
    joined, depth = "", 0
    while (token := _FORMULA_TOKEN.match(formula, at)) and len(joined) <= MAX_URL_CHARS:
        at = token.end()
        if token["sign"] in (",", ")") and not depth:
            return joined
        depth += bool(token["open"]) - (token["sign"] == ")")
        if token["row"]:
            if (text := _read_reference(token, read_cell)) is None:
                return None
            joined += text
        else:
            joined += token["number"] or (token["text"] or "").replace('""', '"')
    return None


def _read_reference(token: re.Match[str], read_cell: CellReader) -> str | None:
    from openpyxl.utils import column_index_from_string  # type: ignore[import-untyped]

    sheet = token["sheet"]
    if sheet and sheet[0] == "'":
        sheet = sheet[1:-1].replace("''", "'")
    return read_cell(sheet, int(token["row"]), column_index_from_string(token["column"]) - 1)


def _is_only_argument(rest: str) -> bool:
    """Returns whether the text after a call's opening bracket is one argument, with which the formula ends."""
    signs = re.sub(r'"[^"]*"|[^(),"]+', "", rest)
    depth = 1
    for at, sign in enumerate(signs, 1):
        depth += (sign == "(") - (sign == ")")
        if depth == 0 or (depth == 1 and sign == ","):
            return depth == 0 and at == len(signs) and rest.rstrip().endswith(")")
    return False
