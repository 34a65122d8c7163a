"""This module parses HTML, with lexbor or html5lib, into the tree that a browser builds with scripts turned off."""

import re
from html import escape
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

_REFRESH = "meta[http-equiv=refresh i]"
_REFRESH_OR_SHADOW_ROOT = f"{_REFRESH}, template[shadowrootmode]"  # both are rare, so one walk rules them out
_SPACES = re.compile(r"[\t\n\f\r ]{2,}|[\t\n\f\r]")
_XML_ONLY = re.compile(
    r"""<!--.*?(?:-->|\Z)|<!\[CDATA\[(?P<text>.*?)(?:\]\]>|\Z)"""
    r"""|<(?P<name>[a-zA-Z][\w:-]*+)(?>[^<>"'/]++|"[^<"]*+"|'[^<']*+')*+/>""",
    re.DOTALL,
)
_RAW_CDATA = re.compile(r"(<(?:script|style)\b[^<>]*+(?<!/)>[^<]*+)<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)


class Tree(NamedTuple):
    """A parsed HTML page, with the element from which a browser takes `document.title`."""

    root: LexborNode
    title: LexborNode | None  # the first <title> in the HTML namespace
    has_refresh: bool  # whether there is a <meta> refresh anywhere, which may or may not count


def parse(markup: str | bytes, parser: str) -> Tree:
    """Parses the markup with the named parser. Bytes must be UTF-8.

    The tree is made of lexbor's nodes for either parser, so that selectors mean the same with both.
    """
    if parser == "html5lib":
        from scraperd.page.html5lib_tree import parse_with_html5lib

        root, title = parse_with_html5lib(markup if isinstance(markup, str) else markup.decode(errors="replace"))
    else:
        root, title = _parse_with_lexbor(markup)
    if root.css_first(_REFRESH_OR_SHADOW_ROOT) is None:
        return Tree(root, title, has_refresh=False)
    from scraperd.page.shadow_dom import expand_shadow_roots

    expand_shadow_roots(root)
    return Tree(root, title, has_refresh=root.css_first(_REFRESH) is not None)


def _parse_with_lexbor(markup: str | bytes) -> tuple[LexborNode, LexborNode | None]:
    root = LexborHTMLParser(markup).root
    assert root
    title = root.css_first("title")
    if title and not _is_html(title):
        title = next(filter(_is_html, root.css("title")), None)
    return root, title


def _is_html(title: LexborNode) -> bool:
    """Says whether a <title> element is in the HTML namespace, unlike the title of an SVG image."""
    if title.parent and title.parent.tag == "head":
        return True
    # selectolax reveals a node's namespace only through this serializer.
    return (title.html_pretty(tag_with_ns=True, without_text_indent=True) or "").startswith("<title")


def collapse_whitespace(text: str) -> str:
    """Trims and collapses ASCII white space as `document.title` does. No-break spaces are kept."""
    return _SPACES.sub(" ", text).strip(" ")


def xhtml_as_html(markup: str) -> str:
    """Rewrites CDATA and self-closing tags such as `<script/>`, so that an HTML parser reads them as XML does."""

    def rewrite(found: re.Match[str]) -> str:
        if found["text"] is not None:
            return escape(found["text"], quote=False)
        # </br> would be a second line break; the end tags of other void elements are ignored.
        return f"{found[0][:-2]}></{found['name']}>" if found["name"] not in (None, "br") else found[0]

    return _XML_ONLY.sub(rewrite, _RAW_CDATA.sub(r"\1\2", markup))
