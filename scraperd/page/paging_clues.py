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
from scraperd.page.document import Document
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
    return _NO_MORE.search(text) is not None


def read_clues(page: Page, recipe: Recipe, document: Document, item_marks: list[int]) -> PagingClues:
    """Returns the facts that pagination needs about a page. Call it after the page's values have been extracted."""
    root, wants_json = document.html, recipe.options.takes_json_items
    if root is None or (wants_json and document.json is not None):
        return PagingClues(item_marks, zlib.crc32(document.body), dict(_notices_in_data(recipe, document)))
    body = root.node.css_first("body")
    text = "" if page.items or body is None else root.dom.text(body)
    notices = dict(_notices_in_html(page, root.node, text))
    if wants_json and document.body.strip():
        notices["not_json"] = ""
    return PagingClues(item_marks, zlib.crc32(" ".join(sorted(text.split())).encode()), notices)


def _notices_in_html(page: Page, root: LexborNode, text: str) -> Iterator[tuple[Notice, str]]:
    """Yields what a page says about itself. Of a long page only the title and the heading can tell of an error."""
    heading, is_short = root.css_first("h1"), len(text) <= _SHORT_TEXT_CHARS
    headings = [page.title or "", heading.text(strip=True, separator=" ") if heading else ""]
    telling = [*headings, text] if is_short else headings if page.items is not None else []
    if root.css_first("input[type=password i]") or any(map(_LOG_IN.match, headings)):
        yield "login", ""
    if words := next(filter(_UNAVAILABLE.search, telling), None):
        yield "unavailable", words[:_MAX_QUOTED_CHARS]
    if not page.items and any(map(says_no_more, [*headings, text])):
        yield "no_more", ""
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
        yield "no_more" if says_no_more(message) else "error", message
    elif document.body.strip():
        yield "ordinary", ""


def _error_in(data: dict[str, Any], recipe: Recipe, document: Document) -> str:
    """Returns the error that a JSON object reports, or "" if it reports none."""
    message = data.get("message") or data.get("detail") or data.get("msg")
    if error := data.get("errors") or data.get("error"):
        return _quoted(message if error is True and message else error)
    if data.get("success") is False or data.get("ok") is False or str(data.get("status")).lower() in ("error", "fail"):
        return _quoted(message or data)
    is_complaint = isinstance(message, str) and not re.match(r"ok|success", message, re.IGNORECASE)
    lacks_list = is_complaint and recipe.each and next(recipe.each.values(StepContext(document)), None) is None
    return _quoted(message) if lacks_list else ""


def _quoted(value: Any) -> str:
    return (value if isinstance(value, str) else msgspec.json.encode(value).decode())[:_MAX_QUOTED_CHARS]
