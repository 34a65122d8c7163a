"""`product:` and `article:` give a page's standard fields from its markup or its text, and null where it has none."""

import json

import pytest

from scraperd.model.errors import BadInput
from scraperd.model.options import Options, apply_options, check_options
from tests.page.reading import read
from tests.support.site import titled


def value(body, spec):
    return read(f"<title>Iron pot | Shop</title>{body}", fields={"v": spec}).fields["v"]


def json_ld(*objects):
    return f'<script type="application/ld+json">{json.dumps(objects)}</script>'


def pot(**properties):
    return {"@type": "Product", "name": "Iron pot"} | properties


@pytest.mark.parametrize(
    ("body", "price"),
    [
        (json_ld(pot(offers={"price": "1.299"})), 1.299),
        (json_ld(pot(offers={"@type": "AggregateOffer", "lowPrice": 20})), 20),
        (json_ld(pot(offers={"priceSpecification": [{"priceType": "ListPrice", "price": 9}, {"price": 7}]})), 7),
        (json_ld(pot(offers=[{"price": 10}, {"price": 12}])) + "<h1>Iron pot</h1><b>$12.00</b>", 12),
        (json_ld(pot(name="Lid", offers={"price": 3}), pot(offers={"price": 30})), 30),
        (json_ld(pot(offers={"price": 0})), None),
        (json_ld(*(pot(name=name, offers={"price": 5}) for name in ("Cup", "Lid", "Tray"))), None),
        ('<meta property="product:price:amount" content="24.50">', 24.5),
        ("<p>Cart: $0.00<h1>Iron pot</h1><p>Free shipping over $50<p><s>$30</s> <b>$24</b><p>Save $6", 24),
        ("<h1>Iron pot</h1><div class=price><span>€</span><span>24</span><sup>50</sup></div>", 24.5),
        ("<h1>Iron pot</h1><p>4 payments of $6.00<p class=price>$24.00", 24),
        ("<h1>Iron pot</h1><b class=bold>$24</b><p>Tray<p>$9", 24),
        (json_ld(pot(name="Steel kettle", offers={"price": 99})) + "<h1>Iron pot</h1><b>$20.00</b>", 20),
        ("<h1>Iron pot</h1><p class=price>Regular price $30.00 Sale price $20.00", 20),
        ("<h1>Iron pot</h1><p class=price>$20.00 incl. VAT, plus shipping<p>Gift wrap $3.00", 20),
        ("<h1>Iron pot</h1><p>Call us<div class=related><p class=price>$9</div><a href=/lid>Lid $3</a>", None),
    ],
)
def test_the_price_is_the_products_own_and_current_one(body, price):
    assert value(body, "product:price") == price


@pytest.mark.parametrize(
    ("body", "name", "expected"),
    [
        ("<h1>Iron pot</h1><b>24,50 zł</b>", "currency", "PLN"),
        ("<h1>Iron pot</h1><b>$24</b>", "currency", None),
        ("<html lang=en-CA><h1>Iron pot</h1><b>$24</b>", "currency", "CAD"),
        (json_ld(pot(offers={"availability": "http://schema.org/SoldOut"})), "availability", "OutOfStock"),
        ("<h1>Iron pot</h1><button>In den Warenkorb</button>", "availability", "InStock"),
        ("<h1>Iron pot</h1><b>€5</b><dl><dt>Art.-Nr.:<dd>IP-07</dl>", "sku", "IP-07"),
        ('<h1>Iron pot</h1><b>€5</b><script>track({"sku": "IP-07"})</script>', "sku", "IP-07"),
        ("<h1>Iron pot</h1><button disabled>Add to cart</button><p>Out of stock", "availability", "OutOfStock"),
        (json_ld(pot(sku="IP-1")) + "<h1>Iron pot</h1><div class=related><input name=sku value=K-9>", "sku", "IP-1"),
        (json_ld(pot(gtin13="4006381333931")), "gtin", "4006381333931"),
        (json_ld(pot(gtin13="4006381333932")), "gtin", None),
        (json_ld(pot(brand={"@type": "Brand", "name": "Oigen &amp; Co"})), "brand", "Oigen & Co"),
        (json_ld(pot(image=[{"url": "/pot.jpg"}])), "image", "http://shop.test/pot.jpg"),
        ("<h1>Shop</h1><h2>Iron pot</h2><b>€5</b>", "name", "Iron pot"),
        ("<h1>About us</h1><p>We like tea.", "name", None),
    ],
)
def test_a_products_other_standard_fields_are_found(body, name, expected):
    assert value(body, f"product:{name}") == expected


POST = {"@type": "BlogPosting", "author": [{"name": "A. Lee"}, {"name": "B. Roy"}], "datePublished": "2026-03-04"}


@pytest.mark.parametrize(
    ("body", "name", "expected"),
    [
        ("<p>No heading", "title", "Iron pot"),
        (json_ld(POST), "author", "A. Lee, B. Roy"),
        (json_ld(POST | {"author": ["Lars von Trier", "Di Wang"]}), "author", "Lars von Trier, Di Wang"),
        (json_ld(POST | {"author": ["By Shop", "von Ann Lee"]}), "author", "Ann Lee"),
        ("<h1>Iron pot</h1><p class=author>Ursula von der Leyen", "author", "Ursula von der Leyen"),
        (
            "<h1>Iron pot</h1><p>Updated: <time>2024-05-05</time><p>Published <time>2020-01-01</time>",
            "date",
            "2020-01-01",
        ),
        (json_ld(POST), "date", "2026-03-04"),
        ("<h1>Iron pot</h1><p>By Ann Lee on 4 March 2026", "author", "Ann Lee"),
        ("<h1>Iron pot</h1><p>Updated 9 May 2026<p>4 March 2026", "date", "2026-03-04"),
        (
            "<meta name=author content=Shop><h1>Iron pot</h1><div class=comment><b class=author>Bo</b></div>",
            "author",
            None,
        ),
        ("<h1>Iron pot</h1><aside><time datetime=2026-01-01>1 Jan</time></aside>", "date", None),
    ],
)
def test_an_articles_standard_fields_are_found(body, name, expected):
    assert value(body, f"article:{name}") == expected


def test_a_misspelt_field_is_refused_with_a_suggestion():
    with pytest.raises(BadInput, match="Did you mean price"):
        value("", "product:prize")


def test_extract_adds_optional_fields_and_keeps_the_users_own():
    options = apply_options(Options(), check_options({"extract": "article", "fields": {"date": "time"}}))
    assert (options.fields["date"], options.optional) == ("time", ("title", "author", "text"))


def test_extract_fails_a_page_that_has_no_product(shared_daemon, site):
    urls = [site.route("/pot", titled("Pot", "<h1>Pot</h1><b>£5</b>")), site.route("/about", titled("About", "<p>Hi"))]
    shared_daemon.finish(task := shared_daemon.add(urls, extract="product"))
    good, bad = shared_daemon.client.results(task)
    assert (good["fields"]["currency"], bad["error"]) == ("GBP", "missing")
