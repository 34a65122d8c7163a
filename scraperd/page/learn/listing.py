"""This module learns a listing from several sample pages: its `--each` selector, and the rows that this selects."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scraperd.page.learn.outline import HtmlNode, Outline, Region
from scraperd.page.learn.places import Wanted, find_places
from scraperd.page.learn.rows import each_selector, row_groups, with_following_parts
from scraperd.page.learn.trials import LearningBudget, selected_nodes, whole_page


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
