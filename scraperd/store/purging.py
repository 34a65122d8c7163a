"""Finds what is no longer needed, and removes it a part at a time."""

from scraperd.model.options import DAY
from scraperd.store import declining, queue, records
from scraperd.store.base import Tx

PURGES = (
    "purge_pending", "purge_pages", "purge_results", "purge_urls", "purge_seen", "purge_jars",
    "purge_known", "purge_things", "purge_doubts", "purge_changes",
)  # fmt: skip
_SIZES = {
    "purge_pages": "page_sizes",
    "purge_results": "result_sizes_in_order",
    "purge_urls": "url_sizes",
    "purge_known": "known_sizes",
    "purge_changes": "change_sizes",
}


def is_untidy(tx: Tx) -> bool:
    oldest = tx.value("oldest_host_note")
    has_old_notes = oldest is not None and oldest < tx.now - DAY
    return has_old_notes or bool(tx.rows("expired_tasks", now=tx.now)) or declining.is_due(tx)


def tidy(tx: Tx) -> None:
    """Deletes tasks that are past their --keep and notes on hosts that are a day old, and reviews the declines."""
    declining.review(tx)
    for (task,) in tx.rows("expired_tasks", now=tx.now):
        queue.delete(tx, task, False, f"{records.DAEMON} (--keep)")
    tx.run("forget_hosts", before=tx.now - DAY)


def unlisted(tx: Tx) -> list[tuple[int, int | None]]:
    """Tasks that users do not see, each with the live node, if any, that may still need it."""
    return [(task, None if stage == "gone" else owner) for task, stage, owner in tx.rows("unlisted_tasks")]


def condemn(tx: Tx, task_id: int) -> bool:
    """Marks an unlisted task as gone, unless it has been listed or promised to another since it was found."""
    task = records.load(tx, task_id)
    if task is None or not tx.rows("unlisted_task", id=task_id):
        return False
    if task.stage != "gone":
        queue.discard(tx, task)
    return True


def purge_part(tx: Tx, task: int, purge: str, limit: int) -> bool:
    """Returns whether there may be more for this one of the PURGES."""
    if sizes := _SIZES.get(purge):
        limit = tx.fitting(sizes, limit, task=task, after=-(2**62))
    return tx.run(purge, task=task, limit=limit) >= limit


def forget_task(tx: Tx, task: int) -> None:
    for query in ("forget_events", "forget_options", "forget_declines", "forget_task"):
        tx.run(query, task=task)
