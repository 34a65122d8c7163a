"""The reasons for which all of this node's fetching stands still."""

from collections.abc import Callable
from typing import Literal

import gevent
from gevent.event import Event

from scraperd.model.errors import Unavailable
from scraperd.store import queue
from scraperd.store.base import Store
from scraperd.system.log import logger

Cause = Literal["displaced", "low_disk", "write", "results", "read", "feed", "lease"]
RETRY_SECONDS = 0.5


class Halts:
    def __init__(self) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._reasons: dict[Cause, str] = {}
        self._write_failed = Event()

    @property
    def reason(self) -> str | None:
        """A displaced store comes first, since it alone loses something if nobody acts."""
        return self._reasons.get("displaced") or next(iter(self._reasons.values()), None)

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

    def test_writes_forever(self, store: Store) -> None:
        while self._write_failed.wait():
            gevent.sleep(RETRY_SECONDS)
            self._write_failed.clear()
            try:
                store.write(queue.check_writable)
            except Unavailable:
                continue
            self.set("write", None)
