"""Settles what an export will be, so that a mistake is refused before any work starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import PurePath
from typing import Any, Literal

from scraperctl.exports.change_columns import ChangeColumns
from scraperctl.exports.columns import LINK_COLUMNS, Columns, no_such_column
from scraperctl.exports.template import parse_template
from scraperd.model.errors import BadInput, suggestion

Subject = Literal["results", "links", "changes"]

TYPED = ("xlsx", "sqlite", "parquet")
FORMATS = ("table", "jsonl", "json", "csv", "tsv", *TYPED, "warc")
_OTHER_EXTENSIONS = {".ndjson": "jsonl", ".tab": "tsv", ".db": "sqlite", ".sqlite3": "sqlite"}
_BY_EXTENSION = {f".{name}": name for name in FORMATS} | _OTHER_EXTENSIONS
# A file with such a name and other content would only fail later, in another program.
_NOT_WRITTEN = {".xls", ".ods", ".xml", ".html", ".zip", ".bz2", ".xz", ".zst"}
_MOST_COLUMNS = {"xlsx": 16_384, "sqlite": 2000}


@dataclass
class Export:
    format: str  # one of FORMATS, or "template"
    columns: tuple[str, ...] | None
    template: str | None
    compressed: bool
    terminal: bool = False
    raw: bool = False
    subject: Subject = "results"
    with_file: bool = False  # results have the column `file`
    is_fallback: bool = False  # nothing named the format

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that the user named, in either way."""
        return (self.columns or ()) if self.template is None else parse_template(self.template).names


def plan_export(
    *,
    format: str | None,
    columns: str | None,
    template: str | None,
    path: str | None,
    terminal: bool,
    raw: bool = False,
    subject: Subject = "results",
    with_file: bool = False,
) -> Export:
    """The format is the one asked for, else that of the file's extension, else what suits the output."""
    name = (path or "").lower()
    terminal = terminal and path in (None, "-", "/dev/stdout")
    extension = PurePath(name.removesuffix(".gz")).suffix
    is_fallback = format is None and template is None and extension not in _BY_EXTENSION
    if template is not None:
        if format is not None or columns is not None:
            raise BadInput("--template gives each line its whole form; leave out --format and --columns")
        parse_template(template)
        format = "template"
    elif format is None:
        if extension in _NOT_WRITTEN:
            raise BadInput(
                f"cannot write a {extension} file; name a .csv, .xlsx, .jsonl or .json one, or give --format"
            )
        format = _BY_EXTENSION.get(extension, "table" if terminal else "jsonl")
    elif format not in FORMATS:
        raise BadInput(f"unknown format {format}; the formats are {', '.join(FORMATS)}.{suggestion(format, FORMATS)}")
    picked = None if columns is None else _split(columns)
    export = Export(format, picked, template, name.endswith(".gz"), terminal, raw, subject, with_file, is_fallback)
    _check_format(export)
    return export


def _check_format(export: Export) -> None:
    if export.format == "warc" and export.subject != "results":
        raise BadInput(f"a WARC holds whole responses, and no {export.subject}; choose another format")
    if export.format == "warc" and export.columns is not None:
        raise BadInput("a WARC holds whole responses, so it has no --columns")
    if export.format == "warc" and export.terminal:
        raise BadInput("a WARC is not for a terminal; write it to a file with -o pages.warc.gz")
    if export.format in TYPED and export.terminal:
        raise BadInput(f"{export.format} is not for a terminal; write it to a file with -o results.{export.format}")
    if export.format == "parquet" and find_spec("pyarrow") is None:
        raise BadInput("Parquet needs pyarrow: install the extra scraperd[parquet], or write .sqlite, .xlsx or .csv")


def check_export(export: Export, options: dict[str, Any], input_columns: Sequence[str] | None) -> None:
    """Refuses an export that a task with these options cannot fill. `input_columns` is None until its list is read."""
    keeps_pages = any(map(options.get, ("keep_pages", "offline", "download")))
    if (export.format == "warc" or export.with_file) and not keeps_pages:
        asked = "--save-to" if export.with_file else "a WARC"
        raise BadInput(f"{asked} needs the pages themselves, which only a task with --keep-pages or --download stores")
    if export.subject == "links":
        if not options.get("keep_links"):
            raise BadInput("--link-report needs each page's links, which only a task with --keep-links stores")
        if unknown := [name for name in export.names if name not in LINK_COLUMNS]:
            raise no_such_column("the links have", unknown[0], LINK_COLUMNS)
        return
    if export.subject == "changes" and not options.get("since"):
        raise BadInput("only a task with --since has changes. Give --name prices --since prices on every run")
    columns = (
        ChangeColumns(options, input_columns)
        if export.subject == "changes"
        else Columns(options, input_columns, with_file=export.with_file)
    )
    columns.check(export.names)
    check_width(export, export.names or columns.every)


def check_width(export: Export, names: Sequence[str]) -> None:
    if len(names) > (most := _MOST_COLUMNS.get(export.format, len(names))):
        raise BadInput(
            f"{export.format} holds {most:,} columns, and there are {len(names):,}; use --columns, or write CSV"
        )


def _split(columns: str) -> tuple[str, ...]:
    import csv  # a list's column may have a comma in its name, and is then quoted

    cells = next(csv.reader([" ".join(columns.splitlines())], skipinitialspace=True), [])
    if not (names := tuple(dict.fromkeys(filter(None, map(str.strip, cells))))):
        raise BadInput("--columns needs names, as in --columns url,title")
    return names
