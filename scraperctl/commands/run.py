"""The `run` command, which adds a task, waits for it and writes its results."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from scraperctl.client import Client
from scraperctl.commands.add import (
    check_key_has_since,
    check_new_list,
    default_task_name,
    encoding_option,
    now_option,
    report_intake,
    send_list,
    sources_argument,
)
from scraperctl.commands.common import command, get_client, if_interrupted
from scraperctl.commands.exit_codes import (
    MaxFailed,
    deletion_as_abandonment,
    exit_error,
    print_result_warnings,
    report_outcome,
    still_running_note,
    wait_flags,
)
from scraperctl.commands.export_flags import export_flags, export_from_flags, follow_option
from scraperctl.commands.task_flags import options_from_flags, task_flags
from scraperctl.commands.wait import WaitReporter, poll_task, wait_with_progress
from scraperctl.display.terminal import warn
from scraperctl.exports.plan import Export, check_against_task, implied_options, plan_export
from scraperctl.exports.request import ANY_EXPORT, RESULTS, RUN, ExportRequest
from scraperctl.exports.write import follow_export, remove_stale_partial, write_export
from scraperctl.private import existing_or_private_daemon
from scraperd.model.errors import BadInput, ScraperdError
from scraperd.protocol.views import TaskView


@command(
    "run",
    "scraperctl run urls.txt",
    "scraperctl run https://example.com/ --depth 2 --max-pages 100 -o site.csv",
    "scraperctl run urls.txt --name prices --since prices --changes -o changes.xlsx",
)
@sources_argument(required=False)
@encoding_option
@now_option
@export_flags(ANY_EXPORT, RESULTS, RUN)
@follow_option
@click.option(
    "--changes-beside",
    is_flag=True,
    help="If the task has --since, also write its changes beside the results: for -o shop.csv, to shop.changes.csv.",
)
@wait_flags
@task_flags
def run(
    sources: tuple[str, ...],
    encoding: str | None,
    now: bool,
    follow: bool,
    changes_beside: bool,
    max_wait: float | None,
    max_failed: MaxFailed,
    **flags: Any,
) -> None:
    """Do add, wait and results in one.

    Where no daemon is named or found, it uses a private one and leaves nothing behind. It exits as wait does. Unless
    that is with 0, -o FILE is left as it was and the results go to FILE.partial. --link-report implies
    --keep-links, and --save-to implies --keep-pages unless there is --download or --save-field.
    """
    options, export = options_from_flags(flags), export_from_flags(flags)
    if changes_beside and (flags["to"] is None or flags["changes"]):
        raise click.UsageError("--changes-beside needs -o FILE for the results, and no --changes.")
    options |= implied_options(export.request, options)
    check_new_list(sources, options)
    with existing_or_private_daemon(get_client()) as (client, private):
        task = _add_task(client, sources, encoding, options, export, now)
        exports = [export, *_changes_export(export)] if changes_beside and task["options"].get("since") else [export]
        consequence = "The task ends with its private daemon." if private else still_running_note(task)
        with if_interrupted(consequence), deletion_as_abandonment(task):
            if follow and export.destination.kind == "stdout":  # with -o, the choice of FILE or FILE.partial must wait
                WaitReporter(client).report(task)
                task = follow_export(client, task, export, max_wait)
                report_outcome(task, max_failed, private=private)
            else:
                _wait_and_write(client, task, exports, max_wait, max_failed, private)


def _add_task(
    client: Client, sources: Sequence[str], encoding: str | None, options: Mapping[str, Any], export: Export, now: bool
) -> TaskView:
    """Adds the task and returns it, unless its results could not be exported as requested.

    The export is checked before the upload, and again once the list's columns are known. If the second check fails, the
    new task is deleted.
    """
    request = partial(client.add, options=options, default_name=default_task_name(sources), now=now)

    def check(ready: dict[str, Any]) -> None:
        check_key_has_since(ready)
        check_against_task(export, ready, None)

    intake = send_list(sources, request, encoding=encoding, check=check)
    task = intake["task"]
    try:
        check_against_task(export, task["options"], task["input_columns"])
    except BadInput:
        client.delete(task["id"], force=True)
        raise
    report_intake(intake)
    return task


def _wait_and_write(
    client: Client, task: TaskView, exports: list[Export], max_wait: float | None, max_failed: MaxFailed, private: bool
) -> None:
    """Waits for the task to end, and then writes its exports.

    After a bad or interrupted run they go to FILE.partial, so that the last good output is not overwritten. A good run
    removes that file again.
    """
    keeps_content = exports[0].destination.keeps_content
    try:
        task = wait_with_progress(client, poll_task(client, task["id"], max_wait))
    except (KeyboardInterrupt, SystemExit) as interrupt:  # Ctrl-C, SIGTERM or SIGHUP
        if private or keeps_content:  # otherwise the results stay in the daemon, and are not dumped on the screen
            with contextlib.suppress(ScraperdError, OSError):
                interrupt.add_note(_write_partial(client, client.show(task["id"]), exports, patient=False))
        raise
    if error := exit_error(task, max_failed, private=private):
        error.add_note(_write_partial(client, task, exports, patient=True))
        print_result_warnings(task)
        raise error
    for at, export in enumerate(exports):
        try:
            write_export(client, task, export, patient=True)
        except BadInput as refusal:  # as for a value that does not fit its column
            if private and keeps_content:  # the results would end with the private daemon
                refusal.add_note(_write_partial(client, task, exports[at:], patient=False))
            raise
        remove_stale_partial(export)
    report_outcome(task, max_failed)


def _write_partial(client: Client, task: TaskView, exports: list[Export], *, patient: bool) -> str:
    """Writes the exports beside the last good ones. Returns a sentence that says where the rows are, or why not."""
    main = exports[0]
    try:
        for export in exports:
            write_export(client, task, export.as_partial(), patient=patient)
    except BadInput as error:
        return f"The {main.request.subject} could not be set aside: {error}"
    if not main.destination.keeps_content:
        return ""
    is_new_file = main.destination.kind == "file" and not os.path.lexists(main.destination.path)
    consequence = f"{main.destination_name} {'was not written' if is_new_file else 'is as it was'}"
    return f"The {main.request.subject} are in {main.as_partial().destination_name}, and {consequence}."


def _changes_export(export: Export) -> list[Export]:
    """Returns the extra export for --changes-beside as a list of one, or an empty list if the results go to a stream.

    It has all the columns of the changes. It uses the results' format, or JSON Lines if that cannot hold changes.
    """
    request, destination = export.request, export.destination
    if not destination.keeps_content:
        warn("the results go to no file, so no changes are written beside them.")
        return []
    changes = partial(ExportRequest, raw=request.raw, data_only=request.data_only, changes=True)
    if destination.kind == "postgresql":
        return [plan_export(changes(to=request.to, db_table=f"{export.table_name}_changes"))]
    compression_suffix = destination.path[-3:] if destination.is_compressed else ""
    path = Path(destination.path.removesuffix(compression_suffix))
    holds_changes = export.format.takes != "pages" and request.template is None
    format, extension = (request.format, path.suffix) if holds_changes else ("jsonl", ".jsonl")
    to = str(path.with_name(f"{path.stem}.changes{extension}{compression_suffix}"))
    return [plan_export(changes(to=to, format=format, db_table=request.db_table))]
