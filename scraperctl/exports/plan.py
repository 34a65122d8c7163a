"""Settles what an export will be, so that a mistake is refused before any work starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from scraperctl.exports.columns import Columns
from scraperctl.exports.template import parse_template
from scraperd.model.errors import BadInput, suggestion

FORMATS = ("table", "jsonl", "json", "csv", "tsv", "warc")
_BY_EXTENSION = {f".{name}": name for name in FORMATS} | {".ndjson": "jsonl", ".tab": "tsv"}
# A file with such a name and other content would only fail later, in another program.
_NOT_WRITTEN = {".xlsx", ".xls", ".ods", ".parquet", ".xml", ".html", ".zip", ".bz2", ".xz", ".zst", ".sqlite", ".db"}


@dataclass
class Export:
    format: str  # one of FORMATS, or "template"
    columns: tuple[str, ...] | None
    template: str | None
    compressed: bool
    terminal: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that the user named, in either way."""
        return (self.columns or ()) if self.template is None else parse_template(self.template).names


def plan_export(
    *, format: str | None, columns: str | None, template: str | None, path: str | None, terminal: bool
) -> Export:
    """The format is the one asked for, else that of the file's extension, else what suits the output."""
    name = (path or "").lower()
    terminal = terminal and path in (None, "-", "/dev/stdout")
    if template is not None:
        if format is not None or columns is not None:
            raise BadInput("--template gives each line its whole form; leave out --format and --columns")
        parse_template(template)
        format = "template"
    elif format is None:
        extension = PurePath(name.removesuffix(".gz")).suffix
        if extension in _NOT_WRITTEN:
            raise BadInput(f"cannot write a {extension} file; name a .csv, .tsv, .jsonl or .json one, or give --format")
        format = _BY_EXTENSION.get(extension, "table" if terminal else "jsonl")
    elif format not in FORMATS:
        raise BadInput(f"unknown format {format}; the formats are {', '.join(FORMATS)}.{suggestion(format, FORMATS)}")
    if format == "warc" and columns is not None:
        raise BadInput("a WARC holds whole responses, so it has no --columns")
    if format == "warc" and terminal:
        raise BadInput("a WARC is not for a terminal; write it to a file with -o pages.warc.gz")
    return Export(format, None if columns is None else _split(columns), template, name.endswith(".gz"), terminal)


def check_export(export: Export, options: dict[str, Any], input_columns: Sequence[str] | None) -> None:
    """Refuses an export that a task with these options cannot fill. `input_columns` is None until its list is read."""
    if export.format == "warc" and not (options.get("keep_pages") or options.get("offline")):
        raise BadInput("a WARC needs the pages themselves, which only a task with --keep-pages stores")
    Columns(options, input_columns).check(export.names)


def _split(columns: str) -> tuple[str, ...]:
    import csv  # a list's column may have a comma in its name, and is then quoted

    cells = next(csv.reader([" ".join(columns.splitlines())], skipinitialspace=True), [])
    if not (names := tuple(dict.fromkeys(filter(None, map(str.strip, cells))))):
        raise BadInput("--columns needs names, as in --columns url,title")
    return names
