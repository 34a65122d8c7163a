"""This module gathers the facts about a page that pagination needs.

They show whether two pages of a listing differ, and whether a page without items is the listing's real end or an error
that came with status 200.
"""

import re
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec
from selectolax.lexbor import LexborNode

from scraperd.model.entry import Notice
from scraperd.model.result import PagingClues
from scraperd.page.api_errors import message_in, reported_error
from scraperd.page.document import Document
from scraperd.page.markup.dom import Element
from scraperd.page.page import Page
from scraperd.page.recipe import Recipe
from scraperd.page.steps.step import Item, StepContext

_SHORT_TEXT_CHARS = 1000  # A longer page has content of its own, which may use any words.
_MAX_QUOTED_CHARS = 200

_NO_MORE = re.compile(
    r"\bno (?:\w+ ){0,2}(?:more|results?|items?|products?|posts?|articles?|entries|records?|matches|listings?|jobs)\b"
    r"|\b(?:nothing|not|none) (?:was |were |be )?found|nothing (?:here|more|to show|to see|matche)|\bno data\b"
    r"|\b0 (?:results|items)|(?:n't|n’t|not) find|no such page|page (?:does not|doesn't) exist|out of (?:range|bounds)"
    r"|invalid[_ ]page(?![_ ]?(?:size|token))|end of (?:the )?(?:list|results)|reached the end|that's all|\b404\b"
    r"|keine (?:\w+ )?(?:weiteren|ergebnisse|treffer|artikel|produkte|einträge)|nichts? gefunden"
    r"|aucune? (?:résultat|produit|article|annonce)|introuvable|no se (?:han? )?encontr|sin resultados"
    r"|no hay (?:más|resultados|productos)|nessun (?:risultato|prodotto|articolo)|nenhum (?:resultado|produto|item)"
    r"|geen (?:resultaten|producten)|niet gevonden|brak (?:wyników|produktów)|nie znaleziono"
    r"|inga (?:resultat|produkter)|не найден|нет (?:товаров|результатов)|bulunamadı"
    r"|見つかりません|該当する|没有(?:更多|找到)|暂无|결과가 없",
    re.IGNORECASE,
)
_UNAVAILABLE = re.compile(
    r"maintenance|back (?:soon|shortly)|right back|(?:temporarily|currently|service) (?:unavailable|closed|down)"
    r"|try again|something went wrong|(?:server|internal|database|unexpected|fatal) error|error (?:has )?occurred"
    r"|too many requests|rate limit|access denied|captcha|unusual traffic|are you a (?:robot|human)"
    r"|session (?:has )?(?:expired|timed out)|wartung|wieder (?:da|für sie)|vorübergehend|ein fehler"
    r"|indisponible|erreur|mantenimiento|volvemos pronto|manutenzione|manutenção|onderhoud|underhåll"
    r"|przerwa techniczna|prace serwisowe|технические работы|временно недоступ|bakım"
    r"|メンテナンス|维护|維護|점검",
    re.IGNORECASE,
)
_TRY_AGAIN = re.compile("try again", re.IGNORECASE)  # An empty search says this too, so it proves no outage.
_MEANS_OF_ACCESS = (
    r"(?:cursor|session|token|(?:api)?key|account|credentials?|subscription|scroll|context|database|index|table"
    r"|host|upstream|backend)"
)
_REQUEST_REFUSED = re.compile(
    rf"\b(?:{_MEANS_OF_ACCESS}|user)(?: id)?(?: \S{{0,80}}[\d'\"]\S{{0,80}})? "
    r"(?:was |is |were |could )?not (?:be )?found"
    rf"|\b(?:no|find) (?:(?:such|the|an?|your|this|valid|active|api|access|search) ){{0,3}}{_MEANS_OF_ACCESS}\b"
    r"|\bno more (?:\w+ )?(?:requests|calls|queries|credits|tokens|connections|attempts|retries) "
    r"(?:are )?(?:allowed|permitted|left|remaining|today)|\bno more (?:api \w+|requests|credits)\b"
    r"|\bexpired\b|\bquota\b|\bunauthori[sz]ed\b",
    re.IGNORECASE,
)
_CART = r"(?:cart|basket|bag|trolley|wish ?list|warenkorb|panier|carrito|carrello|carrinho|winkelwagen|koszyku?)"
_CART_NAME = re.compile(rf"(?<![a-z])(?:mini|shopping)?{_CART}(?![a-z])", re.IGNORECASE)
_EMPTY_CART = re.compile(
    rf"\b{_CART}\W{{1,4}}0 items|\b(?:no|0|keine|aucun|nessun|nenhum|geen|brak) (?:\w+ ){{1,2}}"
    rf"(?:in|im|dans|en|nel|no|w) (?:\w+ ){{0,2}}{_CART}\b",
    re.IGNORECASE,
)
_MAX_CART_CHARS = 200  # An element with more text is a wrapper of the page, with a class such as "has-cart".
_SURROUNDINGS = (
    ":is(header, footer):not(:is(main, article, section) *), nav, [role=banner], [role=navigation], [role=contentinfo]"
)
_LOG_IN = re.compile(r"\W*(?:please )?(?:log|sign)[ -]?(?:in|on)\b", re.IGNORECASE)


def with_marks(items: Iterator[Item], marks: list[int]) -> Iterator[Item]:
    """Yields the items, and appends a hash of each one's content to `marks`."""
    for item in items:
        marks.append(_mark(item))
        yield item


def _mark(item: Item) -> int:
    """Returns a hash of all that an item shows, so that two items stay apart even if the task's fields are equal."""
    if item.element is None:
        return zlib.crc32(msgspec.json.encode(item.data))
    node = item.element.node
    link = node.css_first("a[href]")
    return zlib.crc32(f"{node.text(strip=True)} {link.attrs.sget('href') if link else ''}".encode())


def says_no_more(text: str) -> bool:
    """Says whether the text tells a reader that there are no more results, or no such page."""
    return _NO_MORE.search(_EMPTY_CART.sub(" ", text)) is not None


def error_says_no_more(message: str) -> bool:
    """Says whether an error is about the end of the results, unlike "Session not found" or "No more requests"."""
    return says_no_more(message) and not _REQUEST_REFUSED.search(message.replace("_", " "))


def _says_outage(heading: str) -> bool:
    return _UNAVAILABLE.search(_TRY_AGAIN.sub("", heading)) is not None


def _content_says_no_more(root: Element) -> bool:
    """Says whether the page's text tells of no more results, leaving out its header, menus, footer and cart."""
    if (body := root.node.css_first("body")) is None:
        return False
    carts = filter(_is_cart, body.css(":is([class], [id], a[href]):not(body, main)"))
    parts = [each for each in (*body.css(_SURROUNDINGS), *carts) if each.tag != "body"]
    return says_no_more(root.dom.without(body, parts).text)


def _is_cart(node: LexborNode) -> bool:
    names = " ".join(node.attrs.sget(name) for name in ("class", "id", "href"))
    return _CART_NAME.search(names) is not None and len(node.text(strip=True)) <= _MAX_CART_CHARS


def read_clues(page: Page, recipe: Recipe, document: Document, item_marks: list[int]) -> PagingClues:
    """Returns the facts that pagination needs about a page. Call it after the page's values have been extracted."""
    root, wants_json = document.html, recipe.options.takes_json_items
    if root is None or (wants_json and document.json is not None):
        return PagingClues(item_marks, zlib.crc32(document.body), dict(_notices_in_data(recipe, document)))
    body = root.node.css_first("body")
    text = "" if page.items or body is None else root.dom.text(body)
    notices = dict(_notices_in_html(page, root, text))
    if wants_json and document.body.strip():
        notices["not_json"] = ""
    return PagingClues(item_marks, zlib.crc32(" ".join(sorted(text.split())).encode()), notices)


def _notices_in_html(page: Page, html: Element, text: str) -> Iterator[tuple[Notice, str]]:
    """Yields what a page says about itself. Of a long page only the title and the heading can tell of an error."""
    root = html.node
    heading, is_short = root.css_first("h1"), len(text) <= _SHORT_TEXT_CHARS
    headings = [page.title or "", heading.text(strip=True, separator=" ") if heading else ""]
    telling = [*headings, text] if is_short else headings if page.items is not None else []
    if root.css_first("input[type=password i]") or any(map(_LOG_IN.match, headings)):
        yield "login", ""
    if words := next(filter(_UNAVAILABLE.search, telling), None):
        yield "unavailable", _quoted(words)
    if not page.items:
        decisive = next((each for each in reversed(headings) if says_no_more(each) or _says_outage(each)), "")
        if says_no_more(decisive):
            yield "no_more", ""
        elif says_no_more(text) and _content_says_no_more(html):
            yield "disputed_no_more" if decisive else "no_more", _quoted(decisive)
    if root.css_first("a[href]") or not (text or root.css_first("script")):
        yield "ordinary", ""


def _notices_in_data(recipe: Recipe, document: Document) -> Iterator[tuple[Notice, str]]:
    """Yields what a response that is not a web page says about itself, such as an API's error."""
    data = document.json
    if data is None and recipe.options.takes_json_items and document.body.strip() not in (b"", b"null"):
        yield "not_json", ""
    errors = data.get("errors") if isinstance(data, dict) else None
    if isinstance(errors, list) and errors and isinstance(errors[0], dict) and "message" in errors[0]:
        yield "graphql_errors", _quoted(errors[0]["message"])
    elif isinstance(data, dict) and (message := _error_in(data, recipe, document)):
        yield "no_more" if error_says_no_more(message) else "error", message
    elif document.body.strip():
        yield "ordinary", ""


def _error_in(data: dict[str, Any], recipe: Recipe, document: Document) -> str:
    """Returns the error that a JSON object reports, or "" if it reports none."""
    if error := reported_error(data):
        return _quoted(error)
    message = message_in(data)
    is_complaint = isinstance(message, str) and not re.match(r"ok|success", message, re.IGNORECASE)
    lacks_list = is_complaint and recipe.each and next(recipe.each.values(StepContext(document)), None) is None
    return _quoted(message) if lacks_list else ""


def _quoted(value: Any) -> str:
    """Returns a value for a message. The ellipsis lets the masker find a secret that was cut in two."""
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return text[:_MAX_QUOTED_CHARS] + "…" * (len(text) > _MAX_QUOTED_CHARS)
