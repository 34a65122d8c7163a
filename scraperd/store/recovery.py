"""Lets the next run of a job recover from the last one, whose client was killed or which has stopped.

A run that nobody waits for is taken over or replaced, so it never blocks its job. A run whose changes were to be
written stays `undelivered` until a client says that it has written them, and does not expire before that.
"""

from scraperd.model.errors import Refused
from scraperd.model.task import Task
from scraperd.protocol.views import UndeliveredRun
from scraperd.store import intake, queue, records
from scraperd.store.base import Tx


def hold_name(tx: Tx, name: str, token: str) -> None:
    """Records that a client of this node is running this name, or refuses if a client of another node is."""
    if not tx.run("hold_name", name=name, node=tx.node or 0, token=token):
        raise refusal(tx, name)


def release_name(tx: Tx, name: str, token: str) -> None:
    tx.run("release_name", name=name, node=tx.node or 0, token=token)


def refusal(tx: Tx, name: str) -> Refused:
    """Returns the error to raise when another client is already running the job of this name."""
    if task := unfinished_run(tx, name):
        return Refused(
            f"the name {name} belongs to task {task.id}, which is not finished. Another client waits for it."
        )
    return Refused(f"another client is running {name} just now. Try again when it has ended.")


def unfinished_run(tx: Tx, name: str) -> Task | None:
    task_id = tx.value("unfinished_named", name=name, id=0)
    return None if task_id is None else records.find(tx, task_id)


def take_over(tx: Tx, name: str, job_digest: int, who: str, *, owes_changes: bool) -> Task | None:
    """Lets a new run resume the unfinished task of this name, and returns that task.

    Returns None if there is no such task, if it is stopped, or if its list or options differ from the new run's.
    """
    task = unfinished_run(tx, name)
    if task is None or task.job_digest != job_digest or task.status == "stopped":
        return None
    records.log(tx, task, "status", "taken over by a new run, since no client was waiting for it", who)
    _begin_run(tx, task, owes_changes)
    records.save(tx, task)
    return task


def publish_run(tx: Tx, task: Task, who: str, *, now: bool, owes_changes: bool) -> int | None:
    """Queues a new run, and deletes the unfinished task of the same name, if any. Returns the deleted task's id.

    A task that was not started by `run` may hold results that someone wants. It is deleted only if it stopped by
    itself, or is stopped and has no good result. Otherwise the new run is refused, since its name is taken.
    """
    old = unfinished_run(tx, task.name)
    if old and (old.is_run or (old.status == "stopped" and (old.stopped_because or not old.done))):
        queue.delete(tx, old.id, True, f"{who} (replaced by task {task.id})")
    _begin_run(tx, task, owes_changes)
    intake.publish(tx, task, who, now=now)
    return old.id if old else None


def _begin_run(tx: Tx, task: Task, owes_changes: bool) -> None:
    task.is_run = True
    if owes_changes and task.options.since:
        task.owes_changes = True
        tx.run("add_undelivered", task=task.id)


def earlier_undelivered(tx: Tx, reference: int | str) -> list[UndeliveredRun]:
    """Returns the earlier good runs of a task's name whose changes are not reported as written, the oldest first.

    It leaves out a run that became good only after a later one had begun, if that one has the same changes.
    """
    task = records.find(tx, reference)
    owed, baseline = [], _baseline_id(task)
    for task_id, receipt in reversed(tx.rows("earlier_undelivered", task=task.id, name=task.name)):
        if task_id <= baseline:
            owed.append(UndeliveredRun(task=task_id, receipt=receipt))
            baseline = _baseline_id(records.load(tx, task_id))
    return owed[::-1]


def _baseline_id(task: Task | None) -> int:
    """Returns the id of the run that the task was compared with, or 0 if there was none."""
    return (task and task.tracking and task.tracking.source) or 0


def mark_delivered(tx: Tx, tasks: list[int], receipt: str | None) -> None:
    """Records that the tasks' changes have been written to their outputs.

    With a `receipt`, they are only about to be written. The receipt is stored for the next run's client, in case this
    one dies first.
    """
    for task_id in tasks:
        if receipt is None:
            tx.run("delete_undelivered", task=task_id)
            tx.run("delete_overtaken_undelivered", task=task_id, baseline=_baseline_id(records.load(tx, task_id)))
        else:
            tx.run("set_receipt", task=task_id, receipt=receipt)
