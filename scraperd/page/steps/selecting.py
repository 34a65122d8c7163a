"""The steps that pick parts of a tree: css:, xpath: and drop:."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.page.css import Selector, compile_selector, list_parts
from scraperd.page.document import Document
from scraperd.page.dom import Element
from scraperd.page.links import srcset_links
from scraperd.page.steps.step import Item, MachineText, PlainText, Scope, Step, element_of

_PSEUDO_ELEMENT = re.compile(r"::(?:text|(attr|url)\(\s*[\"']?([^\s\"'()]+)[\"']?\s*\))$")
_FOR_MACHINES = re.compile(r"content|datetime|value|data-.*")
_LAST_ATTRIBUTE = re.compile(r"@([\w-]+)[\s)]*$")


class _Reading(NamedTuple):
    """What is taken from a matching element."""

    form: str | None = None
    attribute: str = ""

    def of(self, element: Element, document: Document) -> Iterable[Any]:
        if not self.form:
            return (element,)
        if (value := element.attribute(self.attribute)) is None:
            return ()
        if self.form == "attr":
            return (MachineText(value) if _FOR_MACHINES.fullmatch(self.attribute) else value,)
        return map(document.absolute, srcset_links(value) if self.attribute.endswith("srcset") else [value])


def _has_markup(item: Item) -> bool:
    return item.element is not None or isinstance(item.data, str)


def _origin(scope: Scope) -> Element | None:
    """An item that is JSON has no elements, so its selectors search the page."""
    if scope.item and _has_markup(scope.item):
        return scope.item.element or element_of(scope.item.data)
    return scope.document.root


def _readings(expression: str) -> list[tuple[str, _Reading]]:
    """Each selector of a list, with its pseudo-element. One at the very end, and no other, is the whole list's."""
    parts = [(part, _PSEUDO_ELEMENT.search(part)) for part in list_parts(expression)]
    shared = None if any(found for _, found in parts[:-1]) else parts[-1][1]
    readings = []
    for part, own in parts:
        found = own or shared
        reading = _Reading(found[1], (found[2] or "").lower().replace("|", ":").replace("\\", "")) if found else None
        readings.append(((part[: own.start()].strip() or ":scope") if own else part, reading or _Reading()))
    return readings


def css(expression: str) -> Step:
    parts = _readings(expression)
    whole = compile_selector(",".join(text for text, _ in parts))
    selectors = {
        reading: compile_selector(",".join(text for text, each in parts if each == reading)) for _, reading in parts
    }

    def read(start: Element, nodes: Iterable[LexborNode], document: Document) -> Iterator[Any]:
        if len(selectors) == 1:
            for node in nodes:
                yield from parts[0][1].of(Element(node, start.dom), document)
            return
        matched = {key: {node.mem_id for node in start.dom.find(each, start.node)} for key, each in selectors.items()}
        for node in nodes:
            for reading, ids in matched.items():
                if node.mem_id in ids:
                    yield from reading.of(Element(node, start.dom), document)

    def start(scope: Scope) -> Iterable[Any]:
        origin = _origin(scope)
        return read(origin, _matches(whole, origin, scope.every), scope.document) if origin else ()

    def follow(value: Any, scope: Scope) -> Iterable[Any]:
        if not (origin := value if whole.names_scope and isinstance(value, Element) else element_of(value)):
            return ()
        nodes = _matches(whole, origin, scope.every)
        within = (node for node in nodes if whole.names_scope or node.mem_id != origin.node.mem_id)
        return read(origin, within, scope.document)

    return Step(start, follow, _has_markup)


def _matches(selector: Selector, start: Element, every: bool) -> Iterator[LexborNode]:
    """Unless all are wanted, the search goes past the first match only when that one gave no value."""
    found = start.dom.find(selector, start.node, first=not every)
    yield from found
    if found and not every:
        yield from start.dom.find(selector, start.node)[1:]


def xpath(expression: str) -> Step:
    from scraperd.page.xpath import compile_search, starts_at_root

    search, from_root = compile_search(expression), starts_at_root(expression)
    attribute = _LAST_ATTRIBUTE.search(expression)
    for_machines = attribute and _FOR_MACHINES.fullmatch(attribute[1])

    def found(origin: Element | None, is_within: bool) -> list[Any]:
        values = search(origin, is_within) if origin else []
        return [MachineText(each) if isinstance(each, str) else each for each in values] if for_machines else values

    def start(scope: Scope) -> list[Any]:
        if scope.item and reads_item(scope.item):
            return found(_origin(scope), True)
        return found(scope.document.root, False)

    def follow(value: Any, scope: Scope) -> list[Any]:
        if isinstance(value, Element) and not expression.lstrip().startswith(("//", ".//")):
            return found(value, True)
        return found(element_of(value), True)

    def reads_item(item: Item) -> bool:
        return _has_markup(item) and not from_root

    return Step(start, follow, reads_item)


def drop(expression: str) -> Step:
    selector = compile_selector(expression)

    def follow(value: Any, scope: Scope) -> Iterator[Any]:
        if isinstance(value, PlainText) or not (element := element_of(value)):
            yield value
            return
        parts = [node for node in element.dom.find(selector, element.node) if node.mem_id != element.node.mem_id]
        if parts:
            scope.document.note_copy(element)
        yield element.dom.without(element.node, parts) if parts else element

    return Step(follow=follow)
