"""The items that a task knows, each under its key, on whichever page it stands."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from scraperd.model.comparing import Values, change_between, item_key, reach_of
from scraperd.model.result import ResultRow
from scraperd.model.task import Task
from scraperd.store.base import Tx, as_json

PLACE_SHIFT = 24  # a change's place in the output is its page's number, and then its own on the page


class Sighting(msgspec.Struct, array_like=True, gc=False):
    url: str
    input: dict[str, Any] | None
    values: Values
    reach: int
    place: int
    is_unclear: bool = False  # items with different values have this key


class Thing(msgspec.Struct, omit_defaults=True, gc=False):
    was: Sighting | None = None
    now: Sighting | None = None
    round: int = 0  # of the comparison that the rest is from
    is_gone: bool = False

    def last_good(self) -> Sighting | None:
        if self.now and not self.now.is_unclear:
            return self.now
        return None if self.is_gone or not self.was or self.was.is_unclear else self.was


def sightings_in(rows: Iterable[ResultRow], task: Task) -> Iterator[Sighting]:
    reach = reach_of(task.options)
    for row in rows:
        for at, item in enumerate(() if row.result.error else row.result.items or ()):
            yield Sighting(row.entry.url, row.input, item, reach, (row.n << PLACE_SHIFT) + at)


def note(tx: Tx, task: Task, sightings: Iterable[Sighting], *, as_old: bool) -> None:
    """Files each under its key, as it was or as it is now."""
    assert task.tracking is not None
    options, tracking = task.options, task.tracking
    keyed = [(item_key(each.values, options.key, tracking.names), each) for each in sightings]
    keys = [[key] for key in {key for (key, _), _ in keyed}]
    things = dict(tx.items("things", tuple[str, Thing], task=task.id, batch=keys)) if keys else {}
    for (key, written), sighting in keyed:
        thing = things.setdefault(key, Thing())
        if not as_old and thing.round != tracking.round:
            thing.now, thing.round, thing.is_gone = None, tracking.round, False
        first = thing.was if as_old else thing.now
        if first is None:
            thing.was, thing.now = (sighting, None) if as_old else (thing.was, sighting)
        elif written is not None and change_between(first.values, sighting.values, are_whole=True) != "same":
            first.is_unclear = True
    save(tx, task, list(things.items()))


def save(tx: Tx, task: Task, things: Sequence[tuple[str, Thing]]) -> None:
    if things:
        tx.run("save_things", task=task.id, batch=sorted([key, as_json(thing)] for key, thing in things))


def after(tx: Tx, task: int, key: str, limit: int) -> list[tuple[str, Thing]]:
    limit = tx.fitting("thing_sizes", limit, task=task, after=key)
    return tx.items("things_after", tuple[str, Thing], task=task, after=key, limit=limit)
