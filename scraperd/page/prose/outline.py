"""A page's blocks, each weighed by how much of its text an extractor chose."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from selectolax.lexbor import LexborNode

from scraperd.page.prose.seen_text import BLOCKS, CELLS, TEXT, walk

_DISTINCT = 25  # a text of so many characters is not found in another by chance


@dataclass(slots=True)
class Block:
    """Sizes are characters other than white space, in the block and all that is within it."""

    node: LexborNode
    size: int = 0
    chosen: int = 0
    distinct: int = 0  # the part of `chosen` that cannot be a chance match
    has_code: bool = False
    children: list["Block"] = field(default_factory=list)


def outline(top: LexborNode, chosen_lines: Iterable[str]) -> Block:
    """Extractors give text and not the elements that it came from, so each line of the page is looked up in it."""
    choice = _Choice(chosen_lines)
    around = [Block(top)]
    line: list[str] = []
    for node, tag, opens in walk(top, lambda *_: False):
        if tag == TEXT:
            if text := squeezed(node.text_content or ""):
                line.append(text)
            continue
        is_block = tag in BLOCKS or tag in CELLS
        if line and (is_block or tag == "br"):
            choice.weigh(line, around[-1])
            line = []
        if is_block and opens:
            around.append(Block(node, has_code=tag == "pre"))
        elif is_block:
            _add(around.pop(), around[-1])
    choice.weigh(line, around[0])
    return around[0]


def _add(inner: Block, outer: Block) -> None:
    outer.children.append(inner)
    outer.size += inner.size
    outer.chosen += inner.chosen
    outer.distinct += inner.distinct
    outer.has_code |= inner.has_code


def squeezed(text: str) -> str:
    return "".join(text.split())


class _Choice:
    def __init__(self, lines: Iterable[str]) -> None:
        chosen = [squeezed(line) for line in lines]
        self._lines = set(chosen)
        self._text = "".join(chosen)

    def weigh(self, pieces: list[str], block: Block) -> None:
        """Adds one line of the page, as the texts between its inline tags, to the block's sizes."""
        line = "".join(pieces)
        found = len(line) if self._has(line) else 0
        if not found and len(pieces) > 1:  # the extractor may have left out a part, such as a footnote's mark
            found = sum(len(piece) for piece in pieces if self._has(piece))
        block.size += len(line)
        if found >= _DISTINCT:
            block.distinct += found
        if found >= min(_DISTINCT, len(line) / 2):
            block.chosen += found

    def _has(self, text: str) -> bool:
        return text in self._lines or (len(text) >= _DISTINCT and text in self._text)
