"""This module finds the first date in a text, with its time and time zone, and returns it in ISO 8601.

`first_date` is the entry point. The three sections below read the calendar date, the time of day and the time zone.
Each language's month names and order of day and month come from `locales.py`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from babel import Locale

from scraperd.page.locales import INVISIBLE, DateWords, date_words, foreign_months, locale_of, words
from scraperd.page.text.figures import BOUNDARY

# Calendar dates

_NEARBY = 80  # how far from a date its time may reach, in characters
_YEARS = range(1000, 2400)
_FIRST_NUMERIC_YEAR = 1600  # a date such as 1404/12/13 belongs to another calendar
_LAST_SHORT_YEAR = 68  # POSIX's rule: 68 is 2068, and 69 is 1969
_BUDDHIST_ERA = 543
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "民國": 1911, "民国": 1911}  # the year before each began

_SPACES = re.compile(r"\s{2,}|[^\S ]")
_SEPARATOR = r" ?[-/] ?|\. ?"
_ORDINAL = r"(?:st|nd|rd|th|ST|ND|RD|TH)?"
_DAY = rf"(?<!\d[.,:])(?P<day>\d\d?)(?:{_ORDINAL}\.?[-–]\d\d?)?"  # a range of days gives its first day
# Two digits after a month are more often a count, as in "4 March, 12 comments".
_SHORT_YEAR = r"(?<=['’/-])\d\d|(?<= )\d\d(?=\.?$|,? (?:at )?\d\d?:\d\d)"
_YEAR = rf"(?P<year>\d{{4}}|{_SHORT_YEAR})" + r"(?!\d|:\d\d(?!:\d\d:)|[.,]\d{3}\b)"
_MONTH_NAME = r"(?P<name>[\W_]{0,3}[^\W\d]\D{1,28})"
_UNIX_CLOCK = r"(?P<clock> \d\d:\d\d:\d\d(?: [A-Z]{3,4}| [-+]\d{4})?)"  # Wed Mar 4 10:30:00 UTC 2026
_LAST_WORD = re.compile(r"[^\s\d(\[|:,/-]+[ /-]?(?:the )?$")


@dataclass(frozen=True, slots=True)
class _DateMatch:
    """A date that was found, with the text on either side of it, where its time of day may be."""

    day: date
    before: str
    after: str


def first_date(text: str, language_tag: str | None) -> str | None:
    """Returns the first date in the text that has a day, a month and a year, or None if there is none.

    The language decides ambiguous cases, such as 3/4/2026. A time of day beside the date is included.
    """
    text = _SPACES.sub(" ", INVISIBLE.sub("", text).replace(BOUNDARY, " ")).strip()
    language = date_words(locale_of(language_tag))
    for start in _CANDIDATE.finditer(text):
        for pattern, read in _COMPILED_FORMATS:
            if (match := pattern.match(text, start.start())) and (found := read(match, language)):
                clock = _time_after(found.after, language) or _time_before(found.before, language)
                return (datetime.combine(found.day, clock) if clock else found.day).isoformat()
    return None


def _before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - _NEARBY) : match.start()]


def _after(match: re.Match[str]) -> str:
    return match.string[match.end() : match.end() + _NEARBY]


def _date_match(match: re.Match[str], year: int, month: int | None, day: int) -> _DateMatch | None:
    """Returns the match as a date, or None if the numbers make no valid date in a plausible year."""
    if month is None or year not in _YEARS:
        return None
    try:
        return _DateMatch(date(year, month, day), _before(match), _after(match))
    except ValueError:
        return None


def _year(digits: str, language: DateWords) -> int:
    """Returns the Gregorian year for two or four digits, allowing for the Thai calendar. Other lengths give 0."""
    year, is_thai = int(digits), language.locale.language == "th"
    if len(digits) == 2:
        if is_thai and year > 40:
            return 2500 + year - _BUDDHIST_ERA
        return year + (2000 if year <= _LAST_SHORT_YEAR else 1900)
    if is_thai and year >= _YEARS.stop:
        return year - _BUDDHIST_ERA
    return year if len(digits) == 4 else 0


@lru_cache(maxsize=1024)
def _month(text: str, language: DateWords) -> int | None:
    """Returns the number of the month that the text names, ignoring filler words around the name.

    It tries the page's language and English first, and then other common languages.
    """
    name = words(text)
    keys = ["".join(name)]
    # A filler may be a month too: mar is Tuesday and March in Spanish.
    for part in (name, name[1:], name[:-1], name[1:-1], name[2:], name[2:-1], name[:-2], name[:-3]):
        if all(word in language.fillers for word in name if word not in part):
            keys.append("".join(part))
    # Short names of other languages are words in this one, as in "15 Pro 2024", unless they are marked as short.
    is_marked = "." in text or not text.isascii()
    month = next((language.months[key] for key in keys if key in language.months), None)
    for width in ("wide", "abbreviated") if is_marked else ("wide",):
        month = month or next(filter(None, map(foreign_months(width).get, keys)), None)
    return month


def _parse_numeric(match: re.Match[str], language: DateWords) -> _DateMatch | None:
    """Parses a date such as 2026-03-04 or 4.3.26, and rejects lookalikes such as version numbers and addresses."""
    first, second, third = match["first"], match["second"], match["third"]
    if len(first) < 4 and len(third) < 2 and not language.year_first:
        return None
    before, after, mark = _before(match), _after(match), match["mark"].strip()
    if match["again"].strip() != mark:
        return None
    if len(first) == 4:
        orders = [(first, second, third)]
    else:
        orders = [(third, second, first), (third, first, second)][:: 1 if language.day_first else -1]
        if language.year_first and len(third) <= 2:
            orders.insert(0, (first, second, third))
    has_long_year = 4 in (len(first), len(third))
    is_part = (before[-1:] == mark and before[-2:-1].isdecimal()) or (after[:1] == mark and after[1:2].isdecimal())
    if is_part and not (has_long_year and mark != "." and not before.endswith(mark)):
        return None  # part of an IP address or a serial number
    if not has_long_year and mark != "/":
        is_padded = len(first) == len(second) == 2
        is_customary = language.dotted if mark == "." else mark in language.locale.date_formats["short"].pattern
        if re.search(r"(?i)(?:[a-z]-?|version )$", before) or not (is_padded or is_customary):
            return None  # a version, or a score
    for year, month, day in orders:
        found = len(day) <= 2 and _date_match(match, _year(year, language), int(month), int(day))
        if found and found.day.year >= _FIRST_NUMERIC_YEAR:
            return found
    return None


def _parse_labelled(match: re.Match[str], language: DateWords) -> _DateMatch | None:
    """Parses a date whose format leaves no doubt about which number is which, such as 2026年3月4日."""
    era = _ERAS.get(_before(match).rstrip()[-2:])
    year = era + int(match["year"]) if era else _year(match["year"], language)
    return _date_match(match, year, int(match["month"]), int(match["day"]))


def _named_year(match: re.Match[str], language: DateWords) -> int:
    """Returns the year of a date with a month name, or 0 if the digits are really the end of a range of days."""
    mark = match.string[match.start("year") - 1]
    if len(match["year"]) == 2 and mark in "-/" and match[0].count(mark) != 2:
        return 0  # March 4-12
    return _year(match["year"], language)


def _parse_month_in_middle(match: re.Match[str], language: DateWords) -> _DateMatch | None:
    """Parses a date with the month's name between the two numbers, such as 4 March 2026."""
    year = _named_year(match, language)
    return _date_match(match, year, _month(match["name"], language), int(match["day"])) if year else None


def _parse_month_first(match: re.Match[str], language: DateWords) -> _DateMatch | None:
    """Parses a date such as March 4, 2026. The match starts at the day, so the month is the word before it."""
    year, before = _named_year(match, language), _before(match)
    name = year and _LAST_WORD.search(before, max(0, len(before) - 24))
    found = name and _date_match(match, year, _month(name[0], language), int(match["day"]))
    if not name or not found:
        return None
    return _DateMatch(found.day, before[: name.start()], match["clock"] or found.after)


_DateParser = Callable[[re.Match[str], DateWords], _DateMatch | None]
_FORMATS: tuple[tuple[str, _DateParser], ...] = (
    (
        rf"(?P<first>\d{{1,4}})(?P<mark>{_SEPARATOR})(?P<second>\d\d?)(?P<again>{_SEPARATOR})(?P<third>\d{{1,4}})(?!\d)",
        _parse_numeric,
    ),
    (r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?=T\d{4})", _parse_labelled),
    (r"(?P<year>\d{1,4}) ?[年년] ?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?)(?!\d) ?[日일号號]?", _parse_labelled),
    (r"(?P<day>\d\d?) (?:[Tt]háng|thg) (?P<month>\d\d?)(?:,| năm)? (?P<year>\d{4})(?!\d)", _parse_labelled),
    (rf"{_DAY}{_MONTH_NAME}{_YEAR}", _parse_month_in_middle),
    (rf"{_DAY}{_ORDINAL}{_UNIX_CLOCK}?(?: ?, ?|\.? |[-/])['’]?{_YEAR}", _parse_month_first),
    (
        rf"(?P<year>\d{{4}}){_MONTH_NAME}(?P<day>\d\d?)(?![\d:]|[.,]\d|{_ORDINAL},? \d{{4}}|\.? [^\W\d]+\.? \d{{4}})",
        _parse_month_in_middle,
    ),
    (r"(?P<year>\d{4})(?:\. gada|[ -]ж\.,?) (?P<day>\d\d?)\.?[ -](?P<name>[^\W\d]{3,12})", _parse_month_in_middle),
)
_COMPILED_FORMATS = [(re.compile(pattern), read) for pattern, read in _FORMATS]
# This finds in one pass every place where any of the formats may start, so a long text costs little.
_CANDIDATE = re.compile(
    r"(?=\d)(?<!\d)(?=" + "|".join(re.sub(r"\?P<\w+>", "?:", source) for source, _ in _FORMATS) + ")"
)


# Times of day

_CLOCK = re.compile(
    r"""(?<![\d:+])(?P<hour>\d\d?)
    (?: (?P<mark>[:.]|\ ?h\ ?|\ ?[時时点點시]\ ?) (?P<minute>\d\d|\d(?=[分분]))
        (?: (?:[:.]|[分분]\ ?|\ min\ ) (?P<second>\d\d|\d(?=[秒초]))
            (?:[.,](?P<fraction>\d{1,9}))? )? (?:[分분秒초]|\ s\b)?
    )? (?!\d|[:./]\d)""",
    re.VERBOSE,
)
_COMPACT = re.compile(r"^T(\d\d)(\d\d)(\d\d)?(?!\d)")
_OCLOCK = re.compile(r" ?(?:(?:Uhr|uur|hrs?|hs)\b\.?|h\b(?! ago)|[時时点點시](?![間间간半\d])|น\.|ч\.)")
_TIME_PREPOSITION = re.compile(r"(?:\b(?:at|kl|klo|ore|pukul|godz)\.? )$")
_RANGE = re.compile(r"(?: ?[-–—] ?| to )\d\d?(?:[:.]\d\d)?(?![\d:])")
_WORD_END = re.compile(r"[^\s.,;)|]+\.?")
_MAX_PERIOD_WORDS = 3


def _time_after(text: str, language: DateWords) -> time | None:
    """Returns the time at the start of the text that follows a date. Filler words such as "at" may come first."""
    text = _COMPACT.sub(lambda found: f"T{found[1]}:{found[2]}:{found[3] or '00'}", text.removeprefix(":"))
    clock = _CLOCK.search(text)
    if not clock or re.search(r"\d", lead := text[: clock.start()]):
        return None
    period, lead_words = _trailing_period(lead, language)
    if not _only_fillers(lead_words, language):
        return None
    return _parse_time(clock, period, language)[0]


def _time_before(text: str, language: DateWords) -> time | None:
    """Returns the time at the end of the text that precedes a date. Filler words such as "on" may follow it."""
    for clock in _CLOCK.finditer(text):
        lead = text[: clock.start()]
        if re.search(r"\d[ apm.]*(?:[-–—/.]|to) ?$", lead):  # the end of a range, or of another date
            continue
        found, rest = _parse_time(clock, _trailing_period(lead, language)[0], language)
        if found and _only_fillers(words(rest), language):
            return found
    return None


def _only_fillers(between: list[str], language: DateWords) -> bool:
    return all(word in language.fillers for word in between)


def _parse_time(clock: re.Match[str], period: str | None, language: DateWords) -> tuple[time | None, str]:
    """Returns the time, with its zone, that a match of `_CLOCK` stands for, and the text after it.

    The time is None if the digits are ambiguous or invalid. `period` is "am", "pm" or "night" if such a word came
    before them.
    """
    lead, rest = clock.string[: clock.start()], clock.string[clock.end() :]
    if oclock := _OCLOCK.match(rest):
        rest = rest[oclock.end() :]
    if not period and not oclock:
        period, rest = _leading_period(rest, language)
    if not (period or oclock or _is_clearly_a_time(clock, lead, language)):
        return None, rest
    until = None if clock["second"] or lead.endswith("T") else _RANGE.match(rest)
    if until and not period and _leading_period(rest[until.end() :], language)[0]:
        return None, rest  # 3:00-5:00 pm, or 11:00-1:00 pm
    zone = None
    if not until or re.match(r" -\d", rest):  # 10:00-12:00 has no offset
        zone, rest = _leading_zone(rest, language.locale)
    microsecond = int((clock["fraction"] or "").ljust(6, "0")[:6])
    try:
        hour = _hour(int(clock["hour"]), period)
        return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), microsecond, zone), rest
    except ValueError:
        return None, rest


def _is_clearly_a_time(clock: re.Match[str], lead: str, language: DateWords) -> bool:
    """Says whether the digits are a time even though no word such as "pm" or "Uhr" goes with them."""
    if clock["mark"] != ".":
        return clock["mark"] is not None
    # 10.30 may as well be a price.
    is_customary = "." in language.locale.time_formats["short"].pattern
    return bool(is_customary or _TIME_PREPOSITION.search(lead))


def _hour(hour: int, period: str | None) -> int:
    """Converts an hour to the 24-hour clock."""
    if not period or hour > 12:
        return hour
    is_late = period == "pm" or (period == "night" and 6 <= hour < 12)
    return hour % 12 + (12 if is_late else 0)


def _leading_period(text: str, language: DateWords) -> tuple[str | None, str]:
    """Returns the period of the day (such as "pm") that the text starts with, if any, and the text after it."""
    ends = [word.end() for word in _WORD_END.finditer(text)][:_MAX_PERIOD_WORDS]
    for end in reversed(ends):
        key = "".join(words(text[:end]))
        if key == "am" and language.locale.language == "de" and text.endswith(" "):  # "on", before a date
            return None, text[end:]
        if key in language.periods:
            return language.periods[key], text[end:]
    return None, text


def _trailing_period(text: str, language: DateWords) -> tuple[str | None, list[str]]:
    """Returns the period of the day that the text ends with, if any, and the words before it."""
    found = words(text)
    for start in range(max(0, len(found) - _MAX_PERIOD_WORDS), len(found)):
        if period := language.periods.get("".join(found[start:])):
            return period, found[:start]
    return None, found


# Time zones

_OFFSET = re.compile(r" ?\(?(?:(?:GMT|UTC?) ?([-+−])(\d\d?)|([-+−])(\d\d))(?::?([0-5]\d))?(?![\d:]| ?[ap]\.?m\b)")
_ZONE_NAME = re.compile(r" ?[(\[]?((?:[A-Z][a-z]+ ){1,3}Time|[A-Z]{1,4}|[ecmp][sd]t|utc|gmt|z)\b(?![-+−]\d)")
_ZONE_HOURS: dict[str, float] = {
    "Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2,
    "EET": 2, "EEST": 3, "MSK": 3, "WAT": 1, "SAST": 2, "EAT": 3, "PKT": 5, "WIB": 7, "SGT": 8, "HKT": 8, "JST": 9,
    "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "EST": -5,
    "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10, "BRT": -3,
}  # fmt: skip
# These abbreviations are ambiguous. The page's territory, or else its language, decides the offset.
_LOCAL_ZONE_HOURS: dict[str, dict[str, float]] = {
    "CST": {"CN": 8, "TW": 8, "zh": 8, "MX": -6, "en": -6},
    "IST": {"IN": 5.5, "hi": 5.5, "IE": 1, "IL": 2, "he": 2},
    "BST": {"BD": 6, "bn": 6},
    "PST": {"PH": 8, "fil": 8, "PK": 5},
}
_US_ZONES = {"ET": "America/New_York", "CT": "America/Chicago", "MT": "America/Denver", "PT": "America/Los_Angeles"}
_LONG_ZONE_NAMES = {
    "Coordinated Universal Time": "UTC",
    "Greenwich Mean Time": "GMT",
    "British Summer Time": "BST",
    "Central European Time": "CET",
    "Central European Standard Time": "CET",
    "Central European Summer Time": "CEST",
} | {
    f"{region} {season}Time": f"{region[0]}{season[:1]}T"
    for region in ("Eastern", "Central", "Mountain", "Pacific")
    for season in ("", "Standard ", "Daylight ")
}
_MAX_OFFSET = timedelta(hours=14)


def _leading_zone(text: str, locale: Locale) -> tuple[tzinfo | None, str]:
    """Returns the time zone that the text starts with, or None if it is missing or ambiguous, and the text after it."""
    if found := _OFFSET.match(text):
        offset = timedelta(hours=int(found[2] or found[4]), minutes=int(found[5] or 0))
        if offset <= _MAX_OFFSET:
            return timezone(offset if (found[1] or found[3]) == "+" else -offset), text[found.end() :]
    elif (found := _ZONE_NAME.match(text)) and (
        zone := _zone_by_name(_LONG_ZONE_NAMES.get(found[1], found[1].upper()), locale)
    ):
        return zone, text[found.end() :]
    return None, text


def _zone_by_name(name: str, locale: Locale) -> tzinfo | None:
    """Returns the zone for an abbreviation. The locale decides among the meanings of one such as CST."""
    if name in _US_ZONES:
        try:
            return ZoneInfo(_US_ZONES[name])
        except ZoneInfoNotFoundError:  # a system with no time zone data
            return None
    local = _LOCAL_ZONE_HOURS.get(name, {})
    hours = local.get(locale.territory or "", local.get(locale.language, _ZONE_HOURS.get(name)))
    return None if hours is None else timezone(timedelta(hours=hours))
