"""Takes a response's body piece by piece, says when it has enough, and gives what the task wants from it."""

from typing import TYPE_CHECKING, Protocol

from scraperd.model.urls import Url
from scraperd.page import charset as charsets
from scraperd.page import mime, refresh
from scraperd.page.charset import Charset
from scraperd.page.head.title import Head, HeadReader, head_in
from scraperd.page.mime import Headers, Kind
from scraperd.page.recipe import Recipe
from scraperd.page.yielded import Page

if TYPE_CHECKING:
    from scraperd.page.document import Document

__all__ = ["Page", "Reader", "open_reader"]

_SHORT_BYTES = 64 * 1024


class Reader(Protocol):
    needs_all: bool  # known from the start, so that it is best given the body in one piece

    def feed(self, data: bytes) -> bool:
        """Takes the next piece of the decoded body. True says that no more is needed."""

    def finish(self) -> Page:
        """Call it once `feed` has said True or has had the whole body, and never for a body that was cut."""

    def fallback(self) -> Page | None:
        """What the task gets if the rest of the body never comes; None if what has come is not enough."""


def open_reader(recipe: Recipe, url: Url, headers: Headers, *, links: bool, explain: bool = False) -> Reader:
    """With `explain`, the page gets notes on how each field came by its value."""
    return _PageReader(recipe, url, headers, links, explain)


class _PageReader:
    def __init__(self, recipe: Recipe, url: Url, headers: Headers, links: bool, explain: bool) -> None:
        self._recipe, self._url, self._headers, self._links, self._explain = recipe, url, headers, links, explain
        self._type = mime.content_type(headers)
        self._needs = recipe.needs | recipe.links.needs if links and recipe.links else recipe.needs
        self._wants_html = links or bool(self._needs - {"headers"})
        self.needs_all = self._wants_html and self._type.essence == "text/html"
        self._data: bytes | bytearray = b"" if self.needs_all else bytearray()  # one piece is then never copied
        may_be_xml = "markup" in self._needs and mime.may_be_xml(self._type.essence)
        may_be_wanted = "text" in self._needs or may_be_xml or mime.may_be_html(self._type.essence)
        self._kind: Kind | None = None if may_be_wanted else "binary"
        self._head_reader: HeadReader | None = None
        self._head: Head | None = None

    def feed(self, data: bytes) -> bool:
        self._data += data
        if not self._sniff(whole=False):
            return False
        if not self._head_reader:
            too_little_to_tell = len(self._data) < mime.SNIFFED_BYTES and self._may_want_body()
            return not (too_little_to_tell or self._wants_body())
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
        charset = document = None
        if self._head_reader:
            if "markup" in self._needs and (charset := charsets.from_outside(self._data, self._type.charset)):
                document = self._document(kind, charset)
                head = document.tree and head_in(document.tree, charset)
            head = head or self._head_reader.read(self._data, whole=True)
            assert head
            charset, page.title, found = head.charset, head.title, found or head.refresh
            if self._wants_html:
                charset = self._head_reader.charset_of_whole(head, self._data)
        elif kind == "text" and self._wants_body():
            charset = self._text_charset()
        if charset:
            page.charset, page.charset_source = charset.name, charset.source
        page.refresh = found.leads_to(self._url) if found else None
        if self._needs or self._links:
            from scraperd.page.extraction import extract

            document = document or self._document(kind, charset)
            extract(page, self._recipe, document, links=self._links, explain=self._explain)
        elif charset and (self._explain or page.title is None) and self._has_all_of_a_short_page():
            from scraperd.page.shells import is_shell

            page.is_shell = is_shell(self._document(kind, charset))
        return page

    def _document(self, kind: Kind, charset: Charset | None) -> "Document":
        from scraperd.page.document import Document  # an engine that only takes titles seldom needs it

        return Document(self._url, self._headers, kind, bytes(self._data), charset, self._recipe.options.parser)

    def _has_all_of_a_short_page(self) -> bool:
        return len(self._data) < _SHORT_BYTES and (self._head is None or b"</body" in self._data.lower())

    def _may_want_body(self) -> bool:
        return "pdf" in self._needs or (
            "markup" in self._needs and self._kind == "text" and mime.may_start_xml(self._data)
        )

    def _wants_body(self) -> bool:
        """Of a response that is not HTML."""
        if self._kind != "text":
            return "pdf" in self._needs and mime.is_pdf(self._kind, self._data)
        return "text" in self._needs or (
            "markup" in self._needs and mime.is_xml(self._type.essence, "text", self._data)
        )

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
