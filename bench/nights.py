"""Runs a job night after night against a shop that changes and sometimes breaks, and checks verdicts and changes."""

import contextlib
import itertools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bench import report
from bench.node import BenchDaemon
from scraperd.model.errors import ScraperdError
from tests.support.daemon import eventually
from tests.support.site import Site, reply
from tests.support.trade import BREAKAGES, DISGUISED_BREAKAGES, OPTIONS, TradingShop

ALL_BREAKAGES = BREAKAGES | DISGUISED_BREAKAGES
_NAME = "nightly"


class NightlyJob:
    """A shop on a loopback server, and a job that watches it. `mistakes` has counts that must all be 0."""

    def __init__(self, node: BenchDaemon, seed: int) -> None:
        self._node, self._shop, self._site = node, TradingShop(seed), Site()
        self._site.route("*", self._answer)
        self._reported: dict[str, dict[str, Any]] = {}  # the products, as the changes of the good runs describe them
        self._last_task = self.nights = self.broken_nights = 0
        self.mistakes = dict.fromkeys(
            ("ordinary nights called bad", "broken nights called good", "changes wrong or doubled", "changes lost"), 0
        )

    def close(self) -> None:
        self._site.close()

    def run_night(self, breakage: str | None = None, *, is_flawless: bool = False) -> list[str]:
        """Changes the shop's products, runs the job, and returns the checks that the run failed."""
        shop, client = self._shop, self._node.client
        shop.trade()
        shop.breakage = ALL_BREAKAGES[breakage] if breakage else None
        if is_flawless or breakage:
            shop.failing, shop.failing_once = set(), set()  # so that only the breakage can make the run bad
        self._last_task = eventually(self._add_task, 300)
        task = eventually(lambda: self._try(lambda: client.wait(self._last_task)), 300)
        self.nights, self.broken_nights = self.nights + 1, self.broken_nights + bool(breakage)
        if (task["verdict"] == "bad") != bool(breakage):
            self.mistakes["broken nights called good" if breakage else "ordinary nights called bad"] += 1
            report.line("a wrong verdict", f"night {self.nights}, {breakage}: {task['problems']}")
        if task["verdict"] == "good":
            [changes] = eventually(lambda: self._try(lambda: [list(client.changes(task["id"]))]), 300)
            self._check_changes(changes, saw_everything=not task["failed"])
        return list(dict.fromkeys(problem["check"] for problem in task["problems"]))

    @contextlib.contextmanager
    def running_meanwhile(self) -> Iterator[None]:
        """Runs one night after another during the block. After the first, every other night is broken."""
        is_over = threading.Event()

        def run_nights() -> None:
            self.run_night(is_flawless=True)
            for breakage in itertools.cycle(ALL_BREAKAGES):
                self.run_night(breakage)
                if is_over.is_set():
                    return
                self.run_night()

        with ThreadPoolExecutor(1) as pool:
            nights = pool.submit(run_nights)
            try:
                yield
            finally:
                is_over.set()
            nights.result()

    def _answer(self, request: Any) -> bytes:
        self._site.log.clear()
        status, body = self._shop.answer(request.target)
        return bytes(reply(body, status))

    def _add_task(self) -> int | None:
        """Adds tonight's task and returns its id, unless the daemon is away. An add whose reply was lost counts."""
        newest = self._try(lambda: [job for job in self._node.client.jobs() if job["name"] == _NAME])
        if newest and newest[0]["id"] > self._last_task:
            return int(newest[0]["id"])
        urls, options = [*map(self._site.url, self._shop.listed)], {"name": _NAME, "since": _NAME, "keep_runs": 2}
        # One retry passes a page that fails once, and the others are for a chaos run's faults.
        pace = {"retries": 3 if self._shop.breakage is None else 0, "per_host": 8, "no_robots": True}
        return None if newest is None else self._try(lambda: self._node.add(urls, **OPTIONS, **options, **pace))

    @staticmethod
    def _try(request: Any) -> Any:
        with contextlib.suppress(ScraperdError):
            return request()

    def _check_changes(self, changes: list[dict[str, Any]], *, saw_everything: bool) -> None:
        """Applies a good run's changes to what was reported before, and checks that this gives the shop's products."""
        truth = {sku: {"sku": sku} | product for sku, product in self._shop.products.items()}
        for change in changes:
            was, now = change["was"], change["now"]
            sku = (now or was)["sku"]
            self.mistakes["changes wrong or doubled"] += (was, now) != (self._reported.pop(sku, None), truth.get(sku))
            self._reported |= {sku: now} if now else {}
        if saw_everything:
            skus = truth.keys() | self._reported.keys()
            self.mistakes["changes lost"] += sum(truth.get(sku) != self._reported.get(sku) for sku in skus)
