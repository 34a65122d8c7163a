"""What follows when a task changes status: slots are filled, and hooks and chained tasks fall due."""

import socket
import time

from scraperd import __version__
from scraperd.model.status import HOLDS_SLOT, Event
from scraperd.model.task import Task, shown_task
from scraperd.protocol.engine_messages import MIN_STORED_DELAY
from scraperd.store import login_tasks, records
from scraperd.store.base import Tx, as_json
from scraperd.store.records import DAEMON, Chore
from scraperd.store.tracked import baseline


def change_status(tx: Tx, task: Task, event: Event, who: str = DAEMON, why: str = "") -> None:
    """Changes and saves the task. Call `fill_slots` before the transaction ends."""
    before = task.status
    task.change_status(event)
    if before in HOLDS_SLOT and task.status not in HOLDS_SLOT:
        note_delay_owed(tx, task)
    if task.status in ("stopped", "completed"):
        task.extra_slot = False
    if task.status == "work" and task.started_at is None:
        task.started_at = int(time.time())
    if task.status != "stopped":
        task.stopped_because = None
    login_tasks.follow(tx, task)
    records.log(tx, task, "status", f"{before} -> {task.status}{why}", who)
    records.save(tx, task)
    tx.news.queue = True


def note_delay_owed(tx: Tx, task: Task) -> None:
    """The task's delay is about to stop applying, but a crash must not cut short the permits that are held now."""
    tx.run("note_work", now=tx.now, quiet_at=tx.now + min(task.options.delay, MIN_STORED_DELAY))


def slots(tx: Tx) -> tuple[int, int, bool]:
    """How many there are, how many are used, and whether a command set the number."""
    [(_, stored, default, *_)] = tx.rows("queue")
    return default if stored is None else stored, tx.value("slots_used"), stored is not None


def fill_slots(tx: Tx) -> None:
    total, used, _ = slots(tx)
    while (task_id := tx.value("next_in_line", extra_slot=1)) is not None:
        _start_or_decline(tx, records.find(tx, task_id))
    while used < total and (task_id := tx.value("next_in_line", extra_slot=0)) is not None:
        used += _start_or_decline(tx, records.find(tx, task_id))


def _start_or_decline(tx: Tx, task: Task) -> bool:
    """Returns whether it started."""
    if task.objection:
        decline(tx, task)
    else:
        task.declined = None
        change_status(tx, task, "start")
    return task.status == "work"


def decline(tx: Tx, task: Task) -> None:
    """Has the task passed over, in its place, while this node is a member. Call `fill_slots` afterwards."""
    tx.run("add_decline", task=task.id, node=tx.node or 0)
    node = f"the node {socket.gethostname()} (scraperd {__version__})"
    task.declined = f"{node} cannot work on it: {task.objection}"
    records.log(tx, task, "status", f"{task.declined}. Upgrade or stop that node, or mend it and reload it.")
    if task.status == "work":
        change_status(tx, task, "decline")
    else:
        records.save(tx, task)


def save_or_complete(tx: Tx, task: Task) -> None:
    """Saves the task, as completed if every URL has a result and no more are on their way."""
    has_more = task.pending or task.waits_for or tx.value("first_chore", task=task.id)
    if has_more or task.status == "completed" or not baseline.is_compared(tx, task):
        records.save(tx, task)
        return
    baseline.release(tx, task)
    task.completed_at = int(time.time())
    task.expires = None if task.options.keep is None else tx.now + task.options.keep
    task.witnesses = []
    change_status(tx, task, "finish", why=f": {task.done} done, {task.failed} failed")
    tx.run("set_place", id=task.id, place=None)
    if task.options.on_complete and task.stage == "listed":
        hook = Chore("hook", task.id, hook=task.options.on_complete, stdin=as_json(shown_task(task, None)))
        records.save_chore(tx, hook, owner=None)
    for (dependent,) in tx.rows("dependents", id=task.id):
        records.save_chore(tx, Chore("chain", dependent, source=task.id), owner=None)
    fill_slots(tx)
