"""Which charset a body is in: by its BOM, its header, its own declaration, or else by its bytes."""

import codecs
import re
from typing import NamedTuple

import webencodings
from selectolax.lexbor import LexborHTMLParser

from scraperd.model.legacy_text import codec_of, detect_charset

_PAIRED = ("big5", "euc-jp", "euc-kr", "shift_jis")
_BOMS = {"utf-8": codecs.BOM_UTF8, "utf-16le": codecs.BOM_UTF16_LE, "utf-16be": codecs.BOM_UTF16_BE}
_IN_CONTENT = re.compile(r"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;]*))""", re.IGNORECASE | re.ASCII)
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]{0,1000}?encoding\s*=\s*["']([^"'>]{1,40})["']""")
_JIS_SHIFT = re.compile(rb"\x1b\$[@B]")
_MARKUP = re.compile(rb"[<>\n]")


class Charset(NamedTuple):
    name: str  # as in WHATWG Encoding
    source: str  # in words, for users
    declared: bool = True

    @property
    def keeps_ascii(self) -> bool:
        """Whether markup can be told from text before the bytes are decoded."""
        return self.name not in ("utf-16le", "utf-16be", "iso-2022-jp", "replacement")

    def bom_size(self) -> int:
        return len(_BOMS[self.name]) if self.source == "BOM" else 0

    def decode(self, body: bytes | bytearray) -> str:
        return decode(body[self.bom_size() :], self.name)


_ASCII_ONLY = Charset("utf-8", "none declared, and only ASCII was read", declared=False)
VALID_UTF8 = Charset("utf-8", "none declared, and valid as UTF-8", declared=False)


def decode(data: bytes | bytearray, charset: str) -> str:
    """The text, with U+FFFD for each error."""
    errors = "c1-controls" if charset.startswith("windows-") else "whole-pair" if charset in _PAIRED else "replace"
    return codec_of(charset).decode(bytes(data), errors)[0]


def _c1_control(error: UnicodeError) -> tuple[str, int]:
    """Python leaves gaps from 0x80 to 0x9F in the Windows code pages, where a browser reads control characters."""
    assert isinstance(error, UnicodeDecodeError)
    byte = error.object[error.start]
    return chr(byte) if byte < 0xA0 else "\ufffd", error.end


def _whole_pair(error: UnicodeError) -> tuple[str, int]:
    """Python skips half of a pair that it does not know, and would misread each character after it."""
    assert isinstance(error, UnicodeDecodeError)
    is_pair = error.object[error.start + 1 : error.start + 2] >= b"\x80"
    return "\ufffd", error.start + (2 if is_pair else 1)


codecs.register_error("c1-controls", _c1_control)
codecs.register_error("whole-pair", _whole_pair)


def _named(label: str | None, source: str) -> Charset | None:
    known = webencodings.lookup(label) if label and label.isascii() else None
    return Charset(known.name, source) if known else None


def _named_within(label: str | None, source: str) -> Charset | None:
    """A declaration that could be read as ASCII is not in UTF-16, whatever it says."""
    if found := _named(label, source):
        meant = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}
        return Charset(meant.get(found.name, found.name), source)
    return None


def from_outside(body: bytes | bytearray, header_label: str | None) -> Charset | None:
    """The charset that nothing in the text can overrule."""
    for name, bom in _BOMS.items():
        if body.startswith(bom):
            return Charset(name, "BOM")
    return _named(header_label, "header")


def from_meta(markup: bytes | bytearray) -> Charset | None:
    if b"charset" not in markup.lower():
        return None
    for meta in LexborHTMLParser(bytes(markup)).css("meta"):
        attributes = meta.attrs
        if charset := _named_within(attributes.get("charset"), "meta"):
            return charset
        is_type = attributes.sget("http-equiv").lower() == "content-type"
        found = _IN_CONTENT.search(attributes.sget("content")) if is_type else None
        if found and (charset := _named_within(found[found.lastindex or 0], "meta")):
            return charset
    return None


def from_xml_declaration(body: bytes | bytearray) -> Charset | None:
    if body.startswith((b"<\0?\0x\0", b"\0<\0?\0x")):
        return Charset("utf-16le" if body[0] else "utf-16be", "XML declaration")
    found = _XML_DECLARATION.match(body)
    return _named_within(found[1].decode("latin-1"), "XML declaration") if found else None


def if_evident(data: bytes | bytearray) -> Charset | None:
    """The charset of undeclared bytes, where that takes no statistics. They may end within a character."""
    if data.isascii():
        return Charset("iso-2022-jp", "detected", declared=False) if _JIS_SHIFT.search(data) else _ASCII_ONLY
    try:
        text, _ = codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError:
        return None
    return None if text.isascii() else VALID_UTF8


def guess(data: bytes | bytearray) -> Charset:
    if evident := if_evident(data):
        return evident
    text = data.decode("utf-8", "replace")
    errors = text.count("\ufffd")
    # Legacy text seldom forms UTF-8 by chance, so this is UTF-8 with a stray byte or a clipped character.
    if len(text) - len(text.encode("ascii", "ignore")) - errors >= 4 * errors:
        return Charset("utf-8", "detected", declared=False)
    # Markup and scripts would fill the sample, and tell nothing.
    sample = b" ".join(run for run in _MARKUP.split(data) if not run.isascii())
    return Charset(detect_charset(sample), "detected", declared=False)
