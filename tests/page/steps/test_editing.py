"""Bare selectors, alternatives, the steps that edit values, and --pairs."""

import pytest

from tests.page.reading import read

PAGE = "<article><h1>Pot</h1><s></s><b>€4.50</b><i>tall</i><i></i><i>it's/blue</i></article><main><p>Body</p></main>"


@pytest.mark.parametrize(
    ("spec", "value"),
    [
        ("b", "€4.50"),
        ("article h1", "Pot"),
        ("article:first-child h1", "Pot"),
        ("main p", "Body"),
        ("article > b >> number", 4.5),
        (".sale >> number || b >> number", 4.5),
        ("s || xpath://h1 || b", "Pot"),
        (".a || .b", None),
        (".a || default:none", "none"),
        ('h1:contains(" || ") || b', "€4.50"),
        ("re:x || y || css:h1", "Pot"),
        ("i >> join:, ", "tall, it's/blue"),
        (r"i >> join:\n", "tall\nit's/blue"),
        ("i >> join: >> replace:/'//", "tallits/blue"),
        (".a >> join:,", None),
        (r"b >> replace:/€(\d+)/EUR \1/", "EUR 4.50"),
        (r"i:last-of-type >> replace:/\//\/\//", "it's//blue"),
        ("i:last-of-type >> replace:|/|-|", "it's-blue"),
        ("s >> default:it's gone", "it's gone"),
        ("h1 >> default:none", "Pot"),
        (".a >> number >> default:0", 0),
        (".a >> default:007", "007"),
    ],
)
def test_a_spec_extracts_the_expected_value(spec, value):
    assert read(PAGE, fields={"v": spec}).fields == {"v": value}


def test_a_double_bar_within_jmespath_does_not_split_the_spec():
    fields = {"own": "json:a || main", "ours": "json:a || json:main"}
    assert read('{"main": 2}', "application/json", fields=fields).fields == {"own": 2, "ours": 2}


def test_each_item_takes_its_own_first_alternative():
    body = "<li><u>1</u><b>2</b><li><b>3</b><b>4</b>"
    assert read(body, each="li", fields={"v[]": "u || b"}).items == [{"v": ["1"]}, {"v": ["3", "4"]}]


@pytest.mark.parametrize(
    ("body", "item"),
    [
        ("<table><tr><th>Name<th>Value<tr><td>Origin:<td>Java<tr><td colspan=2>More", {"Origin": "Java"}),
        ("<table><tr><th>A<td>1<th>B<td><tr><th>A<td>2<tr><th>A<td>1", {"A": "1", "B": None, "A 2": "2"}),
        ("<dl><dt>Notes<dd>malt<dd>honey<div><dt>Grade</dt> <dd>A</div></dl>", {"Notes": "malt, honey", "Grade": "A"}),
        ("<table><tr><td>a<td>b<td>c", None),
    ],
)
def test_pairs_gives_one_item_with_a_column_for_each_label(body, item):
    assert read(body, pairs="table, dl").items == ([item] if item else [])
