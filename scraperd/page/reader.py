"""Takes a response's body piece by piece, says when it has enough, and gives what the task wants from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

import msgspec
from selectolax.lexbor import LexborNode

from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_VALUES_BYTES, MIB
from scraperd.model.urls import Url
from scraperd.page import charset as charsets
from scraperd.page import mime, refresh
from scraperd.page.charset import Charset
from scraperd.page.document import Document
from scraperd.page.links import chosen_links, open_links
from scraperd.page.mime import Headers, Kind
from scraperd.page.recipe import Recipe
from scraperd.page.title import Head, HeadReader


@dataclass(slots=True)
class Page:
    is_html: bool = False
    title: str | None = None
    charset: str | None = None
    charset_source: str | None = None
    refresh: str | None = None  # the URL that the page redirects to
    fields: dict[str, Any] | None = None
    items: list[dict[str, Any]] | None = None  # in place of `fields`, with --each
    empty_fields: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)  # absolute, unless they do not parse
    nofollow: int = 0  # links that the page asks crawlers to leave
    sitemaps: list[str] = field(default_factory=list)  # those that a sitemap index lists
    detail: str | None = None  # what could not be read, of a page that is ok all the same


class Reader(Protocol):
    def feed(self, data: bytes) -> bool:
        """Takes the next piece of the decoded body. True says that no more is needed."""

    def finish(self) -> Page:
        """Call it once `feed` has said True or has had the whole body, and never for a body that was cut."""

    def fallback(self) -> Page | None:
        """What the task gets if the rest of the body never comes; None if what has come is not enough."""


def open_reader(recipe: Recipe, url: Url, headers: Headers, *, links: bool) -> Reader:
    return _PageReader(recipe, url, headers, links)


class _PageReader:
    def __init__(self, recipe: Recipe, url: Url, headers: Headers, links: bool) -> None:
        self._recipe, self._url, self._headers, self._links = recipe, url, headers, links
        self._type = mime.content_type(headers)
        self._wants_text = "text" in recipe.needs
        self._wants_html = links or self._wants_text or "html" in recipe.needs or recipe.each is not None
        self._data = bytearray()
        self._kind: Kind | None = None if self._wants_text or mime.may_be_html(self._type.essence) else "binary"
        self._head_reader: HeadReader | None = None
        self._head: Head | None = None

    def feed(self, data: bytes) -> bool:
        self._data += data
        if not self._sniff(whole=False):
            return False
        if not self._head_reader:
            return not (self._kind == "text" and self._wants_text)
        if self._wants_html:
            return False
        self._head = self._head or self._head_reader.read(self._data, whole=False)
        return self._head is not None

    def fallback(self) -> Page | None:
        head = self._head_reader.so_far if self._head_reader else None
        return self._page(head) if head else None

    def finish(self) -> Page:
        return self._page(self._head)

    def _page(self, head: Head | None) -> Page:
        kind = self._sniff(whole=True)
        assert kind
        page = Page(is_html=self._head_reader is not None)
        found = refresh.from_header(self._headers, self._url)
        charset = None
        if self._head_reader:
            head = head or self._head_reader.read(self._data, whole=True)
            assert head
            charset, page.title, found = head.charset, head.title, found or head.refresh
            if self._wants_html:
                charset = self._head_reader.charset_of_whole(head, self._data)
        elif kind == "text" and self._wants_text:
            charset = self._text_charset()
        if charset:
            page.charset, page.charset_source = charset.name, charset.source
        page.refresh = found.leads_to(self._url) if found else None
        if self._recipe.fields or self._links:
            parser = self._recipe.options.parser
            self._extract(page, Document(self._url, self._headers, kind, bytes(self._data), charset, parser))
        return page

    def _sniff(self, *, whole: bool) -> Kind | None:
        if self._kind is None:
            self._kind = kind = mime.sniff(self._type.essence, self._headers, self._data, whole=whole)
            if kind in ("html", "xhtml"):
                label, parser = self._type.charset, self._recipe.options.parser
                self._head_reader = HeadReader(self._url, self._headers, label, parser, xhtml=kind == "xhtml")
        return self._kind

    def _text_charset(self) -> Charset:
        data, label = self._data, self._type.charset
        if self._type.essence.endswith("json") and charsets.if_evident(data) is charsets.VALID_UTF8:
            label = "utf-8" if label else None  # JSON has no charset parameter, and servers add wrong ones
        return charsets.from_outside(data, label) or charsets.from_xml_declaration(data) or charsets.guess(data)

    def _extract(self, page: Page, document: Document) -> None:
        recipe = self._recipe
        if recipe.each:
            elements = recipe.each.find(document.root) if document.root else []
            page.items = rows = _rows(recipe, document, elements)
        else:
            rows = _rows(recipe, document, [None])
            page.fields = rows[0] or None
        page.empty_fields = [
            each.name for each in recipe.fields if all(row[each.name] in (None, "", []) for row in rows)
        ]
        if self._links and document.root:
            if recipe.links:
                found = chosen_links(recipe.links.find(document.root))
            else:
                found, page.nofollow = open_links(document.root)
            page.links = [document.absolute(link) or link for link in dict.fromkeys(found)]


def _rows(recipe: Recipe, document: Document, items: Iterable[LexborNode | None]) -> list[dict[str, Any]]:
    """Elements within each other repeat their text, so a small page can give values of any size."""
    rows, size = [], 0
    for item in items:
        rows.append({each.name: each.value(document, item) for each in recipe.fields})
        if (size := size + len(msgspec.json.encode(rows[-1]))) > MAX_VALUES_BYTES:
            raise FetchError("too_large", f"the page's fields come to more than {MAX_VALUES_BYTES // MIB} MiB")
    return rows
