"""The sample site's fixed pages: a tea shop's articles, catalogue, script, files, redirects and a broken link."""

import json
from typing import NamedTuple

PER_PAGE = 3
PRODUCTS = {
    "T100": ("Assam", "4.50"),
    "T101": ("Darjeeling", "7.20"),
    "T102": ("Earl Grey", "5.00"),
    "T103": ("Genmaicha", "6.40"),
    "T104": ("Oolong", "8.90"),
    "T105": ("Rooibos", "3.80"),
    "T106": ("Sencha", "6.75"),
}
_BREWING = """<table id="times">
<tr><th>Kind</th><th>Tea</th><th>Water</th><th>Minutes</th></tr>
<tr><td rowspan="2">Black</td><td>Assam</td><td>100 °C</td><td>4</td></tr>
<tr><td>Darjeeling</td><td>90 °C</td><td>3</td></tr>
<tr><td>Green</td><td>Sencha</td><td>70 °C</td><td>1</td></tr>
</table>
<p><a href="/timer">Our timer</a></p>"""
_MATCHA = """<h2>A bowl</h2>
<ol><li>Sift 2 g.</li><li>Add water at <em>80 °C</em>.</li><li>Whisk.</li></ol>
<p><a href="/old/brewing.html">How to brew</a></p>"""
_ABOUT = """<p><a href="/files/prices.csv">Price list</a> <a href="/files/label.svg">Our label</a></p>
<p><a rel="nofollow" href="/private/">Staff</a></p>"""
_HOME = """<p><a href="/brewing">Brewing</a> <a href="/matcha">Matcha</a></p>
<form method="post" action="/search"><input name="q"> <button>Search</button></form>"""
_NEWS = """<ul id="teas"></ul>
<script>
fetch("/api/products?after=T103").then(answer => answer.json()).then(({products}) => {
  document.querySelector("#teas").innerHTML = products.map(({sku, name, price}) =>
    `<li class="product"><a href="/shop/${sku}">${name}</a> <span class="price">€${price.toFixed(2)}</span></li>`
  ).join("");
});
</script>"""
_LABEL = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 120 30"><text y="20">The Kettle Shop</text></svg>\n'
# Each path's title, description and body.
ARTICLES = {
    "/": ("The Kettle Shop", "Loose tea by post.", _HOME),
    "/about": ("About us", "Two people and a kettle.", _ABOUT),
    "/brewing": ("Brewing &amp; storing", "Water and time.", _BREWING),
    "/matcha": ("Matcha (抹茶)", "Whisked and never steeped.", _MATCHA),
}
MOVED = {"/old/about.html": "/about", "/old/brewing.html": "/brewing", "/old/matcha.html": "/"}  # the last by mistake


class SampleResponse(NamedTuple):
    """A response of the sample site."""

    status: int
    body: str = ""
    content_type: str = "text/html"
    location: str | None = None
    cookie: str | None = None


def fixed_responses(origin: str) -> dict[str, SampleResponse]:
    """Returns the responses that never change, by path and query."""
    entries = "".join(f"<url><loc>{origin}{path}</loc></url>" for path in ARTICLES)
    sitemap = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'
    robots = f"User-agent: *\nDisallow: /private/\n\nSitemap: {origin}/sitemap.xml\n"
    prices = "".join(f"{sku},{name},{price}\n" for sku, (name, price) in PRODUCTS.items())
    return {
        "/files/prices.csv": SampleResponse(200, f"sku,name,price\n{prices}", "text/csv"),
        "/files/label.svg": SampleResponse(200, _LABEL, "image/svg+xml"),
        "/robots.txt": SampleResponse(200, robots, "text/plain"),
        "/sitemap.xml": SampleResponse(200, f'<?xml version="1.0" encoding="UTF-8"?>{sitemap}', "application/xml"),
        "/new": page("New this week", "A script draws this list.", _NEWS),
        "/private/": page("Staff only", "No crawler should see this.", ""),
        **{path: page(*article) for path, article in ARTICLES.items()},
        **{path: SampleResponse(301, location=new) for path, new in MOVED.items()},
        **dict(_catalogue(first) for first in range(0, len(PRODUCTS), PER_PAGE)),
        **{f"/shop/{sku}": _product(sku) for sku in PRODUCTS},
    }


def not_found() -> SampleResponse:
    return page("Not found", "There is no such page.", "")._replace(status=404)


def page(title: str, description: str, body: str) -> SampleResponse:
    return SampleResponse(
        200,
        f'<!doctype html>\n<html lang="en">\n<title>{title}</title>\n'
        f'<meta name="description" content="{description}">\n'
        '<nav><a href="/">Home</a> <a href="/shop/">Shop</a> <a href="/about">About</a></nav>\n'
        f"<main>\n<h1>{title}</h1>\n<p>{description}</p>\n{body}\n</main>\n</html>\n",
    )


def listing(products: dict[str, tuple[str, str]]) -> str:
    items = "".join(
        f'<li class="product"><a href="/shop/{sku}">{name}</a> <span class="price">€{price}</span></li>\n'
        for sku, (name, price) in products.items()
    )
    return f"<ul>\n{items}</ul>\n"


def _catalogue(first: int) -> tuple[str, SampleResponse]:
    """Returns the path and the page of the catalogue that starts with the product at index `first`."""
    number = first // PER_PAGE + 1
    items = listing(dict(list(PRODUCTS.items())[first : first + PER_PAGE]))
    more = f'<a rel="next" href="?page={number + 1}">Next page</a>' if first + PER_PAGE < len(PRODUCTS) else ""
    path = f"/shop/?page={number}" if first else "/shop/"
    return path, page(f"Shop, page {number}", "Prices are for 100 g.", items + more)


def _product(sku: str) -> SampleResponse:
    name, price = PRODUCTS[sku]
    data = {"@type": "Product", "sku": sku, "name": name, "offers": {"price": price, "priceCurrency": "EUR"}}
    body = (
        f'<p class="price">€{price}</p>\n<p class="stock">Only {int(sku[1:]) - 97} left</p>\n'
        f'<script type="application/ld+json">{json.dumps(data)}</script>'
    )
    return page(name, f"100 g of {name}.", body)
