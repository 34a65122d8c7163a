"""Measures the verdict: how often it is wrong about a shop, and what judging a long run costs."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from bench import report
from bench.nights import ALL_BREAKAGES, NightlyJob
from bench.node import running
from bench.scale.long_lists import MB, TIMEOUT
from scraperd.model.counts import RowCounts
from scraperd.model.entry import Entry, to_stored_json
from scraperd.model.options import Options, apply_options, check_options
from scraperd.model.result import Result
from scraperd.model.task import Task
from scraperd.model.verdict import judge
from scraperd.protocol.engine_messages import PendingKey, Record
from scraperd.store import counting
from scraperd.store.base import Store, Tx
from scraperd.store.records import BackgroundWork
from tests.support.site import Site, reply
from tests.support.stores import opened
from tests.support.trade import OPTIONS

ORDINARY_NIGHTS = 100
ROWS_PER_PAGE = 50
PAGES_PER_COMMIT = 40
SAMPLE_ROWS = 50_000  # a real run of this size gives the CPU time of a row
_ITEMS = {"each": OPTIONS["each"], "fields": OPTIONS["fields"], "optional": OPTIONS["optional"]}


def false_alarms() -> None:
    """Runs a job through ordinary nights, and then through each breakage with an ordinary night after it."""
    report.heading(f"{ORDINARY_NIGHTS} nights of ordinary trade, and {len(ALL_BREAKAGES)} broken ones")
    with running(engines=1) as [node], contextlib.closing(NightlyJob(node, seed=1)) as job:
        for _ in range(ORDINARY_NIGHTS - len(ALL_BREAKAGES)):
            job.run_night()
        for breakage in ALL_BREAKAGES:
            report.line(breakage, ", ".join(job.run_night(breakage)))
            job.run_night(is_flawless=True)
    for label, count in job.mistakes.items():
        report.figure(label, count, "", most=0)
    if any(job.mistakes.values()):
        raise report.WrongOutput("a verdict or a change was wrong")


def cost_of_judging(folder: Path, rows: int) -> None:
    """Counts and judges rows in this process, and compares that with the daemon's CPU time for fetching as many."""
    report.heading(f"Judging {rows:,} rows, {ROWS_PER_PAGE} on a page")
    per_row = _daemon_seconds_per_row()
    report.figure("the daemon's CPU time for a row", per_row * 1e6, "µs")
    with opened(None, folder) as store:
        for number, rules in enumerate([[], ["price between 1 and 500"], ["unique sku"]], 1):
            seconds, label = _seconds_to_judge(store, number, rows, rules), rules[0] if rules else "the default checks"
            report.figure(label, seconds, "s of CPU time")
            report.figure("  against the daemon's", 100 * seconds / rows / per_row, "%", most=3)
    report.figure("memory of this process", psutil.Process().memory_info().rss / MB, "MB", most=300)


def _items(page: int) -> list[dict[str, Any]]:
    numbers = range(page * ROWS_PER_PAGE, (page + 1) * ROWS_PER_PAGE)
    # The multiplier scatters the SKUs, as a real shop's are.
    return [
        {"sku": f"{n * 2654435761 % 2**32:x}", "name": f"Tea {n}", "price": n % 400 + 1.5, "was": None} for n in numbers
    ]


def _daemon_seconds_per_row() -> float:
    def listing(request: Any) -> bytes:
        card = "<li class=card><i class=sku>{sku}</i><b class=name>{name}</b><span class=price>€{price}</span></li>"
        return bytes(reply("".join(card.format(**item) for item in _items(int(request.target[1:])))))

    with running(engines=1) as [node], contextlib.closing(Site()) as site:
        site.route("*", listing)
        seconds = []
        for pages in (10, SAMPLE_ROWS // ROWS_PER_PAGE):  # the first task pays for the imports
            urls = [site.url(f"/{page}") for page in range(pages)]
            task = node.client.wait(node.add(urls, per_host=8, **_ITEMS), TIMEOUT)
            seconds.append(sum(sum(process.cpu_times()[:2]) for process in node.processes()))
        if task["rows"] != SAMPLE_ROWS:
            raise report.WrongOutput(f"the run has {task['rows']} rows, not {SAMPLE_ROWS}")
        return float(seconds[1] - seconds[0]) / SAMPLE_ROWS


def _commits(rows: int) -> Iterator[list[Record]]:
    """Yields the records of a run, as the engines would send them."""
    pages = rows // ROWS_PER_PAGE
    for start in range(0, pages, PAGES_PER_COMMIT):
        yield [
            Record(PendingKey(1, 0, page), to_stored_json(Result(0, 0, 1, 200, items=_items(page))), entry=Entry("x"))
            for page in range(start, min(pages, start + PAGES_PER_COMMIT))
        ]


def _seconds_to_judge(store: Store, task_id: int, rows: int, rules: list[str]) -> float:
    options = apply_options(Options(), check_options(_ITEMS | {"expect": rules}))
    task, seconds = Task(id=task_id, name="long", options=options, counts=RowCounts()), 0.0

    def count(tx: Tx, records: list[Record]) -> float:
        start = time.thread_time()
        counting.count_new_results(tx, task, records)
        return time.thread_time() - start

    def find_duplicates(tx: Tx) -> float:
        start, work = time.thread_time(), BackgroundWork("recount", task_id, phase=counting.FINDING_DUPLICATES)
        while counting.recount_step(tx, task, work, 1):
            pass
        return time.thread_time() - start

    for records in _commits(rows):
        seconds += store.write(count, records)
    seconds += store.write(find_duplicates)
    start = time.thread_time()
    if problems := judge(task).problems:
        raise report.WrongOutput(str(problems))
    return seconds + time.thread_time() - start
