"""Describes what happened in a rendered page, for the output of `scraperctl try`."""

from scraperd.browser.traffic import Subrequest
from scraperd.engine.fetch.context import Attempt
from scraperd.engine.render.lease import TabLease
from scraperd.model.urls import Url


def trace_rendering(attempt: Attempt, url: Url, lease: TabLease, *, is_finished: bool) -> None:
    """Notes the page's requests and actions, and for a finished page what scrolling and clicking found."""
    trace, options, report = attempt.trace, attempt.options, lease.visit.list_report
    trace.note("render", url=url, requests=[*map(_request_entry, lease.subrequests)])
    for action, outcome in lease.visit.outcomes:
        trace.note("action", action=action.text, outcome=outcome)
    if is_finished and (options.scroll or report.is_virtual):
        trace.note("scroll", views=report.views, with_more=report.scrolls_with_more, is_virtual=report.is_virtual)
    if is_finished and options.click:
        trace.note("click", selector=options.click, clicks=report.clicks, with_more=report.clicks_with_more)


def _request_entry(subrequest: Subrequest) -> dict[str, object]:
    response = subrequest.response
    return {
        "method": subrequest.method,
        "url": subrequest.url,
        "type": subrequest.kind.lower(),
        "status": response and response.status,
        "content_type": response and response.content_type,
        "cached": bool(response and response.is_cached),
        "refused": subrequest.failure_reason or (None if response else "it was still open when the page ended"),
    }
