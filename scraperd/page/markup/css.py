"""This module compiles CSS selectors and matches them with lexbor.

lexbor lacks `:scope` and a `:contains()` that looks at all of an element's text, and it is slow at `:nth-child()`.
Those tests are evaluated here instead. The elements that pass one get a temporary attribute, called a mark, and the
selector is rewritten to test for that attribute.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

# The name of every mark attribute starts with this prefix.
MARK = "scraperd-mark-"
_SCOPE_MARK = f"{MARK}0"
_AT_SCOPE = f"[{_SCOPE_MARK}]"

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_LITERAL = rf"""{_STRING}|\\.|\[(?:{_STRING}|[^\]"'])*\]"""
_SCOPE = re.compile(rf"({_LITERAL})|:scope\b")
_LIST_PARTS = re.compile(rf"{_LITERAL}|[(),]")
_CONTAINS = re.compile(
    rf"""{_LITERAL}|:(?:lexbor-)?contains\(\s*(?:(?P<quoted>{_STRING})\s*(?P<any_case>i)?|(?P<bare>[^"'()]+))\s*\)"""
)
_NTH = re.compile(rf"{_LITERAL}|:nth-(?P<last>last-)?(?P<among>child|of-type)\((?P<formula>[\dn\s+-]+|odd|even)\)")
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|(.))")
_TAG_AT_END = re.compile(r"(?:^|[\s>+~,(])([a-zA-Z][a-zA-Z0-9]*)(?:[.#][\w-]+)*$")
_PREFIXED = re.compile(rf"{_STRING}|\\.|(?<=\w)(?P<bar>\|)(?=[^\W\d])")
_TAG = re.compile(rf"{_LITERAL}|:nth-[\w-]+\([^()]*\)|(?<![^\s>+~,(])(?P<tag>[^\W\d](?:[\w-]|\\[:.])*)")


class Contains(NamedTuple):
    """A `:contains()` test, which searches all the text inside an element."""

    mark: str
    tag: str  # only these elements need looking at
    text: str
    any_case: bool

    def elements(self, root: LexborNode) -> Iterator[LexborNode]:
        """Yields the elements that pass the test. An element whose parent lacks the text is skipped unread."""
        lacking = set()
        for node in root.css(self.tag):
            if not (node.parent and node.parent.mem_id in lacking):
                text = f" {' '.join(node.text().split())} "
                if self.text in (text.casefold() if self.any_case else text):
                    yield node
                    continue
            lacking.add(node.mem_id)


class Nth(NamedTuple):
    """An `:nth-child()` test, or one of its variants such as `:nth-last-of-type()`.

    lexbor counts the siblings again for each element, which takes quadratic time on a long table.
    """

    mark: str
    stride: int
    offset: int
    from_last: bool
    of_type: bool

    def elements(self, root: LexborNode) -> Iterator[LexborNode]:
        """Yields the elements that pass the test, in a single pass over the tree."""
        counts: dict[tuple[int, int], int] = {}
        nodes = root.css("*")
        for node in reversed(nodes) if self.from_last else nodes:
            siblings = (node.parent.mem_id if node.parent else 0, node.tag_id if self.of_type else 0)
            counts[siblings] = place = counts.get(siblings, 0) + 1
            strides, rest = divmod(place - self.offset, self.stride) if self.stride else (0, place - self.offset)
            if strides >= 0 and not rest:
                yield node


class Selector(NamedTuple):
    """A compiled CSS selector: the query for lexbor, and the tests whose marks the query relies on."""

    query: str
    contains: tuple[Contains, ...]
    query_with_nth_marks: str  # used in place of `query` on a page with many siblings
    nths: tuple[Nth, ...]

    @property
    def uses_scope(self) -> bool:
        return _AT_SCOPE in self.query


def match(query: str, start: LexborNode, *, first: bool) -> list[LexborNode]:
    """Returns the distinct matches among `start` and its descendants, in document order."""
    if scoped := _AT_SCOPE in query:
        start.attrs[_SCOPE_MARK] = ""
    found = ([node] if (node := start.css_first(query)) else []) if first else start.css(query)
    if scoped:
        del start.attrs[_SCOPE_MARK]
    return list({each.mem_id: each for each in found}.values()) if "," in query else found


def split_selector_list(text: str) -> list[str]:
    """Splits a selector list at the commas that are outside strings, brackets and parentheses."""
    parts, start, depth = [], 0, 0
    for token in _LIST_PARTS.finditer(text):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] == "," and not depth:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()]


def rename_tags(query: str, rename: Callable[[str], str]) -> str:
    """Returns the query with each tag name replaced by `rename(name)`."""

    def renamed(found: re.Match[str]) -> str:
        return re.sub("[:.]", r"\\\g<0>", rename(found["tag"].replace("\\", ""))) if found["tag"] else found[0]

    return _TAG.sub(renamed, query)


def compile_selector(text: str) -> Selector:
    """Compiles a selector or a selector list. Raises ValueError if it is invalid or unsupported."""
    query = ",".join(f":scope{part}" if part.startswith(">") else part for part in split_selector_list(text))
    query = _SCOPE.sub(lambda found: found[1] or _AT_SCOPE, query)
    query = _PREFIXED.sub(lambda found: r"\:" if found["bar"] else found[0], query)
    query, contains = _replace_contains(query)
    try:
        # CSS closes an open bracket at the end of its input, which would let a selector pass that was cut short.
        for checked in (query, f"{query},a"):
            LexborHTMLParser("").css(checked)
    except SelectolaxError:
        raise ValueError("it is no CSS selector, or not one that is supported") from None
    return Selector(query, contains, *_replace_nths(query))


def _mark_name(*meaning: object) -> str:
    """Returns the attribute name for a test. Equal tests get the same name, so they are evaluated once for a page."""
    return f"{MARK}{zlib.crc32(repr(meaning).encode()) + 1}"


def _replace_contains(query: str) -> tuple[str, tuple[Contains, ...]]:
    """Replaces each `:contains()` in the query with a test for its mark. Returns the new query and the tests."""
    tests = []

    def marked(found: re.Match[str]) -> str:
        if not (found["quoted"] or found["bare"]):
            return found[0]
        written = found["quoted"][1:-1] if found["quoted"] else found["bare"].strip()
        text = _ESCAPE.sub(lambda each: each[2] or chr(min(int(each[1], 16), 0x10FFFF)), written)
        text = re.sub(r"\s+", " ", text.casefold() if found["any_case"] else text)
        named = _TAG_AT_END.search(query[: found.start()])
        test = (named[1] if named else "*", text, bool(found["any_case"]))
        tests.append(Contains(_mark_name(*test), *test))
        return f"[{tests[-1].mark}]"

    return _CONTAINS.sub(marked, query), tuple(tests)


def _replace_nths(query: str) -> tuple[str, tuple[Nth, ...]]:
    """Replaces each `:nth-*()` in the query with a test for its mark. Returns the new query and the tests."""
    tests = []

    def marked(found: re.Match[str]) -> str:
        if not found["formula"]:
            return found[0]
        formula = {"odd": "2n+1", "even": "2n"}.get(found["formula"]) or "".join(found["formula"].split())
        times, n, offset = formula.rpartition("n")
        stride = int(f"{times}1" if times in ("", "+", "-") else times) if n else 0
        test = (stride, int(offset or 0), bool(found["last"]), found["among"] == "of-type")
        tests.append(Nth(_mark_name(*test), *test))
        return f"[{tests[-1].mark}]"

    return _NTH.sub(marked, query), tuple(tests)
