"""The benchmarks of rendering. Each function's docstring is printed as its heading."""

import contextlib
import json
import re
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from bench import report
from bench.node import running
from bench.servers.nginx import nginx
from bench.servers.react_shop import heading_of, react_shop, shelves
from bench.speed.contestants import FULL_SPEED, PEERS, scraperd
from bench.speed.timing import SpeedSetup, compare, working_rates
from bench.urls import write_list
from scraperd.browser.launcher import find_program
from scraperd.model.config import Browser
from tests.support.daemon import ENV

PAGES_PER_SECOND = 25  # a run has this many pages for each second of --seconds
MEMORY_PAGES_PER_SECOND = 500
RENDER = [*FULL_SPEED, "--render", "--field=head=css:h1"]


class Cost(NamedTuple):
    """The CPU time and the elapsed time of one run."""

    cpu_seconds: float
    seconds: float


def render(setup: SpeedSetup) -> None:
    """A React page with one request to an API, in four tabs of the same browser, on both cores"""
    count, output = round(PAGES_PER_SECOND * setup.seconds), setup.folder / "output.jsonl"
    ours, theirs = [], []
    with react_shop() as origins:
        listed = write_list(setup.folder / "list.txt", urls := shelves(origins, count))
        spider = [
            str(word) for word in (setup.peers, PEERS / "playwright_spider.py", find_program(Browser()), listed, output)
        ]
        for _ in range(setup.rounds):
            with running(engines=1) as [node]:
                ours.append(_cost_of(node.scraperctl("run", listed, "-o", output, *RENDER)))
            _check(output.read_text(), urls)
            theirs.append(_cost_of(spider))
            _check(output.read_text(), urls)
    for name, costs in (("scraperd", ours), ("scrapy-playwright", theirs)):
        report.line(name, report.spread([1000 * cost.cpu_seconds / count for cost in costs], "ms of CPU a page"))
        report.line("", report.spread([count / cost.seconds for cost in costs], "pages/s"))
    report.ratio("pages for each CPU second", *([c.cpu_seconds for c in costs] for costs in (theirs, ours)), least=2.5)


def unrendered(setup: SpeedSetup) -> None:
    """Titles with --render-if-needed, from pages that don't need it, on one core"""
    setup = setup._replace(pages=[page for page in setup.pages if page.title])
    with nginx(setup.pages) as site:
        plain, ready = compare(setup, site, scraperd("plain"), scraperd("--render-if-needed", "--render-if-needed"))
    report.ratio("against a plain run", working_rates(ready), working_rates(plain), least=0.9)


def browser_memory(setup: SpeedSetup) -> None:
    """The memory of a daemon and its browser, over 500 rendered pages for each of --seconds"""
    _measure_memory(setup, RENDER)


def actions_memory(setup: SpeedSetup) -> None:
    """The same, with two actions and a screenshot in each page"""
    _measure_memory(setup, [*RENDER, "--do=click h1", "--do=press Tab", "--screenshot"])


def _measure_memory(setup: SpeedSetup, flags: list[str]) -> None:
    samples: list[tuple[int, float]] = []
    count = round(MEMORY_PAGES_PER_SECOND * setup.seconds)
    with react_shop() as origins, running(engines=1, config="[browser]\ntabs = 8") as [node]:
        listed = write_list(setup.folder / "list.txt", urls := shelves(origins, count))
        task = int(node.ctl("add", listed, *flags).stdout)
        while (view := node.client.show(task))["pending"]:
            samples.append((view["done"], sum(_allocated_memory(process) for process in _descendants()) / 1e6))
            time.sleep(0.5)
        _check("\n".join(map(json.dumps, node.client.results(task))), urls)
    # Tabs are replaced as they go, so each figure is a mean. Of 3,000 pages it spans 400, the life of all tabs.
    span = 2 * count // 15
    ends = (count // 6, count)
    early, late = (statistics.mean(mb for done, mb in samples if end - span < done <= end) for end in ends)
    report.figure(f"around page {count // 10:,}", early, "MB")
    report.figure("at the end", late, "MB")
    report.figure("the most", max(mb for _, mb in samples), "MB")
    report.figure(f"the end against page {count // 10:,}", late / early, "times", most=1.2)


def _descendants() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def _allocated_memory(process: psutil.Process) -> int:
    """Returns the bytes that the process has allocated, with shared pages divided among the processes that share them.

    Program files are left out. A process's share of them rises whenever another Chromium on the machine ends.
    """
    with contextlib.suppress(OSError):
        sizes = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
        return 1024 * sum(map(int, re.findall(r"^Pss_(?:Anon|Shmem): +(\d+) kB", sizes, re.MULTILINE)))
    return 0


def _cost_of(command: list[str]) -> Cost:
    """Runs the command, and measures every process but this one, which is the server.

    Processes come and go, so their CPU time is read ten times a second.
    """
    spent: dict[psutil.Process, float] = {}
    start = time.monotonic()
    with subprocess.Popen(command, env=ENV) as running_command:
        while running_command.poll() is None:
            for process in _descendants():
                with contextlib.suppress(psutil.Error):
                    spent[process] = sum(process.cpu_times()[:2])
            time.sleep(0.1)
    return Cost(sum(spent.values()), time.monotonic() - start)


def _check(lines: str, urls: list[str]) -> None:
    found = [
        (result["url"], (result.get("fields") or {}).get("head")) for result in map(json.loads, lines.splitlines())
    ]
    if wrong := set(found) ^ {(url, heading_of(url)) for url in urls}:
        raise report.WrongOutput(f"{len(wrong)} results are wrong or missing, such as {wrong.pop()}")


RENDERING_BENCHMARKS = [render, unrendered, browser_memory, actions_memory]
