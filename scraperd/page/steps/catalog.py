"""This module lists the built-in steps, and loads those that packages add through the `scraperd.steps` entry points."""

import copy
import json
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from scraperd.model.errors import FetchError
from scraperd.page.steps import automatic, converters, editing, selectors
from scraperd.page.steps.step import ResponsePart, Step, StepContext, to_json
from scraperd.page.structured.json import make_storable

ENTRY_POINT_GROUP = "scraperd.steps"


class StepKind(NamedTuple):
    """A built-in step's syntax, the places in a spec where it may stand, and the function that compiles it."""

    make: Callable[[str], Step]  # compiles the text after the colon, or raises ValueError
    takes: Literal["expression", "text", "language", "nothing"]  # what follows the colon; a text may be blank
    # The parts of the response that it reads as the first step. A step that reads none cannot be first.
    needs: tuple[ResponsePart, ...] = ()
    can_follow: bool = True  # whether it can come after another

    @property
    def needs_colon(self) -> bool:
        return self.takes in ("expression", "text")


KINDS = {
    "css": StepKind(selectors.css, "expression", ("markup",)),
    "xpath": StepKind(selectors.xpath, "expression", ("markup",)),
    "re": StepKind(selectors.regex, "expression", ("text",)),
    "json": StepKind(selectors.json, "expression", ("text",)),
    "jsonld": StepKind(selectors.json_ld, "expression", ("markup",), can_follow=False),
    "schema": StepKind(selectors.schema, "expression", ("markup", "text"), can_follow=False),
    "header": StepKind(selectors.header, "expression", ("headers",), can_follow=False),
    "response": StepKind(selectors.response, "expression", ("text",), can_follow=False),
    "main": StepKind(converters.main, "nothing", ("markup", "text", "pdf"), can_follow=False),
    "next_page": StepKind(automatic.next_page, "nothing", ("markup",), can_follow=False),
    "product": StepKind(automatic.product, "expression", ("markup",), can_follow=False),
    "article": StepKind(automatic.article, "expression", ("markup",), can_follow=False),
    "drop": StepKind(selectors.drop, "expression"),
    "text": StepKind(converters.text, "nothing"),
    "markdown": StepKind(converters.markdown, "nothing"),
    "html": StepKind(converters.html, "nothing"),
    "words": StepKind(converters.words, "nothing"),
    "number": StepKind(converters.number, "language"),
    "date": StepKind(converters.date, "language"),
    "url": StepKind(converters.url, "nothing"),
    "join": StepKind(editing.join, "text"),
    "replace": StepKind(editing.replace, "expression"),
    "default": StepKind(editing.default, "text", ("headers",)),
}


def display_name(name: str) -> str:
    """Returns a step's name as messages show it, with a colon if the step takes an expression."""
    return f"{name}:" if name in KINDS and KINDS[name].needs_colon else name


def installed_names() -> set[str]:
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP).names


def installed_step(name: str) -> Step:
    """Loads an installed package's function and wraps it as a step. Raises ValueError if it cannot be loaded.

    The step fails the page with a `parse` error if the function raises, or returns something that is not JSON.
    """
    from importlib.metadata import entry_points

    entry = entry_points(group=ENTRY_POINT_GROUP)[name]
    try:
        function = entry.load()
    except (Exception, SystemExit) as error:
        raise ValueError(f"the installed step {name} ({entry.value}) does not load: {error!r:.200}") from None
    if not callable(function):
        raise ValueError(f"the installed step {name} ({entry.value}) is no function")

    def follow(value: Any, context: StepContext) -> list[Any]:
        given = to_json(value)
        try:
            made = function(copy.deepcopy(given))  # other fields share the value
        except (Exception, SystemExit) as error:
            detail = f"the step {name} ({entry.value}) raised {error!r:.200} on {given!r:.100}"
            raise FetchError("parse", detail) from None
        try:
            return [make_storable(json.loads(json.dumps(made)))]
        except (TypeError, ValueError, RecursionError):
            raise FetchError("parse", f"the step {name} ({entry.value}) gave {made!r:.100}, which is no JSON") from None

    return Step(follow=follow, takes_lists=True)
