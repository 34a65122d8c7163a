"""This module learns a listing from several sample pages: its `--each` selector, and the rows that this selects."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from scraperd.model.limits import spread
from scraperd.page.learn.outline import HtmlNode, Outline, Region
from scraperd.page.learn.places import Wanted, find_places
from scraperd.page.learn.rows import row_groups, with_following_parts
from scraperd.page.learn.selectors import Candidate, cheapest, css_selectors, simple_selectors, tag_selector
from scraperd.page.learn.trials import LearningBudget, selected_nodes, whole_page
from scraperd.page.text.visible import CELLS, HEADINGS

_MAX_COMPARED_NODES = 200
_MAX_REFINED = 8


class LearnedListing(NamedTuple):
    """A selector for `--each`, with the rows that it selects on all the samples."""

    each: str
    rows: list[Region]


def listing_of(rows: Sequence[Region], outlines: Sequence[Outline], budget: LearningBudget) -> LearnedListing:
    """Finds a selector for these rows of one sample, and returns it with the rows that it selects on all samples."""
    others = [outline for outline in outlines if outline is not rows[0].top.outline]
    each, found = each_selector(rows, others, budget)
    has_parts = any(len(row.parts) > 1 for row in found)
    return LearnedListing(
        each, [*found, *(row for outline in others for row in selected_rows(each, outline, has_parts=has_parts))]
    )


def selected_rows(each: str, outline: Outline, *, has_parts: bool = True) -> list[Region]:
    """Returns the rows that a value of `--each` selects on a page. With `has_parts`, a row may be several siblings."""
    nodes = selected_nodes(each if each.startswith(("css:", "xpath:")) else f"css:{each}", whole_page(outline), None)
    nodes = [node for node in nodes if node.parent]
    return (with_following_parts(nodes) if has_parts else []) or [Region((node,)) for node in nodes]


def nodes_with(wanted: Wanted, outline: Outline) -> list[HtmlNode]:
    return [place.node for place in find_places(wanted, whole_page(outline)) if place.node]


def rows_holding(rows: Sequence[Region], nodes: Iterable[HtmlNode]) -> list[Region]:
    """Returns the rows that contain any of the nodes."""
    around = {each for node in nodes for each in node.lineage()}
    return [row for row in rows if not around.isdisjoint(row.parts)]


def rows_with_examples(
    in_different_rows: Sequence[Wanted], others: Sequence[Wanted], outline: Outline, budget: LearningBudget
) -> list[Region]:
    """Returns the group of rows that best fits the user's examples, or an empty list if none does.

    The values of `in_different_rows` must all be in the group, and not in a single row. Among such groups, the one that
    holds the most of `others` wins.
    """
    places = [nodes_with(wanted, outline) for wanted in in_different_rows]
    other_places = [nodes_with(wanted, outline) for wanted in others]

    def has_them(rows: Sequence[Region]) -> bool:
        holders = [rows_holding(rows, nodes) for nodes in places]
        return all(holders) and len({row for each in holders for row in each}) > 1

    groups = [group for group in row_groups(outline, budget, has_them) if has_them(group.rows)]
    best = max(
        groups, key=lambda group: sum(bool(rows_holding(group.rows, each)) for each in other_places), default=None
    )
    return best.rows if best else []


def each_selector(
    rows: Sequence[Region], other_pages: Sequence[Outline], budget: LearningBudget
) -> tuple[str, list[Region]]:
    """Returns the selector that matches these rows best, and the rows that it does match.

    A row often wraps one element with a better name, as in `<li><article class=product>`, and then that is selected.
    """
    tops = [row.top for row in rows]
    options = [_best_selector(tops, other_pages, budget)]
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
    pending += _fallback_selectors(tops)
    best: tuple[float, str, list[HtmlNode]] = (-100.0, "", [])
    refined: set[frozenset[HtmlNode]] = set()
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
        others = [node for node in nodes if node not in wanted]
        # A selector that matches all the rows and more is narrowed, unless a cheaper one matched no more than it does.
        is_closer = not any(each.issubset(others) for each in refined) and len(refined) < _MAX_REFINED
        if right == len(wanted) and others and is_closer and text.count(":has(") < 2:
            refined.add(frozenset(others))
            pending += (Candidate(text, cost).then(*each) for each in _narrowing_conditions(tops, others))
    return best


def _cost_of_extras(nodes: Sequence[HtmlNode], wanted: set[HtmlNode]) -> float:
    """Returns the penalty for a selector that matches other elements besides the wanted rows.

    It is smaller if those are siblings with the rows' class, since they may be rows too.
    """
    kinds = {(node.parent, node.classes[0]) for node in wanted if node.classes}
    extras = [node for node in nodes if node not in wanted]
    return max((0.7 if node.classes and (node.parent, node.classes[0]) in kinds else 2.5 for node in extras), default=0)


def _fallback_selectors(tops: Sequence[HtmlNode]) -> Iterator[Candidate]:
    """Yields selectors for rows that have no name in common: a list of their names, and their path from the body."""
    names = list(dict.fromkeys(simple_selectors(top)[0] for top in tops))
    if 1 < len(names) <= 3:
        yield Candidate(", ".join(each.text for each in names), 2.0 + sum(each.cost for each in names))
    if len({top.depth for top in tops}) > 1:
        return
    steps: list[str] = []
    for level in zip(*(top.lineage() for top in tops), strict=True):
        node, places = level[0], set(map(_place_among_like_siblings, set(level)))
        if node.tag == "body":
            yield Candidate(" > ".join(["body", *steps]), 5.5)
            return
        steps.insert(0, tag_selector(node) + (places.pop() if len(places) == 1 and steps else ""))
        if len(steps) > 4:  # `css_selectors` gives the shorter paths
            yield Candidate(" > ".join(steps), 5.0 + len(steps) / 100)


def _place_among_like_siblings(node: HtmlNode) -> str:
    alike = [each for each in node.parent.children if each.tag == node.tag] if node.parent else []
    return f":nth-of-type({alike.index(node) + 1})" if len(alike) > 1 else ""


def _narrowing_conditions(tops: Sequence[HtmlNode], others: Sequence[HtmlNode]) -> Iterator[Candidate]:
    """Yields the endings, such as `:has(h3)`, that are likeliest to keep all the rows and to rule out the `others`."""

    def inside(node: HtmlNode) -> set[Candidate]:
        found = {each for inner in node.subtree[1:_MAX_COMPARED_NODES] for each in simple_selectors(inner)}
        return found | {Candidate("td + td", 2.0) for each in node.children[1:2] if each.tag in CELLS}

    of_rows = [inside(top) for top in spread(tops, 30)]
    # Those beside the rows come first, since they are the hardest to tell from them.
    beside = [node for node in others if node.parent is tops[0].parent]
    of_others = [inside(node) for node in {*beside[:10], *spread(others, 10)}]
    shared = set.intersection(*of_rows)
    counts = Counter(each for found in of_others for each in found & shared)
    for each in sorted(shared, key=lambda each: (counts[each], each.text not in HEADINGS, each.cost, each.text))[:2]:
        yield Candidate(f":has({each.text})", 0.6 + 0.4 * each.cost)
    for each in cheapest(set.intersection(*of_others).difference(*of_rows), 1):
        yield Candidate(f":not(:has({each.text}))", 1.0 + 0.4 * each.cost)
    if not any(node.position for node in others):
        yield Candidate(":not(:first-child)", 1.8)
