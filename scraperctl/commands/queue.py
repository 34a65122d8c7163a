"""The commands that show the queue and steer its tasks."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import click

from scraperctl.commands.shared import (
    command,
    confirm,
    connected,
    if_interrupted,
    json_option,
    parsed_by,
    report,
    task_argument,
)
from scraperctl.display.lines import line
from scraperctl.display.tasks import position, state, task_details, task_table, title
from scraperctl.display.terminal import complain, is_screen, note, print_json
from scraperd.model.errors import Refused, suggestion

if TYPE_CHECKING:
    from scraperd.protocol.views import TaskView

_PLACES = ("up", "down", "top", "bottom")


@command("list", "scraperctl list", "scraperctl list --completed --json")
@click.option("--completed", is_flag=True, help="The completed tasks instead.")
@click.option("--all", "everything", is_flag=True, help="The queue and the completed tasks.")
@json_option
def list_(completed: bool, everything: bool, as_json: bool) -> None:
    """Show the queue in order, or the completed tasks."""
    if completed and everything:
        raise click.UsageError("--completed and --all exclude each other.")
    tasks = connected().list("all" if everything else "completed" if completed else "queue")
    nothing = "The queue is empty. `list --completed` shows the tasks that have completed."
    if everything or completed:
        nothing = "There are no tasks." if everything else "No task has completed."
    bar_width = 10 if is_screen(sys.stdout) and not completed else 0
    report(tasks, as_json, lambda width: task_table(tasks, width, bar_width=bar_width), if_empty=nothing)


@command("show", "scraperctl show 7", "scraperctl show shops --json")
@task_argument()
@json_option
def show(task: str, as_json: bool) -> None:
    """Show one task: its progress, failures, limits and options."""
    view = connected().show(task)
    report(view, as_json, lambda _: task_details(view))


@command("pause", "scraperctl pause 7")
@task_argument(many=True)
@json_option
def pause(tasks: tuple[str, ...], as_json: bool) -> None:
    """Start no more requests, and keep the slot.

    Requests in flight finish. To let the next task work, use stop.
    """
    _each(tasks, connected().pause, as_json, state)


@command("resume", "scraperctl resume 7 8")
@task_argument(many=True)
@json_option
def resume(tasks: tuple[str, ...], as_json: bool) -> None:
    """Go on with a paused or stopped task.

    A stopped task waits for a slot, at the place that it had in the queue.
    """
    _each(tasks, connected().resume, as_json, state)


@command("stop", "scraperctl stop shops")
@task_argument(many=True)
@json_option
def stop(tasks: tuple[str, ...], as_json: bool) -> None:
    """Cancel a task's requests, and free its slot.

    Its results stay, and resume goes on from there.
    """
    _each(tasks, connected().stop, as_json, state)


@command("delete", "scraperctl delete 7 8", "scraperctl delete shops --force")
@task_argument(many=True)
@click.option("--force", is_flag=True, help="Even if it holds a slot, or an unfinished task's --since needs it.")
@json_option
def delete(tasks: tuple[str, ...], force: bool, as_json: bool) -> None:
    """Remove a task and its results."""
    client = connected()
    _each(tasks, lambda task: client.delete(task, force), as_json, lambda view: f"Task {title(view)} is deleted.")


def _each(tasks: Iterable[str], act: Callable[[str], TaskView], as_json: bool, said: Callable[[TaskView], str]) -> None:
    """One task's refusal does not spare the others."""
    changed, refused = [], False
    for task in dict.fromkeys(tasks):
        try:
            with if_interrupted(f"The daemon may carry the command out for task {task} all the same."):
                changed.append(act(task))
        except Refused as error:
            complain(str(error))
            refused = True
        else:
            if not as_json:
                note(said(changed[-1]))
    if as_json and changed:
        print_json(changed)
    if refused:
        raise click.exceptions.Exit(Refused.exit_code)


def _place(text: str) -> int | str:
    if text in _PLACES:
        return text
    if text.isdecimal() and int(text) > 0:
        return min(int(text), 2**31)
    raise ValueError(f"expected {', '.join(_PLACES)} or a position from 1, not {text!r}.{suggestion(text, _PLACES)}")


@command("move", "scraperctl move 7 top", "scraperctl move shops 2")
@task_argument()
@click.argument(
    "to",
    metavar="up|down|top|bottom|N",
    callback=parsed_by(_place),
    shell_complete=lambda _context, _parameter, typed: [place for place in _PLACES if place.startswith(typed)],
)
@json_option
def move(task: str, to: int | str, as_json: bool) -> None:
    """Move a task within the queue.

    N is a position in the queue, from 1. No task loses its slot by a move.
    """
    view = connected().move(task, to)
    confirm(view, as_json, position(view))


def _slot_count(text: str) -> int | str:
    from scraperd.model.config import MAX_SLOTS  # too slow to load for the other commands here

    if text != "default" and not (text.isdecimal() and int(text) <= MAX_SLOTS):
        raise ValueError(f"expected a whole number up to {MAX_SLOTS}, or default, not {text!r}.")
    return text if text == "default" else int(text)


@command("slots", "scraperctl slots 3", "scraperctl slots default")
@click.argument("to", metavar="[N|default]", required=False, callback=parsed_by(_slot_count))
@json_option
def slots(to: int | str | None, as_json: bool) -> None:
    """Show or set how many tasks work at once.

    A number set here is stored, and beats max_active_tasks in the config until `slots default`. Lowering it takes no
    slot from a task that has one.
    """
    view = connected().slots(to)
    report(view, as_json, lambda _: [line(str(view["slots"]))])
    if not as_json:
        note(f"{view['used']} in use. The number is {'set by command' if view['stored'] else 'from the config'}.")
