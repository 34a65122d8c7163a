"""Turns an export request into a plan, and refuses a mistake in it before any work starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import msgspec

from scraperctl.exports.columns import (
    AvailableColumns,
    ChangeColumns,
    LinkColumns,
    ResultColumns,
    choose_columns,
    upsert_key,
)
from scraperctl.exports.destination import Destination, parse_destination
from scraperctl.exports.files import check_folder
from scraperctl.exports.formats import BY_EXTENSION, FORMATS, POSTGRESQL, TEMPLATE, Format
from scraperctl.exports.request import ExportRequest
from scraperctl.exports.template import parse_template
from scraperd.model.errors import BadInput, suggestion
from scraperd.model.settings import declarations
from scraperd.protocol.views import declared_fields, is_set_anywhere, keeps_items_whole

# A file with such a name and other content would only fail later, in another program.
_UNSUPPORTED_EXTENSIONS = {".xls", ".ods", ".xml", ".html", ".zip", ".bz2", ".xz", ".zst"}
_EXCLUSIONS = (("ok", "failed"), ("changes", "ok"), ("changes", "failed"), ("changes", "link_report"))


class WriteMark(NamedTuple):
    """What an export leaves in a database within its transaction, so that a later client can tell that it committed."""

    output: str  # a database keeps only the newest mark of each output; both values are made of letters and digits
    token: str


@dataclass(frozen=True)
class Export:
    """A request whose destination and format have been worked out."""

    request: ExportRequest
    destination: Destination
    format: Format
    is_fallback_format: bool = False  # neither a flag nor the file's name chose the format
    keeps_earlier: bool = False  # a database's table keeps its old rows, and a job keeps a copy of an old file
    mark: WriteMark | None = None
    skips_delivered: bool = False  # it leaves out the changes that were delivered before a retry

    @property
    def can_follow(self) -> bool:
        """Whether the export is written while results arrive.

        Pages, links and changes are read only at the end. A file or a database shows nothing before the end anyway, and
        by waiting it gets the columns that only later items have.
        """
        is_streamed = not (self.destination.keeps_content or self.format.is_binary)
        return is_streamed and self.request.subject == "results" and self.request.save_to is None

    @property
    def writes_in_place(self) -> bool:
        """Whether the export changes one table of a database, and does not replace a whole file."""
        return self.format.is_database and self.destination.keeps_content and not self.destination.is_compressed

    @property
    def replaces_rows(self) -> bool:
        return self.request.upsert is None and not self.keeps_earlier

    @property
    def table_name(self) -> str:
        return self.request.db_table or "results"

    @property
    def destination_name(self) -> str:
        """The destination as messages show it, with the table if it is a database."""
        if not self.writes_in_place:
            return self.destination.name
        is_partial_table = self.destination.kind == "postgresql" and self.destination.is_partial
        return f"the table {self.table_name}{'.partial' * is_partial_table} of {self.destination.name}"

    def as_partial(self) -> "Export":
        """Returns the export for a bad run, which goes to FILE.partial or TABLE.partial so that the good rows stay.

        It has every row as it was found, so it neither merges rows by a key nor converts their values.
        """
        if not self.destination.keeps_content:
            return self
        request = msgspec.structs.replace(self.request, upsert=None, types={})
        destination = replace(self.destination, is_partial=True)
        return replace(self, request=request, destination=destination, keeps_earlier=False)


def plan_export(request: ExportRequest, *, stdout_is_terminal: bool = False, folder: Path = Path()) -> Export:
    """Chooses the destination and the format, and raises BadInput for settings that cannot go together.

    It writes nothing. `check_against_task` and `check_destination` make the remaining checks.
    """
    for one, other in _EXCLUSIONS:
        if getattr(request, one) and getattr(request, other):
            flags = declarations(ExportRequest)
            raise BadInput(f"{flags[one].flag} and {flags[other].flag} exclude each other.")
    if request.save_field is not None and request.save_to is None:
        raise BadInput("--save-field needs --save-to with the folder for its files")
    destination = parse_destination(request.to, stdout_is_terminal=stdout_is_terminal, folder=folder)
    chosen = _chosen_format(request, destination)
    format = chosen or FORMATS["table" if destination.is_terminal else "jsonl"]
    _check_format(format, request, destination)
    export = Export(request, destination, format, is_fallback_format=chosen is None)
    if request.db_table is not None and not format.is_database:
        raise BadInput("--db-table needs a database: -o postgresql://HOST/DATABASE, or -o FILE.sqlite")
    if request.upsert is not None and not export.writes_in_place:
        raise BadInput("--upsert needs a database to update: -o postgresql://HOST/DATABASE, or -o FILE.sqlite")
    return export


def _chosen_format(request: ExportRequest, destination: Destination) -> Format | None:
    """Returns the format that a flag names, or else the one that the file's extension names."""
    if destination.kind == "postgresql":
        if request.format is not None or request.template is not None:
            raise BadInput("a PostgreSQL table has no format; leave out --format and --template")
        return POSTGRESQL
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
    if format.takes == "pages" and (request.columns or request.types):
        raise BadInput("a WARC holds whole responses, so it has no --columns and no --type")
    if format.is_binary and destination.is_terminal:
        raise BadInput(f"{format.name} is not for a terminal; write it to a file with -o results{format.extensions[0]}")
    if format.needs and find_spec(format.needs[0]) is None:
        package, extra = format.needs
        raise BadInput(f"{format.name} needs {package}: install the extra scraperd[{extra}], or write a .csv file")


def check_destination(export: Export) -> None:
    """Raises BadInput if the destination or the folder of --save-to cannot be written."""
    export.destination.check()
    if export.writes_in_place:
        export.format.load("check")(export)
    if export.request.save_to is not None:
        check_folder(export.request.save_to)


def implied_options(request: ExportRequest, options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the task options that `run` adds to the user's, so that the task stores what this export needs."""
    needed = {
        "keep_pages": request.saves_pages and not is_set_anywhere(options, "download"),
        "keep_links": request.link_report,
    }
    return {key: True for key, is_needed in needed.items() if is_needed}


def check_against_task(export: Export, options: Mapping[str, Any], input_columns: Sequence[str] | None) -> None:
    """Raises BadInput if a task with these options cannot fill the export.

    `input_columns` is None until the task's list has been read, and any name of a list's column passes until then.
    """
    request = export.request
    keeps_pages = is_set_anywhere(options, "keep_pages", "offline", "download", "screenshot", "pdf")
    if (export.format.takes == "pages" or request.saves_pages) and not keeps_pages:
        asked = "--save-to" if request.saves_pages else "a WARC"
        raise BadInput(f"{asked} needs the pages themselves, which only a task with --keep-pages or --download stores")
    fields = declared_fields(options)
    if (field := request.save_field) is not None and field not in fields and not keeps_items_whole(options):
        raise BadInput(f"--save-field names {field}, and there is no such field.{suggestion(field, fields)}")
    if request.link_report and not is_set_anywhere(options, "keep_links"):
        raise BadInput("--link-report needs each page's links, which only a task with --keep-links stores")
    if request.changes and not options.get("since"):
        raise BadInput("only a task with --since has changes. Give --name prices --since prices on every run")
    available: AvailableColumns = LinkColumns()
    if not request.link_report:
        kind = ChangeColumns if request.changes else ResultColumns
        available = kind(request, options, input_columns, more_keys=True)
    columns = choose_columns(available, request)
    upsert_key(available, request, columns)
    check_width(export.format, len(columns))


def check_width(format: Format, width: int) -> None:
    if format.max_columns is not None and width > format.max_columns:
        raise BadInput(
            f"{format.name} holds {format.max_columns:,} columns, and there are {width:,}; use --columns, or write CSV"
        )
