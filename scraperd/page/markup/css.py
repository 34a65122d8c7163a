"""CSS selectors: checked once, then matched in a page or in one of its elements."""

import re
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

# What lexbor cannot match, or matches slowly, is worked out here, and left on the elements as an attribute.
MARK = "scraperd-mark-"
_SCOPE_MARK = f"{MARK}0"
_AT_SCOPE = f"[{_SCOPE_MARK}]"

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_INERT = rf"""{_STRING}|\\.|\[(?:{_STRING}|[^\]"'])*\]"""
_SCOPE = re.compile(rf"({_INERT})|:scope\b")
_LIST_PARTS = re.compile(rf"{_INERT}|[(),]")
_CONTAINS = re.compile(
    rf"""{_INERT}|:(?:lexbor-)?contains\(\s*(?:(?P<quoted>{_STRING})\s*(?P<any_case>i)?|(?P<bare>[^"'()]+))\s*\)"""
)
_NTH = re.compile(rf"{_INERT}|:nth-(?P<last>last-)?(?P<among>child|of-type)\((?P<formula>[\dn\s+-]+|odd|even)\)")
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|(.))")
_TAG_AT_END = re.compile(r"(?:^|[\s>+~,(])([a-zA-Z][a-zA-Z0-9]*)(?:[.#][\w-]+)*$")
_PREFIXED = re.compile(rf"{_STRING}|\\.|(?<=\w)(?P<bar>\|)(?=[^\W\d])")
_TAG = re.compile(rf"{_INERT}|:nth-[\w-]+\([^()]*\)|(?<![^\s>+~,(])(?P<tag>[^\W\d](?:[\w-]|\\[:.])*)")


class Contains(NamedTuple):
    """`:contains()`, over all the text within an element."""

    mark: str
    tag: str  # only these elements need looking at
    text: str
    any_case: bool

    def elements(self, root: LexborNode) -> Iterator[LexborNode]:
        lacking = set()
        for node in root.css(self.tag):
            if not (node.parent and node.parent.mem_id in lacking):
                text = f" {' '.join(node.text().split())} "
                if self.text in (text.casefold() if self.any_case else text):
                    yield node
                    continue
            lacking.add(node.mem_id)


class Nth(NamedTuple):
    """`:nth-child()` and its kin. lexbor counts each element's siblings anew, which a long table cannot afford."""

    mark: str
    stride: int
    offset: int
    from_last: bool
    of_type: bool

    def elements(self, root: LexborNode) -> Iterator[LexborNode]:
        counts: dict[tuple[int, int], int] = {}
        nodes = root.css("*")
        for node in reversed(nodes) if self.from_last else nodes:
            siblings = (node.parent.mem_id if node.parent else 0, node.tag_id if self.of_type else 0)
            counts[siblings] = place = counts.get(siblings, 0) + 1
            strides, rest = divmod(place - self.offset, self.stride) if self.stride else (0, place - self.offset)
            if strides >= 0 and not rest:
                yield node


class Selector(NamedTuple):
    query: str
    contains: tuple[Contains, ...]
    counted_query: str  # the same, with a mark in place of each of `nths`
    nths: tuple[Nth, ...]

    @property
    def names_scope(self) -> bool:
        return _AT_SCOPE in self.query


def match(query: str, start: LexborNode, *, first: bool) -> list[LexborNode]:
    """The matches among `start` and its descendants, each once, in the page's order."""
    if scoped := _AT_SCOPE in query:
        start.attrs[_SCOPE_MARK] = ""
    found = ([node] if (node := start.css_first(query)) else []) if first else start.css(query)
    if scoped:
        del start.attrs[_SCOPE_MARK]
    return list({each.mem_id: each for each in found}.values()) if "," in query else found


def list_parts(text: str) -> list[str]:
    """The selectors of a list."""
    parts, start, depth = [], 0, 0
    for token in _LIST_PARTS.finditer(text):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] == "," and not depth:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()]


def with_tags_renamed(query: str, rename: Callable[[str], str]) -> str:
    def renamed(found: re.Match[str]) -> str:
        return re.sub("[:.]", r"\\\g<0>", rename(found["tag"].replace("\\", ""))) if found["tag"] else found[0]

    return _TAG.sub(renamed, query)


def compile_selector(text: str) -> Selector:
    """Raises ValueError for a bad one."""
    query = ",".join(f":scope{part}" if part.startswith(">") else part for part in list_parts(text))
    query = _SCOPE.sub(lambda found: found[1] or _AT_SCOPE, query)
    query = _PREFIXED.sub(lambda found: r"\:" if found["bar"] else found[0], query)
    query, contains = _without_contains(query)
    try:
        # CSS closes an open bracket at the end of its input, which would let a selector pass that was cut short.
        for checked in (query, f"{query},a"):
            LexborHTMLParser("").css(checked)
    except SelectolaxError:
        raise ValueError("it is no CSS selector, or not one that is supported") from None
    return Selector(query, contains, *_without_nths(query))


def _mark(*meaning: object) -> str:
    return f"{MARK}{zlib.crc32(repr(meaning).encode()) + 1}"


def _without_contains(query: str) -> tuple[str, tuple[Contains, ...]]:
    tests = []

    def marked(found: re.Match[str]) -> str:
        if not (found["quoted"] or found["bare"]):
            return found[0]
        written = found["quoted"][1:-1] if found["quoted"] else found["bare"].strip()
        text = _ESCAPE.sub(lambda each: each[2] or chr(min(int(each[1], 16), 0x10FFFF)), written)
        text = re.sub(r"\s+", " ", text.casefold() if found["any_case"] else text)
        named = _TAG_AT_END.search(query[: found.start()])
        test = (named[1] if named else "*", text, bool(found["any_case"]))
        tests.append(Contains(_mark(*test), *test))
        return f"[{tests[-1].mark}]"

    return _CONTAINS.sub(marked, query), tuple(tests)


def _without_nths(query: str) -> tuple[str, tuple[Nth, ...]]:
    tests = []

    def marked(found: re.Match[str]) -> str:
        if not found["formula"]:
            return found[0]
        formula = {"odd": "2n+1", "even": "2n"}.get(found["formula"]) or "".join(found["formula"].split())
        times, n, offset = formula.rpartition("n")
        stride = int(f"{times}1" if times in ("", "+", "-") else times) if n else 0
        test = (stride, int(offset or 0), bool(found["last"]), found["among"] == "of-type")
        tests.append(Nth(_mark(*test), *test))
        return f"[{tests[-1].mark}]"

    return _NTH.sub(marked, query), tuple(tests)
