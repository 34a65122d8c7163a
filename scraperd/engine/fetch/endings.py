"""The two ways in which an attempt ends: a record, which is a result, or a defer, which leaves the URL pending."""

import time
from collections import defaultdict
from urllib.parse import unquote

import msgspec

from scraperd.engine.fetch.attempt import Attempt
from scraperd.engine.fetch.findings import Findings
from scraperd.engine.hosts.health import backoff
from scraperd.engine.render.sitting import refusals_among
from scraperd.model.comparing import change_of_page
from scraperd.model.errors import FetchError
from scraperd.model.jars import Cookie, packed
from scraperd.model.result import KeptPage, MoreOfProgress, MoreOfResult, Progress, stored
from scraperd.model.sites import site_of
from scraperd.model.text import without_password
from scraperd.model.units import show_duration
from scraperd.model.urls import Url, host_key, host_name, url_key
from scraperd.protocol.link import Defer, Doubt, Record, SessionNews, Tally


def record(attempt: Attempt) -> Record:
    result, entry, page = attempt.result, attempt.entry, None
    if not attempt.options.offline:  # else these are the original's
        result.fetched_at, result.elapsed_ms = int(time.time()), round(attempt.spent * 1000)
        result.public, result.redirects = attempt.public, attempt.progress.chain or None
        if attempt.url:
            result.final_url = "" if attempt.url.href == entry.url else without_password(attempt.url.href)
        if attempt.options.keep_pages or attempt.role == "download":
            page = _packed_page(attempt)
    result.more = _more_of_result(attempt)
    result.fetched_at = result.fetched_at or int(time.time())
    result.steps = attempt.trace.steps
    return Record(
        attempt.place,
        stored(result),
        result.error,
        url=without_password(entry.url)[:500] if result.error else "",
        empty_fields=attempt.options.field_names
        if attempt.has_no_values and not result.error
        else attempt.empty_fields,
        links=attempt.findings.joiners,
        skipped=attempt.findings.skipped,
        page=page,
        session=_session_news(attempt),
        tally=(Tally(is_shell=True) if attempt.is_shell else None) if result.error else _tally(attempt),
    )


def defer(attempt: Attempt, after: float = 0.0) -> Defer:
    """The URL stays pending at no cost, and goes on from the hop that it has come to."""
    progress, url = attempt.progress, attempt.url
    if url is None or not progress.chain:
        return Defer(attempt.place, attempt.place.host, after)
    progress.url, progress.spent = url.href, attempt.spent
    progress.cookies = b"" if attempt.site else attempt.jar.save()
    progress.public, progress.steps = attempt.public, attempt.trace.steps
    return Defer(attempt.place, host_key(host_name(url)), after, stored(progress), session=_session_news(attempt))


def cancel(attempt: Attempt) -> Defer:
    """The URL stays pending as it was."""
    return Defer(attempt.place, attempt.place.host)


def fail(attempt: Attempt, error: FetchError) -> Record | Defer:
    """The URL is tried again from its start if that may help, and else has failed."""
    doubt, attempts = attempt.visit.end_in(error), attempt.result.attempts
    if error.passing and not attempt.is_last and attempt.listed:
        return _afresh(attempt, attempts, backoff(attempts), doubt)
    attempt.result.error, attempt.result.detail = error.error, error.sentence
    attempt.findings, attempt.empty_fields = Findings(), []
    attempt.site = None  # a failure may be held back, and cookies must not come after the links that need them
    failed = record(attempt)
    failed.doubt = doubt
    return failed


def await_login(attempt: Attempt) -> Defer:
    """The URL starts again at no cost, and the store sees to the login."""
    again = _afresh(attempt, attempt.progress.attempts)
    again.session = SessionNews(attempt.session.number, has_ended=True)
    return again


def time_out(attempt: Attempt) -> Record | Defer:
    within = show_duration(attempt.options.timeout)
    if attempt.sitting and attempt.sitting.awaited:
        detail = f"the page was not ready within {within}: it waited for {attempt.sitting.awaited}."
        return fail(attempt, FetchError("timeout", f"{detail} {refusals_among(attempt.sitting.exchanges)}".strip()))
    what = "answer" if attempt.visit.doubt else "finish its answer"
    return fail(attempt, FetchError("timeout", f"the host did not {what} within {within}"))


def _afresh(attempt: Attempt, attempts: int, after: float = 0.0, doubt: Doubt | None = None) -> Defer:
    assert attempt.listed is not None
    old = attempt.progress
    more = old.more and MoreOfProgress(old.more.rebuffs, old.more.forms_sent)
    progress = stored(Progress(attempts, old.strikes, more=more))
    return Defer(attempt.place, host_key(host_name(attempt.listed)), after, progress, doubt)


def _packed_page(attempt: Attempt) -> bytes:
    kept = attempt.kept or KeptPage(attempt.result, "")
    status = kept.result.status  # which a 304 does not change
    more = MoreOfResult(rendered=True) if attempt.is_rendered else None
    kept.result = msgspec.structs.replace(attempt.result, status=status, fields=None, items=None, more=more)
    return msgspec.msgpack.encode(kept)


def _more_of_result(attempt: Attempt) -> MoreOfResult | None:
    result, known, trail = attempt.result, attempt.known, attempt.entry.trail
    is_past_the_end = attempt.has_no_values and attempt.role == "page" and not result.error
    if not (attempt.anchors or is_past_the_end or attempt.options.since or attempt.is_rendered):
        return None
    result.more = more = MoreOfResult(attempt.anchors or None, is_past_the_end, rendered=attempt.is_rendered)
    if attempt.options.since:
        more.change, more.memo = (
            change_of_page(known, attempt.role, result),
            None if result.error or is_past_the_end else attempt.memo,
        )
        if trail and known and trail.depth == attempt.options.depth and attempt.role == "page":
            more.is_deeper = trail.depth > (known.row.entry.trail.depth if known.row.entry.trail else 0)
    return more


def _session_news(attempt: Attempt) -> SessionNews | None:
    if attempt.role == "login" and attempt.more.form_page:
        by_site: dict[str, list[Cookie]] = defaultdict(list, {site_of(attempt.visit.home.host): []})
        for cookie in attempt.jar.cookies:
            by_site[site_of(cookie.domain)].append(cookie)
        return SessionNews(0, {site: packed(its) for site, its in by_site.items()}, form_page=attempt.more.form_page)
    news = attempt.jar.take_news() if attempt.site else b""
    return SessionNews(attempt.session.number, {attempt.site: news}) if attempt.site and news else None


def _tally(attempt: Attempt) -> Tally | None:
    chain = attempt.progress.chain
    change = attempt.result.more.change if attempt.result.more else None
    is_a_row = change in ("new", "changed") and not (attempt.has_no_values or attempt.options.has_items)
    if not (chain or attempt.item_keys or attempt.has_no_values or is_a_row or attempt.is_shell):
        return None
    tally = Tally(attempt.item_keys, has_no_values=attempt.has_no_values, change=change if is_a_row else None)
    tally.is_shell = attempt.is_shell
    if chain and attempt.url and attempt.listed and not attempt.options.body and not attempt.has_no_values:
        tally.landing = _landing(attempt.url, attempt.listed)
        if attempt.options.follows_links and attempt.role == "page":
            tally.reached = [url_key(href) for href in (*(href for href, _ in chain[1:]), attempt.url.href)]
    return tally


def _landing(url: Url, listed: Url) -> str:
    """The URL less the parameters that say where it came from, as a login page's do."""
    path, _, query = url.target.partition("?")
    origin_path = unquote(listed.target.partition("?")[0])
    kept = [part for part in query.split("&") if part and origin_path not in unquote(part)]
    return f"{url.origin}{path}{'?' * bool(kept)}{'&'.join(kept)}"[:500]
