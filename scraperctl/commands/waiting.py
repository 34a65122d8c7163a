"""The commands that stay until a task ends."""

import contextlib
import itertools
import sys
import time
from collections.abc import Iterator

import click

from scraperctl.client import Client
from scraperctl.client.ops import ENDED
from scraperctl.client.patience import AWAY
from scraperctl.commands.ending import MaxFailed, conclude, ending_flags, fault_of, goes_on, known
from scraperctl.commands.holdups import Holdups
from scraperctl.commands.shared import command, connected, if_interrupted, json_option, task_argument
from scraperctl.display.lines import line
from scraperctl.display.progress import progress, task_progress
from scraperctl.display.tasks import percent
from scraperctl.display.terminal import is_screen, print_json, print_lines
from scraperd.model.units import show_time
from scraperd.protocol.views import FetcherView, TaskView

_RECENT_SECONDS = 5  # a fetcher killed just before `watch` started, as after `add`, still counts as news


@command("wait", "scraperctl wait 7", "scraperctl wait shops --max-wait 2h --max-failed 5% && echo ready")
@task_argument()
@ending_flags
@json_option
def wait(task: str, max_wait: float | None, max_failed: MaxFailed, as_json: bool) -> None:
    """Wait until a task ends, and tell how by the exit code.

    Exits 0 if it completed; 4 if too many URLs failed or a field was empty on every page; 5 if it was stopped or
    deleted; 6 if --max-wait ran out. A daemon that is away for up to a minute is waited for.
    """
    client = connected()
    views = watched(client, task, max_wait)
    first = next(views)
    with if_interrupted(goes_on(first)), known(first):
        view = await_end(client, itertools.chain([first], views))
    if as_json:
        print_json(view)
    conclude(view, max_failed)


def watched(client: Client, task: int | str, max_wait: float | None) -> Iterator[TaskView]:
    """The task, as often as its progress can be shown."""
    return client.watch(task, max_wait, every=0.25 if is_screen(sys.stderr) else 2.0)


def await_end(client: Client, views: Iterator[TaskView]) -> TaskView:
    holdups = Holdups(client)
    with progress() as draw:
        for view in views:
            holdups.tell(view)
            if view["status"] not in ENDED:
                draw(task_progress(view))
    return view


@command("watch", "scraperctl watch 7", "scraperctl watch shops --fetchers")
@task_argument()
@click.option("--fetchers", is_flag=True, help="Also a line for each of the task's fetchers.")
@ending_flags
@click.option("--json", "as_json", is_flag=True, help="Print the task as a line of JSON instead.")
def watch(task: str, fetchers: bool, max_wait: float | None, max_failed: MaxFailed, as_json: bool) -> None:
    """Print a task's progress each second until it ends.

    A fetcher that is killed for its timeout gets a line too. Exits as wait does.
    """
    client = connected()
    since = show_time(int(time.time()) - _RECENT_SECONDS)
    views = client.watch(task, max_wait)
    first = next(views)
    holdups, last_event = Holdups(client), None
    with if_interrupted(goes_on(first)), known(first):
        for view in itertools.chain([first], views):
            holdups.tell(view)
            if as_json:
                alive = {"fetchers": _fetchers_of(client, view)} if fetchers else {}
                print_json({**view, **alive}, one_line=True)
                continue
            with contextlib.suppress(*AWAY):  # the next round catches up
                for event in client.log(view["id"], last_event):
                    last_event = event["id"]
                    if event["kind"] == "timeout" and event["at"] >= since:
                        _print(f"timeout: {event['fetcher']}")
            _print(f"Task: {percent(view)} % Total: {view['total']} Done: {view['done']} Fail: {view['failed']}")
            for it in _fetchers_of(client, view) if fetchers else ():
                _print(f"alive: {it['name']} keep alive = {it['alive']} cur = {it['host'] or '-'} [{it['state']}]")
    if view["status"] in ENDED and not as_json:
        _print(f"{view['status']}: Done => {view['done']} Fail => {view['failed']}")
    if fault := fault_of(view, max_failed):
        raise fault


def _fetchers_of(client: Client, task: TaskView) -> list[FetcherView]:
    if task["status"] not in ENDED:
        with contextlib.suppress(*AWAY):
            return [fetcher for fetcher in client.fetchers() if fetcher["task"] == task["id"]]
    return []


def _print(text: str) -> None:
    print_lines([line(text)])
