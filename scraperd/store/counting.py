"""Keeps the counts from which a task's verdict is worked out, and recounts them when they are out of date.

The counts are updated as results are committed. They go out of date when results are retried or the rules of `--expect`
change, and a task that an earlier release began has none. Background work then reads all of the task's results again,
before the task completes.

The values for `unique` rules are only appended meanwhile, since an index of them would cost a random write for each. A
hash divides them into parts, and the last phase of that background work searches each part for duplicates in memory.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from scraperd.model.counts import RowCounts, add_violation, count_results
from scraperd.model.entry import Entry
from scraperd.model.expectations import parse_rule
from scraperd.model.limits import batches
from scraperd.model.result import Result
from scraperd.model.task import Task
from scraperd.protocol.engine_messages import Record
from scraperd.store import records
from scraperd.store.base import Tx
from scraperd.store.records import BackgroundWork

_PARTS = 128
_ROWS_PER_STEP = 10_000  # of the search for duplicates, unless one part has more
COUNTING, FINDING_DUPLICATES = range(2)  # the phases of a recount
_decode_result = msgspec.json.Decoder(Result).decode


def count_new_results(tx: Tx, task: Task, finished: Sequence[Record]) -> None:
    """Adds results that are being committed to the task's counts. The caller must save the task afterwards."""
    if any(record.entry is None for record in finished):
        task.counts = None
    for batch in batches(finished, lambda record: len(record.result), len(finished)) if task.counts else ():
        _count(tx, task, ((record.entry, _decode_result(record.result)) for record in batch if record.entry))


def ensure_counted(tx: Tx, task: Task) -> bool:
    """Returns whether the counts of a task with no background work are up to date. If not, schedules a recount."""
    counts = task.counts
    if task.stage != "listed" or (counts and counts.checked_batches == counts.unique_batches):
        return True
    phase = FINDING_DUPLICATES if counts else COUNTING
    records.save_work(tx, BackgroundWork("recount", task.id, phase=phase), owner=None)
    return False


def recount_step(tx: Tx, task: Task, work: BackgroundWork, limit: int) -> bool:
    """Does one step of bringing a task's counts up to date, and returns whether there is more to do."""
    if task.counts is None:  # the recount has yet to begin, or an edit has made it begin again
        if not tx.run("purge_unique_values", task=task.id, limit=limit):
            task.counts, work.phase, work.after = RowCounts(), COUNTING, 0
    elif work.phase == FINDING_DUPLICATES:
        return _find_duplicates(tx, task, task.counts, work)
    elif rows := records.results_in_order(tx, task.id, work.after, limit):
        work.after = rows[-1].n
        _count(tx, task, ((row.entry, row.result) for row in rows))
    else:
        work.phase, work.after = FINDING_DUPLICATES, 0
        return task.counts.unique_batches > 0
    return True


def _count(tx: Tx, task: Task, new: Iterable[tuple[Entry, Result]]) -> None:
    assert task.counts is not None
    rows = []
    for rule, keys in count_results(task.counts, new, task.options).items():
        parts: defaultdict[int, list[str]] = defaultdict(list)
        for key in keys:
            parts[zlib.crc32(key.encode()) % _PARTS].append(key)
        number = task.options.expect.index(rule)
        rows += [(part, number, "\n".join(its_keys)) for part, its_keys in parts.items()]
    if rows:
        task.counts.unique_batches += 1
        tx.run("add_unique_values", task=task.id, number=task.counts.unique_batches, batch=rows)


def _find_duplicates(tx: Tx, task: Task, counts: RowCounts, work: BackgroundWork) -> bool:
    """Counts the values that occur again in the next parts, and returns whether any parts are left."""
    if not work.after:  # an append may have led to this search, and it finds the earlier duplicates too
        counts.violations = {rule: it for rule, it in counts.violations.items() if parse_rule(rule).kind != "unique"}
        counts.checked_batches = counts.unique_batches
    start, work.after = work.after, work.after + max(1, _PARTS * _ROWS_PER_STEP // max(1, counts.rows))
    by_rule: defaultdict[int, list[str]] = defaultdict(list)
    for number, keys in tx.rows("unique_values_in_parts", task=task.id, start=start, until=work.after):
        by_rule[number] += keys.split("\n")
    for number, keys in by_rule.items():
        if len(distinct := set(keys)) < len(keys):
            for key in (Counter(keys) - Counter(distinct)).elements():
                add_violation(counts, task.options.expect[number], key)
    return work.after < _PARTS
