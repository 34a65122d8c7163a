"""This module has the steps that select part of a response or of an earlier value.

`css:`, `xpath:` and `drop:` work on trees, `re:` and `header:` on text, and `json:`, `jsonld:` and `schema:` on data.
Each public function takes the text after the colon, and returns a `Step` or raises ValueError.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from selectolax.lexbor import LexborNode

from scraperd.formats.mime import header_text, header_values
from scraperd.page.document import Document
from scraperd.page.links import srcset_links
from scraperd.page.markup.css import Selector, compile_selector, split_selector_list
from scraperd.page.markup.dom import Dom, Element
from scraperd.page.steps.step import Item, MachineText, PlainText, Step, StepContext, element_of, from_json, text_of
from scraperd.page.structured.json import compile_jmespath, evaluate_jmespath, make_storable, parse_jmespath, values_in
from scraperd.page.structured.schema_org import VisibleText, check_size, decode_entities, members

_PSEUDO_ELEMENT = re.compile(r"::(?:text|(attr|url)\(\s*[\"']?([^\s\"'()]+)[\"']?\s*\))$")
_MACHINE_ATTRIBUTES = re.compile(r"content|datetime|value|data-.*")
_LAST_ATTRIBUTE = re.compile(r"@([\w-]+)[\s)]*$")

_TYPE_AND_PATH = re.compile(r"\s*(\w+)((?:\s*[.\[|].*)?)\s*", re.DOTALL)


class _PseudoElement(NamedTuple):
    """What a CSS selector takes from each match: the element itself, `::attr(name)` or `::url(name)`."""

    form: str | None = None
    attribute: str = ""
    is_machine_text: bool = False

    def values(self, node: LexborNode, dom: Dom, document: Document) -> Iterable[Any]:
        """Returns the values for one match. A missing attribute gives none, and a `srcset` may give several."""
        form, attribute, is_machine_text = self
        if not form:
            return (Element(node, dom),)
        if attribute not in (attributes := node.attrs):
            return ()
        value = attributes.sget(attribute)
        if form == "attr":
            return (MachineText(value) if is_machine_text else value,)
        links = srcset_links(value) if attribute.endswith("srcset") else [value]
        return (document.absolute(link, Element(node, dom)) for link in links)


def _has_markup(item: Item) -> bool:
    return item.element is not None or isinstance(item.data, str)


def _search_root(context: StepContext) -> Element | None:
    """Returns the element that a first step searches: the item's element, a string item as HTML, or else the page."""
    item = context.item
    if item and item.element:
        return item.element
    return element_of(item.data) if item and isinstance(item.data, str) else context.document.root


def _split_pseudo_elements(expression: str) -> list[tuple[str, _PseudoElement]]:
    """Splits a selector list into (selector, pseudo-element) pairs.

    If only the last selector has a pseudo-element, it applies to the whole list.
    """
    parts = [(part, _PSEUDO_ELEMENT.search(part)) for part in split_selector_list(expression)]
    shared = None if any(found for _, found in parts[:-1]) else parts[-1][1]
    result = []
    for part, own in parts:
        found = own or shared
        attribute = ((found and found[2]) or "").lower().replace("|", ":").replace("\\", "")
        pseudo = _PseudoElement(found[1] if found else None, attribute, bool(_MACHINE_ATTRIBUTES.fullmatch(attribute)))
        result.append(((part[: own.start()].strip() or ":scope") if own else part, pseudo))
    return result


def css(expression: str) -> Step:
    """Compiles `css:`, which gives the elements that match a selector, or their attributes."""
    parts = _split_pseudo_elements(expression)
    whole = compile_selector(",".join(text for text, _ in parts))
    selectors = {
        pseudo: compile_selector(",".join(text for text, each in parts if each == pseudo)) for _, pseudo in parts
    }

    read = parts[0][1].values

    def search(origin: Element | None, context: StepContext, only_within: bool) -> Iterator[Any]:
        """Yields the values of the matches. If one value will do, it looks past the first match only on demand."""
        if not origin:
            return
        top, dom, document = origin.node, origin.dom, context.document
        if len(selectors) > 1:
            yield from _search_mixed_list(origin, whole, selectors, document, only_within)
            return
        done = 0
        for first in (False,) if context.wants_all else (True, False):
            found = dom.find(whole, top, first=first)
            for node in found[done:]:
                if not (only_within and node.mem_id == top.mem_id):
                    yield from read(node, dom, document)
            if not (done := len(found)):
                return

    def follow(value: Any, context: StepContext) -> Iterable[Any]:
        origin = value if whole.uses_scope and isinstance(value, Element) else element_of(value)
        return search(origin, context, not whole.uses_scope)

    def first(context: StepContext) -> Any:
        """Returns the first value. It runs for each field of each item, so it avoids the cost of generators."""
        if not (origin := _search_root(context)) or not (found := origin.dom.find(whole, origin.node, first=True)):
            return None
        for value in read(found[0], origin.dom, context.document):
            if value is not None:
                return value
        return next((value for value in search(origin, context, False) if value is not None), None)

    quick = first if len(selectors) == 1 else None
    return Step(lambda context: search(_search_root(context), context, False), follow, _has_markup, quick)


def _search_mixed_list(
    origin: Element, whole: Selector, selectors: dict[_PseudoElement, Selector], document: Document, only_within: bool
) -> Iterator[Any]:
    """Yields, in document order, the values of a selector list whose selectors have different pseudo-elements."""
    top, dom = origin.node, origin.dom
    matched = {pseudo: {node.mem_id for node in dom.find(each, top)} for pseudo, each in selectors.items()}
    for node in dom.find(whole, top):
        for pseudo, ids in matched.items():
            if node.mem_id in ids and not (only_within and node.mem_id == top.mem_id):
                yield from pseudo.values(node, dom, document)


def xpath(expression: str) -> Step:
    """Compiles `xpath:`, which gives the elements, strings, numbers or booleans that an XPath 1.0 expression finds."""
    from scraperd.page.markup.xpath import compile_search, starts_at_root

    search, from_root = compile_search(expression), starts_at_root(expression)
    attribute = _LAST_ATTRIBUTE.search(expression)
    is_machine_text = attribute and _MACHINE_ATTRIBUTES.fullmatch(attribute[1])

    def found(origin: Element | None, is_within: bool) -> list[Any]:
        values = search(origin, is_within) if origin else []
        return [MachineText(each) if isinstance(each, str) else each for each in values] if is_machine_text else values

    def start(context: StepContext) -> list[Any]:
        return found(_search_root(context), context.item is not None)

    def follow(value: Any, context: StepContext) -> list[Any]:
        if isinstance(value, Element) and not expression.lstrip().startswith(("//", ".//")):
            return found(value, True)
        return found(element_of(value), True)

    return Step(start, follow, (lambda item: False) if from_root else _has_markup)


def drop(expression: str) -> Step:
    """Compiles `drop:`, which gives a copy of an element without the descendants that match a CSS selector."""
    selector = compile_selector(expression)

    def follow(value: Any, context: StepContext) -> Iterator[Any]:
        if isinstance(value, PlainText) or not (element := element_of(value)):
            yield value
            return
        parts = [node for node in element.dom.find(selector, element.node) if node.mem_id != element.node.mem_id]
        if parts:
            context.document.count_copy(element)
        yield element.dom.without(element.node, parts) if parts else element

    return Step(follow=follow)


def regex(expression: str) -> Step:
    """Compiles `re:`, which gives the first group of each match, or the whole match if that group has no value."""
    try:
        compiled = re.compile(expression)
    except (re.error, OverflowError) as error:
        raise ValueError(f"it is no regular expression: {error}") from None
    group = min(compiled.groups, 1)

    def matches(text: str) -> Iterator[str]:
        values = (found[0] if found[group] is None else found[group] for found in compiled.finditer(text))
        return map(MachineText, values) if isinstance(text, MachineText) else values

    def start(context: StepContext) -> Iterable[str]:
        if item := context.item:
            return matches(item.element.source if item.element else text_of(item.data))
        return () if context.document.text is None else matches(context.document.text)

    def follow(value: Any, context: StepContext) -> Iterable[str]:
        return matches(text_of(value))

    return Step(start, follow, reads_item=lambda item: True)


def header(expression: str) -> Step:
    """Compiles `header:`, which gives the values of a response header."""
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name := expression.strip().lower(), re.ASCII):
        raise ValueError("it is no header's name")
    return Step(
        lambda context: [MachineText(header_text(each)) for each in header_values(context.document.headers, name)]
    )


def json(expression: str) -> Step:
    """Compiles `json:`, which runs JMESPath on the response, on an item, or on the JSON inside an earlier value."""
    search = compile_jmespath(expression)

    def start(context: StepContext) -> Iterator[Any]:
        data = context.document.json if context.item is None or context.item.data is None else context.item.data
        if isinstance(data, str) and context.item and data.lstrip().startswith(("{", "[")):
            data = next(values_in(data), data)
        found = search(data)
        is_table_row = context.item and context.item.element and context.item.data is not None
        yield found if is_table_row else from_json(found)

    def follow(value: Any, context: StepContext) -> Iterator[Any]:
        if isinstance(value, Element):
            value = value.node.text()  # keeps the line breaks, which end a script's comments
        for data in values_in(value) if isinstance(value, str) else [value]:
            yield from_json(search(data))

    return Step(start, follow, reads_item=lambda item: item.data is not None, takes_lists=True)


def response(expression: str) -> Step:
    """Compiles `response:`, which gives each JSON response that a rendered page fetched from a matching URL."""
    try:
        pattern = re.compile(expression.strip())
    except (re.error, OverflowError) as error:
        raise ValueError(f"it is no regular expression: {error}") from None
    return Step(lambda context: (from_json(data) for url, data in context.document.responses if pattern.search(url)))


def json_ld(expression: str) -> Step:
    """Compiles `jsonld:`, which runs JMESPath on the list of the page's JSON-LD objects."""
    search = compile_jmespath(expression)
    return Step(lambda context: [from_json(search(context.document.json_ld))])


def schema(expression: str) -> Step:
    """Compiles `schema:`, which follows a path such as `Product.offers.price` through the schema.org objects."""
    from scraperd.page.structured.schema_paths import SchemaInterpreter

    if not (found := _TYPE_AND_PATH.fullmatch(expression)):
        raise ValueError("it must be a type and then a path, as in schema:Product.offers.price")
    name, parsed = found[1], parse_jmespath(f"@{found[2]}")

    def start(context: StepContext) -> Iterator[Any]:
        schema_objects = context.document.schema_objects
        found = evaluate_jmespath(SchemaInterpreter(schema_objects), parsed, schema_objects.of_type(name))
        for value in map(schema_objects.resolve, members(found)):
            check_size(value)
            clean = make_storable(value.strip() if isinstance(value, str) else value)
            yield clean if isinstance(value, VisibleText) else from_json(decode_entities(clean))

    return Step(start)
