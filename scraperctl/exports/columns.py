"""The columns that a task's results have, and results flattened into rows of them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from scraperd.model.errors import BadInput, suggestion
from scraperd.model.result import RESULT_KEYS, column_names
from scraperd.model.text import printable

Rows = list[list[Any]]
_INPUT = "input."


def all_columns(options: dict[str, Any], input_columns: Sequence[str]) -> tuple[str, ...]:
    return (*column_names(options), *_field_columns(options), *(_INPUT + name for name in input_columns))


def table_columns(options: dict[str, Any]) -> tuple[str, ...]:
    """The few columns that fit a screen."""
    return ("n", "status", "error", "url", *(_field_columns(options) or ["title"]))


def check_names(names: Sequence[str], options: dict[str, Any], input_columns: Sequence[str] | None) -> None:
    known = all_columns(options, input_columns or ())
    for name in names:
        if name in known or name in RESULT_KEYS or (input_columns is None and name.startswith(_INPUT)):
            continue
        hint = f" Did you mean {_INPUT}{name}?" if _INPUT + name in known else suggestion(name, known)
        more = ", and input.NAME for a list's own" if input_columns is None else ""
        raise BadInput(printable(f"the results have no column {name}.{hint} They have {', '.join(known)}{more}"))


def flat_rows(batches: Iterable[list[dict[str, Any]]], names: Sequence[str], options: dict[str, Any]) -> Iterator[Rows]:
    """Each batch as rows of the named values: one for a result, or with --each one for an item."""
    per_item = bool(options.get("each")) and "items" not in names
    fields = [(at, name.removeprefix("fields.")) for at, name in enumerate(names) if name in _field_columns(options)]
    inputs = [(at, name.removeprefix(_INPUT)) for at, name in enumerate(names) if name.startswith(_INPUT)]
    for batch in batches:
        rows = []
        for result in batch:
            row = list(map(result.get, names))
            if inputs and (given := result.get("input")):
                for at, name in inputs:
                    row[at] = given.get(name)
            items = result.get("items") if per_item else [result.get("fields") or {}]
            if not items:
                items = [] if result["ok"] else [{}]
            for item in items:
                for at, name in fields:
                    row[at] = item.get(name)
                rows.append(row.copy())
        yield rows


def cell_text(value: Any) -> str:
    """Text as it is, null as nothing, and anything else as JSON."""
    if type(value) is str:
        return value
    return "" if value is None else msgspec.json.encode(value).decode()


def _field_columns(options: dict[str, Any]) -> list[str]:
    names = (name.removesuffix("[]") for name in options.get("fields") or ())
    return [f"fields.{name}" if name in RESULT_KEYS else name for name in names]
