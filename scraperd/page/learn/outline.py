"""This module copies a page's tree into plain Python objects, with the facts that learning selectors asks for often.

Reading a node of the parser's tree is slow, and so is collecting an element's text. An outline is built in one pass,
and after that each element's text is a slice of one string.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from selectolax.lexbor import LexborNode

from scraperd.model.limits import MAX_LEARNED_ELEMENTS
from scraperd.page.currencies import PRICE
from scraperd.page.document import Document
from scraperd.page.markup.dom import Element
from scraperd.page.steps.step import Item, StepContext
from scraperd.page.text.visible import BLOCKS, CELLS, HEADINGS, TEXT, is_hidden, walk

SEARCH_KEYS = ("q", "s", "query", "search", "keyword", "keywords")  # in the URL of a search

_MAX_DEPTH = 200
_SKIPPED = frozenset({"script", "style", "template", "svg", "iframe", "noembed", "noframes"})
_SEPARATES_WORDS = BLOCKS | CELLS | {"br", "tr", "title", "textarea", "button"}
_NOT_LETTERS_OR_DIGITS = re.compile(r"[\W_]+")
_SPACES = re.compile(r"\s+")

_HIDING_CLASS = re.compile(r"(?i)sr-only|visually-?hidden|screen-?reader|off-?screen|assistive|^(is-)?hid(e|den)$")
_BOILERPLATE_TAGS = frozenset({"nav", "aside", "footer", "select"})
_BOILERPLATE_ROLES = frozenset({"navigation", "banner", "contentinfo", "complementary", "menu", "menubar", "dialog"})
_BOILERPLATE_NAME = re.compile(
    r"(?i)(?<![a-z])(nav|navbar|navigation|(sub|mega|main)?menu|footer|sidebar|breadcrumbs?|pagination|pager|dropdown"
    r"|modal|facets?|filters?|refinements?)(?![a-z])"
)
_PROMPT = re.compile(r"(?i)^$|search|enter|your|e-?mail|keyword")  # what a box holds until the user types
_PAGER_NAME = re.compile(r"(?i)pagina|pager|paging|page-?nav|page-numbers| next$")
_DESCRIBES_CONTENT = re.compile(r"(?<![a-z])(no|has|with|without)[-_]")  # as in `has-sidebar`
_CONSENT_NAME = re.compile("(?i)consent|onetrust|cookie-?(bot|banner|notice|law)")


def squeeze(text: str) -> str:
    """Returns only the letters and digits of the text, in lower case. Texts are compared in this form."""
    return _NOT_LETTERS_OR_DIGITS.sub("", text.casefold())


class TextRun(NamedTuple):
    """A text node that is not blank."""

    text: str
    parent: "HtmlNode"


@dataclass(eq=False, slots=True, repr=False)
class HtmlNode:
    """An element of an outline. Its ranges are indexes into the outline's nodes, runs of text and characters."""

    outline: "Outline"
    source: LexborNode
    tag: str
    attributes: dict[str, str | None]
    classes: list[str]
    parent: "HtmlNode | None"
    depth: int
    position: int  # among the parent's children, from 0
    is_hidden: bool
    order: int
    first_run: int
    first_char: int
    end_order: int = 0
    end_run: int = 0
    end_char: int = 0
    children: list["HtmlNode"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.outline.text[self.first_char : self.end_char].strip()

    @property
    def size(self) -> int:
        """Returns the length of the text, give or take a space at each end."""
        return self.end_char - self.first_char

    @property
    def runs(self) -> list[TextRun]:
        return self.outline.runs[self.first_run : self.end_run]

    @property
    def own_text(self) -> str:
        """Returns the text that is directly in the element, and not in its children."""
        return " ".join(run.text for run in self.runs if run.parent is self)

    @property
    def subtree(self) -> list["HtmlNode"]:
        """Returns the element and its descendants, in document order."""
        return self.outline.nodes[self.order : self.end_order]

    @property
    def run_before(self) -> TextRun | None:
        return self.outline.runs[self.first_run - 1] if self.first_run else None

    @property
    def names(self) -> str:
        """Returns the names that the page's author gave to the element, separated by spaces."""
        return " ".join([*self.classes, self.get("id"), self.get("itemprop"), self.get("data-testid")])

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute) or ""

    def contains(self, other: "HtmlNode") -> bool:
        """Says whether `other`, a node of the same outline, is this element or is inside it."""
        return self.order <= other.order < self.end_order

    def lineage(self) -> Iterator["HtmlNode"]:
        """Yields the element and then its ancestors."""
        node: HtmlNode | None = self
        while node:
            yield node
            node = node.parent

    def common_ancestor(self, other: "HtmlNode") -> "HtmlNode":
        return next(each for each in self.lineage() if each.contains(other))


class Outline:
    """The elements and the text of an HTML page, without scripts, styles and drawings.

    Only the first `MAX_LEARNED_ELEMENTS` elements are copied, which bounds the cost of a huge page.
    """

    def __init__(self, document: Document) -> None:
        assert document.html
        self.document, self._dom = document, document.html.dom
        self.nodes: list[HtmlNode] = []
        self.runs: list[TextRun] = []
        self._pieces: list[str] = [" "]
        self._chars = 1
        self.root = current = self._open(document.html.node, "html", None)

        def skips(_: LexborNode, tag: str) -> bool:
            return tag in _SKIPPED or len(self.nodes) >= MAX_LEARNED_ELEMENTS or current.depth >= _MAX_DEPTH

        for source, tag, opens in walk(self.root.source, skips):
            if tag == TEXT:
                self._add_text(source.text_content or "", current)
                continue
            if tag in _SEPARATES_WORDS:
                self._add_text(" ", current)
            current = self._open(source, tag, current) if opens else self._close(current)
        self._close(self.root)
        self.text = "".join(self._pieces)
        self._by_source = {node.source.mem_id: node for node in self.nodes}

    def node_of(self, value: Any) -> HtmlNode | None:
        """Returns the node for a value that a step gave, or None if the value is no element of this outline."""
        return self._by_source.get(value.node.mem_id) if isinstance(value, Element) else None

    def element_of(self, node: HtmlNode) -> Element:
        return Element(node.source, self._dom)

    def holders(self, text: str, first_run: int, end_run: int) -> Iterator[HtmlNode]:
        """Yields the innermost element around each place where the text occurs in a range of runs.

        Case, spaces and punctuation are ignored, and the text may span several elements.
        """
        whole, starts = self._squeezed
        wanted, at = squeeze(text), starts[first_run]
        while wanted and (at := whole.find(wanted, at, starts[end_run])) >= 0:
            first, last = (self.runs[bisect_right(starts, each) - 1] for each in (at, at + len(wanted) - 1))
            yield first.parent.common_ancestor(last.parent)
            at += len(wanted)

    @cached_property
    def boilerplate(self) -> set[HtmlNode]:
        """Returns the elements in menus, sidebars, footers and the like."""
        found: set[HtmlNode] = set()
        for node in self.nodes:
            if node.parent in found or self._starts_boilerplate(node):
                found.add(node)
        return found

    @cached_property
    def search_words(self) -> set[str]:
        """Returns the words that were searched for, which are in the page's search box or in its URL."""
        boxes = (node for node in self.nodes if node.tag == "input" and node.get("type") in ("", "text", "search"))
        values = [node.get("value") for node in boxes if not (node.is_hidden or _PROMPT.search(node.get("value")))]
        values += [value for key, value in parse_qsl(urlsplit(self.document.url.href).query) if key in SEARCH_KEYS]
        return {word for value in values[:5] for word in re.findall(r"[^\W\d]{3,}", value[:80].casefold())}

    @cached_property
    def main(self) -> HtmlNode:
        """Returns the element that the page marks as its main content, or else the root."""
        marked = (node for node in self.nodes if node.tag == "main" or node.get("role") == "main")
        return max(marked, key=lambda node: node.size, default=self.root)

    @cached_property
    def pagers(self) -> list[HtmlNode]:
        return [
            node for node in self.nodes if node.attributes and _PAGER_NAME.search(f"{node.names} {node.get('rel')}")
        ]

    def _starts_boilerplate(self, node: HtmlNode) -> bool:
        if node.tag in _BOILERPLATE_TAGS or node.get("role") in _BOILERPLATE_ROLES:
            return True
        if _CONSENT_NAME.search(node.get("id")) and node.tag != "body":
            return True
        if node.tag == "header":
            return not any(each.tag in ("main", "article", "section", "li") for each in node.lineage())
        names = node.names.split() if node.attributes else ()
        is_named = any(_BOILERPLATE_NAME.search(name) and not _DESCRIBES_CONTENT.search(name) for name in names)
        return is_named and not self._holds_content(node)

    def _holds_content(self, node: HtmlNode) -> bool:
        """Says whether an element with a name such as `sidebar-layout` wraps the page's own content."""
        tags = Counter(each.tag for each in node.subtree)
        has_products = max(tags[each] for each in ("img", *HEADINGS)) >= 5 and len(PRICE.findall(node.text)) >= 5
        sentences = _count_sentences(node)
        has_prose = sentences >= 5 or (sentences >= 2 and 2 * sentences > _count_sentences(self.root))
        return bool(tags["h1"] or tags["main"] or has_products or has_prose or node.size * 2 > self.root.size)

    @cached_property
    def _squeezed(self) -> tuple[str, list[int]]:
        """Returns the page's squeezed text, and where each run starts in it."""
        pieces, starts = [squeeze(run.text) for run in self.runs], [0]
        for piece in pieces:
            starts.append(starts[-1] + len(piece))
        return "".join(pieces), starts

    def _open(self, source: LexborNode, tag: str, parent: HtmlNode | None) -> HtmlNode:
        attributes = source.attributes
        classes = (attributes.get("class") or "").split()
        hidden = parent is not None and (
            parent.is_hidden
            or tag == "noscript"
            or is_hidden(source, tag)
            or (tag != "body" and any(map(_HIDING_CLASS.search, classes)))
        )
        depth, position = (parent.depth + 1, len(parent.children)) if parent else (0, 0)
        starts = len(self.nodes), len(self.runs), self._chars
        node = HtmlNode(self, source, tag, attributes, classes, parent, depth, position, hidden, *starts)
        self.nodes.append(node)
        if parent:
            parent.children.append(node)
        return node

    def _close(self, node: HtmlNode) -> HtmlNode:
        """Records where the element ends, and returns its parent."""
        node.end_order, node.end_run, node.end_char = len(self.nodes), len(self.runs), self._chars
        return node.parent or node

    def _add_text(self, text: str, parent: HtmlNode) -> None:
        piece = _SPACES.sub(" ", text)
        if stripped := piece.strip():
            self.runs.append(TextRun(stripped, parent))
        if piece := piece.lstrip() if self._pieces[-1].endswith(" ") else piece:
            self._pieces.append(piece)
            self._chars += len(piece)


def _count_sentences(node: HtmlNode) -> int:
    return sum(len(run.text) > 80 for run in node.runs)


class Region(NamedTuple):
    """The part of a page that a field is taken from: the whole page, or one row of a listing.

    A row is usually one element. In a listing such as `<dt>…<dd>…<dt>…<dd>…` it is several siblings, and then `--each`
    selects the first of them.
    """

    parts: tuple[HtmlNode, ...]

    @property
    def top(self) -> HtmlNode:
        return self.parts[0]

    @property
    def is_row(self) -> bool:
        return self.top.parent is not None

    @property
    def nodes(self) -> list[HtmlNode]:
        return self.top.outline.nodes[self.top.order : self.parts[-1].end_order]

    @property
    def runs(self) -> list[TextRun]:
        return self.top.outline.runs[self.top.first_run : self.parts[-1].end_run]

    @property
    def text(self) -> str:
        return self.top.outline.text[self.top.first_char : self.parts[-1].end_char].strip()

    def holders(self, text: str) -> Iterator[HtmlNode]:
        found = self.top.outline.holders(text, self.top.first_run, self.parts[-1].end_run)
        return (node for node in found if node.order >= self.top.order)

    def context(self, *, wants_all: bool) -> StepContext:
        """Returns the context in which a task would evaluate a field's spec here."""
        outline = self.top.outline
        return StepContext(outline.document, Item(outline.element_of(self.top)) if self.is_row else None, wants_all)
