"""The supervisor's parts put together, with their start, reload and stop."""

from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any

import gevent
import msgspec
from gevent.event import Event
from gevent.pool import Group

from scraperd.model.errors import BadInput, Refused, ScraperdError, Unavailable
from scraperd.model.task import Task
from scraperd.protocol.views import TaskView
from scraperd.store import queue
from scraperd.store.base import News, Store
from scraperd.supervisor.configuration import NEED_A_RESTART, ConfigFile
from scraperd.supervisor.flow.dispatcher import Dispatcher
from scraperd.supervisor.halts import Halts
from scraperd.supervisor.membership import Membership
from scraperd.supervisor.pacing import Bell
from scraperd.supervisor.upkeep.chores import Chores
from scraperd.supervisor.upkeep.janitor import Janitor
from scraperd.system.log import logger

HOOK_GRACE = 2.0


class Daemon:
    def __init__(self, file: ConfigFile, store: Store, state_dir: Path, socket: str) -> None:
        self.file, self.store, self.state_dir, self.socket = file, store, state_dir, socket
        self.started_at = monotonic()
        self.stopping = Event()
        self.exit_code = 0
        self.wrote = Bell()  # rings after each of this node's commits, and at news from the others
        self.queue_changed = Bell()
        self.on_reload: Callable[[], None] = lambda: None
        self.halts = Halts()
        self.dispatcher = Dispatcher(file, store, self.halts, self.spawn)
        self.fleet = self.dispatcher.fleet
        self.membership = Membership(file, store, self.halts, self.dispatcher)
        self.chores = Chores(file, store, socket, lambda: self.membership.lease_end)
        self.janitor = Janitor(store)
        self._upkeep = Group()  # what must not start anything new once the daemon is stopping
        self.halts.on_change = self._halt_changed
        store.on_news, store.on_failure = self._hear_news, self.halts.write_failed

    def spawn(self, part: Callable[..., object], *args: object) -> "gevent.Greenlet[..., Any]":
        """A daemon that lacks one of its parts would only hang, so it exits, for systemd to start it again."""

        def vital() -> None:
            try:
                part(*args)
            except ScraperdError as error:
                logger.critical("%s", error)
                self._fail()
            except Exception:
                logger.critical("a fault in scraperd; stopping", exc_info=True)
                self._fail()

        return gevent.spawn(vital)

    def _fail(self) -> None:
        self.exit_code = 1
        self.stopping.set()

    def start(self) -> None:
        self._check_machine()
        self.membership.keep()
        self.dispatcher.mark_stale()
        self.store.listen()
        for part in (
            self.dispatcher.refresh_forever,
            self.dispatcher.recorder.commit_forever,
            self.fleet.watch_forever,
        ):
            self.spawn(part)
        self.spawn(self.halts.test_writes_forever, self.store)
        self.spawn(self.membership.acknowledge_forever)
        for part in (self.membership.keep_forever, self.chores.look_forever, self.janitor.sweep_forever, self._watch):
            self._upkeep.add(self.spawn(part))

    def stop(self) -> None:
        self._upkeep.kill()
        chores = gevent.spawn(self.chores.stop, HOOK_GRACE)
        self.membership.stop_fetching()
        chores.join()
        self.membership.leave()

    def reload(self) -> list[str]:
        """Returns notes on what a reload cannot change. A wrong config is refused, and the old one stays."""
        old = self.file.config
        try:
            new = self.file.read()
            fixed = {key: getattr(old, key) for key in NEED_A_RESTART if getattr(old, key) != getattr(new, key)}
            self.file.config = msgspec.structs.replace(new, **fixed)
            self.on_reload()
            self.store.write(queue.set_default_slots, new.max_active_tasks)
        except (BadInput, Refused) as error:
            self.file.config = old
            self.on_reload()
            logger.error("the config was not reloaded, and the old one stays: %s", error)
            raise (Unavailable if isinstance(error, Unavailable) else Refused)(
                f"{error} (the old config stays)"
            ) from None
        self._check_machine()
        self.dispatcher.replan()
        self.membership.review()
        self.chores.look_soon()
        notes = [f"{key} has changed, which takes a restart" for key in fixed]
        logger.info("reloaded the config%s", "".join(f"; {note}" for note in notes))
        return notes

    def view(self, task: Task, position: int | None) -> TaskView:
        disk_limits = bool(self.halts.reason) or self.dispatcher.recorder.is_slow
        return self.dispatcher.gauges.view(task, position, self.file.config.hosts, disk_limits)

    def show(self, reference: int | str) -> TaskView:
        return self.view(*self.store.read(queue.show, reference))

    def check_room(self) -> None:
        """For long lists, which could fill the disk so that not even `delete` would work."""
        self.halts.check_disk(self.state_dir, self.file)
        if (reason := self.halts.low_disk) and not self.store.shared:
            raise Unavailable(f"{reason}. Nothing was added; make room, or delete a task.")

    def _watch(self) -> None:
        while True:
            gevent.sleep(1)
            self._check_machine()

    def _check_machine(self) -> None:
        self.halts.check_disk(self.state_dir, self.file)
        if self.dispatcher.snapshot.tasks:
            self.dispatcher.gauges.measure_cores()

    def _halt_changed(self) -> None:
        self.dispatcher.replan()
        self.dispatcher.mark_stale()

    def _hear_news(self, news: News) -> None:
        for line in news.lines:
            logger.info("%s", line)
        if news.queue:
            self.queue_changed.ring()
            self.dispatcher.mark_stale()
            if self.store.shared:
                self.membership.acknowledge_soon()
        if news.chores:
            self.chores.look_soon()
            self.janitor.look_soon()
        if news.nodes and self.store.shared:
            self.membership.review()
        for task, hosts in news.pending.items():
            self.fleet.nudge(task, hosts)
        self.wrote.ring()
