"""Builds a task out of sight, in many small commits, and makes it count with one last commit."""

import time
from typing import Any

import msgspec

from scraperd.model.column_names import ColumnNames
from scraperd.model.errors import Refused, Unavailable
from scraperd.model.joiner import Joiner, listed_joiner
from scraperd.model.options import Options
from scraperd.model.result import Entry
from scraperd.model.task import Task
from scraperd.model.units import counted
from scraperd.store import chaining, joining, lifecycle, queue, records
from scraperd.store.base import Tx, as_json
from scraperd.store.records import Chore
from scraperd.store.tracked import baseline


def begin(tx: Tx, name: str, options: Options, *, for_queue: bool) -> Task:
    """An empty, unlisted task. One that will never be listed gets a negative id, so users see no gaps."""
    if not tx.value("is_member", id=tx.node):
        raise Unavailable("this node is joining the store. Try again in a moment.")
    task_id = tx.value("next_id") if for_queue else -tx.value("next_serial")
    task = Task(id=task_id, name=name, options=options, owner=tx.node)
    records.save(tx, task)
    records.save_options(tx, task)
    return task


def _check_still_ours(tx: Tx, task: Task) -> None:
    current = records.load(tx, task.id)
    if current is None or current.stage != "building":
        raise Refused("this node lost its lease while the list was being stored. Nothing was added; try again.")


def load_part(tx: Tx, task: Task, load: str, batch: str) -> None:
    _check_still_ours(tx, task)
    tx.run(load, task=task.id, batch=batch)


def listed_part(tx: Tx, source: int, after: int, limit: int, options: Options) -> tuple[int, list[Joiner]]:
    """The last n that was read, or 0 at the end, and those URLs up to it that no crawl found."""
    if task := records.load(tx, source):
        records.check_understood(task, "copy")
    limit = tx.fitting("url_sizes", limit, task=source, after=after)
    rows = tx.items("listed_urls", tuple[int, Entry, Any], task=source, after=after, limit=limit)
    return rows[-1][0] if rows else 0, [rejoiner(entry, cells, options) for _, entry, cells in rows if not entry.trail]


def rejoiner(entry: Entry, columns: object, options: Options) -> Joiner:
    value = entry.more.value if entry.more else None
    return listed_joiner(entry.url, as_json(columns) if columns else None, entry.public, value, routes=options.renders)


def copy_kept_part(tx: Tx, task: Task, source: int, after: int, limit: int) -> list[int]:
    """Copies URLs with their kept pages, for an offline task, and returns their numbers."""
    _check_still_ours(tx, task)
    records.check_understood(records.find(tx, source), "copy")
    limit = tx.fitting("kept_sizes", limit, task=source, after=after)
    if numbers := tx.items("numbers", int, task=source, after=after, limit=limit):
        for query in ("copy_urls", "copy_pages"):
            tx.run(query, task=task.id, source=source, after=after, until=numbers[-1])
        tx.run("add_fresh_pending", task=task.id, batch=[[joining.offline_host(n), n] for n in numbers])
    return numbers


def publish(tx: Tx, task: Task, who: str, *, stopped: bool = False, now: bool = False) -> None:
    """Puts a built task at the bottom of the queue."""
    _check_still_ours(tx, task)
    queue.check_name_is_free(tx, task.options.name)
    task = msgspec.structs.replace(task, owner=None, extra_slot=now, created_at=int(time.time()))
    task.change_stage("publish")
    if stopped:
        task.change_status("stop")
    baseline.begin(tx, task)
    what = counted(task.total, "URL")
    if task.options.source:
        source, field = chaining.source_of(tx, task.options)
        task.input_columns = chaining.input_columns(task.options)
        task.waits_for, what = source.id, f"URLs to come from the field {field} of task {source.id}"
        if source.status == "completed":
            records.save_chore(tx, Chore("chain", task.id, source=source.id), owner=None)
    records.log(tx, task, "status", f"added as {task.status}, with {what}", who)
    records.save(tx, task)
    tx.run("join_queue", id=task.id)
    if not stopped:
        lifecycle.save_or_complete(tx, task)  # a copy of a chained task that found no URL has none
    lifecycle.fill_slots(tx)


def start_trial(tx: Tx, task: Task, row: Joiner) -> None:
    _check_still_ours(tx, task)
    joining.join(tx, task, [row])
    task.change_stage("try")
    lifecycle.change_status(tx, task, "start")


def hand_over(tx: Tx, staged: Task, target: int, who: str, revise: queue.Revise | None) -> Chore:
    """Promises a staged list to a task: after its URLs, or, as part of an edit, in place of the pending ones."""
    _check_still_ours(tx, staged)
    task = queue.edit(tx, target, revise, who) if revise else queue.unfinished(tx, target, "append to")
    names = ColumnNames()
    names.add([*task.input_columns, *staged.input_columns])
    task.input_columns = list(names.known)
    what = "replaced the pending URLs with" if revise else "appended"
    records.log(tx, task, "edit", f"{what} a list of {staged.total}", who)
    if revise:
        task.clearing = tx.news.queue = True
        task.generation += 1
    records.save(tx, task)
    return records.save_chore(tx, Chore("replace" if revise else "append", task.id, source=staged.id), tx.node)
