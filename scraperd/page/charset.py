"""Which charset a body is in: by its BOM, its header, its own declaration, or else by its bytes."""

import codecs
import re
from functools import cache
from typing import NamedTuple

import webencodings
from selectolax.lexbor import LexborHTMLParser

from scraperd.model.limits import KIB
from scraperd.page.decoders import decode, python_codec

DETECTED_BYTES = 32 * KIB

_BOMS = {"utf-8": codecs.BOM_UTF8, "utf-16le": codecs.BOM_UTF16_LE, "utf-16be": codecs.BOM_UTF16_BE}
_IN_CONTENT = re.compile(r"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;]*))""", re.IGNORECASE | re.ASCII)
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]{0,1000}?encoding\s*=\s*["']([^"'>]{1,40})["']""")
_JIS_SHIFT = re.compile(rb"\x1b\$[@B]")
_MARKUP = re.compile(rb"[<>\n]")
_CONFIDENT = 0.2
_OTHER_LATIN = ("windows-1250", "windows-1254", "windows-1257", "windows-1258", "iso-8859-2")
# In windows-1252: two high bytes in a row, a letter that is rare there, or a symbol within a word.
_NOT_WESTERN = re.compile(
    rb"[\x80-\x9f\xa1-\xff]{2}|[\xd0\xdd\xde\xf0\xf5\xfd\xfe]|[a-zA-Z][\xa1-\xac\xaf-\xb3\xb5-\xbf][a-z]"
)
# What browsers guess among. Rarer charsets differ from these in a few letters, and would only draw wrong guesses.
_DETECTED = (
    "windows-1252", "windows-1250", "windows-1251", "windows-1253", "windows-1254", "windows-1255", "windows-1256",
    "windows-1257", "windows-1258", "windows-874", "iso-8859-2", "iso-8859-5", "iso-8859-6", "iso-8859-7", "koi8-r",
    "koi8-u", "ibm866", "shift_jis", "euc-jp", "euc-kr", "gb18030", "big5",
)  # fmt: skip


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
_DEFAULT = Charset("windows-1252", "none declared, and none detected", declared=False)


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
    # Markup and scripts would drown the few words that tell one charset from another.
    sample = b" ".join(run for run in _MARKUP.split(data) if not run.isascii())[:DETECTED_BYTES]
    name = _detect(sample)
    return Charset(name, "detected", declared=False) if name else _DEFAULT


def _detect(sample: bytes) -> str | None:
    import chardet

    names = _candidates()
    ranking = chardet.detect_all(sample, ignore_threshold=True, include_encodings=list(names), compat_names=False)
    scores = {names[codec]: each["confidence"] for each in ranking if (codec := each["encoding"]) in names}
    best = next(iter(scores), None)
    if not best or scores[best] >= _CONFIDENT or _NOT_WESTERN.search(sample):
        return best
    # A lone ©, £ or ñ is no evidence, and far more such pages are Western than anything else.
    return best if best in _OTHER_LATIN and scores[best] > 2 * scores.get("windows-1252", 0) else None


@cache
def _candidates() -> dict[str, str]:
    """From chardet's names to ours."""
    return {python_codec(name).replace("euc_jp", "euc_jis_2004"): name for name in _DETECTED}
