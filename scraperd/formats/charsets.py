"""Detects the charset of text that is not UTF-8, and finds Python's codec for a charset. Used for lists and pages."""

import codecs
import re

import webencodings
from chardetng_py import EncodingDetector  # type: ignore[import-untyped]

from scraperd.model.limits import KIB

SAMPLE_BYTES = 32 * KIB

_SUPERSET_CODECS = {
    "gbk": "gb18030",
    "iso-2022-jp": "iso2022_jp_ext",
}  # browsers read these labels as the larger charset
_POUND_SIGN = re.compile(rb"(?<![\x80-\xff])\xa3(?= ?\d)")  # left out of the sample: £5 would pass for a Polish Ł5


def detect_charset(sample: bytes) -> str:
    """Guesses the charset of some bytes, and returns its WHATWG name. The sample may end within a character."""
    detector = EncodingDetector()
    detector.feed(_POUND_SIGN.sub(b"", sample[:SAMPLE_BYTES]), last=False)
    return str(detector.guess(tld=None, allow_utf8=False)).lower().replace("cp874", "windows-874")


def codec_of(charset: str) -> codecs.CodecInfo:
    """Returns Python's codec for the charset with this WHATWG name."""
    if charset in _SUPERSET_CODECS:
        return codecs.lookup(_SUPERSET_CODECS[charset])
    known = webencodings.lookup(charset)
    assert known, charset
    return known.codec_info
