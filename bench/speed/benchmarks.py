"""The benchmarks that need no browser. Each function's docstring is printed as its heading."""

import contextlib
import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Iterator

from bench import report
from bench.machine import BOTH_CORES, CONTESTANT_CORE, SERVER_CORE, cpu_seconds, on_cores
from bench.node import running
from bench.pages import collapsed
from bench.servers.nginx import nginx
from bench.servers.site import PolitenessLimit, breaches
from bench.servers.slow import slow_site
from bench.speed.contestants import FIELD_FLAGS, FULL_SPEED, WORK_FLAGS, Contestant, aiohttp, scraperd, scrapy
from bench.speed.sites import broad_site, secure_site
from bench.speed.timing import SpeedSetup, TimedRun, compare, rates, timed, working_rates
from bench.urls import HOSTS, addresses, page_url, round_robin_urls, write_list
from scraperctl.client.connection import default_sockets
from tests.support.daemon import BIN, ENV, eventually
from tests.support.postgres import Postgres


def titles(setup: SpeedSetup) -> None:
    """Titles, on one core"""
    with nginx(setup.pages) as site:
        ours, spider, script = compare(
            setup, site, scraperd("scraperd"), scrapy(setup.peers, "titles"), aiohttp(setup.peers)
        )
    report.ratio("against Scrapy", rates(ours), rates(spider), least=11)
    report.ratio("against aiohttp", rates(ours), rates(script), least=1)


def fields(setup: SpeedSetup) -> None:
    """The heading, the description and every image's source, on one core"""
    with nginx(setup.pages) as site:
        ours, spider = compare(
            setup, site, scraperd("scraperd", *FIELD_FLAGS), scrapy(setup.peers, "fields"), work="fields"
        )
    report.ratio("against Scrapy", rates(ours), rates(spider), least=5.5)


def https(setup: SpeedSetup) -> None:
    """Titles over HTTPS, every URL on a new connection, on one core"""
    with secure_site(setup, keep_alive=False) as (site, trust):
        ours, spider = compare(setup, site, scraperd("scraperd", trust), scrapy(setup.peers, "titles"))
    report.ratio("against Scrapy", rates(ours), rates(spider), least=3.5)


def broad(setup: SpeedSetup) -> None:
    """Titles, every URL on a host of its own, with a look-up, TLS and robots.txt for both sides, on one core"""
    with broad_site(setup) as (site, trust, names):
        ours, spider = compare(
            setup, site, scraperd("scraperd", trust, resolver=names), scrapy(setup.peers, "titles", names)
        )
    if any(len(run.requests) != 2 * run.urls for run in [*ours, *spider]):
        raise report.WrongOutput("a contestant did not ask each host once for its robots.txt")
    report.ratio("against Scrapy", rates(ours), rates(spider), least=3)


def articles(setup: SpeedSetup) -> None:
    """The main text of articles, on one core"""
    with nginx(setup.pages) as site:
        contestants = scraperd("scraperd", *WORK_FLAGS["main"]), scrapy(setup.peers, "main")
        ours, spider = compare(setup._replace(seconds=2 * setup.seconds), site, *contestants, work="main")
    report.ratio("against Scrapy with trafilatura", rates(ours), rates(spider), least=1.5)


def engines(setup: SpeedSetup) -> None:
    """Fields with two engines on both cores, one of which nginx shares"""
    one = scraperd("one engine, one core", *FIELD_FLAGS)
    two = scraperd("two engines, both cores", *FIELD_FLAGS, engines=2, cores=BOTH_CORES)
    with nginx(setup.pages) as site:
        alone, paired = compare(setup, site, one, two, work="fields")
    report.ratio("two against one", working_rates(paired), working_rates(alone), least=1.4)


def skew(setup: SpeedSetup) -> None:
    """A Zipf list over 200 hosts, sorted by host, with every twentieth host hanging"""
    limit, latency, timeout, hanging = PolitenessLimit(permits=2, delay=0.25), 0.005, 2.0, addresses()[19::20]
    longest = limit.permits * math.ceil(2 * setup.seconds / limit.delay)
    counts = [math.ceil(longest / rank) for rank in range(1, HOSTS + 1)]
    # A host's busiest permit serves its share of the URLs, with a delay between each two.
    least = max(
        math.ceil(count / limit.permits) * ((timeout if host in hanging else latency) + limit.delay) - limit.delay
        for host, count in zip(addresses(), counts, strict=True)
    )
    ours = scraperd("scraperd", f"--delay={limit.delay}", f"--timeout={timeout}", "--retries=0")
    with slow_site(setup.pages, latency, hanging=hanging) as site:
        origins = [origin for origin, count in zip(site.origins, counts, strict=True) for _ in range(count)]
        urls = [page_url(origin, n, len(setup.pages)) for n, origin in enumerate(origins)]
        runs = [timed(setup, site, ours, urls, hanging=hanging) for _ in range(setup.rounds)]
    seconds = [run.seconds - run.start_up for run in runs]
    report.line(f"scraperd, {len(urls)} URLs, after start-up", report.spread(seconds, "s"))
    report.ratio(f"against the {least:.1f} s that the limits allow", seconds, [least] * len(runs), most=1.1)
    # Only the client knows when it gave up on a hanging host, so the server's record is exact for the others alone.
    answered = [request for run in runs for request in run.requests if request.host not in hanging]
    report.figure("breaches on the hosts that answer", len(breaches(answered, limit)), "requests", most=0)


def auto(setup: SpeedSetup) -> None:
    """--threads auto against the best fixed number, on one core; a timeout of its own making fails the row"""

    def using(threads: object) -> Contestant:
        return scraperd(f"--threads {threads}", f"--threads={threads}", "--retries=0")

    # 400 is all that 200 hosts with 2 permits allow. Slow hosts answer in waves, which takes longer runs to even out.
    for latency, numbers, longer in ((0.005, (10, 25, 100, 400), 1.5), (0.5, (200, 300, 400), 2.5)):
        print(f" at {latency * 1000:.0f} ms")
        with slow_site(setup.pages, latency) as site:
            heats = compare(setup._replace(rounds=1, seconds=setup.seconds / 2), site, *map(using, numbers))
            _, best = max((runs[0].working_rate, threads) for runs, threads in zip(heats, numbers, strict=True))
            fixed, found = compare(setup._replace(seconds=longer * setup.seconds), site, using(best), using("auto"))
        report.ratio(f"auto against {best}, with its search", working_rates(found), working_rates(fixed))
        report.ratio(f"auto against {best}, from 40 % of the list on", _settled(found), _settled(fixed), least=0.9)


def postgres(setup: SpeedSetup) -> None:
    """Titles on PostgreSQL against SQLite, on one core; the database shares nginx's"""
    with _database() as server, nginx(setup.pages) as site:
        local, shared = compare(setup, site, scraperd("SQLite"), scraperd("PostgreSQL", database=server))
    report.ratio("PostgreSQL against SQLite", working_rates(shared), working_rates(local), least=0.7)


def database(setup: SpeedSetup) -> None:
    """What a result costs PostgreSQL, with one node at full speed on titles"""

    def counters() -> list[float]:
        metrics = dict(line.rsplit(" ", 1) for line in node.client.metrics().splitlines())
        names = 'results_total{outcome="ok"}', "commits_total", "commit_seconds_total"
        return [cpu_seconds(list(server.processes())), *(float(metrics[f"scraperd_{name}"]) for name in names)]

    with _database() as server, nginx(setup.pages) as site, running(engines=1, store=server.new_database()) as [node]:
        urls = round_robin_urls(site.origins, 5000 * (math.ceil(setup.seconds) * setup.rounds + 2), len(setup.pages))
        task = int(node.ctl("add", write_list(setup.folder / "list.txt", urls), *FULL_SPEED).stdout)
        eventually(lambda: node.client.show(task)["done"] > 1000)
        spans = []
        for _ in range(setup.rounds):
            before = counters()
            time.sleep(setup.seconds)
            spans.append([now - then for now, then in zip(counters(), before, strict=True)])
    report.line("the database's CPU", report.spread([1e6 * cpu / done for cpu, done, _, _ in spans], "µs a result"))
    report.line("commits, which take turns", report.spread([1e6 * s / done for _, done, _, s in spans], "µs a result"))
    report.line("in one commit", report.spread([done / commits for _, done, commits, _ in spans], "results"))


def nodes(setup: SpeedSetup) -> None:
    """Three nodes against one, each with 20 threads, on 1,000 hosts that take 200 ms; all on both cores"""
    with _database() as server, slow_site(setup.pages, 0.2, hosts=1000) as site:
        clusters = [
            scraperd(name, "--threads=20", nodes=count, database=server, cores=BOTH_CORES)
            for name, count in (("one node", 1), ("three nodes", 3))
        ]
        one, three = compare(setup._replace(seconds=1.5 * setup.seconds), site, *clusters)
    report.ratio("three against one", working_rates(three), working_rates(one), least=2.7)
    report.ratio("the same, from 40 % to 90 % of the list", _settled(three), _settled(one))


def startup(setup: SpeedSetup) -> None:
    """How long a command takes"""
    with running(engines=1) as [node], on_cores(CONTESTANT_CORE):
        node.add(["http://127.0.0.1:1/"], stopped=True)
        commands = node.scraperctl("list"), [sys.executable, "-c", "import click, msgpack"]
        _warm_up, *pairs = ([*map(_milliseconds, commands)] for _ in range(1 + 7 * setup.rounds))
    ours, floor = zip(*pairs, strict=True)
    report.line("scraperctl list", report.spread(ours, "ms"))
    report.line('python -c "import click, msgpack"', report.spread(floor, "ms"))
    report.ratio("scraperctl against the imports", ours, floor, most=2)


def one_url(setup: SpeedSetup) -> None:
    """`scraperctl run` of one URL with no daemon, from its launch to its exit"""
    if any(map(os.path.lexists, default_sockets())):
        report.line("skipped", "a daemon of this machine would take the task")
        return
    output = setup.folder / "output.jsonl"
    with nginx(setup.pages) as site:
        url = page_url(site.origins[0], 0, len(setup.pages))
        command = [str(BIN / "scraperctl"), "run", url, "-o", str(output)]
        for name, cores in (("on one core", CONTESTANT_CORE), ("on both cores", BOTH_CORES)):
            with on_cores(cores):
                _warm_up, *times = (_milliseconds(command) for _ in range(1 + 3 * setup.rounds))
            if collapsed(json.loads(output.read_bytes())["title"]) != setup.pages[0].title:
                raise report.WrongOutput(f"scraperd got the wrong title: {output.read_text()}")
            report.line(name, report.spread(times, "ms"))


def _milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=ENV)
    return 1000 * (time.perf_counter() - start)


def _settled(runs: list[TimedRun]) -> list[float]:
    return [run.settled_rate for run in runs]


@contextlib.contextmanager
def _database() -> Iterator[Postgres]:
    with contextlib.closing(Postgres()) as server:
        with on_cores(SERVER_CORE):
            server.start()
        yield server


BENCHMARKS = [titles, fields, https, broad, articles, engines, skew, auto, postgres, database, nodes, startup, one_url]
