"""Delivers the changes that `retry` or `accept` adds to a run after its outputs were written, and repeats none.

The next run compares with the run's final values, so it would never report the added changes itself. The run therefore
becomes undelivered again. Before a new comparison replaces its rows, a hash of each delivered one goes into the task's
table of seen keys, so that no output gets it twice.
"""

import msgspec

from scraperd.model.task import Task
from scraperd.model.urls import url_key
from scraperd.store import frontier, records
from scraperd.store.base import Tx
from scraperd.store.records import BackgroundWork

_Row = tuple[int, msgspec.Raw]  # a change's sort key and its JSON


def reopen(tx: Tx, task: Task) -> None:
    """Makes a delivered run undelivered again, unless a later good run has reported what it missed.

    Call it while the task still has its old verdict. The caller must save the task afterwards.
    """
    if not (task.tracking and task.owes_changes):
        return
    newest_good = records.newest_good(tx, task.name)
    if not (newest_good and newest_good.id > task.id) and tx.run("add_undelivered", task=task.id):
        task.tracking.delivered_below = records.end_of_changes(task)


def remember_step(tx: Tx, task: Task, work: BackgroundWork, limit: int) -> None:
    """Stores the hashes of the next delivered changes. After the last, it sets `delivered_below` to 0."""
    assert task.tracking is not None
    before = task.tracking.delivered_below or 0
    rows = [row for row in records.read_changes(tx, task, work.after, limit) if row[0] < before]
    frontier.mark_seen(tx, task, set(map(_key, rows)))
    if rows:
        work.after = rows[-1][0]
    else:
        task.tracking.delivered_below = 0


def undelivered_among(tx: Tx, task: Task, rows: list[_Row]) -> list[_Row]:
    """Returns those of the task's changes that no client has reported as written."""
    if task.tracking is None or (before := task.tracking.delivered_below) is None:
        return rows
    delivered = frontier.already_seen(tx, task.id, map(_key, rows))
    return [row for row in rows if row[0] >= before and _key(row) not in delivered]


def _key(row: _Row) -> str:
    return f"delivered:{url_key(bytes(row[1]).decode())}"
