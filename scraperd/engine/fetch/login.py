"""Logins and sessions: submitting the login form, sharing a site's cookies, and noticing that a session has ended.

A login is the one URL of an unlisted task, and has stages of its own. The store decides when one is needed, by the
rules in `model/login.py`.
"""

import re
from dataclasses import dataclass
from functools import lru_cache, partial
from time import monotonic
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import msgspec

from scraperd.engine.fetch.context import DONE, Attempt, Hop, NextStep, SendLater, SessionEnded, Stage
from scraperd.model.errors import FetchError
from scraperd.model.limits import MIB
from scraperd.model.login import MAX_FAILED_LOGINS
from scraperd.model.submission import Submission
from scraperd.model.urls import Url, parse_url, site_of
from scraperd.page import mime
from scraperd.page.login import (
    LoginPage,
    fill_login_form,
    is_login_form,
    is_logout_url,
    password_inputs,
    read_login_page,
    text_inputs,
)
from scraperd.protocol.engine_messages import SessionInfo, StoredJar
from scraperd.system.lru_cache import LruCache
from scraperd.web.cookies import Jar
from scraperd.web.request import Request, form_request, started_by

MAX_JARS = 4096
MAX_JARS_BYTES = 8 * MIB
FRESH_SECONDS = 10.0  # An older jar is reread, to get the cookies that other engines have received.

_START_PAGE = re.compile(r"(/index\.\w+)?")
_LOGIN_PATH = re.compile(r"(log|sign)[-_]?[io]n", re.IGNORECASE)
_PASSWORD_INPUT = re.compile(rb"""type\s*=\s*["']?password""", re.IGNORECASE)  # This spares most pages a parse.
_LOGIN_QUERY_VALUE = re.compile(r"^[^/]*(log|sign)[-_]?[io]n[^/]*$|^\w+/login$", re.IGNORECASE)


# Logging in


def lenient_after_submit(stage: Stage, attempt: Attempt, hop: Hop) -> NextStep:
    """Runs a stage, but ends the login as a success if the stage refuses the page that the submitted form redirects to.

    That page may be missing, forbidden, or disallowed by robots.txt, although the login itself has worked.
    """
    try:
        return stage(attempt, hop)
    except FetchError as error:
        is_harmless = error.error == "robots" or (error.error == "http" and hop.response.status in (403, 404, 410))
        if is_harmless and _is_submitted(attempt) and hop.request.body is None:
            return DONE
        raise


def submit_or_verify(attempt: Attempt, hop: Hop) -> NextStep:
    """Reads a page of the login. It fills in and submits the form, or, if that is done, checks the site's answer."""
    url, response = hop.request.url, hop.response
    with response:
        page = attempt.parse(partial(read_login_page, url, response.headers, b"".join(attempt.read_body(response))))
    if page.refresh and not any(map(password_inputs, page.forms)):
        return Request(page.refresh, initiator=started_by(url, attempt.client.seed))
    if _is_submitted(attempt):
        return _verify_login(attempt, page)
    attempt.trace.note("form", url=url, inputs=[form.names for form in page.forms if password_inputs(form)])
    form = attempt.parse(partial(fill_login_form, page.forms, attempt.options.login_fields)).submission
    request = _login_request(form, url, attempt.client.seed)
    extras = attempt.progress_extras
    if extras.forms_sent >= MAX_FAILED_LOGINS:
        raise FetchError("login", f"the form was sent {MAX_FAILED_LOGINS} times, and the site failed to answer it")
    extras.forms_sent += 1
    extras.form_page = url.origin + url.target
    attempt.trace.note("submit", url=request.url, inputs=[name for name, _ in form.pairs])
    return SendLater(request)  # The count is committed first, so that retries cannot lock the account.


def _is_submitted(attempt: Attempt) -> bool:
    return attempt.progress_extras.form_page is not None


def _verify_login(attempt: Attempt, page: LoginPage) -> NextStep:
    """Fails the login if the answer shows the login form again. Any other answer counts as a success."""
    if any(is_login_form(form, attempt.options.login_fields) for form in page.forms):
        raise FetchError("login", "the site showed its login form again, so it has refused the values of --login-field")
    return DONE


def _login_request(form: Submission, page: Url, given: Url) -> Request:
    """Returns the POST for a filled-in form, as a browser would send it.

    `page` is where the form was found, and `given` is the URL of --login. The values are never sent to another site, or
    over http if either of those is https.
    """
    action = parse_url(form.action)
    assert action is not None
    for url in (page, action):
        if site_of(url.host) != site_of(given.host):
            raise FetchError("login", f"it leads to {url.host}, and login values go only to the site of --login")
    if action.scheme == "http" and "https" in (page.scheme, given.scheme):
        raise FetchError("login", f"the form would send the password to {action.origin}, in the clear")
    return form_request(form, page, given)._replace(initiator=None)


# Sharing cookies within a site


@dataclass(slots=True)
class _CachedJar:
    """An engine's copy of one site's cookies, with a note of how up to date it is."""

    jar: Jar
    ticket: int = -1  # The jar has the cookies of every page that led to a pending URL with this ticket or a lower one.
    read_at: float = 0.0


class SiteJars:
    """Caches the cookie jars of recently visited sites, for each task and login. The store has all of them."""

    def __init__(self) -> None:
        self._jars: LruCache[_CachedJar] = LruCache(MAX_JARS, MAX_JARS_BYTES)

    def use_site_jar(self, attempt: Attempt, hop: Hop) -> None:
        """Gives the attempt the cookie jar that its task shares on this site, after rereading it if it may be stale."""
        if attempt.session.site is not None or attempt.session.is_private:
            return
        site = site_of(hop.request.url.host)
        key = attempt.compiled.limits.serial, attempt.session.login.number, site
        cached = self._jars.get(key)
        if cached is None or cached.ticket < attempt.pending_key.ticket or monotonic() - cached.read_at > FRESH_SECONDS:
            answer = attempt.look_up("jar", site)
            stored = msgspec.msgpack.decode(answer, type=StoredJar) if answer else StoredJar(0, b"")
            cached = self._jars.get(key) or _CachedJar(Jar())  # Another fetcher may have made it meanwhile.
            cached.jar.merge(stored.cookies)
            cached.ticket, cached.read_at = max(cached.ticket, stored.ticket), monotonic()
        cached.jar.merge(attempt.progress.cookies)  # From redirects that began before the task had sessions.
        self._jars.put(key, cached, cached.jar.size)
        attempt.session.site, attempt.session.jar = site, cached.jar


# Noticing that the session has ended


def check_session(attempt: Attempt, hop: Hop) -> None:
    """Raises SessionEnded if the response asks for a login: by a redirect, by a 401, or by showing the login form."""
    response, url, session = hop.response, hop.request.url, attempt.session.login
    target = response.location(url)
    took_part = attempt.session.site in session.sites  # The login visited this site, or got cookies for it.
    is_redirected = target and is_redirect_to_login(url, target, session)
    if is_redirected or (response.status == 401 and took_part):
        attempt.client.drain_and_close(response)
        raise SessionEnded
    if (response.is_success or response.status == 403) and took_part and _shows_login_form(attempt, hop):
        raise SessionEnded


def is_redirect_to_login(url: Url, target: Url, session: SessionInfo) -> bool:
    """Returns whether going from `url` to `target` means that the site wants a login."""
    return is_dedicated_login_page(target, session) and not _is_login_page(url, session)


def _shows_login_form(attempt: Attempt, hop: Hop) -> bool:
    """Returns whether the response holds the login form, which some sites show in place of a page with no redirect.

    It reads the whole body, and leaves a copy in `hop.response` for the later stages.
    """
    response, url = hop.response, hop.request.url
    if not mime.may_be_html(mime.content_type(response.headers).essence):
        return False
    with response:
        body = b"".join(attempt.read_body(response))
    hop.response = response.with_body(body)
    forms = attempt.parse(
        lambda: read_login_page(url, response.headers, body).forms if _PASSWORD_INPUT.search(body) else []
    )
    given, is_login_page = attempt.options.login_fields.keys(), _is_login_page(url, attempt.session.login)
    # On any other page, a form that asks for more than the login fields may be for editing an account.
    return any(is_login_form(form, given) and (is_login_page or given >= text_inputs(form)) for form in forms)


def is_login_or_logout(session: SessionInfo, url: Url) -> bool:
    """Returns whether a link leads to the login page or would log out. A crawl behind a login skips such links."""
    return is_logout_url(url) or is_dedicated_login_page(url, session)


def _is_login_page(url: Url, session: SessionInfo) -> bool:
    page, here = _page_identity(session.page), _page_identity(url.href)
    return page[:2] == here[:2] and page.query <= here.query


def is_dedicated_login_page(url: Url, session: SessionInfo) -> bool:
    """Returns whether the URL is the login page, and that page serves no other purpose.

    The form may instead be on the start page, or in one script that serves the whole site. A redirect to such a page
    does not mean that the session has ended.
    """
    if not _is_login_page(url, session):
        return False
    page = _page_identity(session.page)
    if page.query or _LOGIN_PATH.search(page.path):
        return True
    are_return_urls = (value.startswith(("/", "http")) for _, value in parse_qsl(urlsplit(url.href).query))
    return not _START_PAGE.fullmatch(page.path) and all(are_return_urls)


class _PageIdentity(NamedTuple):
    """The parts of a URL that decide whether it is the login page."""

    host: str
    path: str
    query: frozenset[tuple[str, str]]


@lru_cache(maxsize=64)
def _page_identity(href: str | None) -> _PageIdentity:
    """Returns a URL's host, its path, and those query parameters that name a login page, such as action=login.

    Other parameters, such as tokens and return URLs, differ from one visit to the next.
    """
    parts = urlsplit(href or "")
    query = frozenset(pair for pair in parse_qsl(parts.query) if _LOGIN_QUERY_VALUE.search(pair[1]))
    return _PageIdentity(parts.hostname or "", parts.path.partition(";")[0].rstrip("/"), query)
