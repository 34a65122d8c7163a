"""This module reads labels and their values from two-column tables and definition lists, for --pairs."""

from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborNode

from scraperd.page.markup.dom import Element


def labelled_values(matches: Iterable[Element]) -> dict[str, str | None]:
    """Returns the value of each label in the matched elements.

    A label that occurs again with another value is numbered, as in "Weight 2", so that no value is lost.
    """
    found: dict[str, str | None] = {}
    counts: dict[str, int] = {}
    seen: set[int] = set()  # one match may lie inside another
    for match in matches:
        for label, values in _pairs(match.node):
            name = Element(label, match.dom).visible_text.rstrip(":： ")
            if not name or label.mem_id in seen:
                continue
            seen.add(label.mem_id)
            value = ", ".join(filter(None, (Element(each, match.dom).visible_text for each in values))) or None
            if found.get(name, value) != value:
                counts[name] = counts.get(name, 1) + 1
                name = f"{name} {counts[name]}"
            found[name] = value
    return found


def _pairs(top: LexborNode) -> Iterator[tuple[LexborNode, list[LexborNode]]]:
    """Yields each label's element with the elements of its values, in document order."""
    for node in top.css("tr, dt"):
        if node.tag == "dt":
            yield node, _definitions(node)
            continue
        cells = [cell for cell in node.iter() if cell.tag in ("th", "td")]
        tags = [cell.tag for cell in cells]
        is_header = "td" not in tags or (node.parent is not None and node.parent.tag == "thead")
        # Some tables put several pairs side by side, each with a header cell for its label.
        has_pairs = len(cells) == 2 or tags == ["th", "td"] * (len(cells) // 2)
        if has_pairs and not is_header:
            yield from ((label, [value]) for label, value in zip(cells[::2], cells[1::2], strict=True))


def _definitions(term: LexborNode) -> list[LexborNode]:
    """Returns the <dd> elements between a <dt> and the next one."""
    found, node = [], term.next
    while node is not None and node.tag != "dt":
        if node.tag == "dd":
            found.append(node)
        node = node.next
    return found
