"""Judges a completed task: whether its rows can be trusted, and what is wrong if they cannot.

The verdict is a pure function of the task's counts and those of its last good run. Each check is a function that yields
a message for each problem, which says what was expected, what was found, and what to do.
See docs/reference/verdicts.md.
"""

import shlex
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from scraperd.model.counts import MANY_VALUES, LastGoodRun, RowCounts, options_of_rows, shown_value
from scraperd.model.errors import suggestion
from scraperd.model.expectations import Rule, RuleKind, failures_allowed, parse_rule
from scraperd.model.levels import FOLLOWED_LINK, FOLLOWED_VALUE
from scraperd.model.limits import MAX_ITEM_COLUMNS
from scraperd.model.options import Options
from scraperd.model.task import Check, Problem, Task, Verdict
from scraperd.model.text import format_count
from scraperd.model.urls import digest

MIN_ROWS_TO_COMPARE = 10  # a smaller run varies too much by chance
MIN_EQUAL_VALUES = 5  # fewer values than this may all be equal by chance
_MAX_PROBLEMS_PER_CHECK = 10


def judge(task: Task) -> Verdict:
    """Returns the verdict on a task that has all of its results."""
    if task.options.levels and task.counts and task.counts.levels:
        return _judge_levels(task, task.counts)
    found: dict[Check, Iterator[str]] = {"failed": _too_many_failed(task), "empty": _empty_fields(task)}
    if (counts := task.counts) is None:  # it was completed by a release that kept no counts
        return Verdict(_as_problems(found))
    found |= {"paging": _cut_listings(task, counts), "source": _bad_source(task)}
    if (last := task.last_good) and last.counts.rows >= MIN_ROWS_TO_COMPARE:
        found |= {check: compare(task, counts, last) for check, compare in _COMPARISONS.items()}
    found["expect"] = _broken_rules(task, counts)
    return Verdict(_as_problems(found), list(_notes(task, counts)))


def as_last_good_run(task: Task) -> LastGoodRun:
    """Returns this task's figures in the form in which later runs store them and compare with them."""
    return LastGoodRun(
        task=task.id,
        completed_at=task.completed_at or 0,
        listed=task.list_length,
        ok=task.done,
        counts=task.counts or RowCounts(),
        fields=task.options.field_names,
        max_pages=task.options.max_pages,
        crawl_limits=_limits(task.options),
    )


def _as_problems(found: dict[Check, Iterator[str]]) -> list[Problem]:
    return [
        Problem(check, message)
        for check, messages in found.items()
        for _, message in zip(range(_MAX_PROBLEMS_PER_CHECK), messages, strict=False)
    ]


def _notes(task: Task, counts: RowCounts) -> Iterator[str]:
    """Yields what the user should know about the run, though it does not make the run bad."""
    if counts.rows and _found_no_next_page(task, counts):
        yield "--next matched on no page. That is right only if each listing has one page."
    for rule in _rules(task.options, "rows"):
        if rule.has_share and not task.last_good:
            yield f"The rule '{rule.text}' was not applied, since there is no last good run to compare with."


# Jobs with levels


def _judge_levels(job: Task, counts: RowCounts) -> Verdict:
    """Judges each level as a task of its own. What is wrong with an earlier level is a `source` problem of the job."""
    *earlier, last = (_level_as_task(job, counts, index) for index in range(len(counts.levels)))
    verdict = judge(last)
    for number, (task, level) in enumerate(zip(earlier, counts.levels, strict=False), 1):
        found = judge(task)
        cut = [problem for problem in found.problems if problem.check == "paging"]
        # Too few rows follow from fields that are always empty, and would only repeat that problem.
        left_out = ("paging", "rows") if _always_empty(task) else ("paging",)
        messages = [problem.message for problem in found.problems if problem.check not in left_out]
        # One category that fails takes all of its products with it, so by default no such failure is allowed.
        if not messages and level.unread.count and task.options.max_failed == Options().max_failed:
            messages.append(
                f"{format_count(level.unread.count, 'page')} of it failed, such as {level.unread.examples[0]}. "
                f"`scraperctl retry {job.id}` tries again, and max_failed in that level allows some failures."
            )
        verdict.problems += cut
        verdict.problems += [
            Problem("source", f"Level {number} was bad, so rows may be missing. {message}")
            for message in messages or ["Its listing was cut short."] * bool(cut)
        ]
        verdict.notes += [f"Level {number}: {note}" for note in found.notes]
    if not (verdict.problems or last.total) and (skipped := job.skipped_links):
        reasons = ", ".join(f"{count:,} for {reason}" for reason, count in skipped.items())
        message = f"No link led to the last level, since all were skipped: {reasons}. `scraperctl try` shows them."
        verdict.problems.append(Problem("source", message))
    return verdict


def _level_as_task(job: Task, counts: RowCounts, index: int) -> Task:
    """Returns a task with the options and figures of one level, and with that level's figures in the last good run."""
    level, is_last = counts.levels[index], index == len(counts.levels) - 1
    options = options_of_rows(job.options) if is_last else job.options.by_level[index]
    if is_last and job.options.key not in job.options.field_names:  # it must then be a column that the pages name
        options = replace(options, key=job.options.key)
    task = replace(
        job, options=options, done=level.ok, errors=level.errors, total=level.ok + sum(level.errors.values())
    )
    if not is_last:
        options = replace(options, expect=(*options.expect, *_waivers(job.options)))
        task = replace(task, options=options, counts=level.counts, tracking=None, chain_source=None)
    if last := job.last_good:
        crawl_limits = 0 if _has_other_limits(job, last) else _limits(options)
        last = replace(last, crawl_limits=crawl_limits, max_pages=options.max_pages)
        if len(last.counts.levels) == len(counts.levels):
            before = last.counts.levels[index]
            last = replace(last, ok=before.ok)
            task.last_good = last if is_last else replace(last, counts=before.counts, listed=before.counts.listed)
        else:
            task.last_good = last if is_last else None
    return task


def _waivers(job: Options) -> Iterator[str]:
    """Yields rules that always hold. On an earlier level, they turn off the checks that the job's rules replace."""
    for rule in map(parse_rule, job.expect):
        if rule.kind in ("rows", "filled") and rule.has_lower_bound:
            yield f"filled {rule.field} >= 0" if rule.field else "rows >= 0"


# Checks of the run by itself


def _too_many_failed(task: Task) -> Iterator[str]:
    if task.failed and task.failed > failures_allowed(task.options.max_failed, task.total):
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(task.errors.items(), key=lambda it: -it[1]))
        yield (
            f"{task.failed:,} of {format_count(task.total, 'URL')} failed ({kinds}), and --max-failed is "
            f"{task.options.max_failed}. The `detail` of each result says why."
        )


def _empty_fields(task: Task) -> Iterator[str]:
    if empty := ["follow" if name in (FOLLOWED_LINK, FOLLOWED_VALUE) else name for name in _always_empty(task)]:
        fields = f"field {empty[0]} was" if len(empty) == 1 else f"fields {', '.join(empty)} were"
        has_no_items = task.options.each and task.counts and not task.counts.rows
        yield (
            f"The {fields} empty on every page{', since --each matched nothing' if has_no_items else ''}. "
            "`scraperctl try URL` tests a selector, and --optional NAME allows an empty field."
            + (f" {_repair_advice(task)}" if task.last_good else "")
        )
    elif task.done and task.options.has_own_columns and not task.item_columns:
        yield "No page had an item. `scraperctl try URL` tests a selector."
    elif (
        task.item_columns
        and (key := task.options.key)
        and key not in (known := [*task.item_columns, *task.options.field_names])
    ):
        yield f"No item has {key}, which --key names.{suggestion(key, known)}"


def _always_empty(task: Task) -> list[str]:
    """Returns the fields that have no value in any row, and are not --optional."""
    needed = [name for name in task.options.field_names if name not in task.options.optional] if task.done else []
    if task.counts is None:
        return [name for name in needed if task.empty_fields.get(name, 0) >= task.done]
    return [name for name in needed if name not in task.counts.filled]


def _cut_listings(task: Task, counts: RowCounts) -> Iterator[str]:
    cut = counts.cut_listings
    yield from cut.examples
    if more := cut.count - len(cut.examples):
        yield f"Listings were cut short in {format_count(more, 'more place')}."
    if not cut.count and (last := task.last_good) and _next_link_is_lost(task, counts, last):
        yield (
            f"--next matched on no page, though the first page is still full, and it led to "
            f"{format_count(last.counts.next_pages, 'more page')} in the last good run. "
            f"{_repair_advice(task)} {_accept_advice(task)}"
        )


def _found_no_next_page(task: Task, counts: RowCounts) -> bool:
    """Returns whether the task has a --next that led nowhere, and not because a limit or a failure stopped it."""
    is_stopped = counts.cut_listings.count or task.skipped_links.keys() & {"max_pages", "next_page"}
    return bool(task.options.next) and not (counts.next_pages or is_stopped)


def _next_link_is_lost(task: Task, counts: RowCounts, last: LastGoodRun) -> bool:
    """Returns whether --next seems to have stopped matching, although the listings still have later pages."""
    before = last.counts
    # The listings that had later pages may be the very ones that were taken off the list.
    if not _found_no_next_page(task, counts) or before.paged_listings <= max(0, before.listed - counts.listed):
        return False
    if task.options.follows_links and not task.options.has_items:  # the entries are the pages that it links to
        return counts.rows / max(counts.listed, 1) >= before.rows / (before.listed + before.next_pages)
    return counts.page_size >= before.page_size


def _bad_source(task: Task) -> Iterator[str]:
    source = task.chain_source
    if source and source.was_deleted:
        yield f"Task {source.task} was deleted before all of its URLs were taken. Run both tasks again."
    elif source and source.is_bad:
        yield (
            f"Its URLs came from task {source.task}, which was bad, so some may be missing. "
            "Fix that task's problems, and run both again."
        )


def _broken_rules(task: Task, counts: RowCounts) -> Iterator[str]:
    for rule in map(parse_rule, task.options.expect):
        if found := _how_rule_is_broken(rule, task, counts):
            yield f"The rule '{rule.text}' does not hold: {found}. {_accept_advice(task)}"


def _how_rule_is_broken(rule: Rule, task: Task, counts: RowCounts) -> str | None:
    """Returns what was found, if that breaks the rule, and otherwise None."""
    filled, rows = counts.filled.get(rule.field, 0), format_count(counts.rows, "row")
    if rule.kind == "rows":
        if not rule.has_share:
            return None if rule.allows(counts.rows) else f"the run has {rows}"
        expected = _expected_rows(task, task.last_good) if task.last_good else 0
        is_fine = not expected or rule.allows(counts.rows, expected)
        return None if is_fine else f"the run has {rows}, and the last good run had {expected:,}"
    if rule.kind == "filled":
        is_fine = rule.allows(filled, counts.rows)
        return (
            None if is_fine else f"{rule.field} has a value in {filled:,} of {rows} ({_percent(filled, counts.rows)})"
        )
    if violations := counts.violations.get(rule.text):
        what = "repeat an earlier one" if rule.kind == "unique" else "are outside the range or are no numbers"
        return f"{violations.count:,} of the values {what}, such as {', '.join(violations.examples)}"
    if counts.rows and not filled and rule.field not in (*task.options.field_names, *task.options.optional):
        return f"no row has a value for {rule.field}"  # as when the name of a table's column is mistyped
    return None


# Checks against the last good run


def _lost_urls(task: Task, counts: RowCounts, last: LastGoodRun) -> Iterator[str]:
    # Only a task with --since knows which URLs were ok. Any other goes by the rise in failures.
    if task.tracking:
        lost = task.tracking.counts.lost
    else:  # If the run has more URLs, the new ones are taken to have their share of the failures.
        tried, tried_before = task.done + counts.unreachable, last.ok + last.counts.unreachable
        lost = round(counts.unreachable * min(1, tried_before / max(tried, 1))) - last.counts.unreachable
    if lost * 10 > last.ok:
        yield (
            f"{lost:,} of the {format_count(last.ok, 'URL')} that the last good run read have failed, which is over a "
            f"tenth. `scraperctl retry {task.id}` tries them again. {_accept_advice(task)}"
        )


def _too_few_rows(task: Task, counts: RowCounts, last: LastGoodRun) -> Iterator[str]:
    expected = _expected_rows(task, last)
    if counts.rows * 2 < expected and not any(rule.has_lower_bound for rule in _rules(task.options, "rows")):
        # Pages that could not be fetched explain missing rows better than a redesign does.
        is_outage = counts.cut_listings.count and task.errors.keys() & {"http", "timeout", "connect", "host_down"}
        advice = _accept_advice(task) if is_outage else f"{_repair_advice(task)} {_accept_advice(task)}"
        yield (
            f"The run has {format_count(counts.rows, 'row')}, which is under half of the {expected:,} in the last good "
            f"run. {advice}"
        )


def _expected_rows(task: Task, last: LastGoodRun) -> int:
    """Returns how many of the last good run's rows this run could have found.

    That is normally all of them. With a shorter list, only the rows that the remaining URLs led to count. With other
    limits, only those of the pages that both runs fetched do. The result is 0 if that number cannot be estimated.
    """
    options, before, tracking = task.options, last.counts, task.tracking
    has_other_limits = _has_other_limits(task, last)
    if not (task.list_length < last.listed or has_other_limits or (tracking and tracking.has_partial_list)):
        return before.rows
    if options.scroll and _limits(options) != last.crawl_limits:  # the same page may give fewer rows
        return 0
    if tracking:
        could_reach_all = not (has_other_limits or tracking.has_partial_list)
        return tracking.counts.rows_before + tracking.counts.rows_unreached * could_reach_all
    return 0 if has_other_limits else before.rows * task.list_length // last.listed


def _has_other_limits(task: Task, last: LastGoodRun) -> bool:
    """Returns whether a lower --max-pages, or a change to another limit, may have cost the run some rows."""
    now, before = task.options.max_pages, last.max_pages
    has_fewer_pages = "max_pages" in task.skipped_links and now != before and (now or 0) < (before or 10**18)
    return has_fewer_pages or _limits(task.options) != last.crawl_limits


def _limits(options: Options) -> int:
    """Returns a hash of the options that limit how many rows a run can find, other than the task's --max-pages."""
    if options.levels:
        return digest([*map(_limits, options.by_level)], [level.get("max_pages") for level in options.levels])
    crawl = options.depth, options.scope, options.include, options.exclude, options.outside
    return digest(*crawl, options.scroll, options.turns_pages, options.has_items)


def _emptier_fields(task: Task, counts: RowCounts, last: LastGoodRun) -> Iterator[str]:
    skipped = {*_always_empty(task), *(rule.field for rule in _rules(task.options, "filled") if rule.has_lower_bound)}
    for name in _comparable_fields(task, counts, last):
        now, before = counts.filled.get(name, 0), last.counts.filled[name]
        if name not in skipped and now * last.counts.rows * 2 < before * counts.rows:
            yield (
                f"The field {name} has a value in {_percent(now, counts.rows)} of the rows, and had one in "
                f"{_percent(before, last.counts.rows)} in the last good run. "
                f"{_repair_advice(task)} {_accept_advice(task)}"
            )


def _single_valued_fields(task: Task, counts: RowCounts, last: LastGoodRun) -> Iterator[str]:
    for name in _comparable_fields(task, counts, last):
        values = counts.values.get(name, ())
        if (
            len(values) == 1
            and counts.filled[name] >= MIN_EQUAL_VALUES
            and len(last.counts.values[name]) >= MANY_VALUES
        ):
            yield (
                f"The field {name} is {shown_value(values[0])} in all {counts.filled[name]:,} rows that have it, and "
                f"had {MANY_VALUES} or more different values in the last good run. "
                f"{_repair_advice(task)} {_accept_advice(task)}"
            )


def _comparable_fields(task: Task, counts: RowCounts, last: LastGoodRun) -> Iterator[str]:
    """Yields the fields that had values in the last good run, and that the task still takes and needs.

    A column that the pages name counts only if half of the rows had it, since a rare JSON key comes and goes.
    """
    options = task.options
    for name, filled in last.counts.filled.items():
        if name in options.field_names:
            is_taken = True
        elif options.has_own_columns:
            is_counted = name in counts.filled or len(counts.filled) < MAX_ITEM_COLUMNS
            is_taken = is_counted and name not in last.fields and filled * 2 >= last.counts.rows
        else:
            is_taken = name == "title" and not options.fields
        if is_taken and name not in options.optional:
            yield name


_COMPARISONS: dict[Check, Callable[[Task, RowCounts, LastGoodRun], Iterator[str]]] = {
    "lost": _lost_urls,
    "rows": _too_few_rows,
    "filled": _emptier_fields,
    "distinct": _single_valued_fields,
}


def _rules(options: Options, kind: RuleKind) -> list[Rule]:
    return [rule for rule in map(parse_rule, options.expect) if rule.kind == kind]


def _percent(part: int, whole: int) -> str:
    """Writes a share, rounded down so that 100% means every row."""
    return f"{1000 * part // max(whole, 1) / 10:g}%"


def _accept_advice(task: Task) -> str:
    return f"If these rows are right, `scraperctl accept {task.id}` makes the run good."


def _repair_advice(task: Task) -> str:
    return f"If the site was redesigned, `scraperctl repair {shlex.quote(task.name)}` looks for new selectors."
