"""Works out the address in a HYPERLINK() formula, where that is text and cells joined together."""

import re
from collections.abc import Callable
from typing import NamedTuple

from scraperd.model.limits import MAX_URL_CHARS

CellText = Callable[[str | None, int, int], str | None]  # by sheet, row and column; None if it has no saved value

_CALL = re.compile(r"[\s=+]*HYPERLINK\(", re.IGNORECASE)
_TOKEN = re.compile(
    r"""\s*(?: "(?P<text>(?:[^"]|"")*+)"
    | (?P<open>(?:(?:_xlfn\.)?CONCAT(?:ENATE)?)?\()
    | (?:(?P<sheet>\w+|'(?:[^']|'')++')!)? (?P<column>\$?[A-Z]{1,3}) (?P<row>\$?\d{1,7}) (?![\w(:])
    | (?P<number>[1-9]\d{0,14})(?![\w.])
    | (?P<sign>[&,)]) )""",
    re.VERBOSE | re.IGNORECASE,
)


class Formula(NamedTuple):
    """A formula that was filled into other cells is stored once, and its references move with each cell."""

    text: str
    down: int = 0
    right: int = 0


def column_index(reference: str) -> int:
    letters = reference.rstrip("0123456789").upper()
    return sum((ord(letter) - ord("@")) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def address(formula: Formula, shown: str | None, cell_text: CellText) -> str | None:
    """None if it cannot be worked out. `shown` is the formula's own saved value."""
    if shown == "":  # as IF(A2="","",HYPERLINK(A2)) gives below the last row
        return ""
    call = _CALL.match(formula.text)
    found = _first_argument(formula, call.end(), cell_text) if call else None
    if found is None and _has_no_label(formula.text):
        return shown
    return found


def _first_argument(formula: Formula, at: int, cell_text: CellText) -> str | None:
    joined, depth = "", 0
    while (token := _TOKEN.match(formula.text, at)) and len(joined) <= MAX_URL_CHARS:
        at = token.end()
        if token["sign"] in (",", ")") and not depth:
            return joined
        depth += bool(token["open"]) - (token["sign"] == ")")
        if token["row"]:
            if (text := _referred(token, formula, cell_text)) is None:
                return None
            joined += text
        else:
            joined += token["number"] or (token["text"] or "").replace('""', '"')
    return None


def _referred(token: re.Match[str], formula: Formula, cell_text: CellText) -> str | None:
    sheet, row, column = token["sheet"], token["row"], token["column"]
    return cell_text(
        sheet[1:-1].replace("''", "'") if sheet and sheet[0] == "'" else sheet,
        int(row.lstrip("$")) + (0 if row[0] == "$" else formula.down),
        column_index(column.lstrip("$")) + (0 if column[0] == "$" else formula.right),
    )


def _has_no_label(text: str) -> bool:
    """Whether the formula is one call with one argument, so that the cell shows its address."""
    call = _CALL.match(text)
    if not call:
        return False
    signs = re.sub(r'"[^"]*"|[^(),"]+', "", text[call.end() :])
    depth = 1
    for at, sign in enumerate(signs, 1):
        depth += (sign == "(") - (sign == ")")
        if depth == 0 or (depth == 1 and sign == ","):
            return depth == 0 and at == len(signs) and text.rstrip().endswith(")")
    return False
