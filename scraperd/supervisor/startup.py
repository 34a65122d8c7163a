"""What a daemon takes hold of before it serves: its state folder, its store and its socket."""

import fcntl
import os
import resource
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from socket import AF_UNIX, SOMAXCONN

from gevent.socket import socket

from scraperd.model.config import Config
from scraperd.model.errors import BadInput, Refused
from scraperd.store.base import Store
from scraperd.store.scratch import keep_scratch_files_in
from scraperd.store.sqlite import FILE_NAME, SqliteStore
from scraperd.supervisor.configuration import ConfigFile
from scraperd.system import systemd
from scraperd.system.log import logger

BACKUP_PREFIX = "backup-in-progress-"
_MOST_DESCRIPTORS = 2**20
_FLOCK = struct.Struct("hhqqi4x")


def claim_state_dir(folder: Path) -> None:
    """The kernel drops the lock when its holder dies, so a stale one cannot exist, and it knows the holder's pid."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        fd = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)  # open until the process ends
    except OSError as error:
        raise Refused(
            f"cannot use the state folder {folder}: {error.strerror}. Name another with --state-dir."
        ) from None
    try:
        fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        *_, pid = _FLOCK.unpack(fcntl.fcntl(fd, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0)))
        raise Refused(f"another scraperd, with pid {pid}, is using the state folder {folder}") from None
    for leftover in folder.glob(f"{BACKUP_PREFIX}*"):
        leftover.unlink()
    keep_scratch_files_in(folder)


def prepare_process() -> None:
    """Engines inherit the raised limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST_DESCRIPTORS)), hard))
    sys.setswitchinterval(0.001)  # the store's threads need the GIL briefly but often


def open_store(config: Config, folder: Path) -> Store:
    if config.store is None:
        return SqliteStore(folder)
    with _needing_psycopg():
        from scraperd.store.postgres import PostgresStore
    return PostgresStore(config.store)


def check_store(file: ConfigFile) -> None:
    """Refuses a `store` that could not be opened, without connecting."""
    if file.config.store:
        try:
            open_store(file.config, Path()).close()
        except BadInput as error:
            raise BadInput(f"{file.path}: {error}") from None


def move_store(config: Config, folder: Path) -> None:
    if config.store is None:
        raise BadInput('--move-to-postgres needs store = "postgresql://…" in the config')
    if not (folder / FILE_NAME).exists():
        raise BadInput(f"there is no store in {folder}. Name the daemon's state folder with --state-dir.")
    with _needing_psycopg():
        from scraperd.store.postgres import PostgresStore, move_to_postgres
    target = PostgresStore(config.store)
    rows = move_to_postgres(SqliteStore(folder), target)
    logger.info(
        "copied %d tasks, %d URLs and %d results to %s; %s is no longer used",
        *(rows["tasks"], rows["urls"], rows["results"], target.description, folder / FILE_NAME),
    )


@contextmanager
def _needing_psycopg() -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise BadInput(
            "a PostgreSQL store needs psycopg: install scraperd with its extra, scraperd[postgres]"
        ) from None


@contextmanager
def listening(path: Path) -> Iterator[socket]:
    if (fd := systemd.passed_socket()) is not None:
        yield socket(fileno=fd)  # systemd's to remove
        return
    listener = socket(AF_UNIX)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_if_stale(path)
        umask = os.umask(0o117)
        try:
            listener.bind(str(path))
        finally:
            os.umask(umask)
        listener.listen(SOMAXCONN)
    except OSError as error:
        raise Refused(f"cannot listen on {path}: {error.strerror or error}. Name another with --socket.") from None
    try:
        yield listener
    finally:
        path.unlink(missing_ok=True)


def _remove_if_stale(path: Path) -> None:
    if path.is_socket():
        with socket(AF_UNIX) as caller:
            if caller.connect_ex(str(path)) == 0:
                raise Refused(f"another daemon is listening on {path}. Name another socket with --socket.")
        path.unlink()
    elif path.exists():
        raise Refused(f"{path} exists and is no socket. Name another with --socket.")
