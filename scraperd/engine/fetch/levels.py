"""Passes a job's rows from one level to the next.

Each row of a page becomes a URL of the next level, which carries the row's values in its entry. On the last level,
those values are joined with the page's own, so that everything after the engine sees whole rows.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from scraperd.engine.fetch.context import Attempt, FoundLinks, Hop
from scraperd.engine.fetch.links import provenance_from
from scraperd.engine.fetch.session import is_login_or_logout
from scraperd.model.entry import ROLES, Entry, EntryExtras, LevelState, new_url, to_stored_json
from scraperd.model.errors import ErrorKind
from scraperd.model.levels import FOLLOWED_LINK, FOLLOWED_VALUE
from scraperd.model.limits import MAX_LINKS, MAX_LINKS_BYTES, MAX_URL_CHARS
from scraperd.model.relative_dates import relative_dates_in
from scraperd.model.result import Incomplete, Result, ResultExtras, is_empty
from scraperd.model.urls import Url, fill_template, host_name, parse_url, url_key, with_route
from scraperd.page.scope import sort_links

Row = dict[str, Any]

# Why a row leads to no page, with the error and the detail that its result gets. Other reasons are the user's filters.
_DEAD_ENDS: dict[str, tuple[ErrorKind, str]] = {
    "no_link": ("bad_url", "the level above has no link for this item"),
    "bad_url": ("bad_url", "the link of this item is no http or https URL"),
    "login": ("denied", "the link of this item leads to the login or logs out"),
    "scope": ("denied", 'the link of this item leaves the site, and only scope = "any" follows such links'),
}
_decode_entry = msgspec.json.Decoder(Entry).decode


def rename_clashing_keys(attempt: Attempt, hop: Hop) -> None:
    """Renames the columns that the page itself names like a field from above, so that a row keeps both values."""
    carried, result, output = attempt.entry.carried, attempt.result, attempt.output
    if result.items and not carried.keys().isdisjoint(output.item_keys):
        names = {key: f"{key} (level {attempt.entry.level + 1})" for key in output.item_keys if key in carried}
        result.items = [{names.get(key, key): value for key, value in item.items()} for item in result.items]
        output.item_keys = [names.get(key, key) for key in output.item_keys]


def follow_to_next_level(attempt: Attempt, hop: Hop) -> None:
    """Adds a URL of the next level for each of the page's rows. Under `try` it adds only the first."""
    found = attempt.parse(partial(_next_level_urls, attempt, hop, attempt.input_row().cells))
    attempt.trace.note("links", follow=[url.href for url, _ in found.roles], outside=[], skipped=found.skipped)
    if attempt.trace.is_on:
        found.new_urls = [new for new in found.new_urls if new.name][:1]
    attempt.links.new_urls += found.new_urls
    for reason, count in found.skipped.items():
        attempt.links.skipped[reason] = attempt.links.skipped.get(reason, 0) + count
    if "too_many" in found.skipped:
        attempt.output.incomplete = Incomplete(
            "paging",
            f"The page has more links, or carries more values, than one page may pass on, so "
            f"{found.skipped['too_many']:,} links were not followed. Take large values on the last level.",
        )


def _next_level_urls(attempt: Attempt, hop: Hop, cells: str | None) -> FoundLinks:
    """Turns the page's rows into entries of the next level, and counts those that are left out.

    If the next level is the last, a row whose link cannot be followed still gets an entry, which fails with no request.
    So a product with no page of its own stays in the table.
    """
    result, entry, following = attempt.result, attempt.entry, attempt.compiled.next_level
    assert following is not None
    options, dates = following.options, attempt.output.fetch_time.dates if attempt.output.fetch_time else {}
    role = "sitemap" if options.sitemap else "page"
    places = sorted(options.placeholders - {""})
    provenance = replace(provenance_from(entry, attempt.client.seed, hop.request.url, steps=0), depth=0, role=role)
    columns = msgspec.json.decode(cells) if cells and places else {}
    found, bytes_left = FoundLinks(), MAX_LINKS_BYTES
    for row in [result.fields or {}] if result.items is None else result.items:
        own = {name: value for name, value in row.items() if name not in (FOLLOWED_LINK, FOLLOWED_VALUE)}
        carried = entry.carried | own
        state = LevelState(
            entry.level + 1,
            carried,
            relative_dates=(entry.level_state.relative_dates if entry.level else {}) | relative_dates_in(own, dates),
            is_start=True,
            posted=[(columns | carried).get(name) for name in places],
        )
        for text in [*_texts(row.get(FOLLOWED_LINK) or row.get(FOLLOWED_VALUE))] or [""]:
            link = fill_template(options.url_template, text) if options.url_template and text else text
            url, reason = _checked_link(attempt, hop, link, provenance.scope)
            if bytes_left <= 0 or len(found.new_urls) >= MAX_LINKS:
                url, reason = None, "too_many"
            if reason:
                found.skipped[reason] = found.skipped.get(reason, 0) + 1
                if following.next_level or reason not in _DEAD_ENDS or all(map(is_empty, own.values())):
                    continue
            extras = EntryExtras(text if options.url_template and options.templates else None)
            new = Entry(url.href if url else link[:MAX_URL_CHARS], attempt.location.public_only, provenance, extras)
            if url:
                found.roles.append((url, provenance.role))
                if options.url_template and _names_its_host(options.url_template):  # the user chose it, as in a list
                    new.public = False
                    new.provenance = replace(provenance, seed_origin=url.origin, scope=(host_name(url),))
            extras.level = replace(state, dead_end=_DEAD_ENDS[reason]) if reason else state
            added = new_url(new, url, cells, "" if extras.value is None else f"={extras.value}")
            found.new_urls.append(replace(added, key=_key_in_level(added.key, state), level=state.index))
            bytes_left -= len(added.entry) + len(cells or "")
    return found


def _texts(value: object) -> Iterator[str]:
    """Yields the value of `follow` as text, or each of its members. Empty values and objects are left out."""
    if isinstance(value, list):
        for member in value:
            yield from _texts(member)
    elif isinstance(value, str | int | float) and (text := str(value).strip()):
        yield text


def _checked_link(attempt: Attempt, hop: Hop, link: str, scope: tuple[str, ...]) -> tuple[Url, None] | tuple[None, str]:
    """Returns the parsed link if the next level may read it, and otherwise the reason why not."""
    following = attempt.compiled.next_level
    assert following is not None
    if not link:
        return None, "no_link"
    links = sort_links(attempt.compiled.recipe, [link], None if following.options.url_template else scope)
    if not (url := next(iter([*links.follow, *links.outside]), None)):
        return None, next(iter(links.skipped)).replace("not_http", "bad_url")
    if attempt.options.login and is_login_or_logout(attempt.session.login, hop.page, url):
        return None, "login"
    if following.options.renders != attempt.options.renders:  # only a rendered page is told apart by its #/route
        url = (with_route(parse_url(link), link) if following.options.renders else parse_url(link)) or url
    return url, None


def _names_its_host(template: str) -> bool:
    """Returns whether a URL template's host is fixed, so that no page's value can change it."""
    return any(mark in template.partition("{}")[0].partition("://")[2] for mark in "/?") or "{}" not in template


def _key_in_level(key: str, state: LevelState) -> str:
    """Returns a URL's key within a level. The same URL with other values from above is another row, and so differs."""
    return url_key(f"{key} {state.index} {msgspec.json.encode(state.carried).decode()}")


def keep_in_level(attempt: Attempt) -> None:
    """Gives this page's level and carried values to the next page and the other links that it has found.

    A download takes only the level, so that a file which many rows link to is fetched once.
    """
    state = replace(attempt.entry.level_state, is_start=False)
    for found in attempt.links.new_urls:
        if not found.level:
            entry = _decode_entry(found.entry)
            is_file = bool(entry.provenance and ROLES[entry.provenance.role].is_file)
            entry.extras = replace(entry.extras or EntryExtras(), level=LevelState(state.index) if is_file else state)
            found.entry, found.level = to_stored_json(entry), state.index
            found.key = found.key if is_file else _key_in_level(found.key, state)


def keys_in_level(entry: Entry, keys: list[str]) -> list[str]:
    """Returns the keys that these URLs have as links of the entry's level."""
    return [_key_in_level(key, entry.level_state) for key in keys] if entry.level else keys


def join_carried(entry: Entry, result: Result) -> None:
    """Adds the values from the levels above to each of the rows in a good result of the last level."""
    state = entry.level_state
    if result.items is not None:
        result.items = [state.carried | item for item in result.items]
    elif state.carried:
        result.fields = state.carried | (result.fields or {})
    if state.relative_dates:
        result.extras = result.extras or ResultExtras()
        result.extras.relative_dates = state.relative_dates | result.relative_dates


def remove_carried(entry: Entry, result: Result) -> None:
    """Undoes `join_carried` for a result of the previous run, so that a 304 takes the values from above afresh."""

    def own(values: Row) -> Row:
        return {name: value for name, value in values.items() if name not in entry.carried}

    result.items = result.items and [own(item) for item in result.items]
    result.fields = own(result.fields or {}) or None
    if result.extras:
        result.extras.relative_dates = own(result.relative_dates) or None
