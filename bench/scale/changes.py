"""Measures `--since` by running one list twice, as on two nights. In between, one URL in a hundred changes."""

import gzip
import json
import time
from collections import Counter
from pathlib import Path

from bench import report
from bench.node import BenchDaemon, running
from bench.pages import BenchPage
from bench.scale.long_lists import MB, TIMEOUT, start_monitor
from bench.scale.monitor import Monitor
from bench.servers.nginx import nginx, put_page
from bench.speed.contestants import FULL_SPEED
from bench.urls import page_url, write_list

PAGES = 100


def two_nights(pages: list[BenchPage], folder: Path, size: int) -> None:
    report.heading(f"{size:,} URLs on 200 hosts, on two nights")
    served = [pages[n % len(pages)] for n in range(PAGES)]
    with nginx(served) as site, running(engines=2) as [node]:
        urls = (page_url(site.origins[n // PAGES % len(site.origins)], n, PAGES) for n in range(size))
        listed, monitor = write_list(folder / "nightly.txt", urls), start_monitor(node, site)
        first = _night(node, monitor, listed, folder, "first", {"new": size})
        assert site.folder is not None
        put_page(site.folder, 0, gzip.compress(b"<title>Another title</title>"), days_old=1)
        time.sleep(2)  # until nginx has looked at the file again
        second = _night(node, monitor, listed, folder, "second", {"changed": len(range(0, size, PAGES))})
        report.figure("the second night against the first", second / first, "times", least=1)
        report.figure("memory of the supervisor and two engines", monitor.daemon_bytes / MB, "MB", most=300)


def _night(
    node: BenchDaemon, monitor: Monitor, listed: Path, folder: Path, which: str, expected: dict[str, int]
) -> float:
    """Runs the list once, and returns its pages per second. The time includes copying the baseline and comparing."""
    with monitor.during(which):
        task = int(monitor.scraperctl("add", listed, *FULL_SPEED, "--name", "nightly", "--since", "nightly")[1])
        start = time.perf_counter()
        view = node.client.wait(task, TIMEOUT)
        rate = view["total"] / (time.perf_counter() - start)
        seconds, _ = monitor.scraperctl("changes", task, "-o", output := folder / "changes.jsonl")
    with output.open() as lines:
        found = Counter(json.loads(line)["change"] for line in lines)
    if found != expected or view["failed"]:
        raise report.WrongOutput(f"the {which} night gave {dict(found)} and {view['errors']}, not {expected}")
    report.figure(f"the {which} night", rate, "pages/s")
    if found.total() >= 100_000:  # else starting the command is most of the time
        report.figure(f"changes to a file, {found.total():,} of them", found.total() / seconds, "rows/s", least=30_000)
    return float(rate)
