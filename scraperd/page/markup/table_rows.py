"""The rows of HTML tables, keyed by their headers."""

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


class _Cell(NamedTuple):
    text: str
    is_header: bool
    last_row: float
    identity: int


class _Row(NamedTuple):
    node: LexborNode
    cells: list[_Cell | None]  # one for each column, so a cell that spans stands several times
    in_head: bool

    @property
    def texts(self) -> list[str | None]:
        return [cell.text if cell else None for cell in self.cells]


def rows_of(matches: Iterable[Element]) -> Iterator[tuple[Element, dict[str, str | None]]]:
    """Each body row, and its cells. A match may be a table, a part of one, or an element around some."""
    tables = {table.mem_id: Element(table, each.dom) for each in matches for table in _tables(each.node)}
    for table in tables.values():
        head, body = _head_and_body(_grid(table))
        keys = _keys(head)
        repeated = [row.texts for row in head]
        for row in body:
            texts = row.texts
            if texts not in repeated:  # a long table shows its header again
                while len(keys) < len(texts):
                    keys[_unused(str(len(keys) + 1), keys)] = None
                yield Element(row.node, table.dom), keys | dict(zip(keys, texts, strict=False))


def _tables(node: LexborNode) -> Iterator[LexborNode]:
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


def _grid(table: Element) -> Iterator[_Row]:
    """The table's own rows, the head's first, without the foot's. A span ends with its section."""
    for section in [*_children(table.node, "thead"), *_children(table.node, "tbody")]:
        cells: list[_Cell | None] = []
        for number, node in enumerate(_children(section, "tr")):
            cells = [cell if cell and cell.last_row >= number else None for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if own := _children(node, "td", "th"):
                _place((Element(cell, table.dom) for cell in own), cells, number)
                yield _Row(node, cells, section.tag == "thead")


def _place(own: Iterable[Element], cells: list[_Cell | None], number: int) -> None:
    column = 0
    for element in own:
        while column < len(cells) and cells[column]:
            column += 1
        if column >= MAX_COLUMNS:
            raise FetchError("too_large", f"a table has more than {MAX_COLUMNS:,} columns")
        across = min(_span(element, "colspan") or 1, MAX_COLUMNS - column)
        last_row = number + (_span(element, "rowspan") or float("inf")) - 1
        cell = _Cell(element.shown_text, element.node.tag == "th", last_row, element.node.mem_id)
        cells[column : column + across] = [cell] * across
        column += across


def _span(cell: Element, name: str) -> int:
    found = _SPAN.match(cell.attribute(name) or "")
    return int(found[1]) if found else 1


def _head_and_body(rows: Iterator[_Row]) -> tuple[list[_Row], Iterator[_Row]]:
    head: list[_Row] = []
    for row in rows:
        if not (row.in_head or (len(head) < MAX_HEADER_ROWS and _is_header(row, head))):
            return head, chain([row], rows)
        if len(head) < MAX_HEADER_ROWS:
            head.append(row)
    if head and not head[0].in_head:  # all its cells are <th>
        return head[:1], iter(head[1:])
    return head, iter(())


def _is_header(row: _Row, above: list[_Row]) -> bool:
    """In a table with no <thead>. One cell across a row under the header is the heading of a group of rows."""
    cells = [cell for cell in row.cells if cell]
    if above and (above[0].in_head or (len(cells) > 1 and len(set(cells)) == 1)):
        return False
    if len(cells) > 1 and not any(cell.is_header for cell in cells[1:]):  # a label, and values that are empty
        return False
    return any(cell.is_header for cell in cells) and all(cell.is_header or not cell.text for cell in cells)


def _keys(head: list[_Row]) -> dict[str, str | None]:
    keys: dict[str, str | None] = {}
    counts: Counter[str] = Counter()
    for column in range(max((len(row.cells) for row in head), default=0)):
        cells = dict.fromkeys(row.cells[column] for row in head if column < len(row.cells))
        name = " ".join(cell.text[:MAX_KEY_CHARS] for cell in cells if cell and cell.text)
        counts[name] += 1
        keys[_unused(name, keys, counts[name]) if name else _unused(str(column + 1), keys)] = None
    return keys


def _unused(name: str, keys: dict[str, str | None], count: int = 1) -> str:
    key = name if count == 1 else f"{name} {count}"
    while key in keys:
        count += 1
        key = f"{name} {count}"
    return key
