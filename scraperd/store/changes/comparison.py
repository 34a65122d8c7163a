"""Compares a task's results with its copy of the baseline, and stores the rows that `changes` shows.

A comparison is background work in several phases. It starts from nothing each time, as a new round, so it is right
whatever has been retried or appended since the last one.
"""

from typing import Any

from scraperd.model.changes import (
    BaselinePage,
    ChangeCounts,
    Tracking,
    change_between,
    page_identity,
    page_key,
    reach_of,
)
from scraperd.model.counts import rows_of
from scraperd.model.entry import reached_key
from scraperd.model.result import GONE_STATUSES, ResultRow, Values, role_of, values_of
from scraperd.model.task import Task
from scraperd.model.text import without_password
from scraperd.model.urls import url_key
from scraperd.model.verdict import judge
from scraperd.store import records
from scraperd.store.base import Tx, as_json
from scraperd.store.changes import baseline, deletions, items, redelivery, unlinked
from scraperd.store.changes.deletions import GAP_ANYWHERE, GAP_IN_ITEMS
from scraperd.store.records import BackgroundWork

_DUPLICATES_NAMED = 5
_OFF_THE_LIST = "*unlisted:"  # among the gaps, it marks a URL that left the list, or that was found by way of one


def step(tx: Tx, task: Task, work: BackgroundWork, limit: int) -> bool:
    """Does one step of a comparison, and returns whether there is more to do.

    Most tasks are short, so a phase that has nothing left passes on to the next within the same step.
    """
    assert task.tracking is not None
    for phase in _PHASES[work.phase :]:
        if phase(_Comparison(tx, task, task.tracking, work), limit):
            return True
        work.phase, work.after = work.phase + 1, 0
    return False


class _Comparison:
    """One step of a comparison. Each public method is a phase, and returns whether it must be called again."""

    def __init__(self, tx: Tx, task: Task, tracking: Tracking, work: BackgroundWork) -> None:
        self._tx, self._task, self._tracking, self._work = tx, task, tracking, work
        self._options = task.options
        self._rows: list[list[Any]] = []

    def clear(self, limit: int) -> bool:
        """Begins a new round, and deletes the changes and gaps of the previous one."""
        if self._tracking.state == "ready":
            self._tracking.on("compare")
            self._tracking.round += 1
            options = self._options
            self._tracking.has_page_numbers = bool(options.name) and not (options.has_items or options.key)
            self._tracking.basis, self._tracking.counting = baseline.comparison_basis(self._task), ChangeCounts()
        if self._tracking.delivered_below:
            redelivery.remember_step(self._tx, self._task, self._work, limit)
            return True
        purges = ("purge_changes", "purge_gaps")
        return any(self._tx.run(purge, task=self._task.id, limit=limit) for purge in purges)

    def note_incomplete_run(self, limit: int) -> bool:
        """Records that nothing may be reported as gone, if the task is unfinished or may have missed URLs.

        It may have missed some if it was cut short, or had only part of its list.
        """
        assert self._tracking.basis is not None
        *_, has_all_results = self._tracking.basis
        if not has_all_results or self._tracking.has_partial_list or deletions.was_cut_short(self._task):
            self._add_gaps({GAP_ANYWHERE})
        return False

    def compare_results(self, limit: int) -> bool:
        """Reports the changed pages among the next results, and records their items and the gaps that failures left."""
        if not (rows := records.results_in_order(self._tx, self._task.id, self._work.after, limit)):
            return False
        self._work.after = rows[-1].n
        keys = self._keys_of(rows)
        needed = [[key] for key, row in zip(keys, rows, strict=False) if _change(row) not in ("new", "same")]
        known = dict(self._tx.items("known_by_key", tuple[str, BaselinePage], task=self._task.id, batch=needed))
        for row, key in zip(rows, keys or [""] * len(rows), strict=True):
            self._report_page(row, known.get(key))
            self._count_against_baseline(row, known.get(key))
            self._add_gaps(deletions.gaps_left_by(row, known.get(key), self._options))
        for status in ("unknown", "gone", "read") if keys else ():  # of a URL that is listed twice, the last counts
            self._set_page_status(
                status, [key for key, row in zip(keys, rows, strict=True) if _page_status(row) == status]
            )
        if self._options.compares_rows:
            items.record_versions(self._tx, self._task, items.versions_in(rows, self._task), as_old=False)
            items.mark_unread(self._tx, self._task, rows)
            if self._options.levels:
                self._add_gaps(unlinked.digests_in(rows, self._task))
        if self._tracking.has_page_numbers:
            numbers = [[url_key(page_identity(row.entry)), row.n] for row in rows if row.result.is_whole]
            self._tx.run("add_page_numbers", task=self._task.id, batch=sorted(numbers))
        return self._flush()

    def find_deleted_pages(self, limit: int) -> bool:
        """Reports as gone the baseline's pages that have no result in this run, unless a gap could have hidden them."""
        tx, task, after = self._tx, self._task.id, self._work.after
        if after >= self._tracking.known:
            return False
        self._work.after += tx.limit_by_size("known_sizes", limit, task=task, after=after)
        span = {"task": task, "after": after, "until": self._work.after, "round": self._tracking.round}
        absent = tx.items("known_not_seen", tuple[str, BaselinePage], **span)
        self._count_unreached([known for _, known in absent])
        gone = [pair for pair in absent if self._is_gone(pair[1])]
        self._set_page_status("gone", [key for key, _ in gone])
        for _, known in gone:
            if (was := known.values) and "items" not in was and not self._options.compares_rows:
                self._report("gone", None, known.row.entry.url, known.row.input, None, was)
        return self._flush()

    def compare_items(self, limit: int) -> bool:
        """Reports the next items that are new, changed or gone. An item is gone only if no gap could hide it."""
        if not (found := items.read_after(self._tx, self._task.id, self._work.last_key, limit)):
            return False
        self._work.last_key = found[-1][0]
        is_sure, reach = not self._has_gap({GAP_ANYWHERE, GAP_IN_ITEMS}), reach_of(self._options)
        absent = [(key, item) for key, item in found if item.round != self._tracking.round]
        listed = unlinked.still_listed(self._tx, self._task, absent) if is_sure else set()
        for key, item in absent:
            item.now = None
            item.is_gone = bool(is_sure and item.was and item.was.reach == reach and key not in listed)
        widened = [(key, item) for key, item in found if not is_sure and item.keep_unseen_variants()]
        items.save(self._tx, self._task, absent + widened)
        for _, item in found:
            self._report_item(item)
        return self._flush()

    def finish(self, limit: int) -> bool:
        """Publishes the round's counts."""
        tracking = self._tracking
        tracking.on("compared")
        tracking.counts, tracking.counting = tracking.counting, ChangeCounts()
        return False

    def drop_old_bodies(self, limit: int) -> bool:
        """Deletes the baseline's kept bodies of pages that were read again or are gone, unless the run is bad."""
        tx, task, after = self._tx, self._task, self._work.after
        if not task.options.keeps_bodies or after >= self._tracking.known or self._has_gap({GAP_ANYWHERE}):
            return False
        if not after and (task.counts is None or judge(task).problems):  # the next run needs the whole baseline
            return False
        self._work.after += tx.limit_by_size("known_sizes", limit, task=task.id, after=after)
        tx.run("drop_baseline_bodies", task=task.id, after=after, until=self._work.after, round=self._tracking.round)
        return True

    # Pages

    def _keys_of(self, rows: list[ResultRow]) -> list[str]:
        """Returns the `page_key` of each result, or an empty list if the baseline has no pages to look up."""
        places = self._options.placeholders - {""}
        return [page_key(row.entry, row.input or {}, places) for row in rows] if self._tracking.known else []

    def _report_page(self, row: ResultRow, known: BaselinePage | None) -> None:
        if (change := _change(row)) in ("same", "unknown") or self._options.compares_rows:
            return
        now, was = values_of(role_of(row.entry, self._options), row.result), known.values if known else None
        if now or was:
            self._report(change, row.n << items.PLACE_SHIFT, row.entry.url, row.input, now, was)

    def _count_against_baseline(self, row: ResultRow, known: BaselinePage | None) -> None:
        """Updates two counts for the verdict: the page's rows in the baseline, and whether it has begun to fail."""
        counts = self._tracking.counting
        if _change(row) == "same":  # the baseline's version is not loaded for such a page
            counts.rows_before += len(rows_of(row.entry, row.result, self._options))
        elif known and not known.is_carried:
            counts.rows_before += len(rows_of(known.row.entry, known.row.result, self._options))
            has_failed = row.result.error is not None and row.result.status not in GONE_STATUSES
            counts.lost += has_failed and not known.row.result.error

    def _count_unreached(self, absent: list[BaselinePage]) -> None:
        """Counts, for the verdict, the rows of those absent pages that a shorter list does not explain.

        The pages come in the order in which they were found, so each comes after its parent.
        """
        options = self._options
        if not (absent and (options.levels or options.follows_links or options.turns_pages or options.sitemap)):
            return
        parents = {_OFF_THE_LIST + url_key(it.row.entry.provenance.parent) for it in absent if it.row.entry.provenance}
        explained = {
            mark for (mark,) in self._tx.rows("gaps_among", task=self._task.id, batch=[[it] for it in parents])
        }
        for known in absent:
            entry = known.row.entry
            if not entry.provenance or _OFF_THE_LIST + url_key(entry.provenance.parent) in explained:
                explained.add(_OFF_THE_LIST + url_key(without_password(entry.url)))
            elif not known.is_carried:
                self._tracking.counting.rows_unreached += len(rows_of(entry, known.row.result, options))
        self._add_gaps(explained)

    def _is_gone(self, known: BaselinePage) -> bool:
        """Returns whether a page of the baseline that has no result in this run can safely be called gone."""
        entry = known.row.entry
        if entry.provenance and known.reach != reach_of(self._options):
            return False
        reached = [[reached_key(url_key(entry.revealed.url))]]
        if self._task.has_reached and self._tx.items("already_seen", str, task=self._task.id, batch=reached):
            return False  # a redirect led to it before any link did
        return not self._has_gap(deletions.gaps_that_could_hide(known, self._options))

    def _set_page_status(self, status: str, keys: list[str]) -> None:
        """Records what this round found out about these pages of the baseline: "read", "gone" or "unknown"."""
        if keys:
            batch = [[key] for key in keys]
            self._tx.run("mark_known", task=self._task.id, round=self._tracking.round, fate=status, batch=batch)

    # Items

    def _report_item(self, item: items.TrackedItem) -> None:
        """Reports an item's change, if it has one. An item whose key is ambiguous is counted as a duplicate instead."""
        was, now, counts = item.was, item.now, self._tracking.counting
        if now and now.is_ambiguous:
            counts.duplicates += 1
            key = str(now.values.get(self._options.key or ""))[:100]
            counts.some_duplicates = [*counts.some_duplicates, key][:_DUPLICATES_NAMED]
        elif was and was.is_ambiguous:
            return
        elif now:
            was, now = items.comparable(was, now) if was else (None, now)
            are_whole = not self._options.field_names
            change = change_between(was.values, now.values_beside(was), are_whole=are_whole) if was else "new"
            if change != "same":
                old = was.values if was and change == "changed" else None
                self._report(change, now.place, now.url, now.input, now.values, old)
        elif was and item.is_gone:
            self._report("gone", None, was.url, was.input, None, was.values)

    # What is written

    def _report(self, kind: str, place: int | None, url: str, cells: Values | None, now: Any, was: Any) -> None:
        """Counts a change and buffers its row. `place` is its sort key, and None sorts it after all the results."""
        self._tracking.counting.add(kind)
        if place is None:
            self._tracking.counting.absent += 1
            place = records.AFTER_THE_LIST + self._tracking.counting.absent
        row = {"change": kind, "url": without_password(url), "now": now, "was": was}
        self._rows.append([place, as_json(row | {"input": cells} if cells else row)])

    def _flush(self) -> bool:
        """Stores the buffered rows. It returns True, so that a phase can end with it and be called again."""
        if self._rows:
            self._tx.run("add_changes", task=self._task.id, batch=self._rows)
        return True

    def _add_gaps(self, gaps: set[str]) -> None:
        if gaps:
            self._tx.run("add_gaps", task=self._task.id, batch=[[gap] for gap in gaps])

    def _has_gap(self, gaps: set[str]) -> bool:
        return bool(self._tx.value("count_gaps", task=self._task.id, batch=[[gap] for gap in gaps]))


def _change(row: ResultRow) -> str:
    """Returns how the page changed, as the engine judged when it fetched it."""
    extras = row.result.extras
    return extras.change if extras and extras.change and not extras.incomplete else "unknown"


def _page_status(row: ResultRow) -> str:
    """Returns the status to record on the baseline's version of this page: "read", "gone" or "unknown".

    Only "unknown" pages are copied on to the next run.
    """
    return "read" if row.result.is_whole else _change(row)


_PHASES = (
    _Comparison.clear,
    _Comparison.note_incomplete_run,
    _Comparison.compare_results,
    _Comparison.find_deleted_pages,
    _Comparison.compare_items,
    _Comparison.finish,
    _Comparison.drop_old_bodies,
)
