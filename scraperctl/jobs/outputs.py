"""A job's outputs: reading their tables, and planning the exports that they stand for in one run."""

import datetime
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from scraperctl.exports.destination import parse_destination
from scraperctl.exports.files import check_folder, write_errors_explained
from scraperctl.exports.plan import Export, check_destination, plan_export
from scraperctl.exports.request import ExportRequest, parse_request
from scraperd.model.errors import BadInput, suggestion
from scraperd.model.options import Options
from scraperd.model.settings import declarations
from scraperd.model.urls import digest

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


class Placeholders(NamedTuple):
    """What {name}, {date} and {id} stand for in the paths of one run's outputs."""

    name: str
    date: datetime.date
    id: int = 0  # it is 0 until the task exists

    def fill(self, text: str) -> str:
        """Replaces the placeholders. The job's name stays one part of a path, whatever characters it has."""
        values = self._asdict() | {"name": re.sub(r"^\.|/", "_", self.name)}

        def value_of(found: re.Match[str]) -> str:
            if found[1] not in values:
                hint = suggestion(found[1], values)
                raise BadInput(f"{found[0]} stands for nothing.{hint} A path may hold {{name}}, {{date}} and {{id}}.")
            return str(values[found[1]])

        return _PLACEHOLDER.sub(value_of, text)


class Output(NamedTuple):
    """One export of a run, as it was asked for."""

    request: ExportRequest
    # The rest is for an [[output]] of a job file. A path on the command line is used as it is.
    folder: Path | None = None  # where its relative paths start
    label: str = ""  # such as "output 2", for messages
    written_under: Path | None = None  # where its files go instead, if `folder` cannot be written

    def may_repeat(self, *, is_taken_over: bool) -> bool:
        """Returns whether the path or the table is meant to differ from run to run, but may have been written before.

        All runs of one day have the same date, and a run that is taken over during a retry keeps its id.
        """
        place = f"{self.request.to} {self.request.db_table}"
        return self.folder is not None and (is_taken_over if "{id}" in place else "{date}" in place)

    def identity(self, job_name: str, export: Export) -> str:
        """Returns a hash that names this output's export in every run of the job, whatever the date and the id are."""
        destination, request = export.destination, self.request
        if not destination.keeps_content:  # several outputs may share one stream
            return str(digest(job_name, ascii(request)))
        place = destination.name if destination.kind == "postgresql" else request.to
        is_beside = not request.changes  # the export is that of --changes-beside
        return str(digest(job_name, ascii(place), request.db_table, is_beside))

    def plan(self, placeholders: Placeholders) -> Export:
        """Returns the export for one run. Raises BadInput for settings that cannot go together."""
        request = self.request
        with self.errors_named():
            if self.folder is not None:
                base = self.written_under or self.folder
                if (
                    request.to
                    and parse_destination(request.to, stdout_is_terminal=False, folder=self.folder).kind == "file"
                ):
                    request = replace(request, to=_resolved(base, placeholders.fill(request.to)))
                if request.save_to:
                    request = replace(request, save_to=_resolved(base, placeholders.fill(request.save_to)))
                if request.db_table:
                    request = replace(request, db_table=placeholders.fill(request.db_table))
            return plan_export(request, stdout_is_terminal=sys.stdout.isatty(), folder=self.folder or Path())

    def check_writable(self, export: Export) -> None:
        """Raises BadInput if the export could not be written. It makes no folder yet, since the run may not start."""
        with self.errors_named():
            if (folder := self._folder_to_make(export)) is None:
                check_destination(export)
            else:
                check_folder(str(folder))

    def make_folder(self, export: Export) -> None:
        if (folder := self._folder_to_make(export)) is not None:
            with write_errors_explained(export.destination.path):
                folder.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def errors_named(self) -> Iterator[None]:
        """Puts the output's label before the message of a BadInput in the block."""
        try:
            yield
        except BadInput as error:
            raise BadInput(f"{self.label}: {error}") if self.label else error from None

    def _folder_to_make(self, export: Export) -> Path | None:
        folder = Path(export.destination.path).parent
        return folder if self.folder is not None and export.destination.kind == "file" and not folder.exists() else None


def _resolved(folder: Path, path: str) -> str:
    return str(folder / Path(path).expanduser()) + "/" * path.endswith("/")  # so a folder is not taken for a file


def parse_outputs(tables: Sequence[Mapping[str, Any]], folder: Path) -> tuple[Output, ...]:
    """Builds the outputs from a job's [[output]] tables. They have the data columns only, unless they say otherwise."""
    outputs = []
    for number, table in enumerate(tables, 1):
        output = Output(ExportRequest(), folder, f"output {number}")
        with output.errors_named():
            if misplaced := [key for key in table if key in (*declarations(Options), "urls", "list", "max_wait")]:
                raise BadInput(
                    f"{misplaced[0]} is no key of an output. In TOML, a key belongs to the last [[table]] above it, so "
                    "move it to the top of the file."
                )
            outputs.append(output._replace(request=parse_request({"data_only": True, **table})))
    return tuple(outputs)


def overridden(outputs: Sequence[Output], flags: ExportRequest, *, data_only: bool) -> tuple[Output, ...]:
    """Returns a job's outputs with the export flags of a command line applied.

    Flags that say what to write or where describe one output, which takes the place of the job's. It has the data
    columns only if `data_only` is set. The other flags, such as --columns, change each output of results.
    """
    if not outputs or flags.to or flags.format or flags.template or flags.subject != "results":
        return (Output(replace(flags, data_only=flags.data_only or data_only)),)
    given = {key: value for key, value in asdict(flags).items() if value}
    if flags.save_to:
        given["save_to"] = str(Path(flags.save_to).absolute())
    return tuple(
        output._replace(request=replace(output.request, **given)) if output.request.subject == "results" else output
        for output in outputs
    )


def check_distinct(exports: Sequence[Export], inputs: Sequence[str | Path]) -> None:
    """Raises BadInput if two exports would replace each other, or if one would replace one of the job's own files."""
    own_files = {os.path.realpath(path) for path in inputs}
    places: set[tuple[str, str]] = set()
    for export in exports:
        destination = export.destination
        address = os.path.realpath(destination.address) if destination.kind == "file" else destination.address
        if address in own_files:
            raise BadInput(f"an output would replace {destination.name}, which the job reads.")
        place = address, export.table_name if export.writes_in_place else ""
        if destination.keeps_content and place in places:
            raise BadInput(f"two outputs go to {export.destination_name}, so one would replace the other.")
        places.add(place)


def changes_beside(export: Export) -> Export:
    """Returns the export for --changes-beside, given that of the results, which must go to a file or a database.

    It has all the columns of the changes. It uses the results' format, or JSON Lines if that cannot hold changes.
    """
    request, destination = export.request, export.destination
    changes = partial(ExportRequest, raw=request.raw, data_only=request.data_only, changes=True)
    if destination.kind == "postgresql":
        return plan_export(changes(to=request.to, db_table=f"{export.table_name}_changes"))
    compression_suffix = destination.path[-3:] if destination.is_compressed else ""
    path = Path(destination.path.removesuffix(compression_suffix))
    holds_changes = export.format.takes != "pages" and request.template is None
    format, extension = (request.format, path.suffix) if holds_changes else ("jsonl", ".jsonl")
    to = str(path.with_name(f"{path.stem}.changes{extension}{compression_suffix}"))
    return plan_export(changes(to=to, format=format, db_table=request.db_table))
