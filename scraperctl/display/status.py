"""Formats the daemon's activity for the status, hosts, fetchers, log and top commands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from scraperctl.display.text import (
    Line,
    Span,
    TableColumn,
    Text,
    format_counts,
    labelled,
    labelled_group,
    line,
    local_time,
    table,
    whole_seconds,
)
from scraperd.model.text import format_count, format_duration, format_size

if TYPE_CHECKING:
    from scraperd.protocol.views import EngineView, EventView, FetcherView, HostView, NodeView, StatusView

_STATE_STYLES = {"run": "green", "wait": "yellow", "lock": "blue", "idle": "dim"}


def host_table(hosts: Iterable[HostView], width: int | None) -> list[Line]:
    """Returns the table that `scraperctl hosts` prints."""
    columns = [
        TableColumn("HOST", min_width=16),
        TableColumn("HELD", right=True),
        TableColumn("DELAY", right=True, drop_order=2),
        TableColumn("PENDING", right=True),
        TableColumn("RESTS", right=True),
        TableColumn("UNTIL", drop_order=3),
        TableColumn("WHY", min_width=12, drop_order=1),
        TableColumn("LIMITS SET BY", min_width=13, drop_order=4),
    ]
    rows = (
        [
            host["host"],
            permits(host),
            format_duration(host["delay"]),
            f"{host['pending']:,}",
            whole_seconds(host["rest_seconds"]),
            local_time(host["rest_until"], "%H:%M:%S"),
            host["resting"] or "",
            _limit_sources(host),
        ]
        for host in hosts
    )
    return table(columns, rows, width)


def _limit_sources(host: HostView) -> str:
    """Returns the text that says who set a host's permits and its delay. One name is given if it set both."""
    of_permits, of_delay = host["permits_set_by"], host["delay_set_by"]
    return of_permits if of_delay in (None, of_permits) else f"permits: {of_permits}; delay: {of_delay}"


def permits(host: HostView) -> str:
    return f"{host['held']}/{host['permits']}"


def fetcher_table(fetchers: Iterable[FetcherView], width: int | None) -> list[Line]:
    """Returns the table that `scraperctl fetchers` prints, sorted by task and then by state."""
    columns = [
        TableColumn("FETCHER", min_width=17),
        TableColumn("TASK", right=True),
        TableColumn("STATE"),
        TableColumn("ALIVE", right=True),
        TableColumn("HOST", min_width=24),
    ]
    order = list(_STATE_STYLES)
    rows: Iterable[list[Text]] = (
        [
            fetcher["name"],
            str(fetcher["task"]),
            Span(fetcher["state"], _STATE_STYLES[fetcher["state"]]),
            f"{fetcher['alive']}s" if fetcher["state"] == "run" else "",
            fetcher["host"] or "",
        ]
        for fetcher in sorted(fetchers, key=lambda fetcher: (fetcher["task"], order.index(fetcher["state"])))
    )
    return table(columns, rows, width)


def fetchers_by_state(fetchers: Iterable[FetcherView]) -> Line:
    """Returns one line with the number of fetchers in each state."""
    count: Counter[str] = Counter(fetcher["state"] for fetcher in fetchers)
    return line(*(line(Span(state, style), f" {count[state]:,}   ") for state, style in _STATE_STYLES.items()))


def event_table(events: Iterable[EventView]) -> list[Line]:
    """Returns a task's log as a table. It is never truncated, because the text of the events is what the user wants."""
    rows = ([local_time(event["at"]), event["who"], event["kind"], event["text"]] for event in events)
    return table([TableColumn("TIME"), TableColumn("WHO"), TableColumn("KIND"), TableColumn("EVENT")], rows, None)


def engine_load(engine: EngineView) -> str:
    return f"{engine['cpu_percent']:.0f}% CPU {format_size(engine['rss'])}"


def browser_loads(status: StatusView) -> Iterator[str]:
    """Yields a description of each running browser, with its tabs and its memory."""
    for engine in status["engines"]:
        if (browser := engine["browser"]) and browser["pid"]:
            yield f"pid {browser['pid']}: {format_count(browser['tabs'], 'tab')} {format_size(browser['rss'])}"


def _describe_node(node: NodeView) -> str:
    share = f"{format_count(node['engines'], 'engine')}, {format_count(node['shards'], 'shard')}"
    return f"{node['name']}, pid {node['pid']}, version {node['version']}: {share}{' (this one)' * node['this']}"


def cluster_nodes(status: StatusView) -> Sequence[NodeView]:
    """Returns the nodes to show. A single daemon with a SQLite store is not a cluster, so it has none."""
    return status["nodes"] if len(status["nodes"]) > 1 or status["store"].startswith("postgres") else []


def status_details(status: StatusView, socket_path: str | None) -> list[Line]:
    """Returns the lines that `scraperctl status` prints."""
    return labelled(
        [
            ("Daemon", f"scraperd {status['version']}, pid {status['pid']}, up {whole_seconds(status['uptime'])}"),
            ("State", Span(f"halted: {status['halted']}", "red") if status["halted"] else Span("running", "green")),
            ("Socket", socket_path),
            ("Store", status["store"]),
            ("Slots", f"{status['slots_used']} of {status['slots']} in use"),
            ("Tasks", format_counts(status["tasks"]) or "none"),
            *labelled_group("Engines", (f"pid {engine['pid']}: {engine_load(engine)}" for engine in status["engines"])),
            *labelled_group("Browsers", browser_loads(status)),
            *labelled_group("Nodes", map(_describe_node, cluster_nodes(status))),
        ]
    )
