"""Converts between values and the text that people read and type: durations, sizes, times, and untrusted text.

Text from pages and lists must be harmless in a terminal or a log, and passwords must not appear in either.
"""

import math
import re
import time
from functools import lru_cache

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# This also finds a password in a malformed URL: one with wrong or missing slashes, or with other text before it.
_USERINFO = re.compile(r"(^(?:(?i:https?):[/\\]*+|[/\\]*+)|://)([^/?#:@]*+)(:[^/?#]*)?@")
HIDDEN = "***"
# A secret's braces are replaced by private-use characters, so that they are not mistaken for a {COLUMN} placeholder.
BRACE_STAND_INS = str.maketrans("{}", "\U0010ff7b\U0010ff7d")
# Messages and stores take only valid Unicode, so a byte that is not UTF-8 is replaced by a private-use character.
_STAND_INS = {0xDC00 + byte: 0x10FF00 + byte for byte in range(0x80, 0x100)}
_STOOD_FOR = {stand_in: escape for escape, stand_in in _STAND_INS.items()}


def printable(text: str) -> str:
    """Returns the text as one line that is safe in a terminal.

    Tabs and line breaks become spaces, and other control characters are written as escapes.
    """
    return _CONTROLS.sub(lambda found: " " if found[0] in "\t\n\r" else ascii(found[0])[1:-1], text)


def without_password(url: str) -> str:
    """Returns the URL with its password hidden. A user name on its own is usually a token, and is hidden too."""
    if "@" not in url or not (found := _USERINFO.search(url)):
        return url
    start, user, password = found.groups()
    if (not start and (not password or user.lower() == "mailto")) or "?" in url[: found.start()]:
        return url  # a mail address, or a part of a query
    return f"{url[: found.start()]}{start}{f'{user}:' if password else ''}{HIDDEN}@{url[found.end() :]}"


def text_keeping_bytes(data: bytes) -> str:
    """Decodes UTF-8 in such a way that `original_bytes` can restore every byte, valid or not."""
    return data.decode("utf-8-sig", "surrogateescape").translate(_STAND_INS)


def has_invalid_bytes(text: str) -> bool:
    """Returns whether a text from `text_keeping_bytes` was not all UTF-8."""
    return text.translate(_STOOD_FOR) != text


def original_bytes(text: str) -> bytes:
    return text.translate(_STOOD_FOR).encode(errors="surrogateescape")


_SECONDS = {"": 1, "ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("b", 1000), ("ib", 1024), ("", 1024))
}
_AMOUNT = r"(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*"


def parse_duration(value: object) -> float:
    """Returns seconds, from a number or from text such as "500ms" or "1h30m". Raises ValueError."""
    seconds = _amount(value, _SECONDS)
    if seconds is None:
        raise ValueError("expected seconds, or a duration such as 500ms, 2h or 7d")
    return float(seconds)


def parse_size(value: object) -> int:
    """Returns bytes, from a number or from text such as "5MB" or "10MiB". Raises ValueError."""
    size = _amount(value, _BYTES)
    if size is None:
        raise ValueError("expected bytes, or a size such as 500kB, 5MB or 10MiB")
    return round(size)


def _amount(value: object, units: dict[str, float] | dict[str, int]) -> float | None:
    """Adds up the numbers in a text, each multiplied by its unit. Returns None if the text is no such amount."""
    if isinstance(value, str):
        rest, parts = value.strip().lower(), list[tuple[float, str]]()
        while found := re.match(_AMOUNT, rest):
            parts.append((float(found[1]), found[2]))
            rest = rest[found.end() :]
        if rest or not parts or any(unit not in units or (not unit and len(parts) > 1) for _, unit in parts):
            return None
        value = sum(number * units[unit] for number, unit in parts)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        return None
    return value


def format_duration(seconds: float) -> str:
    """Writes a duration in its two largest units, as in "45s" or "20h50m"."""
    if seconds < 10:
        return f"{round(seconds, 1):g}s" if seconds >= 1 or not seconds else f"{seconds * 1000:.0f}ms"
    whole = round(seconds)
    for large, unit, small, subunit in ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s")):
        if whole >= large:
            rest = whole % large // small
            return f"{whole // large}{unit}" + (f"{rest}{subunit}" if rest else "")
    return f"{whole}s"


def format_size(size: float) -> str:
    for unit, base in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= base:
            return f"{round(size / base, 1):g}{unit}"
    return f"{size:.0f}B"


@lru_cache(maxsize=4096)
def format_time(epoch_seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(epoch_seconds))


def format_count(number: int, noun: str) -> str:
    """Writes a number with its noun, as in "1 page" or "1,200 pages"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
