"""What a task takes from each page, compiled once from its options."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from scraperd.model.errors import BadInput
from scraperd.model.options import Options
from scraperd.page.css import Selector, compile_selector
from scraperd.page.fields import Field, Need, compile_field

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Recipe:
    options: Options
    fields: tuple[Field, ...]
    needs: frozenset[Need]
    each: Selector | None
    links: Selector | None
    include: tuple[re.Pattern[str], ...]
    exclude: tuple[re.Pattern[str], ...]


def compile_recipe(options: Options) -> Recipe:
    """Raises BadInput, naming the field or the option at fault."""
    fields = tuple(
        _compiled(f"the field {name.removesuffix('[]')}", spec, partial(compile_field, name))
        for name, spec in options.fields.items()
    )
    return Recipe(
        options=options,
        fields=fields,
        needs=frozenset(field.needs for field in fields),
        each=None if options.each is None else _compiled("--each", options.each, _selector),
        links=None if options.links is None else _compiled("--links", options.links, _selector),
        include=tuple(_compiled("--include", pattern, re.compile) for pattern in options.include),
        exclude=tuple(_compiled("--exclude", pattern, re.compile) for pattern in options.exclude),
    )


def _selector(text: str) -> Selector:
    return compile_selector(text.removeprefix("css:"))  # as a field would have it


def _compiled(what: str, text: str, compile_text: Callable[[str], T]) -> T:
    try:
        return compile_text(text)
    except (ValueError, re.error, RecursionError) as error:
        raise BadInput(f"{what} cannot be {text!r}: {error}") from None
