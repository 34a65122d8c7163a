"""This module parses HTML, with lexbor or html5lib, into the tree that a browser builds with scripts turned off."""

import re
from collections.abc import Iterator
from html import escape
from itertools import groupby
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

_SPACES = re.compile(r"[\t\n\f\r ]{2,}|[\t\n\f\r]")
_XML_ONLY = re.compile(
    r"""<!--.*?(?:-->|\Z)|<!\[CDATA\[(?P<text>.*?)(?:\]\]>|\Z)"""
    r"""|<(?P<name>[a-zA-Z][\w:-]*+)(?>[^<>"'/]++|"[^<"]*+"|'[^<']*+')*+/>""",
    re.DOTALL,
)
_RAW_CDATA = re.compile(r"(<(?:script|style)\b[^<>]*+(?<!/)>[^<]*+)<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)


class Tree(NamedTuple):
    """A parsed HTML page, with the element from which a browser takes `document.title`."""

    root: LexborNode
    title: LexborNode | None  # the first <title> in the HTML namespace


def parse(markup: str | bytes, parser: str) -> Tree:
    """Parses the markup with the named parser. Bytes must be UTF-8.

    The tree is made of lexbor's nodes for either parser, so that selectors mean the same with both.
    """
    if parser == "html5lib":
        return Tree(*_parse_with_html5lib(markup if isinstance(markup, str) else markup.decode(errors="replace")))
    root = LexborHTMLParser(markup).root
    assert root
    title = root.css_first("title")
    if title and not _is_html(title):
        title = next(filter(_is_html, root.css("title")), None)
    return Tree(root, title)


def _is_html(title: LexborNode) -> bool:
    """Says whether a <title> element is in the HTML namespace, unlike the title of an SVG image."""
    if title.parent and title.parent.tag == "head":
        return True
    # selectolax reveals a node's namespace only through this serializer.
    return (title.html_pretty(tag_with_ns=True, without_text_indent=True) or "").startswith("<title")


def collapse_whitespace(text: str) -> str:
    """Trims and collapses ASCII white space as `document.title` does. No-break spaces are kept."""
    return _SPACES.sub(" ", text).strip(" ")


def xhtml_as_html(markup: str) -> str:
    """Rewrites CDATA and self-closing tags such as `<script/>`, so that an HTML parser reads them as XML does."""

    def rewrite(found: re.Match[str]) -> str:
        if found["text"] is not None:
            return escape(found["text"], quote=False)
        # </br> would be a second line break; the end tags of other void elements are ignored.
        return f"{found[0][:-2]}></{found['name']}>" if found["name"] not in (None, "br") else found[0]

    return _XML_ONLY.sub(rewrite, _RAW_CDATA.sub(r"\1\2", markup))


def _parse_with_html5lib(markup: str) -> tuple[LexborNode, LexborNode | None]:
    """Parses the markup with html5lib, and returns the root and the title element as lexbor nodes.

    The tree is copied node by node, because serializing it and parsing it again could change it.
    """
    import html5lib
    from html5lib.constants import namespaces

    page: Any = html5lib.parse(markup, treebuilder="dom")
    doctype = "".join(node.toxml() for node in page.childNodes if node.nodeType == node.DOCUMENT_TYPE_NODE)
    document = LexborHTMLParser(doctype)  # the doctype decides quirks mode, where class names ignore case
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
    """Copies the children of an html5lib element, and yields each child element with its copy, which is still empty."""
    for is_text, run in groupby(source.childNodes, lambda child: child.nodeType == child.TEXT_NODE):
        if is_text:
            copy.insert_child("".join(child.data for child in run))
            continue
        for child in run:
            if child.nodeType == child.ELEMENT_NODE:
                copy.insert_child(element := document.create_node(child.tagName), move=True)
                yield child, element
