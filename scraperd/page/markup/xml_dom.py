"""This module parses XML, such as a feed, into a tree that CSS selectors and XPath can search.

A malformed document is repaired first, and selectors may leave out namespaces.
"""

import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import cached_property

from lxml import etree
from selectolax.lexbor import LexborHTMLParser, LexborNode

from scraperd.page.markup.css import rename_tags
from scraperd.page.markup.dom import Dom, Element
from scraperd.page.markup.lxml_tree import LxmlTree
from scraperd.page.tree import xhtml_as_html

_DECLARATION = re.compile(r"\s*(?:<\?xml\s[^>]*>)?")
_NAME = re.compile(r"[^\W\d][\w.-]*")
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
# Selectors may use these well-known prefixes, whichever prefix the document gives the namespace.
_CUSTOMARY_PREFIXES = {
    "http://www.w3.org/2005/Atom": ("atom",),
    "http://www.w3.org/1999/xhtml": ("xhtml",),
    "http://purl.org/rss/1.0/": ("rss",),
    "http://purl.org/rss/1.0/modules/content/": ("content",),
    "http://purl.org/dc/elements/1.1/": ("dc",),
    "http://search.yahoo.com/mrss/": ("media",),
    "http://www.itunes.com/dtds/podcast-1.0.dtd": ("itunes",),
    "http://base.google.com/ns/1.0": ("g",),
    "http://www.sitemaps.org/schemas/sitemap/0.9": ("sitemap", "sm"),
    "http://www.google.com/schemas/sitemap-image/1.1": ("image",),
    "http://www.google.com/schemas/sitemap-news/0.9": ("news",),
    "http://www.google.com/schemas/sitemap-video/1.1": ("video",),
}


def parse_xml(text: str) -> Element | None:
    """Returns the root element, or None if there is none. Entities of a DTD are never expanded or fetched."""
    declaration = _DECLARATION.match(text)
    assert declaration
    # Under a DTD, libxml2 would pass over an entity that it does not know without an error.
    top = None if "<!DOCTYPE" in text else _parse_if_well_formed(text[declaration.end() :])
    if top is None:
        from scraperd.page.markup.xml_repair import repair_xml

        top = _parse_if_well_formed(repair_xml(text))
    return None if top is None else _element(top)


def _parse_if_well_formed(text: str) -> etree._Element | None:
    """Parses XML. The parser recovers only so that it accepts a prefix that the document does not declare."""
    parser = etree.XMLParser(
        encoding="utf-8", recover=True, resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True
    )
    try:
        top = etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError:
        return None
    return None if parser.error_log.filter_from_fatals() else top


def _element(top: etree._Element) -> Element:
    dom = XmlDom(top)
    return Element(dom.root, dom)


class XmlDom(Dom):
    """An XML tree, parsed by lxml and copied into lexbor's nodes so that CSS selectors work on it.

    An element's name has the prefix that the document gives it, and default namespaces are ignored.
    """

    is_xml = True

    def __init__(self, top: etree._Element) -> None:
        self._document = LexborHTMLParser("<!doctype html>")
        self._nodes: dict[etree._Element, LexborNode] = {}
        self._prefixes: dict[str, str] = {}
        self._names: set[str] = set()  # the document's element names and @attribute names
        self._customary_names: dict[str, str] = {}
        self._queries: dict[str, str] = {}
        super().__init__(self._copy(top))
        for parent in top.iter(etree.Element):
            node = self._nodes[parent]
            if parent.text:
                node.insert_child(parent.text)
            for child in parent.iterchildren(etree.Element):
                node.insert_child(self._copy(child), move=True)
                if child.tail:
                    node.insert_child(child.tail)

    @cached_property
    def lxml_tree(self) -> LxmlTree:
        copies = {node.mem_id: copy for copy, node in self._nodes.items()}
        return LxmlTree(copies, self._nodes, self._resolve_xpath_name, tuple(self._prefixes.items()))

    def text(self, node: LexborNode) -> str:
        return " ".join("".join(_text_pieces(self.lxml_tree.copies[node.mem_id])).split())

    def source(self, node: LexborNode) -> str:
        return etree.tostring(self.lxml_tree.copies[node.mem_id], encoding="unicode", with_tail=False)

    def inner_markup(self, node: LexborNode) -> str | None:
        element = self.lxml_tree.copies[node.mem_id]
        if len(element) and element.get("type") == "xhtml":  # as in Atom
            return xhtml_as_html("".join(etree.tostring(child, encoding="unicode") for child in element))
        return None if len(element) else element.text or ""

    def bases(self, node: LexborNode) -> list[str]:
        if "@xml:base" not in self._names:
            return []
        element = self.lxml_tree.copies[node.mem_id]
        return [base for each in [element, *element.iterancestors()] if (base := each.get(_XML_BASE))][::-1]

    def without(self, node: LexborNode, parts: Iterable[LexborNode]) -> Element:
        element = self.lxml_tree.copies[node.mem_id]
        unwanted, copy = {self.lxml_tree.copies[part.mem_id] for part in parts}, deepcopy(element)
        for each, copied in zip(element.iter(), copy.iter(), strict=True):
            if each in unwanted:
                copied.tag = "scraperd-dropped"
        etree.strip_elements(copy, "scraperd-dropped", with_tail=False)
        return _element(copy)

    def _copy(self, element: etree._Element) -> LexborNode:
        """Creates the lexbor node for an element, without its children, and records the names that it uses."""
        namespace, _, local = str(element.tag).removeprefix("{").rpartition("}")
        name = local
        if element.prefix:
            self._prefixes.setdefault(element.prefix, namespace)
            name = f"{element.prefix}:{name}"
        elif namespace and _NAME.fullmatch(name):
            element.tag = name
        self._names.add(name)
        for prefix in _CUSTOMARY_PREFIXES.get(namespace, ()):
            self._customary_names.setdefault(f"{prefix}:{local}".lower(), name)
        node = self._nodes[element] = self._document.create_node(name)
        for key, value in element.items():
            written = self._attribute_name(element, key) if key.startswith("{") else key
            self._names.add(f"@{written}")
            node.attrs[written] = value
        return node

    def _attribute_name(self, element: etree._Element, key: str) -> str:
        namespace, _, name = key[1:].rpartition("}")
        prefix = next((prefix for prefix, each in element.nsmap.items() if prefix and each == namespace), "xml")
        if prefix != "xml":
            self._prefixes.setdefault(prefix, namespace)
        return f"{prefix}:{name}"

    @cached_property
    def _name_aliases(self) -> dict[str, str]:
        """Maps each lower-case name that a user may write to the name that the document uses."""
        names = sorted(self._names, reverse=True)
        unprefixed = {re.sub("[^@]*:", "", name).lower(): name for name in names}
        return self._customary_names | unprefixed | {name.lower(): name for name in names}

    def _resolve_name(self, name: str) -> str:
        """Returns the document's name for a name in a selector.

        An exact match is preferred, then a match in another case, and then one that differs only in its prefix.
        """
        return name if name in self._names else self._name_aliases.get(name.lower(), name)

    def _resolve_xpath_name(self, name: str) -> str:
        resolved = self._resolve_name(name)
        bare = resolved.removeprefix("@")
        prefix, colon, _ = bare.partition(":")
        # The document uses the prefix without declaring it.
        if colon and prefix != "xml" and prefix not in self._prefixes:
            return resolved.replace(bare, f"*[name()={bare!r}]")
        return resolved

    def _resolve_query(self, query: str) -> str:
        if query not in self._queries:
            self._queries[query] = rename_tags(query, self._resolve_name)
        return self._queries[query]


def _text_pieces(top: etree._Element) -> Iterator[str]:
    """Yields an element's text, with a space before each child element unless its parent has text of its own."""
    gaps = [""]
    for event, element in etree.iterwalk(top, events=("start", "end")):
        if event == "start":
            yield (" " if element.tag == "br" else gaps[-1]) + (element.text or "")
            own_text = (element.text or "") + "".join(child.tail or "" for child in element)
            gaps.append("" if own_text.strip() else " ")
        else:
            gaps.pop()
            yield "" if element is top else element.tail or ""
