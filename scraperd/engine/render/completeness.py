"""Checks that a rendered page is whole. One that is not is tried again, and then fails, with the rows that it has."""

from collections.abc import Sequence
from contextlib import suppress

from scraperd.browser.request_names import Purpose, endpoint_of, words_in
from scraperd.browser.traffic import Subrequest
from scraperd.engine.fetch import extract
from scraperd.engine.fetch.context import Attempt, Hop, SessionEnded
from scraperd.engine.fetch.session import is_dedicated_login_page
from scraperd.engine.render.lease import lease_of
from scraperd.engine.render.lost_requests import (
    PageFacts,
    Shortfall,
    describe_failed_requests,
    describe_loss,
    is_transient,
    lost_requests,
    requests_that_cost_data,
)
from scraperd.engine.render.snapshots import MissingValues, values_of
from scraperd.model.errors import ErrorKind, FetchError
from scraperd.model.result import Incomplete, empty_in_every_row, is_empty
from scraperd.model.urls import parse_url, site_of
from scraperd.page.page import Page
from scraperd.page.placeholders import is_loading_row, without_placeholders
from scraperd.system.lru_cache import LruCache

MAX_FORBIDDEN_ENDPOINTS = 1024


class CompletenessCheck:
    """Judges an engine's rendered pages, and remembers the endpoints that answer 401 even after a new login."""

    def __init__(self) -> None:
        self._forbidden: LruCache[bool] = LruCache(MAX_FORBIDDEN_ENDPOINTS)

    def check(
        self, attempt: Attempt, hop: Hop, plain: Page, missing: MissingValues, requests: Sequence[Subrequest]
    ) -> None:
        """Raises SessionEnded if the page's API wants a login, and FetchError if the page may lack data.

        `hop` has the rendered page, and `plain` is the same page before its scripts ran.
        """
        facts = _page_facts(attempt, hop, plain, missing)
        costly = requests_that_cost_data(requests, facts)
        if attempt.options.logs_in:
            _check_for_login_form(attempt, lacks_values=bool(missing.names) or attempt.options.wants_title_only)
            self._check_session(attempt, requests, costly)
        if attempt.options.table and hop.page.items:  # A grid has rows of empty cells as spacers, and for its filters.
            hop.page.items = [row for row in hop.page.items if not all(map(is_empty, row.values()))]
        had_placeholders = _remove_placeholders(hop.page)
        if costly:
            _fail(attempt, hop, _loss_error(costly), is_list=facts.is_list)
        if missing.is_loading:
            detail = "the page still shows a placeholder for one of its values; give it a longer --timeout"
            _fail(attempt, hop, FetchError("render", detail, retryable=True), is_list=facts.is_list)
        if had_placeholders:
            message = "Parts of the page were still loading when it was read; --scroll or --wait-for may bring them."
            mark_incomplete(attempt, hop.page, Incomplete("rendering", message))
        if missing.names or facts.is_unchanged:
            _add_detail(hop.page, describe_failed_requests(requests))

    def explain(self, attempt: Attempt, error: FetchError, requests: Sequence[Subrequest]) -> FetchError:
        """Returns the error for a page that failed in the browser. A lost request may explain a failed action.

        It raises SessionEnded if that request was refused for want of a login.
        """
        if error.error != "action":
            return error
        assert attempt.location.url is not None
        costly = requests_that_cost_data(requests, PageFacts(site_of(attempt.location.url.host), Shortfall.MISSING))
        if attempt.options.logs_in:
            _check_for_login_form(attempt, lacks_values=True)
            self._check_session(attempt, requests, costly)
        if not costly:
            return error
        detail = f"{error.detail}. The page's request for {costly[0].url[:200]} {describe_loss(costly[0])}"
        return FetchError("action", detail, retryable=any(map(is_transient, costly)))

    def _check_session(self, attempt: Attempt, requests: Sequence[Subrequest], costly: Sequence[Subrequest]) -> None:
        """Raises SessionEnded if a request to the site of the login was answered 401, or was sent to the login page.

        Some endpoints refuse even a user who has just logged in. They are ignored as long as they cost no data.
        """
        session, failures = attempt.session.login, attempt.progress.extras and attempt.progress.extras.auth_failures
        has_logged_in_again = bool(failures and failures.last_session != session.number)
        refused = [each for each in lost_requests(requests) if each.status == 401 and each.purpose != Purpose.TRACKING]
        redirected = [
            each
            for each in requests
            if each.is_data and each.status and each.is_redirected and (url := parse_url(each.url))
            if is_dedicated_login_page(url, session)
        ]
        for request in (*refused, *redirected):
            key, url = (attempt.compiled.task_key, endpoint_of(request.url)), parse_url(request.url)
            if not (url and site_of(url.host) in session.sites):
                continue
            if request.status != 401 or request in costly or not (has_logged_in_again or self._forbidden.get(key)):
                raise SessionEnded
            self._forbidden.put(key, True)


def _check_for_login_form(attempt: Attempt, *, lacks_values: bool) -> None:
    """Raises SessionEnded if an app whose scripts draw its login form shows that in place of the page's values."""
    session, url = attempt.session.login, attempt.location.url
    is_same_app = session.storage is not None and url is not None and site_of(url.host) in session.sites
    if is_same_app and lacks_values and lease_of(attempt).asks_for_password:
        raise SessionEnded


def mark_incomplete(attempt: Attempt, page: Page, incomplete: Incomplete) -> None:
    """Says that a page which is otherwise `ok` may lack items or values."""
    attempt.output.incomplete = attempt.output.incomplete or incomplete
    _add_detail(page, incomplete.message)


def _add_detail(page: Page, sentence: str) -> None:
    page.detail = " ".join(filter(None, [page.detail, sentence])) or None


def _page_facts(attempt: Attempt, hop: Hop, plain: Page, missing: MissingValues) -> PageFacts:
    page, options = hop.page, attempt.options
    values = values_of(page)
    return PageFacts(
        site_of(hop.request.url.host),
        _shortfall(attempt, page, missing),
        frozenset(word for name in missing.names if name.startswith("field ") for word in words_in(name[6:])),
        is_list=options.takes_lists,
        is_unchanged=values == values_of(plain) and page.links == plain.links,
        values=values,
    )


def _shortfall(attempt: Attempt, page: Page, missing: MissingValues) -> Shortfall:
    if missing.is_loading or (missing.is_everything and page.is_shell):
        return Shortfall.BLANK
    previous, now = attempt.revalidation.previous, page.fields or {"items": page.items, "title": page.title}
    was = (previous and previous.values) or {}
    if any(not is_empty(value) and name in now and is_empty(now[name]) for name, value in was.items()):
        return Shortfall.VANISHED
    return Shortfall.MISSING if missing.names else Shortfall.NONE


def _remove_placeholders(page: Page) -> bool:
    """Replaces the placeholders that are left in the page's values with null, and returns whether there were any."""
    before = page.items, page.fields
    if page.items:
        page.items = [without_placeholders(row) for row in page.items if not is_loading_row(row)]
    elif page.fields:
        page.fields = without_placeholders(page.fields)
    if (page.items, page.fields) == before:
        return False
    names = [*(page.fields or (before[0] or [{}])[0])]
    page.empty_fields = empty_in_every_row(names, page.items or [page.fields or {}])
    return True


def _loss_error(lost: Sequence[Subrequest]) -> FetchError:
    """Returns the error for a page that lost these requests. It is tried again if any of them may then succeed."""
    first = next((each for each in lost if each.error), lost[0])  # A refusal or a limit says the most.
    others = f", and {len(lost) - 1:,} more of its requests were lost" if len(lost) > 1 else ""
    detail = (
        f"the page's request for {first.url[:200]} {describe_loss(first)}{others}, so the page may lack data. "
        "If it does not need that request, name it with --block"
    )
    kind: ErrorKind = "http" if first.status else "timeout" if first.is_open else "render"
    return FetchError(kind, detail, retryable=any(map(is_transient, lost)))


def _fail(attempt: Attempt, hop: Hop, error: FetchError, *, is_list: bool) -> None:
    """Raises the error. The failed result keeps the values that the page has, so that a long list is not lost."""
    with suppress(FetchError):
        extract.take_values(attempt, hop)
    attempt.output.incomplete = Incomplete("paging" if is_list else "rendering", error.sentence)
    raise error
