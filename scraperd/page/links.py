"""This module finds a page's links and its refresh redirect, and resolves them to absolute URLs as a browser does."""

import re
from typing import NamedTuple
from urllib.parse import quote

import ada_url
from selectolax.lexbor import LexborHTMLParser, LexborNode

from scraperd.formats.charsets import codec_of
from scraperd.formats.mime import Headers, header_text, header_values
from scraperd.model.limits import MAX_REFRESH_SECONDS
from scraperd.model.urls import Url, parse_url, route_of

LINK_SELECTOR = ":is(a, area)[href], :is(frame, iframe)[src]"
has_other_scheme = re.compile(r"\s*(?!https?:)[a-z][a-z0-9+.-]*:", re.IGNORECASE).match

_QUERY = re.compile(r"([^?#]*\?)([^#]*)")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_SRCSET_CANDIDATE = re.compile(r"([^\s,]\S*+)(?:(?<=,)|[^,]*)")
_WORDS = re.compile(r"[^\s,]+")

_REFRESH_CONTENT = re.compile(
    r"\s*+(?=[\d.])(?P<seconds>\d*+)[\d.]*+(?:\Z|(?=[\s;,])\s*+[;,]?\s*+(?:url\s*+=\s*+)?(?P<url>.*))",
    re.IGNORECASE | re.ASCII | re.DOTALL,
)
# This pattern starts at the hyphen, because `re` searches much faster for a character that has no case.
_REFRESH_MENTION = re.compile(r"""-(?<=http-)equiv\s*+=\s*+["']?refresh""", re.IGNORECASE)


def absolute(link: str, base: str, charset: str = "utf-8") -> str | None:
    """Resolves a link of any scheme against `base`, keeping its fragment. Returns None if it does not parse."""
    if not link.isascii() and not charset.startswith(("utf-", "replacement")) and (found := _QUERY.match(link)):
        query = _NOT_ASCII.sub(lambda run: _encode_query(run[0], charset), found[2])
        link = found[1] + query + link[found.end() :]
    try:
        return ada_url.join_url(base, link)
    except ValueError:
        return None


def _encode_query(text: str, charset: str) -> str:
    """Percent-encodes part of a query in the page's charset, as browsers do. A path, in contrast, is always UTF-8."""
    return quote(codec_of(charset).encode(text, "xmlcharrefreplace")[0], safe="@[\\]^`{|}")


def base_url(element: LexborNode | None, url: str, charset: str) -> str:
    """Returns the URL that links are resolved against. `element` is the page's first <base href>, if it has one."""
    base = absolute(element.attrs.sget("href"), url, charset) if element else None
    return base if base and not base.startswith(("data:", "javascript:")) else url


def followable_links(root: LexborNode) -> tuple[list[str], int]:
    """Returns the links and frames that a crawler may follow, and the number that `nofollow` rules out."""
    elements = root.css(LINK_SELECTOR)
    rules = (meta.attrs.sget("content") for meta in root.css("meta[name=robots i]"))
    if any(word in ("nofollow", "none") for rule in rules for word in _robots_directives(rule)):
        return [], len(elements)
    links = [
        attributes.sget("href" if element.tag in ("a", "area") else "src")
        for element in elements
        if "nofollow" not in _WORDS.findall((attributes := element.attrs).sget("rel").lower())
    ]
    return links, len(elements) - len(links)


def srcset_links(srcset: str) -> list[str]:
    """Returns the URLs of a `srcset` attribute.

    A URL may contain commas, so a comma separates candidates only at the end of a URL or after its width.
    """
    return [found[1].rstrip(",") for found in _SRCSET_CANDIDATE.finditer(srcset)]


def _robots_directives(rule: str) -> list[str]:
    """Returns the words of a robots <meta>, leaving out directives with a value, such as `max-image-preview: none`."""
    return [word for part in rule.lower().split(",") if ":" not in part for word in part.split()]


class Refresh(NamedTuple):
    """The delay and the target of a Refresh header or of a <meta http-equiv="refresh"> tag."""

    seconds: float
    target: str

    def leads_to(self, page: Url) -> str | None:
        """Returns the target if this refresh is a redirect.

        Returns None if it only reloads the page, or if its delay is so long that the page is meant to be read first.
        """
        url = parse_url(self.target) if self.seconds <= MAX_REFRESH_SECONDS else None
        return url.href + route_of(self.target) if url and url.href != page.href else None


def refresh_from_header(headers: Headers, url: Url) -> Refresh | None:
    values = header_values(headers, "refresh")
    return _parse_refresh(header_text(values[0]), url, url.href, "utf-8") if values else None


def refresh_from_meta(markup: str, url: Url, charset: str) -> Refresh | None:
    """Returns the first refresh <meta> that parses, because a browser obeys only that one."""
    if not _REFRESH_MENTION.search(markup):
        return None
    base = None
    # With scripting on, what <noscript> holds is text, even after a tag that would have closed it.
    for element in LexborHTMLParser(markup, scripting=True).css("base[href], meta[http-equiv=refresh i]"):
        if element.tag == "base":
            base = base or element
        elif found := _parse_refresh(element.attrs.sget("content"), url, base_url(base, url.href, charset), charset):
            return found
    return None


def _parse_refresh(content: str, url: Url, base: str, charset: str) -> Refresh | None:
    """Parses a value such as `0; url=/next`. Returns None if it is malformed."""
    if not (found := _REFRESH_CONTENT.match(content)):
        return None
    link = found["url"] or ""
    if link.startswith(("'", '"')):
        link = link[1:].partition(link[0])[0]
    target = absolute(link, base, charset) if link else url.href
    return Refresh(float(found["seconds"] or 0), target) if target else None
