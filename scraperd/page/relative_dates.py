"""This module reads dates that are given relative to the present, such as "3 days ago" and "yesterday at 5 pm".

Each language's phrases come from CLDR. A phrase is a tuple of words in which `#` stands for a number.
"""

import re
from calendar import monthrange
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import Any, NamedTuple

from babel import Locale, localedata

from scraperd.model.relative_dates import RelativeDate
from scraperd.page.dates import first_time
from scraperd.page.locales import INVISIBLE, common_language_data, locale_of, words

MAX_CHARS = 500  # in a longer text, such a phrase is part of the prose

_DAY = 86_400
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": _DAY, "week": 7 * _DAY, "month": 31 * _DAY}
_SECONDS["year"] = 366 * _DAY
_MAX_PHRASE_WORDS = 14
_MAX_YEARS = 200

_ARTICLES = "a an einem einer un une una um uma een en ett"
_COUNTING = "one two three four five six seven eight nine ten"
_NUMBER_WORDS = dict.fromkeys(_ARTICLES.split(), 1) | {word: n for n, word in enumerate(_COUNTING.split(), 1)}
_INEXACT = re.compile(r"\d++(?:[.,:–-]\d++)++|\d++\+|\d{5,}|(?i:[a-z]{3,5}ty[ -][a-z]+)(?= \w+ ago)")  # 1.5, 2-3, 30+
_OWN_WORD = re.compile(r"\d+|[\u0e00-\u0e7f\u1100-\u11ff\u3040-\u9fff]")  # these scripts have no spaces

Phrase = tuple[str, ...]


class _Offset(NamedTuple):
    """What a phrase means. If the phrase has a number, `units` is only its sign."""

    unit: str
    units: int


# CLDR lacks these phrases.
_SHORT_UNITS = {"secs": "second", "mins": "minute", "hrs": "hour", "wks": "week", "mos": "month", "yrs": "year"}
_JUST_NOW = ("just now", "moments ago", "moment ago", "few seconds ago", "gerade eben", "à l’instant", "刚刚")
_MORE_PHRASES = {f"{{0}} {name} ago": _Offset(unit, -1) for name, unit in _SHORT_UNITS.items()}
_MORE_PHRASES |= dict.fromkeys(_JUST_NOW, _Offset("second", 0))


def relative_date(text: str, language_tag: str | None, now: float) -> tuple[str, RelativeDate] | None:
    """Returns the first relative date in the text, in ISO 8601 and as a record for comparisons, or None.

    `now` is the time of the fetch. Days are those of UTC, since a page does not say in which zone it counts them.
    """
    if len(text) > MAX_CHARS:
        return None
    locale = locale_of(language_tag)
    shape, numbers = _split(_INEXACT.sub(" x ", text))
    found = _find(shape, _phrases(locale), text)
    if not found and locale.language == "en" and "#" in shape:  # the page may declare no language, or a wrong one
        found = _find(shape, _foreign_phrases(), text)
    if not found:
        return None
    start, end, (unit, count) = found
    amounts = [number for number in numbers[start:end] if number is not None]
    count *= amounts[-1] if amounts else 1
    if abs(count) * _SECONDS[unit] > _MAX_YEARS * _SECONDS["year"]:
        return None
    moment = _shifted(datetime.fromtimestamp(now, UTC), unit, count)
    while larger := _larger_part(shape, start, end, _phrases(locale)):  # 1 day 3 hours ago
        start, part = larger
        moment = _shifted(moment, part.unit, part.units * min(numbers[start] or 0, _MAX_YEARS))
        if moment.year < 1000:
            return None
    record = RelativeDate(round(moment.timestamp() - now), _SECONDS[unit], round(now))
    if record.precision < _DAY:
        return moment.replace(second=0, microsecond=0).isoformat(), record
    clock = first_time(text, language_tag) if unit == "day" and not amounts else None
    return (datetime.combine(moment.date(), clock) if clock else moment.date()).isoformat(), record


def _split(text: str) -> tuple[Phrase, list[int | None]]:
    """Returns the text's words with `#` for each number, and for each word its number or None."""
    found = _OWN_WORD.sub(r" \g<0> ", " ".join(words(INVISIBLE.sub("", text)))).split()
    numbers = [int(word) if word.isdecimal() else _NUMBER_WORDS.get(word) for word in found]
    return tuple(word if number is None else "#" for word, number in zip(found, numbers, strict=True)), numbers


def _find(shape: Phrase, phrases: Mapping[Phrase, _Offset], text: str) -> tuple[int, int, _Offset] | None:
    """Returns the start, the end and the meaning of the first phrase. One with a number goes before "today"."""
    found = [
        (start, end, offset)
        for start in range(len(shape))
        for end in range(min(len(shape), start + _MAX_PHRASE_WORDS), start, -1)
        if (offset := phrases.get(shape[start:end]))
    ]
    numbered = [each for each in found if "#" in shape[each[0] : each[1]]]
    return next(iter(numbered or [each for each in found if not _is_name(shape, each[0], each[1], text)]), None)


def _is_name(shape: Phrase, start: int, end: int, text: str) -> bool:
    """Says whether a phrase with no number is part of something else, as in "USA Today" or "today's teas"."""
    is_capitalized = re.search(rf"[A-Z]{{2}} {re.escape(shape[start].title())}\b", text)
    return bool(is_capitalized) or shape[end : end + 1] == ("s",)


def _larger_part(shape: Phrase, start: int, end: int, phrases: Mapping[Phrase, _Offset]) -> tuple[int, _Offset] | None:
    """Returns the start and the meaning of a number and a unit that stand right before the phrase and add to it."""
    earlier = [at for at in range(max(0, start - 4), start) if shape[at] == "#"]
    if not earlier or shape[start] != "#":
        return None
    part = phrases.get((*(word for word in shape[earlier[-1] : start] if word != "and"), shape[end - 1]))
    return (earlier[-1], part) if part else None


def _shifted(moment: datetime, unit: str, count: int) -> datetime:
    """Moves the moment by a number of units. Months and years go by the calendar."""
    if unit not in ("month", "year"):
        return moment + timedelta(seconds=count * _SECONDS[unit])
    year, month = divmod(12 * moment.year + moment.month - 1 + count * (12 if unit == "year" else 1), 12)
    return moment.replace(year, month + 1, min(moment.day, monthrange(year, month + 1)[1]))


@lru_cache(maxsize=64)
def _phrases(locale: Locale) -> dict[Phrase, _Offset]:
    """Returns the phrases of a language and of English."""
    phrases = _unambiguous(_MORE_PHRASES.items())
    for name in dict.fromkeys(("en", str(locale))):
        data: Any = localedata.load(name)  # `Locale` has no property for these patterns
        fields = localedata.LocaleDataDict(data)["date_fields"]
        phrases |= _unambiguous([*_counted(fields, ("", "-short", "-narrow")), *_named(fields)])
    return phrases


@cache
def _foreign_phrases() -> dict[Phrase, _Offset]:
    """Returns the unabbreviated phrases for the past that have a number, in all the common languages."""
    found = (each for fields in common_language_data("date_fields") for each in _counted(fields, ("",)))
    return _unambiguous((pattern, offset) for pattern, offset in found if offset.units < 0 and "{0}" in pattern)


def _counted(fields: Mapping[str, Any], widths: Iterable[str]) -> Iterable[tuple[str, _Offset]]:
    """Yields CLDR's patterns such as "{0} days ago" and "in {0} days". Some languages have words for one and two."""
    for unit in _SECONDS:
        for width in widths:
            for tense, sign in (("past", -1), ("future", 1)):
                for plural, pattern in fields.get(unit + width, {}).get(tense, {}).items():
                    if any(map(str.isalpha, pattern)) and not pattern.startswith(("-", "+", "−")):  # not "-3 d"
                        yield pattern, _Offset(unit, sign * (2 if plural == "two" and "{0}" not in pattern else 1))


def _named(fields: Mapping[str, Any]) -> Iterable[tuple[str, _Offset]]:
    """Yields CLDR's names such as "yesterday" and "last week"."""
    for unit in ("day", "week", "month", "year"):
        for count, name in fields[unit].get("relative", {}).items():
            if unit == "day" or count == -1:
                yield name, _Offset(unit, count)


def _unambiguous(patterns: Iterable[tuple[str, _Offset]]) -> dict[Phrase, _Offset]:
    """Turns patterns into phrases, and leaves out those with two meanings: in Hindi, कल is yesterday and tomorrow."""
    meanings: dict[Phrase, set[_Offset]] = {}
    for pattern, offset in patterns:
        meanings.setdefault(_split(pattern.replace("{0}", "0"))[0], set()).add(offset)
    return {phrase: offsets.pop() for phrase, offsets in meanings.items() if len(offsets) == 1}
