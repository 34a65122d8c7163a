"""The stages of the fetch pipeline that render a page.

The page is first fetched and parsed like any other. If it is to be rendered, the browser gets that same body, and the
rendered page replaces the plain one for all later stages.
"""

import re
from collections import deque
from collections.abc import Hashable
from functools import partial
from typing import Literal

from scraperd.browser.frames import DomSnapshot
from scraperd.browser.pool import TabPool
from scraperd.browser.traffic import PICTURE_KINDS, Fulfilment, InterceptedRequest, RequestHandler, RequestRules
from scraperd.browser.visit import visit_page
from scraperd.engine.fetch import session
from scraperd.engine.fetch.context import Attempt, Hop, NextStep
from scraperd.engine.fetch.forms import list_values
from scraperd.engine.fetch.keeping import keep_response
from scraperd.engine.fetch.pipeline import RenderStages
from scraperd.engine.fetch.robots import RobotsPolicy, check_subrequest
from scraperd.engine.render.cache import AssetCache
from scraperd.engine.render.completeness import CompletenessCheck, mark_incomplete
from scraperd.engine.render.dead_routes import not_found_message
from scraperd.engine.render.lease import PageSteps, RenderRequest, RenderResult, TabLease, lease_of
from scraperd.engine.render.navigation import (
    action_progress,
    navigation_request,
    stay_on_page_after_download,
    url_with_fragment,
)
from scraperd.engine.render.predictor import RenderPredictor
from scraperd.engine.render.snapshots import MissingValues, SnapshotExtractor, content_type_header, missing_values
from scraperd.engine.render.subrequests import (
    HostThrottled,
    PageHostLimiter,
    SubrequestFetcher,
    ThirdPartyLimiter,
    headers_for_browser,
)
from scraperd.engine.render.trace import trace_rendering
from scraperd.model.actions import Action
from scraperd.model.bodies import placeholders_in
from scraperd.model.config import Browser, Ceiling
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_PAGE_BYTES
from scraperd.model.result import Incomplete
from scraperd.model.urls import route_of, site_of
from scraperd.page.page import Page
from scraperd.system.lru_cache import LruCache
from scraperd.web.response import Response

MAX_RELOADS = 5  # A page that refreshes itself is reloaded once, and up to this often while it has no values.

_CLOSED_SHADOW_ROOT = re.compile(rb"""(shadowrootmode\s*=\s*["']?)closed""")
_META_REFRESH = re.compile(rb"""(http-equiv\s*=\s*["']?)(?=refresh)""", re.IGNORECASE)


class Renderer:
    """Renders an engine's pages, and holds what they share: the tabs, the cache and the limits on other hosts."""

    def __init__(self, robots: RobotsPolicy) -> None:
        self.tabs, self._third_parties, self._robots = TabPool(), ThirdPartyLimiter(), robots
        self._cache, self._predictor, self._completeness = AssetCache(), RenderPredictor(), CompletenessCheck()

    def configure(self, browser: Browser, ceilings: dict[str, Ceiling]) -> None:
        self.tabs.settings, self._third_parties.ceilings = browser, ceilings

    def stages(self) -> RenderStages:
        return RenderStages(stay_on_page_after_download, buffer_body, self.render, self.log_in)

    def render(self, attempt: Attempt, hop: Hop) -> NextStep:
        """Replaces the hop's page with the rendered one, if it should be rendered.

        Returns the next request if the page navigates elsewhere, and otherwise None.
        """
        if hop.held is None:
            return None
        plain = hop.page
        missing = missing_values(attempt, plain, plain)
        key = attempt.compiled.task_key, attempt.host.key, missing.names, plain.is_shell
        can_render = plain.is_html and _may_run_scripts(hop.response)
        if not (can_render and self._should_render(attempt, hop, missing, key)):
            attempt.client.drain_and_close(hop.held)
            _check_no_action_is_left(attempt, plain)
            return None
        body = b"".join(attempt.read_body(hop.response))
        hop.held.close()
        attempt.rendering.is_rendered, attempt.revalidation.is_reusable, attempt.output.kept_page = True, False, None
        extractor = SnapshotExtractor(attempt, hop)
        steps = partial(visit_page, actions=_actions_for(attempt), may_reload=attempt.rendering.reloads < MAX_RELOADS)
        rendered = self._render_in_browser(attempt, hop, body, steps, extractor)
        if isinstance(rendered.outcome, InterceptedRequest):
            self._predictor.record(key, added_values=True)
            return navigation_request(attempt, hop, body, rendered.outcome)
        lease_of(attempt).release()
        _replace_plain_page(attempt, hop, extractor.final_hop(rendered.outcome), rendered)
        still_missing = missing_values(attempt, hop.page, plain)
        self._predictor.record(key, added_values=bool(missing.names - still_missing.names))
        self._completeness.check(attempt, hop, plain, still_missing, lease_of(attempt).subrequests)
        _check_route(attempt, hop.page, plain, rendered.outcome)
        _note_if_cut_short(attempt, hop.page, rendered, extractor)
        return None

    def log_in(self, unused_keys: LruCache[bool], attempt: Attempt, hop: Hop) -> NextStep:
        """The stage for the pages of a login, in a task that renders."""
        from scraperd.engine.render.login import log_in_with_browser  # It needs the whole HTML reader.

        render = partial(self._render_in_browser, extractor=SnapshotExtractor(attempt, hop))
        return log_in_with_browser(render, unused_keys, attempt, hop)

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

    def _render_in_browser(
        self, attempt: Attempt, hop: Hop, body: bytes, steps: PageSteps, extractor: SnapshotExtractor
    ) -> RenderResult:
        """Runs the page in the attempt's tab with the task's cookies, and puts the cookies that it sets in the jar."""
        if len(body) > MAX_PAGE_BYTES:
            raise FetchError("too_large", f"the page is too long to be rendered, with {len(body):,} bytes")
        compiled, options, page_host = attempt.compiled, attempt.options, PageHostLimiter(attempt.host)
        # Pages share a tab only if all three of these match.
        owner = compiled, attempt.session.login.number, attempt.location.public_only
        lease = attempt.rendering.lease = attempt.rendering.lease or TabLease(self.tabs, owner, options, attempt.budget)
        assert isinstance(lease, TabLease)
        request = RenderRequest(
            url_with_fragment(attempt, hop),
            _document(attempt, hop, body),
            compiled.profile.cookies_for_browser(attempt.client.seed, attempt.session.jar),
            partial(self._request_handler, attempt, hop, page_host),
            RequestRules(options.block, compiled.recipe.responses, options.takes_pictures),
            {text: each._asdict() for text, each in compiled.recipe.browser_selectors.items()},
            extractor,
            steps,
            action_progress(attempt),
            ignores_reloads=attempt.rendering.reloads > 0 and not attempt.traits.is_login,
            storage=attempt.session.login.storage,
            reads_storage=attempt.traits.is_login,
        )
        rendered = None
        try:
            rendered = lease.render(request)
        except HostThrottled as refusal:
            raise FetchError("http", str(refusal), retryable=True) from None
        except FetchError as error:
            raise self._completeness.explain(attempt, error, lease.subrequests) from None
        finally:
            page_host.release_borrowed(attempt.host.delay_for(compiled.limits))
            if attempt.trace.is_on and not attempt.traits.is_login:  # A login's URLs may hold secrets.
                is_finished = rendered is not None and isinstance(rendered.outcome, DomSnapshot)
                trace_rendering(attempt, hop.request.url, lease, is_finished=is_finished)
        attempt.session.jar.put(
            each for each in rendered.cookies if attempt.session.site in (None, site_of(each.domain))
        )
        return rendered

    def _request_handler(self, attempt: Attempt, hop: Hop, page_host: PageHostLimiter) -> RequestHandler:
        """Returns what fetches a page's requests. Pictures have a limit of bytes of their own."""
        public_only = attempt.location.public_only
        data, pictures = (
            SubrequestFetcher(
                attempt.client, attempt.options, page_host, self._third_parties, self._cache,
                check_robots=partial(check_subrequest, self._robots, attempt), budget=attempt.budget,
                owner=(attempt.compiled.task_key, attempt.session.login.number, public_only), page=hop.request.url,
                public_only=public_only,
            )
            for _ in range(2)
        )  # fmt: skip
        return lambda request: (pictures if request.kind in PICTURE_KINDS else data).handle(request)


def buffer_body(attempt: Attempt, hop: Hop) -> None:
    """Keeps the body as it is read, so that the browser can get it without a second request."""
    if hop.not_modified:
        return
    hop.held, hop.response = hop.response, hop.response.rereadable()
    if hop.response.content_type == "text/html" and _always_renders(attempt, hop):
        # Read it all now. The parser would give up on a slow body once it had found the title.
        deque(attempt.read_body(hop.response), 0)


def _always_renders(attempt: Attempt, hop: Hop) -> bool:
    """Returns whether the page is rendered whatever it lacks, because the plain page cannot show what is missing."""
    options = attempt.options
    return bool(options.render or options.scroll or options.click or route_of(url_with_fragment(attempt, hop)))


def _may_run_scripts(response: Response) -> bool:
    """Returns False if the page's Content-Security-Policy sandboxes it without scripts, which also stops ours."""
    rules = re.split("[;,]", ";".join(response.values("content-security-policy")).lower())
    return not any(words[:1] == ["sandbox"] and "allow-scripts" not in words for words in map(str.split, rules))


def _document(attempt: Attempt, hop: Hop, body: bytes) -> Fulfilment:
    """Returns the page for the browser.

    A shadow tree that the markup declares as closed is opened, since no script could read it. A <meta> refresh is
    disabled if there are actions, since it would undo them halfway.
    """
    headers = headers_for_browser(hop.response, "content-type", "content-disposition", "set-cookie", "refresh")
    body = _CLOSED_SHADOW_ROOT.sub(rb"\1open", body)
    if attempt.options.do:
        body = _META_REFRESH.sub(rb"\1no-", body)
    return Fulfilment(200, [*headers, content_type_header(hop.response, hop.page.charset)], body)


def _actions_for(attempt: Attempt) -> list[Action]:
    """Returns the actions for this URL, with the list's values filled in.

    Actions that type text or use the list's values are a search, which leads to the pages that the task then finds.
    Doing it again in those would lead back to its first results, so they get only the optional clicks.
    """
    actions, entry = attempt.options.actions, attempt.entry
    is_found = not entry.is_start and (attempt.paging.before or (entry.provenance and entry.provenance.depth))
    if is_found and any(action.verb == "fill" or placeholders_in([action.value]) for action in actions):
        return [action for action in actions if action.is_optional and action.verb == "click"]
    cells = list_values(attempt) if actions else {}
    return [action.filled(cells) for action in actions]


def _check_no_action_is_left(attempt: Attempt, page: Page) -> None:
    """Fails a page that cannot be rendered, if it is HTML or an action led to it, and it has an action to do."""
    done = action_progress(attempt).done
    if (done or page.is_html) and (left := [each for each in _actions_for(attempt)[done:] if not each.is_optional]):
        reason = "the page forbids scripts" if page.is_html else "the action before it led to what is no web page"
        raise FetchError("action", f"the action '{left[0].text}' could not be done: {reason}")


def _replace_plain_page(attempt: Attempt, hop: Hop, final: Hop, rendered: RenderResult) -> None:
    """Makes the rendered page the hop's page, after checking that it is not the login form."""
    attempt.location.url, hop.request, hop.response = final.request.url, final.request, final.response
    if attempt.options.logs_in:
        session.check_session(attempt, hop)
    if attempt.options.keep_pages:
        keep_response(attempt, hop)
    if kept := attempt.output.kept_page:
        kept.screenshot, kept.pdf = rendered.pictures.screenshot, rendered.pictures.pdf
    hop.page = page = final.page
    page.refresh, page.detail = None, " ".join(filter(None, [page.detail, *rendered.warnings])) or None


def _check_route(attempt: Attempt, page: Page, plain: Page, snapshot: DomSnapshot) -> None:
    """Fails an app's page that says it does not exist. The server of such an app answers 200 for every route."""
    is_drawn_by_script = route_of(snapshot.url) or plain.is_shell or page.title != plain.title
    if (
        is_drawn_by_script
        and not attempt.options.do
        and (message := not_found_message(page.title, snapshot.heading, snapshot.url))
    ):
        attempt.result.title = page.title
        raise FetchError("http", f"the page's scripts say that it does not exist: {message}")


def _note_if_cut_short(attempt: Attempt, page: Page, rendered: RenderResult, extractor: SnapshotExtractor) -> None:
    """Marks a page that keeps its rows, but may have had more."""
    cause: Literal["paging", "rendering"] = "paging" if attempt.options.takes_lists else "rendering"
    if reason := lease_of(attempt).visit.list_report.cut_short:
        mark_incomplete(attempt, page, Incomplete(cause, f"The page's list was cut short: {reason}."))
    elif extractor.may_have_merged_rows:
        message = (
            "The list shows a few rows at a time, and they look alike. Use --each with a field that tells them apart."
        )
        mark_incomplete(attempt, page, Incomplete(cause, message))
    elif rendered.is_unsettled:
        mark_incomplete(attempt, page, Incomplete(cause, "The page's values were still changing; see --wait-for."))
