"""Where a Refresh header or <meta> sends the browser."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from scraperd.model.limits import MAX_REFRESH_SECONDS
from scraperd.model.urls import Url, parse_url, route_of
from scraperd.page.links import absolute, base_url
from scraperd.page.mime import Headers, header_text, header_values

_CONTENT = re.compile(
    r"\s*+(?=[\d.])(?P<seconds>\d*+)[\d.]*+(?:\Z|(?=[\s;,])\s*+[;,]?\s*+(?:url\s*+=\s*+)?(?P<url>.*))",
    re.IGNORECASE | re.ASCII | re.DOTALL,
)
# It starts at the hyphen, since `re` looks far quicker for a character that has no case.
_MENTION = re.compile(r"""-(?<=http-)equiv\s*+=\s*+["']?refresh""", re.IGNORECASE)


class Refresh(NamedTuple):
    seconds: float
    target: str

    def leads_to(self, page: Url) -> str | None:
        """The URL, if this is a redirect and not a reload or a page that is meant to be read first."""
        url = parse_url(self.target) if self.seconds <= MAX_REFRESH_SECONDS else None
        return url.href + route_of(self.target) if url and url.href != page.href else None


def from_header(headers: Headers, url: Url) -> Refresh | None:
    values = header_values(headers, "refresh")
    return _parse(header_text(values[0]), url, url.href, "utf-8") if values else None


def from_meta(markup: str, url: Url, charset: str) -> Refresh | None:
    """The first that parses, as only that one counts in a browser."""
    if not _MENTION.search(markup):
        return None
    base = None
    # With scripting on, what <noscript> holds is text, even after a tag that would have closed it.
    for element in LexborHTMLParser(markup, scripting=True).css("base[href], meta[http-equiv=refresh i]"):
        if element.tag == "base":
            base = base or element
        elif found := _parse(element.attrs.sget("content"), url, base_url(base, url.href, charset), charset):
            return found
    return None


def _parse(content: str, url: Url, base: str, charset: str) -> Refresh | None:
    if not (found := _CONTENT.match(content)):
        return None
    link = found["url"] or ""
    if link.startswith(("'", '"')):
        link = link[1:].partition(link[0])[0]
    target = absolute(link, base, charset) if link else url.href
    return Refresh(float(found["seconds"] or 0), target) if target else None
