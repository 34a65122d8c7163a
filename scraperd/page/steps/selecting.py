"""The steps that pick parts of a tree: css:, xpath: and drop:."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.page.document import Document
from scraperd.page.links import srcset_links
from scraperd.page.markup.css import Selector, compile_selector, list_parts
from scraperd.page.markup.dom import Dom, Element
from scraperd.page.steps.step import Item, MachineText, PlainText, Scope, Step, element_of

_PSEUDO_ELEMENT = re.compile(r"::(?:text|(attr|url)\(\s*[\"']?([^\s\"'()]+)[\"']?\s*\))$")
_FOR_MACHINES = re.compile(r"content|datetime|value|data-.*")
_LAST_ATTRIBUTE = re.compile(r"@([\w-]+)[\s)]*$")


class _Reading(NamedTuple):
    """What is taken from a matching element."""

    form: str | None = None
    attribute: str = ""
    for_machines: bool = False

    def of(self, node: LexborNode, dom: Dom, document: Document) -> Iterable[Any]:
        form, attribute, for_machines = self
        if not form:
            return (Element(node, dom),)
        if attribute not in (attributes := node.attrs):
            return ()
        value = attributes.sget(attribute)
        if form == "attr":
            return (MachineText(value) if for_machines else value,)
        links = srcset_links(value) if attribute.endswith("srcset") else [value]
        return (document.absolute(link, Element(node, dom)) for link in links)


def _has_markup(item: Item) -> bool:
    return item.element is not None or isinstance(item.data, str)


def _origin(scope: Scope) -> Element | None:
    """An item that is JSON has no elements, so its selectors search the page."""
    item = scope.item
    if item and item.element:
        return item.element
    return element_of(item.data) if item and isinstance(item.data, str) else scope.document.root


def _readings(expression: str) -> list[tuple[str, _Reading]]:
    """Each selector of a list, with its pseudo-element. One at the very end, and no other, is the whole list's."""
    parts = [(part, _PSEUDO_ELEMENT.search(part)) for part in list_parts(expression)]
    shared = None if any(found for _, found in parts[:-1]) else parts[-1][1]
    readings = []
    for part, own in parts:
        found = own or shared
        attribute = ((found and found[2]) or "").lower().replace("|", ":").replace("\\", "")
        reading = _Reading(found[1] if found else None, attribute, bool(_FOR_MACHINES.fullmatch(attribute)))
        readings.append(((part[: own.start()].strip() or ":scope") if own else part, reading))
    return readings


def css(expression: str) -> Step:
    parts = _readings(expression)
    whole = compile_selector(",".join(text for text, _ in parts))
    selectors = {
        reading: compile_selector(",".join(text for text, each in parts if each == reading)) for _, reading in parts
    }

    read = parts[0][1].of

    def search(origin: Element | None, scope: Scope, only_within: bool) -> Iterator[Any]:
        """Unless all are wanted, it goes past the first match only when that one came to no value."""
        if not origin:
            return
        top, dom, document = origin.node, origin.dom, scope.document
        if len(selectors) > 1:
            yield from _mixed(origin, whole, selectors, document, only_within)
            return
        done = 0
        for first in (False,) if scope.every else (True, False):
            found = dom.find(whole, top, first=first)
            for node in found[done:]:
                if not (only_within and node.mem_id == top.mem_id):
                    yield from read(node, dom, document)
            if not (done := len(found)):
                return

    def follow(value: Any, scope: Scope) -> Iterable[Any]:
        origin = value if whole.names_scope and isinstance(value, Element) else element_of(value)
        return search(origin, scope, not whole.names_scope)

    def first(scope: Scope) -> Any:
        """This runs for each field of each item, where the generators of `search` would be much of the cost."""
        if not (origin := _origin(scope)) or not (found := origin.dom.find(whole, origin.node, first=True)):
            return None
        for value in read(found[0], origin.dom, scope.document):
            if value is not None:
                return value
        return next((value for value in search(origin, scope, False) if value is not None), None)

    quick = first if len(selectors) == 1 else None
    return Step(lambda scope: search(_origin(scope), scope, False), follow, _has_markup, quick)


def _mixed(
    origin: Element, whole: Selector, selectors: dict[_Reading, Selector], document: Document, only_within: bool
) -> Iterator[Any]:
    """The values of a list whose selectors take different things, in the page's order."""
    top, dom = origin.node, origin.dom
    matched = {reading: {node.mem_id for node in dom.find(each, top)} for reading, each in selectors.items()}
    for node in dom.find(whole, top):
        for reading, ids in matched.items():
            if node.mem_id in ids and not (only_within and node.mem_id == top.mem_id):
                yield from reading.of(node, dom, document)


def xpath(expression: str) -> Step:
    from scraperd.page.markup.xpath import compile_search, starts_at_root

    search, from_root = compile_search(expression), starts_at_root(expression)
    attribute = _LAST_ATTRIBUTE.search(expression)
    for_machines = attribute and _FOR_MACHINES.fullmatch(attribute[1])

    def found(origin: Element | None, is_within: bool) -> list[Any]:
        values = search(origin, is_within) if origin else []
        return [MachineText(each) if isinstance(each, str) else each for each in values] if for_machines else values

    def start(scope: Scope) -> list[Any]:
        return found(_origin(scope), scope.item is not None)

    def follow(value: Any, scope: Scope) -> list[Any]:
        if isinstance(value, Element) and not expression.lstrip().startswith(("//", ".//")):
            return found(value, True)
        return found(element_of(value), True)

    return Step(start, follow, (lambda item: False) if from_root else _has_markup)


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
