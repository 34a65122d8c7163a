"""These tests check how dates, times and time zones are read from text in many languages."""

from datetime import date, datetime

import pytest
from babel.dates import format_date, format_datetime, format_interval
from hypothesis import given, settings
from hypothesis import strategies as st

from scraperd.page.dates import first_date
from tests.page.reading import read

LANGUAGES = (
    "en en_GB en_CA en_AU en_IN de fr fr_CA es es_MX pt it nl sv da nb fi pl cs sk hu ro ru uk bg el tr lt lv hr ca "
    "ar fa he hi th vi id ja zh zh_Hant ko"
)
WIDTHS = ("short", "medium", "long", "full")


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-04",
        "2026/3/4",
        "March 4, 2026",
        "MAR. 4TH 2026",
        "the 4th of March, 2026",
        "04-Mar-26",
        "4 Mar '26",
        "4MAR2026",
        "2026 Mar 4",
        "4. März 2026",
        "4 de marzo de 2026",
        "4 марта 2026 г.",
        "2026年3月4日",
        "令和8年3月4日",
        "２０２６年３月４日",
        "2026년 3월 4일",
        "ngày 4 tháng 3 năm 2026",
        "4–6 March 2026",
        "March 4-6, 2026",
        "2026-03-04/2026-03-06",
        "Mar 4 – 6, 2026",
        "March 4th to 6th, 2026",
        "March 4, 5 and 6, 2026",
        "4th - 6th March 2026",
        "4, 5 & 6 March 2026",
        "vom 4. bis 6. März 2026",
        "du 4 au 6 mars 2026",
        "del 4 al 6 de marzo de 2026",
        "04.–06.03.2026",
        "04.03. - 06.04.2026",
        "4 March – 6 April 2026",
        "Wed, March 4 – Mon, April 6, 2026",
        "March 4, 9:00 am - April 6, 2026",
        "4 March – 6 January 2027",
        "Episode 2 - 4 March 2026",
        "Comments: 3 / 4 March 2026, 2 night stay",
        "Tea 12 - 4 March 2026",
        "04.03.2026",
        "2026-03-04-05:00",
        "/news/2026/03/04/tea",
        "Version 1.2.3 came out on\n  March\xa04, 2026, with 12 fixes.",
        "12 March 4, 2026",
        "Issue 1234 March 4, 2026",
        "Posted 4 March 2026, updated 5 March 2026 at 10:30",
        "4 March 2026, 12.50 €",
        "4 March 2026 Duration 10:30",
        "4 March 2026, 3:00-5:00 pm",
    ],
)
@pytest.mark.parametrize("language", [None, "de"])
def test_an_unambiguous_date_is_read_the_same_in_any_language(text, language):
    assert first_date(text, language) == "2026-03-04"


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("Published on 4th March 2026 at 3pm", "15:00:00"),
        ("March 4, 2026 12:05 a.m.", "00:05:00"),
        ("March 4, 2026 | 12 PM EST", "12:00:00-05:00"),
        ("March 4, 2026, 3:00 p.m. Pacific Standard Time", "15:00:00-08:00"),
        ("March 4, 2026 10:30 IST", "10:30:00"),
        ("2026-03-04T10:30:00Z", "10:30:00+00:00"),
        ("2026-03-04T10:30:00.250+05:30", "10:30:00.250000+05:30"),
        ("2026-03-04T10:30-05:00", "10:30:00-05:00"),
        ("2026-03-04 10:30:00-05", "10:30:00-05:00"),
        ("20260304T103000Z", "10:30:00+00:00"),
        ("Wed, 04 Mar 2026 10:30:00 +0100", "10:30:00+01:00"),
        ("Wed, 04 Mar 26 10:30 GMT+1", "10:30:00+01:00"),
        ("Wed Mar  4 10:30:00 UTC 2026", "10:30:00+00:00"),
        ("04/Mar/2026:10:30:00 -0700", "10:30:00-07:00"),
        ("4 March 2026, 10:00-12:00", "10:00:00"),
        ("10:30, 4 March 2026", "10:30:00"),
        ("02:03 - 4 March 2026", "02:03:00"),
        ("4 Mar 2026 10:30:00+5:45", "10:30:00+05:45"),
        ("March 4, 2026 7:05p", "19:05:00"),
        ("March 4, 2026 7:05pmEST", "19:05:00-05:00"),
        ("4 March 2026, 7 o'clock in the evening", "19:00:00"),
        ("4. März 2026, 7 Uhr abends", "19:00:00"),
        ("4 de marzo de 2026 a las 9:05 de la noche", "21:05:00"),
        ("4 मार्च 2026 7:05 अपराह्न", "19:05:00"),
        ("2026年3月4日 中午11:30", "11:30:00"),
        ("1772620200", "10:30:00+00:00"),
        ("1772620200250", "10:30:00.250000+00:00"),
        ("1772620200.5", "10:30:00.500000+00:00"),
        ("/Date(1772620200000+0100)/", "10:30:00+00:00"),
        ("3:15 PM EST on Wed, March 4, 2026", "15:15:00-05:00"),
        ("4. März 2026 um 10.30 Uhr MEZ", "10:30:00+01:00"),
        ("4 mars 2026 à 10h30", "10:30:00"),
        ("2026年3月4日 午後3時5分", "15:05:00"),
    ],
)
def test_a_time_and_its_offset_are_kept(text, time):
    assert first_date(text, None) == f"2026-03-04T{time}"


@pytest.mark.parametrize(
    ("text", "language", "value"),
    [
        ("03/04/2026", None, "2026-03-04"),
        ("03/04/2026", "en-GB", "2026-04-03"),
        ("03/04/2026", "sv", "2026-04-03"),
        ("25/12/2026", "en", "2026-12-25"),
        ("12/25/99", "fr", "1999-12-25"),
        ("4.3.26", "de", "2026-03-04"),
        ("04.03.2026", "en", None),
        ("25.03.2026", "en", "2026-03-25"),
        ("04-03-2026", None, None),
        ("3/4 – 3/6/2026", "en", "2026-03-04"),
        ("12:30 am 4. März 2026", "de", "2026-03-04T12:30:00"),
        ("March 4, 2026 12:30 am", "de", "2026-03-04T00:30:00"),
        ("26/03/04", "ja", "2026-03-04"),
        ("4 listopada 2026", "pl", "2026-11-04"),
        ("4 listopada 2026", "hr", "2026-10-04"),
        ("4 มีนาคม 2569", "th", "2026-03-04"),
        ("4 Mar 2026 10:30 IST", "en-IN", "2026-03-04T10:30:00+05:30"),
    ],
)
def test_the_language_decides_an_ambiguous_value(text, language, value):
    assert first_date(text, language) == value


@pytest.mark.parametrize(
    "text",
    [
        *("", "Soon", "12", "2026", "20260304", "3 days ago", "yesterday", "10:30", "March 2026", "March 4", "3/4"),
        *("4 March, 12 comments", "4 March 10:30", "March 4-12", "31 February 2026", "2026-02-30", "13/13/2026"),
        *("1.2.3", "3.11.12", "v10.11.12", "10.10.10.10", "555-12-3456", "iPhone 15 Pro 2024", "1404/12/13"),
        *(
            "4 listopada 2026",
            "March 2026, 12 comments",
            "Rated 4.5 March 2026",
            "2026030410",
            "0123456789",
            "Call 1772620200",
        ),
    ],
)
def test_no_part_of_a_date_is_made_up(text):
    assert first_date(text, "en") is None


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.sampled_from(LANGUAGES.split()), st.sampled_from(WIDTHS), st.dates(date(1970, 1, 1), date(2040, 1, 1)))
def test_dates_are_read_as_babel_writes_them(language, width, day):
    if language == "th" and width == "short":  # Thai sites count two digits in the Buddhist era
        day = day.replace(year=2024)
    assert first_date(format_date(day, width, language), language) == day.isoformat()


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(LANGUAGES.split()), st.datetimes(datetime(2000, 1, 1), datetime(2040, 1, 1)))
def test_times_are_read_as_babel_writes_them(language, moment):
    moment = moment.replace(microsecond=0)
    assert first_date(format_datetime(moment, "medium", locale=language), language) == moment.isoformat()


@pytest.mark.parametrize("language", sorted(set(LANGUAGES.split()) - {"en_CA", "vi"}))
def test_a_range_as_babel_writes_it_gives_its_first_day_or_nothing(language):
    """In Canadian ranges Babel puts the day first, and Vietnamese weekdays are numbers, so those two are left out."""
    for end in (date(2026, 3, 16), date(2026, 4, 6)):
        for skeleton in ("yMMMd", "yMMMEd", "yMd"):
            text = format_interval(date(2026, 3, 4), end, skeleton, locale=language)
            assert first_date(text, language) in ("2026-03-04", None), text


@pytest.mark.parametrize(
    ("body", "step", "value"),
    [
        ("<p><b>Posted</b><b>March 4, 2026</b><b>7:05 PM</b>", "date", "2026-03-04T19:05:00"),
        ("<p><s>March 1, 2026</s> March 4, 2026", "date", "2026-03-04"),
        ("<html lang=en-US><p>03.04.2026", "date:en-US", "2026-03-04"),
        ("<meta property=og:locale content=en_GB><p>04/03/2026", "date", "2026-03-04"),
        ("<p>By Ann, <time datetime=2026-03-04>Wednesday</time>", "date", "2026-03-04"),
        ("<p><a title='1 May 2020'>Ann</a> <i title='4 March 2026'>3 days ago</i>", "date", "2026-03-04"),
        ("<p>[1772620200]", "json:[0] >> date", "2026-03-04T10:30:00+00:00"),
    ],
)
def test_the_date_step_uses_the_markup_and_the_language(body, step, value):
    assert read(body, fields={"d": f"css:p >> {step}"}).fields == {"d": value}
