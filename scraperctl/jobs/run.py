"""Runs a job: starts its task, and writes its outputs when that has ended. `run` and the Python client share this."""

import datetime
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Self

from scraperctl.client import Client, Row
from scraperctl.client.hold import NameHold
from scraperctl.client.upload import ListReader
from scraperctl.display.terminal import warn
from scraperctl.exports.files import keep_copy
from scraperctl.exports.plan import Export, check_against_task
from scraperctl.exports.request import ExportRequest
from scraperctl.exports.write import remove_stale_partial, write_export
from scraperctl.jobs.delivery import Delivery
from scraperctl.jobs.file import Job, check_list_exists, errors_naming, load_job
from scraperctl.jobs.outputs import Output, Placeholders, changes_beside, check_distinct
from scraperctl.lists import default_name, read_for_task
from scraperctl.private import existing_or_private_daemon
from scraperd.model.errors import BadInput
from scraperd.model.secrets import hide_in_message
from scraperd.model.text import printable, without_password
from scraperd.model.urls import parse_listed
from scraperd.protocol.views import Intake, TaskView


class Run:
    """One run of a job. Creating it plans the exports, and raises BadInput for a mistake in them or a missing list.

    Use it in a `with` block, since it holds the job's name in the daemon from `start` on.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.options = job, job.task_options()
        self.input_columns: list[str] | None = None  # the list's other columns, once the list has been read
        self._outputs = job.outputs or (Output(ExportRequest(data_only=not job.has_default_list)),)
        self._hold: NameHold | None = None
        self._is_taken_over = False
        self._placeholders = Placeholders(self.options.get("name", ""), datetime.date.today())
        with errors_naming(job.path):
            check_list_exists(job)
            self.exports = [output.plan(self._placeholders) for output in self._outputs]
            if job.path:
                check_distinct(self.exports, [job.path, *job.sources])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._hold:
            self._hold.release()

    def check_writable(self) -> None:
        """Raises BadInput if an output could not be written, so that this is known before any work is done."""
        with errors_naming(self.job.path):
            for output, export in zip(self._outputs, self.exports, strict=True):
                output.check_writable(export)

    def start(self, client: Client, read_list: ListReader) -> Intake:
        """Adds the job's task, or takes over its last run. Refuses a task that the outputs do not fit."""
        job = self.job
        self._hold = client.hold(name) if (name := self.options.get("name")) else None
        add = partial(
            client.add,
            default_name=default_name(job.sources) if job.sources else None,
            now=job.now,
            recover=self._hold is not None,
            owes_changes=job.owes_changes or job.writes_changes_beside or self._writes_changes,
        )
        with errors_naming(job.path):
            intake = add(lambda options: self.checked_rows(options, read_list(options)), self.options)
            task, self._is_taken_over = intake["task"], bool(intake.get("taken_over"))
            try:  # a task with --from has no list, so this is its first check
                self._check_exports(task["options"], task["input_columns"])
            except BadInput:
                if not self._is_taken_over:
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
                shown = without_password(hide_in_message(self.options.get("secrets", {}), url))
                raise BadInput(
                    printable(f"urls: {shown[:200]} is no http or https URL. ")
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

        An output of changes also gets those of earlier runs that did not reach it.

        `is_last_chance` says that the results end with this process. If an output then refuses them, as for a value
        that does not fit its column, they are set aside as for a bad run.
        """
        if self._hold:
            self._hold.check()
        self._make_folders()
        # The export for --changes-beside has no output of its own, and takes its place from the first one.
        planned = list(zip([*self._outputs, self._outputs[0]], self.exports, strict=False))
        changes = {
            output.identity(self._placeholders.name, export): replace(
                export, keeps_earlier=output.may_repeat(is_taken_over=self._is_taken_over)
            )
            for output, export in planned
            if export.request.changes
        }
        others = [export for export in self.exports if not export.request.changes]
        unwritten = [*others, *changes.values()]

        def write_next(export: Export, earlier: Sequence[int] = ()) -> None:
            if export.keeps_earlier and export.destination.kind == "file" and not export.writes_in_place:
                keep_copy(export.destination.path, f"{export.destination.path}.before-{task['id']}")
            write_export(client, task, export, patient=True, earlier=earlier)
            del unwritten[0]

        delivers = self._delivers_changes and not is_last_chance
        try:
            for export in others if delivers else unwritten.copy():
                write_next(export)
            if delivers:
                Delivery(client, task["id"], changes).write(write_next)
        except BadInput as refusal:
            if is_last_chance and unwritten[0].destination.keeps_content:
                refusal.add_note(self._set_aside(client, task, unwritten, patient=False))
            raise
        for export in self.exports:
            remove_stale_partial(export)

    def write_partial(self, client: Client, task: TaskView, *, patient: bool) -> str:
        """Writes the rows of a bad or unfinished run beside the last good ones. Returns a sentence that says where.

        Changes that go to a file or a table stay undelivered, because `retry` or `accept` may yet make the run good.
        Those that go to a stream have reached their reader.
        """
        where = self._set_aside(client, task, self.exports, patient=patient)
        are_set_aside = any(export.request.changes and export.destination.keeps_content for export in self.exports)
        if task["verdict"] == "bad" and self._delivers_changes and not are_set_aside:
            client.patiently(lambda: client.delivered([task["id"]]))
        return where

    @property
    def _writes_changes(self) -> bool:
        return any(export.request.changes for export in self.exports)

    @property
    def _delivers_changes(self) -> bool:
        return self._hold is not None and self._writes_changes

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


def run_job(job: Job | str | os.PathLike[str], client: Client | None = None) -> TaskView:
    """Runs a job as `scraperctl run` does, and returns its task, whose `verdict` is "good" or "bad".

    The verdict is None if the task has stopped, or if the job's `max_wait` ran out. Only a good run replaces the
    outputs. With no `client`, it uses the default daemon, or else a private one.
    """
    job = job if isinstance(job, Job) else load_job(job)
    daemon = nullcontext((client, False)) if client else existing_or_private_daemon(Client(), one_engine=job.is_small())
    with Run(job) as run:
        run.check_writable()
        with daemon as (client, is_private):
            intake = run.start(client, partial(read_for_task, job.sources, encoding=job.encoding))
            task = client.wait(intake["task"]["id"], job.max_wait)
            if task["verdict"] == "good":
                run.write(client, task, is_last_chance=is_private)
            else:
                run.write_partial(client, task, patient=True)
            return task
