"""Where the time goes: by process from the kernel's accounts, and within each by package from py-spy's samples."""

import contextlib
import math
import re
import subprocess
from collections import Counter
from pathlib import Path

import psutil

from bench import report
from bench.machine import CONTESTANT_CORE, SERVER_CORE, cpu_seconds, on_cores
from bench.node import running
from bench.servers.nginx import nginx
from bench.speed.contestants import FIELD_FLAGS, FULL_SPEED
from bench.speed.race import Setup
from bench.urls import in_turn, write_list
from tests.support.daemon import BIN, eventually

# Matched against a frame, "function (file:line)". The standard library counts for whoever called it.
PACKAGES = {
    "inflate": r"isal|igzip|libz\.|zlib\.|brotli|zstd",
    "parsers": r"selectolax|lexbor|lxb_|html5lib|lxml|chardet",
    "SQLite": r"sqlite3",
    "msgpack and msgspec": r"msgpack|msgspec",
    "requests and urllib3": r"/(requests|urllib3)/",
    "gevent, with its socket calls": r"gevent|greenlet",
    "ours": r"/scraperd/",
}
# py-spy takes some sleeping threads for busy ones.
_ASLEEP = re.compile(r";(acquire_with_timeout|PyThread_acquire_lock_timed|pthread_cond_\w*wait|epoll_p?wait) ")


def profile(setup: Setup) -> None:
    """The share of CPU time by process and package, on one core"""
    seconds = math.ceil(3 * setup.seconds)
    with nginx(setup.pages) as site:
        listed = write_list(setup.folder / "list.txt", in_turn(site.origins, 5000 * (seconds + 2), len(setup.pages)))
        for work, flags in (("titles", []), ("fields", FIELD_FLAGS)):
            print(f" {work}")
            _profile_task(setup.folder, listed, flags, seconds)


def _profile_task(folder: Path, listed: Path, flags: list[str], seconds: int) -> None:
    with on_cores(CONTESTANT_CORE), running(engines=1) as [node]:
        task = int(node.ctl("add", listed, *FULL_SPEED, *flags).stdout)
        eventually(lambda: node.client.show(task)["done"] > 500, 120)
        processes = dict(zip(("supervisor", "engine"), node.processes(), strict=True))
        before = {role: cpu_seconds([process]) for role, process in processes.items()}
        with on_cores(SERVER_CORE), contextlib.ExitStack() as spies:
            for role, process in processes.items():
                spies.enter_context(_spy(process, folder / role, seconds))
        used = {role: cpu_seconds([process]) - before[role] for role, process in processes.items()}
    for role in reversed(processes):
        share = 100 * used[role] / sum(used.values())
        samples = by_package((folder / role).read_text())
        report.figure(role, share, f"%, from {samples.total()} samples")
        for package, count in samples.most_common():
            report.figure(f"  {package}", share * count / samples.total(), "%")


def _spy(process: psutil.Process, output: Path, seconds: int) -> subprocess.Popen[bytes]:
    """Needs root, or kernel.yama.ptrace_scope = 0. Without --native, compiled code would count for its caller."""
    flags = ["--native", "--full-filenames", "--format=raw", "--rate=67", f"--duration={seconds}"]
    command = [f"{BIN}/py-spy", "record", *flags, f"--pid={process.pid}", f"--output={output}"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def by_package(stacks: str) -> Counter[str]:
    """Counts each of py-spy's "outer;inner COUNT" lines for the innermost frame that is in a known package."""
    samples = Counter[str]()
    root = str(Path(__file__).parents[2])  # whose own name must match nothing
    for line in stacks.replace(root, "").splitlines():
        stack, _, count = line.rpartition(" ")
        frames = reversed(stack.split(";"))
        owners = (name for frame in frames for name, pattern in PACKAGES.items() if re.search(pattern, frame))
        if not _ASLEEP.search(stack):
            samples[next(owners, "other")] += int(count)
    return samples
