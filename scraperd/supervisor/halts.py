"""Tracks the problems that halt all fetching on this node, such as a full disk or an unreachable store."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import gevent
import psutil
from gevent.event import Event

from scraperd.model.errors import Unavailable
from scraperd.model.text import format_size
from scraperd.store import queue
from scraperd.store.base import Store
from scraperd.supervisor.config import ConfigFile
from scraperd.system.log import logger

HaltCause = Literal["displaced", "low_disk", "write", "results", "read", "read_urls", "lease"]
RETRY_SECONDS = 0.5


class Halts:
    """The current reasons for a halt, at most one for each cause. Fetching goes on only while there is none.

    `on_change` is called when a halt begins or ends, so that the engines get a new plan.
    """

    def __init__(self) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._reasons: dict[HaltCause, str] = {}
        self._write_failed = Event()

    @property
    def reason(self) -> str | None:
        """The reason to show users, or None if work is not halted.

        A store file that was moved or deleted comes first, since only that loses data if nobody acts.
        """
        return self._reasons.get("displaced") or next(iter(self._reasons.values()), None)

    @property
    def low_disk(self) -> str | None:
        return self._reasons.get("low_disk")

    def set(self, cause: HaltCause, reason: str | None) -> None:
        """Sets the reason for one cause, or clears it if `reason` is None. A halt's start and end are logged."""
        before = self.reason
        if reason:
            self._reasons[cause] = reason
        else:
            self._reasons.pop(cause, None)
        is_displaced = cause == "displaced" and reason is not None and reason != before
        if is_displaced or bool(before) != bool(self.reason):
            if is_displaced:
                logger.error("work is halted: %s.", reason)
            elif self.reason:
                logger.error("work is halted: %s. It resumes by itself when that is over.", self.reason)
            else:
                logger.warning("work resumes")
            self.on_change()

    def write_failed(self, error: Unavailable) -> None:
        self.set("write", str(error))
        self._write_failed.set()

    def retry_writes_forever(self, store: Store) -> None:
        """After a write has failed, tries a small write twice a second, and clears that halt once one succeeds."""
        while self._write_failed.wait():
            gevent.sleep(RETRY_SECONDS)
            self._write_failed.clear()
            try:
                store.write(queue.check_writable)
            except Unavailable:
                continue
            self.set("write", None)


class DiskMonitor:
    """Halts work while the state folder's disk is short of space, or the SQLite file is no longer at its path."""

    def __init__(self, folder: Path, file: ConfigFile, halts: Halts, store: Store) -> None:
        self._folder, self._file, self._halts, self._store = folder, file, halts, store

    def check_store(self) -> None:
        """Halts work if the store's file was deleted, moved or replaced, and clears that halt once the file is back."""
        self._halts.set("displaced", problem := self._store.displaced())
        if problem:  # writes are then retried until they work, and each try empties SQLite's write-ahead log
            self._halts.write_failed(Unavailable(problem))

    def check(self) -> None:
        """Checks the store's file and the free space, and sets or clears their halts. It is called every second."""
        self.check_store()
        folder = self._folder
        try:
            free, least = psutil.disk_usage(str(folder)).free, self._file.config.min_free_disk
        except OSError as error:
            self._halts.set("low_disk", f"the disk at {folder} cannot be read ({error.strerror})")
            return
        reason = f"the disk at {folder} has {format_size(free)} free, less than min_free_disk ({format_size(least)})"
        self._halts.set("low_disk", reason if free < least else None)

    def require_free_space(self) -> None:
        """Raises Unavailable if the SQLite store's disk is short of space.

        It is called while a long list is loaded, since that could fill the disk so that not even `delete` would work.
        """
        self.check()
        if (reason := self._halts.low_disk) and not self._store.shared:
            raise Unavailable(f"{reason}. Nothing was added; make room, or delete a task.")
