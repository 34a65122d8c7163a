"""The stages of the fetch pipeline that render a page.

The page is first fetched and parsed like any other. If it is to be rendered, the browser gets that same body, and the
rendered page replaces the plain one for all later stages. A navigation by a script is followed like a redirect.
"""

import re
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

from scraperd.browser.pool import TabPool
from scraperd.browser.traffic import Fulfilment, InterceptedRequest, RequestHandler, Subrequest
from scraperd.engine.fetch import session
from scraperd.engine.fetch.context import Attempt, Hop, NextStep, PreviousPage, SessionEnded
from scraperd.engine.fetch.keeping import keep_response
from scraperd.engine.fetch.pipeline import RenderStages
from scraperd.engine.fetch.robots import RobotsPolicy, check_subrequest
from scraperd.engine.render.cache import AssetCache
from scraperd.engine.render.completeness import CompletenessCheck
from scraperd.engine.render.lease import RenderRequest, RenderResult, TabLease
from scraperd.engine.render.snapshots import MissingValues, SnapshotExtractor, content_type_header, missing_values
from scraperd.engine.render.subrequests import (
    HostThrottled,
    PageHostLimiter,
    SubrequestFetcher,
    ThirdPartyLimiter,
    headers_for_browser,
    to_request,
)
from scraperd.model.entry import Initiator
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_PAGE_BYTES
from scraperd.model.urls import Url, parse_url, route_of, site_of, with_fragment
from scraperd.system.lru_cache import LruCache
from scraperd.web.request import Request, started_by
from scraperd.web.response import REDIRECTS, Response

MAX_HISTORIES = 4096
TRIES_BEFORE_SKIPPING = 3
MAX_SKIPPED_IN_A_ROW = 100


class Renderer:
    """Renders an engine's pages, and holds what they share: the tabs, the cache and the limits on other hosts."""

    def __init__(self, tabs: TabPool, third_parties: ThirdPartyLimiter, robots: RobotsPolicy) -> None:
        self._tabs, self._third_parties, self._robots = tabs, third_parties, robots
        self._cache, self._predictor, self._completeness = AssetCache(), RenderPredictor(), CompletenessCheck()

    def stages(self) -> RenderStages:
        return RenderStages(stay_on_page_after_download, buffer_body, self.render)

    def render(self, attempt: Attempt, hop: Hop) -> NextStep:
        """Replaces the hop's page with the rendered one, if it should be rendered.

        Returns the next request if the page navigates elsewhere, and otherwise None.
        """
        if hop.held is None:
            return None
        plain = hop.page
        missing = missing_values(attempt, plain, plain)
        key = attempt.compiled.task_key, attempt.host.key, missing.names, hop.page.is_shell
        can_render = hop.page.is_html and _may_run_scripts(hop.response)
        if not (can_render and self._should_render(attempt, hop, missing, key)):
            attempt.client.drain_and_close(hop.held)
            return None
        body = b"".join(attempt.read_body(hop.response))
        hop.held.close()
        if hop.response.status == 200 and not body.strip():
            raise FetchError("http", "the server answered 200 with an empty body", retryable=True)
        attempt.rendering.is_rendered, attempt.revalidation.is_reusable, attempt.output.kept_page = True, False, None
        extractor = SnapshotExtractor(attempt, hop)
        rendered = self._render_in_browser(attempt, hop, body, extractor)
        if isinstance(rendered.outcome, InterceptedRequest):
            self._predictor.record(key, added_values=True)
            return _navigation_request(attempt, hop, body, rendered.outcome)
        _lease_of(attempt).release()
        _replace_plain_page(attempt, hop, extractor.final_hop(rendered.outcome), rendered.warnings)
        still_missing = missing_values(attempt, hop.page, plain)
        self._predictor.record(key, added_values=bool(missing.names - still_missing.names))
        self._completeness.check(attempt, hop, plain, still_missing, _lease_of(attempt).subrequests)
        return None

    def _should_render(self, attempt: Attempt, hop: Hop, missing: MissingValues, key: Hashable) -> bool:
        """Decides whether to render. With --render-if-needed, the page must lack a value that rendering may bring."""
        known = attempt.revalidation.previous and attempt.revalidation.previous.row.result.extras
        if _always_renders(attempt, hop):
            return True
        if not missing.names:
            return False
        # A page that the previous run rendered is rendered again, or its values would seem to have changed.
        if (known and known.rendered) or missing.is_loading or self._predictor.should_render(key):
            return True
        hop.page.detail = "It was not rendered, since rendering has added nothing to such pages of this host."
        attempt.revalidation.is_reusable = False
        return False

    def _render_in_browser(self, attempt: Attempt, hop: Hop, body: bytes, extractor: SnapshotExtractor) -> RenderResult:
        """Runs the page in the attempt's tab with the task's cookies, and puts the cookies that it sets in the jar."""
        if len(body) > MAX_PAGE_BYTES:
            raise FetchError("too_large", f"the page is too long to be rendered, with {len(body):,} bytes")
        compiled, url, page_host = attempt.compiled, hop.request.url, PageHostLimiter(attempt.host)
        public_only = attempt.location.public_only
        owner = compiled, attempt.session.login.number, public_only  # Pages share a tab only if all three match.

        def make_handler() -> RequestHandler:
            check_robots = partial(check_subrequest, self._robots, attempt)
            return SubrequestFetcher(
                attempt.client, attempt.options, page_host, self._third_parties, self._cache,
                check_robots=check_robots, budget=attempt.budget, owner=(compiled.task_key, *owner[1:]), page=url,
                public_only=public_only,
            ).handle  # fmt: skip

        headers = headers_for_browser(hop.response, "content-type", "content-disposition", "set-cookie", "refresh")
        document = Fulfilment(200, [*headers, content_type_header(hop.response, hop.page.charset)], body)
        cookies = compiled.profile.cookies_for_browser(attempt.client.seed, attempt.session.jar)
        attempt.rendering.lease = attempt.rendering.lease or TabLease(
            self._tabs, owner, attempt.options, attempt.budget
        )
        lease = _lease_of(attempt)
        try:
            rendered = lease.render(
                RenderRequest(_url_with_fragment(attempt, hop), document, cookies, make_handler, extractor)
            )
        except HostThrottled as refusal:
            raise FetchError("http", str(refusal), retryable=True) from None
        finally:
            page_host.release_borrowed(attempt.host.delay_for(compiled.limits))
            if attempt.trace.is_on:
                attempt.trace.note("render", url=url, requests=[*map(_trace_entry, lease.subrequests)])
        attempt.session.jar.put(
            each for each in rendered.cookies if attempt.session.site in (None, site_of(each.domain))
        )
        return rendered


def buffer_body(attempt: Attempt, hop: Hop) -> None:
    """Keeps the body as it is read, so that the browser can get it without a second request."""
    if hop.not_modified:
        return
    hop.held, hop.response = hop.response, hop.response.rereadable()
    if hop.response.content_type == "text/html" and _always_renders(attempt, hop):
        # Read it all now. The parser would give up on a slow body once it had found the title.
        deque(attempt.read_body(hop.response), 0)


def stay_on_page_after_download(attempt: Attempt, hop: Hop) -> None:
    """Goes back to the previous page if its script navigated to a download or to an empty response.

    A browser stays on the page in that case. So the page is rendered again, with that navigation blocked.
    """
    if not (attempt.rendering.lease and attempt.rendering.previous_page):
        return
    response, (request, plain, hops, target) = hop.response, attempt.rendering.previous_page
    attempt.rendering.previous_page = None
    if _is_download_or_empty(response):
        response.close()
        _lease_of(attempt).blocked_navigations.add(target)
        del attempt.progress.chain[hops:]
        attempt.location.url, hop.request, hop.response = request.url, request, plain
        attempt.result.status, attempt.result.content_type = plain.status, plain.content_type


def _lease_of(attempt: Attempt) -> TabLease:
    lease = attempt.rendering.lease
    assert isinstance(lease, TabLease)
    return lease


def _is_download_or_empty(response: Response) -> bool:
    is_attachment = (response.header("content-disposition") or "").lower().startswith("attachment")
    is_a_file = re.fullmatch("application/(?!.*(json|xml|pdf|script)$).*", response.content_type or "")
    return response.status in (204, 205) or is_attachment or bool(response.is_success and is_a_file)


def _always_renders(attempt: Attempt, hop: Hop) -> bool:
    """Returns whether the page is rendered whatever it lacks, because the plain page cannot show what is missing."""
    options = attempt.options
    return bool(options.render or options.scroll or options.click or route_of(_url_with_fragment(attempt, hop)))


def _may_run_scripts(response: Response) -> bool:
    """Returns False if the page's Content-Security-Policy sandboxes it without scripts, which also stops watcher.js."""
    rules = re.split("[;,]", ";".join(response.values("content-security-policy")).lower())
    return not any(words[:1] == ["sandbox"] and "allow-scripts" not in words for words in map(str.split, rules))


def _navigation_request(attempt: Attempt, hop: Hop, body: bytes, intercepted: InterceptedRequest) -> Request:
    """Turns a page's navigation into the next hop's request. Raises SessionEnded if it leads to the login page.

    The browser's Cookie header is dropped, since the jar supplies the cookies for this request and its redirects. The
    request's initiator decides which cookies and credentials may go.
    """
    if (target := with_fragment(parse_url(intercepted.url), intercepted.url)) is None:
        raise FetchError("bad_url", "a script sends the page to what is no usable HTTP URL")
    if attempt.options.logs_in and session.is_redirect_to_login(hop.request.url, target, attempt.session.login):
        raise SessionEnded
    hops = len(attempt.progress.chain)
    attempt.rendering.previous_page = PreviousPage(hop.request, hop.response.with_body(body), hops, intercepted.url)
    request = to_request(intercepted, target, "cookie", "accept", "upgrade-insecure-requests")
    initiator = Initiator() if intercepted.is_cross_origin else started_by(hop.request.url, attempt.client.seed)
    return request._replace(initiator=initiator)


def _url_with_fragment(attempt: Attempt, hop: Hop) -> str:
    """Returns the URL that the browser shows. The listed URL's fragment lasts through HTTP redirects that name none."""
    url: Url = hop.request.url
    is_inherited = "#" not in url.href and all(status in REDIRECTS for _, status in attempt.progress.chain)
    _, mark, fragment = (attempt.entry.url if is_inherited else url.href).partition("#")
    return f"{url.origin}{url.target}{mark}{fragment}"


def _trace_entry(subrequest: Subrequest) -> dict[str, object]:
    """Describes a subrequest for the output of `scraperctl try`."""
    response = subrequest.response
    return {
        "method": subrequest.method,
        "url": subrequest.url,
        "type": subrequest.kind.lower(),
        "status": response and response.status,
        "content_type": response and response.content_type,
        "cached": bool(response and response.is_cached),
        "refused": subrequest.failure_reason or (None if response else "it was still open when the page ended"),
    }


def _replace_plain_page(attempt: Attempt, hop: Hop, rendered: Hop, warnings: list[str]) -> None:
    """Makes the rendered page the hop's page, after checking that it is not the login form."""
    attempt.location.url, hop.request, hop.response = rendered.request.url, rendered.request, rendered.response
    if attempt.options.logs_in:
        session.check_session(attempt, hop)
    if attempt.options.keep_pages:
        keep_response(attempt, hop)
    hop.page = page = rendered.page
    page.refresh, page.detail = None, " ".join(filter(None, [page.detail, *warnings])) or None


@dataclass(slots=True)
class _History:
    """What rendering has recently achieved for one kind of page."""

    useless_renders: int = 0  # The renderings in a row that added nothing. It is negative after a useful one.
    pages_to_skip: int = 0


class RenderPredictor:
    """Learns where --render-if-needed adds nothing, and renders such pages less and less often.

    The key holds the task, the host and the names of the missing values, because a site's listings and its detail pages
    lack different things.
    """

    def __init__(self) -> None:
        self._histories: LruCache[_History] = LruCache(MAX_HISTORIES)

    def should_render(self, key: Hashable) -> bool:
        """Returns whether to render the next such page. The gap between tries doubles while they add nothing."""
        if (history := self._histories.get(key)) is None or history.useless_renders < TRIES_BEFORE_SKIPPING:
            return True
        if history.pages_to_skip:
            history.pages_to_skip -= 1
            return False
        history.pages_to_skip = min(2 ** (history.useless_renders - TRIES_BEFORE_SKIPPING + 1), MAX_SKIPPED_IN_A_ROW)
        return True

    def record(self, key: Hashable, *, added_values: bool) -> None:
        """Notes whether a rendering added values.

        After one that did, it takes many useless ones before a page is skipped again.
        """
        history = self._histories.get(key) or _History()
        history.useless_renders = -10 * TRIES_BEFORE_SKIPPING if added_values else min(history.useless_renders + 1, 20)
        self._histories.put(key, history)
