"""The context of the handlers in `ops/`: the parts of the supervisor, and the builder of their task views."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gevent.event import Event

from scraperd.model.task import Task
from scraperd.protocol.views import Intake, Limit, TaskView
from scraperd.store import queue
from scraperd.store.base import Store
from scraperd.supervisor.background import BackgroundWorker, Purger
from scraperd.supervisor.config import ConfigFile
from scraperd.supervisor.control.lists import ListImporter
from scraperd.supervisor.control.metrics import MetricsCollector
from scraperd.supervisor.control.waiters import Waiters
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.fleet.progress import ProgressTracker, slowest_host
from scraperd.supervisor.greenlets import Broadcast
from scraperd.supervisor.halts import Halts
from scraperd.supervisor.membership import Membership
from scraperd.supervisor.outage import OutageMonitor
from scraperd.supervisor.planner import Planner
from scraperd.supervisor.recorder import Recorder


class TaskViews:
    """Builds the view of a task that clients get, from the stored task and this node's live measurements."""

    def __init__(
        self,
        file: ConfigFile,
        store: Store,
        halts: Halts,
        recorder: Recorder,
        progress: ProgressTracker,
        outages: OutageMonitor,
    ) -> None:
        self._file = file
        self._store = store
        self._halts = halts
        self._recorder = recorder
        self._progress = progress
        self._outages = outages

    def view(self, task: Task, position: int | None) -> TaskView:
        limit: Limit | None = None
        if self._halts.reason or self._recorder.is_slow:
            limit = "disk"
        elif self._outages.is_in_outage(task.id):
            limit = "network"
        return self._progress.view(task, position, self._file.config.hosts, limit)

    def show(self, reference: int | str) -> TaskView:
        """Reads the task with that id or name from the store, and returns its view."""
        return self.view(*self._store.read(queue.show, reference))

    def intake(self, task_id: int, taken: int, merged: int, bad: int, warnings: Sequence[str] = ()) -> Intake:
        """Returns the reply to a command that took a list: the task, the counts of lines, and the slowest host."""
        task, position = self._store.read(queue.show, task_id)
        slowest = slowest_host(task, self._file.config.hosts, host_states={})
        return Intake(
            task=self.view(task, position),
            taken=taken,
            merged=merged,
            bad=bad,
            slowest=slowest,
            warnings=list(warnings),
        )


@dataclass(frozen=True, kw_only=True)
class OpContext:
    """The parts of the supervisor that handlers may use. Each handler receives this as its first argument."""

    config_file: ConfigFile
    store: Store
    state_dir: Path
    started_at: float  # on the monotonic clock
    views: TaskViews
    loader: ListImporter
    waiters: Waiters
    planner: Planner
    recorder: Recorder
    fleet: Fleet
    progress: ProgressTracker
    membership: Membership
    halts: Halts
    background: BackgroundWorker
    purger: Purger
    metrics: MetricsCollector
    queue_changed: Broadcast  # notified when a task's status, options or position changes
    committed: Broadcast  # notified after each commit of this node, and when another node announces one
    stopping: Event  # setting it shuts the daemon down
    reload: Callable[[], list[str]]
