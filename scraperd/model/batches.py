"""Bounds a batch in bytes as well as in rows. `Tx.limit_by_size` does the same for rows in the store."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from scraperd.model.limits import MIB

T = TypeVar("T")
BATCH_BYTES = 2 * MIB  # a batch ends with the row that reaches this, so any row can pass


def batches(rows: Iterable[T], size: Callable[[T], int], most: int, room: int = BATCH_BYTES) -> Iterator[list[T]]:
    """Gives each batch as soon as it is full, and none that is empty."""
    batch: list[T] = []
    used = 0
    for row in rows:
        batch.append(row)
        used += size(row)
        if used >= room or len(batch) >= most:
            yield batch
            batch, used = [], 0
    if batch:
        yield batch
