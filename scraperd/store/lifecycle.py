"""Changes a task's status, and does what follows from that: filling slots, and starting hooks and chained tasks."""

import socket
import time

from scraperd import __version__
from scraperd.model.lifecycle import HOLDS_SLOT, StatusEvent
from scraperd.model.task import Task, shown_task
from scraperd.protocol.engine_messages import MIN_STORED_DELAY
from scraperd.store import login, records
from scraperd.store.base import Tx, as_json
from scraperd.store.changes import baseline
from scraperd.store.records import DAEMON, BackgroundWork


def change_status(tx: Tx, task: Task, event: StatusEvent, who: str = DAEMON, why: str = "") -> None:
    """Applies an event to the task's status, logs it and saves the task. Call `fill_slots` before the commit."""
    before = task.status
    task.change_status(event)
    if before in HOLDS_SLOT and task.status not in HOLDS_SLOT:
        record_remaining_delay(tx, task)
    if task.status in ("stopped", "completed"):
        task.extra_slot = False
    if task.status == "work" and task.started_at is None:
        task.started_at = int(time.time())
    if task.status != "stopped":
        task.stopped_because = None
    login.update_login(tx, task)
    records.log(tx, task, "status", f"{before} -> {task.status}{why}", who)
    records.save(tx, task)
    tx.notification.queue_changed = True


def stop(tx: Tx, task: Task, why: str) -> None:
    """Stops a task that cannot go on, records the reason for its user, and gives its slot to the next task."""
    task.stopped_because = why
    change_status(tx, task, "stop", why=f": {why}")
    fill_slots(tx)


def record_remaining_delay(tx: Tx, task: Task) -> None:
    """Stores when the task's last `--delay` will have passed. Call it when that delay is about to stop applying.

    Short delays are not stored for each host, so without this a crash would let the next request come too early.
    """
    tx.run("record_quiet_time", now=tx.now, quiet_at=tx.now + min(task.options.delay, MIN_STORED_DELAY))


def slots(tx: Tx) -> tuple[int, int, bool]:
    """Returns the number of slots, how many of them are used, and whether a command has set the number."""
    [(_, stored, default, *_)] = tx.rows("queue")
    return default if stored is None else stored, tx.value("slots_used"), stored is not None


def fill_slots(tx: Tx) -> None:
    """Starts waiting tasks in the queue's order while slots are free. Those added with `--now` need no free slot."""
    total, used, _ = slots(tx)
    while (task_id := tx.value("next_waiting_task", extra_slot=1)) is not None:
        _start_or_decline(tx, records.find(tx, task_id))
    while used < total and (task_id := tx.value("next_waiting_task", extra_slot=0)) is not None:
        used += _start_or_decline(tx, records.find(tx, task_id))


def _start_or_decline(tx: Tx, task: Task) -> bool:
    """Starts the task, or declines it if this node cannot run it. Returns whether it started."""
    if task.unsupported_reason:
        decline(tx, task)
    else:
        task.declined = None
        change_status(tx, task, "start")
    return task.status == "work"


def decline(tx: Tx, task: Task) -> None:
    """Records that this node cannot run the task. Call `fill_slots` afterwards.

    The task keeps its position, but gets no slot for as long as this node is a member.
    """
    tx.run("add_decline", task=task.id, node=tx.node or 0)
    node = f"the node {socket.gethostname()} (scraperd {__version__})"
    task.declined = f"{node} cannot work on it: {task.unsupported_reason}"
    records.log(tx, task, "status", f"{task.declined}. Upgrade or stop that node, or mend it and reload it.")
    if task.status == "work":
        change_status(tx, task, "decline")
    else:
        records.save(tx, task)


def save_or_complete(tx: Tx, task: Task) -> None:
    """Saves the task, and completes it if every URL has a result and no more URLs are on their way.

    A task with `--since` also waits for its comparison. Completing a task schedules its hook and the tasks chained to
    it.
    """
    has_more = task.pending or task.waits_for or tx.value("first_work_of_task", task=task.id)
    if has_more or task.status == "completed" or not baseline.ensure_compared(tx, task):
        records.save(tx, task)
        return
    baseline.release(tx, task)
    task.completed_at = int(time.time())
    task.expires = None if task.options.keep is None else tx.now + task.options.keep
    task.canaries = []
    change_status(tx, task, "finish", why=f": {task.done} done, {task.failed} failed")
    tx.run("set_place", id=task.id, place=None)
    if task.options.on_complete and task.stage == "listed":
        hook = BackgroundWork("hook", task.id, hook=task.options.on_complete, stdin=as_json(shown_task(task, None)))
        records.save_work(tx, hook, owner=None)
    for (dependent,) in tx.rows("dependents", id=task.id):
        records.save_work(tx, BackgroundWork("chain", dependent, source=task.id), owner=None)
    fill_slots(tx)
