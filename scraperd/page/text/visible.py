"""This module extracts an element's text as a person sees it, on one line or laid out like a browser's `innerText`."""

import re
from collections.abc import Callable, Iterator, Mapping

from selectolax.lexbor import LexborNode

from scraperd.page.rendered import COMPUTED_STYLE
from scraperd.page.text.notation import formula_or_line_number

BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "dialog", "dir", "div",
    "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header",
    "hgroup", "hr", "html", "legend", "li", "listing", "main", "menu", "nav", "ol", "optgroup", "option", "p",
    "plaintext", "pre", "search", "section", "summary", "table", "ul", "xmp",
})  # fmt: skip
HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
CELLS = frozenset({"td", "th"})
PREFORMATTED = frozenset({"pre", "listing", "plaintext", "xmp"})
WORD_SEPARATORS = BLOCKS | CELLS | {"br", "tr", "title", "text", "textarea", "button"}
STRUCK_OUT = frozenset({"del", "s", "strike"})
_FIGURE_SEPARATORS = STRUCK_OUT | {"sup"}
# Elements that hold code or markup.
_SOURCE = frozenset({"script", "style", "template", "iframe", "noembed", "noframes"})
_NEVER_DISPLAYED = _SOURCE | {"head", "title", "desc", "datalist", "rp", "textarea", "audio", "video", "annotation"}
TEXT = "-text"  # the tag of a text node
_MAX_ANCESTORS = 12
_SUPERSCRIPTS = str.maketrans("0123456789+-−–", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")
_EXPONENT = re.compile(r"[-+−–]?\d+\s*")

_SPACES = re.compile(r"[\t\n\r ]{2,}|[\t\n\r]")
_HIDING_STYLE = re.compile(r"(?:^|;)\s*+(?:display\s*+:\s*+none|(visibility)\s*+:\s*+(?:hidden|collapse))\b", re.I)
_VISIBLE_AGAIN = '[style*="visibility:visible" i], [style*="visibility: visible" i]'
_DISPLAY = re.compile(r"(?:^|;)\s*+display\s*+:\s*+(inline|block|flex|grid|list-item)", re.IGNORECASE)
_KEEPS_SPACES = re.compile(r"(?:^|;)\s*+white-space\s*+:\s*+(?:pre|pre-wrap|break-spaces)(?![\w-])", re.IGNORECASE)


def walk(top: LexborNode, skips: Callable[[LexborNode, str], bool]) -> Iterator[tuple[LexborNode, str, bool]]:
    """Yields (node, tag, opens) for everything inside `top`, in document order.

    An element is yielded twice, when it opens and when it closes, and a text node once. An element for which `skips`
    returns True is left out with its content. The walk does not recurse, so it handles any depth.
    """
    open_elements: list[tuple[LexborNode, str]] = []
    node = top.first_child
    while node is not None or open_elements:
        if node is None:
            node, tag = open_elements.pop()
            yield node, tag, False
        elif (tag := node.tag or "") == TEXT:
            yield node, tag, True
        elif node.is_element_node and not skips(node, tag):
            yield node, tag, True
            open_elements.append((node, tag))
            node = node.first_child
            continue
        node = node.next


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    """Yields the node's nearest ancestors. The number is limited, so that calling it for every node stays cheap."""
    for _ in range(_MAX_ANCESTORS):
        if (parent := node.parent) is None or not parent.is_element_node:
            return
        yield (node := parent)


def is_hidden(node: LexborNode, tag: str, attributes: dict[str, str | None] | None = None) -> bool:
    """Says whether a browser would hide the element, judging by style sheets only if the page was rendered.

    A caller that has read the element's attributes may pass them, which saves reading them again.
    """
    if tag in _NEVER_DISPLAYED:
        return True
    if attributes is None:
        attributes = node.attributes
    if computed := attributes.get(COMPUTED_STYLE):
        return bool(_HIDING_STYLE.match(computed))
    if "hidden" in attributes and attributes["hidden"] != "until-found":
        return True
    if tag == "dialog" and "open" not in attributes:
        return True
    style = attributes.get("style")
    if not (hiding := style and _HIDING_STYLE.search(style)):
        return False
    return not (hiding[1] and node.css_first(_VISIBLE_AGAIN))


def takes_no_space(node: LexborNode, tag: str) -> bool:
    """Says whether the element is hidden and leaves no gap, unlike one with `visibility: hidden`."""
    styles = _HIDING_STYLE.findall(style_in(node.attributes) or "")
    return is_hidden(node, tag) and not (styles and all(styles) and "hidden" not in node.attrs)


def one_line(node: LexborNode) -> str:
    """Returns the element's text on one line, with single spaces. Blocks, cells and line breaks separate words."""
    child = node.first_child
    if child is None:
        return " ".join(_own_text(node).split())
    if child.next is None and (text := child.text_content) is not None:
        return " ".join(text.split())
    pieces, separator = [""], None
    for inner, tag, _ in walk(node, _is_source):
        if tag == TEXT:
            text = inner.text_content or ""
            pieces.append(_kept_apart(pieces[-1], text, separator) if separator else text)
            separator = None
        elif tag in WORD_SEPARATORS:
            pieces.append(" ")
        elif tag in _FIGURE_SEPARATORS:
            separator = tag
    return " ".join("".join(pieces).split())


def raised(text: str) -> str:
    """Returns the text with its digits and signs as superscripts."""
    return text.translate(_SUPERSCRIPTS)


def _kept_apart(before: str, text: str, tag: str) -> str:
    """Returns a text that follows the start or end of a raised or struck-out element, so that no two figures join.

    The exponent of 10<sup>6</sup> becomes a superscript, and a space separates an old price from the new one.
    """
    if not before[-1:].isdecimal():
        return text
    if tag == "sup" and _EXPONENT.fullmatch(text):
        return raised(text)
    return f" {text}" if text[:1].isdecimal() else text


def _is_source(node: LexborNode, tag: str) -> bool:
    """Says whether the element holds code, markup or a tooltip, and so is no part of its parent's text."""
    if tag in ("title", "desc"):
        return node.parent is not None and node.parent.tag == "svg"  # an icon's tooltip
    return tag in _SOURCE


def _own_text(node: LexborNode) -> str:
    """Returns the text of a node without children. That includes a <template>, whose content is outside the tree."""
    if node.tag == "template":
        return (node.html or "").partition(">")[2].removesuffix("</template>")
    return node.text_content or ""


def inner_text(node: LexborNode) -> str:
    """Returns the element's text with its layout, like a browser's `innerText`.

    Blank lines separate paragraphs, tabs separate cells, `<pre>` keeps its spacing, and hidden descendants and
    line numbers are left out.
    """
    if node.first_child is None:
        return _own_text(node).strip()
    if node.tag in _SOURCE or node.tag == "textarea":
        return node.text()
    builder = _TextBuilder()
    # The outermost open element that keeps its spaces.
    verbatim = next(
        (outer for outer in (node, *ancestors(node)) if _keeps_spaces(outer.tag, style_in(outer.attributes))), None
    )
    cells_before = [False]  # for each open table, whether its row has had a cell
    styles: list[str | None] = []  # of the open elements
    text, separator = "", None

    def skips(inner: LexborNode, tag: str) -> bool:
        attributes = inner.attributes
        if (notation := formula_or_line_number(inner, tag, attributes.get("class"))) is not None:
            builder.add_words(notation)
        elif not is_hidden(inner, tag, attributes):
            styles.append(style_in(attributes))
            return False
        return True

    for inner, tag, opens in walk(node, skips):
        if tag == TEXT:
            written = inner.text_content or ""
            text, separator = _kept_apart(text, written, separator) if separator else written, None
            (builder.add_words if verbatim is None else builder.add_verbatim)(text)
            continue
        style = styles[-1] if opens else styles.pop()
        if inner is verbatim:
            verbatim = None
        elif opens and verbatim is None and _keeps_spaces(tag, style):
            verbatim = inner
        if is_block(tag, style):
            builder.require_breaks(2 if tag == "p" else 1)
        elif tag in _FIGURE_SEPARATORS:
            separator = tag
        if tag == "table" and opens:
            cells_before.append(False)
        elif tag == "table":
            cells_before.pop()
        elif tag == "tr":
            builder.require_breaks(1)
            cells_before[-1] = False
        elif tag in CELLS and opens:
            if cells_before[-1]:
                builder.add_separator("\t")
            cells_before[-1] = True
        elif tag == "br" and opens:
            builder.add_separator("\n")
    return "".join(builder.pieces)


def style_in(attributes: Mapping[str, str | None]) -> str | None:
    """Returns an element's inline style. In a rendered page, what the style sheets make of it comes first."""
    style = attributes.get("style")
    return f"{computed};{style or ''}" if (computed := attributes.get(COMPUTED_STYLE)) else style


def is_block(tag: str, style: str | None) -> bool:
    """Says whether an element with this tag and inline style stands on lines of its own."""
    if style and (display := _DISPLAY.search(style)):
        return display[1].lower() != "inline"
    return tag in BLOCKS or tag == "text"  # a label in an SVG


def _keeps_spaces(tag: str | None, style: str | None) -> bool:
    return tag in PREFORMATTED or bool(style and _KEEPS_SPACES.search(style))


class _TextBuilder:
    """The output of `inner_text`. It holds back spaces and line breaks until more text follows, so none trail."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._breaks = 0
        # The space to write before the next text. It is None at the start of a line or a cell, where spaces are
        # dropped.
        self._gap: str | None = None

    def require_breaks(self, count: int) -> None:
        """Makes sure that at least this many line breaks come before the next text."""
        self._breaks = max(self._breaks, count)
        self._gap = None

    def add_separator(self, separator: str) -> None:
        self._gap = None
        self.add_verbatim(separator)
        self._gap = None

    def add_words(self, text: str) -> None:
        """Adds ordinary text, collapsing its white space."""
        if "  " in text or not text.isprintable():
            text = _SPACES.sub(" ", text)
        if text.startswith(" ") and self._gap is not None:
            self._gap = " "
        if words := text.strip(" "):
            self.add_verbatim(words)
            self._gap = " " if text.endswith(" ") else ""

    def add_verbatim(self, text: str) -> None:
        if self._breaks and self.pieces:
            self.pieces.append("\n" * self._breaks)
        self.pieces.append(self._gap + text if self._gap else text)
        self._breaks = 0
        self._gap = None if text.endswith("\n") else ""
