"""The store as a PostgreSQL database, which any number of nodes share."""

import os
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import gevent
import msgspec
import psycopg
from gevent.socket import wait_read
from gevent.threadpool import ThreadPool
from psycopg.conninfo import conninfo_to_dict

from scraperd.model.errors import BadInput, Refused, Unavailable
from scraperd.model.text import HIDDEN
from scraperd.store.base import Access, News, Store, Tx, as_json, in_thread
from scraperd.store.nodes import OPEN_TRANSACTION_SECONDS
from scraperd.store.queries import load_migrations, load_queries, log_migrations
from scraperd.system.clock import uptime

_MIGRATION_LOCK = int.from_bytes(b"scraperd") >> 1
_MAX_NOTIFY_BYTES = 7900
# Keepalives notice a machine that is gone, but not a server that is frozen. A write may wait for its lock_timeout.
_PATIENCE: dict[Access, float] = {"read": 8.0, "write": 20.0, "lease": 5.0}
_PING_SECONDS = 10.0
_CONNECTION = {
    "target_session_attrs": "read-write",  # else libpq takes the first server that answers, a standby too
    "connect_timeout": 3,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 5000,
}
# Every query has an index made for it, and a table may grow a millionfold before it is first analysed.
_SESSION = f"""
    SET idle_in_transaction_session_timeout = '{OPEN_TRANSACTION_SECONDS}s'; SET lock_timeout = '15s';
    SET tcp_user_timeout = '{OPEN_TRANSACTION_SECONDS}s'; SET client_encoding = 'UTF8';
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off; SET max_parallel_workers_per_gather = 0;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""


class PostgresStore(Store):
    shared = True

    def __init__(self, url: str) -> None:
        super().__init__(load_queries("postgres", "queue", "urls", "feeding", "fetches", "tracked", "postgres"))
        self._migrations = load_migrations("postgres")
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:  # its message may quote the password
            raise BadInput("bad value for store: expected postgresql://USER:PASSWORD@HOST:PORT/DATABASE") from None
        if "@" in str(given.get("host", ""))[1:] + str(given.get("dbname", "")) + str(given.get("port", "")):
            raise BadInput("bad value for store: write an @ in the password as %40, and a / as %2F")
        self._parameters: dict[str, Any] = _CONNECTION | given | {"application_name": "scraperd"}
        place = ":".join(str(given[key]) for key in ("host", "port") if key in given)
        self.description = f"postgresql://{given.get('user', '')}@{place}/{given.get('dbname', '')}"
        self._local = threading.local()
        self._sender = os.urandom(4).hex()
        self._longer: dict[Access, tuple[float, float]] = {}  # a patience that holds after a timeout, and until when
        self._deadlines: dict[psycopg.Connection[Any], float] = {}
        self._watchdog = gevent.spawn(self._hang_up_on_silence)
        self._listener: gevent.Greenlet[..., None] | None = None
        self._migrated = False
        self._clock_read_at = -1e9

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turns what the network, the server and a lack of descriptors can do to us into Unavailable."""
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
    def _in_time(self, db: psycopg.Connection[Any], access: Access) -> Iterator[None]:
        """A thread that waits for the server cannot be interrupted, but its socket can be shut under it."""
        longer, until = self._longer.get(access, (0.0, 0.0))
        patience = longer if uptime() < until else _PATIENCE[access]
        self._deadlines[db] = deadline = uptime() + patience
        try:
            yield
        except psycopg.OperationalError:
            if uptime() < deadline:
                raise
            if access != "lease":  # the work may only be slow, and must not be cut off for ever
                self._longer[access] = min(2 * patience, 10 * _PATIENCE[access]), uptime() + 300
            raise psycopg.OperationalError(f"it gave no answer within {patience:g} s") from None
        finally:
            del self._deadlines[db]

    def _hang_up_on_silence(self) -> None:
        while True:
            gevent.sleep(1)
            for db, deadline in self._deadlines.copy().items():
                if uptime() > deadline:
                    with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(db.fileno())) as handle:
                        handle.shutdown(socket.SHUT_RDWR)

    def connect(self) -> psycopg.Connection[Any]:
        """A new connection, to a database whose schema is this version's. It blocks its thread."""
        db = psycopg.connect(**self._parameters, autocommit=True)
        try:
            with self._in_time(db, "read") if self._migrated else nullcontext():  # a migration may take any time
                db.execute(_SESSION)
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
                db.execute(self._queries["shut_out_older_nodes"].encode())
            for number, script in enumerate(scripts[version:], version + 1):
                db.execute(script.encode())
                db.execute("INSERT INTO migrations VALUES (%s)", [number])
        self._migrated = True
        log_migrations(self.description, version, len(scripts))

    @contextmanager
    def _transaction(self, access: Access) -> Iterator[psycopg.Connection[Any]]:
        with self.errors():
            db: psycopg.Connection[Any] | None = getattr(self._local, "db", None)
            if db is None or not _is_sound(db):
                db = self._local.db = self.connect()
            # A read needs no transaction, and so can leave none open.
            try:
                with self._in_time(db, access), nullcontext() if access == "read" else db.transaction():
                    yield db
            except psycopg.errors.ReadOnlySqlTransaction:  # this session may stay so when new ones can write
                db.close()
                raise

    def _opened(self, tx: Tx, access: Access) -> None:
        if access == "write":
            tx.run("lock_queue")
        if uptime() - self._clock_read_at > 60:
            self._clock_offset = tx.value("clock") - uptime()
            self._clock_read_at = uptime()
        tx.now = self.now()

    def _closing(self, tx: Tx, access: Access) -> None:
        news = msgspec.structs.replace(tx.news, lines=[])
        if news != News():
            if len(as_json(news)) > _MAX_NOTIFY_BYTES:
                news.pending = dict.fromkeys(list(news.pending)[:300])
            tx.run("notify", payload=f"{self._sender} {as_json(news)}")

    def listen(self) -> None:
        self._listener = gevent.spawn(self._hear)

    def _hear(self) -> None:
        pool = ThreadPool(1)

        def subscribe() -> psycopg.Connection[Any]:
            return listen_on(self.connect())

        def listen_on(db: psycopg.Connection[Any]) -> psycopg.Connection[Any]:
            with self._in_time(db, "read"):
                db.execute("LISTEN scraperd")
            return db

        while True:
            try:
                with self.errors(), in_thread(pool, subscribe) as db:
                    self.on_news(News(queue=True, chores=True, nodes=True))  # for whatever was missed
                    while True:
                        try:
                            wait_read(db.fileno(), _PING_SECONDS)
                        except TimeoutError:
                            in_thread(pool, partial(listen_on, db))  # to learn whether it is still there
                        for notice in db.notifies(timeout=0):
                            sender, _, news = notice.payload.partition(" ")
                            if sender != self._sender:
                                self.on_news(msgspec.json.decode(news, type=News))
            except (Refused, msgspec.DecodeError):
                gevent.sleep(0.5)

    def reclaim(self) -> bool:
        """Autovacuum does it."""
        return False

    def close(self) -> None:
        self._watchdog.kill(block=False)
        if self._listener:
            self._listener.kill(block=False)


def _is_sound(db: psycopg.Connection[Any]) -> bool:
    """Notices, with no round trip, that the server hung up on an idle connection."""
    try:
        db.pgconn.consume_input()  # its last words
        db.pgconn.consume_input()  # the end of the stream
    except psycopg.OperationalError:
        db.close()
    return not db.closed
