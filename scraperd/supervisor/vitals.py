"""Runs the greenlets that the daemon cannot do without, and stops it when one of them fails."""

from collections.abc import Callable
from typing import Any

import gevent
from gevent.event import Event

from scraperd.model.errors import ScraperdError
from scraperd.system.log import logger


class Vitals:
    def __init__(self) -> None:
        self.stopping = Event()
        self.exit_code = 0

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
