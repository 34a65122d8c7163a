"""The bodies that a task POSTs: their places for a list's values, and their paging parameter."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from scraperd.model.errors import BadInput, suggestion

_PLACE = re.compile(r"\{([^{}]*)\}")


class Body(NamedTuple):
    """A form's pairs or a JSON value. Values are put in before it is encoded, so that they stay data."""

    data: Any
    is_form: bool

    def texts(self) -> Iterator[str]:
        return (value for _, value in self.data) if self.is_form else _strings(self.data)

    def filled(self, cells: Mapping[str, Any]) -> "Body":
        """With each {NAME} replaced by that cell, and {} by the one named "". Other braces are text."""

        def fill(text: str) -> str:
            return _PLACE.sub(lambda place: _as_text(cells[place[1]]) if place[1] in cells else place[0], text)

        pairs = [(name, fill(value)) for name, value in self.data] if self.is_form else None
        return Body(_with_strings(self.data, fill) if pairs is None else pairs, self.is_form)

    def has(self, name: str) -> bool:
        return name in dict(self.data) if self.is_form else _holder(self.data, name) is not None

    def get(self, name: str) -> Any:
        return (dict(self.data) if self.is_form else _holder(self.data, name) or {}).get(name)

    def with_value(self, name: str, value: Any) -> "Body":
        if self.is_form:
            return Body([(key, _as_text(value) if key == name else old) for key, old in self.data], True)
        data = _with_strings(self.data, str)  # a copy
        if (holder := _holder(data, name)) is not None:
            holder[name] = value
        return Body(data, False)


def body_of(form: Sequence[str], json_body: str | None) -> Body | None:
    if form:
        return Body([pair.partition("=")[::2] for pair in form], True)
    return None if json_body is None else Body(json.loads(json_body), False)


def places_in(body: Body | None) -> set[str]:
    """What stands in braces. The list's own value is ""."""
    return {name for text in body.texts() for name in _PLACE.findall(text)} if body else set()


def check_places(body: Body | None, columns: Collection[str]) -> None:
    """Refuses what was surely meant for a column that the list lacks. Other braces may be GraphQL's."""
    for text in body.texts() if body else ():
        for name in _PLACE.findall(text):
            if name and name not in columns and re.fullmatch(r"\w[\w .-]*", name):
                hint = suggestion(name, columns)
                if hint or text == f"{{{name}}}":
                    has = f"It has {', '.join(list(columns)[:30])}." if columns else "It has none."
                    raise BadInput(f"the body names {{{name}}}, and the list has no such column.{hint} {has}")


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def _members(value: Any) -> Collection[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for member in _members(value):
        yield from _strings(member)


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_strings(member, change) for key, member in value.items()}
    if isinstance(value, list):
        return [_with_strings(member, change) for member in value]
    return change(value) if isinstance(value, str) else value


def _holder(value: Any, name: str) -> dict[str, Any] | None:
    """The object nearest to the top that has this key, such as GraphQL's `variables`."""
    level = [value]
    while level:
        if found := [each for each in level if isinstance(each, dict) and name in each]:
            return found[0]
        level = [member for each in level for member in _members(each)]
    return None
