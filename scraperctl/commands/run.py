"""The `run` command, which adds a task, waits for it and writes its results."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from scraperctl.client import Client
from scraperctl.commands.add import (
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
from scraperctl.commands.exporting import Wanted, export_flags, wanted_by, write_arriving, write_stored
from scraperctl.commands.task_flags import options_from_flags, task_flags
from scraperctl.commands.wait import WaitReporter, poll_task, wait_with_progress
from scraperctl.display.terminal import warn
from scraperctl.exports import check_export
from scraperctl.exports.output import is_stream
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
@export_flags
@click.option("--changes", is_flag=True, help="Give what is new, changed or gone, in place of results. Needs --since.")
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
    changes_beside: bool,
    max_wait: float | None,
    max_failed: MaxFailed,
    **flags: Any,
) -> None:
    """Do add, wait and results in one.

    Where no daemon is named or found, it uses a private one and leaves nothing behind. It exits as wait does. Unless
    that is with 0, -o FILE is left as it was and the results go to FILE.partial. --link-report implies
    --keep-links, and --save-to implies --keep-pages unless there is --download.
    """
    options, wanted = options_from_flags(flags), wanted_by(flags)
    if changes_beside and (flags["output"] is None or flags["changes"]):
        raise click.UsageError("--changes-beside needs -o FILE for the results, and no --changes.")
    if wanted.folder is not None and not options.get("download"):
        options["keep_pages"] = True
    if wanted.export.subject == "links":
        options["keep_links"] = True
    check_new_list(sources, options)
    with existing_or_private_daemon(get_client()) as (client, private):
        task = _add_task(client, sources, encoding, options, wanted, now)
        exports = [wanted, *_changes_export(wanted)] if changes_beside and task["options"].get("since") else [wanted]
        consequence = "The task ends with its private daemon." if private else still_running_note(task)
        with if_interrupted(consequence), deletion_as_abandonment(task):
            if wanted.follow and wanted.path is None:  # with -o, the choice of FILE or FILE.partial must wait
                WaitReporter(client).report(task)
                task = write_arriving(client, task, wanted, max_wait)
                report_outcome(task, max_failed, private=private)
            else:
                _wait_and_write(client, task, exports, max_wait, max_failed, private)


def _add_task(
    client: Client, sources: Sequence[str], encoding: str | None, options: Mapping[str, Any], wanted: Wanted, now: bool
) -> TaskView:
    """Adds the task and returns it, unless its results could not be exported as requested.

    The export is checked before the upload, and again once the list's columns are known. If the second check fails, the
    new task is deleted.
    """
    request = partial(client.add, options=options, default_name=default_task_name(sources), now=now)
    intake = send_list(
        sources, request, encoding=encoding, check=lambda ready: check_export(wanted.export, ready, None)
    )
    task = intake["task"]
    try:
        check_export(wanted.export, task["options"], task["input_columns"])
    except BadInput:
        client.delete(task["id"], force=True)
        raise
    report_intake(intake)
    return task


def _wait_and_write(
    client: Client, task: TaskView, exports: list[Wanted], max_wait: float | None, max_failed: MaxFailed, private: bool
) -> None:
    """Waits for the task to end, and then writes its exports.

    After a bad or interrupted run they go to FILE.partial, so that the last good output is not overwritten.
    """
    wanted, partial_export = exports[0], _as_partial(exports[0])
    consequence = "is as it was" if wanted.path and os.path.lexists(wanted.path) else "was not written"
    where = (
        f"The {wanted.export.subject} are in {partial_export.path}, and {wanted.path} {consequence}."
        if partial_export != wanted
        else ""
    )
    try:
        task = wait_with_progress(client, poll_task(client, task["id"], max_wait))
    except (KeyboardInterrupt, SystemExit) as interrupt:  # Ctrl-C, SIGTERM or SIGHUP
        if private or where:  # otherwise the results stay in the daemon, and are not dumped on the screen
            with contextlib.suppress(ScraperdError, OSError):
                for export in exports:
                    write_stored(client, client.show(task["id"]), _as_partial(export), patient=False)
                interrupt.add_note(where)
        raise
    if error := exit_error(task, max_failed, private=private):
        for export in exports:
            write_stored(client, task, _as_partial(export), patient=True)
        print_result_warnings(task)
        error.add_note(where)
        raise error
    for export in exports:
        write_stored(client, task, export, patient=True)
    report_outcome(task, max_failed)


def _as_partial(wanted: Wanted) -> Wanted:
    """Returns the same export redirected to FILE.partial. An export to stdout or another stream is unchanged."""
    return wanted if wanted.path is None or is_stream(wanted.path) else wanted._replace(path=f"{wanted.path}.partial")


def _changes_export(wanted: Wanted) -> list[Wanted]:
    """Returns the extra export for --changes-beside as a list of one, or an empty list if the results go to no file.

    It has all the columns of the changes. It uses the results' format, or JSON Lines if that cannot hold changes.
    """
    if wanted.path is None or is_stream(wanted.path):
        warn("the results go to no file, so no changes are written beside them.")
        return []
    compression_suffix = wanted.path[-3:] if wanted.export.compressed else ""
    path, format = Path(wanted.path.removesuffix(compression_suffix)), wanted.export.format
    extension = path.suffix
    if format in ("warc", "template"):
        format, extension = "jsonl", ".jsonl"
    export = replace(wanted.export, format=format, columns=None, template=None, subject="changes", with_file=False)
    return [Wanted(export, None, False, str(path.with_name(f"{path.stem}.changes{extension}{compression_suffix}")))]
