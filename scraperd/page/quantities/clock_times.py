"""The time of day that stands beside a date."""

import re
from datetime import time

from scraperd.page.quantities.date_words import DateWords, words
from scraperd.page.quantities.time_zones import leading_zone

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
_SAYS_TIME = re.compile(r"(?:\b(?:at|kl|klo|ore|pukul|godz)\.? )$")
_RANGE = re.compile(r"(?: ?[-–—] ?| to )\d\d?(?:[:.]\d\d)?(?![\d:])")
_WORD_END = re.compile(r"[^\s.,;)|]+\.?")
_MAX_PERIOD_WORDS = 3


def time_after(text: str, language: DateWords) -> time | None:
    """The time that `text` starts with, after such words as "at"."""
    text = _COMPACT.sub(lambda found: f"T{found[1]}:{found[2]}:{found[3] or '00'}", text.removeprefix(":"))
    clock = _CLOCK.search(text)
    if not clock or re.search(r"\d", lead := text[: clock.start()]):
        return None
    period, lead_words = _trailing_period(lead, language)
    if not _says_nothing(lead_words, language):
        return None
    return _read(clock, period, language)[0]


def time_before(text: str, language: DateWords) -> time | None:
    """The time that `text` ends with, but for such words as "on"."""
    for clock in _CLOCK.finditer(text):
        lead = text[: clock.start()]
        if re.search(r"\d[ apm.]*(?:[-–—/.]|to) ?$", lead):  # the end of a range, or of another date
            continue
        found, rest = _read(clock, _trailing_period(lead, language)[0], language)
        if found and _says_nothing(words(rest), language):
            return found
    return None


def _says_nothing(between: list[str], language: DateWords) -> bool:
    return all(word in language.fillers for word in between)


def _read(clock: re.Match[str], period: str | None, language: DateWords) -> tuple[time | None, str]:
    """The time, and the text after it."""
    lead, rest = clock.string[: clock.start()], clock.string[clock.end() :]
    if oclock := _OCLOCK.match(rest):
        rest = rest[oclock.end() :]
    if not period and not oclock:
        period, rest = _leading_period(rest, language)
    if not (period or oclock or _is_plainly_a_time(clock, lead, language)):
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


def _is_plainly_a_time(clock: re.Match[str], lead: str, language: DateWords) -> bool:
    if clock["mark"] != ".":
        return clock["mark"] is not None
    # 10.30 may as well be a price.
    is_custom = "." in language.locale.time_formats["short"].pattern
    return bool(is_custom or _SAYS_TIME.search(lead))


def _hour(hour: int, period: str | None) -> int:
    if not period or hour > 12:
        return hour
    is_late = period == "pm" or (period == "night" and 6 <= hour < 12)
    return hour % 12 + (12 if is_late else 0)


def _leading_period(text: str, language: DateWords) -> tuple[str | None, str]:
    ends = [word.end() for word in _WORD_END.finditer(text)][:_MAX_PERIOD_WORDS]
    for end in reversed(ends):
        key = "".join(words(text[:end]))
        if key == "am" and language.locale.language == "de" and text.endswith(" "):  # "on", before a date
            return None, text[end:]
        if key in language.periods:
            return language.periods[key], text[end:]
    return None, text


def _trailing_period(text: str, language: DateWords) -> tuple[str | None, list[str]]:
    """The period of the day that `text` ends with, and the words before it."""
    found = words(text)
    for start in range(max(0, len(found) - _MAX_PERIOD_WORDS), len(found)):
        if period := language.periods.get("".join(found[start:])):
            return period, found[:start]
    return None, found
