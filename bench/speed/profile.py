"""Shows where the CPU time goes: by process from the kernel's accounting, and by package from py-spy's samples."""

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
from bench.servers.site import BenchSite
from bench.speed.contestants import FULL_SPEED, WORK_FLAGS, config_for
from bench.speed.sites import broad_site, secure_site
from bench.speed.timing import SpeedSetup
from bench.urls import round_robin_urls, write_list
from tests.support.daemon import BIN, eventually

# Matched against a frame, "function (file:line)". The standard library counts for whoever called it.
PACKAGES = {
    "inflate": r"isal|igzip|libz\.|zlib\.|brotli|zstd",
    "OpenSSL": r"libssl|libcrypto",
    "extractors": r"trafilatura|resiliparse|justext|htmldate",
    "parsers": r"selectolax|lexbor|lxb_|html5lib|lxml|turbohtml",
    "SQLite": r"sqlite3",
    "msgpack and msgspec": r"msgpack|msgspec",
    "requests and urllib3": r"/(requests|urllib3)/",
    "gevent, with its socket calls": r"gevent|greenlet",
    "ours": r"/scraperd/",
}
# py-spy takes some sleeping threads for busy ones.
_ASLEEP = re.compile(r";(acquire_with_timeout|PyThread_acquire_lock_timed|pthread_cond_\w*wait|epoll_p?wait) ")


def profile(setup: SpeedSetup) -> None:
    """The share of CPU time by process and package, on one core"""
    setup = setup._replace(seconds=3 * setup.seconds)
    with nginx(setup.pages) as site:
        for work, flags in WORK_FLAGS.items():
            _profile_task(work, setup, site, flags)
    with secure_site(setup, keep_alive=False) as (site, trust):
        _profile_task("https", setup, site, [trust])
    with broad_site(setup) as (site, trust, names):
        _profile_task("broad", setup, site, [trust], names)


def _profile_task(name: str, setup: SpeedSetup, site: BenchSite, flags: list[str], resolver: str | None = None) -> None:
    print(f" {name}")
    folder, seconds = setup.folder, math.ceil(setup.seconds)
    listed = write_list(folder / "list.txt", round_robin_urls(site.origins, 5000 * (seconds + 2), len(setup.pages)))
    with on_cores(CONTESTANT_CORE), running(engines=1, config=config_for(resolver)) as [node]:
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
    """Starts py-spy on the process, which needs root or kernel.yama.ptrace_scope = 0.

    Without --native, the time in compiled code would count for its caller.
    """
    flags = ["--native", "--full-filenames", "--format=raw", "--rate=67", f"--duration={seconds}"]
    command = [f"{BIN}/py-spy", "record", *flags, f"--pid={process.pid}", f"--output={output}"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def by_package(stacks: str) -> Counter[str]:
    """Counts each of py-spy's "outer;inner COUNT" lines for the innermost frame that is in a known package."""
    samples = Counter[str]()
    root = str(Path(__file__).parents[2])  # removed, so that the folder's name cannot match a package
    for line in stacks.replace(root, "").splitlines():
        stack, _, count = line.rpartition(" ")
        frames = reversed(stack.split(";"))
        owners = (name for frame in frames for name, pattern in PACKAGES.items() if re.search(pattern, frame))
        if not _ASLEEP.search(stack):
            samples[next(owners, "other")] += int(count)
    return samples
