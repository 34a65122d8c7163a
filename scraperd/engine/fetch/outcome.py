"""Turns a finished attempt into its outcome, which the engine sends to the supervisor.

A `Record` is the URL's result, good or failed. A `Defer` leaves the URL pending, to be continued or retried later.
"""

import time
from collections import defaultdict
from urllib.parse import unquote

import msgspec

from scraperd.engine.fetch import levels, secrets
from scraperd.engine.fetch.context import Attempt
from scraperd.engine.politeness.health import backoff
from scraperd.model.changes import change_of_page
from scraperd.model.cookies import Cookie, pack_cookies
from scraperd.model.entry import Entry, Progress, ProgressExtras, to_stored_json
from scraperd.model.errors import FetchError
from scraperd.model.login import AuthFailures, LoginProgress
from scraperd.model.result import KeptPage, ResultExtras, cut_short_by_failure
from scraperd.model.text import format_duration, without_password
from scraperd.model.urls import Url, host_key, host_name, site_of, url_key
from scraperd.protocol.engine_messages import Defer, PageStats, Record, SessionUpdate, SuspectedCause


def record(attempt: Attempt) -> Record:
    """Returns the outcome of a finished URL: its result, with the links, kept page, cookies and counts to commit."""
    result, entry, output, page = attempt.result, attempt.entry, attempt.output, None
    if not attempt.options.offline:  # An offline task keeps these values from the original fetch.
        result.fetched_at, result.elapsed_ms = int(time.time()), round(attempt.spent * 1000)
        result.public, result.redirects = attempt.location.public_only, attempt.progress.chain or None
        if url := attempt.location.url:
            result.final_url = "" if url.href == entry.url else without_password(url.href)
    if masker := attempt.masker:
        secrets.hide_in_result(masker, attempt)
    if not attempt.options.offline and (attempt.options.keep_pages or attempt.traits.is_file):
        page = _encode_kept_page(attempt)
    is_trimmed = not result.error and _drop_form_and_cookies(entry)
    result.extras = _result_extras(attempt)
    if entry.extras and entry.level:
        levels.keep_in_level(attempt)
        if not (attempt.compiled.next_level or result.error or output.has_no_values):
            levels.join_carried(entry, result)
    result.fetched_at = result.fetched_at or int(time.time())
    result.steps = attempt.trace.steps
    finished = Record(
        attempt.pending_key,
        to_stored_json(result),
        result.error,
        url=without_password(entry.url)[:500] if result.error else "",
        empty_fields=attempt.options.field_names if output.has_no_values and not result.error else output.empty_fields,
        links=attempt.links.new_urls,
        skipped=attempt.links.skipped,
        seen_keys=() if result.error else attempt.links.seen_keys,
        page=page,
        body=output.kept_page.later.body if page and output.kept_page and output.kept_page.later else None,
        session=_session_update(attempt),
        page_stats=(PageStats(is_shell=True) if output.is_shell else None) if result.error else _page_counts(attempt),
        entry=entry,
        replaces_entry=is_trimmed,
    )
    if masker:
        secrets.hide_in_record(masker, attempt, finished)
    return finished


def defer(attempt: Attempt, after: float = 0.0) -> Defer:
    """Leaves the URL pending without using up an attempt. It continues from its current hop in `after` seconds."""
    progress, url = attempt.progress, attempt.location.url
    if url is None or not (progress.chain or attempt.traits.is_login):
        return Defer(attempt.pending_key, attempt.pending_key.host, after)
    progress.url, progress.spent = url.href, attempt.spent
    progress.cookies = b"" if attempt.session.site else attempt.session.jar.save()
    progress.public, progress.steps = attempt.location.public_only, attempt.trace.steps
    return Defer(
        attempt.pending_key, host_key(host_name(url)), after, to_stored_json(progress), session=_session_update(attempt)
    )


def cancel(attempt: Attempt) -> Defer:
    """Leaves the URL pending exactly as it was, for a fetcher that was killed before its timeout."""
    return Defer(attempt.pending_key, attempt.pending_key.host)


def fail(attempt: Attempt, error: FetchError) -> Record | Defer:
    """Schedules a retry if the error is transient and retries are left. Otherwise it records the failure.

    A URL that met a rate limit is queued again at no cost, and the host's cool-down then holds it back.
    """
    if attempt.waits_out_rate_limit:
        attempt.progress_extras.rate_limit_waits += 1
        return _restart(attempt, attempt.progress.attempts)
    suspected_cause, attempts = attempt.client.record_failure(error), attempt.result.attempts
    if error.retryable and not attempt.is_last and attempt.location.listed:
        return _restart(attempt, attempts, backoff(attempts), suspected_cause)
    attempt.result.error, attempt.result.detail = error.error, error.sentence
    attempt.links.new_urls, attempt.links.skipped, attempt.output.empty_fields = [], {}, []
    attempt.output.incomplete = cut_short_by_failure(attempt.entry, attempt.result) or attempt.output.incomplete
    # A failure reports no cookies: the supervisor may hold it back, and they would arrive after links that need them.
    attempt.session.site, attempt.session.is_private = None, False
    failed = record(attempt)
    failed.suspected_cause = suspected_cause
    return failed


def start_over(attempt: Attempt) -> Defer:
    """Restarts the URL without using up an attempt."""
    return _restart(attempt, attempt.progress.attempts)


def await_login(attempt: Attempt) -> Defer:
    """Restarts the URL without using up an attempt, and tells the store that the session has ended."""
    attempt.progress_extras.auth_failures = attempt.progress_extras.auth_failures or AuthFailures()
    again = start_over(attempt)
    again.session = SessionUpdate(attempt.session.login.number, has_ended=True)
    return again


def time_out(attempt: Attempt) -> Record | Defer:
    """Fails an attempt whose fetcher was killed at its timeout, with a message that says what it was waiting for."""
    within = format_duration(attempt.options.timeout)
    if (lease := attempt.rendering.lease) and (wait := lease.describe_wait()):
        return fail(attempt, FetchError("timeout", f"the page was not ready within {within}: {wait}"))
    what = "answer" if attempt.client.suspected_cause else "finish its answer"
    return fail(attempt, FetchError("timeout", f"the host did not {what} within {within}"))


def _restart(
    attempt: Attempt, attempts: int, after: float = 0.0, suspected_cause: SuspectedCause | None = None
) -> Defer:
    """Sends the URL back to its first hop. Only its counts of attempts, parser crashes, logins and waits are kept."""
    assert attempt.location.listed is not None
    old = attempt.progress
    extras = old.extras and ProgressExtras(
        old.extras.auth_failures,
        old.extras.forms_sent,
        old.extras.rate_limit_waits,
        has_logged_in=old.extras.has_logged_in,
    )
    progress = to_stored_json(Progress(attempts, old.parser_crashes, extras=extras))
    return Defer(attempt.pending_key, host_key(host_name(attempt.location.listed)), after, progress, suspected_cause)


def _drop_form_and_cookies(entry: Entry) -> bool:
    """Drops what a next page needed only in order to be fetched, and returns whether it had any of that."""
    paging = entry.extras.paging if entry.extras else None
    if paging is None or (paging.form is None and paging.cookies is None):
        return False
    paging.form, paging.form_page, paging.cookies = None, "", None
    return True


def _encode_kept_page(attempt: Attempt) -> bytes:
    """Encodes the kept response with a copy of the result, from which an offline task starts."""
    kept = attempt.output.kept_page or KeptPage(attempt.result, "")
    status = kept.result.status  # After a 304, this is still the status that came with the body.
    is_rendered, incomplete = attempt.rendering.is_rendered, attempt.output.incomplete
    extras = ResultExtras(rendered=is_rendered, incomplete=incomplete) if is_rendered or incomplete else None
    kept.is_repeat, kept.repeated_items = attempt.output.is_repeat, attempt.output.repeated_items
    kept.result = msgspec.structs.replace(attempt.result, status=status, fields=None, items=None, extras=extras)
    return msgspec.msgpack.encode(kept)


def _result_extras(attempt: Attempt) -> ResultExtras | None:
    """Returns the optional part of the result, such as its change since the previous run, or None if none applies."""
    result, output, is_rendered = attempt.result, attempt.output, attempt.rendering.is_rendered
    is_past_the_end = output.has_no_values and attempt.traits.is_in_scope and not result.error
    dates = output.fetch_time.dates if output.fetch_time else None
    is_paged = is_past_the_end or output.next_page
    if not (dates or output.anchors or is_paged or output.incomplete or attempt.options.since or is_rendered):
        return None
    result.extras = extras = ResultExtras(output.anchors or None, is_past_the_end, rendered=is_rendered)
    extras.relative_dates, extras.incomplete = dates or None, output.incomplete
    extras.next_page, extras.is_unproven_end = output.next_page, output.is_unproven_end
    if attempt.options.since:
        previous, provenance = attempt.revalidation.previous, attempt.entry.provenance
        extras.change = change_of_page(previous, attempt.role, result)
        extras.cache_entry = None if not result.is_whole or is_past_the_end else attempt.revalidation.validators
        if provenance and previous and provenance.depth == attempt.options.depth and attempt.traits.is_in_scope:
            extras.is_deeper = provenance.depth > (
                previous.row.entry.provenance.depth if previous.row.entry.provenance else 0
            )
    return extras


def _session_update(attempt: Attempt) -> SessionUpdate | None:
    """Returns what to store of the session: a login's token and whole jar, or the cookies that a page has changed."""
    session = attempt.session
    if attempt.traits.is_login and (form_page := attempt.progress_extras.form_page):
        by_site: dict[str, list[Cookie]] = defaultdict(list, {site_of(attempt.client.seed.host): []})
        for cookie in session.jar.cookies:
            by_site[site_of(cookie.domain)].append(cookie)
        cookies = {site: pack_cookies(each) for site, each in by_site.items()}
        login = attempt.progress_extras.login or LoginProgress()
        return SessionUpdate(
            0,
            cookies,
            is_confirmed=session.is_confirmed,
            form_page=form_page,
            forms=login.forms,
            token=session.token,
            storage=login.storage,
        )
    # The cookies of a private jar are stored too, for the pages that its listing links to.
    site = site_of(url.host) if session.is_private and (url := attempt.location.url) else session.site
    if site and ((changed := session.jar.take_updates()) or session.is_confirmed):
        return SessionUpdate(session.login.number, {site: changed}, is_confirmed=session.is_confirmed)
    return None


def _page_counts(attempt: Attempt) -> PageStats | None:
    """Returns what the page adds to its task's statistics, or None for an ordinary page, which adds nothing."""
    chain, output = attempt.progress.chain, attempt.output
    change = attempt.result.extras.change if attempt.result.extras else None
    is_change_row = change in ("new", "changed") and not (output.has_no_values or attempt.options.compares_rows)
    if not (chain or output.item_keys or output.has_no_values or is_change_row or output.is_shell):
        return None
    counts = PageStats(output.item_keys, has_no_values=output.has_no_values, change=change if is_change_row else None)
    counts.is_shell = output.is_shell
    url, listed = attempt.location.url, attempt.location.listed
    if chain and url and listed and not (attempt.options.body or attempt.options.submit) and not output.has_no_values:
        counts.landing = _landing_page(url, listed)
        if attempt.options.follows_links and attempt.traits.is_in_scope:
            keys = [url_key(href) for href in (*(href for href, _ in chain[1:]), url.href)]
            counts.reached = levels.keys_in_level(attempt.entry, keys)
    return counts


def _landing_page(url: Url, listed: Url) -> str:
    """Returns the URL that the redirects ended on, without the query parameters that point back to the listed URL.

    Many URLs that are redirected to one login page then count as ending on the same page.
    """
    path, _, query = url.target.partition("?")
    origin_path = unquote(listed.target.partition("?")[0])
    kept = [part for part in query.split("&") if part and origin_path not in unquote(part)]
    return f"{url.origin}{path}{'?' * bool(kept)}{'&'.join(kept)}"[:500]
