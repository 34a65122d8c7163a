"""Measures a daemon with many tasks: what a URL costs with many slots, and what a task costs in a long queue."""

import statistics
import time
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from bench import report
from bench.machine import cpu_seconds
from bench.node import BenchDaemon, running
from bench.pages import BenchPage, collapsed
from bench.servers.site import BenchSite
from bench.urls import page_of, page_url
from scraperd.model.entry import new_listed_url
from scraperd.model.options import Options
from scraperd.store import frontier, intake, nodes
from scraperd.store.base import Tx
from tests.support.daemon import eventually
from tests.support.stores import opened

TIMEOUT = 600
URLS = 20_000  # over all the slots
SHARED_HOSTS = 100
SAMPLE = 100  # tasks that are added to a long queue, and completed


class Environment(NamedTuple):
    """The servers that these measurements run against, and a function that makes an empty store."""

    pages: list[BenchPage]
    site: BenchSite
    resolver: str
    new_store: Callable[[], str | None]


class TaskMix(NamedTuple):
    """How the tasks of one measurement relate: whether they share hosts, and whether their delays differ."""

    words: str
    shares_hosts: bool
    delay_step: float = 0.0  # too short to slow anything, but it makes each task stricter than the one before


SHAPES = (
    TaskMix(f"share {SHARED_HOSTS} hosts", True),
    TaskMix("have a new host for each URL", False),
    TaskMix("have a new host for each URL and each another delay", False, 1e-9),
)


def many_slots(environment: Environment, counts: list[int]) -> None:
    """Reports the CPU time for each URL, and the memory, with each of these numbers of tasks working at once."""
    for shape in SHAPES:
        report.heading(f"{URLS:,} URLs in tasks that all work at once, and {shape.words}")
        base = None
        for slots in counts:
            cost, memory, replaced = _work_at_once(environment, slots, shape)
            report.figure(f"{slots:,} slots: CPU for each URL", cost * 1e6, "µs")
            if base:
                report.figure(f"  against {counts[0]:,} slots", cost / base[0], "times", most=2)
            report.figure("  memory of the supervisor and two engines", memory / 10**6, "MB")
            if base:
                report.figure(f"  against {counts[0]:,} slots", memory / base[1], "times", most=1.5)
            base = base or (cost, memory)
            report.figure("  engines replaced", replaced, "", most=0)


def _work_at_once(environment: Environment, slots: int, shape: TaskMix) -> tuple[float, int, int]:
    """Runs `slots` tasks at once. Returns the CPU seconds for each URL, the peak memory, and the engines replaced."""
    config, each = f'[network]\nresolvers = ["{environment.resolver}"]', URLS // slots
    hosts = SHARED_HOSTS if shape.shares_hosts else URLS
    with running(engines=2, store=environment.new_store(), config=config) as [node]:
        node.client.slots(0)
        tasks = []
        for first in range(0, slots * each, each):
            origins = {n: f"http://site{n % hosts}.test:{environment.site.port}" for n in range(first, first + each)}
            urls = [page_url(origin, n, len(environment.pages)) for n, origin in origins.items()]
            tasks.append((urls, Options(delay=shape.delay_step * first / each, timeout=60)))
        _fill(node, tasks)
        eventually(lambda: len(node.client.status()["engines"]) == 2)
        engines, before, memory = set(node.processes()), cpu_seconds(node.processes()), 0
        node.client.slots(slots)
        deadline = time.monotonic() + TIMEOUT
        while node.client.slots()["used"]:
            if time.monotonic() > deadline:
                raise report.WrongOutput(f"{slots} slots did not finish within {TIMEOUT} s")
            memory = max(memory, sum(process.memory_info().rss for process in node.processes()))
            time.sleep(0.25)
        spent = cpu_seconds(node.processes()) - before
        _check_titles(environment, node, slots * each)
        return spent / (slots * each), memory, len(engines - set(node.processes()))


def _check_titles(environment: Environment, node: BenchDaemon, expected: int) -> None:
    results = [result for task in node.client.list("completed") for result in node.client.results(task["id"])]
    for result in results:
        if collapsed(result["title"]) != environment.pages[page_of(result["url"])].title:
            raise report.WrongOutput(f"a wrong result: {result}")
    if len(results) != expected:
        raise report.WrongOutput(f"{len(results)} results, of {expected}")


def long_queue(environment: Environment, lengths: list[int]) -> None:
    """Reports how long it takes to add, show and complete a task in queues of these lengths."""
    report.heading("Tasks of one URL in a long queue: time on the clock, which counts a database server's work too")
    url, base, length = page_url(environment.site.origins[0], 0, len(environment.pages)), None, 0
    with running(engines=1, store=environment.new_store()) as [node]:
        node.client.slots(0)
        for wanted in lengths:
            _fill(node, [([url], Options(delay=0))] * (wanted - length))
            length = wanted
            costs = _costs(node, url)
            base = base or costs
            for step, cost in costs.items():
                report.figure(f"{length:,} queued: each {step}", cost * 1000, "ms")
                if costs is not base:
                    report.figure(f"  against {lengths[0]:,}", cost / base[step], "times", most=1.5)


def _fill(node: BenchDaemon, tasks: Sequence[tuple[list[str], Options]]) -> None:
    """Adds tasks through the store's own functions while the daemon is stopped, which is much faster than `add`."""

    def add(tx: Tx, start: int) -> None:
        for urls, options in tasks[start : start + 100]:
            task = intake.create_task(tx, "list", options, for_queue=True)
            frontier.add_urls(tx, task, [new_listed_url(url) for url in urls])
            intake.publish(tx, task, "the benchmark")

    node.terminate()
    with opened(node.store, node.state) as store:
        for start in range(0, len(tasks), 100):
            store.write(add, start)
            if store.shared:
                store.lease(nodes.renew, 0, 0)
        if store.shared:
            store.lease(nodes.leave)
    node.start()


def _costs(node: BenchDaemon, url: str) -> dict[str, float]:
    """Returns the seconds that each operation takes. The queue is left about as long as it was."""
    client = node.client
    costs = {"add": _timed(partial(node.add, [url], delay=0))}
    last = client.show("list")
    if last["position"] != client.status()["tasks"]["waitSlot"]:
        raise report.WrongOutput(f"the last of the queue has the position {last['position']}")
    costs |= {"show": _timed(partial(client.show, last["id"])), "status": _timed(client.status)}

    def completed() -> int:
        return int(client.status()["tasks"]["completed"])

    first = completed()
    client.slots(1)
    eventually(lambda: completed() > first, TIMEOUT)  # the engine has started, and owes no delay
    first, start = completed(), time.perf_counter()
    client.wait(first + SAMPLE)  # tasks complete in the order of their ids
    costs["completion"] = (time.perf_counter() - start) / SAMPLE
    client.slots(0)
    eventually(lambda: not client.slots()["used"], TIMEOUT)
    return costs


def _timed(step: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(step, number=1, repeat=SAMPLE))
