"""The first number in a text."""

import re
import unicodedata
from decimal import Decimal

from scraperd.page.quantities.languages import INVISIBLE, locale_of
from scraperd.page.quantities.scales import leading_scale

_LOOK_BEHIND = 24
_MAX_CHARS = 200
_MAX_WHOLE = 2**63 - 1  # what stores and exports can hold

_FRACTIONS = "¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
_CURRENCY_SIGN = "[$¢£¤¥֏؋৳฿៛\u20a0-\u20c1﷼＄￡￥￦]"
_CURRENCY_CODE = "AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HUF|INR|JPY|MXN|NOK|NZD|PLN|RUB|SEK|USD|ZAR"
_CURRENCY = rf"(?:(?:[A-Z]{{1,3}} ?)?{_CURRENCY_SIGN}|[A-Z]{{3}}(?= )|{_CURRENCY_CODE}|(?:[Kk]r|Fr|R[sMp]?|S/|Ksh)\.?)"
_PLAIN = str.maketrans(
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
# A hyphen that joins, as in SKU-123, is no sign. Nor is a dash that stands free. Scripts with no spaces join nothing.
_MINUS = re.compile(
    rf"(?:(?<![0-9A-Za-z\xc0-\u052f-])-|− ?|\b(?:{_CURRENCY_CODE})-)(?:{_CURRENCY} ?)?$|{_CURRENCY_SIGN} ?- $"
)


def first_number(text: str, language: str | None) -> int | float | None:
    """None if there is none, or if the first digits make no number, as in 1.2.3."""
    found = _START.search(text)
    if not found:
        return None
    before = _plain(text[max(0, found.start() - _LOOK_BEHIND) : found.start()])
    rest = _plain(text[found.start() : found.start() + 2 * _MAX_CHARS])
    if "０" <= rest[0] <= "９":  # after other digits, a full-width comma only ends a clause
        rest = rest.translate(_FULL_WIDTH)
    point = _BARE_POINT.search(before)
    if point and rest[0].isdecimal() and point[1] in (".", _decimal_mark(language)):
        before, rest = before[:-1], f"0{point[1]}{rest}"
    size = _size(before, rest, language)
    if size is None or size > _MAX_WHOLE:
        return None
    value = -size if _MINUS.search(before) else size
    return int(value) if value == int(value) else float(value)


def _plain(text: str) -> str:
    return INVISIBLE.sub("", text).translate(_PLAIN)


def _decimal_mark(language: str | None) -> str:
    return str(locale_of(language).number_symbols["latn"]["decimal"])


def _size(before: str, text: str, language: str | None) -> Decimal | None:
    """The number that `text` starts with, less its sign."""
    digits = _DIGITS.match(text)
    if not digits:
        return Decimal(unicodedata.numeric(text[0]))
    if digits.end() > _MAX_CHARS:
        return None
    exponent = _EXPONENT.match(text, digits.end())
    whole, decimals = _split(digits[0], language, may_group=not exponent)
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
    return _scaled(Decimal(f"{whole}.{decimals}"), before, text[digits.end() :], language)


def _scaled(size: Decimal, before: str, after: str, language: str | None) -> Decimal:
    if _MONEY_MILLIONS.match(after) and re.search(rf"{_CURRENCY_SIGN} ?$", before):
        return size * 10**6
    if not (scale := leading_scale(after, locale_of(language))):
        return size
    factor, written = scale
    if written.strip() in ("k", "K", "M", "B"):
        is_amount = size % 1 or re.search(rf"{_CURRENCY} ?$", before)
        if size >= 1000 or (not is_amount and (written == "B" or before[-1:].isalpha())):  # 2700K, 221B, X5M
            return size
    rest = after[len(written) :]
    lesser = _size("", rest, language) if rest[:1].isdecimal() else None  # 1万2000
    return size * factor + (lesser if lesser and lesser < factor else 0)


def _split(digits: str, language: str | None, *, may_group: bool) -> tuple[str, str]:
    """What stands before the decimal mark, and after it."""
    marks = re.findall(r"\D", digits)
    if not marks or marks[-1] in " '" or marks.count(marks[-1]) > 1:
        return digits, ""
    whole, mark, decimals = digits.rpartition(marks[-1])
    in_doubt = may_group and mark != "٫" and len(marks) == 1 and len(decimals) == 3 and len(whole) <= 3
    if in_doubt and int(whole[0]) != 0 and mark != _decimal_mark(language):
        return digits, ""
    return whole, decimals
