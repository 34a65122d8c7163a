"""A tree as lxml holds it, which XPath needs, beside the same tree in lexbor's nodes."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from lxml import etree
from selectolax.lexbor import LexborNode

from scraperd.page.markup.css import MARK

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(slots=True)
class Mirror:
    copies: dict[int, etree._Element]  # by each node's `mem_id`
    nodes: dict[etree._Element, LexborNode]
    spell: Callable[[str], str]  # a name in an expression, as this tree has it; an attribute's starts with @
    prefixes: tuple[tuple[str, str], ...] = ()  # each with its namespace
    searches: dict[tuple[str, bool], Callable[[etree._Element], Any]] = field(default_factory=dict)  # spelt for it


def mirror_of_html(root: LexborNode) -> Mirror:
    """Elements and text. Names are in lower case and have no namespace."""
    top = etree.Element(_name(root.tag), _attributes(root))
    copies, nodes = {root.mem_id: top}, {top: root}
    pending = [root]
    while pending:
        node = pending.pop()
        parent, last = copies[node.mem_id], None
        for child in node.iter(include_text=True):
            if child.is_element_node:
                last = copies[child.mem_id] = etree.SubElement(parent, _name(child.tag), _attributes(child))
                nodes[last] = child
                pending.append(child)
            elif not (text := child.text_content):
                continue
            elif last is None:
                parent.text = (parent.text or "") + _text(text)
            else:
                last.tail = (last.tail or "") + _text(text)
    return Mirror(copies, nodes, _spell)


def _spell(name: str) -> str:
    return f"@{_name(name[1:])}" if name.startswith("@") else _name(name)


def _attributes(node: LexborNode) -> dict[str, str] | None:
    if not (attributes := node.attributes):
        return None
    return {_name(name): _text(value or "") for name, value in attributes.items() if MARK not in name}


@lru_cache(maxsize=1024)
def _name(name: str) -> str:
    return re.sub(r"[^a-z0-9_.-]|^[0-9.-]|^$", "_", name.lower())


def _text(text: str) -> str:
    if text.isprintable():
        return text
    return _NOT_XML.sub(lambda found: " " if found[0] == "\f" else "\ufffd", text)
