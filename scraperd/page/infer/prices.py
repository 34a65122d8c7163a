"""This module finds the price that a product page shows.

It looks at each amount of money near the product's heading. An amount gains by being close to the heading and by being
named as a price. It is ruled out if it is a former price, is about shipping or savings, or belongs to another product.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise, takewhile
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.page.currencies import CODES, CODES_BY_COUNTRY, SIGN
from scraperd.page.infer.elsewhere import belongs_elsewhere, is_named_hidden
from scraperd.page.infer.metadata import PageMetadata, ancestors, names_of
from scraperd.page.numbers import first_number
from scraperd.page.text.figures import BOUNDARY, figure_text, is_struck_out

_CURRENCY = re.compile(SIGN)
_RAISED_CENTS = "[⁰¹²³⁴-⁹]{2}"
_LOWERED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹’", "0123456789'")
# Thousands may be set off by spaces, and the cents may be raised or stand in an element of their own.
_FIGURE = (
    rf"\d+(?:[.,'’]\d+|\s\d{{3}}(?!\d))*"
    rf"(?:(?:\s?[.,]\s?|{BOUNDARY})\d\d(?![\d%])|[.,]?\s?{_RAISED_CENTS}|[.,:][-–])?"
)
# Such as "$24.50", "$24.50 CAD", "24,50 zł" or "24€50". The "50 €" of "24 50 €" may be cents, so it is left out.
_AMOUNT = re.compile(
    rf"(?P<before>{SIGN})[.\s]*(?P<figure>{_FIGURE})(?:\s(?=[A-Z]{{3}}\b)(?P<code>{SIGN})(?!\s?\d))?"
    rf"|(?<![\d.,{BOUNDARY}])(?!(?<=\d\s)\d\d\s)(?P<figure_first>{_FIGURE})\s*(?P<after>{SIGN})"
    rf"(?P<cents>(?<=\d€)\d\d|{_RAISED_CENTS})?(?!\d)"
)
_ONLY_FIGURE = re.compile(_FIGURE)
_SEPARATE_CENTS = re.compile(rf"[.,]?(?:{BOUNDARY}(\d\d)|{BOUNDARY}?({_RAISED_CENTS}))$")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")

# What the words before an amount, and those after it, may say about it.
_FORMER = (
    r"was|before|originally|rrp|msrp|srp|uvp|m\.?r\.?p|pvpr?|statt|vorher|bisher|avant|antes|^de(?=:)|compare at"
    r"|(?:list|old|original|previous|retail|suggested|starting) (?:retail )?(?:price|bid)|prix (?:barré|conseillé)"
    r"|estimate|prezzo di listino|adviesprijs|старая цена|原價|原价|定価|정가"
)
_SAYS_FORMER = re.compile(rf"(?<!\w)(?:{_FORMER})\W*$", re.IGNORECASE)
_SAYS_CURRENT = re.compile(
    r"(?<!\w)(?:(?:sale|special|our|your|current|offer|discounted) price(?: is)?|sale|now|only|jetzt|nur|angebotspreis"
    r"|prix (?:soldé|réduit|promotionnel)|ahora|precio de oferta|prezzo scontato|por)\W*$",
    re.IGNORECASE,
)
_SAYS_PRICE = re.compile(r"(?:price|preis|prix|precio|preço|prezzo|prijs|pris|cena|цена|価格|价格)\W*", re.IGNORECASE)
_SAYS_OTHER_BEFORE = re.compile(
    r"ship|deliver|postage|versand|livraison|env[ií]o|frete|spedizion|verzend|dostaw|доставк|送料|\bsave\b|saving|spar"
    r"|[ée]conom|ahorr|bespaar|скидк|discount\b|rabatt|rebate|coupon|\bover\b|\bspend|orders?\b|\bvalue\b"
    r"|worth|payments?|instal|\bemi\b|month|monat|as low as .*with|cuotas|\d ?x\b|deposit|pfand"
    r"|subscri|member|subtotal|invoice|\bfee\b|[-+−]$",
    re.IGNORECASE,
)
_SAYS_OTHER_AFTER = re.compile(
    r"[\s*)]*(?:(?:off|discount|savings?|value|rabatt|gespart|de (?:réduction|remise|descuento)|cashback|credit|coupon"
    r"|gift|or more|monthly|mtl|a month|x ?\d+)\b|(?:for )?(?:shipping|delivery|postage|versand\w*)\W*$"
    r"|(?:/|(?:per|pro|je|par|por|al?) ) ?(?:[\d.,]+ ?)?"
    r"(?:kg|g|ml|l|liter|litre|(?:fl\.? ?)?oz|ounce|lb|count|mo|month|monat|mois|mes|wk|week|serving)\b)",
    re.IGNORECASE,
)
_TAX_NOTE = re.compile(r"(?:\b(?:plus|zzgl|in[ck]l?|ex[ck]?l?)\b|\+).*", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]")

# What the classes and the ids of the elements around it may say.
_NAMED_PRICE = re.compile(r"price|preis|prix|pre[cç]i?o|prezzo|prijs|cost|amount|money")
_NAMED_CURRENT = re.compile(r"sale|special|final|current|now\b|new\b|our.?price|actual|offer")
_NAMED_OTHER = re.compile(
    r"(?<![bfghms])old|was(?!h)|before(?!:)|compare|strike|cross|original|previous|list.?price|retail|rrp|msrp|saving"
    r"|per-?unit|unit-?price|ex(?:cl\w*)?[-_]?(?:tax|vat)|without-?tax|instal"
)

_TEXTS_AFTER, _TEXTS_BEFORE, _TEXTS_WITHOUT_SIGN = 250, 12, 30
_TEXTS_AFTER_SURE = 10  # how far the search goes on after an amount that is surely a price
_MAX_PRICE_CHARS = 60
_MAX_MENTIONS = 16
_ENOUGH, _SURE = 1.0, 3.0


class ShownPrice(NamedTuple):
    """An amount of money on the page, with the sign or code that stands beside it."""

    amount: float
    sign: str
    score: float = 0
    place: int = 0  # the number of its text, counted from the heading
    is_bare: bool = False  # no words describe it, other than "now" or the like

    @property
    def is_prominent(self) -> bool:
        """Says whether the amount is a price by itself, even on a page that has no other mark of a product."""
        return self.score >= _SURE or (self.score >= 2 and 0 <= self.place <= 10)


class ShownPrices(NamedTuple):
    current: list[ShownPrice]  # the amounts that could be the product's price, the likeliest first
    former: set[float]  # those that are struck out, or have a label such as "was"


class _Amount(NamedTuple):
    """An amount as it is written, with the words on either side of it in its element."""

    value: float
    sign: str
    before: str
    after: str


class _Mention(NamedTuple):
    """A text with a currency sign, and what stands around it."""

    element: LexborNode
    text: str
    place: int
    label: str  # the words of the text before it
    following: str


def shown_prices(page: PageMetadata) -> ShownPrices:
    """Returns the amounts of money that the page shows for its own product."""
    prices, last_place = ShownPrices([], set()), _TEXTS_AFTER
    for mention in islice(_mentions(page), _MAX_MENTIONS):
        if mention.place > last_place:
            break
        for amount in () if belongs_elsewhere(mention.element, page) else _amounts_of(mention, page):
            if _is_former(amount, mention):
                prices.former.add(amount.value)
            elif (score := _score(amount, mention)) >= _ENOUGH:
                is_bare = _is_bare(amount, mention)
                prices.current.append(ShownPrice(amount.value, amount.sign, score, mention.place, is_bare))
                if score >= _SURE and mention.place >= 0:
                    last_place = min(last_place, mention.place + _TEXTS_AFTER_SURE)
    prices.current.sort(key=lambda each: -each.score)
    return ShownPrices(_reduced_first(prices.current) or _price_without_sign(page), prices.former)


def _mentions(page: PageMetadata) -> Iterator[_Mention]:
    """Yields the texts around the heading that have a currency sign."""
    texts_before = page.texts_before_heading(_TEXTS_BEFORE)
    texts = pairwise(chain(texts_before, page.texts_after_heading(_TEXTS_AFTER), [(page.root, "")]))
    label = ""
    for place, ((element, text), (_, following)) in enumerate(texts, -len(texts_before)):
        if len(text) <= _MAX_PRICE_CHARS and _CURRENCY.search(text):
            yield _Mention(element, text, place, label, following)
            label = ""
        elif _WORD.search(text):
            label = text[-_MAX_PRICE_CHARS:]
        elif "%" not in text and text != ":":  # "You save: (20%) $6" keeps its label.
            label = ""


def _amounts_of(mention: _Mention, page: PageMetadata) -> Iterator[_Amount]:
    """Yields the amounts that the currency signs in one text belong to."""
    text = _text_with_amount(mention)
    found = list(_AMOUNT.finditer(text))
    written = ["".join(each[0].split()) for each in _AMOUNT.finditer(mention.text)]
    ours = [each for each in found if any(part in "".join(each[0].split()) for part in written)] or found[:1]
    edges = [0, *(edge for each in found for edge in each.span()), len(text)]
    for number, each in enumerate(found):
        sign = each["code"] or each["before"] or each["after"]
        figure = each["figure"] or each["figure_first"] + (BOUNDARY + each["cents"] if each["cents"] else "")
        if each in ours and (value := _value(figure, sign, page)):
            before, after = text[edges[2 * number] : each.start()], text[each.end() : edges[2 * number + 3]]
            yield _Amount(value, sign, before.replace(" - ", "").strip(), after.strip(" -–"))  # " - " joins a range


def _text_with_amount(mention: _Mention) -> str:
    """Returns the text of the nearest element with a whole amount, since the sign and the cents may have their own."""
    elements = takewhile(lambda each: len(each.text(strip=True)) <= 2 * _MAX_PRICE_CHARS, ancestors(mention.element, 3))
    texts = (figure_text(each).replace("\n", " ") for each in elements)
    text = next(filter(_AMOUNT.search, texts), mention.text)
    if re.fullmatch(r"€\d\d", text) and re.fullmatch(rf"\d[\d\s.]*(?<=\d){text}", outer := next(texts, "")):
        return outer  # the cents of "24€50"
    return text


def _value(figure: str, sign: str, page: PageMetadata) -> float | None:
    """Reads a price's figure. Prices have no three decimals, except where English pages sell fuel or small parts."""
    language = page.document.language or ""
    figure = "".join(figure.split()).rstrip(".,:-–")
    if cents := _SEPARATE_CENTS.search(figure):
        return float(re.sub(r"\D", "", figure[: cents.start()]) + "." + (cents[1] or cents[2]).translate(_LOWERED))
    if _THOUSANDS.fullmatch(figure) and not (language.startswith("en") and sign in ("$", "£")):
        return int(figure[:-4] + figure[-3:])
    return first_number(figure.translate(_LOWERED), language or None)


def _is_former(amount: _Amount, mention: _Mention) -> bool:
    is_struck = any(is_struck_out(each, each.tag or "") for each in ancestors(mention.element, 4))
    return is_struck or bool(_SAYS_FORMER.search(amount.before or mention.label))


def _is_bare(amount: _Amount, mention: _Mention) -> bool:
    label = amount.before or mention.label
    is_described = _WORD.search(label) and not _SAYS_CURRENT.search(label)
    return not (is_described or _TAX_NOTE.match(amount.after or mention.following))


def _score(amount: _Amount, mention: _Mention) -> float:
    """Returns how much an amount looks like the price. It is 0 if the amount is plainly something else."""
    above = list(ancestors(mention.element, 4))
    names = [names_of(each) for each in above]
    label = amount.before or mention.label
    says_current = bool(_SAYS_CURRENT.search(label))
    says_price = says_current or bool(_SAYS_PRICE.fullmatch(label))
    says_other = not says_price and bool(_SAYS_OTHER_BEFORE.search(label))
    if (says_other and amount.before) or _SAYS_OTHER_AFTER.match(amount.after) or "swatch" in " ".join(names):
        return 0
    # The texts on either side are about the amount only if one short element holds them all, or a colon says so.
    is_in_phrase = len(above) > 1 and len(above[1].text(strip=True)) <= _MAX_PRICE_CHARS
    has_other_label = says_other and (is_in_phrase or label.endswith(":"))
    has_other_unit = is_in_phrase and not amount.after and bool(_SAYS_OTHER_AFTER.match(mention.following))
    distance = mention.place if mention.place >= 0 else 16 - 4 * mention.place
    price_names = " ".join(each for each in names if _NAMED_PRICE.search(each))
    other_words = ("" if says_price else amount.before) + _TAX_NOTE.sub("", amount.after)
    return (
        2.5
        - 2 * distance / (distance + 40)
        + 1.5 * bool(price_names or says_price)
        + 0.3 * bool(says_current or _NAMED_CURRENT.search(price_names))
        - min(len(other_words), 40) / 15
        - 1.5 * bool(_NAMED_OTHER.search(" ".join(names[:2])))
        - 2 * (has_other_label or has_other_unit)
        - is_named_hidden(mention.element)
    )


def _reduced_first(prices: list[ShownPrice]) -> list[ShownPrice]:
    """Puts a lower price first if it stands right beside the likeliest one, which a style sheet then strikes out."""
    for each in prices[1:]:
        best = prices[0]
        is_beside = abs(each.place - best.place) <= 3 and each.sign == best.sign and each.score > best.score - 0.6
        if is_beside and each.is_bare and best.amount / 5 <= each.amount < best.amount:
            return [each, *(other for other in prices if other.amount != best.amount)]
    return prices


def _price_without_sign(page: PageMetadata) -> list[ShownPrice]:
    """Returns the first figure under the heading that is named as a price, for shops whose style adds the sign."""
    for element, text in page.texts_after_heading(_TEXTS_WITHOUT_SIGN if page.heading else 0):
        names = " ".join(map(names_of, ancestors(element, 2))) if _ONLY_FIGURE.fullmatch(text) else ""
        if "price" not in names or _NAMED_OTHER.search(names) or belongs_elsewhere(element, page):
            continue
        around = figure_text(element.parent or element)[: 2 * _MAX_PRICE_CHARS]
        is_whole = text in _ONLY_FIGURE.findall(around) and not _AMOUNT.match(around)
        is_struck = any(is_struck_out(each, each.tag or "") for each in ancestors(element, 3))
        if is_whole and not is_struck and (value := _value(text, "", page)):
            return [ShownPrice(value, "")]
    return []


def currency_code(sign: str, page: PageMetadata) -> str | None:
    """Returns the ISO 4217 code for a currency sign.

    If many countries use the sign, the page's domain or language must decide which one is meant.
    """
    if sign in CODES:
        return CODES[sign]
    countries = CODES_BY_COUNTRY.get(sign.replace("￥", "¥"), {})
    places = [page.document.url.host.rpartition(".")[2], re.split("[-_]", (page.document.language or "").lower())[-1]]
    return next((countries[place] for place in places if place in countries), None)
