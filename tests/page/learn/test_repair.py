"""Tests that a repair corrects only what a redesign has broken, and what `try` offers for a bad selector."""

import pytest

from scraperd.model.options import Options, merge_options
from scraperd.page.reader import open_reader
from scraperd.page.recipe import compile_recipe
from tests.page.learn.learning import TEAS, page, repaired, rows
from tests.page.reading import HTML, URL, read_pieces

OPTIONS = {"each": ".product", "fields": {"tea": "css:a", "price": "css:.price >> number", "url": "css:a >> url"}}
CARD = "<li class=product><a href=/t/{slug}>{tea}</a> <b class=price>€{price}</b>"


def shelf(card, teas=TEAS, rise=0):
    cards = (card.format(slug=tea[:3], tea=tea, price=len(tea) + ord(tea[0]) / 2 + rise) for tea in teas)
    return page(f"<h1>Teas</h1><ul>{''.join(cards)}</ul>")


def rows_after_repair(old, new, options=OPTIONS):
    found = repaired(old, new, **options)
    assert not found.broken
    return rows(new, merge_options(options, found.options))


@pytest.mark.parametrize(
    "card",
    [
        "<li class=tile><h3><a href=/t/{slug}>{tea}</a></h3><s>€999</s><span class=now>€{price}</span>",
        "<li class=product><a href=/t/{slug}>{tea}</a> <b class=price><del>€999</del> €{price}</b>",
        "<li class=product><a href=/like>Like</a><a href=/t/{slug}>{tea}</a> <b class=price>€{price}</b>",
        "<div><a href=/t/{slug}><img src=/i.png><span>{tea}</span><span>EUR {price}</span></a></div>",
    ],
)
def test_the_rows_are_as_before_the_redesign(card):
    today = ["White Peony", *reversed(TEAS[1:])]
    assert rows_after_repair(shelf(CARD), shelf(card, today)) == rows(shelf(CARD, today), OPTIONS)


def test_selectors_that_work_are_left_alone_though_the_old_prices_are_still_shown():
    sale = shelf(CARD.replace("<b", "<s>€{price}</s><b").replace("€{price}</b>", "€1</b>"))
    assert repaired(shelf(CARD), sale, **OPTIONS).options == {}


def test_a_listing_with_only_new_rows_is_repaired_by_the_names_of_its_fields():
    teas = ["Oolong Jade", "Pu-erh", "Rooibos", "Sencha"]
    new = shelf("<li class=tile><a href=/t/{slug}>{tea}</a> <i>€{price}</i>", teas)
    assert rows_after_repair(shelf(CARD), new) == rows(shelf(CARD, teas), OPTIONS)


def test_a_value_that_is_gone_is_reported_and_not_guessed():
    old, new = page("<h1>Assam</h1><p class=lot>Lot 17</p>"), page("<h2>Assam</h2><p>Ask us</p>")
    found = repaired(old, new, fields={"name": "css:h1", "lot": "css:.lot"})
    assert (found.options, found.broken) == ({"fields": {"name": "css:h2"}}, ["lot"])


def test_a_long_text_keeps_its_later_steps():
    text = "<p>First the leaves wither.</p><p>Then they are <b>rolled</b>.</p>" * 8
    options = {"fields": {"story": "css:.story >> text", "lot": "css:.lot >> replace:/Lot /#/"}}
    old = page(f"<div class=story>{text}</div><p class=lot>Lot 17</p>")
    new = page(f"<div class=prose>{text}</div><p class=batch>Lot 17</p>")
    assert rows_after_repair(old, new, options) == rows(old, options)


def test_a_table_is_found_again():
    table = "<tr><th>Tea<th>Lot" + "".join(f"<tr><td>{tea}<td>{n}" for n, tea in enumerate(TEAS))
    old, new = page(f"<table id=teas>{table}"), page(f"<table><tr><td>Open daily</table><table class=stock>{table}")
    assert repaired(old, new, table="#teas").options == {"table": ".stock"}


def test_the_renamed_keys_of_an_api_are_found():
    options = {"each": "json:items", "fields": {"tea": "json:name"}}
    old, new = {"items": [{"name": tea} for tea in TEAS]}, {"data": [{"id": 1, "info": {"title": tea}} for tea in TEAS]}
    assert rows_after_repair(old, new, options) == rows(old, options)


@pytest.mark.parametrize(
    ("options", "offered"),
    [
        ({"each": ".item", "fields": {"tea": "css:a"}}, "--each '.product', which matches 6"),
        ({"each": ".product", "fields": {"cost": "css:.prise"}}, "css:.price, which gives '€42.5'"),
        ({"each": ".product", "fields": {"title": "css:h2"}}, "css:a, which gives 'Assam Gold'"),
        ({"fields": {"price": "css:#x"}}, "css:.price, which gives"),
    ],
)
def test_try_offers_candidates_for_a_selector_that_matches_nothing(options, offered):
    reader = open_reader(compile_recipe(Options(**options)), URL, [("Content-Type", HTML)], links=False, explain=True)
    notes = read_pieces(reader, [shelf(CARD).encode()]).notes
    assert offered in " ".join(hint for note in notes for hint in note["hints"])
