"""Pagination: the stages that find a listing's next page, and that notice where the listing ends.

The next page comes from a link (--next), or from a parameter that is a page number or a cursor (--next-param). It joins
the task as a new URL, whose `Paging` record holds what is needed to notice pages that repeat.
"""

import re
from hashlib import blake2b
from typing import Any
from urllib.parse import quote, unquote_plus

import msgspec

from scraperd.engine.fetch.context import DONE, Attempt, Hop, NextStep
from scraperd.engine.fetch.forms import request_body
from scraperd.engine.fetch.links import provenance_from
from scraperd.model.entry import Entry, EntryExtras, Paging, new_url
from scraperd.model.limits import MAX_NEXT_PAGES, MAX_URL_CHARS
from scraperd.model.options import Options
from scraperd.model.urls import Url, parse_url, shares_origin, with_route
from scraperd.page.page import Page

MAX_PAGES_WITH_NOTHING_NEW = 10  # A listing ends after so many empty or repeated pages in a row.
_NOTHING = 0  # The fingerprint of a page that gave no values.


def end_at_404(attempt: Attempt, hop: Hop) -> NextStep:
    """Treats a 404 or 410 as the end of the listing, if the page was reached by counting up a page number."""
    if hop.response.status not in (404, 410) or not _paging_state(attempt).before:
        return None
    attempt.client.drain_and_close(hop.response)
    return _end_listing(attempt, "there is no such page")


def add_next_page(attempt: Attempt, hop: Hop) -> NextStep:
    """Adds the listing's next page to the task, if there is one.

    With page numbers, the first page that is empty or repeats an earlier one ends the listing, and gives no values.
    With links or cursors, the listing goes on while the site names a next page, within the limits.
    """
    options, here = attempt.options, _paging_state(attempt)
    if options.counts_pages and attempt.entry.provenance and attempt.entry.provenance.depth:
        return None  # A page that a link led to is not a listing.
    kept = attempt.output.kept_page
    fingerprint = attempt.parse(lambda: _fingerprint(hop.page, options, kept.body if kept else None))
    has_nothing_new = fingerprint == _NOTHING or (here.before > 0 and fingerprint in (here.first, here.previous))
    if options.counts_pages and has_nothing_new:
        why = "it has no items" if fingerprint == _NOTHING else "it repeats an earlier one"
        return _end_listing(attempt, why) if here.before else None
    following = Paging(
        before=here.before + 1,
        first=here.first if here.before else fingerprint,
        previous=fingerprint,
        pages_without_new_items=here.pages_without_new_items + 1
        if has_nothing_new and (options.has_items or options.follows_links)
        else 0,
    )
    find_next = _next_from_parameter if options.next_param else _next_from_link
    url = find_next(attempt, hop, following)
    if url and (following.before >= MAX_NEXT_PAGES or following.pages_without_new_items >= MAX_PAGES_WITH_NOTHING_NEW):
        why = (
            f"{MAX_PAGES_WITH_NOTHING_NEW} in a row had nothing new"
            if following.pages_without_new_items
            else "that is the limit"
        )
        _cut_short(attempt, f"No page after these {following.before:,} was fetched, since {why}.")
    elif url:
        _enqueue(attempt, hop, url, following)
    return None


def _paging_state(attempt: Attempt) -> Paging:
    """Returns how this page was reached. For a listing's first page, that is the default record."""
    return (attempt.entry.extras and attempt.entry.extras.paging) or Paging()


def _fingerprint(page: Page, options: Options, kept: bytes | None) -> int:
    """Returns a hash of what the task takes from the page, or _NOTHING if the page gave no values."""
    if options.has_items:
        taken: object = page.items or (options.links and page.links)  # The items may be on the linked pages.
    elif options.follows_links:
        taken = page.links and (page.links, page.fields)
    elif options.fields:
        taken = len(page.empty_fields) < len(options.fields) and page.fields
    else:
        taken = page.title, kept
    return int.from_bytes(blake2b(msgspec.json.encode(taken), digest_size=6).digest()) if taken else _NOTHING


def _next_from_link(attempt: Attempt, hop: Hop, following: Paging) -> Url | None:
    """Returns the URL in the page's next link or Link header, and notes in `following` whether it gets a POST."""
    in_header = hop.response.links.get("next") if attempt.options.uses_link_header else None
    if not (link := in_header or hop.page.next_url):
        return None
    if (url := parse_url(link, hop.request.url.href)) is None:
        _cut_short(attempt, "The next page's link is no http or https URL.")
        return None
    following.posts = hop.request.body is not None and shares_origin(url, attempt.client.seed)
    return with_route(url, link) if attempt.options.renders else url


def _next_from_parameter(attempt: Attempt, hop: Hop, following: Paging) -> Url | None:
    """Returns the next page's URL for --next-param, or None if the listing ends here.

    If the request's body has a key of that name, the new value goes there, by way of `following`. Otherwise it goes in
    the URL's query.
    """
    name, url, body = attempt.options.next_param, attempt.location.listed, request_body(attempt)
    assert name is not None
    assert url is not None
    value: Any = hop.page.next
    body_with_key = body if body and body.has(name) else None
    if attempt.options.counts_pages:
        if (value := _next_number(body_with_key.get(name) if body_with_key else _query_parameter(url, name))) is None:
            _cut_short(attempt, f"The parameter {name} is no whole number, so it cannot count up.")
    elif len(msgspec.json.encode(value)) > MAX_URL_CHARS:
        _cut_short(attempt, f"The cursor is longer than {MAX_URL_CHARS:,} characters.")
        return None
    if value is None or value is False or (body_with_key and value == _first_cursor(attempt, name)):
        return None
    following.posts, following.value = body is not None, value if body_with_key else None
    return url if body_with_key else _with_query_parameter(url, name, value)


def _first_cursor(attempt: Attempt, name: str) -> Any:
    """Returns the cursor in the task's own body.

    The store drops a page whose cursor it has seen, but it does not know the listed page by its cursor.
    """
    return attempt.compiled.body and attempt.compiled.body.get(name)


def _next_number(value: Any) -> int | str | None:
    """Returns the page number after `value`, with the same type and zero padding, or None if it is not a number."""
    if value in (None, ""):
        return 2
    if isinstance(value, str):
        return str(int(value) + 1).zfill(len(value)) if re.fullmatch("[0-9]{1,18}", value) else None
    return value + 1 if type(value) is int else None


def _query_parameter(url: Url, name: str) -> str | None:
    pairs = (part.partition("=") for part in url.target.partition("?")[2].split("&"))
    return next((unquote_plus(value) for key, _, value in pairs if unquote_plus(key) == name), None)


def _with_query_parameter(url: Url, name: str, value: Any) -> Url | None:
    """Returns the URL with one query parameter set. The rest of the query stays exactly as it was written."""
    start, _, query = url.href.partition("?")
    text = quote(value if isinstance(value, str) else msgspec.json.encode(value).decode(), safe="")
    parts = [part for part in query.split("&") if part]
    keys = [part.partition("=")[0] for part in parts]
    at = next((at for at, key in enumerate(keys) if unquote_plus(key) == name), len(parts))
    parts[at : at + 1] = [f"{keys[at] if at < len(keys) else quote(name)}={text}"]
    return parse_url(f"{start}?{'&'.join(parts)}")


def _enqueue(attempt: Attempt, hop: Hop, url: Url, following: Paging) -> None:
    """Adds the next page to the task, with this page's depth and input row. Under `try` it is only shown."""
    if attempt.trace.is_on:
        attempt.trace.note("next", url=url, method="POST" if following.posts else "GET", value=following.value)
        return
    entry = attempt.entry
    provenance = provenance_from(entry, attempt.client.seed, hop.request.url, steps=0)
    extras = EntryExtras(entry.extras.value if entry.extras else None, following)
    dedupe_suffix = "" if following.value is None else msgspec.json.encode(following.value).decode()
    cells = attempt.input_row().cells
    attempt.links.new_urls.append(
        new_url(Entry(url.href, attempt.location.public_only, provenance, extras), url, cells, dedupe_suffix)
    )


def _cut_short(attempt: Attempt, detail: str) -> None:
    """Notes in the result, and in the task's count of skipped links, that a next page exists and is not fetched."""
    attempt.result.detail = detail
    attempt.links.skipped["next_page"] = 1


def _end_listing(attempt: Attempt, why: str) -> NextStep:
    """Records this page as the one after the listing's last: it is ok, and has no values."""
    attempt.result.items = [] if attempt.options.has_items else None
    attempt.result.detail = f"The pages end here, since {why}."
    attempt.output.has_no_values = True
    return DONE
