"""Loads and saves the small records: tasks, their events, and chores."""

import time
from typing import Any, Literal

import msgspec

from scraperd.model.errors import NoSuchTask, Refused
from scraperd.model.status import HOLDS_SLOT
from scraperd.model.task import Task
from scraperd.model.units import show_time
from scraperd.store.base import Tx, as_json
from scraperd.store.stored_options import decode_options, encode_options

DAEMON = "scraperd"  # who did it, when no user asked
EVENTS_KEPT = 2000  # of those from engines; the others stay as long as their task
MAX_EVENT_CHARS = 2000  # a log is read whole, and an event may quote a URL or an option of any size
_UNSAVED = ("options", "objection", "unread_options", "newer_keys")
_SAVED = [key for key in Task.__struct_fields__ if key not in _UNSAVED]
_SAVED_KEYS = frozenset(_SAVED)

_decode_task = msgspec.json.Decoder(Task).decode
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Chore(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Long work that a commit has promised. It goes on in steps, across crashes, and its task waits for it."""

    kind: Literal["append", "replace", "chain", "retry", "recall", "compare", "hook"]
    task: int
    source: int | None = None  # the task whose URLs or results it reads
    id: int = 0
    after: int = 0  # how far it has come
    phase: int = 0  # for a recall or a comparison, which part it is at,
    key: str = ""  # and how far it has come among items
    within: int = 0  # for a chain, how many values of the next result it has taken,
    reach: int = 1  # and how many results its next step may read, since each may be huge
    changed: int = 0  # URLs so far
    bad: int = 0
    errors: list[str] = []  # for a retry: these kinds,
    arrival: int = 0  # among the results that had arrived by then
    hook: str = ""
    stdin: str = ""


def load(tx: Tx, task_id: int) -> Task | None:
    for doc, options in tx.rows("task", id=task_id):
        return _joined(tx, doc, options)
    return None


def load_many(tx: Tx, query: str, **parameters: object) -> list[Task]:
    return [
        _joined(tx, doc, bytes(options).decode())
        for doc, options in tx.items(query, tuple[msgspec.Raw, msgspec.Raw], **parameters)
    ]


def _joined(tx: Tx, doc: str | msgspec.Raw, options: str) -> Task:
    task = _decode_task(doc)
    task.options, task.unread_options, task.objection = decode_options(options, tx.vet)
    stored = _decode_keys(doc)
    if not stored.keys() <= _SAVED_KEYS:
        task.newer_keys = {key: stored[key].copy() for key in stored.keys() - _SAVED_KEYS}
    return task


def check_understood(task: Task, verb: str) -> None:
    if task.objection:
        raise Refused(f"this node cannot {verb} {task.label}: {task.objection}. Upgrade it, or ask another node.")


def find(tx: Tx, reference: int | str) -> Task:
    """The listed task with this id, or the newest with this name."""
    if isinstance(reference, str):
        is_id = reference.isascii() and reference.isdigit() and len(reference) < 19
        task_id = int(reference) if is_id else tx.value("newest_named", name=reference.replace("\0", " "))
    else:
        task_id = reference
    task = None if task_id is None else load(tx, task_id)
    if task is None or task.stage != "listed":
        raise NoSuchTask(f"there is no task {reference}. `scraperctl list --all` shows those there are.")
    return task


def save(tx: Tx, task: Task) -> None:
    """Saves all but the options, which may be large and seldom change."""
    doc = {key: getattr(task, key) for key in _SAVED} | task.newer_keys
    columns = {key: doc[key] for key in ("id", "stage", "status", "name", "waits_for", "owner", "expires")}
    backlog = 0 if task.status in HOLDS_SLOT else task.pending
    tx.run("save_task", **columns, extra_slot=int(task.extra_slot), backlog=backlog, doc=as_json(doc))


def save_options(tx: Tx, task: Task) -> None:
    check_understood(task, "change")
    tx.run("save_options", task=task.id, doc=encode_options(task.options))
    tx.run("forget_declines", task=task.id)  # each node judges the new options afresh


def position(tx: Tx, task: Task) -> int | None:
    return tx.value("position", id=task.id) or None


def log(tx: Tx, task: Task, kind: str, text: str, who: str = DAEMON, fetcher: str | None = None) -> None:
    """Adds to the task's events. The task must be saved afterwards."""
    if task.stage != "listed":
        return
    task.last_event += 1
    if len(text) > MAX_EVENT_CHARS:
        text = f"{text[: MAX_EVENT_CHARS - 1]}…"
    event = {"id": task.last_event, "at": show_time(int(time.time())), "kind": kind, "who": who, "text": text}
    if fetcher:
        event["fetcher"] = fetcher
    lasting = kind in ("status", "edit", "hook")
    tx.run("add_event", task=task.id, id=task.last_event, lasting=int(lasting), doc=as_json(event))
    if lasting:
        tx.news.lines.append(f"{task.label}: {text}" + ("" if who == DAEMON else f", by {who}"))
    if task.last_event % 100 == 0:
        tx.run("trim_events", task=task.id, id=task.last_event - EVENTS_KEPT)


def events(tx: Tx, reference: int | str, after: int) -> list[dict[str, Any]]:
    return tx.items("events", dict[str, Any], task=find(tx, reference).id, after=after)


def save_chore(tx: Tx, chore: Chore, owner: int | None) -> Chore:
    if not chore.id:
        chore.id = tx.value("next_serial")
        tx.news.chores = True
    columns = {"id": chore.id, "task": chore.task, "kind": chore.kind, "source": chore.source}
    tx.run("save_chore", **columns, owner=owner, doc=as_json(chore))
    return chore
