"""The handlers that concern the daemon itself: its status, its engines' activity, backups, reloading and shutdown."""

import os
import secrets
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from hashlib import md5
from pathlib import Path
from time import monotonic

import gevent

from scraperd import __version__
from scraperd.model.errors import Refused, Unavailable
from scraperd.model.limits import MIB
from scraperd.protocol import messages
from scraperd.protocol.engine_messages import ActiveHost, EngineReply, Inspect, ToEngine
from scraperd.protocol.views import EngineView, FailureView, FetcherView, HostView, NodeView, StatusView
from scraperd.store import frontier, nodes, queue
from scraperd.store.sqlite import SqliteStore
from scraperd.supervisor.control.context import OpContext
from scraperd.supervisor.control.server import ClientConnection
from scraperd.supervisor.startup import BACKUP_PREFIX
from scraperd.system.log import logger

REPLY_SECONDS = 1.0  # an engine that takes longer to reply is left out
HOSTS_PER_COUNT = 16


def status(context: OpContext, client: ClientConnection, request: messages.StatusRequest) -> StatusView:
    """Returns the daemon's state.

    If the store does not answer within two seconds, that is given as the reason for a halt.
    """
    store, halted, members = context.store, context.planner.halted, []
    try:
        with gevent.Timeout(2, Unavailable(f"the store {store.description} does not answer")):
            totals = store.read(queue.totals)
            members = (
                store.read(nodes.live_nodes) if store.shared else [nodes.local_node(len(context.fleet.engine_slots))]
            )
    except Unavailable as error:
        totals, halted = (
            queue.QueueTotals(context.config_file.config.max_active_tasks, 0, False, {}, 0),
            halted or str(error),
        )
    for engine in context.fleet.engines:
        if not engine.rss:
            engine.measure()
    return StatusView(
        pid=os.getpid(),
        version=__version__,
        uptime=int(monotonic() - context.started_at),
        store=store.description,
        slots=totals.slots,
        slots_used=totals.used,
        tasks=totals.tasks,
        halted=halted,
        engines=[
            EngineView(pid=e.pid, rss=e.rss, cpu_percent=e.cpu_percent, browser=e.browser)
            for e in context.fleet.engines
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


def metrics(context: OpContext, client: ClientConnection, request: messages.MetricsRequest) -> str:
    return context.metrics.render().decode()


def fetchers(context: OpContext, client: ClientConnection, request: messages.FetchersRequest) -> list[FetcherView]:
    """Lists the fetchers of all engines, and an idle one for each thread that a task is not using."""
    answers = _ask_engines(context, lambda serial: Inspect(serial, "fetchers"))
    views = [view for answer in answers for view in answer.fetchers]
    running = Counter(view["task"] for view in views if view["state"] == "run")
    threads = context.progress.threads(task.id for task in context.planner.snapshot.tasks)
    # A free thread belongs to no engine until one needs it, so it is listed from here.
    for task in context.planner.snapshot.tasks:
        for index in range(running[task.id], threads[task.id]) if task.stage == "listed" else ():
            name = md5(f"{context.started_at} {task.id} {index}".encode(), usedforsecurity=False).hexdigest()
            alive = round(task.options.timeout)
            views.append(FetcherView(name=f"fetcher_{name}", task=task.id, state="idle", host=None, alive=alive))
    order = ("run", "lock", "wait", "idle")
    return sorted(views, key=lambda view: (view["task"], order.index(view["state"]), view["host"] or ""))


def hosts(context: OpContext, client: ClientConnection, request: messages.HostsRequest) -> list[HostView]:
    """Lists the hosts that the engines are working on.

    Those in a cool-down come first, and then those with the most pending URLs.
    """
    tasks = {task.id: task for task in context.planner.snapshot.tasks}

    def size(host: ActiveHost) -> int:
        return sum(tasks[task].busiest.get(host.key, ("", 0))[1] for task in host.tasks if task in tasks)

    active = [
        host for answer in _ask_engines(context, lambda serial: Inspect(serial, "hosts")) for host in answer.hosts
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
            counts = context.store.read(frontier.count_pending, task, [host.key for host in part])
            for host, count in zip(part, counts, strict=True):
                host.view["pending"] += count
    return [host.view for host in resting + sorted(busy, key=lambda host: -host.view["pending"])]


def failures(context: OpContext, client: ClientConnection, request: messages.FailuresRequest) -> list[FailureView]:
    return context.recorder.failures()


def _ask_engines(context: OpContext, make_request: Callable[[int], ToEngine]) -> list[EngineReply]:
    """Sends a request to all engines at once, and returns the replies that arrive in time."""
    asking = [gevent.spawn(engine.ask, make_request, REPLY_SECONDS) for engine in context.fleet.engines]
    return [answer for asked in asking if (answer := asked.get())]


def backup(context: OpContext, client: ClientConnection, request: messages.BackupRequest) -> int:
    """Sends a copy of the SQLite store in chunks, and returns its size.

    The copy is made in the state folder and sent over the socket, because the daemon opens no path that a client names.
    """
    if not isinstance(context.store, SqliteStore):
        raise Refused("the store is a PostgreSQL database. Back it up with pg_dump.")
    folder = context.state_dir if context.state_dir.is_dir() else Path(tempfile.gettempdir())  # it may have been moved
    path = folder / f"{BACKUP_PREFIX}{secrets.token_hex(8)}"
    try:
        path.touch(0o600)
        context.store.copy_to(path)
        copy = path.open("rb")
    except OSError as error:
        raise Refused(f"the disk at {folder} has no room for the copy ({error.strerror})") from None
    finally:
        path.unlink(missing_ok=True)
    with copy:
        while part := copy.read(MIB):
            client.send("chunk", part)
            gevent.sleep(1e-6)
        logger.info("gave a backup to %s", client.user)
        return copy.tell()


def reload(context: OpContext, client: ClientConnection, request: messages.ReloadRequest) -> list[str]:
    return context.reload()


def shutdown(context: OpContext, client: ClientConnection, request: messages.ShutdownRequest) -> int:
    """Begins a clean stop, and returns the daemon's pid."""
    logger.info("%s asked for a shutdown", client.user)
    client.keep_open_until_exit()
    context.stopping.set()
    return os.getpid()
