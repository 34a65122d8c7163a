"""The `results` and `changes` commands, which export what a task has found."""

from typing import Any

from scraperctl.commands.common import command, get_client, if_interrupted, task_argument
from scraperctl.commands.exit_codes import (
    deletion_as_abandonment,
    exit_error,
    still_running_note,
    wait_flags,
    warn_about_duplicate_keys,
)
from scraperctl.commands.export_flags import export_flags, export_from_flags, follow_option
from scraperctl.commands.wait import WaitReporter
from scraperctl.display.tasks import problem_text, task_label
from scraperctl.display.terminal import warn
from scraperctl.exports.plan import Export, check_against_task
from scraperctl.exports.request import ANY_EXPORT, RESULTS
from scraperctl.exports.write import follow_export, write_export
from scraperd.model.text import format_count
from scraperd.protocol.views import TaskView


@command(
    "results",
    "scraperctl results 7 -o titles.csv",
    "scraperctl results shops --failed --columns url,error,detail",
    "scraperctl results shops --follow --template '{url} {title}'",
    "scraperctl results shops --data-only -o postgresql://db.example/shop --db-table prices --upsert sku",
    "scraperctl results site --link-report --failed -o broken.xlsx",
)
@task_argument()
@export_flags(ANY_EXPORT, RESULTS)
@follow_option
@wait_flags
def results(task: str, follow: bool, max_wait: float | None, max_failed: str | None, **flags: Any) -> None:
    """Print or save a task's results.

    It works at any status, and gives them in list order. With --follow it gives them as they arrive, and exits as
    wait does; only then do --max-wait and --max-failed count.
    """
    export, client = export_from_flags(flags), get_client()
    view = client.patiently(lambda: client.show(task)) if follow else client.show(task)
    check_against_task(export, view["options"], view["input_columns"])
    with if_interrupted(f"{_unchanged_note(export)} {still_running_note(view)}".strip()):
        if follow:
            WaitReporter(client).report(view)
            with deletion_as_abandonment(view):
                view = follow_export(client, view, export, max_wait)
            if max_failed is not None:
                view = client.wait(view["id"], 0, max_failed=max_failed)
            if error := exit_error(view):
                raise error
            return
        write_export(client, view, export, patient=False)
    _warn_unless_good(view)


@command(
    "changes",
    "scraperctl changes prices -o changes.xlsx",
    "scraperctl changes prices --template '{change} {url} {was.price} {price}'",
)
@task_argument()
@export_flags(ANY_EXPORT)
def changes(task: str, **flags: Any) -> None:
    """Print or save what is new, changed or gone.

    The task must have --since. Until it has completed, this gives what is known so far.
    """
    export, client = export_from_flags(flags | {"changes": True}), get_client()
    view = client.show(task)
    check_against_task(export, view["options"], view["input_columns"])
    with if_interrupted(_unchanged_note(export)):
        write_export(client, view, export, patient=False)
    warn_about_duplicate_keys(view)
    _warn_unless_good(view)


def _unchanged_note(export: Export) -> str:
    return f"{export.destination.name} is as it was." if export.destination.keeps_content else ""


def _warn_unless_good(view: TaskView) -> None:
    if view["verdict"] == "bad":
        warn(f"task {task_label(view)} is a bad run. {problem_text(view)}")
    if view["status"] != "completed":
        warn(
            f"task {task_label(view)} is unfinished ({view['status']}), "
            f"with {format_count(view['pending'], 'URL')} pending."
        )
