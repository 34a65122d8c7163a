"""This module works out a body's charset and decodes it as a browser would.

In order of precedence, the charset comes from a byte order mark (BOM), the Content-Type header, a declaration in the
page, or a guess from the bytes.
"""

import codecs
import re
from typing import NamedTuple

import webencodings
from selectolax.lexbor import LexborHTMLParser

from scraperd.formats.charsets import decode, detect_charset

_BOMS = {"utf-8": codecs.BOM_UTF8, "utf-16le": codecs.BOM_UTF16_LE, "utf-16be": codecs.BOM_UTF16_BE}
_IN_CONTENT = re.compile(r"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;]*))""", re.IGNORECASE | re.ASCII)
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]{0,1000}?encoding\s*=\s*["']([^"'>]{1,40})["']""")
_JIS_SHIFT = re.compile(rb"\x1b\$[@B]")
_MARKUP = re.compile(rb"[<>\n]")


class Charset(NamedTuple):
    """A charset's name, together with how it was determined."""

    name: str  # as in WHATWG Encoding
    source: str  # where the charset came from, in words that users see
    declared: bool = True

    @property
    def is_ascii_compatible(self) -> bool:
        """Says whether markup can be recognized in the raw bytes, before they are decoded."""
        return self.name not in ("utf-16le", "utf-16be", "iso-2022-jp", "replacement")

    def bom_size(self) -> int:
        return len(_BOMS[self.name]) if self.source == "BOM" else 0

    def decode(self, body: bytes | bytearray) -> str:
        return decode(body[self.bom_size() :], self.name)


_ASCII_ONLY = Charset("utf-8", "none declared, and only ASCII was read", declared=False)
VALID_UTF8 = Charset("utf-8", "none declared, and valid as UTF-8", declared=False)


def _from_label(label: str | None, source: str) -> Charset | None:
    """Returns the charset that a label such as "latin1" names, or None if browsers do not know the label."""
    known = webencodings.lookup(label) if label and label.isascii() else None
    return Charset(known.name, source) if known else None


def _from_in_page_label(label: str | None, source: str) -> Charset | None:
    """Returns the charset for a label that was found inside the page.

    The label was readable as ASCII, so the page cannot be in UTF-16 even if the label says so.
    """
    if found := _from_label(label, source):
        overrides = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}
        return Charset(overrides.get(found.name, found.name), source)
    return None


def from_bom_or_header(body: bytes | bytearray, header_label: str | None) -> Charset | None:
    """Returns the charset of the BOM, or else of the header. No declaration in the page can override these two."""
    for name, bom in _BOMS.items():
        if body.startswith(bom):
            return Charset(name, "BOM")
    return _from_label(header_label, "header")


def from_meta(markup: bytes | bytearray) -> Charset | None:
    """Returns the charset of the first <meta> tag that declares a known one."""
    if b"charset" not in markup.lower():
        return None
    for meta in LexborHTMLParser(bytes(markup)).css("meta"):
        attributes = meta.attrs
        if charset := _from_in_page_label(attributes.get("charset"), "meta"):
            return charset
        is_type = attributes.sget("http-equiv").lower() == "content-type"
        found = _IN_CONTENT.search(attributes.sget("content")) if is_type else None
        if found and (charset := _from_in_page_label(found[found.lastindex or 0], "meta")):
            return charset
    return None


def from_xml_declaration(body: bytes | bytearray) -> Charset | None:
    """Returns the charset that an `<?xml ...?>` declaration at the start of the body names or is written in."""
    if body.startswith((b"<\0?\0x\0", b"\0<\0?\0x")):
        return Charset("utf-16le" if body[0] else "utf-16be", "XML declaration")
    found = _XML_DECLARATION.match(body)
    return _from_in_page_label(found[1].decode("latin-1"), "XML declaration") if found else None


def detect_if_obvious(data: bytes | bytearray) -> Charset | None:
    """Recognizes ASCII, ISO-2022-JP and valid UTF-8, which need no statistics. Returns None for other bytes.

    The data may be a prefix of the body that ends in the middle of a character.
    """
    if data.isascii():
        return Charset("iso-2022-jp", "detected", declared=False) if _JIS_SHIFT.search(data) else _ASCII_ONLY
    try:
        text, _ = codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError:
        return None
    return None if text.isascii() else VALID_UTF8


def guess(data: bytes | bytearray) -> Charset:
    """Returns the most likely charset of a body that declares none."""
    if obvious := detect_if_obvious(data):
        return obvious
    text = data.decode("utf-8", "replace")
    errors = text.count("\ufffd")
    # Legacy text seldom forms UTF-8 by chance, so this is UTF-8 with a stray byte or a clipped character.
    if len(text) - len(text.encode("ascii", "ignore")) - errors >= 4 * errors:
        return Charset("utf-8", "detected", declared=False)
    # Only the runs with non-ASCII bytes are sampled, because markup and scripts say nothing about the charset.
    sample = b" ".join(run for run in _MARKUP.split(data) if not run.isascii())
    return Charset(detect_charset(sample + b" " * data[-1:].isascii()), "detected", declared=False)
