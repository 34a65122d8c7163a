"""The sample site's shop: categories, listings and product pages, and the changes that the manual makes to them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from sample.web import SampleRequest, SampleResponse, page

PER_PAGE = 4
CATEGORIES = {"black": "Black tea", "green": "Green tea", "herbal": "Herbal tea"}


class Tea(NamedTuple):
    """A product of the shop."""

    sku: str
    name: str
    category: str
    price: float
    origin: str
    stock: int


TEAS = (
    Tea("T100", "Assam", "black", 4.50, "India", 31),
    Tea("T101", "Ceylon", "black", 4.20, "Sri Lanka", 12),
    Tea("T102", "Darjeeling", "black", 7.20, "India", 8),
    Tea("T103", "Earl Grey", "black", 5.10, "Kenya", 44),
    Tea("T104", "Keemun", "black", 8.90, "China", 5),
    Tea("T105", "Genmaicha", "green", 6.40, "Japan", 17),
    Tea("T106", "Gunpowder", "green", 3.90, "China", 26),
    Tea("T107", "Longjing", "green", 9.80, "China", 3),
    Tea("T108", "Sencha", "green", 6.75, "Japan", 20),
    Tea("T109", "Chamomile", "herbal", 3.20, "Egypt", 15),
    Tea("T110", "Peppermint", "herbal", 2.90, "Morocco", 38),
    Tea("T111", "Rooibos", "herbal", 3.80, "South Africa", 9),
)
# After the change `prices`, Assam costs more, Rooibos is gone and Verbena is new.
_LATER_TEAS = (TEAS[0]._replace(price=4.80), *TEAS[1:-1], Tea("T112", "Verbena", "herbal", 4.10, "France", 24))


@dataclass
class Shop:
    """The shop as it is today. `admin` changes it, so that a reader need not wait for a real site to change."""

    teas: tuple[Tea, ...] = TEAS
    is_redesigned: bool = False
    has_outage: bool = False

    def admin(self, request: SampleRequest) -> SampleResponse:
        match (request.body or {}).get("change"):
            case "prices":
                self.teas = _LATER_TEAS
            case "redesign":
                self.is_redesigned = True
            case "outage":
                self.has_outage = True
            case "recovery":
                self.has_outage = False
            case "reset":
                self.teas, self.is_redesigned, self.has_outage = TEAS, False, False
            case _:
                return SampleResponse(400, "POST change=prices, redesign, outage, recovery or reset.\n", "text/plain")
        return SampleResponse(204)

    def pages(self) -> dict[str, SampleResponse]:
        """Returns the listings and the product pages, by path and query."""
        pages = self._listing_pages("/shop/", "All teas", self.teas)
        for category, title in CATEGORIES.items():
            teas = tuple(tea for tea in self.teas if tea.category == category)
            pages |= self._listing_pages(f"/shop/{category}/", title, teas)
        return pages | {f"/shop/{tea.sku}": _product_page(tea) for tea in self.teas}

    def _listing_pages(self, path: str, title: str, teas: tuple[Tea, ...]) -> dict[str, SampleResponse]:
        pages = {}
        for number, first in enumerate(range(0, len(teas), PER_PAGE), 1):
            items = (_redesigned_listing if self.is_redesigned else listing)(teas[first : first + PER_PAGE])
            more = f'<a rel="next" href="?page={number + 1}">Next page</a>' if first + PER_PAGE < len(teas) else ""
            response = page(f"{title}, page {number}", "Prices are for 100 g.", items + more)
            if self.has_outage and first:
                response = page("Maintenance", "We will be back soon.", "")._replace(status=503)
            pages[f"{path}?page={number}" if first else path] = response
        return pages


def listing(teas: Iterable[Tea]) -> str:
    items = "".join(
        f'<li class="product"><a href="/shop/{tea.sku}">{tea.name}</a> '
        f'<span class="price">€{tea.price:.2f}</span></li>\n'
        for tea in teas
    )
    return f"<ul>\n{items}</ul>\n"


def _redesigned_listing(teas: Iterable[Tea]) -> str:
    items = "".join(
        f'<article class="card"><h2><a href="/shop/{tea.sku}">{tea.name}</a></h2>'
        f'<p class="amount">{tea.price:.2f} €</p></article>\n'
        for tea in teas
    )
    return f"<section>\n{items}</section>\n"


def _product_page(tea: Tea) -> SampleResponse:
    offer = {"price": tea.price, "priceCurrency": "EUR", "availability": "https://schema.org/InStock"}
    data = {"@type": "Product", "sku": tea.sku, "name": tea.name, "offers": offer}
    body = (
        f'<p class="price">€{tea.price:.2f}</p>\n<p class="stock">{tea.stock} in stock</p>\n'
        f'<dl><dt>Article</dt><dd class="sku">{tea.sku}</dd><dt>Origin</dt><dd>{tea.origin}</dd></dl>\n'
        f'<script type="application/ld+json">{json.dumps(data)}</script>'
    )
    return page(tea.name, "Loose tea in a bag of 100 g.", body)
