"""This module decides which of a page's links a crawl follows, according to --scope, --include and --exclude."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from scraperd.model.limits import MAX_LINKS, MAX_SITEMAP_ENTRIES
from scraperd.model.urls import Url, host_name, parse_url, site_of, with_route
from scraperd.page.links import has_other_scheme
from scraperd.page.recipe import Recipe


@dataclass(slots=True)
class SortedLinks:
    """A page's links, divided into those to crawl, those only to fetch, and those that were skipped."""

    follow: list[Url]
    outside: list[Url]  # links out of scope, which are fetched but not crawled further
    skipped: dict[str, int]  # the number of distinct links skipped for each reason


def sort_links(recipe: Recipe, links: Iterable[str], scope: tuple[str, ...] | None) -> SortedLinks:
    """Parses the links, removes duplicates, and divides them by what the crawl should do with each.

    `scope` holds the host names of the listed URL and of the URL that it redirected to. If it is None, every host is in
    scope.
    """
    within = _scope_test(recipe.options.scope, scope)
    most = MAX_SITEMAP_ENTRIES if recipe.options.sitemap and scope is None else MAX_LINKS
    follow: list[Url] = []
    outside: list[Url] = []
    skipped: Counter[str] = Counter()
    seen = set()
    for link in dict.fromkeys(links):
        url = with_route(parse_url(link), link) if recipe.options.renders else parse_url(link)
        if not url:
            skipped["not_http" if has_other_scheme(link) else "bad_url"] += 1
        elif url.href not in seen:
            seen.add(url.href)
            inside = within(host_name(url))
            if reason := _reason_to_skip(recipe, url, inside):
                skipped[reason] += 1
            elif len(follow) + len(outside) >= most:
                skipped["too_many"] += 1
            else:
                (follow if inside else outside).append(url)
    return SortedLinks(follow, outside, dict(skipped))


def downloads_of(recipe: Recipe, links: Iterable[str]) -> dict[str, Url]:
    """Returns the files to download, keyed by URL.

    Only --exclude filters them. The crawl's scope and --include apply to pages alone.
    """
    urls = filter(None, map(parse_url, links))
    return {url.href: url for url in urls if not any(pattern.search(url.href) for pattern in recipe.exclude)}


def _reason_to_skip(recipe: Recipe, url: Url, inside: bool) -> str | None:
    if not inside and not recipe.options.outside:
        return "scope"
    if any(pattern.search(url.href) for pattern in recipe.exclude):
        return "exclude"
    # --include picks the part of a site to crawl; a link check still wants every link that leaves it.
    if inside and recipe.include and not any(pattern.search(url.href) for pattern in recipe.include):
        return "include"
    return None


def _scope_test(kind: str, scope: tuple[str, ...] | None) -> Callable[[str], bool]:
    """Returns a function that says whether a host name is in scope. `kind` is the value of --scope."""
    if scope is None or kind == "any":
        return lambda host: True
    hosts = {host.rstrip(".") for host in scope}
    if kind == "host":
        return hosts.__contains__
    domains = set(map(site_of, hosts))
    return lambda host: host in hosts or site_of(host) in domains
