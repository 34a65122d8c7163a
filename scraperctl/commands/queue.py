"""The commands that show and change the task queue: list, show, pause, resume, stop, accept, delete and more.

This module must not import msgspec or rich, so that `scraperctl list` starts quickly.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import click

from scraperctl.commands.common import (
    command,
    confirm,
    get_client,
    if_interrupted,
    json_option,
    parsed_by,
    report,
    task_argument,
)
from scraperctl.display.tasks import describe_position, describe_status, task_details, task_label, task_table
from scraperctl.display.terminal import note, print_error, print_json, supports_ansi
from scraperctl.display.text import line
from scraperd.model.errors import Refused, suggestion

if TYPE_CHECKING:
    from scraperd.protocol.views import TaskView

_MOVES = ("up", "down", "top", "bottom")


@command("list", "scraperctl list", "scraperctl list --completed --json")
@click.option("--completed", is_flag=True, help="The completed tasks instead.")
@click.option("--all", "everything", is_flag=True, help="The queue and the completed tasks.")
@json_option
def list_(completed: bool, everything: bool, as_json: bool) -> None:
    """Show the queue in order, or the completed tasks."""
    if completed and everything:
        raise click.UsageError("--completed and --all exclude each other.")
    tasks = get_client().list("all" if everything else "completed" if completed else "queue")
    nothing = "The queue is empty. `list --completed` shows the tasks that have completed."
    if everything or completed:
        nothing = "There are no tasks." if everything else "No task has completed."
    bar_width = 10 if supports_ansi(sys.stdout) and not completed else 0
    report(tasks, as_json, lambda width: task_table(tasks, width, bar_width=bar_width), if_empty=nothing)


@command("show", "scraperctl show 7", "scraperctl show shops --json")
@task_argument()
@json_option
def show(task: str, as_json: bool) -> None:
    """Show one task: its progress, failures, limits and options."""
    view = get_client().show(task)
    report(view, as_json, lambda _: task_details(view))


@command("pause", "scraperctl pause 7")
@task_argument(many=True)
@json_option
def pause(tasks: tuple[str, ...], as_json: bool) -> None:
    """Start no more requests, and keep the slot.

    Requests in flight finish. To let the next task work, use stop.
    """
    _apply_to_each(tasks, get_client().pause, as_json, describe_status)


@command("resume", "scraperctl resume 7 8")
@task_argument(many=True)
@json_option
def resume(tasks: tuple[str, ...], as_json: bool) -> None:
    """Continue a paused or stopped task.

    A stopped task waits for a slot, at the place that it had in the queue.
    """
    _apply_to_each(tasks, get_client().resume, as_json, describe_status)


@command("stop", "scraperctl stop shops")
@task_argument(many=True)
@json_option
def stop(tasks: tuple[str, ...], as_json: bool) -> None:
    """Cancel a task's requests, and free its slot.

    Its results stay, and resume continues from there.
    """
    _apply_to_each(tasks, get_client().stop, as_json, describe_status)


@command("accept", "scraperctl accept 7", "scraperctl accept shop")
@task_argument(many=True)
@json_option
def accept(tasks: tuple[str, ...], as_json: bool) -> None:
    """Make a bad run good, when the site really has changed.

    The next run is then compared with this one. `results` and `changes` write the files that the run did not replace.
    """
    _apply_to_each(tasks, get_client().accept, as_json, lambda view: f"Task {task_label(view)} is a good run.")


@command("delete", "scraperctl delete 7 8", "scraperctl delete shops --force")
@task_argument(many=True)
@click.option("--force", is_flag=True, help="Even if it holds a slot, or an unfinished task's --since needs it.")
@json_option
def delete(tasks: tuple[str, ...], force: bool, as_json: bool) -> None:
    """Remove a task and its results."""
    client = get_client()
    _apply_to_each(
        tasks, lambda task: client.delete(task, force), as_json, lambda view: f"Task {task_label(view)} is deleted."
    )


def _apply_to_each(
    tasks: Iterable[str], action: Callable[[str], TaskView], as_json: bool, describe: Callable[[TaskView], str]
) -> None:
    """Applies an action to each task. If the daemon refuses one, the rest are still tried, and the exit code is 1."""
    changed, refused = [], False
    for task in dict.fromkeys(tasks):
        try:
            with if_interrupted(f"The daemon may carry the command out for task {task} all the same."):
                changed.append(action(task))
        except Refused as error:
            print_error(str(error))
            refused = True
        else:
            if not as_json:
                note(describe(changed[-1]))
    if as_json and changed:
        print_json(changed)
    if refused:
        raise click.exceptions.Exit(Refused.exit_code)


def _parse_position(text: str) -> int | str:
    if text in _MOVES:
        return text
    if text.isdecimal() and int(text) > 0:
        return min(int(text), 2**31)
    raise ValueError(f"expected {', '.join(_MOVES)} or a position from 1, not {text!r}.{suggestion(text, _MOVES)}")


@command("move", "scraperctl move 7 top", "scraperctl move shops 2")
@task_argument()
@click.argument(
    "to",
    metavar="up|down|top|bottom|N",
    callback=parsed_by(_parse_position),
    shell_complete=lambda _context, _parameter, typed: [place for place in _MOVES if place.startswith(typed)],
)
@json_option
def move(task: str, to: int | str, as_json: bool) -> None:
    """Move a task within the queue.

    N is a position in the queue, from 1. No task loses its slot by a move.
    """
    view = get_client().move(task, to)
    confirm(view, as_json, describe_position(view))


def _parse_slot_count(text: str) -> int | str:
    from scraperd.model.config import MAX_SLOTS  # too slow to load for the other commands here

    if text != "default" and not (text.isdecimal() and int(text) <= MAX_SLOTS):
        raise ValueError(f"expected a whole number up to {MAX_SLOTS}, or default, not {text!r}.")
    return text if text == "default" else int(text)


@command("slots", "scraperctl slots 3", "scraperctl slots default")
@click.argument("to", metavar="[N|default]", required=False, callback=parsed_by(_parse_slot_count))
@json_option
def slots(to: int | str | None, as_json: bool) -> None:
    """Show or set how many tasks work at once.

    A number set here is stored, and overrides max_active_tasks in the config until `slots default`. Lowering it
    takes no slot from a task that has one.
    """
    view = get_client().slots(to)
    report(view, as_json, lambda _: [line(str(view["slots"]))])
    if not as_json:
        note(f"{view['used']} in use. The number is {'set by command' if view['stored'] else 'from the config'}.")
