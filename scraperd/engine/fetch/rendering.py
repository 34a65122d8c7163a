"""The stages of a task that renders: the plain page is held, and the browser's takes its place where that is wanted."""

from collections.abc import Hashable
from functools import partial

from scraperd.browser.readiness import Snapshot
from scraperd.browser.tabs import Tabs
from scraperd.browser.traffic import Answer, Asked, Exchange, Network
from scraperd.engine.fetch import answers, sessions
from scraperd.engine.fetch.attempt import Attempt, Hop, LeftPage, SessionEnded, Verdict
from scraperd.engine.fetch.findings import wants_links
from scraperd.engine.fetch.manners import Manners, permit_request_of_page
from scraperd.engine.render.assets import Assets
from scraperd.engine.render.errands import Errands, PushedBack, handed_over, request_of
from scraperd.engine.render.prospects import Lack, Prospects, lack_of
from scraperd.engine.render.sitting import Drawn, Script, Sitting
from scraperd.engine.render.turns import OtherHosts, OwnHost
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_PAGE_BYTES
from scraperd.model.sites import site_of
from scraperd.model.urls import Url, parse_url, route_of, with_route
from scraperd.page.reader import Page
from scraperd.web.request import Request
from scraperd.web.response import Response, WholeBody

_XHTML = "application/xhtml+xml"
_OF_THE_PLAIN_BODY = ("content-type", "etag", "last-modified", "refresh")
_FOR_DATA = ("Script", "XHR", "Fetch")


def hold_page(attempt: Attempt, hop: Hop) -> None:
    """So that the browser can have the same body, which is fetched once."""
    if not hop.is_read:
        hop.held, hop.response = hop.response, hop.response.rereadable()


def stay_if_no_page(attempt: Attempt, hop: Hop) -> None:
    """A script that opens a download leaves its page where it is. That page is drawn again, and kept from leaving."""
    if not (attempt.sitting and attempt.left_page):
        return
    response, (request, plain, hops, target) = hop.response, attempt.left_page
    attempt.left_page = None
    if response.status in (204, 205) or (response.header("content-disposition") or "").lower().startswith("attachment"):
        response.close()
        attempt.sitting.stays_for.add(target)
        del attempt.progress.chain[hops:]
        attempt.url, hop.request, hop.response = request.url, request, plain
        attempt.result.status, attempt.result.content_type = plain.status, plain.content_type


class Renderer:
    def __init__(self, tabs: Tabs, others: OtherHosts, manners: Manners) -> None:
        self._tabs, self._others, self._manners = tabs, others, manners
        self._assets, self._prospects = Assets(), Prospects()

    def render(self, attempt: Attempt, hop: Hop) -> Verdict:
        if hop.held is None:
            return None
        lack = _lack(attempt, hop.page)
        key = attempt.brief.own, attempt.host.key, lack.names
        if not (hop.page.is_html and self._is_wanted(attempt, hop, lack, key)):
            attempt.visit.let_go(hop.held)
            return None
        body = b"".join(attempt.body(hop.response))
        hop.held.close()
        attempt.is_rendered, attempt.may_be_recalled = True, False
        pages = _Pages(attempt, hop)
        drawn = self._draw(attempt, hop, body, pages)
        if isinstance(drawn.outcome, Asked):
            self._prospects.note(key, has_added=True)
            return _leave(attempt, hop, body, drawn.outcome)
        assert attempt.sitting is not None
        attempt.sitting.end()
        _take_its_place(attempt, hop, pages.hop_of(drawn.outcome), drawn.remarks)
        self._prospects.note(key, has_added=bool(lack.names - _lack(attempt, hop.page).names))
        return None

    def _is_wanted(self, attempt: Attempt, hop: Hop, lack: Lack, key: Hashable) -> bool:
        options, known = attempt.options, attempt.known and attempt.known.row.result.more
        if options.render or options.scroll or options.click or route_of(_address(attempt, hop)):
            return True  # the plain page cannot show what it lacks of these
        if not lack.names:
            return False
        if (known and known.rendered) or self._prospects.is_worth_a_try(key):  # else its values would seem changed
            return True
        hop.page.detail = "It was not rendered, since rendering has added nothing to such pages of this host."
        attempt.may_be_recalled = False
        return False

    def _draw(self, attempt: Attempt, hop: Hop, body: bytes, pages: "_Pages") -> Drawn:
        if len(body) > MAX_PAGE_BYTES:
            raise FetchError("too_large", f"the page is too long to be rendered, with {len(body):,} bytes")
        brief, url, own = attempt.brief, hop.request.url, OwnHost(attempt.host)
        owner = brief, attempt.session.number, attempt.public

        def network() -> Network:
            permission = partial(permit_request_of_page, self._manners, attempt)
            return Errands(
                attempt.visit, attempt.options, own, self._others, self._assets,
                permission=permission, owner=(brief.own, *owner[1:]), page=url, public_only=attempt.public,
            ).answer  # fmt: skip

        headers = handed_over(hop.response, "content-type", "content-disposition", "set-cookie", "refresh")
        document = Answer(200, [*headers, _type_of(hop.response, hop.page.charset)], body)
        cookies = brief.profile.cookies_for_page(attempt.visit.home, attempt.jar)
        attempt.sitting = sitting = attempt.sitting or Sitting(self._tabs, owner, attempt.options, attempt.budget)
        try:
            drawn = sitting.draw(Script(_address(attempt, hop), document, cookies, network, pages.is_empty))
        except PushedBack as refusal:
            raise FetchError("http", str(refusal), passing=True) from None
        finally:
            own.give_back(attempt.host.delay_for(brief.claim))
            if attempt.trace.is_on:
                attempt.trace.note("render", url=url, requests=[*map(_shown, sitting.exchanges)])
        attempt.jar.put(each for each in drawn.cookies if attempt.site in (None, site_of(each.domain)))
        return drawn


class _Pages:
    """Reads what the browser shows as any other response is read. The last reading is kept."""

    def __init__(self, attempt: Attempt, plain: Hop) -> None:
        self._attempt, self._plain = attempt, plain
        self._last: tuple[Snapshot, Hop] | None = None

    def hop_of(self, snapshot: Snapshot) -> Hop:
        if self._last is None or self._last[0] != snapshot:
            attempt, request, sent = self._attempt, self._plain.request, self._plain.response
            shown = with_route(parse_url(snapshot.url), snapshot.url)  # a script may have changed its path
            url = shown if shown and shown.origin == request.url.origin else request.url
            hop = Hop(request._replace(url=url))
            headers = [*handed_over(sent, *_OF_THE_PLAIN_BODY), _type_of(sent, "utf-8")]
            hop.response = Response(sent.status, sent.reason, headers, WholeBody(snapshot.html), sent.peer)
            attempt.parse.start_afresh()
            answers.read_page(attempt, hop)
            self._last = snapshot, hop
        return self._last[1]

    def is_empty(self, snapshot: Snapshot) -> bool:
        page = self.hop_of(snapshot).page
        is_as_it_came = page.is_shell and page.title == self._plain.page.title
        return _lack(self._attempt, page).is_total or is_as_it_came


def _take_its_place(attempt: Attempt, hop: Hop, drawn: Hop, remarks: list[str]) -> None:
    assert attempt.sitting is not None
    attempt.url, hop.request, hop.response = drawn.request.url, drawn.request, drawn.response
    if attempt.options.keep_pages:
        del hop.page
        answers.keep_page(attempt, hop)
    hop.page = page = drawn.page
    page.refresh, lack = None, _lack(attempt, page)
    if attempt.options.logs_in:
        sessions.notice_its_end(attempt, hop)
    if lack.names:
        _blame_a_request(attempt, attempt.sitting.exchanges, lack)
    page.detail = (
        " ".join(filter(None, [page.detail, *remarks, attempt.sitting.refusals if lack.names else ""])) or None
    )


def _blame_a_request(attempt: Attempt, exchanges: list[Exchange], lack: Lack) -> None:
    """A page that lacks values because its data did not come is tried again, and is never taken for an empty one."""
    assert attempt.url is not None
    for each in exchanges:
        url, status = parse_url(each.url), each.answer.status if each.answer else None
        if each.kind not in _FOR_DATA or url is None:
            continue
        site = site_of(url.host)
        wants_login = status == 401 or (status and sessions.is_only_for_logins(url, attempt.session))
        if lack.is_total and attempt.options.logs_in and site in attempt.session.sites and wants_login:
            raise SessionEnded
        if lack.is_total or (site == site_of(attempt.url.host) and not attempt.is_last):
            if status in answers.RETRIED_STATUSES:
                raise FetchError("http", f"the page's request for {each.url} was answered {status}", passing=True)
            if each.error and each.error.passing:
                raise FetchError("render", f"the page's request for {each.url} failed: {each.why_not}", passing=True)


def _leave(attempt: Attempt, hop: Hop, body: bytes, asked: Asked) -> Request:
    if (target := with_route(parse_url(asked.url), asked.url)) is None:
        raise FetchError("bad_url", "a script sends the page to what is no usable HTTP URL")
    if attempt.options.logs_in and sessions.is_sent_to_log_in(hop.request.url, target, attempt.session):
        raise SessionEnded
    attempt.left_page = LeftPage(hop.request, hop.response.with_body(body), len(attempt.progress.chain), asked.url)
    return request_of(asked, target, "cookie", "accept", "upgrade-insecure-requests")


def _address(attempt: Attempt, hop: Hop) -> str:
    """As in a browser, the listed URL's fragment lasts through redirects that name none."""
    url: Url = hop.request.url
    _, mark, fragment = (url.href if "#" in url.href else attempt.entry.url).partition("#")
    return f"{url.origin}{url.target}{mark}{fragment}"


def _lack(attempt: Attempt, page: Page) -> Lack:
    assert attempt.url is not None
    return lack_of(page, attempt.options, links=wants_links(attempt.entry, attempt.brief.recipe, attempt.url))


def _type_of(response: Response, charset: str | None) -> tuple[str, str]:
    essence = _XHTML if response.content_type == _XHTML else "text/html"
    return "Content-Type", f"{essence}; charset={charset or 'utf-8'}"


def _shown(exchange: Exchange) -> dict[str, object]:
    answer = exchange.answer
    return {
        "method": exchange.method,
        "url": exchange.url,
        "type": exchange.kind.lower(),
        "status": answer and answer.status,
        "content_type": answer and answer.content_type,
        "cached": bool(answer and answer.is_cached),
        "refused": exchange.why_not or (None if answer else "it was still open when the page ended"),
    }
