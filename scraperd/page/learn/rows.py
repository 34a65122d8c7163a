"""This module finds the rows of a listing, and writes the selector for `--each`.

Every group of like elements is a candidate. A group scores by how many rows it has, how alike they are in structure,
and how much they differ in text. Menus, sidebars and footers count for little.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from statistics import mean
from typing import NamedTuple

from scraperd.model.limits import spread
from scraperd.page.currencies import PRICE
from scraperd.page.learn.outline import HtmlNode, Outline, Region
from scraperd.page.learn.selectors import Candidate, cheapest, css_selectors, simple_selectors, stable_part
from scraperd.page.learn.trials import LearningBudget, selected_nodes, whole_page
from scraperd.page.text.visible import HEADINGS

_SCORED_GROUPS = 80
_SCORED_ROWS = 30
_MAX_PARTS = 6
_MAX_SHAPE_NODES = 200
_FULL_ROW_CHARS = 300  # a longer row is no better, or a few sections would beat the rows inside them
_NEVER_ROWS = frozenset({"option", "optgroup", "br", "b", "strong", "em", "i", "label", "th", "head", "body", "button"})
_LISTING_NAME = re.compile("(?i)result|product|listing|search")
_SIDE_NAME = re.compile("(?i)carousel|slide|slick|swiper|related|recommend|popular|trending|recently|upsell|faq")

Shape = set[tuple[str, str]]


class RowGroup(NamedTuple):
    """Elements that may be a listing's rows. A score of 10 is about that of three plain cards."""

    rows: list[Region]
    score: float
    likeness: float  # how alike the rows are in structure, from 0 to 1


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


def _subdivides(group: RowGroup, best: RowGroup) -> bool:
    """Says whether each row of `best` only wraps several rows of `group`, as a line of a grid wraps its cards."""
    if group.score < 0.4 * best.score or group.likeness < 0.85 or not _shared_classes(group.rows):
        return False
    outer = {part for row in best.rows for part in row.parts}
    inside = [row for row in group.rows if not outer.isdisjoint(row.top.lineage())]
    has_parts = all(len(row.runs) > 1 or any(node.tag == "img" for node in row.nodes) for row in inside)
    return (
        has_parts
        and len(inside) >= 1.5 * len(best.rows)
        and sum(len(row.runs) for row in inside) >= 0.95 * sum(len(row.runs) for row in best.rows)
    )


def _completes(group: RowGroup, best: RowGroup) -> bool:
    """Says whether a group is the best one with further rows of another variant, such as sold-out products."""
    is_named = any(map(stable_part, _shared_classes(group.rows)))
    is_doubled = (
        len({row.runs[0].text for row in group.rows})
        <= len({row.runs[0].text for row in best.rows})
        < len(group.rows) / 1.5
    )
    return is_named and not is_doubled and group.score >= 0.75 * best.score and set(group.rows) > set(best.rows)


def _like_elements(outline: Outline) -> Iterator[tuple[HtmlNode, ...]]:
    """Yields the groups of elements with the same tag, or tag and class, among siblings and among cousins.

    Cousins have the same tags above them, as the cards of a grid do when each of its lines has an element of its own.
    """
    paths: dict[HtmlNode | None, int] = {None: 0}
    path_ids: dict[tuple[int, str], int] = {}
    groups: dict[tuple[object, ...], list[HtmlNode]] = defaultdict(list)
    for node in outline.nodes:
        paths[node] = path = path_ids.setdefault((paths[node.parent], node.tag), len(path_ids) + 1)
        if node.end_run > node.first_run and node.tag not in _NEVER_ROWS and not is_table_header(node):
            for name in {"", *node.classes[:8]}:
                groups[path, name].append(node)
                groups[path, name, node.parent].append(node)
                if stable_part(name):
                    groups[node.tag, name].append(node)
    for nodes in dict.fromkeys(tuple(each) for each in groups.values() if len(each) > 1):
        is_nested = any(a.contains(b) for a, b in pairwise(nodes))
        if len(nodes) >= 1.5 * len({node.parent for node in nodes}) and not is_nested:
            yield nodes


def is_table_header(node: HtmlNode) -> bool:
    """Says whether the element is a table's row of headings. Some tables only make their first row bold."""
    if node.tag != "tr" or not node.parent:
        return False
    if node.parent.tag in ("thead", "tfoot") or all(cell.tag == "th" or not cell.text for cell in node.children):
        return True
    rows = node.parent.children[:2] if not node.position else []
    return [all(run.parent.tag in ("b", "strong") for run in row.runs) for row in rows] == [True, False]


def _prominence(node: HtmlNode) -> float:
    return (0.15 if node in node.outline.boilerplate else 1.0) * (0.2 if node.is_hidden else 1.0)


def _rough_score(nodes: Sequence[HtmlNode]) -> float:
    sample = spread(nodes, _SCORED_ROWS)
    weights = (
        min(node.size, _FULL_ROW_CHARS) * min(node.end_order - node.order, 8) * _prominence(node) for node in sample
    )
    return float(len(nodes) ** 0.7 * (sum(weights) / len(sample)) ** 0.5)


def with_following_parts(heads: Sequence[HtmlNode]) -> list[Region]:
    """Builds rows that consist of several siblings, such as a <dt> and its <dd>. Each starts at one of `heads`.

    Returns an empty list unless most of the rows have text in their later siblings.
    """
    gaps = Counter(b.position - a.position for a, b in pairwise(heads) if a.parent is b.parent)
    length = gaps.most_common(1)[0][0] if gaps else 0
    if not 2 <= length <= _MAX_PARTS:
        return []
    rows, others = [], set(heads)
    for head in heads:
        parts = [head]
        for each in head.parent.children[head.position + 1 : head.position + length] if head.parent else ():
            if each in others:
                break
            parts.append(each)
        rows.append(Region(tuple(parts)))
    with_text = [any(part.text for part in row.parts[1:]) for row in rows]
    # If the last row lacks its other parts, they belong before these elements and not after them.
    return rows if with_text[-1] and mean(with_text) > 0.7 else []


class _Shapes:
    """Compares rows by their shapes. A shape is the set of the tags and classes in a row."""

    def __init__(self) -> None:
        self._shapes: dict[Region, Shape] = {}

    def typical(self, rows: list[Region]) -> list[Region]:
        """Returns the rows without those that lack most of what the others have, such as headers and adverts."""
        usual = self._usual(rows)
        # The page's own name for its rows is good evidence, and a row that is left out would be lost unnoticed.
        is_named = any(map(stable_part, _shared_classes(rows)))
        return [row for row in rows if len(self._of(row) & usual) >= (0.2 if is_named else 0.45) * len(usual)]

    def likeness(self, rows: list[Region]) -> float:
        usual = self._usual(rows)
        return mean(2 * len(shape & usual) / (len(shape) + len(usual)) for shape in map(self._of, rows))

    def _usual(self, rows: list[Region]) -> Shape:
        sample = spread(rows, _SCORED_ROWS)
        counts = Counter(part for row in sample for part in self._of(row))
        return {part for part, count in counts.items() if count > len(sample) / 2}

    def _of(self, row: Region) -> Shape:
        if row not in self._shapes:
            nodes = row.top.outline.nodes[
                row.top.order + 1 : min(row.parts[-1].end_order, row.top.order + _MAX_SHAPE_NODES)
            ]
            inner = {(node.tag, stable_part(node.classes[0]) if node.classes else "") for node in nodes}
            self._shapes[row] = inner | {("", "")}
        return self._shapes[row]


def _shared_classes(rows: list[Region]) -> set[str]:
    return set.intersection(*(set(row.top.classes) for row in rows)) if rows else set()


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
    weight = mean(_row_weight(row, texts, max(1.0, len(rows) / 2)) * _prominence(row.top) for row in rows)
    variety = len({tuple(run.text for run in row.runs[:20]) for row in rows}) / len(rows)
    likeness = shapes.likeness(rows)
    return RowGroup(all_rows, len(all_rows) ** 0.7 * weight * likeness**1.5 * variety * _markup_factor(rows), likeness)


def _row_weight(row: Region, texts: Counter[str], most: float) -> float:
    """Weighs a row by the text that sets it apart, and by how many pieces of information it has."""
    runs = [run for run in row.runs[:_MAX_SHAPE_NODES] if texts[run.text] <= most]
    tags = {node.tag for node in row.nodes[:_MAX_SHAPE_NODES]}
    pieces = len({run.parent for run in runs}) + ("img" in tags) + ("a" in tags) + bool(tags & HEADINGS)
    has_price = any(PRICE.search(part.text[: 2 * _FULL_ROW_CHARS]) for part in row.parts)
    pieces += has_price
    chars = sum(len(run.text) for run in runs)
    weight = min(chars, _FULL_ROW_CHARS) ** 0.5 * (min(pieces, 5) / 5) ** 1.5
    if row.top.tag in ("p", "td", "span") and len(row.parts) == 1:  # more often prose, or a row's cells
        weight *= 0.5
    if not has_price and _has_headlines(row):
        weight *= 0.4  # a section that has rows of its own
    return float(weight * min(1.0, 40 / max(1, len(runs))))


def _has_headlines(row: Region) -> bool:
    """Says whether the row has three or more long links that are alike in their markup."""
    links = {
        node.get("href"): node
        for node in row.nodes[:_MAX_SHAPE_NODES]
        if node.tag == "a" and len(node.text.encode()) > 25
    }
    kinds = Counter((node.depth, node.parent and node.parent.tag, node.get("class")) for node in links.values())
    return max(kinds.values(), default=0) >= 3


def each_selector(
    rows: Sequence[Region], other_pages: Sequence[Outline], budget: LearningBudget
) -> tuple[str, list[Region]]:
    """Returns the selector that matches these rows best, and the rows that it does match.

    A row often wraps one element with a better name, as in `<li><article class=product>`, and then that is selected.
    """
    options = [_best_selector([row.top for row in rows], other_pages, budget)]
    tops = [row.top for row in rows]
    while len(options) < 4 and all(len(row.parts) == 1 for row in rows) and all(len(top.children) == 1 for top in tops):
        if any(top.own_text or top.tag == "a" for top in tops):
            break
        tops = [top.children[0] for top in tops]
        options.append(_best_selector(tops, other_pages, budget))
    _, text, nodes = max(options, key=lambda option: option[0])
    parts = {row.top: row for row in rows}
    return text, [parts.get(node) or Region((node,)) for node in nodes]


def _best_selector(
    tops: Sequence[HtmlNode], other_pages: Sequence[Outline], budget: LearningBudget
) -> tuple[float, str, list[HtmlNode]]:
    page, wanted = whole_page(tops[0].outline), set(tops)
    proposed = (each for top in spread(tops, 3) for each in css_selectors(top, page.top))
    # A path ends in one row's position, and without that it leads to all of them.
    pending = cheapest((Candidate(re.sub(r":nth-[\w-]+\(\d+\)$", "", text), cost) for text, cost in proposed), 60)
    best: tuple[float, str, list[HtmlNode]] = (-100.0, "", [])
    refined = 0
    for text, cost in budget.limit(pending, at_least=10):
        if 20 - cost <= best[0] or text == best[1]:
            continue
        nodes = selected_nodes(f"css:{text}", page, None)
        right = len(wanted.intersection(nodes))
        score = 40 * right / (len(nodes) + len(wanted)) - cost - _cost_of_extras(nodes, wanted)
        score -= 2 * sum(
            not selected_nodes(f"css:{text}", whole_page(each), 1) for each in other_pages if score > best[0]
        )
        if score > best[0]:
            best = score, text, nodes
        if right == len(wanted) < len(nodes) and ":has(" not in text and (refined := refined + 1) < 6:
            others = [node for node in nodes if node not in wanted]
            pending += (
                Candidate(f"{text}:has({each.text})", cost + 0.6 + 0.4 * each.cost)
                for each in _distinguishing_descendants(tops, others)
            )
    return best


def _cost_of_extras(nodes: Sequence[HtmlNode], wanted: set[HtmlNode]) -> float:
    """Returns the penalty for a selector that matches other elements besides the wanted rows.

    It is smaller if those are siblings with the rows' class, since they may be rows too.
    """
    kinds = {(node.parent, node.classes[0]) for node in wanted if node.classes}
    extras = [node for node in nodes if node not in wanted]
    return max((0.7 if node.classes and (node.parent, node.classes[0]) in kinds else 2.5 for node in extras), default=0)


def _distinguishing_descendants(tops: Sequence[HtmlNode], others: Sequence[HtmlNode]) -> list[Candidate]:
    """Returns up to two selectors for descendants that every row has, and that the `others` most often lack."""

    def inside(node: HtmlNode) -> set[Candidate]:
        return {each for inner in node.subtree[1:_MAX_SHAPE_NODES] for each in simple_selectors(inner)}

    shared = set.intersection(*map(inside, spread(tops, 10)))
    counts = Counter(each for other in spread(others, 10) for each in inside(other) & shared)
    return sorted(shared, key=lambda each: (counts[each], each.text not in HEADINGS, each.cost, each.text))[:2]
