"""robots.txt (RFC 9309): its rules and how URLs are matched against them, and its download and cache.

A cached file serves all the tasks that would get the same file from that origin.
"""

import re
from collections.abc import Iterable
from functools import lru_cache, partial
from time import monotonic, thread_time
from typing import NamedTuple, Protocol

from scraperd.engine.parser import ParseContext
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_CRAWL_DELAY, MAX_ROBOTS_BYTES, MIB
from scraperd.model.options import DAY
from scraperd.model.urls import Url, host_name
from scraperd.system.lru_cache import LruCache
from scraperd.web.cookies import Jar
from scraperd.web.refusals import is_throttling
from scraperd.web.request import Request
from scraperd.web.response import Response

_BOM = re.compile(rb"\xef(?:\xbb\xbf?)?")  # a UTF-8 byte order mark, or the start of one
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
_BYTES_PER_RULE = 300  # roughly what a compiled rule takes in memory
_BYTES_PER_WILDCARD = 50
_MAX_AGENTS = 4

MAX_MATCH_SECONDS = 0.25  # of CPU, for one URL

_UNRESERVED = re.compile(rb"[\w.~-]")
_ESCAPE_OR_RAW_BYTE = re.compile(rb"%[0-9A-Fa-f]{2}|[^!-~]")
# These mean the same escaped or not. A rule can name a URL's * or $ only by its escape.
_OPTIONALLY_ESCAPED = re.compile(rb"""["$'*<>\\^`{|}]""")
_RULES_PER_CLOCK_CHECK = 64

MAX_REDIRECTS = 5
MAX_CACHED_FILES = 4096
MAX_CACHED_BYTES = 16 * MIB
FAILURE_SECONDS = 600.0  # for this long, a robots.txt that kept failing forbids all of its origin's URLs


class _Group(NamedTuple):
    """One group of a robots.txt: the user agents that it names, and the lines that follow them."""

    agents: set[str]
    rules: list[tuple[bool, bytes]]
    delays: list[float]


class _AgentRules(NamedTuple):
    """The rules and the Crawl-delay of all groups that apply to one user agent, merged."""

    paths: "PathMatcher | None"
    delay: float


_UNRESTRICTED = _AgentRules(None, 0.0)


@lru_cache(64)
def product_token(user_agent: str) -> str:
    """Returns the crawler's name in a User-Agent, in lower case.

    That is the first word. If the text imitates a browser's, it is the name of the robot within it.
    """
    text = user_agent.lower()
    if text.startswith("mozilla/") and (robot := _ROBOT.search(text)):
        return robot[1] or robot[2]
    first = _TOKEN.search(text)
    return first[0] if first else "*"


class RobotsRules:
    """A parsed robots.txt. The rules for a user agent are compiled when that agent first asks about a URL."""

    __slots__ = ("_by_agent", "_groups", "sitemaps", "size")

    def __init__(self, body: bytes) -> None:
        self.sitemaps: list[str] = []
        self._groups: list[_Group] = []
        self._by_agent: dict[str, _AgentRules] = {}
        self.size = 300  # roughly the bytes held, once the rules have been used
        if body:
            self._parse(body)

    def allows(self, url: Url, user_agent: str) -> bool:
        paths = self._rules_for(user_agent).paths
        return paths is None or paths.allows(url.target)

    def crawl_delay(self, user_agent: str) -> float:
        return self._rules_for(user_agent).delay

    def _parse(self, body: bytes) -> None:
        """Reads the file's groups and sitemaps. It accepts common misspellings, and skips unknown lines."""
        if len(body) >= MAX_ROBOTS_BYTES:  # drop the last line, since half of a rule would mean something else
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
                group.agents.add(_agent_token(value))
            elif group and kind == "delay":
                group.delays.append(float(seconds[0]) if (seconds := _SECONDS.match(value)) else 0.0)
            elif group:
                group.rules.append((kind == "allow", value))
                self.size += _BYTES_PER_RULE + _BYTES_PER_WILDCARD * value.count(b"*") + 2 * len(value)

    def _rules_for(self, user_agent: str) -> _AgentRules:
        """Returns the merged groups that name this user agent, or else those for `*`."""
        if not self._groups:
            return _UNRESTRICTED
        if (rules_for_agent := self._by_agent.get(user_agent)) is None:
            groups = self._groups_of(product_token(user_agent)) or self._groups_of("*")
            rules = [rule for group in groups for rule in group.rules]
            delay = max((delay for group in groups for delay in group.delays), default=0.0)
            paths = PathMatcher(rules) if rules else None
            if len(self._by_agent) >= _MAX_AGENTS:
                self._by_agent.clear()
            rules_for_agent = self._by_agent[user_agent] = _AgentRules(paths, min(delay, MAX_CRAWL_DELAY))
        return rules_for_agent

    def _groups_of(self, token: str) -> list[_Group]:
        return [group for group in self._groups if token in group.agents]


def _agent_token(value: bytes) -> str:
    """Returns the product token in a user-agent line. Sites also write "FooBot/1.0", "FooBot*" or a whole header."""
    if value.split()[:1] == [b"*"]:
        return "*"
    return product_token.__wrapped__(value[:500].decode("latin-1")).strip("*")


class _Rule(NamedTuple):
    """One Allow or Disallow line. Among the rules that match a URL the longest decides, and Allow wins a tie."""

    length: int
    allows: bool
    pieces: tuple[bytes, ...]  # the literal text after each *
    is_anchored: bool
    has_query: bool

    def matches(self, target: bytes, at: int) -> bool:
        """Returns whether the rule's pieces occur in order in `target`, from the offset `at`.

        The earliest place at which a piece fits is always the best, so there is no backtracking.
        """
        for piece in self.pieces:
            if (found := target.find(piece, at)) < 0:
                return False
            at = found + len(piece)
        if not self.is_anchored:
            return True
        return target.endswith(self.pieces[-1]) if self.pieces else at == len(target)


class PathMatcher:
    """Matches a URL's path and query against Allow and Disallow rules (RFC 9309, section 2.2)."""

    def __init__(self, rules: Iterable[tuple[bool, bytes]]) -> None:
        """Indexes the rules by their text before the first `*`. Each rule is a pair: (allows, pattern)."""
        self._by_prefix: dict[bytes, list[_Rule]] = {}
        for allows, written in dict.fromkeys(rules):
            if pattern := _normalize(written):
                unified = _with_query_escaped(re.sub(rb"\*+", b"*", pattern.removesuffix(b"$")))
                prefix, *pieces = map(_escape_optional, unified.split(b"*"))
                rule = _Rule(len(pattern), allows, tuple(pieces), pattern.endswith(b"$"), b"?" in pattern)
                self._by_prefix.setdefault(prefix, []).append(rule)
        self._prefix_lengths = sorted(set(map(len, self._by_prefix)))

    def allows(self, target: str) -> bool:
        """Returns whether the rules allow this path and query. If matching takes too long, the URL is forbidden."""
        if target == "/robots.txt":
            return True
        plain = _escape_optional(_normalize(target.encode()))
        escaped = _with_query_escaped(plain)
        candidates = [
            (rule, length)
            for length in self._prefix_lengths
            if length <= len(escaped)
            for rule in self._by_prefix.get(escaped[:length], ())
        ]
        best = 0, True
        deadline = thread_time() + MAX_MATCH_SECONDS if len(candidates) >= _RULES_PER_CLOCK_CHECK else 0.0
        for count, (rule, at) in enumerate(candidates, 1):
            if rule[:2] > best and rule.matches(escaped if rule.has_query else plain, at):
                best = rule[:2]
            if count % _RULES_PER_CLOCK_CHECK == 0 and thread_time() > deadline:
                return False
        return best[1]


def _normalize(path: bytes) -> bytes:
    """Unescapes unreserved characters, and escapes raw bytes. Other escapes stay, since %3F is no question mark."""

    def spelling(found: re.Match[bytes]) -> bytes:
        byte = int(found[0][1:], 16) if len(found[0]) > 1 else ord(found[0])
        return bytes([byte]) if _UNRESERVED.match(bytes([byte])) else b"%%%02X" % byte

    return _ESCAPE_OR_RAW_BYTE.sub(spelling, path)


def _escape_optional(path: bytes) -> bytes:
    return _OPTIONALLY_ESCAPED.sub(lambda found: b"%%%02X" % ord(found[0]), path)


def _with_query_escaped(path: bytes) -> bytes:
    """Escapes `:` and `/` in the query, where `https://` and `https%3A%2F%2F` mean the same."""
    before, mark, query = path.partition(b"?")
    return before + mark + query.replace(b":", b"%3A").replace(b"/", b"%2F")


_NO_RULES = RobotsRules(b"")


class RobotsFile(NamedTuple):
    """The result of downloading a robots.txt. If the origin has none, the rules are empty."""

    rules: RobotsRules
    status: int | None
    public: bool  # whether a public address was involved, so that its sitemaps may not lead to a private one
    fetched_at: float
    key: int = 0  # its key in the cache: the identity key of the tasks that share it, or one task's own key


class Sender(Protocol):
    """Sends the requests for a robots.txt: a `HostClient`, or the fetcher of a rendered page's subrequests."""

    def send(self, request: Request, jar: Jar, public_only: bool) -> Response: ...
    def drain_and_close(self, response: Response) -> None: ...


class CacheKeys(Protocol):
    """The two keys of a task's `CompiledOptions` under which a robots.txt may be cached."""

    @property
    def identity_key(self) -> int: ...
    @property
    def task_key(self) -> int: ...


class RobotsCache:
    """Remembers robots.txt files for a day, and counts each task's failures to download one."""

    def __init__(self) -> None:
        self._files: LruCache[RobotsFile] = LruCache(MAX_CACHED_FILES, MAX_CACHED_BYTES)
        self._failures: LruCache[tuple[int, float]] = LruCache(MAX_CACHED_FILES)

    def get(self, origin: str, keys: CacheKeys, now: float) -> RobotsFile | None:
        for key in (keys.identity_key, keys.task_key):
            if (robots := self._files.get((origin, key))) and now - robots.fetched_at < DAY:
                return robots
        return None

    def put(self, origin: str, keys: CacheKeys, robots: RobotsFile, *, has_password: bool) -> RobotsFile:
        """Caches a file, and returns it with its key set.

        A file, a 404 or a 410 is shared by all tasks that send the same requests. Any other response, and any to a URL
        with a password, counts only for this task.
        """
        is_definite = robots.status in (404, 410) or 200 <= (robots.status or 0) < 300
        robots = robots._replace(key=keys.identity_key if is_definite and not has_password else keys.task_key)
        self._files.put((origin, robots.key), robots, robots.rules.size)
        self._failures.pop((origin, keys.task_key))
        return robots

    def failures(self, origin: str, keys: CacheKeys, now: float) -> int:
        """Returns how many times in a row this task has lately failed to download the origin's robots.txt."""
        count, failed_at = self._failures.get((origin, keys.task_key)) or (0, now)
        return count if now - failed_at <= FAILURE_SECONDS else 0

    def note_failures(self, origin: str, keys: CacheKeys, count: int, now: float) -> None:
        self._failures.put((origin, keys.task_key), (count, now))


def download(sender: Sender, parse: ParseContext, page: Url, public: bool) -> tuple[RobotsFile, str]:
    """Downloads and parses the robots.txt of a page's origin, under the permit of the fetch that needs it.

    Returns the file and a description of the problem, which is empty unless the server failed. Raises FetchError if the
    page's own host cannot be reached.
    """
    url, jar = page._replace(href=f"{page.origin}/robots.txt", target="/robots.txt"), Jar()
    status, rules, problem = None, _NO_RULES, ""
    for _ in range(MAX_REDIRECTS + 1):
        try:
            with sender.send(Request(url), jar, public) as response:
                status, public = response.status, public or response.peer.public
                target = response.location(url)
                if 200 <= status < 300:
                    rules = parse(partial(RobotsRules, _read_up_to_limit(response)))
                elif status >= 500 or is_throttling(response):
                    problem = f"answered {status}"
                sender.drain_and_close(response)
        except FetchError as error:
            if error.error in ("bad_url", "denied") and status:
                break  # it redirects to where we may not go, which counts as having no robots.txt
            if host_name(url) == host_name(page):
                raise
            problem, target = f"leads to a host that fails ({error.detail})", None
        if target is None:
            break
        url = target
    return RobotsFile(rules, status, public, monotonic()), problem


def _read_up_to_limit(response: Response) -> bytes:
    pieces = []
    try:
        for piece in response.body(MAX_ROBOTS_BYTES):
            pieces.append(piece)
    except FetchError as error:
        if error.error != "too_large":  # the standard says to use the start of a long file
            raise
    return b"".join(pieces)
