"""This module finds a page's main content, without its menus, footers and other boilerplate.

An extraction library chooses the text, and the elements that hold that text are kept. trafilatura is better on
articles, but it returns a single post of a forum thread. So it reads the pages that declare themselves articles, and
resiliparse reads all others.
"""

import re
import warnings
from itertools import accumulate
from operator import itemgetter
from typing import Literal

from resiliparse.extract.html2text import extract_plain_text
from selectolax.lexbor import LexborNode

from scraperd.page.text.blocks import block_tree, narrow_to_article, prune, without_whitespace
from scraperd.page.text.landmarks import complete_article, trust_main
from scraperd.page.text.notation import TEX_SCRIPT
from scraperd.page.text.visible import one_line

# The extractors take more than linear time. Past any of these limits they are skipped, and <main> or <body> is used.
MAX_TAGS = 30_000
MAX_TEXT = 400_000
MAX_MARKUP = 2_000_000
MAX_DEPTH = 250

_SHORTEST_ARTICLE = 200  # characters
_ARTICLE_SHARE = 0.45  # an article must be at least this share of the page's content
_INDEX_SHARE = 0.4  # if a smaller share of the text is chosen, the page may be a list of links
_LEAST_SHARE = 0.04  # if a smaller share is chosen, the extractor has failed, and everything is kept

_NO_PROSE = f"script:not({TEX_SCRIPT}), style, template, svg, iframe, noembed, noframes"
_MAIN = "main:not([hidden]), [role=main]:not([hidden])"
_BOILERPLATE = """nav, dialog, body > header, body > footer, .navheader, .navfooter, .breadcrumb, .breadcrumbs,
    [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=dialog]"""
_SIDEBARS = "aside, .sidebar, #sidebar, [role=complementary]"
_MAX_MEASURED = 20  # sidebars or wrappers, since each is compared with all the text
_NO_ARTICLE = "aside, footer, select, button, picture, img, input"
_EMPTY_ELEMENTS = ":is(div, span, i, a, li):blank"
_NESTING_TAG = re.compile(r"<(/?)(?!(?:area|br|col|embed|hr|img|input|link|meta|param|source|track|wbr)[ >])[a-z]")

_ARTICLE_TAGS = 'meta[property="og:type"][content*=article i], meta[property="article:published_time"], .hentry'
# Forums declare their threads articles too, so they are recognized by the markers that their software leaves.
_FORUM_GENERATORS = ("Discourse", "vBulletin", "phpBB", "MyBB", "NodeBB", "Flarum")
_FORUM_TAGS = ", ".join(
    [
        "html#XF, html#XenForo, body#phpbb, #bbpress-forums, body[data-pageapp=forums], #vanilla_discussion_index",
        *(f"meta[name=generator i][content^={name} i]" for name in _FORUM_GENERATORS),
    ]
)
_ARTICLE_TYPES = ("Article", "BlogPosting")
_THREAD_TYPES = ("DiscussionForumPosting", "QAPage")
_LD_TYPE = re.compile(r'"@type"\s*+:\s*+(?:\[\s*+)?"([^"]*+)"')

PageKind = Literal["article", "thread"] | None


def main_content(root: LexborNode) -> LexborNode | None:
    """Returns the main content as an element of a pruned copy of the page, or None if the page has no text."""
    page = root.clone()
    body = page.css_first("body") or page
    _reveal_content(body)
    _remove_matches(body, f"{_NO_PROSE}, {_BOILERPLATE}")
    region = _main_landmark(body)
    if _is_within_limits(body):
        kind = _declared_kind(root)
        article = _extract_article(body, region) if kind == "article" else None
        region = article or _extract_general(region, kind)
        # An article with no sections or code is returned without its headline.
        if article is None or article.css_first("h2, h3, pre"):
            _restore_headline(region, root)
    return region if _text_length(region) else None


def _reveal_content(body: LexborNode) -> None:
    """Shows the content that is in the page's HTML, but hidden until a script has run.

    React streams a part of a page as a hidden element, which takes the place of a <template> and of the fallback after
    it. Other pages keep everything invisible until they have loaded.
    """
    parts = body.css('div[hidden][id*="S:"]')
    places = {place.id: place for place in body.css("template[id]")} if parts else {}
    for part in parts:
        names = [(part.id or "").replace("S:", prefix) for prefix in ("B:", "P:")]
        if not (place := places.pop(names[0], None) or places.pop(names[1], None)) or _is_within(place, part):
            continue
        for node in _fallback(place) if place.id == names[0] else ():
            node.decompose(recursive=False)
        for node in list(part.iter(include_text=True)):
            place.insert_before(node, move=True)
    for wrapper in body.css("[style*=visibility]")[:_MAX_MEASURED]:
        if _text_length(wrapper) > _text_length(body) / 2:
            del wrapper.attrs["style"]


def _is_within(node: LexborNode, outer: LexborNode) -> bool:
    return any(each.mem_id == node.mem_id for each in outer.css("template"))


def _fallback(place: LexborNode) -> list[LexborNode]:
    """Returns the nodes that React shows until a streamed part arrives. They end at the comment `/$`."""
    nodes: list[LexborNode] = []
    node = place.next
    while node is not None:
        if node.is_comment_node and node.html == "<!--/$-->":
            return nodes
        nodes.append(node)
        node = node.next
    return []


def _extractor_input(node: LexborNode) -> str:
    """Returns the node's HTML with colspan and rowspan disabled.

    An extractor could otherwise expand one cell into a million.
    """
    return (node.html or "").replace('span="', 'spans="')


def _is_within_limits(body: LexborNode) -> bool:
    """Says whether the page is small and shallow enough for the extractors to finish quickly."""
    markup = body.html or ""
    if len(markup) > MAX_MARKUP or markup.count("<") > MAX_TAGS:
        return False
    if len(markup) > MAX_TEXT and len(body.text()) > MAX_TEXT:
        return False
    depths = accumulate(-1 if closes else 1 for closes in _NESTING_TAG.findall(markup))
    return max(depths, default=0) <= MAX_DEPTH


def _remove_matches(body: LexborNode, selector: str) -> None:
    """Removes the elements that match, except those around the main content, as an unclosed `<header>` may be."""
    holders = {body.mem_id}
    for content in body.css(f"{_MAIN}, article > h1"):
        node: LexborNode | None = content
        while node is not None and node.mem_id not in holders:
            holders.add(node.mem_id)
            node = node.parent
    for node in body.css(selector):
        if node.mem_id not in holders:
            node.decompose(recursive=False)


def _main_landmark(body: LexborNode) -> LexborNode:
    """Returns the page's <main> or role="main" element, or the body if that is missing or nearly empty."""
    mains = [(_text_length(main), main) for main in body.css(_MAIN)[:3]]
    size, largest = max(mains, key=itemgetter(0), default=(0, body))
    return largest if size and size > _text_length(body) / 20 else body


def _text_length(node: LexborNode) -> int:
    return len(node.text(strip=True))


def _extract_article(body: LexborNode, region: LexborNode) -> LexborNode | None:
    """Extracts an article with trafilatura, and returns the pruned element that holds it.

    Returns None if the article is very short or a minor part of the content, because shops and forums also declare
    their pages articles.
    """
    with warnings.catch_warnings(action="ignore"):  # its downloader, which we never use, warns that PySocks is missing
        from trafilatura import bare_extraction  # slow to import, and only articles need it

    # With the default format, it would also write the article out as text.
    found = bare_extraction(_stripped_page(body), fast=True, include_comments=False, output_format="txt")
    if found is None or isinstance(found, dict):
        return None
    block = block_tree(body, found.body.itertext())
    if block.distinct < _SHORTEST_ARTICLE or _is_minor_part(block.distinct, region):
        return None
    holder = complete_article(block)
    block = narrow_to_article(block, holder)
    prune(block, keep_prose=block.has_code)
    return block.node


def _stripped_page(body: LexborNode) -> str:
    """Returns the page's HTML without the elements that trafilatura would drop anyway, but much more slowly."""
    stripped = body.clone()
    _remove_matches(stripped, _NO_ARTICLE)
    for _ in range(2):  # the second pass removes the wrappers that the first left empty
        for node in stripped.css(_EMPTY_ELEMENTS):
            node.decompose(recursive=False)
    return f"<html>{_extractor_input(stripped)}</html>"


def _is_minor_part(article: int, region: LexborNode) -> bool:
    """Says whether an article of this many characters is only a minor part of the region's content.

    Most articles are large even beside all of the region's text, which saves running the second extractor.
    """
    if article >= len(without_whitespace(region.text())) * _ARTICLE_SHARE:
        return False
    content = "".join(_content_lines(_extractor_input(region), comments=False))
    return article < len(without_whitespace(content)) * _ARTICLE_SHARE


def _is_one_post(region: LexborNode) -> bool:
    """Says whether the region is a single post, so that its comments are not the content as they are in a forum."""
    article = region.css_first("article")
    return article is not None and article.css_first("h1") is not None and _text_length(article) > 5 * _SHORTEST_ARTICLE


def _extract_general(region: LexborNode, kind: PageKind) -> LexborNode:
    """Prunes the region, in place, to what resiliparse takes for its content, and returns it.

    The page's own <main> is trusted, unless the page is a short article, where most of that is about other things.
    """
    comments = kind == "thread" or not _is_one_post(region)
    _remove_link_sidebars(region)
    # resiliparse drops a row of <article> as teasers; here they are posts or products.
    markup = _extractor_input(region).replace("<article", "<div").replace("</article>", "</div>")
    block = block_tree(region, _content_lines(markup, comments=comments))
    # The page is probably a listing or an index whose links were mistaken for a menu, so try again without links.
    if block.chosen < block.size * _INDEX_SHARE:
        unlinked = markup.replace("<a ", "<span ").replace("</a>", "</span>")
        block = block_tree(region, _content_lines(unlinked, comments=comments))
    if block.chosen > block.size * _LEAST_SHARE:
        if region.tag != "body" and kind != "article":
            trust_main(block, comments=comments)
        prune(block, keep_prose=True)
    return region


def _remove_link_sidebars(region: LexborNode) -> None:
    """Removes the sidebars that are mostly links. A manual's may be longer than its page, and pass for an index."""
    for sidebar in reversed(region.css(_SIDEBARS)[:_MAX_MEASURED]):
        size = _text_length(sidebar)
        is_menu = sum(map(_text_length, sidebar.css("a"))) > size * 2 / 3
        if is_menu and size < _text_length(region) and not sidebar.css_first(f"{_MAIN}, article"):
            sidebar.decompose(recursive=False)


def _content_lines(markup: str, *, comments: bool) -> list[str]:
    """Returns the lines of text that resiliparse takes for the main content."""
    text = extract_plain_text(
        markup, main_content=True, list_bullets=False, alt_texts=False, noscript=True, comments=comments
    )
    return text.replace("\t", "\n").split("\n")  # tabs separate cells


def _restore_headline(content: LexborNode, root: LexborNode) -> None:
    """Puts the page's headline in front of content that has none. It is often in a header that was removed."""
    if content.first_child and _text_length(content) and not content.css_first("h1") and (headline := _headline(root)):
        content.first_child.insert_before(headline)


def _headline(root: LexborNode) -> LexborNode | None:
    """Returns the `<h1>` that the page's title repeats. One that is a small part of the title is the site's name."""
    titles = [one_line(title) for title in root.css("head > title")[:1]]
    titles += [meta.attrs.sget("content") for meta in root.css('meta[property="og:title"]')[:1]]
    for h1 in root.css("h1")[:5]:
        text = _letters(one_line(h1))
        for title in map(_letters, titles):
            if text and text in title and len(text) > len(title) / (4 if title.startswith(text) else 2):
                return h1
    return None


def _letters(text: str) -> str:
    """Keeps only the letters and digits, in lower case, since a title and its headline differ in punctuation."""
    return re.sub(r"\W+", "", text).casefold()


def _declared_kind(root: LexborNode) -> PageKind:
    """Says whether the page declares itself an article or a forum thread.

    The evidence is Open Graph, schema.org, microformats, and the markers of well-known forum software.
    """
    types = [node.attrs.get("itemtype") or "" for node in root.css("[itemtype]")]
    for script in root.css('script[type="application/ld+json"]'):
        types += _LD_TYPE.findall(script.text())  # only the names matter, and a page's JSON is often broken
    if any(name.endswith(_THREAD_TYPES) for name in types) or root.css_first(_FORUM_TAGS):
        return "thread"
    if any(name.endswith(_ARTICLE_TYPES) for name in types) or root.css_first(_ARTICLE_TAGS):
        return "article"
    return None
