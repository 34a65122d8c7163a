"""Measures `jobs`, `history` and the metrics in a store that has a year of nightly runs for each of many names."""

import contextlib
from collections.abc import Callable, Sized
from functools import partial
from typing import Any

import msgspec

from bench import report
from bench.node import BenchDaemon
from scraperd.model.task import Task
from scraperd.store import records
from scraperd.store.base import Tx
from scraperd.store.changes import items
from tests.support.shop import PRICE, shelf
from tests.support.site import Site, reply
from tests.support.stores import opened

RUNS = 365
ITEMS = 2000  # in each run of the name whose history is read; the runs of other names have no rows
_REPEATS = 3


def long_history(names: int, store_url: str | None) -> None:
    """Makes one real run, copies it into the store for every name and night, and asks a daemon about the copies."""
    report.heading(f"{names:,} names with {RUNS} runs each; one of them has {ITEMS:,} items in each run")
    with contextlib.closing(BenchDaemon(store_url)) as node, contextlib.closing(Site()) as site:
        url = site.route("/shop", reply(shelf((f"t{n}", n) for n in range(ITEMS))))
        node.configure(engines=1).start()
        options = {"each": "li", "fields": {"tea": "css:i"} | PRICE, "key": "tea", "name": "job 0", "since": "job 0"}
        first = node.client.wait(node.add([url], **options))["id"]
        node.terminate()
        with opened(store_url, node.state) as store:
            for night in range(RUNS):
                store.write(_add_night, first, range(0 if night else 1, names))
        client = node.start().client
        measure = partial(_measure, node)
        measure("jobs", client.jobs, names)
        measure("history", lambda: list(client.history("job 0")), RUNS)
        measure("history --key", lambda: list(client.history("job 0", key=f"t{ITEMS - 1}")), RUNS)
        measure("metrics", lambda: client.metrics().split("\nscraperd_job_good{")[1:], names)
        measure("show NAME@good", lambda: [client.show("job 0@good")], 1)


def _add_night(tx: Tx, first: int, names: range) -> None:
    model = records.find(tx, first)
    for number in names:
        name = f"job {number}"
        options = msgspec.structs.replace(model.options, name=name, since=name)
        task: Task = msgspec.structs.replace(model, id=tx.value("next_id"), name=name, options=options)
        records.save(tx, task)
        records.save_options(tx, task)
        if number == 0:
            items.save(tx, task, items.read_after(tx, first, "", ITEMS))


def _measure(node: BenchDaemon, label: str, request: Callable[[], Sized], expected: int) -> None:
    """Prints the supervisor's CPU time for a request, and checks how many rows it gives."""

    def cpu_seconds() -> Any:
        return sum(node.processes()[0].cpu_times()[:2])

    start = cpu_seconds()
    for _ in range(_REPEATS):
        if (found := len(request())) != expected:
            raise report.WrongOutput(f"{label} gave {found} rows, not {expected}")
    report.figure(label, 1000 * (cpu_seconds() - start) / _REPEATS, "ms of the daemon's CPU time", most=1000)
