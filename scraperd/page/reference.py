"""Builds a page's tree with html5lib."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any
from xml.dom import Node

import html5lib
from html5lib.constants import namespaces
from selectolax.lexbor import LexborHTMLParser, LexborNode


def parse(markup: str) -> tuple[LexborNode, LexborNode | None]:
    """The root and the title element, copied node for node: written out and parsed again, a tree can change."""
    page: Any = html5lib.parse(markup, treebuilder="dom")
    doctype = "".join(node.toxml() for node in page.childNodes if node.nodeType == Node.DOCUMENT_TYPE_NODE)
    document = LexborHTMLParser(doctype)  # in quirks mode, classes have no case
    root, title = document.root, None
    assert root
    for implied in list(root.iter()):
        implied.decompose()
    pending = [(page.documentElement, root)]
    while pending:
        source, copy = pending.pop()
        if title is None and source.tagName == "title" and source.namespaceURI == namespaces["html"]:
            title = copy
        for name, value in source.attributes.items():
            copy.attrs[name] = value
        pending += reversed(list(_copy_children(source, copy, document)))
    return root, title


def _copy_children(source: Any, copy: LexborNode, document: LexborHTMLParser) -> Iterator[tuple[Any, LexborNode]]:
    """Yields each child element with its copy, which is still empty."""
    for is_text, run in groupby(source.childNodes, lambda child: child.nodeType == Node.TEXT_NODE):
        if is_text:
            copy.insert_child("".join(child.data for child in run))
            continue
        for child in run:
            if child.nodeType == Node.ELEMENT_NODE:
                copy.insert_child(element := document.create_node(child.tagName), move=True)
                yield child, element
