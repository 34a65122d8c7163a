"""The columns of a result as users see them, in JSON and in tables, and the names of a list's own columns."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from scraperd.model.errors import BadInput
from scraperd.model.limits import MAX_LINE_CHARS
from scraperd.model.options import declared_with
from scraperd.model.result import ResultRow
from scraperd.model.settings import Trait
from scraperd.model.text import format_time, without_password

MAX_COLUMNS = 16_384  # as in Excel


class ResultColumn(NamedTuple):
    """One key of a result's JSON, and the function that reads its value from a stored row."""

    name: str
    value: Callable[[ResultRow], Any]
    # Given a task's options as users see them, says whether all its results have the column. If not, a result has
    # the column only when it has a value for it.
    of_task: Callable[[Mapping[str, Any]], object] = lambda options: True
    blank: Any = None  # what is shown for a result that has no value


def _final_url(row: ResultRow) -> str | None:
    return without_password(row.entry.url) if row.result.final_url == "" else row.result.final_url


def _is_sitemap(row: ResultRow) -> bool | None:
    """Returns True for a sitemap's own result in a task with --sitemap, where each listed URL is one."""
    return row.entry.provenance is None or row.entry.provenance.role == "sitemap" or None


def _fields(row: ResultRow) -> dict[str, Any] | None:
    """Returns a page's fields. In a job, a page that failed or has no item keeps the values of earlier levels."""
    if row.result.error or row.result.items == []:
        return row.entry.carried | (row.result.fields or {}) or row.result.fields
    return row.result.fields


def _crawls(options: Mapping[str, Any]) -> object:
    return any(options.get(each.key, each.default) != each.default for each in declared_with(Trait.FINDS_URLS))


def _is_tracked(options: Mapping[str, Any]) -> object:
    return options.get("since")


def _renders(options: Mapping[str, Any]) -> object:
    return any(
        level.get("render") or level.get("render_if_needed") for level in [options, *(options.get("level") or ())]
    )


def _nested(options: Mapping[str, Any]) -> bool:
    """Serves as `of_task` for a column that holds an object or a list, and always returns False.

    A table does not show such a column. It has a column for each key inside it instead.
    """
    return False


# In the order of JSON's keys and of a table's header.
_FIRST_COLUMNS = (
    ResultColumn("n", lambda row: row.n),
    ResultColumn("url", lambda row: without_password(row.entry.url)),
    ResultColumn("final_url", _final_url),
    ResultColumn("ok", lambda row: row.result.error is None),
    ResultColumn("status", lambda row: row.result.status),
    ResultColumn("title", lambda row: row.result.title),
    ResultColumn("error", lambda row: row.result.error),
    ResultColumn("detail", lambda row: row.result.detail),
    ResultColumn("content_type", lambda row: row.result.content_type),
    ResultColumn(
        "redirects", lambda row: [{"url": url, "status": status} for url, status in row.result.redirects or ()]
    ),
    ResultColumn("attempts", lambda row: row.result.attempts),
    ResultColumn("fetched_at", lambda row: format_time(row.result.fetched_at)),
    ResultColumn("elapsed_ms", lambda row: row.result.elapsed_ms),
    ResultColumn("depth", lambda row: row.entry.provenance and row.entry.provenance.depth, _crawls, blank=0),
    ResultColumn("parent", lambda row: row.entry.provenance and row.entry.provenance.parent, _crawls),
    ResultColumn("fields", _fields, _nested),
    ResultColumn("items", lambda row: row.result.items, _nested),
    ResultColumn("input", lambda row: row.input or None, _nested),
)
# A field with one of these names has the column fields.NAME in every task.
RESULT_KEYS = tuple(column.name for column in _FIRST_COLUMNS)
# The added columns reserve their names only in tasks that have them, so other tasks can use those names for fields.
COLUMNS = (
    *_FIRST_COLUMNS,
    ResultColumn("change", lambda row: row.result.extras and row.result.extras.change, _is_tracked, blank="unknown"),
    ResultColumn(
        "rendered", lambda row: (row.result.extras and row.result.extras.rendered) or None, _renders, blank=False
    ),
)


def column_names(options: Mapping[str, Any]) -> tuple[str, ...]:
    """Returns the columns that every result of a task with these options has."""
    return tuple(column.name for column in COLUMNS if column.of_task(options))


def result_viewer(options: Mapping[str, Any], *, with_links: bool = False) -> Callable[[ResultRow], dict[str, Any]]:
    """Returns a function that turns a stored row of a task with these options into the JSON object that users see."""
    columns = [(column.name, column.value, bool(column.of_task(options)), column.blank) for column in COLUMNS]
    if any(level.get("sitemap") for level in [options, *(options.get("level") or ())]):
        columns.append(("is_sitemap", _is_sitemap, False, None))
    if options.get("level"):
        columns.append(("level", lambda row: row.entry.level + 1, True, None))
    if with_links:
        columns.append(("links", lambda row: row.result.extras and row.result.extras.anchors, True, []))

    def shown(row: ResultRow) -> dict[str, Any]:
        return {
            name: blank if value is None else value
            for name, value_of, is_always, blank in columns
            if (value := value_of(row)) is not None or is_always
        }

    return shown


class InputColumnNames:
    """Collects the names of a task's input columns in order, and raises BadInput when they exceed their limits."""

    def __init__(self) -> None:
        self.known: dict[str, None] = {}
        self._chars = 0

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.known:
                self.known[name] = None
                self._chars += len(name)
        if len(self.known) > MAX_COLUMNS or self._chars > MAX_LINE_CHARS:
            raise BadInput(
                f"a task may have {MAX_COLUMNS:,} input columns, whose names have {MAX_LINE_CHARS:,} characters in "
                "all, and this list would give it more. Leave out the columns that you do not need."
            )
