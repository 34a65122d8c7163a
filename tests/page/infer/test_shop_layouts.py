"""`product:` reads the layouts that shops commonly have, and gives null before it gives another product's value."""

import json

import pytest

from tests.page.reading import read

HEADING = "<h1>Iron pot</h1>"
BUY = "<button>Add to cart</button>"


def value(body, name, title="Iron pot | Shop"):
    return read(f"<title>{title}</title>{body}", fields={"v": f"product:{name}"}).fields["v"]


def marked(**properties):
    product = {"@type": "Product", "name": "Iron pot"} | properties
    return f'<script type="application/ld+json">{json.dumps(product)}</script>'


def cards(text):
    return "<div>" + f'<div class="x1"><a href=/lid><img src=l.jpg></a><p class=price>{text}</p></div> ' * 3 + "</div>"


@pytest.mark.parametrize(
    ("written", "price"),
    [
        ("1 299,50 zł", 1299.5),
        ("1.299 €", 1299),
        ("$24.990", 24990),
        ("CHF 1’299.–", 1299),
        ("Rs. 1,29,999.00", 129999),
        ("24€50", 24.5),
        ("24<sup>€50</sup>", 24.5),
        ("24 €<sup>50</sup>", 24.5),
        ("<span>24</span><span>50</span> €", 24.5),
        ("<span>$</span><span>24</span><span>50</span>", 24.5),
        ("<span>24,</span> <span>50</span> €", 24.5),
        ("<span>$</span><span>24<span>.</span></span><span>50</span>", 24.5),
        ("<div>24</div><div>50</div> €", None),
        ("Size 10 $24", 24),
        ("$24 – $30", 24),
        ("$24 - $30", 24),
        ("From $24", 24),
        ("$24 <span>Save $6</span>", 24),
        ("$24 <span>20% off</span>", 24),
        ("$24 Free shipping", 24),
        ("Was $30 Now $24", 24),
        ("<p>De: R$ 30,00<p>Por: <b>R$ 24,00</b>", 24),
        ("<b>$30</b> $24", 24),
        ("<span class=a1>$30</span><span class=b2>$24</span>", 24),
        ("<span>RRP</span> <span>$30</span> <span>$24</span>", 24),
        ("<span>£24</span> <span>£20</span> <span>ex VAT</span>", 24),
        ("<span>24 €</span> <span>8 €</span><span>/kg</span>", 24),
        ("<span>24 €</span> <span>(8 € / 100 ml)</span>", 24),
        ("<p>You save:<p>(20%)<p>$6<p>Price:<p>$24", 24),
        ("<span>$24</span> <span>-$6</span>", 24),
        ("<span>$24</span><span>or</span><span>$6</span><span>/mo</span>", 24),
        ("<span class=hidden>$30</span><p>Each<p>$24", 24),
        ("<span class=swatch>$19</span><p>Large<p>$24", 24),
        ("$6 off", None),
    ],
)
def test_a_price_is_read_however_it_is_written(written, price):
    assert value(f"{HEADING}<div class=price>{written}</div>", "price") == price


@pytest.mark.parametrize(
    ("offer", "shown", "price"),
    [
        ({"price": 30}, "<del>$30</del> <ins>$24</ins>", 24),
        ({"price": 30}, "<p>List price:<p>$30<p>$24", 24),
        ({"price": 2450}, "$24.50", 24.5),
        ({"price": "1.299"}, "1.299 €", 1299),
        ({"lowPrice": 20, "highPrice": 40}, "$24", 24),
        ({"price": 30}, "$24", 30),
        ({"price": 30}, "<del>$30</del>", 30),
    ],
)
def test_the_markups_price_gives_way_only_if_the_page_shows_why_it_is_wrong(offer, shown, price):
    assert value(f"{marked(offers=offer)}{HEADING}<div class=price>{shown}</div>", "price") == price


@pytest.mark.parametrize(
    "body",
    [
        HEADING + cards("$9"),
        HEADING + BUY + cards("$9"),
        HEADING + BUY + "<ul>" + "<li><a href=/lid>Lid</a> <b class=price>$9</b>" * 2,
        HEADING + BUY + "<section><h2>You may also like</h2><p>Lid<p class=price>$9</section>",
        HEADING + "<p>Text" * 30 + "<b>$9</b>",
        f'<script type="application/ld+json">{{"@type": "NewsArticle"}}</script>{HEADING}<b>$9</b>',
    ],
)
def test_a_listing_or_an_article_has_no_price(body):
    assert value(body, "price") is None


@pytest.mark.parametrize(("written", "price"), [("24.50", 24.5), ("1 299:-", 1299)])
def test_a_figure_that_is_named_as_a_price_needs_no_sign(written, price):
    assert value(f"{HEADING}<div class=price><span>{written}</span></div>{BUY}", "price") == price


@pytest.mark.parametrize(("shown", "availability"), [("<p>Sold out", "OutOfStock"), ("<p>Sold out" + BUY, "InStock")])
def test_in_stock_in_the_markup_gives_way_if_the_product_cannot_be_bought(shown, availability):
    assert value(marked(offers={"availability": "InStock"}) + HEADING + shown, "availability") == availability


def test_a_code_after_the_amount_names_the_currency():
    assert value(f"{HEADING}<p>$24.00 CAD", "currency") == "CAD"


@pytest.mark.parametrize(
    ("shown", "availability"),
    [
        ("<p>Sorry, this item is currently out of stock.", "OutOfStock"),
        ("<p>Dieser Artikel ist leider ausverkauft!", "OutOfStock"),
        ("<p>Disponibilité : actuellement indisponible", "OutOfStock"),
        ("<button>Notify me when available</button>", "OutOfStock"),
        ("<span class=badge>Sold out</span>", "OutOfStock"),
        ("<span class=badge>Sold out</span>" + BUY, "InStock"),
        ("<label>XL <span>Sold out</span></label>" + BUY, "InStock"),
        ("<p class=d-none>Out of stock</p>" + BUY, "InStock"),
        ("<p>Pickup currently unavailable" + BUY, "InStock"),
        ("<p>Only 3 left in stock - order soon", "InStock"),
        (cards("Sold out"), None),
    ],
)
def test_availability_comes_from_a_notice_about_the_whole_product(shown, availability):
    assert value(HEADING + shown, "availability") == availability


@pytest.mark.parametrize(
    ("body", "sku"),
    [
        (marked(sku="881") + "<p>Product code: 4628", "4628"),
        (marked(sku="881") + "<p>Part no. 4628", "881"),
        (marked(sku="N/A"), None),
        ("<p>SKU: <span>N/A</span>", None),
        ("<p><b>Item #</b>IRON-POT", "IRON-POT"),
        ("<p>Cast iron | Cod. articolo: AB 1234", "AB 1234"),
        ("<p>Reference guide<p>2026", None),
        ("<p>Style: Modern", None),
        ("<p>Nr <span class=sku>IP-7</span>", "IP-7"),
        ("<input type=hidden name=product_id value=4628>", "4628"),
        (f"<input name=sku value={'7' * 100}>", None),
        (cards("SKU: L-19"), None),
    ],
)
def test_the_sku_is_the_code_that_the_shop_gives_this_product(body, sku):
    assert value(HEADING + BUY + body, "sku") == sku


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("<h1>Iron pot</h1><h2>with lid</h2>", "Iron pot with lid"),
        ("<h1><span>New</span> <span>Iron pot with lid</span></h1>", "Iron pot with lid"),
        ("<h1>Your cart</h1><div>Iron pot with lid</div>", "Iron pot with lid"),
        ("<h1>Iron pot</h1><h2>Details</h2>", "Iron pot"),
    ],
)
def test_the_title_shows_how_much_of_the_heading_is_the_name(body, name):
    assert value(body + BUY, "name", title="Iron pot with lid | Shop") == name
