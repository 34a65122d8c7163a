"""This module converts an element to Markdown.

It first reduces the element to simple HTML that has only what Markdown can express. The html-to-markdown library then
converts that.
"""

import re
from collections import Counter
from collections.abc import Callable
from html import escape
from itertools import islice

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborNode

from scraperd.model.errors import FetchError
from scraperd.page.media import real_source
from scraperd.page.text.notation import formula_or_line_number
from scraperd.page.text.visible import (
    BLOCKS,
    CELLS,
    HEADINGS,
    PREFORMATTED,
    TEXT,
    ancestors,
    inner_text,
    is_hidden,
    one_line,
    raised,
    walk,
)

# Deeper nesting is flattened, because each level of a list or a quote indents everything inside it.
MAX_DEPTH = 40
MAX_SPAN = 30
MAX_ELEMENTS = 300_000  # the library cannot be interrupted, and takes memory for each
MAX_CELLS = 5_000_000  # the library pads every row of a table to the width of the widest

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
_KEPT_TAGS = frozenset({
    "p", "blockquote", "ul", "ol", "li", "table", "caption", "thead", "tbody", "tfoot", "tr", "th", "td", "b",
    "strong", "i", "em", "del", "s",
})  # fmt: skip
_OWN_LINES = "h1, h2, h3, h4, h5, h6, pre"
_CODE = frozenset({"code", "kbd", "samp", "tt"})
_LANGUAGE = re.compile(r"\b(?:language|lang|highlight(?:-source)?)-(?!default|none)([\w+#]+)")
_UNSAFE_SCHEMES = ("javascript:", "vbscript:", "data:")

# The library escapes these signs everywhere (`4\.50`, `hand\-made`), though most are markup only at a line's start.
# Where they are harmless, they are hidden from it behind Unicode noncharacters, and restored afterwards.
_SIGNS, _PLACEHOLDERS = "-+=>.)#&_", "".join(map(chr, range(0xFDD0, 0xFDD9)))
_PLACEHOLDER_FOR = dict(zip(_SIGNS, _PLACEHOLDERS, strict=True))
_TRAILING_BANG = (
    # This stands for a `!` at the end of a text. The library does not escape it, so a link after it would become an
    # image.
    "\ufdd9"
)
_PLACEHOLDER = re.compile(f"[{_PLACEHOLDERS}{_TRAILING_BANG}]")
_HARMLESS = re.compile(r"[-+=>.)]|#(?=\w)|&(?![\w#]|$)|(?<=[^\W_])_(?=[^\W_])")
_LINE_START = re.compile(r"(?:(?![-+]\w)[\W_]|\d++(?![^.)]|[.)]\S))*+")
_SPACES = re.compile(r"\s+")

_LISTS = ("ul", "ol")
_INTEGER = re.compile(r"\s*[-+−–]?\d+\s*", re.ASCII)
_EXPONENT = re.compile(r"[-+−]?[ikntxy]|[-+−]?\d[\w.+−/-]{0,9}|[a-z][-+−]\d")
_SUBSCRIPTS = str.maketrans("0123456789+-−–", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋")
_EMPHASIS = "b|strong|i|em|del|s"
_PUNCTUATION = r"(?:&\w+;|[^\w\s<>&]|_){1,20}"
_PUNCTUATION_FIRST = re.compile(rf"(?<=[^\W_])((?:<(?:{_EMPHASIS})>)+)({_PUNCTUATION})")
_PUNCTUATION_LAST = re.compile(rf"({_PUNCTUATION})((?:</(?:{_EMPHASIS})>)+)(?=[^\W_])")
_EMPHASIZED_LINK = re.compile(rf"(<({_EMPHASIS})>)(<a [^>]*>)([^<]*)</a>(</\2>)")

Absolute = Callable[[str], str | None]


def to_markdown(node: LexborNode, absolute: Absolute) -> str:
    """Returns the element as Markdown.

    `absolute` resolves a link to its full URL. If it returns None, only the link's text is kept.
    """
    _check_size(node)
    markdown = convert(_simplified_html(node, absolute), _OPTIONS).content or ""
    for sign, placeholder in _PLACEHOLDER_FOR.items():
        markdown = markdown.replace(placeholder, sign)
    return markdown.replace(f"{_TRAILING_BANG}[", "\\![").replace(_TRAILING_BANG, "!").strip("\n")


def _check_size(top: LexborNode) -> None:
    """Fails the page if the element has more descendants or table cells than the library can safely convert."""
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


def _simplified_html(top: LexborNode, absolute: Absolute) -> str:
    """Returns the element's visible content as HTML with only the tags and attributes that Markdown can express."""
    tag = top.tag or ""
    if tag == "code" and top.parent and top.parent.tag == "pre":
        tag = "pre"
    if (whole := _leaf_html(top, tag, absolute)) is not None:
        return whole
    if top.first_child is None or tag in ("script", "style"):
        return _escape_text(inner_text(top))
    start, end = ("", "") if tag in ("td", "th", "caption") else _tags(top, tag, absolute)
    if tag in ("tr", "thead", "tbody", "tfoot"):
        start, end = f"<table>{start}", f"{end}</table>"
    pieces, ends, depth = [start], [], 0
    wrappers = _layout_wrappers(top)
    if top.mem_id in wrappers:
        pieces, end = [], ""

    def skips(node: LexborNode, tag: str) -> bool:
        if tag != "script" and is_hidden(node, tag):
            return True
        whole = _leaf_html(node, tag, absolute)
        pieces.append(whole or "")
        return whole is not None or tag == "script"

    for node, tag, opens in walk(top, skips):
        if tag == TEXT:
            pieces.append(_escape_text(node.text_content or ""))
        elif opens:
            if depth >= MAX_DEPTH:
                opening, closing = (" ", " ") if tag in BLOCKS or tag in CELLS else ("", "")
            elif node.mem_id in wrappers:
                opening, closing = "<div>", "</div>"
            else:
                opening, closing = _tags(node, tag, absolute)
            if tag in _LISTS and closing and _reopen_last_item(node, pieces):
                closing += "</li>"
            depth += closing.startswith("</")
            pieces.append(opening)
            ends.append(closing)
        else:
            depth -= ends[-1].startswith("</")
            pieces.append(ends.pop())
    return _with_valid_emphasis("".join(pieces) + end)


def _reopen_last_item(inner_list: LexborNode, pieces: list[str]) -> bool:
    """Takes back the `</li>` before a list that stands directly in another, and so is shown under that item."""
    if inner_list.parent and inner_list.parent.tag in _LISTS:
        while not pieces[-1].strip() and len(pieces) > 1:
            pieces.pop()
        if pieces[-1].endswith("</li>"):
            pieces[-1] = pieces[-1].removesuffix("</li>")
            return True
    return False


def _with_valid_emphasis(markup: str) -> str:
    """Moves punctuation out of emphasis that touches a word, where CommonMark would show the asterisks as text."""
    markup = _EMPHASIZED_LINK.sub(
        lambda found: found.expand(r"\3\1\4\5</a>") if _touches_word(found) else found[0], markup
    )
    return _PUNCTUATION_LAST.sub(r"\2\1", _PUNCTUATION_FIRST.sub(r"\2\1", markup))


def _touches_word(found: re.Match[str]) -> bool:
    return (
        found.string[found.start() - 1 : found.start()].isalnum()
        or found.string[found.end() : found.end() + 1].isalnum()
    )


def _escape_text(text: str) -> str:
    """Escapes a text node as HTML, and swaps harmless punctuation for placeholders that the library will not escape."""
    text = _SPACES.sub(" ", _PLACEHOLDER.sub("", text))
    if text.endswith("!"):
        text = text[:-1] + _TRAILING_BANG
    start = _LINE_START.match(text)
    assert start
    return escape(start[0] + _HARMLESS.sub(lambda sign: _PLACEHOLDER_FOR[sign[0]], text[start.end() :]), quote=False)


def _leaf_html(node: LexborNode, tag: str, absolute: Absolute) -> str | None:
    """Returns the complete HTML for code, a formula, an exponent, an image, a line break or a rule, or else None.

    Markdown has no formatting inside these, so their children need not be walked.
    """
    if (notation := formula_or_line_number(node, tag, node.attributes.get("class"))) is not None:
        return notation and f"$<code>{escape(notation, quote=False)}</code>$"  # as GitHub writes math
    if tag in ("sup", "sub"):
        return _exponent_or_index(node, tag)
    if tag in PREFORMATTED:
        return f'<pre><code class="{_language(node)}">{escape(inner_text(node), quote=False)}</code></pre>'
    if tag in _CODE and not any(child.tag in PREFORMATTED for child in node.iter()):
        return f"<code>{escape(one_line(node), quote=False)}</code>"
    if tag == "img":
        url = _url(real_source(node) or node.attrs.get("src"), absolute)
        # The library does not escape these characters in alt text.
        words = re.sub(r"[\s<>*_`\[\]\\&]+", " ", node.attrs.get("alt") or "").strip()
        return f'<img src="{url}" alt="{escape(words)}">' if url else ""
    return f"<{tag}>" if tag in ("br", "hr") else None


def _exponent_or_index(node: LexborNode, tag: str) -> str | None:
    """Writes a <sup> or a <sub> so that it does not join the text before it. Returns None for one such as "th"."""
    child = node.first_child
    text = (child.text_content or "") if child is not None and child.next is None else ""
    if _INTEGER.fullmatch(text):
        return raised(text) if tag == "sup" else text.translate(_SUBSCRIPTS)
    if tag == "sup" and _EXPONENT.fullmatch(text):
        return _escape_text(f"^{text}" if len(text) == 1 else f"^({text})")
    return None


def _tags(node: LexborNode, tag: str, absolute: Absolute) -> tuple[str, str]:
    """Returns the opening and closing markup to write for an element. Both are empty if only its content matters."""
    if tag == "a" and (url := _url(node.attrs.get("href"), absolute)):
        return f'<a href="{url}">', "</a>"
    if tag in HEADINGS:  # Markdown can only have a link inside a heading, not around it
        link = next((outer for outer in ancestors(node) if outer.tag == "a"), None)
        start, end = _tags(link, "a", absolute) if link else ("", "")
        return f"<{tag}>{start}", f"{end}</{tag}>"
    if tag in _KEPT_TAGS:
        return f"<{tag}{_numeric_attributes(node, tag)}>", f"</{tag}>"
    if tag in BLOCKS and not _only_wraps(node):
        return "<div>", "</div>"
    return (" ", " ") if tag == "button" else ("", "")


def _layout_wrappers(top: LexborNode) -> set[int]:
    """Returns the ids of the links and table parts that enclose a heading or a code block.

    They are written as plain blocks, because a Markdown link or cell must fit on one line. Such a table only lays out
    the page or numbers the lines of code. A table with header cells holds data, so it stays a table.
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
    """Says whether the element holds only other blocks. Pages nest dozens of those, which must not use up MAX_DEPTH."""
    children = (child for child in node.iter(include_text=True) if not child.is_empty_text_node)
    return all(child.tag in BLOCKS or child.is_comment_node for child in children) and node.first_child is not None


def _url(written: str | None, absolute: Absolute) -> str | None:
    """Returns the link as an escaped absolute URL, or None if it is missing, invalid, a script or inline data."""
    url = None if written is None else absolute(written)
    return escape(url) if url and not url.lower().startswith(_UNSAFE_SCHEMES) else None


def _numeric_attributes(node: LexborNode, tag: str) -> str:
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
    """Returns the class that names a code block's language, such as "language-python", or "".

    Syntax highlighters put it on the inner `<code>`, on the `<pre>`, or on one of the two elements around that.
    """
    parent = pre.parent
    for node in (pre.first_child, pre, parent, parent and parent.parent):
        if node and node.is_element_node and (found := _LANGUAGE.search(node.attrs.get("class") or "")):
            return f"language-{found[1]}"
    return ""
