"""The command that adds a task, waits for it and gives its results."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from scraperctl.client import Client
from scraperctl.commands.ending import MaxFailed, conclude, ending_flags, fault_of, goes_on, known, warn_of_doubts
from scraperctl.commands.exporting import Wanted, export_flags, wanted_by, write_arriving, write_stored
from scraperctl.commands.holdups import Holdups
from scraperctl.commands.intake import (
    check_new_list,
    encoding_option,
    name_for,
    now_option,
    send_list,
    sources_argument,
    tell_intake,
)
from scraperctl.commands.shared import command, connected, if_interrupted
from scraperctl.commands.task_flags import given_options, task_flags
from scraperctl.commands.waiting import await_end, watched
from scraperctl.display.terminal import warn
from scraperctl.exports import check_export
from scraperctl.exports.output import is_stream
from scraperctl.private import any_daemon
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
@ending_flags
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
    options, wanted = given_options(flags), wanted_by(flags)
    if changes_beside and (flags["output"] is None or flags["changes"]):
        raise click.UsageError("--changes-beside needs -o FILE for the results, and no --changes.")
    if wanted.folder is not None and not options.get("download"):
        options["keep_pages"] = True
    if wanted.export.subject == "links":
        options["keep_links"] = True
    check_new_list(sources, options)
    with any_daemon(connected()) as (client, private):
        task = _add(client, sources, encoding, options, wanted, now)
        exports = [wanted, *_beside(wanted)] if changes_beside and task["options"].get("since") else [wanted]
        fate = "The task ends with its private daemon." if private else goes_on(task)
        with if_interrupted(fate), known(task):
            if wanted.follow and wanted.path is None:  # which file to write is known only at the end
                Holdups(client).tell(task)
                task = write_arriving(client, task, wanted, max_wait)
                conclude(task, max_failed, private=private)
            else:
                _wait_and_write(client, task, exports, max_wait, max_failed, private)


def _add(
    client: Client, sources: Sequence[str], encoding: str | None, options: Mapping[str, Any], wanted: Wanted, now: bool
) -> TaskView:
    """Leaves no task whose results could not be written as asked."""
    request = partial(client.add, options=options, default_name=name_for(sources), now=now)
    intake = send_list(
        sources, request, encoding=encoding, check=lambda ready: check_export(wanted.export, ready, None)
    )
    task = intake["task"]
    try:
        check_export(wanted.export, task["options"], task["input_columns"])
    except BadInput:
        client.delete(task["id"], force=True)
        raise
    tell_intake(intake)
    return task


def _wait_and_write(
    client: Client, task: TaskView, exports: list[Wanted], max_wait: float | None, max_failed: MaxFailed, private: bool
) -> None:
    wanted, aside = exports[0], _aside(exports[0])
    fate = "is as it was" if wanted.path and os.path.lexists(wanted.path) else "was not written"
    where = f"The {wanted.export.subject} are in {aside.path}, and {wanted.path} {fate}." if aside != wanted else ""
    try:
        task = await_end(client, watched(client, task["id"], max_wait))
    except (KeyboardInterrupt, SystemExit) as interrupt:  # Ctrl-C, SIGTERM or SIGHUP
        if private or where:  # else they stay in the daemon, and nobody wants them on the screen now
            with contextlib.suppress(ScraperdError, OSError):
                for export in exports:
                    write_stored(client, client.show(task["id"]), _aside(export), patient=False)
                interrupt.add_note(where)
        raise
    if fault := fault_of(task, max_failed, private=private):
        for export in exports:
            write_stored(client, task, _aside(export), patient=True)
        warn_of_doubts(task)
        fault.add_note(where)
        raise fault
    for export in exports:
        write_stored(client, task, export, patient=True)
    conclude(task, max_failed)


def _aside(wanted: Wanted) -> Wanted:
    """Where the results of a bad run go."""
    return wanted if wanted.path is None or is_stream(wanted.path) else wanted._replace(path=f"{wanted.path}.partial")


def _beside(wanted: Wanted) -> list[Wanted]:
    """The export of the changes, with all their columns, in the results' format if that can hold them."""
    if wanted.path is None or is_stream(wanted.path):
        warn("the results go to no file, so no changes are written beside them.")
        return []
    packing = wanted.path[-3:] if wanted.export.compressed else ""
    path, format = Path(wanted.path.removesuffix(packing)), wanted.export.format
    extension = path.suffix
    if format in ("warc", "template"):
        format, extension = "jsonl", ".jsonl"
    export = replace(wanted.export, format=format, columns=None, template=None, subject="changes", with_file=False)
    return [Wanted(export, None, False, str(path.with_name(f"{path.stem}.changes{extension}{packing}")))]
