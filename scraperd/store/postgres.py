"""The store of a cluster: a PostgreSQL database that any number of nodes share."""

import os
import re
import socket
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import gevent
import msgspec
import psycopg
from gevent.socket import wait_read
from gevent.threadpool import ThreadPool
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Identifier

from scraperd.model.errors import BadInput, Refused, Unavailable
from scraperd.model.text import HIDDEN
from scraperd.store.base import Access, Notification, Store, Tx, as_json, in_thread
from scraperd.store.nodes import OPEN_TRANSACTION_SECONDS
from scraperd.store.queries import load_migrations, load_queries, log_migrations
from scraperd.store.sqlite import SqliteStore, sqlite_errors
from scraperd.system.process import uptime

_MIGRATION_LOCK = int.from_bytes(b"scraperd") >> 1
_MAX_NOTIFY_BYTES = 7900
# Keepalives notice a machine that is gone, but not a server that is frozen. A write may wait for its lock_timeout.
_TIMEOUTS: dict[Access, float] = {"read": 8.0, "write": 20.0, "lease": 5.0}
_PING_SECONDS = 10.0
_CONNECTION_DEFAULTS = {
    "target_session_attrs": "read-write",  # else libpq takes the first server that answers, a standby too
    "connect_timeout": 3,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 5000,
}
# Scans are turned off because every query has an index made for it, and the planner's statistics cannot be trusted: a
# table may grow a millionfold before it is first analysed.
_SESSION_SETTINGS = f"""
    SET idle_in_transaction_session_timeout = '{OPEN_TRANSACTION_SECONDS}s'; SET lock_timeout = '15s';
    SET tcp_user_timeout = '{OPEN_TRANSACTION_SECONDS}s'; SET client_encoding = 'UTF8';
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""


class PostgresStore(Store):
    """A store in PostgreSQL. Each thread connects when it first needs to, and again after it loses its connection.

    Writes are serialised by a lock on the one row of the table `queue`. Nodes wake each other with LISTEN and NOTIFY.
    """

    shared = True

    def __init__(self, url: str) -> None:
        super().__init__(
            load_queries("postgres", "queue", "urls", "frontier", "lookups", "bodies", "changes", "runs", "postgres")
        )
        self._migrations = load_migrations("postgres")
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:  # its message may quote the password
            raise BadInput("bad value for store: expected postgresql://USER:PASSWORD@HOST:PORT/DATABASE") from None
        if "@" in str(given.get("host", ""))[1:] + str(given.get("dbname", "")) + str(given.get("port", "")):
            raise BadInput("bad value for store: write an @ in the password as %40, and a / as %2F")
        self._parameters: dict[str, Any] = _CONNECTION_DEFAULTS | given | {"application_name": "scraperd"}
        place = ":".join(str(given[key]) for key in ("host", "port") if key in given)
        self.description = f"postgresql://{given.get('user', '')}@{place}/{given.get('dbname', '')}"
        self._local = threading.local()
        self._sender = os.urandom(4).hex()
        self._extended_timeouts: dict[Access, tuple[float, float]] = {}  # a longer timeout, and until when it applies
        self._deadlines: dict[psycopg.Connection[Any], float] = {}
        self._watchdog = gevent.spawn(self._disconnect_overdue)
        self._listener: gevent.Greenlet[..., None] | None = None
        self._migrated = False
        self._clock_read_at = -1e9

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Raises Unavailable, with the password hidden, when the network or the server fails or descriptors run out."""
        try:
            yield
        except (
            psycopg.OperationalError,
            psycopg.InternalError,
            psycopg.errors.InsufficientPrivilege,
            OSError,
        ) as error:
            cause = " ".join(str(error).split("\n")[0].split())
            if password := self._parameters.get("password"):
                cause = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", HIDDEN, cause)
            raise Unavailable(f"the database {self.description} cannot be used ({cause})") from None

    @contextmanager
    def _with_deadline(self, db: psycopg.Connection[Any], access: Access) -> Iterator[None]:
        """Limits the wait for the server. A read or write that times out gets longer next time."""
        longer, until = self._extended_timeouts.get(access, (0.0, 0.0))
        timeout = longer if uptime() < until else _TIMEOUTS[access]
        self._deadlines[db] = deadline = uptime() + timeout
        try:
            yield
        except psycopg.OperationalError:
            if uptime() < deadline:
                raise
            if access != "lease":  # the work may only be slow, and must not be cut off for ever
                self._extended_timeouts[access] = min(2 * timeout, 10 * _TIMEOUTS[access]), uptime() + 300
            raise psycopg.OperationalError(f"it gave no answer within {timeout:g} s") from None
        finally:
            del self._deadlines[db]

    def _disconnect_overdue(self) -> None:
        """Shuts the socket of each connection that is past its deadline, which is the only way to wake its thread."""
        while True:
            gevent.sleep(1)
            for db, deadline in self._deadlines.copy().items():
                if uptime() > deadline:
                    with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(db.fileno())) as handle:
                        handle.shutdown(socket.SHUT_RDWR)

    def connect(self) -> psycopg.Connection[Any]:
        """Opens a connection, and makes sure that the database has this version's format. It blocks its thread."""
        db = psycopg.connect(**self._parameters, autocommit=True)
        try:
            with self._with_deadline(db, "read") if self._migrated else nullcontext():  # a migration may take any time
                db.execute(_SESSION_SETTINGS)
                self._migrate(db)
        except psycopg.ProgrammingError as error:
            db.close()
            if isinstance(error, psycopg.errors.InsufficientPrivilege):
                raise
            cause = str(error).split("\n")[0]
            raise Refused(f"the database {self.description} is unfit ({cause}). Give scraperd an empty one.") from None
        except BaseException:
            db.close()
            raise
        return db

    def _migrate(self, db: psycopg.Connection[Any]) -> None:
        """Refuses a database of a newer format, and migrates an older one in a single transaction.

        It runs on every new connection, since a node of a newer version may have migrated the database meanwhile.
        """
        scripts = self._migrations
        with db.transaction():
            if not self._migrated:
                db.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
                db.execute("CREATE TABLE IF NOT EXISTS migrations (version bigint PRIMARY KEY)")
            [(version,)] = db.execute("SELECT coalesce(max(version), 0) FROM migrations").fetchall()
            if version > len(scripts):
                raise Refused(
                    f"the database {self.description} is from a newer scraperd (format {version}; this one knows "
                    f"{len(scripts)}). It was left untouched. Upgrade this node."
                )
            if not version and (encoding := db.info.parameter_status("server_encoding")) != "UTF8":
                raise Refused(f"the database {self.description} is in {encoding}. Create it with ENCODING 'UTF8'.")
            if 0 < version < len(scripts):
                db.execute(self._queries["disconnect_older_nodes"].encode())
            for number, script in enumerate(scripts[version:], version + 1):
                db.execute(script.encode())
                db.execute("INSERT INTO migrations VALUES (%s)", [number])
        self._migrated = True
        log_migrations(self.description, version, len(scripts))

    @contextmanager
    def _transaction(self, access: Access) -> Iterator[psycopg.Connection[Any]]:
        with self.errors():
            db: psycopg.Connection[Any] | None = getattr(self._local, "db", None)
            if db is None or not _is_connected(db):
                db = self._local.db = self.connect()
            # A read needs no transaction, and so can leave none open.
            try:
                with self._with_deadline(db, access), nullcontext() if access == "read" else db.transaction():
                    yield db
            except psycopg.errors.ReadOnlySqlTransaction:  # it may stay read-only when new sessions can write
                db.close()
                raise

    def _after_begin(self, tx: Tx, access: Access) -> None:
        """Takes the cluster's write lock for a write, and sets the store's clock by the server's once a minute."""
        if access == "write":
            tx.run("lock_queue")
        if uptime() - self._clock_read_at > 60:
            self._clock_offset = tx.value("clock") - uptime()
            self._clock_read_at = uptime()
        tx.now = self.now()

    def _before_commit(self, tx: Tx, access: Access) -> None:
        """Sends the transaction's notification to the other nodes. One that is too large for NOTIFY omits the hosts."""
        notification = msgspec.structs.replace(tx.notification, log_lines=[], warnings=[])
        if notification != Notification():
            if len(as_json(notification)) > _MAX_NOTIFY_BYTES:
                notification.new_pending = dict.fromkeys(list(notification.new_pending)[:300])
            tx.run("notify", payload=f"{self._sender} {as_json(notification)}")

    def listen(self) -> None:
        self._listener = gevent.spawn(self._receive_notifications)

    def _receive_notifications(self) -> None:
        """Passes other nodes' notifications to `on_notification` for ever, and reconnects after any failure."""
        pool = ThreadPool(1)

        def subscribe() -> psycopg.Connection[Any]:
            return listen_on(self.connect())

        def listen_on(db: psycopg.Connection[Any]) -> psycopg.Connection[Any]:
            with self._with_deadline(db, "read"):
                db.execute("LISTEN scraperd")
            return db

        while True:
            try:
                with self.errors(), in_thread(pool, subscribe) as db:
                    # Anything may have changed while this node was not listening.
                    self.on_notification(Notification(queue_changed=True, work_changed=True, nodes_changed=True))
                    while True:
                        try:
                            wait_read(db.fileno(), _PING_SECONDS)
                        except TimeoutError:
                            in_thread(pool, partial(listen_on, db))  # to learn whether it is still there
                        for notice in db.notifies(timeout=0):
                            sender, _, notification = notice.payload.partition(" ")
                            if sender != self._sender:
                                self.on_notification(msgspec.json.decode(notification, type=Notification))
            except (Refused, msgspec.DecodeError):
                gevent.sleep(0.5)

    def reclaim(self) -> bool:
        """Does nothing, since autovacuum reclaims the space."""
        return False

    def close(self) -> None:
        self._watchdog.kill(block=False)
        if self._listener:
            self._listener.kill(block=False)


def _is_connected(db: psycopg.Connection[Any]) -> bool:
    """Returns False if the server has closed this idle connection. The check costs no round trip."""
    try:
        db.pgconn.consume_input()  # reads the server's last message
        db.pgconn.consume_input()  # reads the end of the stream, and raises
    except psycopg.OperationalError:
        db.close()
    return not db.closed


def move_to_postgres(source: SqliteStore, target: PostgresStore) -> dict[str, int]:
    """Copies a whole SQLite store into an unused database, and returns the number of rows copied for each table.

    It is one transaction, so a failure leaves the database empty.
    """
    counts = {}
    with target.errors(), sqlite_errors(source.path), closing(sqlite3.connect(source.path)) as old:
        tables = [name for (name,) in old.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        with target.connect() as new, new.transaction():
            [(last_id,)] = new.execute("SELECT last_id FROM queue FOR UPDATE").fetchall()
            if last_id:
                raise Refused(f"the database {target.description} has been used for tasks already. Name an empty one.")
            if new.execute("SELECT 1 FROM nodes WHERE expires > date_part('epoch', now())").fetchall():
                raise Refused(f"a daemon is using the database {target.description}. Stop it first.")
            for table in tables:
                new.execute(SQL("DELETE FROM {}").format(Identifier(table)))
                if table == "nodes":  # the old daemon is no member of the cluster
                    continue
                cursor = new.cursor()
                with cursor.copy(SQL("COPY {} FROM STDIN").format(Identifier(table))) as copy:
                    for row in old.execute(f'SELECT * FROM "{table}"'):
                        copy.write_row(row)
                counts[table] = cursor.rowcount
    return counts
