"""What kind of page a page says that it is, in Open Graph, schema.org or microformats, or by its software."""

import re
from typing import Literal

from selectolax.lexbor import LexborNode

_ARTICLE_TAGS = 'meta[property="og:type"][content*=article i], meta[property="article:published_time"], .hentry'
# Forums call their threads articles too, so their software is known by its marks.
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


def declared_kind(root: LexborNode) -> Literal["article", "thread"] | None:
    types = [node.attrs.get("itemtype") or "" for node in root.css("[itemtype]")]
    for script in root.css('script[type="application/ld+json"]'):
        types += _LD_TYPE.findall(script.text())  # only the names matter, and a page's JSON is often broken
    if any(name.endswith(_THREAD_TYPES) for name in types) or root.css_first(_FORUM_TAGS):
        return "thread"
    if any(name.endswith(_ARTICLE_TYPES) for name in types) or root.css_first(_ARTICLE_TAGS):
        return "article"
    return None
