"""The word or letter that multiplies the number before it, as in 1.2k, 3 Mio. and 5万."""

import re
from functools import lru_cache

from babel import Locale

_WORDS = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "bn": 10**9, "trillion": 10**12}
_WORDS |= {"lakh": 10**5, "lakhs": 10**5, "crore": 10**7, "crores": 10**7}
_SIGNS = {"万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8, "万亿": 10**12}
_LETTERS = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9}  # any other is more often a unit, as in 5m and 2T
_SUFFIX = re.compile(r"(0+)(\s?)([^\d¤]+)")
_UNSPACED = re.compile("[\u3400-\u9fff\uac00-\ud7af]+")


def leading_scale(text: str, locale: Locale) -> tuple[int, str] | None:
    """The factor that the text starts with, and how it is written there."""
    for pattern, factor in _scales(locale):
        if found := pattern.match(text):
            return factor, found[0]
    return None


@lru_cache(maxsize=64)
def _scales(locale: Locale) -> list[tuple[re.Pattern[str], int]]:
    """The language's own, from CLDR, and those known everywhere. The longest first: "mil millones" before "mil"."""
    factors, stand_apart = _WORDS | _SIGNS | _LETTERS, set()
    for width in ("long", "short"):
        for patterns in locale.compact_decimal_formats[width].values():
            for size, pattern in patterns.items():
                if found := _SUFFIX.fullmatch(pattern.pattern.replace("'", "")):
                    name = " ".join(found[3].split()).rstrip(".")
                    if len(name) > 1 or name in _LETTERS or (_UNSPACED.match(name) and int(size) < 10**12):
                        factors[name] = int(size) // 10 ** (len(found[1]) - 1)
                        if found[2]:
                            stand_apart.add(name)
    return [(_pattern(name, name in stand_apart), factors[name]) for name in sorted(factors, key=len, reverse=True)]


def _pattern(name: str, stands_apart: bool) -> re.Pattern[str]:
    if name in _LETTERS:
        return re.compile(rf"{' ?' * stands_apart}{name}(?![\wΩ])")
    end = "" if _UNSPACED.match(name) else r"(?!\w)"
    return re.compile(rf" ?{re.escape(name)}{end}", re.IGNORECASE)
