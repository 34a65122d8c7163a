"""This module tells a page's own product from what else the page shows, such as related products and the cart."""

import re
from typing import Literal

from selectolax.lexbor import LexborNode

from scraperd.page.currencies import PRICE
from scraperd.page.infer.metadata import PageMetadata, ancestors, names_of
from scraperd.page.text.visible import HEADINGS

_NAMED_ELSEWHERE = re.compile(
    r"related|recommend|up-?sell|cross-?sell|similar|also|recently|accessor|carousel|mini-?cart|drawer|shipping"
    r"|warranty|bought-?together|complementary|add-?ons?\b"
)
_SAYS_OTHER_PRODUCTS = re.compile(
    r"(?:may|might|['’]ll)(?: also)? (?:like|love|need|be interested)|also (?:bought|viewed|like)|^related|^similar"
    r"|^recommended|recently viewed|bought together|(?:goes|pairs) well|complete the|^more from|^other products"
    r"|ähnliche|auch gefallen|kauften auch|aimerez|similaires|relacionados|también te|correlati|potrebbe|gerelateerde"
    r"|podobne|похожие|関連商品",
    re.IGNORECASE,
)
# "hidden md:block" hides an element only on small screens.
_NAMED_HIDDEN = re.compile(r"(?<!\S)(?:hidden|hide|d-none|(?:is|u|js|aok)-hidden)(?!\S)")
_SHOWN_ON_WIDE_SCREENS = re.compile(r"\b(?:sm|md|lg|xl)[:-](?:block|flex|grid|inline|table)")
_STAYS_ON_PAGE = re.compile(r"^(?:#|javascript:)|\.(?:jpe?g|png|webp)(?:\?|$)", re.IGNORECASE)
_MAX_LEVELS = 12
_MAX_HEADING_CHARS, _MAX_TEASER_CHARS = 80, 600


def belongs_elsewhere(node: LexborNode, page: PageMetadata) -> bool:
    """Says whether the element is part of another product, the cart or the like, and not of the page's own product."""
    for element in ancestors(node, _MAX_LEVELS):
        if page.holds_heading(element):
            break
        if _leads_away(element) or _NAMED_ELSEWHERE.search(names_of(element)):
            return True
        previous, following = _element_from(element.prev, "prev"), _element_from(element.next, "next")
        if _announces_others(previous, page) or _announces_others(_element_from(element.first_child, "next"), page):
            return True
        if any(each and not page.holds_heading(each) and _are_teasers(element, each) for each in (previous, following)):
            return True
    return False


def is_named_hidden(node: LexborNode) -> bool:
    """Says whether the element or one close around it has a class with which style sheets commonly hide things."""
    names = map(names_of, ancestors(node, 4))
    return any(_NAMED_HIDDEN.search(each) and not _SHOWN_ON_WIDE_SCREENS.search(each) for each in names)


def _leads_away(element: LexborNode) -> bool:
    """Says whether the element is a link to another page, and not to a part of this one or to a larger picture."""
    return element.tag == "a" and not _STAYS_ON_PAGE.search(element.attributes.get("href") or "#")


def _element_from(node: LexborNode | None, step: Literal["prev", "next"]) -> LexborNode | None:
    """Returns the node if it is an element, and else its nearest sibling that is, past white space and comments."""
    for _ in range(4):
        if node is None or node.is_element_node:
            return node
        node = getattr(node, step)
    return None


def _announces_others(element: LexborNode | None, page: PageMetadata) -> bool:
    """Says whether the element is a heading such as "You may also like"."""
    if element is None or element.tag not in HEADINGS or page.holds_heading(element):
        return False
    return bool(_SAYS_OTHER_PRODUCTS.search(element.text().strip()[:_MAX_HEADING_CHARS]))


def _are_teasers(one: LexborNode, other: LexborNode) -> bool:
    """Says whether two neighbouring elements are alike, and each presents another page."""
    return one.tag == other.tag and _first_class(one) == _first_class(other) and _is_teaser(one) and _is_teaser(other)


def _first_class(element: LexborNode) -> list[str]:
    return (element.attributes.get("class") or "").split()[:1]


def _is_teaser(element: LexborNode) -> bool:
    """Says whether the element is short, and has a linked picture or heading, or else a link and then a price."""
    text = element.text(strip=True, separator=" ").strip()
    if len(text) > _MAX_TEASER_CHARS or (link := element.css_first("a[href]")) is None or not _leads_away(link):
        return False
    if element.css_first("a img, :is(h2, h3, h4, h5) a, a :is(h2, h3, h4, h5)"):
        return True
    return text.startswith(link.text(strip=True, separator=" ").strip()) and bool(PRICE.search(text))
