"""The `run` command, which adds a task, waits for it and writes its results."""

import contextlib
import dataclasses
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import click
import msgspec

from scraperctl.client import Client
from scraperctl.commands.add import (
    check_key_has_since,
    check_new_list,
    now_option,
    report_intake,
    send_list,
)
from scraperctl.commands.common import command, get_client, if_interrupted
from scraperctl.commands.exit_codes import (
    deletion_as_abandonment,
    exit_error,
    max_wait_option,
    print_result_warnings,
    report_outcome,
    still_running_note,
)
from scraperctl.commands.export_flags import export_flags, follow_option, request_from_flags
from scraperctl.commands.learn import auto_flags, learn_if_asked
from scraperctl.commands.list_flags import encoding_option, list_reader, sources_argument
from scraperctl.commands.task_flags import options_from_flags, task_flags
from scraperctl.commands.wait import WaitReporter, paused_notice, poll_task, wait_with_progress
from scraperctl.display.terminal import warn
from scraperctl.exports.plan import plan_export
from scraperctl.exports.request import ANY_EXPORT, RESULTS, RUN, ExportRequest
from scraperctl.exports.write import follow_export
from scraperctl.jobs.file import Job, load_job
from scraperctl.jobs.outputs import Output, overridden
from scraperctl.jobs.run import Run
from scraperctl.jobs.timer import Timer, load_timer_job
from scraperctl.lists import is_job_file
from scraperctl.private import existing_or_private_daemon
from scraperd.model.errors import BadInput, ScraperdError
from scraperd.model.text import printable
from scraperd.protocol.views import TaskView

_NAMES_FROM_CONFIG = ("on_complete", "on_failure", "on_change", "preset")  # a private daemon has no config


@command(
    "run",
    "scraperctl run urls.txt",
    "scraperctl run shop.toml",
    "scraperctl run https://shop.example/teas --auto -o teas.xlsx",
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
@click.option(
    "--timer",
    nargs=3,
    metavar="NAME LIST OUTPUT",
    help="For the timer unit: SOURCE is a job, and these serve where it names no URLs or no output of its own.",
)
@max_wait_option
@auto_flags
@task_flags
def run(
    sources: tuple[str, ...],
    encoding: str | None,
    now: bool,
    follow: bool,
    changes_beside: bool,
    max_wait: float | None,
    **flags: Any,
) -> None:
    """Scrape a list or a job file, wait for it, and write the results.

    A SOURCE that ends in .toml is a job, which holds its own URLs, options and outputs. Flags override it.

    Where no daemon is named or found, it uses a private one and leaves nothing behind. It exits as wait does. Unless
    that is with 0, -o FILE is left as it was and the results go to FILE.partial. --link-report implies
    --keep-links, and --save-to implies --keep-pages unless there is --download or --save-field.
    """
    if changes_beside and (flags["to"] is None or flags["changes"]):
        raise click.UsageError("--changes-beside needs -o FILE for the results, and no --changes.")
    job = _job_from_flags(sources, flags)
    job = dataclasses.replace(
        job,
        encoding=encoding or job.encoding,
        max_wait=job.max_wait if max_wait is None else max_wait,
        now=now or job.now,
        writes_changes_beside=changes_beside or job.writes_changes_beside,
    )
    this_run = Run(job)
    this_run.check_writable()
    with existing_or_private_daemon(get_client(), one_engine=job.is_small()) as (client, private), this_run:
        if private and (key := next(filter(this_run.options.get, _NAMES_FROM_CONFIG), None)):
            raise BadInput(f"{key} needs a daemon whose config defines it. Start one with `scraperd --config FILE`.")
        read = list_reader(job.sources, encoding=job.encoding)
        this_run.options, read = learn_if_asked(client, flags, this_run.options, read, job.urls)
        intake = send_list(read, partial(this_run.start, client), check=check_key_has_since)
        report_intake(intake)
        if private and job.path and job.owes_changes:
            warn("a private daemon keeps no earlier run to compare with, so every row is new. Changes need a daemon.")
        task, (export, *others) = intake["task"], this_run.exports
        consequence = "The task ends with its private daemon." if private else still_running_note(task)
        with if_interrupted(consequence), deletion_as_abandonment(task):
            # For a file, the choice between FILE and FILE.partial must wait until the end.
            if follow and export.can_follow and not others:
                WaitReporter(client).report(task)
                task = follow_export(client, task, export, job.max_wait)
                report_outcome(task, private=private)
            else:
                _wait_and_write(client, task, this_run, private)


def _job_from_flags(sources: Sequence[str], flags: Mapping[str, Any]) -> Job:
    """Returns the job file that the command line names, with the flags applied, or else a job made of the flags."""
    options, request = options_from_flags(flags), request_from_flags(flags)
    if flags["timer"] and len(sources) != 1:
        raise click.UsageError("--timer needs one SOURCE, which is the job's file.")
    if flags["timer"] or (len(sources) == 1 and is_job_file(sources[0])):
        timer = flags["timer"] and Timer(*flags["timer"])
        job = load_timer_job(sources[0], options, timer) if timer else load_job(sources[0], options)
        return dataclasses.replace(job, outputs=overridden(job.outputs, request, data_only=not job.has_default_list))
    check_new_list(sources, options)
    if (flags["auto"] or flags["examples"]) and _is_table_with_default_columns(request):
        # Otherwise the few learned columns would follow fifteen about the request, and `title` would be the page's.
        request = msgspec.structs.replace(request, data_only=True)
    return Job(options=options, sources=tuple(sources), outputs=(Output(request),))


def _is_table_with_default_columns(request: ExportRequest) -> bool:
    if request.subject != "results" or request.columns or request.template is not None:
        return False
    return plan_export(request, stdout_is_terminal=sys.stdout.isatty()).format.takes == "rows"


def _wait_and_write(client: Client, task: TaskView, this_run: Run, private: bool) -> None:
    """Waits for the task to end, and then writes its outputs.

    After a bad or interrupted run they go to FILE.partial, so that the last good output is not overwritten.
    """
    try:
        task = wait_with_progress(client, poll_task(client, task["id"], this_run.job.max_wait))
    except (KeyboardInterrupt, SystemExit) as interrupt:  # Ctrl-C, SIGTERM or SIGHUP
        # Otherwise the results stay in the daemon, and are not dumped on the screen.
        if private or this_run.exports[0].destination.keeps_content:
            with contextlib.suppress(ScraperdError, OSError):
                interrupt.add_note(this_run.write_partial(client, client.show(task["id"]), patient=False))
        raise
    if error := exit_error(task, private=private, job_file=this_run.job.path):
        error.add_note(_first_failure(client, task))
        error.add_note(paused_notice(client, task) if task["status"] == "waitSlot" else "")
        error.add_note(this_run.write_partial(client, task, patient=True))
        print_result_warnings(task)
        raise error
    this_run.write(client, task, is_last_chance=private)
    report_outcome(task)


def _first_failure(client: Client, task: TaskView) -> str:
    """Returns a sentence that says why the first URL failed, if failures made the run bad, and otherwise "".

    The output may have no column `detail`, and a private daemon cannot be asked afterwards.
    """
    if any(problem["check"] == "failed" for problem in task["problems"]):
        with contextlib.suppress(ScraperdError, OSError):
            for batch in client.result_batches(task["id"], only="failed"):
                for result in batch:
                    return printable(f"The first failure was {result['url']}: {result['detail']}")
    return ""
