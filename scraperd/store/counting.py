"""Keeps the counts from which a task's verdict is worked out, and recounts them when they are out of date.

The counts are updated as results are committed. They go out of date when results are retried or the rules of `--expect`
change, and a task that an earlier release began has none. Background work then reads all of the task's results again,
before the task completes.
"""

from collections.abc import Iterable, Sequence

import msgspec

from scraperd.model.counts import RowCounts, UniqueValue, add_violation, count_results
from scraperd.model.entry import Entry
from scraperd.model.limits import batches
from scraperd.model.result import Result
from scraperd.model.task import Task
from scraperd.protocol.engine_messages import Record
from scraperd.store import records
from scraperd.store.base import Tx
from scraperd.store.records import BackgroundWork

_VALUES_PER_QUERY = 10_000
_decode_result = msgspec.json.Decoder(Result).decode


def count_new_results(tx: Tx, task: Task, finished: Sequence[Record]) -> None:
    """Adds results that are being committed to the task's counts. The caller must save the task afterwards."""
    if any(record.entry is None for record in finished):
        task.counts = None
    for batch in batches(finished, lambda record: len(record.result), len(finished)) if task.counts else ():
        _count(tx, task, ((record.entry, _decode_result(record.result)) for record in batch if record.entry))


def ensure_counted(tx: Tx, task: Task) -> bool:
    """Returns whether the counts of a task with no background work are up to date. If not, schedules a recount."""
    if task.counts is None and task.stage == "listed":
        records.save_work(tx, BackgroundWork("recount", task.id), owner=None)
        return False
    return True


def recount_step(tx: Tx, task: Task, work: BackgroundWork, limit: int) -> bool:
    """Does one step of counting all of a task's results afresh, and returns whether there is more to do."""
    if task.counts is None:  # the recount has yet to begin, or an edit has made it begin again
        if not tx.run("purge_unique_values", task=task.id, limit=limit):
            task.counts, work.after = RowCounts(), 0
    elif rows := records.results_in_order(tx, task.id, work.after, limit):
        work.after = rows[-1].n
        _count(tx, task, ((row.entry, row.result) for row in rows))
    else:
        return False
    return True


def _count(tx: Tx, task: Task, new: Iterable[tuple[Entry, Result]]) -> None:
    assert task.counts is not None
    values = sorted(count_results(task.counts, new, task.options))  # neighbours share the pages of the index
    for start in range(0, len(values), _VALUES_PER_QUERY):
        _count_duplicates(tx, task, values[start : start + _VALUES_PER_QUERY])


def _count_duplicates(tx: Tx, task: Task, values: Sequence[UniqueValue]) -> None:
    """Stores the values that must be unique, and counts those that the task has had before."""
    assert task.counts is not None
    numbers = {rule: number for number, rule in enumerate(task.options.expect)}
    rows = [(numbers[value.rule], value.key) for value in values]
    stored = set(tx.rows("stored_unique_values", task=task.id, batch=rows))
    fresh = set()
    for value, row in zip(values, rows, strict=True):
        if row in stored or row in fresh:
            add_violation(task.counts, value.rule, value.key)
        else:
            fresh.add(row)
    tx.run("add_unique_values", task=task.id, batch=sorted(fresh))
