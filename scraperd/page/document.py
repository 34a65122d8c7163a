"""This module holds a complete response in the forms that fields are extracted from, such as text, tree and JSON."""

import time
from functools import cached_property
from typing import Any

from scraperd.formats import mime
from scraperd.formats.mime import BodyKind, Headers
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_VALUES_BYTES, MIB
from scraperd.model.relative_dates import FetchTime
from scraperd.model.urls import Url
from scraperd.page import charset as charsets
from scraperd.page import links
from scraperd.page.charset import Charset
from scraperd.page.markup.dom import Dom, Element
from scraperd.page.rendered import STAND_INS_COMMENT, responses_in, restore_tag_names
from scraperd.page.structured.json import json_ld_objects, load_body, objects_in
from scraperd.page.structured.microdata import marked_objects
from scraperd.page.structured.schema_org import SchemaObjects, simplified
from scraperd.page.tree import Tree, parse, xhtml_as_html

SHELL_TEXT_CHARS = 200  # a page with less text than this may be an empty shell
_LANGUAGE_TAGS = 'meta[http-equiv=content-language i], meta[property="og:locale"]'


class Document:
    """A complete response, which all of a page's fields share.

    Each parsed form is built on first use and then cached. A form that the response does not have is None.
    """

    def __init__(
        self,
        url: Url,
        headers: Headers,
        kind: BodyKind,
        body: bytes,
        charset: Charset | None,
        parser: str,
        fetch_time: FetchTime | None = None,
    ):
        """If `charset` is None, the body is not decoded, so the document has no text and no tree."""
        self.headers, self.kind, self.body = headers, kind, body
        self.url, self._charset, self._parser = url, charset, parser
        self._copied = 0
        self.subjects: dict[str, object] = {}  # the product and the article, once a step has looked for them
        self.fetch_time = fetch_time or FetchTime(time.time())

    @cached_property
    def essence(self) -> str:
        """Returns the media type without its parameters, such as "text/html"."""
        return mime.content_type(self.headers).essence

    @cached_property
    def text(self) -> str | None:
        return self._charset.decode(self.body) if self._charset else None

    @cached_property
    def tree(self) -> Tree | None:
        if not self._charset or self.kind not in ("html", "xhtml"):
            return None
        if self.kind == "html" and self._charset.name == "utf-8":
            tree = parse(self.body[self._charset.bom_size() :], self._parser)
            if self.body.startswith(STAND_INS_COMMENT):
                restore_tag_names(tree.root)
            return tree
        markup = self.text or ""
        return parse(xhtml_as_html(markup) if self.kind == "xhtml" else markup, self._parser)

    @cached_property
    def html(self) -> Element | None:
        return Element(self.tree.root, Dom(self.tree.root)) if self.tree else None

    @cached_property
    def is_xml(self) -> bool:
        return mime.is_xml(self.essence if self.kind == "text" else "", self.kind, self.body)

    @cached_property
    def root(self) -> Element | None:
        """Returns the element that selectors start from, which is the root of the XML or of the HTML."""
        if not self.is_xml:
            return self.html
        from scraperd.page.markup.xml_dom import parse_xml

        return parse_xml(self.text or "")

    @cached_property
    def json(self) -> Any:
        return load_body(self.text or "")

    @cached_property
    def responses(self) -> list[tuple[str, Any]]:
        """Returns the URL and the JSON of each response that was kept with a rendered page. Others give None."""
        return [(url, load_body(text)) for url, text in responses_in(self.body)]

    @cached_property
    def json_ld(self) -> list[Any] | None:
        """Returns the objects of the JSON-LD scripts in page order, followed by the members of each @graph."""
        if not self.html:
            return None
        objects = json_ld_objects(self.html.node)
        return objects + [member for each in objects for member in objects_in(each.get("@graph"))]

    @cached_property
    def schema_objects(self) -> SchemaObjects:
        """Returns the schema.org objects of the page's JSON-LD, microdata and RDFa, or of a body that is JSON."""
        if not self.html:
            return SchemaObjects(simplified(objects_in(self.json)))
        return SchemaObjects([*simplified(self.json_ld or []), *marked_objects(self.html, self.absolute)])

    @cached_property
    def main(self) -> Element | None:
        """Returns the page's main content, as an element of a pruned copy of the tree."""
        if not self.html:
            return None
        from scraperd.page.text.main_content import main_content

        node = main_content(self.html.node)
        return Element(node, Dom(node)) if node else None

    @cached_property
    def pdf_text(self) -> str | None:
        from scraperd.page.text.pdf import pdf_text

        return pdf_text(self.body)

    @cached_property
    def language(self) -> str | None:
        """Returns the language tag that the root element or an RSS channel declares, or else a <meta> or a header."""
        root, named = self.root, None
        if root:
            named = root.attribute("lang") or root.attribute("xml:lang")
            if not named and (element := root.node.css_first("channel > language" if self.is_xml else _LANGUAGE_TAGS)):
                named = element.attrs.sget("content") or element.text()
        named = named or next(iter(mime.header_values(self.headers, "content-language")), "")
        return named.strip() or None

    def count_copy(self, element: Element) -> None:
        """Records that `drop:` is about to copy the element, and fails the page once too much has been copied.

        Copies live as long as the page does, so copying many nested elements would let a small page fill the memory.
        """
        self._copied += len(element.source)
        if self._copied > (most := MAX_VALUES_BYTES + 4 * len(self.body)):
            raise FetchError("too_large", f"drop: would copy more than {most // MIB} MiB; select fewer elements for it")

    @cached_property
    def _base(self) -> str:
        element = self.html.node.css_first("base[href]") if self.html else None
        return links.base_url(element, self.url.href, self.charset_name)

    @property
    def charset_name(self) -> str:
        return self._charset.name if self._charset else "utf-8"

    def absolute(self, link: str, origin: object = None) -> str | None:
        """Resolves a link against the page's base URL. Returns None if the link does not parse.

        In XML, the `xml:base` of `origin` applies if that is the element which the link came from. Otherwise the root's
        does.
        """
        base = self._base
        if self.is_xml and (element := origin if isinstance(origin, Element) and origin.dom.is_xml else self.root):
            for each in element.dom.bases(element.node):
                base = links.absolute(each, base) or base
        return links.absolute(link, base, self.charset_name)


def html_document(url: Url, headers: Headers, body: bytes) -> Document:
    """Returns the document for a response that is read as HTML outside of a task's recipe, as a form's page is."""
    label = mime.content_type(headers).charset
    charset = charsets.from_bom_or_header(body, label) or charsets.from_meta(body) or charsets.guess(body)
    return Document(url, headers, "html", body, charset, "lexbor")


def is_shell(document: Document) -> bool:
    """Says whether the page looks like an empty shell for scripts to fill: it has scripts and almost no text.

    JSON-LD does not count as a script, since it only describes the page.
    """
    root = document.html
    if root is None or root.node.css_first('script:not([type="application/ld+json" i])') is None:
        return False
    body = root.node.css_first("body")
    return body is None or len(root.dom.text(body)) < SHELL_TEXT_CHARS
