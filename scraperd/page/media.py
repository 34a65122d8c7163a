"""This module finds the URL of an image or another medium, also where a script is meant to load it lazily."""

import re

from selectolax.lexbor import LexborNode

MEDIA_TAGS = ("img", "source", "video", "audio", "iframe")
_LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original", "data-lazy", "data-echo")
SOURCES = (*_LAZY_SOURCES, "data-srcset", "data-lazy-srcset", "src", "srcset")  # in order of preference
_SRCSET_CANDIDATE = re.compile(r"[\s,]*+(\S*[^\s,])(?:,|\s+(\d+(?:\.\d+)?)[wx]|\s*$|\s+,)")


def real_source(node: LexborNode) -> str | None:
    """Returns the URL of an image or other medium, from the attributes in which lazy loaders keep it, or a srcset."""
    for name in SOURCES:
        value = node.attrs.sget(name).strip()
        if name.endswith("srcset") and (candidates := _SRCSET_CANDIDATE.findall(value)):
            value = max(candidates, key=lambda candidate: float(candidate[1] or 1))[0]
        if ("/" in value or "." in value) and not value.lower().startswith(("data:", "about:")):
            return value
    return None
