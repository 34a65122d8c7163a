"""The transactions behind the commands that show and change the queue: list, pause, edit, retry, accept and so on.

The last functions of the file review which tasks this node declines. A node declines a task that it cannot run, as when
it has no browser, and the task then gets no slot until that node leaves or is reloaded.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

from scraperd.model.counts import ChainSource
from scraperd.model.errors import BadInput, Refused
from scraperd.model.lifecycle import HOLDS_SLOT, TRANSITIONS, Action
from scraperd.model.options import Options, options_with, shown_options
from scraperd.model.settings import Trait
from scraperd.model.task import Task
from scraperd.model.text import format_count
from scraperd.protocol.engine_messages import SavedHostState
from scraperd.store import frontier, lifecycle, login, records
from scraperd.store.base import Tx, as_json
from scraperd.store.changes import baseline, redelivery
from scraperd.store.records import BackgroundWork

TaskRef = int | str
OptionsEditor = Callable[[Options], Options]


class QueueSnapshot(NamedTuple):
    """The state of the queue from which the supervisor makes its plans for the engines."""

    revision: int  # rises with every change that the engines must hear of
    tasks: list[Task]  # those that hold a slot, and that this node can do
    worked_at: float  # when a task last gave up its slot
    quiet_at: float  # when the delays of such tasks will have passed
    host_states: list[SavedHostState]  # the stored state of those tasks' busiest hosts


class QueueTotals(NamedTuple):
    """The counts over the whole queue that `status` and the metrics show."""

    slots: int
    used: int
    stored: bool  # the number of slots was set by command
    tasks: dict[str, int]  # by status
    pending: int


def snapshot(tx: Tx) -> QueueSnapshot:
    [(revision, _, _, worked_at, quiet_at)] = tx.rows("queue")
    tasks = [task for task in records.load_many(tx, "slot_holders") if not task.unsupported_reason]
    host_states = frontier.host_states(tx, {host for task in tasks for host in task.busiest})
    return QueueSnapshot(revision, tasks, worked_at, quiet_at, host_states)


def show(tx: Tx, reference: TaskRef) -> tuple[Task, int | None]:
    """Returns the task and its position in the queue, which is None once it has completed."""
    task = records.find(tx, reference)
    return task, records.position(tx, task)


def list_tasks(tx: Tx, which: str) -> list[tuple[Task, int | None]]:
    """Returns tasks with their positions. `which` is "queue", "completed" or "all"."""
    queue = [] if which == "completed" else records.load_many(tx, "listed_tasks", completed=0)
    completed = [] if which == "queue" else records.load_many(tx, "listed_tasks", completed=1)
    just_completed = {task.id for task in completed}  # on PostgreSQL, a commit can fall between the two reads
    queue = [task for task in queue if task.id not in just_completed]
    return [*((task, position) for position, task in enumerate(queue, 1)), *((task, None) for task in completed)]


def find_editable(tx: Tx, reference: TaskRef, verb: str) -> Task:
    """Returns the task, or refuses if it has completed or this node cannot run it. `verb` names the command."""
    task = _find_unfinished(tx, reference, verb)
    records.check_supported(task, verb)
    return task


def _find_unfinished(tx: Tx, reference: TaskRef, verb: str) -> Task:
    task = records.find(tx, reference)
    if task.status == "completed":
        raise Refused(f"cannot {verb} {task.label}: it is completed. `copy` or `retry` runs it again.")
    return task


def check_name_is_free(tx: Tx, name: str | None, task_id: int = 0) -> None:
    """Refuses a name that belongs to an unfinished task other than `task_id`."""
    if name is not None and (other := tx.value("unfinished_named", name=name, id=task_id)):
        raise Refused(f"the name {name} belongs to task {other}, which is not finished")


def apply_action(tx: Tx, reference: TaskRef, action: Action, who: str) -> int:
    """Pauses, stops or resumes a task, and returns its id. Refuses an action that its status does not allow."""
    task = records.find(tx, reference)
    status = TRANSITIONS[task.status][action]
    if status is None:
        hint = {"waitSlot": " `stop` keeps it from starting.", "stopped": " `resume` queues it again."}
        raise Refused(f"cannot {action} {task.label}: its status is {task.status}.{hint.get(task.status, '')}")
    if action == "resume":
        records.check_supported(task, action)
    if status != task.status:
        lifecycle.change_status(tx, task, action, who)
        if status == "waitSlot":
            lifecycle.save_or_complete(tx, task)  # a chained task whose source was deleted has no URLs
        lifecycle.fill_slots(tx)
    return task.id


def move(tx: Tx, reference: TaskRef, to: int | str, who: str) -> int:
    """Moves a task to a position in the queue, or "up", "down", to the "top" or to the "bottom". Returns its id."""
    task = _find_unfinished(tx, reference, "move")
    here = records.position(tx, task) or 1
    there = to if isinstance(to, int) else {"up": here - 1, "down": here + 1, "top": 1, "bottom": 2**31}[to]
    tx.run("set_place", id=task.id, place=None)
    if (place := tx.value("place_at", index=min(max(there, 1), 2**31) - 1)) is None:
        tx.run("append_to_queue", id=task.id)
    else:
        tx.run("shift_places", place=place)
        tx.run("set_place", id=task.id, place=place)
    records.log(tx, task, "edit", f"moved from position {here} to {records.position(tx, task)}", who)
    records.save(tx, task)
    return task.id


def edit(tx: Tx, reference: TaskRef, edit_options: OptionsEditor, who: str) -> Task:
    task = find_editable(tx, reference, "edit")
    _change_options(tx, task, edit_options(task.options), who)
    records.save(tx, task)
    return task


def _change_options(tx: Tx, task: Task, options: Options, who: str) -> None:
    """Gives the task new options and logs the change, or refuses it. The caller must save the task afterwards."""
    if options == task.options:
        return
    if (options.source, options.carry, options.offline) != (
        task.options.source,
        task.options.carry,
        task.options.offline,
    ):
        raise BadInput("--from, --carry and --offline cannot be changed once a task exists")
    was = task.options
    if len(options.levels or ()) != len(was.levels or ()):
        raise BadInput("the number of levels cannot be changed once a task exists")
    if options.since != was.since or (was.since and (options.key, options.has_items) != (was.key, was.has_items)):
        raise BadInput("--since, --key and having items settle what is compared, so only a copy can change them")
    if options.name != task.options.name:
        check_name_is_free(tx, options.name, task.id)
        task.name = options.name or task.name
    if task.status in HOLDS_SLOT and options.longest_delay < task.options.longest_delay:
        lifecycle.record_remaining_delay(tx, task)
    before, after = shown_options(task.options), shown_options(options)
    changes = [f"{key} = {as_json(value)}" for key, value in after.items() if value != before[key]]
    records.log(tx, task, "edit", f"set {', '.join(changes) or 'a secret'}", who)
    if task.completed_at is not None and options.keep != task.options.keep:
        task.expires = None if options.keep is None else tx.now + options.keep - (time.time() - task.completed_at)
    if options.expect != was.expect:
        task.counts = None
    old, task.options = task.options, options
    login.update_login(tx, task, edited_from=old)
    records.save_options(tx, task)
    tx.notification.queue_changed = True


def retry(
    tx: Tx, reference: TaskRef, kinds: list[str], edit_options: OptionsEditor, who: str
) -> tuple[int, BackgroundWork | None]:
    """Queues a task's failed URLs again: those with these kinds of error, or all if `kinds` is empty.

    A completed task is judged again afterwards. So is one with no failures, if the options that judge it have changed.
    Returns the task's id, and the background work that will make the URLs pending, or None if none of them failed.
    """
    task = records.find(tx, reference)
    records.check_supported(task, "retry")
    baseline.check_not_being_copied(tx, task)
    judged_by = options_with(Trait.JUDGES, task.options)
    _change_options(tx, task, edit_options(task.options), who)
    work = None
    if count := sum(count for kind, count in task.errors.items() if kind in kinds or not kinds):
        records.log(tx, task, "edit", f"retry of {format_count(count, 'failed URL')}", who)
        work = records.save_work(tx, BackgroundWork("retry", task.id, errors=kinds, arrival=task.last_arrival), tx.node)
        task.generation += 1  # so that engines forget the hosts that they gave up on
        tx.notification.queue_changed = True
    if task.status == "completed" and (work or options_with(Trait.JUDGES, task.options) != judged_by):
        check_name_is_free(tx, task.options.name, task.id)
        redelivery.reopen(tx, task)
        task.completed_at = task.expires = task.verdict = None
        tx.run("append_to_queue", id=task.id)
        lifecycle.change_status(tx, task, "retry", who)
        lifecycle.save_or_complete(tx, task)
    records.save(tx, task)
    lifecycle.fill_slots(tx)
    return task.id, work


def accept(tx: Tx, reference: TaskRef, who: str) -> int:
    """Makes a bad run good, and returns its id. A run that is good already stays as it is."""
    task = records.find(tx, reference)
    if task.status != "completed":
        raise Refused(f"cannot accept {task.label}: it has no verdict until it has completed, and is {task.status}")
    if task.is_bad:
        baseline.check_not_passed_over(tx, task)
        redelivery.reopen(tx, task)
        lifecycle.accept(tx, task, who)
    return task.id


def delete(tx: Tx, reference: TaskRef, force: bool, who: str) -> tuple[Task, int | None]:
    """Deletes a task, and stops the chained tasks that wait for it.

    Returns the task and its position in the queue as they were before.
    """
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
        dependent.waits_for, dependent.chain_source = None, ChainSource(task.id, was_deleted=True)
        dependent.stopped_because = f"Task {task.id}, which it was to take its URLs from, was deleted."
        if dependent.tracking:
            dependent.tracking.has_partial_list = True
        lifecycle.change_status(tx, dependent, "orphan", why=f", since task {task.id} was deleted")
    lifecycle.fill_slots(tx)
    return was


def discard(tx: Tx, task: Task) -> None:
    """Marks a task as gone, and cancels its login and its background work. `background.py` removes its rows later."""
    if task.status in HOLDS_SLOT:
        lifecycle.record_remaining_delay(tx, task)
    task.change_stage("discard")
    login.update_login(tx, task)
    records.save(tx, task)
    tx.run("set_place", id=task.id, place=None)
    if task.tracking:
        baseline.release(tx, task)
    tx.run("cancel_work_of_task", task=task.id)
    tx.notification.queue_changed = tx.notification.work_changed = True


def set_slots(tx: Tx, count: int | None, who: str) -> None:
    """Sets the number of slots by command. None goes back to the number in the config."""
    tx.run("set_slots", slots=count)
    tx.notification.log_lines.append(f"slots set to {'the default' if count is None else count}, by {who}")
    lifecycle.fill_slots(tx)


def set_default_slots(tx: Tx, count: int) -> None:
    """Stores the config's number of slots, which applies unless a command has set another."""
    tx.run("set_default_slots", slots=count)
    lifecycle.fill_slots(tx)


def totals(tx: Tx) -> QueueTotals:
    counts = tx.rows("counts_by_status")
    tasks: dict[str, int] = dict.fromkeys(TRANSITIONS, 0) | {status: count for status, count, _ in counts}
    pending = sum(backlog for *_, backlog in counts)
    pending += sum(task.pending for task in tx.items("listed_slot_holders", Task))
    return QueueTotals(*lifecycle.slots(tx), tasks, pending)


def check_writable(tx: Tx) -> None:
    """Makes a harmless write, to find out whether the store can be written."""
    tx.value("next_serial")


def has_declines_to_review(tx: Tx) -> bool:
    """Returns whether `review_declines` has anything to do. It only reads, so it is cheap to call often."""
    reasons = (records.decode_options(tx, doc)[1] for (doc,) in tx.rows("working_options"))
    return any(reasons) or bool(tx.rows("expired_declines"))


def review_declines(tx: Tx) -> None:
    """Declines the working tasks that this node cannot run, and drops the declines of nodes that have left."""
    tx.run("delete_expired_declines")
    for task in _unsupported_working_tasks(tx):
        if task.stage == "trial":
            tx.notification.log_lines.append(
                f"a `try` was ended, since this node cannot do it: {task.unsupported_reason}"
            )
            discard(tx, task)
        else:
            lifecycle.decline(tx, task)
    lifecycle.fill_slots(tx)


def reset_declines(tx: Tx) -> None:
    """Clears this node's declines after a reload, since the new config may let it run those tasks."""
    tx.run("delete_own_declines", node=tx.node or 0)
    review_declines(tx)


def _unsupported_working_tasks(tx: Tx) -> list[Task]:
    """Returns the tasks that another node has started and this node cannot run.

    They could never complete, since some of their hosts may belong to this node.
    """
    return [task for task in records.load_many(tx, "slot_holders") if task.unsupported_reason and task.status == "work"]
