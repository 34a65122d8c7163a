"""A page's main content. An extractor chooses the text, and the page's own elements that hold it are kept.

trafilatura is the better on articles, but takes one post for a whole thread. So it reads the pages that call
themselves articles, and resiliparse reads all others.
"""

import re
import warnings
from itertools import accumulate
from operator import itemgetter

from resiliparse.extract.html2text import extract_plain_text
from selectolax.lexbor import LexborNode

from scraperd.page.prose.genre import declared_kind
from scraperd.page.prose.outline import outline, squeezed
from scraperd.page.prose.pruning import narrowed, prune
from scraperd.page.prose.seen_text import one_line

# The extractors' time grows faster than the page. Past any of these, the page's own landmarks decide alone.
MAX_TAGS = 30_000
MAX_TEXT = 400_000
MAX_MARKUP = 2_000_000
MAX_DEPTH = 250

_SHORTEST_ARTICLE = 200  # characters
_ARTICLE_SHARE = 0.45  # of a page's content, the least that its article is
_INDEX_SHARE = 0.4  # with less of its text chosen, a page may be a list of links
_LEAST_SHARE = 0.04  # with less still, the extractor has failed, and all is kept

_NO_PROSE = "script, style, template, svg, iframe, noembed, noframes"
_MAIN = "main:not([hidden]), [role=main]:not([hidden])"
_FURNITURE = """nav, dialog, body > header, body > footer, .navheader, .navfooter, .breadcrumb, .breadcrumbs,
    [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=dialog]"""
_NO_ARTICLE = "aside, footer, select, button, picture, img, input"
_WORDLESS = ":is(div, span, i, a, li):blank"
_NESTING_TAG = re.compile(r"<(/?)(?!(?:area|br|col|embed|hr|img|input|link|meta|param|source|track|wbr)[ >])[a-z]")


def main_of(root: LexborNode) -> LexborNode | None:
    """An element of a copy of the page, or None if the page has no text."""
    page = root.clone()
    body = page.css_first("body") or page
    _clear(body, f"{_NO_PROSE}, {_FURNITURE}")
    region = _landmark(body)
    if _is_within_limits(body):
        kind = declared_kind(root)
        article = _article(body, region) if kind == "article" else None
        region = article or _any_page(region, comments=kind == "thread" or not _is_one_post(region))
        if article is None or article.css_first("h2, h3, pre"):  # a plain article is its body
            _restore_headline(region, root)
    return region if _size(region) else None


def _markup(node: LexborNode) -> str:
    """What the extractors read. They need no spans, and would fill in a million cells for one."""
    return (node.html or "").replace('span="', 'spans="')


def _is_within_limits(body: LexborNode) -> bool:
    markup = body.html or ""
    if len(markup) > MAX_MARKUP or markup.count("<") > MAX_TAGS:
        return False
    if len(markup) > MAX_TEXT and len(body.text()) > MAX_TEXT:
        return False
    depths = accumulate(-1 if closes else 1 for closes in _NESTING_TAG.findall(markup))
    return max(depths, default=0) <= MAX_DEPTH


def _clear(body: LexborNode, selector: str) -> None:
    """Removes the matches. An unclosed `<header>` or its like may hold the content, and stays."""
    holders = {body.mem_id}
    for content in body.css(f"{_MAIN}, article > h1"):
        node: LexborNode | None = content
        while node is not None and node.mem_id not in holders:
            holders.add(node.mem_id)
            node = node.parent
    for node in body.css(selector):
        if node.mem_id not in holders:
            node.decompose(recursive=False)


def _landmark(body: LexborNode) -> LexborNode:
    """The element that the page calls its main one, unless that is all but empty."""
    mains = [(_size(main), main) for main in body.css(_MAIN)[:3]]
    size, largest = max(mains, key=itemgetter(0), default=(0, body))
    return largest if size and size > _size(body) / 20 else body


def _size(node: LexborNode) -> int:
    return len(node.text(strip=True))


def _article(body: LexborNode, region: LexborNode) -> LexborNode | None:
    """None if the article is the lesser part of the content: shops and forums call their pages articles too."""
    with warnings.catch_warnings(action="ignore"):  # its downloader, which we never use, warns that PySocks is missing
        from trafilatura import bare_extraction  # slow to import, and only articles need it

    # With the default format, it would also write the article out as text.
    found = bare_extraction(_lean_page(body), fast=True, include_comments=False, output_format="txt")
    if found is None or isinstance(found, dict):
        return None
    block = outline(body, found.body.itertext())
    if block.distinct < _SHORTEST_ARTICLE or _is_lesser_part(block.distinct, region):
        return None
    block = narrowed(block)
    prune(block, spare_prose=block.has_code)
    return block.node


def _lean_page(body: LexborNode) -> str:
    """Without what trafilatura would drop itself, but only after many slow passes over it."""
    lean = body.clone()
    _clear(lean, _NO_ARTICLE)
    for _ in range(2):  # the second round takes the wrappers of the first's
        for node in lean.css(_WORDLESS):
            node.decompose(recursive=False)
    return f"<html>{_markup(lean)}</html>"


def _is_lesser_part(article: int, region: LexborNode) -> bool:
    """Of the region's content. Most articles outweigh all of its text, which spares the second extractor."""
    if article >= len(squeezed(region.text())) * _ARTICLE_SHARE:
        return False
    content = "".join(_content_lines(_markup(region), comments=False))
    return article < len(squeezed(content)) * _ARTICLE_SHARE


def _is_one_post(region: LexborNode) -> bool:
    """Whether comments are remarks on the content, and not the content itself as in a forum."""
    article = region.css_first("article")
    return article is not None and article.css_first("h1") is not None and _size(article) > 5 * _SHORTEST_ARTICLE


def _any_page(region: LexborNode, *, comments: bool) -> LexborNode:
    # resiliparse drops a row of <article> as teasers; here they are posts or products.
    markup = _markup(region).replace("<article", "<div").replace("</article>", "</div>")
    block = outline(region, _content_lines(markup, comments=comments))
    if block.chosen < block.size * _INDEX_SHARE:  # a listing or an index, whose links it has taken for a menu
        unlinked = markup.replace("<a ", "<span ").replace("</a>", "</span>")
        block = outline(region, _content_lines(unlinked, comments=comments))
    if block.chosen > block.size * _LEAST_SHARE:
        prune(block, spare_prose=True)
    return region


def _content_lines(markup: str, *, comments: bool) -> list[str]:
    text = extract_plain_text(
        markup, main_content=True, list_bullets=False, alt_texts=False, noscript=True, comments=comments
    )
    return text.replace("\t", "\n").split("\n")  # tabs part cells


def _restore_headline(content: LexborNode, root: LexborNode) -> None:
    """The headline often stands apart from the content, in a header or a banner."""
    if content.first_child and _size(content) and not content.css_first("h1") and (headline := _headline(root)):
        content.first_child.insert_before(headline)


def _headline(root: LexborNode) -> LexborNode | None:
    """The `<h1>` that a title of the page repeats. One that is the lesser part of it is the site's name."""
    titles = [one_line(title) for title in root.css("head > title")[:1]]
    titles += [meta.attrs.sget("content") for meta in root.css('meta[property="og:title"]')[:1]]
    for h1 in root.css("h1")[:5]:
        text = _letters(one_line(h1))
        for title in map(_letters, titles):
            if text and text in title and len(text) > len(title) / (4 if title.startswith(text) else 2):
                return h1
    return None


def _letters(text: str) -> str:
    """A title and its headline differ in their quotes, dashes and case."""
    return re.sub(r"\W+", "", text).casefold()
