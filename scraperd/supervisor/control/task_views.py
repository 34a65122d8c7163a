"""Tasks and results as clients see them: what the store holds, with this node's live figures."""

from collections.abc import Sequence

from scraperd.model.task import Task
from scraperd.protocol.views import Intake, TaskView
from scraperd.store import queue
from scraperd.store.base import Store
from scraperd.supervisor.configuration import ConfigFile
from scraperd.supervisor.fleet.gauges import Gauges, slowest_host
from scraperd.supervisor.flow.recorder import Recorder
from scraperd.supervisor.halts import Halts


class TaskViews:
    def __init__(self, file: ConfigFile, store: Store, halts: Halts, recorder: Recorder, gauges: Gauges) -> None:
        self._file = file
        self._store = store
        self._halts = halts
        self._recorder = recorder
        self._gauges = gauges

    def view(self, task: Task, position: int | None) -> TaskView:
        disk_limits = bool(self._halts.reason) or self._recorder.is_slow
        return self._gauges.view(task, position, self._file.config.hosts, disk_limits)

    def show(self, reference: int | str) -> TaskView:
        return self.view(*self._store.read(queue.show, reference))

    def intake(self, task_id: int, taken: int, merged: int, bad: int, warnings: Sequence[str] = ()) -> Intake:
        task, position = self._store.read(queue.show, task_id)
        slowest = slowest_host(task, self._file.config.hosts, notes={})
        return Intake(
            task=self.view(task, position),
            taken=taken,
            merged=merged,
            bad=bad,
            slowest=slowest,
            warnings=list(warnings),
        )
