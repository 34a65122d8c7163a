"""Reads what only some fetches need, such as a kept page, a URL's input columns, cookies, or a page's baseline."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from scraperd.model.limits import MIB
from scraperd.protocol.engine_messages import Lookup, RowInput, StoredJar
from scraperd.store import bodies, frontier
from scraperd.store.base import Tx

ANSWER_BYTES = 4 * MIB


def answer(tx: Tx, lookups: Sequence[Lookup]) -> list[bytes | None]:
    """Answers an engine's lookups in order, and stops once the answers fill a message. None means not found."""
    found, bytes_left = [], ANSWER_BYTES
    for lookup in lookups:
        found.append(answer := _READERS[lookup.what](tx, lookup.task, lookup.key))
        if (bytes_left := bytes_left - len(answer or b"")) <= 0:
            break
    return found


def _kept_page(tx: Tx, task: int, n: int) -> bytes | None:
    page = tx.value("page_of", task=task, n=n)
    return None if page is None else bytes(page)


def _row_input(tx: Tx, task: int, n: int) -> bytes | None:
    for cells, doc in tx.rows("input_of", task=task, n=n):
        return msgspec.msgpack.encode(RowInput(cells, msgspec.json.decode(doc, type=_TaskSummary).input_columns))
    return None


def _cookie_jar(tx: Tx, task: int, site: str) -> bytes | None:
    for cookies, doc in tx.rows("jar_with_task", task=task, site=site):
        return msgspec.msgpack.encode(
            StoredJar(msgspec.json.decode(doc, type=_TaskSummary).last_ticket, cookies or b"")
        )
    return None


def _baseline_page(tx: Tx, task: int, key: str) -> bytes | None:
    doc = tx.value("known", task=task, key=key)
    return None if doc is None else str(doc).encode()


class _TaskSummary(msgspec.Struct):
    """The two fields of a stored task that lookups need, which are cheaper to decode than the whole task."""

    last_ticket: int
    input_columns: list[str] = []


_READERS: dict[str, Callable[[Tx, int, Any], bytes | None]] = {
    "kept": _kept_page,
    "chunk": lambda tx, _task, key: bodies.read_chunk(tx, *key),
    "input": _row_input,
    "jar": _cookie_jar,
    "known": _baseline_page,
    "seen": lambda tx, task, keys: " ".join(frontier.already_seen(tx, task, keys.split())).encode(),
}
