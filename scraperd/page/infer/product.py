"""This module finds a product's name, price and other standard fields on any shop's page, for `product:`.

Each field comes from the page's schema.org data if that has it, else from its <meta> tags, and else from what the page
shows near the product's heading. A field with no good answer is None.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any

from scraperd.page.infer.metadata import PageMetadata, ancestors, overlap, words_of
from scraperd.page.infer.prices import ShownPrice, belongs_elsewhere, currency_code, shown_prices
from scraperd.page.numbers import first_number
from scraperd.page.structured.schema_org import SchemaObject, VisibleText
from scraperd.page.text.visible import one_line

_AVAILABILITIES = {
    **dict.fromkeys(
        ("instock", "instoreonly", "onlineonly", "limitedavailability", "madetoorder", "available"), "InStock"
    ),
    **dict.fromkeys(("outofstock", "soldout", "discontinued", "oos", "unavailable"), "OutOfStock"),
    **dict.fromkeys(("preorder", "presale", "backorder"), "PreOrder"),
}
_SHOWN_AVAILABILITIES = {
    "OutOfStock": re.compile(
        r"(?:sorry,? )?(?:this (?:item |product )?is )?(?:currently |temporarily )?(?:out of stock|sold out|unavailable"
        r"|no longer available|not available)|ausverkauft"
        r"|(?:derzeit )?nicht (?:mehr )?(?:verfügbar|lieferbar|auf lager)"
        r"|(?:en )?rupture de stock|épuisé|indisponible|agotado|no disponible|esaurito|non disponibile|esgotado"
        r"|uitverkocht|niedostępny|нет в наличии|在庫切れ|売り切れ|缺货|售罄|품절"
    ),
    "PreOrder": re.compile(r"pre-?order(?: now)?|(?:jetzt )?vorbestellen|précommander?|preventa|предзаказ|予約する"),
    "InStock": re.compile(
        r"(?:\d+ )?in stock|add to (?:shopping )?(?:cart|basket|bag|trolley)|buy now|auf lager|sofort lieferbar"
        r"|in den (?:warenkorb|einkaufswagen)|en stock|ajouter au panier|(?:añadir|agregar) (?:al carrito|a la cesta)"
        r"|aggiungi al carrello|adicionar ao carrinho|in winkelwagen|(?:dodaj )?do koszyka|в наличии"
        r"|(?:добавить )?в корзину|在庫あり|カートに入れる|加入购物车"
    ),
}
_SKU_LABEL = (
    r"sku|asin|(?:item|article|product|stock|catalog(?:ue)?|style|part) ?(?:#|no\b|nr\b|number|code|id\b)"
    r"|art(?:ikel)?\.?[- ]?(?:nr|nummer)|bestell-?(?:nr|nummer)|r[ée]f(?:[ée]rence|erencia)?|c[oó]digo(?: do produto)?"
    r"|codice(?: articolo| prodotto)?|kod produktu|артикул|код товара|商品(?:番号|コード|编号)"
)
_SKU = re.compile(rf"(?:{_SKU_LABEL})(?!\w)[\s.:：#№\u200e\u200f]*+(\w[\w./-]{{1,38}}\w)?", re.IGNORECASE)
_SKU_INPUTS = "input:is([name=sku i], [name=asin i], [name=product_sku i])"
_ID_IN_URL = re.compile(r"/(?:dp|sku|items?|itm|products?|p)/((?=[A-Z]*\d)[A-Z\d]{5,30})(?:\.html?)?(?=[/?]|$)")
_SKU_IN_SCRIPT = re.compile(rb'sku"\s*:\s*"([\w./-]{3,40})"')
_GTIN = re.compile(r"(?:gtin|ean|upc|isbn|barcode)(?:-?1[23])?(?!\w)[\s.:：#\u200e\u200f]*+([\d-]{8,17})?", re.I)
_BRAND = re.compile(r"(?:brand|marke|hersteller|marque|marca|merk|бренд)\s*(?:[:：]\s*(.{2,40})?)?$", re.IGNORECASE)
_MACHINE_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_TEXTS_FOR_AVAILABILITY, _TEXTS_FOR_LABELS = 120, 300
_MAX_LABEL_CHARS = 80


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
    def _shown_prices(self) -> list[ShownPrice]:
        return shown_prices(self._page)

    @cached_property
    def _offer(self) -> tuple[float | None, list[SchemaObject]]:
        """The price that the markup states, and the offers that have it.

        If the markup states several prices, the one that the page shows is taken.
        """
        priced = [(price, offer) for offer in self._offers for price in islice(self._prices_of(offer), 1)]
        prices = [price for price, _ in priced]
        if len(set(prices)) > 1:
            prices = [each.amount for each in self._shown_prices if each.amount in prices] or prices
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
        page = self._page
        heading = one_line(page.heading) if page.heading else None
        described = next(iter(page.texts(self._described, "name")), None)
        return described or (heading or next(iter(page.titles), None) if self._is_product_page else None)

    @property
    def _is_product_page(self) -> bool:
        is_declared = any("product" in kind.lower() for kind in self._page.meta("og:type"))
        return bool(self._described or is_declared or self.price or self.availability)

    @cached_property
    def price(self) -> float | None:
        tagged = self._page.meta("product:sale_price:amount", "product:price:amount", "og:price:amount")
        stated = self._offer[0] or next(self._amounts(tagged), None)
        return stated or next((each.amount for each in self._shown_prices), None)

    @property
    def currency(self) -> str | None:
        page = self._page
        paths = (("priceCurrency",), ("priceSpecification", "priceCurrency"))
        stated = chain(
            (text for offer in self._offer[1] for path in paths for text in page.texts(offer, *path)),
            page.meta("product:price:currency", "og:price:currency"),
        )
        if code := next((text.upper() for text in stated if re.fullmatch("[A-Za-z]{3}", text)), None):
            return code
        return next((currency_code(each.sign, page) for each in self._shown_prices if each.amount == self.price), None)

    @cached_property
    def availability(self) -> str | None:
        page = self._page
        written = [text for offer in self._offer[1] for text in page.texts(offer, "availability")]
        written = written or list(page.meta("product:availability", "og:availability"))
        stated = {_AVAILABILITIES.get(re.sub("[^a-z]", "", each.lower().rpartition("/")[2])) for each in written}
        if best := next((each for each in ("InStock", "PreOrder", "OutOfStock") if each in stated), None):
            return best  # A product is in stock if any of its variants is.
        for node, text in islice(page.texts_after_heading(), _TEXTS_FOR_AVAILABILITY):
            phrase = " ".join(text[:_MAX_LABEL_CHARS].lower().rpartition(":")[2].split()).strip(".!")
            shown = next((name for name, says in _SHOWN_AVAILABILITIES.items() if says.fullmatch(phrase)), None)
            if shown and node.parent and not belongs_elsewhere(node.parent, page):
                is_disabled = any("disabled" in each.attrs for each in ancestors(node.parent, 3))
                if shown == "OutOfStock" or not is_disabled:
                    return shown
        return None

    def _stated(self, *names: str) -> Iterator[str]:
        """Yields the texts of these schema.org properties of the product, and then of its offers."""
        holders = [self._described, *self._offer[1]]
        return (text for holder in holders for name in names for text in self._page.texts(holder, name))

    @cached_property
    def _short_texts(self) -> list[str]:
        """The texts around the heading that could be a label or its value, in the page's order."""
        if not self._is_product_page:
            return []
        before = reversed(list(islice(self._page.texts_before_heading(), 10)))
        texts = (text for _, text in chain(before, islice(self._page.texts_after_heading(), _TEXTS_FOR_LABELS)))
        return [text[: _MAX_LABEL_CHARS + 1] for text in texts if text.strip(":：#\u200e\u200f \n")]

    def _labelled(self, label: re.Pattern[str]) -> Iterator[str]:
        """Yields the values that the page shows after a label, in the same text or in the next one."""
        texts = self._short_texts
        for text, following in zip(texts, [*texts[1:], ""], strict=False):
            if len(text) <= _MAX_LABEL_CHARS and (found := label.match(text)):
                if found[1]:
                    yield found[1]
                elif found.end() == len(text) and len(following) <= 40:
                    yield following.lstrip(":：# ")

    @property
    def sku(self) -> str | None:
        stated = chain(self._stated("sku"), self._page.meta("product:retailer_item_id", "product:sku"))
        shown = (text for text in self._labelled(_SKU) if re.search(r"\d", text) and " " not in text)
        inputs = (
            node.attrs.sget("value")
            for node in self._page.root.css(_SKU_INPUTS)
            if self._is_product_page and not belongs_elsewhere(node, self._page)
        )
        in_url = _ID_IN_URL.findall(self._page.document.url.target) if self._is_product_page else ()
        values = filter(None, chain(inputs, stated, shown, self._stated("productID"), self._skus_in_scripts(), in_url))
        return next((_SKU.sub(r"\1", text) if _SKU.fullmatch(text) and ":" in text else text for text in values), None)

    def _skus_in_scripts(self) -> Iterator[str]:
        """Yields the SKU in the data of the page's scripts, unless they name several, as for related products."""
        if self._is_product_page:
            found = set(_SKU_IN_SCRIPT.findall(self._page.document.body))
            yield from [found.pop().decode()] if len(found) == 1 else ()

    @property
    def gtin(self) -> str | None:
        stated = self._stated("gtin", "gtin13", "gtin12", "gtin14", "gtin8", "isbn")
        values = chain(stated, self._page.meta("product:ean", "product:upc", "product:gtin"), self._labelled(_GTIN))
        return next(filter(_is_gtin, (text.replace("-", "") for text in values)), None)

    @property
    def brand(self) -> str | None:
        values = chain(
            self._stated("brand", "manufacturer"), self._page.meta("product:brand", "og:brand"), self._labelled(_BRAND)
        )
        return next(filter(None, values), None)

    @property
    def image(self) -> str | None:
        page = self._page
        images = page.values(self._described, "image")
        urls = (each.get("url") or each.get("contentUrl") if isinstance(each, dict) else each for each in images)
        tagged = page.meta("og:image", "twitter:image") if self._is_product_page else ()
        return next((page.document.absolute(url) for url in chain(urls, tagged) if url and isinstance(url, str)), None)


def _is_gtin(text: str) -> bool:
    """Says whether the text has the length and the check digit of an EAN, a UPC or an ISBN-13."""
    if not (text.isascii() and text.isdigit() and len(text) in (8, 12, 13, 14) and int(text)):
        return False
    return sum(int(digit) * (3 if place % 2 else 1) for place, digit in enumerate(reversed(text))) % 10 == 0
