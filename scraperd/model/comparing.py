"""What tells one page or item from another between runs, and what counts as a change. No I/O."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from scraperd.model.digests import digest
from scraperd.model.options import Options
from scraperd.model.result import Change, Entry, Result, ResultRow, Role
from scraperd.model.urls import parse_listed, route_of, url_key

GONE_STATUSES = (404, 410)
Values = dict[str, Any]


class Known(msgspec.Struct, array_like=True, gc=False):
    """A page as the last run that could read it saw it; or if none could, as the last one failed to."""

    id: int
    reach: int  # of that run
    role: Role
    row: ResultRow

    @property
    def values(self) -> Values | None:
        return values_of(self.role, self.row.result)


def role_of(entry: Entry, options: Options) -> Role:
    return entry.trail.role if entry.trail else "sitemap" if options.sitemap else "page"


def page_key(entry: Entry, cells: Mapping[str, Any], places: set[str]) -> str:
    """A page is its URL, and what the list and paging put into its body. The list's other columns may change."""
    url, more = parse_listed(entry.url), entry.more
    posted = [more.value, more.paging and more.paging.value] if more else [None, None]
    if places and not (entry.trail and not more):
        posted += [cells.get(name) for name in sorted(places)]
    body = msgspec.json.encode(posted).decode() if any(part is not None for part in posted) else ""
    return url_key((url.href + route_of(entry.url) if url else entry.url) + body)


def item_key(item: Values, key: str | None, names: Sequence[str] | None) -> tuple[str, str | None]:
    """The item's key as it is stored, and as it is written if --key gave it."""
    if key and (value := item.get(key)) not in (None, "", []):
        written = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        return url_key(f"={written}"), written
    values = item if names is None else {name: item.get(name) for name in names}
    return url_key(msgspec.json.encode(values, order="sorted").decode()), None


def values_of(role: Role, result: Result) -> Values | None:
    """What is compared of a page; None if it failed, or can have no values."""
    if result.error or role in ("sitemap", "download") or (result.more and result.more.is_past_the_end):
        return None
    if result.items is not None:
        return {"items": result.items}
    return {"title": result.title} if result.fields is None else result.fields


def change_between(was: Values, now: Values, *, are_whole: bool = False) -> Change:
    """A field that only one of the two tasks takes is no change of the page."""
    if are_whole:
        return "same" if was == now else "changed"
    if not (common := was.keys() & now.keys()):
        return "new"
    return "same" if all(was[name] == now[name] for name in common) else "changed"


def change_of_page(known: Known | None, role: Role, result: Result) -> Change:
    was, now = known.values if known else None, values_of(role, result)
    if result.error:
        return "gone" if was and result.error == "http" and result.status in GONE_STATUSES else "unknown"
    if now is None:
        return "gone" if was else "same" if known else "new"
    return change_between(was, now) if was else "new"


def reach_of(options: Options) -> int:
    """Stands for the options that decide what a run comes across. What a wider one saw may still be there."""
    crawl = options.depth, options.links, options.scope, options.include, options.exclude, options.outside
    pages = options.sitemap, options.next, options.next_param, options.form, options.json_body
    items = options.each, options.table, options.key, options.fields.get(options.key or "")
    drawing = options.render, options.render_if_needed, options.wait_for, options.scroll, options.click
    return digest(crawl, pages, items, drawing)
