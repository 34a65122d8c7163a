"""The stages that take from a page what the task wants: its values, and the URLs that it leads to."""

from functools import partial

from scraperd.engine.fetch.attempt import Attempt, Hop
from scraperd.engine.fetch.findings import Findings, find
from scraperd.model.errors import FetchError


def take_values(attempt: Attempt, hop: Hop) -> None:
    page, result = hop.page, attempt.result
    if page.charset:
        attempt.trace.note("charset", charset=page.charset, source=page.charset_source)
    result.title, result.fields, result.items = page.title, page.fields, page.items
    if page.title is None and attempt.options.wants_title_only:
        kind = result.content_type or "of no stated type"
        raise FetchError("notitle", "the page has no title" if page.is_html else f"the response is {kind}, not HTML")
    attempt.empty_fields = attempt.options.field_names if attempt.role == "sitemap" else page.empty_fields


def take_links(attempt: Attempt, hop: Hop) -> None:
    page, url, home = hop.page, hop.request.url, attempt.visit.home
    if page.links or page.sitemaps or page.nofollow:
        search = partial(find, page, attempt.entry, attempt.brief.recipe, home, url, attempt.public)
        attempt.findings = attempt.parse(search)
    if attempt.trace.is_on and (attempt.options.follows_links or attempt.role == "sitemap"):
        found, attempt.findings = attempt.findings, Findings()  # `try` shows them, and follows none
        follow = [link.href for link, role in found.found if role != "outside"]
        outside = [link.href for link, role in found.found if role == "outside"]
        attempt.trace.note("links", follow=follow, outside=outside, skipped=found.skipped)
