"""Stores the old and the new version of each item under its key, so that an item may move from page to page."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from scraperd.model.changes import Values, change_between, item_key, reach_of
from scraperd.model.relative_dates import RelativeDates, relative_dates_in, without_drift
from scraperd.model.result import ResultRow
from scraperd.model.task import Task
from scraperd.store.base import Tx, as_json

PLACE_SHIFT = 24  # a change's sort key is its page's number, shifted, plus the item's index on the page


class ItemVersion(msgspec.Struct, array_like=True, gc=False):
    """An item's values in one run, and the page on which that run found it."""

    url: str
    input: dict[str, Any] | None
    values: Values
    reach: int  # a digest of the options that decided what the run could find
    place: int  # its sort key among the changes
    is_ambiguous: bool = False  # items with different values have this key
    relative_dates: RelativeDates = {}

    @property
    def stable_values(self) -> Values:
        """Returns the values without those that depend on the time of the fetch."""
        return self.values | dict.fromkeys(self.relative_dates) if self.relative_dates else self.values

    def values_beside(self, other: "ItemVersion") -> Values:
        """Returns the values to compare with the other version's, in which no date has moved by time alone."""
        values: Values = without_drift(other.values, self.values, other.relative_dates, self.relative_dates)
        return values


class TrackedItem(msgspec.Struct, omit_defaults=True, gc=False):
    """One item of a comparison: its version in the baseline (`was`), and its version in this run (`now`)."""

    was: ItemVersion | None = None
    now: ItemVersion | None = None
    round: int = 0  # the comparison that set `now` and `is_gone`
    is_gone: bool = False

    def last_good(self) -> ItemVersion | None:
        """Returns the version that the next run should compare with, or None if the item is gone or ambiguous."""
        if self.now and not self.now.is_ambiguous:
            return self.now
        return None if self.is_gone or not self.was or self.was.is_ambiguous else self.was


def versions_in(rows: Iterable[ResultRow], task: Task) -> Iterator[ItemVersion]:
    """Yields the items of the whole results among `rows`."""
    reach = reach_of(task.options)
    for row in rows:
        for at, values in enumerate((row.result.items or ()) if row.result.is_whole else ()):
            dates = relative_dates_in(values, row.result.relative_dates)
            yield ItemVersion(
                row.entry.url, row.input, values, reach, (row.n << PLACE_SHIFT) + at, relative_dates=dates
            )


def record_versions(tx: Tx, task: Task, versions: Iterable[ItemVersion], *, as_old: bool) -> None:
    """Stores each version under its item's key: as the baseline's if `as_old`, and otherwise as this run's.

    The first version of a key is kept. If another with the same `--key` has different values, it is marked ambiguous.
    """
    assert task.tracking is not None
    options, tracking = task.options, task.tracking
    keyed = [(item_key(each.stable_values, options.key, tracking.names), each) for each in versions]
    keys = [[key] for key in {key for (key, _), _ in keyed}]
    tracked = dict(tx.items("items_by_key", tuple[str, TrackedItem], task=task.id, batch=keys)) if keys else {}
    for (key, written), version in keyed:
        item = tracked.setdefault(key, TrackedItem())
        if not as_old and item.round != tracking.round:
            item.now, item.round, item.is_gone = None, tracking.round, False
        first = item.was if as_old else item.now
        if first is None:
            item.was, item.now = (version, None) if as_old else (item.was, version)
        elif (
            written is not None and change_between(first.values, version.values_beside(first), are_whole=True) != "same"
        ):
            first.is_ambiguous = True
    save(tx, task, list(tracked.items()))


def save(tx: Tx, task: Task, tracked: Sequence[tuple[str, TrackedItem]]) -> None:
    if tracked:
        tx.run("save_items", task=task.id, batch=sorted([key, as_json(item)] for key, item in tracked))


def read_after(tx: Tx, task: int, key: str, limit: int) -> list[tuple[str, TrackedItem]]:
    """Returns the next items in the order of their keys, starting after `key`."""
    limit = tx.limit_by_size("item_sizes", limit, task=task, after=key)
    return tx.items("items_after", tuple[str, TrackedItem], task=task, after=key, limit=limit)
