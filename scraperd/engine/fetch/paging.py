"""The stages that go from a page to its next one, and that see where the pages end."""

import re
from hashlib import blake2b
from typing import Any
from urllib.parse import quote, unquote_plus

import msgspec

from scraperd.engine.fetch.attempt import Attempt, Hop, Verdict
from scraperd.engine.fetch.findings import trail_from
from scraperd.engine.fetch.posting import body_for, input_of
from scraperd.engine.lookups import Lookups
from scraperd.model.joiner import joiner
from scraperd.model.limits import MAX_NEXT_PAGES, MAX_URL_CHARS
from scraperd.model.options import Options
from scraperd.model.result import Entry, MoreOfEntry, Paging
from scraperd.model.urls import Url, parse_url, shares_origin, with_route
from scraperd.page.reader import Page

MAX_BARREN_PAGES = 10  # in a row that are empty or the same, though each names a next one
_NOTHING = 0


def end_at_404(attempt: Attempt, hop: Hop) -> Verdict:
    """A page number that was counted up to is expected to be missing at last."""
    if hop.response.status not in (404, 410) or not _paging_of(attempt).before:
        return None
    attempt.visit.let_go(hop.response)
    return _as_last_page(attempt, "there is no such page")


def turn_page(lookups: Lookups, attempt: Attempt, hop: Hop) -> Verdict:
    options, here = attempt.options, _paging_of(attempt)
    if options.counts_pages and attempt.entry.trail and attempt.entry.trail.depth:
        return None  # a page that a link led to is no listing
    content = attempt.parse(lambda: _content(hop.page, options, attempt.kept.body if attempt.kept else None))
    is_barren = content == _NOTHING or (here.before > 0 and content in (here.first, here.previous))
    if options.counts_pages and is_barren:
        why = "it has no items" if content == _NOTHING else "it repeats an earlier one"
        return _as_last_page(attempt, why) if here.before else None
    following = Paging(
        before=here.before + 1,
        first=here.first if here.before else content,
        previous=content,
        barren=here.barren + 1 if is_barren and (options.has_items or options.follows_links) else 0,
    )
    url = _by_parameter(lookups, attempt, hop, following) if options.next_param else _by_url(attempt, hop, following)
    if url and (following.before >= MAX_NEXT_PAGES or following.barren >= MAX_BARREN_PAGES):
        why = f"{MAX_BARREN_PAGES} in a row had nothing new" if following.barren else "that is the limit"
        _cut_short(attempt, f"No page after these {following.before:,} was fetched, since {why}.")
    elif url:
        _go_to(lookups, attempt, hop, url, following)
    return None


def _paging_of(attempt: Attempt) -> Paging:
    return (attempt.entry.more and attempt.entry.more.paging) or Paging()


def _content(page: Page, options: Options, kept: bytes | None) -> int:
    """A short sign of what the task takes from the page."""
    if options.has_items:
        taken: object = page.items or (options.links and page.links)  # the items may stand on the linked pages
    elif options.follows_links:
        taken = page.links and (page.links, page.fields)
    elif options.fields:
        taken = len(page.empty_fields) < len(options.fields) and page.fields
    else:
        taken = page.title, kept
    return int.from_bytes(blake2b(msgspec.json.encode(taken), digest_size=6).digest()) if taken else _NOTHING


def _by_url(attempt: Attempt, hop: Hop, following: Paging) -> Url | None:
    in_header = hop.response.links.get("next") if attempt.options.next == "rel" else None
    if not (link := in_header or hop.page.next_url):
        return None
    if (url := parse_url(link, hop.request.url.href)) is None:
        _cut_short(attempt, "The next page's link is no http or https URL.")
        return None
    following.posts = hop.request.body is not None and shares_origin(url, attempt.visit.home)
    return with_route(url, link) if attempt.options.renders else url


def _by_parameter(lookups: Lookups, attempt: Attempt, hop: Hop, following: Paging) -> Url | None:
    name, url, body = attempt.options.next_param, attempt.listed, body_for(lookups, attempt)
    assert name is not None
    assert url is not None
    value: Any = hop.page.next
    holder = body if body and body.has(name) else None
    if attempt.options.counts_pages:
        if (value := _counted_up(holder.get(name) if holder else _parameter(url, name))) is None:
            _cut_short(attempt, f"The parameter {name} is no whole number, so it cannot count up.")
    elif len(msgspec.json.encode(value)) > MAX_URL_CHARS:
        _cut_short(attempt, f"The cursor is longer than {MAX_URL_CHARS:,} characters.")
        return None
    if value is None or value is False or (holder and value == _first_cursor(attempt, name)):
        return None
    following.posts, following.value = body is not None, value if holder else None
    return url if holder else _with_parameter(url, name, value)


def _first_cursor(attempt: Attempt, name: str) -> Any:
    """The store knows every page that was seen by its cursor, except for the listed one."""
    return attempt.brief.body and attempt.brief.body.get(name)


def _counted_up(value: Any) -> int | str | None:
    """The next number, in the form that this one has."""
    if value in (None, ""):
        return 2
    if isinstance(value, str):
        return str(int(value) + 1).zfill(len(value)) if re.fullmatch("[0-9]{1,18}", value) else None
    return value + 1 if type(value) is int else None


def _parameter(url: Url, name: str) -> str | None:
    pairs = (part.partition("=") for part in url.target.partition("?")[2].split("&"))
    return next((unquote_plus(value) for key, _, value in pairs if unquote_plus(key) == name), None)


def _with_parameter(url: Url, name: str, value: Any) -> Url | None:
    """The rest of the query stays as it is written."""
    start, _, query = url.href.partition("?")
    text = quote(value if isinstance(value, str) else msgspec.json.encode(value).decode(), safe="")
    parts = [part for part in query.split("&") if part]
    keys = [part.partition("=")[0] for part in parts]
    at = next((at for at, key in enumerate(keys) if unquote_plus(key) == name), len(parts))
    parts[at : at + 1] = [f"{keys[at] if at < len(keys) else quote(name)}={text}"]
    return parse_url(f"{start}?{'&'.join(parts)}")


def _go_to(lookups: Lookups, attempt: Attempt, hop: Hop, url: Url, following: Paging) -> None:
    if attempt.trace.is_on:
        attempt.trace.note("next", url=url, method="POST" if following.posts else "GET", value=following.value)
        return
    entry = attempt.entry
    trail = trail_from(entry, attempt.visit.home, hop.request.url, steps=0)
    more = MoreOfEntry(entry.more.value if entry.more else None, following)
    apart = "" if following.value is None else msgspec.json.encode(following.value).decode()
    cells = input_of(lookups, attempt).cells
    attempt.findings.joiners.append(joiner(Entry(url.href, attempt.public, trail, more), url, cells, apart))


def _cut_short(attempt: Attempt, detail: str) -> None:
    attempt.result.detail = detail
    attempt.findings.skipped["next_page"] = 1


def _as_last_page(attempt: Attempt, why: str) -> Verdict:
    attempt.result.items = [] if attempt.options.has_items else None
    attempt.result.detail = f"The pages end here, since {why}."
    attempt.has_no_values = True
    return "done"
