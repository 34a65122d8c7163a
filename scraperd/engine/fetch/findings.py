"""Which URLs a page or a sitemap adds to its task."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from msgspec.structs import astuple

from scraperd.model.comparing import role_of
from scraperd.model.joiner import Joiner, joiner
from scraperd.model.limits import MAX_LINKS_BYTES
from scraperd.model.result import Entry, Role, Trail
from scraperd.model.text import without_password
from scraperd.model.urls import Url, host_name, parse_url
from scraperd.page.reader import Page
from scraperd.page.recipe import Recipe
from scraperd.page.scope import downloads_of, sort_links


@dataclass(slots=True)
class Findings:
    found: list[tuple[Url, Role]] = field(default_factory=list)
    joiners: list[Joiner] = field(default_factory=list)
    skipped: dict[str, int] = field(default_factory=dict)


def wants_links(entry: Entry, recipe: Recipe, final: Url) -> bool:
    options, trail = recipe.options, entry.trail
    if not options.follows_links or role_of(entry, options) != "page":
        return False
    if options.depth is not None and (trail.depth if trail else 0) >= options.depth:
        return False
    if trail is None or host_name(final) in trail.scope:
        return True
    where = sort_links(recipe, [final.href], trail.scope)  # a link within the scope may redirect out of it
    return not (where.outside or "scope" in where.skipped)


def trail_from(entry: Entry, home: Url, final: Url, steps: int) -> Trail:
    """Of a page that is so many steps deeper than this entry's."""
    scope = entry.trail.scope if entry.trail else tuple({host_name(home): 0, host_name(final): 0})
    depth = steps + (entry.trail.depth if entry.trail else 0)
    return Trail(depth, without_password(entry.url), "page", home.href.removesuffix(home.target), scope)


def find(
    page: Page,
    entry: Entry,
    recipe: Recipe,
    home: Url,
    final: Url,
    public: bool,
    is_shunned: Callable[[Url], bool] | None = None,
) -> Findings:
    from_sitemap = role_of(entry, recipe.options) == "sitemap"
    # What a sitemap lists is as good as listed: it has depth 0, and a scope of its own.
    depth, parent, _, origin, scope = astuple(trail_from(entry, home, final, steps=0 if from_sitemap else 1))
    links = sort_links(recipe, page.links, None if from_sitemap else scope)
    findings = Findings(skipped=links.skipped | ({"nofollow": page.nofollow} if page.nofollow else {}))
    room = MAX_LINKS_BYTES

    def add(urls: Iterable[Url], role: Role) -> None:
        nonlocal room
        for url in urls:
            if reason := "too_many" if room <= 0 else "login" if is_shunned and is_shunned(url) else None:
                findings.skipped[reason] = findings.skipped.get(reason, 0) + 1
                continue
            trail = Trail(depth, parent, role, origin, (host_name(url),) if from_sitemap else scope)
            # A listed root stands for its site's sitemaps, and must not keep the home page out.
            apart = "page" if recipe.options.sitemap and role == "page" and url.target == "/" else ""
            apart = "download" if role == "download" else apart  # a page that is no download is not kept
            findings.found.append((url, role))
            findings.joiners.append(joiner(Entry(url.href, public, trail), url, apart=apart))
            room -= len(findings.joiners[-1].entry)

    add(filter(None, map(parse_url, page.sitemaps)), "sitemap")
    files = downloads_of(recipe, page.downloads)
    add(files.values(), "download")
    add((url for url in links.follow if url.href not in files), "page")
    add((url for url in links.outside if url.href not in files), "outside")
    return findings
