"""Ops that look after the daemon itself."""

import os
import secrets
import tempfile
from collections.abc import Callable
from pathlib import Path

import gevent
from gevent.event import Event

from scraperd.model.errors import Refused
from scraperd.model.limits import MIB
from scraperd.protocol import messages
from scraperd.store.base import Store
from scraperd.store.sqlite import SqliteStore
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.startup import BACKUP_PREFIX
from scraperd.system.log import logger


class AdminOps:
    def __init__(self, store: Store, state_dir: Path, reload: Callable[[], list[str]], stopping: Event) -> None:
        self._store = store
        self._state_dir = state_dir
        self._reload = reload
        self._stopping = stopping

    def backup(self, caller: Caller, request: messages.Backup) -> int:
        """The copy is made in the state folder and sent from there: the daemon opens no path that a client names."""
        if not isinstance(self._store, SqliteStore):
            raise Refused("the store is a PostgreSQL database. Back it up with pg_dump.")
        folder = self._state_dir if self._state_dir.is_dir() else Path(tempfile.gettempdir())  # it may have been moved
        path = folder / f"{BACKUP_PREFIX}{secrets.token_hex(8)}"
        try:
            path.touch(0o600)
            self._store.copy_to(path)
            copy = path.open("rb")
        except OSError as error:
            raise Refused(f"the disk at {folder} has no room for the copy ({error.strerror})") from None
        finally:
            path.unlink(missing_ok=True)
        with copy:
            while part := copy.read(MIB):
                caller.send("chunk", part)
                gevent.sleep(1e-6)
            logger.info("gave a backup to %s", caller.who)
            return copy.tell()

    def reload(self, caller: Caller, request: messages.Reload) -> list[str]:
        return self._reload()

    def shutdown(self, caller: Caller, request: messages.Shutdown) -> int:
        logger.info("%s asked for a shutdown", caller.who)
        caller.stay_connected()
        self._stopping.set()
        return os.getpid()
