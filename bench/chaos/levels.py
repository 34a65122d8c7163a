"""Runs a job with three levels again and again during a chaos run, and kills its client at random moments."""

import contextlib
import csv
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.node import BenchDaemon
from bench.report import WrongOutput
from bench.servers.catalog import JOB_LEVELS, Catalog, serving

_JOB = 'key = "sku"\ndelay = 0\nretries = 5\nkeep_runs = 2\n'
_OUTPUTS = '[[output]]\nto = "rows/{id}.csv"\n[[output]]\nto = "changes/{id}.csv"\nchanges = true\n'
_LAST_RUN_SECONDS = 120


class KilledJob:
    """The job, its shop, and the files that its runs have written. The shop's prices rise after each run."""

    def __init__(self, node: BenchDaemon, seed: int) -> None:
        self._node, self._chance, self._catalog = node, random.Random(seed), Catalog(3, 3, 10, [b"<p>Tea"] * 7)
        self._stack = contextlib.ExitStack()
        self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="job-")))
        origin = self._stack.enter_context(serving(self._catalog))
        (self._folder / "levels.toml").write_text(f'urls = ["{origin}/"]\n{_JOB}{JOB_LEVELS}{_OUTPUTS}')
        self.runs = self.kills = 0

    def close(self) -> None:
        self._stack.close()

    @contextlib.contextmanager
    def running_meanwhile(self) -> Iterator[None]:
        """Runs the job over and over during the block. About every other client is killed."""
        over = threading.Event()

        def keep_running() -> None:
            usual_seconds = 3.0
            while not over.is_set():
                start, is_doomed = time.monotonic(), self._chance.random() < 0.6
                if self._run(self._chance.uniform(0.2, 1) * usual_seconds if is_doomed else _LAST_RUN_SECONDS) == 0:
                    usual_seconds = min(time.monotonic() - start, 10)
                self._catalog.day.value += 1

        with ThreadPoolExecutor(1) as pool:
            runs = pool.submit(keep_running)
            try:
                yield
            finally:
                over.set()
            runs.result()

    def mistakes(self) -> dict[str, int]:
        """Brings the job up to date, and counts what is wrong in all its files. Each count must be 0."""
        deadline, good_runs = time.monotonic() + _LAST_RUN_SECONDS, 0
        while good_runs < 2:  # the first may only take over a run that saw earlier prices
            good_runs += self._run(_LAST_RUN_SECONDS) == 0
            if time.monotonic() > deadline:
                raise WrongOutput("the job with levels did not recover")
        truth = {str(sku): self._catalog.row(sku) for sku in range(self._catalog.products)}
        lost = doubled = wrong = 0
        for rows in self._tables("rows"):
            seen = Counter(row["sku"] for row in rows)
            lost, doubled = lost + len(truth.keys() - seen.keys()), doubled + seen.total() - len(seen)
            wrong += sum(row[name] != truth[row["sku"]][name] for row in rows for name in ("category", "stock"))
        # Each product's changes must lead from nothing to today's price, with no step missing or repeated.
        prices, broken = defaultdict[str, str](str), 0
        for change in (row for rows in self._tables("changes") for row in rows):
            broken += change["was.price"] != prices[change["sku"]] or change["change"] == "gone"
            prices[change["sku"]] = change["price"]
        broken += sum(prices[sku] != row["price"] for sku, row in truth.items())
        return {
            "rows with levels lost": lost,
            "rows with levels doubled": doubled,
            "rows with levels wrong": wrong,
            "changes not delivered exactly once": broken,
        }

    def _run(self, seconds: float) -> int | None:
        """Runs the job, and kills its client after `seconds`. Returns its exit code, or None if it was killed."""
        self.runs += 1
        try:
            command = self._node.scraperctl("run", self._folder / "levels.toml")
            return subprocess.run(command, capture_output=True, timeout=seconds).returncode
        except subprocess.TimeoutExpired:
            self.kills += 1
            return None

    def _tables(self, kind: str) -> Iterator[list[dict[str, str]]]:
        for path in sorted((self._folder / kind).glob("*.csv"), key=lambda path: int(path.stem)):
            yield list(csv.DictReader(path.read_text().splitlines()))
