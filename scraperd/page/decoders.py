"""The decoders of WHATWG Encoding: Python's codecs, mended where a browser reads the same bytes otherwise."""

import codecs
import re
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import webencodings

from scraperd.page.big5 import BIG5_ADDITIONS

BAD = "\ufffd"

_SINGLE_BYTE_CHANGES = {"koi8-u": {0xAE: "ў", 0xBE: "Ў"}, "windows-1255": {0xCA: "\u05ba"}}
_JIS_ESCAPE = re.compile(rb"\x1b(\([BJI]|\$[@B])")
_JIS_AS_EUC = bytes(byte | 0x80 if 0x21 <= byte <= 0x7E else 0xFF for byte in range(256))
_JIS_ASCII = "".join(BAD if byte > 0x7F or byte in b"\x0e\x0f\x1b" else chr(byte) for byte in range(256))
_JIS_TABLES = {
    b"(B": _JIS_ASCII,
    b"(J": _JIS_ASCII.replace("\\", "¥").replace("~", "‾"),
    b"(I": "".join(chr(0xFF40 + byte) if 0x21 <= byte <= 0x5F else BAD for byte in range(256)),
}


def _try(data: bytes, codec: str) -> str | None:
    try:
        return data.decode(codec)
    except UnicodeDecodeError:
        return None


def _windows_jis(sequence: bytes) -> str | None:
    """EUC-JP has the NEC and IBM rows of Windows, which Python knows only in their Shift_JIS places."""
    if len(sequence) != 2 or not all(0xA1 <= byte <= 0xFE for byte in sequence):
        return None
    lead, trail = divmod((sequence[0] - 0xA1) * 94 + sequence[1] - 0xA1, 188)
    return _try(bytes([lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)]), "cp932")


def _windows_big5(sequence: bytes) -> str | None:
    if len(sequence) == 2 and b"\xa3\xc0" <= sequence <= b"\xa3\xe0":
        return "\u2421" if sequence[1] == 0xE0 else chr(0x2400 + sequence[1] - 0xC0)
    return BIG5_ADDITIONS.get(sequence) or _try(sequence, "cp950")


class _MultiByte(NamedTuple):
    codec: str
    sequence: bytes  # a pattern for the bytes that one error takes
    changes: dict[str, str]  # from the codec's character to a browser's
    missing: Callable[[bytes], str | None] = lambda _: None  # reads a sequence that the codec lacks


def _pairs(old: str, new: str) -> dict[str, str]:
    return dict(zip(old, new, strict=True))


_GB18030 = _MultiByte(
    "gb18030",
    rb"[\x81-\xfe](?:[0-9][\x81-\xfe][0-9]|[\x80-\xff])",
    _pairs(
        "\ue5e5\ue7c7\u1e3f\ue78d\ue78e\ue78f\ue790\ue791\ue792\ue793\ue794\ue795\ue796"
        "\ue81e\ue826\ue82b\ue82c\ue832\ue843\ue854\ue864",
        "\u3000\u1e3f\ue7c7︐︒︑︓︔︕︖︗︘︙龴龵龶龷龸龹龺龻",
    ),
    {b"\x80": "€"}.get,
)
_MULTI_BYTE = {
    "gbk": _GB18030,
    "gb18030": _GB18030,
    "big5": _MultiByte("big5hkscs", rb"[\x81-\xfe][\x80-\xff]", _pairs("•､‾∼♁☉¥¢£", "‧﹑¯～⊕⊙￥￠￡"), _windows_big5),
    "euc-jp": _MultiByte(
        "euc_jp",
        rb"\x8f[\xa1-\xfe][\x80-\xff]|[\x8e\x8f\xa1-\xfe][\x80-\xff]",
        _pairs("〜‖−¢£¬", "～∥－￠￡￢"),
        _windows_jis,
    ),
    "euc-kr": _MultiByte("cp949", rb"[\x81-\xfe][\x80-\xff]", {}),
    "shift_jis": _MultiByte("cp932", rb"[\x81-\x9f\xe0-\xfc][\x80-\xff]", _pairs("\uf8f0\uf8f1\uf8f2\uf8f3", BAD * 4)),
}


def decode(data: bytes | bytearray, charset: str) -> str:
    """The text, with U+FFFD for each error. `charset` is a WHATWG name."""
    return _decoder(charset)(bytes(data))


def python_codec(charset: str) -> str:
    """The nearest of Python's own codecs."""
    if charset in _MULTI_BYTE:
        return _MULTI_BYTE[charset].codec
    if charset in ("replacement", "x-user-defined") or not (known := webencodings.lookup(charset)):
        return "utf-8"
    return str(known.codec_info.name)


@cache
def _decoder(charset: str) -> Callable[[bytes], str]:
    if charset.startswith("utf-"):
        return lambda data: data.decode(charset, "replace")
    if charset == "replacement":
        return lambda data: BAD if data else ""
    if charset == "iso-2022-jp":
        return _decode_jis
    if charset in _MULTI_BYTE:
        return _multi_byte_decoder(charset)
    return partial(_by_table, "".join(_single_byte(charset, byte) for byte in range(256)))


def _single_byte(charset: str, byte: int) -> str:
    if charset == "x-user-defined":
        return chr(byte if byte < 0x80 else 0xF700 + byte)
    changed = _SINGLE_BYTE_CHANGES.get(charset, {}).get(byte)
    return changed or _try(bytes([byte]), python_codec(charset)) or (chr(byte) if byte < 0xA0 else BAD)


def _by_table(table: str, data: bytes) -> str:
    return codecs.charmap_decode(data, "strict", table)[0]


def _multi_byte_decoder(charset: str) -> Callable[[bytes], str]:
    codec, sequence, changes, missing = _MULTI_BYTE[charset]
    taken = re.compile(sequence + b"|.", re.DOTALL)
    changed = re.compile("|".join(changes) or "(?!)")

    def recover(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeDecodeError)
        found = taken.match(error.object, error.start)
        assert found
        for unread in (error.object[error.start : error.start + 2], found[0]):
            if character := missing(unread):
                return character, error.start + len(unread)
        return BAD, found.end()

    codecs.register_error(handler := f"scraperd-{charset}", recover)
    return lambda data: changed.sub(lambda found: changes[found[0]], data.decode(codec, handler))


def _decode_jis(data: bytes) -> str:
    parts = [b"(B", *_JIS_ESCAPE.split(data)]
    return "".join(
        _by_table(_JIS_TABLES[mode], run) if mode in _JIS_TABLES else decode(run.translate(_JIS_AS_EUC), "euc-jp")
        for mode, run in zip(parts[::2], parts[1::2], strict=True)
    )
