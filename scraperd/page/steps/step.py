"""This module defines `Step`, and the values that steps pass to each other: elements and JSON values."""

import json
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from scraperd.page.document import Document
from scraperd.page.markup.dom import Element, parse_fragment

ResponsePart = Literal["headers", "markup", "text", "pdf"]


class Item(Struct, frozen=True):
    """One match of --each or --table. It is an element or JSON data, and a table's row is both."""

    element: Element | None = None
    data: Any = None


class StepContext(Struct, frozen=True):
    """What a spec is evaluated against: the response and, with --each or --table, the current item."""

    document: Document
    item: Item | None = None  # set only if the spec's first step reads the item
    wants_all: bool = True  # False if the first value will probably be enough
    field: str = ""  # the name of the field, if the spec is one's


def _has_no_values(*_: Any) -> Iterable[Any]:
    return ()


class Step(NamedTuple):
    """One compiled step of a spec, as a set of functions.

    `start` runs if the step is the first, and `follow` if it is a later one. Both return elements and JSON values,
    lazily if there may be many. A value of None is dropped.
    """

    start: Callable[[StepContext], Iterable[Any]] = _has_no_values  # gives the values when this step is the first
    follow: Callable[[Any, StepContext], Iterable[Any]] = _has_no_values  # called on each value of the step before
    # Says whether `start` depends on the item. If not, the spec is evaluated once for all of a page's items.
    reads_item: Callable[[Item], bool] = lambda item: False
    first: Callable[[StepContext], Any] | None = None  # a quicker way to the first value of `start`
    takes_lists: bool = False  # whether `follow` gets a list whole, and not one member at a time
    gather: Callable[[Iterable[Any]], Iterable[Any]] | None = None  # replaces `follow`, and gets all the values at once


class MachineText(str):
    """A string that was written for programs, such as a JSON value. In it, `1.299` always has a decimal point."""


class PlainText(str):
    """A string that is known not to be HTML, so later steps do not parse it."""


def text_of(value: Any) -> str:
    """Returns any value as text: an element's text, a string itself, or other data as JSON."""
    if isinstance(value, Element):
        return MachineText(value.text) if value.node.tag == "script" else value.text
    return value if isinstance(value, str) else MachineText(json.dumps(value, ensure_ascii=False))


def element_of(value: Any) -> Element | None:
    """Returns the value as an element that selectors can search, or None if it is neither an element nor a string.

    A string is parsed as HTML, and so is HTML that an XML element holds as its content.
    """
    if isinstance(value, Element):
        markup = value.dom.inner_markup(value.node)
        return parse_fragment(markup) if markup and "<" in markup else value
    return parse_fragment(value) if isinstance(value, str) else None


def from_json(value: Any) -> Any:
    """Marks a string, or the strings of a list, as `MachineText`."""
    if isinstance(value, list):
        return [from_json(each) for each in value]
    return MachineText(value) if isinstance(value, str) else value


def to_json(value: Any) -> Any:
    """Converts a step's value to the plain JSON value that a field holds. An element becomes its text."""
    if isinstance(value, Element):
        return value.dom.text(value.node)
    if isinstance(value, list):
        return [to_json(each) for each in value]
    return str(value) if isinstance(value, str) else value
