"""Reads results, kept pages and changes in batches. A batch may be short, so only an empty one marks the end."""

import msgspec

from scraperd.model.result import ResultRow
from scraperd.model.task import Task
from scraperd.store.base import Tx

AFTER_THE_LIST = 1 << 62  # the first sort key among the changes for pages and items that are gone and have no result


def in_order(tx: Tx, task: int, after: int, limit: int) -> list[ResultRow]:
    """Returns the next results in the order of their URLs, starting after the URL with the number `after`."""
    limit = tx.limit_by_size("result_sizes_in_order", limit, task=task, after=after)
    return tx.items("results_in_order", ResultRow, task=task, after=after, limit=limit)


def by_arrival(tx: Tx, task: int, after: int, limit: int) -> list[ResultRow]:
    """Returns the next results in the order in which they were committed, starting after the arrival `after`."""
    limit = tx.limit_by_size("result_sizes_by_arrival", limit, task=task, after=after)
    return tx.items("results_by_arrival", ResultRow, task=task, after=after, limit=limit)


def next_page(tx: Tx, task: int, n: int) -> tuple[int, bytes] | None:
    """Returns the number and the data of the first kept page whose number is `n` or greater."""
    for found, page in tx.rows("kept_page", task=task, n=n):
        return found, bytes(page)
    return None


def changes(tx: Tx, task: Task, after: int, limit: int) -> list[tuple[int, msgspec.Raw]]:
    """Returns the next rows of the task's changes, each as its sort key and its JSON."""
    limit = tx.limit_by_size("change_sizes", limit, task=task.id, after=after)
    before = AFTER_THE_LIST if task.withheld_changes else 2**63 - 1
    return tx.items("changes", tuple[int, msgspec.Raw], task=task.id, after=after, before=before, limit=limit)
