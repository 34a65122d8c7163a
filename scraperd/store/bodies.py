"""Stores a large kept body in chunks, so that no process ever holds the whole of a large download.

An engine writes the chunks while it fetches. They become part of a task only when the URL's result is committed with a
kept page that refers to them. The chunks of a fetch that failed or crashed, and those of deleted tasks, are purged.
"""

from scraperd.protocol.engine_messages import StoreChunk
from scraperd.store.base import Tx


def add_chunk(tx: Tx, chunk: StoreChunk) -> bool:
    """Stores one chunk. Returns False, and stores nothing, if its URL is no longer pending."""
    key = chunk.pending_key
    if not tx.rows("is_pending", task=key.task, host=key.host, ticket=key.ticket):
        return False
    tx.run("add_body", body=chunk.body, task=key.task, host=key.host, ticket=key.ticket)
    tx.run("add_chunk", body=chunk.body, number=chunk.number, data=chunk.data)
    return True


def read_chunk(tx: Tx, body: int, number: int) -> bytes | None:
    """Returns one chunk, still compressed, or None if the body has been purged."""
    data = tx.value("chunk", body=body, number=number)
    return None if data is None else bytes(data)


def unused(tx: Tx) -> list[int]:
    """Returns the ids of the bodies that no kept page refers to, and that no fetch is still writing."""
    return [body for (body,) in tx.rows("unused_bodies")]


def purge_batch(tx: Tx, body: int, limit: int) -> bool:
    """Deletes up to `limit` chunks of an unused body, or the body itself if it has none. Returns whether it had any."""
    if tx.run("purge_chunks", body=body, limit=limit):
        return True
    tx.run("delete_body", body=body)
    return False
