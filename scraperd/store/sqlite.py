"""The default store: one SQLite file in the state folder, used by one node."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from gevent.threadpool import ThreadPool

from scraperd.model.errors import Refused, Unavailable
from scraperd.store.base import Access, Store, Tx, in_thread
from scraperd.store.queries import load_migrations, load_queries, log_migrations

FILE_NAME = "scraperd.db"
_OLDEST_SQLITE = (3, 34)  # RHEL 9 and Debian 11
_APPLICATION_ID = int.from_bytes(b"scrd")
_CHECK_WHOLE_BELOW = 100 * 10**6  # bytes; reading all of a larger store would hold up every start
_RESTORE = "It was left untouched. Restore a backup in its place, or move it away to start afresh."


def check_library() -> None:
    """Refuses to start with a SQLite that is too old. A node on PostgreSQL needs SQLite too, to sort lists."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise Refused(
            f"scraperd needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or newer, and this Python uses "
            f"{sqlite3.sqlite_version}. Upgrade the system's SQLite, or use a Python that has its own."
        )


@contextmanager
def sqlite_errors(path: Path, *, written: Path | None = None) -> Iterator[None]:
    """Raises Unavailable for a corrupt or locked file, or a full or failing disk. Errors in our SQL pass through."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise Unavailable(f"the store {path} is corrupt ({error}). {_RESTORE}") from None
        if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise Unavailable(f"the store {path} is locked by another program") from None
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_NOMEM")):
            raise Unavailable(f"the disk at {(written or path).parent} is full or failing ({error})") from None
        raise


class SqliteStore(Store):
    """A store in a SQLite file in WAL mode. Opening it checks the file and runs the migrations that it lacks."""

    shared = False

    def __init__(self, folder: Path) -> None:
        super().__init__(
            load_queries("sqlite", "queue", "urls", "frontier", "lookups", "bodies", "changes", "runs", "sqlite")
        )
        self._migrations = load_migrations("sqlite")
        self.path = folder / FILE_NAME
        self.description = f"sqlite:{self.path}"
        self._local = threading.local()
        self._connections: list[sqlite3.Connection] = []
        self._boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        self._clock_saved = False
        with sqlite_errors(self.path):
            self._migrate(self._check_file())
            # All connections open now, while there are surely descriptors to spare and the path leads to the store.
            self._spare = [self._connect() for _ in range(sum(pool.maxsize for pool in self._pools.values()))]
            self._copier, self._copying = self._connect(), ThreadPool(1)
        self._open_files = _OpenFiles(self.path)
        # The stored offset is reused until the next boot, so a jump of the wall clock does not move the store's clock.
        boot, offset = self.read(lambda tx: tx.rows("clock")[0])
        if boot == self._boot:
            self._clock_offset = offset

    def _check_file(self) -> int:
        """Returns the file's format, or 0 for a new store. Refuses a file that is corrupt, newer or not a store.

        The file is opened read-only, so one that is refused stays unchanged.
        """
        if not self.path.exists():
            return 0
        with closing(sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            [version], [owner] = (
                db.execute(f"PRAGMA {name}").fetchone() for name in ("user_version", "application_id")
            )
            if owner != _APPLICATION_ID and db.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise Refused(f"{self.path} is not a scraperd store. {_RESTORE}")
            if version > (known := len(self._migrations)):
                raise Refused(
                    f"the store {self.path} is from a newer scraperd (format {version}; this one knows {known}). "
                    "It was left untouched. Upgrade scraperd."
                )
            whole = not version or self.path.stat().st_size < _CHECK_WHOLE_BELOW
            for scope in [""] if whole else ["(queue)", "(tasks)", "(task_options)", "(chores)"]:
                if (finding := db.execute(f"PRAGMA quick_check{scope}").fetchone()[0]) != "ok":
                    raise Refused(f"the store {self.path} is corrupt ({finding.splitlines()[-1]}). {_RESTORE}")
        return int(version)

    def _migrate(self, version: int) -> None:
        """Runs each migration that follows `version`, in a transaction of its own."""
        if not self.path.exists():
            self.path.touch(0o600)  # it holds credentials, and its log files take its mode
        with closing(sqlite3.connect(self.path, isolation_level=None)) as db:
            if not version:
                db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            for number, script in enumerate(self._migrations[version:], version + 1):
                stamp = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {number}"
                db.executescript(f"BEGIN; {script}; {stamp}; COMMIT")
                if version:  # each is committed by itself, and a later one may fail
                    log_migrations(self.description, number - 1, number)
        if not version:
            log_migrations(self.description, 0, len(self._migrations))

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        db.executescript(
            "PRAGMA synchronous = FULL; PRAGMA cache_size = -2000; PRAGMA journal_size_limit = 8000000;"
            "PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY; SELECT 1 FROM queue"
        )
        self._connections.append(db)
        return db

    def _own_connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "db"):
            self._local.db = self._spare.pop() if self._spare else self._connect()
        db: sqlite3.Connection = self._local.db
        return db

    @contextmanager
    def _transaction(self, access: Access) -> Iterator[sqlite3.Connection]:
        with sqlite_errors(self.path):
            db = self._own_connection()
            if access != "read" and (problem := self.displaced()):
                _truncate_wal(db)  # it may now lie beside another file, which it would corrupt at the next start
                raise Unavailable(problem)
            db.execute("BEGIN" if access == "read" else "BEGIN IMMEDIATE")
            try:
                yield db
                db.execute("COMMIT")
                self._clock_saved |= access == "write"
            finally:
                if db.in_transaction:
                    db.execute("ROLLBACK")

    def displaced(self) -> str | None:
        return self._open_files.problem()

    def _after_begin(self, tx: Tx, access: Access) -> None:
        if access == "write" and not self._clock_saved:
            tx.run("set_clock", boot=self._boot, offset=self._clock_offset)

    def _before_commit(self, tx: Tx, access: Access) -> None:
        """Does nothing, since there are no other nodes to notify."""

    def listen(self) -> None:
        """Does nothing, since there are no other nodes to hear from."""

    def reclaim(self) -> bool:
        def step() -> bool:
            with sqlite_errors(self.path):
                db = self._own_connection()
                db.executescript("PRAGMA incremental_vacuum(500)")
                if db.execute("PRAGMA freelist_count").fetchone()[0]:
                    return True
                _truncate_wal(db)  # the file shrinks only then
                return False

        return in_thread(self._pools["write"], step)

    def copy_to(self, target: Path) -> None:
        """Writes a consistent, compact backup, in a thread of its own while other work goes on.

        It reads through an open connection, so it works even after the store's file has been deleted.
        """

        def copy() -> None:
            with sqlite_errors(self.path, written=target):
                self._copier.execute("VACUUM INTO ?", [str(target)])

        in_thread(self._copying, copy)

    def close(self) -> None:
        self._copier.interrupt()
        for pool in (*self._pools.values(), self._copying):
            pool.join()
        if self.displaced():  # SQLite would leave the log of such a file as it is
            with suppress(sqlite3.Error):
                _truncate_wal(self._copier)
        # The last connection to close empties the log. The interrupted one would not, so it closes first.
        for db in reversed(self._connections):
            with suppress(sqlite3.Error):
                db.close()


def _truncate_wal(db: sqlite3.Connection) -> None:
    """Moves the write-ahead log into the database file and empties it.

    It gives up quickly if a reader is in the way, since waiting would hold up the writes that come next.
    """
    db.executescript("PRAGMA busy_timeout = 20; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 5000")


class _OpenFiles:
    """Notices that the files which SQLite has open are not the ones that the next start would open."""

    def __init__(self, path: Path) -> None:
        """Records the files' inodes. The store must be open already, so that its write-ahead log exists."""
        self._identities = {file: _identity(file) for file in (path, path.with_name(f"{path.name}-wal"))}
        self._path = path

    def problem(self) -> str | None:
        """Returns a message for the user if one of the files was deleted, moved or replaced."""
        for file, identity in self._identities.items():
            if _identity(file) != identity:
                return (
                    f"the store's file {file} was deleted, moved or replaced, so nothing more can be saved. The daemon "
                    "still has it open: before you stop it, save everything with `scraperctl backup FILE`. Then stop "
                    f"it, put FILE at {self._path}, and start it again"
                )
        return None


def _identity(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
