"""Names the charset of text that is not UTF-8, and Python's codec for it. Lists and pages share both."""

import codecs
import re

import webencodings
from chardetng_py import EncodingDetector  # type: ignore[import-untyped]

from scraperd.model.limits import KIB

SAMPLE_BYTES = 32 * KIB

_WIDER = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext"}  # browsers read these labels as the larger charset
_POUND_SIGN = re.compile(rb"(?<![\x80-\xff])\xa3(?= ?\d)")  # left out of the sample: £5 would pass for a Polish Ł5


def detect_charset(sample: bytes) -> str:
    """A name of WHATWG Encoding. The sample may end within a character."""
    detector = EncodingDetector()
    detector.feed(_POUND_SIGN.sub(b"", sample[:SAMPLE_BYTES]), last=False)
    return str(detector.guess(tld=None, allow_utf8=False)).lower().replace("cp874", "windows-874")


def codec_of(charset: str) -> codecs.CodecInfo:
    """`charset` is a name of WHATWG Encoding."""
    if charset in _WIDER:
        return codecs.lookup(_WIDER[charset])
    known = webencodings.lookup(charset)
    assert known, charset
    return known.codec_info
