"""Elements as steps pass them on, each with the tree that it belongs to."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct
from selectolax.lexbor import LexborHTMLParser, LexborNode

from scraperd.page.markup.css import MARK, Contains, Nth, Selector, match
from scraperd.page.prose.seen_text import one_line, shown_line

if TYPE_CHECKING:
    from scraperd.page.markup.mirror import Mirror

_MARKS = re.compile(rf' {MARK}\d+=""')
_TABLE_PART = re.compile(r"\s*<(?:t[rdh]|tbody|thead|tfoot)[\s>]", re.IGNORECASE)
_MANY_SIBLINGS = ":nth-child(500)"


class Dom:
    """A tree of HTML, and what has been worked out about it."""

    is_xml = False

    def __init__(self, root: LexborNode) -> None:
        self.root = root
        self._marks: set[str] = set()

    @cached_property
    def mirror(self) -> "Mirror":
        from scraperd.page.markup.mirror import mirror_of_html

        return mirror_of_html(self.root)

    def find(self, selector: Selector, start: LexborNode, *, first: bool = False) -> list[LexborNode]:
        """The matches among `start` and its descendants, each once, in the page's order."""
        query = selector.query
        if selector.contains:
            self._mark(selector.contains)
        if selector.nths and self._is_wide:
            self._mark(selector.nths)
            query = selector.counted_query
        return match(self._spelt(query) if self.is_xml else query, start, first=first)

    def text(self, node: LexborNode) -> str:
        return one_line(node)

    def source(self, node: LexborNode) -> str:
        return _MARKS.sub("", node.html or "")

    def inner_markup(self, node: LexborNode) -> str | None:
        """The HTML that the element holds as text, as a feed's description does."""
        return None

    def bases(self, node: LexborNode) -> list[str]:
        """Each `xml:base` that holds for the element, the outermost first."""
        return []

    def without(self, node: LexborNode, parts: Iterable[LexborNode]) -> "Element":
        """A copy of the element that lacks those descendants."""
        unwanted, copy = {part.mem_id for part in parts}, node.clone()
        twins = zip(node.css("*"), copy.css("*"), strict=True)
        for twin in reversed([twin for each, twin in twins if each.mem_id in unwanted]):
            twin.decompose(recursive=False)
        return Element(copy, Dom(copy))

    def _spelt(self, query: str) -> str:
        """The query, with names as this tree has them."""
        return query

    @cached_property
    def _is_wide(self) -> bool:
        return self.root.css_first(_MANY_SIBLINGS) is not None

    def _mark(self, tests: Iterable[Contains | Nth]) -> None:
        for test in tests:
            if test.mark not in self._marks:
                self._marks.add(test.mark)
                for node in self.root.css(f"[{test.mark}]"):  # a copy has the marks of its original
                    del node.attrs[test.mark]
                spelt = test._replace(tag=self._spelt(test.tag)) if isinstance(test, Contains) else test
                for node in spelt.elements(self.root):
                    node.attrs[test.mark] = ""


class Element(Struct, frozen=True):
    node: LexborNode
    dom: Dom

    @property
    def text(self) -> str:
        """On one line."""
        return self.dom.text(self.node)

    @property
    def shown_text(self) -> str:
        """On one line, without what is hidden."""
        return self.text if self.dom.is_xml else shown_line(self.node)

    @property
    def source(self) -> str:
        return self.dom.source(self.node)

    def attribute(self, name: str) -> str | None:
        attributes = self.node.attrs
        return attributes.sget(name) if name in attributes else None

    def find(self, selector: Selector) -> list["Element"]:
        return [Element(node, self.dom) for node in self.dom.find(selector, self.node)]


def parse_fragment(markup: str) -> Element:
    """An element that holds the markup. Rows and cells get the table without which a parser would drop them."""
    page = LexborHTMLParser(f"<!doctype html><body>{'<table>' if _TABLE_PART.match(markup) else ''}{markup}")
    assert page.root and page.body
    return Element(page.body, Dom(page.root))
