"""Samples the daemon's memory and response times, and the client's memory, while a long step runs."""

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

from bench.node import BenchDaemon
from bench.report import WrongOutput


class Monitor:
    """Collects the samples for one daemon.

    `idle_task` is the task that it shows and pauses to time commands. That task works, but has no URL that is due.
    """

    def __init__(self, node: BenchDaemon, idle_task: int) -> None:
        self._node = node
        self._idle_task = idle_task
        self.daemon_bytes = self.client_bytes = 0  # the most that were resident
        self.answers = defaultdict[str, dict[str, list[float]]](lambda: defaultdict(list))  # by step and command
        self.syncs = defaultdict[str, list[float]](list)  # by step: what the disk alone takes for a small commit

    @contextlib.contextmanager
    def during(self, step: str) -> Iterator[None]:
        """Takes samples in background threads while the block runs, and files them under `step`."""
        over = threading.Event()
        with ThreadPoolExecutor() as pool:
            watchers = [
                pool.submit(self._time_commands, step, over),
                pool.submit(self._sample_memory, over),
                pool.submit(self._time_disk_syncs, step, over),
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
        """Runs a scraperctl command while noting its peak memory. Returns the seconds that it took, and its output."""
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

    def _time_commands(self, step: str, over: threading.Event) -> None:
        client = self._node.client
        while True:
            self.time_answer(step, "list", client.list)
            self.time_answer(step, "show", lambda: client.show(self._idle_task))
            self.time_answer(step, "pause", lambda: client.pause(self._idle_task))
            client.resume(self._idle_task)
            if over.wait(0.1):
                return

    def _time_disk_syncs(self, step: str, over: threading.Event) -> None:
        with (self._node.folder / "probe").open("ab", buffering=0) as probe:
            while not over.wait(0.1):
                start = time.perf_counter()
                probe.write(bytes(4096))
                os.fdatasync(probe.fileno())
                self.syncs[step].append(time.perf_counter() - start)

    def _sample_memory(self, over: threading.Event) -> None:
        while True:
            with contextlib.suppress(psutil.NoSuchProcess):
                resident = sum(process.memory_info().rss for process in self._node.processes())
                self.daemon_bytes = max(self.daemon_bytes, resident)
            if over.wait(0.25):
                return


def percentile_99(values: list[float]) -> float:
    """Returns the 99th percentile by rank, which is the highest value if there are fewer than a hundred."""
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]
