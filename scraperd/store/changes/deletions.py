"""The rules for telling a page or an item that is gone from one that a run only failed to reach.

A failure leaves a gap: a part of the crawl where something may have been missed. What a gap could hide is never
reported as gone.
"""

from scraperd.model.changes import BaselinePage
from scraperd.model.entry import ROLES, Entry
from scraperd.model.options import Options
from scraperd.model.result import GONE_STATUSES, ResultRow, role_of
from scraperd.model.task import Task
from scraperd.model.urls import parse_listed, site_of

# A gap is one of these, or the name of a site on which pages may have been missed.
GAP_ANYWHERE, GAP_IN_PAGES, GAP_IN_ITEMS = "*", "*pages", "*items"

_LIMITS_ON_LINKS = ("max_pages", "too_many", "next_page")
_NEVER_READ = ("robots", "bad_url", "denied")


def was_cut_short(task: Task) -> bool:
    """Returns whether a limit, such as `--max-pages`, kept the task from following some of its links."""
    return any(map(task.skipped_links.get, _LIMITS_ON_LINKS))


def may_have_held_urls(row: ResultRow) -> bool:
    """Returns whether this result is incomplete, or is a failure that may have cost a chained task some URLs."""
    is_dead_link = row.entry.provenance and row.result.status in GONE_STATUSES
    return bool(row.result.incomplete or (row.result.error and not is_dead_link))


def gaps_left_by(row: ResultRow, known: BaselinePage | None, options: Options) -> set[str]:
    """Returns the gaps that this result leaves. `known` is the baseline's version of its page, if there is one."""
    role, provenance = ROLES[role_of(row.entry, options)], row.entry.provenance
    if role.is_file or not _leaves_gap(row, known, options):
        return set()
    is_at_the_limit = options.depth is not None and (provenance.depth if provenance else 0) >= options.depth
    is_deeper = bool(row.result.extras and row.result.extras.is_deeper)
    leads_to_pages = options.turns_pages or (options.follows_links and (is_deeper or not is_at_the_limit))
    if role.is_sitemap or (role.is_in_scope and leads_to_pages):
        return {GAP_IN_ITEMS, GAP_IN_PAGES, *sites_of(row.entry)}
    return {GAP_IN_ITEMS}


def _leaves_gap(row: ResultRow, known: BaselinePage | None, options: Options) -> bool:
    """Returns whether pages or items may have been missed because of this result."""
    entry, result, role = row.entry, row.result, ROLES[role_of(row.entry, options)]
    if result.incomplete:
        return True
    if not result.error:
        stops_early = result.extras and (result.extras.is_deeper or result.extras.is_unproven_end)
        return bool((role.is_sitemap and result.detail) or stops_early)
    if entry.level_state.dead_end:  # it was not requested, and `items.mark_unread` or `unlinked` keeps its own item
        return False
    if role.is_sitemap or (entry.extras and entry.extras.paging):  # nothing else leads to the later pages
        return True
    if known and known.row.result.error:  # it failed before too, and no run has ever read it
        return False
    if result.status in GONE_STATUSES:  # a missing start page more likely means that the site is in trouble
        return entry.provenance is None and bool(options.follows_links or options.turns_pages or options.levels)
    return known is not None or entry.provenance is None or result.error not in _NEVER_READ


def gaps_that_could_hide(known: BaselinePage, options: Options) -> set[str]:
    """Returns the gaps that could explain why this page was not seen.

    If the run has any of them, the page is not reported as gone.
    """
    if not (options.follows_links or options.turns_pages or options.sitemap):
        return {GAP_ANYWHERE}
    if known.role == "outside" or options.scope == "any":
        return {GAP_ANYWHERE, GAP_IN_PAGES}
    return {GAP_ANYWHERE, *sites_of(known.row.entry)}


def sites_of(entry: Entry) -> set[str]:
    """Returns the URL's own site, and the sites of the crawl that found it."""
    urls = filter(
        None, map(parse_listed, [entry.revealed.url, *([entry.provenance.seed_origin] if entry.provenance else [])])
    )
    return {
        site_of(host) for host in (*(url.host for url in urls), *(entry.provenance.scope if entry.provenance else ()))
    }
