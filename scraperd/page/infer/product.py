"""This module finds a product's name, price and other standard fields on any shop's page, for `product:`.

Each field comes from the page's schema.org data if that has it, else from its <meta> tags, and else from what the page
shows near the product's heading. A field with no good answer is None.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any

from scraperd.page.infer import codes
from scraperd.page.infer.availability import shown_availabilities, stated_availability
from scraperd.page.infer.elsewhere import belongs_elsewhere
from scraperd.page.infer.metadata import PageMetadata, overlap, words_of
from scraperd.page.infer.prices import ShownPrices, currency_code, shown_prices
from scraperd.page.numbers import first_number
from scraperd.page.structured.schema_org import SchemaObject, VisibleText
from scraperd.page.text.visible import one_line

_MACHINE_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_BUY_CONTROLS = (
    'form[action*="cart/add"], :is(form, button, input):is([name*=add-to-cart], [id*=add-to-cart], [id*=addtocart i],'
    " [class*=add-to-cart], [class*=add_to_cart], [class*=addtocart i], [value='add to cart' i])"
)


class Product:
    """The product that a page is about. Each public attribute is one field of `product:`."""

    def __init__(self, page: PageMetadata) -> None:
        self._page = page

    @cached_property
    def _described(self) -> SchemaObject | None:
        """The page's own product in its schema.org data. Others may be related products, or the rows of a listing."""
        page = self._page
        products = page.document.schema_objects.of_type("Product") or []
        if not products:
            return None
        titles = [words_of(each) for each in [*page.titles, *([one_line(page.heading)] if page.heading else [])]]

        def likeness(product: SchemaObject) -> float:
            name = words_of(" ".join(page.texts(product, "name")[:1]))
            return max((overlap(name, title) for title in titles), default=0.0)

        if len(products) == 1:
            is_another = page.heading and page.texts(products[0], "name") and not likeness(products[0])
            return None if is_another else products[0]
        best = max(products, key=lambda each: (likeness(each) >= 0.5, "offers" in each, round(likeness(each), 1)))
        return best if likeness(best) >= 0.5 or len({str(each.get("name")) for each in products}) < 3 else None

    @cached_property
    def _offers(self) -> list[SchemaObject]:
        page, product = self._page, self._described
        paths = (("offers",), ("offers", "offers"), ("hasVariant", "offers"))
        offers = [offer for path in paths for offer in page.values(product, *path) if isinstance(offer, dict)]
        if product is None and len(loose := page.document.schema_objects.of_type("Offer") or []) == 1:
            return loose
        return [*offers, *([product] if product and "price" in product else [])]

    @cached_property
    def _shown_prices(self) -> ShownPrices:
        return shown_prices(self._page)

    @cached_property
    def _offer(self) -> tuple[float | None, list[SchemaObject]]:
        """The price that the markup states, and the offers that have it.

        If the markup states several prices, the one that the page shows is taken.
        """
        priced = [(price, offer) for offer in self._offers for price in islice(self._prices_of(offer), 1)]
        prices = [price for price, _ in priced]
        if len(set(prices)) > 1:
            prices = [each.amount for each in self._shown_prices.current if each.amount in prices] or prices
        return (prices[0], [offer for price, offer in priced if price == prices[0]]) if prices else (None, self._offers)

    def _prices_of(self, offer: SchemaObject) -> Iterator[float]:
        page = self._page
        specifications = [each for each in page.values(offer, "priceSpecification") if isinstance(each, dict)]
        current = [each for each in specifications if not re.search("List|Strike|MSRP", str(each.get("priceType")))]
        written = (
            value for each in (offer, *current) for name in ("price", "lowPrice") for value in page.values(each, name)
        )
        return self._amounts(written)

    def _amounts(self, values: Iterable[Any]) -> Iterator[float]:
        """Yields the values that are prices, as numbers. Shops write 0 where they show no price."""
        for value in values:
            text = str(value).strip()
            if _MACHINE_NUMBER.fullmatch(text) and not isinstance(value, VisibleText):
                amount: float | None = float(text)
            else:
                amount = first_number(text, self._page.document.language) if isinstance(value, str) else None
            if amount and 0 < amount < 1e12:
                yield int(amount) if amount == int(amount) else amount

    @property
    def name(self) -> str | None:
        described = next(iter(self._page.texts(self._described, "name")), None)
        return described or (self._shown_name() if self._is_product_page else None)

    def _shown_name(self) -> str | None:
        """Returns the main heading, or the page's title if the heading has more than the name, or less."""
        page = self._page
        if page.heading is None:
            return next((title for title in page.titles if not page.names_site(title)), None)
        heading = one_line(page.heading)
        texts = [" ".join(text.split()) for _, text in page.texts_after_heading(4)]
        main_parts = [text for text in texts if text in heading and len(text) >= len(heading) * 0.4]
        with_subtitle = [f"{heading} {text}" for text in texts]
        return next((each for each in (heading, *main_parts, *with_subtitle) if each in page.titles), heading)

    @property
    def _is_product_page(self) -> bool:
        return bool(self.price) or self._is_marked_as_product

    @cached_property
    def _is_marked_as_product(self) -> bool:
        """Says whether something other than a price shows that the page is about a product."""
        page = self._page
        is_declared = any("product" in kind.lower() for kind in page.meta("og:type"))
        return bool(self._described or is_declared or self.availability or self._has_buy_control)

    @property
    def _has_buy_control(self) -> bool:
        page = self._page
        controls = page.root.css(_BUY_CONTROLS)[:5] if page.heading else []
        return any("disabled" not in each.attrs and not belongs_elsewhere(each, page) for each in controls)

    @cached_property
    def price(self) -> float | None:
        tagged = self._page.meta("product:sale_price:amount", "product:price:amount", "og:price:amount")
        stated = self._offer[0] or next(self._amounts(tagged), None)
        shown = next(iter(self._shown_prices.current), None)
        if stated:
            return shown.amount if shown and self._corrects(shown.amount, stated) else stated
        if shown is None:
            return None
        is_article = self._page.document.schema_objects.of_type("Article")
        return shown.amount if (shown.is_prominent and not is_article) or self._is_marked_as_product else None

    def _corrects(self, shown: float, stated: float) -> bool:
        """Says whether the page shows why the price in its markup is not what a buyer pays."""
        prices = self._shown_prices
        if any(each.amount == stated for each in prices.current):
            return False
        # The markup may give the price in cents, or write 1299 as "1.299".
        is_misread = stated == round(shown * 100) or round(stated * 1000, 2) == shown
        highest = self._amounts(value for offer in self._offer[1] for value in self._page.values(offer, "highPrice"))
        return is_misread or stated in prices.former or stated < shown <= max(highest, default=0)

    @property
    def currency(self) -> str | None:
        page = self._page
        paths = (("priceCurrency",), ("priceSpecification", "priceCurrency"))
        stated = chain(
            (text for offer in self._offer[1] for path in paths for text in page.texts(offer, *path)),
            page.meta("product:price:currency", "og:price:currency"),
        )
        if code := next((text.upper() for text in stated if re.fullmatch("[A-Za-z]{3}", text)), None):
            return "RUB" if code == "RUR" else code  # Russian shops still write the code that ended in 1998.
        signs = (each.sign for each in self._shown_prices.current if each.amount == self.price)
        return next((currency_code(sign, page) for sign in signs), None)

    @cached_property
    def availability(self) -> str | None:
        page = self._page
        written = [text for offer in self._offer[1] for text in page.texts(offer, "availability")]
        written = written or list(page.meta("product:availability", "og:availability"))
        stated = stated_availability(written)
        if stated and (stated != "InStock" or len(self._offers) > 1):
            return stated
        shown = shown_availabilities(page)
        if stated and shown[:1] == ["OutOfStock"] and "InStock" not in shown and not self._has_buy_control:
            return "OutOfStock"  # Some templates write "InStock" into the markup of every product.
        return stated or next(iter(shown), None)

    def _stated(self, *names: str) -> Iterator[str]:
        """Yields the texts of these schema.org properties of the product, and then of its offers."""
        holders = [self._described, *self._offer[1]]
        return (text for holder in holders for name in names for text in self._page.texts(holder, name))

    @cached_property
    def _labels(self) -> codes.Labels:
        return codes.labelled_values(self._page) if self._is_product_page else {}

    @property
    def sku(self) -> str | None:
        if not self._is_product_page:
            return None
        stated = chain(self._stated("sku"), self._page.meta("product:retailer_item_id", "product:sku"))
        return codes.find_sku(self._page, self._labels, list(stated), list(self._stated("productID")))

    @property
    def gtin(self) -> str | None:
        stated = self._stated("gtin", "gtin13", "gtin12", "gtin14", "gtin8", "isbn")
        tagged = self._page.meta("product:ean", "product:upc", "product:gtin")
        values = chain(stated, tagged, self._labels.get("gtin", ()))
        return next(filter(codes.is_gtin, (text.replace("-", "") for text in values)), None)

    @property
    def brand(self) -> str | None:
        stated = chain(self._stated("brand", "manufacturer"), self._page.meta("product:brand", "og:brand"))
        return next(stated, None) or next(iter(self._labels.get("brand", ())), None)

    @property
    def image(self) -> str | None:
        page = self._page
        images = page.values(self._described, "image")
        urls = (each.get("url") or each.get("contentUrl") if isinstance(each, dict) else each for each in images)
        tagged = page.meta("og:image", "twitter:image") if self._is_product_page else ()
        return next((page.document.absolute(url) for url in chain(urls, tagged) if url and isinstance(url, str)), None)
