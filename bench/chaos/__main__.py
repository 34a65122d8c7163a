"""The entry point of `make chaos`.

It exits 1 unless every fault happened during the work, and nothing was lost, doubled, wrong or sent too early.
"""

import argparse
import sys

from bench.arguments import count
from bench.chaos.faults import plan
from bench.chaos.run import run
from bench.machine import benchmark_folder
from bench.report import WrongOutput


def main() -> int | str:
    parser = argparse.ArgumentParser(prog="make chaos", description=__doc__)
    parser.add_argument("--size", type=count, default=200_000, help="URLs")
    parser.add_argument("--faults", type=count, default=200)
    parser.add_argument("--nodes", type=count, default=1, help="with more than one, PostgreSQL is crashed too")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with benchmark_folder():
        try:
            return 0 if run(args.size, plan(args.seed, args.faults, args.size, args.nodes), args.nodes) else 1
        except WrongOutput as error:
            return str(error)


sys.exit(main())
