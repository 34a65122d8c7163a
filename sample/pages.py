"""What the sample site holds: a tea shop with a few pages, a paged catalogue, a broken link and some moved pages."""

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
# Each path's title, description and body.
ARTICLES = {
    "/": ("The Kettle Shop", "Loose tea by post.", '<a href="/brewing">Brewing</a> <a href="/matcha">Matcha</a>'),
    "/about": ("About us", "Two people and a kettle.", '<a rel="nofollow" href="/private/">Staff</a>'),
    "/brewing": ("Brewing &amp; storing", "Water and time.", '<a href="/timer">Our timer</a>'),
    "/matcha": ("Matcha (抹茶)", "Whisked and never steeped.", '<a href="/old/brewing.html">How to brew</a>'),
}
MOVED = {"/old/about.html": "/about", "/old/brewing.html": "/brewing", "/old/matcha.html": "/"}  # the last by mistake


class Answer(NamedTuple):
    status: int
    body: str = ""
    content_type: str = "text/html"
    location: str | None = None


def answers(origin: str) -> dict[str, Answer]:
    """Every target that exists."""
    entries = "".join(f"<url><loc>{origin}{path}</loc></url>" for path in ARTICLES)
    sitemap = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'
    robots = f"User-agent: *\nDisallow: /private/\n\nSitemap: {origin}/sitemap.xml\n"
    return {
        "/robots.txt": Answer(200, robots, "text/plain"),
        "/sitemap.xml": Answer(200, f'<?xml version="1.0" encoding="UTF-8"?>{sitemap}', "application/xml"),
        "/private/": _page("Staff only", "No crawler should see this.", ""),
        **{path: _page(*article) for path, article in ARTICLES.items()},
        **{path: Answer(301, location=new) for path, new in MOVED.items()},
        **dict(_catalogue(first) for first in range(0, len(PRODUCTS), PER_PAGE)),
        **{f"/shop/{sku}": _product(sku) for sku in PRODUCTS},
    }


def not_found() -> Answer:
    return _page("Not found", "There is no such page.", "")._replace(status=404)


def _page(title: str, description: str, body: str) -> Answer:
    return Answer(
        200,
        f'<!doctype html>\n<html lang="en">\n<title>{title}</title>\n'
        f'<meta name="description" content="{description}">\n'
        '<nav><a href="/">Home</a> <a href="/shop/">Shop</a> <a href="/about">About</a></nav>\n'
        f"<h1>{title}</h1>\n<p>{description}</p>\n{body}\n</html>\n",
    )


def _catalogue(first: int) -> tuple[str, Answer]:
    number = first // PER_PAGE + 1
    items = "".join(
        f'<li class="product"><a href="{sku}">{name}</a> <span class="price">{price}</span></li>\n'
        for sku, (name, price) in list(PRODUCTS.items())[first : first + PER_PAGE]
    )
    more = f'<a rel="next" href="?page={number + 1}">Next page</a>' if first + PER_PAGE < len(PRODUCTS) else ""
    path = f"/shop/?page={number}" if first else "/shop/"
    return path, _page(f"Shop, page {number}", "Prices are for 100 g.", f"<ul>\n{items}</ul>\n{more}")


def _product(sku: str) -> Answer:
    name, price = PRODUCTS[sku]
    data = {"@type": "Product", "sku": sku, "name": name, "offers": {"price": price, "priceCurrency": "EUR"}}
    body = f'<p class="price">{price}</p>\n<script type="application/ld+json">{json.dumps(data)}</script>'
    return _page(name, f"100 g of {name}.", body)
