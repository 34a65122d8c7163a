"""Ops that read tasks and their results."""

import zlib
from time import monotonic
from typing import Any

import msgspec

from scraperd.model.options import shown_options
from scraperd.model.result import KeptPage, result_viewer
from scraperd.model.units import show_time
from scraperd.protocol import messages
from scraperd.protocol.views import PageView, TaskView
from scraperd.store import queue, records
from scraperd.store import results as stored
from scraperd.store.base import Store
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.control.task_views import TaskViews
from scraperd.supervisor.pacing import POLL_SECONDS, Bell, Stride

LONGEST_WAIT = 60.0
_ENDED = ("completed", "stopped")


class ViewingOps:
    def __init__(self, store: Store, views: TaskViews, queue_changed: Bell, wrote: Bell) -> None:
        self._store = store
        self._views = views
        self._queue_changed = queue_changed
        self._wrote = wrote

    def list_tasks(self, caller: Caller, request: messages.List) -> list[TaskView]:
        return [self._views.view(*pair) for pair in self._store.read(queue.list_tasks, request.which)]

    def show(self, caller: Caller, request: messages.Show) -> TaskView:
        return self._views.show(request.task)

    def log(self, caller: Caller, request: messages.Log) -> list[dict[str, Any]]:
        return self._store.read(records.events, request.task, request.after)

    def wait(self, caller: Caller, request: messages.Wait) -> TaskView:
        deadline = monotonic() + min(request.seconds, LONGEST_WAIT)
        view = self._views.show(request.task)
        while view["status"] not in _ENDED and (left := deadline - monotonic()) > 0:
            self._queue_changed.wait(min(left, 1.0))
            caller.check_is_there()
            view = self._views.show(view["id"])
        return view

    def results(self, caller: Caller, request: messages.Results) -> TaskView:
        task, position = self._store.read(queue.show, request.task)
        after, stride = request.after, Stride(first=8, least=1, most=2000)
        read = stored.by_arrival if request.follow else stored.in_order
        show = result_viewer(shown_options(task.options), with_links=request.links)
        caller.send("chunk", {"rows": b"[]", "after": after, "task": self._views.view(task, position)})
        while True:
            with stride.step() as limit:
                rows = self._store.read(read, task.id, after, limit)
                shown = [show(row) for row in rows if _is_wanted(row.result.error, request.only)]
            if rows:
                after = rows[-1].arrival if request.follow else rows[-1].n
                caller.send("chunk", {"rows": msgspec.json.encode(shown), "after": after})
                continue
            # The task was read before the rows, so that if it had ended by then, none can be missing.
            if not request.follow or task.status in _ENDED:
                return self._views.show(task.id)  # refused if it was deleted meanwhile, and so gave only a part
            self._wrote.wait(POLL_SECONDS)
            caller.check_is_there()
            task = self._store.read(records.find, task.id)

    def pages(self, caller: Caller, request: messages.Pages) -> TaskView:
        task, n = self._store.read(records.find, request.task), request.after
        while found := self._store.read(stored.next_page, task.id, n + 1):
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
        return self._views.show(task.id)


def _is_wanted(error: str | None, only: messages.Only) -> bool:
    return only is None or (error is None) == (only == "ok")
