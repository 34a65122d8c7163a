"""Commits what the engines report. An outcome counts only if it takes away its pending row."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec

from scraperd.model.limits import MIB
from scraperd.model.result import Progress, Result, stored
from scraperd.model.status import HOLDS_SLOT
from scraperd.model.tallies import count_landing, with_item_keys
from scraperd.model.task import UNUSABLE_OPTIONS, Task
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
from scraperd.store import joining, lifecycle, records, session_news
from scraperd.store.base import Tx, as_json

STRIKES = 2
PART_BYTES = 16 * MIB  # both stores limit the size of a statement's parameters


ResultRow = tuple[int, int, int, str]  # task, n, arrival, result


class _Live(NamedTuple):
    """An outcome whose row is still pending."""

    n: int
    outcome: Record | Defer
    progress: Progress | None


@dataclass
class Batch:
    node: int | None  # the membership under which the work was done, which is its shards' epoch
    outcomes: list[Outcome] = field(default_factory=list)
    notes: dict[int, SavedHostState] = field(default_factory=dict)
    happenings: list[TaskEvent] = field(default_factory=list)
    witnesses: dict[int, list[Canary]] = field(default_factory=dict)
    rejections: dict[int, Rejection] = field(default_factory=dict)

    def parts(self) -> list["Batch"]:
        """The same, in batches of bounded size."""
        parts, room = [replace(self, outcomes=[])], PART_BYTES
        for outcome in self.outcomes:
            if room <= 0:
                parts.append(Batch(self.node))
                room = PART_BYTES
            parts[-1].outcomes.append(outcome)
            room -= outcome.size if isinstance(outcome, Record) else 0
        return parts


def commit(tx: Tx, batch: Batch) -> list[Record]:
    """Returns the records that counted. Committing a batch twice does no harm."""
    if not tx.value("is_member", id=batch.node):
        return []
    if batch.notes:
        tx.run("save_hosts", batch=[[note.host, tx.now + note.rest, as_json(note)] for note in batch.notes.values()])
    by_task: dict[int, dict[int, Outcome]] = defaultdict(dict)
    for outcome in batch.outcomes:
        by_task[outcome.place.task].setdefault(outcome.place.ticket, outcome)
    happenings = defaultdict(list)
    for happening in batch.happenings:
        happenings[happening.task].append(happening)
    # With many slots a batch has few outcomes of each task, so what can be is read and written for all at once.
    live, loaded = _still_pending(tx, by_task), _plainly_working(tx, by_task)
    counted: list[Record] = []
    results: list[ResultRow] = []
    for task_id in sorted({*by_task, *happenings}):
        task = loaded.get(task_id) or records.load(tx, task_id)
        if task is None or task.stage == "gone" or task.objection:  # another node may have edited it meanwhile
            continue
        for happening in happenings[task_id]:
            records.log(tx, task, happening.kind, happening.text, fetcher=happening.fetcher)
        if task_id in batch.witnesses:
            task.witnesses = [msgspec.structs.astuple(witness) for witness in batch.witnesses[task_id]]
        settled = _settle(tx, task, live[task_id], results)
        if settled and task.stage == "login":
            session_news.conclude_login(tx, task, settled[0])
        elif settled:
            counted += settled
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
        task.stopped_because = f"{UNUSABLE_OPTIONS}: {rejection.reason}"
        lifecycle.change_status(tx, task, "stop", why=f": {task.stopped_because}")
        lifecycle.fill_slots(tx)


def _plainly_working(tx: Tx, task_ids: Iterable[int]) -> dict[int, Task]:
    """Those that no other task's outcome can change, as one does by ending a login or freeing a slot."""
    tasks = records.load_many(tx, "tasks_by_id", batch=[[task_id] for task_id in task_ids])
    return {task.id: task for task in tasks if task.stage == "listed" and task.status == "work" and not task.login}


def _still_pending(tx: Tx, by_task: dict[int, dict[int, Outcome]]) -> defaultdict[int, list[_Live]]:
    """By task, in the order of their tickets."""
    places = [[task, outcome.place.host, ticket] for task in by_task for ticket, outcome in by_task[task].items()]
    rows = tx.items("still_pending_of_tasks", tuple[int, int, int, Progress | None], batch=sorted(places))
    live = defaultdict(list)
    for task, ticket, n, progress in sorted(rows, key=lambda row: row[1]):
        live[task].append(_Live(n, _outcome_of(by_task[task][ticket], progress), progress))
    return live


def _settle(tx: Tx, task: Task, ended: list[_Live], results: list[ResultRow]) -> list[Record]:
    """Adds to `results`, which the caller stores."""
    if not ended:
        return []
    places = sorted([live.outcome.place.host, live.outcome.place.ticket] for live in ended)
    tx.run("drop_pending", task=task.id, batch=places)
    gone = Counter(host for host, _ in places)
    session_news.save_cookies(tx, task, (outcome.session for _, outcome, _ in ended if outcome.session))
    done = task.done + sum(isinstance(outcome, Record) and not outcome.error for _, outcome, _ in ended)
    finished: list[tuple[int, Record]] = []
    deferred = []
    for n, outcome, progress in ended:
        if isinstance(outcome, Defer) and outcome.session and outcome.session.has_ended:
            outcome = session_news.after_rebuff(tx, task, outcome, done)
        if isinstance(outcome, Record):
            finished.append((n, outcome))
        else:
            due = tx.now + outcome.after if outcome.after else None
            deferred.append((outcome.host, n, due, outcome.progress or (stored(progress) if progress else None)))
    if deferred:
        joining.make_pending(tx, task, deferred, names={})
    joining.count_hosts(task, {host: -count for host, count in gone.items()})
    if finished:
        arrivals = enumerate(finished, task.last_arrival + 1)
        results += [(task.id, n, arrival, record.result) for arrival, (n, record) in arrivals]
        _record(tx, task, finished)
    return [record for _, record in finished]


def _outcome_of(outcome: Outcome, progress: Progress | None) -> Record | Defer:
    return _after_strike(outcome, progress or Progress()) if isinstance(outcome, ParserCrash) else outcome


def _after_strike(strike: ParserCrash, progress: Progress) -> Record | Defer:
    progress.strikes += 1
    if progress.strikes < STRIKES:
        return Defer(strike.place, strike.place.host, progress=stored(progress))
    detail = "The page froze or crashed the parser, twice."
    result = Result(int(time.time()), 0, progress.attempts + 1, error="parse", detail=detail)
    return Record(strike.place, stored(result), "parse")


def _record(tx: Tx, task: Task, finished: list[tuple[int, Record]]) -> None:
    task.last_arrival += len(finished)
    for n, record in finished:
        if record.error:
            joining.add_counts(task.errors, {record.error: 1})
        else:
            task.done += 1
        if record.empty_fields or record.skipped:
            joining.add_counts(task.empty_fields, dict.fromkeys(record.empty_fields, 1))
            joining.add_counts(task.skipped_links, record.skipped)
        if record.page is not None:
            tx.run("keep_page", task=task.id, n=n, page=record.page)
        if record.tally:
            _count(task, record.tally)
    joining.note_reached(tx, task, {key for _, record in finished if record.tally for key in record.tally.reached})
    most = task.options.max_pages
    links = [link for _, record in finished for link in record.links]
    joining.join(tx, task, links, room=None if most is None else max(0, most - task.total), are_links=True)


def _count(task: Task, tally: PageStats) -> None:
    task.without_values += tally.has_no_values
    task.shells += tally.is_shell
    if tally.change and task.tracking:  # until the comparison has the whole count
        task.tracking.counts.add(tally.change)
    if tally.landing:
        count_landing(task.landings, tally.landing)
    if tally.item_keys:
        task.item_columns = with_item_keys(task.item_columns, tally.item_keys)
