"""This module defines `Element`, the value that steps pass to each other, and `Dom`, the tree that it belongs to."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct
from selectolax.lexbor import LexborHTMLParser, LexborNode

from scraperd.page.markup.css import MARK, Contains, Nth, Selector, match
from scraperd.page.rendered import COMPUTED_STYLE
from scraperd.page.text.figures import cell_text
from scraperd.page.text.visible import one_line

if TYPE_CHECKING:
    from scraperd.page.markup.lxml_tree import LxmlTree

_MARKS = re.compile(rf' {MARK}\d+=""| {COMPUTED_STYLE}="[^"]*"')
_TABLE_PART = re.compile(r"\s*<(?:t[rdh]|tbody|thead|tfoot)[\s>]", re.IGNORECASE)
_MANY_SIBLINGS = ":nth-child(500)"


class Dom:
    """An HTML tree, with the caches that searches of it share. `XmlDom` overrides the methods that differ for XML."""

    is_xml = False

    def __init__(self, root: LexborNode) -> None:
        self.root = root
        self._marks: set[str] = set()

    @cached_property
    def lxml_tree(self) -> "LxmlTree":
        """Returns the copy of the tree that XPath searches. It is built, and lxml is imported, on first use."""
        from scraperd.page.markup.lxml_tree import copy_to_lxml

        return copy_to_lxml(self.root)

    def find(self, selector: Selector, start: LexborNode, *, first: bool = False) -> list[LexborNode]:
        """Returns the distinct matches among `start` and its descendants, in document order."""
        query = selector.query
        if selector.contains:
            self._apply_marks(selector.contains)
        if selector.nths and self._has_many_siblings:
            self._apply_marks(selector.nths)
            query = selector.query_with_nth_marks
        return match(self._resolve_query(query) if self.is_xml else query, start, first=first)

    def text(self, node: LexborNode) -> str:
        return one_line(node)

    def source(self, node: LexborNode) -> str:
        """Returns the element's markup, without the marks that selectors and rendering have added."""
        return _MARKS.sub("", node.html or "")

    def inner_markup(self, node: LexborNode) -> str | None:
        """Returns the HTML that an XML element holds, as a feed's description does. In an HTML tree it is None."""
        return None

    def bases(self, node: LexborNode) -> list[str]:
        """Returns the `xml:base` values that apply to the element, outermost first. HTML has none."""
        return []

    def without(self, node: LexborNode, parts: Iterable[LexborNode]) -> "Element":
        """Returns a copy of the element from which the given descendants have been removed."""
        unwanted, copy = {part.mem_id for part in parts}, node.clone()
        pairs = zip(node.css("*"), copy.css("*"), strict=True)
        for copied in reversed([copied for each, copied in pairs if each.mem_id in unwanted]):
            copied.decompose(recursive=False)
        return Element(copy, Dom(copy))

    def _resolve_query(self, query: str) -> str:
        """Returns the query with its tag names spelled as this tree spells them. Only XML needs a change."""
        return query

    @cached_property
    def _has_many_siblings(self) -> bool:
        return self.root.css_first(_MANY_SIBLINGS) is not None

    def _apply_marks(self, tests: Iterable[Contains | Nth]) -> None:
        """Evaluates each test that this tree has not seen yet, and marks the elements that pass it."""
        for test in tests:
            if test.mark not in self._marks:
                self._marks.add(test.mark)
                for node in self.root.css(f"[{test.mark}]"):  # a copy has the marks of its original
                    del node.attrs[test.mark]
                resolved = test._replace(tag=self._resolve_query(test.tag)) if isinstance(test, Contains) else test
                for node in resolved.elements(self.root):
                    node.attrs[test.mark] = ""


class Element(Struct, frozen=True):
    """A node of an HTML or XML tree, together with that tree."""

    node: LexborNode
    dom: Dom

    @property
    def text(self) -> str:
        """Returns the element's text on one line."""
        return self.dom.text(self.node)

    @property
    def visible_text(self) -> str:
        """Returns the element's text on one line, without its hidden parts."""
        return self.text if self.dom.is_xml else cell_text(self.node)

    @property
    def source(self) -> str:
        return self.dom.source(self.node)

    def attribute(self, name: str) -> str | None:
        attributes = self.node.attrs
        return attributes.sget(name) if name in attributes else None

    def find(self, selector: Selector) -> list["Element"]:
        return [Element(node, self.dom) for node in self.dom.find(selector, self.node)]


def parse_fragment(markup: str) -> Element:
    """Parses an HTML fragment, and returns an element that contains it.

    Rows and cells are wrapped in a table, because the parser would drop their tags otherwise.
    """
    page = LexborHTMLParser(f"<!doctype html><body>{'<table>' if _TABLE_PART.match(markup) else ''}{markup}")
    assert page.root and page.body
    return Element(page.body, Dom(page.root))
