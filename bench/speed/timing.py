"""Times contestants, all in one way, and checks what they wrote.

The clock runs from the launch of a contestant's first process, which for scraperd is its daemon, until the command has
written its output and exited. So start-up counts for all. Only where two set-ups of scraperd are compared with each
other does the ratio leave it out.
"""

import functools
import json
import math
import statistics
import subprocess
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from bench import report
from bench.machine import on_cores
from bench.pages import BenchPage, collapsed
from bench.servers.site import BenchSite, LoggedRequest
from bench.speed.contestants import Contestant, Extraction
from bench.urls import page_of, round_robin_urls, write_list
from tests.support.daemon import ENV


class SpeedSetup(NamedTuple):
    """The pages and settings that all the speed benchmarks share."""

    pages: list[BenchPage]
    folder: Path
    peers: Path  # the Python interpreter in which the other crawlers are installed
    rounds: int
    seconds: float  # of one run


class TimedRun(NamedTuple):
    """The measurements from one timed run of one contestant."""

    urls: int
    seconds: float
    start_up: float  # the part of `seconds` before the first request
    requests: list[LoggedRequest]
    differing: int  # results whose values are not a browser's

    @property
    def rate(self) -> float:
        return self.urls / self.seconds

    @property
    def working_rate(self) -> float:
        """The rate from the first request on."""
        return self.urls / (self.seconds - self.start_up)

    @property
    def settled_rate(self) -> float:
        """The rate between 40 % and 90 % of the list, which leaves out the ramp-up and the tail."""
        starts = [request.start for request in self.requests if request.is_page]
        first, last = int(0.4 * len(starts)), int(0.9 * len(starts))
        return (last - first) / (starts[last] - starts[first])


def compare(
    setup: SpeedSetup, site: BenchSite, *contestants: Contestant, work: Extraction = "titles"
) -> list[list[TimedRun]]:
    """Times the contestants in turn for each round, prints their rates, and returns each one's runs."""
    runs: list[list[TimedRun]] = [[] for _ in contestants]
    for _ in range(setup.rounds):
        for contestant, own in zip(contestants, runs, strict=True):
            own.append(_long_run(setup, site, contestant, own[-1].rate if own else 500 / setup.seconds, work))
    for contestant, own in zip(contestants, runs, strict=True):
        last, start_up = own[-1], statistics.median(run.start_up for run in own)
        notes = f"   {last.urls:,} URLs in {last.seconds:.1f} s, of which {start_up:.1f} s is start-up"
        differing = f"; {last.differing} differ from a browser's" if last.differing else ""
        report.line(contestant.name, report.spread(rates(own), "pages/s") + notes + differing)
    return runs


def rates(runs: list[TimedRun]) -> list[float]:
    return [run.rate for run in runs]


def working_rates(runs: list[TimedRun]) -> list[float]:
    return [run.working_rate for run in runs]


def _long_run(setup: SpeedSetup, site: BenchSite, contestant: Contestant, rate: float, work: Extraction) -> TimedRun:
    """Times a run of about `setup.seconds`. If a run turns out too short, it is repeated with a longer list."""
    while True:
        passes = math.ceil(rate * setup.seconds / len(setup.pages))  # whole ones, so all get the same mix of pages
        urls = round_robin_urls(site.origins, passes * len(setup.pages), len(setup.pages))
        run = timed(setup, site, contestant, urls, work=work)
        if run.seconds >= 0.75 * setup.seconds:
            return run
        rate = run.working_rate


def timed(
    setup: SpeedSetup,
    site: BenchSite,
    contestant: Contestant,
    urls: list[str],
    *,
    work: Extraction = "titles",
    hanging: Collection[str] = (),
) -> TimedRun:
    """Runs a contestant once on these URLs. Raises WrongOutput unless it fetched them all and got the right values."""
    listed, output = write_list(setup.folder / "list.txt", urls), setup.folder / "output.jsonl"
    output.unlink(missing_ok=True)
    launched = time.time()
    with on_cores(contestant.cores), contestant.prepare(listed, output) as command:
        done = subprocess.run(command, env=ENV, capture_output=True, text=True)
        ended = time.time()
    requests = site.log.take()
    if done.returncode or not output.exists():
        raise report.WrongOutput(f"{contestant.name} exited with {done.returncode}: {done.stderr[-2000:]}")
    results = [json.loads(line) for line in output.read_bytes().splitlines()]
    if sorted(result["url"] for result in results) != sorted(urls):
        raise report.WrongOutput(f"{contestant.name} did not give one result for each of {len(urls)} URLs")
    if (asked := sum(request.is_page for request in requests)) < len(urls):
        raise report.WrongOutput(f"{contestant.name} asked for only {asked} of {len(urls)} pages")
    wrong = [result for result in results if not _is_right(result, setup.pages, work, hanging)]
    if len(wrong) > contestant.may_differ * len(urls):
        raise report.WrongOutput(f"{contestant.name} got {len(wrong)} of {len(urls)} wrong, such as {wrong[0]}")
    return TimedRun(len(urls), ended - launched, requests[0].start - launched, requests, len(wrong))


def _is_right(result: dict[str, Any], pages: list[BenchPage], work: Extraction, hanging: Collection[str]) -> bool:
    if urlsplit(result["url"]).hostname in hanging:
        return result["error"] in ("timeout", "host_down")
    page = pages[page_of(result["url"])]
    found = {name: collapsed(value) for name, value in (result.get("fields") or {}).items()}
    if collapsed(result["title"]) != page.title:
        return False
    if work == "main":
        return _is_from(page.letters, found.get("main") or "")
    return found == (page.fields if work == "fields" else {})


@functools.cache
def _is_from(letters: str, text: str) -> bool:
    """Returns whether most of the text's words are on the page. Extractors differ too much to ask for more."""
    words = text.split()
    return sum(word in letters for word in words) > 0.8 * len(words)
