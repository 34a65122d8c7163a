"""Ops that sum up the whole daemon, for people and for Prometheus."""

import os
from time import monotonic

import gevent

from scraperd import __version__
from scraperd.model.errors import Unavailable
from scraperd.protocol import messages
from scraperd.protocol.views import EngineView, NodeView, StatusView
from scraperd.store import nodes, queue
from scraperd.store.base import Store
from scraperd.supervisor.configuration import ConfigFile
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.control.metrics import Metrics
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.flow.planner import Planner


class OverviewOps:
    def __init__(
        self, file: ConfigFile, store: Store, planner: Planner, fleet: Fleet, metrics: Metrics, started_at: float
    ) -> None:
        self._file = file
        self._store = store
        self._planner = planner
        self._fleet = fleet
        self._metrics = metrics
        self._started_at = started_at

    def status(self, caller: Caller, request: messages.Status) -> StatusView:
        store, halted, members = self._store, self._planner.halted, []
        try:
            with gevent.Timeout(2, Unavailable(f"the store {store.description} does not answer")):
                totals = store.read(queue.totals)
                members = store.read(nodes.live_nodes) if store.shared else [nodes.local_node(len(self._fleet.seats))]
        except Unavailable as error:
            totals, halted = (
                queue.QueueTotals(self._file.config.max_active_tasks, 0, False, {}, 0),
                halted or str(error),
            )
        for engine in self._fleet.engines:
            if not engine.rss:
                engine.measure()
        return StatusView(
            pid=os.getpid(),
            version=__version__,
            uptime=int(monotonic() - self._started_at),
            store=store.description,
            slots=totals.slots,
            slots_used=totals.used,
            tasks=totals.tasks,
            halted=halted,
            engines=[
                EngineView(pid=e.pid, rss=e.rss, cpu_percent=e.cpu_percent, browser=e.browser)
                for e in self._fleet.engines
            ],
            nodes=[
                NodeView(
                    id=node.id,
                    name=node.name,
                    pid=node.pid,
                    version=node.version,
                    engines=node.engines,
                    shards=node.shards,
                    this=node.id == store.node or not store.shared,
                )
                for node in members
            ],
        )

    def metrics(self, caller: Caller, request: messages.Metrics) -> str:
        return self._metrics.render().decode()
