"""What the daemon is doing: its hosts, fetchers, engines and nodes, and a task's events."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from scraperctl.display.lines import Line, Span, Text, line
from scraperctl.display.table import Column, labelled, table, under
from scraperctl.display.words import local_time, roughly, tally
from scraperd.model.units import counted, show_duration, show_size

if TYPE_CHECKING:
    from scraperd.protocol.views import EngineView, EventView, FetcherView, HostView, NodeView, StatusView

_STATES = {"run": "green", "wait": "yellow", "lock": "blue", "idle": "dim"}


def host_table(hosts: Iterable[HostView], width: int | None) -> list[Line]:
    columns = [
        Column("HOST", least=16),
        Column("HELD", right=True),
        Column("DELAY", right=True, spare=2),
        Column("PENDING", right=True),
        Column("RESTS", right=True),
        Column("UNTIL", spare=3),
        Column("WHY", least=12, spare=1),
        Column("LIMITS SET BY", least=13, spare=4),
    ]
    rows = (
        [
            host["host"],
            permits(host),
            show_duration(host["delay"]),
            f"{host['pending']:,}",
            roughly(host["rest_seconds"]),
            local_time(host["rest_until"], "%H:%M:%S"),
            host["resting"] or "",
            _setters(host),
        ]
        for host in hosts
    )
    return table(columns, rows, width)


def _setters(host: HostView) -> str:
    of_permits, of_delay = host.get("permits_set_by", ""), host.get("delay_set_by")
    return of_permits if of_delay in (None, of_permits) else f"permits: {of_permits}; delay: {of_delay}"


def permits(host: HostView) -> str:
    return f"{host['held']}/{host['permits']}"


def fetcher_table(fetchers: Iterable[FetcherView], width: int | None) -> list[Line]:
    columns = [
        Column("FETCHER", least=17),
        Column("TASK", right=True),
        Column("STATE"),
        Column("ALIVE", right=True),
        Column("HOST", least=24),
    ]
    order = list(_STATES)
    rows: Iterable[list[Text]] = (
        [
            fetcher["name"],
            str(fetcher["task"]),
            Span(fetcher["state"], _STATES[fetcher["state"]]),
            f"{fetcher['alive']}s" if fetcher["state"] == "run" else "",
            fetcher["host"] or "",
        ]
        for fetcher in sorted(fetchers, key=lambda fetcher: (fetcher["task"], order.index(fetcher["state"])))
    )
    return table(columns, rows, width)


def fetchers_by_state(fetchers: Iterable[FetcherView]) -> Line:
    count: Counter[str] = Counter(fetcher["state"] for fetcher in fetchers)
    return line(*(line(Span(state, style), f" {count[state]:,}   ") for state, style in _STATES.items()))


def event_table(events: Iterable[EventView]) -> list[Line]:
    """Never cut, since the text is what is asked for."""
    rows = ([local_time(event["at"]), event["who"], event["kind"], event["text"]] for event in events)
    return table([Column("TIME"), Column("WHO"), Column("KIND"), Column("EVENT")], rows, None)


def engine_load(engine: EngineView) -> str:
    return f"{engine['cpu_percent']:.0f}% CPU {show_size(engine['rss'])}"


def browser_loads(status: StatusView) -> Iterator[str]:
    for engine in status["engines"]:
        if (browser := engine.get("browser")) and browser["pid"]:
            yield f"pid {browser['pid']}: {counted(browser['tabs'], 'tab')} {show_size(browser['rss'])}"


def _node(node: NodeView) -> str:
    share = f"{counted(node['engines'], 'engine')}, {counted(node['shards'], 'shard')}"
    return f"{node['name']}, pid {node['pid']}, version {node['version']}: {share}{' (this one)' * node['this']}"


def cluster(status: StatusView) -> Sequence[NodeView]:
    """The nodes, where there is a store that others could share."""
    return status["nodes"] if len(status["nodes"]) > 1 or status["store"].startswith("postgres") else []


def status_details(status: StatusView, socket_path: str | None) -> list[Line]:
    return labelled(
        [
            ("Daemon", f"scraperd {status['version']}, pid {status['pid']}, up {roughly(status['uptime'])}"),
            ("State", Span(f"halted: {status['halted']}", "red") if status["halted"] else Span("running", "green")),
            ("Socket", socket_path),
            ("Store", status["store"]),
            ("Slots", f"{status['slots_used']} of {status['slots']} in use"),
            ("Tasks", tally(status["tasks"]) or "none"),
            *under("Engines", (f"pid {engine['pid']}: {engine_load(engine)}" for engine in status["engines"])),
            *under("Browsers", browser_loads(status)),
            *under("Nodes", map(_node, cluster(status))),
        ]
    )
