"""Downloads each origin's robots.txt (RFC 9309), and caches it for the tasks that would get the same file."""

from functools import partial
from time import monotonic
from typing import NamedTuple, Protocol

from scraperd.engine.parser import ParseContext
from scraperd.engine.politeness.robots_rules import RobotsRules
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_ROBOTS_BYTES, MIB
from scraperd.model.options import DAY
from scraperd.model.urls import Url, host_name
from scraperd.system.lru_cache import LruCache
from scraperd.web.cookies import Jar
from scraperd.web.rate_limits import is_throttling
from scraperd.web.request import Request
from scraperd.web.response import Response

MAX_REDIRECTS = 5
MAX_CACHED_FILES = 4096
MAX_CACHED_BYTES = 16 * MIB
FAILURE_SECONDS = 600.0  # for this long, a robots.txt that kept failing forbids all of its origin's URLs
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
