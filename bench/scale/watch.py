"""What is watched while a long step runs: the daemon's memory, its answer times, and the client's memory."""

import contextlib
import math
import os
import re
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from bench.node import Node
from bench.report import WrongOutput


class Watch:
    """`bystander` is a task that works, and so can be paused, but has nothing that is due."""

    def __init__(self, node: Node, bystander: int) -> None:
        self._node = node
        self._bystander = bystander
        self.daemon_bytes = self.client_bytes = 0  # the most that were resident
        self.answers = defaultdict[str, dict[str, list[float]]](lambda: defaultdict(list))  # by step and command
        self.syncs = defaultdict[str, list[float]](list)  # by step: what the disk alone takes for a small commit

    @contextlib.contextmanager
    def during(self, step: str) -> Iterator[None]:
        over = threading.Event()
        with ThreadPoolExecutor() as pool:
            watchers = [
                pool.submit(self._ask, step, over),
                pool.submit(self._weigh, over),
                pool.submit(self._sync, step, over),
            ]
            try:
                yield
            finally:
                over.set()
        for watcher in watchers:
            watcher.result()

    def time_answer(self, step: str, command: str, ask: Callable[[], object]) -> None:
        start = time.perf_counter()
        ask()
        self.answers[step][command].append(time.perf_counter() - start)

    def scraperctl(self, *args: object) -> tuple[float, str]:
        """Runs a command, and gives its seconds and its output."""
        start = time.perf_counter()
        pipe = subprocess.PIPE
        with subprocess.Popen(self._node.scraperctl(*args), stdout=pipe, stderr=pipe, text=True) as client:
            while client.poll() is None:
                if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{client.pid}/status").read_text()):
                    self.client_bytes = max(self.client_bytes, 1024 * int(peak[1]))
                time.sleep(0.02)
            output, errors = client.communicate()
        if client.returncode:
            raise WrongOutput(f"scraperctl {args[0]} exited with {client.returncode}: {errors}")
        return time.perf_counter() - start, output

    def _ask(self, step: str, over: threading.Event) -> None:
        client = self._node.client
        while True:
            self.time_answer(step, "list", client.list)
            self.time_answer(step, "show", lambda: client.show(self._bystander))
            self.time_answer(step, "pause", lambda: client.pause(self._bystander))
            client.resume(self._bystander)
            if over.wait(0.1):
                return

    def _sync(self, step: str, over: threading.Event) -> None:
        with (self._node.folder / "probe").open("ab", buffering=0) as probe:
            while not over.wait(0.1):
                start = time.perf_counter()
                probe.write(bytes(4096))
                os.fdatasync(probe.fileno())
                self.syncs[step].append(time.perf_counter() - start)

    def _weigh(self, over: threading.Event) -> None:
        while True:
            with contextlib.suppress(psutil.NoSuchProcess):
                resident = sum(process.memory_info().rss for process in self._node.processes())
                self.daemon_bytes = max(self.daemon_bytes, resident)
            if over.wait(0.25):
                return


def percentile_99(values: list[float]) -> float:
    """By rank, so with fewer than a hundred values it is the highest."""
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]
