"""Formats tasks: the table of `scraperctl list`, the details of `scraperctl show`, and phrases for messages."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from scraperctl.display.text import (
    BAR,
    Line,
    Span,
    TableColumn,
    Text,
    format_counts,
    labelled,
    labelled_group,
    line,
    local_time,
    per_second,
    table,
    whole_seconds,
)
from scraperd.model.text import format_count, format_duration, format_size

if TYPE_CHECKING:
    from scraperd.protocol.views import TaskView

_MIN_REDIRECTS_TO_REPORT = 3
_MAX_FIELDS_SHOWN = 10
_CHANGES = ("new", "changed", "gone")
_STATUS_STYLES = {"waitSlot": "blue", "work": "green", "paused": "yellow", "stopped": "red", "completed": "cyan"}
_STATUS_PHRASES = {"waitSlot": "waits for a slot", "work": "works"}
_BOTTLENECKS = {
    "hosts": "the hosts' permits and delays (--per-host, --delay)",
    "threads": "its threads (--threads)",
    "cpu": "the CPU",
    "disk": "the disk",
    "network": "this machine's network, which seems to be down",
    "login": "its login, which has not been made yet",
    "bookkeeping": "work on its stored rows, such as copying or comparing with the last good run",
}


def task_label(task: TaskView) -> str:
    """Returns the task's id and name as messages give them, such as "7 (shops)"."""
    return f"{task['id']} ({task['name']})"


def describe_status(task: TaskView) -> str:
    return f"Task {task_label(task)} {_STATUS_PHRASES.get(task['status'], 'is ' + task['status'])}."


def describe_position(task: TaskView) -> str:
    return f"Task {task_label(task)} is number {task['position']} in the queue."


def percent(task: TaskView) -> int:
    """Returns the task's progress as a percentage. It rounds down, so that 100 means that nothing is pending."""
    if not task["total"]:
        return 100 if task["status"] == "completed" else 0
    return 100 * (task["done"] + task["failed"]) // task["total"]


def bar(percentage: int, width: int, style: str = "green") -> Line:
    """Returns a progress bar, in ASCII if the terminal's encoding is not Unicode."""
    glyphs = BAR if sys.stdout.encoding.lower().startswith("utf") else "#-"
    filled = width * percentage // 100
    return [Span(glyphs[0] * filled, style), Span(glyphs[1] * (width - filled), "dim")]


def task_table(tasks: Sequence[TaskView], width: int | None, *, bar_width: int = 0) -> list[Line]:
    """Returns the tasks as a table, without the columns that apply to none of them.

    A `bar_width` adds progress bars.
    """
    queued = any(task["position"] for task in tasks)
    working = any(task["status"] == "work" for task in tasks)
    columns = {
        TableColumn("#", right=True, drop_order=7): queued and not bar_width,
        TableColumn("ID", right=True): True,
        TableColumn("NAME", min_width=8): True,
        TableColumn("STATUS"): True,
        TableColumn("VERDICT"): any(task["verdict"] for task in tasks),
        TableColumn("PROGRESS", drop_order=5): bar_width > 0,
        TableColumn("%", right=True): True,
        TableColumn("DONE", right=True, drop_order=6): True,
        TableColumn("FAILED", right=True, drop_order=2): True,
        TableColumn("TOTAL", right=True, drop_order=1): True,
        TableColumn("NEW/CHANGED/GONE", right=True, drop_order=3): any(task["changes"] for task in tasks),
        TableColumn("RATE", right=True, drop_order=4): working,
        TableColumn("LEFT", right=True, drop_order=3): working,
        TableColumn("COMPLETED", drop_order=8): any(task["completed_at"] for task in tasks),
    }
    rows = ([cell for cell, on in zip(_row_cells(t, bar_width), columns.values(), strict=True) if on] for t in tasks)
    return table([column for column, on in columns.items() if on], rows, width)


def _row_cells(task: TaskView, bar_width: int) -> list[Text]:
    """Returns one task's cell for every possible column of `task_table`, in the order of those columns."""
    style, changes = _STATUS_STYLES.get(task["status"], ""), task["changes"]
    return [
        str(task["position"] or ""),
        str(task["id"]),
        task["name"],
        status_label(task["status"]),
        verdict_label(task["verdict"]),
        bar(percent(task), bar_width, style),
        f"{percent(task)}%",
        f"{task['done']:,}",
        Span(f"{task['failed']:,}", "red" if task["failed"] else ""),
        f"{task['total']:,}",
        "/".join(f"{changes[kind]:,}" for kind in _CHANGES) if changes else "",
        per_second(task["rate"]),
        whole_seconds(task["seconds_left"]),
        local_time(task["completed_at"], "%Y-%m-%d %H:%M"),
    ]


def status_label(status: str) -> Span:
    return Span(status, _STATUS_STYLES.get(status, ""))


def verdict_label(verdict: str | None) -> Span:
    return Span(verdict or "", "red" if verdict == "bad" else "green")


def problem_text(task: TaskView) -> str:
    """Joins the messages of a bad run's problems into one text. Advice that they share appears only once."""
    sentences = [
        sentence for problem in task["problems"] for sentence in re.split(r"(?<=\.) (?=If )", problem["message"])
    ]
    return " ".join(reversed(dict.fromkeys(reversed(sentences))))


def _rows_and_fill(task: TaskView) -> str | None:
    """Returns the number of rows, with that of the last good run and the fields that some rows lack."""
    if task["rows"] is None:
        return None
    before = "" if task["rows_before"] is None else f", and {task['rows_before']:,} in the last good run"
    partly = [f"{name} in {int(share * 1000) / 10:g}%" for name, share in task["filled"].items() if share < 1]
    filled = f"; filled: {', '.join(partly[:_MAX_FIELDS_SHOWN])}" if partly and task["rows"] else ""
    return f"{task['rows']:,}{before}{filled}"


def counts(task: TaskView) -> str:
    pending = f", {task['pending']:,} pending" if task["pending"] else ""
    return f"{task['done']:,} done, {task['failed']:,} failed{pending}"


def change_counts(task: TaskView) -> str:
    changes = task["changes"]
    return ", ".join(f"{changes[kind]:,} {kind}" for kind in _CHANGES) if changes else ""


def duplicate_keys(task: TaskView) -> str:
    duplicates = task["duplicate_keys"]
    if not duplicates or not duplicates["count"]:
        return ""
    return f"{duplicates['count']:,}, such as {', '.join(duplicates['some'])}"


def rate_and_time_left(task: TaskView) -> str:
    left = whole_seconds(task["seconds_left"])
    return ", ".join(filter(None, [per_second(task["rate"]), left and f"about {left} left"]))


def cool_down_notice(task: TaskView) -> str:
    """Returns a phrase that says which of the task's hosts is in a cool-down, until when and why, or else ""."""
    rest = task["resting"]
    return f"{rest['host']} rests until {local_time(rest['until'])}, since {rest['reason']}" if rest else ""


def max_pages_notice(task: TaskView) -> str:
    return "--max-pages cut the crawl short: some links were not followed" if task["cut_by_max_pages"] else ""


def empty_fields(task: TaskView) -> dict[str, str]:
    """Returns, for each field that was ever empty, a phrase such as "price on 3 of 10 pages".

    Results that cannot have fields, such as sitemaps, are not counted.
    """
    without_values = task["without_values"]
    pages = format_count(task["done"] - without_values, "page")
    return {
        name: f"{name} on {count - without_values:,} of {pages}"
        for name, count in task["empty_fields"].items()
        if count > without_values
    }


def common_redirect_notice(task: TaskView) -> str:
    """Returns a warning if many of the task's URLs were redirected to the same page, and otherwise "".

    That happens when a session has expired, or when a shop redirects discontinued products to its home page.
    """
    url, count = max(task["landings"].items(), key=lambda pair: pair[1], default=("", 0))
    is_many = count >= max(_MIN_REDIRECTS_TO_REPORT, task["done"] / 10)
    return (
        f"{count:,} or more of {format_count(task['done'], 'URL')} were redirected to one page, {url}"
        if is_many
        else ""
    )


def empty_shell_notice(task: TaskView) -> str:
    """Returns advice to render if some pages gave no values and seemed to need JavaScript, and otherwise ""."""
    if not (count := task["shells"]):
        return ""
    return f"{format_count(count, 'page')} gave nothing and had scripts but little text: try --render-if-needed"


def task_details(task: TaskView) -> list[Line]:
    """Returns the lines that `scraperctl show` prints."""
    place = f", number {task['position']} in the queue" if task["position"] else ""
    source = f", waiting for task {task['waits_for']}" if task["waits_for"] else ""
    chosen = ", chosen by --threads auto" if task["options"].get("threads") == "auto" else ""
    since = f", since task {task['since']}" if task["since"] else ", with no run before it"
    return labelled(
        [
            ("Task", Span(task_label(task), "bold")),
            ("Status", line(status_label(task["status"]), place, source)),
            ("Verdict", task["verdict"] and verdict_label(task["verdict"])),
            *labelled_group("Problems", (f"{it['check']}: {it['message']}" for it in task["problems"])),
            *labelled_group("Accepted", (f"{it['check']}: {it['message']}" for it in task["accepted"])),
            *labelled_group("Notes", task["notes"]),
            ("Stopped", task["stopped_because"]),
            ("Held up", task["declined"]),
            ("Progress", f"{percent(task)}% of {format_count(task['total'], 'URL')}: {counts(task)}"),
            ("Rows", _rows_and_fill(task)),
            ("Rate", rate_and_time_left(task)),
            ("Threads", f"{task['threads']}{chosen}" if task["threads"] else None),
            ("Limited by", _bottleneck(task)),
            ("Waiting", cool_down_notice(task)),
            ("Failures", format_counts(task["errors"])),
            ("Changes", change_counts(task) and change_counts(task) + since),
            ("Duplicate keys", duplicate_keys(task)),
            *labelled_group("Empty fields", empty_fields(task).values()),
            ("Redirects", common_redirect_notice(task)),
            ("Scripts", empty_shell_notice(task)),
            ("Skipped links", format_counts(task["skipped_links"])),
            ("Crawl", max_pages_notice(task)),
            ("Input columns", ", ".join(task["input_columns"])),
            ("Created", local_time(task["created_at"])),
            ("Started", local_time(task["started_at"])),
            ("Completed", local_time(task["completed_at"])),
            *labelled_group("Options", _as_flags(task["options"])),
        ]
    )


def _bottleneck(task: TaskView) -> str | None:
    """Returns a phrase that says what limits the task's speed, or None if that is not known."""
    limit = task["limited_by"]
    if limit == "failures" and (failing := task["failing"]):
        return f"failures on {failing['host']}: {failing['detail']}"
    if limit == "hosts" and (rest := task["resting"]):
        return f"a rest of {rest['host']}"
    if limit == "hosts" and (other := task["slowed_by"]):
        return f"a limit on {other['host']} that is set by {other['set_by']}, and is stricter than its own"
    return limit and _BOTTLENECKS.get(limit, limit)


def _as_flags(options: dict[str, Any]) -> Iterator[str]:
    """Yields a task's options as the flags that a user would type.

    The first line has the options that set the speed. Each other option that is not at its default follows on a line of
    its own.
    """
    import json
    import shlex

    from scraperd.model.options import Options
    from scraperd.model.settings import Trait, declarations

    pacing: list[str] = []
    others: list[str] = []
    for key, declared in declarations(Options).items():
        value, form = options.get(key), declared.setting.metavar
        sets_pace = Trait.SETS_PACE in declared.setting.traits
        if (
            key == "name"
            or Trait.NO_FLAG in declared.setting.traits
            or value is None
            or (value == declared.default and not sets_pace)
        ):
            continue
        if isinstance(value, dict):
            value = [f"{name}{'=' if '=' in form else ': '}{entry}" for name, entry in value.items()]
        elif form in ("DURATION", "SIZE"):
            value = format_duration(value) if form == "DURATION" else format_size(value)
        for entry in value if isinstance(value, list) else [value]:
            flag = (
                f"{declared.flag} {shlex.quote(str(entry))}"
                if form
                else declared.flag
                if entry
                else declared.setting.opposite
            )
            (pacing if sets_pace else others).append(flag)
    yield " ".join(pacing)
    yield from others
    for number, level in enumerate(options.get("level") or (), 1):
        yield f"level {number}: " + ", ".join(
            f"{key} = {json.dumps(it, ensure_ascii=False)}" for key, it in level.items()
        )
