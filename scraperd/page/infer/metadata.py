"""This module reads what a page says about its own subject: its <meta> tags, its main heading and the text near that.

`product:` and `article:` both start from these.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, tee
from typing import Any

from selectolax.lexbor import LexborNode

from scraperd.page.document import Document
from scraperd.page.structured.schema_org import SchemaObject, decode_entities, members
from scraperd.page.text.visible import TEXT, is_hidden, one_line

_TITLE_SEPARATOR = re.compile(r"\s+(?:[|•·»›:–—-]|::|//)\s+|\s*[|｜]\s*")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_]+")
_HEADINGS = "h1, h2, h3[class*=title i], [class*=product-title i], [class*=product-name i], [id*=productTitle i]"
_NOT_CONTENT = frozenset({"script", "style", "noscript", "template", "svg", "select", "nav", "footer", "head"})
_NAMING_ATTRIBUTES = ("class", "id", "itemprop", "data-testid", "data-test")
_MAX_HEADINGS = 40
_MAX_HEADING_CHARS = 300
_TEXTS_FOR_TITLE = 1000

Text = tuple[LexborNode, str]  # a text without the white space around it, after the element that it stands in


def words_of(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))


def overlap(one: frozenset[str], other: frozenset[str]) -> float:
    """Returns how alike two sets of words are, from 0 to 1."""
    return 2 * len(one & other) / (len(one) + len(other)) if one and other else 0.0


class PageMetadata:
    """The facts that an HTML page states about itself. Each is worked out on first use."""

    def __init__(self, document: Document, root: LexborNode) -> None:
        self.document, self.root = document, root

    @cached_property
    def _meta(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for node in self.root.css("meta[content]"):
            attributes = node.attributes
            if content := (attributes["content"] or "").strip():
                for name in ("property", "name"):
                    found.setdefault((attributes.get(name) or "").lower(), content)
        return found

    def meta(self, *names: str) -> Iterator[str]:
        """Yields the content of the <meta> tags with these names or properties, in the order of the names."""
        return (decode_entities(" ".join(self._meta[name].split())) for name in names if name in self._meta)

    def values(self, schema_object: SchemaObject | None, *path: str) -> list[Any]:
        """Returns the values at a path of schema.org properties, with lists flattened and references resolved."""
        found: list[Any] = [schema_object]
        for name in path:
            inner = (value for each in found if isinstance(each, dict) for value in members(each.get(name)))
            found = [self.document.schema_objects.resolve(value) for value in inner]
        return found

    def texts(self, schema_object: SchemaObject | None, *path: str) -> list[str]:
        """Returns the same values as texts on one line. An object, such as a person or a brand, gives its name."""
        values = self.values(schema_object, *path)
        named = (next(members(value.get("name")), None) if isinstance(value, dict) else value for value in values)
        texts = (" ".join(str(value).split()) for value in named if type(value) is int or isinstance(value, str))
        return [decode_entities(text) for text in texts if text]

    @cached_property
    def site_name(self) -> frozenset[str]:
        return words_of(next(self.meta("og:site_name", "application-name"), ""))

    @cached_property
    def titles(self) -> list[str]:
        """The titles that the page gives itself for sharing and for the browser's tab, without the site's name."""
        element = self.document.tree.title if self.document.tree else None
        written = [*self.meta("og:title", "twitter:title"), *([one_line(element)] if element else [])]
        return [title for each in written if (title := self.without_site_name(each[:_MAX_HEADING_CHARS]))]

    def without_site_name(self, title: str) -> str:
        """Returns a title without the name of the site or section that stands before or after it."""
        marks = list(_TITLE_SEPARATOR.finditer(title))
        if marks and self.names_site(title[: marks[0].start()]) and not self.names_site(title[marks[-1].end() :]):
            return title[marks[0].end() :]
        for mark in reversed(marks):
            if not ("|" in mark[0] or self.names_site(title[mark.end() :])) or mark.start() < len(title) / 4:
                break
            title = title[: mark.start()]
        return title

    def names_site(self, text: str) -> bool:
        """Says whether the text is the name of the site, going by its <meta> tags and its host name."""
        words = words_of(text)
        letters = "".join(_WORD.findall(text.casefold()))
        is_in_host = len(letters) > 3 and letters in self.document.url.host.replace(".", "").replace("-", "")
        return is_in_host or overlap(words, self.site_name) >= 0.6

    @cached_property
    def heading(self) -> LexborNode | None:
        """The heading of the page's subject. It is the one most like the page's titles, since an <h1> may be a logo."""
        heading, likeness = self._best_heading("h1")
        if likeness < 0.6:
            heading, likeness = self._best_heading(_HEADINGS)
        return heading if likeness >= 0.2 else self._element_with_title() or heading

    def _best_heading(self, selector: str) -> tuple[LexborNode | None, float]:
        """Returns the likeliest heading among the selector's matches, and how alike it and the page's title are."""
        titles = [words_of(title) for title in self.titles]
        best, best_likeness, best_score = None, 0.0, 0.45
        for node in self.root.css(selector)[:_MAX_HEADINGS]:
            text = one_line(node)
            if not text or len(text) > _MAX_HEADING_CHARS or self.names_site(text):
                continue
            words = words_of(text)
            likeness = max((overlap(words, title) for title in titles), default=0.0)
            if (score := likeness + 0.5 * (node.tag == "h1") - 0.2 * is_hidden(node, node.tag or "")) > best_score:
                best, best_likeness, best_score = node, likeness, score
        return best, best_likeness

    def _element_with_title(self) -> LexborNode | None:
        """Returns the element that shows the page's title, on a page that does not mark it as a heading."""
        titles = {title.casefold() for title in self.titles if not self.names_site(title)}
        for element, text in islice(_texts(self._body, is_forward=True), _TEXTS_FOR_TITLE if titles else 0):
            is_title = text.casefold() in titles and one_line(element) == text
            if is_title and not any(each.tag == "li" or "crumb" in names_of(each) for each in ancestors(element, 3)):
                return element
        return None

    @property
    def _body(self) -> LexborNode:
        return self.root.css_first("body") or self.root

    @cached_property
    def _around_heading(self) -> frozenset[int]:
        return frozenset(each.mem_id for each in ancestors(self.heading, 60)) if self.heading else frozenset()

    def holds_heading(self, element: LexborNode) -> bool:
        return element.mem_id in self._around_heading

    @cached_property
    def _texts_after(self) -> Iterator[Text]:
        return _texts(self.heading or self._body, is_forward=True)

    def texts_after_heading(self, most: int) -> Iterator[Text]:
        """Yields the visible texts from the main heading on, or from the start of the body if there is none.

        All callers share one walk of the tree, which goes only as far as one of them reads.
        """
        self._texts_after, copy = tee(self._texts_after)
        return islice(copy, most)

    def texts_before_heading(self, most: int) -> list[Text]:
        """Returns the last visible texts before the main heading, in the page's order."""
        return list(islice(_texts(self.heading, is_forward=False), most))[::-1] if self.heading else []


def _texts(start: LexborNode, *, is_forward: bool) -> Iterator[Text]:
    """Walks the tree from a node to the document's end or start, and yields each visible text that is not blank."""
    node: LexborNode | None = start
    while node is not None:
        tag, inner = node.tag or "", None
        if tag == TEXT:
            if (text := (node.text_content or "").strip()) and (element := node.parent):
                yield element, text
        elif tag not in _NOT_CONTENT and (inner := node.first_child if is_forward else node.last_child):
            is_skipped = not is_forward if node is start else is_hidden(node, tag)
            inner = None if is_skipped else inner
        while inner is None and node is not None:
            if (inner := node.next if is_forward else node.prev) is None:
                node = node.parent
        node = inner


def ancestors(node: LexborNode, most: int) -> Iterator[LexborNode]:
    """Yields the node and then its nearest ancestors, up to `most` elements in all and not as far as the <body>."""
    current: LexborNode | None = node
    for _ in range(most):
        if current is None or current.tag in ("body", "html") or not current.is_element_node:
            return
        yield current
        current = current.parent


def names_of(node: LexborNode) -> str:
    """Returns the names that an element's author gave it, such as its classes and its id, in lower case."""
    attributes = node.attributes
    return " ".join([name for key in _NAMING_ATTRIBUTES if (name := attributes.get(key))]).lower()
