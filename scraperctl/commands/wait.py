"""The `wait` and `watch` commands, which block until a task ends, and the progress reporting that `run` shares."""

import contextlib
import itertools
import sys
import time
from collections.abc import Iterator

import click

from scraperctl.client import ENDED, Client
from scraperctl.client.connection import OUTAGE_ERRORS
from scraperctl.commands.common import command, get_client, if_interrupted, json_option, task_argument
from scraperctl.commands.exit_codes import (
    deletion_as_abandonment,
    exit_error,
    report_outcome,
    still_running_note,
    wait_flags,
)
from scraperctl.display.progress import progress, task_progress
from scraperctl.display.tasks import cool_down_notice, percent, task_label
from scraperctl.display.terminal import note, print_json, print_lines, supports_ansi
from scraperctl.display.text import line
from scraperd.model.lifecycle import HOLDS_SLOT
from scraperd.model.text import format_time
from scraperd.protocol.views import FetcherView, TaskView

_MAX_NAMED_TASKS = 3
_MAX_QUEUE_TO_LIST = 200  # a longer queue is too costly to fetch just to name three tasks
_LONG_COOL_DOWN_SECONDS = 30  # a waiting user is not told of a shorter cool-down
_RECENT_SECONDS = 5  # `watch` also reports fetchers killed this long before it started, as just after `add`


@command("wait", "scraperctl wait 7", "scraperctl wait shops --max-wait 2h --max-failed 5% && echo ready")
@task_argument()
@wait_flags
@json_option
def wait(task: str, max_wait: float | None, max_failed: str | None, as_json: bool) -> None:
    """Wait until a task ends. The exit code tells how it ended.

    Exits 0 if it completed and the run is good; 4 if the run is bad; 5 if it was stopped or deleted; 6 if --max-wait
    ran out. A daemon that is away for up to a minute is waited for.
    """
    client = get_client()
    views = poll_task(client, task, max_wait, max_failed)
    first = next(views)
    with if_interrupted(still_running_note(first)), deletion_as_abandonment(first):
        view = wait_with_progress(client, itertools.chain([first], views))
    if as_json:
        print_json(view)
    report_outcome(view)


def poll_task(
    client: Client, task: int | str, max_wait: float | None, max_failed: str | None = None
) -> Iterator[TaskView]:
    """Yields the task's state until it ends: four times a second on a terminal, and otherwise every two seconds."""
    return client.watch(task, max_wait, every=0.25 if supports_ansi(sys.stderr) else 2.0, max_failed=max_failed)


def wait_with_progress(client: Client, views: Iterator[TaskView]) -> TaskView:
    """Draws a progress line for each state of the task in `views`, and returns the last state."""
    reporter = WaitReporter(client)
    with progress() as draw:
        for view in views:
            reporter.report(view)
            if view["status"] not in ENDED:
                draw(task_progress(view))
    return view


@command("watch", "scraperctl watch 7", "scraperctl watch shops --fetchers")
@task_argument()
@click.option("--fetchers", is_flag=True, help="Also a line for each of the task's fetchers.")
@wait_flags
@click.option("--json", "as_json", is_flag=True, help="Print the task as a line of JSON instead.")
def watch(task: str, fetchers: bool, max_wait: float | None, max_failed: str | None, as_json: bool) -> None:
    """Print a task's progress each second until it ends.

    A fetcher that is killed for its timeout gets a line too. Exits as wait does.
    """
    client = get_client()
    since = format_time(int(time.time()) - _RECENT_SECONDS)
    views = client.watch(task, max_wait, max_failed=max_failed)
    first = next(views)
    reporter, last_event = WaitReporter(client), None
    with if_interrupted(still_running_note(first)), deletion_as_abandonment(first):
        for view in itertools.chain([first], views):
            reporter.report(view)
            if as_json:
                alive = {"fetchers": _fetchers_of(client, view)} if fetchers else {}
                print_json({**view, **alive}, one_line=True)
                continue
            with contextlib.suppress(*OUTAGE_ERRORS):  # the next poll fetches the events that this one missed
                for event in client.log(view["id"], last_event):
                    last_event = event["id"]
                    if event["kind"] == "timeout" and event["at"] >= since:
                        _print(f"timeout: {event['fetcher']}")
            _print(f"Task: {percent(view)} % Total: {view['total']} Done: {view['done']} Fail: {view['failed']}")
            for it in _fetchers_of(client, view) if fetchers else ():
                _print(f"alive: {it['name']} keep alive = {it['alive']} cur = {it['host'] or '-'} [{it['state']}]")
    if view["status"] in ENDED and not as_json:
        _print(f"{view['status']}: Done => {view['done']} Fail => {view['failed']}")
    if error := exit_error(view):
        raise error


def _fetchers_of(client: Client, task: TaskView) -> list[FetcherView]:
    """Returns the task's fetchers, or an empty list if the task has ended or the daemon is unavailable."""
    if task["status"] not in ENDED:
        with contextlib.suppress(*OUTAGE_ERRORS):
            return [fetcher for fetcher in client.fetchers() if fetcher["task"] == task["id"]]
    return []


def _print(text: str) -> None:
    print_lines([line(text)])


class WaitReporter:
    """Tells a waiting user why a task is not making progress, such as being queued. Each reason is given once."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._reported: set[str] = set()
        self._pending: int | None = None

    def report(self, task: TaskView) -> None:
        """Takes the task's latest state, and prints why it is held up if that reason has not been printed yet."""
        stalled, self._pending = self._pending in (None, task["pending"]), task["pending"]
        reason: str = "halted" if task["status"] == "work" and stalled else task["status"]
        reason = "declined" if task["declined"] else reason
        if task["resting"] and task["resting"]["seconds"] > _LONG_COOL_DOWN_SECONDS and "resting" not in self._reported:
            reason = "resting"
        if reason == "waitSlot" and reason in self._reported:  # a task ahead of it may be paused at any time
            reason = "behind_paused"
        if reason in self._reported:
            return
        with contextlib.suppress(*OUTAGE_ERRORS):
            if sentence := self._explain(reason, task):
                self._reported.add(reason)
                note(sentence)

    def _explain(self, reason: str, task: TaskView) -> str | None:
        match reason:
            case "waitSlot" | "declined":
                return self._explain_queued(task)
            case "behind_paused":
                return paused_notice(self._client, task)
            case "paused":
                return f"Task {task_label(task)} is paused. `scraperctl resume {task['id']}` goes on with it."
            case "resting":
                return f"Task {task_label(task)} waits: {cool_down_notice(task)}."
            case "halted":
                halted = self._client.status()["halted"]
                return halted and f"Work is halted: {halted}"
        return None

    def _explain_queued(self, task: TaskView) -> str | None:
        """Returns a sentence that says what a queued task waits for: a capable node, another task, or a slot."""
        if why := task["declined"]:
            return f"Task {task_label(task)} waits, since {why}."
        if task["waits_for"]:
            return f"Task {task_label(task)} waits for the results of task {task['waits_for']}."
        status = self._client.status()
        if not status["slots"]:
            return f"Task {task_label(task)} is queued, and there are no slots. `scraperctl slots 1` makes one."
        if sum(count for name, count in status["tasks"].items() if name != "completed") > _MAX_QUEUE_TO_LIST:
            return f"Task {task_label(task)} is queued, at position {task['position']}."
        ahead = [
            f"{other['id']} ({other['name']}{', paused' * (other['status'] == 'paused')})"
            for other in self._client.list()
            if other["id"] != task["id"] and _is_ahead(other, task)
        ]
        more = f" and {len(ahead) - _MAX_NAMED_TASKS} more" if len(ahead) > _MAX_NAMED_TASKS else ""
        names = ", ".join(ahead[:_MAX_NAMED_TASKS]) + more
        return names and f"Task {task_label(task)} is queued behind task{'s' * (len(ahead) > 1)} {names}."


def paused_notice(client: Client, task: TaskView) -> str:
    """Returns a sentence for a queued task that cannot start because paused tasks hold every slot, and otherwise ""."""
    with contextlib.suppress(*OUTAGE_ERRORS):
        status = client.status()
        if status["tasks"]["paused"] >= status["slots"] > 0 and not (task["waits_for"] or task["declined"]):
            paused = [other for other in client.list() if other["status"] == "paused"][:_MAX_NAMED_TASKS]
            if paused:
                return (
                    f"Task {task_label(task)} cannot start, since every slot is held by a paused task: "
                    f"{', '.join(map(task_label, paused))}. `scraperctl resume {paused[0]['id']}` goes on with it, and "
                    f"`scraperctl stop {paused[0]['id']}` frees its slot."
                )
    return ""


def _is_ahead(other: TaskView, task: TaskView) -> bool:
    """Returns whether `other` holds a slot, or will get one before `task` does."""
    if other["status"] == "waitSlot" and not other["waits_for"]:
        return (other["position"] or 0) < (task["position"] or 0)
    return other["status"] in HOLDS_SLOT
