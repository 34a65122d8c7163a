"""Reads results and kept pages, a part at a time."""

from typing import Any

import msgspec

from scraperd.model.result import Entry, Result
from scraperd.store.base import Tx


class ResultRow(msgspec.Struct, array_like=True, gc=False):
    n: int
    arrival: int
    entry: Entry
    input: dict[str, Any] | None
    result: Result


def in_order(tx: Tx, task: int, after: int, limit: int) -> list[ResultRow]:
    return tx.items("results_in_order", ResultRow, task=task, after=after, limit=limit)


def by_arrival(tx: Tx, task: int, after: int, limit: int) -> list[ResultRow]:
    return tx.items("results_by_arrival", ResultRow, task=task, after=after, limit=limit)


def next_page(tx: Tx, task: int, n: int) -> tuple[int, bytes] | None:
    """The kept page with this number, or else the next one."""
    for found, page in tx.rows("kept_page", task=task, n=n):
        return found, bytes(page)
    return None
