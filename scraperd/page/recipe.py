"""This module compiles a task's extraction options into a `Recipe`, once for all of the task's pages."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from scraperd.model.errors import BadInput
from scraperd.model.levels import FOLLOWED_LINK, FOLLOWED_VALUE, follow_field, own_options
from scraperd.model.options import Options, check_options
from scraperd.model.settings import declarations

if TYPE_CHECKING:  # a task that only takes titles never needs the steps
    from scraperd.page.markup.css import Selector
    from scraperd.page.steps.spec import Spec
    from scraperd.page.steps.step import ResponsePart

T = TypeVar("T")

_NAMED_NEXT_SPECS = {"rel": ":is(link, a, area, atom|link)[rel~=next i][href]", "auto": "next_page"}


class Field(NamedTuple):
    """One compiled --field. `wants_all` is set for `name[]`, which takes all values and not only the first."""

    name: str
    wants_all: bool
    spec: Spec


@dataclass(frozen=True, slots=True)
class Recipe:
    """The compiled specs, selectors and patterns that say what a task extracts from each page."""

    options: Options
    fields: tuple[Field, ...]
    # The parts of the response that every page needs. `links.needs` is added only where links are followed.
    needs: frozenset[ResponsePart]
    each: Spec | None
    table: Selector | None
    pairs: Selector | None
    submit: Selector | None
    fail_if: tuple[Spec, ...]
    next: Spec | None
    links: Spec | None
    download: Spec | None
    login_token: Spec | None
    browser_selectors: dict[str, Selector]  # those that the browser runs, by their text
    responses: tuple[re.Pattern[str], ...]  # the URLs that `response:` steps name
    include: tuple[re.Pattern[str], ...]
    exclude: tuple[re.Pattern[str], ...]


def compile_recipe(options: Options) -> Recipe:
    """Compiles the options. Raises BadInput, naming the field or the option, if one of them is invalid."""
    fields = tuple(_compile_field(name, spec) for name, spec in options.fields.items())
    each = _optional_spec("--each", options.each)
    if each and not fields and each.gives_elements:
        raise BadInput("--each finds elements, so it needs a --field to say what to take from each")
    table = None if options.table is None else _compile_option("--table", options.table, _compile_selector)
    pairs = None if options.pairs is None else _compile_option("--pairs", options.pairs, _compile_selector)
    in_browser = [("--wait-for", options.wait_for), ("--click", options.click)]
    in_browser += [("a selector of --do", action.selector) for action in options.actions]
    browser_selectors = {
        text: _compile_option(flag, text, _compile_browser_selector) for flag, text in in_browser if text
    }
    fail_if = tuple(_compile_option("--fail-if", text, _compile_spec_or_css) for text in options.fail_if)
    next_page = _optional_spec("--next", _NAMED_NEXT_SPECS.get(options.next or "", options.next))
    download = _optional_spec("--download", options.download)
    specs = [*filter(None, [*(field.spec for field in fields), each, *fail_if, next_page, download])]
    links = _optional_spec("--links", options.links)
    needs: set[ResponsePart] = {need for spec in specs for need in spec.needs}
    if table or pairs or options.keep_links:
        needs.add("markup")
    return Recipe(
        options=options,
        fields=fields,
        needs=frozenset(needs),
        each=each,
        table=table,
        pairs=pairs,
        submit=None if options.submit is None else _compile_option("--submit", options.submit, _compile_selector),
        fail_if=fail_if,
        next=next_page,
        links=links,
        download=download,
        login_token=_compile_token_spec(options.login_token) if options.login_token else None,
        browser_selectors=browser_selectors,
        responses=tuple(re.compile(url) for spec in filter(None, [*specs, links]) for url in spec.response_patterns),
        include=tuple(_compile_option("--include", pattern, re.compile) for pattern in options.include),
        exclude=tuple(_compile_option("--exclude", pattern, re.compile) for pattern in options.exclude),
    )


def compile_part(checked: Mapping[str, Any]) -> Recipe:
    """Compiles options that others will complete, as a preset's are. So `each` is accepted without its fields."""
    for index, level in enumerate(tables := checked.get("level") or ()):
        own = check_options(own_options(tables, index, {"require": (), "optional": ()}))
        compile_part(own | {"fields": level.get("fields", {}) | follow_field(tables, index, has_items=True)})
    given = {declarations(Options)[key].attribute: value for key, value in checked.items() if key != "level"}
    if "each" in given and not given.get("fields"):
        given["fields"] = {"any": "css:*"}
    return compile_recipe(Options(**given))


def _compile_field(name: str, spec: str) -> Field:
    from scraperd.page.steps.spec import compile_link_spec, compile_spec, compile_spec_or_css

    bare = name.removesuffix("[]")
    if bare in (FOLLOWED_LINK, FOLLOWED_VALUE):
        compile_follow = compile_link_spec if bare == FOLLOWED_LINK else compile_spec_or_css
        return Field(bare, name != bare, _compile_option("follow", spec, compile_follow))
    return Field(bare, name != bare, _compile_option(f"the field {bare}", spec, compile_spec))


def _compile_token_spec(text: str) -> Spec:
    from scraperd.page.steps.spec import compile_spec

    return _compile_option("--login-token", text, compile_spec)


def _optional_spec(option: str, text: str | None) -> Spec | None:
    return None if text is None else _compile_option(option, text, _compile_spec_or_css)


def _compile_spec_or_css(text: str) -> Spec:
    from scraperd.page.steps.spec import compile_spec_or_css

    return compile_spec_or_css(text)


def _compile_selector(text: str) -> Selector:
    from scraperd.page.markup.css import compile_selector

    return compile_selector(text.removeprefix("css:"))  # users may write the prefix, as in a field


def _compile_browser_selector(text: str) -> Selector:
    """Compiles a selector that the browser will run, and rejects the extensions that only scraperd supports."""
    if found := re.search(r"::(?:attr|text|url)", text):
        raise ValueError(f"a browser does not know {found[0]}")
    return _compile_selector(text)


def _compile_option(what: str, text: str, compile_text: Callable[[str], T]) -> T:
    """Calls `compile_text`, and turns its errors into a BadInput that names the option."""
    try:
        return compile_text(text)
    except (ValueError, re.error, RecursionError) as error:
        raise BadInput(f"{what} cannot be {text!r}: {error}") from None
