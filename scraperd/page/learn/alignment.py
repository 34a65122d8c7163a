"""This module aligns the rows of a listing: it finds the elements that play the same part in each row.

The rows come from one template. A component is one element of that template, such as the title or the price.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from scraperd.page.learn.outline import HtmlNode, Region
from scraperd.page.learn.selectors import is_marked_as_label, label_before, own_label
from scraperd.page.text.visible import CELLS, HEADINGS

CONTROLS = frozenset({"button", "select", "textarea", "input", "noscript"})
_MAX_SIBLINGS = 60
_MAX_DEPTH = 20
_MIN_SHARE_OF_ROWS = 0.1


@dataclass(eq=False)
class Component:
    """One element of the rows' template, such as the price, with the element that fills it in each row.

    `nodes` is keyed by the row's index. A row that lacks the element has no entry.
    """

    nodes: dict[int, HtmlNode] = field(default_factory=dict)
    children: list["Component"] = field(default_factory=list)
    repeats: list["Component"] = field(default_factory=list)  # the like siblings that follow, as in a list of tags

    @property
    def first(self) -> HtmlNode:
        return next(iter(self.nodes.values()))

    @property
    def texts(self) -> list[str]:
        return [node.text for node in self.nodes.values()]

    def descendants(self) -> Iterator["Component"]:
        for child in self.children:
            yield child
            yield from child.descendants()


def align_rows(rows: Sequence[Region]) -> Component:
    """Returns a component with no elements of its own, whose children are the components of the rows' top elements."""
    first = Component({index: row.top for index, row in enumerate(rows)})
    _add_children(first, len(rows), 0)
    later = _align({index: list(row.parts[1:]) for index, row in enumerate(rows)}, len(rows), 0)
    return Component(children=[first, *later])


def is_highlight(node: HtmlNode) -> bool:
    """Says whether the element only stresses words of its parent's text, as a search page does with the query."""
    if node.tag in ("mark", "br", "wbr") or (
        node.classes and re.search("(?i)highlight|match|^hl$", " ".join(node.classes))
    ):
        return node.end_order - node.order <= 2 and node.tag not in ("div", "li", "td", "a")
    if node.tag in ("b", "strong", "em", "span", "font") and _is_search_word_in_text(node):
        return True
    if node.tag not in ("b", "strong", "em") or node.classes or not node.parent or node.text.endswith(":"):
        return False
    own_text = "" if any(each.tag == "a" for each in node.children) else node.parent.own_text
    return len(own_text) >= 20 or (bool(own_text) and (node.parent.tag == "a" or node.parent.tag in HEADINGS))


def _is_search_word_in_text(node: HtmlNode) -> bool:
    words = node.text.casefold().split() if node.size < 40 else []
    is_searched = words and all(word.startswith(tuple(node.outline.search_words)) for word in words)
    return bool(is_searched and node.parent and node.parent.own_text)


def _add_children(parent: Component, row_count: int, depth: int) -> None:
    if depth > _MAX_DEPTH or len(parent.nodes) < _MIN_SHARE_OF_ROWS * row_count or parent.first.tag in CONTROLS:
        return
    siblings = {
        i: [each for each in node.children[:_MAX_SIBLINGS] if not is_highlight(each)]
        for i, node in parent.nodes.items()
    }
    parent.children = _align(siblings, row_count, depth + 1)


def _align(siblings: dict[int, list[HtmlNode]], row_count: int, depth: int) -> list[Component]:
    """Groups some siblings from each row into components, and does the same for their children.

    Elements of different rows share a component if they have the same tag, the same label or most distinctive class,
    and the same position among such siblings.
    """
    names = {node: _names(node) for nodes in siblings.values() for node in nodes}
    labels = [name for each in names.values() for name in each if name[1].endswith(":")]
    if len(set(labels)) > max(3, len(labels) / 2) and row_count > 3:  # they are values, as in "Ann: …" and "Bo: …"
        names = {node: [name for name in each if not name[1].endswith(":")] for node, each in names.items()}
    rows_with = Counter(
        name for nodes in siblings.values() for name in {each for node in nodes for each in names[node]}
    )
    uses = Counter(name for each in names.values() for name in each)
    # A title such as "Dune: Part Two" only looks labelled, so a label without markup of its own must be in most rows.
    least = {
        name: 0.7 * len(siblings) if name[1].endswith(":") and not _has_label_element(node) else min(2, row_count - 2)
        for node, each in names.items()
        for name in each
    }
    has_only_children = all(len(nodes) <= 1 for nodes in siblings.values())
    is_even = len({len(nodes) for nodes in siblings.values()}) == 1

    def kind_of(node: HtmlNode) -> tuple[str, str]:
        usual = [each for each in names[node] if rows_with[each] >= least[each]]
        # A label identifies an element best. Next best is a class that occurs once in each of many rows.
        best = max(usual, key=lambda each: (each[1].endswith(":"), rows_with[each] ** 2 / uses[each]), default=("", ""))
        needs_no_name = (node.tag in CELLS and is_even) or (has_only_children and not best[1].endswith(":"))
        return "td" if node.tag in CELLS else node.tag, "" if needs_no_name else best[1]

    kinds = {index: list(map(kind_of, nodes)) for index, nodes in siblings.items()}
    # An element without a name is counted from the last one that each row has once, since earlier ones may be missing.
    fixed = {kind for kind in next(iter(kinds.values())) if all(each.count(kind) == 1 for each in kinds.values())}
    components: dict[tuple[str, str, int], Component] = defaultdict(Component)
    for index, nodes in siblings.items():
        seen: Counter[tuple[str, str]] = Counter()
        after = ""
        for node, (tag, name) in zip(nodes, kinds[index], strict=True):
            if (tag, name) in fixed:
                after = f"after {tag} {name}"
            elif not name:
                name = after
            components[tag, name, seen[tag, name]].nodes[index] = node
            seen[tag, name] += 1
    for (tag, name, place), component in components.items():
        if place and tag != "td":
            components[tag, name, 0].repeats.append(component)
        _add_children(component, row_count, depth)
    return list(components.values())


def _names(node: HtmlNode) -> list[tuple[str, str]]:
    """Returns the element's classes and its label, which ends in a colon, each with the element's tag."""
    names = [name for name in node.classes if not re.search("odd|even|first|last|active", name)]
    names += [node.get("itemprop"), node.get("data-testid"), label_of(node)]
    return [(node.tag, name) for name in dict.fromkeys(names) if name]


def label_of(node: HtmlNode) -> str:
    """Returns the label at the start of the element or in the sibling before it, ending in a colon, or else ""."""
    if node.parent and (found := label_before(node)) and found[1].depth > node.parent.depth - 1:
        is_next_to_it = node.parent.contains(found[1]) and not node.text.endswith(":")
        is_title = (
            (node.tag == "a" or node.tag in HEADINGS) and found[1].tag not in ("dt", "th") and ":" not in found[1].text
        )
        if (
            is_next_to_it
            and not is_title
            and is_marked_as_label(*found)
            and not (node.tag in CELLS and found[1].tag == "td")
        ):
            return f"{found[0].rstrip(' :：')}:"
    label = own_label(node)
    return label and f"{label[:-1].rstrip()}:"


def _has_label_element(node: HtmlNode) -> bool:
    before = node.run_before
    if node.children and node.children[0].text == own_label(node) != "":
        return not is_highlight(node.children[0])
    return node.tag in ("dd", "td") or (before is not None and before.text.endswith((":", "：")))
