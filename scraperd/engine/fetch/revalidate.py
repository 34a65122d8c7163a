"""Conditional requests, for a task with --since.

A result is stored with its page's validators (ETag and Last-Modified). The next run sends them, and if the host answers
304, it reuses the page's previous values and links.
"""

import zlib
from functools import partial

import msgspec

from scraperd import __version__
from scraperd.engine.fetch.context import Attempt, Hop
from scraperd.engine.fetch.levels import remove_carried
from scraperd.engine.fetch.links import wants_links
from scraperd.model.changes import BaselinePage, page_key
from scraperd.model.entry import Entry
from scraperd.model.errors import FetchError
from scraperd.model.options import Options, options_with
from scraperd.model.relative_dates import FetchTime
from scraperd.model.result import CacheEntry, KeptPage, empty_in_every_row
from scraperd.model.settings import Trait
from scraperd.model.urls import digest
from scraperd.page.page import Page
from scraperd.web.headers import parse_date
from scraperd.web.response import Response

_decode_known = msgspec.json.Decoder(BaselinePage).decode
# A 304 has no body, so these attributes of a page are stored with its validators.
_SAVED_PAGE_ATTRIBUTES = (
    "is_html", "item_keys", "links", "nofollow", "sitemaps", "downloads", "next", "next_url", "detail", "clues",
    "logout_links",
)  # fmt: skip


def shape_of(options: Options) -> int:
    """Returns a digest of every option that affects what is taken from a response.

    Values that were stored under another digest cannot be reused.
    """
    return digest(__version__, options_with(Trait.SHAPES_VALUES, options))


def load_previous(attempt: Attempt, hop: Hop) -> None:
    """Loads this page's result in the previous run from the store, once for each attempt."""
    if not attempt.revalidation.needs_lookup:
        return
    attempt.revalidation.previous = baseline_page(attempt, key_of(attempt, attempt.stored_entry))
    attempt.revalidation.needs_lookup = False
    if attempt.entry.level and (previous := attempt.revalidation.previous):
        remove_carried(previous.row.entry, previous.row.result)


def key_of(attempt: Attempt, stored_entry: Entry) -> str:
    """Returns the `page_key` of the attempt's page, or of another page that has the same row of the list."""
    places = attempt.options.placeholders - {""}
    return page_key(stored_entry, msgspec.json.decode(attempt.input_row().cells or "{}") if places else {}, places)


def baseline_page(attempt: Attempt, key: str | None) -> BaselinePage | None:
    answer = attempt.look_up("known", key) if key else None
    return _decode_known(answer) if answer else None


def add_conditions(shape: int, attempt: Attempt, hop: Hop) -> None:
    """Adds If-None-Match and If-Modified-Since to the request, if the previous result can be reused."""
    if saved := _usable_validators(shape, attempt, hop):
        conditions = {"If-None-Match": saved.etag, "If-Modified-Since": saved.modified}
        headers = {name: value.encode("latin-1") for name, value in conditions.items() if value}
        hop.request = hop.request._replace(headers={**hop.request.headers, **headers})


def reuse_on_304(shape: int, attempt: Attempt, hop: Hop) -> None:
    """Rebuilds the page from the previous result if the host answered 304. Later stages treat it as freshly read."""
    if hop.response.status != 304 or not (saved := _usable_validators(shape, attempt, hop)):
        return
    assert attempt.revalidation.previous is not None
    attempt.client.drain_and_close(hop.response)
    was = attempt.revalidation.previous.row.result
    if attempt.options.keep_pages or attempt.traits.is_file:
        kept = attempt.look_up("kept", -attempt.revalidation.previous.id)  # Carried-over bodies have negative keys.
        if kept is None:
            raise FetchError(
                "not_kept", "the page has not changed, and its last copy is no longer kept", retryable=True
            )
        attempt.reserve_memory(len(kept))
        attempt.output.kept_page = msgspec.msgpack.decode(kept, type=KeptPage)
    attempt.result.content_type = was.content_type
    fields, items = was.fields, was.items
    if "headers" in attempt.compiled.recipe.needs and attempt.traits.has_values:
        from scraperd.page.header_fields import updated_fields

        updated = attempt.parse(partial(updated_fields, attempt.compiled.recipe, hop.request.url, hop.response.headers))
        fields, items = fields and fields | updated, items and [item | updated for item in items]
    rows = [fields or {}] if items is None else items
    attempt.output.fetch_time = FetchTime(was.fetched_at, was.relative_dates)
    hop.not_modified = True
    hop.page = Page(
        title=was.title,
        fields=fields,
        items=items,
        empty_fields=empty_in_every_row(attempt.options.field_names, rows),
        anchors=was.extras.anchors or [] if was.extras else [],
        **{name: getattr(saved, name) for name in _SAVED_PAGE_ATTRIBUTES},
    )
    attempt.revalidation.validators = msgspec.structs.replace(saved, etag=hop.response.header("etag") or saved.etag)


def save_validators(shape: int, attempt: Attempt, hop: Hop) -> None:
    """Saves the page's validators, and whatever else the next run needs to rebuild the page after a 304."""
    response = hop.response
    etag, modified = response.header("etag"), _reliable_last_modified(response)
    cache_control = ",".join(response.values("cache-control")).lower()
    may_be_stored = attempt.revalidation.is_reusable and "no-store" not in cache_control
    if "headers" in (recipe := attempt.compiled.recipe).needs | (recipe.links.needs if recipe.links else set()):
        from scraperd.page.header_fields import can_update_headers

        may_be_stored = may_be_stored and can_update_headers(recipe)
    if response.status == 200 and hop.request.body is None and (etag or modified) and may_be_stored:
        found = {name: getattr(hop.page, name) for name in _SAVED_PAGE_ATTRIBUTES}
        if attempt.options.uses_link_header:  # A 304 need not repeat the Link header.
            found["next_url"] = response.links.get("next") or hop.page.next_url
        attempt.revalidation.validators = CacheEntry(_cache_key(shape, attempt, hop), etag, modified, **found)


def _usable_validators(shape: int, attempt: Attempt, hop: Hop) -> CacheEntry | None:
    """Returns the previous run's validators, if they were saved for this URL under the same options.

    A POST is never conditional. Neither is a retry, in case the condition was what went wrong.
    """
    extras = attempt.revalidation.previous.row.result.extras if attempt.revalidation.previous else None
    is_plain = hop.request.body is None and not attempt.progress.attempts
    return (
        extras.cache_entry
        if extras and extras.cache_entry and is_plain and extras.cache_entry.key == _cache_key(shape, attempt, hop)
        else None
    )


def _cache_key(shape: int, attempt: Attempt, hop: Hop) -> int:
    """Returns a hash of all that must be equal for a stored page to be reused: the options, the role and the URL."""
    url = hop.request.url
    with_links = wants_links(attempt.entry, attempt.compiled.recipe, url)
    return shape ^ zlib.crc32(f"{attempt.role} {with_links} {url.href}".encode())


def _reliable_last_modified(response: Response) -> str | None:
    """Returns the Last-Modified header, unless it is invalid or no earlier than the response's Date.

    A page that was modified in the second in which it was served could change again and keep the same date.
    """
    modified = response.header("last-modified")
    if modified is None or (then := parse_date(modified)) is None:
        return None
    now = parse_date(response.header("date") or "")
    return modified if now is None or then < now else None
