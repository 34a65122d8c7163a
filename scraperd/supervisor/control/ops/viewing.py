"""Ops that read tasks and their results."""

import zlib
from time import monotonic
from typing import Any

import msgspec

from scraperd.model.result import KeptPage, shown_result
from scraperd.model.task import Task
from scraperd.model.units import show_time
from scraperd.protocol import messages
from scraperd.protocol.views import PageView, TaskView
from scraperd.store import queue, records
from scraperd.store import results as stored
from scraperd.store.results import ResultRow
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.daemon import Daemon
from scraperd.supervisor.pacing import Stride

LONGEST_WAIT = 60.0
POLL_SECONDS = 0.25  # other nodes' results ring no bell here
_ENDED = ("completed", "stopped")


def list_tasks(daemon: Daemon, caller: Caller, request: messages.List) -> list[TaskView]:
    return [daemon.view(*pair) for pair in daemon.store.read(queue.listed, request.which)]


def show(daemon: Daemon, caller: Caller, request: messages.Show) -> TaskView:
    return daemon.show(request.task)


def log(daemon: Daemon, caller: Caller, request: messages.Log) -> list[dict[str, Any]]:
    return daemon.store.read(records.events, request.task, request.after)


def wait(daemon: Daemon, caller: Caller, request: messages.Wait) -> TaskView:
    deadline = monotonic() + min(request.seconds, LONGEST_WAIT)
    view = daemon.show(request.task)
    while view["status"] not in _ENDED and (left := deadline - monotonic()) > 0:
        daemon.queue_changed.wait(min(left, 1.0))
        caller.check_is_there()
        view = daemon.show(view["id"])
    return view


def results(daemon: Daemon, caller: Caller, request: messages.Results) -> TaskView:
    task, position = daemon.store.read(queue.show, request.task)
    after, stride = request.after, Stride(first=8, least=1, most=2000)
    read = stored.by_arrival if request.follow else stored.in_order
    caller.send("chunk", {"rows": b"[]", "after": after, "task": daemon.view(task, position)})
    while True:
        with stride.step() as limit:
            rows = daemon.store.read(read, task.id, after, limit)
            shown = [shown_row(task, row) for row in rows if _is_wanted(row.result.error, request.only)]
        if rows:
            after = rows[-1].arrival if request.follow else rows[-1].n
            caller.send("chunk", {"rows": msgspec.json.encode(shown), "after": after})
        if len(rows) == limit:
            continue
        # The task was read before the rows, so that if it had ended by then, none can be missing.
        if not request.follow or task.status in _ENDED:
            return daemon.show(task.id)  # refused if it was deleted meanwhile, and so gave only a part
        daemon.wrote.wait(POLL_SECONDS)
        caller.check_is_there()
        task = daemon.store.read(records.find, task.id)


def shown_row(task: Task, row: ResultRow) -> dict[str, Any]:
    return shown_result(row.n, row.entry, row.input, row.result, task.options.follows_links or task.options.sitemap)


def pages(daemon: Daemon, caller: Caller, request: messages.Pages) -> TaskView:
    task, n = daemon.store.read(records.find, request.task), 0
    while found := daemon.store.read(stored.next_page, task.id, n + 1):
        n, kept = found[0], msgspec.msgpack.decode(found[1], type=KeptPage)
        if kept.body is not None and kept.result.status and _is_wanted(kept.result.error, request.only):
            page = PageView(
                n=n,
                url=kept.url,
                fetched_at=show_time(kept.result.fetched_at),
                address=kept.address,
                status=kept.result.status,
                reason=kept.reason,
                headers=kept.headers,
                body=zlib.decompress(kept.body),
            )
            caller.send("chunk", [page])
    return daemon.show(task.id)


def _is_wanted(error: str | None, only: messages.Only) -> bool:
    return only is None or (error is None) == (only == "ok")
