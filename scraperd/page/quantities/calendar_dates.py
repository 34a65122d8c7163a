"""The first date in a text, in ISO 8601."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache

from scraperd.page.quantities.clock_times import time_after, time_before
from scraperd.page.quantities.date_words import DateWords, date_words, foreign_months, words
from scraperd.page.quantities.languages import INVISIBLE, locale_of

_NEARBY = 80  # how far from a date its time may reach, in characters
_YEARS = range(1000, 2400)
_FIRST_NUMERIC_YEAR = 1600  # 1404/12/13 is of another calendar
_LAST_SHORT_YEAR = 68  # POSIX's rule: 68 is 2068, and 69 is 1969
_BUDDHIST_ERA = 543
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "民國": 1911, "民国": 1911}  # the year before each began

_SPACES = re.compile(r"\s{2,}|[^\S ]")
_MARK = r" ?[-/] ?|\. ?"
_ORDINAL = r"(?:st|nd|rd|th|ST|ND|RD|TH)?"
_DAY = rf"(?<!\d[.,:])(?P<day>\d\d?)(?:{_ORDINAL}\.?[-–]\d\d?)?"  # of a range of days, the first
# Two digits after a month are more often a count, as in "4 March, 12 comments".
_SHORT_YEAR = r"(?<=['’/-])\d\d|(?<= )\d\d(?=\.?$|,? (?:at )?\d\d?:\d\d)"
_YEAR = rf"(?P<year>\d{{4}}|{_SHORT_YEAR})" + r"(?!\d|:\d\d(?!:\d\d:)|[.,]\d{3}\b)"
_NAME = r"(?P<name>[\W_]{0,3}[^\W\d]\D{1,28})"
_UNIX_CLOCK = r"(?P<clock> \d\d:\d\d:\d\d(?: [A-Z]{3,4}| [-+]\d{4})?)"  # Wed Mar 4 10:30:00 UTC 2026
_LAST_WORD = re.compile(r"[^\s\d(\[|:,/-]+[ /-]?(?:the )?$")


@dataclass(frozen=True, slots=True)
class _Found:
    day: date
    before: str
    after: str


def first_date(text: str, language: str | None) -> str | None:
    """Only a date with its day, month and year counts."""
    text = _SPACES.sub(" ", INVISIBLE.sub("", text)).strip()
    known = date_words(locale_of(language))
    for start in _CANDIDATE.finditer(text):
        for shape, read in _SHAPES:
            if (match := shape.match(text, start.start())) and (found := read(match, known)):
                clock = time_after(found.after, known) or time_before(found.before, known)
                return (datetime.combine(found.day, clock) if clock else found.day).isoformat()
    return None


def _before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - _NEARBY) : match.start()]


def _after(match: re.Match[str]) -> str:
    return match.string[match.end() : match.end() + _NEARBY]


def _found(match: re.Match[str], year: int, month: int | None, day: int) -> _Found | None:
    if month is None or year not in _YEARS:
        return None
    try:
        return _Found(date(year, month, day), _before(match), _after(match))
    except ValueError:
        return None


def _year(digits: str, known: DateWords) -> int:
    """0 if it cannot be told."""
    year, is_thai = int(digits), known.locale.language == "th"
    if len(digits) == 2:
        if is_thai and year > 40:
            return 2500 + year - _BUDDHIST_ERA
        return year + (2000 if year <= _LAST_SHORT_YEAR else 1900)
    if is_thai and year >= _YEARS.stop:
        return year - _BUDDHIST_ERA
    return year if len(digits) == 4 else 0


@lru_cache(maxsize=1024)
def _month(text: str, known: DateWords) -> int | None:
    name = words(text)
    keys = ["".join(name)]
    # A filler may be a month too: mar is Tuesday and March in Spanish.
    for part in (name, name[1:], name[:-1], name[1:-1], name[2:], name[2:-1], name[:-2], name[:-3]):
        if all(word in known.fillers for word in name if word not in part):
            keys.append("".join(part))
    # Short names of other languages are words in this one, as in "15 Pro 2024", unless they are marked as short.
    is_marked = "." in text or not text.isascii()
    month = next((known.months[key] for key in keys if key in known.months), None)
    for width in ("wide", "abbreviated") if is_marked else ("wide",):
        month = month or next(filter(None, map(foreign_months(width).get, keys)), None)
    return month


def _in_figures(match: re.Match[str], known: DateWords) -> _Found | None:
    first, second, third = match["first"], match["second"], match["third"]
    if len(first) < 4 and len(third) < 2 and not known.year_first:
        return None
    before, after, mark = _before(match), _after(match), match["mark"].strip()
    if match["again"].strip() != mark:
        return None
    if len(first) == 4:
        readings = [(first, second, third)]
    else:
        readings = [(third, second, first), (third, first, second)][:: 1 if known.day_first else -1]
        if known.year_first and len(third) <= 2:
            readings.insert(0, (first, second, third))
    has_long_year = 4 in (len(first), len(third))
    is_part = (before[-1:] == mark and before[-2:-1].isdecimal()) or (after[:1] == mark and after[1:2].isdecimal())
    if is_part and not (has_long_year and mark != "." and not before.endswith(mark)):
        return None  # of an address or a serial number
    if not has_long_year and mark != "/":
        is_padded = len(first) == len(second) == 2
        is_custom = known.dotted if mark == "." else mark in known.locale.date_formats["short"].pattern
        if re.search(r"(?i)(?:[a-z]-?|version )$", before) or not (is_padded or is_custom):
            return None  # a version, or a score
    for year, month, day in readings:
        found = len(day) <= 2 and _found(match, _year(year, known), int(month), int(day))
        if found and found.day.year >= _FIRST_NUMERIC_YEAR:
            return found
    return None


def _with_units(match: re.Match[str], known: DateWords) -> _Found | None:
    """Each figure says what it is: 2026年3月4日."""
    era = _ERAS.get(_before(match).rstrip()[-2:])
    year = era + int(match["year"]) if era else _year(match["year"], known)
    return _found(match, year, int(match["month"]), int(match["day"]))


def _named_year(match: re.Match[str], known: DateWords) -> int:
    mark = match.string[match.start("year") - 1]
    if len(match["year"]) == 2 and mark in "-/" and match[0].count(mark) != 2:
        return 0  # March 4-12
    return _year(match["year"], known)


def _month_within(match: re.Match[str], known: DateWords) -> _Found | None:
    year = _named_year(match, known)
    return _found(match, year, _month(match["name"], known), int(match["day"])) if year else None


def _month_before(match: re.Match[str], known: DateWords) -> _Found | None:
    year, before = _named_year(match, known), _before(match)
    name = year and _LAST_WORD.search(before, max(0, len(before) - 24))
    found = name and _found(match, year, _month(name[0], known), int(match["day"]))
    if not name or not found:
        return None
    return _Found(found.day, before[: name.start()], match["clock"] or found.after)


_Read = Callable[[re.Match[str], DateWords], _Found | None]
_WAYS: tuple[tuple[str, _Read], ...] = (
    (
        rf"(?P<first>\d{{1,4}})(?P<mark>{_MARK})(?P<second>\d\d?)(?P<again>{_MARK})(?P<third>\d{{1,4}})(?!\d)",
        _in_figures,
    ),
    (r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?=T\d{4})", _with_units),
    (r"(?P<year>\d{1,4}) ?[年년] ?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?)(?!\d) ?[日일号號]?", _with_units),
    (r"(?P<day>\d\d?) (?:[Tt]háng|thg) (?P<month>\d\d?)(?:,| năm)? (?P<year>\d{4})(?!\d)", _with_units),
    (rf"{_DAY}{_NAME}{_YEAR}", _month_within),
    (rf"{_DAY}{_ORDINAL}{_UNIX_CLOCK}?(?: ?, ?|\.? |[-/])['’]?{_YEAR}", _month_before),
    (
        rf"(?P<year>\d{{4}}){_NAME}(?P<day>\d\d?)(?![\d:]|[.,]\d|{_ORDINAL},? \d{{4}}|\.? [^\W\d]+\.? \d{{4}})",
        _month_within,
    ),
    (r"(?P<year>\d{4})(?:\. gada|[ -]ж\.,?) (?P<day>\d\d?)\.?[ -](?P<name>[^\W\d]{3,12})", _month_within),
)
_SHAPES = [(re.compile(pattern), read) for pattern, read in _WAYS]
# One pass finds where any of them may start, so a long text costs little.
_CANDIDATE = re.compile(r"(?=\d)(?<!\d)(?=" + "|".join(re.sub(r"\?P<\w+>", "?:", way) for way, _ in _WAYS) + ")")
