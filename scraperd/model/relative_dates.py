"""Dates that a page gives relative to the present, such as "3 days ago", and how they are compared between runs.

The value of such a date depends on when the page was fetched: "2 weeks ago" gives another day each night. So a result
records which of its values were relative, and a comparison ignores what the passing of time alone explains.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

_DAY = 86_400
_SLACK_SECONDS = 300  # a page may have been cached, and values are cut to the minute


class RelativeDate(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """A date that a page gave relative to the time of its fetch, such as "3 days ago". All values are in seconds."""

    offset: int  # from the fetch to the date; it is negative for the past
    precision: int  # the length of the phrase's unit
    fetched_at: int


RelativeDates = dict[str, dict[str, RelativeDate]]  # by the field's name, and then by the value that it got


class FetchTime(msgspec.Struct):
    """The time at which a page was fetched, with the relative dates that have been resolved against that time."""

    now: float
    dates: RelativeDates = {}

    def add(self, field: str, value: str, date: RelativeDate) -> None:
        """Records a relative date. If two phrases give the same value, the less precise one is kept.

        An example is "7 days ago" and "1 week ago".
        """
        known = self.dates.setdefault(field, {})
        if value not in known or known[value].precision < date.precision:
            known[value] = date


def relative_dates_in(values: Mapping[str, Any], dates: RelativeDates) -> RelativeDates:
    """Returns those of a page's relative dates that one of its items has."""
    found = {
        name: {each: known[each] for each in _members(values.get(name)) if isinstance(each, str) and each in known}
        for name, known in dates.items()
    }
    return {name: known for name, known in found.items() if known}


def _members(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def without_drift(was: Any, now: Any, old_dates: RelativeDates, new_dates: RelativeDates, field: str = "") -> Any:
    """Returns the JSON value `now`, with the old value from `was` for each relative date that has not changed.

    "2 weeks ago" resolves to another day in each run, and that alone must not be reported as a change.
    """
    if not (old_dates or new_dates):
        return now
    if isinstance(was, dict) and isinstance(now, dict):
        return {name: without_drift(was.get(name), each, old_dates, new_dates, name) for name, each in now.items()}
    if isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        return [without_drift(old, new, old_dates, new_dates, field) for old, new in zip(was, now, strict=True)]
    if not (isinstance(was, str) and isinstance(now, str)):
        return now
    is_same = _may_be_same(was, now, old_dates.get(field, {}).get(was), new_dates.get(field, {}).get(now))
    return was if is_same else now


def _may_be_same(was: str, now: str, old: RelativeDate | None, new: RelativeDate | None) -> bool:
    """Says whether two values, of which one or both were relative, can stand for the same moment."""
    if old and new:
        if old.precision == new.precision == _DAY and was[10:] and now[10:] and was[10:] != now[10:]:
            return False  # "today at 9:00" has become "today at 11:00"
        if old.precision == new.precision and (units := round((new.offset - old.offset) / new.precision)) >= 0:
            return units == 0  # the page says the same as before, or the date has become more recent
        apart = (new.fetched_at + new.offset) - (old.fetched_at + old.offset)
        return abs(apart) <= max(old.precision, new.precision) + _SLACK_SECONDS
    if not (relative := old or new):
        return False
    try:  # Sites write the date out once it is old enough, and in their own time zone.
        written = datetime.fromisoformat(now if old else was).replace(tzinfo=UTC)
    except ValueError:
        return False
    return abs(written.timestamp() - relative.fetched_at - relative.offset) <= relative.precision + 2 * _DAY
