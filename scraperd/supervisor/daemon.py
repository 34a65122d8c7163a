"""Builds the parts of the supervisor, connects them, and starts, reloads and stops them."""

import signal
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import monotonic

import gevent
import msgspec
from gevent.pool import Group
from gevent.socket import socket

from scraperd import __version__
from scraperd.model.errors import BadInput, Refused, Unavailable
from scraperd.store import queue
from scraperd.store.base import Notification, Store
from scraperd.supervisor.background import BackgroundWorker, Purger
from scraperd.supervisor.config import KEYS_NEEDING_RESTART, ConfigFile, check_supported
from scraperd.supervisor.control.context import OpContext, TaskViews
from scraperd.supervisor.control.lists import ListImporter
from scraperd.supervisor.control.metrics import MetricsCollector, MetricsListener
from scraperd.supervisor.control.ops import HANDLERS
from scraperd.supervisor.control.server import ControlServer
from scraperd.supervisor.control.waiters import Waiters
from scraperd.supervisor.dispatcher import Dispatcher
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.fleet.progress import ProgressTracker
from scraperd.supervisor.fleet.spawn import SpawnedEngine
from scraperd.supervisor.greenlets import Broadcast, GreenletSupervisor
from scraperd.supervisor.halts import DiskMonitor, Halts
from scraperd.supervisor.membership import Membership
from scraperd.supervisor.outage import OutageMonitor
from scraperd.supervisor.planner import Planner
from scraperd.supervisor.recorder import Recorder
from scraperd.system.log import logger
from scraperd.system.systemd import Notifier

HOOK_GRACE = 2.0
STATUS_SECONDS = 2.0


class Daemon:
    """The running supervisor.

    No part imports this class. Each is given the parts that it uses, and where one must call a part that is
    built after it, the constructor sets a callback.
    """

    def __init__(
        self, file: ConfigFile, store: Store, state_dir: Path, listener: socket, first_engine: SpawnedEngine | None
    ) -> None:
        started_at = monotonic()
        self._file, self._store, self._socket = file, store, listener.getsockname()
        self._greenlets = greenlets = GreenletSupervisor()
        self._halts = halts = Halts()
        self._disk = disk = DiskMonitor(state_dir, file, halts, store)
        self._committed = Broadcast()  # notified after each commit, this node's or another's
        self._queue_changed = Broadcast()

        # The engines, and what passes between them and the store
        self._fleet = fleet = Fleet(file, greenlets.spawn_critical, first_engine)
        self._progress = progress = ProgressTracker()
        self._recorder = recorder = Recorder(store, halts)
        outages = OutageMonitor(file, fleet, recorder, greenlets.spawn_critical)
        self._planner = planner = Planner(store, halts, fleet, progress, outages)
        fleet.listener = Dispatcher(store, halts, fleet, progress, recorder, outages, planner, greenlets.spawn_critical)
        self._membership = membership = Membership(file, store, halts, fleet, planner, recorder)

        # Work beside the crawl
        self._background = background = BackgroundWorker(file, store, self._socket, lambda: membership.lease_end)
        self._purger = purger = Purger(store)
        self._maintenance = Group()  # greenlets that are killed first at shutdown, so that they start nothing new

        # What clients reach
        views = TaskViews(file, store, halts, recorder, progress, outages)
        self._metrics = metrics = MetricsCollector(store, planner, fleet, progress, recorder)
        context = OpContext(
            config_file=file,
            store=store,
            state_dir=state_dir,
            started_at=started_at,
            views=views,
            loader=ListImporter(store, purger, disk, state_dir),
            waiters=Waiters(store),
            planner=planner,
            recorder=recorder,
            fleet=fleet,
            progress=progress,
            membership=membership,
            halts=halts,
            background=background,
            purger=purger,
            metrics=metrics,
            queue_changed=self._queue_changed,
            committed=self._committed,
            stopping=greenlets.stopping,
            reload=self._reload,
        )
        handlers = {request_type: partial(handler, context) for request_type, handler in HANDLERS.items()}
        self._server = ControlServer(listener, handlers, disk.check_store)
        self._metrics_listener = MetricsListener(file, metrics.render)

        outages.on_change = planner.replan
        halts.on_change = self._on_halt_change
        store.validate_options = partial(check_supported, file.config.browser)
        store.on_notification, store.on_failure = self._on_store_change, halts.write_failed

    def run(self) -> int:
        """Serves until a signal, a client or a fatal error stops the daemon, and returns the exit code."""
        notifier = Notifier()
        gevent.signal_handler(signal.SIGHUP, self._greenlets.call_logging_errors, "reloading", self._reload_at_signal)
        for number in (signal.SIGTERM, signal.SIGINT):
            gevent.signal_handler(number, self._greenlets.stopping.set)
        self._start()
        acceptor = self._greenlets.spawn_restarting("accepting clients", self._server.accept_forever)
        logger.info("scraperd %s listens on %s, with the store %s", __version__, self._socket, self._store.description)
        notifier.notify("READY=1", _status_line(self._planner))
        if notifier.is_connected:
            self._greenlets.spawn_restarting("the status line", _notify_systemd_forever, self._planner, notifier)

        self._greenlets.stopping.wait()
        logger.info("stopping")
        notifier.notify("STOPPING=1")
        acceptor.kill()
        self._stop()
        logger.info("stopped")
        return self._greenlets.exit_code

    def _start(self) -> None:
        """Joins the cluster, starts the engines, and spawns the long-running greenlets."""
        spawn, spawn_restarting = self._greenlets.spawn_critical, self._greenlets.spawn_restarting
        self._metrics_listener.apply()
        self._disk.check()
        self._membership.maintain()
        self._planner.mark_stale()
        self._store.listen()
        spawn(self._planner.refresh_forever)
        spawn(self._recorder.commit_forever)
        spawn_restarting("watching the engines", self._fleet.watch_forever)
        spawn_restarting("retrying the store", self._halts.retry_writes_forever, self._store)
        spawn(self._membership.acknowledge_forever)
        self._maintenance.add(spawn(self._membership.maintain_forever))
        self._maintenance.add(spawn_restarting("looking for background work", self._background.poll_forever))
        self._maintenance.add(spawn_restarting("purging", self._purger.purge_forever))
        self._maintenance.add(spawn_restarting("checking the disk", self._disk.check))
        self._maintenance.add(spawn_restarting("measuring the cores", self._progress.measure_cores))

    def _stop(self) -> None:
        """Gives requests and hooks time to finish, commits the outcomes, leaves the cluster and closes the store."""
        self._maintenance.kill()
        background = gevent.spawn(self._background.stop, HOOK_GRACE)
        self._membership.stop_fetching()
        background.join()
        self._membership.leave()
        self._server.drop_clients()
        gevent.spawn(self._store.close).join(3)

    def _reload(self) -> list[str]:
        """Reads the config file again and applies it. Returns a note for each changed key that needs a restart.

        If the new config is invalid or cannot be applied, this raises and the old config stays in force.
        """
        old = self._file.config
        try:
            new = self._file.read()
            fixed = {key: getattr(old, key) for key in KEYS_NEEDING_RESTART if getattr(old, key) != getattr(new, key)}
            self._file.config = msgspec.structs.replace(new, **fixed)
            self._metrics_listener.apply()
            # This must be a new object, so that the store uses no result that it cached for the old one.
            self._store.validate_options = partial(check_supported, new.browser)
            self._store.write(queue.reset_declines)
            self._store.write(queue.set_default_slots, new.max_active_tasks)
        except (BadInput, Refused) as error:
            self._file.config, self._store.validate_options = old, partial(check_supported, old.browser)
            self._metrics_listener.apply()
            logger.error("the config was not reloaded, and the old one stays: %s", error)
            raise (Unavailable if isinstance(error, Unavailable) else Refused)(
                f"{error} (the old config stays)"
            ) from None
        self._disk.check()
        self._planner.replan()
        self._membership.renew_soon()
        self._background.wake()
        notes = [f"{key} has changed, which takes a restart" for key in fixed]
        logger.info("reloaded the config%s", "".join(f"; {note}" for note in notes))
        return notes

    def _reload_at_signal(self) -> None:
        with suppress(Refused):  # it is in the log
            self._reload()

    def _on_halt_change(self) -> None:
        self._planner.replan()
        self._planner.mark_stale()

    def _on_store_change(self, notification: Notification) -> None:
        """Wakes the parts that a commit concerns. The store calls this for this node's commits and for other nodes'."""
        for line in notification.log_lines:
            logger.info("%s", line)
        for line in notification.warnings:
            logger.warning("%s", line)
        if notification.queue_changed:
            self._queue_changed.notify_all()
            self._planner.mark_stale()
            if self._store.shared:
                self._membership.acknowledge_soon()
        if notification.work_changed:
            self._background.wake()
            self._purger.wake()
        if notification.nodes_changed and self._store.shared:
            self._membership.renew_soon()
        for task, hosts in notification.new_pending.items():
            self._fleet.notify_new_urls(task, hosts)
        self._metrics.changes.update(notification.changes)
        self._committed.notify_all()


def _notify_systemd_forever(planner: Planner, notifier: Notifier) -> None:
    """Sends systemd the status line every few seconds, with a keep-alive if the unit has a watchdog."""
    seconds = min(STATUS_SECONDS, (notifier.watchdog_seconds or float("inf")) / 3)
    while True:
        gevent.sleep(seconds)
        notifier.notify(*(["WATCHDOG=1"] if notifier.watchdog_seconds else []), _status_line(planner))


def _status_line(planner: Planner) -> str:
    """Returns the line that `systemctl status` shows: why work is halted, or the progress of the first few tasks."""
    if halted := planner.halted:
        return f"STATUS=Halted: {halted}"
    tasks = [task for task in planner.snapshot.tasks if task.stage == "listed"]
    progress = [f"{task.label}: {task.status}, {task.total - task.pending} of {task.total}" for task in tasks[:5]]
    return f"STATUS={'; '.join(progress) or 'Idle'}"
