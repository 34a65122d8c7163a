"""The table of export formats. A new format is an entry here, and a function that writes it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Literal, NamedTuple


class Format(NamedTuple):
    """One export format.

    Its writer is called with the `Export` and with what `takes` names: a `Table` of rows, batches of records (which
    are dictionaries that may be nested), or the task and its kept pages.
    """

    name: str
    extensions: tuple[str, ...]
    writer: str  # as MODULE:FUNCTION, because most writers import a library that is slow to load
    takes: Literal["rows", "records", "pages"] = "rows"
    is_binary: bool = False  # it cannot be shown on a terminal
    is_for_reading: bool = False  # it is meant for a person, so by default it has only the columns that fit a screen
    is_database: bool = False  # it writes one table; its module also has `check`, `has_mark` and `remove_partial`
    max_columns: int | None = None
    needs: tuple[str, str] | None = None  # an optional package that it needs, and our extra that installs it

    def load(self, function: str = "") -> Callable[..., Any]:
        """Imports the format's writer, or another function of the writer's module."""
        module, writer = self.writer.split(":")
        loaded: Callable[..., Any] = getattr(import_module(f"scraperctl.exports.{module}"), function or writer)
        return loaded


_FORMATS = (
    Format("table", (".table",), "text:write_aligned", is_for_reading=True),
    Format("jsonl", (".jsonl", ".ndjson"), "text:write_json_lines", takes="records"),
    Format("json", (".json",), "text:write_json_array", takes="records"),
    Format("csv", (".csv",), "text:write_csv"),
    Format("tsv", (".tsv", ".tab"), "text:write_tsv"),
    Format("xlsx", (".xlsx",), "xlsx:write", is_binary=True, max_columns=16_384),
    Format(
        "sqlite", (".sqlite", ".sqlite3", ".db"), "sqlite:write", is_binary=True, is_database=True, max_columns=2000
    ),
    Format("parquet", (".parquet",), "parquet:write", is_binary=True, needs=("pyarrow", "parquet")),
    Format("warc", (".warc",), "warc:write", takes="pages", is_binary=True),
)
FORMATS = {format.name: format for format in _FORMATS}  # those that --format can name
BY_EXTENSION = {extension: format for format in _FORMATS for extension in format.extensions}
TEMPLATE = Format("template", (), "text:write_template")
POSTGRESQL = Format(
    "PostgreSQL", (), "postgres:write", is_database=True, max_columns=1600, needs=("psycopg", "postgres")
)
