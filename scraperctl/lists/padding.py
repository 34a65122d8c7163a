"""Finds the numbers that an xlsx shows with leading zeros, as ids often are. The workbook library reads no formats."""

import re
from typing import IO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

_ZEROS = re.compile(r"(0{2,40})(?:;.*)?")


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
    ids = {entry.get("name"): value for entry in sheets for key, value in entry.items() if key.endswith("}id")}
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link.get("Target", "") for link in links}[ids[sheet]]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _cells_in(part: IO[bytes], digits: dict[str, int]) -> dict[int, dict[int, int]]:
    found: dict[int, dict[int, int]] = {}
    number = 0
    for _, row in ElementTree.iterparse(part):
        if row.tag.endswith("}row"):
            number, column = int(row.get("r", number + 1)), -1
            for cell in row:
                column = _column(cell.attrib["r"]) if "r" in cell.attrib else column + 1
                if (style := cell.get("s", "0")) in digits:
                    found.setdefault(number, {})[column] = digits[style]
            row.clear()
    return found


def _column(reference: str) -> int:
    letters = reference.rstrip("0123456789").upper()
    return sum((ord(letter) - ord("@")) * 26**place for place, letter in enumerate(reversed(letters))) - 1
