"""The chore that works out a task's changes from its results and from what it has recalled."""

from typing import Any

from scraperd.model.bodies import places_in
from scraperd.model.comparing import Known, Values, change_between, page_key, reach_of, role_of, values_of
from scraperd.model.joiner import reached_key
from scraperd.model.result import ResultRow
from scraperd.model.task import Task
from scraperd.model.text import without_password
from scraperd.model.tracking import Counts, Tracking
from scraperd.model.urls import url_key
from scraperd.store import results
from scraperd.store.base import Tx, as_json
from scraperd.store.records import Chore
from scraperd.store.tracked import baseline, evidence, things
from scraperd.store.tracked.evidence import EVERYTHING, SOME_ITEMS

_AFTER_THE_LIST = 1 << 62  # the first place of what is gone without a result of its own
_DUPLICATES_NAMED = 5


def step(tx: Tx, task: Task, chore: Chore, limit: int) -> bool:
    """Returns whether there is more to do. Most tasks are short, so a phase that has nothing left costs no step."""
    assert task.tracking is not None
    for phase in _PHASES[chore.phase :]:
        if phase(_Round(tx, task, task.tracking, chore), limit):
            return True
        chore.phase, chore.after = chore.phase + 1, 0
    return False


class _Round:
    def __init__(self, tx: Tx, task: Task, tracking: Tracking, chore: Chore) -> None:
        self._tx, self._task, self._tracking, self._chore = tx, task, tracking, chore
        self._options = task.options
        self._rows: list[list[Any]] = []

    def clear(self, limit: int) -> bool:
        if self._tracking.state == "ready":
            self._tracking.on("compare")
            self._tracking.round += 1
            self._tracking.basis, self._tracking.counting = baseline.basis_of(self._task), Counts()
        purges = ("purge_changes", "purge_doubts")
        return any(self._tx.run(purge, task=self._task.id, limit=limit) for purge in purges)

    def doubt_the_whole(self, limit: int) -> bool:
        assert self._tracking.basis is not None
        *_, has_all_results = self._tracking.basis
        if not has_all_results or self._tracking.has_partial_list or evidence.was_cut_short(self._task):
            self._doubt({EVERYTHING})
        return False

    def go_through_results(self, limit: int) -> bool:
        if not (rows := results.in_order(self._tx, self._task.id, self._chore.after, limit)):
            return False
        self._chore.after = rows[-1].n
        keys = self._keys_of(rows)
        needed = [[key] for key, row in zip(keys, rows, strict=False) if _change(row) not in ("new", "same")]
        known = dict(self._tx.items("known_by_key", tuple[str, Known], task=self._task.id, batch=needed))
        for row, key in zip(rows, keys or [""] * len(rows), strict=True):
            self._report_page(row, known.get(key))
            self._doubt(evidence.doubts_from(row, known.get(key), self._options))
        for fate in ("unknown", "gone", "read") if keys else ():  # of a URL that is listed twice, the last counts
            self._mark(fate, [key for key, row in zip(keys, rows, strict=True) if _fate(row) == fate])
        if self._options.has_items:
            things.note(self._tx, self._task, things.sightings_in(rows, self._task), as_old=False)
        return self._flush()

    def look_for_absent_pages(self, limit: int) -> bool:
        tx, task, after = self._tx, self._task.id, self._chore.after
        if after >= self._tracking.known:
            return False
        self._chore.after += tx.fitting("known_sizes", limit, task=task, after=after)
        span = {"task": task, "after": after, "until": self._chore.after, "round": self._tracking.round}
        gone = [pair for pair in tx.items("known_unmet", tuple[str, Known], **span) if self._is_gone(pair[1])]
        self._mark("gone", [key for key, _ in gone])
        for _, known in gone:
            if (was := known.values) and "items" not in was and not self._options.has_items:
                self._report("gone", None, known.row.entry.url, known.row.input, None, was)
        if self._options.keeps_bodies and not self._has_doubt({EVERYTHING}):
            tx.run("drop_recalled_pages", **span)
        return self._flush()

    def go_through_items(self, limit: int) -> bool:
        if not (found := things.after(self._tx, self._task.id, self._chore.key, limit)):
            return False
        self._chore.key = found[-1][0]
        is_sure, reach = not self._has_doubt({EVERYTHING, SOME_ITEMS}), reach_of(self._options)
        absent = [(key, thing) for key, thing in found if thing.round != self._tracking.round]
        for _, thing in absent:
            thing.now, thing.is_gone = None, bool(is_sure and thing.was and thing.was.reach == reach)
        things.save(self._tx, self._task, absent)
        for _, thing in found:
            self._report_item(thing)
        return self._flush()

    def end(self, limit: int) -> bool:
        tracking = self._tracking
        tracking.on("compared")
        tracking.counts, tracking.counting = tracking.counting, Counts()
        for kind, count in tracking.counts.rows.items():
            self._tx.news.changes[kind] = max(0, count - tracking.announced.get(kind, 0))
            tracking.announced[kind] = max(count, tracking.announced.get(kind, 0))
        return False

    # Pages

    def _keys_of(self, rows: list[ResultRow]) -> list[str]:
        places = places_in(self._options.body) - {""}
        return [page_key(row.entry, row.input or {}, places) for row in rows] if self._tracking.known else []

    def _report_page(self, row: ResultRow, known: Known | None) -> None:
        if (change := _change(row)) in ("same", "unknown") or self._options.has_items:
            return
        now, was = values_of(role_of(row.entry, self._options), row.result), known.values if known else None
        if now or was:
            self._report(change, row.n << things.PLACE_SHIFT, row.entry.url, row.input, now, was)

    def _is_gone(self, known: Known) -> bool:
        entry = known.row.entry
        if entry.trail and known.reach != reach_of(self._options):
            return False
        reached = [[reached_key(url_key(entry.url))]]
        if self._task.has_reached and self._tx.items("already_seen", str, task=self._task.id, batch=reached):
            return False  # a redirect led to it before any link did
        return not self._has_doubt(evidence.doubts_against(known, self._options))

    def _mark(self, fate: str, keys: list[str]) -> None:
        if keys:
            batch = [[key] for key in keys]
            self._tx.run("mark_known", task=self._task.id, round=self._tracking.round, fate=fate, batch=batch)

    # Items

    def _report_item(self, thing: things.Thing) -> None:
        was, now, counts = thing.was, thing.now, self._tracking.counting
        if now and now.is_unclear:
            counts.duplicates += 1
            key = str(now.values.get(self._options.key or ""))[:100]
            counts.some_duplicates = [*counts.some_duplicates, key][:_DUPLICATES_NAMED]
        elif was and was.is_unclear:
            return
        elif now:
            change = change_between(was.values, now.values, are_whole=not self._options.fields) if was else "new"
            if change != "same":
                old = was.values if was and change == "changed" else None
                self._report(change, now.place, now.url, now.input, now.values, old)
        elif was and thing.is_gone:
            self._report("gone", None, was.url, was.input, None, was.values)

    # What is written

    def _report(self, kind: str, place: int | None, url: str, cells: Values | None, now: Any, was: Any) -> None:
        self._tracking.counting.add(kind)
        place = _AFTER_THE_LIST + self._tracking.counting.rows["gone"] if place is None else place
        row = {"change": kind, "url": without_password(url), "now": now, "was": was}
        self._rows.append([place, as_json(row | {"input": cells} if cells else row)])

    def _flush(self) -> bool:
        if self._rows:
            self._tx.run("add_changes", task=self._task.id, batch=self._rows)
        return True

    def _doubt(self, doubts: set[str]) -> None:
        if doubts:
            self._tx.run("add_doubts", task=self._task.id, batch=[[doubt] for doubt in doubts])

    def _has_doubt(self, doubts: set[str]) -> bool:
        return bool(self._tx.value("any_doubt", task=self._task.id, batch=[[doubt] for doubt in doubts]))


def _change(row: ResultRow) -> str:
    return (row.result.more and row.result.more.change) or "unknown"


def _fate(row: ResultRow) -> str:
    """What becomes of what was known of the page. Only with "unknown" is it carried on."""
    return "read" if not row.result.error else _change(row)


_PHASES = (
    _Round.clear,
    _Round.doubt_the_whole,
    _Round.go_through_results,
    _Round.look_for_absent_pages,
    _Round.go_through_items,
    _Round.end,
)
