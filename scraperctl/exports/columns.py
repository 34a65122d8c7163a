"""Works out which columns a task's results and changes have, and flattens them into rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from scraperctl.display.terminal import warn
from scraperd.model.columns import RESULT_KEYS, column_names
from scraperd.model.errors import BadInput, suggestion
from scraperd.model.text import printable
from scraperd.protocol.views import declared_fields, keeps_items_whole

Rows = list[list[Any]]
Batches = Iterable[list[dict[str, Any]]]
LINK_COLUMNS = ("page", "text", "url", "status", "error", "final_url")
_INPUT, _FIELDS = "input.", "fields."
_CHANGE_KEYS = ("change", "url", "now", "was", "input")
_MAX_ITEM_KEYS = 900  # each has two columns, and a SQLite table holds 2,000


class Table(NamedTuple):
    """Flat rows under their header, as a format's writer takes them."""

    names: Sequence[str]
    batches: Iterable[Rows]
    url_count: int  # the task's; an aligned table needs it for the width of the column n


class ResultColumns:
    """The columns of a task's results.

    `inputs` are the names of the list's columns, or None until the list has been read. `item_keys` are the keys of
    items that are kept whole, or None until the pages have been read. While either is None, any such name is accepted.
    """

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
        self._keys_unknown = self.come_from_pages and item_keys is None
        self._own = (*column_names(options), *self._file)
        fields = (*(item_keys or ()), *declared_fields(options))
        self._fields = {self._column_of(name): name for name in fields}

    @property
    def all_names(self) -> tuple[str, ...]:
        inputs = (_INPUT + name for name in self._inputs or ())
        return (*self._own, *self._fields, *inputs)

    @property
    def brief_names(self) -> tuple[str, ...]:
        """The few columns that fit a screen."""
        return ("n", "status", "error", "url", *self._file, *(self._fields or ["title"]))

    def check(self, names: Sequence[str]) -> None:
        """Raises BadInput for a name that is not a column."""
        known = self.all_names
        for name in set(names).difference(known, RESULT_KEYS):
            if self._field_of(name) is not None or (self._inputs is None and name.startswith(_INPUT)):
                continue
            raise no_such_column("the results have", name, known, inputs_known=self._inputs is not None)

    def rows(self, batches: Batches, names: Sequence[str]) -> Iterator[Rows]:
        """Yields each batch as rows of the named values: one row for a result, or one for each of its items."""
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

    def warning_of_late_keys(self, batches: Batches) -> Batches:
        """Yields the batches unchanged, and warns at the end if an item's key came too late to get a column."""
        late_keys: dict[str, None] = {}
        known = set(self._fields.values())
        for batch in batches:
            if len(late_keys) < 5:
                late_keys |= {key: None for key in item_keys_in(batch) if key not in known}
            yield batch
        if late_keys:
            names = ", ".join(list(late_keys)[:5])
            warn(f"some keys of items have no column, such as {names}. JSON has them all, and --columns names any.")

    def _field_of(self, name: str) -> str | None:
        """Returns the field or item key that a column's name means, or None if it means something else."""
        if name in self._fields:
            return self._fields[name]
        bare = name.removeprefix(_FIELDS)
        if bare != name and (self.come_from_pages or bare in self._fields):
            return bare
        return name if self._keys_unknown and self._column_of(name) == name else None

    def _column_of(self, field: str) -> str:
        return _FIELDS + field if field in self._own else field_column(field)


class ChangeColumns:
    """The columns of a task's changes. Each compared field has two: NAME and was.NAME.

    `inputs` and `item_keys` are None while they are unknown, as for `ResultColumns`.
    """

    def __init__(
        self, options: Mapping[str, Any], inputs: Sequence[str] | None, item_keys: Sequence[str] | None = None
    ) -> None:
        self._inputs = inputs
        self._any_field = keeps_items_whole(options)
        fields = list(dict.fromkeys([*(item_keys or ()), *declared_fields(options)]))
        self._fields = fields if fields or self._any_field else ["title"]

    @property
    def all_names(self) -> tuple[str, ...]:
        return (*self.brief_names, *(f"input.{name}" for name in self._inputs or ()))

    @property
    def brief_names(self) -> tuple[str, ...]:
        return ("change", "url", *(prefix + _column_of(name) for name in self._fields for prefix in ("", "was.")))

    def check(self, names: Sequence[str]) -> None:
        for name in names:
            key, within = _locate_in_change(name)
            if key == "input":
                is_known = within is None or self._inputs is None or within in self._inputs
            else:
                is_known = within is None or self._any_field or within in self._fields
            if not is_known:
                raise no_such_column("the changes have", name, self.all_names, inputs_known=self._inputs is not None)

    def rows(self, batches: Batches, names: Sequence[str]) -> Iterator[Rows]:
        places = list(map(_locate_in_change, names))
        for batch in batches:
            yield [
                [change.get(key) if name is None else (change.get(key) or {}).get(name) for key, name in places]
                for change in batch
            ]


def item_keys_of_changes(known: Sequence[str], batches: Batches) -> list[str]:
    """Returns the keys of the task's items, and then those that only the previous run's items have."""
    keys = dict.fromkeys(known)
    for batch in batches:
        keys |= {key: None for change in batch for when in ("now", "was") for key in change[when] or ()}
        if len(keys) > _MAX_ITEM_KEYS:
            warn(f"only the first {_MAX_ITEM_KEYS} keys of items have columns. JSON has all, and --columns names any.")
            break
    return list(keys)[:_MAX_ITEM_KEYS]


def _column_of(field: str) -> str:
    return f"fields.{field}" if field in _CHANGE_KEYS or field.startswith(("was.", "input.", "fields.")) else field


def _locate_in_change(column: str) -> tuple[str, str | None]:
    """Returns the key of a change that holds the column's value, and the name within that (None for all of it)."""
    if column in _CHANGE_KEYS:
        return column, None
    if column.startswith("input."):
        return "input", column.removeprefix("input.")
    return "was" if column.startswith("was.") else "now", column.removeprefix("was.").removeprefix("fields.")


def no_such_column(subject_has: str, name: str, known: Sequence[str], *, inputs_known: bool = True) -> BadInput:
    hint = f" Did you mean {_INPUT}{name}?" if _INPUT + name in known else suggestion(name, known)
    more = "" if inputs_known else ", and input.NAME for a list's own"
    return BadInput(printable(f"{subject_has} no column {name}.{hint} They have {', '.join(known)}{more}"))


def field_column(name: str) -> str:
    """Returns a field's column name, which is fields.NAME if a result's own column could have the bare name."""
    return _FIELDS + name if name in RESULT_KEYS or name.startswith((_INPUT, _FIELDS)) else name


def item_keys_in(batch: list[dict[str, Any]]) -> list[str]:
    return list({key: None for result in batch for item in result.get("items") or () for key in item})


def cell_text(value: Any) -> str:
    """Returns a value as the text of a cell: text as it is, null as nothing, and anything else as JSON."""
    if type(value) is str:
        return value
    return "" if value is None else msgspec.json.encode(value).decode()
