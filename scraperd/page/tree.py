"""The tree that a browser builds with scripts off, and `document.title` in it."""

import re
from html import escape
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

_SPACES = re.compile(r"[\t\n\f\r ]{2,}|[\t\n\f\r]")
_XML_ONLY = re.compile(
    r"""<!--.*?(?:-->|\Z)|<!\[CDATA\[(?P<text>.*?)(?:\]\]>|\Z)"""
    r"""|<(?P<name>[a-zA-Z][\w:-]*+)(?>[^<>"'/]++|"[^<"]*+"|'[^<']*+')*+/>""",
    re.DOTALL,
)
_RAW_CDATA = re.compile(r"(<(?:script|style)\b[^<>]*+(?<!/)>[^<]*+)<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)


class Tree(NamedTuple):
    root: LexborNode
    title: LexborNode | None  # the first title element of HTML's own


def parse(markup: str | bytes, parser: str) -> Tree:
    """Bytes are UTF-8. Either parser's tree is held in lexbor's nodes, so that selectors mean the same in both."""
    if parser == "html5lib":
        from scraperd.page import reference

        return Tree(*reference.parse(markup if isinstance(markup, str) else markup.decode(errors="replace")))
    root = LexborHTMLParser(markup).root
    assert root
    title = root.css_first("title")
    if title and not _is_html(title):
        title = next(filter(_is_html, root.css("title")), None)
    return Tree(root, title)


def _is_html(title: LexborNode) -> bool:
    if title.parent and title.parent.tag == "head":
        return True
    # Only this way of writing a node out tells its namespace.
    return (title.html_pretty(tag_with_ns=True, without_text_indent=True) or "").startswith("<title")


def collapse(text: str) -> str:
    """White space as `document.title` has it; a no-break space is none."""
    return _SPACES.sub(" ", text).strip(" ")


def xhtml_as_html(markup: str) -> str:
    """Spells out the two things that XML reads otherwise than HTML: `<script/>` and its like, and CDATA."""

    def spelt_out(found: re.Match[str]) -> str:
        if found["text"] is not None:
            return escape(found["text"], quote=False)
        # </br> would be a second line break; the end tags of other void elements are ignored.
        return f"{found[0][:-2]}></{found['name']}>" if found["name"] not in (None, "br") else found[0]

    return _XML_ONLY.sub(spelt_out, _RAW_CDATA.sub(r"\1\2", markup))
