"""The commands that give a task's results and its changes."""

from typing import Any

from scraperctl.commands.common import command, get_client, if_interrupted, task_argument
from scraperctl.commands.exit_codes import (
    MaxFailed,
    deletion_as_abandonment,
    exit_error,
    still_running_note,
    wait_flags,
    warn_about_duplicate_keys,
)
from scraperctl.commands.exporting import export_flags, form_flags, wanted_by, write_arriving, write_stored
from scraperctl.commands.wait import WaitReporter
from scraperctl.display.tasks import task_label
from scraperctl.display.terminal import warn
from scraperctl.exports import check_export
from scraperd.model.units import counted
from scraperd.protocol.views import TaskView


@command(
    "results",
    "scraperctl results 7 -o titles.csv",
    "scraperctl results shops --failed --columns url,error,detail",
    "scraperctl results shops --follow --template '{url} {title}'",
    "scraperctl results site --link-report --failed -o broken.xlsx",
)
@task_argument()
@export_flags
@wait_flags
def results(task: str, max_wait: float | None, max_failed: MaxFailed, **flags: Any) -> None:
    """Print or save a task's results.

    It works at any status, and gives them in list order. With --follow it gives them as they arrive, and exits as
    wait does; only then do --max-wait and --max-failed count.
    """
    wanted, client = wanted_by(flags), get_client()
    view = client.patiently(lambda: client.show(task)) if wanted.follow else client.show(task)
    check_export(wanted.export, view["options"], view["input_columns"])
    untouched = f"{wanted.path} is as it was. " if wanted.path else ""
    with if_interrupted(untouched + still_running_note(view)):
        if wanted.follow:
            WaitReporter(client).report(view)
            with deletion_as_abandonment(view):
                view = write_arriving(client, view, wanted, max_wait)
            if fault := exit_error(view, max_failed):
                raise fault
            return
        write_stored(client, view, wanted, patient=False)
    _warn_if_unfinished(view)


@command(
    "changes",
    "scraperctl changes prices -o changes.xlsx",
    "scraperctl changes prices --template '{change} {url} {was.price} {price}'",
)
@task_argument()
@form_flags
def changes(task: str, **flags: Any) -> None:
    """Print or save what is new, changed or gone.

    The task must have --since. Until it has completed, this gives what is known so far.
    """
    wanted, client = wanted_by(flags | {"changes": True}), get_client()
    view = client.show(task)
    check_export(wanted.export, view["options"], view["input_columns"])
    with if_interrupted(f"{wanted.path} is as it was." if wanted.path else ""):
        write_stored(client, view, wanted, patient=False)
    warn_about_duplicate_keys(view)
    _warn_if_unfinished(view)


def _warn_if_unfinished(view: TaskView) -> None:
    if view["status"] != "completed":
        warn(
            f"task {task_label(view)} is unfinished ({view['status']}), with {counted(view['pending'], 'URL')} pending."
        )
