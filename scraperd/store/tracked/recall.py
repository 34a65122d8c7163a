"""The chore that copies into a task all that the one before it knows: its own values, and those that it carried on."""

from collections.abc import Sequence

from scraperd.model.bodies import places_in
from scraperd.model.comparing import Known, page_key, reach_of, role_of
from scraperd.model.task import Task
from scraperd.store import records, results
from scraperd.store.base import Tx, as_json
from scraperd.store.records import Chore
from scraperd.store.tracked import things

_FEW_PAGES = 4


def step(tx: Tx, task: Task, chore: Chore, limit: int) -> bool:
    """Returns whether there is more to do. A source that has been deleted is not purged until then."""
    source = records.load(tx, chore.source or 0)
    assert source is not None
    assert task.tracking is not None
    if not _PHASES[chore.phase](tx, task, source, chore, limit):
        chore.phase, chore.after = chore.phase + 1, 0
    if chore.phase < len(_PHASES):
        return True
    task.tracking.on("recalled")
    tx.news.queue = True
    return False


def _own_pages(tx: Tx, task: Task, source: Task, chore: Chore, limit: int) -> bool:
    if task.options.keeps_bodies:
        limit = tx.fitting("kept_sizes", limit, task=source.id, after=chore.after)
    if not (rows := results.in_order(tx, source.id, chore.after, limit)):
        return False
    chore.after, reach = rows[-1].n, reach_of(source.options)
    _know(tx, task, source, [(row.n, Known(0, reach, role_of(row.entry, source.options), row)) for row in rows])
    if task.options.has_items and source.tracking is None:
        things.note(tx, task, things.sightings_in(rows, source), as_old=True)
    return True


def _carried_pages(tx: Tx, task: Task, source: Task, chore: Chore, limit: int) -> bool:
    if source.tracking is None or chore.after >= source.tracking.known:
        return False
    span = {"task": source.id, "after": chore.after, "round": source.tracking.round}
    limit = tx.fitting("known_sizes", limit, task=source.id, after=chore.after)
    carried = tx.items("known_carried", Known, **span, until=chore.after + limit)
    if task.options.keeps_bodies and len(carried) > _FEW_PAGES:
        del carried[_FEW_PAGES:]
        limit = carried[-1].id - chore.after
    chore.after += limit
    _know(tx, task, source, [(-known.id, known) for known in carried])
    return True


def _items(tx: Tx, task: Task, source: Task, chore: Chore, limit: int) -> bool:
    if not (task.options.has_items and source.tracking and (found := things.after(tx, source.id, chore.key, limit))):
        return False
    chore.key = found[-1][0]
    things.note(tx, task, filter(None, (thing.last_good() for _, thing in found)), as_old=True)
    return True


def _know(tx: Tx, task: Task, source: Task, pages: Sequence[tuple[int, Known]]) -> None:
    """Each comes with the number of its kept body in the source. Here that is its id, negated."""
    assert task.tracking is not None
    places = places_in(task.options.body) - {""}
    by_key: dict[str, tuple[int, Known]] = {}
    for n, known in pages:
        key = page_key(known.row.entry, known.row.input or {}, places)
        if key not in by_key or by_key[key][1].row.result.error:
            by_key[key] = n, known
    for known_id, (_, known) in enumerate(by_key.values(), task.tracking.known + 1):
        known.id = task.tracking.known = known_id
    if by_key:
        batch = [[known.id, key, int(not known.row.result.error), as_json(known)] for key, (_, known) in by_key.items()]
        tx.run("add_known", task=task.id, batch=batch)
    if task.options.keeps_bodies:
        bodies = [[n, known.id] for n, known in by_key.values() if known.row.result.more and known.row.result.more.memo]
        tx.run("recall_pages", task=task.id, source=source.id, batch=bodies)


_PHASES = (_own_pages, _carried_pages, _items)
