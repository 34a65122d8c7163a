"""Helpers for the supervisor's greenlets: handling their failures, waking them, and batching long work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

import gevent
from gevent.event import Event

from scraperd.model.errors import ScraperdError
from scraperd.system.log import logger

RESTART_SECONDS = 1.0
LOG_INTERVAL_SECONDS = 60.0
STEP_SECONDS = 0.015
POLL_SECONDS = 0.25  # how often to look for new results, since other nodes do not announce theirs


class GreenletSupervisor:
    """Spawns the daemon's long-running greenlets, and stops the daemon or restarts the greenlet if one fails."""

    def __init__(self) -> None:
        self.stopping = Event()
        self.exit_code = 0
        self._quiet_until: dict[str, float] = {}

    def spawn_critical(self, function: Callable[..., object], *args: object) -> "gevent.Greenlet[..., Any]":
        """Spawns a greenlet that the daemon cannot do without. If it raises, the daemon stops with exit code 1.

        A daemon that went on without it would only hang, whereas one that exits is restarted by systemd.
        """

        def run() -> None:
            try:
                function(*args)
            except ScraperdError as error:
                logger.critical("%s", error)
                self._fail()
            except Exception:
                logger.critical("a fault in scraperd; stopping", exc_info=True)
                self._fail()

        return gevent.spawn(run)

    def spawn_restarting(
        self, name: str, function: Callable[..., object], *args: object
    ) -> "gevent.Greenlet[..., Any]":
        """Spawns a greenlet that calls the function in a loop, with a pause of a second after each call.

        Exceptions are logged, and do not end the loop.
        """

        def run_forever() -> None:
            while True:
                self.call_logging_errors(name, function, *args)
                gevent.sleep(RESTART_SECONDS)

        return gevent.spawn(run_forever)

    def call_logging_errors(self, name: str, function: Callable[..., object], *args: object) -> None:
        """Calls the function, and logs an exception in place of raising it.

        Each `name` is logged at most once a minute.
        """
        try:
            function(*args)
        except Exception as error:
            if monotonic() >= self._quiet_until.get(name, 0.0):
                self._quiet_until[name] = monotonic() + LOG_INTERVAL_SECONDS
                is_bug = not isinstance(error, OSError | MemoryError | ScraperdError)
                logger.error("%s failed, and the daemon goes on: %r", name, error, exc_info=is_bug)

    def _fail(self) -> None:
        self.exit_code = 1
        self.stopping.set()


class Broadcast:
    """A condition variable for greenlets. A notification wakes only those that are waiting at that moment."""

    def __init__(self) -> None:
        self._event = Event()

    def notify_all(self) -> None:
        event, self._event = self._event, Event()
        event.set()

    def wait(self, seconds: float) -> None:
        self._event.wait(seconds)

    def wait_until(self, condition: Callable[[], object], seconds: float = float("inf")) -> bool:
        """Waits until the condition holds, and returns False if `seconds` pass first.

        The condition is checked after each notification, and at least once a second.
        """
        deadline = monotonic() + seconds
        while not condition():
            if (left := deadline - monotonic()) <= 0:
                return False
            self.wait(min(left, 1.0))
        return True


class AdaptiveBatchSize:
    """Chooses how many rows long work handles in one transaction, so that each takes about `STEP_SECONDS`.

    Commands can then run between the transactions, however large the rows and however slow the disk.
    """

    def __init__(self, first: int = 64, least: int = 16, most: int = 8000) -> None:
        self._rows, self._least, self._most = first, least, most

    @contextmanager
    def step(self) -> Iterator[int]:
        """Yields the number of rows for one step, and adjusts the next number by how long the `with` block took."""
        started = monotonic()
        try:
            yield self._rows
        except Exception:  # it may have been too much at once
            self._rows = max(self._rows // 4, self._least)
            raise
        factor = min(max(STEP_SECONDS / (monotonic() - started + 1e-6), 0.8), 2.0)
        self._rows = min(max(round(self._rows * factor), self._least), self._most)
