"""Turns the final state of a task into warnings and an exit code, for the commands that wait for a task."""

import contextlib
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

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
    problem_text,
    task_label,
)
from scraperctl.display.terminal import note, warn
from scraperd.model.errors import NoSuchTask, ScraperdError
from scraperd.model.expectations import check_max_failed
from scraperd.model.text import format_count, parse_duration
from scraperd.protocol.views import TaskView


class BadRun(ScraperdError):
    """The task completed, and the daemon's verdict on it is bad."""

    exit_code = 4


class NoSelectors(ScraperdError):
    """`suggest`, `repair` or --auto could not learn the selectors that were asked for."""

    exit_code = 4


class TaskAbandoned(ScraperdError):
    """The task was stopped or deleted before it completed."""

    exit_code = 5


class WaitTimedOut(ScraperdError):
    """The task had not ended when --max-wait ran out."""

    exit_code = 6


def wait_flags(function: Function) -> Function:
    """Adds --max-wait and --max-failed to a command that waits for an existing task."""
    max_failed_option = click.option(
        "--max-failed",
        metavar="N|P%",
        callback=parsed_by(check_max_failed),
        help="Exit 4 if more URLs than this fail, whatever the task's own limit. The stored verdict stays as it is.",
    )
    return max_wait_option(max_failed_option(function))


max_wait_option = click.option(
    "--max-wait",
    metavar="DURATION",
    callback=parsed_by(parse_duration),
    help="Exit 6 if the task has not ended by then.",
)


def exit_error(task: TaskView, *, private: bool = False, job_file: Path | None = None) -> ScraperdError | None:
    """Returns the error that the command should exit with after waiting for the task, or None for exit code 0.

    `private` says that the task ran in a private daemon, so the message must not suggest resuming it. With a
    `job_file`, the message suggests repairing that file, since a job that is made from the task has no outputs.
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
    if task["verdict"] == "bad":
        problems = problem_text(task)
        if job_file:
            problems = problems.replace(
                f" repair {shlex.quote(task['name'])}`", f" repair {shlex.quote(str(job_file))}`"
            )
        can_retry = task["failed"] and not private and "scraperctl retry" not in problems
        again = f" `scraperctl retry {task['id']}` tries the failed URLs again." if can_retry else ""
        return BadRun(f"{name} completed, but the run is bad: {_uncapitalized(problems)}{again}")
    return None


def _uncapitalized(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:] if sentence.split()[0].istitle() else sentence


def print_result_warnings(task: TaskView) -> None:
    """Warns about things that did not make the run bad, but may have made its results wrong or incomplete."""
    sometimes_empty = [
        words for name, words in empty_fields(task).items() if task["filled"].get(name) or task["verdict"] != "bad"
    ]
    cut_pages = task["skipped_links"].get("next_page")
    ends_early = task["failed"] and (task["options"].get("next") or task["options"].get("next_param"))
    has_paging_problem = any(problem["check"] == "paging" for problem in task["problems"])
    paging_warnings = (
        cut_pages and f"the next page was not followed from {format_count(cut_pages, 'page')}, whose `detail` says why",
        ends_early and f"{format_count(task['failed'], 'URL')} failed, and paging ends at a page that fails",
    )
    for warning in (
        max_pages_notice(task),
        common_redirect_notice(task),
        empty_shell_notice(task),
        sometimes_empty and f"empty fields: {'; '.join(sometimes_empty)}",
        *(() if has_paging_problem else paging_warnings),
    ):
        if warning:
            warn(f"{warning}.")
    for remark in task["notes"]:
        warn(remark)
    warn_about_duplicate_keys(task)


def warn_about_duplicate_keys(task: TaskView) -> None:
    if duplicates := duplicate_keys(task):
        warn(f"duplicate keys: {duplicates}. Items that share a key are not compared; --key must tell them apart.")


def report_outcome(task: TaskView, *, private: bool = False) -> None:
    """Prints how the task ended. If the exit code should not be 0, it raises the error that carries that code."""
    print_result_warnings(task)
    if error := exit_error(task, private=private):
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
