"""A page's main content. An extractor chooses the text, and the page's own elements that hold it are kept."""

from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode
from trafilatura import bare_extraction

from scraperd.page.prose.seen_text import BLOCKS, CELLS, walk

MAX_ELEMENTS = 12_000
MAX_CHARACTERS = 1_000_000
_CODE = ["script", "style", "template", "svg", "iframe", "noembed", "noframes", "link", "meta"]
_MAIN = "main, [role=main]"
_FURNITURE = """nav, dialog, [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=dialog]"""
_SHAPES = frozenset({"pre", "table"})
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_SURE = 25


@dataclass(slots=True)
class _Block:
    node: LexborNode
    size: int = 0
    chosen: int = 0
    sure: int = 0
    shaped: bool = False
    children: list["_Block"] = field(default_factory=list)


def main_of(root: LexborNode) -> LexborNode | None:
    page = LexborHTMLParser(root.html or "")
    page.strip_tags(_CODE)
    body = page.body
    if body is None:
        return None
    for node in body.css(_FURNITURE):
        if not node.css_first(_MAIN):
            node.decompose(recursive=False)
    markup = page.html or ""
    if len(markup) > MAX_CHARACTERS or markup.count("<") > 2 * MAX_ELEMENTS:
        return body.css_first(_MAIN) or body
    found = bare_extraction(markup, fast=True, include_comments=False)
    if found is None or isinstance(found, dict):
        return body if body.text().strip() else None
    block = _weigh(body, "".join("".join(found.body.itertext()).split()))
    while inner := next((c for c in block.children if c.children and c.sure and c.sure >= block.sure), None):
        block = inner
    todo = list(block.children)
    while todo:
        part = todo.pop()
        if part.node.tag in _SHAPES | _HEADINGS and part.chosen < part.size / 2 and part.node.tag != "table":
            continue
        if part.size and not part.chosen and not part.shaped:
            part.node.decompose(recursive=False)
        else:
            todo += part.children
    return block.node


def _weigh(body: LexborNode, chosen: str) -> _Block:
    around = [_Block(body)]
    for node, tag, opens in walk(body, lambda *_: False):
        if tag == "-text":
            text = "".join((node.text_content or "").split())
            around[-1].size += len(text)
            if text in chosen:
                around[-1].chosen += len(text)
                around[-1].sure += len(text) if len(text) >= _SURE else 0
        elif tag in BLOCKS or tag in CELLS:
            if opens:
                around.append(_Block(node, shaped=tag == "pre"))
                continue
            block = around.pop()
            if not block.sure and block.chosen < block.size / 2:
                block.chosen = 0
            outer = around[-1]
            outer.children.append(block)
            outer.size += block.size
            outer.chosen += block.chosen
            outer.sure += block.sure
            outer.shaped |= block.shaped
    return around[0]
