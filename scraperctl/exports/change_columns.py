"""The columns that a task's changes have, and changes flattened into rows of them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scraperctl.display.terminal import warn
from scraperctl.exports.columns import Batches, Rows, no_such_column
from scraperd.protocol.shapes import declared_fields, keeps_items_whole

_KEYS = ("change", "url", "now", "was", "input")
_MOST_ITEM_KEYS = 900  # twice this fits in a SQLite table


class ChangeColumns:
    """`inputs` is None until the task's list has been read, and `item_keys` unless its changes have been."""

    def __init__(
        self, options: Mapping[str, Any], inputs: Sequence[str] | None, item_keys: Sequence[str] | None = None
    ) -> None:
        self._inputs = inputs
        self._any_field = keeps_items_whole(options)
        fields = list(dict.fromkeys([*(item_keys or ()), *declared_fields(options)]))
        self._fields = fields if fields or self._any_field else ["title"]

    @property
    def every(self) -> tuple[str, ...]:
        return (*self.few, *(f"input.{name}" for name in self._inputs or ()))

    @property
    def few(self) -> tuple[str, ...]:
        return ("change", "url", *(prefix + _column(name) for name in self._fields for prefix in ("", "was.")))

    def check(self, names: Sequence[str]) -> None:
        for name in names:
            key, within = _place(name)
            if key == "input":
                is_known = within is None or self._inputs is None or within in self._inputs
            else:
                is_known = within is None or self._any_field or within in self._fields
            if not is_known:
                raise no_such_column("the changes have", name, self.every, inputs_known=self._inputs is not None)

    def rows(self, batches: Batches, names: Sequence[str]) -> Iterator[Rows]:
        places = list(map(_place, names))
        for batch in batches:
            yield [
                [change.get(key) if name is None else (change.get(key) or {}).get(name) for key, name in places]
                for change in batch
            ]


def item_keys_of_changes(known: Sequence[str], batches: Batches) -> list[str]:
    """The task's own keys, and then those that only the items of the run before have."""
    keys = dict.fromkeys(known)
    for batch in batches:
        keys |= {key: None for change in batch for when in ("now", "was") for key in change[when] or ()}
        if len(keys) > _MOST_ITEM_KEYS:
            warn(f"only the first {_MOST_ITEM_KEYS} keys of items have columns. JSON has all, and --columns names any.")
            break
    return list(keys)[:_MOST_ITEM_KEYS]


def _column(field: str) -> str:
    return f"fields.{field}" if field in _KEYS or field.startswith(("was.", "input.", "fields.")) else field


def _place(column: str) -> tuple[str, str | None]:
    """The key of a change that has the column's value, and the name within that, unless it is the whole."""
    if column in _KEYS:
        return column, None
    if column.startswith("input."):
        return "input", column.removeprefix("input.")
    return "was" if column.startswith("was.") else "now", column.removeprefix("was.").removeprefix("fields.")
