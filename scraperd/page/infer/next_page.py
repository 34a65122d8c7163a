"""This module finds the link to a listing's next page without a selector, for `next_page` and `--next auto`.

A link needs evidence of two kinds. Something must say that it leads onward: its text, its attributes, or its number in
a pager. And something must say that it is about pages, and not about the next post or slide: a page number in its URL,
or its place in a pager. The evidence of all the links to one URL is added up, and the best URL wins.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal
from urllib.parse import parse_qsl, unquote

from selectolax.lexbor import LexborNode

from scraperd.model.urls import Url, parse_url
from scraperd.page.document import Document

Clue = Literal[
    "says_next_page", "says_next", "says_more", "arrow", "named_next", "rel_next", "next_number",
    "url_counts_up", "url_has_page", "in_pager",
]  # fmt: skip

_ONWARD: dict[Clue, float] = {
    "says_next_page": 3, "next_number": 3, "says_next": 2, "rel_next": 2, "named_next": 2, "arrow": 1.5, "says_more": 1,
}  # fmt: skip
_ABOUT_PAGES: dict[Clue, float] = {"url_counts_up": 2, "url_has_page": 1.5, "in_pager": 1, "says_next_page": 1}
_ENOUGH = 3
_MAX_LINKS, _MAX_MARKED_LINKS = 5000, 20
_MAX_LABEL_CHARS = 40
_MAX_ICON_CHARS = 400

# "Next" and "page" in the languages that are common on the web.
_NEXT = (
    "next|forward|weiter|vor|vorwärts|nächste[rs]?|suivante?s?|siguientes?|próxim[oa]s?|seguinte|successiv[aeio]|avanti"
    "|prossim[ao]|volgende|nästa|næste|neste|seuraava|następn[ae]|dalej|další|ďalšia|következő|următoarea|înainte"
    "|sonraki|ileri|далее|дальше|впер[её]д|следующ(?:ая|ие)|след|наступна|далі|следваща|επόμεν[ηο]|التالي|التالية|بعدی"
    "|הבא|berikutnya|selanjutnya|tiếp|sau|ถัดไป|अगला|다음|次へ?|次の"
)
_PAGE = (
    r"page|seite|p[áa]gina|sid[ae]|sivu|stron[ay]|stran[ak]+|oldal|sayfa|страница|сторінка|trang|halaman"
    r"|페이지|ページへ?"
)
_SAYS_NEXT = re.compile(rf"(?:go to |zur )?(?:{_NEXT})(?: ?\d+ ?(?:件|results|items)?へ?| results| set)?")
_SAYS_NEXT_PAGE = re.compile(
    rf"(?:go to (?:the )?|zur |view )?(?:{_NEXT})n? ?(?:{_PAGE})(?: of results)?"
    rf"|(?:{_PAGE}) (?:{_NEXT})|[下后後]一?[页頁]"
)
_SAYS_MORE = re.compile(
    r"(?:older|earlier|ältere|(?:load|show|view|see) more|more|mehr|weitere|(?:voir|afficher) plus|(?:ver|cargar) más"
    r"|(?:показать|загрузить) ещ[её])(?: \w+){0,2}|\w+ plus anciens"
    r"|entradas (?:antiguas|anteriores)|もっと見る|加载更多|더보기"
)
_SAYS_ANY = re.compile("|".join(each.pattern for each in (_SAYS_NEXT, _SAYS_NEXT_PAGE, _SAYS_MORE)))
_ICON_HINT = re.compile(r"next|nxt|right|forward|older|pag|seite|\?p=|start=|offset=")
_ARROW = re.compile(r"[>›»→▶►▸⟩〉❯⇒＞≫]{1,2}|->")
_DECORATION = " <>›»‹«→←▶►▸⟩〉❯⇒＞≫.…:|[]()-–"
_NAMED_NEXT = re.compile(r"(?<!prev)(?<!prev[-_])(?:next|nxt)|older|forward|(?:arrow|chevron|angle|caret)[-_]?right")
_NAMED_OTHERWISE = re.compile(r"prev(?![-_]?next|iew)|disabled|carousel|slide|swiper|gallery|lightbox|calendar|month")
_SAYS_OTHERWISE = re.compile(
    r"\b(?:prev|previous|last|first|newer|letzte|derni[eè]re?|última)\b|[末尾首上前]一?[页頁]|最[後后初]"
)
_PAGER = re.compile(r"pagin|pager|paging|page[-_ ]?(?:nav|num|link|list|bar)|\bpages\b")
_CURRENT = re.compile(r"current|active|selected|\b(?:on|now|cur)\b")
_PAGE_IN_URL = re.compile(
    r"(?:[?&;](?:[\w.\[\]-]*(?:page|pagina|paging|seite|offset)[\w.\[\]-]*+(?<!size)(?<!per_page)(?<!perpage)"
    r"|p|pg|pn|start|skip|from|first)=|[/_-](?:page|pagina|seite|strona|pg)[/_:=-]?|/p)(\d{1,7})(?![\w-]*[a-z]{3})"
)
_CURSOR_IN_URL = re.compile(r"[?&][\w.-]*(?:after|cursor|token|before|max_id|updated-max|until|next)[\w.-]*=[^&]")
_WITHOUT_LINK = (
    ":is(button, [role=button]:not(a), a:not([href]), a[href^='#'], a[href^='javascript:' i]):not([disabled])"
)
_NAMED_NO_OFFSET = re.compile(r"id$|size|limit|per_?page|count|show|rows|month|day|week")
_NUMBER = re.compile(r"(\d{1,9})")


def find_next_page(document: Document) -> str | None:
    """Returns the absolute URL of the next page of the listing that the document shows, or None if it has none."""
    if document.is_xml:
        feed_link = document.root.node.css_first("[rel~=next i][href]") if document.root else None
        return document.absolute(feed_link.attrs.sget("href")) if feed_link else None
    if document.html is None:
        return None
    page = document.url
    clues: dict[str, set[Clue]] = defaultdict(set)
    for link, found in _onward_links(document.html.node, page):
        url = parse_url(document.absolute(link.attrs.sget("href")) or "")
        if url is None or url.target == page.target or (in_url := _compare_urls(page, url)) is None:
            continue
        # Blogs put the link to the next post in a pager too, but that leads to quite another path.
        is_in_pager = _is_in_pager(link) and bool(in_url or _path(url).startswith(_path(page).rstrip("/")))
        is_own_host = url.host.removeprefix("www.") == page.host.removeprefix("www.")
        if is_own_host or (is_in_pager and "url_counts_up" in in_url):  # A site that has moved links to its new name.
            clues[url.href] |= found | in_url | ({"in_pager"} if is_in_pager else set())
    best = max(clues, key=lambda href: _score(clues[href]), default=None)
    if best is None or _score(clues[best]) < _ENOUGH:
        return None
    # "2" and "Next" may differ in a tracking parameter. The one that a reader would click is taken.
    same_page = (href for href in clues if _page_of(href) == _page_of(best))
    return next((href for href in same_page if clues[href] & {"says_next", "says_next_page"}), best)


def _page_of(href: str) -> object:
    """Returns what two URLs have in common if they lead to the same page of one listing."""
    number = _PAGE_IN_URL.search(href.lower())
    return (href.partition("?")[0], number[0][1:]) if number else href


def _path(url: Url) -> str:
    return url.target.partition("?")[0]


def _score(clues: set[Clue]) -> float:
    """Adds up a URL's evidence. It is 0 unless there is some of each kind."""
    if "says_next_page" not in clues and not clues & {"url_has_page", "in_pager", "next_number"}:
        return 0  # From /post/17 to /post/18, the URL counts up too.
    about_pages = sum(_ABOUT_PAGES.get(clue, 0) for clue in clues)
    return about_pages and about_pages + sum(_ONWARD.get(clue, 0) for clue in clues)


def _onward_links(root: LexborNode, page: Url) -> Iterator[tuple[LexborNode, set[Clue]]]:
    """Yields each link that seems to lead onward, with the clues that say so."""
    numbered: list[tuple[int, LexborNode]] = []
    marked = root.css("[rel~=next i][href]")[:_MAX_MARKED_LINKS]
    marked_ids = {link.mem_id for link in marked}
    for link in root.css("a[href]")[:_MAX_LINKS]:
        text = link.text(strip=True, separator=" ").strip()
        if len(text) > _MAX_LABEL_CHARS:
            continue
        if text[-1:] in "0123456789]," and (number := _page_number_in(text)):
            numbered.append((number, link))
        elif _may_lead_onward(link, text := text.lower(), marked_ids) and (clues := _label_clues(link, text)):
            yield link, clues
    for link in _links_after_current_number(numbered):
        yield link, {"next_number"}
    # Blog software also puts this in the head of a front page that is no listing, and in that of a last page.
    if marked and page.target != "/" and not _pager_ends_here(numbered, page):
        for link in (each for each in marked if each.tag == "link"):
            yield link, {"rel_next"}


def _pager_ends_here(numbered: list[tuple[int, LexborNode]], page: Url) -> bool:
    """Says whether the highest number that the page's pager links to is that of the previous page."""
    highest = max((number for number, link in numbered if _is_in_pager(link)), default=0)
    return highest > 0 and highest + 1 in _page_numbers(unquote(page.target).lower()).values()


def _page_number_in(text: str) -> int | None:
    """Returns the number that a link such as "2", "[2]" or "Page 2" shows."""
    number = text.strip(" [],").removeprefix("Page").strip()
    return int(number) if number.isascii() and number.isdigit() and len(number) < 7 else None


def _may_lead_onward(link: LexborNode, text: str, marked_ids: set[int]) -> bool:
    """A quick test that rules out most links, such as those with a title of their own and a shop's pictures."""
    words = " ".join(text.split()).strip(_DECORATION)
    if _SAYS_ANY.fullmatch(words) or link.mem_id in marked_ids:
        return True
    if len(words) > 2:
        return False
    wrapper = parent.attributes.get("class") if (parent := link.parent) else ""
    return bool(_ARROW.fullmatch(text) or _ICON_HINT.search(f"{wrapper} {(link.html or '')[:_MAX_ICON_CHARS]}".lower()))


def _label_clues(link: LexborNode, text: str) -> set[Clue]:
    """Returns the clues in a link's text and attributes. There are none if any of them says that it leads elsewhere."""
    words, attributes = " ".join(text.split()).strip(_DECORATION), link.attrs
    inner = link.css_first("img, i, svg, span")
    parts = [link, *filter(None, [inner, link.parent])]
    labels = [words, *(each.attrs.sget(name).lower() for each in parts[:2] for name in ("aria-label", "title", "alt"))]
    names = " ".join(each.attrs.sget(name) for each in parts for name in ("class", "id")).lower()
    names += " " + inner.attrs.sget("src").rpartition("/")[2].lower() if inner else ""
    clues: set[Clue] = set(filter(None, (_label_clue(label.strip(_DECORATION)) for label in labels if label)))
    says_so = bool(clues)
    if _ARROW.fullmatch(text):
        clues.add("arrow")
    if _NAMED_NEXT.search(names):
        clues.add("named_next")
    if "next" in attributes.sget("rel").lower().split():
        clues.add("rel_next")
    if not clues or "disabled" in names or attributes.sget("aria-disabled") == "true":
        return set()
    is_otherwise = _SAYS_OTHERWISE.search(" ".join(labels)) or (not says_so and _NAMED_OTHERWISE.search(names))
    return set() if is_otherwise else clues


def _label_clue(label: str) -> Clue | None:
    if _SAYS_NEXT_PAGE.fullmatch(label):
        return "says_next_page"
    return "says_next" if _SAYS_NEXT.fullmatch(label) else "says_more" if _SAYS_MORE.fullmatch(label) else None


def _links_after_current_number(numbered: list[tuple[int, LexborNode]]) -> Iterator[LexborNode]:
    """Yields each link whose number is one more than that of the current page, which stands just before it."""
    for number, link in numbered:
        previous = _text_before(link) if number > 1 else None
        if previous and previous[0] == number - 1 and _is_current(previous[1]):
            yield link


def _text_before(link: LexborNode) -> tuple[int | None, LexborNode] | None:
    """Returns the nearest sibling with text before a link or its wrapper, and the number that it shows."""
    node: LexborNode | None = link
    for _ in range(8):
        if node is None or (node.prev is None and node.parent is None):
            break
        if node.prev is None:
            node = node.parent
            continue
        node = node.prev
        if text := node.text(strip=True, separator=" ").strip(_DECORATION + ",\xa0·/"):
            numbers = _NUMBER.findall(text) if len(text) <= _MAX_LABEL_CHARS else []
            return int(numbers[-1]) if numbers else None, node
    return None


def _is_current(node: LexborNode) -> bool:
    """Says whether a number in a pager is the page's own: it is not a link, or it is marked as current."""
    link = None if node.is_text_node else node.css_first("a[href]")
    if link is None or link.attrs.sget("href").startswith(("#", "javascript:")):
        return True
    return "aria-current" in link.attrs or any(
        _CURRENT.search(each.attrs.sget("class").lower()) for each in (node, link)
    )


def has_script_pager(document: Document) -> bool:
    """Says whether the page has a pager whose "Next" is in use, but has no link that could be followed."""
    for control in document.html.node.css(_WITHOUT_LINK)[:_MAX_LINKS] if document.html else ():
        text = control.text(strip=True, separator=" ").strip().lower()
        if len(text) > _MAX_LABEL_CHARS or not _label_clues(control, text) & {"says_next", "says_next_page"}:
            continue
        if _is_in_pager(control) and (control.tag != "a" or _follows_a_later_page(control)):
            return True
    return False


def _follows_a_later_page(link: LexborNode) -> bool:
    """Says whether a page number above 1 stands before a link. A pager of one page often keeps a dead "Next" link."""
    before = _text_before(link)
    return bool(before and (before[0] or 0) > 1 and not _is_marked_current(before[1]))


def _is_marked_current(node: LexborNode) -> bool:
    parts = () if node.is_text_node else node.css("*")
    return any("aria-current" in each.attrs or _CURRENT.search(each.attrs.sget("class").lower()) for each in parts)


def _is_in_pager(link: LexborNode) -> bool:
    """Says whether the link or one of its nearest ancestors is named as a pager."""
    node: LexborNode | None = link
    for _ in range(4):
        if node is None or node.tag in ("body", "head", "html"):
            break
        if _PAGER.search(" ".join(map(node.attrs.sget, ("class", "id", "aria-label"))).lower()):
            return True
        node = node.parent
    return False


def _compare_urls(page: Url, link: Url) -> set[Clue] | None:
    """Returns the clues in how a link's URL differs from the page's own, or None if it leads to an earlier page."""
    here, there = unquote(page.target).lower(), unquote(link.target).lower()
    clues: set[Clue] = set()
    before, after = (_page_numbers(each) for each in (here, there))
    if changed := [(before.get(name), number) for name, number in after.items() if before.get(name) != number]:
        old, new = changed[0]
        if old is not None and new < old:
            return None
        clues.add("url_has_page")
        if new - 1 == old or (old is None and new <= 2):
            clues.add("url_counts_up")
    elif _CURSOR_IN_URL.search(there) or _moves_offset(here, there):
        clues.add("url_has_page")
    elif _counts_up(here, there):
        clues.add("url_counts_up")
    return clues


def _page_numbers(target: str) -> dict[str, int]:
    """Returns the page numbers and offsets in a URL's path and query, by the text that names each."""
    return {found[0][1 : -len(found[1])]: int(found[1]) for found in _PAGE_IN_URL.finditer(target)}


def _moves_offset(here: str, there: str) -> bool:
    """Says whether the second URL is the first with an offset of any name raised by one page, as from s=20 to s=40."""
    (path, _, query), (new_path, _, new_query) = here.partition("?"), there.partition("?")
    ours, theirs = dict(parse_qsl(query)), dict(parse_qsl(new_query))
    changed = [name for name in theirs if theirs[name] != ours.get(name)]
    if path != new_path or len(changed) != 1 or _NAMED_NO_OFFSET.search(changed[0]):
        return False
    old, new = ours.get(changed[0]), theirs[changed[0]]
    if not (_NUMBER.fullmatch(new) and _NUMBER.fullmatch(old or "0")):
        return False
    step = int(new) - int(old or 0)
    return 10 <= step <= 101 and int(new) % step <= 1  # Offsets count from 0 or from 1.


def _counts_up(here: str, there: str) -> bool:
    """Says whether the second URL is the first with one number raised by one, or with a 2 added."""
    ours, theirs = _NUMBER.split(here), _NUMBER.split(there)
    if ours[::2] == theirs[::2]:
        steps = [int(new) - int(old) for old, new in zip(ours[1::2], theirs[1::2], strict=True) if old != new]
        return steps == [1]
    return [int(number) for number in theirs[1::2] if number not in ours].count(2) == 1 or theirs[-2:-1] == ["2"]
