"""The op that gives what has changed since the task that one is compared with."""

import msgspec

from scraperd.model.errors import Refused
from scraperd.protocol import messages
from scraperd.protocol.views import TaskView
from scraperd.store import records, results
from scraperd.store.base import Store
from scraperd.store.changes import baseline
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.control.task_views import TaskViews
from scraperd.supervisor.pacing import POLL_SECONDS, Bell, Stride


class ChangesOps:
    def __init__(self, store: Store, views: TaskViews, wrote: Bell) -> None:
        self._store = store
        self._views = views
        self._wrote = wrote

    def changes(self, caller: Caller, request: messages.Changes) -> TaskView:
        """An unfinished task is compared as it stands."""
        task = self._store.read(records.find, request.task)
        if request.round is not None:
            wanted = request.round
        elif task.status == "completed" and task.tracking:
            wanted = task.tracking.round
        else:
            wanted = self._store.write(baseline.request_comparison, task.id)
        while (compared := self._round_of(task.id)) is None or compared < wanted:
            self._wrote.wait(POLL_SECONDS)
            caller.check_is_there()
        after, stride = request.after, Stride(first=64, least=1, most=4000)
        while request.round in (None, compared):
            with stride.step() as limit:
                rows = self._store.read(results.changes, task.id, after, limit)
            if not rows:
                break
            after = rows[-1][0]
            caller.send(
                "chunk", {"rows": msgspec.json.encode([row for _, row in rows]), "after": after, "round": compared}
            )
        if self._round_of(task.id) != compared or request.round not in (None, compared):
            raise Refused(f"{task.label} was compared anew while its changes were being read. Try again.")
        return self._views.show(task.id)

    def _round_of(self, task: int) -> int | None:
        """None while its rows are being written."""
        tracking = self._store.read(records.find, task).tracking
        return tracking.round if tracking and tracking.state == "ready" else None
