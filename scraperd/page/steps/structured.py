"""The steps that pick from data: json:, jsonld: and schema:."""

import re
from collections.abc import Iterator
from typing import Any

from scraperd.page.markup.dom import Element
from scraperd.page.steps.step import Scope, Step, from_json
from scraperd.page.structured import json_data, loose_json
from scraperd.page.structured.schema_org import SeenText, check_size, decoded, members

_TYPE_AND_PATH = re.compile(r"\s*(\w+)((?:\s*[.\[|].*)?)\s*", re.DOTALL)


def json(expression: str) -> Step:
    search = json_data.compile_search(expression)

    def start(scope: Scope) -> Iterator[Any]:
        data = scope.document.json if scope.item is None or scope.item.data is None else scope.item.data
        if isinstance(data, str) and scope.item and data.lstrip().startswith(("{", "[")):
            data = next(loose_json.values_in(data), data)
        found = search(data)
        is_table_row = scope.item and scope.item.element and scope.item.data is not None
        yield found if is_table_row else from_json(found)

    def follow(value: Any, scope: Scope) -> Iterator[Any]:
        if isinstance(value, Element):
            value = value.node.text()  # with its line breaks, which end a script's comments
        for data in loose_json.values_in(value) if isinstance(value, str) else [value]:
            yield from_json(search(data))

    return Step(start, follow, reads_item=lambda item: item.data is not None, takes_lists=True)


def json_ld(expression: str) -> Step:
    search = json_data.compile_search(expression)
    return Step(lambda scope: [from_json(search(scope.document.json_ld))])


def schema(expression: str) -> Step:
    from scraperd.page.structured.schema_paths import Interpreter

    if not (found := _TYPE_AND_PATH.fullmatch(expression)):
        raise ValueError("it must be a type and then a path, as in schema:Product.offers.price")
    name, parsed = found[1], json_data.parse_jmespath(f"@{found[2]}")

    def start(scope: Scope) -> Iterator[Any]:
        things = scope.document.things
        found = json_data.evaluated(Interpreter(things), parsed, things.of_type(name))
        for value in map(things.resolved, members(found)):
            check_size(value)
            clean = json_data.storable(value.strip() if isinstance(value, str) else value)
            yield clean if isinstance(value, SeenText) else from_json(decoded(clean))

    return Step(start)
