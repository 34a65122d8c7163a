"""An element's text as a person sees it: on one line, or with the lines of a browser's `innerText`."""

import re
from collections.abc import Callable, Iterator

from selectolax.lexbor import LexborNode

BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "dialog", "dir", "div",
    "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header",
    "hgroup", "hr", "html", "legend", "li", "listing", "main", "menu", "nav", "ol", "optgroup", "option", "p",
    "plaintext", "pre", "search", "section", "summary", "table", "ul", "xmp",
})  # fmt: skip
HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
CELLS = frozenset({"td", "th"})
PREFORMATTED = frozenset({"pre", "listing", "plaintext", "xmp"})
_PARTING = BLOCKS | CELLS | {"br", "tr", "title", "text", "textarea", "button"}
_SOURCE = frozenset({"script", "style", "template", "iframe", "noembed", "noframes"})  # they hold code or markup
_UNSHOWN = _SOURCE | {"head", "title", "desc", "datalist", "rp", "textarea", "audio", "video", "annotation"}
TEXT = "-text"  # the tag of a text node
_NEAR = 12
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")

_SPACES = re.compile(r"[\t\n\r ]{2,}|[\t\n\r]")
_DISPLAY_NONE = re.compile(r"(?:^|;)\s*+display\s*+:\s*+none\b", re.IGNORECASE)
_DISPLAY = re.compile(r"(?:^|;)\s*+display\s*+:\s*+(inline|block|flex|grid|list-item)", re.IGNORECASE)
_KEEPS_SPACES = re.compile(r"(?:^|;)\s*+white-space\s*+:\s*+(?:pre|pre-wrap|break-spaces)(?![\w-])", re.IGNORECASE)


def walk(top: LexborNode, skips: Callable[[LexborNode, str], bool]) -> Iterator[tuple[LexborNode, str, bool]]:
    """(node, tag, whether it opens) for all that is within `top`. A text opens and never closes.

    An element that `skips` names gives nothing, and nor does its content. No nesting is too deep.
    """
    around: list[tuple[LexborNode, str]] = []
    node = top.first_child
    while node is not None or around:
        if node is None:
            node, tag = around.pop()
            yield node, tag, False
        elif (tag := node.tag or "") == TEXT:
            yield node, tag, True
        elif node.is_element_node and not skips(node, tag):
            yield node, tag, True
            around.append((node, tag))
            node = node.first_child
            continue
        node = node.next


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    """The nearest few only, so that asking for every node of a deep page stays cheap."""
    for _ in range(_NEAR):
        if (parent := node.parent) is None or not parent.is_element_node:
            return
        yield (node := parent)


def is_unseen(node: LexborNode, tag: str) -> bool:
    """Whether a browser shows no text of this element, as far as one can tell without the style sheets."""
    if tag in _UNSHOWN:
        return True
    attributes = node.attributes
    if "hidden" in attributes and attributes["hidden"] != "until-found":
        return True
    if tag == "dialog" and "open" not in attributes:
        return True
    style = attributes.get("style")
    return bool(style and _DISPLAY_NONE.search(style))


def one_line(node: LexborNode) -> str:
    """Blocks, cells and line breaks part words, and each run of white space is one space."""
    child = node.first_child
    if child is None:
        return " ".join(_own_text(node).split())
    if child.next is None and (text := child.text_content) is not None:
        return " ".join(text.split())
    pieces = []
    for inner, tag, _ in walk(node, _is_source):
        if tag == TEXT:
            pieces.append(inner.text_content or "")
        elif tag in _PARTING:
            pieces.append(" ")
    return " ".join("".join(pieces).split())


def shown_line(node: LexborNode) -> str:
    """`one_line` for figures: without hidden parts such as a sort key, and with raised digits raised, as in $12⁹⁹."""
    pieces = [""]
    is_raised = False
    for inner, tag, opens in walk(node, is_unseen):
        if tag == TEXT:
            text = inner.text_content or ""
            follows_digit = is_raised and pieces[-1][-1:].isdecimal()
            pieces.append(text.translate(_RAISED) if follows_digit and text.strip().isdecimal() else text)
        elif tag == "sup":
            is_raised = opens
        elif tag in _PARTING:
            pieces.append(" ")
    return " ".join("".join(pieces).split()) or one_line(node)


def _is_source(node: LexborNode, tag: str) -> bool:
    if tag in ("title", "desc"):
        return node.parent is not None and node.parent.tag == "svg"  # an icon's tooltip
    return tag in _SOURCE


def _own_text(node: LexborNode) -> str:
    """Of a node with no children. A template keeps its content apart from the tree."""
    if node.tag == "template":
        return (node.html or "").partition(">")[2].removesuffix("</template>")
    return node.text_content or ""


def inner_text(node: LexborNode) -> str:
    """Paragraphs stand apart, `<pre>` is as it is, tabs part cells, and what is hidden within `node` is left out."""
    if node.first_child is None:
        return _own_text(node).strip()
    if node.tag in _SOURCE or node.tag == "textarea":
        return node.text()
    lines = _Lines()
    # The outermost open element that keeps its spaces.
    verbatim = next((outer for outer in (node, *ancestors(node)) if _keeps_spaces(outer.tag, _style(outer))), None)
    cells_before = [False]  # for each open table, whether its row has had a cell
    for inner, tag, opens in walk(node, is_unseen):
        if tag == TEXT:
            (lines.add_words if verbatim is None else lines.add_verbatim)(inner.text_content or "")
            continue
        style = _style(inner)
        if inner is verbatim:
            verbatim = None
        elif opens and verbatim is None and _keeps_spaces(tag, style):
            verbatim = inner
        if _is_block(tag, style):
            lines.ask_for_breaks(2 if tag == "p" else 1)
        if tag == "table" and opens:
            cells_before.append(False)
        elif tag == "table":
            cells_before.pop()
        elif tag == "tr":
            lines.ask_for_breaks(1)
            cells_before[-1] = False
        elif tag in CELLS and opens:
            if cells_before[-1]:
                lines.add_separator("\t")
            cells_before[-1] = True
        elif tag == "br" and opens:
            lines.add_separator("\n")
    return "".join(lines.pieces)


def _style(node: LexborNode) -> str | None:
    return node.attributes.get("style")


def _is_block(tag: str, style: str | None) -> bool:
    if style and (display := _DISPLAY.search(style)):
        return display[1].lower() != "inline"
    return tag in BLOCKS or tag == "text"  # a label in an SVG


def _keeps_spaces(tag: str | None, style: str | None) -> bool:
    return tag in PREFORMATTED or bool(style and _KEEPS_SPACES.search(style))


class _Lines:
    """Text being written. A space or a line break is owed until more text follows it."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._breaks = 0
        self._gap: str | None = None  # None at the start of a line or a cell, where a space counts for nothing

    def ask_for_breaks(self, count: int) -> None:
        self._breaks = max(self._breaks, count)
        self._gap = None

    def add_separator(self, separator: str) -> None:
        self._gap = None
        self.add_verbatim(separator)
        self._gap = None

    def add_words(self, text: str) -> None:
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
