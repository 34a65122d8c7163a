"""The bodies that a task POSTs, with their placeholders for a list's values and their paging parameter."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from scraperd.model.errors import BadInput, suggestion
from scraperd.model.text import BRACE_STAND_INS

_GRAPHQL_QUERY = re.compile(r"\s*(?:query\b[^{]*)?\{[^{}]*\{")
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_BRACES = {chr(stand_in): chr(brace) for brace, stand_in in BRACE_STAND_INS.items()}
_PLACEHOLDER_OR_STAND_IN = re.compile("|".join([_PLACEHOLDER.pattern, *_BRACES]))


class BodyTemplate(NamedTuple):
    """The body of --form or --json-body: a list of name and value pairs, or a decoded JSON value.

    Placeholders are filled in before the body is encoded, so a value from the user's list cannot change its structure.
    """

    data: Any
    is_form: bool

    @property
    def is_graphql(self) -> bool:
        query = self.data.get("query") if isinstance(self.data, dict) else None
        return isinstance(query, str) and ("variables" in self.data or bool(_GRAPHQL_QUERY.match(query)))

    def texts(self) -> Iterator[str]:
        """Yields every string value in the body. These are where placeholders may stand."""
        return (value for _, value in self.data) if self.is_form else _strings(self.data)

    def filled(self, cells: Mapping[str, Any]) -> "BodyTemplate":
        """Returns the body with the placeholders in its strings filled in."""
        fill = partial(fill_placeholders, cells=cells)
        pairs = [(name, fill(value)) for name, value in self.data] if self.is_form else None
        return BodyTemplate(_with_strings(self.data, fill) if pairs is None else pairs, self.is_form)

    def has(self, name: str) -> bool:
        """Returns whether the body has a key of this name, at any depth."""
        return name in dict(self.data) if self.is_form else _object_with_key(self.data, name) is not None

    def get(self, name: str) -> Any:
        return (dict(self.data) if self.is_form else _object_with_key(self.data, name) or {}).get(name)

    def with_value(self, name: str, value: Any) -> "BodyTemplate":
        """Returns a copy of the body in which the key of this name has a new value, as for the next page."""
        if self.is_form:
            return BodyTemplate([(key, as_text(value) if key == name else old) for key, old in self.data], True)
        data = _with_strings(self.data, str)  # a copy
        if (holder := _object_with_key(data, name)) is not None:
            holder[name] = value
        return BodyTemplate(data, False)


def body_of(form: Sequence[str], json_body: str | None) -> BodyTemplate | None:
    if form:
        return BodyTemplate([pair.partition("=")[::2] for pair in form], True)
    return None if json_body is None else BodyTemplate(json.loads(json_body), False)


def fill_placeholders(text: str, cells: Mapping[str, Any]) -> str:
    """Returns the text with each {NAME} replaced by that cell, and {} by the cell named "". Other braces stay."""
    return _PLACEHOLDER_OR_STAND_IN.sub(lambda found: _filled(found, cells), text)


def _filled(found: re.Match[str], cells: Mapping[str, Any]) -> str:
    """Returns the cell that a placeholder names, or the matched text if it names none.

    In that text, the characters of `BRACE_STAND_INS` are turned back into the braces of a secret.
    """
    return as_text(cells[found[1]]) if found[1] in cells else "".join(_BRACES.get(char, char) for char in found[0])


def placeholders_in(texts: Iterable[str]) -> set[str]:
    """Returns the names that stand in braces in these texts. The placeholder {} has the empty name."""
    return {name for text in texts for name in _PLACEHOLDER.findall(text)}


def check_placeholders(texts: Iterable[str], columns: Collection[str]) -> None:
    """Raises BadInput for a placeholder that was clearly meant for a column that the list does not have.

    Other text in braces is allowed, since it may be part of a GraphQL query.
    """
    for text in texts:
        for name in _PLACEHOLDER.findall(text):
            if name and name not in columns and re.fullmatch(r"\w[\w .-]*", name):
                hint = suggestion(name, columns)
                if hint or text == f"{{{name}}}":
                    has = f"It has {', '.join(list(columns)[:30])}." if columns else "It has none."
                    raise BadInput(f"a value names {{{name}}}, and the list has no such column.{hint} {has}")


def as_text(value: Any) -> str:
    """Converts a value for use in a form or a query. None becomes "", and any other non-string becomes JSON."""
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def _members(value: Any) -> Collection[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for member in _members(value):
        yield from _strings(member)


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Returns a copy of a JSON value, with `change` applied to each string in it."""
    if isinstance(value, dict):
        return {key: _with_strings(member, change) for key, member in value.items()}
    if isinstance(value, list):
        return [_with_strings(member, change) for member in value]
    return change(value) if isinstance(value, str) else value


def _object_with_key(value: Any, name: str) -> dict[str, Any] | None:
    """Returns the outermost JSON object that has this key, such as GraphQL's `variables`."""
    level = [value]
    while level:
        if found := [each for each in level if isinstance(each, dict) and name in each]:
            return found[0]
        level = [member for each in level for member in _members(each)]
    return None
