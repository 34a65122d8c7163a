"""This module holds the sample pages that `suggest` and `repair` learn from, and runs options on them."""

import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from heapq import nlargest
from typing import Any

from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_PREVIEWED_ITEMS
from scraperd.model.options import Options, apply_options
from scraperd.page.document import Document
from scraperd.page.extraction import Row, extract
from scraperd.page.learn.outline import SEARCH_KEYS, Outline, Region
from scraperd.page.learn.places import Wanted
from scraperd.page.learn.trials import first_value, whole_page
from scraperd.page.page import Page
from scraperd.page.recipe import compile_recipe
from scraperd.page.steps.spec import split_spec, step_name
from scraperd.page.steps.step import StepContext

_MAX_COMPARED_CHARS = 300
_LISTING_URL = re.compile(
    r"(?i)/(search|suche|recherche|buscar?|results)(\.\w+|/)?(\?|$)|/(category|tag)/[^/]+/?$"
    rf"|[?&]({'|'.join(SEARCH_KEYS)})="
)


class NothingLearned(Exception):
    """No selectors could be learned. The message tells the user why, and what to try."""


class Sample:
    """A page to learn from. For a repair, `known_rows` are the rows that the last good run took from its URL."""

    def __init__(self, url: str, document: Document, known_rows: Sequence[Row] = ()) -> None:
        self.url, self.document, self.known_rows = url, document, known_rows

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.document)

    @property
    def page(self) -> Region:
        return whole_page(self.outline)

    @property
    def has_next_page(self) -> bool:
        return self.value_of("next_page") is not None

    @property
    def is_paged(self) -> bool:
        """Whether the page has a next page, or the URL of a search or a category. Either makes a listing likely."""
        return bool(_LISTING_URL.search(self.url)) or self.has_next_page

    def value_of(self, spec: str) -> Any:
        return first_value(spec, StepContext(self.document))

    def read(self, options: Options, changes: Mapping[str, Any]) -> Page:
        """Returns what a task would extract here, with these changes to its options. The page is empty if it fails."""
        page, recipe = Page(), compile_recipe(apply_options(options, changes))
        try:
            extract(page, recipe, self.document, links=False, max_items=MAX_PREVIEWED_ITEMS)
        except FetchError:
            return Page()
        return page

    def rows(self, options: Options, changes: Mapping[str, Any]) -> list[Row]:
        page = self.read(options, changes)
        return page.items or ([page.fields] if page.fields else [])


def wanted_from_value(value: Any, spec: str) -> Wanted:
    """Returns the `Wanted` for a value that a spec once gave. The new spec will have to give the same type."""
    parts = split_spec(spec) if " || " not in spec else [spec]
    later = "".join(f" >> {part}" for part in parts[1:] if step_name(part) not in ("css", "xpath"))
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Wanted(str(value), "number", later)
    last_step = step_name(spec.rpartition(" >> ")[2])
    step = "url" if last_step == "url" or "::url(" in spec else "date" if last_step == "date" else ""
    return Wanted(" ".join(str(value).split()), step, later)


def nearest_text(text: str, region: Region) -> tuple[str, float]:
    """Returns the text in the region that is most like this one, and how alike they are from 0 to 1."""
    longest = min(3 * len(text) + 20, _MAX_COMPARED_CHARS)
    texts = {run.text[:longest] for run in region.runs} | {
        node.text for node in region.nodes if 1 < node.size <= longest
    }
    matcher = SequenceMatcher(b=text[:_MAX_COMPARED_CHARS].casefold(), autojunk=False)

    def ratio(other: str, *, quick: bool = False) -> float:
        matcher.set_seq1(other.casefold())
        return matcher.quick_ratio() if quick else matcher.ratio()

    best = max(nlargest(30, sorted(texts), key=lambda each: ratio(each, quick=True)), key=ratio, default="")
    return best, ratio(best)
