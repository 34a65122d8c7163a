"""This module finds the first number in a text, written as people write numbers and prices in their languages.

It understands grouping and decimal marks, signs, fractions, and scale words as in 1.2k, 3 Mio. and 5万.
"""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

from babel import Locale

from scraperd.page.locales import INVISIBLE, locale_of

_LOOK_BEHIND = 24
_MAX_CHARS = 200
_MAX_WHOLE = 2**63 - 1  # the largest integer that stores and exports can hold

_FRACTIONS = "¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
_CURRENCY_SIGN = "[$¢£¤¥֏؋৳฿៛\u20a0-\u20c1﷼＄￡￥￦]"
_CURRENCY_CODE = "AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HUF|INR|JPY|MXN|NOK|NZD|PLN|RUB|SEK|USD|ZAR"
_CURRENCY = rf"(?:(?:[A-Z]{{1,3}} ?)?{_CURRENCY_SIGN}|[A-Z]{{3}}(?= )|{_CURRENCY_CODE}|(?:[Kk]r|Fr|R[sMp]?|S/|Ksh)\.?)"
_NORMALIZED = str.maketrans(
    dict.fromkeys("\xa0\u2007\u2008\u2009\u200a\u202f", " ")
    | dict.fromkeys("’‘ʼ´٬", "'")
    | dict.fromkeys("\u2010\u2011\u2012\u2013﹣－", "-")
    | {"،": ","}
)
_FULL_WIDTH = str.maketrans("，．", ",.")

_START = re.compile(rf"[\d{_FRACTIONS}]")
_DIGITS = re.compile(r"(?:(?!0)\d{1,3}(?: \d{3}(?!\d))+|\d+(?:'\d{3}(?!\d))*)(?:[.,٫]\d+)*")
_GROUPED = re.compile(r"(?!0)(?:\d{1,3}(?:_\d{3})+|\d{1,2}(?:_\d\d)+_\d{3})")  # by thousands, or as in India
_EXPONENT = re.compile(r"[eE]([-+−]?\d{1,3})(?!\w)")
_CENTS = re.compile(r"€(\d\d)(?![\d.,]*\d| ?[€%])|([⁰¹²³⁴-⁹]{2})(?![⁰¹²³⁴-⁹])")  # 12€50, $12⁵⁰
_FRACTION = re.compile(rf" ?([{_FRACTIONS}])")
_TYPED_FRACTION = re.compile(r" ([1-7])[/⁄]([2348])(?![\d/])")  # 1 1/2
_MONEY_MILLIONS = re.compile(r"mn?(?![\w/])")  # £1.2m
_BARE_POINT = re.compile(r"(?:^|[\s$£€(\[<>=~≈±+−]|(?<!\w)-)([.,])$")  # .5, but not No.5
# A hyphen after a letter or digit, as in SKU-123, is not a minus sign, and neither is a dash with spaces around it. In
# scripts that are written without spaces, a hyphen after a letter is one.
_MINUS = re.compile(
    rf"(?:(?<![0-9A-Za-z\xc0-\u052f-])-|− ?|\b(?:{_CURRENCY_CODE})-)(?:{_CURRENCY} ?)?$|{_CURRENCY_SIGN} ?- $"
)

_SCALE_WORDS = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "bn": 10**9, "trillion": 10**12}
_SCALE_WORDS |= {"lakh": 10**5, "lakhs": 10**5, "crore": 10**7, "crores": 10**7}
_SCALE_SIGNS = {"万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8, "万亿": 10**12}
# Any other single letter is more often a unit, as in 5m and 2T.
_SCALE_LETTERS = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9}
_SUFFIX = re.compile(r"(0+)(\s?)([^\d¤]+)")
_UNSPACED = re.compile("[\u3400-\u9fff\uac00-\ud7af]+")


def first_number(text: str, language: str | None) -> int | float | None:
    """Returns the first number in the text, or None if there is none or the first digits are malformed, as in 1.2.3.

    The language decides ambiguous cases, such as 1.299.
    """
    found = _START.search(text)
    if not found:
        return None
    before = _normalize(text[max(0, found.start() - _LOOK_BEHIND) : found.start()])
    rest = _normalize(text[found.start() : found.start() + 2 * _MAX_CHARS])
    if "０" <= rest[0] <= "９":  # after other digits, a full-width comma only ends a clause
        rest = rest.translate(_FULL_WIDTH)
    point = _BARE_POINT.search(before)
    if point and rest[0].isdecimal() and point[1] in (".", _decimal_mark(language)):
        before, rest = before[:-1], f"0{point[1]}{rest}"
    magnitude = _magnitude(before, rest, language)
    if magnitude is None or magnitude > _MAX_WHOLE:
        return None
    value = -magnitude if _MINUS.search(before) else magnitude
    return int(value) if value == int(value) else float(value)


def _normalize(text: str) -> str:
    """Removes invisible characters, and replaces typographic spaces, apostrophes and hyphens with ASCII ones."""
    return INVISIBLE.sub("", text).translate(_NORMALIZED)


def _decimal_mark(language: str | None) -> str:
    return str(locale_of(language).number_symbols["latn"]["decimal"])


def _magnitude(before: str, text: str, language: str | None) -> Decimal | None:
    """Parses the number at the start of `text`, without its sign. `before` is the text that precedes it."""
    digits = _DIGITS.match(text)
    if not digits:
        return Decimal(unicodedata.numeric(text[0]))
    if digits.end() > _MAX_CHARS:
        return None
    exponent = _EXPONENT.match(text, digits.end())
    whole, decimals = _split_at_decimal_mark(digits[0], language, may_group=not exponent)
    whole = whole.replace("'", "")
    if not whole.isdecimal():
        if len(set(re.findall(r"\D", whole))) > 1 or not _GROUPED.fullmatch(re.sub(r"\D", "_", whole)):
            return None
        whole = re.sub(r"\D", "", whole)
    if exponent:
        return Decimal(f"{whole}.{decimals}e{exponent[1].replace('−', '-')}")
    if not decimals and (fraction := _FRACTION.match(text, digits.end())):
        return Decimal(whole) + Decimal(unicodedata.numeric(fraction[1]))
    if not decimals and (typed := _TYPED_FRACTION.match(text, digits.end())) and typed[1] < typed[2]:
        return Decimal(whole) + Decimal(typed[1]) / Decimal(typed[2])
    if not decimals and (cents := _CENTS.match(text, digits.end())):
        if cents[1] and not before.rstrip().endswith("€"):  # €12€15 is two prices
            decimals = cents[1]
        elif cents[2] and re.search(_CURRENCY_SIGN, before[-2:] + text[cents.end() : cents.end() + 2]):
            decimals = unicodedata.normalize("NFKC", cents[2])
    return _apply_scale(Decimal(f"{whole}.{decimals}"), before, text[digits.end() :], language)


def _apply_scale(magnitude: Decimal, before: str, after: str, language: str | None) -> Decimal:
    """Multiplies the number by the scale word that follows it, unless that is more likely a unit or part of a name."""
    if _MONEY_MILLIONS.match(after) and re.search(rf"{_CURRENCY_SIGN} ?$", before):
        return magnitude * 10**6
    if not (scale := _leading_scale(after, locale_of(language))):
        return magnitude
    factor, written = scale
    if written.strip() in ("k", "K", "M", "B"):
        is_amount = magnitude % 1 or re.search(rf"{_CURRENCY} ?$", before)
        if magnitude >= 1000 or (not is_amount and (written == "B" or before[-1:].isalpha())):  # 2700K, 221B, X5M
            return magnitude
    rest = after[len(written) :]
    remainder = _magnitude("", rest, language) if rest[:1].isdecimal() else None  # 1万2000
    return magnitude * factor + (remainder if remainder and remainder < factor else 0)


def _split_at_decimal_mark(digits: str, language: str | None, *, may_group: bool) -> tuple[str, str]:
    """Returns the digits before and after the decimal mark. The second part is empty if all marks only group digits."""
    marks = re.findall(r"\D", digits)
    if not marks or marks[-1] in " '" or marks.count(marks[-1]) > 1:
        return digits, ""
    whole, mark, decimals = digits.rpartition(marks[-1])
    is_ambiguous = may_group and mark != "٫" and len(marks) == 1 and len(decimals) == 3 and len(whole) <= 3
    if is_ambiguous and int(whole[0]) != 0 and mark != _decimal_mark(language):
        return digits, ""
    return whole, decimals


def _leading_scale(text: str, locale: Locale) -> tuple[int, str] | None:
    """Returns the factor of the scale word that the text starts with, and the word as it is written there."""
    for pattern, factor in _scales(locale):
        if found := pattern.match(text):
            return factor, found[0]
    return None


@lru_cache(maxsize=64)
def _scales(locale: Locale) -> list[tuple[re.Pattern[str], int]]:
    """Returns a pattern and a factor for each scale word: the language's own from CLDR, and the international ones.

    The longest come first, so that "mil millones" is tried before "mil".
    """
    factors, spaced = _SCALE_WORDS | _SCALE_SIGNS | _SCALE_LETTERS, set()
    for width in ("long", "short"):
        for patterns in locale.compact_decimal_formats[width].values():
            for size, pattern in patterns.items():
                if found := _SUFFIX.fullmatch(pattern.pattern.replace("'", "")):
                    name = " ".join(found[3].split()).rstrip(".")
                    if len(name) > 1 or name in _SCALE_LETTERS or (_UNSPACED.match(name) and int(size) < 10**12):
                        factors[name] = int(size) // 10 ** (len(found[1]) - 1)
                        if found[2]:
                            spaced.add(name)
    return [(_scale_pattern(name, name in spaced), factors[name]) for name in sorted(factors, key=len, reverse=True)]


def _scale_pattern(name: str, allows_space: bool) -> re.Pattern[str]:
    if name in _SCALE_LETTERS:
        return re.compile(rf"{' ?' * allows_space}{name}(?![\wΩ])")
    end = "" if _UNSPACED.match(name) else r"(?!\w)"
    return re.compile(rf" ?{re.escape(name)}{end}", re.IGNORECASE)
