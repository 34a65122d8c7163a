"""The steps before the daemon serves: locking the state folder, opening the store, and listening on the socket."""

import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from socket import AF_UNIX, SOMAXCONN
from socket import socket as blocking_socket
from time import monotonic

import msgspec
from gevent.socket import socket

from scraperd.model.config import Config
from scraperd.model.errors import BadInput, Refused, ScraperdError
from scraperd.model.limits import MAX_REQUEST_BYTES
from scraperd.protocol.frames import FrameStream
from scraperd.store.base import Store
from scraperd.store.intake import keep_scratch_files_in
from scraperd.store.sqlite import FILE_NAME, SqliteStore
from scraperd.supervisor.config import ConfigFile
from scraperd.system import systemd
from scraperd.system.log import logger

BACKUP_PREFIX = "backup-in-progress-"
_FLOCK = struct.Struct("hhqqi4x")
_REJECT_TOTAL_SECONDS = 5.0
_REJECT_CLIENT_SECONDS = 0.5


def lock_state_dir(folder: Path) -> None:
    """Creates the state folder and locks it for the life of this process. Raises Refused if another daemon holds it.

    It is a POSIX lock, so it cannot go stale: the kernel drops it when its holder dies, and can name the holder's pid.
    """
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


def open_store(config: Config, folder: Path) -> Store:
    if config.store is None:
        return SqliteStore(folder)
    with _needing_psycopg():
        from scraperd.store.postgres import PostgresStore
    return PostgresStore(config.store)


def check_store(file: ConfigFile) -> None:
    """Raises BadInput if the config's `store` URL is invalid or its driver is missing. It does not connect."""
    if file.config.store:
        try:
            open_store(file.config, Path()).close()
        except BadInput as error:
            raise BadInput(f"{file.path}: {error}") from None


def move_store(config: Config, folder: Path) -> None:
    """Copies the state folder's SQLite store into the PostgreSQL database that the config names."""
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
    """Turns a failed import of the PostgreSQL driver into a message that says how to install it."""
    try:
        yield
    except ImportError:
        raise BadInput(
            "a PostgreSQL store needs psycopg: install scraperd with its extra, scraperd[postgres]"
        ) from None


@contextmanager
def listening(path: Path) -> Iterator[socket]:
    """Yields the listening control socket.

    That is the one that systemd passed, or else a new one at `path`, which is removed afterwards.
    """
    if (fd := systemd.passed_socket()) is not None:
        yield socket(fileno=fd)  # systemd owns the socket file, and removes it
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
    """Removes a socket file that a dead daemon left. Raises Refused if it is in use, or is not a socket."""
    if path.is_socket():
        with socket(AF_UNIX) as client:
            if client.connect_ex(str(path)) == 0:
                raise Refused(f"another daemon is listening on {path}. Name another socket with --socket.")
        path.unlink()
    elif path.exists():
        raise Refused(f"{path} exists and is no socket. Name another with --socket.")


def reject_waiting_clients(reason: str) -> None:
    """Tells the clients that wait on systemd's socket why the daemon could not start, and disconnects them.

    Otherwise systemd would start the service again for as long as a connection waits, whatever the exit code was.
    """
    if (fd := systemd.passed_socket()) is None:
        return
    # The kind is not `unavailable`, because a client would then try again.
    answer = msgspec.msgpack.encode({"error": {"kind": Refused.kind, "message": f"the daemon cannot start: {reason}"}})
    give_up = monotonic() + _REJECT_TOTAL_SECONDS
    with blocking_socket(fileno=fd) as listener, suppress(OSError):  # accept() raises once nobody waits
        listener.setblocking(False)
        while monotonic() < give_up:
            with listener.accept()[0] as client, suppress(OSError, EOFError, ScraperdError):
                client.settimeout(_REJECT_CLIENT_SECONDS)
                frames = FrameStream(client, MAX_REQUEST_BYTES)
                frames.send(answer)
                frames.receive()  # closing with the request unread would reset the connection
