"""This module maps the text that a content extractor chose back onto the page's elements, and removes the others.

Extractors return plain text, but later steps need elements. `block_tree` measures how much of each block element was
chosen, and `prune` removes the blocks that are not content.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from selectolax.lexbor import LexborNode

from scraperd.page.text.visible import BLOCKS, CELLS, HEADINGS, TEXT, walk

_DISTINCT_CHARS = 25  # a text this long does not occur inside another by chance

_NEARLY_ALL = 0.85
_LISTS = {"ul", "ol", "dl", "table"}
_PROSE = HEADINGS | _LISTS | {"p", "pre", "blockquote"}
_NOTES = """.footnote, .footnotes, .footnote-list, [role=doc-footnote], [role=doc-endnotes], [role=doc-abstract],
    aside.topic, .admonition"""


@dataclass(slots=True, eq=False)
class TextBlock:
    """A block element or table cell, with the amount of its text and how much of that the extractor chose.

    The amounts count characters other than white space, and include the block's descendants.
    """

    node: LexborNode
    size: int = 0
    chosen: int = 0
    distinct: int = 0  # the part of `chosen` that cannot be a chance match
    has_code: bool = False
    children: list["TextBlock"] = field(default_factory=list)
    parent: "TextBlock | None" = None

    def choose_own_text(self) -> None:
        """Counts as chosen all of the block's text that is in none of its children."""
        amount = self.size - self.chosen - sum(child.size - child.chosen for child in self.children)
        block: TextBlock | None = self
        while block:
            block.chosen += amount
            block.distinct += amount
            block = block.parent


def block_tree(top: LexborNode, chosen_lines: Iterable[str]) -> TextBlock:
    """Returns the tree of blocks under `top`, measured by looking up each of its lines in the extractor's output."""
    extracted = _ExtractedText(chosen_lines)
    open_blocks = [TextBlock(top)]
    line: list[str] = []
    for node, tag, opens in walk(top, lambda *_: False):
        if tag == TEXT:
            if text := without_whitespace(node.text_content or ""):
                line.append(text)
            continue
        is_block = tag in BLOCKS or tag in CELLS
        if line and (is_block or tag == "br"):
            extracted.add_line(line, open_blocks[-1])
            line = []
        if is_block and opens:
            open_blocks.append(TextBlock(node, has_code=tag == "pre"))
        elif is_block:
            _add_child(open_blocks.pop(), open_blocks[-1])
    extracted.add_line(line, open_blocks[0])
    return open_blocks[0]


def _add_child(inner: TextBlock, outer: TextBlock) -> None:
    outer.children.append(inner)
    inner.parent = outer
    outer.size += inner.size
    outer.chosen += inner.chosen
    outer.distinct += inner.distinct
    outer.has_code |= inner.has_code


def without_whitespace(text: str) -> str:
    return "".join(text.split())


class _ExtractedText:
    """An extractor's output, without white space, in which lines of the page can be looked up."""

    def __init__(self, lines: Iterable[str]) -> None:
        chosen = [without_whitespace(line) for line in lines]
        self._lines = set(chosen)
        self._text = "".join(chosen)

    def add_line(self, pieces: list[str], block: TextBlock) -> None:
        """Adds one line of the page to the block's amounts. `pieces` are the line's texts between inline tags."""
        line = "".join(pieces)
        found = len(line) if self._has(line) else 0
        if not found and len(pieces) > 1:  # the extractor may have left out a part, such as a footnote's mark
            found = sum(len(piece) for piece in pieces if self._has(piece))
        block.size += len(line)
        if found >= _DISTINCT_CHARS:
            block.distinct += found
        if found >= min(_DISTINCT_CHARS, len(line) / 2):
            block.chosen += found

    def _has(self, text: str) -> bool:
        return text in self._lines or (len(text) >= _DISTINCT_CHARS and text in self._text)


def narrow_to_article(block: TextBlock, innermost: TextBlock | None) -> TextBlock:
    """Returns the innermost block that holds nearly all of the article, to leave out stray captions and notices.

    It goes no further in than `innermost`.
    """
    most = _NEARLY_ALL * block.distinct
    while True:
        inner = max(block.children, key=lambda child: child.distinct, default=None)
        if block is innermost or inner is None or inner.distinct < most or inner.node.tag in _PROSE:
            return block
        if any(child.distinct and child.node.tag in _PROSE - {"h1"} for child in block.children):
            return block
        block = inner


def prune(top: TextBlock, *, keep_prose: bool) -> None:
    """Removes from the tree the blocks of which the extractor chose nothing.

    Code is kept, and so is a heading above a block that is kept. `keep_prose` also keeps footnotes, and the blocks that
    `_overlooked_content` finds.
    """
    notes = {node.mem_id for node in top.node.css(_NOTES)} if keep_prose else set()
    todo = [top]
    while todo:
        block = todo.pop()
        parts = [part for part in block.children if part.size]
        wanted = {part.node.mem_id for part in _overlooked_content(parts, block.size)} if keep_prose else set()
        next_stays = False
        for part in reversed(parts):
            tag, key = part.node.tag, part.node.mem_id
            spared = key in notes or key in wanted or (next_stays and tag in HEADINGS) or tag == "h1"
            next_stays = bool(spared or part.chosen or part.has_code)
            if not next_stays:
                part.node.decompose(recursive=False)
            elif not spared and not _is_indivisible(part):
                todo.append(part)


def _overlooked_content(parts: list[TextBlock], size: int) -> Iterator[TextBlock]:
    """Yields the children of a block that are content, though an extractor may drop them for their names or links."""
    # Prose beside chosen prose is content too, like the "See also" list of a manual.
    if any(part.chosen and part.node.tag in _PROSE for part in parts):
        yield from (part for part in parts if part.node.tag in _PROSE or (not part.chosen and _is_wrapped_list(part)))
    under_headline = next((part for before, part in pairwise(parts) if before.node.tag == "h1"), None)
    # A large block right under the headline is an index.
    if under_headline and not under_headline.chosen and under_headline.size > size / 2:
        yield under_headline
    # A section's id comes from its heading, so an extractor may take "Print is a function" for a print button. Such a
    # section is kept if several sections like it were chosen.
    kinds = [_section_kind(part) for part in parts]
    counts = Counter(kind for part, kind in zip(parts, kinds, strict=True) if kind and part.chosen > part.size / 2)
    for part, kind in zip(parts, kinds, strict=True):
        if kind and counts[kind] > 1 and part.chosen <= part.size / 2 and not is_mostly_links(part):
            yield part


def _is_indivisible(block: TextBlock) -> bool:
    """Says whether the block must be kept whole, because code or a data table would mislead with a line missing.

    A table with few rows is taken for page layout, and may be pruned.
    """
    if block.node.tag == "table":
        return sum(len(group.children) for group in block.children) > 5 and block.chosen > block.size / 4
    return block.node.tag == "pre"


def _is_wrapped_list(block: TextBlock) -> bool:
    """Says whether the block is a list or a table, perhaps inside plain <div> elements, that is not mostly links."""
    while block.node.tag == "div" and len(block.children) == 1 and block.children[0].size == block.size:
        block = block.children[0]
    return block.node.tag in _LISTS and not is_mostly_links(block)


def _section_kind(block: TextBlock) -> str | None:
    """Returns a key that similar sections share: their tag, their heading's level and their classes.

    Returns None for a block that is not a section starting with a heading.
    """
    first, classes = block, block.node.attrs.sget("class")
    while first.node.tag not in HEADINGS and first.children:
        first = first.children[0]
    is_section = first.node.tag in HEADINGS and (classes or block.node.tag == "section")
    return f"{block.node.tag} {first.node.tag} {classes}" if is_section and block.node.id != "comments" else None


def is_mostly_links(block: TextBlock) -> bool:
    return sum(len("".join(link.text().split())) for link in block.node.css("a")) > block.size * 2 / 3
