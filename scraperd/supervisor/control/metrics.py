"""Prometheus metrics, and their listener. Every label has a fixed set of values."""

from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any, get_args

from gevent.pool import Pool

from scraperd.model.config import split_address
from scraperd.model.errors import ErrorKind, Refused, Unavailable
from scraperd.store import queue
from scraperd.supervisor.daemon import Daemon

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_Samples = float | dict[str, float] | dict[str, int]


def render(daemon: Daemon) -> bytes:
    from prometheus_client import generate_latest  # most daemons are never asked
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    def families() -> Iterator[object]:
        for name, label, help, samples in _figures(daemon):
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"scraperd_{name}", help, labels=[label] if label else [])
            for key, value in samples.items() if isinstance(samples, dict) else [("", samples)]:
                family.add_metric([key] if label else [], value)
            yield family

    collector: Any = SimpleNamespace(collect=families)
    return generate_latest(collector)


def _figures(daemon: Daemon) -> Iterator[tuple[str, str, str, _Samples]]:
    dispatcher, recorder = daemon.dispatcher, daemon.dispatcher.recorder
    results = {kind: recorder.results[kind] for kind in ("ok", *get_args(ErrorKind))}
    yield "results_total", "outcome", "Results that this node has committed.", results
    yield "fetchers_killed_total", "", "Fetchers killed for spending their budget.", dispatcher.timeouts
    yield "engines_replaced_total", "", "Engines that died, froze or grew too large.", daemon.fleet.replaced
    yield "commits_total", "", "Batches of outcomes committed.", recorder.commits
    yield "commit_seconds_total", "", "Time spent on those commits.", recorder.commit_seconds
    yield "halted", "", "1 while work stands still for the disk, the store or the network.", bool(dispatcher.halted)
    yield "shards", "", "Shards of hosts that this node owns.", len(daemon.fleet.shards)
    engines = {str(index): seat.engine for index, seat in enumerate(daemon.fleet.seats) if seat.engine}
    loads = [load for engine in daemon.fleet.engines if engine.report for load in engine.report.loads.values()]
    yield "requests_in_flight", "", "Fetchers in the state run.", sum(load.running for load in loads)
    yield "engine_memory_bytes", "engine", "Resident memory.", {key: e.rss for key, e in engines.items()}
    yield "engine_cpu_ratio", "engine", "Share of a core.", {key: e.cpu_percent / 100 for key, e in engines.items()}
    try:
        totals = daemon.store.read(queue.totals)
    except Unavailable:
        return
    yield "tasks", "status", "Tasks, over all nodes.", totals.tasks
    yield "slots", "", "Slots, over all nodes.", totals.slots
    yield "slots_used", "", "Slots that are held.", totals.used
    yield "urls_pending", "", "URLs of unfinished tasks that have no result yet.", totals.pending


class MetricsListener:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._address: str | None = None
        self._server: Any = None

    def apply(self) -> None:
        """Opens, moves or closes the listener, as the config says."""
        if (address := self._daemon.file.config.metrics) == self._address:
            return
        if self._server:
            self._server.close()
        self._server = self._address = None
        if address:
            self._server, self._address = self._listen(address), address

    def _listen(self, address: str) -> Any:
        from gevent.pywsgi import WSGIServer

        class Server(WSGIServer):
            def handle(self, sock: Any, address: Any) -> None:
                sock.settimeout(10)
                super().handle(sock, address)

            def update_environ(self) -> None:
                """The original looks up its own name, which may take long."""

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
        return [render(self._daemon)]
