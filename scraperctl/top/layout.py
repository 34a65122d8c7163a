"""Lays out one frame of `top` for a terminal of any size. This module does no I/O."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from scraperctl.display.status import browser_loads, cluster_nodes, engine_load, fetchers_by_state, permits
from scraperctl.display.tasks import task_table
from scraperctl.display.text import (
    Line,
    Span,
    TableColumn,
    Text,
    clipped,
    line,
    local_time,
    padded,
    per_second,
    table,
    whole_seconds,
    width_of,
)
from scraperd.model.text import format_count
from scraperd.protocol.views import FailureView, FetcherView, HostView, StatusView, TaskView

MAX_HOSTS = 30
_SIDE_BY_SIDE_WIDTH = 70  # the minimum width at which the two host tables stand side by side
_LABEL_WIDTH = 10
_MIN_QUEUE_LINES = 6  # the lines that the queue gets before any other part gets one
_KEYS = {"↑↓": "select", "p": "pause", "r": "resume", "s": "stop", "u/d": "move", "t/b": "top/bottom", "q": "quit"}


class DaemonState(NamedTuple):
    """The daemon's replies from which one frame is drawn."""

    status: StatusView
    tasks: list[TaskView]
    hosts: list[HostView]
    fetchers: list[FetcherView]
    failures: list[FailureView]


def lay_out(state: DaemonState, selected: int, message: Span | None, width: int, height: int) -> list[Line]:
    """Returns a frame of exactly `height` lines, none wider than `width`. `selected` is an index into the queue."""
    head = _header(state, width)[: max(1, height - 5)]
    hosts, failures = _hosts(state.hosts, width), _failures(state.failures, width)
    needs = [max(2, len(state.tasks) + 1), len(hosts), len(failures)]
    queue_room, host_room, failure_room = _allocate_rows(height - len(head) - 2, needs)
    body = [*head]
    for part in (_queue(state.tasks, selected, width, queue_room), hosts[:host_room], failures[:failure_room]):
        body += [[], *part] if part else []
    body += [[]] * height
    foot = [line(message or ""), _key_help(width)]
    return [clipped(spans, width) for spans in [*body[: max(1, height - 2)], *foot][:height]]


def _allocate_rows(rows: int, needs: Sequence[int]) -> list[int]:
    """Divides the screen's rows among the queue, the hosts and the failures, which could fill `needs` rows each.

    First each section in order gets a gap, a header and its first rows, while there is space. Then the sections take
    turns to grow.
    """
    given = [0] * len(needs)
    for index, need in enumerate(needs):
        if need and rows >= 3:
            given[index] = 2 if index else min(need, rows - 1, _MIN_QUEUE_LINES)
            rows -= given[index] + 1
    turns = [0, *range(len(needs))]  # the queue grows twice as fast
    while rows > 0 and any(0 < has < need for has, need in zip(given, needs, strict=True)):
        for index in turns:
            if rows and 0 < given[index] < needs[index]:
                given[index], rows = given[index] + 1, rows - 1
    return given


def _header(state: DaemonState, width: int) -> list[Line]:
    """Returns the top lines of the frame: a summary of the daemon, and its fetchers, engines, browsers and nodes."""
    status = state.status
    rate = sum(task["rate"] or 0 for task in state.tasks)
    facts = [
        f"up {whole_seconds(status['uptime'])}",
        f"slots {status['slots_used']}/{status['slots']}",
        f"{len(state.tasks):,} in the queue",
        f"{status['tasks'].get('completed', 0):,} completed",
        per_second(rate),
    ]
    lines = [line(Span(f"scraperd {status['version']}", "bold"), "   ", "   ".join(facts))]
    if status["halted"]:
        lines.append(line(_label("Halted"), Span(status["halted"], "red")))
    lines.append(line(_label("Fetchers"), fetchers_by_state(state.fetchers)))
    lines += _in_columns("Engines", [f"{n}: {engine_load(it)}" for n, it in enumerate(status["engines"], 1)], width)
    lines += _in_columns("Browsers", list(browser_loads(status)), width)
    nodes = [
        f"{node['name']}{'*' * node['this']}: {format_count(node['shards'], 'shard')}" for node in cluster_nodes(status)
    ]
    return lines + _in_columns("Nodes", nodes, width)


def _label(text: str) -> Span:
    return Span(text.ljust(_LABEL_WIDTH), "dim")


def _in_columns(label: str, items: list[str], width: int) -> list[Line]:
    """Arranges the items in columns after a label, on at most three lines. Items that do not fit are only counted."""
    cell = max(map(len, items), default=0) + 3
    across = max(1, (width - _LABEL_WIDTH + 3) // cell)
    rows = [items[start : start + across] for start in range(0, len(items), across)]
    if len(rows) > 3:
        rows[2:] = [[*rows[2][:-1], f"and {len(items) - 3 * across + 1} more"]]
    texts = ("".join(item.ljust(cell) for item in row).rstrip() for row in rows)
    return [line(_label("" if index else label), text) for index, text in enumerate(texts)]


def _queue(tasks: list[TaskView], selected: int, width: int, room: int) -> list[Line]:
    """Returns the queue's table in at most `room` lines, scrolled so that the selected task is visible."""
    if not room:
        return []
    if not tasks:
        return [line(Span("QUEUE", "bold")), line(Span("Empty. `scraperctl add urls.txt` queues a task.", "dim"))]
    cut = len(tasks) >= room > 2
    rows = room - 1 - cut
    first = max(0, min(selected - rows // 2, len(tasks) - rows))
    bar_width = max(10, min(30, width - 76))
    header, *body = task_table(tasks[first : first + rows], width - 2, bar_width=bar_width)
    lines = [line("  ", header)]
    for index, spans in enumerate(body, first):
        marked = [Span(text, style or "bold") for text, style in spans]
        lines.append(line(Span("> ", "cyan"), marked) if index == selected else line("  ", spans))
    if cut:
        lines.append(line(Span(f"  {first + 1}-{first + rows} of {len(tasks):,}", "dim")))
    return lines


def _hosts(hosts: list[HostView], width: int) -> list[Line]:
    """Returns the tables of the busiest hosts and of those in a cool-down, side by side if there is space."""
    if not hosts:
        return []
    beside = width >= _SIDE_BY_SIDE_WIDTH
    left = min(width // 2 - 2, 52) if beside else width
    busy = sorted((host for host in hosts if not host["resting"]), key=lambda host: (-host["pending"], host["host"]))
    busiest = table(
        [
            TableColumn("BUSIEST HOSTS", min_width=13),
            TableColumn("HELD", right=True),
            TableColumn("PENDING", right=True),
        ],
        ([host["host"], permits(host), f"{host['pending']:,}"] for host in busy),
        left,
    )
    left = max(min(left, 32), width_of(busiest[0]))  # short host names leave more space for the other table
    resting = table(
        [TableColumn("RESTING HOSTS", min_width=13), TableColumn("FOR", right=True), TableColumn("WHY", min_width=8)],
        (
            [it["host"], whole_seconds(it["rest_seconds"]), Span(it["resting"], "yellow")]
            for it in hosts
            if it["resting"]
        ),
        width - left - 3 if beside else width,
    )
    if not beside:
        return [*resting[:3], *busiest] if len(resting) > 1 else busiest
    return [line(padded(one, left + 3), other) for one, other in zip_longest(busiest, resting, fillvalue=line())]


def _failures(failures: list[FailureView], width: int) -> list[Line]:
    """Returns the table of recent failures, newest first."""
    if not failures:
        return []
    columns = [
        TableColumn("FAILED AT"),
        TableColumn("ID", right=True, drop_order=1),
        TableColumn("ERROR"),
        TableColumn("URL", min_width=24),
        TableColumn("DETAIL", min_width=16, drop_order=2),
    ]
    rows: Iterable[list[Text]] = (
        [local_time(it["at"], "%H:%M:%S"), str(it["task"]), Span(it["error"], "red"), it["url"], it["detail"]]
        for it in reversed(failures)
    )
    return table(columns, rows, width)


def _key_help(width: int) -> Line:
    keys = _KEYS if width >= 76 else {key: _KEYS[key] for key in ("q", "p", "r", "s", "u/d")}
    return line(*(line("  " * bool(n), Span(key, "cyan"), f" {does}") for n, (key, does) in enumerate(keys.items())))
