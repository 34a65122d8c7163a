"""Runs the chosen benchmarks. Exits 1 if a contestant's output was wrong; a missed target is only printed."""

import argparse
import sys
from pathlib import Path

from bench import report
from bench.arguments import count, some_of
from bench.machine import benchmark_folder
from bench.pages import load_pages
from bench.speed.benchmarks import BENCHMARKS
from bench.speed.profile import profile
from bench.speed.rendering import RENDERING_BENCHMARKS
from bench.speed.timing import SpeedSetup
from tests.support.daemon import ENV


def main() -> int:
    rows = {row.__name__: row for row in [*BENCHMARKS, *RENDERING_BENCHMARKS, profile]}
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument(
        "--only",
        type=some_of(rows),
        default=[row.__name__ for row in BENCHMARKS + RENDERING_BENCHMARKS],
        help=", ".join(rows),
    )
    parser.add_argument("--rounds", type=count, default=3)
    parser.add_argument("--seconds", type=count, default=6, help="about how long one run lasts")
    parser.add_argument("--pages", type=Path, help="a folder of *.html or *.html.gz; by default, pages are generated")
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers/bin/python"), help="the peers' Python")
    args = parser.parse_args()
    ENV["OPENSSL_CONF"] = str(Path(__file__).with_name("openssl.cnf"))
    wrong = False
    with benchmark_folder() as folder:
        setup = SpeedSetup(load_pages(args.pages), folder, args.peers, args.rounds, args.seconds)
        print(f"Medians of {args.rounds} rounds, with their range. Times include start-up.")
        for name in args.only:
            report.heading(f"{name}: {rows[name].__doc__}")
            try:
                rows[name](setup)
            except report.WrongOutput as error:
                report.line("FAILED", str(error))
                wrong = True
    return int(wrong)


sys.exit(main())
