"""Builds a page's tree with html5lib. All use of its private names is here."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any
from xml.dom import Node

import html5lib
from html5lib.constants import namespaces, tokenTypes
from selectolax.lexbor import LexborHTMLParser, LexborNode

_START, _END = tokenTypes["StartTag"], tokenTypes["EndTag"]
_TEXT_STATES = {
    **dict.fromkeys(("title", "textarea"), "rcdataState"),
    **dict.fromkeys(("style", "xmp", "iframe", "noembed", "noframes"), "rawtextState"),
    "script": "scriptDataState",
    "plaintext": "plaintextState",
}


class _EmptyTemplates:
    """Stands in for the tokenizer. html5lib predates <template>, and would spill its contents into the page."""

    def __init__(self, parser: Any) -> None:
        vars(self).update(parser=parser, tokenizer=parser.tokenizer)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.tokenizer, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.tokenizer, name, value)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        tokens = iter(self.tokenizer)
        for token in tokens:
            if token["type"] != _START or token["name"] != "template" or self._in_foreign_content():
                yield token
                continue
            yield token | {"name": "style"}  # which is placed by the same rules
            placed = self.parser.tree.openElements[-1]
            self.state = self.dataState
            if placed.name == "style":
                placed.element.tagName = "template"
                yield token | {"type": _END, "name": "style"}
            if "rameset" not in type(self.parser.phase).__name__:  # there the tag is ignored
                self.parser.framesetOK = False
                self._skip_contents(tokens)

    def _in_foreign_content(self) -> bool:
        parser = self.parser
        return any(
            node.namespace != namespaces["html"]
            and not (parser.isHTMLIntegrationPoint(node) or parser.isMathMLTextIntegrationPoint(node))
            for node in parser.tree.openElements[-1:]
        )

    def _skip_contents(self, tokens: Iterator[dict[str, Any]]) -> None:
        depth = 1
        for token in tokens:
            if token["type"] in (_START, _END) and token["name"] == "template":
                depth += 1 if token["type"] == _START else -1
                if not depth:
                    return
            elif token["type"] == _START and token["name"] in _TEXT_STATES and not token["selfClosing"]:
                self.state = getattr(self.tokenizer, _TEXT_STATES[token["name"]])


class _Parser(html5lib.HTMLParser):
    def mainLoop(self) -> None:
        self.tokenizer: Any = _EmptyTemplates(self)
        super().mainLoop()


def parse(markup: str) -> tuple[LexborNode, LexborNode | None]:
    """The root and the title element, copied node for node: written out and parsed again, a tree can change."""
    parser = _Parser(html5lib.getTreeBuilder("dom"))
    source: Any = parser.parse(markup).documentElement
    document = LexborHTMLParser("" if parser.compatMode == "quirks" else "<!doctype html>")
    root, title = document.root, None
    assert root
    for implied in list(root.iter()):
        implied.decompose()
    pending = [(source, root)]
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
