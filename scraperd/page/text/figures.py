"""This module extracts an element's text for reading numbers and dates from it, and for the cells of a table.

Pages lay out figures with markup that plain text loses: cents are raised, an old price is struck out, and two figures
stand in elements that touch. The text from here keeps each figure whole and apart from the next.
"""

import re

from selectolax.lexbor import LexborNode

from scraperd.page.text.visible import (
    STRUCK_OUT,
    TEXT,
    WORD_SEPARATORS,
    is_block,
    is_hidden,
    one_line,
    raised,
    style_in,
    walk,
)

# This noncharacter stands between digits of different inline elements. A space follows it if the page has one there.
BOUNDARY = "\ufdd0"

_WITHIN_WORDS = ("mark", "wbr")  # these may start in the middle of a figure
_CENTS_CLASS = re.compile(r"cents?(?![a-z])|centav|centim|decimal|fraction|penn(?:y|ies)|pence|minor", re.IGNORECASE)
_OLD_PRICE_CLASS = re.compile(
    r"line-through|strike|crossed|compare[-_]*(?:at|price)|(?:(?<![bcghs])old|was|original|previous)[-_]*price"
    r"|price[-_]*(?:old|was|original|previous|compare(?![a-z]))|(?<!\S)(?:old|was)(?!\S)",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")
_LAST_WHOLE_NUMBER = re.compile(r"(?<![\d.,])(\d+|\d{1,3}(?:([.,])\d{3})+)\s*([.,]?)$")
_FOOTNOTE_OR_EXPONENT = re.compile(r"\s*[\[(]?[-+−–]?\d{1,3}[\])]?\s*")
_RAISED_NUMERATOR = re.compile(r"([⁰¹²³⁴-⁹]+)[/⁄](?=\d)")
_LOWERED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
_PERCENTAGE = re.compile(r"\d[\d.,]{0,8} ?%")
_WORD = re.compile(r"[^\W\d_]{4}|[\u3400-\u9fff]{2}")  # longer than the name of a currency
_NEARBY = 40


def cell_text(node: LexborNode) -> str:
    """Returns the element's visible text on one line, with a space between figures of different elements."""
    if (child := node.first_child) is None or (child.next is None and child.is_text_node):
        return one_line(node)
    return " ".join(_FigureText(node, for_reading=False).text.replace(BOUNDARY, " ").split()) or one_line(node)


def figure_text(node: LexborNode) -> str:
    """Returns the text in which to look for the element's number or date.

    It has no hidden parts, such as a table's sort keys, and no figure that is struck out, unless there is nothing else.
    A line break separates blocks, and `BOUNDARY` the digits of inline elements.
    """
    if (child := node.first_child) is None or (child.next is None and child.is_text_node):
        return one_line(node)
    found = _FigureText(node, for_reading=True)
    text = found.text
    if found.struck:
        if (inserted := node.css_first("ins")) and _DIGIT.search(new := _FigureText(inserted, for_reading=True).text):
            return new
        if "%" not in found.struck[0].text():
            text = _PERCENTAGE.sub("", text)  # the discount
        if not _DIGIT.search(text) and not _WORD.search(found.after_struck):  # "Free" or "Sold out" would replace it
            return _FigureText(found.struck[0], for_reading=True).text or cell_text(found.struck[0])
        return text
    return text if _DIGIT.search(text) else text.translate(_LOWERED) or one_line(node)


class _FigureText:
    """Walks an element, and joins its texts. `for_reading` leaves out struck figures, and raises footnote marks."""

    def __init__(self, top: LexborNode, *, for_reading: bool) -> None:
        self.struck: list[LexborNode] = []
        self._for_reading = for_reading
        self._pieces = [""]
        self._struck_at = 0  # the number of pieces before the last struck figure
        self._gap = ""  # the white space since the last text, with a line break for a block
        self._has_boundary = False  # whether an element has begun or ended since the last text
        for node, tag, _ in walk(top, self._skips):
            if tag == TEXT:
                self._add(node)
            elif tag in WORD_SEPARATORS or is_block(tag, style_in(node.attributes)):
                self._gap = "\n"
            elif tag not in _WITHIN_WORDS:
                self._has_boundary = True

    @property
    def text(self) -> str:
        text = "".join(self._pieces).strip()
        if not text.isascii():
            text = _RAISED_NUMERATOR.sub(lambda found: f" {found[1].translate(_LOWERED)}⁄", text).lstrip()
        return text

    @property
    def after_struck(self) -> str:
        return "".join(self._pieces[self._struck_at :])

    def _skips(self, node: LexborNode, tag: str) -> bool:
        if is_hidden(node, tag):
            return True
        if self._for_reading and is_struck_out(node, tag) and _DIGIT.search(node.text()):
            self.struck.append(node)
            self._gap, self._struck_at = "\n", len(self._pieces)
            return True
        return False

    def _add(self, node: LexborNode) -> None:
        written = node.text_content or ""
        text = written.lstrip()
        if self._gap != "\n":
            self._gap += written[: len(written) - len(text)].replace("\n", " ")
        if text:
            words = " ".join(text.split())
            self._pieces.append(self._joined(words, node.parent))
            self._gap, self._has_boundary = text[len(text.rstrip()) :].replace("\n", " "), False

    def _joined(self, words: str, parent: LexborNode | None) -> str:
        """Returns the words with what must stand between them and the text so far."""
        last, gap = self._pieces[-1][-1:], self._gap if self._gap == "\n" else " " * bool(self._gap)
        if not (parent and (self._has_boundary or gap == "\n")):
            return gap + words
        is_raised = parent.tag == "sup" or (parent.parent is not None and parent.parent.tag == "sup")
        if words[:2].isdecimal() and not words[2:3].isdecimal() and (mark := self._cents_mark(parent, is_raised)):
            return mark.strip() + words
        follows_digit = last.isdecimal() and (not gap or len(words) == 2)
        if is_raised and (follows_digit or self._for_reading) and _FOOTNOTE_OR_EXPONENT.fullmatch(words):
            return gap + raised(words)
        if gap == "\n":
            return gap + words
        if last.isdecimal() and words[0].isdecimal():
            groups_thousands = self._gap in ("\xa0", "\u2009", "\u202f") and re.match(r"\d{3}(?!\d)", words)
            return gap + words if groups_thousands else BOUNDARY + gap + words
        return (" " if self._for_reading and last.islower() and words[0].isupper() else gap) + words

    def _cents_mark(self, parent: LexborNode, is_raised: bool) -> str | None:
        """Returns the decimal mark to write before two digits that are cents, or None if they are not.

        It is a space if the text so far ends with the mark already.
        """
        whole = _LAST_WHOLE_NUMBER.search("".join(self._pieces[-4:])[-_NEARBY:])
        if not whole or not (_CENTS_CLASS.search(parent.attrs.sget("class")) or (is_raised and whole[3])):
            return None
        return " " if whole[3] else "," if whole[2] == "." else "."


def is_struck_out(node: LexborNode, tag: str) -> bool:
    """Says whether the element is struck out, going by its tag, its inline style, or a class for old prices."""
    if tag in STRUCK_OUT:
        return True
    attributes = node.attributes
    if "line-through" in (style_in(attributes) or "") or attributes.get("data-a-strike"):
        return True
    return bool(_OLD_PRICE_CLASS.search(attributes.get("class") or ""))
