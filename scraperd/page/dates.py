"""This module finds the first date in a text, with its time and time zone, and returns it in ISO 8601.

`first_date` is the entry point. The sections below read the calendar date, a range of dates, a Unix time and the time
of day. Each language's month names and order of day and month come from `locales.py`.
"3 days ago" is left to `relative_dates.py`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from scraperd.page.locales import INVISIBLE, DateWords, LanguageSource, date_words, foreign_months, locale_of, words
from scraperd.page.text.figures import BOUNDARY
from scraperd.page.time_zones import leading_zone

# Calendar dates

_NEARBY = 80  # how far from a date its time may reach, in characters
_YEARS = range(1000, 2400)
_FIRST_NUMERIC_YEAR = 1600  # a date such as 1404/12/13 belongs to another calendar
_LAST_SHORT_YEAR = 68  # POSIX's rule: 68 is 2068, and 69 is 1969
_BUDDHIST_ERA = 543
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "民國": 1911, "民国": 1911}  # the year before each era

_SPACES = re.compile(r"\s{2,}|[^\S ]")
_SEPARATOR = r" ?[-/] ?|\. ?"
_ORDINAL = r"(?:st|nd|rd|th|ST|ND|RD|TH)?"
_DAY = r"(?<!\d[.,:])(?P<day>\d\d?)"
_UNTIL = (
    r"(?:[-\u2010-\u2015−~～〜&]|(?<=\d)/(?=\d)|\b(?:to|through|thru|till?|until|and|bis(?: zum)?|und|au|et|al?|y"
    r"|e|ao|até|tot(?: en met)?|t/m|en|do|i|og|och|по|до|и|έως|تا)\b)"
)
_MORE_DAYS = rf"(?:(?:{_ORDINAL}, \d\d?){{0,5}}{_ORDINAL}\.?,? ?{_UNTIL} ?\d\d?)?"  # March 4 - 6, 2026
# Two digits after a month are more often a count, as in "4 March, 12 comments".
_SHORT_YEAR = r"(?<=['’/-])\d\d|(?<= )\d\d(?=\.?$|,? (?:at )?\d\d?:\d\d)"
_YEAR = rf"(?P<year>\d{{4}}|{_SHORT_YEAR})" + r"(?!\d|:\d\d(?!:\d\d:)|[.,]\d{3}\b)"
_MONTH_NAME = r"(?P<name>[\W_]{0,3}[^\W\d]\D{1,28})"
_UNIX_CLOCK = r"(?P<clock> \d\d:\d\d:\d\d(?: [A-Z]{3,4}| [-+]\d{4})?)"  # Wed Mar 4 10:30:00 UTC 2026
_DATE_ZONE = re.compile(r"-\d\d:\d\d(?![\d:])")
_LAST_WORD = re.compile(r"[^\s\d(\[|:,/-]+[ /-]?(?:the )?$")


@dataclass(frozen=True, slots=True)
class _DateMatch:
    """A date that was found, with the text on either side of it, where its time of day may be."""

    day: date
    written: str
    before: str
    after: str


def first_date(text: str, language_tag: str | None, *, is_users_language: bool = False) -> str | None:
    """Returns the first date in the text that has a day, a month and a year, or None if there is none.

    The language decides ambiguous cases, such as 3/4/2026. A time of day beside the date is included, and a range gives
    its first day.
    """
    text = _normalize(text)
    source: LanguageSource = "user" if is_users_language else "page" if language_tag else "default"
    language = date_words(locale_of(language_tag), source)
    if not (found := _find_date(text, language)):
        return _unix_time(text)
    if start := _range_start(found, language):
        return start.isoformat()
    clock = _time_after(found.after, language) or _time_before(found.before, language)
    return (datetime.combine(found.day, clock) if clock else found.day).isoformat()


def _normalize(text: str) -> str:
    return _SPACES.sub(" ", INVISIBLE.sub("", text).replace(BOUNDARY, " ")).strip()


def _find_date(text: str, language: DateWords) -> _DateMatch | None:
    for start in _CANDIDATE.finditer(text):
        for pattern, read in _COMPILED_FORMATS:
            if (match := pattern.match(text, start.start())) and (found := read(match, language)):
                return found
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
        return _DateMatch(date(year, month, day), match[0], _before(match), _after(match))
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
        if (day_first := _is_day_first(int(first), int(second), mark, language)) is None:
            return None
        orders = [(third, second, first), (third, first, second)][:: 1 if day_first else -1]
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
            # XML Schema may put a zone right after a date, and that is no time.
            return replace(found, after="") if mark == "-" and _DATE_ZONE.match(after) else found
    return None


def _is_day_first(first: int, second: int, mark: str, language: DateWords) -> bool | None:
    """Says whether a date in figures starts with its day, or returns None if that is ambiguous.

    Countries that put the month first write dates with slashes. Many pages of other countries declare US English or no
    language. So on such a page, the language does not decide a date with other separators, unless the user named the
    language.
    """
    if language.day_first or language.year_first or language.source == "user" or mark == "/":
        return language.day_first
    if first == second or max(first, second) > 12:
        return second <= 12
    if mark == ".":
        return True if language.source == "default" else None
    return None if language.source == "default" else False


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
    return _DateMatch(found.day, name[0] + match[0], before[: name.start()], match["clock"] or found.after)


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
    (rf"{_DAY}{_MORE_DAYS}{_ORDINAL}{_UNIX_CLOCK}?(?: ?, ?|\.? |[-/])['’]?{_YEAR}", _parse_month_first),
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


# Ranges of dates

_LONGEST_RANGE = timedelta(days=330)  # a longer one would name both its years
_DIGIT = re.compile(r"\d")
_UNTIL_PATTERN = re.compile(_UNTIL, re.IGNORECASE)
_LAST_CLOCK = re.compile(r"(?:,| at| @)? \d\d?(?::\d\d)?(?: ?[ap]\.?m\.?|(?<=:\d\d))$", re.IGNORECASE)
_NUMERIC_START = re.compile(r"(?<![\d./:-])\d\d?(?P<mark>[./]) ?\d\d?(?=\.?$)")
_NAMED_START = re.compile(rf"(?<![\d.,:])\d\d?(?:{_MONTH_NAME}| t\w+g \d\d?)$|[^\W\d]+\.? ?\d\d?{_ORDINAL}$")
_DAY_START = re.compile(rf"(?<![\d#$€£/:.,-])(?P<day>\d\d?)(?:{_ORDINAL}|er|º)\.?(?:, \d\d?{_ORDINAL}\.?){{0,5}}$")
_NUMBERED_THING = re.compile(
    r"\b(?:no|nr|n°|issue|vol|volume|ep|episode|part|chapter|day|week|round|game|season|session|room|page|version|v"
    r"|update|release|level|comments?|views|likes|replies|folge|ausgabe|teil)\W{0,2}$",
    re.IGNORECASE,
)


def _range_start(end: _DateMatch, language: DateWords) -> date | None:
    """Returns the first day of a range that ends with this date and shares its year, or None if there is no range."""
    for until in _UNTIL_PATTERN.finditer(end.before):
        if not _only_fillers(words(end.before[until.end() :]), language) or _DIGIT.search(end.before, until.end()):
            continue
        text = _LAST_CLOCK.sub("", end.before[: until.start()].rstrip(" ,"))
        if numeric := _NUMERIC_START.search(text):
            start = f"{numeric[0]}{numeric['mark']}" if numeric["mark"] in end.written else ""
        else:
            start = f"{named[0]} " if (named := _NAMED_START.search(text)) else ""
        for year in (end.day.year, end.day.year - 1) if start else ():
            found = _find_date(f"{start}{year}", language)
            if found and timedelta(0) <= end.day - found.day < _LONGEST_RANGE:
                return found.day
        day = _DAY_START.search(text) if end.written[0].isdecimal() else None
        if day and 0 < int(day["day"]) < end.day.day and not _NUMBERED_THING.search(text[: day.start()]):
            return end.day.replace(day=int(day["day"]))
    return None


# Unix times

_UNIX_TIME = re.compile(  # ASP.NET writes /Date(1772620200000+0100)/
    r"(?:/Date\()?(?P<seconds>\d{9,10})\.?(?P<fraction>(?:\d{3}){1,3}|(?<=\.)\d+)?(?:(?:[-+]\d{4})?\)/)?"
)
_COMPACT_DATE = re.compile(r"20[0-4]\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[01]\d|2[0-3])(?:[0-5]\d)?")
_YEAR_2100 = 4_102_444_800


def _unix_time(text: str) -> str | None:
    """Reads a text that is only a count of seconds, milliseconds, microseconds or nanoseconds since 1970.

    Figures that may as well be a date and an hour, such as 2026030410, give None.
    """
    found = _UNIX_TIME.fullmatch(text)
    if not found or _COMPACT_DATE.fullmatch(text) or text.startswith("0") or int(found["seconds"]) >= _YEAR_2100:
        return None
    microsecond = int((found["fraction"] or "").ljust(6, "0")[:6])
    return datetime.fromtimestamp(int(found["seconds"]), UTC).replace(microsecond=microsecond).isoformat()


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
_PERIOD_LETTER = re.compile(r"([ap])(?:m(?=[A-Z]{2})|\b(?!\.? ?m\b))|([AP])M(?=[A-Z]{2})")  # 8:15p, 8:15pmEST
_OCLOCK = re.compile(r" ?(?:(?:Uhr|uur|hrs?|hs|o['’]clock|बजे)\b\.?|h\b(?! ago)|[時时点點시](?![間间간半\d])|น\.|ч\.)")
_TIME_PREPOSITION = re.compile(r"(?:\b(?:at|kl|klo|ore|pukul|godz)\.? )$")
_RANGE = re.compile(r"(?: ?[-–—] ?| to )\d\d?(?:[:.]\d\d)?(?![\d:])")
_WORD_END = re.compile(r"[^\s.,;)|]+\.?")
_MAX_PERIOD_WORDS = 4


def first_time(text: str, language_tag: str | None) -> time | None:
    """Returns the first time of day in a text that has no date in figures, such as "yesterday at 5 pm"."""
    language = date_words(locale_of(language_tag), "page")
    for clock in _CLOCK.finditer(text := _normalize(text)):
        if found := _parse_time(clock, _trailing_period(text[: clock.start()], language)[0], language)[0]:
            return found
    return None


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

    The time is None if the digits are ambiguous or invalid. `period` is the period of the day, such as "pm", if a
    word for one came before them.
    """
    lead, rest = clock.string[: clock.start()], clock.string[clock.end() :]
    if oclock := _OCLOCK.match(rest):
        rest = rest[oclock.end() :]
    if not period:
        period, rest = _leading_period(rest, language)
    if not (period or oclock or _is_clearly_a_time(clock, lead, language)):
        return None, rest
    until = None if clock["second"] or lead.endswith("T") else _RANGE.match(rest)
    if until and not period and _leading_period(rest[until.end() :], language)[0]:
        return None, rest  # 3:00-5:00 pm, or 11:00-1:00 pm
    zone = None
    if not until or re.match(r" -\d", rest):  # 10:00-12:00 has no offset
        zone, rest = leading_zone(rest, language.locale)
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
    is_late = {"am": False, "noon": not 10 <= hour < 12, "pm": True, "night": 6 <= hour < 12}[period]
    return hour % 12 + (12 if is_late else 0)


def _leading_period(text: str, language: DateWords) -> tuple[str | None, str]:
    """Returns the period of the day (such as "pm") that the text starts with, if any, and the text after it."""
    if letter := _PERIOD_LETTER.match(text):
        return f"{(letter[1] or letter[2]).lower()}m", text[letter.end() :]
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
