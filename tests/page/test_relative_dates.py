"""These tests check how dates such as "3 days ago" are read, and that the passing of time is no change."""

from datetime import UTC, datetime, timedelta

import pytest
from babel.dates import format_timedelta

from scraperd.model.relative_dates import without_drift
from scraperd.page.relative_dates import relative_date
from tests.page.test_dates import LANGUAGES

NOW = datetime(2026, 3, 31, 10, 30, 20, tzinfo=UTC).timestamp()


def value(text, language=None):
    found = relative_date(text, language, NOW)
    return found and found[0]


@pytest.mark.parametrize(
    ("text", "language", "date"),
    [
        ("Posted 3 days ago by Ann, 4.5 stars", None, "2026-03-28"),
        ("2w ago", None, "2026-03-17"),
        ("a month ago", None, "2026-02-28"),
        ("last year", None, "2025-03-31"),
        ("USA Today · 5 mins ago", None, "2026-03-31T10:25:00+00:00"),
        ("1 day and 3 hours ago", None, "2026-03-30T07:30:00+00:00"),
        ("just now", None, "2026-03-31T10:30:00+00:00"),
        ("Ends in two days", None, "2026-04-02"),
        ("Yesterday at 5:10 PM", None, "2026-03-30T17:10:00"),
        ("vorgestern", "de", "2026-03-29"),
        ("vor einer Woche", None, "2026-03-24"),
        ("il y a 3 jours", "en", "2026-03-28"),
        ("3日前", "ja", "2026-03-28"),
        *((text, None, None) for text in ("30+ days ago", "2-3 days ago", "1.5 years ago", "a few days ago")),
        *((text, None, None) for text in ("USA Today", "Today's teas", "3 days", "9999 years ago", "Buy now")),
        ("कल", "hi", None),
    ],
)
def test_a_relative_date_is_read_against_the_time_of_the_fetch(text, language, date):
    assert value(text, language) == date


@pytest.mark.parametrize("language", LANGUAGES.split())
def test_relative_dates_are_read_as_babel_writes_them(language):
    for days in (-1, -2, -5, 3):
        text = format_timedelta(timedelta(days=days), "day", threshold=7, add_direction=True, locale=language)
        assert value(text, language) == (datetime(2026, 3, 31) + timedelta(days)).date().isoformat(), text


@pytest.mark.parametrize(
    ("before", "after", "is_change"),
    [
        ("3 hours ago", "3 hours ago", False),
        ("3 hours ago", "1 day ago", False),
        ("2 weeks ago", "2 weeks ago", False),
        ("13 days ago", "2 weeks ago", False),
        ("1 month ago", "2 months ago", False),
        ("today at 9:00", "yesterday at 9:00", False),
        ("2 weeks ago", "2026-03-12", False),
        ("3 days ago", "2 days ago", True),
        ("3 days ago", "1 hour ago", True),
        ("3 days ago", "3 weeks ago", True),
        ("today at 9:00", "today at 11:00", True),
        ("3 days ago", "2026-01-01", True),
    ],
)
def test_a_relative_date_that_moved_only_because_a_day_passed_is_no_change(before, after, is_change):
    was, old = relative_date(before, None, NOW)
    now, new = relative_date(after, None, NOW + 86_400) or (after, None)
    compared = without_drift({"d": [was]}, {"d": [now]}, {"d": {was: old}}, {"d": {now: new}} if new else {})
    assert (compared != {"d": [was]}) == is_change
