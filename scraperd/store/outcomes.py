"""Commits the outcomes of fetches: it stores results, requeues deferred URLs, and adds the links that were found.

An outcome counts only if it deletes its URL's pending row. So a URL gets one result, even if it was fetched twice.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec

from scraperd.model.entry import Progress, to_stored_json
from scraperd.model.lifecycle import HOLDS_SLOT
from scraperd.model.limits import MIB
from scraperd.model.result import Result
from scraperd.model.task import UNUSABLE_OPTIONS, Task, count_landing, with_item_keys
from scraperd.protocol.engine_messages import (
    Canary,
    Defer,
    Outcome,
    PageStats,
    ParserCrash,
    Record,
    Rejection,
    SavedHostState,
    TaskEvent,
)
from scraperd.store import counting, frontier, lifecycle, login, records
from scraperd.store.base import Tx, as_json

MAX_PARSER_CRASHES = 2
PART_BYTES = 16 * MIB  # both stores limit the size of a statement's parameters


_ResultInsert = tuple[int, int, int, str]  # task, n, arrival, result


class _PendingOutcome(NamedTuple):
    """An outcome whose URL is still pending, with the number and the progress that are stored for that URL."""

    n: int
    outcome: Record | Defer
    progress: Progress | None


@dataclass
class OutcomeBatch:
    """Everything that the engines have reported since the last commit."""

    node: int | None  # the id that this node had while it did the work
    outcomes: list[Outcome] = field(default_factory=list)
    host_states: dict[int, SavedHostState] = field(default_factory=dict)
    events: list[TaskEvent] = field(default_factory=list)
    canaries: dict[int, list[Canary]] = field(default_factory=dict)
    rejections: dict[int, Rejection] = field(default_factory=dict)

    def parts(self) -> list["OutcomeBatch"]:
        """Splits the batch into parts of at most about PART_BYTES. Everything but outcomes goes into the first."""
        parts, room = [replace(self, outcomes=[])], PART_BYTES
        for outcome in self.outcomes:
            if room <= 0:
                parts.append(OutcomeBatch(self.node))
                room = PART_BYTES
            parts[-1].outcomes.append(outcome)
            room -= outcome.size if isinstance(outcome, Record) else 0
        return parts


def commit(tx: Tx, batch: OutcomeBatch) -> list[Record]:
    """Commits a batch, and returns the results that were stored. Committing the same batch twice does no harm.

    A batch from a node that has lost its membership is dropped, since its hosts now belong to other nodes.
    """
    if not tx.value("is_member", id=batch.node):
        return []
    if batch.host_states:
        tx.run(
            "save_hosts",
            batch=[[state.host, tx.now + state.cool_down, as_json(state)] for state in batch.host_states.values()],
        )
    by_task: dict[int, dict[int, Outcome]] = defaultdict(dict)
    for outcome in batch.outcomes:
        by_task[outcome.pending_key.task].setdefault(outcome.pending_key.ticket, outcome)
    events = defaultdict(list)
    for event in batch.events:
        events[event.task].append(event)
    # With many slots a batch has few outcomes of each task, so rows are read and written for all tasks at once.
    pending, loaded = _still_pending(tx, by_task), _load_independent_tasks(tx, by_task)
    counted: list[Record] = []
    results: list[_ResultInsert] = []
    for task_id in sorted({*by_task, *events}):
        task = loaded.get(task_id) or records.load(tx, task_id)
        if task is None or task.stage == "gone" or task.unsupported_reason:  # another node may have edited it meanwhile
            continue
        for event in events[task_id]:
            records.log(tx, task, event.kind, event.text, fetcher=event.fetcher)
        if task_id in batch.canaries:
            task.canaries = [msgspec.structs.astuple(canary) for canary in batch.canaries[task_id]]
        recorded = _apply_outcomes(tx, task, pending[task_id], results)
        if recorded and task.stage == "login":
            login.finish_login(tx, task, recorded[0], lifecycle.stop)
        elif recorded:
            counted += recorded
            lifecycle.save_or_complete(tx, task)
        else:
            records.save(tx, task)
    if results:
        tx.run("add_results_of_tasks", batch=results)
    for rejection in batch.rejections.values():
        _stop_rejected(tx, rejection)
    return counted


def _stop_rejected(tx: Tx, rejection: Rejection) -> None:
    """Stops a task whose options an engine could not compile. If it is a login, the task that needs it is stopped."""
    task = records.load(tx, rejection.task)
    if task is None or task.stage == "gone" or task.options != rejection.options:
        return
    if task.logs_in_for:
        task = records.load(tx, task.logs_in_for)
    if task and task.stage != "gone" and task.status in HOLDS_SLOT:
        lifecycle.stop(tx, task, f"{UNUSABLE_OPTIONS}: {rejection.reason}")


def _load_independent_tasks(tx: Tx, task_ids: Iterable[int]) -> dict[int, Task]:
    """Loads, with one query, the tasks that cannot be changed by the outcomes of another task in the same batch.

    The others must be loaded when their turn comes, since an earlier task may end their login or free a slot for them.
    """
    tasks = records.load_many(tx, "tasks_by_id", batch=[[task_id] for task_id in task_ids])
    return {task.id: task for task in tasks if task.stage == "listed" and task.status == "work" and not task.login}


def _still_pending(tx: Tx, by_task: dict[int, dict[int, Outcome]]) -> defaultdict[int, list[_PendingOutcome]]:
    """Returns the outcomes whose URLs are still pending, by task, in the order of their tickets."""
    pending_keys = [
        [task, outcome.pending_key.host, ticket] for task in by_task for ticket, outcome in by_task[task].items()
    ]
    rows = tx.items("still_pending_of_tasks", tuple[int, int, int, Progress | None], batch=sorted(pending_keys))
    pending = defaultdict(list)
    for task, ticket, n, progress in sorted(rows, key=lambda row: row[1]):
        pending[task].append(_PendingOutcome(n, _resolve_outcome(by_task[task][ticket], progress), progress))
    return pending


def _apply_outcomes(tx: Tx, task: Task, outcomes: list[_PendingOutcome], results: list[_ResultInsert]) -> list[Record]:
    """Deletes the pending rows of one task's outcomes, requeues the deferred URLs, and returns the final results.

    The rows for those results are appended to `results`, which the caller inserts for all tasks at once.
    """
    if not outcomes:
        return []
    pending_keys = sorted(
        [pending.outcome.pending_key.host, pending.outcome.pending_key.ticket] for pending in outcomes
    )
    tx.run("drop_pending", task=task.id, batch=pending_keys)
    gone = Counter(host for host, _ in pending_keys)
    if session_updates := [outcome.session for _, outcome, _ in outcomes if outcome.session]:
        login.save_session(tx, task, session_updates)
    done = task.done + sum(isinstance(outcome, Record) and not outcome.error for _, outcome, _ in outcomes)
    finished: list[tuple[int, Record]] = []
    deferred = []
    for n, outcome, progress in outcomes:
        if isinstance(outcome, Defer) and outcome.session and outcome.session.has_ended:
            if (handled := login.handle_auth_failure(tx, task, n, outcome, done, lifecycle.stop)) is None:
                continue
            outcome = handled
        elif isinstance(outcome, Defer) and task.logs_in_for:
            login.count_password(tx, task, outcome)
        if isinstance(outcome, Record):
            finished.append((n, outcome))
        else:
            due = tx.now + outcome.after if outcome.after else None
            deferred.append(
                (outcome.host, n, due, outcome.progress or (to_stored_json(progress) if progress else None))
            )
    if deferred:
        frontier.make_pending(tx, task, deferred, names={})
    frontier.update_busiest_hosts(task, {host: -count for host, count in gone.items()})
    if finished:
        arrivals = enumerate(finished, task.last_arrival + 1)
        results += [(task.id, n, arrival, record.result) for arrival, (n, record) in arrivals]
        _count_results(tx, task, finished)
        counting.count_new_results(tx, task, [record for _, record in finished])
    return [record for _, record in finished]


def _resolve_outcome(outcome: Outcome, progress: Progress | None) -> Record | Defer:
    return _after_parser_crash(outcome, progress or Progress()) if isinstance(outcome, ParserCrash) else outcome


def _after_parser_crash(crash: ParserCrash, progress: Progress) -> Record | Defer:
    """Requeues a page that crashed or froze an engine's parser, or fails it if it has done so before."""
    progress.parser_crashes += 1
    if progress.parser_crashes < MAX_PARSER_CRASHES:
        return Defer(crash.pending_key, crash.pending_key.host, progress=to_stored_json(progress))
    detail = "The page froze or crashed the parser, twice."
    result = Result(int(time.time()), 0, progress.attempts + 1, error="parse", detail=detail)
    return Record(crash.pending_key, to_stored_json(result), "parse")


def _count_results(tx: Tx, task: Task, finished: list[tuple[int, Record]]) -> None:
    """Updates the task's counts for new results, stores their kept pages, and adds their links to the task."""
    task.last_arrival += len(finished)
    for n, record in finished:
        if record.error:
            frontier.add_counts(task.errors, {record.error: 1})
        else:
            task.done += 1
        if record.empty_fields or record.skipped:
            frontier.add_counts(task.empty_fields, dict.fromkeys(record.empty_fields, 1))
            frontier.add_counts(task.skipped_links, record.skipped)
        if record.page is not None:
            tx.run("keep_page", task=task.id, n=n, page=record.page, body=record.body)
        if record.replaces_entry and record.entry:
            tx.run("replace_entry", task=task.id, n=n, entry=to_stored_json(record.entry))
        if record.page_stats:
            _count_page(task, record.page_stats)
    redirect_targets = {key for _, record in finished if record.page_stats for key in record.page_stats.reached}
    frontier.mark_redirect_targets(tx, task, redirect_targets)
    frontier.mark_seen(tx, task, {key for _, record in finished for key in record.seen_keys})
    links = [link for _, record in finished for link in record.links]
    for index, level in enumerate(task.options.by_level if links else ()):
        total = task.later_levels.get(index, 0) if index else task.total - sum(task.later_levels.values())
        room = None if level.max_pages is None else max(0, level.max_pages - total)
        added = frontier.add_urls(tx, task, [link for link in links if link.level == index], room, are_links=True)
        if index:
            task.later_levels[index] = total + len(added)


def _count_page(task: Task, stats: PageStats) -> None:
    """Adds what an engine noted about one page to the task's statistics."""
    task.without_values += stats.has_no_values
    task.shells += stats.is_shell
    if stats.change and task.tracking and not task.options.levels:  # a running count, until the comparison replaces it
        task.tracking.counts.add(stats.change)
    if stats.landing:
        count_landing(task.landings, stats.landing)
    if stats.item_keys:
        task.item_columns = with_item_keys(task.item_columns, stats.item_keys)
