"""Ops that change what the queue does."""

from functools import partial

from scraperd.protocol import messages
from scraperd.protocol.views import Retried, SlotsView, TaskView
from scraperd.store import lifecycle, queue
from scraperd.supervisor.configuration import revised_options
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.daemon import Daemon


def reviser(daemon: Daemon, request: messages.Change) -> queue.Revise:
    return partial(revised_options, daemon.file.config, given=request.options, unset=request.unset)


def _settled(daemon: Daemon, caller: Caller, task: int) -> TaskView:
    daemon.membership.settle_everywhere(caller.check_is_there)
    return daemon.show(task)


def pause(daemon: Daemon, caller: Caller, request: messages.Pause) -> TaskView:
    return _settled(daemon, caller, daemon.store.write(queue.act, request.task, "pause", caller.who))


def stop(daemon: Daemon, caller: Caller, request: messages.Stop) -> TaskView:
    return _settled(daemon, caller, daemon.store.write(queue.act, request.task, "stop", caller.who))


def resume(daemon: Daemon, caller: Caller, request: messages.Resume) -> TaskView:
    return daemon.show(daemon.store.write(queue.act, request.task, "resume", caller.who))


def move(daemon: Daemon, caller: Caller, request: messages.Move) -> TaskView:
    return daemon.show(daemon.store.write(queue.move, request.task, request.to, caller.who))


def retry(daemon: Daemon, caller: Caller, request: messages.Retry) -> Retried:
    kinds: list[str] = [*request.errors]
    task, chore = daemon.store.write(queue.retry, request.task, kinds, reviser(daemon, request), caller.who)
    finished = chore and daemon.chores.finish(chore)
    return Retried(task=daemon.show(task), retried=finished.changed if finished else 0)


def delete(daemon: Daemon, caller: Caller, request: messages.Delete) -> TaskView:
    task, position = daemon.store.write(queue.delete, request.task, request.force, caller.who)
    if task.status in ("work", "paused"):
        daemon.membership.settle_everywhere(caller.check_is_there)
    return daemon.view(task, position)


def slots(daemon: Daemon, caller: Caller, request: messages.Slots) -> SlotsView:
    if request.to is not None:
        daemon.store.write(queue.set_slots, None if request.to == "default" else request.to, caller.who)
    total, used, stored = daemon.store.read(lifecycle.slots)
    return SlotsView(slots=total, used=used, stored=stored)
