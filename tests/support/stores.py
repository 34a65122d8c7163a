"""Opens a store without a daemon, for tests that call the store's own functions."""

from contextlib import closing
from pathlib import Path

from scraperd.store import nodes
from scraperd.store.base import Store
from scraperd.store.sqlite import SqliteStore


def opened(url: str | None, folder: Path) -> closing[Store]:
    """Opens the database at `url`, or else the SQLite store in `folder`, and joins it as a node with one slot."""
    store: Store
    if url:
        from scraperd.store.postgres import PostgresStore

        store = PostgresStore(url)
    else:
        store = SqliteStore(folder)
    store.node = store.write(nodes.join, 1, 1)
    return closing(store)
