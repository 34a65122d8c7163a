"""This module decides whether a page is a listing, or is about one thing such as a product or an article.

Nearly every page has some group of like elements. An article has its sections and comments, and a product has related
ones, so the best group counts as a listing only if the page has no other subject.
"""

import re
from itertools import islice
from statistics import mean
from typing import Literal

from scraperd.model.limits import spread
from scraperd.page.currencies import PRICE
from scraperd.page.learn.outline import HtmlNode, Outline, Region, squeeze
from scraperd.page.learn.rows import RowGroup, whole_rows
from scraperd.page.structured.schema_org import members
from scraperd.page.text.visible import HEADINGS

PageKind = Literal["listing", "product", "article", "other"]

_SUBJECTS: dict[str, PageKind] = {"Product": "product", "Article": "article", "Recipe": "other", "JobPosting": "other"}
_JUDGED_GROUPS = 10
_SAMPLE_ROWS = 30
_SENTENCE_BYTES = 60
_ARTICLE_BYTES = 600
_WEAK_SCORE = 30  # about five plain cards
_STRONG_SCORE = 100
_ADDITION_NAME = re.compile(
    "(?i)comment|related|recommend|similar|upsell|cross-?sell|carousel|swiper|slick|(?<!p)review|(?<!p)reference"
    "|citation|footnote"
)
_BUY_NAME = re.compile(r"(?i)add.?to.?(cart|basket|bag)")


def likeliest_listing(groups: list[RowGroup]) -> RowGroup | None:
    """Returns the best of a page's groups that could be a listing.

    If the best is a menu or a text, a later one counts only if its rows link to pages of their own.
    """
    content = [each for each in groups if each.has_search_words or not _is_boilerplate(each.rows)]
    likely = (each for each in content[:_JUDGED_GROUPS] if each is content[0] or _lead_elsewhere(each.rows))
    best = next(filter(_could_be_listing, likely), None)
    return best and best._replace(rows=whole_rows(best.rows))


def _is_boilerplate(rows: list[Region]) -> bool:
    return mean(row.top in row.top.outline.boilerplate for row in spread(rows, _SAMPLE_ROWS)) > 0.5


def page_kind(outline: Outline, group: RowGroup | None, *, is_paged: bool) -> PageKind:
    """Returns what the page is. `group` is its likeliest listing, and `is_paged` is as in `Sample`."""
    in_rows = {node for row in group.rows for node in row.nodes} if group else set()
    visible = {node for node in outline.nodes if not (node.is_hidden or node in outline.boilerplate)}
    others = visible - in_rows
    headings = (node for node in outline.nodes if node.tag == "h1" and node in others)
    heading = max(headings, key=lambda node: node.size, default=None)
    rows_start = group.rows[0].top.first_run if group else len(outline.runs)
    has_price = heading is not None and _has_price_after(heading, others, rows_start)
    is_product = has_price or _open_graph_type(outline) == "product" or _has_one_buy_button(outline, others)
    subject = _declared_kind(outline, heading) or ("product" if is_product else None)
    # An article may have several pages too, and then its text comes before any rows.
    is_story = _is_marked_as_article(outline) and _prose_bytes(outline, others, 0, rows_start) > 2 * _ARTICLE_BYTES
    if group:
        is_expected = is_paged and (group.has_search_words or not (subject or is_story))
        is_enough = group.has_search_words or group.score >= _WEAK_SCORE / 4
        if (is_expected and is_enough) or _is_main_content(group, others, heading, has_subject=subject is not None):
            return "listing"
    prose = _prose_bytes(outline, visible, 0, len(outline.runs))
    return subject or ("article" if prose > _ARTICLE_BYTES / (2 if heading else 1) else "other")


def _is_main_content(group: RowGroup, others: set[HtmlNode], heading: HtmlNode | None, *, has_subject: bool) -> bool:
    """Says whether the rows are what the page is for. `others` are the visible elements of its content outside them."""
    rows, first = group.rows, group.rows[0].top
    outline = first.outline
    row_chars = sum(len(row.text) for row in rows)
    # The text after the rows says less than that before them: shops put long texts for search engines there.
    start = heading.first_run if heading and heading.first_run <= first.first_run else 0
    before = _prose_bytes(outline, others, start, first.first_run)
    prose = _prose_bytes(outline, others, 0, len(outline.runs))
    is_addition = _is_addition(first)
    if group.likeness < 0.7 and not _lead_elsewhere(rows):
        return False
    is_table = first.tag == "tr" and len(rows) >= 10 and len(first.children) > (2 if has_subject else 1)
    if is_table and row_chars > prose and not is_addition:
        return True
    if has_subject or (_is_marked_as_article(outline) and prose + row_chars > _ARTICLE_BYTES):
        is_strong = group.score >= (_STRONG_SCORE if has_subject else _WEAK_SCORE) and before < row_chars / 3
        return is_strong and _lead_elsewhere(rows) and not is_addition
    if prose > max(_ARTICLE_BYTES, row_chars) and (group.score < _WEAK_SCORE or not _lead_elsewhere(rows)):
        return False
    other_chars = sum(len(text) for text, parent in outline.runs if parent in others and parent.tag != "a")
    if is_addition:
        return before < _ARTICLE_BYTES and row_chars > other_chars
    return row_chars > other_chars / 8 if group.score < _WEAK_SCORE else before < max(_ARTICLE_BYTES, row_chars / 3)


def _is_addition(row: HtmlNode) -> bool:
    """Says whether a row is named as what goes with a page's subject, as comments and related products are."""
    around = (node for node in islice(row.lineage(), 7) if node.tag not in ("main", "body", "html"))
    return any(_ADDITION_NAME.search(node.names) for node in around)


def _could_be_listing(group: RowGroup) -> bool:
    """Says whether a group is more than a menu, a form, the parts of a text, or a table of one thing's properties."""
    all_rows, rows = group.rows, spread(group.rows, _SAMPLE_ROWS)
    if len(rows) <= 3 and group.likeness < 0.6:  # the page's layout has a few boxes
        return False
    first, tags = rows[0].top, [{node.tag for node in row.nodes} for row in rows]

    def share_with(*wanted: str) -> float:
        return mean(not each.isdisjoint(wanted) for each in tags)

    if 0 < share_with("h1") <= 0.5:
        return False
    pieces = mean(len({run.parent for run in row.runs}) for row in rows) + share_with("img")
    chars = mean(len(row.text) for row in rows)
    runs = [run for row in rows for run in row.runs[:50]]
    has_prices = any(PRICE.search(row.text) for row in rows)
    is_all_links = mean(any(each.tag == "a" for each in islice(run.parent.lineage(), 3)) for run in runs) > 0.9
    is_teaser = share_with("img") >= 0.5 or (share_with(*HEADINGS) >= 0.5 and pieces < 5)
    if is_all_links and not has_prices and first.tag != "tr" and not is_teaser:
        is_menu = mean(len(run.text) for run in runs) < 20 and not group.has_search_words
        return len(all_rows) >= 5 and not is_menu
    if pieces <= 2 and share_with("th", "dt") > 0.8 and not _lead_elsewhere(rows):  # labels with their values
        return False
    if not _lead_elsewhere(rows) and not has_prices:
        is_text = first.tag in (*HEADINGS, "p", "ul", "ol", "figure", "section") or (
            share_with("p") > 0.5 and chars > 800 and pieces < chars / 80
        )
        if (
            is_text
            or (share_with("input") > 0.5 and (pieces < 3 or first.tag != "tr"))
            or (pieces < 1.5 and chars > 100)
        ):
            return False
    return len(all_rows) >= (5 if pieces < 1.5 else 3) or pieces >= 3 or has_prices


def _lead_elsewhere(rows: list[Region]) -> bool:
    """Says whether most rows start with a link to a page of their own, as teasers do and a text's sections do not."""

    def link(row: Region) -> str:
        start = row.top.first_run
        near = (node for node in row.nodes[:100] if node.tag == "a" and node.first_run - start <= 4)
        for node in near:
            is_in_sentence = node.parent is not None and len(node.parent.own_text) > _SENTENCE_BYTES / 2
            is_first = node.first_run == start
            if (is_first or not is_in_sentence) and not re.search(
                r"^#|^javascript:|\.(jpe?g|png|webp)$", node.get("href")
            ):
                return node.get("href")
        return ""

    sample = spread(rows, _SAMPLE_ROWS)
    return len(set(map(link, sample)) - {""}) > 0.6 * len(sample)


def _declared_kind(outline: Outline, heading: HtmlNode | None) -> PageKind | None:
    """Returns the kind of the schema.org object that the page's main heading names, if there is one."""
    title = squeeze(heading.text) if heading else ""
    for type_name, kind in _SUBJECTS.items() if title else ():
        for each in outline.document.schema_objects.of_type(type_name) or ():
            names = [squeeze(str(value)) for key in ("name", "headline", "title") for value in members(each.get(key))]
            if any(name and (name in title or title in name) and len(title) * 3 > len(name) for name in names):
                return kind
    return None


def _is_marked_as_article(outline: Outline) -> bool:
    """Says whether Open Graph or WordPress calls the page an article. Many sites say so of all their pages."""
    is_single = any(node.tag == "body" and "single" in node.classes for node in outline.root.children)
    return is_single or _open_graph_type(outline) == "article"


def _open_graph_type(outline: Outline) -> str:
    found = (node.get("content") for node in outline.nodes if node.tag == "meta" and node.get("property") == "og:type")
    return next(found, "")


def _has_one_buy_button(outline: Outline, among: set[HtmlNode]) -> bool:
    """Says whether the page can put one product in the basket. A listing has such a button in each row, or in none."""
    controls = (node for node in outline.nodes if node.tag in ("button", "input") and node.get("type") != "hidden")
    buttons = [node for node in controls if _BUY_NAME.search(f"{node.names} {node.get('name')} {node.text}")]
    return len(among.intersection(buttons)) in (1, 2) and len(buttons) <= 4


def _prose_bytes(outline: Outline, among: set[HtmlNode], first_run: int, end_run: int) -> int:
    """Returns how much of a range is running text. Bytes make Chinese and English comparable, as characters do not."""
    sizes = (
        len(text.encode()) for text, parent in outline.runs[first_run:end_run] if parent in among and parent.tag != "a"
    )
    return sum(size for size in sizes if size >= _SENTENCE_BYTES)


def _has_price_after(heading: HtmlNode, among: set[HtmlNode], end_run: int) -> bool:
    """Says whether a price by itself follows the heading closely, as on a product's page. A filter's range is none."""
    runs = [run for run in heading.outline.runs[heading.end_run : end_run] if run.parent in among][:25]
    near = {each for run in runs for each in islice(run.parent.lineage(), 2)}
    prices = [each for each in near if each.size < 25 and PRICE.search(each.text)]
    plain = [each for each in prices if not re.search(r"(?i)[-–+]|\b(to|under|over|off|free)\b", each.text)]
    return 0 < len({each.text for each in plain}) <= 4 and not any(
        above.tag in ("a", "label") for each in plain for above in each.lineage()
    )
