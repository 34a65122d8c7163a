"""Reads a sitemap as it streams in: XML, a feed or plain text."""

import codecs
import re
from collections.abc import Callable
from xml.parsers import expat

from scraperd.model.errors import FetchError
from scraperd.model.legacy_text import codec_of
from scraperd.model.limits import KIB, MAX_LINKS, MAX_SITEMAP_BYTES, MAX_URL_CHARS, MIB
from scraperd.model.urls import Url, parse_url
from scraperd.page import charset as charsets
from scraperd.page.links import absolute
from scraperd.page.reader import Page, Reader

_DECLARATION_BYTES = KIB
_MAX_DEPTH = 100
_MAX_TAG_BYTES = MIB
_MAX_ENTRY_CHARS = 2 * MAX_URL_CHARS  # what is cut here is still too long to pass for a URL
_INDEX_ENTRY = ("sitemapindex", "sitemap", "loc")
_ATOM_ENTRY = ("feed", "entry", "link")
_ENTRIES = {_INDEX_ENTRY, ("urlset", "url", "loc"), ("rss", "channel", "item", "link"), ("RDF", "item", "link")}
_ROOTS = {path[0] for path in (*_ENTRIES, _ATOM_ENTRY)}

Add = Callable[[str, bool], None]  # takes an entry, and whether it is another sitemap


def open_sitemap(url: Url) -> Reader:
    return _SitemapReader(url)


def _no_sitemap(why: str) -> FetchError:
    return FetchError("parse", f"This is no sitemap: {why}.")


class _SitemapReader:
    def __init__(self, url: Url) -> None:
        self._url = url
        self._page = Page()
        self._size = 0
        self._start = b""
        self._decoder: codecs.IncrementalDecoder | None = None
        self._format: _Xml | _Lines | None = None

    def feed(self, data: bytes) -> bool:
        self._size += len(data)
        if self._size > MAX_SITEMAP_BYTES:
            raise FetchError("too_large", f"The sitemap is over the protocol's {MAX_SITEMAP_BYTES // MIB} MiB.")
        self._read(data, last=False)
        return False

    def fallback(self) -> None:
        """A part of a sitemap would pass for all of it."""

    def finish(self) -> Page:
        self._read(b"", last=True)
        if not self._format:
            raise _no_sitemap("it is empty")
        return self._page

    def _read(self, data: bytes, *, last: bool) -> None:
        if not self._decoder:
            self._start += data
            if len(self._start) < _DECLARATION_BYTES and not last:
                return
            data = self._start
            charset = charsets.from_outside(data, None) or charsets.from_xml_declaration(data.lstrip())
            name = charset.name if charset and charset.name != "replacement" else "utf-8"
            self._decoder = codec_of(name).incrementaldecoder("replace")
        text = self._decoder.decode(data, last)
        if not self._format:
            if not (text := text.lstrip("\ufeff\t\n\r ")):  # XML forbids a blank line at the start, but sites have one
                return
            self._format = _Xml(self._add_location) if text.startswith("<") else _Lines(self._add)
        self._format.feed(text, last=last)

    def _add_location(self, entry: str, is_sitemap: bool) -> None:
        # Only a path is taken as relative: www.example.com/a is a bad URL, not a folder beside the sitemap.
        self._add((entry.startswith("/") and absolute(entry, self._url.href)) or entry, is_sitemap)

    def _add(self, entry: str, is_sitemap: bool) -> None:
        entries = self._page.sitemaps if is_sitemap else self._page.links
        if len(entries) >= MAX_LINKS:
            raise FetchError("too_large", f"The sitemap lists more than the protocol's {MAX_LINKS:,} URLs.")
        entries.append(entry)


class _Lines:
    def __init__(self, add: Add) -> None:
        self._add = add
        self._rest = ""
        self._has_url = False

    def feed(self, text: str, *, last: bool) -> None:
        lines = re.split(r"[\r\n]+", self._rest + text)
        self._rest = "" if last else lines.pop()[:_MAX_ENTRY_CHARS]
        for line in lines:
            if entry := line[:_MAX_ENTRY_CHARS].strip():
                self._has_url = self._has_url or parse_url(entry) is not None
                self._add(entry, False)
        if last and not self._has_url:
            raise _no_sitemap("it is not XML, and no line of it is a URL")


class _Xml:
    def __init__(self, add: Add) -> None:
        self._add = add
        self._path: tuple[str, ...] = ()
        self._prefix = ""
        self._entry = ""
        self._size = self._parsed = 0
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._open
        parser.EndElementHandler = self._close
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = self._refuse_entities

    def feed(self, text: str, *, last: bool) -> None:
        try:
            self._parser.Parse(text, last)
        except expat.ExpatError as error:
            raise _no_sitemap(f"its XML is broken or cut ({error})") from None
        self._size += len(text.encode())
        self._parsed = max(self._parsed, self._parser.CurrentByteIndex)  # which is -1 while expat puts work off
        if not last and self._size - self._parsed > _MAX_TAG_BYTES:
            raise _no_sitemap(f"it has a tag or a comment of over {_MAX_TAG_BYTES // MIB} MiB")

    def _open(self, name: str, attributes: dict[str, str]) -> None:
        prefix, _, local = name.rpartition(":")
        if not self._path:
            if local not in _ROOTS:
                raise _no_sitemap(f"it starts with <{name[:40]}>, not <urlset> or <sitemapindex>")
            self._prefix = prefix
        if len(self._path) >= _MAX_DEPTH:
            raise _no_sitemap(f"its elements are nested over {_MAX_DEPTH} deep")
        self._path += (local if prefix in ("", self._prefix) else name,)  # image:loc is no loc
        if self._path == _ATOM_ENTRY and attributes.get("rel", "alternate") == "alternate" and "href" in attributes:
            self._add(attributes["href"].strip()[:_MAX_ENTRY_CHARS], False)

    def _text(self, text: str) -> None:
        if self._path in _ENTRIES:
            self._entry = (self._entry + text).lstrip()[:_MAX_ENTRY_CHARS]

    def _close(self, name: str) -> None:
        if self._path in _ENTRIES and self._entry:
            self._add(self._entry.rstrip(), self._path == _INDEX_ENTRY)
            self._entry = ""
        self._path = self._path[:-1]

    def _refuse_entities(self, *declaration: object) -> None:
        raise _no_sitemap("it declares XML entities, which are never expanded")
