"""This module builds a page's tree with html5lib, for `--parser html5lib`. All use of html5lib's internals is here."""

from collections.abc import Iterator
from html import escape
from itertools import groupby
from typing import Any

import html5lib
from html5lib.constants import namespaces, tokenTypes
from selectolax.lexbor import LexborHTMLParser, LexborNode

Token = dict[str, Any]

_START, _END = tokenTypes["StartTag"], tokenTypes["EndTag"]
_TEXT = (tokenTypes["Characters"], tokenTypes["SpaceCharacters"])
# The tokenizer's state for the content of each element that holds no tags.
_TEXT_STATES = {
    **dict.fromkeys(("title", "textarea"), "rcdataState"),
    **dict.fromkeys(("style", "xmp", "iframe", "noembed", "noframes"), "rawtextState"),
    "script": "scriptDataState",
    "plaintext": "plaintextState",
}


def parse_with_html5lib(markup: str) -> tuple[LexborNode, LexborNode | None]:
    """Parses the markup with html5lib, and returns the root and the title element as lexbor nodes.

    The tree is copied node by node, because serializing it and parsing it again could change it.
    """
    page: Any = _Parser(html5lib.getTreeBuilder("dom")).parse(markup)
    doctype = "".join(node.toxml() for node in page.childNodes if node.nodeType == node.DOCUMENT_TYPE_NODE)
    document = LexborHTMLParser(doctype)  # the doctype decides quirks mode, where class names ignore case
    root, title = document.root, None
    assert root
    for implied in list(root.iter()):
        implied.decompose()
    pending = [(page.documentElement, root)]
    while pending:
        source, copy = pending.pop()
        is_html = source.namespaceURI == namespaces["html"]
        if title is None and source.tagName == "title" and is_html:
            title = copy
        for name, value in source.attributes.items():
            copy.attrs[name] = value
        if source.tagName == "template" and is_html:
            copy.inner_html = "".join(child.data for child in source.childNodes)
        else:
            pending += reversed(list(_copy_children(source, copy, document)))
    return root, title


def _copy_children(source: Any, copy: LexborNode, document: LexborHTMLParser) -> Iterator[tuple[Any, LexborNode]]:
    """Copies the children of an html5lib element, and yields each child element with its copy, which is still empty."""
    for is_text, run in groupby(source.childNodes, lambda child: child.nodeType == child.TEXT_NODE):
        if is_text:
            copy.insert_child("".join(child.data for child in run))
            continue
        for child in run:
            if child.nodeType == child.ELEMENT_NODE:
                copy.insert_child(element := document.create_node(child.tagName), move=True)
                yield child, element


class _Parser(html5lib.HTMLParser):
    """An html5lib parser that knows <template>."""

    def mainLoop(self) -> None:
        self.tokenizer: Any = _TemplateTokenizer(self)
        super().mainLoop()


class _TemplateTokenizer:
    """Wraps html5lib's tokenizer, and gives each <template> its markup as one text.

    html5lib is older than that element, and would take a title, a link or a row within it for the page's own.
    """

    def __init__(self, parser: Any) -> None:
        vars(self).update(parser=parser, tokenizer=parser.tokenizer)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.tokenizer, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.tokenizer, name, value)

    def __iter__(self) -> Iterator[Token]:
        tokens = iter(self.tokenizer)
        for token in tokens:
            if token["type"] != _START or token["name"] != "template":
                yield token
                continue
            yield token | {"name": "style"}  # HTML places the two elements by the same rules
            placed = self.parser.tree.openElements[-1]
            self.state = self.dataState
            content = "".join(self._markup_of_content(tokens))
            if placed.name == "style":
                placed.element.tagName = "template"
                yield {"type": _TEXT[0], "data": content}
                yield token | {"type": _END, "name": "style"}

    def _markup_of_content(self, tokens: Iterator[Token]) -> Iterator[str]:
        """Takes the tokens up to the end of the template, and yields them as markup."""
        depth, is_raw = 1, False
        for token in tokens:
            if token["type"] in _TEXT:
                yield token["data"] if is_raw else escape(token["data"])
            elif token["type"] == _END:
                depth, is_raw = depth - (token["name"] == "template"), False
                if not depth:
                    return
                yield f"</{token['name']}>"
            elif token["type"] == _START:
                depth += token["name"] == "template"
                if (state := _TEXT_STATES.get(token["name"])) and not token["selfClosing"]:
                    self.state, is_raw = getattr(self.tokenizer, state), state != "rcdataState"
                attributes = "".join(f' {name}="{escape(value)}"' for name, value in token["data"].items())
                yield f"<{token['name']}{attributes}{'/' * token['selfClosing']}>"
