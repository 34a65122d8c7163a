"""This module looks up how a language writes dates and numbers, in the Unicode CLDR data that Babel provides."""

import pickle
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from babel import Locale, UnknownLocaleError, localedata

_MAX_TAG_CHARS = 64
_TAG = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|[0-9]{3}))?(?![a-z0-9])", re.IGNORECASE | re.ASCII)
_MISTAKEN_TERRITORIES = {"UK": "GB"}

# These invisible characters set the direction of the text, or mark where it may break.
INVISIBLE = re.compile("[\xad\u061c\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")

_US_ENGLISH = Locale("en", "US")

LanguageSource = Literal["user", "page", "default"]  # where a text's language came from

# The month names of these languages are recognized on any page, because many pages declare no language or a wrong one.
_COMMON_LANGUAGES = (
    "ar bg bn ca cs da de el es et fa fi fr he hi hr hu id it lt lv ms nl no pl pt ro ru sk sl sr sv th tr uk"
)
# These add what CLDR lacks, such as ordinal suffixes and the words that join a date to its time.
_FILLERS = "st nd rd th of the day er o e de del d в at on from t um à a às as las la alle ore om kl klo v godz saat dr"
_MORE_MONTHS = {"sept": 9, "jänner": 1, "mrz": 3, "setiembre": 9}
# These are known on any page. Each language adds its own from CLDR.
_MORE_PERIODS = {
    "am": "am,上午,早上,凌晨,午前,오전,पूर्वाह्न,सुबह,ص,صباحا,π.μ.,vorm,утра,de la mañana,da manhã",
    "pm": "pm,下午,傍晚,午後,오후,अपराह्न,शाम,م,مساء,μ.μ.,nachm,nachmittags,abends,вечера,дня,du soir,de la tarde,"
    "da tarde,del pomeriggio,di sera,'s middags,'s avonds,po południu,wieczorem,chiều",
    "noon": "noon,中午,mittags,दोपहर",
    "night": "晚上,夜,밤,tonight,de la noche,da noite,रात,tối",
}
_PERIOD_KINDS = {"am": "am", "morning": "am", "pm": "pm", "noon": "noon", "afternoon": "noon", "evening": "pm"}
_NOT_LETTERS = re.compile(r"[\s!-/:-@\[-`{-~·•’،\u2010-\u2015（），、]+")
_ACCENTS = re.compile("[\u0300-\u036f]")


def check_language(tag: str) -> None:
    """Raises ValueError unless the tag is a known language. It checks the user's tag in a step such as `date:de`."""
    parts = _TAG.fullmatch(tag)
    locale = _closest(tag) if parts else None
    if not parts or not locale or (parts[3] and _territory(parts[3]) not in Locale("en").territories):
        raise ValueError(f"{tag!r} is not a known language; give a tag such as de, en-GB or pt-BR")


def locale_of(tag: str | None) -> Locale:
    """Returns the closest locale for a page's `lang` attribute, which may hold anything. The default is US English."""
    return _closest((tag or "")[:_MAX_TAG_CHARS].strip()) or _US_ENGLISH


@lru_cache(maxsize=256)
def _closest(tag: str) -> Locale | None:
    """Returns the most specific locale that CLDR has for the tag, dropping the script or the territory if needed."""
    parts = _TAG.match(tag)
    if not parts or parts[1].lower() == "und":
        return None
    language, script, territory = parts[1].lower(), parts[2], _territory(parts[3] or "")
    for subtags in ((script, territory), (territory,), (script,), ()):
        try:
            locale = Locale.parse("_".join(filter(None, (language, *subtags))))
        except (UnknownLocaleError, ValueError):
            continue
        if locale.language == "en" and territory and locale.territory != territory:
            return _english_in(territory)
        return locale
    return None


def _territory(subtag: str) -> str:
    return _MISTAKEN_TERRITORIES.get(subtag.upper(), subtag.upper())


def _english_in(territory: str) -> Locale:
    """Returns the English for a country that has no English locale in CLDR, such as en-BR. It puts the day first."""
    return Locale("en", "001") if territory in Locale("en").territories else _US_ENGLISH


@dataclass(frozen=True, slots=True, eq=False)
class DateWords:
    """The words that one language uses in dates, and its order of day, month and year."""

    locale: Locale
    months: Mapping[str, int]  # the month numbers, keyed by `_key(name)`
    fillers: frozenset[str]  # words that say nothing of the date, weekdays among them
    periods: Mapping[str, str]  # "am", "noon", "pm" or "night", keyed by `_key(name)`
    day_first: bool
    year_first: bool
    dotted: bool  # whether 4.3.26 is a date, rather than a version
    source: LanguageSource


def words(text: str) -> list[str]:
    """Splits the text into words without case, accents or punctuation, because sites are inconsistent about those."""
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).replace("ı", "i")
    return _NOT_LETTERS.sub(" ", text.casefold()).split()


@lru_cache(maxsize=256)
def date_words(locale: Locale, source: LanguageSource) -> DateWords:
    """Builds the date vocabulary of a locale. English month and weekday names are always included."""
    english = Locale("en")
    patterns = [each.pattern for each in locale.date_formats.values()] + list(locale.datetime_formats.values())
    literals = [re.sub(r"'([^']*)'|[A-Za-z\d]", r" \1 ", str(pattern)) for pattern in patterns]
    weekdays = [name for each in (english, locale) for _, name in _names(each.days)]
    months = {_key(name): month for name, month in _MORE_MONTHS.items()}
    for each in (english, locale):
        months |= {key: month for month, name in _names(each.months) for key in _month_keys(name)}
    short, long = (re.sub(r"'[^']*'", "", locale.date_formats[width].pattern) for width in ("short", "long"))
    year_first = short.find("y") < short.find("d")
    order = long if year_first else short
    return DateWords(
        locale=locale,
        months=months,
        fillers=frozenset(words(" ".join([_FILLERS, *literals, *weekdays, *locale.eras["abbreviated"].values()]))),
        periods=_periods(locale),
        day_first=order.find("d") < order.find("M"),
        year_first=year_first,
        dotted="." in short,
        source=source,
    )


@cache
def foreign_months(width: str) -> dict[str, int]:
    """Returns the month numbers for the "wide" or "abbreviated" month names of all the common languages.

    Names on which languages disagree are left out: listopad is October in Croatian, but November in Polish.
    """
    meanings = defaultdict(set)
    for contexts in common_language_data("months"):
        for widths in contexts.values():
            if isinstance(names := widths.get(width), dict):
                for month, name in names.items():
                    for key in _month_keys(name):
                        meanings[key].add(month)
    return {key: months.pop() for key, months in meanings.items() if len(months) == 1}


def common_language_data(key: str) -> Iterator[Any]:
    """Yields one part of each common language's own CLDR data. A `Locale` would keep all of it in memory for good."""
    for language in _COMMON_LANGUAGES.split():
        yield pickle.loads(Path(localedata.resolve_locale_filename(language)).read_bytes())[key]


def _names(contexts: Mapping[str, Any]) -> Iterator[tuple[Any, str]]:
    for context in ("stand-alone", "format"):
        for width in ("abbreviated", "wide"):
            yield from contexts[context][width].items()


def _key(name: str) -> str:
    return "".join(words(name))


def _month_keys(name: str) -> list[str]:
    key = _key(name)
    return [key, f"ב{key}"] if "א" <= key[:1] <= "ת" else [key]  # Hebrew joins "in" to the month


def _periods(locale: Locale) -> dict[str, str]:
    """Maps each of the locale's words for a period of the day to "am", "noon", "pm" or "night"."""
    periods = {_key(name): kind for kind, names in _MORE_PERIODS.items() for name in names.split(",")}
    for each in (locale, _US_ENGLISH):
        for period, name in chain(*(each.day_periods["format"][width].items() for width in ("wide", "abbreviated"))):
            periods.setdefault(_key(name), _PERIOD_KINDS.get(period.rstrip("12"), "night"))
    return periods
