"""Finds expired and deleted tasks, and removes their rows in small batches so that other writes are not held up."""

from scraperd.model.options import DAY
from scraperd.store import queue, records
from scraperd.store.base import Tx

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


def is_needed(tx: Tx) -> bool:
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
    """Returns the ids of the tasks that users do not see, each with the live node, if any, that may still need it."""
    return [(task, None if stage == "gone" else owner) for task, stage, owner in tx.rows("unlisted_tasks")]


def mark_for_purge(tx: Tx, task_id: int) -> bool:
    """Marks an unlisted task as gone, and returns whether its rows may be purged.

    They may not if the task has been listed, or has become the source of background work, since it was found.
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
