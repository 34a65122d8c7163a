"""The words and the order of dates in each language, from CLDR."""

import pickle
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from babel import Locale, localedata

# Their months are known on any page, since many pages give no language, or their template's.
_COMMON_LANGUAGES = (
    "ar bg bn ca cs da de el es et fa fi fr he hi hr hu id it lt lv ms nl no pl pt ro ru sk sl sr sv th tr uk"
)
# What CLDR lacks: ordinals, and the words that lead from a date to its time.
_FILLERS = "st nd rd th of the day er o e de del d в at on from t um à a às as las la alle ore om kl klo v godz saat dr"
_MORE_MONTHS = {"sept": 9, "jänner": 1, "mrz": 3, "setiembre": 9}
_MORE_PERIODS = {
    "am": "am 上午 早上 凌晨 午前 오전",
    "pm": "pm 下午 中午 午後 오후",
    "night": "晚上",
}
_PERIOD_KINDS = {"am": "am", "morning": "am", "pm": "pm", "noon": "pm", "afternoon": "pm", "evening": "pm"}
_NOT_LETTERS = re.compile(r"[\s!-/:-@\[-`{-~·•’،\u2010-\u2015（），、]+")
_ACCENTS = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True, slots=True, eq=False)
class DateWords:
    locale: Locale
    months: Mapping[str, int]  # by their `words`, joined
    fillers: frozenset[str]  # words that say nothing of the date, weekdays among them
    periods: Mapping[str, str]  # "am", "pm" or "night", by their `words`, joined
    day_first: bool
    year_first: bool
    dotted: bool  # whether 4.3.26 is a date, rather than a version


def words(text: str) -> list[str]:
    """Without case, accents or punctuation, which sites write as they please."""
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).replace("ı", "i")
    return _NOT_LETTERS.sub(" ", text.casefold()).split()


@lru_cache(maxsize=256)
def date_words(locale: Locale) -> DateWords:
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
    )


@cache
def foreign_months(width: str) -> dict[str, int]:
    """Less the names that languages disagree on: listopad is October in Croatia, and November in Poland."""
    meanings = defaultdict(set)
    for language in _COMMON_LANGUAGES.split():
        # A Locale would keep all of the language's data in memory for good.
        contexts = pickle.loads(Path(localedata.resolve_locale_filename(language)).read_bytes())["months"]
        for widths in contexts.values():
            if isinstance(names := widths.get(width), dict):
                for month, name in names.items():
                    for key in _month_keys(name):
                        meanings[key].add(month)
    return {key: months.pop() for key, months in meanings.items() if len(months) == 1}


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
    periods = {_key(name): kind for kind, names in _MORE_PERIODS.items() for name in names.split()}
    for width in ("wide", "abbreviated"):
        for period, name in locale.day_periods["format"][width].items():
            periods.setdefault(_key(name), _PERIOD_KINDS.get(period.rstrip("12"), "night"))
    return periods
