"""The commands that create a task or change its URLs and options: add, append, edit, copy and retry.

The functions that upload a list and report on it are here too, and `run` also uses them.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, get_args

import click

from scraperctl.client import Row
from scraperctl.client.upload import ListReader
from scraperctl.commands.common import (
    command,
    confirm,
    get_client,
    if_interrupted,
    json_option,
    task_argument,
)
from scraperctl.commands.learn import auto_flags, learn_if_asked
from scraperctl.commands.list_flags import encoding_option, list_reader, sources_argument
from scraperctl.commands.task_flags import options_from_flags, task_flags, unset_option
from scraperctl.display.progress import progress
from scraperctl.display.tasks import task_label
from scraperctl.display.terminal import note, print_json, warn
from scraperctl.display.text import line
from scraperctl.lists import check_sources, default_name, is_job_file
from scraperd.model.errors import BadInput, ErrorKind
from scraperd.model.text import format_count, format_duration
from scraperd.protocol.views import Intake

SLOW_SECONDS = 600  # a list that must take longer than this is worth a warning
_ROWS_PER_DRAW = 1000

now_option = click.option("--now", is_flag=True, help="Start at once, in an extra slot of its own.")
_stopped_option = click.option("--stopped", is_flag=True, help="Queue it as stopped, to be resumed later.")


@command(
    "add",
    "scraperctl add urls.txt",
    "scraperctl add shops.csv --name shops --field 'price=css:.price'",
    "scraperctl add --from shops:link --delay 500ms",
)
@sources_argument(required=False)
@encoding_option
@_stopped_option
@now_option
@json_option
@auto_flags
@task_flags
def add(sources: tuple[str, ...], encoding: str | None, stopped: bool, now: bool, as_json: bool, **flags: Any) -> None:
    """Queue a list of URLs as a task, and print its id.

    A SOURCE is a file (text, CSV, xlsx, JSON or JSON Lines, gzipped or not), a URL, or - for stdin. The whole list is
    queued, or none of it.
    """
    if stopped and now:
        raise click.UsageError("--stopped and --now exclude each other.")
    options = options_from_flags(flags)
    check_new_list(sources, options)
    client = get_client()
    options, read = learn_if_asked(client, flags, options, list_reader(sources, encoding=encoding))
    request = partial(client.add, options=options, default_name=default_task_name(sources), stopped=stopped, now=now)
    _report_new_task(send_list(read, request, check=check_key_has_since), as_json)


@command("append", "scraperctl append 7 more.txt")
@task_argument()
@sources_argument(required=True)
@encoding_option
@click.option("--column", metavar="NAME", help="The column that holds the URLs, if it is not the task's.")
@json_option
def append(task: str, sources: tuple[str, ...], encoding: str | None, column: str | None, as_json: bool) -> None:
    """Add URLs to an unfinished task.

    A URL that the task already has is not added twice.
    """
    check_sources(sources)
    _report_added(
        send_list(list_reader(sources, column=column, encoding=encoding), lambda rows: get_client().append(task, rows)),
        as_json,
    )


@command("edit", "scraperctl edit 7 --delay 1s --threads 20", "scraperctl edit shops --unset proxy --urls new.txt")
@task_argument()
@click.option(
    "--urls",
    metavar="SOURCE",
    multiple=True,
    type=click.Path(readable=False),
    help="Replace the pending URLs with these. May be repeated.",
)
@encoding_option
@unset_option
@json_option
@task_flags
def edit(task: str, urls: tuple[str, ...], encoding: str | None, unset: list[str], as_json: bool, **flags: Any) -> None:
    """Change an unfinished task, also while it works."""
    options = options_from_flags(flags)
    if not (options or urls or unset):
        raise click.UsageError("Say what to change: a task option, --unset or --urls.")
    if urls:
        check_sources(urls)
        _report_added(
            send_list(
                list_reader(urls, encoding=encoding),
                lambda rows: get_client().edit(task, options, unset=unset, urls=rows),
            ),
            as_json,
        )
    else:
        intake = get_client().edit(task, options, unset=unset)
        confirm(_with_id(intake), as_json, f"Task {task_label(intake['task'])} is changed.")
        warn_if_slow(intake)


@command("copy", "scraperctl copy 7", "scraperctl copy shops --offline --field 'price=css:.amount'")
@task_argument()
@_stopped_option
@encoding_option
@unset_option
@json_option
@task_flags
def copy(task: str, stopped: bool, unset: list[str], as_json: bool, **flags: Any) -> None:
    """Queue a task's list again as a new task, and print its id.

    The copy has the same listed URLs and options, the name "NAME copy", and no results.
    """
    options = options_from_flags(flags)
    with if_interrupted("The daemon may finish the copy: see `scraperctl list`."):
        _report_new_task(get_client().copy(task, options, unset=unset, stopped=stopped), as_json)


@command("retry", "scraperctl retry 7", "scraperctl retry shops --error timeout --timeout 30s")
@task_argument()
@click.option(
    "--error",
    "errors",
    metavar="KIND",
    multiple=True,
    type=click.Choice(get_args(ErrorKind)),
    help="Only the URLs that failed in this way. May be repeated.",
)
@encoding_option
@unset_option
@json_option
@task_flags
def retry(task: str, errors: tuple[str, ...], unset: list[str], as_json: bool, **flags: Any) -> None:
    """Try a task's failed URLs again.

    A completed task joins the bottom of the queue.
    """
    options = options_from_flags(flags)
    with if_interrupted(f"The daemon may go on with it: see `scraperctl show {task}`."):
        answer = get_client().retry(task, options, errors=errors, unset=unset)
    confirm(
        answer,
        as_json,
        f"Task {task_label(answer['task'])}: {format_count(answer['retried'], 'failed URL')} to try again.",
    )


def _with_id(intake: Intake) -> dict[str, object]:
    return {"id": intake["task"]["id"], **intake}


def _report_added(intake: Intake, as_json: bool) -> None:
    report_intake(intake)
    if as_json:
        print_json(_with_id(intake))


def _report_new_task(intake: Intake, as_json: bool) -> None:
    """Reports on a new task's list, and prints the task's id on stdout for scripts to capture."""
    _report_added(intake, as_json)
    if not as_json:
        print(intake["task"]["id"])


def check_new_list(sources: Sequence[str], options: Mapping[str, Any]) -> None:
    """Checks that a new task has either sources or --from, but not both, and that its sources are usable."""
    if sources and "from" in options:
        raise click.UsageError("--from takes the place of a SOURCE: give one or the other.")
    if not sources and "from" not in options:
        raise click.UsageError("Name a SOURCE: a file, a URL, or - for stdin.")
    if job := next(filter(is_job_file, sources), None):
        raise click.UsageError(f"{job} is a job. Run it alone, with `scraperctl run {job}`.")
    check_sources(sources)


def check_key_has_since(options: Mapping[str, Any]) -> None:
    """Refuses a typed --key if the task has nothing to compare with. `options` include those of a preset.

    A key from an options file or a preset only gets a note, because other commands may use that file with --since.
    """
    if options.get("key") and not options.get("since"):
        message = (
            "--key matches items with those of an earlier run, so it needs --since, as in --name shop --since shop"
        )
        if click.get_current_context().params.get("key") is not None:
            raise BadInput(message)
        warn(f"{message}.")


def default_task_name(sources: Sequence[str]) -> str | None:
    return default_name(sources) if sources else None


def send_list(
    read_list: ListReader,
    request: Callable[[ListReader], Intake],
    *,
    check: Callable[[dict[str, Any]], None] = lambda _: None,
) -> Intake:
    """Reads a list and uploads it by calling `request`, with a progress line on a terminal.

    Reading starts only after the daemon has sent the task's options, because they say how to read the list. `check` is
    called with those options first, and may raise to cancel the upload.
    """
    fully_sent = False

    def rows(options: dict[str, Any]) -> Iterator[Row]:
        nonlocal fully_sent
        check(options)
        count = 0
        for count, row in enumerate(read_list(options), 1):
            if not count % _ROWS_PER_DRAW:
                draw(line(f"Reading the list: {format_count(count, 'URL')}"))
            yield row
        fully_sent = True
        draw(line(f"Storing {format_count(count, 'URL')}"))

    def interrupt_note() -> str:
        return (
            "The daemon has the whole list and may take it: see `scraperctl list`."
            if fully_sent
            else "Nothing changed."
        )

    with if_interrupted(interrupt_note), progress(after=0.3) as draw:
        return request(rows)


def report_intake(intake: Intake) -> None:
    """Prints how many URLs of a list were accepted, merged and bad, followed by any warnings."""
    task = intake["task"]
    if intake.get("taken_over"):
        note(f"Task {task_label(task)} is an unfinished run of the same job, which nobody waited for. It goes on.")
        return
    if task["waits_for"]:
        note(f"Task {task_label(task)} takes its URLs from task {task['waits_for']}, once that has completed.")
        return
    counts = [f"took {format_count(intake['taken'], 'URL')}"]
    if intake["merged"]:
        counts.append(f"merged {format_count(intake['merged'], 'duplicate')}")
    if intake["bad"]:
        counts.append(f"found {intake['bad']:,} bad (each gets a bad_url result)")
    note(f"Task {task_label(task)}: {', '.join(counts)}.")
    for warning in intake["warnings"]:
        warn(warning)
    warn_if_slow(intake)


def warn_if_slow(intake: Intake) -> None:
    """Warns if one host's limits will make the task take a long time, and says which setting would speed it up."""
    slowest, options = intake["slowest"], intake["task"]["options"]
    if not slowest or slowest["seconds"] < SLOW_SECONDS:
        return
    if slowest["ceiling"]:
        advice = "The [hosts] table of the daemon's config sets that pace, and no option goes past it."
    else:
        advice = (
            f"If the site can take more, lower --delay (now {format_duration(options['delay'])}) "
            f"or raise --per-host (now {options['per_host']})."
        )
        if slowest["seconds"] > math.ceil(slowest["urls"] / options["per_host"]) * options["delay"]:
            advice += " Neither goes past this host's entry under [hosts] in the daemon's config."
    urls = format_count(slowest["urls"], "URL")
    warn(f"{urls} on {slowest['host']} will take about {_rough_duration(slowest['seconds'])}. {advice}")


def _rough_duration(seconds: float) -> str:
    unit, name = (86400, "day") if seconds >= 3 * 86400 else (3600, "hour") if seconds >= 7200 else (60, "minute")
    return format_count(round(seconds / unit), name)
