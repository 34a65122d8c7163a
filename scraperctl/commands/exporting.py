"""The flags that shape an export, and the writing of one, for `results` and `run`."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import click

from scraperctl.client import Client
from scraperctl.client.ops import Only, Result
from scraperctl.commands.shared import Function
from scraperctl.display.progress import Draw, export_progress, progress
from scraperctl.display.terminal import columns, note
from scraperctl.exports import FORMATS, Export, plan_export, write_results, write_warc
from scraperctl.exports.output import check_writable, whole_file
from scraperd.model.units import counted
from scraperd.protocol.views import TaskView

T = TypeVar("T")

_FLAGS = (
    click.option(
        "--format",
        metavar="|".join(FORMATS),
        shell_complete=lambda _context, _parameter, typed: [name for name in FORMATS if name.startswith(typed)],
        help="Default: as the extension of -o says; else table on a terminal, and jsonl in a pipe.",
    ),
    click.option("--json", "as_json", is_flag=True, help="The same as --format json."),
    click.option("--columns", metavar="A,B", help="Only these columns, in this order."),
    click.option("--template", metavar="TEXT", help="A line for each result, such as '{url} {title}'."),
    click.option("--ok", is_flag=True, help="Only the URLs that succeeded."),
    click.option("--failed", is_flag=True, help="Only the URLs that failed."),
    click.option("--follow", is_flag=True, help="Print results as they arrive, until the task ends."),
    click.option(
        "-o", "--output", metavar="FILE", type=click.Path(readable=False), help="Write this file, whole or not at all."
    ),
)


class Wanted(NamedTuple):
    export: Export
    only: Only
    follow: bool
    path: str | None


def export_flags(function: Function) -> Function:
    """Adds them to a command, whose function takes them as `**flags`."""
    for flag in reversed(_FLAGS):
        function = flag(function)
    return function


def wanted_by(flags: dict[str, Any]) -> Wanted:
    if flags["ok"] and flags["failed"]:
        raise click.UsageError("--ok and --failed exclude each other.")
    if flags["as_json"] and flags["format"] not in (None, "json"):
        raise click.UsageError("--json and --format exclude each other.")
    path = None if flags["output"] == "-" else flags["output"]
    export = plan_export(
        format="json" if flags["as_json"] else flags["format"],
        columns=flags["columns"],
        template=flags["template"],
        path=path,
        terminal=sys.stdout.isatty(),
    )
    if path is not None:
        check_writable(path)
    return Wanted(export, "ok" if flags["ok"] else "failed" if flags["failed"] else None, flags["follow"], path)


def write_stored(client: Client, task: TaskView, wanted: Wanted, *, patient: bool) -> None:
    """The results that the task has now, in list order."""
    _write(client, task, wanted, client.result_batches(task["id"], only=wanted.only, patient=patient))


def write_arriving(client: Client, task: TaskView, wanted: Wanted, seconds: float | None) -> TaskView:
    """The results as they arrive. Returns the task as it is when they end, or when the time is up."""
    if wanted.export.format == "warc":  # pages cannot be followed
        task = client.wait(task["id"], seconds)
        write_stored(client, task, wanted, patient=True)
        return task
    ended: TaskView | None = None

    def batches() -> Iterator[list[Result]]:
        nonlocal ended
        ended = yield from client.result_batches(task["id"], only=wanted.only, follow=True, seconds=seconds)

    _write(client, task, wanted, batches())
    return ended or task


def _write(client: Client, task: TaskView, wanted: Wanted, batches: Iterable[list[Result]]) -> None:
    export, only, follow, path = wanted
    finished = {"ok": task["done"], "failed": task["failed"], None: task["done"] + task["failed"]}[only]
    total = finished + task["pending"] * follow
    destination = contextlib.nullcontext(sys.stdout.buffer) if path is None else whole_file(path)
    with progress(wanted=path is not None, after=0.3) as draw, destination as out:
        if export.format == "warc":
            pages = _shown(([page] for page in client.pages(task["id"], only=only)), total, draw)
            written = counted(write_warc(out, export, task, (page for [page] in pages)), "page")
        else:
            width = columns(sys.stdout) if export.terminal else None
            written = counted(write_results(out, export, task, _shown(batches, total, draw), width=width), "result")
    if path is not None and sys.stderr.isatty():
        note(f"Wrote {written} to {path}.")


def _shown(batches: Iterable[list[T]], total: int, draw: Draw) -> Iterator[list[T]]:
    count = 0
    for batch in batches:
        yield batch
        count += len(batch)
        draw(export_progress(count, max(count, total)))
