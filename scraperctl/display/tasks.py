"""Tasks as rows of a table, and one task in full."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from scraperctl.display.lines import BAR, Line, Span, Text, line
from scraperctl.display.table import Column, labelled, table, under
from scraperctl.display.words import local_time, per_second, roughly, tally
from scraperd.model.units import counted, show_duration, show_size

if TYPE_CHECKING:
    from scraperd.protocol.views import TaskView

_LEAST_LANDINGS = 3
_CHANGES = ("new", "changed", "gone")
_STYLES = {"waitSlot": "blue", "work": "green", "paused": "yellow", "stopped": "red", "completed": "cyan"}
_NOW = {"waitSlot": "waits for a slot", "work": "works"}
_LIMITS = {
    "hosts": "the hosts' permits and delays (--per-host, --delay)",
    "threads": "its threads (--threads)",
    "cpu": "the CPU",
    "disk": "the disk",
}


def title(task: TaskView) -> str:
    """What follows the word "task" in a sentence."""
    return f"{task['id']} ({task['name']})"


def state(task: TaskView) -> str:
    return f"Task {title(task)} {_NOW.get(task['status'], 'is ' + task['status'])}."


def position(task: TaskView) -> str:
    return f"Task {title(task)} is number {task['position']} in the queue."


def percent(task: TaskView) -> int:
    """Rounded down, so that 100 means that nothing is pending."""
    if not task["total"]:
        return 100 if task["status"] == "completed" else 0
    return 100 * (task["done"] + task["failed"]) // task["total"]


def bar(percentage: int, width: int, style: str = "green") -> Line:
    glyphs = BAR if sys.stdout.encoding.lower().startswith("utf") else "#-"
    filled = width * percentage // 100
    return [Span(glyphs[0] * filled, style), Span(glyphs[1] * (width - filled), "dim")]


def task_table(tasks: Sequence[TaskView], width: int | None, *, bar_width: int = 0) -> list[Line]:
    queued = any(task["position"] for task in tasks)
    working = any(task["status"] == "work" for task in tasks)
    columns = {
        Column("#", right=True, spare=7): queued and not bar_width,
        Column("ID", right=True): True,
        Column("NAME", least=8): True,
        Column("STATUS"): True,
        Column("PROGRESS", spare=5): bar_width > 0,
        Column("%", right=True): True,
        Column("DONE", right=True, spare=6): True,
        Column("FAILED", right=True, spare=2): True,
        Column("TOTAL", right=True, spare=1): True,
        Column("NEW/CHANGED/GONE", right=True, spare=3): any(task.get("changes") for task in tasks),
        Column("RATE", right=True, spare=4): working,
        Column("LEFT", right=True, spare=3): working,
        Column("COMPLETED", spare=8): any(task["completed_at"] for task in tasks),
    }
    rows = ([cell for cell, on in zip(_cells(t, bar_width), columns.values(), strict=True) if on] for t in tasks)
    return table([column for column, on in columns.items() if on], rows, width)


def _cells(task: TaskView, bar_width: int) -> list[Text]:
    style, changes = _STYLES.get(task["status"], ""), task.get("changes")
    return [
        str(task["position"] or ""),
        str(task["id"]),
        task["name"],
        Span(task["status"], style),
        bar(percent(task), bar_width, style),
        f"{percent(task)}%",
        f"{task['done']:,}",
        Span(f"{task['failed']:,}", "red" if task["failed"] else ""),
        f"{task['total']:,}",
        "/".join(f"{changes[kind]:,}" for kind in _CHANGES) if changes else "",
        per_second(task["rate"]),
        roughly(task["seconds_left"]),
        local_time(task["completed_at"], "%Y-%m-%d %H:%M"),
    ]


def counts(task: TaskView) -> str:
    pending = f", {task['pending']:,} pending" if task["pending"] else ""
    return f"{task['done']:,} done, {task['failed']:,} failed{pending}"


def change_counts(task: TaskView) -> str:
    changes = task.get("changes")
    return ", ".join(f"{changes[kind]:,} {kind}" for kind in _CHANGES) if changes else ""


def duplicate_keys(task: TaskView) -> str:
    duplicates = task.get("duplicate_keys")
    if not duplicates or not duplicates["count"]:
        return ""
    return f"{duplicates['count']:,}, such as {', '.join(duplicates['some'])}"


def pace(task: TaskView) -> str:
    left = roughly(task["seconds_left"])
    return ", ".join(filter(None, [per_second(task["rate"]), left and f"about {left} left"]))


def cut_notice(task: TaskView) -> str:
    return "--max-pages cut the crawl short: some links were not followed" if task["cut_by_max_pages"] else ""


def empty_fields(task: TaskView) -> dict[str, str]:
    """On how many pages each field was empty, of those that could have had it."""
    bare = task.get("without_values", 0)
    pages = counted(task["done"] - bare, "page")
    return {
        name: f"{name} on {count - bare:,} of {pages}" for name, count in task["empty_fields"].items() if count > bare
    }


def common_landing(task: TaskView) -> str:
    """As when a session has ended, or a shop sends every product that it has dropped to its home page."""
    url, count = max(task.get("landings", {}).items(), key=lambda pair: pair[1], default=("", 0))
    is_many = count >= max(_LEAST_LANDINGS, task["done"] / 10)
    return f"{count:,} or more of {counted(task['done'], 'URL')} were redirected to one page, {url}" if is_many else ""


def shells(task: TaskView) -> str:
    if not (count := task.get("shells")):
        return ""
    return f"{counted(count, 'page')} gave nothing and had scripts but little text: try --render-if-needed"


def task_details(task: TaskView) -> list[Line]:
    place = f", number {task['position']} in the queue" if task["position"] else ""
    source = f", waiting for task {task['waits_for']}" if task["waits_for"] else ""
    chosen = ", chosen by --threads auto" if task["options"].get("threads") == "auto" else ""
    since = f", since task {task['since']}" if task.get("since") else ", with no run before it"
    return labelled(
        [
            ("Task", Span(title(task), "bold")),
            ("Status", line(Span(task["status"], _STYLES.get(task["status"], "")), place, source)),
            ("Stopped", task.get("stopped_because")),
            ("Held up", task.get("declined")),
            ("Progress", f"{percent(task)}% of {counted(task['total'], 'URL')}: {counts(task)}"),
            ("Rate", pace(task)),
            ("Threads", f"{task['threads']}{chosen}" if task["threads"] else None),
            ("Limited by", _limit(task)),
            ("Failures", tally(task["errors"])),
            ("Changes", change_counts(task) and change_counts(task) + since),
            ("Duplicate keys", duplicate_keys(task)),
            *under("Empty fields", empty_fields(task).values()),
            ("Redirects", common_landing(task)),
            ("Scripts", shells(task)),
            ("Skipped links", tally(task["skipped_links"])),
            ("Crawl", cut_notice(task)),
            ("Input columns", ", ".join(task["input_columns"])),
            ("Created", local_time(task["created_at"])),
            ("Started", local_time(task["started_at"])),
            ("Completed", local_time(task["completed_at"])),
            *under("Options", _as_flags(task["options"])),
        ]
    )


def _limit(task: TaskView) -> str | None:
    limit = task["limited_by"]
    if limit == "hosts" and (other := task.get("slowed_by")):
        return f"a limit on {other['host']} that is set by {other['set_by']}, and is stricter than its own"
    return limit and _LIMITS.get(limit, limit)


def _as_flags(options: dict[str, Any]) -> Iterator[str]:
    """The options that set the pace, and then any other that is not at its default, as they would be typed."""
    import shlex

    from scraperd.model.options import Options
    from scraperd.model.settings import declarations

    pacing: list[str] = []
    others: list[str] = []
    for key, declared in declarations(Options).items():
        value, form = options.get(key), declared.setting.metavar
        sets_pace = key in ("threads", "per_host", "delay", "timeout", "retries")
        if key == "name" or value is None or (value == declared.default and not sets_pace):
            continue
        if isinstance(value, dict):
            value = [f"{name}{'=' if '=' in form else ': '}{entry}" for name, entry in value.items()]
        elif form in ("DURATION", "SIZE"):
            value = show_duration(value) if form == "DURATION" else show_size(value)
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
