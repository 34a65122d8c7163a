"""The flags that shape an export, and the writing of one, for `results`, `changes` and `run`."""

import contextlib
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, BinaryIO, NamedTuple, TypeVar

import click

from scraperctl.client import Client, Only, Result
from scraperctl.commands.common import Function
from scraperctl.display.progress import Draw, export_progress, progress
from scraperctl.display.terminal import columns, note
from scraperctl.exports import FORMATS, Export, plan_export, write_changes, write_links, write_results, write_warc
from scraperctl.exports.columns import Batches
from scraperctl.exports.output import check_folder, check_writable, is_stream, whole_file
from scraperd.model.units import counted
from scraperd.protocol.views import TaskView

T = TypeVar("T")

_FORM_FLAGS = (
    click.option(
        "--format",
        metavar="FORMAT",
        shell_complete=lambda _context, _parameter, typed: [name for name in FORMATS if name.startswith(typed)],
        help=f"One of {', '.join(FORMATS)}. Default: as the extension of -o says; else table on a terminal, and jsonl "
        "in a pipe.",
    ),
    click.option("--json", "as_json", is_flag=True, help="The same as --format json."),
    click.option("--columns", metavar="A,B", help="Only these columns, in this order."),
    click.option("--template", metavar="TEXT", help="A line for each row, such as '{url} {title}'."),
    click.option("--raw", is_flag=True, help="In CSV and TSV, put no ' before text that a spreadsheet would run."),
    click.option(
        "-o", "--output", metavar="FILE", type=click.Path(readable=False), help="Write this file, whole or not at all."
    ),
)
_RESULT_FLAGS = (
    click.option("--ok", is_flag=True, help="Only the URLs that succeeded."),
    click.option("--failed", is_flag=True, help="Only the URLs that failed."),
    click.option("--follow", is_flag=True, help="Print results as they arrive, until the task ends."),
    click.option(
        "--save-to",
        metavar="DIR",
        type=click.Path(readable=False),
        help="Write each kept page or download under this folder, and add the column file.",
    ),
    click.option(
        "--link-report", is_flag=True, help="A row for each link on each page. --failed leaves the broken ones."
    ),
)
_EXCLUSIONS = (("ok", "failed"), ("changes", "ok"), ("changes", "failed"), ("changes", "link_report"))


class Wanted(NamedTuple):
    export: Export
    only: Only
    follow: bool
    path: str | None
    folder: str | None = None  # of --save-to

    @property
    def can_follow(self) -> bool:
        """Pages come only in list order, and links and changes are settled only at the end."""
        return self.export.format != "warc" and self.export.subject == "results" and self.folder is None


def form_flags(function: Function) -> Function:
    """Adds those that any export has to a command, whose function takes them as `**flags`."""
    for flag in reversed(_FORM_FLAGS):
        function = flag(function)
    return function


def export_flags(function: Function) -> Function:
    """The same, with those that only results have."""
    for flag in reversed(_RESULT_FLAGS):
        function = flag(function)
    return form_flags(function)


def wanted_by(flags: dict[str, Any]) -> Wanted:
    for one, other in _EXCLUSIONS:
        if flags.get(one) and flags.get(other):
            raise click.UsageError(f"--{one} and --{other.replace('_', '-')} exclude each other.")
    if flags["as_json"] and flags["format"] not in (None, "json"):
        raise click.UsageError("--json and --format exclude each other.")
    path, folder = None if flags["output"] == "-" else flags["output"], flags.get("save_to")
    if folder == "":  # an unset variable in a script must not fill the current folder
        raise click.UsageError("--save-to is empty.")
    export = plan_export(
        format="json" if flags["as_json"] else flags["format"],
        columns=flags["columns"],
        template=flags["template"],
        path=path,
        terminal=sys.stdout.isatty(),
        raw=flags["raw"],
        subject="changes" if flags.get("changes") else "links" if flags.get("link_report") else "results",
        with_file=folder is not None,
    )
    if path is not None:
        check_writable(path)
    if folder is not None:
        check_folder(folder)
    only: Only = "ok" if flags.get("ok") else "failed" if flags.get("failed") else None
    return Wanted(export, only, flags.get("follow", False), path, folder)


def write_stored(client: Client, task: TaskView, wanted: Wanted, *, patient: bool) -> None:
    """What the task has now, in list order."""
    export = wanted.export
    only = wanted.only if export.subject == "results" else None
    read = partial(client.result_batches, task["id"], only=only, patient=patient)
    read_pages = partial(client.pages, task["id"], only=only, patient=patient)
    total = _finished(task, only)
    with _destination(wanted) as (out, draw, tell):
        results: Batches = _shown(read(), total, draw)
        if wanted.folder is not None:
            from scraperctl.exports.saving import with_files_saved

            results = with_files_saved(results, read_pages(), task["options"], wanted.folder)
            if export.subject == "changes" or export.format == "warc":
                deque(results, maxlen=0)  # these read no results, and the files are saved as those are read
        if export.format == "warc":
            pages = _shown(([page] for page in read_pages()), total, draw)
            tell(write_warc(out, export, task, (page for [page] in pages)), "page")
        elif export.subject == "changes":
            changes = partial(client.change_batches, task["id"], patient=patient)
            tell(write_changes(out, export, task, changes, width=_width(export)), "change")
        elif export.subject == "links":
            from scraperctl.exports.link_report import link_batches

            links = link_batches(results, _shown(read(links=True), total, draw), wanted.only)
            tell(write_links(out, export, task, links, width=_width(export)), "link")
        else:
            tell(write_results(out, export, task, results, width=_width(export)), "result")


def write_arriving(client: Client, task: TaskView, wanted: Wanted, seconds: float | None) -> TaskView:
    """The results as they arrive. Returns the task as it is when they end, or when the time is up."""
    if not wanted.can_follow:
        task = client.wait(task["id"], seconds)
        write_stored(client, task, wanted, patient=True)
        return task
    ended: TaskView | None = None

    def batches() -> Iterator[list[Result]]:
        nonlocal ended
        ended = yield from client.result_batches(task["id"], only=wanted.only, follow=True, seconds=seconds)

    total = _finished(task, wanted.only) + task["pending"]
    with _destination(wanted) as (out, draw, tell):
        results = _shown(batches(), total, draw)
        tell(write_results(out, wanted.export, task, results, width=_width(wanted.export)), "result")
    return ended or task


@contextlib.contextmanager
def _destination(wanted: Wanted) -> Iterator[tuple[BinaryIO, Draw, Callable[[int, str], None]]]:
    """Where to write, where to show progress, and whom to tell how many of what were written."""
    path, written = wanted.path, list[str]()
    file = contextlib.nullcontext(sys.stdout.buffer) if path is None else whole_file(path)
    with progress(enabled=path is not None, after=0.3) as draw, file as out:
        yield out, draw, lambda count, noun: written.append(counted(count, noun))
    if path is None:
        return
    if wanted.export.is_fallback and not is_stream(path):
        note(f"Wrote {written[0]} to {path} as JSON Lines, since its name says no format. --format chooses one.")
    elif sys.stderr.isatty():
        note(f"Wrote {written[0]} to {path}.")


def _finished(task: TaskView, only: Only) -> int:
    return {"ok": task["done"], "failed": task["failed"], None: task["done"] + task["failed"]}[only]


def _width(export: Export) -> int | None:
    return columns(sys.stdout) if export.terminal else None


def _shown(batches: Iterable[list[T]], total: int, draw: Draw) -> Iterator[list[T]]:
    count = 0
    for batch in batches:
        yield batch
        count += len(batch)
        draw(export_progress(count, max(count, total)))
