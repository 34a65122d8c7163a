"""Reads a sitemap or a feed on disk as the list of its pages."""

import re
from collections.abc import Iterator
from itertools import chain

from scraperctl.client.upload import Row
from scraperctl.lists.cells import ListOptions, quoted
from scraperd.formats.sitemaps import DeclaresEntities, XmlSitemap
from scraperd.model.errors import BadInput
from scraperd.model.text import format_count


def sitemap_rows(root: re.Match[str], rest: Iterator[str], options: ListOptions) -> Iterator[Row]:
    """Yields the URLs of a sitemap or feed. `root` matched its root element in the text that comes before `rest`."""
    urls: list[str] = []
    count, relative = 0, None

    def add(url: str, is_sitemap: bool) -> None:
        if options.of_sitemaps and not is_sitemap:
            raise BadInput(f"it lists pages, such as {quoted(url)}, and not sitemaps; give it without --sitemap")
        if is_sitemap and not options.of_sitemaps:
            raise BadInput(
                f"it is an index of sitemaps, such as {quoted(url)}, and lists no pages itself; "
                "give the index's URL with --sitemap, or save the sitemaps and name those files"
            )
        urls.append(url)

    try:
        sitemap = XmlSitemap(root, None, add)
    except DeclaresEntities as error:
        raise BadInput(f"{error}; save the URLs as text") from None
    for text in chain([root.string[root.start() :]], rest, [None]):
        sitemap.feed(text or "", last=text is None)
        count += len(urls)
        relative = relative or next((url for url in urls if re.match(r"\.|/(?!/)", url)), None)
        yield from urls
        urls.clear()
    faults = "; ".join(sitemap.faults())
    if not count:
        raise BadInput(f"it is a sitemap or a feed, but {faults or 'it lists no URL'}")
    if not options.of_sitemaps:
        options.note(f"read it as a sitemap or a feed, with {format_count(count, 'URL')}; these need no --sitemap")
    if faults:
        options.note(faults)
    if relative:
        options.note(f"links such as {quoted(relative)} are relative and will fail; give its URL with --sitemap")
