"""This module corrects an extractor's choice with what the page's own markup says about its content.

Extractors judge a block by its class and id, and by the text around it. So they drop the rest of an article after an
advert, a lead that has a wrapper of its own, and a section that is named "featured". Inside the page's <main> or the
article's own element, such text is content unless it is marked as something else.
"""

import re
from collections.abc import Callable
from itertools import dropwhile

from scraperd.page.text.blocks import TextBlock, is_mostly_links

_ASIDE_TAGS = frozenset({"aside", "nav", "footer", "form", "figure", "figcaption", "dialog", "search"})
_ASIDE_NAMES = re.compile(
    r"(?<![a-z])(?:ads?|advert\w*|sponsor\w*|promo\w*|banner|share|sharing|social|related|recommend\w*|newsletter"
    r"|subscri\w+|signup|cookies?|consent|modal|popup|sidebar|widget|menu|nav|navbar|navigation|breadcrumbs?|pagination"
    r"|pager|footer|toolbar|toc|bio|byline|caption|tags|disclaimer|skip)(?![a-z])"
)
_COMMENT_NAMES = re.compile(r"(?<![a-z])(?:comments?|respond|replies|disqus)(?![a-z])")
_LINKED_HEADING = "a :is(h2, h3, h4, h5), :is(h2, h3, h4, h5) a:not([href^='#'])"
_SENTENCE_END = re.compile(r"\w\w[\"'”’)]?[.!?](?:\s|$|[\"'”’])|[。！？।؟]")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_PARAGRAPH_CHARS = 60
_NEARLY_ALL = 0.9  # a wrapper of this share of the text is no aside, though its class may be "has-sidebar"


def trust_main(top: TextBlock, *, comments: bool) -> None:
    """Marks all the text of a page's <main> as content, apart from lists of links and parts marked as asides."""
    _choose(top, lambda block: not is_mostly_links(block), comments=comments)


def complete_article(top: TextBlock) -> TextBlock | None:
    """Marks as content the paragraphs that an extractor left out of an article.

    They are the lead, between the headline and the chosen text, and those in a wrapper just like that of the text. It
    returns the outermost block in which it added any, or None.
    """
    block, holder, is_in_landmark = top, None, False
    while (body := max(block.children, key=lambda part: part.distinct, default=None)) and body.distinct:
        node = block.node
        is_in_landmark = is_in_landmark or node.tag in ("article", "main") or node.attrs.get("role") == "main"
        above = block.children[: block.children.index(body)]
        lead = list(dropwhile(lambda part: not part.node.css_first("h1"), above)) if is_in_landmark else []
        kind = _kind(body) if body.distinct > max(body.size, top.distinct) / 2 and body.children else None
        twins = [part for part in block.children if kind and part is not body and _kind(part) == kind]
        for part in lead + twins:
            if not _is_aside(part, comments=False) and _choose(part, _is_paragraph, comments=False):
                holder = holder or block
        block = body
    return holder


def _kind(block: TextBlock) -> str | None:
    """Returns the tag and the classes that the wrappers of an article's parts would share, or None if it has none."""
    classes = block.node.attrs.sget("class")
    return f"{block.node.tag} {classes}" if classes or block.node.tag == "section" else None


def _is_paragraph(block: TextBlock) -> bool:
    """Says whether the block is a paragraph of whole sentences, unlike a byline, a caption or a second headline."""
    is_long = block.node.tag == "p" and block.size >= _PARAGRAPH_CHARS
    return is_long and _SENTENCE_END.search(block.node.text()) is not None and not is_mostly_links(block)


def _is_aside(block: TextBlock, *, comments: bool) -> bool:
    """Says whether the block's tag, role, class or id marks it as something beside the content."""
    node = block.node
    if node.tag in _ASIDE_TAGS or node.attrs.sget("role") == "complementary":
        return True
    # A section's id comes from its heading, which may have any words.
    names = f"{node.attrs.sget('class')} {'' if node.tag == 'section' and node.id != 'comments' else node.id or ''}"
    names = _WORD_START.sub(" ", names).lower()
    return bool(_ASIDE_NAMES.search(names) or (not comments and _COMMENT_NAMES.search(names)))


def _is_teaser(block: TextBlock) -> bool:
    """Says whether the block advertises other pages: it is a card, or its heading is a link to one."""
    if block.chosen or not block.children:
        return False
    return block.node.css_first(_LINKED_HEADING) is not None or (
        block.node.tag == "article" and block.node.css_first("a") is not None
    )


def _choose(top: TextBlock, is_content: Callable[[TextBlock], bool], *, comments: bool) -> bool:
    """Chooses the own text of each block at or under `top` that is content and is not within an aside or a teaser.

    Returns whether there is any such block.
    """
    pending, has_content = [top], False
    while pending:
        block = pending.pop()
        if block.size > sum(part.size for part in block.children) and is_content(block):
            block.choose_own_text()
            has_content = True
        for part in block.children:
            holds_everything = part.size > top.size * _NEARLY_ALL and part.node.tag in ("div", "form")
            if holds_everything or not (_is_aside(part, comments=comments) or _is_teaser(part)):
                pending.append(part)
    return has_content
