"""Gets an origin's robots.txt, under the permit of the fetch that needs it (RFC 9309)."""

from collections.abc import Callable
from time import monotonic
from typing import TypeVar

from gevent.lock import Semaphore

from scraperd.engine.fetch.visit import Visit
from scraperd.engine.hosts.health import backoff
from scraperd.engine.robots.cache import Robots
from scraperd.engine.robots.rules import Rules
from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB, MAX_ROBOTS_BYTES
from scraperd.model.urls import Url, host_name
from scraperd.web.cookies import Jar
from scraperd.web.response import Response

MAX_REDIRECTS = 5
FAILURE_SECONDS = 600.0  # for how long a robots.txt that kept failing forbids all
_NO_RULES = Rules(b"")
_SMALL_RULES = 4 * KIB
T = TypeVar("T")


def check(visit: Visit, url: Url) -> None:
    """Raises FetchError if the URL is forbidden, or if its host cannot be reached."""
    agent = visit.options.user_agent
    robots = rules_for(visit, url)
    allowed, crawl_delay = _ask(visit, robots, lambda rules: (rules.allows(url, agent), rules.crawl_delay(agent)))
    visit.step("robots", url=url, status=robots.status, allowed=allowed, crawl_delay=crawl_delay)
    if not allowed:
        raise FetchError("robots", "the site's robots.txt forbids this URL")


def rules_for(visit: Visit, url: Url) -> Robots:
    host, origin, agent = visit.host, url.origin, visit.options.user_agent
    if (robots := visit.tools.robots.get(origin, monotonic())) is None:
        host.robots_turn = host.robots_turn or Semaphore()
        with visit.budget:  # another fetcher may be getting this very file
            host.robots_turn.acquire()
        try:
            robots = visit.tools.robots.get(origin, monotonic()) or _fetch_or_give_up(visit, url)
        finally:
            host.robots_turn.release()
    host.learn_crawl_delay(origin, agent, _ask(visit, robots, lambda rules: rules.crawl_delay(agent)))
    return robots


def _ask(visit: Visit, robots: Robots, question: Callable[[Rules], T]) -> T:
    """A large file can take as long to match as a page to parse, so it goes through the parser like one."""
    rules = robots.rules
    return question(rules) if rules.size < _SMALL_RULES else visit.parse(lambda: question(rules))


def _fetch_or_give_up(visit: Visit, url: Url) -> Robots:
    host, key = visit.host, (visit.work.serial, url.origin)
    failures, failed_at = host.robots_failures.get(key, (0, 0.0))
    if monotonic() - failed_at > FAILURE_SECONDS:
        failures = 0
    problem = "keeps failing"
    if failures <= visit.options.retries:
        page_budget = visit.budget.swap(visit.options.timeout)
        try:
            robots, problem = _fetch(visit, url._replace(href=f"{url.origin}/robots.txt", target="/robots.txt"))
        finally:
            visit.budget.swap(page_budget)
        failures += bool(problem)
        # 429 is a 4xx and so allows all, but only once waiting has not helped.
        if not problem or (robots.status == 429 and visit.is_last_attempt):
            host.robots_failures.pop(key, None)
            visit.tools.robots.put(url.origin, robots)
            return robots
        if robots.status != 429:
            host.robots_failures[key] = failures, monotonic()
        if failures <= visit.options.retries and not host.is_resting:
            host.rest(backoff(failures), f"its robots.txt {problem}")
    visit.step("robots", url=url, status=None, allowed=False, crawl_delay=0)
    detail = f"the site's robots.txt {problem}, which forbids all of its URLs"
    raise FetchError("robots", detail, passing=failures <= visit.options.retries)


def _fetch(visit: Visit, url: Url) -> tuple[Robots, str]:
    """The rules, and what is wrong if the server failed to give them."""
    jar, public = Jar(), visit.public
    status, rules, problem = None, _NO_RULES, ""
    for _ in range(MAX_REDIRECTS + 1):
        try:
            with visit.request(url, jar, public) as response:
                status, public = response.status, public or response.peer.public
                target = response.location(url)
                if 200 <= status < 300:
                    body = _read(response)
                    rules = visit.parse(lambda body=body: Rules(body))  # type: ignore[misc]
                elif status >= 500 or status == 429:
                    problem = f"answered {status}"
                visit.drain(response)
        except FetchError as error:
            if error.error in ("bad_url", "denied") and status:
                break  # it leads nowhere that we may go, which is as if there were none
            if host_name(url) == visit.host.name:
                raise
            problem, target = f"leads to a host that fails ({error.detail})", None
        if target is None:
            break
        url = target
    return Robots(rules, status, public, monotonic()), problem


def _read(response: Response) -> bytes:
    pieces = []
    try:
        for piece in response.body(MAX_ROBOTS_BYTES):
            pieces.append(piece)
    except FetchError as error:
        if error.error != "too_large":  # the standard says to use the start of a long one
            raise
    return b"".join(pieces)
