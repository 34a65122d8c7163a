"""A task's session with a site: sharing its cookies, noticing that it has ended, and confirming that the login worked.

`login.py` performs the logins. The store decides when one is needed, by the rules in `model/login.py`.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from time import monotonic
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import gevent
import msgspec

from scraperd.engine.fetch.context import Attempt, Hop, SessionEnded
from scraperd.formats import mime
from scraperd.model.errors import FetchError, Requeue
from scraperd.model.limits import MIB
from scraperd.model.login import MAX_FAILED_LOGINS
from scraperd.model.urls import Url, shares_origin, site_of
from scraperd.page.page import Page
from scraperd.protocol.engine_messages import SessionInfo, StoredJar
from scraperd.system.lru_cache import LruCache
from scraperd.web.cookies import Jar
from scraperd.web.request import Request
from scraperd.web.tcp import deadline

MAX_JARS = 4096
MAX_JARS_BYTES = 8 * MIB
FRESH_SECONDS = 10.0  # An older jar is reread, to get the cookies that other engines have received.

_START_PAGE = re.compile(r"(/index\.\w+)?")
_LOGIN_PATH = re.compile(r"(log|sign)[-_]?[io]n", re.IGNORECASE)
_PASSWORD_INPUT = re.compile(rb"""type\s*=\s*["']?password""", re.IGNORECASE)  # This spares most pages a parse.
_LOGIN_QUERY_VALUE = re.compile(r"^[^/]*(log|sign)[-_]?[io]n[^/]*$|^\w+/login$", re.IGNORECASE)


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
    if _asks_for_login(attempt, hop):
        attempt.client.drain_and_close(hop.response)
        raise SessionEnded


def _asks_for_login(attempt: Attempt, hop: Hop) -> bool:
    response, url, session = hop.response, hop.request.url, attempt.session.login
    if session.token:
        had_token = shares_origin(url, attempt.client.seed) and attempt.compiled.profile.may_send_token(url)
        return response.status == 401 and had_token
    if target := response.location(url):
        return is_redirect_to_login(url, target, session)
    if site_of(url.host) not in session.sites:  # The login neither visited this site nor got cookies for it.
        return False
    may_show_form = response.is_success or response.status == 403
    return response.status == 401 or (may_show_form and _shows_login_form(attempt, hop))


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
    session = attempt.session.login
    if len(session.forms) < 2 and not _PASSWORD_INPUT.search(body):
        return False
    from scraperd.page.login import asks_for_login, read_login_page  # Only a task that logs in needs it.

    page = attempt.parse(partial(read_login_page, url, response.headers, body))
    names, is_login_page = attempt.options.login_fields, _is_login_page(url, session)
    return attempt.parse(partial(asks_for_login, page, names, session.forms, is_login_page=is_login_page))


def is_login_or_logout(session: SessionInfo, page: Page, url: Url) -> bool:
    """Returns whether a page's link leads to the login page or would log out. A task that logs in skips it."""
    from scraperd.page.logout import is_logout_url

    return url.href in page.logout_links or is_logout_url(url) or is_dedicated_login_page(url, session)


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


# Confirming that the login worked


class LoginConfirmer:
    """Looks for proof that the site has accepted the password, where the login itself gave none.

    Some sites answer a wrong password with an ordinary page. So a login counts as refused until a page opens that is
    closed without it.
    """

    def __init__(self) -> None:
        self._pages_seen: LruCache[int] = LruCache(MAX_JARS)  # by task and session

    def confirm_login(self, attempt: Attempt, hop: Hop) -> None:
        """Marks the session as confirmed if this page, which has just opened, is known to need a login.

        That is so if it asked for one in an earlier session. If no further login is allowed, a few other pages are
        requested once more without the session, to see whether they ask.
        """
        session, extras = attempt.session.login, attempt.progress.extras
        if not session.refusals or site_of(hop.request.url.host) not in session.sites:
            return
        if extras and extras.auth_failures and extras.auth_failures.last_session != session.number:
            attempt.session.is_confirmed = True
        elif session.refusals >= MAX_FAILED_LOGINS and hop.request.body is None and self._is_in_sample(attempt):
            attempt.session.is_confirmed = _needs_session(attempt, hop.request.url)

    def _is_in_sample(self, attempt: Attempt) -> bool:
        """Returns True for a session's pages number 1, 2, 4, 8 and so on, so that public pages cost few requests."""
        key = attempt.compiled.limits.serial, attempt.session.login.number
        self._pages_seen.put(key, count := (self._pages_seen.get(key) or 0) + 1)
        return count.bit_count() == 1


def _needs_session(attempt: Attempt, url: Url) -> bool:
    """Requests the URL with no session after the host's delay, and returns whether it asks for a login.

    The page itself has been read already, so neither the time that this takes nor its failure counts against it.
    """
    hop, too_slow = Hop(Request(url)), partial(FetchError, "timeout", "")
    with suppress(FetchError, Requeue), attempt.budget:
        gevent.sleep(attempt.host.delay_for(attempt.compiled.limits))
        try:
            with deadline(attempt.options.timeout, too_slow):
                hop.response = attempt.client.send(hop.request, Jar(), attempt.location.public_only)
                return _asks_for_login(attempt, hop)
        finally:
            hop.close()
    return False
