"""This module copies a lexbor tree into lxml, because lexbor has no XPath."""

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
class LxmlTree:
    """The lxml version of a tree, with mappings in both directions between its elements and lexbor's nodes."""

    copies: dict[int, etree._Element]  # the lxml element for each lexbor node's `mem_id`
    nodes: dict[etree._Element, LexborNode]
    resolve_name: Callable[[str], str]  # maps an expression's name or @attribute to this tree's spelling
    prefixes: tuple[tuple[str, str], ...] = ()  # (prefix, namespace) pairs
    # The expressions that have been compiled for this tree's names.
    searches: dict[tuple[str, bool], Callable[[etree._Element], Any]] = field(default_factory=dict)


def copy_to_lxml(root: LexborNode) -> LxmlTree:
    """Copies the elements and text of an HTML tree into lxml. Names become lower case and have no namespace."""
    top = etree.Element(_xml_name(root.tag), _attributes(root))
    copies, nodes = {root.mem_id: top}, {top: root}
    pending = [root]
    while pending:
        node = pending.pop()
        parent, last = copies[node.mem_id], None
        for child in node.iter(include_text=True):
            if child.is_element_node:
                last = copies[child.mem_id] = etree.SubElement(parent, _xml_name(child.tag), _attributes(child))
                nodes[last] = child
                pending.append(child)
            elif not (text := child.text_content):
                continue
            elif last is None:
                parent.text = (parent.text or "") + _xml_text(text)
            else:
                last.tail = (last.tail or "") + _xml_text(text)
    return LxmlTree(copies, nodes, _resolve_name)


def _resolve_name(name: str) -> str:
    return f"@{_xml_name(name[1:])}" if name.startswith("@") else _xml_name(name)


def _attributes(node: LexborNode) -> dict[str, str] | None:
    if not (attributes := node.attributes):
        return None
    return {_xml_name(name): _xml_text(value or "") for name, value in attributes.items() if MARK not in name}


@lru_cache(maxsize=1024)
def _xml_name(name: str) -> str:
    """Returns the name in lower case, with `_` for each character that an XML name may not have."""
    return re.sub(r"[^a-z0-9_.-]|^[0-9.-]|^$", "_", name.lower())


def _xml_text(text: str) -> str:
    """Replaces the characters that XML forbids, since lxml rejects them."""
    if text.isprintable():
        return text
    return _NOT_XML.sub(lambda found: " " if found[0] == "\f" else "\ufffd", text)
