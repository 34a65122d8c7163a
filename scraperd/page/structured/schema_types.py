"""This module knows which of schema.org's types are subtypes of which. Names have no case here, as on many pages."""

from functools import cache, lru_cache
from pathlib import Path

# Nearly every page has one, and nobody who asks for a page's list of items means it.
_NOT_TAKEN_FOR = {"itemlist": "breadcrumblist"}


def is_type_or_subtype(name: str, wanted: str) -> bool:
    """Says whether the type `name` is `wanted` or one of its subtypes.

    A name that schema.org does not have, such as OpinionArticle, counts as a subtype of the type that it ends with.
    """
    name, wanted = name.lower(), wanted.lower()
    if name == wanted or name in _descendants(wanted):
        return name != _NOT_TAKEN_FOR.get(wanted)
    return name.endswith(wanted) and name not in _descendants("thing")


@lru_cache(maxsize=256)
def _descendants(name: str) -> frozenset[str]:
    children = _subtypes().get(name, [])
    return frozenset(children).union(*map(_descendants, children))


@cache
def _subtypes() -> dict[str, list[str]]:
    table = Path(__file__).with_suffix(".txt").read_text().lower()
    return {name: subtypes for name, *subtypes in map(str.split, table.splitlines()) if name != "#"}
