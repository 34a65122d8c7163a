"""The steps that read a text as something else: number, date and url."""

import math
import re
from collections.abc import Iterator
from typing import Any

from scraperd.page.markup.dom import Element
from scraperd.page.steps.step import MachineText, Scope, Step, text_of

_MACHINE_NUMBER = re.compile(r"\s*[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?\s*", re.ASCII)
_MOST_NUMBER_CHARS = 100


def number(named: str) -> Step:
    language = _checked(named)

    def follow(value: Any, scope: Scope) -> Iterator[int | float | None]:
        from scraperd.page.quantities.numbers import first_number

        if isinstance(value, int | float) and not isinstance(value, bool):
            yield _whole_if_so(value)
        for text in _writings(value, "content", "value"):
            is_for_machines = isinstance(text, MachineText) and (not language or isinstance(value, Element))
            if is_for_machines and len(text) <= _MOST_NUMBER_CHARS and _MACHINE_NUMBER.fullmatch(text):
                found = int(text) if text.strip().isdigit() else _whole_if_so(float(text))
            else:
                found = first_number(text, language or scope.document.language)
            if found is not None:
                yield found
                return

    return Step(follow=follow)


def date(named: str) -> Step:
    language = _checked(named)

    def follow(value: Any, scope: Scope) -> list[str | None]:
        from scraperd.page.quantities.calendar_dates import first_date

        texts = _writings(value, "datetime", "content")
        return [next(filter(None, (first_date(text, language or scope.document.language) for text in texts)), None)]

    return Step(follow=follow)


def _checked(language: str) -> str | None:
    if language := language.strip():
        from scraperd.page.quantities.languages import check_language

        check_language(language)
    return language or None


def _writings(value: Any, *attributes: str) -> Iterator[str]:
    """How the value is written: first for machines, in one of these attributes, and then for people."""
    if isinstance(value, Element):
        for name in attributes:
            is_something_else = name == "value" and value.node.tag not in ("data", "input", "meter", "progress")
            if not is_something_else and (written := value.attribute(name)):
                yield MachineText(written)
        yield text_of(value) if value.node.tag == "script" else value.shown_text
    elif isinstance(value, str):
        yield value


def _whole_if_so(value: int | float) -> int | float | None:
    if isinstance(value, int) or not math.isfinite(value):
        return value if isinstance(value, int) else None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def url(_: str) -> Step:
    def follow(value: Any, scope: Scope) -> list[str | None]:
        link = link_of(value)
        return [scope.document.absolute(link, value)] if link and not link.isspace() else []

    return Step(follow=follow)


def link_of(value: Any) -> str | None:
    """An element's href, else its src, else its text. A <meta> has it as `content`, and a feed's files as `url`."""
    if not isinstance(value, Element):
        return str(value) if isinstance(value, str | int) and not isinstance(value, bool) else None
    names = ("href", "src", "content" if value.node.tag == "meta" else "url")
    link = next((each for each in map(value.attribute, names) if each is not None), None)
    return value.text if link is None and value.node.tag != "a" else link
