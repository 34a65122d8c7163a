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
from scraperd.page.learn.rows import RowGroup
from scraperd.page.structured.schema_org import members
from scraperd.page.text.visible import HEADINGS

PageKind = Literal["listing", "product", "article", "other"]

_SUBJECTS: dict[str, PageKind] = {"Product": "product", "Article": "article", "Recipe": "other", "JobPosting": "other"}
_SAMPLE_ROWS = 30
_SENTENCE_BYTES = 60
_ARTICLE_BYTES = 600
_WEAK_SCORE = 30  # about five plain cards
_STRONG_SCORE = 100
_ADDITION_NAME = re.compile("(?i)comment|related|recommend|similar|upsell|cross-?sell|carousel|swiper|slick|review")


def likeliest_listing(groups: list[RowGroup]) -> RowGroup | None:
    """Returns the best of a page's groups outside its menus and sidebars, if that could be a listing."""
    best = next((each for each in groups if each.rows[0].top not in each.rows[0].top.outline.boilerplate), None)
    return best if best and _could_be_listing(best.rows) else None


def page_kind(outline: Outline, group: RowGroup | None, *, is_paged: bool) -> PageKind:
    """Returns what the page is. `group` is its likeliest listing, and `is_paged` is as in `Sample`."""
    in_rows = {node for row in group.rows for node in row.nodes} if group else set()
    visible = {node for node in outline.nodes if not (node.is_hidden or node in outline.boilerplate)}
    others = visible - in_rows
    headings = (node for node in outline.nodes if node.tag == "h1" and node in others)
    heading = max(headings, key=lambda node: node.size, default=None)
    rows_start = group.rows[0].top.first_run if group else len(outline.runs)
    has_price = heading is not None and _has_price_after(heading, others, rows_start)
    subject = _declared_kind(outline, heading) or ("product" if has_price else None)
    is_expected = is_paged and not subject and group is not None and group.score >= _WEAK_SCORE / 4
    if group and (is_expected or _is_main_content(group, others, heading, has_subject=subject is not None)):
        return "listing"
    prose = _prose_bytes(outline, visible, 0, len(outline.runs))
    return subject or ("article" if prose > _ARTICLE_BYTES / (2 if heading else 1) else "other")


def _is_main_content(group: RowGroup, others: set[HtmlNode], heading: HtmlNode | None, *, has_subject: bool) -> bool:
    """Says whether the rows are what the page is for. `others` are the visible elements of its content outside them."""
    rows, first = group.rows, group.rows[0].top
    outline = first.outline
    row_chars = sum(part.size for row in rows for part in row.parts)
    # The text after the rows says less than that before them: shops put long texts for search engines there.
    start = heading.first_run if heading and heading.first_run <= first.first_run else 0
    before = _prose_bytes(outline, others, start, first.first_run)
    prose = _prose_bytes(outline, others, 0, len(outline.runs))
    is_addition = any(_ADDITION_NAME.search(node.names) for node in islice(first.lineage(), 4))
    if first.tag == "tr" and len(rows) >= 10 and row_chars > prose and not is_addition:
        return True
    if has_subject or (_is_marked_as_article(outline) and prose + row_chars > _ARTICLE_BYTES):
        is_strong = group.score >= (_STRONG_SCORE if has_subject else _WEAK_SCORE) and before < row_chars / 3
        return is_strong and _lead_elsewhere(rows) and not is_addition
    if group.score < _WEAK_SCORE or is_addition:
        other_chars = sum(len(text) for text, parent in outline.runs if parent in others)
        return prose < max(_ARTICLE_BYTES, row_chars) and row_chars > other_chars / 8
    return before < max(_ARTICLE_BYTES, row_chars / 3)


def _could_be_listing(all_rows: list[Region]) -> bool:
    """Says whether a group is more than a menu, a form, the parts of a text, or a table of one thing's properties."""
    rows = spread(all_rows, _SAMPLE_ROWS)
    first, tags = rows[0].top, [{node.tag for node in row.nodes} for row in rows]

    def share_with(*wanted: str) -> float:
        return mean(not each.isdisjoint(wanted) for each in tags)

    if mean(row.top in first.outline.boilerplate for row in rows) > 0.5 or 0 < share_with("h1") <= 0.5:
        return False
    pieces = mean(len({run.parent for run in row.runs}) for row in rows) + share_with("img")
    chars = mean(sum(part.size for part in row.parts) for row in rows)
    runs = [run for row in rows for run in row.runs[:50]]
    has_prices = any(PRICE.search(row.top.text) for row in rows)
    is_all_links = mean(any(each.tag == "a" for each in islice(run.parent.lineage(), 3)) for run in runs) > 0.9
    if is_all_links and not has_prices and share_with("img", *HEADINGS) < 0.5 and first.tag != "tr":
        return len(all_rows) >= 5 and mean(len(run.text) for run in runs) >= 20  # a menu's entries are short
    if not _lead_elsewhere(rows) and not has_prices:
        is_text = first.tag in (*HEADINGS, "p", "ul", "ol", "figure", "section") or (
            share_with("p") > 0.5 and chars > 800 and pieces < chars / 80
        )
        is_properties = pieces <= 2 and share_with("th", "dt") > 0.8
        if (
            is_text
            or is_properties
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
    return any(
        (node.tag == "meta" and node.get("property") == "og:type" and node.get("content") == "article")
        or (node.tag == "body" and "single" in node.classes)
        for node in outline.nodes
    )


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
