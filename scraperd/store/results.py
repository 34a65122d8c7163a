"""Reads results and kept pages, a part at a time. Only a part that is empty marks the end."""

import msgspec

from scraperd.model.result import ResultRow
from scraperd.store.base import Tx


def in_order(tx: Tx, task: int, after: int, limit: int) -> list[ResultRow]:
    limit = tx.fitting("result_sizes_in_order", limit, task=task, after=after)
    return tx.items("results_in_order", ResultRow, task=task, after=after, limit=limit)


def by_arrival(tx: Tx, task: int, after: int, limit: int) -> list[ResultRow]:
    limit = tx.fitting("result_sizes_by_arrival", limit, task=task, after=after)
    return tx.items("results_by_arrival", ResultRow, task=task, after=after, limit=limit)


def next_page(tx: Tx, task: int, n: int) -> tuple[int, bytes] | None:
    """The kept page with this number, or else the next one."""
    for found, page in tx.rows("kept_page", task=task, n=n):
        return found, bytes(page)
    return None


def changes(tx: Tx, task: int, after: int, limit: int) -> list[tuple[int, msgspec.Raw]]:
    """Each row's place, and its JSON."""
    limit = tx.fitting("change_sizes", limit, task=task, after=after)
    return tx.items("changes", tuple[int, msgspec.Raw], task=task, after=after, limit=limit)
