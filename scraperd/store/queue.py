"""The commands that read and change the queue."""

import time
from collections.abc import Callable
from typing import NamedTuple

from scraperd.model.errors import BadInput, Refused
from scraperd.model.options import Options, shown_options
from scraperd.model.status import HOLDS_SLOT, TRANSITIONS, Action
from scraperd.model.task import Task
from scraperd.model.units import counted
from scraperd.protocol.engine_messages import SavedHostState
from scraperd.store import feeding, lifecycle, login_tasks, records
from scraperd.store.base import Tx, as_json
from scraperd.store.records import Chore
from scraperd.store.tracked import baseline

Ref = int | str
Revise = Callable[[Options], Options]


class Snapshot(NamedTuple):
    """What the engines must be told."""

    revision: int
    tasks: list[Task]  # those that hold a slot, and that this node can do
    worked_at: float
    quiet_at: float
    notes: list[SavedHostState]  # on those tasks' busiest hosts


class Totals(NamedTuple):
    slots: int
    used: int
    stored: bool  # the number of slots was set by command
    tasks: dict[str, int]  # by status
    pending: int


def snapshot(tx: Tx) -> Snapshot:
    [(revision, _, _, worked_at, quiet_at)] = tx.rows("queue")
    tasks = [task for task in records.load_many(tx, "slot_holders") if not task.objection]
    notes = feeding.host_notes(tx, {host for task in tasks for host in task.busiest})
    return Snapshot(revision, tasks, worked_at, quiet_at, notes)


def show(tx: Tx, reference: Ref) -> tuple[Task, int | None]:
    task = records.find(tx, reference)
    return task, records.position(tx, task)


def listed(tx: Tx, which: str) -> list[tuple[Task, int | None]]:
    queue = [] if which == "completed" else records.load_many(tx, "listed_tasks", completed=0)
    completed = [] if which == "queue" else records.load_many(tx, "listed_tasks", completed=1)
    just_completed = {task.id for task in completed}  # on PostgreSQL, a commit can fall between the two reads
    queue = [task for task in queue if task.id not in just_completed]
    return [*((task, position) for position, task in enumerate(queue, 1)), *((task, None) for task in completed)]


def unfinished(tx: Tx, reference: Ref, verb: str) -> Task:
    """A task whose options or URLs this node may change."""
    task = _queued(tx, reference, verb)
    records.check_understood(task, verb)
    return task


def _queued(tx: Tx, reference: Ref, verb: str) -> Task:
    task = records.find(tx, reference)
    if task.status == "completed":
        raise Refused(f"cannot {verb} {task.label}: it is completed. `copy` or `retry` runs it again.")
    return task


def check_name_is_free(tx: Tx, name: str | None, task_id: int = 0) -> None:
    if name is not None and (other := tx.value("unfinished_named", name=name, id=task_id)):
        raise Refused(f"the name {name} belongs to task {other}, which is not finished")


def act(tx: Tx, reference: Ref, action: Action, who: str) -> int:
    task = records.find(tx, reference)
    status = TRANSITIONS[task.status][action]
    if status is None:
        hint = {"waitSlot": " `stop` keeps it from starting.", "stopped": " `resume` queues it again."}
        raise Refused(f"cannot {action} {task.label}: its status is {task.status}.{hint.get(task.status, '')}")
    if action == "resume":
        records.check_understood(task, action)
    if status != task.status:
        lifecycle.change_status(tx, task, action, who)
        if status == "waitSlot":
            lifecycle.save_or_complete(tx, task)  # one whose source was deleted has no URL
        lifecycle.fill_slots(tx)
    return task.id


def move(tx: Tx, reference: Ref, to: int | str, who: str) -> int:
    task = _queued(tx, reference, "move")
    here = records.position(tx, task) or 1
    there = to if isinstance(to, int) else {"up": here - 1, "down": here + 1, "top": 1, "bottom": 2**31}[to]
    tx.run("set_place", id=task.id, place=None)
    if (place := tx.value("place_at", index=min(max(there, 1), 2**31) - 1)) is None:
        tx.run("join_queue", id=task.id)
    else:
        tx.run("make_room", place=place)
        tx.run("set_place", id=task.id, place=place)
    records.log(tx, task, "edit", f"moved from position {here} to {records.position(tx, task)}", who)
    records.save(tx, task)
    return task.id


def edit(tx: Tx, reference: Ref, revise: Revise, who: str) -> Task:
    task = unfinished(tx, reference, "edit")
    _change_options(tx, task, revise(task.options), who)
    records.save(tx, task)
    return task


def _change_options(tx: Tx, task: Task, options: Options, who: str) -> None:
    if options == task.options:
        return
    if (options.source, options.carry, options.offline) != (
        task.options.source,
        task.options.carry,
        task.options.offline,
    ):
        raise BadInput("--from, --carry and --offline cannot be changed once a task exists")
    was = task.options
    if options.since != was.since or (was.since and (options.key, options.has_items) != (was.key, was.has_items)):
        raise BadInput("--since, --key and having items settle what is compared, so only a copy can change them")
    if options.name != task.options.name:
        check_name_is_free(tx, options.name, task.id)
        task.name = options.name or task.name
    if task.status in HOLDS_SLOT and options.delay < task.options.delay:
        lifecycle.note_delay_owed(tx, task)
    before, after = shown_options(task.options), shown_options(options)
    changes = [f"{key} = {as_json(value)}" for key, value in after.items() if value != before[key]]
    records.log(tx, task, "edit", f"set {', '.join(changes) or 'a secret'}", who)
    if task.completed_at is not None and options.keep != task.options.keep:
        task.expires = None if options.keep is None else tx.now + options.keep - (time.time() - task.completed_at)
    old, task.options = task.options, options
    login_tasks.follow(tx, task, edited_from=old)
    records.save_options(tx, task)
    tx.news.queue = True


def retry(tx: Tx, reference: Ref, kinds: list[str], revise: Revise, who: str) -> tuple[int, Chore | None]:
    """Returns the task's id, and the chore that makes its failed URLs pending, if it has any."""
    task = records.find(tx, reference)
    records.check_understood(task, "retry")
    baseline.check_not_being_recalled(tx, task)
    _change_options(tx, task, revise(task.options), who)
    chore = None
    if count := sum(count for kind, count in task.errors.items() if kind in kinds or not kinds):
        records.log(tx, task, "edit", f"retry of {counted(count, 'failed URL')}", who)
        chore = records.save_chore(tx, Chore("retry", task.id, errors=kinds, arrival=task.last_arrival), tx.node)
        task.generation += 1  # so that engines forget the hosts that they gave up on
        tx.news.queue = True
        if task.status == "completed":
            check_name_is_free(tx, task.options.name, task.id)
            task.completed_at = task.expires = None
            tx.run("join_queue", id=task.id)
            lifecycle.change_status(tx, task, "retry", who)
    records.save(tx, task)
    lifecycle.fill_slots(tx)
    return task.id, chore


def delete(tx: Tx, reference: Ref, force: bool, who: str) -> tuple[Task, int | None]:
    """Unlists the task at once, and leaves its rows to be purged. Returns it as it was."""
    was = show(tx, reference)
    task = records.find(tx, reference)
    if task.status in HOLDS_SLOT and not force:
        raise Refused(f"cannot delete {task.label}: it holds a slot. Stop it first, or use --force.")
    if not force:
        baseline.check_not_needed(tx, task)
    records.log(tx, task, "status", "deleted", who)
    discard(tx, task)
    for (dependent_id,) in tx.rows("dependents", id=task.id):
        dependent = records.find(tx, dependent_id)
        dependent.waits_for = None
        if dependent.tracking:
            dependent.tracking.has_partial_list = True
        lifecycle.change_status(tx, dependent, "orphan", why=f", since task {task.id} was deleted")
    lifecycle.fill_slots(tx)
    return was


def discard(tx: Tx, task: Task) -> None:
    if task.status in HOLDS_SLOT:
        lifecycle.note_delay_owed(tx, task)
    task.change_stage("discard")
    login_tasks.follow(tx, task)
    records.save(tx, task)
    tx.run("set_place", id=task.id, place=None)
    baseline.release(tx, task)
    tx.run("end_chores_of", task=task.id)
    tx.news.queue = tx.news.chores = True


def set_slots(tx: Tx, count: int | None, who: str) -> None:
    tx.run("set_slots", slots=count)
    tx.news.lines.append(f"slots set to {'the default' if count is None else count}, by {who}")
    lifecycle.fill_slots(tx)


def set_default_slots(tx: Tx, count: int) -> None:
    tx.run("set_default_slots", slots=count)
    lifecycle.fill_slots(tx)


def totals(tx: Tx) -> Totals:
    tallies = tx.rows("tallies")
    tasks: dict[str, int] = dict.fromkeys(TRANSITIONS, 0) | {status: count for status, count, _ in tallies}
    pending = sum(backlog for *_, backlog in tallies)
    pending += sum(task.pending for task in tx.items("listed_slot_holders", Task))
    return Totals(*lifecycle.slots(tx), tasks, pending)


def touch(tx: Tx) -> None:
    """A write that changes nothing of note, to learn whether writes work."""
    tx.value("next_serial")
