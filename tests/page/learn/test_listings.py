"""Tests what is suggested for a listing, with no example: its rows, its columns and their names."""

import pytest

from scraperd.model.options import Options
from scraperd.page.learn.selectors import stable_part
from scraperd.page.learner import learn
from scraperd.protocol.learning import LearningRequest
from tests.page.learn.learning import TEAS, column, learned, page, rows, sample, suggestion

PRICES = [4.5, 5.5, 6.5, 7.5, 8.5, 9.5]


def cards(card, around="<ul>{}</ul>", lang="en"):
    return page(around.format("".join(card(n, tea) for n, tea in enumerate(TEAS))), lang)


def test_a_shop_gives_the_columns_that_a_person_would_pick():
    body = cards(
        lambda n, tea: (
            f"<li class='col-md-4 mt-2'><article class=product><a href=/t/{n}><img src=/{n}.jpg></a>"
            f"<h3><a href=/t/{n}>{tea}</a></h3><p class=price>€{PRICES[n]:.2f}</p><span>{n + 2} reviews</span>"
            "<p class=note>Free delivery</p><button>Add to basket</button></article>"
        )
    )
    options = learned(body)
    assert options["each"] == ".product"
    assert rows(body, options)[1] == {
        "title": "Ceylon Uva",
        "price": 5.5,
        "reviews": 3,
        "link": "http://shop.test/t/1",
        "image": "http://shop.test/1.jpg",
    }


@pytest.mark.parametrize(
    ("regular", "on_sale"),
    [
        ("<p class=price>${}</p>", "<p class=price><del>$99.00</del> <ins>${}</ins></p>"),
        ("<p class=price><span class=amount>${}</span></p>",
         "<p class=price><del><span class=amount>$99.00</span></del><span class=amount>${}</span></p>"),
        ("<div><b class=regular>${}</b></div>", "<div><i class=was>$99.00</i><u class=special>${}</u></div>"),
        ("<p><span class=a1>${}</span></p>", "<p><span class=b2>$99.00</span> <span class=a1>${}</span></p>"),
        ("<p><b>${}</b></p>", "<p><em>Save $2.00</em> <s>$99.00</s> <b>${}</b></p>"),
    ],
)  # fmt: skip
def test_the_price_is_what_a_buyer_pays(regular, on_sale):
    body = cards(lambda n, tea: f"<li><a href=/t/{n}>{tea}</a>{(regular if n % 3 else on_sale).format(PRICES[n])}")
    options = learned(body)
    assert column(body, options, "price") == PRICES
    assert column(body, options, "old_price") == [99, None, None, 99, None, None]


def test_a_price_stays_right_when_a_later_page_has_a_sale():
    def shelf(price):
        return cards(lambda n, tea: f"<li><a href=/t/{n}>{tea}</a><p class=price>{price.format(PRICES[n])}</p>")

    options = learned(shelf("<span class=amount>£{}</span>"))
    later = shelf("<del><span class=amount>£99</span></del><span class=amount>£{}</span>")
    assert column(later, options, "price") == PRICES


@pytest.mark.parametrize("name", ["Blend {}", "<i>{}</i>"])
def test_a_figure_before_a_currency_sign_is_no_price(name):
    body = cards(lambda n, tea: f"<li><a href=/t/{n}>{name.format(n)}</a> <b>€{PRICES[n]}</b>")
    assert column(body, learned(body), "price") == PRICES


def test_prices_are_read_in_the_language_of_the_page():
    body = cards(lambda n, tea: f"<li><a href=/t/{n}>{tea}</a><span>1.{n}49,50 €</span>", lang="de")
    assert column(body, learned(body), "price")[:2] == [1049.5, 1149.5]


def test_a_table_is_named_by_its_header_and_codes_stay_text():
    body = cards(
        lambda n, tea: f"<tr><td>{tea}<td>0{n}12<td>{n + 1},200<td>{n + 11}/03/2026<td>{n + 1}00 g",
        "<table><tr><th>Tea<th>Lot<th>In stock<th>Packed on<th>Net weight{}</table>",
    )
    first, *others = rows(body, learned(body))
    assert first == {"tea": TEAS[0], "lot": "0012", "in_stock": 1200, "packed_on": "2026-03-11", "net_weight": "100 g"}
    assert len(others) == 5


@pytest.mark.parametrize("fact", ["<p><b>{}:</b> {}</p>", "<dl><dt>{}<dd>{}</dl>", "<p>{}: {}</p>"])
def test_labelled_values_follow_their_labels_in_any_order(fact):
    def card(n, tea):
        facts = [fact.format("Origin", f"Hill {'abcdef'[n]}"), fact.format("Grade", "ABCDEF"[n] * 3)]
        return f"<li><h3><a href=/t/{n}>{tea}</a></h3>" + "".join(facts[:: 1 if n % 2 else -1])

    found = rows(body := cards(card), learned(body))
    assert [(row["origin"], row["grade"]) for row in found[:2]] == [("Hill a", "AAA"), ("Hill b", "BBB")]


def test_a_row_may_be_several_siblings():
    body = cards(
        lambda n, tea: (
            f"<tr class=story><td><a href=/s/{n}>All about {tea}</a>"
            f"<tr><td><span class=score>{n + 10} points</span> by <a href=/u/{n}>user{n}</a><tr class=spacer>"
        ),
        "<table>{}</table>",
    )
    found = rows(body, learned(body))
    assert [(row["title"], row["points"], row["author"]) for row in found][-1] == (
        "All about Keemun Hao Ya",
        15,
        "user5",
    )
    assert len(found) == 6


def test_the_cards_of_a_grid_are_rows_and_its_lines_are_not():
    def card(n, tea):
        one = f"<div class=tile><a href=/t/{n}>{tea}</a><b>${PRICES[n]}</b></div>"
        return f"<div class=row>{one}" if n % 2 == 0 else f"{one}</div>"

    body = cards(card, "<main>{}</main>")
    assert column(body, learned(body), "title") == TEAS


def test_a_row_that_lacks_most_parts_is_kept():
    def card(n, tea):
        rest = f"<img src=/{n}.jpg><p class=price>${PRICES[n]}</p><p class=about>Tasting note number {n}</p>"
        return f"<li class=product><h3><a href=/t/{n}>{tea}</a></h3>{rest if n != 2 else '<i>Sold out</i>'}"

    body = cards(card)
    assert column(body, learned(body), "price") == [4.5, 5.5, None, 7.5, 8.5, 9.5]


def test_highlighted_words_stay_in_their_text_and_tags_are_a_list():
    body = cards(
        lambda n, tea: (
            f"<li class=result><h3><a href=/t/{n}>{tea}</a></h3>"
            f"<p>People in region {n} have grown <span class=highlight>tea</span> "
            f"for a very long time, on slope {n}.</p>"
            f"<div class=tags>{''.join(f'<a class=tag href=/k/{k}>kind{n}{k}</a> ' for k in range(1 + n % 3))}</div>"
        )
    )
    row = rows(body, learned(body))[1]
    assert row["description"] == "People in region 1 have grown tea for a very long time, on slope 1."
    assert row["tags"] == ["kind10", "kind11"]


def test_lazy_images_are_taken_from_their_data_attribute():
    def card(n, tea):
        image = f"<img src=/{n}.jpg>" if n < 2 else f"<img src=/blank.gif data-src=/{n}.jpg>"
        return f"<li><a href=/t/{n}>{image}{tea}</a><b>${PRICES[n]}</b>"

    body = cards(card)
    assert column(body, learned(body), "image") == [f"http://shop.test/{n}.jpg" for n in range(6)]


def test_selectors_outlast_a_new_build_of_the_site():
    def build(hashed):
        return cards(
            lambda n, tea: (
                f"<li class='Card_card__{hashed} css-{hashed}'><a class=css-1{hashed} href=/t/{n}>{tea}</a>"
                f"<span class=Card_price__{hashed}>${PRICES[n]}</span>"
            )
        )

    assert column(build("Qz81k"), learned(build("x7Kq2")), "price") == PRICES


@pytest.mark.parametrize(
    ("name", "part"),
    [("product-card", "product-card"), ("productTitle", "productTitle"), ("Card_price__x7Kq2", "Card_price"),
     ("css-1a2b3c", ""), ("sc-bdVaJa", ""), ("post-12345", ""), ("mt-4", ""), ("md:flex", ""), ("is-active", "")],
)  # fmt: skip
def test_the_stable_part_of_a_class(name, part):
    assert stable_part(name) == part


PROSE = "<p>The leaves are withered, rolled and left to darken, and only then are they dried over a fire.</p>"
RELATED = "".join(f"<li><a href=/t/{n}>{tea}</a><b>${PRICES[n]}</b>" for n, tea in enumerate(TEAS))


@pytest.mark.parametrize(
    "body",
    [
        "",
        "<ul>" + "".join(f"<li><a href=/{n}>{tea}</a>" for n, tea in enumerate(TEAS)) + "</ul>",
        "<h1>Log in</h1><form>" + "".join(f"<div><label>{n}</label><input></div>" for n in ("Name", "Code", "Key")),
        "<h1>Making tea</h1>" + "".join(f"<h2>Step {n}</h2>{PROSE * 2}" for n in range(6)),
        f"<h1>Making tea</h1>{PROSE * 12}<ol class=comments>"
        + "".join(f"<li><a href=/u/{n}>Reader {n}</a><p>I tried {tea} so.</p>" for n, tea in enumerate(TEAS)),
        f"<h1>Lapsang</h1><p class=price>$12.00</p><h2>See also</h2><ul>{RELATED}</ul>",
        "<h1>Lapsang</h1><table>" + "".join(f"<tr><th>Fact {'abcdef'[n]}<td>{tea}" for n, tea in enumerate(TEAS)),
        f"<h1>Lapsang</h1><button>Add to basket</button><h2>See also</h2><ul>{RELATED}</ul>",
        f"<h1>On tea</h1>{PROSE * 8}<ol class=references>"
        + "".join(f"<li><a href=/r/{n}>Paper {n}</a><i>Journal {n}</i>{PROSE}<b>Page {n}</b>" for n in range(40)),
    ],
    ids=["nothing", "menu", "login", "sections", "comments", "related", "properties", "buy button", "references"],
)
def test_these_are_no_listings(body):
    assert "each" not in suggestion(page(body)).options


def test_a_page_about_one_thing_gives_its_labelled_values():
    def sheet(**facts):
        return page("<h1>Tea</h1><dl>" + "".join(f"<dt>{name}<dd>{value}" for name, value in facts.items()))

    options = learned(sheet(Origin="Assam", Grade="FOP"), sheet(Harvest="May", Origin="Java"))
    assert rows(sheet(Grade="BOP", Harvest="June"), options) == [
        {"title": "Tea", "origin": None, "grade": "BOP", "harvest": "June"}
    ]


def test_a_labelled_value_is_selected_by_its_own_label_when_another_has_the_same_value():
    def sheet(net, gross):
        return page(f"<h1>Tea</h1><table><tr><th>Net<td>£{net}<tr><th>Gross price<td>£{gross}</table>")

    (row,) = rows(sheet("1,000.00", "1,200.00"), learned(sheet("5.00", "5.00")))
    assert (row["net"], row["gross_price"]) == (1000, 1200)


def test_the_options_that_the_user_gives_are_kept():
    options = learned(page(f"<ul>{RELATED}</ul>"), each="body > ul li", fields={"title": "css:b"}, next="css:.on")
    assert options.keys() == {"fields"} and options["fields"].keys() == {"price", "link"}


def test_selectors_are_refused_for_a_list_of_sites_that_they_do_not_fit():
    def across(other):
        pages = [sample(page(f"<ul class=teas>{RELATED}</ul>")), sample(other, url="http://other.test/")]
        return learn(LearningRequest(pages, Options()))

    assert "--extract" in across(page("<p>Closed")).failure
    alike = across(page(f"<ul class=teas>{RELATED}</ul>"))
    assert alike.options["each"] and "one site at a time" in alike.notes[0]


ITEMS = [{"id": n, "name": tea, "price": {"net": PRICES[n]}} for n, tea in enumerate(TEAS)]


@pytest.mark.parametrize(
    ("body", "paging"),
    [
        (ITEMS, {}),
        ({"facets": [{"a": 1}], "results": ITEMS, "next": "/api?page=2"}, {"next": "json:next"}),
        ({"data": ITEMS, "links": {"next": "http://shop.test/2"}}, {"next": "json:links.next"}),
        ({"items": ITEMS, "nextPageToken": "x"}, {"next": "json:nextPageToken", "next_param": "pageToken"}),
        ({"data": {"teas": {"edges": [{"node": each} for each in ITEMS]}}}, {}),
        ([{"page": 1}, ITEMS], {}),
    ],
)
def test_an_api_gives_its_items_and_its_next_page(body, paging):
    options = learned(body)
    assert rows(body, options)[1] == {"id": 1, "name": "Ceylon Uva", "price_net": 5.5}
    assert {key: value for key, value in options.items() if key.startswith("next")} == paging


def test_a_json_record_with_a_list_of_its_own_is_one_row():
    body = {"id": 7, "the name": "Assam", "images": [{"url": "a"}, {"url": "b"}]}
    assert rows(body, learned(body)) == [{"id": 7, "the_name": "Assam", "images": body["images"]}]


def test_a_feed_gives_its_entries():
    entry = "<item><title>{0}</title><link>/{0}</link><pubDate>4 Mar 2026</pubDate></item>"
    body = f"<?xml version='1.0'?><rss><channel><title>T</title>{entry.format('a')}{entry.format('b')}</channel></rss>"
    assert rows(body, learned(body))[1] == {"title": "b", "link": "http://shop.test/b", "date": "2026-03-04"}
