"""Runs a job: starts its task, and writes its outputs when that has ended. `run` and the Python client share this."""

import datetime
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from scraperctl.client import Client, Row
from scraperctl.client.upload import ListReader
from scraperctl.display.terminal import warn
from scraperctl.exports.plan import Export, check_against_task
from scraperctl.exports.request import ExportRequest
from scraperctl.exports.write import remove_stale_partial, write_export
from scraperctl.jobs.file import Job, check_list_exists, errors_naming
from scraperctl.jobs.outputs import Output, Placeholders, changes_beside, check_distinct
from scraperctl.lists import default_name
from scraperd.model.errors import BadInput
from scraperd.model.text import printable, without_password
from scraperd.model.urls import parse_listed
from scraperd.protocol.views import Intake, TaskView


class Run:
    """One run of a job. Creating it plans the exports, and raises BadInput for a mistake in them or a missing list."""

    def __init__(self, job: Job) -> None:
        self.job, self.options = job, job.task_options()
        self.input_columns: list[str] | None = None  # the list's other columns, once the list has been read
        self._outputs = job.outputs or (Output(ExportRequest(data_only=not job.has_default_list)),)
        self._placeholders = Placeholders(self.options.get("name", ""), datetime.date.today())
        with errors_naming(job.path):
            check_list_exists(job)
            self.exports = [output.plan(self._placeholders) for output in self._outputs]
            if job.path:
                check_distinct(self.exports, [job.path, *job.sources])

    def check_writable(self) -> None:
        """Raises BadInput if an output could not be written, so that this is known before any work is done."""
        with errors_naming(self.job.path):
            for output, export in zip(self._outputs, self.exports, strict=True):
                output.check_writable(export)

    def start(self, client: Client, read_list: ListReader) -> Intake:
        """Adds the job's task. A task whose results could not be exported as the job asks is refused."""
        job = self.job
        add = partial(client.add, default_name=default_name(job.sources) if job.sources else None, now=job.now)
        with errors_naming(job.path):
            intake = add(lambda options: self.checked_rows(options, read_list(options)), self.options)
            task = intake["task"]
            try:  # a task with --from has no list, so this is its first check
                self._check_exports(task["options"], task["input_columns"])
            except BadInput:
                client.delete(task["id"], force=True)
                raise
        self.exports = [output.plan(self._placeholders._replace(id=task["id"])) for output in self._outputs]
        if job.writes_changes_beside and task["options"].get("since"):
            if self.exports[0].destination.keeps_content:
                self.exports.append(changes_beside(self.exports[0]))
            else:
                warn("the results go to no file, so no changes are written beside them.")
        return intake

    def checked_rows(self, options: Mapping[str, Any], listed: Iterable[Row]) -> Iterator[Row]:
        """Yields the job's own URLs and then the rows of its list, and checks the outputs' columns against the task.

        They are checked before the first row, and again after the last, when the list's columns are known. An error
        then still cancels the upload, so no request is made.
        """
        self._check_exports(options, None)
        is_keywords = bool(options.get("url_template"))
        for url in self.job.urls:
            if not is_keywords and not parse_listed(url.strip()):
                raise BadInput(
                    printable(f"urls: {without_password(url)[:200]} is no http or https URL. ")
                    + "A file of URLs goes in `list`, and ids or keywords need `url_template`."
                )
            yield url
        columns: dict[str, Any] = {}
        for row in listed:
            if not isinstance(row, str):
                columns |= row[1]
            yield row
        if not options.get("from") and (columns or "-" not in self.job.sources):
            is_posted = is_keywords and (options.get("form") or options.get("json_body"))
            self.input_columns = [*columns, *(["value"] if is_posted else [])]  # the daemon adds that column
            self._check_exports(options, self.input_columns)

    def write(self, client: Client, task: TaskView, *, is_last_chance: bool = False) -> None:
        """Writes the outputs of a good run, and removes what an earlier bad run left beside them.

        `is_last_chance` says that the results end with this process. If an output then refuses them, as for a value
        that does not fit its column, they are set aside as for a bad run.
        """
        self._make_folders()
        for at, export in enumerate(self.exports):
            try:
                write_export(client, task, export, patient=True)
            except BadInput as refusal:
                if is_last_chance and export.destination.keeps_content:
                    refusal.add_note(self._set_aside(client, task, self.exports[at:], patient=False))
                raise
            remove_stale_partial(export)

    def write_partial(self, client: Client, task: TaskView, *, patient: bool) -> str:
        """Writes the rows of a bad or unfinished run beside the last good ones. Returns a sentence that says where."""
        return self._set_aside(client, task, self.exports, patient=patient)

    def _set_aside(self, client: Client, task: TaskView, exports: Sequence[Export], *, patient: bool) -> str:
        main = exports[0]
        try:
            self._make_folders()
            for export in exports:
                write_export(client, task, export.as_partial(), patient=patient)
        except BadInput as error:
            return f"The {main.request.subject} could not be set aside: {error}"
        if not main.destination.keeps_content:
            return ""
        is_new_file = main.destination.kind == "file" and not os.path.lexists(main.destination.path)
        consequence = f"{main.destination_name} {'was not written' if is_new_file else 'is as it was'}"
        return f"The {main.request.subject} are in {main.as_partial().destination_name}, and {consequence}."

    def _make_folders(self) -> None:
        for output, export in zip(self._outputs, self.exports, strict=False):
            output.make_folder(export)

    def _check_exports(self, options: Mapping[str, Any], input_columns: Sequence[str] | None) -> None:
        for output, export in zip(self._outputs, self.exports, strict=True):
            with output.errors_named():
                check_against_task(export, options, input_columns)
