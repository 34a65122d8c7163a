"""The stages that take from a page what the task wants, and that fail a page which is not the one wanted."""

from functools import partial

from scraperd.engine.fetch.attempt import Attempt, Hop
from scraperd.engine.fetch.findings import Findings, find
from scraperd.engine.fetch.sessions import is_login_or_logout
from scraperd.model.errors import FetchError


def refuse_unwanted(attempt: Attempt, hop: Hop) -> None:
    if hop.page.unwanted:
        attempt.result.title = hop.page.title
        raise FetchError("unwanted", f"the page has what --fail-if looks for: {hop.page.unwanted}")


def take_values(attempt: Attempt, hop: Hop) -> None:
    page, result, options = hop.page, attempt.result, attempt.options
    if page.charset:
        attempt.trace.note("charset", charset=page.charset, source=page.charset_source)
    for note in page.notes:
        attempt.trace.note(**note)
    result.title, result.fields, result.items = page.title, page.fields, page.items
    result.detail = page.detail or result.detail
    attempt.empty_fields, attempt.item_keys = page.empty_fields, page.item_keys
    attempt.is_shell = page.is_shell and not options.renders
    if attempt.is_shell:
        attempt.trace.note(
            "shell", advice="--render-if-needed" if page.title is None or not options.wants_title_only else "--render"
        )
    attempt.anchors = page.anchors if attempt.role == "page" else []
    is_kept_file = (options.keep_pages or options.offline) and not page.is_html
    if page.title is None and options.wants_title_only and not is_kept_file:
        kind = result.content_type or "of no stated type"
        raise FetchError("notitle", "the page has no title" if page.is_html else f"the response is {kind}, not HTML")


def refuse_missing(attempt: Attempt, hop: Hop) -> None:
    page, options = hop.page, attempt.options
    if options.has_items and not page.items:
        raise FetchError("missing", "the page has no item, and --require asks for one")
    rows = page.items or [page.fields or {}]
    for name in options.require:
        is_title = name == "title" and name not in (*options.field_names, *page.item_keys)
        if all(row.get(name) in (None, "", []) for row in ([{name: page.title}] if is_title else rows)):
            raise FetchError("missing", f"the required field {name} is empty")


def take_links(attempt: Attempt, hop: Hop) -> None:
    page, url, home, options = hop.page, hop.request.url, attempt.visit.home, attempt.options
    found = Findings()
    if attempt.role == "outside":  # it leads no further, not even to files
        return
    if page.links or page.downloads or page.sitemaps or page.nofollow:
        is_shunned = partial(is_login_or_logout, attempt.session) if options.login else None
        found = attempt.parse(
            partial(find, page, attempt.entry, attempt.brief.recipe, home, url, attempt.public, is_shunned)
        )
    if not attempt.trace.is_on:
        attempt.findings.joiners += found.joiners  # after the next page, which keeps its depth if a link names it too
        attempt.findings.skipped |= found.skipped
    elif options.follows_links or options.download or attempt.role == "sitemap":
        follow = [link.href for link, role in found.found if role != "outside"]
        outside = [link.href for link, role in found.found if role == "outside"]
        attempt.trace.note("links", follow=follow, outside=outside, skipped=found.skipped)
