"""Works out a response's media type from its Content-Type headers and its first bytes.

It follows the WHATWG Fetch and MIME Sniffing standards. It also has the tests for HTML that downloads and saved files
need, which go by the bytes alone.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

_TOKEN = r"[\w!#$%&'*+.^`|~-]+"
_VALUE = re.compile(r'(?:[^,"]+|"(?:[^"\\]|\\.)*"?)+')
_ESSENCE = re.compile(rf"\s*({_TOKEN}/{_TOKEN})\s*(?=;|$)", re.ASCII)
_PARAMETER = re.compile(r';\s*([^;=]*)(?:=(?:"((?:[^"\\]|\\.)*)[^;]*|([^;]*)))?')

Headers = Sequence[tuple[str, str]]
BodyKind = Literal["html", "xhtml", "text", "binary"]

SNIFFED_BYTES = 1445

_UNKNOWN = ("", "unknown/unknown", "application/unknown")
_TEXTUAL = re.compile(r"text/.*|.*[/+-](json|ndjson|jsonl|xml|javascript|ecmascript|yaml|toml)")
_MEDIA = re.compile(r"(image|audio|video|font)/.*|application/pdf")

_HTML_SEARCH_BYTES = 16 * 1024
_LEADING_SPACE = rb"(?:\xef\xbb\xbf)?\s*+"  # with a byte order mark
_ROOT_TAGS = rb"!doctype\s+html|html|body"
_INNER_TAGS = rb"head|title|meta|script|div|center|h[1-6]|p|br|b|form|style|link|span|section|main"
_HTML_ROOT = re.compile(rb"<(?:%b)\b" % _ROOT_TAGS, re.IGNORECASE)
_HTML_ROOT_FIRST = re.compile(
    rb"%b(?:<!--.*?-->\s*+)*+<(?:%b|head)\b" % (_LEADING_SPACE, _ROOT_TAGS), re.IGNORECASE | re.DOTALL
)
_HTML_TAG_FIRST = re.compile(
    rb"%b(?:<[!?][^>]*+>\s*+)*<(?:%b|%b)(?![:.-])\b" % (_LEADING_SPACE, _ROOT_TAGS, _INNER_TAGS), re.IGNORECASE
)
_SNIFFED_AS_HTML = re.compile(  # the standard's own list, which decides what a browser shows as a page
    rb"\s*<(?:!--|(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p)[\s>])",
    re.IGNORECASE,
)
_XHTML_ROOT = re.compile(rb"""<html\s[^>]*xmlns\s*=\s*["']http://www\.w3\.org/1999/xhtml["']""")
_FEED_ROOT = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|<\?[^>]*>|<!DOCTYPE\s[^>\[]*(?:\[[^\]]*\])?>|<!--[^>]*>)*+<(?:rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]"
)
_XML_START = re.compile(_LEADING_SPACE + rb"<\?xml\s")
_BINARY = re.compile(rb"\A%PDF-|[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")


class ContentType(NamedTuple):
    """A media type without its parameters, such as text/html, and the charset that came with it."""

    essence: str  # empty if none was sent, or none that parses
    charset: str | None


def parse_content_type(values: Iterable[str]) -> ContentType:
    sent = ",".join(values)
    return _parse_cached(sent) if len(sent) < 100 else _parse(sent)


def _parse(sent: str) -> ContentType:
    """Parses the joined headers. If there are several types, the last one counts.

    If that has no charset, it keeps the charset of an earlier header with the same type.
    """
    found = ContentType("", None)
    for value in _VALUE.findall(sent):
        if not (start := _ESSENCE.match(value)) or (essence := start[1].lower()) == "*/*":
            continue
        parameters = _PARAMETER.findall(value, start.end())
        labels = (quoted.replace("\\", "") or bare for name, quoted, bare in parameters if name.lower() == "charset")
        found = ContentType(essence, next(filter(None, labels), found.charset if essence == found.essence else None))
    return found


_parse_cached = lru_cache(maxsize=128)(_parse)


def header_values(headers: Headers, name: str) -> list[str]:
    """Returns the values of all headers with this name, which must be given in lower case."""
    return [value for sent, value in headers if sent.lower() == name]


def header_text(value: str) -> str:
    """Decodes a header value as UTF-8 if possible. Values arrive as Latin-1, but most servers mean UTF-8."""
    try:
        return value.encode("latin-1").decode()
    except UnicodeError:
        return value


def content_type(headers: Headers) -> ContentType:
    return parse_content_type(header_values(headers, "content-type"))


def sniff(essence: str, headers: Headers, data: bytes | bytearray, *, whole: bool) -> BodyKind | None:
    """Returns the kind of the body that starts with `data`, or None if more bytes are needed to tell.

    `essence` is the media type without its parameters, and `whole` says that `data` is the complete body.
    """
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
    if essence in _UNKNOWN and _SNIFFED_AS_HTML.match(start) and not _forbids_sniffing(headers):
        return "html"
    if not whole and len(start) < SNIFFED_BYTES:
        return None
    return "text" if xml or start.startswith((b"\xff\xfe", b"\xfe\xff")) or not _BINARY.search(start) else "binary"


def starts_like_html(data: bytes) -> bool:
    """Says whether the first tag is a common one of HTML. That is also true of a fragment, such as an error message."""
    return _HTML_TAG_FIRST.match(data, 0, _HTML_SEARCH_BYTES) is not None


def starts_with_html_root(data: bytes) -> bool:
    """Says whether the data is certainly a whole HTML page: only comments precede its doctype or an outermost tag."""
    return _HTML_ROOT_FIRST.match(data, 0, _HTML_SEARCH_BYTES) is not None


def has_html_root(data: bytes) -> bool:
    """Says whether HTML's doctype, <html> or <body> occurs anywhere near the start."""
    return _HTML_ROOT.search(data, 0, _HTML_SEARCH_BYTES) is not None


def is_xml(essence: str, kind: BodyKind, data: bytes | bytearray) -> bool:
    """Says whether to parse the body as XML. A feed or a sitemap counts even if it is sent as HTML or plain text."""
    if _FEED_ROOT.match(data, 0, SNIFFED_BYTES):
        return kind != "binary"
    return kind == "text" and (essence.endswith(("/xml", "+xml")) or bool(_XML_START.match(data, 0, SNIFFED_BYTES)))


def may_start_xml(data: bytes | bytearray) -> bool:
    return data.lstrip(b"\xef\xbb\xbf\t\n\r ")[:1] in (b"", b"<")


def may_be_xml(essence: str) -> bool:
    return essence.endswith("xml") or essence in ("text/plain", "application/octet-stream")


def is_pdf(kind: BodyKind | None, data: bytes | bytearray) -> bool:
    """Says whether the body is a PDF.

    A binary body may have other bytes before `%PDF-`. A text must start with it, since it might only be mentioning it.
    """
    return b"%PDF-" in data[:1024] if kind == "binary" else data[:1024].lstrip().startswith(b"%PDF-")


def may_be_html(essence: str) -> bool:
    return essence in ("text/html", "application/xhtml+xml", "text/xml", "application/xml", *_UNKNOWN)


def _forbids_sniffing(headers: Headers) -> bool:
    return ",".join(header_values(headers, "x-content-type-options")).split(",")[0].strip().lower() == "nosniff"
