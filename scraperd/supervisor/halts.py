"""The reasons for which all of this node's fetching stands still."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import gevent
import psutil
from gevent.event import Event

from scraperd.model.errors import Unavailable
from scraperd.model.units import show_size
from scraperd.store import queue
from scraperd.store.base import Store
from scraperd.supervisor.configuration import ConfigFile
from scraperd.system.log import logger

Cause = Literal["low_disk", "write", "results", "read", "feed", "lease"]
RETRY_SECONDS = 0.5


class Halts:
    def __init__(self) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._reasons: dict[Cause, str] = {}
        self._write_failed = Event()

    @property
    def reason(self) -> str | None:
        return next(iter(self._reasons.values()), None)

    @property
    def low_disk(self) -> str | None:
        return self._reasons.get("low_disk")

    def set(self, cause: Cause, reason: str | None) -> None:
        """None lifts it."""
        before = self.reason
        if reason:
            self._reasons[cause] = reason
        else:
            self._reasons.pop(cause, None)
        if bool(before) != bool(self.reason):
            if self.reason:
                logger.error("work is halted: %s. It resumes by itself when that is over.", self.reason)
            else:
                logger.warning("work resumes")
            self.on_change()

    def write_failed(self, error: Unavailable) -> None:
        self.set("write", str(error))
        self._write_failed.set()

    def test_writes_forever(self, store: Store) -> None:
        while self._write_failed.wait():
            gevent.sleep(RETRY_SECONDS)
            self._write_failed.clear()
            try:
                store.write(queue.touch)
            except Unavailable:
                continue
            self.set("write", None)

    def check_disk(self, folder: Path, file: ConfigFile) -> None:
        try:
            free, least = psutil.disk_usage(str(folder)).free, file.config.min_free_disk
        except OSError as error:
            self.set("low_disk", f"the disk at {folder} cannot be read ({error.strerror})")
            return
        reason = f"the disk at {folder} has {show_size(free)} free, less than min_free_disk ({show_size(least)})"
        self.set("low_disk", reason if free < least else None)
