"""Ops that show what the daemon is doing, and why."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable
from hashlib import md5
from time import monotonic

import gevent
import msgspec

from scraperd import __version__
from scraperd.model.errors import BadInput, Refused, Unavailable
from scraperd.model.urls import fill_template, parse_listed
from scraperd.protocol import messages
from scraperd.protocol.link import ActiveHost, Answer, Inspect, ToEngine
from scraperd.protocol.views import EngineView, FailureView, FetcherView, HostView, NodeView, StatusView
from scraperd.store import building, feeding, nodes, queue, records, results
from scraperd.supervisor.configuration import new_options
from scraperd.supervisor.control import metrics as prometheus
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.control.ops.viewing import POLL_SECONDS, shown_row
from scraperd.supervisor.daemon import Daemon

ANSWER_SECONDS = 1.0  # a frozen engine is left out
HOSTS_PER_COUNT = 16


def _ask_engines(daemon: Daemon, question: Callable[[int], ToEngine]) -> list[Answer]:
    asking = [gevent.spawn(engine.ask, question, ANSWER_SECONDS) for engine in daemon.fleet.engines]
    return [answer for asked in asking if (answer := asked.get())]


def fetchers(daemon: Daemon, caller: Caller, request: messages.Fetchers) -> list[FetcherView]:
    answers = _ask_engines(daemon, lambda serial: Inspect(serial, "fetchers"))
    views = [view for answer in answers for view in answer.fetchers]
    running = Counter(view["task"] for view in views if view["state"] == "run")
    threads = daemon.dispatcher.gauges.threads
    # A free thread belongs to no engine until one needs it, so it is listed from here.
    for task in daemon.dispatcher.snapshot.tasks:
        for index in range(running[task.id], threads[task.id]) if task.stage == "listed" else ():
            name = md5(f"{daemon.started_at} {task.id} {index}".encode(), usedforsecurity=False).hexdigest()
            alive = round(task.options.timeout)
            views.append(FetcherView(name=f"fetcher_{name}", task=task.id, state="idle", host=None, alive=alive))
    order = ("run", "lock", "wait", "idle")
    return sorted(views, key=lambda view: (view["task"], order.index(view["state"]), view["host"] or ""))


def hosts(daemon: Daemon, caller: Caller, request: messages.Hosts) -> list[HostView]:
    tasks = {task.id: task for task in daemon.dispatcher.snapshot.tasks}

    def size(host: ActiveHost) -> int:
        return sum(tasks[task].busiest.get(host.key, ("", 0))[1] for task in host.tasks if task in tasks)

    active = [host for answer in _ask_engines(daemon, lambda serial: Inspect(serial, "hosts")) for host in answer.hosts]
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
            counts = daemon.store.read(feeding.count_pending, task, [host.key for host in part])
            for host, count in zip(part, counts, strict=True):
                host.view["pending"] += count
    return [host.view for host in resting + sorted(busy, key=lambda host: -host.view["pending"])]


def failures(daemon: Daemon, caller: Caller, request: messages.Failures) -> list[FailureView]:
    return daemon.dispatcher.recorder.failures()


def status(daemon: Daemon, caller: Caller, request: messages.Status) -> StatusView:
    store, halted, members = daemon.store, daemon.dispatcher.halted, []
    try:
        with gevent.Timeout(2, Unavailable(f"the store {store.description} does not answer")):
            totals = store.read(queue.totals)
            members = store.read(nodes.live) if store.shared else [nodes.alone(len(daemon.fleet.seats))]
    except Unavailable as error:
        totals, halted = queue.Totals(daemon.file.config.max_active_tasks, 0, False, {}, 0), halted or str(error)
    for engine in daemon.fleet.engines:
        if not engine.rss:
            engine.measure()
    return StatusView(
        pid=os.getpid(),
        version=__version__,
        uptime=int(monotonic() - daemon.started_at),
        store=store.description,
        slots=totals.slots,
        slots_used=totals.used,
        tasks=totals.tasks,
        halted=halted,
        engines=[EngineView(pid=e.pid, rss=e.rss, cpu_percent=e.cpu_percent) for e in daemon.fleet.engines],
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


def metrics(daemon: Daemon, caller: Caller, request: messages.Metrics) -> str:
    return prometheus.render(daemon).decode()


def try_url(daemon: Daemon, caller: Caller, request: messages.Try) -> str:
    """A task of one URL that needs no slot and is never listed. It waits for its host's permits like any other."""
    options = new_options(daemon.file.config, request.options)
    options = msgspec.structs.replace(options, retries=0, keep_pages=False, offline=False, source=None)
    url = fill_template(options.url_template, request.url) if options.url_template else request.url.strip()
    if parse_listed(url) is None:
        raise BadInput(f"{url[:200]} is no http or https URL")
    if daemon.halts.reason:
        raise Refused(f"work is halted: {daemon.halts.reason}")
    with daemon.janitor.unlisted_task("try", options, for_queue=False) as task:
        daemon.store.write(building.start_trial, task, url)
        while not (rows := daemon.store.read(results.in_order, task.id, 0, 1)):
            if daemon.store.read(records.load, task.id) is None:
                raise Refused("this node lost its lease meanwhile. Try again.")
            daemon.queue_changed.wait(POLL_SECONDS)
            caller.check_is_there()
    return msgspec.json.encode({"result": shown_row(task, rows[0]), "steps": rows[0].result.steps or []}).decode()
