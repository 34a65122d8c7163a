"""These tests check how numbers and prices are read from text in many languages."""

from decimal import Decimal

import pytest
from babel.numbers import format_currency, format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from scraperd.page.locales import check_language, locale_of
from scraperd.page.numbers import first_number

LANGUAGES = "en en_IN en_ZA de de_CH de_AT fr fr_CH es es_MX pt pt_PT it nl sv fi pl cs ru tr ar_EG fa he hi bn ja zh"


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("Now $1,299.00!", 1299),
        ("1.299,50\xa0€", 1299.5),
        ("1 299", 1299),
        ("CHF 1’299.50", 1299.5),
        ("₹1,23,456.50", 123456.5),
        ("1.234.567", 1234567),
        ("12,5", 12.5),
        ("0,125", 0.125),
        ("1234,567", 1234.567),
        ("4,-", 4),
        ("12.–", 12),
        ("12€50", 12.5),
        ("€12€15", 12),
        ("12€15€", 12),
        ("$19⁹⁹", 19.99),
        ("10-20", 10),
        ("12 50", 12),
        ("4.50 100 g", 4.5),
        ("5'11\"", 5),
        ("4/5 stars", 4),
        ("SKU-123", 123),
        ("Tea - $5", 5),
        ("-$5", -5),
        ("$-5", -5),
        ("-R$ 5,50", -5.5),
        ("CHF-5.50", -5.5),
        ("−4.5 °C", -4.5),
        ("气温-5℃", -5),
        ("-0.0", 0),
        (".5", 0.5),
        ("-.5", -0.5),
        ("$.99", 0.99),
        ("Rs.500", 500),
        ("wait...5", 5),
        ("1½ cups", 1.5),
        ("1 1/2 cups", 1.5),
        ("¾", 0.75),
        ("1e-07", 1e-7),
        ("١٬٢٩٩٫٥", 1299.5),
        ("１，２９９．５円", 1299.5),
        ("5，6", 5),
        ("9007199254740993", 9007199254740993),
        ("1.2.3", None),
        ("04.03.2026", None),
        ("38,40,42", None),
        ("1,234.567,8", None),
        ("9" * 30, None),
        ("1e999", None),
        pytest.param("1," * 100_000, None, id="endless"),
        ("Sold out", None),
        ("", None),
    ],
)
@pytest.mark.parametrize("language", [None, "de"])
def test_an_unambiguous_number_is_read_the_same_in_any_language(text, number, language):
    found = first_number(text, language)
    assert (found, type(found)) == (number, type(number))


@pytest.mark.parametrize(
    ("language", "point", "comma"),
    [(None, 1.299, 1299), ("de", 1299, 1.299), ("fr", 1299, 1.299), ("es-MX", 1.299, 1299), ("de-XX", 1299, 1.299)],
)
def test_the_language_decides_an_ambiguous_value(language, point, comma):
    assert (first_number("1.299", language), first_number("1,299", language)) == (point, comma)


@pytest.mark.parametrize(
    ("tag", "locale"),
    [
        ("en_us", "en_US"),
        (" DE-de ", "de_DE"),
        ("en-UK", "en_GB"),
        ("de,en", "de"),
        ("de-DE-formal", "de_DE"),
        ("zh-TW", "zh_Hant_TW"),
        ("x-default", "en_US"),
        ("{{ lang }}", "en_US"),
        ("../../x", "en_US"),
        ("", "en_US"),
    ],
)
def test_an_unusual_lang_attribute_gives_the_closest_locale(tag, locale):
    assert str(locale_of(tag)) == locale


def test_a_step_must_name_a_known_language():
    for tag in ("de", "pt_br", "zh-Hant-TW", "es-419", "no"):
        check_language(tag)
    for tag in ("zz-top", "zz", "de-XX", "german", "und", ""):
        with pytest.raises(ValueError, match="not a known language"):
            check_language(tag)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.sampled_from(LANGUAGES.split()), st.integers(-(10**11), 10**11), st.integers(0, 3))
def test_numbers_and_prices_are_read_as_babel_writes_them(language, digits, places):
    number = Decimal(digits).scaleb(-places)
    for system in ("latn", "default"):
        assert first_number(format_decimal(number, locale=language, numbering_system=system), language) == float(number)
    for currency in ("USD", "EUR", "CHF"):
        price = format_currency(round(number, 2), currency, locale=language)
        assert first_number(price, language) == first_number(price, None) == float(round(number, 2)), price


@pytest.mark.parametrize(
    ("text", "language", "number"),
    [
        ("1.2k stars", None, 1200),
        ("3M views", None, 3_000_000),
        ("-$2B", None, -2_000_000_000),
        ("£4.1bn", "en-GB", 4_100_000_000),
        ("1.25 Million", None, 1_250_000),
        ("1,2 Mio. Aufrufe", "de", 1_200_000),
        ("2 Billionen", "de", 2 * 10**12),
        ("1,2\xa0k", "fr", 1200),
        ("3 mil millones", "es", 3 * 10**9),
        ("1億2000万円", "ja", 120_000_000),
        ("1.5万", None, 15_000),
        ("£1.2m", None, 1_200_000),
        ("₹1.2 crore", None, 12_000_000),
        ("£12m²", None, 12),
        ("5km", None, 5),
        ("5m", None, 5),
        ("5 K", None, 5),
        ("8MB", None, 8),
        ("2700K", None, 2700),
        ("221B Baker Street", None, 221),
        ("BMW X5M", None, 5),
        ("5 Kč", "cs", 5),
        ("3 millionaires", None, 3),
    ],
)
def test_a_word_for_thousands_or_millions_is_applied_and_a_unit_is_not(text, language, number):
    assert first_number(text, language) == number
