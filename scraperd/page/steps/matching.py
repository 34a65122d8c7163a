"""The steps that pick from plain text: re: and header:."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from scraperd.page.mime import header_text, header_values
from scraperd.page.steps.step import MachineText, Scope, Step, text_of


def pattern(expression: str) -> Step:
    try:
        compiled = re.compile(expression)
    except (re.error, OverflowError) as error:
        raise ValueError(f"it is no regular expression: {error}") from None
    group = min(compiled.groups, 1)

    def matches(text: str) -> Iterator[str]:
        values = (found[0] if found[group] is None else found[group] for found in compiled.finditer(text))
        return map(MachineText, values) if isinstance(text, MachineText) else values

    def start(scope: Scope) -> Iterable[str]:
        if item := scope.item:
            return matches(item.element.source if item.element else text_of(item.data))
        return () if scope.document.text is None else matches(scope.document.text)

    def follow(value: Any, scope: Scope) -> Iterable[str]:
        return matches(text_of(value))

    return Step(start, follow, reads_item=lambda item: True)


def header(expression: str) -> Step:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name := expression.strip().lower(), re.ASCII):
        raise ValueError("it is no header's name")
    return Step(lambda scope: [MachineText(header_text(each)) for each in header_values(scope.document.headers, name)])
