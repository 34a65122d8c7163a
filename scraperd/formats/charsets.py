"""Decodes and detects the legacy charsets of the web, for both lists and pages.

turbohtml does both as browsers do. It is imported on first use, since most text is UTF-8.
"""

import codecs
import re

import webencodings

from scraperd.model.limits import KIB

SAMPLE_BYTES = 32 * KIB

_DOUBLE_BYTE = ("big5", "euc-jp", "euc-kr", "gbk", "shift_jis")
_SUPERSET_CODECS = {
    "gbk": "gb18030",
    "iso-2022-jp": "iso2022_jp_ext",
}  # browsers read these labels as the larger charset
_POUND_SIGN = re.compile(rb"(?<![\x80-\xff])\xa3(?= ?\d)")  # left out of the sample: £5 would pass for a Polish Ł5


def decode(data: bytes | bytearray, charset: str) -> str:
    """Decodes the bytes as the WHATWG Encoding standard says, with U+FFFD in place of each invalid sequence."""
    if charset == "utf-8":
        return data.decode("utf-8", "replace")
    import turbohtml.detect  # noqa: F401  # it registers the whatwg-* codecs

    return bytes(data).decode(f"whatwg-{charset}")


def detect_charset(sample: bytes) -> str:
    """Guesses the charset of some bytes that are not UTF-8, and returns its WHATWG name.

    The sample may end within a character, unless its last byte is ASCII.
    """
    from turbohtml.detect import Detection, detect

    def guess(data: bytes) -> str:  # the space keeps the first bytes from being taken for a BOM
        return (detect(b" " + data, Detection(excluded=frozenset({"utf-8"}))).encoding or "windows-1252").lower()

    sample = _POUND_SIGN.sub(b"", sample[:SAMPLE_BYTES])
    # Half a character would rule out the charset that it belongs to.
    if not sample[-1:].isascii() and (shorter := guess(sample[:-1])) in _DOUBLE_BYTE:
        return shorter
    return guess(sample)


def codec_of(charset: str) -> codecs.CodecInfo:
    """Returns Python's closest codec for the charset with this WHATWG name, to encode or to decode a stream."""
    if charset in _SUPERSET_CODECS:
        return codecs.lookup(_SUPERSET_CODECS[charset])
    known = webencodings.lookup(charset)
    assert known, charset
    return known.codec_info
