"""How a task that was waited for can end, and the exit code for each way."""

import contextlib
import math
import sys
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import click

from scraperctl.client.ops import ENDED
from scraperctl.commands.shared import Function, parsed_by
from scraperctl.display.tasks import (
    change_counts,
    common_landing,
    counts,
    cut_notice,
    duplicate_keys,
    empty_fields,
    shells,
    title,
)
from scraperctl.display.terminal import note, warn
from scraperctl.display.words import tally
from scraperd.model.errors import NoSuchTask, ScraperdError
from scraperd.model.units import counted, parse_duration
from scraperd.protocol.shapes import keeps_items_whole
from scraperd.protocol.views import TaskView


class PoorResults(ScraperdError):
    exit_code = 4


class Abandoned(ScraperdError):
    exit_code = 5


class OutOfTime(ScraperdError):
    exit_code = 6


class MaxFailed(NamedTuple):
    text: str
    amount: Fraction

    def allowed_of(self, total: int) -> int:
        return math.floor(self.amount * total / 100 if self.text.endswith("%") else self.amount)


def _max_failed(text: str) -> MaxFailed:
    number = text.removesuffix("%").strip()
    if text.isdecimal() or (text.endswith("%") and number.replace(".", "", 1).isdecimal() and float(number) <= 100):
        return MaxFailed(text, Fraction(number))
    raise ValueError(f"expected a number of URLs such as 10, or a share up to 100%, not {text!r}.")


def ending_flags(function: Function) -> Function:
    function = click.option(
        "--max-failed",
        metavar="N|P%",
        default="50%",
        callback=parsed_by(_max_failed),
        help="Exit 4 if more URLs than this fail. Default: 50%.",
    )(function)
    return click.option(
        "--max-wait",
        metavar="DURATION",
        callback=parsed_by(parse_duration),
        help="Exit 6 if the task has not ended by then.",
    )(function)


def fault_of(task: TaskView, max_failed: MaxFailed, *, private: bool = False) -> ScraperdError | None:
    """What keeps the exit code from being 0, for a task as it was when the waiting ended."""
    name = f"task {title(task)}"
    if task["status"] == "stopped" and not (task["total"] or task["waits_for"]):
        return Abandoned(f"{name} is stopped, and has no URLs. `scraperctl log {task['id']}` says why.")
    if why := task.get("stopped_because"):
        again = "" if private else f" `scraperctl resume {task['id']}` tries again, after an `edit` if need be."
        return Abandoned(f"{name} is stopped, with {counts(task)}. {why}{again}")
    if task["status"] == "stopped":
        return Abandoned(f"{name} is stopped, with {counts(task)}. `scraperctl resume {task['id']}` goes on with it.")
    if task["status"] != "completed":
        fate = "It ends with its private daemon." if private else "It goes on."
        return OutOfTime(f"--max-wait ran out, and {name} has {counts(task)}. {fate}")
    if task["failed"] > max_failed.allowed_of(task["total"]):
        share = f"{task['failed']:,} of {counted(task['total'], 'URL')} failed ({tally(task['errors'])})"
        return PoorResults(f"{name} completed, but {share}, and --max-failed is {max_failed.text}.")
    if empty := _always_empty(task):
        fields = f"the field {empty[0]} was" if len(empty) == 1 else f"the fields {', '.join(empty)} were"
        return PoorResults(
            f"{name} completed, but {fields} empty on every page. `scraperctl try URL` tests a selector, "
            "and --optional NAME allows it."
        )
    if task["done"] and keeps_items_whole(task["options"]) and not task.get("item_columns", True):
        return PoorResults(f"{name} completed, but no page had an item. `scraperctl try URL` tests a selector.")
    return None


def _always_empty(task: TaskView) -> list[str]:
    optional = task["options"].get("optional") or ()
    return [name for name, count in task["empty_fields"].items() if count >= task["done"] > 0 and name not in optional]


def warn_of_doubts(task: TaskView) -> None:
    """What may make results wrong, though it fails no URL."""
    counted_out = {name: words for name, words in empty_fields(task).items() if name not in _always_empty(task)}
    cut_pages = task["skipped_links"].get("next_page")
    ends_early = task["failed"] and (task["options"].get("next") or task["options"].get("next_param"))
    for doubt in (
        cut_notice(task),
        common_landing(task),
        shells(task),
        counted_out and f"empty fields: {'; '.join(counted_out.values())}",
        cut_pages and f"the next page was not followed from {counted(cut_pages, 'page')}, whose `detail` says why",
        ends_early and f"{counted(task['failed'], 'URL')} failed, and paging ends at a page that fails",
    ):
        if doubt:
            warn(f"{doubt}.")
    warn_of_duplicates(task)


def warn_of_duplicates(task: TaskView) -> None:
    if duplicates := duplicate_keys(task):
        warn(f"duplicate keys: {duplicates}. Items that share a key are not compared; --key must tell them apart.")


def conclude(task: TaskView, max_failed: MaxFailed, *, private: bool = False) -> None:
    """Says how the task ended, and raises what gives the exit code."""
    warn_of_doubts(task)
    if fault := fault_of(task, max_failed, private=private):
        raise fault
    if sys.stderr.isatty():
        changes = change_counts(task)
        note(f"Task {title(task)} completed: {counts(task)}.", changes and f" Changes: {changes}.")


@contextlib.contextmanager
def known(task: TaskView) -> Iterator[None]:
    """Once a task has been seen, its absence means that it was deleted."""
    try:
        yield
    except NoSuchTask:
        if task["status"] == "completed":
            raise
        raise Abandoned(f"task {title(task)} was deleted before it completed.") from None


def goes_on(task: TaskView) -> str:
    """For whoever stops waiting."""
    if task["status"] in ENDED:
        return ""
    return f"Task {title(task)} goes on in the daemon; `scraperctl stop {task['id']}` stops it."
