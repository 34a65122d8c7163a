"""Reads from an xlsx what the workbook library does not: numbers with leading zeros, and links in or behind cells."""

import posixpath
import re
from collections.abc import Iterator
from typing import IO, NamedTuple
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from scraperctl.lists.formulas import Formula, column_index
from scraperd.model.limits import MIB

_LINK_CALL = b"HYPERLINK("
_ZEROS = re.compile(r"(0{2,40})(?:;.*)?")
_RANGE = re.compile(r"([A-Z]{1,3})(\d{1,7})(?::[A-Z]{1,3}(\d{1,7}))?")


class Formulas(NamedTuple):
    links: dict[int, dict[int, Formula]]  # those that call HYPERLINK(), by row (from 1) and column (from 0)
    unsaved: set[tuple[int, int]]  # the row and column of any formula whose value was never worked out


def padded_cells(file: IO[bytes], sheet: str) -> dict[int, dict[int, int]]:
    """The digits that each such cell shows, by its row (from 1) and its column (from 0)."""
    try:
        with ZipFile(file) as book:
            if digits := _padded_styles(book):
                with book.open(_part_of(book, sheet)) as part:
                    return _cells_in(part, digits)
    except (BadZipFile, KeyError):  # another kind of workbook, or one with no styles
        pass
    return {}


def linked_cells(file: IO[bytes], sheet: str) -> dict[int, dict[int, str]]:
    """The web address behind each cell that has one, by its column (from 0) and its row (from 1)."""
    try:
        with ZipFile(file) as book:
            name = _part_of(book, sheet)
            if urls := {key: url for key, url in _targets(book, name).items() if url.lower().startswith("http")}:
                with book.open(name) as part:
                    return _links_in(part, urls)
    except (BadZipFile, KeyError):  # another kind of workbook, or a sheet that refers to nothing
        pass
    return {}


def link_formulas(file: IO[bytes], sheet: str) -> Formulas:
    try:
        with ZipFile(file) as book, book.open(_part_of(book, sheet)) as part:
            if _calls_hyperlink(part):
                part.seek(0)
                return _formulas_in(part)
    except (BadZipFile, KeyError):  # another kind of workbook
        pass
    return Formulas({}, set())


def _calls_hyperlink(part: IO[bytes]) -> bool:
    """Far quicker than parsing the sheet, which most workbooks are so spared."""
    data = b""
    while piece := part.read(MIB):
        if _LINK_CALL in (data := data[-len(_LINK_CALL) :] + piece.upper()):
            return True
    return False


def _formulas_in(part: IO[bytes]) -> Formulas:
    found = Formulas({}, set())
    shared: dict[str | None, tuple[str, int, int]] = {}
    for row, column, cell in _each_cell(part):
        if (formula := cell.find("{*}f")) is None:
            continue
        if not cell.findtext("{*}v") and (cell.get("t") != "str" or cell.find("{*}v") is None):
            found.unsaved.add((row, column))
        text, top, left = formula.text or "", row, column
        if formula.get("t") == "shared":
            text, top, left = shared.setdefault(formula.get("si"), (text, row, column))
        if _LINK_CALL.decode() in text.upper():
            found.links.setdefault(row, {})[column] = Formula(text, row - top, column - left)
    return found


def _padded_styles(book: ZipFile) -> dict[str, int]:
    styles = ElementTree.fromstring(book.read("xl/styles.xml"))
    formats = {
        entry.get("numFmtId"): len(zeros[1])
        for entry in styles.iterfind("{*}numFmts/*")
        if (zeros := _ZEROS.fullmatch(entry.get("formatCode", "")))
    }
    used = (style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/*"))
    return {str(style): formats[number] for style, number in enumerate(used) if number in formats}


def _part_of(book: ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind("{*}sheets/*")
    ids = {entry.get("name"): _target_id(entry) for entry in sheets}
    target = _targets(book, "xl/workbook.xml")[ids[sheet]]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _targets(book: ZipFile, part: str) -> dict[str, str]:
    """What a part refers to, by the ids that its elements use."""
    folder, name = posixpath.split(part)
    relations = ElementTree.fromstring(book.read(f"{folder}/_rels/{name}.rels"))
    return {relation.attrib["Id"]: relation.get("Target", "") for relation in relations}


def _target_id(element: ElementTree.Element) -> str:
    return next((value for key, value in element.items() if key.endswith("}id")), "")


def _links_in(part: IO[bytes], urls: dict[str, str]) -> dict[int, dict[int, str]]:
    found: dict[int, dict[int, str]] = {}
    for _, element in ElementTree.iterparse(part):
        cells = _RANGE.fullmatch(element.get("ref", "")) if element.tag.endswith("}hyperlink") else None
        if cells and (url := urls.get(_target_id(element))):
            rows = range(int(cells[2]), int(cells[3] or cells[2]) + 1)
            found.setdefault(column_index(cells[1]), {}).update(dict.fromkeys(rows, url))
        element.clear()
    return found


def _cells_in(part: IO[bytes], digits: dict[str, int]) -> dict[int, dict[int, int]]:
    found: dict[int, dict[int, int]] = {}
    for row, column, cell in _each_cell(part):
        if (style := cell.get("s", "0")) in digits:
            found.setdefault(row, {})[column] = digits[style]
    return found


def _each_cell(part: IO[bytes]) -> Iterator[tuple[int, int, ElementTree.Element]]:
    number = 0
    for _, row in ElementTree.iterparse(part):
        if row.tag.endswith("}row"):
            number, column = int(row.get("r", number + 1)), -1
            for cell in row:
                column = column_index(cell.attrib["r"]) if "r" in cell.attrib else column + 1
                yield number, column, cell
            row.clear()
