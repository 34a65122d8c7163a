"""What a user asks to export, and the checks that refuse a mistake before any work starts.

`ExportRequest` declares each setting once. Its command-line flag and its key in a TOML table both come from there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import PurePath
from typing import Annotated, Any, Literal

import msgspec

from scraperctl.client import Only
from scraperctl.exports.columns import LINK_COLUMNS, ChangeColumns, ResultColumns, no_such_column
from scraperctl.exports.destination import Destination, parse_destination
from scraperctl.exports.files import check_folder
from scraperctl.exports.formats import BY_EXTENSION, FORMATS, TEMPLATE, Format
from scraperctl.exports.template import parse_template
from scraperd.model.errors import BadInput, suggestion
from scraperd.model.settings import Setting, check_settings, declarations, switch, text
from scraperd.protocol.views import declared_fields, keeps_items_whole

# The commands that have a setting's flag: all that export, those that export results, or only `run`.
ANY_EXPORT, RESULTS, RUN = "any export", "results", "run"
# A file with such a name and other content would only fail later, in another program.
_UNSUPPORTED_EXTENSIONS = {".xls", ".ods", ".xml", ".html", ".zip", ".bz2", ".xz", ".zst"}
_EXCLUSIONS = (("ok", "failed"), ("changes", "ok"), ("changes", "failed"), ("changes", "link_report"))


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
    is_list = isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)
    if not is_list or not (names := tuple(dict.fromkeys(filter(None, map(str.strip, value))))):  # type: ignore[call-overload]
        raise ValueError("it needs names, such as url,title")
    return names


class ExportRequest(msgspec.Struct, frozen=True, kw_only=True):
    """The settings of one export, as the user gave them."""

    # fmt: off
    format: Annotated[str | None, ANY_EXPORT, Setting(
        text, "FORMAT", f"One of {', '.join(FORMATS)}. Default: as the extension of -o says; else table on a terminal, "
        "and jsonl in a pipe.", choices=tuple(FORMATS))] = None
    columns: Annotated[tuple[str, ...], ANY_EXPORT, Setting(
        _column_names, "A,B", "Only these columns, in this order.")] = ()
    template: Annotated[str | None, ANY_EXPORT, Setting(
        text, "TEXT", "A line for each row, such as '{url} {title}'.")] = None
    raw: Annotated[bool, ANY_EXPORT, Setting(
        switch, "", "In CSV and TSV, put no ' before text that a spreadsheet would run.")] = False
    to: Annotated[str | None, ANY_EXPORT, Setting(
        _path, "FILE", "Write this file, whole or not at all.", flag="--output")] = None
    ok: Annotated[bool, RESULTS, Setting(
        switch, "", "Only the URLs that succeeded.")] = False
    failed: Annotated[bool, RESULTS, Setting(
        switch, "", "Only the URLs that failed.")] = False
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
    def names(self) -> tuple[str, ...]:
        """The columns that the user named, with --columns or in a template."""
        return self.columns if self.template is None else parse_template(self.template).names


@dataclass(frozen=True)
class Export:
    """A request whose destination and format have been worked out."""

    request: ExportRequest
    destination: Destination
    format: Format
    is_fallback_format: bool = False  # neither a flag nor the file's name chose the format

    @property
    def can_follow(self) -> bool:
        """Whether it can be written while results arrive. Pages, links and changes are read only at the end."""
        return self.format.takes != "pages" and self.request.subject == "results" and self.request.save_to is None

    def as_partial(self) -> "Export":
        """Returns the export for a bad run, which goes to FILE.partial so that the last good file stays."""
        return replace(self, destination=self.destination.as_partial())


def parse_request(table: object, prefix: str = "") -> ExportRequest:
    """Builds a request from a TOML table. A key is a flag's name with _ for -, and `to` stands for -o.

    `prefix` goes before a key in error messages.
    """
    return ExportRequest(**check_settings(ExportRequest, table, "output key", prefix))


def plan_export(request: ExportRequest, *, stdout_is_terminal: bool = False) -> Export:
    """Chooses the destination and the format, and raises BadInput for settings that cannot go together.

    It writes nothing. `check_against_task` and `check_destination` make the remaining checks.
    """
    for one, other in _EXCLUSIONS:
        if getattr(request, one) and getattr(request, other):
            flags = declarations(ExportRequest)
            raise BadInput(f"{flags[one].flag} and {flags[other].flag} exclude each other.")
    if request.save_field is not None and request.save_to is None:
        raise BadInput("--save-field needs --save-to with the folder for its files")
    destination = parse_destination(request.to, stdout_is_terminal=stdout_is_terminal)
    chosen = _chosen_format(request, destination)
    format = chosen or FORMATS["table" if destination.is_terminal else "jsonl"]
    _check_format(format, request, destination)
    return Export(request, destination, format, is_fallback_format=chosen is None)


def _chosen_format(request: ExportRequest, destination: Destination) -> Format | None:
    """Returns the format that a flag names, or else the one that the file's extension names."""
    if request.template is not None:
        if request.format is not None or request.columns:
            raise BadInput("--template gives each line its whole form; leave out --format and --columns")
        parse_template(request.template)
        return TEMPLATE
    if (name := request.format) is not None:
        if name not in FORMATS:
            raise BadInput(f"unknown format {name}; the formats are {', '.join(FORMATS)}.{suggestion(name, FORMATS)}")
        return FORMATS[name]
    extension = PurePath(destination.address.lower().removesuffix(".gz")).suffix
    if extension in _UNSUPPORTED_EXTENSIONS:
        raise BadInput(f"cannot write a {extension} file; name a .csv, .xlsx, .jsonl or .json one, or give --format")
    return BY_EXTENSION.get(extension)


def _check_format(format: Format, request: ExportRequest, destination: Destination) -> None:
    if format.takes == "pages" and request.subject != "results":
        raise BadInput(f"a WARC holds whole responses, and no {request.subject}; choose another format")
    if format.takes == "pages" and request.columns:
        raise BadInput("a WARC holds whole responses, so it has no --columns")
    if format.is_binary and destination.is_terminal:
        raise BadInput(f"{format.name} is not for a terminal; write it to a file with -o results{format.extensions[0]}")
    if format.needs and find_spec(format.needs[0]) is None:
        package, extra = format.needs
        raise BadInput(f"{format.name} needs {package}: install the extra scraperd[{extra}], or choose another format")


def check_destination(export: Export) -> None:
    """Raises BadInput if the destination or the folder of --save-to cannot be written."""
    export.destination.check()
    if export.request.save_to is not None:
        check_folder(export.request.save_to)


def implied_options(request: ExportRequest, options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the task options that `run` adds to the user's, so that the task stores what this export needs."""
    needed = {
        "keep_pages": request.saves_pages and not options.get("download"),
        "keep_links": request.link_report,
    }
    return {key: True for key, is_needed in needed.items() if is_needed}


def check_against_task(export: Export, options: Mapping[str, Any], input_columns: Sequence[str] | None) -> None:
    """Raises BadInput if a task with these options cannot fill the export.

    `input_columns` is None until the task's list has been read, and any name of a list's column passes until then.
    """
    request = export.request
    keeps_pages = any(map(options.get, ("keep_pages", "offline", "download")))
    if (export.format.takes == "pages" or request.saves_pages) and not keeps_pages:
        asked = "--save-to" if request.saves_pages else "a WARC"
        raise BadInput(f"{asked} needs the pages themselves, which only a task with --keep-pages or --download stores")
    fields = declared_fields(options)
    if (field := request.save_field) is not None and field not in fields and not keeps_items_whole(options):
        raise BadInput(f"--save-field names {field}, and there is no such field.{suggestion(field, fields)}")
    if request.link_report:
        if not options.get("keep_links"):
            raise BadInput("--link-report needs each page's links, which only a task with --keep-links stores")
        if unknown := [name for name in request.names if name not in LINK_COLUMNS]:
            raise no_such_column("the links have", unknown[0], LINK_COLUMNS)
        return
    if request.changes and not options.get("since"):
        raise BadInput("only a task with --since has changes. Give --name prices --since prices on every run")
    columns = (
        ChangeColumns(options, input_columns)
        if request.changes
        else ResultColumns(options, input_columns, with_file=request.save_to is not None)
    )
    columns.check(request.names)
    check_width(export.format, request.names or columns.all_names)


def check_width(format: Format, names: Sequence[str]) -> None:
    if format.max_columns is not None and len(names) > format.max_columns:
        raise BadInput(
            f"{format.name} holds {format.max_columns:,} columns, and there are {len(names):,}; "
            "use --columns, or write CSV"
        )
