"""This module implements --table: it turns each row of a table into a dict whose keys are the column headers.

A table is a <table>, or an element with the ARIA role of a table or a grid.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, islice
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.model.errors import FetchError
from scraperd.page.markup.dom import Element
from scraperd.page.placeholders import may_be_placeholder
from scraperd.page.rendered import COMPUTED_STYLE
from scraperd.page.text.visible import CELLS, is_hidden, takes_no_space

MAX_COLUMNS = 1000  # as browsers limit a colspan
MAX_HEADER_ROWS = 10
MAX_KEY_CHARS = 1000

_SPAN = re.compile(r"\s*\+?0*(\d{1,9})")
_TABLE_ROLES = ("table", "grid", "treegrid")
_HEADER_ROLES = ("columnheader", "rowheader")
_CELL_ROLES = ("cell", "gridcell", *_HEADER_ROLES)
_HIDING_CLASSES = ("hidden", "hide", "d-none", "is-hidden")
_MAY_BE_HIDDEN = ", ".join(
    ["[hidden]", "[style*=none i]", f"[{COMPUTED_STYLE}]", *(f".{name}" for name in _HIDING_CLASSES)]
)
_ICONS = "[aria-hidden=true], mat-icon, [class*=material-icons], [class*=material-symbols]"
_SPOKEN_ONLY = ".sr-only, .visually-hidden, [class*=visuallyHidden], .screen-reader-text"
_ARROWS = " ▲△▴▵▼▽▾▿⏶⏷↑↓↕⇅⇵⇧⇩⇕⬆⬇⬍⌃⌄˄˅♦◆🔼🔽\ufe0e\ufe0f"
_ICON_FONT = re.compile("[\ue000-\uf8ff]")

NodeTest = Callable[[LexborNode], bool]


class _SourceRow(NamedTuple):
    """A row as the page has it, with its own cells."""

    node: LexborNode
    cells: list[LexborNode]
    in_head: bool


class _TableCell(NamedTuple):
    """A cell. `last_row` is the last row that it spans, and `identity` tells cells with equal text apart."""

    text: str
    is_header: bool
    last_row: float
    identity: int


class _TableRow(NamedTuple):
    """A row whose cells have been laid out in columns, with colspan and rowspan applied."""

    source: _SourceRow
    cells: list[_TableCell | None]  # one entry for each column, so a cell with a colspan appears several times

    @property
    def texts(self) -> list[str | None]:
        return [cell.text if cell else None for cell in self.cells]

    @property
    def distinct_cells(self) -> list[_TableCell]:
        return [cell for cell in dict.fromkeys(self.cells) if cell]


def table_rows(matches: Iterable[Element]) -> Iterator[tuple[Element, dict[str, str | None]]]:
    """Yields each body row's element, and its cell texts by column name.

    A match may be a table, a part of a table, or an element that contains tables.
    """
    tables = {table.mem_id: Element(table, each.dom) for each in matches for table in _tables(each.node)}
    lone_head: list[_TableRow] = []
    for table in tables.values():
        sections = _html_sections(table.node) if table.node.tag == "table" else [_aria_rows(table.node)]
        if table.node.css_first(_MAY_BE_HIDDEN):
            sections = _without_hidden_parts(sections)
        has_body = any(not row.in_head for section in sections for row in section)
        head, body = _head_and_body(_grid(sections, table), has_body=has_body)
        first_rows = list(islice(body, 2))
        if not head and _is_body_of(lone_head, first_rows):
            head = lone_head
        lone_head = [] if first_rows else head
        if _is_notice_of_no_rows(head, first_rows):
            continue
        keys = _column_keys(head, table)
        repeated = [row.texts for row in head]
        for row in chain(first_rows, body):
            texts = row.texts
            if texts not in repeated:  # long tables repeat their header rows
                while head and len(texts) > len(keys) and row.cells[len(texts) - 2] is row.cells[-1] and texts[1:]:
                    texts.pop()  # a span past the last column adds none
                while len(keys) < len(texts):
                    keys[_unique_key(str(len(keys) + 1), keys)] = None
                yield Element(row.source.node, table.dom), keys | dict(zip(keys, texts, strict=False))


# Finding the rows and their cells


def _role(node: LexborNode) -> str:
    return node.attrs.sget("role")


def _is_table(node: LexborNode) -> bool:
    return node.tag == "table" or _role(node) in _TABLE_ROLES


def _is_row(node: LexborNode) -> bool:
    return node.tag == "tr" or _role(node) == "row"


def _is_cell(node: LexborNode) -> bool:
    return node.tag in CELLS or _role(node) in _CELL_ROLES


def _outermost(top: LexborNode, is_wanted: NodeTest) -> Iterator[LexborNode]:
    """Yields the wanted elements at or inside `top` that are not inside another, in document order."""
    pending = [top]
    while pending:
        if not (node := pending.pop()).is_element_node:
            continue
        if is_wanted(node):
            yield node
        else:
            pending += reversed(list(node.iter()))


def _tables(node: LexborNode) -> Iterator[LexborNode]:
    """Yields the table that a row or a section belongs to, or else the outermost tables at or inside the node."""
    if node.tag in ("tbody", "thead", "tfoot") or _is_row(node) or _role(node) == "rowgroup":
        while not _is_table(node) and node.parent and node.parent.is_element_node:
            node = node.parent
    return _outermost(node, _is_table)


def _children(node: LexborNode, *tags: str) -> list[LexborNode]:
    return [child for child in node.iter() if child.tag in tags]


def _html_sections(table: LexborNode) -> list[list[_SourceRow]]:
    """Returns the rows of each <thead> and then of each <tbody>. The <tfoot> and nested tables are left out."""
    return [
        [_SourceRow(row, _cells_of(row), section.tag == "thead") for row in _rows_of(section)]
        for section in [*_children(table, "thead"), *_children(table, "tbody")]
    ]


def _rows_of(section: LexborNode) -> Iterator[LexborNode]:
    """Yields a section's rows. A script may have wrapped one in another element, or made that element the row."""
    for child in section.iter():
        if child.tag == "tr":
            yield child
        elif child.is_element_node:
            yield from _outermost(child, lambda node: node.tag == "tr" or bool(_children(node, *CELLS)))


def _cells_of(row: LexborNode) -> list[LexborNode]:
    cells = list(row.iter())
    is_plain = all(cell.tag in CELLS for cell in cells)
    return cells if is_plain else [*_outermost(row, lambda node: node.tag in CELLS)]


def _aria_rows(table: LexborNode) -> list[_SourceRow]:
    """Returns the rows of an ARIA table.

    A grid that scrolls may hold its rows and cells in any order, and split a row where columns are pinned. It then
    numbers them.
    """
    rows = [_SourceRow(row, list(_outermost(row, _is_cell)), False) for row in _outermost(table, _is_row)]
    if not all("aria-rowindex" in row.node.attrs for row in rows):
        return [row._replace(cells=_in_column_order(row.cells)) for row in rows]

    def index(row: _SourceRow) -> int:
        return _number(row.node, "aria-rowindex")

    merged = []
    for _, group in groupby(sorted(rows, key=index), key=index):
        parts = list(group)
        cells = _in_column_order([cell for part in parts for cell in part.cells])
        merged.append(_SourceRow(max(parts, key=lambda part: len(part.cells)).node, cells, False))
    return merged


def _in_column_order(cells: list[LexborNode]) -> list[LexborNode]:
    is_numbered = all("aria-colindex" in cell.attrs for cell in cells)
    return sorted(cells, key=lambda cell: _number(cell, "aria-colindex")) if is_numbered else cells


def _is_hidden(node: LexborNode) -> bool:
    return takes_no_space(node, node.tag or "")


def _is_hidden_by_style_sheet(row: LexborNode) -> bool:
    """Says whether a rendered page does not show a row or its section. Grids measure their columns with such rows."""
    return any(each and COMPUTED_STYLE in each.attrs and is_hidden(each, each.tag or "") for each in (row, row.parent))


def _has_hiding_class(cell: LexborNode) -> bool:
    return _is_hidden(cell) or any(name in _HIDING_CLASSES for name in cell.attrs.sget("class").split())


def _without_hidden_parts(sections: list[list[_SourceRow]]) -> list[list[_SourceRow]]:
    """Leaves out the cells that a browser gives no column, and single hidden rows, such as a template.

    Hidden rows in a run are kept, since they are the further pages of a table that a script turns, unless the page
    was rendered. A style sheet may hide more cells than the markup shows, so cells are left out in the way that
    makes the rows equally wide.
    """
    kept = []
    for rows in sections:
        hidden = [False, *(_is_hidden(row.node) for row in rows), False]
        shown = [row for at, row in enumerate(rows) if hidden[at : at + 3] != [False, True, False]]
        kept.append([row for row in shown if not _is_hidden_by_style_sheet(row.node)])

    def is_even(hides: NodeTest) -> bool:
        full_rows = (row for rows in kept for row in rows if len(row.cells) > 1)
        return len({sum(_span(cell, "colspan") for cell in row.cells if not hides(cell)) for row in full_rows}) == 1

    tests: tuple[NodeTest, ...] = (_is_hidden, lambda cell: False, _has_hiding_class)
    has_rowspans = any(_span(cell, "rowspan") != 1 for rows in kept for row in rows for cell in row.cells)
    hides = _is_hidden if has_rowspans else next(filter(is_even, tests), _is_hidden)
    return [[row._replace(cells=[cell for cell in row.cells if not hides(cell)]) for row in rows] for rows in kept]


# Laying out the cells


def _grid(sections: list[list[_SourceRow]], table: Element) -> Iterator[_TableRow]:
    """Yields the rows that have cells, laid out in columns. A rowspan ends at the end of its section."""
    for section in sections:
        cells: list[_TableCell | None] = []
        for number, row in enumerate(section):
            cells = [cell if cell and cell.last_row >= number else None for cell in cells]
            while cells and not cells[-1]:
                cells.pop()
            if row.cells:
                _place_cells(row.cells, cells, number, table)
                yield _TableRow(row, cells)


def _place_cells(own: list[LexborNode], cells: list[_TableCell | None], number: int, table: Element) -> None:
    """Puts a row's own cells into the columns of `cells` that no rowspan from above occupies."""
    column = 0
    for node in own:
        while column < len(cells) and cells[column]:
            column += 1
        if column >= MAX_COLUMNS:
            raise FetchError("too_large", f"a table has more than {MAX_COLUMNS:,} columns")
        across, last_row, is_header = 1, float(number), node.tag == "th"
        if node.attributes:
            across = min(_span(node, "colspan") or 1, MAX_COLUMNS - column)
            last_row += (_span(node, "rowspan") or float("inf")) - 1
            is_header = is_header or _role(node) in _HEADER_ROLES
        cell = _TableCell(Element(node, table.dom).visible_text, is_header, last_row, node.mem_id)
        cells[column : column + across] = [cell] * across
        column += across


def _span(cell: LexborNode, name: str) -> int:
    return _number(cell, name if cell.tag in CELLS else f"aria-{name}")


def _number(node: LexborNode, attribute: str) -> int:
    found = _SPAN.match(node.attrs.sget(attribute))
    return int(found[1]) if found else 1


# The header


def _head_and_body(rows: Iterator[_TableRow], *, has_body: bool) -> tuple[list[_TableRow], Iterator[_TableRow]]:
    """Splits the rows into the header rows and the body rows.

    Without `has_body`, all rows are in a <thead>. It was never closed, so it says nothing of any row but the first.
    """
    head: list[_TableRow] = []
    rows = _without_titles(rows)
    for row in rows:
        if row.source.in_head and (has_body or not head):
            if head and row.source.node.css_first("td input, td select"):  # a row of filters
                continue
        elif (
            len(head) >= MAX_HEADER_ROWS or (head and head[0].source.in_head and has_body) or not _is_header(row, head)
        ):
            return head, chain([row], rows)
        if len(head) < MAX_HEADER_ROWS and all(row.texts != above.texts for above in head):
            head.append(row)
    if head and not head[0].source.in_head:  # every row looked like a header, so only the first counts as one
        return head[:1], iter(head[1:])
    return head, iter(())


def _is_body_of(head: list[_TableRow], rows: list[_TableRow]) -> bool:
    """Says whether these rows belong under the header of the table before theirs, which has no rows of its own.

    Grids that scroll are often built in this way. Their header may have one more cell, above the scroll bar.
    """
    return bool(head and rows) and len(head[-1].cells) - len(rows[0].cells) in (0, 1)


def _is_notice_of_no_rows(head: list[_TableRow], rows: list[_TableRow]) -> bool:
    """Says whether a table's whole body is one cell across its columns, such as "No matching records".

    "Loading…" is not such a notice. That row stays, so that a task which renders waits for the real rows.
    """
    if not head or len(rows) != 1 or len(rows[0].cells) < 2:
        return False
    return len(rows[0].distinct_cells) == 1 and not may_be_placeholder(rows[0].texts[0])


def _without_titles(rows: Iterator[_TableRow]) -> Iterator[_TableRow]:
    """Leaves out the rows above the header that are empty or hold only the table's title. With no header, all stay."""
    above: list[_TableRow] = []
    for row in islice(rows, MAX_HEADER_ROWS):
        cells = row.distinct_cells
        is_title = len(cells) == 1 or (not any(cell.is_header for cell in cells) and not any(row.texts[1:]))
        if any(row.texts) and not is_title:
            is_header = row.source.in_head or _is_header(row, [])
            return chain([] if is_header else above, [row], rows)
        above.append(row)
    first = next((at for at, row in enumerate(above) if any(row.texts)), 0)  # the table has one column
    return chain(above[first if above and _is_header(above[first], []) else 0 :], rows)


def _is_header(row: _TableRow, above: list[_TableRow]) -> bool:
    """Says whether a row is a header row by its cells. `above` holds the header rows found so far.

    Below the header, a single cell that spans the row is the heading of a group of rows, so it does not count.
    """
    cells = [cell for cell in row.cells if cell]
    if above and len(cells) > 1 and len(set(cells)) == 1:
        return False
    if not above and any(_heads_a_column(cell) for cell in row.source.cells):
        return True
    if len(cells) > 1 and not any(cell.is_header for cell in cells[1:]):  # a row label followed by empty values
        return False
    has_filled_corner = not above and len(cells) > 2 and all(cell.is_header for cell in cells[1:])
    return has_filled_corner or (
        any(cell.is_header for cell in cells) and all(cell.is_header or not cell.text for cell in cells)
    )


def _heads_a_column(cell: LexborNode) -> bool:
    return cell.attrs.sget("scope").lower() in ("col", "colgroup") or _role(cell) == "columnheader"


def _header_text(cell: Element) -> str:
    """Returns a header cell's text without the arrows, icons and spoken hints that show how the table is sorted."""
    hints = [node for node in cell.node.css(_SPOKEN_ONLY) if "sort" in node.text().lower()]
    icons = [node for node in cell.node.css(_ICONS) + hints if node.mem_id != cell.node.mem_id]
    text = (cell.dom.without(cell.node, icons).visible_text if icons else "") or cell.visible_text
    return (_ICON_FONT.sub("", text).strip(_ARROWS) or text)[:MAX_KEY_CHARS]


def _column_keys(head: list[_TableRow], table: Element) -> dict[str, str | None]:
    """Returns a unique name for each column, as the keys of a dict whose values are None.

    The texts of stacked header cells are joined, and a column with no header is named by its number.
    """
    texts = {node.mem_id: _header_text(Element(node, table.dom)) for row in head for node in row.source.cells}
    keys: dict[str, str | None] = {}
    counts: Counter[str] = Counter()
    for column in range(max((len(row.cells) for row in head), default=0)):
        cells = dict.fromkeys(row.cells[column] for row in head if column < len(row.cells))
        name = " ".join(filter(None, (texts.get(cell.identity, cell.text[:MAX_KEY_CHARS]) for cell in cells if cell)))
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
