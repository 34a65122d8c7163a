"""This module reads a fetched sitemap while it streams in. The sitemap may be XML, a feed or plain text."""

import codecs
import re

from scraperd.formats.charsets import codec_of
from scraperd.formats.sitemaps import HEAD_CHARS, MAX_ENTRY_CHARS, AddUrl, DeclaresEntities, XmlSitemap, find_root
from scraperd.formats.xml import DAMAGED
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_SITEMAP_BYTES, MAX_SITEMAP_ENTRIES, MIB
from scraperd.model.urls import Url, parse_url
from scraperd.page import charset as charsets
from scraperd.page.page import Page
from scraperd.page.reader import Reader

_FIRST_TAG = re.compile(r"<([\w:.-]{1,40})")


def open_sitemap(url: Url) -> Reader:
    return _SitemapReader(url)


def _not_a_sitemap(why: str) -> FetchError:
    return FetchError("parse", f"This is no sitemap: {why}.")


class _SitemapReader:
    """The `Reader` for sitemaps. It puts page URLs in `Page.links`, and an index's entries in `Page.sitemaps`."""

    needs_all = False

    def __init__(self, url: Url) -> None:
        self._url = url
        self._page = Page()
        self._size = 0
        self._start = bytearray()
        self._decoder: codecs.IncrementalDecoder | None = None
        self._format: XmlSitemap | _TextSitemap | None = None
        self._entries = 0
        # The URLs have a limit of their own, because a long base URL can make them far larger than the file.
        self._url_bytes_left = MAX_SITEMAP_BYTES

    def feed(self, data: bytes) -> bool:
        self._size += len(data)
        if self._size > MAX_SITEMAP_BYTES:
            raise FetchError("too_large", f"The sitemap is over the protocol's {MAX_SITEMAP_BYTES // MIB} MiB.")
        self._read(data, last=False)
        return False

    def fallback(self) -> None:
        """Returns None, because part of a sitemap would be mistaken for all of it."""

    def finish(self) -> Page:
        self._read(b"", last=True)
        if not self._format:
            raise _not_a_sitemap("it is empty")
        page, faults = self._page, self._format.faults()
        taken = len(page.links) + len(page.sitemaps)
        if faults and not taken:
            raise FetchError("parse", f"The sitemap gave no URL: {'; '.join(faults)}.")
        if more := self._entries + self._format.skipped - taken:
            faults.append(f"it lists {more:,} more, past the limit for one sitemap")
        if faults:
            page.detail = f"The sitemap gave {taken:,} URL{'s' * (taken != 1)}, but {'; '.join(faults)}."
        elif not taken:
            page.detail = "The sitemap lists no URL."
        return page

    def _read(self, data: bytes, *, last: bool) -> None:
        """Decodes a chunk and passes it to the parser. The first bytes decide the charset and the format."""
        if not self._decoder:
            self._start += data
            if len(self._start) < HEAD_CHARS and not last:
                return
            data = bytes(self._start)
            charset = charsets.from_bom_or_header(data, None) or charsets.from_xml_declaration(data.lstrip())
            name = charset.name if charset and charset.name != "replacement" else "utf-8"
            self._decoder = codec_of(name).incrementaldecoder("replace")
        text = self._decoder.decode(data, last)
        if not self._format:
            if not (start := text.lstrip("\ufeff\t\n\r ")):
                return
            if root := find_root(text):
                try:
                    self._format, text = XmlSitemap(root, self._url.href, self._add), text[root.start() :]
                except DeclaresEntities as error:
                    raise _not_a_sitemap(str(error)) from None
            elif start.startswith("<"):
                tag = _FIRST_TAG.search(start)
                raise _not_a_sitemap(f"it starts with <{tag[1] if tag else '…'}>, not <urlset> or <sitemapindex>")
            else:
                self._format, text = _TextSitemap(self._add), start
        if self._entries > MAX_SITEMAP_ENTRIES or self._url_bytes_left < 0:
            self._format.skip(text + "\n" * last)
        else:
            self._format.feed(text, last=last)

    def _add(self, entry: str, is_sitemap: bool) -> None:
        """Counts an entry, and keeps it unless the sitemap is over its limits."""
        self._entries += 1
        self._url_bytes_left -= len(entry)
        if self._entries <= MAX_SITEMAP_ENTRIES and self._url_bytes_left >= 0:
            (self._page.sitemaps if is_sitemap else self._page.links).append(entry)


class _TextSitemap:
    """The parser for a plain-text sitemap, which has one URL on each line. It has the methods of `XmlSitemap`."""

    def __init__(self, add: AddUrl) -> None:
        self._add = add
        self._rest = ""
        self._has_url = False
        self._damaged = 0
        self.skipped = 0

    def feed(self, text: str, *, last: bool) -> None:
        lines = re.split(r"[\r\n]+", self._rest + text)
        self._rest = "" if last else lines.pop()[:MAX_ENTRY_CHARS]
        for line in lines:
            if DAMAGED in line:
                self._damaged += 1
            elif entry := line[:MAX_ENTRY_CHARS].strip():
                self._has_url = self._has_url or parse_url(entry) is not None
                self._add(entry, False)
        if last and not self._has_url:
            raise _not_a_sitemap("it is not XML, and no line of it is a URL")

    def skip(self, text: str) -> None:
        """Counts the lines of `text` without keeping them. It replaces `feed` once the sitemap is over its limits."""
        *lines, rest = (self._rest + text).replace("\r", "\n").split("\n")
        self._rest = rest[:MAX_ENTRY_CHARS]
        self.skipped += sum(map(bool, map(str.strip, lines)))

    def faults(self) -> list[str]:
        return [f"{self._damaged:,} of its lines could not be read as UTF-8"] if self._damaged else []
