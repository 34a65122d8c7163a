"""Measures a job with three levels against a plain list of the same product pages."""

import csv
import gzip
import time
from pathlib import Path

from bench import report
from bench.machine import cpu_seconds
from bench.node import BenchDaemon, running
from bench.pages import BenchPage
from bench.scale.long_lists import MB, TIMEOUT, start_monitor
from bench.scale.monitor import Monitor
from bench.servers.catalog import JOB_LEVELS, Catalog, serving
from bench.servers.site import BenchSite
from bench.urls import write_list

_PAGES, _PER_PAGE = 20, 50  # of each category
_PACE = f"threads = 100\nper_host = 100\ndelay = 0\nmax_wait = {TIMEOUT}\noutput = 'rows.csv'\n"


def job_with_levels(pages: list[BenchPage], site: BenchSite, folder: Path, products: int) -> None:
    """Runs both on a daemon of their own. 100,000 products make 100 categories and 2,000 listing pages."""
    product_pages = [gzip.decompress(page.gzipped) for page in pages]
    catalog = Catalog(max(products // (_PAGES * _PER_PAGE), 1), _PAGES, _PER_PAGE, product_pages)
    report.heading(f"A job with three levels and {catalog.products:,} products, on one host")
    with serving(catalog) as origin:
        write_list(folder / "products.txt", (f"{origin}/p/{sku}" for sku in range(catalog.products)))
        plain = _PACE + 'list = "products.txt"\nfields = { stock = "css:.stock >> number" }'
        list_rate, list_cpu, _ = _measure(site, folder, "the plain list", plain)
        job_rate, job_cpu, memory = _measure(site, folder, "the job", f'{_PACE}urls = ["{origin}/"]\n{JOB_LEVELS}')
    with (folder / "rows.csv").open() as file:
        rows = [{name: row[name] for name in catalog.row(0)} for row in csv.DictReader(file)]
    if sorted(rows, key=lambda row: int(row["sku"])) != [*map(catalog.row, range(catalog.products))]:
        raise report.WrongOutput(f"the job's {len(rows):,} rows are not the shop's products")
    report.figure("the job's pages/s against the list's", job_rate / list_rate, "times", least=0.9)
    report.figure("the same, by the daemon's CPU time", list_cpu / job_cpu, "times")
    report.figure("memory of the daemon and the client", memory / MB, "MB", most=300)


def _measure(site: BenchSite, folder: Path, what: str, job: str) -> tuple[float, float, int]:
    """Runs a job to its written output. Returns its pages per second, CPU seconds per page, and peak memory."""
    (file := folder / "shop.toml").write_text(job)
    with running(engines=2) as [node]:
        monitor = start_monitor(node, site)
        seconds, cpu = _timed_run(node, monitor, file)
        pages = node.client.show("shop")["total"]
    report.figure(what, pages / seconds, f"pages/s, at {1e6 * cpu / pages:.0f} µs of CPU time each")
    return pages / seconds, cpu / pages, monitor.daemon_bytes + monitor.client_bytes


def _timed_run(node: BenchDaemon, monitor: Monitor, file: Path) -> tuple[float, float]:
    cpu_before, start = cpu_seconds(node.processes()), time.perf_counter()
    with monitor.during("run"):
        monitor.scraperctl("run", file)
    return time.perf_counter() - start, cpu_seconds(node.processes()) - cpu_before
