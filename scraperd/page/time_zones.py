"""This module reads the time zone that follows a time of day: an offset, an abbreviation or a name."""

import re
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from babel import Locale

_OFFSET = re.compile(
    r" ?\(?(?:(?:GMT|UTC?) ?([-+−])(\d\d?)|([-+−])(\d\d|\d(?=:\d\d)))(?::?([0-5]\d))?(?![\d:]| ?[ap]\.?m\b)"
)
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


def leading_zone(text: str, locale: Locale) -> tuple[tzinfo | None, str]:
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
