"""Describes the machine, and pins the servers and the measured programs to different cores."""

import contextlib
import os
import platform
import re
import resource
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

_CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE = frozenset(_CORES[:1])
CONTESTANT_CORE = frozenset(_CORES[-1:])
BOTH_CORES = SERVER_CORE | CONTESTANT_CORE


@contextlib.contextmanager
def on_cores(cores: frozenset[int]) -> Iterator[None]:
    """Pins every process that is started in this block, and all of its later children, to these cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextlib.contextmanager
def benchmark_folder() -> Iterator[Path]:
    """Prints a description of the machine, and yields a temporary folder that is removed even after SIGTERM."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(
        f"{model[1] if model else platform.machine()}, {len(BOTH_CORES)} of {len(_CORES)} cores,",
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Python {platform.python_version()};",
        f"{psutil.cpu_percent(1):.0f} % busy before the start",
    )
    try:
        with tempfile.TemporaryDirectory(prefix="bench-") as folder, on_cores(BOTH_CORES):
            yield Path(folder)
    except KeyboardInterrupt:
        sys.exit("interrupted")


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(times.user + times.system for times in (process.cpu_times() for process in processes))
