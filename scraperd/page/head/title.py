"""Settles a page's charset, title and refresh from as little of its start as is safe.

How much that is depends on the bytes alone, never on the pieces in which they came.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.model.limits import KIB, MAX_TITLE_CHARS
from scraperd.model.urls import Url
from scraperd.page import charset as charsets
from scraperd.page import refresh as refreshes
from scraperd.page.charset import Charset
from scraperd.page.head.scanner import Scanner
from scraperd.page.mime import Headers, header_values
from scraperd.page.refresh import Refresh
from scraperd.page.tree import Tree, collapse, parse, xhtml_as_html

SHORT_PAGE = 4 * KIB  # pages that only redirect are short, and often have their <meta> in the body
PAST_HEAD = 2 * KIB  # a refresh may stand early in the body of a page of any length
FIRST_PREFIX = 32 * KIB
GUESSING_PREFIX = 128 * KIB  # a title alone is too little text to tell a legacy charset by

_LONGEST_BOM = 3
_META = re.compile(rb"<meta", re.IGNORECASE)
_TITLE = re.compile("<title", re.IGNORECASE)
_UNSEEN = {"title", "script", "style", "noframes", "noembed", "textarea"}


class Head(NamedTuple):
    charset: Charset
    title: str | None
    refresh: Refresh | None


class HeadReader:
    """A plain head is scanned. Any other page is parsed in prefixes that double, until one settles the title."""

    def __init__(self, url: Url, headers: Headers, label: str | None, parser: str, *, xhtml: bool) -> None:
        self._url, self._label, self._parser, self._xhtml = url, label, parser, xhtml
        self._short_size = _short_size(headers)
        self._started = False
        self._charset: Charset | None = None
        self._scanner: Scanner | None = None
        self._prefix = FIRST_PREFIX
        self.so_far: Head | None = None  # while only the search for a refresh in the body asks for more

    def read(self, data: bytes | bytearray, *, whole: bool) -> Head | None:
        """`data` is all of the body so far. None asks for more, and is never the answer for a whole body."""
        if not self._started:
            if not whole and len(data) < max(self._short_size, _LONGEST_BOM):
                return None
            self._start(data)
        if scanner := self._scanner:
            verdict = scanner.advance(data, whole=whole)
            if verdict == "more":
                return None
            if verdict == "done":
                body, closed, _ = data[scanner.position : scanner.position + PAST_HEAD].lower().partition(b"</html>")
                self.so_far = self._scanned(data, scanner, body)
                if not (whole or closed or len(body) == PAST_HEAD):
                    return None
                if self.so_far:
                    return self.so_far
            self._scanner = None
            while self._prefix <= scanner.position:
                self._prefix *= 2
        while self._prefix <= len(data):
            if head := self._parsed(data[: self._prefix], whole=False):
                return head
            self._prefix *= 2
        return self._parsed(data, whole=True) if whole else None

    def charset_of_whole(self, head: Head, data: bytes | bytearray) -> Charset:
        """The rest of a page may correct a guess, as long as that cannot change the title."""
        if head.charset.declared or not (head.title or "").isascii():
            return head.charset
        return self._declared(data) or charsets.guess(data)

    def _declared(self, data: bytes | bytearray) -> Charset | None:
        if self._xhtml:
            return self._charset or charsets.from_xml_declaration(data) or charsets.from_meta(data)
        return self._charset or charsets.from_meta(data) or charsets.from_xml_declaration(data)

    def _start(self, data: bytes | bytearray) -> None:
        self._started = True
        self._charset = charset = charsets.from_outside(data, self._label)
        if not self._xhtml and (charset is None or charset.keeps_ascii):
            self._scanner = Scanner(charset.bom_size() if charset else 0)

    def _scanned(self, data: bytes | bytearray, scanner: Scanner, body: bytes | bytearray) -> Head | None:
        """None if the scanned bytes turn out not to be enough. `body` is the start of the body, in lower case."""
        end, metas = scanner.position, b"".join(scanner.metas)
        if self._short_size and _META.search(data, end, self._short_size):
            return None
        charset = (
            self._charset
            or charsets.from_meta(metas)
            or charsets.from_xml_declaration(data)
            or charsets.if_evident(data[:end])
        )
        if not charset or not charset.keeps_ascii:
            return None
        assert scanner.title
        text = charsets.decode(data[scanner.title], charset.name)
        if self._parser != "lexbor":
            text = _title_text(parse(charset.decode(data[: scanner.title.stop]), self._parser))
        elif "&" in text or "\0" in text:
            text = _title_text(parse(f"<title>{text}", self._parser))
        refresh = None
        if b"refresh" in metas.lower() or self._may_refresh(body):
            refresh = refreshes.from_meta(charset.decode(data[: end + len(body)]), self._url, charset.name)
        return Head(charset, _as_title(text), refresh)

    def _may_refresh(self, body: bytes | bytearray) -> bool:
        """Spares a parse of the head for the many pages that have the word in a script or a <noscript>."""
        return b"refresh" in body and refreshes.from_meta(body.decode("latin-1"), self._url, "utf-8") is not None

    def _parsed(self, data: bytes | bytearray, *, whole: bool) -> Head | None:
        charset = self._declared(data) or charsets.if_evident(data)
        if not charset and not whole and len(data) < GUESSING_PREFIX:
            return None
        charset = charset or charsets.guess(data)
        markup = xhtml_as_html(charset.decode(data)) if self._xhtml else charset.decode(data)
        tree = parse(markup, self._parser) if _TITLE.search(markup) else None
        if not whole and not (tree and _is_settled(tree)):
            return None
        title = _as_title(_title_text(tree)) if tree else None
        return Head(charset, title, refreshes.from_meta(markup, self._url, charset.name))


def head_in(tree: Tree, charset: Charset) -> Head | None:
    """Spares the scan where the whole page is parsed anyway. None if it may have a refresh, which is the scan's job."""
    if tree.root.css_first("meta[http-equiv=refresh i]"):
        return None
    return Head(charset, _as_title(_title_text(tree)), None)


def _short_size(headers: Headers) -> int:
    """The size of a body that is known to be short, else 0."""
    lengths = header_values(headers, "content-length")
    length = lengths[0].strip() if lengths else ""
    if not (length.isdecimal() and len(length) < 10 and int(length) <= SHORT_PAGE):
        return 0
    return 0 if header_values(headers, "content-encoding") else int(length)


def _title_text(tree: Tree) -> str:
    return tree.title.text() if tree.title else ""


def _as_title(text: str) -> str | None:
    return collapse(text)[:MAX_TITLE_CHARS] or None


def _is_settled(tree: Tree) -> bool:
    """Whether the title of a prefix's tree is that of the page, whatever follows.

    Text of the body after the title shows that the title is closed, that the head is over, and that no frameset can
    replace the body. But a title within a table can still be overtaken by one that is moved out before the table.
    """
    if not tree.title or any(ancestor.tag == "table" for ancestor in _ancestors(tree.title)):
        return False
    passed = False
    for node in tree.root.traverse(include_text=True):
        if not passed:
            passed = node.mem_id == tree.title.mem_id
        elif (text := node.text_content) and text.strip("\t\n\f\r \ufffd</") and not _is_unseen(node):
            return True
    return False


def _is_unseen(text: LexborNode) -> bool:
    return text.parent is not None and text.parent.tag in _UNSEEN


def _ancestors(node: LexborNode) -> Iterator[LexborNode]:
    while parent := node.parent:
        yield (node := parent)
