"""Sees chores through: those that commands have just promised, and those that a crash or a dead node left."""

from collections.abc import Callable
from contextlib import suppress

import gevent
from gevent.event import Event
from gevent.pool import Group

from scraperd.model.errors import Unavailable
from scraperd.store import background
from scraperd.store.base import Store
from scraperd.store.records import BackgroundWork
from scraperd.supervisor.configuration import ConfigFile
from scraperd.supervisor.halts import RETRY_SECONDS
from scraperd.supervisor.pacing import Stride
from scraperd.supervisor.upkeep.hooks import run_hook
from scraperd.system.clock import uptime
from scraperd.system.log import logger

LOOK_SECONDS = 5.0
HOOKS_AT_ONCE = 8


class Chores:
    def __init__(self, file: ConfigFile, store: Store, socket: str, lease_end: Callable[[], float]) -> None:
        self._file, self._store, self._socket, self._lease_end = file, store, socket, lease_end
        self._running: dict[int, gevent.Greenlet[..., BackgroundWork | None]] = {}
        self._hooks = Group()
        self._unknown_hooks: set[str] = set()
        self._due = Event()

    def look_soon(self) -> None:
        self._due.set()

    def look_forever(self) -> None:
        while True:
            self._due.clear()
            with suppress(Unavailable):
                for chore in self._store.read(background.available_work):
                    if (
                        chore.id not in self._running
                        and self._can_do(chore)
                        and self._store.write(background.claim, chore)
                    ):
                        self._start(chore)
            self._due.wait(LOOK_SECONDS)

    def finish(self, chore: BackgroundWork) -> BackgroundWork | None:
        """Waits for its end, which comes even if the caller goes away. None if its task went, or another took it."""
        return self._start(chore).get()

    def stop(self, seconds: float) -> None:
        """Whatever is cut short goes on at the next start."""
        self._hooks.join(timeout=seconds)
        gevent.killall(list(self._running.values()), timeout=1)

    def _can_do(self, chore: BackgroundWork) -> bool:
        if chore.kind != "hook":
            return True
        if chore.hook not in (*self._file.config.hooks, *self._unknown_hooks):
            self._unknown_hooks.add(chore.hook)
            logger.warning("task %d waits for the hook %s, which this config lacks", chore.task, chore.hook)
        may_start = len(self._hooks) < HOOKS_AT_ONCE and uptime() < self._lease_end()
        return may_start and chore.hook in self._file.config.hooks

    def _start(self, chore: BackgroundWork) -> "gevent.Greenlet[..., BackgroundWork | None]":
        if chore.id not in self._running:
            is_hook = chore.kind == "hook"
            greenlet = self._hooks.spawn(self._run_hook, chore) if is_hook else gevent.spawn(self._step_through, chore)
            self._running[chore.id] = greenlet
            greenlet.rawlink(lambda _: self._running.pop(chore.id))
        return self._running[chore.id]

    def _step_through(self, chore: BackgroundWork) -> BackgroundWork | None:
        stride = Stride(least=100)
        is_next = False
        while True:
            try:
                if not (is_next := is_next or self._store.read(background.is_next, chore)):
                    gevent.sleep(0.05)
                    continue
                with stride.step() as rows:
                    stepped = self._store.write(background.run_step, chore.id, rows)
            except Unavailable:
                gevent.sleep(RETRY_SECONDS)
                continue
            if stepped is None or stepped[1]:
                return stepped[0] if stepped else None

    def _run_hook(self, chore: BackgroundWork) -> BackgroundWork | None:
        config, env = self._file.config, {"SCRAPERD_SOCKET": self._socket, "SCRAPERD_TASK": str(chore.task)}
        command = config.hooks.get(chore.hook)
        verdict = command and run_hook(command, chore.stdin, env, config.hook_timeout, self._lease_end)
        while verdict:
            try:
                self._store.write(background.finish_hook, chore, verdict)
                return chore
            except Unavailable:
                gevent.sleep(RETRY_SECONDS)
        return None
