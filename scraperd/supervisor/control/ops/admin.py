"""Ops that look after the daemon itself."""

import os
import secrets

import gevent

from scraperd.model.errors import Refused
from scraperd.model.limits import MIB
from scraperd.protocol import messages
from scraperd.store.sqlite import SqliteStore
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.daemon import Daemon
from scraperd.supervisor.startup import BACKUP_PREFIX
from scraperd.system.log import logger


def backup(daemon: Daemon, caller: Caller, request: messages.Backup) -> int:
    """The copy is made in the state folder and sent from there, since the daemon opens no path that a client names."""
    if not isinstance(daemon.store, SqliteStore):
        raise Refused("the store is a PostgreSQL database. Back it up with pg_dump.")
    path = daemon.state_dir / f"{BACKUP_PREFIX}{secrets.token_hex(8)}"
    try:
        path.touch(0o600)
        daemon.store.copy_to(path)
        copy = path.open("rb")
    except OSError as error:
        raise Refused(f"the disk at {daemon.state_dir} has no room for the copy ({error.strerror})") from None
    finally:
        path.unlink(missing_ok=True)
    with copy:
        while part := copy.read(MIB):
            caller.send("chunk", part)
            gevent.sleep(1e-6)
        logger.info("gave a backup to %s", caller.who)
        return copy.tell()


def reload(daemon: Daemon, caller: Caller, request: messages.Reload) -> list[str]:
    return daemon.reload()


def shutdown(daemon: Daemon, caller: Caller, request: messages.Shutdown) -> int:
    logger.info("%s asked for a shutdown", caller.who)
    caller.stay_connected()
    daemon.stopping.set()
    return os.getpid()
