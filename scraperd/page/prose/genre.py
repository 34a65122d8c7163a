"""What kind of page a page says that it is, in Open Graph, schema.org or microformats."""

import re
from typing import Literal

from selectolax.lexbor import LexborNode

_ARTICLE_TAGS = 'meta[property="og:type"][content*=article i], meta[property="article:published_time"], .hentry'
_ARTICLE_TYPES = ("Article", "BlogPosting")
_THREAD_TYPES = ("DiscussionForumPosting", "QAPage")
_LD_TYPE = re.compile(r'"@type"\s*+:\s*+(?:\[\s*+)?"([^"]*+)"')


def declared_kind(root: LexborNode) -> Literal["article", "thread"] | None:
    types = [node.attrs.get("itemtype") or "" for node in root.css("[itemtype]")]
    for script in root.css('script[type="application/ld+json"]'):
        types += _LD_TYPE.findall(script.text())  # only the names matter, and a page's JSON is often broken
    if any(name.endswith(_THREAD_TYPES) for name in types):
        return "thread"
    if any(name.endswith(_ARTICLE_TYPES) for name in types) or root.css_first(_ARTICLE_TAGS):
        return "article"
    return None
