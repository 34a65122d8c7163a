"""Durations, sizes and times as people write and read them."""

import math
import re
import time
from functools import lru_cache

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("b", 1000), ("ib", 1024), ("", 1024))
}
_AMOUNT = r"(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*"


def parse_duration(value: object) -> float:
    """Seconds, from a number or from text such as "500ms" or "1h30m"."""
    seconds = _amount(value, _SECONDS)
    if seconds is None:
        raise ValueError("expected seconds, or a duration such as 500ms, 2h or 7d")
    return float(seconds)


def parse_size(value: object) -> int:
    """Bytes, from a number or from text such as "5MB" or "10MiB"."""
    size = _amount(value, _BYTES)
    if size is None:
        raise ValueError("expected bytes, or a size such as 500kB, 5MB or 10MiB")
    return round(size)


def _amount(value: object, units: dict[str, float] | dict[str, int]) -> float | None:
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


def show_duration(seconds: float) -> str:
    """The two largest units, as in "45s" or "20h50m"."""
    if seconds < 10:
        return f"{round(seconds, 1):g}s" if seconds >= 1 or not seconds else f"{seconds * 1000:.0f}ms"
    whole = round(seconds)
    for large, unit, small, subunit in ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s")):
        if whole >= large:
            rest = whole % large // small
            return f"{whole // large}{unit}" + (f"{rest}{subunit}" if rest else "")
    return f"{whole}s"


def show_size(size: float) -> str:
    for unit, base in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= base:
            return f"{round(size / base, 1):g}{unit}"
    return f"{size:.0f}B"


@lru_cache(maxsize=4096)
def show_time(epoch_seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(epoch_seconds))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
