"""Reads a robots.txt (RFC 9309), and chooses the groups that apply to a user agent."""

import re
from functools import lru_cache
from typing import NamedTuple

from scraperd.engine.robots.paths import Paths
from scraperd.model.limits import MAX_CRAWL_DELAY, MAX_ROBOTS_BYTES
from scraperd.model.urls import Url

_BOM = re.compile(rb"\xef(?:\xbb\xbf?)?")  # or a part of one
_RECORD = re.compile(
    rb"\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>dis?sall?[oa]w|diasllow)"
    rb"|(?P<delay>crawl[- ]?delay)|(?P<sitemap>site-?maps?))(?:\s*:|\s)",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"[\w-]+", re.ASCII)
_ROBOT = re.compile(
    r"compatible; *(?!msie|konqueror)([\w-]+)|(?<![\w./-])([\w-]*(?:bot|crawler|spider)[\w-]*)(?![\w.@-])"
)
_SECONDS = re.compile(rb"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_BYTES_PER_RULE = 300  # as Paths holds it
_BYTES_PER_WILDCARD = 50
_MAX_AGENTS = 4


class _Group(NamedTuple):
    agents: set[str]
    rules: list[tuple[bool, bytes]]
    delays: list[float]


class _Verdicts(NamedTuple):
    paths: Paths | None
    delay: float


_UNRESTRICTED = _Verdicts(None, 0.0)


@lru_cache(64)
def product_token(user_agent: str) -> str:
    """The crawler's name in lower case: the first word, or the robot's where the text poses as a browser's."""
    text = user_agent.lower()
    if text.startswith("mozilla/") and (robot := _ROBOT.search(text)):
        return robot[1] or robot[2]
    first = _TOKEN.search(text)
    return first[0] if first else "*"


class Rules:
    __slots__ = ("_by_agent", "_groups", "sitemaps", "size")

    def __init__(self, body: bytes) -> None:
        self.sitemaps: list[str] = []
        self._groups: list[_Group] = []
        self._by_agent: dict[str, _Verdicts] = {}
        self.size = 300  # roughly the bytes held, once the rules have been used
        if body:
            self._read(body)

    def allows(self, url: Url, user_agent: str) -> bool:
        paths = self._verdicts(user_agent).paths
        return paths is None or paths.allow(url.target)

    def crawl_delay(self, user_agent: str) -> float:
        return self._verdicts(user_agent).delay

    def _read(self, body: bytes) -> None:
        if len(body) >= MAX_ROBOTS_BYTES:  # half of a rule would say something else
            body = body[: max(body.rfind(end, 0, MAX_ROBOTS_BYTES) for end in (b"\n", b"\r")) + 1]
        if body.startswith((b"\xff\xfe", b"\xfe\xff")):
            body = body.decode("utf-16", "replace").encode()
        group = None
        for line in body[bom.end() if (bom := _BOM.match(body)) else 0 :].splitlines():
            if not (record := _RECORD.match(line)):
                continue
            kind, value = record.lastgroup, line[record.end() :].partition(b"#")[0].strip()
            self.size += 100 + len(value)
            if kind == "sitemap":
                self.sitemaps += [value.decode(errors="replace")] if value else []
            elif kind == "agent":
                if group is None or group.rules or group.delays:
                    self._groups.append(group := _Group(set(), [], []))
                    self.size += 400
                group.agents.add(_agent(value))
            elif group and kind == "delay":
                group.delays.append(float(seconds[0]) if (seconds := _SECONDS.match(value)) else 0.0)
            elif group:
                group.rules.append((kind == "allow", value))
                self.size += _BYTES_PER_RULE + _BYTES_PER_WILDCARD * value.count(b"*") + 2 * len(value)

    def _verdicts(self, user_agent: str) -> _Verdicts:
        if not self._groups:
            return _UNRESTRICTED
        if (verdicts := self._by_agent.get(user_agent)) is None:
            groups = self._groups_of(product_token(user_agent)) or self._groups_of("*")
            rules = [rule for group in groups for rule in group.rules]
            delay = max((delay for group in groups for delay in group.delays), default=0.0)
            paths = Paths(rules) if rules else None
            if len(self._by_agent) >= _MAX_AGENTS:
                self._by_agent.clear()
            verdicts = self._by_agent[user_agent] = _Verdicts(paths, min(delay, MAX_CRAWL_DELAY))
        return verdicts

    def _groups_of(self, token: str) -> list[_Group]:
        return [group for group in self._groups if token in group.agents]


def _agent(value: bytes) -> str:
    """The product token that a user-agent line names. Sites also write "FooBot/1.0", "FooBot*" or a whole header."""
    if value.split()[:1] == [b"*"]:
        return "*"
    return product_token.__wrapped__(value[:500].decode("latin-1")).strip("*")
