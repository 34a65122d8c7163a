"""This module finds the columns of a listing's rows, and writes a spec for each.

`alignment.py` finds the components of the rows' template. A component is a column if its text differs from row to row.
The price, the link and the image have rules of their own, in `common_columns.py`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import mean
from typing import Any, Literal

from scraperd.model.limits import spread
from scraperd.page.currencies import PRICE
from scraperd.page.learn.alignment import CONTROLS, Component, align_rows, is_highlight, label_of
from scraperd.page.learn.common_columns import image_spec, is_piece_of_price, link_spec, price_specs, with_whole_text
from scraperd.page.learn.lines import columns_between_parts, line_columns
from scraperd.page.learn.naming import UnnamedColumn, name_columns, table_header
from scraperd.page.learn.outline import HtmlNode, Region, TextRun, squeeze
from scraperd.page.learn.selectors import cheapest, element_specs, stable_part, tag_selector
from scraperd.page.learn.trials import LearningBudget, all_values, first_value, selected_nodes
from scraperd.page.text.visible import BLOCKS, HEADINGS

SAMPLE_ROWS = 40
_MAX_COLUMNS = 10
_MAX_TABLE_COLUMNS = 60
_MAX_ROW_RUNS = 200
_MIN_FILLED = 0.2
_PROSE_CHARS = 60
_VARIANTS_BONUS = 1.5
_CONTROL_NAME = re.compile(r"(?i)(dropdown|dropdown-menu|pager|pagination|popupbody)(?!\S)")

# A column's value is an element's whole text, that text without its children's, or the texts of several like elements.
# An element with the form "lines" has a column in each of its lines.
Form = Literal["whole", "own", "list", "lines"]


def find_columns(all_rows: Sequence[Region], budget: LearningBudget) -> dict[str, str]:
    """Returns the fields of a listing, by name."""
    rows = spread(all_rows, SAMPLE_ROWS)
    top = align_rows(rows)
    every_component = list(top.descendants())
    component_of = {node: component for component in every_component for node in component.nodes.values()}
    components = sorted(
        (each for part in top.children for each in _text_components(part, len(rows))),
        key=lambda each: -len(each[0].nodes),
    )
    columns: list[UnnamedColumn] = []
    for component, form in budget.limit(components[:_MAX_TABLE_COLUMNS], at_least=3):
        if column := _column(component, form, rows, component_of):
            lines = line_columns(column, rows) if form == "lines" else []
            columns += lines or [with_whole_text(column, every_component, rows)]
    columns = _without_duplicates([each for each in (*columns, *columns_between_parts(rows)) if _is_useful(each)])
    has_header = any(map(table_header, columns))
    prices = {} if has_header else price_specs(rows, budget)
    amounts = [{first_value(spec, row) for spec in prices.values()} - {None} for row in rows]
    columns = [column for column in columns if not _is_among(column, amounts, rows)]
    columns = columns[: _MAX_TABLE_COLUMNS if has_header else _MAX_COLUMNS - len(prices)]
    if budget.left > 0:
        columns = _without_duplicates(columns + _for_missed_text(columns, every_component, rows, component_of))
    columns.sort(key=lambda column: mean(node.order - rows[index].top.order for index, node in column.nodes.items()))
    fields, title = name_columns(columns, rows, prices)
    urls = {"link": link_spec(every_component, title, rows), "image": image_spec(every_component, rows)}
    return fields | {name: spec for name, spec in urls.items() if spec}


def _for_missed_text(
    columns: list[UnnamedColumn],
    components: list[Component],
    rows: Sequence[Region],
    component_of: dict[HtmlNode, Component],
) -> list[UnnamedColumn]:
    """Returns columns for the elements that hold much of the rows' text, if no column has that text.

    This happens where the inside of an element differs too much from row to row to be split into columns.
    """
    counts = Counter(run.text for row in rows for run in row.runs[:_MAX_ROW_RUNS])
    missed: Counter[Component] = Counter()
    total = 0
    for index, row in enumerate(rows):
        taken = squeeze(" ".join(str(column.values[index]) for column in columns))
        for text, parent in row.runs[:_MAX_ROW_RUNS]:
            around = [each for each in parent.lineage() if each in component_of]
            is_shown = not (parent.is_hidden or any(map(_is_control, around)))
            if is_shown and counts[text] <= max(1, len(rows) / 2) and not PRICE.search(text):
                total += len(text)
                if squeeze(text) not in taken:
                    missed.update({component_of[each]: len(text) for each in around})
    found: list[UnnamedColumn] = []
    for component in sorted(components, key=lambda each: (-missed[each], -each.first.depth)):
        if missed[component] < 0.15 * total or len(found) == 2:
            break
        is_new = not any(
            each.node.contains(node)
            for each in found
            for node in component.nodes.values()
            if node.outline is each.node.outline
        )
        is_mostly_missed = missed[component] > 0.5 * sum(map(len, component.texts))
        if (
            is_new
            and is_mostly_missed
            and (column := _column(component, "whole", rows, component_of))
            and _is_useful(column)
        ):
            found.append(column)
    return found


def _is_control(node: HtmlNode) -> bool:
    return node.tag in CONTROLS or bool(_CONTROL_NAME.search(node.names))


def _varies(texts: Sequence[str]) -> bool:
    return len({squeeze(text) for text in texts} - {""}) > 1


def _own_text(node: HtmlNode) -> str:
    return " ".join([node.own_text, *(each.text for each in node.children if is_highlight(each))])


def _text_components(component: Component, row_count: int) -> Iterator[tuple[Component, Form]]:
    """Yields the components at or below this one that make a column, each with the form of its value."""
    filled = [node for node in component.nodes.values() if node.text]
    if len(filled) < max(min(2, row_count), _MIN_FILLED * row_count) or _is_control(component.first):
        return
    if not _varies(component.texts) and row_count > 1:
        return
    own = [_own_text(node) for node in filled]
    children = [child for child in component.children if any(child.texts)]
    has_own_value = mean(bool(squeeze(text)) for text in own) >= 0.3 and _varies(own)
    regular = [child for child in children if len(child.nodes) > len(component.nodes) / 2]
    if has_own_value and regular and mean(map(_has_lines, filled)) > 0.8:
        yield component, "lines"
    elif not children or _is_highlighted_text(filled) or (has_own_value and _is_one_value(component, regular, own)):
        yield component, "whole"
        return
    elif has_own_value:
        yield component, "whole" if mean(map(_has_child_in_the_middle, filled)) > 0.3 else "own"
    skipped: set[Component] = set()
    for child in children:
        if _is_list(child) and child not in skipped:
            skipped.update(child.repeats)
            yield child, "list"
        elif child not in skipped:
            yield from _text_components(child, row_count)


def _has_lines(node: HtmlNode) -> bool:
    """Says whether <br> divides the element's text, and nothing else does."""
    has_break = any(each.tag == "br" and node.first_run < each.first_run < node.end_run for each in node.children)
    return has_break and not any(each.tag in BLOCKS for each in node.children)


def _is_highlighted_text(nodes: list[HtmlNode]) -> bool:
    """Says whether the elements are texts that the highlighted words of a search cut into pieces."""
    inner = [each for node in nodes for each in node.children]
    return all(each.tag in ("span", "b", "strong", "em", "mark") and not each.children for each in inner) and (
        mean(any(map(is_highlight, node.children)) for node in nodes) >= 0.3
        and not any(each.classes for each in inner if not is_highlight(each))
    )


def _is_one_value(component: Component, regular: list[Component], own_texts: list[str]) -> bool:
    """Says whether an element with text of its own is one value. `regular` are the children that most rows have."""
    if any(child.first.tag in BLOCKS or child.first.tag == "time" for child in regular):
        return False
    labels = [child for child in regular if child.first.text.endswith(":")]
    if labels:
        return len(labels) > 1
    is_title = component.first.tag in HEADINGS or component.first.tag == "a"
    if any(child.first.tag == "a" and _is_at_an_end(child) for child in regular):
        return False  # a title before a text, or "Read more" after it
    return (
        mean(map(len, own_texts)) >= _PROSE_CHARS
        or (is_title and not any(each.first.classes for each in regular))
        or not regular
    )


def _is_at_an_end(component: Component) -> bool:
    """Says whether the component nearly always has the first words of its parent, or the last."""

    def has_words(runs: Sequence[TextRun]) -> bool:
        return any(re.search(r"[^\W\d]", run.text) for run in runs)

    pairs = [(node, node.parent) for node in component.nodes.values() if node.parent]
    before = mean(has_words(node.outline.runs[parent.first_run : node.first_run]) for node, parent in pairs)
    after = mean(has_words(node.outline.runs[node.end_run : parent.end_run]) for node, parent in pairs)
    return min(before, after) < 0.1


def _has_child_in_the_middle(node: HtmlNode) -> bool:
    """Says whether taking the children out of the element's text would leave a broken sentence."""
    owners = "".join(
        "o" if run.parent is node or is_highlight(run.parent) else "c" for run in node.runs if squeeze(run.text)
    )
    return bool(re.search("oc+o", owners)) or node.own_text.startswith(",")


def _is_list(component: Component) -> bool:
    """Says whether the component and its like siblings are a list of short values, such as tags or sizes."""
    if not component.repeats:
        return False
    members = [node for each in (component, *component.repeats) for node in each.nodes.values()]
    is_plain = all(node.end_run - node.first_run <= 2 and ":" not in node.text for node in members)
    is_uneven = len(component.repeats[-1].nodes) < 0.8 * len(component.nodes)
    is_listlike = component.first.tag in ("a", "li") or (len(component.repeats) >= 2 and bool(component.first.classes))
    return (
        is_plain
        and is_listlike
        and (is_uneven or len(component.repeats) > 4)
        and _varies([node.text for node in members])
    )


def _column(
    component: Component, form: Form, rows: Sequence[Region], component_of: dict[HtmlNode, Component]
) -> UnnamedColumn | None:
    """Returns the component as a column, or None if no spec selects it."""
    if not (spec := _component_spec(component, rows, component_of, is_list=form == "list")):
        return None
    if form == "own":
        dropped = dict.fromkeys(_dropping_selector(each) for each in component.children if any(each.texts))
        spec += f" >> drop:{', '.join(dropped)}"
    values: list[Any] = [(all_values(spec, row) or None) if form == "list" else first_value(spec, row) for row in rows]
    return UnnamedColumn(spec, values, component.nodes, is_list=form == "list") if any(values) else None


def _is_useful(column: UnnamedColumn) -> bool:
    """Says whether a column has values that differ, and that are more than a sign or a label."""
    if not (column.filled and (_varies(column.filled) or len(column.values) == 1)):
        return False
    return column.share(r"..|\d") > 0 and not (column.share(":$") == 1 and len(set(column.filled)) < 4)


def _dropping_selector(component: Component) -> str:
    shared = set.intersection(*(set(node.classes) for node in component.nodes.values()))
    name = next((name for name in component.first.classes if name in shared and stable_part(name) == name), None)
    return f".{name}" if name else tag_selector(component.first)


def _component_spec(
    component: Component, rows: Sequence[Region], component_of: dict[HtmlNode, Component], *, is_list: bool
) -> str | None:
    """Returns the spec whose first match is the component's element in each row, and nothing in a row that lacks it."""
    proposed = (
        each.then("", 0.1 * distance)
        for index, node in spread(list(component.nodes.items()), 3)
        for distance, same in enumerate(_with_same_text(node, rows[index]))
        for each in element_specs(same, rows[index])
    )
    best, best_loss = None, 12.0
    for text, cost in cheapest(proposed, 70):
        loss, has_variants = cost, False
        for index, row in enumerate(rows):
            if loss - _VARIANTS_BONUS >= best_loss:
                break
            found = selected_nodes(text, row, None if is_list else 1)
            if found and index not in component.nodes and _is_variant(found[0], component, component_of):
                has_variants = True
            elif not _is_right(found, component, index, is_list):
                loss += (40 if found else 20) / len(component.nodes)  # a wrong value is worse than none
        if (loss := loss - _VARIANTS_BONUS * has_variants) < best_loss:
            best, best_loss = text, loss
    return best


def _with_same_text(node: HtmlNode, row: Region) -> list[HtmlNode]:
    """Returns the element, and the nearest ancestors within the row that add no text. They may have better names."""
    above = (each for each in islice(node.lineage(), 1, 3) if each.depth > row.top.depth)
    return [
        node,
        *(each for each in above if each.text == node.text and not (node.get("datetime") or node.get("content"))),
    ]


def _is_right(found: list[HtmlNode], component: Component, index: int, is_list: bool) -> bool:
    """Says whether a spec's matches in one row give the component's text."""
    if is_list:
        return [node.text for node in found] == [
            each.nodes[index].text for each in (component, *component.repeats) if index in each.nodes
        ]
    if wanted := component.nodes.get(index):
        return bool(found) and found[0].contains(wanted) and found[0].text == wanted.text
    return not found or not found[0].text


def _is_variant(found: HtmlNode, component: Component, component_of: dict[HtmlNode, Component]) -> bool:
    """Says whether an element that a spec matched in a row without the component holds the same kind of value.

    That happens when some rows have another layout.
    """
    inner = [each for each in found.subtree[:4] if each.text == found.text]
    ours = component.first
    for node in inner if found.text else ():
        is_apart = node not in component_of or component_of[node].nodes.keys().isdisjoint(component.nodes)
        is_alike = bool(set(node.classes) & set(ours.classes)) or (
            node.tag == ours.tag and not (node.classes and ours.classes)
        )
        if is_apart and node.get("itemprop") and node.get("itemprop") == ours.get("itemprop"):
            return True
        if is_apart and is_alike and (label_of(node) == label_of(ours) or node.tag in (*HEADINGS, "a")):
            return True
    return False


def _without_duplicates(columns: list[UnnamedColumn]) -> list[UnnamedColumn]:
    """Returns the columns without those whose values another has too. Visible and well filled columns come first."""
    kept: list[UnnamedColumn] = []
    for column in sorted(
        columns, key=lambda each: (each.is_hidden, -len(each.filled), each.label == "", -len(each.filled[0]))
    ):
        if not any(_repeats(column, other) for other in kept):
            kept.append(column)
    return kept


def _repeats(column: UnnamedColumn, other: UnnamedColumn) -> bool:
    both = zip(column.values, other.values, strict=True)
    pairs = [(squeeze(str(ours)), squeeze(str(theirs or ""))) for ours, theirs in both if ours]
    if column.is_hidden:  # a text for screen readers often repeats several columns
        return mean(bool(theirs) and (theirs in ours or ours in theirs) for ours, theirs in pairs) >= 0.7
    # "10" repeats "10 comments" too.
    return (
        mean(ours == theirs or (ours.isdecimal() and ours == re.sub(r"\D", "", theirs)) for ours, theirs in pairs)
        >= 0.8
    )


def _is_among(column: UnnamedColumn, amounts: list[set[Any]], rows: Sequence[Region]) -> bool:
    """Says whether the column only repeats the rows' prices, or a piece of them such as the cents."""
    if column.is_list or not any(amounts) or mean(map(len, column.filled)) > 40:
        return False

    if ":nth-" in column.spec and all(PRICE.search(node.text) and not label_of(node) for node in column.nodes.values()):
        return True

    def is_price(index: int, node: HtmlNode) -> bool:
        if PRICE.search(node.text):
            return first_value(f"{column.spec} >> number", rows[index]) in amounts[index]
        return any(each.size <= 20 and is_piece_of_price(node.text, each) for each in islice(node.lineage(), 3))

    return mean(is_price(*each) for each in column.nodes.items()) >= 0.7
