"""Answers what engines ask for beside their rows: a kept page, a row's input, a site's cookies, a known page."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from scraperd.model.limits import MIB
from scraperd.protocol.engine_messages import Lookup, RowInput, StoredJar
from scraperd.store.base import Tx

ANSWER_BYTES = 4 * MIB


def answers(tx: Tx, questions: Sequence[Lookup]) -> list[bytes | None]:
    """To as many of the first questions as fit in a message."""
    found, room = [], ANSWER_BYTES
    for question in questions:
        found.append(answer := _ANSWERS[question.what](tx, question.task, question.key))
        if (room := room - len(answer or b"")) <= 0:
            break
    return found


def _kept(tx: Tx, task: int, n: int) -> bytes | None:
    page = tx.value("page_of", task=task, n=n)
    return None if page is None else bytes(page)


def _input(tx: Tx, task: int, n: int) -> bytes | None:
    for cells, doc in tx.rows("input_of", task=task, n=n):
        return msgspec.msgpack.encode(RowInput(cells, msgspec.json.decode(doc, type=_Counts).input_columns))
    return None


def _jar(tx: Tx, task: int, site: str) -> bytes | None:
    for cookies, doc in tx.rows("jar_with_task", task=task, site=site):
        return msgspec.msgpack.encode(StoredJar(msgspec.json.decode(doc, type=_Counts).last_ticket, cookies or b""))
    return None


def _known(tx: Tx, task: int, key: str) -> bytes | None:
    doc = tx.value("known", task=task, key=key)
    return None if doc is None else str(doc).encode()


class _Counts(msgspec.Struct):
    """The little that is needed of a task."""

    last_ticket: int
    input_columns: list[str] = []


_ANSWERS: dict[str, Callable[[Tx, int, Any], bytes | None]] = {
    "kept": _kept,
    "input": _input,
    "jar": _jar,
    "known": _known,
}
