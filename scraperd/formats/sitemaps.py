"""Reads the URLs of an XML sitemap or an RSS or Atom feed, and reports the parts that could not be read.

The daemon uses it for sitemaps that it fetches, and the client for sitemaps that are given as a list.
"""

import re
from collections.abc import Callable

from scraperd.formats.xml import DAMAGED, LenientXmlParser, restore_ampersands
from scraperd.model.limits import KIB, MAX_URL_CHARS
from scraperd.model.urls import has_scheme, parse_url

HEAD_CHARS = 64 * KIB  # within which the root element must start
MAX_ENTRY_CHARS = 2 * MAX_URL_CHARS  # a truncated entry stays over the URL limit, so it fails as a bad URL
_MAX_NAME_CHARS = 64

AddUrl = Callable[[str, bool], None]  # takes a URL, and whether it is another sitemap's

# For each root element: the tags of its entries, and the tag within an entry that holds the URL.
_TAGS_BY_ROOT = {
    "urlset": (("url", "sitemap"), "loc"),
    "sitemapindex": (("url", "sitemap"), "loc"),
    "rss": (("item",), "link"),
    "rdf": (("item",), "link"),
    "feed": (("entry",), "link"),
}
_ROOT = re.compile(
    rf"<!--.*?(?:-->|\Z)|<(?:([\w.-]{{1,40}}):)?({'|'.join(_TAGS_BY_ROOT)})[\s/>]", re.DOTALL | re.IGNORECASE
)
_PROLOG = re.compile(r"(?>[\s\ufeff]+|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)*", re.DOTALL)
_NON_PAGE_TAGS = ("image", "video", "news", "source", "channel")
# Most of a sitemap's elements are these, and each would cost two calls from expat.
_UNWANTED = re.compile(r"<(lastmod|changefreq|priority|image:loc|image:title|image:caption)>[^<\n]*+</\1>")
_AFTER_LOC = ("loc", "url", "sitemap", "lastmod", "changefreq", "priority")
# www.example.com/a is a bad URL, not a folder beside the sitemap.
_RELATIVE = re.compile(r"[/?]|\.\.?/|(?:[^\s./:]+|[^\s/:]+\.(?:s?html?|php|aspx?|jsp|xml|gz|txt|pdf))(?:[/?#]|$)")


class DeclaresEntities(Exception):
    """Raised for a document that declares XML entities. They are refused, since expanding them can exhaust memory."""

    def __str__(self) -> str:
        return "it declares XML entities, which are never expanded"


def find_root(head: str) -> re.Match[str] | None:
    """Finds the root start tag of a sitemap or a feed, even if a server has printed other text before it."""
    return next((found for found in _ROOT.finditer(head, 0, HEAD_CHARS) if found[2]), None)


class XmlSitemap:
    """A streaming reader that calls `add` for each URL in a sitemap or a feed.

    `root` is the match that `find_root` returned. The text must be fed from the start of that match on.
    """

    def __init__(self, root: re.Match[str], base: str | None, add: AddUrl) -> None:
        before = root.string[: root.start()]
        if "<!ENTITY" in before:
            raise DeclaresEntities
        self._has_preamble = not _PROLOG.fullmatch(before)
        self._prefix = f"{root[1]}:" if root[1] else ""
        self._is_atom = root[2].lower() == "feed"
        self._entry_tags, self._url_tag = _TAGS_BY_ROOT[root[2].lower()]
        self._add = add
        self._bases = [(-1, base)]  # each with the depth of the element that set it
        self._xml = LenientXmlParser(self, line=1 + before.count("\n"))
        self._parts: list[str] | None = None  # the text of the URL that is being read
        self._entry_lacks_url = False  # whether the last entry has yet to give a URL
        self._is_sitemap = False
        self._entries_without_url = 0
        self._entry_start = re.compile(rf"<{re.escape(self._prefix)}(?:{'|'.join(self._entry_tags)})[\s/>]")
        self._tail = ""
        self._counted = self._started = 0  # entries that were seen by their start tag, and that were parsed
        self._has_skipped = False

    def feed(self, text: str, *, last: bool) -> None:
        self._count(text)
        self._xml.feed(_UNWANTED.sub("", text), last=last)
        if self._parts:
            self._parts[:] = ["".join(self._parts).lstrip()[:MAX_ENTRY_CHARS]]

    def skip(self, text: str) -> None:
        """Counts the entries without reading them. It replaces `feed` once no more URLs are wanted.

        Counting is far quicker than parsing.
        """
        self._count(text)
        self._has_skipped = True

    @property
    def skipped(self) -> int:
        """The number of entries that were counted but not read."""
        return max(0, self._counted - self._started + self._entry_lacks_url) if self._has_skipped else 0

    def _count(self, text: str) -> None:
        """Counts the entries' start tags in the text, including one that is split between two pieces."""
        text = self._tail + text
        self._counted += len(self._entry_start.findall(text))
        _, bracket, tail = text[-_MAX_NAME_CHARS:].rpartition("<")
        self._tail = bracket + tail if not self._entry_start.match(bracket + tail) else ""

    def faults(self) -> list[str]:
        """Returns a phrase for each thing that was wrong with the document. Call it after the last piece was fed."""
        found = ["it has other text before its XML"] if self._has_preamble else []
        if self._xml.first_error:
            found.append(f"its XML is not well formed ({self._xml.first_error})")
        if lost := self._entries_without_url + (self._entry_lacks_url and not self._has_skipped):
            found.append(f"{lost:,} {'entry has' if lost == 1 else 'entries have'} no URL that can be read")
        return found

    def start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.removeprefix(self._prefix).lower()
        if self._parts is not None:
            if tag in _AFTER_LOC:  # its end tag is missing
                self.end(name)
            self.discard_text()
        if attributes and "xml:base" in attributes:
            self._bases.append((len(self._xml.path), self._absolute(restore_ampersands(attributes["xml:base"]))))
        if tag in self._entry_tags:
            self._entries_without_url += self._entry_lacks_url
            self._entry_lacks_url = True
            self._started += 1
        elif tag == self._url_tag and (entry_tag := self._enclosing_entry()):
            self._is_sitemap = entry_tag in ("sitemap", "sitemapindex")
            if "href" not in attributes:
                self._parts = []
                self._xml.collect(self._parts)
            elif attributes.get("rel", "alternate") == "alternate":
                self._add_url(attributes["href"])

    def end(self, name: str) -> None:
        if self._parts is not None:
            text = "".join(self._parts)
            self.discard_text()
            if "</" not in text and not text.rstrip().endswith(f"{self._url_tag}>"):  # the remains of a tag
                self._add_url(text)
        while self._bases[-1][0] >= len(self._xml.path):
            self._bases.pop()

    def discard_text(self) -> None:
        self._parts = None
        self._xml.collect(None)

    def _enclosing_entry(self) -> str | None:
        """Returns the tag of the entry that the current URL belongs to, or None if it is an image's or the like.

        Other elements may lie in between, if the document left them open.
        """
        for name in reversed(self._xml.path):
            tag = name.removeprefix(self._prefix).lower()
            if tag in self._entry_tags or tag in ("urlset", "sitemapindex"):
                return tag
            if ":" in tag or tag in _NON_PAGE_TAGS:
                break
        return None

    def _add_url(self, text: str) -> None:
        link = restore_ampersands(text).strip()[:MAX_ENTRY_CHARS]
        if not link or DAMAGED in link:
            return
        if not has_scheme(link) and (self._is_atom or _RELATIVE.match(link)):
            link = self._absolute(link) or (link if link[0] in "/." else f"./{link}")  # a.html is no host
        self._entry_lacks_url = False
        self._add(link, self._is_sitemap)

    def _absolute(self, link: str) -> str | None:
        url = parse_url(link, self._bases[-1][1])
        return url.href if url else None
