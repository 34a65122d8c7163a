"""These tests check how numbers and prices are read from text in many languages."""

from decimal import Decimal

import pytest
from babel.numbers import format_compact_decimal, format_currency, format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from scraperd.page.locales import check_language, locale_of
from scraperd.page.numbers import first_number
from tests.page.reading import read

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
        ("$7. 95", 7.95),
        ("119, 95 €", 119.95),
        ("7 ,95 zł", 7.95),
        ("$7. 95 each", 7.95),
        ("It is $7. 95 people bought it.", None),
        ("Sizes 38, 40", 38),
        ("€10, 20, 30", 10),
        ("3.150,-", 3150),
        ("3,150.–", 3150),
        ("3.150:- kr", 3150),
        ("–,49 €", 0.49),
        ("Fr. -.95", 0.95),
        ("Rp12.500", 12500),
        ("Rp. 12.500", 12500),
        ("CLP $12.500", 12500),
        ("250.000đ", 250000),
        ("₩9,900", 9900),
        ("4.990 Ft", 4990),
        ("$1,299", 1299),
        ("1.299 €", 1299),
        ("7⁹⁵ Kč", 7.95),
        ("1.299⁹⁵ €", 1299.95),
        ("3/4 tsp", 0.75),
        ("1/2 Zwiebel", 0.5),
        ('5/16" bolt', 0.3125),
        ("1/10 oz", 0.1),
        ("1⁄5", 0.2),
        ("3-1/4 in", 3.25),
        ("1 and 1/2 cups", 1.5),
        ("3/4", None),
        ("3/4 stars", 3),
        ("Page 1/3", 1),
        ("7/10", 7),
        ("($310.25)", -310.25),
        ("Balance: (310,25 €)", -310.25),
        ("$ (1,310)", -1310),
        ("(1,310.25)", -1310.25),
        ("($1.5M)", -1_500_000),
        ("(2.5)%", -2.5),
        ("(310.25)", None),
        ("310.25-", None),
        ("(310)", 310),
        ("(4.5)", 4.5),
        ("Large ($4.50)", 4.5),
        ("6.5 × 10⁴", 65000),
        ("5x10^-2", 0.05),
        ("10⁶", 10**6),
        ("2^8", 256),
        ("2⁸", None),
        ("3 x 10 bags", 3),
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
        ("$3.1 B", None, 3_100_000_000),
        ("USD 40 K", None, 40_000),
        ("$1,200M", None, 1_200_000_000),
        ("$1.2T", None, 1_200_000_000_000),
        ("3,1 M€", None, 3_100_000),
        ("3.1 M followers", None, 3_100_000),
        ("1,2 Mio.", None, 1_200_000),
        ("¥1.234 billion", None, 1_234_000_000),
        ("$24 K-Cups", None, 24),
        ("3.1 M", None, None),
        ("14K white gold ring", None, None),
        ("Gold 24k", None, None),
        ("4K TVs", None, None),
        ("3M Scotch tape", None, None),
        ("10K", None, 10_000),
        ("10K reviews", None, 10_000),
        ("37K teapots", None, 37_000),
        ("5200 M", "es", 5_200_000_000),
        ("2700 K", "es", 2700),
        ("3万5千円", None, 35_000),
        ("3千5百万円", "ja", 35_000_000),
        ("1億2千万", "ja", 120_000_000),
        ("1万2000円", "ja", 12_000),
        ("1兆2000億円", "ja", 1_200_000_000_000),
        ("1.5万亿", "zh", 1_500_000_000_000),
        ("3만 5천원", "ko", 35_000),
        ("3万 5万", "zh", 30_000),
        ("3万5", "zh", None),
        ("5千克", "zh", 5),
    ],
)
def test_a_word_for_thousands_or_millions_is_applied_and_a_unit_is_not(text, language, number):
    assert first_number(text, language) == number


@pytest.mark.parametrize("language", sorted({*LANGUAGES.split(), "ko"} - {"en_IN", "fi"}))  # 3L and 3 t. are units too
def test_compact_numbers_are_read_as_babel_writes_them(language):
    for number in (3400 * 10**power for power in range(7)):
        for width in ("short", "long"):
            text = format_compact_decimal(number, format_type=width, locale=language, fraction_digits=2)
            assert first_number(text, language) in (number, None), text


@pytest.mark.parametrize(
    ("markup", "number"),
    [
        ("<del>19</del><ins>15</ins> €", 15),
        ("<span class=price--compare>$19</span><span class=price>$15</span>", 15),
        ("<span class=bold-price>$15</span> <span>2 left</span>", 15),
        ("<span class=sold-price>$15</span> <span>2 bids</span>", 15),
        ("<b>15</b><s>19</s>", 15),
        ("<strike>$19</strike> <i>-21%</i> <b>$15</b>", 15),
        ("<span style='text-decoration: line-through'>$19</span> $15", 15),
        ("<span class='price price--old'>$19</span><span class=price>$15</span>", 15),
        ("<del>$19</del> <span>Original price was: $19.</span><ins>$15</ins>", 15),
        ("Was <s>$19</s>", 19),
        ("<s>$19</s> Sold out", None),
        ("$<b>7</b><small class=price-cents>95</small>", 7.95),
        ("<div>1.299</div> <div class=decimals>95</div> €", 1299.95),
        ("<b>7<i>,</i></b> <b class=fraction>95</b>", 7.95),
        ("<b>$7.</b>\n<b>95</b>", 7.95),
        ("7 <sup>95</sup> lei", 7.95),
        ("<sup>$</sup>12<sup>99</sup>", 12.99),
        ("$12.<sup>99</sup>", 12.99),
        ("$<b>7</b><b>95</b>", None),
        ("<b>$7</b> <b>95</b>", None),
        ("<b>4.5</b><b>310 reviews</b>", 4.5),
        ("<b>4</b> <b>310 reviews</b>", 4),
        ("<p>4</p><p>310 reviews</p>", 4),
        ("<b>4</b>&nbsp;<b>310</b> €", 4310),
        ("<b>4</b>,<b>310</b>", 4310),
        ("4<!-- -->3<wbr>1<mark>0</mark>", 4310),
        ("1,234<sup>5</sup>", 1234),
        ("1.5 × 10<sup>−2</sup>", 0.015),
        ("1<sup>1</sup>/<sub>2</sub>", 1.5),
        ("<span style='display:none'>0007</span>7.5", 7.5),
        ("<span hidden>3</span>", 3),
    ],
)
def test_a_number_is_the_one_that_a_person_sees_in_an_element_or_a_cell(markup, number):
    page = f"<table><tr><td>{markup}</table>"
    assert read(page, fields={"n": "css:td >> number"}).fields == {"n": number}
    assert read(page, table="table", fields={"n": 'json:"1" >> number'}).items[0]["n"] == number


def test_a_struck_out_price_is_read_if_it_is_selected_and_stays_apart_in_text():
    fields = {"old": "css:del >> number", "line": "css:p", "text": "css:p >> text", "area": "css:b >> number"}
    found = read("<p><del>19</del><ins>15</ins> for 10<sup>3</sup></p><b>m<sup>2</sup>: 45</b>", fields=fields).fields
    assert found == {"old": 19, "line": "19 15 for 10³", "text": "19 15 for 10³", "area": 45}
