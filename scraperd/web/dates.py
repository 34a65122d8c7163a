"""Reads the dates in headers."""

from calendar import timegm
from email.utils import parsedate_tz


def parse_date(text: str) -> float | None:
    """Seconds since the epoch. A date with no zone is in GMT, whatever this machine's zone."""
    try:
        parts = parsedate_tz(text)
        return None if parts is None else float(timegm(parts[:6]) - (parts[9] or 0))
    except (ValueError, OverflowError, IndexError):
        return None
