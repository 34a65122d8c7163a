"""The commands that make a task, or change its URLs and options."""

from functools import partial
from typing import Any, get_args

import click

from scraperctl.commands.intake import (
    check_new_list,
    encoding_option,
    name_for,
    now_option,
    send_list,
    sources_argument,
    tell_intake,
    warn_if_slow,
)
from scraperctl.commands.shared import command, confirm, connected, if_interrupted, json_option, task_argument
from scraperctl.commands.task_flags import given_options, task_flags, unset_option
from scraperctl.display.tasks import title
from scraperctl.display.terminal import print_json
from scraperctl.lists import check_sources
from scraperd.model.errors import ErrorKind
from scraperd.model.units import counted
from scraperd.protocol.views import Intake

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
@task_flags
def add(sources: tuple[str, ...], encoding: str | None, stopped: bool, now: bool, as_json: bool, **flags: Any) -> None:
    """Queue a list of URLs as a task, and print its id.

    A SOURCE is a file (text, CSV, xlsx, JSON or JSON Lines, gzipped or not), a URL, or - for stdin. The whole list is
    queued, or none of it.
    """
    if stopped and now:
        raise click.UsageError("--stopped and --now exclude each other.")
    options = given_options(flags)
    check_new_list(sources, options)
    request = partial(connected().add, options=options, default_name=name_for(sources), stopped=stopped, now=now)
    _tell_new(send_list(sources, request, encoding=encoding), as_json)


@command("append", "scraperctl append 7 more.txt")
@task_argument()
@sources_argument(required=True)
@encoding_option
@click.option("--column", metavar="NAME", help="The column that holds the URLs, if it is not the task's.")
@json_option
def append(task: str, sources: tuple[str, ...], encoding: str | None, column: str | None, as_json: bool) -> None:
    """Add URLs to an unfinished task.

    Those that it has already are merged.
    """
    check_sources(sources)
    _tell(send_list(sources, lambda rows: connected().append(task, rows), column=column, encoding=encoding), as_json)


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
    options = given_options(flags)
    if not (options or urls or unset):
        raise click.UsageError("Say what to change: a task option, --unset or --urls.")
    if urls:
        check_sources(urls)
        _tell(
            send_list(urls, lambda rows: connected().edit(task, options, unset=unset, urls=rows), encoding=encoding),
            as_json,
        )
    else:
        intake = connected().edit(task, options, unset=unset)
        confirm(_with_id(intake), as_json, f"Task {title(intake['task'])} is changed.")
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
    options = given_options(flags)
    with if_interrupted("The daemon may finish the copy: see `scraperctl list`."):
        _tell_new(connected().copy(task, options, unset=unset, stopped=stopped), as_json)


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
    """Make a task's failed URLs pending again.

    A completed task joins the bottom of the queue.
    """
    options = given_options(flags)
    with if_interrupted(f"The daemon may go on with it: see `scraperctl show {task}`."):
        answer = connected().retry(task, options, errors=errors, unset=unset)
    confirm(answer, as_json, f"Task {title(answer['task'])}: {counted(answer['retried'], 'failed URL')} to try again.")


def _with_id(intake: Intake) -> dict[str, object]:
    return {"id": intake["task"]["id"], **intake}


def _tell(intake: Intake, as_json: bool) -> None:
    tell_intake(intake)
    if as_json:
        print_json(_with_id(intake))


def _tell_new(intake: Intake, as_json: bool) -> None:
    _tell(intake, as_json)
    if not as_json:
        print(intake["task"]["id"])
