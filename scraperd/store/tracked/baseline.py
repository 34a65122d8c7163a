"""Which task another is compared with, and when a comparison falls due."""

from scraperd.model.errors import BadInput, Refused
from scraperd.model.task import Task
from scraperd.model.tracking import Tracking
from scraperd.store import records
from scraperd.store.base import Tx
from scraperd.store.records import Chore


def find(tx: Tx, reference: str) -> Task | None:
    """The completed task that `--since` names. A name may have none yet."""
    if not (reference.isascii() and reference.isdigit()):
        task_id = tx.value("newest_completed", name=reference)
        source = None if task_id is None else records.find(tx, task_id)
    elif (source := records.find(tx, reference)).status != "completed":
        raise BadInput(f"--since needs a task that has completed, and {source.label} is {source.status}")
    if source:
        records.check_understood(source, "compare with")
    return source


def begin(tx: Tx, task: Task) -> None:
    """As the task is listed. It must be saved afterwards."""
    if task.options.since is None:
        return
    task.tracking = Tracking()
    if source := find(tx, task.options.since):
        common = [name for name in task.options.field_names if name in source.options.field_names]
        task.tracking = Tracking(source.id, "recalling", names=common if common and not task.options.table else None)
        tx.run("add_baseline", task=task.id, source=source.id)
        records.save_chore(tx, Chore("recall", task.id, source=source.id), owner=None)


def release(tx: Tx, task: Task) -> None:
    """The task has completed or gone, and no longer keeps the one before it."""
    if task.tracking:
        tx.run("drop_baseline", task=task.id)


def check_not_needed(tx: Tx, task: Task) -> None:
    if later := tx.value("compared_with", source=task.id):
        raise Refused(f"cannot delete {task.label}: task {later} is being compared with it. Wait, or use --force.")


def check_not_being_recalled(tx: Tx, task: Task) -> None:
    if later := tx.value("recalled_by", source=task.id):
        raise Refused(f"cannot retry {task.label} while task {later} copies its results. Try again in a moment.")


def basis_of(task: Task) -> tuple[int, int, bool]:
    return task.last_arrival, task.total, not (task.pending or task.waits_for or task.clearing)


def is_compared(tx: Tx, task: Task) -> bool:
    """Whether its changes follow from the results that it has now. If not, a comparison is promised."""
    tracking = task.tracking
    if tracking is None or (tracking.state == "ready" and tracking.basis == basis_of(task)):
        return True
    if not tx.value("next_comparison", task=task.id):
        records.save_chore(tx, Chore("compare", task.id), owner=None)
    return False


def ask_for_changes(tx: Tx, task_id: int) -> int:
    """Returns the round of the comparison that has its changes as they are now."""
    task = records.find(tx, task_id)
    records.check_understood(task, "give the changes of")
    if task.tracking is None:
        raise Refused(f"{task.label} is compared with none. Give --since when a task is added.")
    is_due = not is_compared(tx, task) and task.tracking.state != "comparing"
    return task.tracking.round + is_due
