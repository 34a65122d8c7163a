"""The stages of a task that renders: the plain page is held, and the browser's takes its place where that is wanted."""

import re
from collections import deque
from collections.abc import Hashable
from functools import partial

from scraperd.browser.tabs import Tabs
from scraperd.browser.traffic import Answer, Asked, Exchange, Network
from scraperd.engine.fetch import login
from scraperd.engine.fetch.context import Attempt, Hop, NextStep, PreviousPage, SessionEnded
from scraperd.engine.fetch.manners import Manners, permit_request_of_page
from scraperd.engine.fetch.rendered_page import Views, lack_in, take_its_place, type_of
from scraperd.engine.render.assets import Assets
from scraperd.engine.render.errands import Errands, PushedBack, handed_over, request_of
from scraperd.engine.render.prospects import Lack, Prospects
from scraperd.engine.render.sitting import Drawn, Script, Sitting
from scraperd.engine.render.turns import OtherHosts, OwnHost
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_PAGE_BYTES
from scraperd.model.result import Initiator
from scraperd.model.sites import site_of
from scraperd.model.urls import Url, parse_url, route_of, with_fragment
from scraperd.web.request import Request, started_by
from scraperd.web.response import REDIRECTS, Response


def hold_page(attempt: Attempt, hop: Hop) -> None:
    """So that the browser can have the same body, which is fetched once."""
    if hop.not_modified:
        return
    hop.held, hop.response = hop.response, hop.response.rereadable()
    if hop.response.content_type == "text/html" and _is_rendered_anyway(attempt, hop):
        deque(attempt.read_body(hop.response), 0)  # else a reader that has its title would give up on a slow rest


def stay_if_no_page(attempt: Attempt, hop: Hop) -> None:
    """A script that opens a download leaves its page where it is. That page is drawn again, and kept from leaving."""
    if not (attempt.rendering.lease and attempt.rendering.previous_page):
        return
    response, (request, plain, hops, target) = hop.response, attempt.rendering.previous_page
    attempt.rendering.previous_page = None
    if _is_no_page(response):
        response.close()
        attempt.rendering.lease.stays_for.add(target)
        del attempt.progress.chain[hops:]
        attempt.location.url, hop.request, hop.response = request.url, request, plain
        attempt.result.status, attempt.result.content_type = plain.status, plain.content_type


class Renderer:
    def __init__(self, tabs: Tabs, others: OtherHosts, manners: Manners) -> None:
        self._tabs, self._others, self._manners = tabs, others, manners
        self._assets, self._prospects = Assets(), Prospects()

    def render(self, attempt: Attempt, hop: Hop) -> NextStep:
        if hop.held is None:
            return None
        lack = lack_in(attempt, hop.page)
        key = attempt.compiled.own, attempt.host.key, lack.names, hop.page.is_shell
        if not (hop.page.is_html and _may_run_scripts(hop.response) and self._is_wanted(attempt, hop, lack, key)):
            attempt.client.let_go(hop.held)
            return None
        body = b"".join(attempt.read_body(hop.response))
        hop.held.close()
        attempt.rendering.is_rendered, attempt.revalidation.is_reusable, attempt.output.kept_page = True, False, None
        views = Views(attempt, hop)
        drawn = self._draw(attempt, hop, body, views)
        if isinstance(drawn.outcome, Asked):
            self._prospects.note(key, has_added=True)
            return _leave(attempt, hop, body, drawn.outcome)
        assert attempt.rendering.lease is not None
        attempt.rendering.lease.end()
        take_its_place(attempt, hop, views.last(drawn.outcome), drawn.remarks)
        self._prospects.note(key, has_added=bool(lack.names - lack_in(attempt, hop.page).names))
        return None

    def _is_wanted(self, attempt: Attempt, hop: Hop, lack: Lack, key: Hashable) -> bool:
        known = attempt.revalidation.previous and attempt.revalidation.previous.row.result.more
        if _is_rendered_anyway(attempt, hop):
            return True
        if not lack.names:
            return False
        # A page that the previous run rendered is rendered again, or its values would seem to have changed.
        if (known and known.rendered) or self._prospects.is_worth_a_try(key):
            return True
        hop.page.detail = "It was not rendered, since rendering has added nothing to such pages of this host."
        attempt.revalidation.is_reusable = False
        return False

    def _draw(self, attempt: Attempt, hop: Hop, body: bytes, views: Views) -> Drawn:
        if len(body) > MAX_PAGE_BYTES:
            raise FetchError("too_large", f"the page is too long to be rendered, with {len(body):,} bytes")
        brief, url, own = attempt.compiled, hop.request.url, OwnHost(attempt.host)
        owner = brief, attempt.session.login.number, attempt.location.public_only

        def network() -> Network:
            permission = partial(permit_request_of_page, self._manners, attempt)
            return Errands(
                attempt.client, attempt.options, own, self._others, self._assets,
                permission=permission, owner=(brief.own, *owner[1:]), page=url,
                public_only=attempt.location.public_only,
            ).answer  # fmt: skip

        headers = handed_over(hop.response, "content-type", "content-disposition", "set-cookie", "refresh")
        document = Answer(200, [*headers, type_of(hop.response, hop.page.charset)], body)
        cookies = brief.profile.cookies_for_page(attempt.client.home, attempt.session.jar)
        attempt.rendering.lease = sitting = attempt.rendering.lease or Sitting(
            self._tabs, owner, attempt.options, attempt.budget
        )
        try:
            drawn = sitting.draw(Script(_address(attempt, hop), document, cookies, network, views))
        except PushedBack as refusal:
            raise FetchError("http", str(refusal), passing=True) from None
        finally:
            own.give_back(attempt.host.delay_for(brief.claim))
            if attempt.trace.is_on:
                attempt.trace.note("render", url=url, requests=[*map(_shown, sitting.exchanges)])
        attempt.session.jar.put(each for each in drawn.cookies if attempt.session.site in (None, site_of(each.domain)))
        return drawn


def _is_no_page(response: Response) -> bool:
    is_attachment = (response.header("content-disposition") or "").lower().startswith("attachment")
    is_a_file = re.fullmatch("application/(?!.*(json|xml|pdf|script)$).*", response.content_type or "")
    return response.status in (204, 205) or is_attachment or bool(response.is_success and is_a_file)


def _is_rendered_anyway(attempt: Attempt, hop: Hop) -> bool:
    """The plain page cannot show what it lacks of these."""
    options = attempt.options
    return bool(options.render or options.scroll or options.click or route_of(_address(attempt, hop)))


def _may_run_scripts(response: Response) -> bool:
    """Where its policy forbids them all, ours could not watch the page either."""
    rules = re.split("[;,]", ";".join(response.values("content-security-policy")).lower())
    return not any(words[:1] == ["sandbox"] and "allow-scripts" not in words for words in map(str.split, rules))


def _leave(attempt: Attempt, hop: Hop, body: bytes, asked: Asked) -> Request:
    if (target := with_fragment(parse_url(asked.url), asked.url)) is None:
        raise FetchError("bad_url", "a script sends the page to what is no usable HTTP URL")
    if attempt.options.logs_in and login.is_redirect_to_login(hop.request.url, target, attempt.session.login):
        raise SessionEnded
    hops = len(attempt.progress.chain)
    attempt.rendering.previous_page = PreviousPage(hop.request, hop.response.with_body(body), hops, asked.url)
    request = request_of(asked, target, "cookie", "accept", "upgrade-insecure-requests")
    initiator = Initiator() if asked.is_a_strangers else started_by(hop.request.url, attempt.client.home)
    return request._replace(initiator=initiator)


def _address(attempt: Attempt, hop: Hop) -> str:
    """As in a browser, the listed URL's fragment lasts through HTTP redirects that name none."""
    url: Url = hop.request.url
    is_inherited = "#" not in url.href and all(status in REDIRECTS for _, status in attempt.progress.chain)
    _, mark, fragment = (attempt.entry.url if is_inherited else url.href).partition("#")
    return f"{url.origin}{url.target}{mark}{fragment}"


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
