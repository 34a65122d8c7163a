"""Turns the final state of a task into warnings and an exit code, for the commands that wait for a task."""

import contextlib
import math
import sys
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import click

from scraperctl.client import ENDED
from scraperctl.commands.common import Function, parsed_by
from scraperctl.display.tasks import (
    change_counts,
    common_redirect_notice,
    counts,
    duplicate_keys,
    empty_fields,
    empty_shell_notice,
    max_pages_notice,
    task_label,
)
from scraperctl.display.terminal import note, warn
from scraperctl.display.text import format_counts
from scraperd.model.errors import NoSuchTask, ScraperdError, suggestion
from scraperd.model.text import format_count, parse_duration, printable
from scraperd.protocol.views import TaskView, declared_fields, keeps_items_whole


class PoorResults(ScraperdError):
    """The task completed, but too many URLs failed, a field was empty on every page, or no page had an item."""

    exit_code = 4


class TaskAbandoned(ScraperdError):
    """The task was stopped or deleted before it completed."""

    exit_code = 5


class WaitTimedOut(ScraperdError):
    """The task had not ended when --max-wait ran out."""

    exit_code = 6


class MaxFailed(NamedTuple):
    """The value of --max-failed, which is a number of URLs or a percentage. `text` is the value as it was typed."""

    text: str
    amount: Fraction

    def allowed_of(self, total: int) -> int:
        """Returns how many URLs may fail in a task that has `total` of them."""
        return math.floor(self.amount * total / 100 if self.text.endswith("%") else self.amount)


def _parse_max_failed(text: str) -> MaxFailed:
    number = text.removesuffix("%").strip()
    if text.isdecimal() or (text.endswith("%") and number.replace(".", "", 1).isdecimal() and float(number) <= 100):
        return MaxFailed(text, Fraction(number))
    raise ValueError(f"expected a number of URLs such as 10, or a share up to 100%, not {text!r}.")


def wait_flags(function: Function) -> Function:
    """Adds --max-wait and --max-failed to a command."""
    function = click.option(
        "--max-failed",
        metavar="N|P%",
        default="50%",
        callback=parsed_by(_parse_max_failed),
        help="Exit 4 if more URLs than this fail. Default: 50%.",
    )(function)
    return click.option(
        "--max-wait",
        metavar="DURATION",
        callback=parsed_by(parse_duration),
        help="Exit 6 if the task has not ended by then.",
    )(function)


def exit_error(task: TaskView, max_failed: MaxFailed, *, private: bool = False) -> ScraperdError | None:
    """Returns the error that the command should exit with after waiting for the task, or None for exit code 0.

    `private` says that the task ran in a private daemon, so the message must not suggest resuming it.
    """
    name = f"task {task_label(task)}"
    if task["status"] == "stopped" and not (task["total"] or task["waits_for"]):
        return TaskAbandoned(f"{name} is stopped, and has no URLs. `scraperctl log {task['id']}` says why.")
    if why := task["stopped_because"]:
        again = "" if private else f" `scraperctl resume {task['id']}` tries again, after an `edit` if need be."
        return TaskAbandoned(f"{name} is stopped, with {counts(task)}. {why}{again}")
    if task["status"] == "stopped":
        return TaskAbandoned(
            f"{name} is stopped, with {counts(task)}. `scraperctl resume {task['id']}` goes on with it."
        )
    if task["status"] != "completed":
        consequence = "It ends with its private daemon." if private else "It goes on."
        return WaitTimedOut(f"--max-wait ran out, and {name} has {counts(task)}. {consequence}")
    if task["failed"] > max_failed.allowed_of(task["total"]):
        share = f"{task['failed']:,} of {format_count(task['total'], 'URL')} failed ({format_counts(task['errors'])})"
        return PoorResults(f"{name} completed, but {share}, and --max-failed is {max_failed.text}.")
    if empty := _always_empty_fields(task):
        fields = f"the field {empty[0]} was" if len(empty) == 1 else f"the fields {', '.join(empty)} were"
        return PoorResults(
            f"{name} completed, but {fields} empty on every page. `scraperctl try URL` tests a selector, "
            "and --optional NAME allows it."
        )
    if task["done"] and keeps_items_whole(task["options"]) and not task["item_columns"]:
        return PoorResults(f"{name} completed, but no page had an item. `scraperctl try URL` tests a selector.")
    keys = [*task["item_columns"], *declared_fields(task["options"])]
    if task["item_columns"] and (key := task["options"].get("key")) and key not in keys:
        return PoorResults(
            printable(f"{name} completed, but no item has {key}, which --key names.{suggestion(key, keys)}")
        )
    return None


def _always_empty_fields(task: TaskView) -> list[str]:
    """Returns the names of the fields that were empty on every page and are not --optional."""
    optional = task["options"].get("optional") or ()
    return [name for name, count in task["empty_fields"].items() if count >= task["done"] > 0 and name not in optional]


def print_result_warnings(task: TaskView) -> None:
    """Warns about things that failed no URL but may have made the task's results wrong or incomplete."""
    sometimes_empty = {
        name: words for name, words in empty_fields(task).items() if name not in _always_empty_fields(task)
    }
    cut_pages = task["skipped_links"].get("next_page")
    ends_early = task["failed"] and (task["options"].get("next") or task["options"].get("next_param"))
    for warning in (
        max_pages_notice(task),
        common_redirect_notice(task),
        empty_shell_notice(task),
        sometimes_empty and f"empty fields: {'; '.join(sometimes_empty.values())}",
        cut_pages and f"the next page was not followed from {format_count(cut_pages, 'page')}, whose `detail` says why",
        ends_early and f"{format_count(task['failed'], 'URL')} failed, and paging ends at a page that fails",
    ):
        if warning:
            warn(f"{warning}.")
    warn_about_duplicate_keys(task)


def warn_about_duplicate_keys(task: TaskView) -> None:
    if duplicates := duplicate_keys(task):
        warn(f"duplicate keys: {duplicates}. Items that share a key are not compared; --key must tell them apart.")


def report_outcome(task: TaskView, max_failed: MaxFailed, *, private: bool = False) -> None:
    """Prints how the task ended. If the exit code should not be 0, it raises the error that carries that code."""
    print_result_warnings(task)
    if error := exit_error(task, max_failed, private=private):
        raise error
    if sys.stderr.isatty():
        changes = change_counts(task)
        note(f"Task {task_label(task)} completed: {counts(task)}.", changes and f" Changes: {changes}.")


@contextlib.contextmanager
def deletion_as_abandonment(task: TaskView) -> Iterator[None]:
    """Turns NoSuchTask into TaskAbandoned within the block: an unfinished task that vanishes has been deleted."""
    try:
        yield
    except NoSuchTask:
        if task["status"] == "completed":
            raise
        raise TaskAbandoned(f"task {task_label(task)} was deleted before it completed.") from None


def still_running_note(task: TaskView) -> str:
    """Returns the note that tells a user who pressed Ctrl-C that the task continues, or "" if it has ended."""
    if task["status"] in ENDED:
        return ""
    return f"Task {task_label(task)} goes on in the daemon; `scraperctl stop {task['id']}` stops it."
