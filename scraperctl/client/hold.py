"""Holds a job's name in the daemon while a client runs that job, so that no other client takes its task over."""

import threading
from collections.abc import Callable
from contextlib import suppress

from scraperctl.client.connection import OUTAGE_ERRORS, DaemonConnection
from scraperd.model.errors import Refused

_RETRY_SECONDS = 0.1


class NameHold:
    """Reserves a job's name in the daemon by keeping a connection open.

    If the daemon restarts, a thread opens a new connection.
    """

    def __init__(self, request: Callable[[], DaemonConnection]) -> None:
        """Reserves the name by calling `request`. Raises Refused if another client has it."""
        self._request = request
        self._released, self._lock = threading.Event(), threading.Lock()
        self._refusal: Refused | None = None
        self._connection = self._acquire()
        threading.Thread(target=self._renew_until_released, daemon=True).start()

    def check(self) -> None:
        """Raises Refused if another client took the name while the daemon was down.

        The caller must then write no outputs, since the other client will.
        """
        if self._refusal:
            raise self._refusal

    def release(self) -> None:
        with self._lock:
            self._released.set()
            self._connection.hang_up()

    def _acquire(self) -> DaemonConnection:
        connection = self._request()
        try:
            connection.receive()
        except BaseException:
            connection.__exit__()
            raise
        connection.set_timeout(None)
        return connection

    def _renew_until_released(self) -> None:
        while True:
            with self._connection as connection:
                connection.wait_for_close()
            if not self._reconnect():
                return

    def _reconnect(self) -> bool:
        """Asks for the name again until the daemon answers. Returns whether this client holds it."""
        while not self._released.wait(_RETRY_SECONDS):
            try:
                with suppress(*OUTAGE_ERRORS):
                    connection = self._acquire()
                    with self._lock:
                        self._connection = connection
                        if self._released.is_set():
                            connection.hang_up()
                    return True
            except Refused as refusal:
                self._refusal = refusal
                break
        return False
