"""The stages that come before a request, and ask robots.txt: whether it is allowed, and where the sitemaps are."""

from collections.abc import Callable
from time import monotonic
from typing import TypeVar
from weakref import WeakValueDictionary

from gevent.lock import Semaphore

from scraperd.engine.fetch import extract, links
from scraperd.engine.fetch.context import DONE, Attempt, Hop, NextStep
from scraperd.engine.hosts.health import backoff
from scraperd.engine.robots.cache import Robots, RobotsCache
from scraperd.engine.robots.download import Sender, download
from scraperd.engine.robots.rules import Rules
from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB
from scraperd.model.urls import Url, parse_url
from scraperd.page.page import Page

T = TypeVar("T")
_SMALL_RULES = 4 * KIB


class Manners:
    """Gets each origin's robots.txt once for all who need it."""

    def __init__(self) -> None:
        self._cache = RobotsCache()
        self._turns: WeakValueDictionary[int | str, Semaphore] = WeakValueDictionary()  # by host, or origin

    def robots_for(self, attempt: Attempt, url: Url) -> Robots:
        """Raises FetchError if the file keeps failing, or if its host cannot be reached."""
        origin, agent = url.origin, attempt.options.user_agent
        if (robots := self._cache.get(origin, attempt.compiled, monotonic())) is None:
            turn = self._turns.setdefault(attempt.host.key, Semaphore())
            with attempt.budget:  # another fetcher may be getting this very file
                turn.acquire()
            try:
                robots = self._cache.get(origin, attempt.compiled, monotonic()) or self._fetch_or_give_up(attempt, url)
            finally:
                turn.release()
        delay = _ask(attempt, robots.rules, lambda rules: rules.crawl_delay(agent))
        attempt.host.learn_crawl_delay(origin, robots.key, delay)
        return robots

    def robots_for_page(self, attempt: Attempt, sender: Sender, url: Url) -> Robots:
        """For a request of a rendered page. It is on the page's time, and no host rests for its failure."""
        origin, brief = url.origin, attempt.compiled
        with self._turns.setdefault(origin, Semaphore()):
            if robots := self._cache.get(origin, brief, monotonic()):
                return robots
            failures, problem = self._cache.failures(origin, brief, monotonic()), "keeps failing"
            if failures <= attempt.options.retries:
                robots, problem = download(sender, attempt.parse, url, attempt.location.public_only)
                if not problem:
                    has_password = bool(url.userinfo or attempt.client.home.userinfo)
                    return self._cache.put(origin, brief, robots, has_password=has_password)
                self._cache.note_failures(origin, brief, failures + 1, monotonic())
        raise FetchError("robots", f"its site's robots.txt {problem}", passing=True)

    def _fetch_or_give_up(self, attempt: Attempt, url: Url) -> Robots:
        brief, retries, problem = attempt.compiled, attempt.options.retries, "keeps failing"
        if (failures := self._cache.failures(url.origin, brief, monotonic())) <= retries:
            page_budget = attempt.budget.swap(attempt.options.timeout)
            try:
                robots, problem = download(attempt.client, attempt.parse, url, attempt.location.public_only)
            finally:
                attempt.budget.swap(page_budget)
            # 429 is a 4xx and so allows all, but only once waiting has not helped.
            if not problem or (robots.status == 429 and attempt.is_last):
                has_password = bool(url.userinfo or attempt.client.home.userinfo)
                return self._cache.put(url.origin, brief, robots, has_password=has_password)
            failures += 1
            if robots.status != 429:
                self._cache.note_failures(url.origin, brief, failures, monotonic())
            if failures <= retries and not attempt.host.is_resting:
                attempt.host.rest(backoff(failures), f"its robots.txt {problem}")
        attempt.trace.note("robots", url=url, status=None, allowed=False, crawl_delay=0)
        detail = f"the site's robots.txt {problem}, which forbids all of its URLs"
        raise FetchError("robots", detail, passing=failures <= retries)


def obey_robots(manners: Manners, attempt: Attempt, hop: Hop) -> None:
    url, agent = hop.request.url, attempt.options.user_agent
    robots = manners.robots_for(attempt, url)
    allowed, delay = _ask(attempt, robots.rules, lambda rules: (rules.allows(url, agent), rules.crawl_delay(agent)))
    attempt.trace.note("robots", url=url, status=robots.status, allowed=allowed, crawl_delay=delay)
    if not allowed:
        raise FetchError("robots", "the site's robots.txt forbids this URL")


def permit_request_of_page(manners: Manners, attempt: Attempt, sender: Sender, url: Url) -> float:
    """Returns its origin's Crawl-delay."""
    if attempt.options.no_robots:
        return 0.0
    robots, agent = manners.robots_for_page(attempt, sender, url), attempt.options.user_agent
    allowed, delay = _ask(attempt, robots.rules, lambda rules: (rules.allows(url, agent), rules.crawl_delay(agent)))
    if not allowed:
        raise FetchError("robots", "its site's robots.txt forbids it")
    return delay


def find_sitemaps(manners: Manners, attempt: Attempt, hop: Hop) -> NextStep:
    """A site's root, when it is listed as a sitemap, stands for those that its robots.txt names."""
    root = hop.request.url
    if root is not attempt.location.listed or root.target != "/" or attempt.entry.trail:
        return None
    robots = manners.robots_for(attempt, root)
    named = [url.href for line in robots.rules.sitemaps if (url := parse_url(line, root.href))]
    attempt.location.public_only |= robots.public
    attempt.result.status, attempt.location.url = robots.status if named else None, parse_url("/robots.txt", root.href)
    hop.page = Page(sitemaps=named or [f"{root.origin}/sitemap.xml"])
    extract.take_values(attempt, hop)
    links.add_links(attempt, hop)
    return DONE


def _ask(attempt: Attempt, rules: Rules, question: Callable[[Rules], T]) -> T:
    """A large file can take as long to match as a page to parse, so it goes through the parser like one."""
    return question(rules) if rules.size < _SMALL_RULES else attempt.parse(lambda: question(rules))
