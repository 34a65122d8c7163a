"""A whole response, in each of the forms that fields are taken from. A form is made when it is first asked for."""

from functools import cached_property
from typing import Any

from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_VALUES_BYTES, MIB
from scraperd.model.urls import Url
from scraperd.page import links, mime
from scraperd.page.charset import Charset
from scraperd.page.markup.dom import Dom, Element
from scraperd.page.mime import Headers, Kind
from scraperd.page.structured import loose_json
from scraperd.page.structured.schema_org import Things, microdata
from scraperd.page.tree import Tree, parse, xhtml_as_html


class Document:
    def __init__(self, url: Url, headers: Headers, kind: Kind, body: bytes, charset: Charset | None, parser: str):
        """Without a charset, the body counts as unread."""
        self.headers, self.kind, self.body = headers, kind, body
        self._url, self._charset, self._parser = url, charset, parser
        self._copied = 0

    @cached_property
    def essence(self) -> str:
        return mime.content_type(self.headers).essence

    @cached_property
    def text(self) -> str | None:
        return self._charset.decode(self.body) if self._charset else None

    @cached_property
    def tree(self) -> Tree | None:
        if not self._charset or self.kind not in ("html", "xhtml"):
            return None
        if self.kind == "html" and self._charset.name == "utf-8":
            return parse(self.body[self._charset.bom_size() :], self._parser)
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
        """What selectors search: the HTML or the XML."""
        if not self.is_xml:
            return self.html
        from scraperd.page.markup.xml_dom import parse_xml

        return parse_xml(self.text or "")

    @cached_property
    def json(self) -> Any:
        return loose_json.load_body(self.text or "")

    @cached_property
    def json_ld(self) -> list[Any] | None:
        """The scripts' objects in their order, and after them the members of each @graph."""
        if not self.html:
            return None
        objects = loose_json.linked_data(self.html.node)
        return objects + [member for each in objects for member in loose_json.objects_among(each.get("@graph"))]

    @cached_property
    def things(self) -> Things:
        if not self.html:
            return Things(loose_json.objects_among(self.json))
        return Things([*(self.json_ld or []), *microdata(self.html, self.absolute)])

    @cached_property
    def main(self) -> Element | None:
        if not self.html:
            return None
        from scraperd.page.prose.main_content import main_of

        node = main_of(self.html.node)
        return Element(node, Dom(node)) if node else None

    @cached_property
    def pdf_text(self) -> str | None:
        from scraperd.page.prose.pdf import pdf_text

        return pdf_text(self.body)

    @cached_property
    def language(self) -> str | None:
        if not self.root:
            return None
        named = self.root.attribute("lang") or self.root.attribute("xml:lang")
        if not named and self.is_xml and (element := self.root.node.css_first("channel > language")):  # of RSS
            named = element.text()
        return (named or "").strip() or None

    def note_copy(self, element: Element) -> None:
        """Copies last as long as the page, and elements within each other would make a small page fill the memory."""
        self._copied += len(element.source)
        if self._copied > (most := MAX_VALUES_BYTES + 4 * len(self.body)):
            raise FetchError("too_large", f"drop: would copy more than {most // MIB} MiB; select fewer elements for it")

    @cached_property
    def _base(self) -> str:
        element = self.html.node.css_first("base[href]") if self.html else None
        return links.base_url(element, self._url.href, self._charset_name)

    @property
    def _charset_name(self) -> str:
        return self._charset.name if self._charset else "utf-8"

    def absolute(self, link: str, origin: object = None) -> str | None:
        """In XML, the base is that of the element which the link comes from, else the root's."""
        base = self._base
        if self.is_xml and (element := origin if isinstance(origin, Element) and origin.dom.is_xml else self.root):
            for each in element.dom.bases(element.node):
                base = links.absolute(each, base) or base
        return links.absolute(link, base, self._charset_name)
