"""The columns that a task's results have, and results flattened into rows of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from scraperctl.display.terminal import warn
from scraperd.model.errors import BadInput, suggestion
from scraperd.model.result import RESULT_KEYS, column_names
from scraperd.model.text import printable
from scraperd.protocol.shapes import declared_fields, keeps_items_whole

Rows = list[list[Any]]
Batches = Iterable[list[dict[str, Any]]]
LINK_COLUMNS = ("page", "text", "url", "status", "error", "final_url")
_INPUT, _FIELDS = "input.", "fields."


class Columns:
    """`inputs` is None until the task's list has been read, and `item_keys` until its pages have been."""

    def __init__(
        self,
        options: Mapping[str, Any],
        inputs: Sequence[str] | None,
        item_keys: Sequence[str] | None = None,
        *,
        with_file: bool = False,
    ) -> None:
        self._inputs = inputs
        self._has_items = bool(options.get("each") or options.get("table"))
        self.come_from_pages = keeps_items_whole(options)
        self._file = ("file",) if with_file else ()
        self._are_open = self.come_from_pages and item_keys is None
        self._own = (*column_names(options), *self._file)
        fields = (*(item_keys or ()), *declared_fields(options))
        self._fields = {self._column(name): name for name in fields}

    @property
    def every(self) -> tuple[str, ...]:
        inputs = (_INPUT + name for name in self._inputs or ())
        return (*self._own, *self._fields, *inputs)

    @property
    def few(self) -> tuple[str, ...]:
        """Those that fit a screen."""
        return ("n", "status", "error", "url", *self._file, *(self._fields or ["title"]))

    def check(self, names: Sequence[str]) -> None:
        known = self.every
        for name in set(names).difference(known, RESULT_KEYS):
            if self._field_of(name) is not None or (self._inputs is None and name.startswith(_INPUT)):
                continue
            raise no_such_column("the results have", name, known, inputs_known=self._inputs is not None)

    def rows(self, batches: Batches, names: Sequence[str]) -> Iterator[Rows]:
        """Each batch as rows of the named values: one for a result, or one for each of its items."""
        per_item = self._has_items and "items" not in names
        fields = [(at, field) for at, name in enumerate(names) if (field := self._field_of(name)) is not None]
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

    def watched(self, batches: Batches) -> Batches:
        """The same, with a warning at the end if an item had a key that came too late for a column."""
        lacking: dict[str, None] = {}
        known = set(self._fields.values())
        for batch in batches:
            if len(lacking) < 5:
                lacking |= {key: None for key in item_keys_in(batch) if key not in known}
            yield batch
        if lacking:
            names = ", ".join(list(lacking)[:5])
            warn(f"some keys of items have no column, such as {names}. JSON has them all, and --columns names any.")

    def _field_of(self, name: str) -> str | None:
        if name in self._fields:
            return self._fields[name]
        bare = name.removeprefix(_FIELDS)
        if bare != name and (self.come_from_pages or bare in self._fields):
            return bare
        return name if self._are_open and self._column(name) == name else None

    def _column(self, field: str) -> str:
        return _FIELDS + field if field in self._own else field_column(field)


def no_such_column(subject_has: str, name: str, known: Sequence[str], *, inputs_known: bool = True) -> BadInput:
    hint = f" Did you mean {_INPUT}{name}?" if _INPUT + name in known else suggestion(name, known)
    more = "" if inputs_known else ", and input.NAME for a list's own"
    return BadInput(printable(f"{subject_has} no column {name}.{hint} They have {', '.join(known)}{more}"))


def field_column(name: str) -> str:
    return _FIELDS + name if name in RESULT_KEYS or name.startswith((_INPUT, _FIELDS)) else name


def item_keys_in(batch: list[dict[str, Any]]) -> list[str]:
    return list({key: None for result in batch for item in result.get("items") or () for key in item})


def cell_text(value: Any) -> str:
    """Text as it is, null as nothing, and anything else as JSON."""
    if type(value) is str:
        return value
    return "" if value is None else msgspec.json.encode(value).decode()
