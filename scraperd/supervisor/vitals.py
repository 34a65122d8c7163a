"""Runs the daemon's greenlets: it stops when a vital one fails, and outlasts the failure of a side job."""

from collections.abc import Callable
from time import monotonic
from typing import Any

import gevent
from gevent.event import Event

from scraperd.model.errors import ScraperdError
from scraperd.system.log import logger

AGAIN_SECONDS = 1.0
COMPLAIN_SECONDS = 60.0


class Vitals:
    def __init__(self) -> None:
        self.stopping = Event()
        self.exit_code = 0
        self._quiet_until: dict[str, float] = {}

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

    def spawn_aside(self, name: str, job: Callable[..., object], *args: object) -> "gevent.Greenlet[..., Any]":
        """Runs a side job, and again a second after each time that it ends or fails."""

        def again_and_again() -> None:
            while True:
                self.attempt(name, job, *args)
                gevent.sleep(AGAIN_SECONDS)

        return gevent.spawn(again_and_again)

    def attempt(self, name: str, job: Callable[..., object], *args: object) -> None:
        try:
            job(*args)
        except Exception as error:
            if monotonic() >= self._quiet_until.get(name, 0.0):
                self._quiet_until[name] = monotonic() + COMPLAIN_SECONDS
                is_ours = not isinstance(error, OSError | MemoryError | ScraperdError)
                logger.error("%s failed, and the daemon goes on: %r", name, error, exc_info=is_ours)

    def _fail(self) -> None:
        self.exit_code = 1
        self.stopping.set()
