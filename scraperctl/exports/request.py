"""What a user asks to export.

`ExportRequest` declares each setting once. Its command-line flag and its key in a TOML table both come from there.
"""

from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec

from scraperctl.client import Only
from scraperctl.exports.formats import FORMATS
from scraperctl.exports.specs import ColumnType
from scraperctl.exports.template import parse_template
from scraperd.model.settings import Setting, check_settings, one_of, switch, text, texts

# The commands that have a setting's flag: all that export, those that export results, or only `run`.
ANY_EXPORT, RESULTS, RUN = "any export", "results", "run"
_TYPES = ("text", "number", "integer", "boolean")


def _path(value: object) -> str:
    """Checks a path. An empty one is refused, because an unset variable in a script must not mean this folder."""
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("expected a path")
    if not value:
        raise ValueError("it is empty")
    return value


def _column_names(value: object) -> tuple[str, ...]:
    """Checks a list of names, or one text in which commas separate them as in CSV."""
    if isinstance(value, str):
        import csv

        value = next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True), [])
    if not isinstance(value, list | tuple) or not all(isinstance(name, str) for name in value):
        raise ValueError("expected a list of names")
    if not (names := tuple(dict.fromkeys(filter(None, map(str.strip, value))))):
        raise ValueError("it needs names, such as url,title")
    return names


def _column_types(value: object) -> dict[str, str]:
    """Checks a table of names and types, or a list of NAME=TYPE."""
    pairs = value.items() if isinstance(value, Mapping) else [entry.rpartition("=")[::2] for entry in texts(value)]
    if not all(name.strip() for name, _ in pairs):
        raise ValueError("expected NAME=TYPE, such as price=number")
    return {name.strip(): one_of(*_TYPES)(it.strip() if isinstance(it, str) else it) for name, it in pairs}


class ExportRequest(msgspec.Struct, frozen=True, kw_only=True):
    """The settings of one export, as the user gave them."""

    # fmt: off
    format: Annotated[str | None, ANY_EXPORT, Setting(
        text, "FORMAT", f"One of {', '.join(FORMATS)}. Default: as the extension of -o says; else table on a terminal, "
        "and jsonl in a pipe.", choices=tuple(FORMATS))] = None
    columns: Annotated[tuple[str, ...], ANY_EXPORT, Setting(
        _column_names, "A,B", "Only these columns, in this order. 'Product=name' renames one.")] = ()
    data_only: Annotated[bool, ANY_EXPORT, Setting(
        switch, "", "Only your own columns: the list's, the fields, and then url and error.")] = False
    types: Annotated[dict[str, ColumnType], ANY_EXPORT, Setting(
        _column_types, "NAME=TYPE", f"Fix a column's type: {', '.join(_TYPES)}. Any other value in it is an error.",
        flag="--type", repeatable=True)] = {}
    template: Annotated[str | None, ANY_EXPORT, Setting(
        text, "TEXT", "A line for each row, such as '{url} {title}'.")] = None
    raw: Annotated[bool, ANY_EXPORT, Setting(
        switch, "", "In CSV and TSV, put no ' before text that a spreadsheet would run.")] = False
    to: Annotated[str | None, ANY_EXPORT, Setting(
        _path, "FILE", "Write to this file or postgresql:// database, atomically.", flag="--output")] = None
    db_table: Annotated[str | None, ANY_EXPORT, Setting(
        text, "NAME", "In SQLite or PostgreSQL, the table whose rows are replaced. Default: results.")] = None
    upsert: Annotated[str | None, ANY_EXPORT, Setting(
        text, "COLUMN", "In SQLite or PostgreSQL, insert or update rows by this column, and keep the others.")] = None
    ok: Annotated[bool, RESULTS, Setting(
        switch, "", "Only the URLs that succeeded.")] = False
    failed: Annotated[bool, RESULTS, Setting(
        switch, "", "Only the URLs that failed.")] = False
    keep_empty: Annotated[bool, RESULTS, Setting(
        switch, "", "Give a row to a page with no item too.")] = False
    save_to: Annotated[str | None, RESULTS, Setting(
        _path, "DIR", "Write each kept page or download under this folder, and add the column file.")] = None
    save_field: Annotated[str | None, RESULTS, Setting(
        text, "NAME", "With --save-to: write this field of each page, as .md if it is Markdown.")] = None
    link_report: Annotated[bool, RESULTS, Setting(
        switch, "", "A row for each link on each page. --failed leaves the broken ones.")] = False
    changes: Annotated[bool, RUN, Setting(
        switch, "", "Give what is new, changed or gone, in place of results. Needs --since.")] = False
    # fmt: on

    @property
    def subject(self) -> Literal["results", "links", "changes"]:
        return "changes" if self.changes else "links" if self.link_report else "results"

    @property
    def only(self) -> Only:
        return "ok" if self.ok else "failed" if self.failed else None

    @property
    def saves_pages(self) -> bool:
        return self.save_to is not None and self.save_field is None

    @property
    def shapes_rows(self) -> bool:
        """Whether the request has any setting about columns. JSON then holds flat rows, and not whole records."""
        return bool(self.columns or self.data_only or self.types)

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that the user named, with --columns or in a template."""
        return self.columns if self.template is None else parse_template(self.template).names


def parse_request(table: object, prefix: str = "") -> ExportRequest:
    """Builds a request from a TOML table. A key is a flag's name with _ for -, and `to` stands for -o.

    `prefix` goes before a key in error messages.
    """
    if isinstance(table, Mapping):
        table = {"types" if key == "type" else key: value for key, value in table.items()}
    return ExportRequest(**check_settings(ExportRequest, table, "output key", prefix))
