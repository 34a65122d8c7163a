"""Works out which columns a task's results, changes, links and history have, and flattens them into rows.

Each of the four has a class that knows its columns. `choose_columns` applies a request to one of them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import msgspec

from scraperctl.display.terminal import warn
from scraperctl.exports.request import ExportRequest
from scraperctl.exports.specs import ColumnType, field_type
from scraperd.model.columns import RESULT_KEYS, column_names
from scraperd.model.errors import BadInput, suggestion
from scraperd.model.text import format_count, printable
from scraperd.protocol.views import declared_fields, has_items, is_set_anywhere, keeps_items_whole

Rows = list[list[Any]]
Batches = Iterable[list[dict[str, Any]]]

LINK_COLUMNS = ("page", "text", "url", "status", "error", "final_url")
# In --columns and --template, these names mean the user's own field if there is one.
_FIELD_FIRST = ("title", "url", "status")
_CHANGE_KEYS = ("change", "url", "now", "was", "input")
_MAX_ITEM_KEYS = 900  # each has two columns among the changes, and a SQLite table holds 2,000
# The types of a record's own values. The others are text.
_RECORD_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("n", "status", "attempts", "elapsed_ms", "depth"), "integer"),
    **dict.fromkeys(("ok", "rendered"), "boolean"),
    **dict.fromkeys(("redirects", "fields", "items", "input", "now", "was"), "json"),
    "fetched_at": "time",
}

_RUN_TYPES: dict[str, ColumnType] = {
    "task": "integer",
    **dict.fromkeys(("run_at", "completed_at"), "time"),
    **dict.fromkeys(("status", "verdict"), "text"),
    **dict.fromkeys(("rows", "done", "failed", "new", "changed", "gone"), "integer"),
    "checks": "text",
    "problems": "json",
}


class Column(NamedTuple):
    """One column of an export, and where its values come from."""

    header: str
    # A "record" value is a key of the result, change or link itself. A "field" may also be a key of an item.
    source: Literal["record", "field", "was", "input"]
    name: str  # within the source
    type: ColumnType | None = None  # None if only the values can tell
    is_forced: bool = False  # --type chose the type, so each value is converted to it


class Table(NamedTuple):
    """Flat rows with their columns, as a format's writer takes them."""

    columns: Sequence[Column]
    batches: Iterable[Rows]
    url_count: int  # the task's; an aligned table needs it for the width of the column n
    # The index of the --upsert column. If there is one, each row has a further value, which is False for a failed page.
    key: int | None = None

    @property
    def names(self) -> list[str]:
        return [column.header for column in self.columns]


class _TaskColumns:
    """What results and changes have in common: the task's fields, and the columns of its list.

    `inputs` are the names of the list's columns, or None until the list has been read. `item_keys` are the keys of
    items that are kept whole, and `more_keys` says that pages with further keys may follow. A name that could still
    turn out to be a column is accepted.
    """

    subject = ""

    def __init__(
        self,
        request: ExportRequest,
        options: Mapping[str, Any],
        inputs: Sequence[str] | None,
        item_keys: Sequence[str] = (),
        *,
        more_keys: bool = False,
    ) -> None:
        self._request, self._options = request, options
        self.come_from_pages = keeps_items_whole(options)
        self.more_keys = more_keys and self.come_from_pages
        self.more_inputs = inputs is None
        self._inputs = dict.fromkeys(inputs or ())
        self._fields = dict.fromkeys([*item_keys, *declared_fields(options)])

    def _field(self, header: str, name: str) -> Column:
        return Column(header, "field", name, field_type(self._options, name))

    def _input_columns(self, taken: Iterable[str] | None = None) -> list[Column]:
        """Returns the list's columns as input.NAME. If `taken` is given, those whose names are free keep them."""
        reserved = self._inputs if taken is None else set(taken)
        return [Column(f"input.{name}" if name in reserved else name, "input", name) for name in self._inputs]

    def _find_input(self, name: str) -> Column | None:
        bare = name.removeprefix("input.")
        if bare != name and (self.more_inputs or bare in self._inputs):
            return Column(name, "input", bare)
        return Column(name, "input", name) if self._request.data_only and name in self._inputs else None

    def _find_unseen(self, name: str) -> Column | None:
        """Returns a column for a name that the list or the pages may still bring."""
        if self.more_keys and not name.startswith("input."):
            return self._field(name, name)
        return Column(name, "input", name) if self.more_inputs and self._request.data_only else None


def picture_columns(options: Mapping[str, Any]) -> list[Literal["screenshot", "pdf"]]:
    """Returns the columns in which --save-to gives the paths of a task's pictures."""
    kinds: tuple[Literal["screenshot", "pdf"], ...] = ("screenshot", "pdf")
    return [kind for kind in kinds if is_set_anywhere(options, kind)]


class ResultColumns(_TaskColumns):
    """The columns of a task's results."""

    subject = "results"

    def defaults(self, *, compact: bool = False) -> list[Column]:
        """Returns the columns for an export that names none. With `compact`, they are the few that fit a screen."""
        file = self._file_names
        if self._request.data_only:
            fields = [self._field(name, name) for name in self._fields]
            columns = [*self._input_columns(taken=self._fields), *fields]
            has_values = self._fields or self.come_from_pages
            own = [*([] if has_values else ["title"]), *file, "url", "error"]
            taken = {column.header for column in columns}
            return [*columns, *(_record(name) for name in own if name not in taken)]
        fields = [self._field(self._header_of(name), name) for name in self._fields]
        if compact:
            return [*map(_record, ["n", "status", "error", "url", *file]), *(fields or [_record("title")])]
        return [*map(_record, self._own_names), *fields, *self._input_columns()]

    def find(self, name: str) -> Column | None:
        """Returns the column that the user means by a name, or None if there is none."""
        is_free = name not in (*self._own_names, "fields", "items", "input") and not name.startswith(
            ("input.", "fields.")
        )
        if name in self._fields and (self._request.data_only or name in _FIELD_FIRST or is_free):
            return self._field(name, name)
        if (bare := name.removeprefix("fields.")) != name and (self.come_from_pages or bare in self._fields):
            return self._field(name, bare)
        if column := self._find_input(name):
            return column
        if (bare := name.removeprefix("page.")) in (*RESULT_KEYS, *self._own_names):
            return _record(bare)._replace(header=name)
        return self._find_unseen(name)

    def depends_on_keys(self) -> bool:
        """Returns whether the export's columns cannot be settled before the keys of the items are known."""
        names = [name.rpartition("=")[2].strip() for name in self._request.names]
        return self.come_from_pages and (
            not names or self._request.data_only or any(it in _FIELD_FIRST for it in names)
        )

    def rows(self, batches: Batches, columns: Sequence[Column]) -> Iterator[Rows]:
        """Yields each batch as rows: one for a result, or one for each of its items. A good sitemap gets none."""
        record_keys = [column.name if column.source == "record" else "" for column in columns]
        per_item = has_items(self._options) and "items" not in record_keys
        fields = [(at, column.name) for at, column in enumerate(columns) if column.source == "field"]
        inputs = [(at, column.name) for at, column in enumerate(columns) if column.source == "input"]
        keep_empty, damaged_sitemaps = self._request.keep_empty, 0
        for batch in batches:
            rows = []
            for result in batch:
                if result.get("is_sitemap") and result["ok"]:
                    damaged_sitemaps += bool(result["detail"])
                    continue
                row = list(map(result.get, record_keys))
                if inputs and (given := result.get("input")):
                    for at, name in inputs:
                        row[at] = given.get(name)
                items = result.get("items") if per_item else [result.get("fields") or {}]
                if not items:
                    items = [result.get("fields") or {}] if keep_empty or not result["ok"] else []
                for item in items:
                    for at, name in fields:
                        row[at] = item.get(name)
                    rows.append(row.copy())
            yield rows
        if damaged_sitemaps:
            warn(f"{format_count(damaged_sitemaps, 'sitemap')} could be read only in part. In JSON, `detail` says why.")

    def warn_of_hidden_fields(self, columns: Sequence[Column]) -> None:
        """Warns if the export names a column of the result, where the user may have meant a field of that name."""
        named = {entry.rpartition("=")[2].strip() for entry in self._request.names}
        taken = {column.name for column in columns if column.source == "field"}
        for name in dict.fromkeys(column.name for column in columns if column.source == "record"):
            if name in named and name in self._fields and name not in taken:
                warn(f"{name} is the result's own column. Write fields.{name} for your field, or else page.{name}.")

    def warning_of_late_keys(self, batches: Batches) -> Batches:
        """Yields the batches unchanged, and warns at the end if an item's key came too late to get a column."""
        late_keys: dict[str, None] = {}
        for batch in batches:
            if len(late_keys) < 5:
                late_keys |= {key: None for key in item_keys_in(batch) if key not in self._fields}
            yield batch
        if late_keys:
            names = ", ".join(list(late_keys)[:5])
            warn(f"some keys of items have no column, such as {names}. JSON has them all, and --columns names any.")

    @cached_property
    def _own_names(self) -> tuple[str, ...]:
        return (*column_names(self._options), *self._file_names)

    @property
    def _file_names(self) -> list[str]:
        return [] if self._request.save_to is None else ["file", *picture_columns(self._options)]

    def _header_of(self, field: str) -> str:
        """Returns a field's header beside the result's own columns, which is fields.NAME if the bare name is taken."""
        is_taken = field in RESULT_KEYS or field in self._own_names or field.startswith(("input.", "fields."))
        return f"fields.{field}" if is_taken else field


class ChangeColumns(_TaskColumns):
    """The columns of a task's changes. Each compared field has two: NAME and was.NAME."""

    subject = "changes"

    def defaults(self, *, compact: bool = False) -> list[Column]:
        """Returns the columns for an export that names none. With `compact`, those of the list are left out."""
        fields = []
        for name in self._compared:
            now = self._field(self._header_of(name), name)
            fields += [now, now._replace(header=f"was.{now.header}", source="was")]
        if not self._request.data_only:
            return [_record("change"), _record("url"), *fields, *([] if compact else self._input_columns())]
        columns = [_record("change"), *self._input_columns(taken=["change", *(it.header for it in fields)]), *fields]
        return columns if any(column.header == "url" for column in columns) else [*columns, _record("url")]

    def find(self, name: str) -> Column | None:
        """Returns the column that the user means by a name, or None if there is none."""
        if name in self._compared and (name == "url" or self._header_of(name) == name):
            return self._field(name, name)
        if name != "change" and (column := self._find_input(name)):
            return column
        if name in (*_CHANGE_KEYS, "page.url"):
            return _record(name.removeprefix("page."))._replace(header=name)
        bare = name.removeprefix("was.").removeprefix("fields.")
        # Items that are gone may have keys that this run's items lack, so any key is accepted.
        if bare in self._compared or (self.come_from_pages and not name.startswith("input.")):
            return self._field(name, bare)._replace(source="was" if name.startswith("was.") else "field")
        return self._find_unseen(name)

    def rows(self, batches: Batches, columns: Sequence[Column]) -> Iterator[Rows]:
        """Yields each batch as rows. The row of an item that is gone has the item's key, and no other present value."""
        key = self._options.get("key")
        for batch in batches:
            rows = []
            for change in batch:
                was = change["was"] or {}
                now = change["now"] or ({key: was.get(key)} if key else {})
                sources = {"record": change, "field": now, "was": was, "input": change.get("input") or {}}
                rows.append([sources[column.source].get(column.name) for column in columns])
            yield rows

    @property
    def _compared(self) -> Mapping[str, None]:
        return self._fields if self._fields or self.come_from_pages else {"title": None}

    def _header_of(self, field: str) -> str:
        taken = ("change",) if self._request.data_only else _CHANGE_KEYS
        return f"fields.{field}" if field in taken or field.startswith(("was.", "input.", "fields.")) else field


class LinkColumns:
    """The columns of a link report, which are the same for every task."""

    subject = "links"
    come_from_pages = more_keys = more_inputs = False

    def defaults(self, *, compact: bool = False) -> list[Column]:
        return list(map(_record, LINK_COLUMNS))

    def find(self, name: str) -> Column | None:
        return _record(name) if name in LINK_COLUMNS else None

    def rows(self, batches: Batches, columns: Sequence[Column]) -> Iterator[Rows]:
        return _flat_rows(batches, columns)


class HistoryColumns:
    """The columns of a name's runs, or if `item_keys` are given, of one item's values in those runs."""

    subject = "runs"
    come_from_pages = more_keys = more_inputs = False

    def __init__(self, options: Mapping[str, Any], item_keys: Sequence[str] | None) -> None:
        types: Mapping[str, ColumnType | None] = _RUN_TYPES
        if item_keys is not None:
            fields = (f"fields.{name}" if name in ("task", "run_at") else name for name in declared_fields(options))
            names = dict.fromkeys([*fields, *item_keys])
            types = {"task": "integer", "run_at": "time"}
            types |= {name: field_type(options, name.removeprefix("fields.")) for name in names if name not in types}
            types = {**types, "url": types.get("url")}
        self._columns = {name: Column(name, "record", name, column_type) for name, column_type in types.items()}
        self._is_of_runs = item_keys is None

    def defaults(self, *, compact: bool = False) -> list[Column]:
        """Returns all of the columns. With `compact`, it omits those that make a run's row too wide for a screen."""
        hidden = ("completed_at", "done", "problems") if compact and self._is_of_runs else ()
        return [column for name, column in self._columns.items() if name not in hidden]

    def find(self, name: str) -> Column | None:
        return self._columns.get(name)

    def rows(self, batches: Batches, columns: Sequence[Column]) -> Iterator[Rows]:
        return _flat_rows(batches, columns)


def _flat_rows(batches: Batches, columns: Sequence[Column]) -> Iterator[Rows]:
    return ([[record.get(column.name) for column in columns] for record in batch] for batch in batches)


AvailableColumns = ResultColumns | ChangeColumns | LinkColumns | HistoryColumns
SUCCEEDED = Column("ok", "record", "ok")  # the further value of each row for --upsert


def choose_columns(available: AvailableColumns, request: ExportRequest, *, compact: bool = False) -> list[Column]:
    """Returns the export's columns, renamed and typed as the request says. Raises BadInput for an unknown name."""
    if request.template is not None:
        columns = [_require(available, name) for name in request.names]
    elif request.columns:
        columns = [_pick(available, entry) for entry in request.columns]
        if repeated := [name for name, count in Counter(it.header for it in columns).items() if count > 1]:
            raise BadInput(printable(f"--columns gives two columns the name {repeated[0]}"))
    else:
        columns = available.defaults(compact=compact)
    for name, column_type in request.types.items():
        places = _places_of(name, columns, available, request)
        if not places and not _may_still_come(name, available, request):
            error = _not_exported("--type", name, columns)
            if request.names or not available.come_from_pages:
                raise error
            warn(str(error))  # the items may lack a key on some nights
        for at in places:
            columns[at] = columns[at]._replace(type=column_type, is_forced=True)
    return columns


def upsert_key(available: AvailableColumns, request: ExportRequest, columns: Sequence[Column]) -> int | None:
    """Returns the index of the --upsert column, or None if there is none or the columns are not all known yet."""
    if request.upsert is None:
        return None
    places = _places_of(request.upsert, columns, available, request)
    if not places and not _may_still_come(request.upsert, available, request):
        raise _not_exported("--upsert", request.upsert, columns)
    return next((at for at in places if columns[at].source != "was"), places[0] if places else None)


def _pick(available: AvailableColumns, entry: str) -> Column:
    """Returns the column for an entry of --columns, which is NAME or HEADER=NAME. A name may have an = of its own."""
    header, _, name = (part.strip() for part in entry.partition("="))
    is_renamed = header and name and not header.startswith(("input.", "fields."))
    if not is_renamed or any(column.header == entry for column in available.defaults()):
        return _require(available, entry)
    return _require(available, name)._replace(header=header)


def _require(available: AvailableColumns, name: str) -> Column:
    if column := available.find(name):
        return column
    known = [column.header for column in available.defaults()]
    hint = f" Did you mean input.{name}?" if f"input.{name}" in known else suggestion(name, known)
    more = ", and input.NAME for a list's own" if available.more_inputs else ""
    raise BadInput(
        printable(f"the {available.subject} have no column {name}.{hint} They have {', '.join(known)}{more}")
    )


def _places_of(name: str, columns: Sequence[Column], available: AvailableColumns, request: ExportRequest) -> list[int]:
    """Returns the indexes of the columns that --type or --upsert means. A field's name means its was.NAME too."""
    by_header = [at for at, column in enumerate(columns) if column.header == name]
    meant = columns[by_header[0]] if by_header and request.columns else available.find(name)
    if meant is None:
        return by_header
    sources = ("field", "was") if meant.source == "field" else (meant.source,)
    same = [at for at, column in enumerate(columns) if column.name == meant.name and column.source in sources]
    # A column that --columns lists twice, under two headers, may have two types.
    return [at for at in same if not (by_header and request.columns) or at in by_header or columns[at].source == "was"]


def _may_still_come(name: str, available: AvailableColumns, request: ExportRequest) -> bool:
    """Returns whether the export could gain a column of this name once the list and the pages have been read."""
    return not request.names and (available.more_keys or available.more_inputs) and available.find(name) is not None


def _not_exported(flag: str, name: str, columns: Sequence[Column]) -> BadInput:
    hint = suggestion(name, [column.header for column in columns])
    return BadInput(printable(f"{flag} names {name}, and the export has no such column.{hint}"))


def _record(name: str) -> Column:
    return Column(name, "record", name, _RECORD_TYPES.get(name, "text"))


def item_keys_in(batch: list[dict[str, Any]]) -> list[str]:
    return list({key: None for result in batch for item in result.get("items") or () for key in item})


def item_keys_of_changes(known: Sequence[str], batches: Batches) -> list[str]:
    """Returns the keys of the task's items, and then those that only the previous run's items have."""
    keys = dict.fromkeys(known)
    for batch in batches:
        keys |= {key: None for change in batch for when in ("now", "was") for key in change[when] or ()}
        if len(keys) > _MAX_ITEM_KEYS:
            warn(f"only the first {_MAX_ITEM_KEYS} keys of items have columns. JSON has all, and --columns names any.")
            break
    return list(keys)[:_MAX_ITEM_KEYS]


def cell_text(value: Any) -> str:
    """Returns a value as the text of a cell: text as it is, null as nothing, and anything else as JSON."""
    if type(value) is str:
        return value
    return "" if value is None else msgspec.json.encode(value).decode()
