"""One list's life in a daemon with two engines: added, worked on, killed, exported, copied and deleted."""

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
from bench.node import Node, running
from bench.pages import Page, collapsed
from bench.scale.watch import Watch, percentile_99
from bench.servers.site import Site
from bench.speed.contestants import FULL_SPEED
from bench.urls import page_of, page_url, write_list
from tests.support.daemon import eventually

PATIENCE = 3600  # seconds for any one step
MB = 10**6
TURNS, TURN_SECONDS = 5, 5


class Setup(NamedTuple):
    pages: list[Page]
    folder: Path
    site: Site
    resolver: str
    origin_of: Callable[[int], str]  # of a list's nth URL
    seconds: float  # of work on each list


def short_list(setup: Setup, size: int) -> None:
    """Works through a whole list."""
    with _daemon(setup) as (node, watch):
        empty = _disk_at_rest(node)
        task = int(watch.scraperctl("add", _list(setup, size), *FULL_SPEED)[1])
        with watch.during("worked on"):
            rate = _rate(node, task, setup.seconds)
            eventually(lambda: node.status_of(task) == "completed", PATIENCE)
        report.figure("work", rate, "pages/s")
        _export(setup, node, watch, task)
        report.figure("disk for each finished URL", (_disk_at_rest(node) - empty) / size, "bytes", most=400)


def long_list(setup: Setup, size: int, short: int) -> float:
    """Gives the most memory that the daemon had, in MB."""
    with _daemon(setup) as (node, watch):
        listed = _list(setup, size)
        with watch.during("added"):
            seconds, task = watch.scraperctl("add", listed, "--stopped", *FULL_SPEED)
        listed.unlink()
        report.figure("add", size / seconds, "URLs/s", least=30_000)
        report.figure("disk for each pending URL", _disk(node) / size, "bytes")
        _work(setup, node, watch, int(task), short)
        _export(setup, node, watch, int(task))
        _copy_and_delete(node, watch, int(task), size)
        for step, commands in watch.answers.items():
            slowest = max(commands, key=lambda command: percentile_99(commands[command]))
            unit = f"ms for {slowest}, the slowest, in {len(commands[slowest])} calls"
            report.figure(
                f"99th percentile while it is {step}", 1000 * percentile_99(commands[slowest]), unit, most=100
            )
        for step, syncs in watch.syncs.items():
            report.figure(f"the same for a bare sync of 4 kB, while it is {step}", 1000 * percentile_99(syncs), "ms")
        report.figure("memory of the supervisor and two engines", watch.daemon_bytes / MB, "MB", most=300)
        report.figure("memory of the client", watch.client_bytes / MB, "MB", most=80)
        _idle(node, setup.seconds / 3)
    return watch.daemon_bytes / MB


@contextlib.contextmanager
def _daemon(setup: Setup) -> Iterator[tuple[Node, Watch]]:
    with running(engines=2, config=f'[network]\nresolvers = ["{setup.resolver}"]') as [node]:
        yield node, watching(node, setup.site)


def watching(node: Node, site: Site) -> Watch:
    own_host = f"http://localhost:{site.port}"
    bystander = node.add([page_url(own_host, n, 1) for n in range(9)], now=True, delay="1d", name="bystander")
    node.client.pause(bystander)  # which returns once the engines have started, and respond
    node.client.resume(bystander)
    return Watch(node, bystander)


def _list(setup: Setup, size: int, first: int = 0) -> Path:
    urls = (page_url(setup.origin_of(n), n, len(setup.pages)) for n in range(first, first + size))
    return write_list(setup.folder / "list.txt", urls)


def _rate(node: Node, task: int, seconds: float) -> float:
    """From when work is under way, for that long or until nine tenths are done."""
    before = node.client.show(task)["pending"]
    eventually(lambda: node.client.show(task)["pending"] < before, PATIENCE)
    start, first = time.perf_counter(), node.client.show(task)
    while True:
        time.sleep(0.25)
        view, elapsed = node.client.show(task), time.perf_counter() - start
        if elapsed >= seconds or view["pending"] < 0.1 * view["total"]:
            return float(view["done"] - first["done"]) / elapsed


def _work(setup: Setup, node: Node, watch: Watch, task: int, short: int) -> None:
    node.client.resume(task)
    with watch.during("worked on"):
        rate = _rate(node, task, setup.seconds)
        if node.client.show(task)["pending"] < 5 * rate:
            raise report.WrongOutput("the list is nearly done already; choose a larger size or fewer seconds")
        for _ in range(10):
            watch.time_answer("worked on", "show", partial(node.client.show, task))
            watch.time_answer("worked on", "pause", partial(node.client.pause, task))
            node.client.resume(task)
            time.sleep(0.2)
    report.figure("work", rate, "pages/s")
    report.figure("against the short list", 100 * _in_turns(setup, node, task, short), "%", least=80)

    node.kill()
    setup.site.log.take()
    started = time.time()
    node.start()
    first = eventually(partial(setup.site.log.take, settle=False), PATIENCE)[0]
    report.figure("start to first request, after a kill", first.start - started, "s", most=3)
    node.client.stop(task)


def _in_turns(setup: Setup, node: Node, task: int, short: int) -> float:
    """The median ratio of its rate to a short list's in another daemon. They take turns, since speeds drift."""
    ratios = []
    node.client.pause(task)
    with _daemon(setup) as (other, watch):
        for turn in range(TURNS):
            listed = _list(setup, short, turn * short)  # else it alone would find its hosts' names in the cache
            brief = int(watch.scraperctl("add", listed, *FULL_SPEED)[1])
            short_rate = _rate(other, brief, TURN_SECONDS)
            other.client.delete(brief, force=True)
            node.client.resume(task)
            ratios.append(_rate(node, task, TURN_SECONDS) / short_rate)
            node.client.pause(task)
    node.client.resume(task)
    return statistics.median(ratios)


def _export(setup: Setup, node: Node, watch: Watch, task: int) -> None:
    output = setup.folder / "results.jsonl"
    with watch.during("exported"):
        seconds, _ = watch.scraperctl("results", task, "-o", output)
    right = 0
    with output.open() as lines:
        for result in map(json.loads, lines):
            if collapsed(result["title"]) != setup.pages[page_of(result["url"])].title:
                raise report.WrongOutput(f"a wrong result: {result}")
            right += 1
    if right != (done := node.client.show(task)["done"]):
        raise report.WrongOutput(f"{right} results were exported, of {done}")
    report.figure(f"results to a file, {right:,} of them", right / seconds, "URLs/s", least=30_000)


def _copy_and_delete(node: Node, watch: Watch, task: int, size: int) -> None:
    original = _disk(node)
    with watch.during("copied"):
        seconds, copy = watch.scraperctl("copy", task, "--stopped")
    if (copied := node.client.show(int(copy))["total"]) != size:
        raise report.WrongOutput(f"the copy has {copied} of {size} URLs")
    report.figure("copy", size / seconds, "URLs/s")
    full = _disk(node)
    with watch.during("deleted"):
        start = time.perf_counter()
        watch.scraperctl("delete", task)
        seconds = _last_change(node) - start
    report.figure("delete, until the disk is at rest", size / seconds, "URLs/s")
    report.figure(f"given back, of its {original / MB:,.0f} MB", 100 * (full - _disk(node)) / original, "%", least=90)


def _last_change(node: Node) -> float:
    """Waits out a deletion that goes on after its command: until the daemon is quiet and its files keep their size."""
    while True:
        moment, disk, cpu = time.perf_counter(), _disk(node), cpu_seconds(node.processes()[:1])
        time.sleep(2)
        if _disk(node) >= disk and cpu_seconds(node.processes()[:1]) - cpu < 0.3:
            return moment


def _idle(node: Node, seconds: float) -> None:
    node.client.delete("bystander", force=True)
    time.sleep(1)
    before = cpu_seconds(node.processes())
    time.sleep(seconds)
    report.figure(
        "idle, with the copy stopped", 100 * (cpu_seconds(node.processes()) - before) / seconds, "% of a core", most=1
    )


def _disk(node: Node) -> int:
    total = 0
    for path in node.state.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def _disk_at_rest(node: Node) -> int:
    """After a shutdown, since the write-ahead log's few megabytes would swamp a short list's figure."""
    node.terminate()
    size = _disk(node)
    node.start()
    return size
