"""Makes the requests of one rendered page, under the rules that hold for the page itself."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from functools import partial

from scraperd.browser.traffic import Answer, Asked
from scraperd.engine.render.assets import Assets, Whole
from scraperd.engine.render.turns import OtherHosts, OwnHost
from scraperd.engine.robots.download import Sender
from scraperd.engine.visit import Visit, pushes_back
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_PAGE_BYTES, MIB
from scraperd.model.options import Options
from scraperd.model.units import show_duration
from scraperd.model.urls import Url, host_name, parse_url, shares_origin
from scraperd.web.cookies import Jar
from scraperd.web.net.deadlines import deadline
from scraperd.web.request import Request
from scraperd.web.response import Response

_KEPT_KINDS = ("Script", "Stylesheet")
_NOT_SENT = ("user-agent", "accept-encoding", "host", "connection")
# The body is handed over decoded and whole, and the browser has no connections.
_NOT_HANDED_OVER = ("content-encoding", "content-length", "transfer-encoding", "alt-svc", "www-authenticate")

# Raises FetchError if the origin's robots.txt forbids the URL. Returns its Crawl-delay.
Permission = Callable[[Sender, Url], float]


class PushedBack(Exception):
    """The page's own host has asked for a rest, so the page cannot be finished now."""


class Errands:
    def __init__(
        self,
        visit: Visit,
        options: Options,
        own: OwnHost,
        others: OtherHosts,
        assets: Assets,
        *,
        permission: Permission,
        owner: Hashable,
        page: Url,
        public_only: bool,
    ) -> None:
        """Pages of one `owner` share their assets."""
        self._visit, self._options, self._own, self._others, self._assets = visit, options, own, others, assets
        self._permission, self._owner, self._page, self._public_only = permission, owner, page, public_only
        self._home = visit.home if shares_origin(page, visit.home) else None  # a page elsewhere acts in no one's name
        self._bytes_left = MAX_PAGE_BYTES
        self._patience = options.timeout / 3  # with one request, so that the page has time left to do without it

    def answer(self, asked: Asked) -> Answer:
        if (url := parse_url(asked.url)) is None:
            raise FetchError("bad_url", "this is no usable http or https URL")
        with deadline(None if host_name(url) == host_name(self._page) else self._patience, self._too_slow):
            whole = self._get(asked, url)
        response, left_out = whole.response, ("set-cookie",) if whole.is_cached else ()
        return Answer(
            response.status, handed_over(response, *left_out), whole.body, response.content_type, whole.is_cached
        )

    def send(self, request: Request, jar: Jar, public_only: bool) -> Response:
        """For a robots.txt."""
        return self._fetch(request, self._home, 1, {}, public_only=public_only).response

    def let_go(self, response: Response) -> None:
        """It is in memory."""

    def _get(self, asked: Asked, url: Url) -> Whole:
        limit = 1 if self._permission(self, url) else self._options.per_host
        request, home = request_of(asked, url), self._home_for(asked)
        self._spend(len(request.body or b""))
        if asked.kind not in _KEPT_KINDS or request.method != "GET":
            return self._fetch(request, home, limit, {})
        headers = {name.lower(): value for name, value in asked.headers.items()}
        key = self._owner, home and home.origin, url.href
        whole = self._assets.get(key, headers, partial(self._fetch, request, home, limit))
        self._spend(len(whole.body) if whole.is_cached else 0)
        return whole

    def _home_for(self, asked: Asked) -> Url | None:
        """Returns the origin that may get the task's credentials, or None if another origin had a say in the URL."""
        if self._home is None or asked.is_a_strangers:
            return None
        earlier = map(parse_url, asked.redirected_from)
        return self._home if all(url and shares_origin(url, self._home) for url in earlier) else None

    def _fetch(
        self, request: Request, home: Url | None, limit: int, more: dict[str, bytes], *, public_only: bool = False
    ) -> Whole:
        name = host_name(request.url)
        is_own = name == host_name(self._page)
        turn: AbstractContextManager[object] = self._own.turn() if is_own else self._others.turn(name, limit)
        request = request._replace(headers={**request.headers, **more})
        with turn, self._ask(request, home, public_only, is_own=is_own) as response:
            if pushes_back(response):
                if is_own:
                    raise PushedBack(f"the page's request for {request.url.href[:200]} was answered {response.status}")
                self._others.rest(name, response.retry_after())
            pieces = []
            for piece in response.body(self._options.max_size):
                self._spend(len(piece))
                pieces.append(piece)
        return Whole(response.with_body(body := b"".join(pieces)), body)

    def _ask(self, request: Request, home: Url | None, public_only: bool, *, is_own: bool) -> Response:
        """A long poll must not keep the page's only permit from its other requests."""
        with deadline(self._patience if is_own else None, lambda: self._too_slow() if self._own.has_line else None):
            return self._visit.send_for_page(request, home, self._public_only or public_only)

    def _too_slow(self) -> FetchError:
        return FetchError("timeout", f"it took more than {show_duration(self._patience)}")

    def _spend(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise FetchError("too_large", f"a page's requests may come to {MAX_PAGE_BYTES // MIB} MiB")


def request_of(asked: Asked, url: Url, *left_out: str) -> Request:
    headers = {
        name: value.encode(errors="replace")
        for name, value in asked.headers.items()
        if name.lower() not in _NOT_SENT + left_out and not name.lower().startswith("sec-ch-ua")
    }
    return Request(url, asked.method, headers, asked.body)


def handed_over(response: Response, *left_out: str) -> list[tuple[str, str]]:
    return [header for header in response.headers if header[0].lower() not in _NOT_HANDED_OVER + left_out]
