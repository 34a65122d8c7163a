"""This module runs candidate specs with the product's own steps, so that what is learned is what a task will get."""

import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar

from scraperd.model.errors import FetchError
from scraperd.page.learn.outline import HtmlNode, Outline, Region
from scraperd.page.steps.spec import Spec, compile_spec
from scraperd.page.steps.step import StepContext, to_json

T = TypeVar("T")

_MAX_MATCHES = 500


class LearningBudget:
    """The CPU time that learning may take. Candidates are tried best first, so stopping early still gives an answer."""

    def __init__(self, seconds: float) -> None:
        self._end = time.process_time() + seconds

    @property
    def left(self) -> float:
        return self._end - time.process_time()

    def share(self, parts: int) -> "LearningBudget":
        """Returns a budget with an equal share of the time that is left, for the next of `parts` pieces of work."""
        return LearningBudget(self.left / parts)

    def limit(self, candidates: Iterable[T], at_least: int = 1) -> Iterator[T]:
        """Yields the candidates until the time is up."""
        for count, each in enumerate(candidates):
            if count >= at_least and self.left <= 0:
                return
            yield each


@lru_cache(maxsize=512)
def _compiled(text: str) -> Spec | None:
    """Compiles a candidate spec. Returns None if it is invalid, which odd names on a page can cause."""
    try:
        return compile_spec(text)
    except ValueError:
        return None


def _take(values: Iterator[Any], count: int | None) -> list[Any]:
    try:
        return list(islice(values, count))
    except FetchError:  # the spec goes past a limit on this page
        return []


def _context(spec: Spec, where: Region | StepContext, wants_all: bool) -> StepContext:
    context = where.context(wants_all=wants_all) if isinstance(where, Region) else where
    return context if not context.item or spec.steps[0].reads_item(context.item) else StepContext(context.document)


def first_value(text: str, where: Region | StepContext) -> Any:
    """Returns what a field with this spec would hold, or None if that is nothing or an empty text."""
    spec = _compiled(text)
    found = _take(spec.values(_context(spec, where, False)), 1) if spec else []
    return value if found and (value := to_json(found[0])) not in ("", []) else None


def all_values(text: str, where: Region | StepContext, count: int = _MAX_MATCHES) -> list[Any]:
    """Returns the first `count` values that a field such as `name[]` would hold."""
    spec = _compiled(text)
    return [to_json(each) for each in _take(spec.members(_context(spec, where, True)), count)] if spec else []


def selected_nodes(text: str, region: Region, count: int | None = _MAX_MATCHES) -> list[HtmlNode]:
    """Returns the first `count` elements that the spec selects, before any step turns them into values."""
    if not (spec := _compiled(text)):
        return []
    steps = max((place for place, part in enumerate(spec.parts, 1) if part.startswith(("css:", "xpath:"))), default=0)
    found = _take(spec.values(_context(spec, region, count != 1), steps), count) if steps else []
    return [node for node in map(region.top.outline.node_of, found) if node]


def whole_page(outline: Outline) -> Region:
    return Region((outline.root,))
