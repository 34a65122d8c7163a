"""Reads what the browser shows, and puts it in the plain page's place."""

from scraperd.browser.readiness import Snapshot, Turn
from scraperd.browser.traffic import Exchange
from scraperd.engine.fetch import login
from scraperd.engine.fetch.context import Attempt, Hop, SessionEnded
from scraperd.engine.fetch.links import wants_links
from scraperd.engine.fetch.response import RETRIED_STATUSES, keep_response, read_page
from scraperd.engine.render.errands import handed_over
from scraperd.engine.render.gathering import Gathering
from scraperd.engine.render.prospects import Lack, lack_of
from scraperd.engine.render.sitting import refusals_among
from scraperd.model.errors import FetchError
from scraperd.model.sites import site_of
from scraperd.model.urls import parse_url, with_route
from scraperd.page.page import Page
from scraperd.web.response import Response, WholeBody

_XHTML = "application/xhtml+xml"
_OF_THE_PLAIN_BODY = ("content-type", "etag", "last-modified", "refresh")


class Views:
    """Reads what the browser shows as any other response is read. The last reading is kept."""

    def __init__(self, attempt: Attempt, plain: Hop) -> None:
        self._attempt, self._plain = attempt, plain
        self._last: tuple[Snapshot, Hop] | None = None
        self._gathering = Gathering()

    def hop_of(self, snapshot: Snapshot) -> Hop:
        if self._last is None or self._last[0] != snapshot:
            attempt, request, sent = self._attempt, self._plain.request, self._plain.response
            shown = with_route(parse_url(snapshot.url), snapshot.url)  # a script may have changed its path
            url = shown if shown and shown.origin == request.url.origin else request.url
            hop = Hop(request._replace(url=url))
            headers = [*handed_over(sent, *_OF_THE_PLAIN_BODY), type_of(sent, "utf-8")]
            hop.response = Response(sent.status, sent.reason, headers, WholeBody(snapshot.html), sent.peer)
            attempt.parse.start_afresh()
            read_page(attempt, hop)
            self._last = snapshot, hop
        return self._last[1]

    def last(self, snapshot: Snapshot) -> Hop:
        hop = self.hop_of(snapshot)
        self._gathering.add_to(hop.page)
        return hop

    def has_moved_on(self, snapshot: Snapshot, turn: Turn) -> bool:
        return self._gathering.take(self.hop_of(snapshot).page, turn)

    def is_empty(self, snapshot: Snapshot) -> bool:
        page = self.hop_of(snapshot).page
        is_as_it_came = page.is_shell and page.title == self._plain.page.title
        return lack_in(self._attempt, page).is_total or is_as_it_came


def take_its_place(attempt: Attempt, hop: Hop, drawn: Hop, remarks: list[str]) -> None:
    attempt.location.url, hop.request, hop.response = drawn.request.url, drawn.request, drawn.response
    page, lack = drawn.page, lack_in(attempt, drawn.page)
    if attempt.options.logs_in:
        login.check_session(attempt, hop)
    suspects = _suspects(attempt, hop.page, page, lack)
    _blame_a_request(attempt, suspects, lack)
    if attempt.options.keep_pages:
        keep_response(attempt, hop)
    page.refresh, page.detail = None, " ".join(filter(None, [page.detail, *remarks, refusals_among(suspects)])) or None
    hop.page = page


def _suspects(attempt: Attempt, plain: Page, drawn: Page, lack: Lack) -> list[Exchange]:
    """The requests whose failure could have cost the page values."""
    assert attempt.rendering.lease is not None
    assert attempt.location.url is not None
    if lack.names:
        return attempt.rendering.lease.exchanges
    title_only = attempt.options.wants_title_only
    may_be_placeholders = drawn.title == plain.title if title_only else drawn.fields and drawn.fields == plain.fields
    site = site_of(attempt.location.url.host)
    return [
        each
        for each in attempt.rendering.lease.exchanges
        if each.is_for_data and (each.is_for_more or (may_be_placeholders and _site_of(each) == site))
    ]


def _site_of(exchange: Exchange) -> str | None:
    url = parse_url(exchange.url)
    return site_of(url.host) if url else None


def _blame_a_request(attempt: Attempt, exchanges: list[Exchange], lack: Lack) -> None:
    """A page whose data did not come is tried again, and is never taken for an empty one, nor for a changed one."""
    assert attempt.location.url is not None
    must_be_whole = not attempt.is_last or attempt.options.since
    for each in exchanges:
        url, status = parse_url(each.url), each.status
        if not each.is_for_data or url is None:
            continue
        site = site_of(url.host)
        wants_login = status == 401 or (status and login.is_dedicated_login_page(url, attempt.session.login))
        if lack.is_total and attempt.options.logs_in and site in attempt.session.login.sites and wants_login:
            raise SessionEnded
        if lack.is_total or (site == site_of(attempt.location.url.host) and must_be_whole):
            if status in RETRIED_STATUSES:
                raise FetchError("http", f"the page's request for {each.url} was answered {status}", passing=True)
            if each.error and each.error.passing:
                raise FetchError("render", f"the page's request for {each.url} failed: {each.why_not}", passing=True)


def lack_in(attempt: Attempt, page: Page) -> Lack:
    assert attempt.location.url is not None
    return lack_of(
        page, attempt.options, links=wants_links(attempt.entry, attempt.compiled.recipe, attempt.location.url)
    )


def type_of(response: Response, charset: str | None) -> tuple[str, str]:
    essence = _XHTML if response.content_type == _XHTML else "text/html"
    return "Content-Type", f"{essence}; charset={charset or 'utf-8'}"
