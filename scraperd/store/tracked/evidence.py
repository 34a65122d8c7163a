"""When a page or an item that a run did not come across is gone, and when the run may only have missed it."""

from scraperd.model.comparing import GONE_STATUSES, Known, role_of
from scraperd.model.options import Options
from scraperd.model.result import Entry, ResultRow
from scraperd.model.sites import site_of
from scraperd.model.task import Task
from scraperd.model.urls import parse_listed

# A doubt is one of these, or a site on which pages may have been missed.
EVERYTHING, SOME_PAGES, SOME_ITEMS = "*", "*pages", "*items"

_CUTS = ("max_pages", "too_many", "next_page")
_NEVER_READ = ("robots", "bad_url", "denied")


def was_cut_short(task: Task) -> bool:
    return any(map(task.skipped_links.get, _CUTS))


def may_have_held_urls(row: ResultRow) -> bool:
    """For a chained task, whose list comes from these results."""
    return bool(row.result.error) and not (row.entry.trail and row.result.status in GONE_STATUSES)


def doubts_from(row: ResultRow, known: Known | None, options: Options) -> set[str]:
    """What this result may have hidden."""
    role, trail = role_of(row.entry, options), row.entry.trail
    if role == "download" or not _hides_something(row, known, options):
        return set()
    is_at_the_limit = options.depth is not None and (trail.depth if trail else 0) >= options.depth
    is_deeper = bool(row.result.more and row.result.more.is_deeper)
    leads_on = options.turns_pages or (options.follows_links and (is_deeper or not is_at_the_limit))
    if role == "sitemap" or (role == "page" and leads_on):
        return {SOME_ITEMS, SOME_PAGES, *sites_of(row.entry)}
    return {SOME_ITEMS}


def _hides_something(row: ResultRow, known: Known | None, options: Options) -> bool:
    entry, result, role = row.entry, row.result, role_of(row.entry, options)
    if not result.error:
        return bool((role == "sitemap" and result.detail) or (result.more and result.more.is_deeper))
    if role == "sitemap" or (entry.more and entry.more.paging):  # the rest can be reached in no other way
        return True
    if known and known.row.result.error:  # no run has read it, and this is not the first to try
        return False
    if result.status in GONE_STATUSES:  # a start that is missing is more likely a site in trouble
        return entry.trail is None and bool(options.follows_links or options.turns_pages)
    return known is not None or entry.trail is None or result.error not in _NEVER_READ


def doubts_against(known: Known, options: Options) -> set[str]:
    """The doubts of which any one keeps this absent page from being gone."""
    if not (options.follows_links or options.turns_pages or options.sitemap):
        return {EVERYTHING}
    if known.role == "outside" or options.scope == "any":
        return {EVERYTHING, SOME_PAGES}
    return {EVERYTHING, *sites_of(known.row.entry)}


def sites_of(entry: Entry) -> set[str]:
    """Its own, and those of the crawl that found it."""
    urls = filter(None, map(parse_listed, [entry.url, *([entry.trail.home] if entry.trail else [])]))
    return {site_of(host) for host in (*(url.host for url in urls), *(entry.trail.scope if entry.trail else ()))}
