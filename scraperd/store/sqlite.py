"""The store as one SQLite file, for one node."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from gevent.threadpool import ThreadPool

from scraperd.model.errors import Refused, Unavailable
from scraperd.store.base import Access, Store, Tx, in_thread
from scraperd.store.presence import Presence
from scraperd.store.queries import load_migrations, load_queries, log_migrations

FILE_NAME = "scraperd.db"
_OLDEST_SQLITE = (3, 34)  # RHEL 9 and Debian 11
_APPLICATION_ID = int.from_bytes(b"scrd")
_CHECK_WHOLE_BELOW = 100 * 10**6  # bytes; reading all of a larger store would hold up every start
_RESTORE = "It was left untouched. Restore a backup in its place, or move it away to start afresh."


def check_library() -> None:
    """A node on PostgreSQL needs SQLite too, to sort lists."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise Refused(
            f"scraperd needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or newer, and this Python uses "
            f"{sqlite3.sqlite_version}. Upgrade the system's SQLite, or use a Python that has its own."
        )


@contextmanager
def sqlite_errors(path: Path, *, written: Path | None = None) -> Iterator[None]:
    """Turns what the disk can do to SQLite into Unavailable. Mistakes in our SQL stay what they are."""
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
    shared = False

    def __init__(self, folder: Path) -> None:
        super().__init__(load_queries("sqlite", "queue", "urls", "feeding", "fetches", "tracked", "sqlite"))
        self._migrations = load_migrations("sqlite")
        self.path = folder / FILE_NAME
        self.description = f"sqlite:{self.path}"
        self._local = threading.local()
        self._connections: list[sqlite3.Connection] = []
        self._boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        self._clock_saved = False
        with sqlite_errors(self.path):
            self._migrate(self._inspect())
            # All connections open now, while there are surely descriptors to spare and the path leads to the store.
            self._spare = [self._connect() for _ in range(sum(pool.maxsize for pool in self._pools.values()))]
            self._copier, self._copying = self._connect(), ThreadPool(1)
        self._presence = Presence(self.path)
        # Within one boot the old offset holds, so that a jump of the wall clock before a restart changes nothing.
        boot, offset = self.read(lambda tx: tx.rows("clock")[0])
        if boot == self._boot:
            self._clock_offset = offset

    def _inspect(self) -> int:
        """The store's version, found without changing a byte of it."""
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
                if (verdict := db.execute(f"PRAGMA quick_check{scope}").fetchone()[0]) != "ok":
                    raise Refused(f"the store {self.path} is corrupt ({verdict.splitlines()[-1]}). {_RESTORE}")
        return int(version)

    def _migrate(self, version: int) -> None:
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
            if access != "read" and (complaint := self.displaced()):
                _empty_log(db)  # it may now lie beside another file, which it would corrupt at the next start
                raise Unavailable(complaint)
            db.execute("BEGIN" if access == "read" else "BEGIN IMMEDIATE")
            try:
                yield db
                db.execute("COMMIT")
                self._clock_saved |= access == "write"
            finally:
                if db.in_transaction:
                    db.execute("ROLLBACK")

    def displaced(self) -> str | None:
        return self._presence.complaint()

    def _opened(self, tx: Tx, access: Access) -> None:
        if access == "write" and not self._clock_saved:
            tx.run("set_clock", boot=self._boot, offset=self._clock_offset)

    def _closing(self, tx: Tx, access: Access) -> None:
        """No other node is there to tell."""

    def listen(self) -> None:
        """No other node is there to hear."""

    def reclaim(self) -> bool:
        def step() -> bool:
            with sqlite_errors(self.path):
                db = self._own_connection()
                db.executescript("PRAGMA incremental_vacuum(500)")
                if db.execute("PRAGMA freelist_count").fetchone()[0]:
                    return True
                _empty_log(db)  # the file shrinks only then
                return False

        return in_thread(self._pools["write"], step)

    def copy_to(self, target: Path) -> None:
        """Writes a consistent, compact copy, on a thread of its own while work goes on. A displaced store will do."""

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
                _empty_log(self._copier)
        # The last to close empties the log, which one that has been interrupted would not do.
        for db in reversed(self._connections):
            with suppress(sqlite3.Error):
                db.close()


def _empty_log(db: sqlite3.Connection) -> None:
    """Waiting for a long reader would hold up the writes behind us."""
    db.executescript("PRAGMA busy_timeout = 20; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 5000")
