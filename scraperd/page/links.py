"""The links of a page, made absolute as a browser does it."""

import re
from urllib.parse import quote

import ada_url
from selectolax.lexbor import LexborNode

from scraperd.model.legacy_text import codec_of

LINKING = ":is(a, area)[href], :is(frame, iframe)[src]"
has_other_scheme = re.compile(r"\s*(?!https?:)[a-z][a-z0-9+.-]*:", re.IGNORECASE).match

_QUERY = re.compile(r"([^?#]*\?)([^#]*)")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_CANDIDATE = re.compile(r"([^\s,]\S*+)(?:(?<=,)|[^,]*)")
_WORDS = re.compile(r"[^\s,]+")


def absolute(link: str, base: str, charset: str = "utf-8") -> str | None:
    """The URL, of any scheme and with its fragment; None if it does not parse."""
    if not link.isascii() and not charset.startswith(("utf-", "replacement")) and (found := _QUERY.match(link)):
        query = _NOT_ASCII.sub(lambda run: _in_charset(run[0], charset), found[2])
        link = found[1] + query + link[found.end() :]
    try:
        return ada_url.join_url(base, link)
    except ValueError:
        return None


def _in_charset(text: str, charset: str) -> str:
    """A query goes out in its page's charset, though the path is always UTF-8."""
    return quote(codec_of(charset).encode(text, "xmlcharrefreplace")[0], safe="@[\\]^`{|}")


def base_url(element: LexborNode | None, url: str, charset: str) -> str:
    """What links are resolved against, given the page's first <base href>."""
    base = absolute(element.attrs.sget("href"), url, charset) if element else None
    return base if base and not base.startswith(("data:", "javascript:")) else url


def open_links(root: LexborNode) -> tuple[list[str], int]:
    """The links and frames that the page lets a crawler follow, and the number that it does not."""
    elements = root.css(LINKING)
    rules = (meta.attrs.sget("content") for meta in root.css("meta[name=robots i]"))
    if any(word in ("nofollow", "none") for rule in rules for word in _plain_words(rule)):
        return [], len(elements)
    links = [
        attributes.sget("href" if element.tag in ("a", "area") else "src")
        for element in elements
        if "nofollow" not in _WORDS.findall((attributes := element.attrs).sget("rel").lower())
    ]
    return links, len(elements) - len(links)


def srcset_links(srcset: str) -> list[str]:
    """A URL may hold commas, so only one that ends it, or follows its width, parts the candidates."""
    return [found[1].rstrip(",") for found in _CANDIDATE.finditer(srcset)]


def _plain_words(rule: str) -> list[str]:
    """The words of a robots rule, without those that have a value, such as `max-image-preview: none`."""
    return [word for part in rule.lower().split(",") if ":" not in part for word in part.split()]
