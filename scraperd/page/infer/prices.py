"""This module finds the price that a product page shows, for pages whose markup does not state it.

It looks at each amount of money near the product's heading. An amount gains by being close to the heading and by being
named as a price. It is ruled out if it is struck through, is about shipping or savings, or belongs to another product.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.page.currencies import CODES, CODES_BY_COUNTRY, SIGN
from scraperd.page.infer.metadata import PageMetadata, ancestors, names_of
from scraperd.page.numbers import first_number
from scraperd.page.text.figures import figure_text, is_struck_out

_CURRENCY = re.compile(SIGN)
_MAY_HAVE_CURRENCY = re.compile(r"\d|^.{1,4}$")  # a much quicker test than _CURRENCY
_FIGURE = r"\d[\d.,' \xa0\u202f⁰¹²³⁴⁵⁶⁷⁸⁹]*"
_AMOUNT = re.compile(rf"(?P<before>{SIGN})[.\s]*{_FIGURE}|{_FIGURE}(?:[,.][-–])?\s*(?P<after>{SIGN})")
_NOT_THE_PRICE = re.compile(
    r"ship|deliver|postage|versand|livraison|envío|frete|доставк|\bsave\b|saving|\boff\b|spar|économ|rebate|coupon"
    r"|\bwas\b|\brrp\b|\bmsrp\b|\buvp\b|\bm\.?r\.?p\b|list price|statt|\bover\b|\bspend|orders?\b|\bvalue\b|payments?"
    r"|instal|\bemi\b|month|/ ?mo\b|monat|\d ?x\b|(?:/|\bper|\bpro|\bje) ?(?:\d+ ?)?(?:kg|g|ml|l|oz|ounce|lb|count)\b",
    re.IGNORECASE,
)
_REDUCED_TO = re.compile(r"\b(?:sale(?: price)?|now|jetzt|nur)\b[\s:]*", re.IGNORECASE)
_TAX_NOTE = re.compile(r"(?:\b(?:plus|zzgl|in[ck]l|ex[ck]l)\b|\+).*", re.IGNORECASE)
_NAMED_OLD = re.compile(
    r"(?<![bgsh])old|was(?!h)|before|compare|strike|cross|original|previous|list.?price|retail|rrp|msrp|saving|per-?unit"
)
_NAMED_CURRENT = re.compile(r"sale|special|final|current|now\b|new\b|our.?price|actual|offer")
_NAMED_PRICE = re.compile(r"price|preis|prix|pre[cç]i?o|prezzo|prijs|cost|amount|money")
_NAMED_ELSEWHERE = re.compile(
    r"related|recommend|upsell|cross-?sell|similar|also|recently|accessor|carousel|mini-?cart|drawer|shipping|warranty"
)
_TEXTS_AFTER, _TEXTS_BEFORE = 250, 12
_MAX_PRICE_CHARS = 60
_MAX_AMOUNTS = 16
_ENOUGH = 1.0


class ShownPrice(NamedTuple):
    """An amount of money on the page, with the sign or code that stands beside it."""

    amount: float
    sign: str


def shown_prices(page: PageMetadata) -> list[ShownPrice]:
    """Returns the amounts that could be the product's price, the likeliest first."""
    after = enumerate(islice(page.texts_after_heading(), _TEXTS_AFTER))
    before = ((20 + 4 * place, each) for place, each in enumerate(islice(page.texts_before_heading(), _TEXTS_BEFORE)))
    signs = (
        (node.parent, text, distance)
        for distance, (node, text) in chain(before, after)
        if len(text) <= _MAX_PRICE_CHARS and _MAY_HAVE_CURRENCY.search(text) and _CURRENCY.search(text) and node.parent
    )
    scored = [found for sign in islice(signs, _MAX_AMOUNTS) for found in _score_amount(*sign, page)]
    return [price for score, price in sorted(scored, key=lambda each: -each[0]) if score >= _ENOUGH]


def _score_amount(
    parent: LexborNode, own: str, distance: int, page: PageMetadata
) -> Iterator[tuple[float, ShownPrice]]:
    """Yields the amount that a currency sign belongs to, with its score, unless it cannot be the product's price."""
    text, amount = own, None
    for element in ancestors(parent, 3):  # The sign, the units and the cents may each have an element of their own.
        if len(element.text(strip=True)) > 2 * _MAX_PRICE_CHARS or amount:
            break
        amount = _AMOUNT.search(text := figure_text(element).replace("\n", " "))
    amount = amount or _AMOUNT.search(text := own)
    if amount and (reduced := _REDUCED_TO.search(text, amount.end())):
        amount = _AMOUNT.match(text := text[reduced.end() :]) or amount
    if not amount or _NOT_THE_PRICE.search(text := text[: amount.end()] + _TAX_NOTE.sub("", text[amount.end() :])):
        return
    above = list(ancestors(parent, 4))
    names = [names_of(each) for each in above]
    price_names = " ".join(each for each in names if _NAMED_PRICE.search(each))
    if any(is_struck_out(each, each.tag or "") for each in above):
        return
    if belongs_elsewhere(parent, page):
        return
    rest = len(text) - len(amount[0])
    score = 2.5 - 2 * distance / (distance + 40) + 1.5 * bool(price_names) - min(rest, 40) / 15
    score += 0.3 * bool(_NAMED_CURRENT.search(price_names)) - 1.5 * bool(_NAMED_OLD.search(" ".join(names[:2])))
    if len(above) > 1 and len(label := above[1].text(strip=True, separator=" ")) <= _MAX_PRICE_CHARS:
        score -= 1.5 * bool(_NOT_THE_PRICE.search(label.partition(own)[0]))
    if value := first_number(amount[0], page.document.language):
        yield score, ShownPrice(value, amount["before"] or amount["after"])


def belongs_elsewhere(node: LexborNode, page: PageMetadata) -> bool:
    """Says whether the node is part of another product, the cart or the like, and not of the page's own product."""
    for element in ancestors(node, 10):
        is_link = element.tag == "a" and not element.attrs.sget("href", "#").startswith(("#", "javascript:"))
        if is_link or _NAMED_ELSEWHERE.search(names_of(element)):
            around_heading = ancestors(page.heading, 30) if page.heading else ()
            return all(each.mem_id != element.mem_id for each in around_heading)
    return False


def currency_code(sign: str, page: PageMetadata) -> str | None:
    """Returns the ISO 4217 code for a currency sign.

    If many countries use the sign, the page's domain or language must decide which one is meant.
    """
    if sign in CODES:
        return CODES[sign]
    countries = CODES_BY_COUNTRY.get(sign.replace("￥", "¥"), {})
    places = [page.document.url.host.rpartition(".")[2], re.split("[-_]", (page.document.language or "").lower())[-1]]
    return next((countries[place] for place in places if place in countries), None)
