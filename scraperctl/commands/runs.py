"""The `jobs` and `history` commands, which show how the runs of each name have gone."""

from functools import partial
from typing import Any

import click

from scraperctl.commands.common import command, get_client, json_option, report, task_argument
from scraperctl.commands.exit_codes import BadRun
from scraperctl.commands.export_flags import export_flags, export_from_flags
from scraperctl.display.jobs import job_table, needs_attention
from scraperctl.display.terminal import warn
from scraperctl.exports.request import ANY_EXPORT
from scraperctl.exports.write import write_history
from scraperd.model.errors import BadInput
from scraperd.model.text import format_count

_MAX_NAMES_SHOWN = 10


@command("jobs", "scraperctl jobs", "scraperctl jobs --json | jq '.[] | select(.verdict == \"bad\")'")
@json_option
def jobs(as_json: bool) -> None:
    """Show the newest run of each name, with its verdict.

    It lists the names that were given with --name or by a job file. Exits 4 if one of those runs is bad, or has
    stopped by itself.
    """
    views = get_client().jobs()
    nothing = "There are no jobs. A task is listed here if it has --name, or comes from a job file."
    report(views, as_json, lambda width: job_table(views, width), if_empty=nothing)
    if names := [view["name"] for view in views if needs_attention(view)]:
        more = f" and {len(names) - _MAX_NAMES_SHOWN} more" if len(names) > _MAX_NAMES_SHOWN else ""
        raise BadRun(
            f"{format_count(len(names), 'job')} did not end well: {', '.join(names[:_MAX_NAMES_SHOWN])}{more}. "
            "`scraperctl show NAME` says why."
        )


@command("history", "scraperctl history shop", "scraperctl history shop --key TEA-042 -o prices.csv")
@task_argument(metavar="NAME")
@click.option(
    "--key",
    metavar="VALUE",
    help="Give this item's fields in each good run that has it. A task with no items takes a page's URL.",
)
@export_flags(ANY_EXPORT)
def history(task: str, key: str | None, **flags: Any) -> None:
    """Print or save the runs of a name, or one item's values in them.

    The oldest run comes first. Only the tasks that are still stored count; --keep and --keep-runs delete old ones.
    """
    export, client = export_from_flags(flags), get_client()
    if export.format.takes == "pages":
        raise BadInput("a WARC holds whole responses, and no history; choose another format")
    view = client.show(task)
    count = write_history(export, view, partial(client.history_batches, view["id"], key=key), of_item=key is not None)
    if not count and key is not None:
        warn(f"no good run of {view['name']} has {'an item' if view['options'].get('key') else 'the page'} {key}.")
