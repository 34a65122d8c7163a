"""Makes the requests of a rendered page, under the same robots.txt, address and credential rules as the page.

Requests to the page's own host use that host's permits. Requests to other hosts have a limit of their own.
"""

import re
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from time import monotonic
from weakref import WeakValueDictionary

import gevent
from gevent.event import Event
from gevent.lock import Semaphore

from scraperd.browser.traffic import DATA_KINDS, Fulfilment, InterceptedRequest
from scraperd.engine.budget import TimeBudget
from scraperd.engine.host_client import HostClient
from scraperd.engine.politeness.host import Host
from scraperd.engine.politeness.limits import Permit
from scraperd.engine.politeness.robots import Sender
from scraperd.engine.render.cache import AssetCache, BufferedResponse
from scraperd.engine.render.pacing import Backoff, Spacing
from scraperd.model.config import Ceiling, ceiling_for
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_PAGE_BYTES, MIB
from scraperd.model.options import Options
from scraperd.model.text import format_duration
from scraperd.model.urls import Url, host_name, parse_url, shares_origin
from scraperd.system.lru_cache import LruCache
from scraperd.web.cookies import Jar
from scraperd.web.refusals import is_throttling, requested_wait
from scraperd.web.request import Request, fetch_metadata
from scraperd.web.response import Response
from scraperd.web.tcp import deadline

MAX_COOL_DOWNS = 1024
MAX_FREE_DELAYS = 100  # This many waits for a host's delay do not count against a page's timeout.
DEFAULT_COOL_DOWN = 10.0  # In seconds, for a host that throttles us without a Retry-After.

_DEFAULT_DELAY = Options().delay
_CACHED_KINDS = ("Script", "Stylesheet", "Image", "Font")
_DESTINATIONS = {"Document": "iframe", "Script": "script", "Stylesheet": "style", "Image": "image", "Font": "font"}
_DROPPED_REQUEST_HEADERS = ("user-agent", "accept-encoding", "host", "connection")
# The browser gets each body whole and decompressed, and has no connections of its own.
_DROPPED_RESPONSE_HEADERS = ("content-encoding", "content-length", "transfer-encoding", "alt-svc", "www-authenticate")

# Returns the Crawl-delay of the URL's origin, or raises FetchError if its robots.txt forbids the URL.
RobotsCheck = Callable[[Sender, Url], float]


class HostThrottled(Exception):
    """The page's own host throttled a subrequest, so the page must wait."""


class _BackingOff(Exception):
    """A request's endpoint failed while the request waited for its host's limiter, so it must wait again."""


class PageHostLimiter:
    """Limits a page's requests to its own host: one under the page's permit, and one for each permit that it borrows.

    It borrows only permits that are free. It never waits for one, since two pages could then wait for each other.
    """

    def __init__(self, host: Host) -> None:
        self.spacing = Spacing(monotonic())  # The page itself has just been fetched.
        self._host = host
        self._borrowed: list[Permit] = []
        self._free = Semaphore(1)

    @property
    def has_waiters(self) -> bool:
        return self._free.linkcount() > 0

    def admit(self) -> Semaphore:
        """Returns the semaphore to hold during a request. If that is taken, it first tries to borrow another permit."""
        if self._free.locked() and (permit := self._host.permits.take_if_free()):
            self._borrowed.append(permit)
            self._free.release()
        return self._free

    def release_borrowed(self, delay: float) -> None:
        """Releases the borrowed permits after the host's delay, just as the page's own permit is."""
        borrowed, self._borrowed, self._free = self._borrowed, [], Semaphore(1)
        if borrowed:
            gevent.spawn_later(delay, self._release, borrowed)

    def _release(self, permits: list[Permit]) -> None:
        for permit in permits:
            permit.release()
        self._host.retire_if_idle()


class ThirdPartyLimiter:
    """Limits the requests of all of an engine's pages to hosts other than their own, such as CDNs and APIs.

    Another engine may own such a host, so its permits cannot be used.
    """

    def __init__(self) -> None:
        self.ceilings: dict[str, Ceiling] = {}
        self._limiters: WeakValueDictionary[str, _FifoLimiter] = WeakValueDictionary()
        self._cool_downs: LruCache[float] = LruCache(MAX_COOL_DOWNS)
        self._spacings: LruCache[Spacing] = LruCache(MAX_COOL_DOWNS)

    def spacing(self, name: str) -> Spacing:
        """Returns what keeps all pages' data requests to a host apart."""
        self._spacings.put(name, spacing := self._spacings.get(name) or Spacing())
        return spacing

    @contextmanager
    def admit(self, name: str, limit: int) -> Iterator[None]:
        """Waits until fewer than `limit` requests to the host are open. Raises FetchError if it is cooling down."""
        limiter = self._limiters.setdefault(name, _FifoLimiter())
        with limiter.admit(min(limit, ceiling_for(self.ceilings, name).per_host)):
            if (left := (self._cool_downs.get(name) or 0.0) - monotonic()) > 0:
                raise FetchError(
                    "http", f"{name} has asked to be left alone for {format_duration(left)}", retryable=True
                )
            yield

    def cool_down(self, name: str, seconds: float | None) -> None:
        """Refuses requests to a host that has throttled us, for the time that it named or a default one."""
        self._cool_downs.put(name, monotonic() + (DEFAULT_COOL_DOWN if seconds is None else seconds))


class _FifoLimiter:
    """Admits requests in order of arrival. Each brings a limit, and the lowest among the open ones holds for all."""

    def __init__(self) -> None:
        self._open: dict[Event, int] = {}
        self._waiting: deque[tuple[Event, int]] = deque()

    @contextmanager
    def admit(self, limit: int) -> Iterator[None]:
        self._waiting.append((admitted := Event(), limit))
        try:
            self._admit_waiting()
            admitted.wait()
            yield
        finally:
            if self._open.pop(admitted, None) is None:
                self._waiting.remove((admitted, limit))
            self._admit_waiting()

    def _admit_waiting(self) -> None:
        while self._waiting and len(self._open) < min([self._waiting[0][1], *self._open.values()]):
            admitted, limit = self._waiting.popleft()
            self._open[admitted] = limit
            admitted.set()


class SubrequestFetcher:
    """Fetches what the browser asks for on behalf of one page, and keeps the page within its limit of bytes."""

    def __init__(
        self,
        client: HostClient,
        options: Options,
        page_host: PageHostLimiter,
        third_parties: ThirdPartyLimiter,
        cache: AssetCache,
        *,
        check_robots: RobotsCheck,
        budget: TimeBudget,
        owner: Hashable,
        page: Url,
        public_only: bool,
    ) -> None:
        """Pages with the same `owner` share their cached scripts and style sheets."""
        self._client, self._options, self._cache = client, options, cache
        self._page_host, self._third_parties = page_host, third_parties
        self._check_robots, self._owner, self._page, self._public_only = check_robots, owner, page, public_only
        self._home = client.seed if shares_origin(page, client.seed) else None  # Other origins get no credentials.
        self._budget, self._backoff = budget, Backoff()
        self._bytes_left, self._free_delays, self._credited_until = MAX_PAGE_BYTES, MAX_FREE_DELAYS, 0.0
        self._request_timeout = options.timeout / 3  # This leaves the page time to finish without the request.

    def handle(self, intercepted: InterceptedRequest) -> Fulfilment:
        """Returns the response to one request of the page. Raises FetchError if it is refused or fails.

        A redirect is handed to the browser, which then makes a new request, so each hop is checked.
        """
        if (url := parse_url(intercepted.url)) is None:
            raise FetchError("bad_url", "this is no usable http or https URL")
        with self._third_party_deadline(url):
            crawl_delay = self._check_robots(self, url)
        buffered = self._get_politely(intercepted, url, crawl_delay)
        response, left_out = buffered.response, ("set-cookie",) if buffered.is_cached else ()
        return Fulfilment(
            response.status,
            headers_for_browser(response, *left_out),
            buffered.body,
            response.content_type,
            buffered.is_cached,
        )

    def send(self, request: Request, jar: Jar, public_only: bool) -> Response:
        """Fetches a robots.txt under the same limits. The robots.txt check calls this when it meets a new origin."""
        return self._fetch(request, self._home, 1, {}, public_only=public_only).response

    def drain_and_close(self, response: Response) -> None:
        """Does nothing, because `send` has already read the response and released its connection."""

    def _get_politely(self, intercepted: InterceptedRequest, url: Url, crawl_delay: float) -> BufferedResponse:
        """Gets the response, after any backoff of its endpoint and, for a data request, the host's delay."""
        name = host_name(url)
        delay = self._delay_for(name, crawl_delay) if intercepted.kind in DATA_KINDS else 0.0
        is_own = name == host_name(self._page)
        spacing = self._page_host.spacing if is_own or not delay else self._third_parties.spacing(name)
        while True:
            while (left := self._backoff.seconds_left(intercepted)) > 0:
                gevent.sleep(left)
            if delay:
                self._wait_for_turn(spacing, delay, is_free=not intercepted.repeats)
            try:
                with self._third_party_deadline(url):
                    buffered = self._get(intercepted, url, 1 if crawl_delay else self._options.per_host)
            except _BackingOff:
                continue
            except FetchError:
                self._backoff.record(intercepted, None)
                raise
            finally:
                if delay:
                    spacing.note_use()
            self._backoff.record(intercepted, buffered.response.status)
            return buffered

    def _delay_for(self, name: str, crawl_delay: float) -> float:
        """Returns the time to keep between data requests to a host.

        The task's own --delay is meant for pages. It counts here only if it asks for more care than the default does.
        """
        is_careful = name == host_name(self._page) and self._options.delay > _DEFAULT_DELAY
        return max(crawl_delay, ceiling_for(self._third_parties.ceilings, name).delay, self._options.delay * is_careful)

    def _wait_for_turn(self, spacing: Spacing, delay: float, *, is_free: bool) -> None:
        """Waits for the host's delay. If the wait `is_free`, the page gets that much more time, up to a limit."""
        is_free, self._free_delays = is_free and self._free_delays > 0, self._free_delays - is_free
        for seconds in spacing.waits(delay):
            if is_free:  # Requests that wait side by side earn the time only once.
                start, end = max(monotonic(), self._credited_until), monotonic() + seconds
                self._budget.refill(self._budget.left + max(end - start, 0.0))
                self._credited_until = max(start, end)
            gevent.sleep(seconds)

    def _third_party_deadline(self, url: Url) -> AbstractContextManager[object]:
        return deadline(None if host_name(url) == host_name(self._page) else self._request_timeout, self._timeout_error)

    def _get(self, intercepted: InterceptedRequest, url: Url, limit: int) -> BufferedResponse:
        """Takes the response from the cache or from the host."""
        request, seed = to_request(intercepted, url, self._options), self._home_for(intercepted)
        request = request._replace(headers={**request.headers, **_fetch_metadata(intercepted, url)})
        self._count_bytes(len(request.body or b""))
        fetch = partial(self._fetch, request, seed, limit, intercepted=intercepted)
        if intercepted.kind not in _CACHED_KINDS or request.method != "GET":
            return fetch({})
        headers = {name.lower(): value for name, value in intercepted.headers.items()}
        buffered = self._cache.get((self._owner, seed and seed.origin, url.href), headers, fetch)
        self._count_bytes(len(buffered.body) if buffered.is_cached else 0)
        return buffered

    def _home_for(self, intercepted: InterceptedRequest) -> Url | None:
        """Returns the origin that may get the task's credentials, or None if another origin had a say in the URL."""
        if self._home is None or intercepted.is_cross_origin:
            return None
        earlier = map(parse_url, intercepted.redirected_from)
        return self._home if all(url and shares_origin(url, self._home) for url in earlier) else None

    def _fetch(
        self,
        request: Request,
        seed: Url | None,
        limit: int,
        extra_headers: dict[str, bytes],
        *,
        intercepted: InterceptedRequest | None = None,
        public_only: bool = False,
    ) -> BufferedResponse:
        """Waits for the host's limiter, sends the request, and reads the whole response."""
        name = host_name(request.url)
        is_own = name == host_name(self._page)
        admission: AbstractContextManager[object] = (
            self._page_host.admit() if is_own else self._third_parties.admit(name, limit)
        )
        request = request._replace(headers={**request.headers, **extra_headers})
        with admission:
            if intercepted and self._backoff.seconds_left(intercepted) > 0:
                raise _BackingOff
            with self._send_with_deadline(request, seed, public_only, is_own=is_own) as response:
                if is_throttling(response):
                    self._obey_throttling(request.url, response, is_own=is_own)
                pieces = []
                for piece in response.body(self._options.max_size):
                    self._count_bytes(len(piece))
                    pieces.append(piece)
        return BufferedResponse(response.with_body(body := b"".join(pieces)), body)

    def _obey_throttling(self, url: Url, response: Response, *, is_own: bool) -> None:
        if is_own:
            raise HostThrottled(f"the page's request for {url.href[:200]} was answered {response.status}")
        wait = requested_wait(response)
        self._third_parties.cool_down(host_name(url), wait.seconds if wait else None)

    def _send_with_deadline(self, request: Request, seed: Url | None, public_only: bool, *, is_own: bool) -> Response:
        """Sends the request. A slow one to the page's host is dropped if others wait, as behind a long poll."""
        with deadline(
            self._request_timeout if is_own else None,
            lambda: self._timeout_error() if self._page_host.has_waiters else None,
        ):
            return self._client.send_subrequest(request, seed, self._public_only or public_only)

    def _timeout_error(self) -> FetchError:
        return FetchError("timeout", f"it took more than {format_duration(self._request_timeout)}")

    def _count_bytes(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise FetchError("too_large", f"a page's requests may come to {MAX_PAGE_BYTES // MIB} MiB")


def to_request(intercepted: InterceptedRequest, url: Url, options: Options, *left_out: str) -> Request:
    """Converts the browser's request into ours, without the headers that we set ourselves and those in `left_out`."""
    if _language_tags(intercepted.headers.get("Accept-Language", "")) == languages_of(options):
        left_out += ("accept-language",)  # The browser has rewritten the task's own header.
    headers = {
        name: value.encode(errors="replace")
        for name, value in intercepted.headers.items()
        if name.lower() not in _DROPPED_REQUEST_HEADERS + left_out and not name.lower().startswith("sec-ch-ua")
    }
    return Request(url, intercepted.method, headers, intercepted.body)


def languages_of(options: Options) -> str:
    """Returns the languages of the task's Accept-Language header, as a browser takes them."""
    return _language_tags(next((v for name, v in options.headers.items() if name.lower() == "accept-language"), ""))


def _language_tags(header: str) -> str:
    tags = (each.partition(";")[0].strip() for each in header.split(","))
    return ",".join(tag for tag in tags if re.fullmatch(r"[a-zA-Z]+(-[a-zA-Z0-9]+)*", tag))


def _fetch_metadata(intercepted: InterceptedRequest, url: Url) -> dict[str, bytes]:
    """Returns a request's Sec-Fetch-* headers, which the browser would add only after we have intercepted it."""
    is_cors = intercepted.kind in (*DATA_KINDS, "Font") or "Origin" in intercepted.headers
    mode = "navigate" if intercepted.kind == "Document" else "cors" if is_cors else "no-cors"
    urls = [*filter(None, map(parse_url, intercepted.redirected_from)), url]
    return fetch_metadata(parse_url(intercepted.origin), urls, mode, _DESTINATIONS.get(intercepted.kind, "empty"))


def headers_for_browser(response: Response, *left_out: str) -> list[tuple[str, str]]:
    """Returns the response's headers, without those that describe its transfer and those in `left_out`."""
    return [header for header in response.headers if header[0].lower() not in _DROPPED_RESPONSE_HEADERS + left_out]
