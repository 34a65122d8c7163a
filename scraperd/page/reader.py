"""This module is the engine's entry to the package: a reader takes a body in chunks and returns a `Page`.

The reader says when it has seen enough, so that a task which wants only titles or headers need not download the rest.
The code for fields is imported only when a task needs it.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

from scraperd.formats import mime
from scraperd.formats.mime import BodyKind, Headers
from scraperd.model.options import Options, apply_options
from scraperd.model.relative_dates import FetchTime
from scraperd.model.urls import Url
from scraperd.page import charset as charsets
from scraperd.page.charset import Charset
from scraperd.page.head import HeadReader, PageHead, head_from_tree
from scraperd.page.links import refresh_from_header
from scraperd.page.page import Page
from scraperd.page.recipe import Recipe, compile_recipe

if TYPE_CHECKING:
    from scraperd.page.document import Document

_SHORT_BYTES = 64 * 1024


class Reader(Protocol):
    """The interface through which the engine streams one response body to a parser, for pages and for sitemaps."""

    needs_all: bool  # the whole body is certain to be needed, so it is best fed in one chunk

    def feed(self, data: bytes) -> bool:
        """Takes the next chunk of the decompressed body. Returns True if no more of the body is needed."""

    def finish(self) -> Page:
        """Returns the page. Call it after `feed` has returned True or has had the whole body.

        It must not be called for a truncated body.
        """

    def fallback(self) -> Page | None:
        """Returns the page to use if the rest of the body never arrives, or None if too little has arrived."""


def open_reader(
    recipe: Recipe,
    url: Url,
    headers: Headers,
    *,
    links: bool,
    explain: bool = False,
    fetch_time: FetchTime | None = None,
) -> Reader:
    """Returns a reader for one response.

    `links` says whether the crawl wants this page's links, and `explain` adds notes on how each field got its value.
    `fetch_time` is what dates such as "3 days ago" are read against, and it collects them. The default is the present.
    """
    return _PageReader(recipe, url, headers, links, explain, fetch_time)


def read_document(url: Url, headers: Headers, body: bytes, parser: str) -> "Document":
    """Returns a complete response as a document, decoded as it would be for a task with fields."""
    recipe = compile_recipe(apply_options(Options(), {"parser": parser}))
    reader = _PageReader(replace(recipe, needs=frozenset({"markup", "text"})), url, headers, False, False, None)
    reader.feed(body)
    return reader.whole_document()


class _PageReader:
    """The `Reader` for every response but a sitemap. It buffers only as much of the body as the recipe needs."""

    def __init__(
        self, recipe: Recipe, url: Url, headers: Headers, links: bool, explain: bool, fetch_time: FetchTime | None
    ) -> None:
        self._fetch_time = fetch_time
        self._recipe, self._url, self._headers, self._links, self._explain = recipe, url, headers, links, explain
        self._type = mime.content_type(headers)
        self._needs = recipe.needs | recipe.links.needs if links and recipe.links else recipe.needs
        self._wants_html = links or bool(self._needs - {"headers"})
        self.needs_all = self._wants_html and self._type.essence == "text/html"
        # With `bytes`, a body that comes in one chunk is never copied.
        self._data: bytes | bytearray = b"" if self.needs_all else bytearray()
        may_be_xml = "markup" in self._needs and mime.may_be_xml(self._type.essence)
        may_be_wanted = "text" in self._needs or may_be_xml or mime.may_be_html(self._type.essence)
        self._kind: BodyKind | None = None if may_be_wanted else "binary"
        self._head_reader: HeadReader | None = None
        self._head: PageHead | None = None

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
        head = self._head_reader.provisional if self._head_reader else None
        return self._build_page(head) if head else None

    def finish(self) -> Page:
        return self._build_page(self._head)

    def whole_document(self) -> "Document":
        kind = self._sniff(whole=True)
        assert kind
        if not self._head_reader:
            return self._document(kind, self._text_charset() if kind == "text" else None)
        head = self._head_reader.read(self._data, whole=True)
        assert head
        return self._document(kind, self._head_reader.charset_of_whole_page(head, self._data))

    def _build_page(self, head: PageHead | None) -> Page:
        """Builds the page from the buffered bytes. `head` is given if it was already read while streaming."""
        kind = self._sniff(whole=True)
        assert kind
        page = Page(is_html=self._head_reader is not None)
        found = refresh_from_header(self._headers, self._url)
        charset = document = None
        if self._head_reader:
            if "markup" in self._needs and (charset := charsets.from_bom_or_header(self._data, self._type.charset)):
                document = self._document(kind, charset)
                head = document.tree and head_from_tree(document.tree, charset)
            head = head or self._head_reader.read(self._data, whole=True)
            assert head
            charset, page.title, found = head.charset, head.title, found or head.refresh
            if self._wants_html:
                charset = self._head_reader.charset_of_whole_page(head, self._data)
        elif kind == "text" and self._wants_body():
            charset = self._text_charset()
        if charset:
            page.charset, page.charset_source = charset.name, charset.source
        page.refresh = found.leads_to(self._url) if found else None
        if self._needs or self._links:
            from scraperd.page.extraction import extract

            document = document or self._document(kind, charset)
            extract(page, self._recipe, document, links=self._links)
            if self._explain:
                from scraperd.page.explanation import explain_fields

                page.notes = explain_fields(self._recipe, document, page)
        elif charset and (self._explain or page.title is None) and self._has_all_of_a_short_page():
            from scraperd.page.document import is_shell

            page.is_shell = is_shell(self._document(kind, charset))
        return page

    def _document(self, kind: BodyKind, charset: Charset | None) -> "Document":
        from scraperd.page.document import Document  # an engine that only takes titles seldom needs it

        return Document(
            self._url, self._headers, kind, bytes(self._data), charset, self._recipe.options.parser, self._fetch_time
        )

    def _has_all_of_a_short_page(self) -> bool:
        return len(self._data) < _SHORT_BYTES and (self._head is None or b"</body" in self._data.lower())

    def _may_want_body(self) -> bool:
        """Says whether a response that is not HTML could still turn out to be a PDF or XML that the recipe reads."""
        return "pdf" in self._needs or (
            "markup" in self._needs and self._kind == "text" and mime.may_start_xml(self._data)
        )

    def _wants_body(self) -> bool:
        """Says whether the recipe needs the body of a response that is not HTML."""
        if self._kind != "text":
            return "pdf" in self._needs and mime.is_pdf(self._kind, self._data)
        return "text" in self._needs or (
            "markup" in self._needs and mime.is_xml(self._type.essence, "text", self._data)
        )

    def _sniff(self, *, whole: bool) -> BodyKind | None:
        """Returns the body's kind once enough bytes have arrived, and creates the head reader if the body is HTML."""
        if self._kind is None:
            self._kind = kind = mime.sniff(self._type.essence, self._headers, self._data, whole=whole)
            if kind in ("html", "xhtml"):
                label, parser = self._type.charset, self._recipe.options.parser
                self._head_reader = HeadReader(self._url, self._headers, label, parser, xhtml=kind == "xhtml")
        return self._kind

    def _text_charset(self) -> Charset:
        """Returns the charset of a text body that is not HTML."""
        data, label = self._data, self._type.charset
        if self._type.essence.endswith("json") and charsets.detect_if_obvious(data) is charsets.VALID_UTF8:
            label = "utf-8" if label else None  # JSON has no charset parameter, and servers add wrong ones
        return charsets.from_bom_or_header(data, label) or charsets.from_xml_declaration(data) or charsets.guess(data)
