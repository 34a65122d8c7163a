"""Tests that a field which is learned from an example gives the right value on other pages, or none."""

import json

import pytest

from tests.page.learn.learning import TEAS, column, learned, page, rows, suggestion


@pytest.mark.parametrize(
    "fact",
    [
        "<tr><th>{}<td>{}",
        "<tr><td>{}<td><a href=#>{}</a>",
        "<tr><td><dl><dt>{}<dd>{}</dl>",
        "<tr><td><li><b>{}:</b> {}</li>",
        "<tr><td><p>{}: {}</p>",
        "<tr><td><div><span class=label>{}</span><span class=value>{}</span></div>",
    ],
)
def test_a_value_is_found_by_its_label(fact):
    sheets = [
        {"Weight": "250 g", "Origin": "Assam"},
        {"Origin": "Java", "Net Weight": "80 g", "Weight": "100 g"},
        {"Tin": "30 g", "Origin": "Kenya"},
    ]
    pages = [page("<table>" + "".join(fact.format(*each) for each in sheet.items())) for sheet in sheets]
    options = learned(*pages, examples={"v": ["250 g"]})
    assert [column(each, options, "v")[0] for each in pages] == ["250 g", "100 g", None]


@pytest.mark.parametrize(
    ("markup", "first", "example", "second", "value"),
    [
        ("<p class=cost>{} €</p>", "4,50", "4.50", "1.204,00", 1204),
        ("<p class=cost>${}</p>", "1,200", "1200", "7", 7),
        ("<p class=cost>${}</p>", "12<sup>99</sup>", "12.99", "3<sup>50</sup>", 3.5),
        ("<p class=cost>{}</p>", "€4.50", "€4.50", "€6", "€6"),
        ("<p class=price>{}</p>", "€4.50", "4.50", "<del>€9</del> €6", 6),
        ("<p class=price>{}</p>", "<del>€9</del> <ins>€4.50</ins>", "4.50", "€6", 6),
        ("<p class=lot>{}</p>", "0042", "0042", "0107", "0107"),
        ("<p class=meta>Packed on {}</p>", "4 March 2026", "2026-03-04", "1 May 2025", "2025-05-01"),
        ("<p class=meta>By {} | 3 comments</p>", "Ann Lee", "Ann Lee", "Bo", "Bo"),
        ("<h1>{} <small>new</small></h1>", "Earl’s Grey", "EARL'S GREY", "Sencha", "Sencha"),
        ("<img class=photo src={}>", "/a.jpg", "http://shop.test/a.jpg", "/b.jpg", "http://shop.test/b.jpg"),
        ("<meta property=og:title content='{}'>", "Assam", "Assam", "Java", "Java"),
        ("<p class=size>重量：{}</p>", "二百克", "二百克", "五十克", "五十克"),
        ('<script id=state type=application/json>{{"tea": {{"grade": "{}"}}}}</script>', "FOP", "FOP", "BOP", "BOP"),
    ],
)
def test_one_page_is_enough_to_learn_from(markup, first, example, second, value):
    options = learned(page(markup.format(first), "de" if "4,50" in first else "en"), examples={"v": [example]})
    assert column(page(markup.format(second), "de" if "4,50" in first else "en"), options, "v") == [value]


def test_other_pages_show_which_place_of_a_value_is_meant():
    pages = [page(f"<b class=brand>Twinings</b><p>Made by <i>{maker}</i>") for maker in ("Twinings", "Ahmad", "Pukka")]
    assert column(pages[1], learned(*pages, examples={"v": ["Twinings"]}), "v") == ["Ahmad"]


def test_a_list_has_its_like_values_and_no_others():
    def recipe(*parts):
        return page(f"<ul class=needs>{''.join(f'<li>{each}' for each in parts)}</ul><ol><li>Boil<li>Pour</ol>")

    options = learned(recipe("Tea", "Milk", "Sugar"), examples={"v[]": ["Tea", "Milk"]})
    assert column(recipe("Mint", "Ice"), options, "v") == [["Mint", "Ice"]]


def test_schema_data_is_preferred_since_it_outlasts_a_design():
    data = json.dumps({"@type": "Recipe", "author": {"@type": "Person", "name": "Ann Lee"}})
    body = page(f"<script type=application/ld+json>{data}</script><div><span>Ann Lee</span></div>")
    assert learned(body, examples={"v": ["Ann Lee"]})["fields"] == {"v": "schema:Recipe.author.name"}


SHELF = page(
    "<h1>Black teas</h1><ul>"
    + "".join(f"<li><a href=/{n}>{tea}</a><s>€{n + 5}</s> <b>€{n + 4}</b><i>Lot {n}</i>" for n, tea in enumerate(TEAS))
)


def test_two_values_mean_rows_and_only_the_named_fields_are_made():
    examples = {"tea": ["Ceylon Uva", "Earl Grey"], "price": ["5"], "shelf": ["Black teas"]}
    found = rows(SHELF, learned(SHELF, examples=examples))
    assert found == [{"tea": tea, "price": n + 4, "shelf": "Black teas"} for n, tea in enumerate(TEAS)]


def test_examples_are_looked_for_in_the_rows_that_the_user_selects():
    options = learned(SHELF, examples={"lot": ["Lot 2"]}, each="h1 + ul li")
    assert column(SHELF, options | {"each": "h1 + ul li"}, "lot") == [f"Lot {n}" for n in range(6)]


def test_examples_are_found_in_json():
    body = {"shop": {"name": "Leaf"}, "teas": [{"n": tea, "cost": {"net": n + 0.5}} for n, tea in enumerate(TEAS)]}
    assert rows(body, learned(body, examples={"v": ["Leaf"]})) == [{"v": "Leaf"}]
    assert rows(body, learned(body, examples={"v[]": TEAS[:2]})) == [{"v": TEAS}]
    assert rows(body, learned(body, examples={"tea": TEAS[:2], "price": ["0.50"]}))[2] == {"tea": TEAS[2], "price": 2.5}


@pytest.mark.parametrize(
    ("examples", "said"),
    [
        ({"v": ["Darjeling"]}, "The nearest text there is 'Darjeeling'"),
        ({"v": ["4.05"]}, "is not on http://shop.test/"),
        ({"v": ["Black teas", "Earl Grey"]}, "NAME[]"),
    ],
)
def test_an_example_that_cannot_be_learned_is_explained(examples, said):
    assert said in suggestion(SHELF, examples=examples).failure
