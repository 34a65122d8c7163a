"""Defines which rows a task's results give, and counts those rows so that `verdict.py` can judge the task.

The counts are updated as results are committed, and are stored with the task. Their size depends on the number of
fields, and not on the number of rows.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from scraperd.model.entry import Entry
from scraperd.model.expectations import Rule, parse_rule
from scraperd.model.limits import MAX_ITEM_COLUMNS
from scraperd.model.options import Options
from scraperd.model.result import (
    GONE_STATUSES,
    Result,
    Values,
    cut_short_by_failure,
    gives_rows,
    is_empty,
    role_of,
    values_of,
)
from scraperd.model.text import without_password
from scraperd.model.urls import url_key

MANY_VALUES = 10  # a field's distinct values are counted up to this number
_EXAMPLES_KEPT = 3
_MAX_KEY_CHARS = 40
_MAX_URL_CHARS_SHOWN = 200
_encode = msgspec.json.Encoder().encode


def rows_of(entry: Entry, result: Result, options: Options) -> Sequence[Values]:
    """Returns the rows that one result gives its task: the page's items, or else one row of its fields or title.

    This is the one definition of a row, for the verdict and for the history of a job.
    """
    if not gives_rows(entry, options) or (values := values_of(role_of(entry, options), result)) is None:
        return ()
    return (result.items or ()) if options.has_items else (values,)


class Occurrences(msgspec.Struct, omit_defaults=True):
    """How often something went wrong, with the first few cases for the user."""

    count: int = 0
    examples: list[str] = []

    def add(self, example: str) -> None:
        self.count += 1
        if len(self.examples) < _EXAMPLES_KEPT and example not in self.examples:
            self.examples.append(example)


class RowCounts(msgspec.Struct, omit_defaults=True):
    """The figures of a task's results that its verdict needs."""

    rows: int = 0
    filled: dict[str, int] = {}  # by field, the rows in which it has a value
    values: dict[str, list[str]] = {}  # by field, the `value_key` of each distinct value, up to MANY_VALUES of them
    violations: dict[str, Occurrences] = {}  # by rule of --expect, the values that break it
    unique_batches: int = 0  # how often values were stored for the `unique` rules
    checked_batches: int = 0  # how many of those the latest search for duplicates has covered
    listed: int = 0  # the URLs that came from the list, and not from a crawl
    unreachable: int = 0  # the URLs that failed other than with 404 or 410
    next_pages: int = 0  # the pages of listings, apart from the first of each
    paged_listings: int = 0  # the listings that had rows on a second page
    page_size: int = 0  # the most entries on the first page of any listing
    cut_listings: Occurrences = msgspec.field(default_factory=Occurrences)
    levels: list["LevelCounts"] = []  # one for each level of a job; the figures above are then the last level's


class LevelCounts(msgspec.Struct, omit_defaults=True):
    """The figures of one level of a job, by which that level is judged as if it were a task of its own."""

    ok: int = 0
    errors: dict[str, int] = {}
    counts: RowCounts = msgspec.field(default_factory=RowCounts)  # the last level's stay empty
    unread: Occurrences = msgspec.field(
        default_factory=Occurrences
    )  # pages that the level above named, and that failed


class LastGoodRun(msgspec.Struct):
    """The figures of the last good run. A later task keeps them, so they outlast the run itself."""

    task: int
    completed_at: int
    listed: int  # the length of its list, or of the list with which its chain began
    ok: int  # the URLs that did not fail
    counts: RowCounts
    fields: list[str]
    max_pages: int | None
    crawl_limits: int  # a hash of the other options that limit how many rows a run can find


class ChainSource(msgspec.Struct, omit_defaults=True):
    """What a task with --from has learned about the task that it took its URLs from."""

    task: int
    listed: int = 0  # the length of the list with which the chain began
    is_bad: bool = False
    was_deleted: bool = False  # before all of its URLs were taken


UniqueValues = dict[str, list[str]]  # by `unique` rule, the `value_key` of each value that no other row may have


def count_results(counts: RowCounts, results: Iterable[tuple[Entry, Result]], options: Options) -> UniqueValues:
    """Adds some results to the counts.

    It returns the values that `unique` rules apply to. There may be millions of those in a task, so the caller looks
    for duplicates on disk.
    """
    if options.levels:
        return _count_levels(counts, list(results), options)
    columns: defaultdict[str, list[Any]] = defaultdict(list)
    turns_pages = options.turns_pages
    for entry, result in results:
        rows = rows_of(entry, result, options)
        counts.rows += len(rows)
        counts.listed += entry.is_start
        for row in rows:
            for name, value in row.items():
                if value or not is_empty(value):
                    columns[name].append(value)
        if result.error and result.status not in GONE_STATUSES:
            counts.unreachable += 1
        if turns_pages:
            _count_listing_page(counts, entry, result, rows)
        if (result.error or result.extras) and (why := _why_listing_was_cut(entry, result, options)):
            counts.cut_listings.add(why)
    rules = [parse_rule(text) for text in options.expect]
    always_counted = {*options.field_names, *(rule.field for rule in rules)}
    for name, values in columns.items():
        if name in counts.filled or name in always_counted or len(counts.filled) < MAX_ITEM_COLUMNS:
            counts.filled[name] = counts.filled.get(name, 0) + len(values)
            _add_distinct(counts.values.setdefault(name, []), values)
    for rule in rules:
        if rule.kind == "value":
            _count_out_of_range(counts, rule, columns[rule.field])
    unique_rules = [rule for rule in rules if rule.kind == "unique"]
    return {rule.text: [*map(value_key, columns[rule.field])] for rule in unique_rules if columns[rule.field]}


def _count_levels(counts: RowCounts, results: list[tuple[Entry, Result]], options: Options) -> UniqueValues:
    """Adds results of a job to the counts of their levels."""
    counts.levels = counts.levels or [LevelCounts() for _ in options.by_level]
    by_level: list[list[tuple[Entry, Result]]] = [[] for _ in counts.levels]
    for entry, result in results:
        by_level[entry.level].append((entry, result))
        level = counts.levels[entry.level]
        if result.error is None:
            level.ok += 1
            continue
        level.errors[result.error] = level.errors.get(result.error, 0) + 1
        if entry.level and entry.is_start and result.status not in GONE_STATUSES and result.error != "robots":
            level.unread.add(f"{without_password(entry.url)[:_MAX_URL_CHARS_SHOWN]} ({result.detail})")
    for level, its_options, its_results in zip(counts.levels[:-1], options.by_level, by_level, strict=False):
        count_results(level.counts, its_results, its_options)
    values = count_results(counts, by_level[-1], options_of_rows(options))
    counts.listed = counts.levels[0].counts.listed if len(by_level) > 1 else counts.listed
    return values


def options_of_rows(job: Options) -> Options:
    """Returns the options of a job's last level, with the job's rules, which are about that level's rows."""
    return msgspec.structs.replace(job.by_level[-1], expect=job.expect)


def add_violation(counts: RowCounts, rule: str, key: str) -> None:
    """Counts a value that breaks a rule of --expect. `key` is its `value_key`."""
    if rule not in counts.violations:
        counts.violations[rule] = Occurrences()
    counts.violations[rule].add(shown_value(key))


def value_key(value: object) -> str:
    """Returns a short text that identifies a value: its JSON, or for a long one the start of that and a hash."""
    text = _encode(value).decode()
    return text if len(text) <= _MAX_KEY_CHARS else text[:_MAX_KEY_CHARS] + url_key(text)


def shown_value(key: str) -> str:
    """Returns a `value_key` as a message shows it."""
    return key if len(key) <= _MAX_KEY_CHARS else f"{key[:_MAX_KEY_CHARS]}…"


def _add_distinct(keys: list[str], values: list[Any]) -> None:
    """Adds the keys of new values to `keys`, until it has MANY_VALUES."""
    if len(keys) >= MANY_VALUES:
        return
    try:
        candidates: Iterable[Any] = dict.fromkeys(values)  # so that a field with few values costs few keys
    except TypeError:  # lists and objects have no hash
        candidates = values
    for key in map(value_key, candidates):
        if key not in keys:
            keys.append(key)
            if len(keys) == MANY_VALUES:
                return


def _count_out_of_range(counts: RowCounts, rule: Rule, values: list[Any]) -> None:
    """Counts the values that are no numbers or are outside the rule's bounds."""
    for value in _members(values):
        try:
            is_allowed = not isinstance(value, bool) and rule.allows(float(value))
        except (TypeError, ValueError, OverflowError):
            is_allowed = False
        if not is_allowed:
            add_violation(counts, rule.text, value_key(value))


def _members(values: list[Any]) -> Iterator[Any]:
    """Yields the values, with each list replaced by its non-empty members."""
    for value in values:
        if isinstance(value, list):
            yield from (member for member in value if not is_empty(member))
        else:
            yield value


def _count_listing_page(counts: RowCounts, entry: Entry, result: Result, rows: Sequence[Values]) -> None:
    """Counts one page of a listing. The verdict uses these counts to tell whether --next still works."""
    if paging := entry.extras and entry.extras.paging:
        if not paging.checks_end:  # --next did not lead to such a page
            counts.next_pages += 1
            counts.paged_listings += paging.before == 1 and bool(rows)
    else:  # a page with no items may hold its entries in a field such as name[]
        lists = (len(value) for value in (result.fields or {}).values() if isinstance(value, list))
        counts.page_size = max(counts.page_size, len(rows), *lists)


def _why_listing_was_cut(entry: Entry, result: Result, options: Options) -> str | None:
    """Returns a message for the user if this result ended a listing early or lacks a part of it, and otherwise None."""
    # A failure that the store or an earlier release recorded has no `Incomplete` of its own.
    incomplete = result.incomplete or (cut_short_by_failure(entry, result) if result.error else None)
    is_listing = options.has_items or options.turns_pages or options.follows_links or options.scroll or options.click
    if incomplete is None or not (incomplete.cause == "paging" or is_listing):
        return None
    listing = entry.extras and entry.extras.paging and entry.extras.paging.listing
    url = (listing.url if listing else without_password(entry.url))[:_MAX_URL_CHARS_SHOWN]
    return incomplete.message if url in incomplete.message else f"{url}: {incomplete.message}"
