"""Carries out background work (see `records.BackgroundWork`), and removes expired and deleted tasks.

Both go in small steps, so that other writes are not held up. Each step of background work is a transaction that also
saves how far the work has come, so any node can continue it after a crash. The function for each kind of work handles
about `limit` rows, and returns whether there is more to do.
"""

from collections.abc import Callable
from itertools import islice
from typing import Any

import msgspec

from scraperd.model.counts import ChainSource
from scraperd.model.entry import Entry, NewUrl, new_listed_url
from scraperd.model.limits import BATCH_BYTES
from scraperd.model.options import DAY
from scraperd.model.result import gives_rows
from scraperd.model.secrets import hide_in_url
from scraperd.model.task import Task
from scraperd.model.text import format_count
from scraperd.store import counting, frontier, intake, lifecycle, queue, records
from scraperd.store.base import Tx
from scraperd.store.changes import baseline, comparison, deletions
from scraperd.store.records import BackgroundWork

CHAINED_PER_STEP = 5000
HOOK_SUCCEEDED = "succeeded"

PURGE_QUERIES = (
    "purge_pending", "purge_pages", "purge_results", "purge_urls", "purge_seen", "purge_jars",
    "purge_known", "purge_items", "purge_gaps", "purge_changes", "purge_unique_values", "purge_page_numbers",
)  # fmt: skip
# Rows in these tables may be large, so a query measures them first.
_SIZES = {
    "purge_pages": "page_sizes",
    "purge_results": "result_sizes_in_order",
    "purge_urls": "url_sizes",
    "purge_known": "known_sizes",
    "purge_changes": "change_sizes",
}


def available_work(tx: Tx) -> list[BackgroundWork]:
    """Returns the background work that this node can do, and that no other live node has claimed."""
    free = (doc for doc, owner in tx.rows("all_work") if owner in (None, tx.node))
    return [work for doc in free if (work := _decode_if_supported(tx, doc))]


def _decode_if_supported(tx: Tx, doc: str) -> BackgroundWork | None:
    """Decodes background work, or returns None if it involves a task that this node cannot run."""
    work = msgspec.json.decode(doc, type=BackgroundWork)
    tasks = (records.load(tx, task_id) for task_id in (work.task, work.source) if task_id is not None)
    return None if any(task and task.unsupported_reason for task in tasks) else work


def claim(tx: Tx, work: BackgroundWork) -> bool:
    """Makes this node the owner of the work, unless another live node owns it. Returns whether that succeeded."""
    return bool(tx.value("is_member", id=tx.node) and tx.run("claim_work", id=work.id, owner=tx.node))


def is_next(tx: Tx, work: BackgroundWork) -> bool:
    """Returns whether the work may start. A task's background work is done in the order in which it was scheduled."""
    first = tx.value("first_work_of_task", task=work.task)
    return first is None or first >= work.id


def run_step(tx: Tx, work_id: int, limit: int) -> tuple[BackgroundWork, bool] | None:
    """Does one step. Returns the updated work and whether it has ended, or None if this node has lost it."""
    if (doc := tx.value("work_by_id", id=work_id, owner=tx.node)) is None:
        return None
    if (work := _decode_if_supported(tx, doc)) is None:  # another node has edited its task
        tx.run("release_work", id=work_id)
        tx.notification.work_changed = True
        return None
    task = records.find(tx, work.task)
    if more := _STEPS[work.kind](tx, task, work, limit):
        records.save_work(tx, work, tx.node)
        records.save(tx, task)
    else:
        tx.run("delete_work", id=work.id)
        tx.notification.work_changed = True
        lifecycle.save_or_complete(tx, task)
        lifecycle.fill_slots(tx)
    return work, not more


def finish_hook(tx: Tx, work: BackgroundWork, outcome: str) -> None:
    """Records that a hook has run, and writes its outcome to the task's log."""
    tx.run("delete_work", id=work.id)
    tx.notification.work_changed = True
    if task := records.load(tx, work.task):
        records.log(tx, task, "hook", f"hook {work.hook} {outcome}", is_warning=outcome != HOOK_SUCCEEDED)
        records.save(tx, task)


def _append(tx: Tx, task: Task, work: BackgroundWork, limit: int) -> bool:
    """Adds the next URLs of the staged list to the task."""
    assert work.source is not None
    work.after, new_urls = intake.read_listed_urls(tx, work.source, work.after, limit, task.options)
    added = frontier.add_urls(tx, task, new_urls)
    work.changed += len(added)
    work.bad += sum(not new_url.name for new_url in added)
    return bool(work.after)


def _replace(tx: Tx, task: Task, work: BackgroundWork, limit: int) -> bool:
    """Removes pending URLs as if they had never been added. When none are left, the work becomes an "append"."""
    limit = tx.limit_by_size("pending_sizes", limit, task=task.id)
    rows = tx.items("some_pending", tuple[int, int, int, Entry, Any], task=task.id, limit=limit)
    tx.run("drop_pending", task=task.id, batch=[row[:2] for row in rows])
    for query in ("drop_urls", "drop_pages"):
        tx.run(query, task=task.id, batch=[[row[2]] for row in rows])
    tx.run("drop_seen", task=task.id, batch=[[intake.rebuild_listed_url(*row[3:], task.options).key] for row in rows])
    task.total -= len(rows)
    if len(rows) < limit:
        task.last_n, task.busiest, task.clearing = tx.value("last_n", task=task.id), {}, False
        task.generation += 1
        tx.notification.queue_changed = True
        work.kind = "append"
    return True


def _chain(tx: Tx, task: Task, work: BackgroundWork, limit: int) -> bool:
    """Adds the URLs from the next results of the source task. A step may end in the middle of a large result."""
    assert work.source is not None
    assert task.options.source is not None
    field, source = task.options.source.rpartition(":")[2], records.find(tx, work.source)
    if not (rows := records.results_in_order(tx, work.source, work.after, min(limit, work.read_limit))):
        task.waits_for, task.chain_source = None, ChainSource(source.id, source.list_length, is_bad=not source.is_good)
        if task.tracking and deletions.was_cut_short(source):
            task.tracking.has_partial_list = True
        records.log(tx, task, "edit", f"took {format_count(work.changed, 'URL')} from task {work.source}")
        return False
    if task.tracking and any(map(deletions.may_have_held_urls, rows)):
        task.tracking.has_partial_list = True
    new_urls: list[NewUrl] = []
    bytes_left = BATCH_BYTES  # a template or a long base makes URLs far larger than the values that they come from
    for count, row in enumerate(rows, 1):
        work.read_limit = 2 * count
        values = intake.field_values(row, field) if gives_rows(row.entry, source.options) else iter(())
        for value, siblings in islice(values, work.values_taken, work.values_taken + CHAINED_PER_STEP - len(new_urls)):
            work.values_taken += 1
            new_urls.append(
                new_url := hide_in_url(
                    task.options.secrets, intake.chained_url(task.options, field, row, value, siblings)
                )
            )
            if (bytes_left := bytes_left - len(new_url.entry) - len(new_url.input or "")) <= 0:
                break
        if bytes_left <= 0 or len(new_urls) == CHAINED_PER_STEP:
            break
        work.after, work.values_taken = row.n, 0
    work.changed += len(frontier.add_urls(tx, task, new_urls))
    return True


def _retry(tx: Tx, task: Task, work: BackgroundWork, limit: int) -> bool:
    """Goes through the next results, deletes the failures that are to be retried, and makes their URLs pending."""
    if not (rows := records.results_in_order(tx, task.id, work.after, limit)):
        return False
    work.after = rows[-1].n
    pending, names = [], {}
    for row in rows:
        error = row.result.error
        if error and row.arrival <= work.arrival and (error in work.errors or not work.errors):
            frontier.add_counts(task.errors, {error: -1})
            new_url = new_listed_url(row.entry.revealed.url)
            names[new_url.host] = new_url.name
            pending.append((frontier.offline_host(row.n) if task.options.offline else new_url.host, row.n, None, None))
    if pending:
        tx.run("drop_results", task=task.id, batch=[[n] for _, n, _, _ in pending])
        frontier.make_pending(tx, task, pending, names)
        work.changed += len(pending)
        task.counts = None
    return True


_STEPS: dict[str, Callable[[Tx, Task, BackgroundWork, int], bool]] = {
    "append": _append,
    "replace": _replace,
    "chain": _chain,
    "retry": _retry,
    "recall": baseline.copy_step,
    "compare": comparison.step,
    "recount": counting.recount_step,
}


def needs_clean_up(tx: Tx) -> bool:
    """Returns whether `clean_up` has anything to do. It only reads, so an idle daemon writes nothing."""
    oldest = tx.value("oldest_host_state")
    has_old_states = oldest is not None and oldest < tx.now - DAY
    return has_old_states or bool(tx.rows("expired_tasks", now=tx.now)) or queue.has_declines_to_review(tx)


def clean_up(tx: Tx) -> None:
    """Deletes tasks that are past their `--keep` and host states that are a day old, and reviews declined tasks."""
    queue.review_declines(tx)
    for (task,) in tx.rows("expired_tasks", now=tx.now):
        queue.delete(tx, task, False, f"{records.DAEMON} (--keep)")
    tx.run("delete_old_hosts", before=tx.now - DAY)


def unlisted_tasks(tx: Tx) -> list[tuple[int, int | None]]:
    """Returns (task id, owner) for each task that may need purging: half-built ones, trials and deleted ones.

    The owner is the live node that may still be using the task. It is None if there is none, or the task is gone.
    """
    return [(task, None if stage == "gone" else owner) for task, stage, owner in tx.rows("unlisted_tasks")]


def mark_for_purge(tx: Tx, task_id: int) -> bool:
    """Marks an unlisted task as gone, and returns whether its rows may be purged.

    It returns False if the task has been listed, or has become the source of background work, since the purger found
    it.
    """
    task = records.load(tx, task_id)
    if task is None or not tx.rows("unlisted_task", id=task_id):
        return False
    if task.stage != "gone":
        queue.discard(tx, task)
    return True


def purge_batch(tx: Tx, task: int, purge: str, limit: int) -> bool:
    """Deletes up to `limit` of the task's rows with one of PURGE_QUERIES. Returns whether there may be more."""
    if sizes := _SIZES.get(purge):
        limit = tx.limit_by_size(sizes, limit, task=task, after=-(2**62))
    return tx.run(purge, task=task, limit=limit) >= limit


def finish_purge(tx: Tx, task: int) -> None:
    """Deletes the task's own records, once all of PURGE_QUERIES have run to their end."""
    for query in ("delete_events", "delete_options", "delete_declines", "delete_undelivered", "delete_task"):
        tx.run(query, task=task)
