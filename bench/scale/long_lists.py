"""Measures a daemon with two engines while one list is added, fetched, interrupted, exported, copied and deleted."""

import contextlib
import json
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench import report
from bench.machine import cpu_seconds
from bench.node import BenchDaemon, running
from bench.pages import BenchPage, collapsed
from bench.scale.monitor import Monitor, percentile_99
from bench.servers.site import BenchSite
from bench.speed.contestants import FULL_SPEED
from bench.urls import page_of, page_url, write_list
from tests.support.daemon import eventually

TIMEOUT = 3600  # seconds for any one step
MB = 10**6
TURNS, TURN_SECONDS = 5, 5


class ListSetup(NamedTuple):
    """The servers and settings for measuring lists of one shape."""

    pages: list[BenchPage]
    folder: Path
    site: BenchSite
    resolver: str
    origin_of: Callable[[int], str]  # gives the origin of a list's nth URL
    seconds: float  # how long to work on each list


def short_list(setup: ListSetup, size: int) -> None:
    """Fetches a short list to its end, and reports the rate and the disk used for each URL."""
    with _daemon(setup) as (node, monitor):
        empty = _disk_at_rest(node)
        task = int(monitor.scraperctl("add", _list(setup, size), *FULL_SPEED)[1])
        with monitor.during("worked on"):
            rate = _rate(node, task, setup.seconds)
            eventually(lambda: node.status_of(task) == "completed", TIMEOUT)
        report.figure("work", rate, "pages/s")
        _export(setup, node, monitor, task)
        report.figure("disk for each finished URL", (_disk_at_rest(node) - empty) / size, "bytes", most=400)


def long_list(setup: ListSetup, size: int, short: int) -> float:
    """Measures every step of a long list, and returns the daemon's peak memory in MB."""
    with _daemon(setup) as (node, monitor):
        listed = _list(setup, size)
        with monitor.during("added"):
            seconds, task = monitor.scraperctl("add", listed, "--stopped", *FULL_SPEED)
        listed.unlink()
        report.figure("add", size / seconds, "URLs/s", least=30_000)
        report.figure("disk for each pending URL", _disk(node) / size, "bytes")
        _work(setup, node, monitor, int(task), short)
        _export(setup, node, monitor, int(task))
        _copy_and_delete(node, monitor, int(task), size)
        for step, commands in monitor.answers.items():
            slowest = max(commands, key=lambda command: percentile_99(commands[command]))
            unit = f"ms for {slowest}, the slowest, in {len(commands[slowest])} calls"
            report.figure(
                f"99th percentile while it is {step}", 1000 * percentile_99(commands[slowest]), unit, most=100
            )
        for step, syncs in monitor.syncs.items():
            report.figure(f"the same for a bare sync of 4 kB, while it is {step}", 1000 * percentile_99(syncs), "ms")
        report.figure("memory of the supervisor and two engines", monitor.daemon_bytes / MB, "MB", most=300)
        report.figure("memory of the client", monitor.client_bytes / MB, "MB", most=80)
        _idle(node, setup.seconds / 3)
    return monitor.daemon_bytes / MB


@contextlib.contextmanager
def _daemon(setup: ListSetup) -> Iterator[tuple[BenchDaemon, Monitor]]:
    with running(engines=2, config=f'[network]\nresolvers = ["{setup.resolver}"]') as [node]:
        yield node, start_monitor(node, setup.site)


def start_monitor(node: BenchDaemon, site: BenchSite) -> Monitor:
    """Adds an idle task for the monitor to send commands about, and returns the monitor."""
    own_host = f"http://localhost:{site.port}"
    idle_task = node.add([page_url(own_host, n, 1) for n in range(9)], now=True, delay="1d", name="bystander")
    node.client.pause(idle_task)  # this returns once the engines have started and respond
    node.client.resume(idle_task)
    return Monitor(node, idle_task)


def _list(setup: ListSetup, size: int, first: int = 0) -> Path:
    urls = (page_url(setup.origin_of(n), n, len(setup.pages)) for n in range(first, first + size))
    return write_list(setup.folder / "list.txt", urls)


def _rate(node: BenchDaemon, task: int, seconds: float) -> float:
    """Returns the task's pages per second, from its first result on, for `seconds` or until nine tenths are done."""
    before = node.client.show(task)["pending"]
    eventually(lambda: node.client.show(task)["pending"] < before, TIMEOUT)
    start, first = time.perf_counter(), node.client.show(task)
    while True:
        time.sleep(0.25)
        view, elapsed = node.client.show(task), time.perf_counter() - start
        if elapsed >= seconds or view["pending"] < 0.1 * view["total"]:
            return float(view["done"] - first["done"]) / elapsed


def _work(setup: ListSetup, node: BenchDaemon, monitor: Monitor, task: int, short: int) -> None:
    node.client.resume(task)
    with monitor.during("worked on"):
        rate = _rate(node, task, setup.seconds)
        if node.client.show(task)["pending"] < 5 * rate:
            raise report.WrongOutput("the list is nearly done already; choose a larger size or fewer seconds")
        for _ in range(10):
            monitor.time_answer("worked on", "show", partial(node.client.show, task))
            monitor.time_answer("worked on", "pause", partial(node.client.pause, task))
            node.client.resume(task)
            time.sleep(0.2)
    report.figure("work", rate, "pages/s")
    report.figure("against the short list", 100 * _in_turns(setup, node, task, short), "%", least=80)

    node.kill()
    setup.site.log.take()
    started = time.time()
    node.start()
    first = eventually(partial(setup.site.log.take, settle=False), TIMEOUT)[0]
    report.figure("start to first request, after a kill", first.start - started, "s", most=3)
    node.client.stop(task)


def _in_turns(setup: ListSetup, node: BenchDaemon, task: int, short: int) -> float:
    """Returns the median ratio of the task's rate to a short list's in another daemon.

    The two take turns, since a machine's speed drifts.
    """
    ratios = []
    node.client.pause(task)
    with _daemon(setup) as (other, monitor):
        for turn in range(TURNS):
            listed = _list(setup, short, turn * short)  # else it alone would find its hosts' names in the cache
            short_task = int(monitor.scraperctl("add", listed, *FULL_SPEED)[1])
            short_rate = _rate(other, short_task, TURN_SECONDS)
            other.client.delete(short_task, force=True)
            node.client.resume(task)
            ratios.append(_rate(node, task, TURN_SECONDS) / short_rate)
            node.client.pause(task)
    node.client.resume(task)
    return statistics.median(ratios)


def _export(setup: ListSetup, node: BenchDaemon, monitor: Monitor, task: int) -> None:
    output = setup.folder / "results.jsonl"
    with monitor.during("exported"):
        seconds, _ = monitor.scraperctl("results", task, "-o", output)
    right = 0
    with output.open() as lines:
        for result in map(json.loads, lines):
            if collapsed(result["title"]) != setup.pages[page_of(result["url"])].title:
                raise report.WrongOutput(f"a wrong result: {result}")
            right += 1
    if right != (done := node.client.show(task)["done"]):
        raise report.WrongOutput(f"{right} results were exported, of {done}")
    report.figure(f"results to a file, {right:,} of them", right / seconds, "URLs/s", least=30_000)


def _copy_and_delete(node: BenchDaemon, monitor: Monitor, task: int, size: int) -> None:
    original = _disk(node)
    with monitor.during("copied"):
        seconds, copy = monitor.scraperctl("copy", task, "--stopped")
    if (copied := node.client.show(int(copy))["total"]) != size:
        raise report.WrongOutput(f"the copy has {copied} of {size} URLs")
    report.figure("copy", size / seconds, "URLs/s")
    full = _disk(node)
    with monitor.during("deleted"):
        start = time.perf_counter()
        monitor.scraperctl("delete", task)
        seconds = _last_change(node) - start
    report.figure("delete, until the disk is at rest", size / seconds, "URLs/s")
    report.figure(f"given back, of its {original / MB:,.0f} MB", 100 * (full - _disk(node)) / original, "%", least=90)


def _last_change(node: BenchDaemon) -> float:
    """Waits until a deletion has finished in the background, and returns when that was.

    It has finished once the daemon is idle and its files have stopped shrinking.
    """
    while True:
        moment, disk, cpu = time.perf_counter(), _disk(node), cpu_seconds(node.processes()[:1])
        time.sleep(2)
        if _disk(node) >= disk and cpu_seconds(node.processes()[:1]) - cpu < 0.3:
            return moment


def _idle(node: BenchDaemon, seconds: float) -> None:
    node.client.delete("bystander", force=True)
    time.sleep(1)
    before = cpu_seconds(node.processes())
    time.sleep(seconds)
    report.figure(
        "idle, with the copy stopped", 100 * (cpu_seconds(node.processes()) - before) / seconds, "% of a core", most=1
    )


def _disk(node: BenchDaemon) -> int:
    total = 0
    for path in node.state.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def _disk_at_rest(node: BenchDaemon) -> int:
    """Returns the store's size after a shutdown, since the write-ahead log would swamp a short list's figure."""
    node.terminate()
    size = _disk(node)
    node.start()
    return size
