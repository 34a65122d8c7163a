"""A whole response, in each of the forms that fields are taken from. A form is made when it is first asked for."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from selectolax.lexbor import LexborNode

from scraperd.model.urls import Url
from scraperd.page import json_data, links
from scraperd.page.charset import Charset
from scraperd.page.mime import Headers, Kind
from scraperd.page.tree import parse, xhtml_as_html

if TYPE_CHECKING:
    from scraperd.page.xpath import XmlTree


class Document:
    def __init__(self, url: Url, headers: Headers, kind: Kind, body: bytes, charset: Charset | None, parser: str):
        """Without a charset, the body counts as unread."""
        self.headers = headers
        self._url, self._kind, self._body, self._charset, self._parser = url, kind, body, charset, parser

    @cached_property
    def text(self) -> str | None:
        return self._charset.decode(self._body) if self._charset else None

    @cached_property
    def root(self) -> LexborNode | None:
        if not self._charset or self._kind not in ("html", "xhtml"):
            return None
        if self._kind == "html" and self._charset.name == "utf-8":
            return parse(self._body[self._charset.bom_size() :], self._parser).root
        markup = self.text or ""
        return parse(xhtml_as_html(markup) if self._kind == "xhtml" else markup, self._parser).root

    @cached_property
    def xml(self) -> "XmlTree | None":
        from scraperd.page.xpath import copy_tree

        return copy_tree(self.root) if self.root else None

    @cached_property
    def json(self) -> Any:
        return json_data.load(self.text or "")

    @cached_property
    def json_ld(self) -> list[Any] | None:
        return json_data.linked_data(self.root) if self.root else None

    @cached_property
    def _base(self) -> str:
        return links.base_url(self.root and self.root.css_first("base[href]"), self._url.href, self._charset_name)

    @property
    def _charset_name(self) -> str:
        return self._charset.name if self._charset else "utf-8"

    def absolute(self, link: str) -> str | None:
        return links.absolute(link, self._base, self._charset_name)
