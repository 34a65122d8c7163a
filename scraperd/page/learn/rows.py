"""This module finds the rows of a listing.

Every group of like elements is a candidate. A group scores by how many rows it has, how alike they are in structure,
and how much they differ in text. Menus, sidebars and footers count for less, and the results of a search for more.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise, takewhile
from statistics import mean
from typing import NamedTuple

from scraperd.model.limits import spread
from scraperd.page.currencies import PRICE
from scraperd.page.learn.outline import HtmlNode, Outline, Region, TextRun
from scraperd.page.learn.selectors import stable_part
from scraperd.page.learn.trials import LearningBudget
from scraperd.page.text.visible import CELLS, HEADINGS

_SCORED_GROUPS = 80
_SCORED_ROWS = 30
_MAX_PARTS = 8
_MAX_SHAPE_NODES = 200
_FULL_ROW_CHARS = 300  # a longer row is no better, or a few sections would beat the rows inside them
_NEVER_ROWS = frozenset({"option", "optgroup", "br", "em", "i", "label", "th", "head", "body", "button"})
_LISTING_NAME = re.compile("(?i)result|product|listing|search")
_ADVERT_NAME = re.compile("(?i)sponsor|advert|promo|(?<![a-z])ads?(?![a-z])")
_SIDE_NAME = re.compile(
    f"{_ADVERT_NAME.pattern}|carousel|slide|slick|swiper|related|recommend|popular|trending|recently|upsell|faq|sidebar"
    "|(?<![a-z])rail(?![a-z])"
)

Shape = set[tuple[str, str]]


class RowGroup(NamedTuple):
    """Elements that may be a listing's rows. A score of 10 is about that of three plain cards."""

    rows: list[Region]
    score: float
    likeness: float  # how alike the rows are in structure, from 0 to 1
    has_search_words: bool  # whether most rows have a word that was searched for


def row_groups(
    outline: Outline, budget: LearningBudget, accepts: Callable[[list[Region]], bool] = bool
) -> list[RowGroup]:
    """Returns the page's groups of like elements that the test accepts, the likeliest listing first."""
    shapes = _Shapes()
    likely = sorted(_like_elements(outline), key=_rough_score, reverse=True)
    forms = (([Region((node,)) for node in nodes], with_following_parts(nodes)) for nodes in likely)
    accepted = filter(None, ([rows for rows in each if accepts(rows)] for each in forms))
    groups: dict[tuple[Region, ...], RowGroup] = {}
    for each in budget.limit(islice(accepted, _SCORED_GROUPS), at_least=3):
        for rows in each:
            if len(rows := shapes.typical(rows)) > 1 and tuple(rows) not in groups:
                groups[tuple(rows)] = _scored(rows, shapes)
    ranked = sorted(groups.values(), key=lambda group: -group.score)
    return sorted(ranked, key=lambda group: not (_completes(group, ranked[0]) or _subdivides(group, ranked[0])))


def whole_rows(rows: list[Region]) -> list[Region]:
    """Returns the whole rows, if these are only the best part of each, such as its heading and its byline."""
    tops = [row.top for row in rows]
    while len(parents := dict.fromkeys(top.parent for top in tops if top.parent)) == len(rows):
        tops = list(parents)
        if len({top.tag for top in tops}) > 1 or any(a.contains(b) or b.contains(a) for a, b in pairwise(tops)):
            break
        wider = [Region((top,)) for top in tops]
        if mean(_amount_of_content(a) > _amount_of_content(b) for a, b in zip(wider, rows, strict=True)) > 0.5:
            rows = wider
    return rows


def _amount_of_content(row: Region) -> int:
    return len(row.runs) + sum(node.tag in ("a", "img") for node in row.nodes)


def _subdivides(group: RowGroup, best: RowGroup) -> bool:
    """Says whether each row of `best` only wraps several rows of `group`, as a line of a grid wraps its cards."""
    if group.score < 0.4 * best.score or group.likeness < (0.8 if _shared_classes(group.rows) else 0.95):
        return False
    outer = {part for row in best.rows for part in row.parts}
    inside = [row for row in group.rows if not outer.isdisjoint(row.top.lineage())]
    return (
        all(_is_card(row) for row in inside)
        and len(inside) >= 1.5 * len(best.rows)
        and sum(len(row.runs) for row in inside) >= 0.95 * sum(len(row.runs) for row in best.rows)
    )


def _is_card(row: Region) -> bool:
    """Says whether a row has enough in it to stand alone, as a single cell or link does not."""
    tags = {node.tag for node in row.nodes[:_MAX_SHAPE_NODES]}
    return ("img" in tags or len(row.runs) > 1) and ("a" in tags or bool(row.top.classes))


def _completes(group: RowGroup, best: RowGroup) -> bool:
    """Says whether a group is the best one with further rows of another variant, such as sold-out products."""
    if group.score < 0.5 * best.score or len(group.rows) <= len(best.rows):
        return False
    around = {each for row in best.rows for each in islice(row.top.lineage(), 3)}
    added, known = [row for row in group.rows if row.top not in around], {row.text for row in best.rows}
    if len(added) != len(group.rows) - len(best.rows):
        return False
    parents = {row.top.parent for row in group.rows if row.top.parent}
    are_siblings = len(parents) == 1 or bool(set.intersection(*(set(each.classes) for each in parents)))
    is_close = group.likeness > 0.85 and group.score >= 0.75 * best.score
    is_named = any(map(stable_part, _shared_classes(group.rows))) and (are_siblings or is_close)
    are_alike = (
        are_siblings and len(added) > 1 and all(map(_is_card, added)) and all(map(_has_linked_heading, group.rows))
    )
    is_doubled = mean(row.text in known or row.top.is_hidden for row in added) > 0.5
    return (is_named or are_alike) and not is_doubled


def _has_linked_heading(row: Region) -> bool:
    """Says whether the row has a linked heading, as a result has and an advert or a pager has not."""
    links = (node for node in row.nodes[:_MAX_SHAPE_NODES] if node.tag == "a" and node.parent)
    return any(each.tag in HEADINGS for link in links for each in (*islice(link.lineage(), 2), *link.children))


def _like_elements(outline: Outline) -> Iterator[tuple[HtmlNode, ...]]:
    """Yields the groups of elements that are alike in tag, class or structure, among siblings and among cousins.

    Cousins have the same tags above them, as the cards of a grid do when each of its lines has an element of its own.
    """
    paths: dict[HtmlNode | None, int] = {None: 0}
    path_ids: dict[tuple[int, str], int] = {}
    groups: dict[tuple[object, ...], list[HtmlNode]] = defaultdict(list)
    for node in outline.nodes:
        paths[node] = path = path_ids.setdefault((paths[node.parent], node.tag), len(path_ids) + 1)
        if node.end_run == node.first_run or node.tag in _NEVER_ROWS or is_table_header(node):
            continue
        if not node.classes and node.children:
            groups[node.parent, node.tag, len(node.children), _first_text_path(node)].append(node)
        for name in dict.fromkeys(["", *_classes(node)]):
            groups[path, name].append(node)
            groups[path, name, node.parent].append(node)
            if stable_part(name):
                groups[node.tag, name].append(node)
                groups[node.parent, name].append(node)
    for nodes in dict.fromkeys(tuple(each) for each in groups.values() if len(each) > 1):
        is_nested = any(a.contains(b) for a, b in pairwise(nodes))
        is_named = len(nodes) > 3 and any(map(stable_part, set(nodes[0].classes) & set(nodes[-1].classes)))
        if (is_named or len(nodes) >= 1.5 * len({node.parent for node in nodes})) and not is_nested:
            yield nodes


def _classes(node: HtmlNode) -> list[str]:
    """Returns the element's classes. For a variant such as `result--video`, it returns `result`."""
    return [name.partition("--")[0] or name for name in node.classes[:8]]


def _first_text_path(node: HtmlNode) -> tuple[str, ...]:
    """Returns the tags between the element and its first text, such as those of a heading and its link."""
    holder = node.outline.runs[node.first_run].parent
    return tuple(each.tag for each in islice(holder.lineage(), holder.depth - node.depth))


def is_table_header(node: HtmlNode) -> bool:
    """Says whether the element is a table's row of headings.

    Some tables have no <th>. Their first row is bold, or has only words above a column of figures or links.
    """
    if node.tag != "tr" or not node.parent:
        return False
    if node.parent.tag in ("thead", "tfoot") or all(cell.tag == "th" or not cell.text for cell in node.children):
        return True
    if node.position or not (below := node.parent.children[1:5]):
        return False
    if [all(run.parent.tag in ("b", "strong") for run in row.runs) for row in (node, below[0])] == [True, False]:
        return True
    is_table = len(below) > 2 and all(len(row.children) == len(node.children) > 1 for row in below)
    return is_table and not _has_figure_or_link(node) and all(map(_has_figure_or_link, below))


def _has_figure_or_link(node: HtmlNode) -> bool:
    return bool(re.search(r"\d", node.text)) or any(each.tag == "a" for each in node.subtree)


def _prominence(node: HtmlNode) -> float:
    outline = node.outline
    place = 0.15 if node in outline.boilerplate else 1.0 if outline.main.contains(node) else 0.5
    return place * (0.2 if node.is_hidden else 1.0)


def _rough_score(nodes: Sequence[HtmlNode]) -> float:
    sample = spread(nodes, _SCORED_ROWS)
    weights = (
        min(node.size, _FULL_ROW_CHARS) * min(node.end_order - node.order, 8) * _prominence(node) for node in sample
    )
    return float(len(nodes) ** 0.7 * (sum(weights) / len(sample)) ** 0.5)


def with_following_parts(heads: Sequence[HtmlNode]) -> list[Region]:
    """Builds rows that consist of several siblings, such as a <dt> and its <dd>. Each starts at one of `heads`.

    A row ends before the next one starts. Returns an empty list unless most rows have text after their first element.
    """
    gaps = sorted(b.position - a.position for a, b in pairwise(heads) if a.parent is b.parent)
    if not gaps or not 2 <= gaps[len(gaps) // 2] <= _MAX_PARTS:
        return []
    length = min(gaps[len(gaps) * 3 // 4], _MAX_PARTS)  # a few gaps are longer, for an advert or a heading
    rows, others = [], set(heads)
    for head in heads:
        following = head.parent.children[head.position + 1 : head.position + length] if head.parent else []
        rows.append(Region((head, *takewhile(lambda each: each not in others, following))))
    with_text = [row.parts[-1].end_run > row.top.end_run for row in rows]
    return rows if with_text[-1] and mean(with_text) > 0.7 and not _start_too_late(rows) else []


def _start_too_late(rows: list[Region]) -> bool:
    """Says whether the rows end with an element that belongs to the next row.

    Such an element also stands before the first row. It is a heading, or the last row lacks it.
    """
    first = rows[0].top
    earlier = [each for each in first.parent.children[: first.position] if each.text] if first.parent else []
    kinds = [[(part.tag, part.classes[:1]) for part in row.parts] for row in rows]
    has_it = [(earlier[-1].tag, earlier[-1].classes[:1]) in each for each in kinds] if earlier else [False]
    return mean(has_it) > 0.5 and (earlier[-1].tag in (*HEADINGS, "dt") or not has_it[-1])


class _Shapes:
    """Compares rows by their shapes. A shape is the set of a row's classes, tags, and tags with their parents'."""

    def __init__(self) -> None:
        self._shapes: dict[Region, Shape] = {}

    def typical(self, rows: list[Region]) -> list[Region]:
        """Returns the rows without those that lack most of what the others have, such as headers and adverts."""
        usual = self._usual(rows)
        # The page's own name for its rows is good evidence, and a row that is left out would be lost unnoticed.
        is_named = any(map(stable_part, _shared_classes(rows)))
        adverts = {row for row in rows if any(_ADVERT_NAME.search(node.names) for node in row.nodes[:3])}
        if len(adverts) > len(rows) / 2:  # the page lists adverts
            adverts.clear()
        least = 0.2 if is_named else 0.42
        return [row for row in rows if len(self._of(row) & usual) / len(usual) > (0.6 if row in adverts else least)]

    def likeness(self, rows: list[Region]) -> float:
        return mean(2 * len(a & b) / (len(a) + len(b)) for a, b in pairwise(map(self._of, rows)))

    def _usual(self, rows: list[Region]) -> Shape:
        sample = spread(rows, _SCORED_ROWS)
        counts = Counter(part for row in sample for part in self._of(row))
        return {part for part, count in counts.items() if count > len(sample) / 2}

    def _of(self, row: Region) -> Shape:
        if row not in self._shapes:
            shape = self._shapes[row] = {("", "")}
            for node in row.nodes[1:_MAX_SHAPE_NODES]:
                above = node.parent.tag if node.parent and node.parent is not row.top else ""
                shape.add(("any", node.tag))
                shape.add((f"cell {node.position}" if node.tag in CELLS and not above else above, node.tag))
                if node.classes and (name := stable_part(node.classes[0])):
                    shape.add((".", name))
        return self._shapes[row]


def _shared_classes(rows: list[Region]) -> set[str]:
    return set.intersection(*(set(_classes(row.top)) for row in rows)) if rows else set()


def _markup_factor(rows: list[Region]) -> float:
    """Weighs a group by what its elements are called. Elements that share no class are seldom of one kind."""
    names = " ".join(node.names for node in islice(rows[0].top.lineage(), 3))
    is_mixed = not _shared_classes(rows) and len({tuple(row.top.classes[:1]) for row in rows}) > 1
    is_mixed = is_mixed and len({row.top.parent for row in rows}) > 1
    return (
        (1.3 if _LISTING_NAME.search(names) else 1.0)
        * (0.5 if _SIDE_NAME.search(names) else 1.0)
        * (0.5 if is_mixed else 1.0)
    )


def _scored(all_rows: list[Region], shapes: _Shapes) -> RowGroup:
    rows = spread(all_rows, _SCORED_ROWS)
    texts = Counter(text for row in rows for text in {run.text for run in row.runs[:_MAX_SHAPE_NODES]})
    weight = mean(_row_weight(row, texts, max(1.0, len(rows) / 2)) for row in rows)
    variety = len({tuple(run.text for run in row.runs[:20]) for row in rows}) / len(rows)
    likeness, found = shapes.likeness(rows), mean(map(_has_search_word, rows))
    # The results of a search are its content, even inside an element that is named as a menu or a filter.
    prominence = mean(max(_prominence(row.top), 0.5 * (found > 0.5 and not row.top.is_hidden)) for row in rows)
    score = len(all_rows) ** 0.7 * weight * likeness * variety * prominence * _markup_factor(rows) * (1 + found)
    return RowGroup(all_rows, score * (1.4 if _has_pager_after(all_rows[-1]) else 1.0), likeness, found > 0.5)


def _has_pager_after(row: Region) -> bool:
    return any(0 <= each.first_run - row.parts[-1].end_run <= 5 for each in row.top.outline.pagers)


def _has_search_word(row: Region) -> bool:
    text = row.text[: 2 * _FULL_ROW_CHARS].casefold()
    return any(word[:5] in text for word in row.top.outline.search_words)  # a search finds other endings too


def _row_weight(row: Region, texts: Counter[str], most: float) -> float:
    """Weighs a row by the text that sets it apart, and by how many pieces of information it has."""
    runs = [run for run in row.runs[:_MAX_SHAPE_NODES] if texts[run.text] <= most]
    nodes = row.nodes[:_MAX_SHAPE_NODES]
    tags = {node.tag for node in nodes}
    has_price = bool(PRICE.search(row.text[: 2 * _FULL_ROW_CHARS]))
    pieces = len({run.parent for run in runs}) + ("img" in tags) + ("a" in tags) + bool(tags & HEADINGS) + has_price
    chars = sum(len(run.text) for run in runs)
    weight = min(chars, _FULL_ROW_CHARS) ** 0.5 * (min(pieces, 5) / 5) ** 1.5
    if row.top.tag in ("p", "td", "span") and len(row.parts) == 1:  # more often prose, or a row's cells
        weight *= 0.5
    if not has_price and row.top.tag != "tr" and _is_navigation(runs, nodes):
        weight *= 0.15
    elif not has_price and _has_headlines(row):
        weight *= 0.4  # a section that has rows of its own
    return float(weight * min(1.0, 40 / max(1, len(runs))))


def _is_navigation(runs: list[TextRun], nodes: list[HtmlNode]) -> bool:
    """Says whether a row has only short texts, and is a part of a menu or a filter with its boxes to tick."""
    if sum(len(run.text.encode()) for run in runs) > 25 * len(runs):
        return False
    links = sum(node.tag == "a" and node.size > 1 for node in nodes)
    is_plain = not any(node.tag == "img" for node in nodes)
    has_boxes = any(node.get("type") in ("checkbox", "radio") for node in nodes)
    return (links >= 0.75 * len(runs) and (is_plain or links >= 8)) or (has_boxes and is_plain)


def _has_headlines(row: Region) -> bool:
    """Says whether the row has three or more long links that are alike in their markup."""
    links = {
        node.get("href"): node
        for node in row.nodes[:_MAX_SHAPE_NODES]
        if node.tag == "a" and len(node.text.encode()) > 25
    }
    kinds = Counter((node.depth, node.parent and node.parent.tag, node.get("class")) for node in links.values())
    return max(kinds.values(), default=0) >= 3
