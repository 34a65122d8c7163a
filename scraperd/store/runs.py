"""Reads the runs that share a name: the latest state of each job, a job's history, and one row's values in a run."""

from typing import NamedTuple

from scraperd.model.changes import item_key, page_identity
from scraperd.model.counts import rows_of
from scraperd.model.entry import Entry
from scraperd.model.result import Values
from scraperd.model.task import Task
from scraperd.model.urls import fill_template, url_key
from scraperd.store import records
from scraperd.store.base import Tx
from scraperd.store.changes.items import TrackedItem


class JobState(NamedTuple):
    """The latest runs of one job, or of one name given with --name. The tasks are loaded without their options."""

    newest: Task
    last_ended: Task | None  # the newest run that has completed, or has stopped by itself
    rows_before: int | None  # of the last good run before the newest
    last_good_at: int | None


class FoundRow(NamedTuple):
    """One row of a run, with the page that it was on."""

    url: str
    values: Values
    n: int = 0  # the number of its page, if that is known


def job_states(tx: Tx) -> list[JobState]:
    """Returns the state of each job, by name. It takes a few index lookups for each, however many runs there are."""
    states = []
    for newest, previous, good in tx.items("latest_runs", tuple[Task, Task | None, Task | None]):
        newest, previous = _with_verdict(tx, newest), previous and _with_verdict(tx, previous)
        if good and good.verdict is None:
            good = records.newest_good(tx, newest.name, before=newest.id)
        rows_before, good_at = (good.rows, good.completed_at) if good else (None, None)
        if (kept := newest.last_good) and not (good and good.id > kept.task):  # that run may have been deleted
            rows_before, good_at = kept.counts.rows, kept.completed_at
        last_ended = next((run for run in (newest, previous) if run and (run.verdict or run.stopped_because)), None)
        states.append(JobState(newest, last_ended, rows_before, newest.completed_at if newest.is_good else good_at))
    return sorted(states, key=lambda state: state.newest.name)


def _with_verdict(tx: Tx, task: Task) -> Task:
    """Returns the task with its verdict.

    An earlier release stored none, so such a task is loaded in full, which judges it.
    """
    return (task.status == "completed" and task.verdict is None and records.load(tx, task.id)) or task


def runs_after(tx: Tx, name: str, after: int, limit: int) -> list[Task]:
    """Returns the next listed tasks of this name, oldest first, starting after the one with the id `after`."""
    return records.load_many(tx, "runs_after", name=name, after=after, limit=limit)


def is_indexed(task: Task) -> bool:
    """Returns whether `look_up_row` works for the task. Its comparison has then indexed its rows by their keys."""
    return task.tracking is not None and bool(task.options.key or task.tracking.has_page_numbers)


def look_up_row(tx: Tx, task: Task, key: str) -> FoundRow | None:
    """Returns the task's item with this `--key` value, or else its page with this URL, without reading other rows."""
    assert task.tracking is not None
    if field := task.options.key:
        hashed, _ = item_key({field: key}, field, None)
        for _, item in tx.items("items_by_key", tuple[str, TrackedItem], task=task.id, batch=[[hashed]]):
            if item.round == task.tracking.round and item.now and not item.now.is_ambiguous:
                return FoundRow(item.now.url, item.now.values)
        return None
    for identity in _page_identities(task, key):
        for (n,) in tx.rows("page_numbers", task=task.id, key=url_key(identity)):
            if found := search_rows(tx, task, key, n - 1, 1)[0]:
                return found
    return None


def search_rows(tx: Tx, task: Task, key: str, after: int, limit: int) -> tuple[FoundRow | None, int]:
    """Looks for the row with this key in the task's next results.

    It also returns the number of the last result that it read, which is 0 at the end.
    """
    field, identities = task.options.key, _page_identities(task, key)
    read = records.results_in_order(tx, task.id, after, limit)
    for row in read:
        for values in rows_of(row.entry, row.result, task.options) if row.result.is_whole else ():
            if item_key(values, field, None)[1] == key if field else page_identity(row.entry) in identities:
                return FoundRow(row.entry.url, values, row.n), row.n
    return None, read[-1].n if read else 0


def _page_identities(task: Task, key: str) -> list[str]:
    """Returns what `page_identity` may be for a page that a user names by its URL, or by its value in the list."""
    template = task.options.url_template
    urls = [key, *([fill_template(template, key)] if template else [])]
    return list(dict.fromkeys([key, *(page_identity(Entry(url)) for url in urls)]))
