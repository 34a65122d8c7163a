"""Builds the supervisor's parts, gives each what it needs, and starts, reloads and stops them."""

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
from scraperd.supervisor.configuration import NEED_A_RESTART, ConfigFile, check_doable
from scraperd.supervisor.control.loader import Loader
from scraperd.supervisor.control.metrics import Metrics, MetricsListener
from scraperd.supervisor.control.ops import handlers
from scraperd.supervisor.control.ops.admin import AdminOps
from scraperd.supervisor.control.ops.changes import ChangesOps
from scraperd.supervisor.control.ops.inspecting import InspectingOps
from scraperd.supervisor.control.ops.overview import OverviewOps
from scraperd.supervisor.control.ops.steering import SteeringOps
from scraperd.supervisor.control.ops.submitting import SubmittingOps
from scraperd.supervisor.control.ops.trials import TrialOps
from scraperd.supervisor.control.ops.viewing import ViewingOps
from scraperd.supervisor.control.server import ControlServer
from scraperd.supervisor.control.status_line import reassure_forever, status_line
from scraperd.supervisor.control.task_views import TaskViews
from scraperd.supervisor.disk import Disk
from scraperd.supervisor.fleet.engines import Fleet
from scraperd.supervisor.fleet.gauges import Gauges
from scraperd.supervisor.flow.dispatcher import Dispatcher
from scraperd.supervisor.flow.planner import Planner
from scraperd.supervisor.flow.recorder import Recorder
from scraperd.supervisor.flow.watches import Watches
from scraperd.supervisor.halts import Halts
from scraperd.supervisor.membership import Membership
from scraperd.supervisor.pacing import Bell
from scraperd.supervisor.upkeep.chores import Chores
from scraperd.supervisor.upkeep.janitor import Janitor
from scraperd.supervisor.vitals import Vitals
from scraperd.system.log import logger
from scraperd.system.systemd import Notifier

HOOK_GRACE = 2.0


class Daemon:
    """No part knows it. Where a part must reach one that is built after it, the call is wired here."""

    def __init__(self, file: ConfigFile, store: Store, state_dir: Path, listener: socket) -> None:
        started_at = monotonic()
        self._file, self._store, self._socket = file, store, listener.getsockname()
        self._vitals = vitals = Vitals()
        self._halts = halts = Halts()
        self._disk = disk = Disk(state_dir, file, halts, store)
        self._wrote = Bell()  # rings after each of this node's commits, and at news from the others
        self._queue_changed = Bell()

        # The engines, and what passes between them and the store
        self._fleet = fleet = Fleet(file, vitals.spawn)
        self._gauges = gauges = Gauges()
        self._recorder = recorder = Recorder(store, halts)
        watches = Watches(file, fleet, recorder, vitals.spawn)
        self._planner = planner = Planner(store, halts, fleet, gauges, watches)
        fleet.listener = Dispatcher(store, halts, fleet, gauges, recorder, watches, planner, vitals.spawn)
        self._membership = membership = Membership(file, store, halts, fleet, planner, recorder)

        # Work beside the crawl
        self._chores = chores = Chores(file, store, self._socket, lambda: membership.lease_end)
        self._janitor = janitor = Janitor(store)
        self._upkeep = Group()  # what must not start anything new once the daemon is stopping

        # What clients reach
        views = TaskViews(file, store, halts, recorder, gauges)
        self._metrics = metrics = Metrics(store, planner, fleet, gauges, recorder)
        ops = handlers(
            SubmittingOps(file, store, views, Loader(store, janitor, disk, state_dir), chores, planner),
            SteeringOps(file, store, views, membership, chores),
            ViewingOps(store, views, self._queue_changed, self._wrote),
            ChangesOps(store, views, self._wrote),
            TrialOps(file, store, halts, janitor, self._queue_changed),
            InspectingOps(store, planner, fleet, gauges, recorder, started_at),
            OverviewOps(file, store, planner, fleet, metrics, started_at),
            AdminOps(store, state_dir, self._reload, vitals.stopping),
        )
        self._server = ControlServer(listener, ops, disk.check_store)
        self._metrics_listener = MetricsListener(file, metrics.render)

        watches.on_change = planner.replan
        halts.on_change = self._halt_changed
        store.validate_options = partial(check_doable, file.config.browser)
        store.on_notification, store.on_failure = self._hear_news, halts.write_failed

    def run(self) -> int:
        """Serves until it is told to stop, and returns the exit code."""
        notifier = Notifier()
        gevent.signal_handler(signal.SIGHUP, self._vitals.attempt, "reloading", self._reload_at_signal)
        for number in (signal.SIGTERM, signal.SIGINT):
            gevent.signal_handler(number, self._vitals.stopping.set)
        self._start()
        acceptor = self._vitals.spawn_aside("accepting clients", self._server.accept_forever)
        logger.info("scraperd %s listens on %s, with the store %s", __version__, self._socket, self._store.description)
        notifier.notify("READY=1", status_line(self._planner))
        self._vitals.spawn_aside("the status line", reassure_forever, self._planner, notifier)

        self._vitals.stopping.wait()
        logger.info("stopping")
        notifier.notify("STOPPING=1")
        acceptor.kill()
        self._stop()
        logger.info("stopped")
        return self._vitals.exit_code

    def _start(self) -> None:
        spawn, aside = self._vitals.spawn, self._vitals.spawn_aside
        self._metrics_listener.apply()
        self._disk.check()
        self._membership.keep()
        self._planner.mark_stale()
        self._store.listen()
        spawn(self._planner.refresh_forever)
        spawn(self._recorder.commit_forever)
        aside("watching the engines", self._fleet.watch_forever)
        aside("trying the store", self._halts.test_writes_forever, self._store)
        spawn(self._membership.acknowledge_forever)
        self._upkeep.add(spawn(self._membership.keep_forever))
        self._upkeep.add(aside("looking for chores", self._chores.look_forever))
        self._upkeep.add(aside("purging", self._janitor.sweep_forever))
        self._upkeep.add(aside("checking the disk", self._disk.check))
        self._upkeep.add(aside("measuring the cores", self._gauges.measure_cores))

    def _stop(self) -> None:
        self._upkeep.kill()
        chores = gevent.spawn(self._chores.stop, HOOK_GRACE)
        self._membership.stop_fetching()
        chores.join()
        self._membership.leave()
        self._server.drop_clients()
        gevent.spawn(self._store.close).join(3)

    def _reload(self) -> list[str]:
        """Returns notes on what a reload cannot change. A wrong config is refused, and the old one stays."""
        old = self._file.config
        try:
            new = self._file.read()
            fixed = {key: getattr(old, key) for key in NEED_A_RESTART if getattr(old, key) != getattr(new, key)}
            self._file.config = msgspec.structs.replace(new, **fixed)
            self._metrics_listener.apply()
            self._store.validate_options = partial(
                check_doable, new.browser
            )  # a new one, so that no old verdict is remembered
            self._store.write(queue.reset_declines)
            self._store.write(queue.set_default_slots, new.max_active_tasks)
        except (BadInput, Refused) as error:
            self._file.config, self._store.validate_options = old, partial(check_doable, old.browser)
            self._metrics_listener.apply()
            logger.error("the config was not reloaded, and the old one stays: %s", error)
            raise (Unavailable if isinstance(error, Unavailable) else Refused)(
                f"{error} (the old config stays)"
            ) from None
        self._disk.check()
        self._planner.replan()
        self._membership.review()
        self._chores.look_soon()
        notes = [f"{key} has changed, which takes a restart" for key in fixed]
        logger.info("reloaded the config%s", "".join(f"; {note}" for note in notes))
        return notes

    def _reload_at_signal(self) -> None:
        with suppress(Refused):  # it is in the log
            self._reload()

    def _halt_changed(self) -> None:
        self._planner.replan()
        self._planner.mark_stale()

    def _hear_news(self, news: Notification) -> None:
        for line in news.log_lines:
            logger.info("%s", line)
        if news.queue_changed:
            self._queue_changed.ring()
            self._planner.mark_stale()
            if self._store.shared:
                self._membership.acknowledge_soon()
        if news.work_changed:
            self._chores.look_soon()
            self._janitor.look_soon()
        if news.nodes_changed and self._store.shared:
            self._membership.review()
        for task, hosts in news.new_pending.items():
            self._fleet.nudge(task, hosts)
        self._metrics.changes.update(news.changes)
        self._wrote.ring()
