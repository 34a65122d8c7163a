"""This module implements --table: it turns each row of an HTML table into a dict whose keys are the column headers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.model.errors import FetchError
from scraperd.page.markup.dom import Element

MAX_COLUMNS = 1000  # as browsers limit a colspan
MAX_HEADER_ROWS = 10
MAX_KEY_CHARS = 1000

_SPAN = re.compile(r"\s*\+?0*(\d{1,9})")


class _TableCell(NamedTuple):
    """A <td> or <th>. `last_row` is the last row that it spans, and `identity` tells cells with equal text apart."""

    text: str
    is_header: bool
    last_row: float
    identity: int


class _TableRow(NamedTuple):
    """A <tr> whose cells have been laid out in columns, with colspan and rowspan applied."""

    node: LexborNode
    cells: list[_TableCell | None]  # one entry for each column, so a cell with a colspan appears several times
    in_head: bool

    @property
    def texts(self) -> list[str | None]:
        return [cell.text if cell else None for cell in self.cells]


def table_rows(matches: Iterable[Element]) -> Iterator[tuple[Element, dict[str, str | None]]]:
    """Yields each body row's element, and its cell texts by column name.

    A match may be a table, a part of a table, or an element that contains tables.
    """
    tables = {table.mem_id: Element(table, each.dom) for each in matches for table in _tables(each.node)}
    for table in tables.values():
        head, body = _head_and_body(_grid(table))
        keys = _column_keys(head)
        repeated = [row.texts for row in head]
        for row in body:
            texts = row.texts
            if texts not in repeated:  # long tables repeat their header rows
                while len(keys) < len(texts):
                    keys[_unique_key(str(len(keys) + 1), keys)] = None
                yield Element(row.node, table.dom), keys | dict(zip(keys, texts, strict=False))


def _tables(node: LexborNode) -> Iterator[LexborNode]:
    """Yields the table that a row or a section belongs to, or else the outermost tables at or inside the node."""
    while node.tag in ("tr", "tbody", "thead", "tfoot") and node.parent:
        node = node.parent
    pending = [node]
    while pending:
        if (each := pending.pop()).tag == "table":
            yield each
        else:
            pending += reversed(list(each.iter()))


def _children(node: LexborNode, *tags: str) -> list[LexborNode]:
    return [child for child in node.iter() if child.tag in tags]


def _grid(table: Element) -> Iterator[_TableRow]:
    """Yields the rows of the table's <thead> and then of its <tbody>. The <tfoot> and nested tables are left out.

    A rowspan ends at the end of its section.
    """
    for section in [*_children(table.node, "thead"), *_children(table.node, "tbody")]:
        cells: list[_TableCell | None] = []
        for number, node in enumerate(_children(section, "tr")):
            cells = [cell if cell and cell.last_row >= number else None for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if own := _children(node, "td", "th"):
                _place_cells((Element(cell, table.dom) for cell in own), cells, number)
                yield _TableRow(node, cells, section.tag == "thead")


def _place_cells(own: Iterable[Element], cells: list[_TableCell | None], number: int) -> None:
    """Puts a row's own cells into the columns of `cells` that no rowspan from above occupies."""
    column = 0
    for element in own:
        while column < len(cells) and cells[column]:
            column += 1
        if column >= MAX_COLUMNS:
            raise FetchError("too_large", f"a table has more than {MAX_COLUMNS:,} columns")
        across = min(_span(element, "colspan") or 1, MAX_COLUMNS - column)
        last_row = number + (_span(element, "rowspan") or float("inf")) - 1
        cell = _TableCell(element.visible_text, element.node.tag == "th", last_row, element.node.mem_id)
        cells[column : column + across] = [cell] * across
        column += across


def _span(cell: Element, name: str) -> int:
    found = _SPAN.match(cell.attribute(name) or "")
    return int(found[1]) if found else 1


def _head_and_body(rows: Iterator[_TableRow]) -> tuple[list[_TableRow], Iterator[_TableRow]]:
    """Splits the rows into the header rows and the body rows."""
    head: list[_TableRow] = []
    for row in rows:
        if not (row.in_head or (len(head) < MAX_HEADER_ROWS and _is_header(row, head))):
            return head, chain([row], rows)
        if len(head) < MAX_HEADER_ROWS:
            head.append(row)
    if head and not head[0].in_head:  # every row looked like a header, so only the first counts as one
        return head[:1], iter(head[1:])
    return head, iter(())


def _is_header(row: _TableRow, above: list[_TableRow]) -> bool:
    """Says whether a row outside a <thead> is a header row. `above` holds the header rows found so far.

    Below the header, a single cell that spans the row is the heading of a group of rows, so it does not count.
    """
    cells = [cell for cell in row.cells if cell]
    if above and (above[0].in_head or (len(cells) > 1 and len(set(cells)) == 1)):
        return False
    if len(cells) > 1 and not any(cell.is_header for cell in cells[1:]):  # a row label followed by empty values
        return False
    return any(cell.is_header for cell in cells) and all(cell.is_header or not cell.text for cell in cells)


def _column_keys(head: list[_TableRow]) -> dict[str, str | None]:
    """Returns a unique name for each column, as the keys of a dict whose values are None.

    The texts of stacked header cells are joined, and a column with no header is named by its number.
    """
    keys: dict[str, str | None] = {}
    counts: Counter[str] = Counter()
    for column in range(max((len(row.cells) for row in head), default=0)):
        cells = dict.fromkeys(row.cells[column] for row in head if column < len(row.cells))
        name = " ".join(cell.text[:MAX_KEY_CHARS] for cell in cells if cell and cell.text)
        counts[name] += 1
        keys[_unique_key(name, keys, counts[name]) if name else _unique_key(str(column + 1), keys)] = None
    return keys


def _unique_key(name: str, keys: dict[str, str | None], count: int = 1) -> str:
    """Returns the name, with a number appended if that is needed to make it unique."""
    key = name if count == 1 else f"{name} {count}"
    while key in keys:
        count += 1
        key = f"{name} {count}"
    return key
