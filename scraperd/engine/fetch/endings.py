"""The two ways in which an attempt ends: a record, which is a result, or a defer, which leaves the URL pending."""

import time

import msgspec

from scraperd.engine.fetch.attempt import Attempt
from scraperd.engine.fetch.findings import Findings
from scraperd.engine.hosts.health import backoff
from scraperd.model.errors import FetchError
from scraperd.model.result import KeptPage, Progress, stored
from scraperd.model.text import without_password
from scraperd.model.units import show_duration
from scraperd.model.urls import host_key, host_name
from scraperd.protocol.link import Defer, Record


def record(attempt: Attempt) -> Record:
    result, entry, page = attempt.result, attempt.entry, None
    if not attempt.options.offline:  # else these are the original's
        result.fetched_at, result.elapsed_ms = int(time.time()), round(attempt.spent * 1000)
        result.public, result.redirects = attempt.public, attempt.progress.chain or None
        if attempt.url:
            result.final_url = "" if attempt.url.href == entry.url else without_password(attempt.url.href)
        if attempt.options.keep_pages:
            kept = attempt.kept or KeptPage(result, "")
            kept.result = msgspec.structs.replace(result, fields=None, items=None)
            page = msgspec.msgpack.encode(kept)
    result.fetched_at = result.fetched_at or int(time.time())
    result.steps = attempt.trace.steps
    return Record(
        attempt.place,
        stored(result),
        result.error,
        url=without_password(entry.url)[:500] if result.error else "",
        empty_fields=attempt.empty_fields,
        links=attempt.findings.joiners,
        skipped=attempt.findings.skipped,
        page=page,
    )


def defer(attempt: Attempt, after: float = 0.0) -> Defer:
    """The URL stays pending at no cost, and goes on from the hop that it has come to."""
    progress, url = attempt.progress, attempt.url
    if url is None or not progress.chain:
        return Defer(attempt.place, attempt.place.host, after)
    progress.url, progress.cookies, progress.spent = url.href, attempt.jar.save(), attempt.spent
    progress.public, progress.steps = attempt.public, attempt.trace.steps
    return Defer(attempt.place, host_key(host_name(url)), after, stored(progress))


def cancel(attempt: Attempt) -> Defer:
    """The URL stays pending as it was."""
    return Defer(attempt.place, attempt.place.host)


def fail(attempt: Attempt, error: FetchError) -> Record | Defer:
    """The URL is tried again from its start if that may help, and else has failed."""
    doubt, attempts = attempt.visit.end_in(error), attempt.result.attempts
    if error.passing and not attempt.is_last and attempt.listed:
        afresh = stored(Progress(attempts, attempt.progress.strikes))
        return Defer(attempt.place, host_key(host_name(attempt.listed)), backoff(attempts), afresh, doubt)
    attempt.result.error, attempt.result.detail = error.error, error.sentence
    attempt.findings, attempt.empty_fields = Findings(), []
    failed = record(attempt)
    failed.doubt = doubt
    return failed


def time_out(attempt: Attempt) -> Record | Defer:
    what = "answer" if attempt.visit.doubt else "finish its answer"
    within = show_duration(attempt.options.timeout)
    return fail(attempt, FetchError("timeout", f"the host did not {what} within {within}"))
