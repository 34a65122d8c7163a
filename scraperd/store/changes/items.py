"""Stores the old and the new version of each item under its key, so that an item may move from page to page."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from scraperd.model.changes import item_key, page_key, reach_of
from scraperd.model.counts import rows_of
from scraperd.model.relative_dates import RelativeDates, relative_dates_in, without_drift
from scraperd.model.result import GONE_STATUSES, ResultRow, Values, is_empty
from scraperd.model.task import Task
from scraperd.store.base import Tx, as_json

MAX_VARIANTS = 1000  # of one field of one item; with more, the key is ambiguous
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
    page: str | None = None  # if it is a page's only row: the page's key, by which it is known if it has no --key
    carried: list[str] = []  # in a job, the names of the values that come from the levels above
    # A product in two categories has two rows. This has all the values of each carried field in which they differ.
    variants: dict[str, list[Any]] = {}

    @property
    def stable_values(self) -> Values:
        """Returns the values without those that depend on the time of the fetch."""
        return self.values | dict.fromkeys(self.relative_dates) if self.relative_dates else self.values

    def values_beside(self, other: "ItemVersion") -> Values:
        """Returns this version's values, prepared for comparison with `other`.

        A relative date that differs only because time has passed is replaced by the other version's value.
        """
        values: Values = without_drift(other.values, self.values, other.relative_dates, self.relative_dates)
        return values

    def variants_of(self, name: str) -> list[Any]:
        return self.variants.get(name) or [self.values.get(name)]

    def absorb(self, other: "ItemVersion") -> None:
        """Merges another row with the same key into this version.

        Differences in values from earlier levels are kept in `variants`. Any other difference marks the key as
        ambiguous.
        """
        values = other.values_beside(self)
        for name in self.values.keys() | values.keys():
            if name not in self.carried:
                self.is_ambiguous |= name not in values or name not in self.values or values[name] != self.values[name]
            elif not self.is_ambiguous and values.get(name) not in (known := self.variants_of(name)):
                self.variants[name] = sorted([*known, values.get(name)], key=as_json)
                self.is_ambiguous = len(known) >= MAX_VARIANTS


def comparable(was: ItemVersion, now: ItemVersion) -> tuple[ItemVersion, ItemVersion]:
    """Returns copies of an item's old and new versions that can be compared field by field.

    A field from an earlier level may have several values, as for a product in two categories. Each such field is
    reduced to one value. A value that was removed or added is preferred, so that the change shows.
    """
    old, new = dict(was.values), dict(now.values)
    for name in (was.variants.keys() | now.variants.keys()) & old.keys() & new.keys():
        before, after = was.variants_of(name), now.variants_of(name)
        kept = [value for value in before if value in after]
        old[name] = next((value for value in before if value not in kept), before[0])
        new[name] = next((value for value in after if value not in kept), after[0])
    return replace(was, values=old), replace(now, values=new)


class TrackedItem(msgspec.Struct, omit_defaults=True, gc=False):
    """One item of a comparison: its version in the baseline (`was`), and its version in this run (`now`)."""

    was: ItemVersion | None = None
    now: ItemVersion | None = None
    round: int = 0  # the comparison that set `now` and `is_gone`
    is_gone: bool = False

    def keep_unseen_variants(self) -> bool:
        """Keeps the baseline's values of carried fields that this run did not see, and returns whether it kept any.

        It is for a run with gaps, which may have missed the pages that had those values.
        """
        if not (self.was and self.now):
            return False
        unseen = {
            name: before
            for name, before in self.was.variants.items()
            if before != (after := self.now.variants_of(name)) and all(value in before for value in after)
        }
        self.now.variants |= unseen
        return bool(unseen)

    def last_good(self) -> ItemVersion | None:
        """Returns the version that the next run should compare with, or None if the item is gone or ambiguous."""
        if self.now and not self.now.is_ambiguous:
            return self.now
        return None if self.is_gone or not self.was or self.was.is_ambiguous else self.was


def versions_in(rows: Iterable[ResultRow], task: Task) -> Iterator[ItemVersion]:
    """Yields an `ItemVersion` for each item of the complete, successful results among `rows`."""
    options = task.options
    reach, places = reach_of(options), options.placeholders - {""}
    for row in rows:
        page = None if options.has_items else page_key(row.entry, row.input or {}, places)
        for at, values in enumerate(rows_of(row.entry, row.result, options) if row.result.is_whole else ()):
            dates = relative_dates_in(values, row.result.relative_dates)
            place = (row.n << PLACE_SHIFT) + at
            yield ItemVersion(row.entry.url, row.input, values, reach, place, False, dates, page, [*row.entry.carried])


def mark_unread(tx: Tx, task: Task, rows: Iterable[ResultRow]) -> None:
    """Marks the items whose own page failed, but which a job's earlier level still lists.

    Such an item is neither compared nor reported as gone.
    """
    assert task.tracking is not None
    key = task.options.key or ""
    listed = {
        item_key(row.entry.carried, key, None)[0]
        for row in rows
        if row.result.error and row.result.status not in GONE_STATUSES and not is_empty(row.entry.carried.get(key))
    }
    unread = [(key, item) for key, item in _load(tx, task, listed).items() if item.round != task.tracking.round]
    for _, item in unread:
        item.now, item.round, item.is_gone = None, task.tracking.round, False
    save(tx, task, unread)


def _load(tx: Tx, task: Task, keys: Collection[str]) -> dict[str, TrackedItem]:
    batch = [[key] for key in keys]
    return dict(tx.items("items_by_key", tuple[str, TrackedItem], task=task.id, batch=batch)) if keys else {}


def record_versions(tx: Tx, task: Task, versions: Iterable[ItemVersion], *, as_old: bool) -> None:
    """Stores each version under its item's key: as the baseline's if `as_old`, and otherwise as this run's.

    The first version of a key is kept. If another with the same `--key` has different values, see `ItemVersion.absorb`.
    """
    assert task.tracking is not None
    options, tracking = task.options, task.tracking
    keyed = [(item_key(each.stable_values, options.key, tracking.names), each) for each in versions]
    keyed = [
        ((each.page, "") if each.page and written is None else (key, written), each) for (key, written), each in keyed
    ]
    tracked = _load(tx, task, {key for (key, _), _ in keyed})
    for (key, written), version in keyed:
        item = tracked.setdefault(key, TrackedItem())
        if not as_old and item.round != tracking.round:
            item.now, item.round, item.is_gone = None, tracking.round, False
        first = item.was if as_old else item.now
        if first is None:
            item.was, item.now = (version, None) if as_old else (item.was, version)
        elif written is not None:
            first.absorb(version)
    save(tx, task, list(tracked.items()))


def save(tx: Tx, task: Task, tracked: Sequence[tuple[str, TrackedItem]]) -> None:
    if tracked:
        tx.run("save_items", task=task.id, batch=sorted([key, as_json(item)] for key, item in tracked))


def read_after(tx: Tx, task: int, key: str, limit: int) -> list[tuple[str, TrackedItem]]:
    """Returns the next items in the order of their keys, starting after `key`."""
    limit = tx.limit_by_size("item_sizes", limit, task=task, after=key)
    return tx.items("items_after", tuple[str, TrackedItem], task=task, after=key, limit=limit)
