"""An element as Markdown. html-to-markdown writes it, from HTML that holds only what Markdown can say."""

import re
from collections import Counter
from collections.abc import Callable
from html import escape
from itertools import islice

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborNode

from scraperd.model.errors import FetchError
from scraperd.page.prose.seen_text import (
    BLOCKS,
    CELLS,
    HEADINGS,
    PREFORMATTED,
    TEXT,
    ancestors,
    inner_text,
    is_unseen,
    one_line,
    walk,
)

MAX_DEPTH = 40  # of the elements that are passed on. Each level of a list or a quote indents all that is within it
MAX_SPAN = 30
MAX_ELEMENTS = 300_000  # the library cannot be interrupted, and takes memory for each
MAX_CELLS = 5_000_000  # it fills every row of a table out to the widest

_OPTIONS = ConversionOptions(
    escape_asterisks=True,
    escape_underscores=True,
    escape_misc=True,
    autolinks=False,
    bullets="-",
    compact_tables=True,
    extract_metadata=False,
    preprocessing=PreprocessingOptions(enabled=False),
)
_SHAPES = frozenset({
    "p", "blockquote", "ul", "ol", "li", "table", "caption", "thead", "tbody", "tfoot", "tr", "th", "td", "b",
    "strong", "i", "em", "del", "s",
})  # fmt: skip
_OWN_LINES = "h1, h2, h3, h4, h5, h6, pre"
_CODE = frozenset({"code", "kbd", "samp", "tt"})
_LANGUAGE = re.compile(r"\b(?:language|lang|highlight(?:-source)?)-(?!default|none)([\w+#]+)")
_NOT_A_PLACE = ("javascript:", "vbscript:", "data:")

# The library escapes these everywhere (`4\.50`, `hand\-made`), though most are markup only at the start of a line.
# Where they are harmless, they go through it as noncharacters, which Unicode keeps for such private use.
_SIGNS, _STAND_INS = "-+=>.)#&_", "".join(map(chr, range(0xFDD0, 0xFDD9)))
_HIDE = dict(zip(_SIGNS, _STAND_INS, strict=True))
_LAST_BANG = "\ufdd9"  # a `!` that ends a text: the library leaves it be, though it makes an image of a link after it
_STAND_IN = re.compile(f"[{_STAND_INS}{_LAST_BANG}]")
_HARMLESS = re.compile(r"[-+=>.)]|#(?=\w)|&(?![\w#]|$)|(?<=[^\W_])_(?=[^\W_])")
_LINE_START = re.compile(r"(?:(?![-+]\w)[\W_]|\d++(?![^.)]|[.)]\S))*+")
_SPACES = re.compile(r"\s+")

Absolute = Callable[[str], str | None]


def to_markdown(node: LexborNode, absolute: Absolute) -> str:
    """`absolute` gives a link's whole URL, or None for one that leads nowhere; then only its text is kept."""
    _check_size(node)
    markdown = convert(_plain_html(node, absolute), _OPTIONS).content or ""
    for sign, stand_in in _HIDE.items():
        markdown = markdown.replace(stand_in, sign)
    return markdown.replace(f"{_LAST_BANG}[", "\\![").replace(_LAST_BANG, "!").strip("\n")


def _check_size(top: LexborNode) -> None:
    if next(islice(top.traverse(), MAX_ELEMENTS, None), None) is not None:
        raise FetchError("parse", f"markdown takes at most {MAX_ELEMENTS:,} elements; select a part, or use text")
    rows: Counter[int] = Counter()
    widest: Counter[int] = Counter()
    for row in top.css("tr"):
        table = next((outer.mem_id for outer in ancestors(row) if outer.tag == "table"), 0)
        rows[table] += 1
        widest[table] = max(
            widest[table],
            sum(_span(cell, "colspan") * _span(cell, "rowspan") for cell in row.iter() if cell.tag in CELLS),
        )
    if sum(rows[table] * widest[table] for table in rows) > MAX_CELLS:
        raise FetchError("parse", f"markdown takes at most {MAX_CELLS:,} table cells; select a part, or use text")


def _plain_html(top: LexborNode, absolute: Absolute) -> str:
    tag = top.tag or ""
    if tag == "code" and top.parent and top.parent.tag == "pre":
        tag = "pre"
    if (whole := _as_a_whole(top, tag, absolute)) is not None:
        return whole
    if top.first_child is None or tag in ("script", "style"):
        return _text(inner_text(top))
    start, end = ("", "") if tag in ("td", "th", "caption") else _tags(top, tag, absolute)
    if tag in ("tr", "thead", "tbody", "tfoot"):
        start, end = f"<table>{start}", f"{end}</table>"
    pieces, ends, depth = [start], [], 0
    wrappers = _wrappers(top)
    if top.mem_id in wrappers:
        pieces, end = [], ""

    def skips(node: LexborNode, tag: str) -> bool:
        if is_unseen(node, tag):
            return True
        whole = _as_a_whole(node, tag, absolute)
        pieces.append(whole or "")
        return whole is not None

    for node, tag, opens in walk(top, skips):
        if tag == TEXT:
            pieces.append(_text(node.text_content or ""))
        elif opens:
            if depth >= MAX_DEPTH:
                opening, closing = (" ", " ") if tag in BLOCKS or tag in CELLS else ("", "")
            elif node.mem_id in wrappers:
                opening, closing = "<div>", "</div>"
            else:
                opening, closing = _tags(node, tag, absolute)
            depth += closing.startswith("</")
            pieces.append(opening)
            ends.append(closing)
        else:
            depth -= ends[-1].startswith("</")
            pieces.append(ends.pop())
    return "".join(pieces) + end


def _text(text: str) -> str:
    text = _SPACES.sub(" ", _STAND_IN.sub("", text))
    if text.endswith("!"):
        text = text[:-1] + _LAST_BANG
    start = _LINE_START.match(text)
    assert start
    return escape(start[0] + _HARMLESS.sub(lambda sign: _HIDE[sign[0]], text[start.end() :]), quote=False)


def _as_a_whole(node: LexborNode, tag: str, absolute: Absolute) -> str | None:
    """The HTML for an element whose insides have no shape of their own in Markdown."""
    if tag in PREFORMATTED:
        return f'<pre><code class="{_language(node)}">{escape(inner_text(node), quote=False)}</code></pre>'
    if tag in _CODE and not any(child.tag in PREFORMATTED for child in node.iter()):
        return f"<code>{escape(one_line(node), quote=False)}</code>"
    if tag == "img":
        url = _url(node, "src", absolute) or _url(node, "data-src", absolute)
        words = re.sub(r"[\s<>*_`\[\]\\&]+", " ", node.attrs.get("alt") or "").strip()  # the library leaves these be
        return f'<img src="{url}" alt="{escape(words)}">' if url else ""
    return f"<{tag}>" if tag in ("br", "hr") else None


def _tags(node: LexborNode, tag: str, absolute: Absolute) -> tuple[str, str]:
    if tag == "a" and (url := _url(node, "href", absolute)):
        return f'<a href="{url}">', "</a>"
    if tag in HEADINGS:  # a link around it moves within it
        link = next((outer for outer in ancestors(node) if outer.tag == "a"), None)
        start, end = _tags(link, "a", absolute) if link else ("", "")
        return f"<{tag}>{start}", f"{end}</{tag}>"
    if tag in _SHAPES:
        return f"<{tag}{_numbers(node, tag)}>", f"</{tag}>"
    if tag in BLOCKS and not _only_wraps(node):
        return "<div>", "</div>"
    return (" ", " ") if tag == "button" else ("", "")


def _wrappers(top: LexborNode) -> set[int]:
    """The links, and the parts of tables, around a heading or code: in Markdown a link or a cell is one line.

    Such a table lays out the page, or numbers the code's lines. One with headers holds data, and stays a table.
    """
    around = {outer.mem_id: outer for inner in top.css(_OWN_LINES) for outer in ancestors(inner)}
    wrappers = {key for key, outer in around.items() if outer.tag == "a"}
    for table in (outer for outer in around.values() if outer.tag == "table"):
        groups = list(table.iter())
        rows = [row for group in groups for row in group.iter()]
        cells = [cell for row in rows if row.tag == "tr" for cell in row.iter()]
        if not any(cell.tag == "th" for cell in cells):
            wrappers.update(part.mem_id for part in (table, *groups, *rows, *cells))
    return wrappers


def _only_wraps(node: LexborNode) -> bool:
    """Pages nest dozens of `<div>`, which must not use up the depth."""
    children = (child for child in node.iter(include_text=True) if not child.is_empty_text_node)
    return all(child.tag in BLOCKS or child.is_comment_node for child in children) and node.first_child is not None


def _url(node: LexborNode, attribute: str, absolute: Absolute) -> str | None:
    written = node.attrs.get(attribute)
    url = None if written is None else absolute(written)
    return escape(url) if url and not url.lower().startswith(_NOT_A_PLACE) else None


def _numbers(node: LexborNode, tag: str) -> str:
    if tag == "ol":
        return f' start="{_number(node, "start")}"'
    if tag in CELLS and node.attributes:
        return f' colspan="{_span(node, "colspan")}" rowspan="{_span(node, "rowspan")}"'
    return ""


def _span(cell: LexborNode, attribute: str) -> int:
    return min(_number(cell, attribute), MAX_SPAN) or 1


def _number(node: LexborNode, attribute: str) -> int:
    digits = (node.attributes.get(attribute) or "").strip()
    return int(digits) if digits.isdecimal() and len(digits) < 10 else 1


def _language(pre: LexborNode) -> str:
    """Highlighters name it in a class: of the `<code>` within, of the `<pre>`, or of one of two wrappers."""
    parent = pre.parent
    for node in (pre.first_child, pre, parent, parent and parent.parent):
        if node and node.is_element_node and (found := _LANGUAGE.search(node.attrs.get("class") or "")):
            return f"language-{found[1]}"
    return ""
