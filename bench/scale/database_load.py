"""Measures loading a task's rows into PostgreSQL: into a new table, over that table's rows, and with `--upsert`."""

import contextlib
import gzip
from pathlib import Path

import psutil
import psycopg

from bench import report
from bench.node import running
from bench.pages import BenchPage
from bench.scale.long_lists import MB, TIMEOUT, start_monitor
from bench.servers.nginx import nginx
from bench.speed.contestants import FULL_SPEED
from bench.urls import page_url, write_list
from tests.support.postgres import Postgres

PAGE = b"<title>Assam tea, loose, 250 g</title><h1>Assam</h1><b>11.25</b><i>black</i><i>loose</i>"
FIELDS = ("--field", "name=css:h1", "--field", "price=css:b >> number", "--field", "tags[]=css:i")
LOADS = {"into a new table": (), "over the old rows": (), "with --upsert": ("--upsert", "url")}
SECONDS_FOR_A_MILLION = 60


def database_load(folder: Path, size: int) -> None:
    """Reports how long it takes to load a task's rows into PostgreSQL in each of the three ways.

    Each row is a page of its own and has all the default columns, which is the slowest kind of row to export.
    """
    report.heading(f"{size:,} rows into PostgreSQL")
    with (
        nginx([BenchPage(gzip.compress(PAGE), "", {})]) as site,
        running(engines=2) as [node],
        contextlib.closing(Postgres().start()) as server,
    ):
        urls = (page_url(site.origins[n % len(site.origins)], n, 1) for n in range(size))
        monitor, database = start_monitor(node, site), server.new_database()
        task = int(monitor.scraperctl("add", write_list(folder / "rows.txt", urls), *FULL_SPEED, *FIELDS)[1])
        node.client.wait(task, TIMEOUT)
        for label, flags in LOADS.items():
            monitor.client_bytes, cpu_before = 0, _cpu_seconds()
            seconds, _ = monitor.scraperctl("results", task, "-o", database, *flags)
            cpu = _cpu_seconds() - cpu_before
            with psycopg.connect(database) as connection:
                found = connection.execute("SELECT count(*), count(DISTINCT url), sum(price) FROM results").fetchone()
            if found != (size, size, size * 11.25):
                raise report.WrongOutput(f"loading {label} gave these rows, URLs and sum of prices: {found}")
            report.figure(label, seconds, "s", most=SECONDS_FOR_A_MILLION * size / 1_000_000)
            report.figure("  CPU time of client, daemon and server", cpu, "s")
            report.figure("  the client's peak memory", monitor.client_bytes / MB, "MB", most=150)


def _cpu_seconds() -> float:
    """Returns the CPU time of all that the benchmark has started, whether it still runs or has ended."""
    own = psutil.Process()
    total = own.cpu_times().children_user + own.cpu_times().children_system
    for process in own.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
