"""Chooses the task that `--since` compares with, copies that task's pages and items, and schedules comparisons.

The copy has the baseline's own results. For pages that the baseline could not read, it has the older values that the
baseline had copied in its turn. So each run needs only the run before it. A bad run's own results are never copied,
only the values that it had copied from its baseline.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from scraperd.model.changes import BaselinePage, Tracking, page_key, reach_of
from scraperd.model.counts import LastGoodRun, count_results
from scraperd.model.errors import BadInput, Refused
from scraperd.model.options import Options
from scraperd.model.result import role_of
from scraperd.model.task import Task
from scraperd.model.verdict import as_last_good_run
from scraperd.store import records
from scraperd.store.base import Tx, as_json
from scraperd.store.changes import items
from scraperd.store.records import BackgroundWork

_Found = TypeVar("_Found", BaselinePage, items.ItemVersion)

_BODIES_PER_STEP = 4  # the bodies of carried pages are not measured, and each may be large


def find(tx: Tx, reference: str) -> Task | None:
    """Returns the task that holds the last good values for `--since`, or None if no run has been good yet.

    That is the last good run itself. If it has been deleted, it is a later bad run, which has a copy of its values.
    """
    if reference.isascii() and reference.isdigit():
        source, good = records.find(tx, reference), None
        if source.status != "completed":
            raise BadInput(f"--since needs a task that has completed, and {source.label} is {source.status}")
    else:
        name = reference if tx.value("newest_named", name=reference) else reference.removesuffix(records.GOOD_SUFFIX)
        if (task_id := tx.value("newest_completed", name=name)) is None:
            return None
        source = records.find(tx, task_id)
        good = records.newest_good(tx, name) if source.is_bad else None
    carried = source.tracking and source.tracking.source
    found = source if source.is_good or (carried and not (good and good.id >= carried)) else good
    if found:
        records.check_supported(found, "compare with")
    return found


def attach(tx: Tx, task: Task) -> None:
    """Gives a task with `--since` its baseline as it enters the queue, and schedules the copy.

    A task with only `--compare-runs` gets the figures of its last good run, and none of the values.
    The caller must save the task afterwards.
    """
    if task.options.since is None:
        if task.options.name:
            task.last_good = _last_good_figures(tx, task.options.name)
        return
    task.tracking = Tracking()
    if (source := find(tx, task.options.since)) is None:
        return
    good_id, good_fields = source.id, source.options.field_names
    task.last_good = as_last_good_run(source) if source.is_good else source.last_good
    if task.last_good:
        good_id, good_fields = task.last_good.task, task.last_good.fields
    elif source.tracking and source.tracking.source:  # a bad run of an earlier release, which kept no figures
        good_id = source.tracking.source
    common = [name for name in task.options.field_names if name in good_fields]
    task.tracking = Tracking(
        good_id, "recalling", names=common if common and not task.options.has_own_columns else None
    )
    tx.run("add_baseline", task=task.id, source=source.id)
    records.save_work(tx, BackgroundWork("recall", task.id, source=source.id, skips_results=source.is_bad), owner=None)


def _last_good_figures(tx: Tx, name: str) -> LastGoodRun | None:
    """Returns the figures of the last good run of a name, or None.

    If that run has been deleted, they are taken from a later bad run, which kept a copy.
    """
    good, newest_id = records.newest_good(tx, name), tx.value("newest_completed", name=name)
    newest = None if newest_id is None else records.find(tx, newest_id)
    if newest and newest.is_bad and newest.last_good and not (good and good.id >= newest.last_good.task):
        return newest.last_good
    return as_last_good_run(good) if good and good.counts else None


def release(tx: Tx, task: Task) -> None:
    """Lets the task's baseline be deleted or expire. It is called when the task completes or is discarded."""
    tx.run("drop_baseline", task=task.id)


def check_not_needed(tx: Tx, task: Task) -> None:
    """Refuses to delete a task that is the baseline of an unfinished one."""
    if later := tx.value("compared_with", source=task.id):
        raise Refused(f"cannot delete {task.label}: task {later} is being compared with it. Wait, or use --force.")


def check_not_being_copied(tx: Tx, task: Task) -> None:
    """Refuses to retry a task while a later one copies its results."""
    if later := tx.value("copied_by", source=task.id):
        raise Refused(f"cannot retry {task.label} while task {later} copies its results. Try again in a moment.")


def check_not_passed_over(tx: Tx, task: Task) -> None:
    """Refuses to accept a bad run if a later run with `--since` is good or unfinished.

    The later run was compared with an older one, so accepting this run would report the same changes twice. For the
    same reason, it also refuses if an earlier run has become good since this one began.
    """
    newest = records.find(tx, tx.value("newest_named", name=task.name))
    later = records.newest_good(tx, task.name) if newest.is_bad else newest
    if later and later.id > task.id and later.tracking and task.options.name:
        state = "is good" if later.is_good else "has begun"
        raise Refused(
            f"cannot accept {task.label}: the later run {later.id} {state}, and has the changes since the last good "
            "run before them both. Only a run with no good or unfinished one after it can be accepted."
        )
    if task.tracking and task.options.since == task.options.name:
        earlier = records.newest_good(tx, task.name, before=task.id)
        if earlier and earlier.tracking and earlier.id > (task.tracking.source or 0):
            raise Refused(
                f"cannot accept {task.label}: the earlier run {earlier.id} has become good since this one began, and "
                "has the same changes. Run the job again, to compare with that run."
            )


def comparison_basis(task: Task) -> tuple[int, int, bool]:
    """Returns a value that changes whenever the task's results do, which shows whether a comparison is out of date.

    It has the last result's arrival number, the number of URLs, and whether every URL has its result.
    """
    return task.last_arrival, task.total, not (task.pending or task.waits_for or task.clearing)


def ensure_compared(tx: Tx, task: Task) -> bool:
    """Returns whether the task's changes are up to date with its results. If they are not, schedules a comparison."""
    tracking = task.tracking
    assert tracking is not None
    if tracking.state == "ready" and tracking.basis == comparison_basis(task):
        return True
    if not tx.value("next_comparison", task=task.id):
        records.save_work(tx, BackgroundWork("compare", task.id), owner=None)
    return False


def request_comparison(tx: Tx, task_id: int) -> int:
    """Schedules a comparison if one is needed, and returns the round to wait for before reading the task's changes."""
    task = records.find(tx, task_id)
    records.check_supported(task, "give the changes of")
    if task.tracking is None:
        raise Refused(f"{task.label} is compared with none. Give --since when a task is added.")
    is_due = not ensure_compared(tx, task) and task.tracking.state != "comparing"
    return task.tracking.round + is_due


def note_repair(tx: Tx, task_id: int, repaired: Options) -> None:
    """Records that these options find on today's site what the task found, so that what they miss can be gone."""
    task = records.find(tx, task_id)
    task.repaired_reach = reach_of(repaired)
    records.save(tx, task)


def _under_repair(task: Task, source: Task, found: Iterable[_Found]) -> Iterator[_Found]:
    """Yields the baseline's pages or items. If the task is the baseline's repair, they count as within its reach."""
    is_repair = source.repaired_reach is not None and source.repaired_reach == reach_of(task.options)
    renamed = {reach_of(source.options): reach_of(task.options)} if is_repair else {}
    for each in found:
        each.reach = renamed.get(each.reach, each.reach)
        yield each


def copy_step(tx: Tx, task: Task, work: BackgroundWork, limit: int) -> bool:
    """Does one step of copying the baseline, and returns whether there is more to do.

    The baseline can still be read if it has been deleted, since it is not purged until the copy ends.
    """
    source = records.load(tx, work.source or 0)
    assert source is not None
    assert task.tracking is not None
    if not _PHASES[work.phase](tx, task, source, work, limit):
        work.phase, work.after = work.phase + 1, 0
    if work.phase < len(_PHASES):
        return True
    task.tracking.on("recalled")
    tx.notification.queue_changed = True
    return False


def _copy_fetched_pages(tx: Tx, task: Task, source: Task, work: BackgroundWork, limit: int) -> bool:
    """Copies the baseline's next results, and their items too if the baseline did not track items itself."""
    if work.skips_results:
        return False
    if task.options.keeps_bodies:
        limit = tx.limit_by_size("kept_sizes", limit, task=source.id, after=work.after)
    if not (rows := records.results_in_order(tx, source.id, work.after, limit)):
        return False
    work.after, reach = rows[-1].n, reach_of(source.options)
    _save_pages(
        tx, task, source, [(row.n, BaselinePage(0, reach, role_of(row.entry, source.options), row)) for row in rows]
    )
    if source.counts is None and task.last_good:  # an earlier release stored it
        count_results(task.last_good.counts, ((row.entry, row.result) for row in rows), source.options)
        task.last_good.listed = 0 if source.options.source else task.last_good.counts.listed
    has_tracked_rows = source.tracking is not None and source.options.compares_rows
    if task.options.compares_rows and not has_tracked_rows and source.options.has_items == task.options.has_items:
        items.record_versions(tx, task, _under_repair(task, source, items.versions_in(rows, source)), as_old=True)
    return True


def _copy_carried_pages(tx: Tx, task: Task, source: Task, work: BackgroundWork, limit: int) -> bool:
    """Copies the next pages that the source task inherited from earlier runs.

    It leaves out those that the source read again or found to be gone, unless the source is a bad run.
    """
    if source.tracking is None or work.after >= source.tracking.known:
        return False
    span = {"task": source.id, "after": work.after, "round": source.tracking.round}
    limit = tx.limit_by_size("known_sizes", limit, task=source.id, after=work.after)
    query = "known_in_range" if work.skips_results else "known_carried"
    carried = tx.items(query, BaselinePage, **span, until=work.after + limit)
    for known in carried:
        known.is_carried |= not work.skips_results
    if task.options.keeps_bodies and len(carried) > _BODIES_PER_STEP:
        del carried[_BODIES_PER_STEP:]
        limit = carried[-1].id - work.after
    work.after += limit
    _save_pages(tx, task, source, [(-known.id, known) for known in carried])
    return True


def _copy_items(tx: Tx, task: Task, source: Task, work: BackgroundWork, limit: int) -> bool:
    """Copies the last good version of each of the baseline's next items."""
    if not (
        task.options.compares_rows
        and source.tracking
        and (found := items.read_after(tx, source.id, work.last_key, limit))
    ):
        return False
    work.last_key = found[-1][0]
    versions = (item.was if work.skips_results else item.last_good() for _, item in found)
    items.record_versions(tx, task, _under_repair(task, source, filter(None, versions)), as_old=True)
    return True


def _save_pages(tx: Tx, task: Task, source: Task, pages: Sequence[tuple[int, BaselinePage]]) -> None:
    """Stores pages of the baseline in the task. If two have the same key, a good result wins over a failure.

    Each page is paired with the number under which the source task keeps its body. This task stores its copy of the
    body under the negative of the page's id.
    """
    assert task.tracking is not None
    places = task.options.placeholders - {""}
    by_key: dict[str, tuple[int, BaselinePage]] = {}
    for n, known in pages:
        key = page_key(known.row.entry, known.row.input or {}, places)
        if key not in by_key or not by_key[key][1].row.result.is_whole:
            by_key[key] = n, known
    chosen = _under_repair(task, source, (known for _, known in by_key.values()))
    for known_id, known in enumerate(chosen, task.tracking.known + 1):
        known.id = task.tracking.known = known_id
    if by_key:
        batch = [[known.id, key, int(known.row.result.is_whole), as_json(known)] for key, (_, known) in by_key.items()]
        tx.run("add_known", task=task.id, batch=batch)
    if task.options.keeps_bodies:
        bodies = [
            [n, known.id]
            for n, known in by_key.values()
            if known.row.result.extras and known.row.result.extras.cache_entry
        ]
        tx.run("copy_baseline_bodies", task=task.id, source=source.id, batch=bodies)


_PHASES = (_copy_fetched_pages, _copy_carried_pages, _copy_items)
