"""Runs long lists, many slots, long queues, changes, levels, a database load, verdicts and a long history.

It exits 1 for a wrong result. A missed target is only printed.
"""

import argparse
import contextlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import report
from bench.arguments import count, counts, some_of
from bench.machine import benchmark_folder
from bench.pages import load_pages
from bench.scale.changes import two_nights
from bench.scale.database_load import database_load
from bench.scale.history import long_history
from bench.scale.levels import job_with_levels
from bench.scale.long_lists import ListSetup, long_list, short_list
from bench.scale.many_tasks import Environment, long_queue, many_slots
from bench.scale.verdicts import cost_of_judging, false_alarms
from bench.servers.nginx import nginx
from bench.servers.resolver import resolver
from bench.servers.site import BenchSite
from tests.support.postgres import Postgres

PARTS = ("lists", "slots", "queue", "changes", "levels", "load", "alarms", "judging", "history")
SHAPES: dict[str, tuple[str, Callable[[BenchSite, int], str]]] = {
    "shared": ("on 200 hosts", lambda site, n: site.origins[n % len(site.origins)]),
    "own": ("each on a host of its own", lambda site, n: f"http://www.site{n}.test:{site.port}"),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench-scale", description=__doc__)
    parser.add_argument("--only", type=some_of(PARTS), default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--slots", type=counts, default=counts("20,100,1000"), help="the first is the base")
    parser.add_argument("--queued", type=counts, default=counts("1k,10k,100k"), help="likewise")
    parser.add_argument(
        "--store", choices=("sqlite", "postgres"), default="sqlite", help="for slots, queue and history"
    )
    parser.add_argument("--sizes", type=counts, default=counts("1M,10M"))
    parser.add_argument("--shapes", type=some_of(SHAPES), default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--seconds", type=count, default=60, help="of work on each long list")
    parser.add_argument("--short", type=count, default=30_000, help="the size of the list that is worked to its end")
    parser.add_argument("--names", type=count, default=1000, help="of jobs with a year of runs each")
    parser.add_argument("--products", type=count, default=100_000, help="of the job with levels")
    parser.add_argument("--pages", type=Path, help="as for make bench")
    args = parser.parse_args()
    with (
        benchmark_folder() as folder,
        resolver() as address,
        nginx(pages := load_pages(args.pages)) as site,
        contextlib.closing(Postgres().start()) if args.store == "postgres" else contextlib.nullcontext() as server,
    ):
        environment = Environment(pages, site, address, server.new_database if server else lambda: None)
        try:
            for words, origin_of in map(SHAPES.__getitem__, args.shapes if "lists" in args.only else ()):
                setup = ListSetup(pages, folder, site, address, partial(origin_of, site), args.seconds)
                _run_shape(setup, words, args.short, args.sizes)
            if "slots" in args.only:
                many_slots(environment, args.slots)
            if "queue" in args.only:
                long_queue(environment, args.queued)
            if "changes" in args.only:
                two_nights(pages, folder, args.sizes[0])
            if "levels" in args.only:
                job_with_levels(pages, site, folder, args.products)
            if "load" in args.only:
                database_load(folder, args.sizes[0])
            if "alarms" in args.only:
                false_alarms()
            if "judging" in args.only:
                cost_of_judging(folder, args.sizes[0])
            if "history" in args.only:
                long_history(args.names, environment.new_store())
        except report.WrongOutput as error:
            report.line("FAILED", str(error))
            return 1
    return 0


def _run_shape(setup: ListSetup, words: str, short: int, sizes: list[int]) -> None:
    report.heading(f"{short:,} URLs {words}, to the end")
    short_list(setup, short)
    memory = []
    for size in sizes:
        report.heading(f"{size:,} URLs {words}")
        memory.append(long_list(setup, size, short))
        if size != sizes[0]:
            report.figure(f"memory against that at {sizes[0]:,}", memory[-1] / memory[0], "times", most=1.25)


sys.exit(main())
