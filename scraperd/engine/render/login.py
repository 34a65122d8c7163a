"""The stage of a login that uses the browser, for a form that a script draws or sends.

What the page then has in `localStorage` and `sessionStorage` becomes a part of the session, like its cookies.
"""

import re
from collections.abc import Callable
from functools import partial

import msgspec

from scraperd.browser.frames import DomSnapshot
from scraperd.browser.login import send_login_forms, wait_for_answer
from scraperd.browser.readiness import PageWaiter
from scraperd.browser.traffic import InterceptedRequest
from scraperd.browser.visit import Visit
from scraperd.engine.fetch.context import DONE, Attempt, Hop, NextStep, StartOver
from scraperd.engine.fetch.login import check_destination, count_password, has_sent_password, progress_of, whole_body
from scraperd.engine.render.lease import PageSteps, RenderResult, lease_of
from scraperd.engine.render.lost_requests import describe_loss, is_transient, lost_requests
from scraperd.engine.render.navigation import navigation_request
from scraperd.model.errors import FetchError
from scraperd.model.limits import KIB, MAX_STORAGE_BYTES
from scraperd.model.login import SentForm, WebStorage
from scraperd.page.login import LoginPage, password_inputs, read_login_page, self_sending_form
from scraperd.page.page import Page
from scraperd.system.lru_cache import LruCache

_SCRIPT = re.compile(rb"<script\b", re.IGNORECASE)
_HANDLED_BY_SCRIPT = re.compile(rb"(?:local|session)Storage\b[^;\n]{0,40}(?:token|jwt|auth)", re.IGNORECASE)

Render = Callable[[Attempt, Hop, bytes, PageSteps], RenderResult]


def log_in_with_browser(render: Render, unused_keys: LruCache[bool], attempt: Attempt, hop: Hop) -> NextStep:
    """Does this page's part of the login in the browser. Returns None for a page that the plain stages can handle."""
    progress, url, body = progress_of(attempt), hop.request.url, whole_body(attempt, hop)
    hop.response = hop.response.with_body(body)
    page = attempt.parse(partial(read_login_page, url, hop.response.headers, body))
    if not (page.document.html and attempt.parse(partial(_needs_browser, attempt, page, body))):
        return None
    had_sent_password = has_sent_password(attempt)
    if not had_sent_password and progress.key is None:
        count_password(unused_keys, attempt)
    hop.page = Page(is_html=True, charset=page.document.charset_name)
    progress.storage = progress.storage or {}
    try:
        rendered = render(attempt, hop, body, _LoginSteps(unused_keys, attempt, hop))
    except BaseException:
        if not has_sent_password(attempt) and unused_keys.pop(progress.key):
            attempt.progress_extras.forms_sent, progress.key = attempt.progress_extras.forms_sent - 1, None
        raise
    _keep_storage(attempt, rendered.storage)
    if isinstance(rendered.outcome, InterceptedRequest):
        request = navigation_request(attempt, hop, body, rendered.outcome)
        if progress.forms and not had_sent_password and (request.body or _names_a_value(attempt, request.url.target)):
            check_destination(url, request.url, attempt.client.seed)
            if has_sent_password(attempt):  # The form itself carries the password, which has been counted already.
                progress.password_is_next = True
                unused_keys.put(progress.key, True)
        return request
    _check_answer(attempt, is_refused=lease_of(attempt).asks_for_password)
    attempt.session.is_confirmed = True
    return DONE


def _needs_browser(attempt: Attempt, page: LoginPage, body: bytes) -> bool:
    """Returns whether the page's scripts have a part in the login. A form that the page POSTs by itself needs none."""
    if not _SCRIPT.search(body) or page.refresh or self_sending_form(page):
        return False
    if progress_of(attempt).storage is not None or _HANDLED_BY_SCRIPT.search(body):
        return True
    names = attempt.options.login_fields.keys()
    posted = [form for form in page.forms if form.node.attrs.sget("method").lower() == "post"]
    return not (has_sent_password(attempt) or any(password_inputs(form) or names & set(form.names) for form in posted))


class _LoginSteps:
    """What the browser does in one page of a login. It types the password once, even if the tab crashes after that."""

    def __init__(self, unused_keys: LruCache[bool], attempt: Attempt, hop: Hop) -> None:
        self._unused_keys, self._attempt, self._url = unused_keys, attempt, hop.request.url
        self._progress, self._has_typed = progress_of(attempt), False

    def __call__(self, page: PageWaiter, visit: Visit) -> DomSnapshot:
        if self._has_typed:
            raise StartOver
        if not has_sent_password(self._attempt):
            self._progress.forms = [*self._progress.forms]
            send_login_forms(page, self._attempt.options.login_fields, self._progress.forms, self._before_sending)
        wait_for_answer(page)
        return DomSnapshot(self._url.href, b"")

    def _before_sending(self, form: SentForm) -> None:
        attempt, progress, url = self._attempt, self._progress, self._url
        check_destination(url, url, attempt.client.seed)
        if form.passwords and not self._unused_keys.pop(progress.key):
            raise StartOver  # It was counted before a crash, and may have been sent.
        self._has_typed = True
        progress.first_page = progress.first_page or url.origin + url.target
        progress.forms.append(form)
        if form.passwords:
            attempt.progress_extras.form_page = progress.first_page
        attempt.trace.note("submit", url=url, inputs=list(form.names))


def _names_a_value(attempt: Attempt, target: str) -> bool:
    """Returns whether a URL's query has a login field, as that of a form which is sent by GET has."""
    return any(f"{name}=" in target for name in attempt.options.login_fields)


def _keep_storage(attempt: Attempt, storage: WebStorage) -> None:
    progress = progress_of(attempt)
    progress.storage = (progress.storage or {}) | storage
    if len(msgspec.json.encode(progress.storage)) > MAX_STORAGE_BYTES:
        raise FetchError("login", f"the site keeps more than {MAX_STORAGE_BYTES // KIB} KiB in the browser's storage")


def _check_answer(attempt: Attempt, *, is_refused: bool) -> None:
    """Fails the login if the page still shows the form. It is tried again if the site failed to answer it."""
    if not is_refused:
        return
    lost = [each for each in lost_requests(lease_of(attempt).subrequests) if each.is_data and each.round]
    if failed := next((each for each in lost if each.method == "POST" and (each.error or is_transient(each))), None):
        detail = f"the form's request for {failed.url.partition('?')[0]} {describe_loss(failed)}"
        raise FetchError("login", detail, retryable=is_transient(failed))
    raise FetchError("login", "the page still shows its login form, so it has refused the values of --login-field")
