"""Collects the rows of a list that removes them from the DOM as it is scrolled or clicked. It does no I/O.

A virtual list holds only the rows that are in view, and some lists turn their pages in place. But a row may also just
change, as when it is opened or its picture loads, and must then stay one row.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

import msgspec

from scraperd.browser.readiness import RowChange
from scraperd.model.errors import FetchError
from scraperd.model.limits import MAX_VALUES_BYTES, MIB
from scraperd.model.result import is_empty
from scraperd.page.placeholders import is_loading_row, is_placeholder

Row = dict[str, Any]
_encode = msgspec.json.encode


@dataclass(slots=True, eq=False)
class _Entry:
    """One row of the list, through all its changes."""

    serial: int
    shown: Row  # As the page last showed it.
    values: Row  # The same, with the values that it has shown earlier and then hidden again.

    def update(self, row: Row) -> None:
        kept = {
            name: value for name, value in self.values.items() if _has_value(value) and not _has_value(row.get(name))
        }
        self.shown, self.values = row, row | kept


class RowAccumulator:
    """Collects all the rows of one list, by matching the rows of each snapshot with those of the one before."""

    def __init__(self, first_view: Sequence[Row]) -> None:
        self._serials = count()
        self._view: list[_Entry] = []
        self._dropped: dict[_Entry, None] = {}
        self._dropped_by_key: dict[bytes, _Entry] = {}
        self._size = 0
        self._common: set[bytes] = set()  # The values that several rows have had at once.
        self.add_view(first_view, "scroll", is_virtual=False)

    @property
    def rows(self) -> list[Row]:
        """All rows so far. They are in the page's order, or in the order in which they appeared if any was dropped."""
        entries = sorted([*self._dropped, *self._view], key=lambda each: each.serial) if self._dropped else self._view
        return [entry.values for entry in entries]

    @property
    def may_have_merged_rows(self) -> bool:
        """Whether rows were dropped, and are so much alike that one view cannot be lined up with the next."""
        return bool(self._dropped) and len({*map(_encode, rows := self.rows)}) < len(rows) / 2

    def add_view(self, shown: Sequence[Row], cause: Literal["scroll", "click"], *, is_virtual: bool) -> RowChange:
        """Takes the rows that the page has after a scroll or a click.

        A list that `is_virtual` may put another row in a row's place. Clicks may cycle back to rows that were shown
        before, whereas two equal rows that are scrolled past are two rows.
        """
        rows = [row for row in shown if any(map(_has_value, row.values())) or not (is_virtual or is_loading_row(row))]
        entries = _match_equal_rows(self._view, rows)
        if None in entries and (left := set(self._view).difference(entries)):
            self._match_changed_rows(rows, entries, left, cause, is_virtual=is_virtual)
        self._match_dropped_rows(rows, entries, cause)
        has_new, view = None in entries, []
        for entry, row in zip(entries, rows, strict=True):
            view.append(entry or _Entry(next(self._serials), row, row))
            if view[-1].shown != row:
                view[-1].update(row)
        staying = set(view)
        dropped = [each for each in self._view if each not in staying and any(map(_has_value, each.values.values()))]
        self._view = view
        for entry in dropped:
            self._drop(entry)
        return RowChange(has_new, bool(dropped))

    def _match_changed_rows(
        self, rows: list[Row], entries: list[_Entry | None], left: set[_Entry], cause: str, *, is_virtual: bool
    ) -> None:
        """Fills in `entries` for the rows that are an entry of `left` after a change.

        A row is known by its marks, which are the values that no other row has had. One that keeps all its marks is the
        same row. So is one in the same place, if most of the list has stayed as it was.
        """
        before = self._view
        counts = Counter(pair for entry in before for pair in _pairs(entry.shown))
        self._common.update(pair for pair, times in counts.items() if times > 1)
        marks = {entry: _pairs(entry.shown) - self._common for entry in left}
        owners = {pair: entry for entry, pairs in marks.items() for pair in pairs}
        changed = {at: _pairs(row) for at, row in enumerate(rows) if entries[at] is None}

        def resembles_old_row(at: int) -> bool:
            old_marks = marks.get(before[at]) if at < len(before) else None
            if old_marks is None:
                return False
            if not old_marks:
                return cause == "scroll" and len(rows) == len(before)
            return len(old_marks & changed[at]) > (len(old_marks) / 2 if is_virtual else 0)

        staying = len(rows) - len(changed) + sum(map(resembles_old_row, changed))
        is_same_list = staying >= len(before) / 2 and (len(before) > 1 or _is_extended(before[0].shown, rows[0]))
        for at, pairs in changed.items():
            candidates = [owners[pair] for pair in pairs if pair in owners and marks[owners[pair]] <= pairs]
            if is_same_list and at < len(before) and (not is_virtual or resembles_old_row(at)):
                candidates.append(before[at])
            if entry := next(filter(left.__contains__, candidates), None):
                entries[at] = entry
                left.remove(entry)

    def _match_dropped_rows(self, rows: list[Row], entries: list[_Entry | None], cause: str) -> None:
        """Recognizes rows that the list had removed and now shows again, and puts their old entries into `entries`.

        A row may merely have the same values as a removed one. So it counts as that row only after a click, if the
        whole view has jumped back, or if the removed row came later in the list than the first row now in view.
        """
        unmatched = {at: _encode(row) for at, row in enumerate(rows) if entries[at] is None}
        known = {at: key for at, key in unmatched.items() if key in self._dropped_by_key}
        has_gone_back = cause == "click" or (len(known) == len(unmatched) and len(known) > min(len(rows) - 1, 2))
        first_in_view = min((entry.serial for entry in entries if entry), default=math.inf)
        for at, key in known.items():
            entry = self._dropped_by_key.get(key)
            if entry and (has_gone_back or entry.serial > first_in_view):
                del self._dropped[entry], self._dropped_by_key[key]
                entries[at] = entry

    def _drop(self, entry: _Entry) -> None:
        self._dropped[entry] = None
        self._dropped_by_key[key := _encode(entry.shown)] = entry
        self._size += len(key)
        if self._size > MAX_VALUES_BYTES:
            raise FetchError("too_large", f"the page's fields come to more than {MAX_VALUES_BYTES // MIB} MiB")


def _has_value(value: Any) -> bool:
    return not (is_empty(value) or is_placeholder(value))


def _pairs(row: Row) -> set[bytes]:
    return {_encode(pair) for pair in row.items() if _has_value(pair[1])}


def _match_equal_rows(before: list[_Entry], rows: list[Row]) -> list[_Entry | None]:
    """Returns for each row an entry of the last view that is equal to it, and preferably in the same place."""
    entries = [before[at] if at < len(before) and before[at].shown == row else None for at, row in enumerate(rows)]
    in_place, moved = set(entries), defaultdict[bytes, deque[_Entry]](deque)
    for entry in before:
        if entry not in in_place:
            moved[_encode(entry.shown)].append(entry)
    for at, row in enumerate(rows) if moved else ():
        if entries[at] is None and (equal := moved.get(_encode(row))):
            entries[at] = equal.popleft()
    return entries


def _is_extended(old: Row, new: Row) -> bool:
    """Returns whether the only row of a list has mostly kept its values, and so is not the next page's row."""
    changed = sum(_has_value(value) and new.get(name) != value for name, value in old.items())
    return changed <= len(old) / 2
