"""This module finds the first number in a text, written as people write numbers and prices in their languages.

It understands grouping and decimal marks, signs, fractions, powers of ten, and scale words as in 1.2k, 3 Mio. and 5万.
Where a text can be read in two ways and nothing in it says which is meant, there is no number.
"""

import math
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from babel import Locale

from scraperd.page.locales import INVISIBLE, locale_of
from scraperd.page.text.figures import BOUNDARY

_LOOK_BEHIND = 24
_MAX_CHARS = 200
_MAX_WHOLE = 2**63 - 1  # the largest integer that stores and exports can hold

_NORMALIZED = str.maketrans(
    dict.fromkeys("\xa0\u2007\u2008\u2009\u200a\u202f", " ")
    | dict.fromkeys("’‘ʼ´٬", "'")
    | dict.fromkeys("\u2010\u2011\u2012\u2013﹣－", "-")
    | {"،": ","}
)
_FULL_WIDTH = str.maketrans("，．", ",.")

# Currencies

_LETTER = r"[^\W\d_]"
_CURRENCY_SIGN = "[$¢£¤¥֏؋৳฿៛\u20a0-\u20c1﷼＄￡￥￦]"
_CURRENCY_CODE = (
    "AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|JPY|KRW|MXN|MYR|NOK|NZD|PHP|PLN|RON|RUB"
    "|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
_PREFIX = rf"(?:[A-Z]{{1,3}} ?)?{_CURRENCY_SIGN}|{_CURRENCY_CODE}|(?<!\w)(?:[Kk]r|Fr|R[sMp]?|S/|Ksh)\.?"
_CURRENCY = rf"(?:{_PREFIX}|[A-Z]{{3}}(?= ))"
_CURRENCY_NAME = "zł|kr|kč|ft|lei|лв|руб|р|грн|tl|kn|din|đ|fr|euros?|dollars?|pounds?|yen|pesos?|reais"
_SUFFIX = rf"(?:[A-Z]{{0,2}}{_CURRENCY_SIGN}|[円元원]|(?:{_CURRENCY_CODE}|(?i:{_CURRENCY_NAME}))(?!{_LETTER}))"
_CURRENCY_BEFORE = re.compile(rf"(?:{_PREFIX})\s?$")
_CURRENCY_AFTER = re.compile(rf"\s?{_SUFFIX}")


def _beside(before: str, after: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(rf"(?:{before})\.?[ (-]*$"), re.compile(rf" ?(?:{after})(?!{_LETTER})")


# Each pair has the patterns for a currency before and after the digits.
_WHOLE_CODES = "IDR|VND|VNĐ|KRW|JPY|CLP|COP|HUF|ISK|PYG|XOF|XAF|F?CFA|[₫₩￦¥￥₲]"
_HAS_NO_FRACTIONS = _beside(rf"\b(?:Rp|Gs)|(?:{_WHOLE_CODES})(?: ?\$)?", rf"{_WHOLE_CODES}|[đ円원]|Ft|rupiah|đồng")
_GROUPS_WITH_COMMA = _beside(r"(?<![A-Z])(?:US ?)?\$|£|USD|GBP", "USD|GBP")
_GROUPS_WITH_POINT = _beside(r"R\$|₺|\bkr", "€|₺|TL|kr|zł|Kč|lei")

# Digits, and what may follow them

_FRACTIONS = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
_RAISED = "[⁰¹²³⁴-⁹]"
_START = re.compile(rf"[\d{_FRACTIONS}]")
_DIGITS = re.compile(r"(?:(?!0)\d{1,3}(?: \d{3}(?!\d))+|\d+(?:'\d{3}(?!\d))*)(?:[.,٫]\d+)*")
_GROUPED = re.compile(r"(?!0)(?:\d{1,3}(?:_\d{3})+|\d{1,2}(?:_\d\d)+_\d{3})")  # by thousands, or as in India
_NOT_DIGIT = re.compile(r"\D")
_EXPONENT = re.compile(r"[eE]([-+−]?\d{1,3})(?!\w)")
_POWER = re.compile(rf"\^\(?([-+−]?\d{{1,3}})(?!\d)|([⁺⁻]?{_RAISED}{{1,3}})(?!{_RAISED})")
_TIMES_TEN = re.compile(r" ?[×x*·⋅] ?10")
_DASH_FOR_CENTS = re.compile(r"[.,:] ?[-—=](?!\d)")  # 2.450,-
_CENTS_AFTER_EURO = re.compile(r" ?€(\d\d)(?![\d.,]*\d| ?[€%])")  # 12€50
_RAISED_CENTS = re.compile(rf"\s?({_RAISED}{{2}})(?!{_RAISED})")  # $12⁵⁰
_DETACHED_CENTS = re.compile(r"(?:([.,])\s+|\s+([.,])\s*)(\d\d)(?![\d%]|[.,:/-] ?\d| %)")  # $24. 50
_BARE_CENTS = re.compile(rf"{BOUNDARY} \d\d(?:$|(?P<currency> ?{_SUFFIX})(?! ?\d))")
_NEXT_WORD = re.compile(rf"[ -]?(?!(?:each|ea|per|incl?|excl?)\b){_LETTER}")

_FRACTION_SIGN = re.compile(rf"{BOUNDARY}?[ -]?([{_FRACTIONS}])")
_TYPED_FRACTION = re.compile(rf"(?:{BOUNDARY} ?|[ -]| and | & )(\d\d?)([/⁄])(\d\d?)(?![\d/]|[.,]\d)")  # 1 1/2
_DENOMINATOR = re.compile(r"([/⁄])(\d{1,4})(?![\d/]|[.,]\d)")
_USUAL_DENOMINATORS = (2, 3, 4, 8, 16, 32, 64)
_MEASURE = re.compile(r"""(?i)[ -]?(?:["″”]|''|(?:cups?|t\w+spoons?|tb?sp|oz|ounces?|lbs?|inch|mile|ct|sec)\b)""")
_SCORE = re.compile(r" ?(?:star|stern|étoile|estrel|stell|point|pts|punkt|punt|page|complete|done|correct|★)", re.I)
_POSITION = re.compile(r"(?:page|step|part|slide|photo|image|seite|página|pagina|rated|rating|score)\W*$", re.I)

# Signs

_BARE_POINT = re.compile(r"(?:^|[\s$£€(\[<>=~≈±+−]|(?<!\w)-)([.,])$")  # .5, but not No.5
_DASH_FOR_WHOLE = re.compile(r"(?<!\w)[-—]+([.,])$")  # -,79 €
_TWO_DIGITS = re.compile(r"\d\d(?!\d| ?%)")
# A hyphen after a letter or digit, as in SKU-123, is not a minus sign, and neither is a dash with spaces around it. In
# scripts that are written without spaces, a hyphen after a letter is one.
_MINUS = re.compile(
    rf"(?:(?<![0-9A-Za-z\xc0-\u052f-])-|− ?|\b(?:{_CURRENCY_CODE})-)(?:{_CURRENCY} ?)?$|{_CURRENCY_SIGN} ?- $"
)
_OPENING_BRACKET = re.compile(rf"(?:^|:)\s*(?:{_CURRENCY} ?)?\( ?(?:{_CURRENCY} ?)?$|{_CURRENCY_SIGN} ?\( ?$")
_CLOSING_BRACKET = re.compile(rf" ?(?:[kKmMB%]|bn|[mb]illion)? ?(?:{_SUFFIX})? ?\)(?: ?(?:%|{_SUFFIX}))?")
_TRAILING_MINUS = re.compile(rf"[-−] ?(?:{_SUFFIX})?\s*$")


class _Figure(NamedTuple):
    """The digits of a number as they were understood, with the text on either side of them."""

    before: str
    whole: str
    decimals: str
    after: str

    @property
    def value(self) -> Decimal:
        return Decimal(f"{self.whole}.{self.decimals}")

    def is_money(self, skipped: int = 0) -> bool:
        """Says whether a currency stands beside the digits, apart from the next `skipped` characters."""
        return bool(_CURRENCY_BEFORE.search(self.before) or _CURRENCY_AFTER.match(self.after, skipped))


def first_number(text: str, language: str | None) -> int | float | None:
    """Returns the first number in the text, or None if it has none, or the first is malformed (1.2.3) or ambiguous.

    The language decides such cases as 1.299. The text may have the `BOUNDARY` marks of `figures.py`.
    """
    found = _START.search(text)
    if not found:
        return None
    before = _normalize(text[max(0, found.start() - _LOOK_BEHIND) : found.start()])
    rest = _normalize(text[found.start() : found.start() + 2 * _MAX_CHARS])
    if "０" <= rest[0] <= "９":  # after other digits, a full-width comma only ends a clause
        rest = rest.translate(_FULL_WIDTH)
    if not (figure := _read_figure(*_with_leading_zero(before, rest, language), language)):
        return None
    magnitude = _magnitude(figure, language)
    if magnitude is None or magnitude > _MAX_WHOLE or (sign := _sign(figure)) is None:
        return None
    value = sign * magnitude
    return int(value) if value == int(value) else float(value)


def _normalize(text: str) -> str:
    """Removes invisible characters, and replaces typographic spaces, apostrophes and hyphens with ASCII ones."""
    return text if text.isascii() else INVISIBLE.sub("", text).translate(_NORMALIZED)


@lru_cache(maxsize=256)
def _symbol(language: str | None, name: str) -> str:
    """Returns the language's "decimal" or "group" mark."""
    return str(locale_of(language).number_symbols["latn"][name])


def _with_leading_zero(before: str, text: str, language: str | None) -> tuple[str, str]:
    """Rewrites a number that starts with its decimal mark, such as .5 or -,79 €, and the text before it."""
    if not text[0].isdecimal():  # ½
        return before, f"0{text}"
    if not before.endswith((".", ",")):
        return before, text
    dash = _DASH_FOR_WHOLE.search(before) if _TWO_DIGITS.match(text) else None
    if dash and (dash[1] == "," or "CHF" in before + text or "Fr" in before + text or "de" in (language or "")):
        return before[: dash.start()], f"0{dash[1]}{text}"
    point = _BARE_POINT.search(before)
    if point and point[1] in (".", _symbol(language, "decimal")):
        return before[:-1], f"0{point[1]}{text}"
    return before, text


def _read_figure(before: str, text: str, language: str | None) -> _Figure | None:
    """Reads the digits and marks at the start of the text. Returns None if they are not grouped as a number is."""
    digits = _DIGITS.match(text)
    if not digits or digits.end() > _MAX_CHARS:
        return None
    whole, decimals, after = digits[0], "", text[digits.end() :]
    marks = _NOT_DIGIT.findall(whole)
    if marks and marks[-1] not in " '" and marks.count(marks[-1]) == 1:
        left, mark, right = whole.rpartition(marks[-1])
        is_ambiguous = mark != "٫" and len(marks) == 1 and len(right) == 3 and len(left) <= 3 and int(left[0]) != 0
        if not (is_ambiguous and _groups_thousands(before, mark, after, language)):
            whole, decimals = left, right
    whole = whole.replace("'", "")
    if not whole.isdecimal():
        if len(set(_NOT_DIGIT.findall(whole))) > 1 or not _GROUPED.fullmatch(_NOT_DIGIT.sub("_", whole)):
            return None
        whole = _NOT_DIGIT.sub("", whole)
    return _Figure(before, whole, decimals, after)


def _groups_thousands(before: str, mark: str, after: str, language: str | None) -> bool:
    """Says whether a single mark before three digits, as in 1.299, groups thousands and is not a decimal mark.

    The language decides, unless the way in which the price is written or its currency does.
    """
    if _EXPONENT.match(after) or _TIMES_TEN.match(after):
        return False
    if mark != _symbol(language, "decimal") or _DASH_FOR_CENTS.match(after) or _RAISED_CENTS.match(after):
        return True
    currencies = [_HAS_NO_FRACTIONS]
    if mark == "," or language is None:
        currencies.append(_GROUPS_WITH_COMMA if mark == "," else _GROUPS_WITH_POINT)
    has_currency = any(prefix.search(before) or suffix.match(after) for prefix, suffix in currencies)
    return has_currency and not (_leading_scale(after, locale_of(language)) or _SCALE_LETTER.match(after))


def _magnitude(figure: _Figure, language: str | None) -> Decimal | None:
    """Returns the figure's value, without its sign, together with whatever after the digits belongs to it."""
    after = figure.after
    if not after:
        return figure.value
    if exponent := _EXPONENT.match(after):
        return figure.value.scaleb(_exponent(exponent[1]))
    if (times := _TIMES_TEN.match(after)) and (power := _POWER.match(after, times.end())):
        return figure.value.scaleb(_exponent(power[1] or power[2]))
    if figure.decimals:
        # One more digit in an element of its own may be a further decimal or the next figure.
        return None if re.match(rf"{BOUNDARY}\d$", after) else _scaled(figure, language)
    if fraction := _fraction_after(after):
        return figure.value + fraction
    if denominator := _DENOMINATOR.match(after):
        return _fraction_or_score(figure, denominator)
    if (euro := _CENTS_AFTER_EURO.match(after)) and not figure.before.rstrip().endswith("€"):  # €12€15 is two prices
        return figure._replace(decimals=euro[1]).value
    if raised := _RAISED_CENTS.match(after):
        cents = unicodedata.normalize("NFKC", raised[1])
        if figure.is_money(raised.end()):
            return figure._replace(decimals=cents).value
    if power := _POWER.match(after):
        return _power(figure, power)
    if detached := _DETACHED_CENTS.match(after):
        return _with_detached_cents(figure, detached)
    return None if _may_continue(figure, language) else _scaled(figure, language)


def _exponent(written: str) -> int:
    return int(unicodedata.normalize("NFKC", written).replace("−", "-"))


def _power(figure: _Figure, power: re.Match[str]) -> Decimal | None:
    """Reads a whole number that has an exponent or raised digits, which may also be a footnote's mark or cents."""
    if figure.is_money(power.end()):
        return figure.value
    exponent = _exponent(power[1] or power[2])
    if figure.value and (power[1] or figure.value == 10):
        return figure.value**exponent
    return figure.value if figure.value > 10 and 0 <= exponent < 10 and len(power[0]) == 1 else None


def _with_detached_cents(figure: _Figure, cents: re.Match[str]) -> Decimal | None:
    """Reads a price with a space beside its decimal mark, such as $24. 50. It may also be two sentences."""
    is_last = _CURRENCY_AFTER.match(figure.after, cents.end()) or not _NEXT_WORD.match(figure.after, cents.end())
    if figure.is_money(cents.end()):
        return figure._replace(decimals=cents[3]).value if is_last else None
    is_alone = not figure.before.strip() and not figure.after[cents.end() :].strip()
    return figure._replace(decimals=cents[3]).value if is_alone and cents[1] != "," else figure.value


def _may_continue(figure: _Figure, language: str | None) -> bool:
    """Says whether the digits in the next element could be part of this whole number, as its cents or its thousands."""
    if not figure.after.startswith(BOUNDARY):
        return False
    if figure.after[1:2].isdecimal():
        return True
    if (cents := _BARE_CENTS.match(figure.after)) and (cents["currency"] or figure.is_money()):
        return True
    return _symbol(language, "group").isspace() and bool(re.match(r". \d{3}(?!\d)", figure.after))


def _sign(figure: _Figure) -> int | None:
    """Returns 1 or -1, or None if the brackets or the hyphen of an accountant's negative may mean something else."""
    before, after = figure.before, figure.after
    if ("-" in before or "−" in before) and _MINUS.search(before):
        return -1
    if "(" in before and (opening := _OPENING_BRACKET.search(before)) and (closing := _CLOSING_BRACKET.match(after)):
        if _NEXT_WORD.match(after, closing.end()):
            return 1
        has_unit = opening[0].strip(":( \n") or re.search(rf"{_SUFFIX}|%$", closing[0])
        if has_unit or (figure.decimals and len(figure.whole) > 3):
            return -1
        # A count of reviews or a rating often stands in brackets too.
        return None if figure.decimals and (len(figure.decimals) > 1 or figure.value > 10) else 1
    return None if len(figure.decimals) == 2 and _TRAILING_MINUS.match(after) else 1


# Fractions


def _fraction_after(text: str) -> Decimal | None:
    """Returns the fraction that follows a whole number, as in 1½ or 2-1/2, or None if there is none."""
    if sign := _FRACTION_SIGN.match(text):
        return Decimal(unicodedata.numeric(sign[1]))
    typed = _TYPED_FRACTION.match(text)
    if typed and int(typed[1]) < int(typed[3]) and (typed[2] == "⁄" or int(typed[3]) in _USUAL_DENOMINATORS):
        return Decimal(typed[1]) / Decimal(typed[3])
    return None


def _fraction_or_score(figure: _Figure, slash: re.Match[str]) -> Decimal | None:
    """Reads two numbers with a slash: 1/2 cup is a fraction, and a rating of 4/5 is 4. A bare 3/4 may be either."""
    numerator, denominator, after = int(figure.whole), int(slash[2]), figure.after[slash.end() :]
    if not 0 < numerator < denominator or figure.is_money():
        return figure.value
    if slash[1] == "⁄" or _MEASURE.match(after):
        return figure.value / denominator
    is_usual = denominator in _USUAL_DENOMINATORS and math.gcd(numerator, denominator) == 1
    if not is_usual or _SCORE.match(after) or _POSITION.search(figure.before):
        return figure.value
    return figure.value / denominator if _NEXT_WORD.match(after) else None


# Scale words

# These are known on any page. Each language adds its own from CLDR.
_SCALE_WORDS = {
    name: factor
    for factor, names in {
        10**3: "thousand tsd tausend тыс",
        10**5: "lakh lakhs",
        10**6: "million millions millionen millones milhões milioni mio mln mn млн",
        10**7: "crore crores",
        10**9: "billion bn bln milliard milliards milliarde milliarden mrd mld млрд",
        10**12: "trillion trn",
    }.items()
    for name in names.split()
}
_COMPACT_FORMAT = re.compile(r"(0+)(\s?)([^\d¤]+)")
_SCALE_LETTER = re.compile(r"( ?)(MM|Cr|[kKmMbBTL])(?![\wΩ/²³]|[-.&'][^\W\d])")
_LETTER_FACTORS = {"k": 10**3, "m": 10**6, "mm": 10**6, "l": 10**5, "cr": 10**7, "b": 10**9, "t": 10**12}
_NAMES_WITH_K = (2, 4, 5, 8, 9, 10, 14, 18, 22, 24, 401)  # resolutions, races, carats and a pension plan
_NAMED_THING = re.compile(
    r"\b(?:gold|[ck]arat|oro|ouro|white|yellow|rose|solid|tv|u?hd|ultra|hdr|monitor|display|resolution|video|camera"
    r"|run|race|plan|resistor|ohm|cable|long|solution)\b",
    re.IGNORECASE,
)
_COUNTED_THING = re.compile(
    r"\+? (?:de |di )?(?:view|follow|like|subscri|review|rating|download|install|star|fork|user|member|comment|repl"
    r"|share|sold|sales|bought|order|vote|play|stream|listen|read|watch|post|tweet|visit|fan|people|customer|employee"
    r"|student|result|item|unit|cop[iy]|word|token|point|mile|km|times|monthly|active|per\b|an?\b|to\b|and\b|in\b"
    r"|of\b|seguid|abonn|suscri|inscri|iscritt|vues|vist|visual|aufruf|просмотр|подписч)",
    re.IGNORECASE,
)
_CJK_FACTORS = {
    sign: 10**power
    for power, signs in {1: "十십", 2: "百백", 3: "千천", 4: "万萬만", 8: "亿億억", 12: "兆조"}.items()
    for sign in signs
}
# 千克 is a kilogram, 百分 a percentage, and 兆 alone is "mega" in Chinese.
_CJK_SCALE = re.compile(r" ?((?:[十십百백千천万萬만亿億억]|[兆조](?= ?[\d円원ド]))+)(?![克米瓦卡焦分帕葉])")


def _scaled(figure: _Figure, language: str | None) -> Decimal | None:
    """Multiplies the figure by the scale word or letter that follows it, if there is one."""
    if not figure.after[:2].strip()[:1].isalpha():
        return figure.value
    if _CJK_SCALE.match(figure.after):
        return _cjk_number(figure, language)
    locale = locale_of(language)
    if factor := _leading_scale(figure.after, locale):
        return figure.value * factor
    letter = _SCALE_LETTER.match(figure.after)
    return _scaled_by_letter(figure, letter, locale) if letter else figure.value


def _scaled_by_letter(figure: _Figure, letter: re.Match[str], locale: Locale) -> Decimal | None:
    """Reads a figure before K, M or the like, which may be a multiplier, a unit (2700K) or a name (18K gold)."""
    space, name = letter.groups()
    value, rest = figure.value, figure.after[letter.end() :]
    own_factor = _own_letters(locale).get(name)
    scaled = value * (own_factor or _LETTER_FACTORS[name.lower()])
    if name in ("L", "Cr"):  # lakh and crore
        return scaled if re.search(r"(?:₹|Rs\.?|INR) ?$", figure.before) else value
    if figure.is_money(letter.end()):
        return None if space and name in "mbT" and not own_factor else scaled  # €4.50 m may be for a metre
    if name not in "kKMB":
        return scaled if name == "m" and not space and _COUNTED_THING.match(rest) and figure.decimals else value
    if value >= 1000:
        return scaled if space and own_factor and name == "M" else value
    if _COUNTED_THING.match(rest) or (space and own_factor):
        return scaled
    if not figure.decimals and (name == "B" or figure.before[-1:].isalpha()):  # 221B, X5M
        return value
    if space:
        return None if figure.decimals else value
    may_be_name = name == "M" or value in _NAMES_WITH_K or figure.decimals
    if may_be_name and _NAMED_THING.search(f"{figure.before} {rest[:_LOOK_BEHIND]}"):
        return None
    return None if may_be_name and not figure.decimals and name != "k" and _NEXT_WORD.match(rest) else scaled


def _cjk_number(first: _Figure, language: str | None) -> Decimal | None:
    """Adds up a number in which Chinese, Japanese or Korean signs stand between digits, such as 1億2千万 or 2万4000."""
    total = group = Decimal(0)  # `group` is the part that the next of 万, 億 and 兆 multiplies
    figure: _Figure | None = first
    largest = last = 0
    while figure and (scale := _CJK_SCALE.match(figure.after)):
        amount = figure.value
        for last in (_CJK_FACTORS[sign] for sign in scale[1]):
            if last < 10**4:
                group += (amount or 1) * last
            elif group or amount:
                if largest and last >= largest:  # a second number
                    return total
                total, group, largest = total + (group + amount) * last, Decimal(0), last
            else:
                total *= last  # 万亿
            amount = Decimal(0)
        rest = figure.after[scale.end() :]
        figure = _read_figure("", rest.removeprefix(" "), language)
        if figure and rest[0] == " " and not (_CJK_SCALE.match(figure.after) or figure.is_money()):
            figure = None
    if not figure or figure.value >= last:
        return total + group
    # In spoken Chinese, 2万4 is 24,000.
    return None if len(figure.whole) == 1 and last > 10 else total + group + figure.value


def _leading_scale(text: str, locale: Locale) -> int | None:
    """Returns the factor of the scale word that the text starts with, or None."""
    pattern, factors = _scale_words(locale)
    found = pattern.match(text)
    return factors.get(found[1].lower()) if found else None


def _compact_formats(locale: Locale) -> list[tuple[str, int, bool]]:
    """Returns each of the language's scale words in CLDR, with its factor and whether a space goes before it."""
    return [
        (" ".join(found[3].split()).rstrip("."), int(size) // 10 ** (len(found[1]) - 1), bool(found[2]))
        for width in ("long", "short")
        for patterns in locale.compact_decimal_formats[width].values()
        for size, pattern in patterns.items()
        if (found := _COMPACT_FORMAT.fullmatch(_normalize(pattern.pattern.replace("'", ""))))
    ]


@lru_cache(maxsize=64)
def _scale_words(locale: Locale) -> tuple[re.Pattern[str], dict[str, int]]:
    """Returns a pattern for the scale words that a page in this language may use, and the factor of each."""
    by_size = sorted(_compact_formats(locale), key=itemgetter(1), reverse=True)  # a word's smallest meaning wins
    factors = _SCALE_WORDS | {name.lower(): factor for name, factor, _ in by_size if len(name) > 1}
    names = "|".join(map(re.escape, sorted(factors, key=len, reverse=True)))  # "mil millones" comes before "mil"
    return re.compile(rf" ?({names})(?!\w)", re.IGNORECASE), factors


@lru_cache(maxsize=64)
def _own_letters(locale: Locale) -> dict[str, int]:
    """Returns the factors of the letters that this language writes after a space, as Spanish does in 3 M."""
    return {name: factor for name, factor, is_spaced in _compact_formats(locale) if is_spaced and len(name) == 1}
