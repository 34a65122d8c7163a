"""Ops that show what this node's engines are doing: their fetchers, hosts and latest failures."""

from collections import Counter, defaultdict
from collections.abc import Callable
from hashlib import md5

import gevent

from scraperd.protocol import messages
from scraperd.protocol.engine_messages import ActiveHost, EngineReply, Inspect, ToEngine
from scraperd.protocol.views import FailureView, FetcherView, HostView
from scraperd.store import frontier
from scraperd.store.base import Store
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.fleet.gauges import Gauges
from scraperd.supervisor.flow.planner import Planner
from scraperd.supervisor.flow.recorder import Recorder

ANSWER_SECONDS = 1.0  # a frozen engine is left out
HOSTS_PER_COUNT = 16


class InspectingOps:
    def __init__(
        self, store: Store, planner: Planner, fleet: Fleet, gauges: Gauges, recorder: Recorder, started_at: float
    ) -> None:
        self._store = store
        self._planner = planner
        self._fleet = fleet
        self._gauges = gauges
        self._recorder = recorder
        self._started_at = started_at

    def fetchers(self, caller: Caller, request: messages.Fetchers) -> list[FetcherView]:
        answers = self._ask_engines(lambda serial: Inspect(serial, "fetchers"))
        views = [view for answer in answers for view in answer.fetchers]
        running = Counter(view["task"] for view in views if view["state"] == "run")
        threads = self._gauges.threads(task.id for task in self._planner.snapshot.tasks)
        # A free thread belongs to no engine until one needs it, so it is listed from here.
        for task in self._planner.snapshot.tasks:
            for index in range(running[task.id], threads[task.id]) if task.stage == "listed" else ():
                name = md5(f"{self._started_at} {task.id} {index}".encode(), usedforsecurity=False).hexdigest()
                alive = round(task.options.timeout)
                views.append(FetcherView(name=f"fetcher_{name}", task=task.id, state="idle", host=None, alive=alive))
        order = ("run", "lock", "wait", "idle")
        return sorted(views, key=lambda view: (view["task"], order.index(view["state"]), view["host"] or ""))

    def hosts(self, caller: Caller, request: messages.Hosts) -> list[HostView]:
        tasks = {task.id: task for task in self._planner.snapshot.tasks}

        def size(host: ActiveHost) -> int:
            return sum(tasks[task].busiest.get(host.key, ("", 0))[1] for task in host.tasks if task in tasks)

        active = [
            host for answer in self._ask_engines(lambda serial: Inspect(serial, "hosts")) for host in answer.hosts
        ]
        active.sort(
            key=lambda host: (-(host.view["rest_seconds"] or 0), -size(host), -host.view["held"], host.view["host"])
        )
        resting = [host for host in active if host.view["resting"]][: request.limit]
        busy = [host for host in active if not host.view["resting"]][: request.limit]
        uncounted = defaultdict(list)
        for host in resting + busy:
            host.view["pending"] = size(host)
            for task in host.tasks:
                if task not in tasks or host.key not in tasks[task].busiest:
                    uncounted[task].append(host)
        for task, its_hosts in uncounted.items():
            for start in range(0, len(its_hosts), HOSTS_PER_COUNT):
                part = its_hosts[start : start + HOSTS_PER_COUNT]
                counts = self._store.read(frontier.count_pending, task, [host.key for host in part])
                for host, count in zip(part, counts, strict=True):
                    host.view["pending"] += count
        return [host.view for host in resting + sorted(busy, key=lambda host: -host.view["pending"])]

    def failures(self, caller: Caller, request: messages.Failures) -> list[FailureView]:
        return self._recorder.failures()

    def _ask_engines(self, question: Callable[[int], ToEngine]) -> list[EngineReply]:
        asking = [gevent.spawn(engine.ask, question, ANSWER_SECONDS) for engine in self._fleet.engines]
        return [answer for asked in asking if (answer := asked.get())]
