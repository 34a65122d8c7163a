"""From a language tag to what CLDR knows of that language."""

import re
from functools import lru_cache

from babel import Locale, UnknownLocaleError

_MAX_TAG_CHARS = 64
_TAG = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|[0-9]{3}))?(?![a-z0-9])", re.IGNORECASE | re.ASCII)
_MISTAKEN_TERRITORIES = {"UK": "GB"}

# They set the direction of the text, or where it may break, and cannot be seen.
INVISIBLE = re.compile("[\xad\u061c\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")


def check_language(tag: str) -> None:
    """Raises ValueError for a language that a step may not name."""
    parts = _TAG.fullmatch(tag)
    locale = _closest(tag) if parts else None
    if not parts or not locale or (parts[3] and _territory(parts[3]) not in Locale("en").territories):
        raise ValueError(f"{tag!r} is not a known language; give a tag such as de, en-GB or pt-BR")


def locale_of(tag: str | None) -> Locale:
    """Makes the best of a page's `lang`, which can be anything."""
    return _closest((tag or "")[:_MAX_TAG_CHARS].strip()) or _US_ENGLISH


@lru_cache(maxsize=256)
def _closest(tag: str) -> Locale | None:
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
    """Where CLDR has no English of the country's own, as for en-BR, the day still comes first."""
    return Locale("en", "001") if territory in Locale("en").territories else _US_ENGLISH


_US_ENGLISH = Locale("en", "US")
