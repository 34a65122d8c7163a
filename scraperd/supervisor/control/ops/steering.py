"""Ops that change what the queue does."""

from scraperd.protocol import messages
from scraperd.protocol.views import Retried, SlotsView, TaskView
from scraperd.store import lifecycle, queue
from scraperd.store.base import Store
from scraperd.supervisor.configuration import ConfigFile, reviser
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.control.task_views import TaskViews
from scraperd.supervisor.membership import Membership
from scraperd.supervisor.upkeep.chores import Chores


class SteeringOps:
    def __init__(
        self, file: ConfigFile, store: Store, views: TaskViews, membership: Membership, chores: Chores
    ) -> None:
        self._file = file
        self._store = store
        self._views = views
        self._membership = membership
        self._chores = chores

    def pause(self, caller: Caller, request: messages.Pause) -> TaskView:
        return self._settled(caller, self._store.write(queue.apply_action, request.task, "pause", caller.who))

    def stop(self, caller: Caller, request: messages.Stop) -> TaskView:
        return self._settled(caller, self._store.write(queue.apply_action, request.task, "stop", caller.who))

    def resume(self, caller: Caller, request: messages.Resume) -> TaskView:
        return self._views.show(self._store.write(queue.apply_action, request.task, "resume", caller.who))

    def move(self, caller: Caller, request: messages.Move) -> TaskView:
        return self._views.show(self._store.write(queue.move, request.task, request.to, caller.who))

    def retry(self, caller: Caller, request: messages.Retry) -> Retried:
        kinds: list[str] = [*request.errors]
        task, chore = self._store.write(
            queue.retry, request.task, kinds, reviser(self._file.config, request), caller.who
        )
        finished = chore and self._chores.finish(chore)
        return Retried(task=self._views.show(task), retried=finished.changed if finished else 0)

    def delete(self, caller: Caller, request: messages.Delete) -> TaskView:
        task, position = self._store.write(queue.delete, request.task, request.force, caller.who)
        if task.status in ("work", "paused"):
            self._membership.settle_everywhere(caller.check_is_there)
        return self._views.view(task, position)

    def slots(self, caller: Caller, request: messages.Slots) -> SlotsView:
        if request.to is not None:
            self._store.write(queue.set_slots, None if request.to == "default" else request.to, caller.who)
        total, used, stored = self._store.read(lifecycle.slots)
        return SlotsView(slots=total, used=used, stored=stored)

    def _settled(self, caller: Caller, task: int) -> TaskView:
        self._membership.settle_everywhere(caller.check_is_there)
        return self._views.show(task)
