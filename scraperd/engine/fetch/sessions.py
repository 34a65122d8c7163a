"""The stages that give a fetch its site's cookies, and that notice when a login's session has ended."""

import re
from dataclasses import dataclass
from functools import lru_cache
from time import monotonic
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import msgspec

from scraperd.engine.fetch.attempt import Attempt, Hop, SessionEnded
from scraperd.engine.lookups import Lookups
from scraperd.engine.recent import Recent
from scraperd.model.limits import MIB
from scraperd.model.sites import site_of
from scraperd.model.urls import Url
from scraperd.page import mime
from scraperd.page.forms import read_forms
from scraperd.protocol.link import Question, SessionNote, StoredJar
from scraperd.web.cookies import Jar

MAX_JARS = 4096
MAX_JARS_BYTES = 8 * MIB
FRESH_SECONDS = 10.0  # then a jar is read again, for what the site's hosts in other engines have set

_START_PAGE = re.compile(r"(/index\.\w+)?")
_FOR_LOGINS = re.compile(r"(log|sign)[-_]?[io]n", re.IGNORECASE)
_PASSWORD = re.compile(rb"""type\s*=\s*["']?password""", re.IGNORECASE)  # spares most pages a second parse
_NAMES_A_PAGE = re.compile(r"^[^/]*(log|sign)[-_]?[io]n[^/]*$|^\w+/login$", re.IGNORECASE)
_LOGOUT = re.compile(r"(?<![a-z])(log|sign)[-_]?(out|off)(?![a-z]|-[a-z])", re.IGNORECASE)


@dataclass(slots=True)
class _Kept:
    jar: Jar
    ticket: int = -1  # it has the cookies of every page that led to a row up to this one
    read_at: float = 0.0


class Sessions:
    """The jars of the sites that were last visited. The store has them all."""

    def __init__(self, lookups: Lookups) -> None:
        self._lookups = lookups
        self._jars: Recent[_Kept] = Recent(MAX_JARS, MAX_JARS_BYTES)

    def open(self, attempt: Attempt, hop: Hop) -> None:
        if attempt.site is not None:
            return
        site = site_of(hop.request.url.host)
        key = attempt.brief.claim.serial, attempt.session.number, site
        kept = self._jars.get(key)
        if kept is None or kept.ticket < attempt.place.ticket or monotonic() - kept.read_at > FRESH_SECONDS:
            with attempt.budget:
                answer = self._lookups.ask(Question("jar", attempt.place.task, site))
            stored = msgspec.msgpack.decode(answer, type=StoredJar) if answer else StoredJar(0, b"")
            kept = self._jars.get(key) or _Kept(Jar())  # another fetcher may have made it meanwhile
            kept.jar.merge(stored.cookies)
            kept.ticket, kept.read_at = max(kept.ticket, stored.ticket), monotonic()
        kept.jar.merge(attempt.progress.cookies)  # of a chain that began before the task had sessions
        self._jars.put(key, kept, kept.jar.size)
        attempt.site, attempt.jar = site, kept.jar


def notice_its_end(attempt: Attempt, hop: Hop) -> None:
    response, url, session = hop.response, hop.request.url, attempt.session
    target = response.location(url)
    is_sent_there = target and is_sent_to_log_in(url, target, session)
    if is_sent_there or (response.status == 401 and attempt.site in session.sites):
        attempt.visit.let_go(response)
        raise SessionEnded
    if (response.is_success or response.status == 403) and attempt.site in session.sites and _shows_form(attempt, hop):
        raise SessionEnded


def is_sent_to_log_in(url: Url, target: Url, session: SessionNote) -> bool:
    return is_only_for_logins(target, session) and not _is_login_page(url, session)


def _shows_form(attempt: Attempt, hop: Hop) -> bool:
    """Some sites show their login form in the place of any page, with no redirect."""
    response, url = hop.response, hop.request.url
    if not mime.may_be_html(mime.content_type(response.headers).essence):
        return False
    with response:
        body = b"".join(attempt.body(response))
    hop.response = response.with_body(body)
    forms = attempt.parse(lambda: read_forms(url, response.headers, body).forms if _PASSWORD.search(body) else [])
    given, is_its_page = attempt.options.login_fields.keys(), _is_login_page(url, attempt.session)
    # Elsewhere, a form that asks for more may be one for editing an account.
    return any(form.is_for(given) and (is_its_page or given >= set(form.typed)) for form in forms)


def is_login_or_logout(session: SessionNote, url: Url) -> bool:
    """A crawl behind a login follows no such link."""
    return bool(_LOGOUT.search(url.target)) or is_only_for_logins(url, session)


def _is_login_page(url: Url, session: SessionNote) -> bool:
    page, here = _place_of(session.page), _place_of(url.href)
    return page[:2] == here[:2] and page.query <= here.query


def is_only_for_logins(url: Url, session: SessionNote) -> bool:
    """The form's page may be the start page too, or the one script that serves a whole site."""
    if not _is_login_page(url, session):
        return False
    page = _place_of(session.page)
    if page.query or _FOR_LOGINS.search(page.path):
        return True
    leads_back = (value.startswith(("/", "http")) for _, value in parse_qsl(urlsplit(url.href).query))
    return not _START_PAGE.fullmatch(page.path) and all(leads_back)


class _Place(NamedTuple):
    host: str
    path: str
    query: frozenset[tuple[str, str]]


@lru_cache(maxsize=64)
def _place_of(href: str | None) -> _Place:
    """A query may be what makes a page the login page, but for its tokens and where it leads back to."""
    parts = urlsplit(href or "")
    query = frozenset(pair for pair in parse_qsl(parts.query) if _NAMES_A_PAGE.search(pair[1]))
    return _Place(parts.hostname or "", parts.path.partition(";")[0].rstrip("/"), query)
