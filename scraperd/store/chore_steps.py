"""One step of each kind of chore. A step is a transaction, and saves how far the chore has come."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import msgspec

from scraperd.model.batches import BATCH_BYTES
from scraperd.model.joiner import Joiner, listed_joiner
from scraperd.model.result import Entry
from scraperd.model.task import Task
from scraperd.model.units import counted
from scraperd.store import building, chaining, joining, lifecycle, records, results
from scraperd.store.base import Tx
from scraperd.store.records import Chore
from scraperd.store.tracked import comparison, evidence, recall

CHAINED_PER_STEP = 5000


def unattended(tx: Tx) -> list[Chore]:
    """The chores that this node can do, and that no other live node has taken."""
    free = (doc for doc, owner in tx.rows("chores") if owner in (None, tx.node))
    return [chore for doc in free if (chore := _if_understood(tx, doc))]


def _if_understood(tx: Tx, doc: str) -> Chore | None:
    try:
        chore = msgspec.json.decode(doc, type=Chore)
    except msgspec.ValidationError:  # a newer node promised it
        return None
    tasks = (records.load(tx, task_id) for task_id in (chore.task, chore.source) if task_id is not None)
    return None if any(task and task.objection for task in tasks) else chore


def adopt(tx: Tx, chore: Chore) -> bool:
    return bool(tx.value("is_member", id=tx.node) and tx.run("adopt_chore", id=chore.id, owner=tx.node))


def is_next(tx: Tx, chore: Chore) -> bool:
    """A task's chores take effect in the order in which they were promised."""
    first = tx.value("first_chore", task=chore.task)
    return first is None or first >= chore.id


def step(tx: Tx, chore_id: int, limit: int) -> tuple[Chore, bool] | None:
    """The chore after the step, and whether it has ended; None if it is no longer this node's to do."""
    if (doc := tx.value("chore", id=chore_id, owner=tx.node)) is None:
        return None
    if (chore := _if_understood(tx, doc)) is None:  # another node has edited its task
        tx.run("give_up_chore", id=chore_id)
        tx.news.chores = True
        return None
    task = records.find(tx, chore.task)
    if more := _STEPS[chore.kind](tx, task, chore, limit):
        records.save_chore(tx, chore, tx.node)
        records.save(tx, task)
    else:
        tx.run("end_chore", id=chore.id)
        tx.news.chores = True
        lifecycle.save_or_complete(tx, task)
        lifecycle.fill_slots(tx)
    return chore, not more


def end_hook(tx: Tx, chore: Chore, verdict: str) -> None:
    tx.run("end_chore", id=chore.id)
    tx.news.chores = True
    if task := records.load(tx, chore.task):
        records.log(tx, task, "hook", f"hook {chore.hook} {verdict}")
        records.save(tx, task)


def _append(tx: Tx, task: Task, chore: Chore, limit: int) -> bool:
    assert chore.source is not None
    chore.after, joiners = building.listed_part(tx, chore.source, chore.after, limit, task.options)
    joined = joining.join(tx, task, joiners)
    chore.changed += len(joined)
    chore.bad += sum(not joiner.name for joiner in joined)
    return bool(chore.after)


def _replace(tx: Tx, task: Task, chore: Chore, limit: int) -> bool:
    """Forgets the pending URLs as if they had never joined, and then turns into an append."""
    limit = tx.fitting("pending_sizes", limit, task=task.id)
    rows = tx.items("some_pending", tuple[int, int, int, Entry, Any], task=task.id, limit=limit)
    tx.run("drop_pending", task=task.id, batch=[row[:2] for row in rows])
    for query in ("drop_urls", "drop_pages"):
        tx.run(query, task=task.id, batch=[[row[2]] for row in rows])
    tx.run("drop_seen", task=task.id, batch=[[building.rejoiner(*row[3:], task.options).key] for row in rows])
    task.total -= len(rows)
    if len(rows) < limit:
        task.last_n, task.busiest, task.clearing = tx.value("last_n", task=task.id), {}, False
        task.generation += 1
        tx.news.queue = True
        chore.kind = "append"
    return True


def _chain(tx: Tx, task: Task, chore: Chore, limit: int) -> bool:
    assert chore.source is not None
    assert task.options.source is not None
    field = task.options.source.rpartition(":")[2]
    if not (rows := results.in_order(tx, chore.source, chore.after, min(limit, chore.reach))):
        task.waits_for = None
        if task.tracking and evidence.was_cut_short(records.find(tx, chore.source)):
            task.tracking.has_partial_list = True
        records.log(tx, task, "edit", f"took {counted(chore.changed, 'URL')} from task {chore.source}")
        return False
    if task.tracking and any(map(evidence.may_have_held_urls, rows)):
        task.tracking.has_partial_list = True
    joiners: list[Joiner] = []
    room = BATCH_BYTES  # a template or a long base makes URLs far larger than the values that they come from
    for count, row in enumerate(rows, 1):
        chore.reach = 2 * count
        named = chaining.named_by(row, field)
        for value, beside in islice(named, chore.within, chore.within + CHAINED_PER_STEP - len(joiners)):
            chore.within += 1
            joiners.append(joiner := chaining.chained_joiner(task.options, field, row, value, beside))
            if (room := room - len(joiner.entry) - len(joiner.input or "")) <= 0:
                break
        if room <= 0 or len(joiners) == CHAINED_PER_STEP:
            break
        chore.after, chore.within = row.n, 0
    chore.changed += len(joining.join(tx, task, joiners))
    return True


def _retry(tx: Tx, task: Task, chore: Chore, limit: int) -> bool:
    if not (rows := results.in_order(tx, task.id, chore.after, limit)):
        return False
    chore.after = rows[-1].n
    pending, names = [], {}
    for row in rows:
        error = row.result.error
        if error and row.arrival <= chore.arrival and (error in chore.errors or not chore.errors):
            joining.add_counts(task.errors, {error: -1})
            joiner = listed_joiner(row.entry.url)
            names[joiner.host] = joiner.name
            pending.append((joining.offline_host(row.n) if task.options.offline else joiner.host, row.n, None, None))
    if pending:
        tx.run("drop_results", task=task.id, batch=[[n] for _, n, _, _ in pending])
        joining.make_pending(tx, task, pending, names)
        chore.changed += len(pending)
    return True


_STEPS: dict[str, Callable[[Tx, Task, Chore, int], bool]] = {
    "append": _append,
    "replace": _replace,
    "chain": _chain,
    "retry": _retry,
    "recall": recall.step,
    "compare": comparison.step,
}
