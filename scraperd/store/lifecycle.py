"""Changes a task's status, and does what follows from that: filling slots, and starting hooks and chained tasks."""

import socket
import time

from scraperd import __version__
from scraperd.model.lifecycle import HOLDS_SLOT, StatusEvent
from scraperd.model.secrets import hide_in_message
from scraperd.model.task import Task, shown_change_counts, shown_task
from scraperd.model.verdict import judge
from scraperd.protocol.engine_messages import MIN_STORED_DELAY
from scraperd.store import counting, login, records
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
    if task.options.logs_in or task.login:
        login.update_login(tx, task)
    has_stopped_itself = task.status == "stopped" and who == DAEMON
    records.log(tx, task, "status", f"{before} -> {task.status}{why}", who, is_warning=has_stopped_itself)
    records.save(tx, task)
    if has_stopped_itself:
        _schedule_hook(tx, task, task.options.on_failure)
    tx.notification.queue_changed = True


def stop(tx: Tx, task: Task, why: str) -> None:
    """Stops a task that cannot go on, records the reason for its user, and gives its slot to the next task."""
    task.stopped_because = hide_in_message(task.options.secrets, why)
    change_status(tx, task, "stop", why=f": {why}")
    fill_slots(tx)


def record_remaining_delay(tx: Tx, task: Task) -> None:
    """Stores when the task's last `--delay` will have passed. Call it when that delay is about to stop applying.

    Short delays are not stored for each host, so without this a crash would let the next request come too early.
    """
    tx.run("record_quiet_time", now=tx.now, quiet_at=tx.now + min(task.options.longest_delay, MIN_STORED_DELAY))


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

    A task also waits until its counts are up to date, and with `--since` for its comparison. Completing a task judges
    it, and schedules its hooks and the tasks chained to it.
    """
    has_more = task.pending or task.waits_for or tx.value("first_work_of_task", task=task.id)
    if (
        has_more
        or task.status == "completed"
        or not counting.ensure_counted(tx, task)
        or (task.tracking and not baseline.ensure_compared(tx, task))
    ):
        records.save(tx, task)
        return
    if task.tracking:
        baseline.release(tx, task)
    task.completed_at = int(time.time())
    task.expires = None if task.options.keep is None else tx.now + task.options.keep
    task.canaries, task.verdict = [], judge(task)
    for problem in task.verdict.problems:
        records.log(tx, task, "verdict", f"the run is bad ({problem.check}). {problem.message}", is_warning=True)
    if task.is_good:
        _count_changes(tx, task)
    change_status(tx, task, "finish", why=f": {task.done} done, {task.failed} failed")
    tx.run("set_place", id=task.id, place=None)
    _schedule_hook(tx, task, task.options.on_complete)
    _schedule_hook(tx, task, task.options.on_failure if task.is_bad else _change_hook(task))
    _expire_old_runs(tx, task)
    for (dependent,) in tx.rows("dependents", id=task.id):
        records.save_work(tx, BackgroundWork("chain", dependent, source=task.id), owner=None)
    fill_slots(tx)


def accept(tx: Tx, task: Task, who: str) -> None:
    """Makes a bad run good, so that it is the next run's baseline and its changes count."""
    assert task.verdict is not None
    task.verdict.accepted, task.verdict.problems = task.verdict.problems, []
    records.log(tx, task, "verdict", "the run was accepted as good", who)
    _count_changes(tx, task)
    records.save(tx, task)
    _schedule_hook(tx, task, _change_hook(task))


def _count_changes(tx: Tx, task: Task) -> None:
    """Adds a good run's changes to the metrics, except those that were counted before the task was retried."""
    if tracking := task.tracking:
        for kind, count in tracking.counts.rows.items():
            announced = tracking.announced.get(kind, 0)
            tx.notification.changes[kind] = tx.notification.changes.get(kind, 0) + max(0, count - announced)
            tracking.announced[kind] = max(count, announced)


def _change_hook(task: Task) -> str | None:
    """Returns the task's `--on-change` hook, if the task has changes."""
    return task.options.on_change if any((shown_change_counts(task) or {}).values()) else None


def _schedule_hook(tx: Tx, task: Task, hook: str | None) -> None:
    if hook and task.stage == "listed":
        stdin = as_json(shown_task(task, records.position(tx, task)))
        records.save_work(tx, BackgroundWork("hook", task.id, hook=hook, stdin=stdin), owner=None)


def _expire_old_runs(tx: Tx, task: Task) -> None:
    """Marks the older runs of this task's name for deletion, beyond the number that `--keep-runs` keeps."""
    if task.options.keep_runs and task.options.name and task.stage == "listed":
        tx.run("expire_old_runs", job=task.name, keep=task.options.keep_runs, now=tx.now)
