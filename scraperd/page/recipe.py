"""What a task takes from each page, compiled once from its options."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from scraperd.model.errors import BadInput
from scraperd.model.options import Options

if TYPE_CHECKING:  # a task that only takes titles never needs the steps
    from scraperd.page.markup.css import Selector
    from scraperd.page.steps.spec import Spec
    from scraperd.page.steps.step import Need

T = TypeVar("T")

_REL_NEXT = ":is(link, a, area, atom|link)[rel~=next i][href]"


class Field(NamedTuple):
    name: str
    every: bool
    spec: Spec


@dataclass(frozen=True, slots=True)
class Recipe:
    options: Options
    fields: tuple[Field, ...]
    needs: frozenset[Need]  # of every page; those of `links` count only where links are wanted
    each: Spec | None
    table: Selector | None
    fail_if: tuple[Spec, ...]
    next: Spec | None
    links: Spec | None
    download: Spec | None
    include: tuple[re.Pattern[str], ...]
    exclude: tuple[re.Pattern[str], ...]


def compile_recipe(options: Options) -> Recipe:
    """Raises BadInput, naming the field or the option at fault."""
    fields = tuple(_field(name, spec) for name, spec in options.fields.items())
    each = _spec_or_css("--each", options.each)
    if each and not fields and each.gives_elements:
        raise BadInput("--each finds elements, so it needs a --field to say what to take from each")
    table = None if options.table is None else _compiled("--table", options.table, _selector)
    for flag, selector in (("--wait-for", options.wait_for), ("--click", options.click)):
        if selector:
            _compiled(flag, selector, _for_the_browser)
    fail_if = tuple(_compiled("--fail-if", text, _either) for text in options.fail_if)
    next_page = _spec_or_css("--next", _REL_NEXT if options.next == "rel" else options.next)
    download = _spec_or_css("--download", options.download)
    specs = filter(None, [*(field.spec for field in fields), each, *fail_if, next_page, download])
    needs: set[Need] = {need for spec in specs for need in spec.needs}
    if table or options.keep_links:
        needs.add("markup")
    return Recipe(
        options=options,
        fields=fields,
        needs=frozenset(needs),
        each=each,
        table=table,
        fail_if=fail_if,
        next=next_page,
        links=_spec_or_css("--links", options.links),
        download=download,
        include=tuple(_compiled("--include", pattern, re.compile) for pattern in options.include),
        exclude=tuple(_compiled("--exclude", pattern, re.compile) for pattern in options.exclude),
    )


def _field(name: str, spec: str) -> Field:
    from scraperd.page.steps.spec import compile_spec

    bare = name.removesuffix("[]")
    return Field(bare, name != bare, _compiled(f"the field {bare}", spec, compile_spec))


def _spec_or_css(option: str, text: str | None) -> Spec | None:
    return None if text is None else _compiled(option, text, _either)


def _either(text: str) -> Spec:
    from scraperd.page.steps.spec import compile_spec_or_css

    return compile_spec_or_css(text)


def _selector(text: str) -> Selector:
    from scraperd.page.markup.css import compile_selector

    return compile_selector(text.removeprefix("css:"))  # as a field would have it


def _for_the_browser(text: str) -> Selector:
    if found := re.search(r":contains\(|::(?:attr|text)", text):
        raise ValueError(f"a browser does not know {found[0].rstrip('(')}")
    return _selector(text)


def _compiled(what: str, text: str, compile_text: Callable[[str], T]) -> T:
    try:
        return compile_text(text)
    except (ValueError, re.error, RecursionError) as error:
        raise BadInput(f"{what} cannot be {text!r}: {error}") from None
