"""Follows a rendered page that goes to another URL, by a script, a form or an action, like a redirect."""

import re

from scraperd.browser.tab import is_same_page
from scraperd.browser.traffic import InterceptedRequest
from scraperd.engine.fetch import session
from scraperd.engine.fetch.context import Attempt, Hop, PreviousPage, SessionEnded
from scraperd.engine.render.lease import lease_of
from scraperd.engine.render.subrequests import to_request
from scraperd.model.entry import ActionProgress, Initiator
from scraperd.model.errors import FetchError
from scraperd.model.urls import Url, parse_url, with_fragment
from scraperd.web.request import Request, fetch_metadata, started_by
from scraperd.web.response import REDIRECTS, Response

# Chromium saves these types and does not show them.
_FILE_TYPE = re.compile(
    r"application/(?!.*(json|xml|pdf|script)$).*"
    r"|text/(x-)?(csv|tsv|(comma|tab)-separated-values|v?calendar|vcard|vcf|directory|ldif|qif|ofx|rtf|ms-.*)"
)


def navigation_request(attempt: Attempt, hop: Hop, body: bytes, intercepted: InterceptedRequest) -> Request:
    """Turns a page's navigation into the next hop's request. Raises SessionEnded if it leads to the login page.

    The browser's Cookie header is dropped, since the jar supplies the cookies for this request and its redirects. The
    request's initiator decides which cookies and credentials may go.
    """
    page, state = hop.request.url, attempt.rendering
    if (target := with_fragment(parse_url(intercepted.url), intercepted.url)) is None:
        raise FetchError("bad_url", "a script sends the page to what is no usable HTTP URL")
    if attempt.options.logs_in and session.is_redirect_to_login(page, target, attempt.session.login):
        raise SessionEnded
    hops, before, after = len(attempt.progress.chain), action_progress(attempt), lease_of(attempt).visit.progress
    state.previous_page = PreviousPage(hop.request, hop.response.with_body(body), hops, intercepted.url, before)
    attempt.progress_extras.actions = after
    state.reloads = state.reloads + 1 if before == after and is_same_page(target.href, page.href) else 0
    request = to_request(intercepted, target, attempt.options, "cookie", "accept", "upgrade-insecure-requests")
    metadata = fetch_metadata(None if intercepted.is_cross_origin else page, [target], "navigate", "document")
    initiator = Initiator() if intercepted.is_cross_origin else started_by(page, attempt.client.seed)
    return request._replace(headers={**request.headers, **metadata}, initiator=initiator)


def stay_on_page_after_download(attempt: Attempt, hop: Hop) -> None:
    """Goes back to the previous page if its script navigated to a download or to an empty response.

    A browser stays on the page in that case. So the page is rendered again, with that navigation blocked.
    """
    if not (attempt.rendering.lease and attempt.rendering.previous_page):
        return
    response, (request, plain, hops, target, actions) = hop.response, attempt.rendering.previous_page
    attempt.rendering.previous_page = None
    if _is_download_or_empty(response):
        response.close()
        lease_of(attempt).blocked_navigations.add(target.partition("#")[0])
        del attempt.progress.chain[hops:]
        attempt.location.url, hop.request, hop.response = request.url, request, plain
        attempt.result.status, attempt.result.content_type = plain.status, plain.content_type
        attempt.progress_extras.actions = actions


def action_progress(attempt: Attempt) -> ActionProgress:
    """Returns how far the actions have come in the attempt's earlier pages."""
    return (attempt.progress.extras and attempt.progress.extras.actions) or ActionProgress()


def url_with_fragment(attempt: Attempt, hop: Hop) -> str:
    """Returns the URL that the browser shows. The listed URL's fragment lasts through HTTP redirects that name none."""
    url: Url = hop.request.url
    is_inherited = "#" not in url.href and all(status in REDIRECTS for _, status in attempt.progress.chain)
    listed = (attempt.traits.is_login and attempt.options.login) or attempt.entry.url
    _, mark, fragment = (listed if is_inherited else url.href).partition("#")
    return f"{url.origin}{url.target}{mark}{fragment}"


def _is_download_or_empty(response: Response) -> bool:
    is_attachment = (response.header("content-disposition") or "").lower().startswith("attachment")
    is_a_file = response.is_success and _FILE_TYPE.fullmatch(response.content_type or "")
    return response.status in (204, 205) or is_attachment or bool(is_a_file)
