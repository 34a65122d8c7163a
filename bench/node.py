"""Starts daemons for the benchmarks. They are the tests' daemons, with the additions that a measurement needs."""

import contextlib
import shutil
import signal
from collections.abc import Iterator

import psutil

from tests.support.daemon import BIN, Daemon, eventually


class BenchDaemon(Daemon):
    """A test daemon that also lists its processes, and builds scraperctl commands to run with no time limit."""

    def scraperctl(self, *args: object) -> list[str]:
        """Returns the command line that runs scraperctl against this daemon."""
        return [str(word) for word in (BIN / "scraperctl", "--socket", self.socket, *args)]

    def processes(self) -> list[psutil.Process]:
        """Returns the supervisor followed by its engines, or an empty list if the daemon is not running."""
        if self.process is None or self.process.poll() is not None:
            return []
        supervisor = psutil.Process(self.process.pid)
        return [supervisor, *filter(_is_engine, supervisor.children())]

    def close(self) -> None:
        send(signal.SIGKILL, self.processes())
        if self.process:
            self.process.wait()
        if "Traceback" in (log := self.log()):
            print(f"The daemon logged a fault:\n{log[log.index('Traceback') :][:3000]}")
        shutil.rmtree(self.folder)


def _is_engine(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return "scraperd.engine" in process.cmdline()
    return False


def send(number: signal.Signals, processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@contextlib.contextmanager
def running(count: int = 1, *, engines: int, store: str | None = None, config: str = "") -> Iterator[list[BenchDaemon]]:
    """Starts `count` daemons with new state folders, and yields them once each has its engines and its shards."""
    with contextlib.ExitStack() as stack:
        nodes = [stack.enter_context(contextlib.closing(BenchDaemon(store))) for _ in range(count)]
        for node in nodes:
            node.configure(config, engines).start()
        eventually(lambda: all(len(node.client.status()["engines"]) == engines for node in nodes))
        if store:
            eventually(lambda: _evenly_shared([view["shards"] for view in nodes[0].client.status()["nodes"]], count))
        yield nodes


def _evenly_shared(shards: list[int], nodes: int) -> bool:
    return len(shards) == nodes and min(shards) >= 0.9 * max(shards) > 0
