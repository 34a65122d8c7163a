"""This module says whether a product is in stock, from the page's markup or from its notices and its buy button."""

import re
from collections.abc import Iterable

from selectolax.lexbor import LexborNode

from scraperd.page.infer.elsewhere import belongs_elsewhere, is_named_hidden
from scraperd.page.infer.metadata import PageMetadata, ancestors, names_of

_STATED = {
    **dict.fromkeys(
        ("instock", "instoreonly", "onlineonly", "limitedavailability", "madetoorder", "available"), "InStock"
    ),
    **dict.fromkeys(("outofstock", "soldout", "discontinued", "oos", "unavailable"), "OutOfStock"),
    **dict.fromkeys(("preorder", "presale", "backorder", "availablefororder"), "PreOrder"),
}
# The words that may lead up to a phrase, as in "Sorry, this item is currently sold out".
_LEAD_IN = (
    r"sorry|this|the|item|product|listing|is|has|been|currently|temporarily|now|dieser|dieses|der|artikel|produkt|ist"
    r"|leider|derzeit|zurzeit|aktuell|momentan|vorübergehend|ce|cet|produit|article|est|actuellement|temporairement"
    r"|este|producto|produto|artículo|está|actualmente|temporalmente|questo|prodotto|articolo|è|attualmente|al momento"
    r"|momentaneamente|tijdelijk|momenteel|chwilowo|tillfälligt|товар|товара|временно"
)
_OUT_OF_STOCK = (
    r"out[ -]of[ -]stock(?: online)?|sold ?out|unavailable|(?:no longer|not) (?:available|in stock)(?: online)?"
    r"|discontinued|(?:notify|e-?mail) me when (?:available|(?:back )?in stock)"
    r"|ausverkauft|vergriffen|nicht (?:mehr )?(?:verfügbar|lieferbar|auf lager|vorrätig|erhältlich)"
    r"|(?:en )?rupture de stock|épuisé|indisponible|n['’]est plus (?:disponible|en stock)|agotado"
    r"|no (?:está )?disponible"
    r"|sin (?:stock|existencias)|fuera de stock|esaurito|non (?:è )?(?:più )?disponibile|esgotado|indisponível"
    r"|fora de estoque|uitverkocht|niet (?:meer )?(?:op voorraad|leverbaar|beschikbaar)|niedostępny|brak w magazynie"
    r"|wyprzedane|vyprodáno|není skladem|slutsåld|slut i lager|udsolgt|utsolgt|ikke på lager|loppuunmyyty|elfogyott"
    r"|stoc epuizat|tükendi|stokta yok|εξαντλήθηκε|нет в (?:наличии|продаже)|распродано?|закончился"
    r"|немає в наявності|hết hàng|stok habis|在庫切れ|在庫なし|売り切れ|完売|缺货|缺貨|已?售[罄完]|품절"
)
_PRE_ORDER = (
    r"pre-?order(?: now)?|available (?:for pre-?order|on backorder)|(?:jetzt )?vorbestellen|précommander?|preventa"
    r"|preordina|предзаказ|予約する"
)
_IN_STOCK = (
    r"(?:only )?(?:\d+\+? )?(?:left )?in stock|add to (?:my |your )?(?:shopping )?(?:cart|basket|bag|trolley)"
    r"|buy (?:it )?now|auf lager|sofort (?:lieferbar|verfügbar)|vorrätig|in den (?:warenkorb|einkaufswagen)|e[nm] stock"
    r"|ajouter au panier|(?:añadir|agregar) (?:al carr(?:it)?o|a la cesta)|aggiungi al carrello|em estoque"
    r"|adicionar ao carrinho|in (?:de )?winkel(?:wagen|mand(?:je)?)|op voorraad|(?:dodaj )?do koszyka|skladem"
    r"|(?:přidat |vložit )?do košíku|lägg i (?:varu|kund)(?:korg|vagn)(?:en)?|(?:i|på) lager|læg i kurv|kosárba"
    r"|adaugă în coș|sepete ekle|(?:есть )?в наличии|(?:добавить )?в корзину|в наявності|在庫あり|カートに入れる"
    r"|加入购物车|加入購物車|장바구니 담기"
)
_PHRASE = re.compile(
    rf"(?:(?:{_LEAD_IN}),? )*(?:(?P<OutOfStock>{_OUT_OF_STOCK})|(?P<PreOrder>{_PRE_ORDER})|(?P<InStock>{_IN_STOCK}))"
    r"(?:$|[.!,。]| [-–—|(])"
)
# A notice in such an element is about one size or colour, or is a badge that a style sheet shows only when it applies.
_NAMED_PARTIAL = re.compile(
    r"swatch|badge|size-?(?:picker|select|option|list|button)|variant-(?:option|picker|input)|pick-?up|store-"
)
_MAX_TEXTS, _MAX_PHRASE_CHARS = 120, 80


def stated_availability(values: Iterable[str]) -> str | None:
    """Returns the availability in the markup of a product's offers. It is in stock if any of its variants is."""
    stated = {_STATED.get(re.sub("[^a-z]", "", each.lower().rpartition("/")[2])) or _meaning(each) for each in values}
    return next((each for each in ("InStock", "PreOrder", "OutOfStock") if each in stated), None)


def shown_availabilities(page: PageMetadata) -> list[str]:
    """Returns what the notices and buy buttons under the product's heading say, the most telling first."""
    found, from_badges = [], []
    for element, text in page.texts_after_heading(_MAX_TEXTS):
        if not (meaning := _meaning(text)) or belongs_elsewhere(element, page) or is_named_hidden(element):
            continue
        if meaning == "OutOfStock" and _is_partial(element):
            from_badges += [meaning] if "badge" in names_of(element) else []
        elif meaning == "OutOfStock" or not any("disabled" in each.attrs for each in ancestors(element, 3)):
            found.append(meaning)
    return found + from_badges


def _meaning(text: str) -> str | None:
    found = _PHRASE.match(" ".join(text[:_MAX_PHRASE_CHARS].lower().rpartition(":")[2].split()))
    return found.lastgroup if found else None


def _is_partial(element: LexborNode) -> bool:
    return any(each.tag == "label" or _NAMED_PARTIAL.search(names_of(each)) for each in ancestors(element, 3))
