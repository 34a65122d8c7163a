"""This module has the steps that edit a spec's values: `join`, `replace` and `default`."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from scraperd.model.result import is_empty
from scraperd.page.steps.step import PlainText, Step, StepContext, text_of, to_json
from scraperd.page.structured.schema_org import members

_NUMBER = re.compile(r"\s*[-+]?\d{1,15}(\.\d+)?\s*", re.ASCII)


def join(text: str) -> Step:
    r"""Compiles `join:`, which makes one text of all the values. In its text, \n and \t are a newline and a tab."""
    separator = text.replace(r"\n", "\n").replace(r"\t", "\t")

    def gather(values: Iterable[Any]) -> list[str]:
        texts = [text for value in values for each in members(value) if (text := text_of(each))]
        return [PlainText(separator.join(texts))] if texts else []

    return Step(gather=gather)


def replace(expression: str) -> Step:
    """Compiles `replace:/OLD/NEW/`, in which OLD is a regular expression. Any punctuation mark may stand for the /."""
    mark = re.escape(expression[:1])
    part = rf"((?:\\.|[^\\{mark}])*)"
    found = re.fullmatch(rf"{mark}{part}{mark}{part}{mark}\s*", expression, re.DOTALL)
    if not found or not found[1] or re.match(r"[\w\s\\]", expression):
        raise ValueError("expected replace:/OLD/NEW/, as in replace:/ +/_/")
    new = re.sub(r"\\(.)", lambda escape: escape[1] if escape[1] == expression[0] else escape[0], found[2])
    try:
        old = re.compile(found[1])
        old.sub(new, "")  # checks the group references in NEW
    except (re.error, IndexError, OverflowError) as error:
        raise ValueError(f"it is no regular expression with a replacement: {error}") from None

    def follow(value: Any, context: StepContext) -> list[str]:
        return [old.sub(new, text_of(value))]

    return Step(follow=follow)


def default(text: str, *, is_numeric: bool = False) -> Step:
    """Compiles `default:`, which gives the text if the steps before it gave no value, or if it is the first step.

    With `is_numeric`, a text such as 0 is given as a number, so that the field has one type on every page.
    """
    fallback: str | float = PlainText(text.strip())
    if is_numeric and (number := _NUMBER.fullmatch(text)):
        fallback = float(text) if number[1] else int(text)

    def gather(values: Iterable[Any]) -> Iterator[Any]:
        has_value = False
        for value in values:
            if not is_empty(to_json(value)):
                has_value = True
                yield value
        if not has_value:
            yield fallback

    return Step(start=lambda context: [fallback], gather=gather)
