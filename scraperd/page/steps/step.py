"""What a step is, and the values that pass from one to the next."""

import json
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from scraperd.page.document import Document
from scraperd.page.markup.dom import Element, parse_fragment

Need = Literal["headers", "markup", "text", "pdf"]


class Item(Struct, frozen=True):
    """What --each or --table found. A table's row is both an element and data."""

    element: Element | None = None
    data: Any = None


class Scope(Struct, frozen=True):
    document: Document
    item: Item | None = None  # only for a step that reads it
    every: bool = True  # False when the first value will probably do


def _has_no_values(*_: Any) -> Iterable[Any]:
    return ()


class Step(NamedTuple):
    """Both functions give JSON values and elements, lazily where there may be many. None drops out."""

    start: Callable[[Scope], Iterable[Any]] = _has_no_values  # as the first step
    follow: Callable[[Any, Scope], Iterable[Any]] = _has_no_values  # on each value of the step before
    reads_item: Callable[[Item], bool] = lambda item: False  # else `start` gives the same for all of a page's items
    first: Callable[[Scope], Any] | None = None  # a quicker way to the first value of `start`
    takes_lists: bool = False  # else `follow` gets each member


class MachineText(str):
    """Text that was written for programs, in which `1.299` is never a thousand."""


class PlainText(str):
    """Text that is known not to be HTML."""


def text_of(value: Any) -> str:
    if isinstance(value, Element):
        return MachineText(value.text) if value.node.tag == "script" else value.text
    return value if isinstance(value, str) else MachineText(json.dumps(value, ensure_ascii=False))


def element_of(value: Any) -> Element | None:
    """A string is parsed as HTML, and so is the text of an XML element that holds no others."""
    if isinstance(value, Element):
        markup = value.dom.inner_markup(value.node)
        return parse_fragment(markup) if markup and "<" in markup else value
    return parse_fragment(value) if isinstance(value, str) else None


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return [from_json(each) for each in value]
    return MachineText(value) if isinstance(value, str) else value


def to_json(value: Any) -> Any:
    """What a field holds for a value."""
    if isinstance(value, Element):
        return value.dom.text(value.node)
    if isinstance(value, list):
        return [to_json(each) for each in value]
    return str(value) if isinstance(value, str) else value
