"""Matches a path and query against the Allow and Disallow rules of a group (RFC 9309, section 2.2)."""

import re
from collections.abc import Iterable
from time import thread_time
from typing import NamedTuple

MAX_MATCH_SECONDS = 0.25  # of CPU, for one URL

_UNRESERVED = re.compile(rb"[\w.~-]")
_ESCAPE_OR_RAW_BYTE = re.compile(rb"%[0-9A-Fa-f]{2}|[^!-~]")
# These mean the same escaped or not. A rule can name a URL's * or $ only by its escape.
_EITHER_WAY = re.compile(rb"""["$'*<>\\^`{|}]""")
_RULES_PER_LOOK_AT_CLOCK = 64


class _Rule(NamedTuple):
    """The greatest of those that match decides."""

    length: int
    allows: bool
    pieces: tuple[bytes, ...]  # what follows each *
    to_the_end: bool
    has_query: bool

    def matches(self, target: bytes, at: int) -> bool:
        """The first place at which a piece fits is always the best, so nothing is tried twice."""
        for piece in self.pieces:
            if (found := target.find(piece, at)) < 0:
                return False
            at = found + len(piece)
        if not self.to_the_end:
            return True
        return target.endswith(self.pieces[-1]) if self.pieces else at == len(target)


class Paths:
    def __init__(self, rules: Iterable[tuple[bool, bytes]]) -> None:
        """Each rule is whether it allows, and its pattern."""
        self._by_start: dict[bytes, list[_Rule]] = {}
        for allows, written in dict.fromkeys(rules):
            if pattern := _normal(written):
                spelt = _with_query_escaped(re.sub(rb"\*+", b"*", pattern.removesuffix(b"$")))
                start, *pieces = map(_literal, spelt.split(b"*"))
                rule = _Rule(len(pattern), allows, tuple(pieces), pattern.endswith(b"$"), b"?" in pattern)
                self._by_start.setdefault(start, []).append(rule)
        self._start_lengths = sorted(set(map(len, self._by_start)))

    def allow(self, target: str) -> bool:
        """Rules that are built to take for ever forbid the URL, since it is not known to be allowed."""
        if target == "/robots.txt":
            return True
        plain = _literal(_normal(target.encode()))
        escaped = _with_query_escaped(plain)
        candidates = [
            (rule, length)
            for length in self._start_lengths
            if length <= len(escaped)
            for rule in self._by_start.get(escaped[:length], ())
        ]
        best = 0, True
        give_up = thread_time() + MAX_MATCH_SECONDS if len(candidates) >= _RULES_PER_LOOK_AT_CLOCK else 0.0
        for count, (rule, at) in enumerate(candidates, 1):
            if rule[:2] > best and rule.matches(escaped if rule.has_query else plain, at):
                best = rule[:2]
            if count % _RULES_PER_LOOK_AT_CLOCK == 0 and thread_time() > give_up:
                return False
        return best[1]


def _normal(path: bytes) -> bytes:
    """Escapes of unreserved characters are undone. The others stay, since %3F is no question mark."""

    def spelling(found: re.Match[bytes]) -> bytes:
        byte = int(found[0][1:], 16) if len(found[0]) > 1 else ord(found[0])
        return bytes([byte]) if _UNRESERVED.match(bytes([byte])) else b"%%%02X" % byte

    return _ESCAPE_OR_RAW_BYTE.sub(spelling, path)


def _literal(path: bytes) -> bytes:
    return _EITHER_WAY.sub(lambda found: b"%%%02X" % ord(found[0]), path)


def _with_query_escaped(path: bytes) -> bytes:
    """In a query, `https://` and `https%3A%2F%2F` are the same."""
    before, mark, query = path.partition(b"?")
    return before + mark + query.replace(b":", b"%3A").replace(b"/", b"%2F")
