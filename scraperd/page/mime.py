"""What kind of thing a response is, from its Content-Type and its first bytes (WHATWG MIME Sniffing)."""

import re
from collections.abc import Sequence
from typing import Literal

from scraperd.model.content_type import ContentType, parse_content_type

Headers = Sequence[tuple[str, str]]
Kind = Literal["html", "xhtml", "text", "binary"]

SNIFFED_BYTES = 1445

_UNKNOWN = ("", "unknown/unknown", "application/unknown")
_TEXTUAL = re.compile(r"text/.*|.*[/+-](json|ndjson|jsonl|xml|javascript|ecmascript|yaml|toml)")
_MEDIA = re.compile(r"(image|audio|video|font)/.*|application/pdf")
_HTML_START = re.compile(
    rb"\s*<(?:!--|(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p)[\s>])",
    re.IGNORECASE,
)
_XHTML_ROOT = re.compile(rb"""<html\s[^>]*xmlns\s*=\s*["']http://www\.w3\.org/1999/xhtml["']""")
_FEED_ROOT = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|<\?[^>]*>|<!DOCTYPE\s[^>\[]*(?:\[[^\]]*\])?>|<!--[^>]*>)*+<(?:rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]"
)
_XML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<\?xml\s")
_BINARY = re.compile(rb"\A%PDF-|[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")


def header_values(headers: Headers, name: str) -> list[str]:
    return [value for sent, value in headers if sent.lower() == name]


def header_text(value: str) -> str:
    """Header values come as Latin-1, but most that are not ASCII are meant as UTF-8."""
    try:
        return value.encode("latin-1").decode()
    except UnicodeError:
        return value


def content_type(headers: Headers) -> ContentType:
    return parse_content_type(header_values(headers, "content-type"))


def sniff(essence: str, headers: Headers, data: bytes | bytearray, *, whole: bool) -> Kind | None:
    """The kind of the body that starts with `data`; None until enough of it has come to tell."""
    if essence == "text/html":
        return "html"
    if essence == "application/xhtml+xml":
        return "xhtml"
    xml = essence in ("text/xml", "application/xml")
    if not xml and _TEXTUAL.fullmatch(essence):
        return "text"
    if _MEDIA.fullmatch(essence):
        return "binary"
    start = data[:SNIFFED_BYTES]
    if xml and _XHTML_ROOT.search(start):
        return "xhtml"
    if essence in _UNKNOWN and _HTML_START.match(start) and not _forbids_sniffing(headers):
        return "html"
    if not whole and len(start) < SNIFFED_BYTES:
        return None
    return "text" if xml or start.startswith((b"\xff\xfe", b"\xfe\xff")) or not _BINARY.search(start) else "binary"


def is_xml(essence: str, kind: Kind, data: bytes | bytearray) -> bool:
    """Feeds are often sent as HTML or as plain text."""
    if _FEED_ROOT.match(data, 0, SNIFFED_BYTES):
        return kind != "binary"
    return kind == "text" and (essence.endswith(("/xml", "+xml")) or bool(_XML_START.match(data, 0, SNIFFED_BYTES)))


def may_start_xml(data: bytes | bytearray) -> bool:
    return data.lstrip(b"\xef\xbb\xbf\t\n\r ")[:1] in (b"", b"<")


def may_be_xml(essence: str) -> bool:
    return essence.endswith("xml") or essence in ("text/plain", "application/octet-stream")


def is_pdf(kind: Kind | None, data: bytes | bytearray) -> bool:
    """A PDF may have other bytes before its mark, but a text may merely speak of it."""
    return b"%PDF-" in data[:1024] if kind == "binary" else data[:1024].lstrip().startswith(b"%PDF-")


def may_be_html(essence: str) -> bool:
    return essence in ("text/html", "application/xhtml+xml", "text/xml", "application/xml", *_UNKNOWN)


def _forbids_sniffing(headers: Headers) -> bool:
    return ",".join(header_values(headers, "x-content-type-options")).split(",")[0].strip().lower() == "nosniff"
