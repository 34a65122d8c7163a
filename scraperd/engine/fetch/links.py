"""Decides which URLs a page or a sitemap adds to its task: links to crawl, further sitemaps, and downloads."""

from collections.abc import Callable, Iterable
from functools import partial

from msgspec.structs import astuple

from scraperd.engine.fetch.context import Attempt, FoundLinks, Hop
from scraperd.engine.fetch.session import is_login_or_logout
from scraperd.model.entry import ROLES, Entry, Provenance, Role, new_url
from scraperd.model.limits import MAX_LINKS_BYTES
from scraperd.model.result import role_of
from scraperd.model.text import without_password
from scraperd.model.urls import Url, host_name, parse_url
from scraperd.page.page import Page
from scraperd.page.recipe import Recipe
from scraperd.page.scope import downloads_of, sort_links


def add_links(attempt: Attempt, hop: Hop) -> None:
    """Adds the URLs that the page leads to, which are committed with its result. Under `try` they are only shown."""
    page, url, seed, options = hop.page, hop.request.url, attempt.client.seed, attempt.options
    found = FoundLinks()
    if page.links or page.downloads or page.sitemaps or page.nofollow:
        is_login_link = partial(is_login_or_logout, attempt.session.login, page) if options.login else None
        recipe, public = attempt.compiled.recipe, attempt.location.public_only
        found = attempt.parse(partial(collect_links, page, attempt.entry, recipe, seed, url, public, is_login_link))
    if not attempt.trace.is_on:
        # The next page is already in the list, so it keeps its depth even if a link names it too.
        attempt.links.new_urls += found.new_urls
        attempt.links.skipped |= found.skipped
    else:
        follow = [link.href for link, role in found.roles if role != "outside"]
        outside = [link.href for link, role in found.roles if role == "outside"]
        if attempt.traits.is_sitemap and attempt.compiled.next_level:  # `try` goes on through a job's levels
            attempt.links.new_urls += found.new_urls[:1]
        attempt.trace.note("links", follow=follow, outside=outside, skipped=found.skipped)


def wants_links(entry: Entry, recipe: Recipe, final: Url) -> bool:
    """Returns whether the task follows this page's links: the page is above the depth limit and within the scope.

    `final` is the URL that the entry's redirects ended on.
    """
    options, provenance = recipe.options, entry.provenance
    if not options.follows_links or not ROLES[role_of(entry, options)].is_in_scope:
        return False
    if options.depth is not None and (provenance.depth if provenance else 0) >= options.depth:
        return False
    if provenance is None or host_name(final) in provenance.scope:
        return True
    where = sort_links(recipe, [final.href], provenance.scope)  # A link within the scope may redirect out of it.
    return not (where.outside or "scope" in where.skipped)


def provenance_from(entry: Entry, seed: Url, final: Url, steps: int) -> Provenance:
    """Returns the depth, parent and scope for a URL that was found on this entry's page and is `steps` levels deeper.

    The scope of a listed URL is its own host and the host that it redirected to. Found URLs inherit it.
    """
    scope = entry.provenance.scope if entry.provenance else tuple({host_name(seed): 0, host_name(final): 0})
    depth = steps + (entry.provenance.depth if entry.provenance else 0)
    return Provenance(depth, without_password(entry.url), "page", seed.href.removesuffix(seed.target), scope)


def collect_links(
    page: Page,
    entry: Entry,
    recipe: Recipe,
    seed: Url,
    final: Url,
    public: bool,
    is_login_link: Callable[[Url], bool] | None = None,
) -> FoundLinks:
    """Turns a page's links into new entries for its task, and counts the links that are left out.

    `seed` is the listed URL that the crawl began at, and `final` is the page's own. With `public`, the new entries may
    not lead to a private address. One page adds at most MAX_LINKS_BYTES of entries.
    """
    from_sitemap = ROLES[role_of(entry, recipe.options)].is_sitemap
    # A URL in a sitemap counts as one that the user listed: it has depth 0, and a scope of its own.
    depth, parent, _, origin, scope = astuple(provenance_from(entry, seed, final, steps=0 if from_sitemap else 1))
    links = sort_links(recipe, page.links, None if from_sitemap else scope)
    found = FoundLinks(skipped=links.skipped | ({"nofollow": page.nofollow} if page.nofollow else {}))
    bytes_left = MAX_LINKS_BYTES

    def add(urls: Iterable[Url], role: Role) -> None:
        nonlocal bytes_left
        for url in urls:
            if reason := "too_many" if bytes_left <= 0 else "login" if is_login_link and is_login_link(url) else None:
                found.skipped[reason] = found.skipped.get(reason, 0) + 1
                continue
            provenance = Provenance(depth, parent, role, origin, (host_name(url),) if from_sitemap else scope)
            # With --sitemap, a listed root URL means the site's sitemaps, so the home page is not a duplicate of it.
            dedupe_suffix = "page" if recipe.options.sitemap and role == "page" and url.target == "/" else ""
            if ROLES[role].is_file:  # Fetching it as a page would not keep the file.
                dedupe_suffix = "download"
            found.roles.append((url, role))
            found.new_urls.append(new_url(Entry(url.href, public, provenance), url, dedupe_suffix=dedupe_suffix))
            bytes_left -= len(found.new_urls[-1].entry)

    add(filter(None, map(parse_url, page.sitemaps)), "sitemap")
    files = downloads_of(recipe, page.downloads)
    add(files.values(), "download")
    add((url for url in links.follow if url.href not in files), "page")
    add((url for url in links.outside if url.href not in files), "outside")
    return found
