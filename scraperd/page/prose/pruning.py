"""Cuts a page's blocks down to those that an extractor chose, and those that belong with them."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from scraperd.page.prose.outline import Block
from scraperd.page.prose.seen_text import HEADINGS

_NEARLY_ALL = 0.85
_LISTS = {"ul", "ol", "dl", "table"}
_PROSE = HEADINGS | _LISTS | {"p", "pre", "blockquote"}
_NOTES = """.footnote, .footnotes, .footnote-list, [role=doc-footnote], [role=doc-endnotes], [role=doc-abstract],
    aside.topic, .admonition"""


def narrowed(block: Block) -> Block:
    """The innermost wrapper around nearly all of the article. What lies outside are stray captions and notices."""
    most = _NEARLY_ALL * block.distinct
    while True:
        inner = max(block.children, key=lambda child: child.distinct, default=None)
        if inner is None or inner.distinct < most or inner.node.tag in _PROSE:
            return block
        if any(child.distinct and child.node.tag in _PROSE - {"h1"} for child in block.children):
            return block
        block = inner


def prune(top: Block, *, spare_prose: bool) -> None:
    """Removes the blocks of which nothing was chosen. Code stays, and so does a heading over what stays.

    `spare_prose` also keeps footnotes, and what `_passed_over` finds.
    """
    notes = {node.mem_id for node in top.node.css(_NOTES)} if spare_prose else set()
    todo = [top]
    while todo:
        block = todo.pop()
        parts = [part for part in block.children if part.size]
        wanted = {part.node.mem_id for part in _passed_over(parts, block.size)} if spare_prose else set()
        next_stays = False
        for part in reversed(parts):
            tag, key = part.node.tag, part.node.mem_id
            spared = key in notes or key in wanted or (next_stays and tag in HEADINGS) or tag == "h1"
            next_stays = bool(spared or part.chosen or part.has_code)
            if not next_stays:
                part.node.decompose(recursive=False)
            elif not spared and not _is_one_piece(part):
                todo.append(part)


def _passed_over(parts: list[Block], size: int) -> Iterator[Block]:
    """Those of a block's parts that are content, whatever an extractor has made of their names and links."""
    if any(part.chosen and part.node.tag in _PROSE for part in parts):  # a manual's "See also"
        yield from (part for part in parts if part.node.tag in _PROSE or (not part.chosen and _is_wrapped_list(part)))
    under_headline = next((part for before, part in pairwise(parts) if before.node.tag == "h1"), None)
    if under_headline and not under_headline.chosen and under_headline.size > size / 2:  # an index
        yield under_headline
    # A section's id comes from its heading, so "Print is a function" looks like a button.
    kinds = [_section_kind(part) for part in parts]
    counts = Counter(kind for part, kind in zip(parts, kinds, strict=True) if kind and part.chosen > part.size / 2)
    for part, kind in zip(parts, kinds, strict=True):
        if kind and counts[kind] > 1 and part.chosen <= part.size / 2 and not _is_mostly_links(part):
            yield part


def _is_one_piece(block: Block) -> bool:
    """Code and a table of data would mislead with a line left out. A table that lays out the page has few rows."""
    if block.node.tag == "table":
        return sum(len(group.children) for group in block.children) > 5 and block.chosen > block.size / 4
    return block.node.tag == "pre"


def _is_wrapped_list(block: Block) -> bool:
    while block.node.tag == "div" and len(block.children) == 1 and block.children[0].size == block.size:
        block = block.children[0]
    return block.node.tag in _LISTS and not _is_mostly_links(block)


def _section_kind(block: Block) -> str | None:
    """What a section that starts with a heading shares with the others of its text."""
    first, classes = block, block.node.attrs.sget("class")
    while first.node.tag not in HEADINGS and first.children:
        first = first.children[0]
    is_section = first.node.tag in HEADINGS and (classes or block.node.tag == "section")
    return f"{block.node.tag} {first.node.tag} {classes}" if is_section and block.node.id != "comments" else None


def _is_mostly_links(block: Block) -> bool:
    return sum(len("".join(link.text().split())) for link in block.node.css("a")) > block.size * 2 / 3
