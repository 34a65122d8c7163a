"""Collects the daemon's Prometheus metrics, and serves them over HTTP if the config asks for that.

No label holds a task's id or a host, so the number of time series stays small. A job has three, by its name.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any, Literal, get_args

from gevent.pool import Pool

from scraperd.model.changes import CHANGE_KINDS
from scraperd.model.config import split_address
from scraperd.model.errors import ErrorKind, Refused, Unavailable
from scraperd.store import queue, runs
from scraperd.store.base import Store
from scraperd.supervisor.config import ConfigFile
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.fleet.progress import ProgressTracker
from scraperd.supervisor.planner import Planner
from scraperd.supervisor.recorder import Recorder

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BROWSER_METRICS: list[tuple[str, Literal["rss", "tabs", "pages", "lost"], str]] = [
    ("browser_memory_bytes", "rss", "Resident memory of all of a browser's processes."),
    ("browser_tabs", "tabs", "Pages that are being rendered."),
    ("browser_pages_total", "pages", "Pages that have been in a tab, since the engine started."),
    ("browsers_lost_total", "lost", "Browsers that crashed, froze or were killed, since the engine started."),
]
_Samples = float | dict[str, float] | dict[str, int]


class MetricsCollector:
    """Reads the current values of the metrics from the other parts of the supervisor."""

    def __init__(
        self, store: Store, planner: Planner, fleet: Fleet, progress: ProgressTracker, recorder: Recorder
    ) -> None:
        self.changes: Counter[str] = Counter()
        self._store = store
        self._planner = planner
        self._fleet = fleet
        self._progress = progress
        self._recorder = recorder

    def render(self) -> bytes:
        """Returns all metrics in Prometheus's text format."""
        from prometheus_client import generate_latest  # most daemons are never asked
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        def families() -> Iterator[object]:
            for name, label, help, samples in self._collect():
                kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                family = kind(f"scraperd_{name}", help, labels=[label] if label else [])
                for key, value in samples.items() if isinstance(samples, dict) else [("", samples)]:
                    family.add_metric([key] if label else [], value)
                yield family

        collector: Any = SimpleNamespace(collect=families)
        return generate_latest(collector)

    def _collect(self) -> Iterator[tuple[str, str, str, _Samples]]:
        """Yields each metric's name, label, help text and values.

        The queue's metrics are left out if the store cannot be read.
        """
        recorder, fleet = self._recorder, self._fleet
        results = {kind: recorder.results[kind] for kind in ("ok", *get_args(ErrorKind))}
        yield "results_total", "outcome", "Results that this node has committed.", results
        yield (
            "changes_total",
            "kind",
            "Rows of changes, over all nodes.",
            {kind: self.changes[kind] for kind in CHANGE_KINDS},
        )
        yield "fetchers_killed_total", "", "Fetchers killed for spending their budget.", self._progress.timeouts
        yield "engines_replaced_total", "", "Engines that died, froze or grew too large.", fleet.replaced
        yield "commits_total", "", "Batches of outcomes committed.", recorder.commits
        yield "commit_seconds_total", "", "Time spent on those commits.", recorder.commit_seconds
        yield (
            "halted",
            "",
            "1 while work stands still for the disk, the store or the network.",
            bool(self._planner.halted),
        )
        yield "shards", "", "Shards of hosts that this node owns.", len(fleet.shards)
        engines = {
            str(index): engine_slot.engine for index, engine_slot in enumerate(fleet.engine_slots) if engine_slot.engine
        }
        loads = [load for engine in fleet.engines for load in engine.shares.loads.values()]
        yield "requests_in_flight", "", "Fetchers in the state run.", sum(load.running for load in loads)
        yield "engine_memory_bytes", "engine", "Resident memory.", {key: e.rss for key, e in engines.items()}
        yield "engine_cpu_ratio", "engine", "Share of a core.", {key: e.cpu_percent / 100 for key, e in engines.items()}
        browsers = {key: browser for key, engine in engines.items() if (browser := engine.browser)}
        for name, key, help in _BROWSER_METRICS:
            yield name, "engine", help, {engine: browser[key] for engine, browser in browsers.items()}
        yield "browsers", "", "Browsers that are running.", sum(bool(each["pid"]) for each in browsers.values())
        try:
            totals, jobs = self._store.read(queue.totals), self._store.read(runs.job_states)
        except Unavailable:
            return
        yield "tasks", "status", "Tasks, over all nodes.", totals.tasks
        yield "slots", "", "Slots, over all nodes.", totals.slots
        yield "slots_used", "", "Slots that are held.", totals.used
        yield "urls_pending", "", "URLs of unfinished tasks that have no result yet.", totals.pending
        ended = {job.newest.name: job.last_ended for job in jobs if job.last_ended}
        rows = {name: task.counts.rows for name, task in ended.items() if task.counts}
        yield "job_rows", "name", "Rows of the job's last run that ended.", rows
        is_good = {name: int(task.is_good) for name, task in ended.items()}
        yield "job_good", "name", "1 if that run is good, and 0 if it is bad or stopped by itself.", is_good
        good_at = {job.newest.name: job.last_good_at or 0 for job in jobs}
        yield "job_last_good_timestamp_seconds", "name", "When its last good run completed, or 0.", good_at


class MetricsListener:
    """The HTTP server for metrics, at the address that the config's `metrics` key gives."""

    def __init__(self, file: ConfigFile, render: Callable[[], bytes]) -> None:
        self._file, self._render = file, render
        self._address: str | None = None
        self._server: Any = None

    def apply(self) -> None:
        """Opens, moves or closes the listener to match the config. Raises Refused if the address cannot be used."""
        if (address := self._file.config.metrics) == self._address:
            return
        if self._server:
            self._server.close()
        self._server = self._address = None
        if address:
            self._server, self._address = self._listen(address), address

    def _listen(self, address: str) -> Any:
        from gevent.pywsgi import WSGIServer

        class Server(WSGIServer):
            """A WSGI server that drops a silent client after ten seconds."""

            def handle(self, sock: Any, address: Any) -> None:
                sock.settimeout(10)
                super().handle(sock, address)

            def update_environ(self) -> None:
                """Does nothing. The inherited method looks up the server's own name in DNS, which can take long."""

        server = Server(split_address(address), self._application, spawn=Pool(16), log=None, error_log=None)
        try:
            server.start()
        except OSError as error:
            raise Refused(f"cannot listen for metrics on {address}: {error.strerror}") from None
        return server

    def _application(self, environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
        if environ["PATH_INFO"] not in ("/", "/metrics"):
            start_response("404 Not Found", [])
            return []
        start_response("200 OK", [("Content-Type", _CONTENT_TYPE)])
        return [self._render()]
