"""The handlers that read the runs of a name: `jobs` and `history`."""

from typing import Any

import msgspec

from scraperd.model.changes import CHANGE_KINDS
from scraperd.model.errors import BadInput
from scraperd.model.task import Task, shown_change_counts, shown_verdict
from scraperd.model.text import format_time, without_password
from scraperd.protocol import messages
from scraperd.protocol.views import JobView, TaskView
from scraperd.store import records, runs
from scraperd.store.runs import FoundRow, JobState
from scraperd.supervisor.control.context import OpContext
from scraperd.supervisor.control.server import ClientConnection
from scraperd.supervisor.greenlets import AdaptiveBatchSize

_RUNS_PER_READ = 100


def jobs(context: OpContext, client: ClientConnection, request: messages.JobsRequest) -> list[JobView]:
    return [_job_view(state) for state in context.store.read(runs.job_states)]


def _job_view(state: JobState) -> JobView:
    task, verdict = state.newest, shown_verdict(state.newest.verdict)
    return JobView(
        name=task.name,
        id=task.id,
        status=task.status,
        verdict=verdict["verdict"],
        rows=task.rows,
        rows_before=state.rows_before,
        problems=verdict["problems"],
        stopped_because=task.stopped_because,
        last_good_at=format_time(state.last_good_at) if state.last_good_at else None,
    )


def stream_history(context: OpContext, client: ClientConnection, request: messages.HistoryRequest) -> TaskView:
    """Sends a row for each run of a name, or with `key` for each good run that has that item, oldest first.

    It returns the view of the task that the request named.
    """
    named = context.store.read(records.find, request.task)
    if request.key is not None and not _has_keys(named):
        raise BadInput(
            f"the items of {named.label} have no key. Give its runs --key with the field that names an item."
        )
    after, finder = request.after, _RowFinder(context, client)
    while found := context.store.read(runs.runs_after, named.name, after, _RUNS_PER_READ):
        after = found[-1].id
        if request.key is None:
            client.send("chunk", {"rows": msgspec.json.encode([_run_row(task) for task in found]), "after": after})
            continue
        for task in found:  # a row may be large, so each has a chunk of its own
            if task.is_good and _has_keys(task) and (row := finder.find(task, request.key)):
                client.send("chunk", {"rows": msgspec.json.encode([_item_row(task, row)]), "after": task.id})
    return context.views.view(named, None)


def _has_keys(task: Task) -> bool:
    """Returns whether the task's rows can be looked up: its items by their --key, or its pages by their URL."""
    return bool(task.options.key) or not task.options.has_items


class _RowFinder:
    """Finds one row in run after run: through the run's index if it has one, and otherwise by reading its results."""

    def __init__(self, context: OpContext, client: ClientConnection) -> None:
        self._store, self._client = context.store, client
        self._last_n = 0  # the number of the page on which the run before had the row

    def find(self, task: Task, key: str) -> FoundRow | None:
        if runs.is_indexed(task):
            return self._store.read(runs.look_up_row, task, key)
        # A list seldom changes, so the row is usually where it was.
        found = self._store.read(runs.search_rows, task, key, self._last_n - 1, 1)[0] if self._last_n else None
        batch_size, after = AdaptiveBatchSize(first=64, least=1, most=2000), -1
        while after and not found:
            with batch_size.step() as limit:
                found, after = self._store.read(runs.search_rows, task, key, after, limit)
            self._client.check_connected()
        self._last_n = found.n if found else self._last_n
        return found


def _run_start(task: Task) -> dict[str, Any]:
    """Returns the columns with which each row of a history begins."""
    return {"task": task.id, "run_at": format_time(task.started_at or task.created_at)}


def _run_row(task: Task) -> dict[str, Any]:
    verdict = shown_verdict(task.verdict)
    return _run_start(task) | {
        "completed_at": task.completed_at and format_time(task.completed_at),
        "status": task.status,
        "verdict": verdict["verdict"],
        "rows": task.rows,
        "done": task.done,
        "failed": task.failed,
        **(shown_change_counts(task) or dict.fromkeys(CHANGE_KINDS)),
        "checks": ", ".join(dict.fromkeys(problem["check"] for problem in verdict["problems"])) or None,
        "problems": verdict["problems"],
    }


def _item_row(task: Task, found: FoundRow) -> dict[str, Any]:
    """Returns an item's values in one run. A field that is named like one of the first columns is fields.NAME."""
    row = _run_start(task)
    row |= {f"fields.{name}" if name in row else name: value for name, value in found.values.items()}
    row.setdefault("url", without_password(found.url))
    return row
