"""The stages that consult robots.txt before a request: whether the URL is allowed, and where the sitemaps are."""

from collections.abc import Callable
from time import monotonic
from typing import TypeVar
from weakref import WeakValueDictionary

from gevent.lock import Semaphore

from scraperd.engine.fetch import extract, links
from scraperd.engine.fetch.context import DONE, Attempt, Hop, NextStep
from scraperd.engine.politeness.health import backoff
from scraperd.engine.politeness.robots import RobotsCache, RobotsFile, RobotsRules, Sender, download
from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB
from scraperd.model.urls import Url, parse_url
from scraperd.page.page import Page
from scraperd.web.refusals import RATE_LIMIT_STATUSES

T = TypeVar("T")
_INLINE_RULES_BYTES = 4 * KIB


class RobotsPolicy:
    """Provides each origin's robots.txt. It is downloaded once, however many fetchers need it at the same time."""

    def __init__(self) -> None:
        self._cache = RobotsCache()
        self._locks: WeakValueDictionary[int | str, Semaphore] = WeakValueDictionary()  # by host key or origin

    def robots_for(self, attempt: Attempt, url: Url) -> RobotsFile:
        """Returns the robots.txt of the URL's origin, and applies its Crawl-delay to the host.

        Raises FetchError if the file keeps failing, or if its host cannot be reached.
        """
        origin, agent = url.origin, attempt.options.user_agent
        if (robots := self._cache.get(origin, attempt.compiled, monotonic())) is None:
            lock = self._locks.setdefault(attempt.host.key, Semaphore())
            with attempt.budget:  # another fetcher may be downloading this same file
                lock.acquire()
            try:
                robots = self._cache.get(origin, attempt.compiled, monotonic()) or self._download_once(attempt, url)
            finally:
                lock.release()
        delay = _query_rules(attempt, robots.rules, lambda rules: rules.crawl_delay(agent))
        attempt.host.learn_crawl_delay(origin, robots.key, delay)
        return robots

    def robots_for_subrequest(self, attempt: Attempt, sender: Sender, url: Url) -> RobotsFile:
        """Returns the robots.txt for a subrequest of a rendered page, or raises FetchError.

        The download uses the page's own time budget, and its failure does not make any host cool down.
        """
        origin, compiled = url.origin, attempt.compiled
        with self._locks.setdefault(origin, Semaphore()):
            if robots := self._cache.get(origin, compiled, monotonic()):
                return robots
            failures, problem = self._cache.failures(origin, compiled, monotonic()), "keeps failing"
            if failures <= attempt.options.retries:
                robots, problem = download(sender, attempt.parse, url, attempt.location.public_only)
                if not problem:
                    has_password = bool(url.userinfo or attempt.client.seed.userinfo)
                    return self._cache.put(origin, compiled, robots, has_password=has_password)
                self._cache.note_failures(origin, compiled, failures + 1, monotonic())
        raise FetchError("robots", f"its site's robots.txt {problem}", retryable=True)

    def _download_once(self, attempt: Attempt, url: Url) -> RobotsFile:
        """Makes one try at downloading a robots.txt, with a time budget of its own, and caches the file.

        If the server fails, the host cools down and a transient FetchError is raised, so that the URL's retry tries
        again. Once the task's retries are used up, the error is final and no request is sent.
        """
        compiled, retries, problem = attempt.compiled, attempt.options.retries, "keeps failing"
        if (failures := self._cache.failures(url.origin, compiled, monotonic())) <= retries:
            page_budget = attempt.budget.swap(attempt.options.timeout)
            try:
                robots, problem = download(attempt.client, attempt.parse, url, attempt.location.public_only)
            finally:
                attempt.budget.swap(page_budget)
            # Like any 4xx, a rate limit means that all URLs are allowed, but only once waiting has not helped.
            is_rate_limited = robots.status in RATE_LIMIT_STATUSES
            if not problem or (is_rate_limited and attempt.is_last and not attempt.waits_out_rate_limit):
                has_password = bool(url.userinfo or attempt.client.seed.userinfo)
                return self._cache.put(url.origin, compiled, robots, has_password=has_password)
            failures += 1
            if not is_rate_limited:
                self._cache.note_failures(url.origin, compiled, failures, monotonic())
            if failures <= retries and not attempt.host.is_cooling_down:
                attempt.host.cool_down(backoff(failures), f"its robots.txt {problem}")
        attempt.trace.note("robots", url=url, status=None, allowed=False, crawl_delay=0)
        detail = f"the site's robots.txt {problem}, which forbids all of its URLs"
        raise FetchError("robots", detail, retryable=failures <= retries)


def obey_robots(policy: RobotsPolicy, attempt: Attempt, hop: Hop) -> None:
    """Fails the hop if the origin's robots.txt forbids its URL."""
    url, agent = hop.request.url, attempt.options.user_agent
    robots = policy.robots_for(attempt, url)
    allowed, delay = _query_rules(
        attempt, robots.rules, lambda rules: (rules.allows(url, agent), rules.crawl_delay(agent))
    )
    attempt.trace.note("robots", url=url, status=robots.status, allowed=allowed, crawl_delay=delay)
    if not allowed:
        raise FetchError("robots", "the site's robots.txt forbids this URL")


def check_subrequest(policy: RobotsPolicy, attempt: Attempt, sender: Sender, url: Url) -> float:
    """Raises FetchError if robots.txt forbids a rendered page's subrequest. Otherwise returns the Crawl-delay."""
    if attempt.options.no_robots:
        return 0.0
    robots, agent = policy.robots_for_subrequest(attempt, sender, url), attempt.options.user_agent
    allowed, delay = _query_rules(
        attempt, robots.rules, lambda rules: (rules.allows(url, agent), rules.crawl_delay(agent))
    )
    if not allowed:
        raise FetchError("robots", "its site's robots.txt forbids it")
    return delay


def find_sitemaps(policy: RobotsPolicy, attempt: Attempt, hop: Hop) -> NextStep:
    """Replaces a site's root, when it is listed as a sitemap, with the sitemaps that its robots.txt names.

    If robots.txt names none, `/sitemap.xml` is used.
    """
    root = hop.request.url
    if root is not attempt.location.listed or root.target != "/" or attempt.entry.provenance:
        return None
    robots = policy.robots_for(attempt, root)
    named = [url.href for line in robots.rules.sitemaps if (url := parse_url(line, root.href))]
    attempt.location.public_only |= robots.public
    attempt.result.status, attempt.location.url = robots.status if named else None, parse_url("/robots.txt", root.href)
    hop.page = Page(sitemaps=named or [f"{root.origin}/sitemap.xml"])
    extract.take_values(attempt, hop)
    links.add_links(attempt, hop)
    return DONE


def _query_rules(attempt: Attempt, rules: RobotsRules, query: Callable[[RobotsRules], T]) -> T:
    """Runs a query on the rules. A large file can be as slow to match as a page is to parse, so the parser runs it."""
    return query(rules) if rules.size < _INLINE_RULES_BYTES else attempt.parse(lambda: query(rules))
