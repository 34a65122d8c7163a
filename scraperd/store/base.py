"""What the SQLite and PostgreSQL stores have in common: running a function as a transaction.

Database calls block, so each transaction runs in a thread while only the calling greenlet waits.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Concatenate, Literal, ParamSpec, Protocol, TypeVar, cast

import msgspec
from gevent.threadpool import ThreadPool

from scraperd.model.errors import Unavailable
from scraperd.model.options import Options
from scraperd.system.process import uptime

P = ParamSpec("P")
T = TypeVar("T")
Access = Literal["read", "write", "lease"]  # leases have a connection of their own, so that no write holds them up
OptionsValidator = Callable[[Options], object]  # raises BadInput if this node cannot do what the options ask


class Cursor(Protocol):
    """The part of a database cursor that the store uses. Both sqlite3 and psycopg provide it."""

    @property
    def rowcount(self) -> int: ...
    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    """The part of a database connection that the store uses. Both sqlite3 and psycopg provide it."""

    def execute(self, sql: Any, parameters: Any, /) -> Cursor: ...


class Notification(msgspec.Struct, omit_defaults=True):
    """What a transaction changed, so that the greenlets and the other nodes that wait for it can be woken.

    It is filled in while the transaction runs, and delivered only after the commit.
    """

    queue_changed: bool = False  # a task's status or options changed, so the engines need new plans
    work_changed: bool = False  # there is background work or cleanup to look for
    nodes_changed: bool = False  # a node joined, left or gave up shards
    new_pending: dict[int, set[int] | None] = {}  # by task, the hosts that have new rows; None for any
    changes: dict[str, int] = {}  # rows that a comparison has found, by kind
    log_lines: list[str] = []  # these two are only for the log of the node that ran the transaction
    warnings: list[str] = []

    def add_pending(self, task: int, hosts: Iterable[int]) -> None:
        """Notes that the task has new pending URLs on these hosts."""
        if (known := self.new_pending.setdefault(task, set())) is not None:
            known.update(hosts)


@dataclass
class Tx:
    """An open transaction. Its methods run the queries of the .sql files by name, with keywords as parameters."""

    connection: Connection
    queries: Mapping[str, str]
    now: float  # on the store's clock
    node: int | None  # the id of the node that runs it
    validate_options: OptionsValidator
    notification: Notification = field(default_factory=Notification)

    def run(self, name: str, /, **parameters: object) -> int:
        """Runs a statement, and returns the number of rows that it changed."""
        return self._execute(name, parameters).rowcount

    def rows(self, name: str, /, **parameters: object) -> list[Any]:
        return self._execute(name, parameters).fetchall()

    def value(self, name: str, /, **parameters: object) -> Any:
        """Returns the first column of the query's first row, or None if there is no row."""
        rows = self.rows(name, **parameters)
        return rows[0][0] if rows else None

    def json(self, name: str, /, **parameters: object) -> str:
        """Runs a `-- packed` query, and returns its items as the text of a JSON array."""
        return f"[{self.value(name, **parameters) or ''}]"

    def items(self, name: str, kind: type[T], /, **parameters: object) -> list[T]:
        """Runs a `-- packed` query, and decodes each of its items as `kind`."""
        items: list[T] = _list_decoder(kind).decode(self.json(name, **parameters))  # type: ignore[arg-type]
        return items

    def limit_by_size(self, sizes: str, limit: int, /, **parameters: object) -> int:
        """Returns how many rows to read next: `limit`, or fewer if that many would exceed a batch's size in bytes.

        `sizes` names the `-- sizes` query that measures those rows.
        """
        return self.value(sizes, limit=limit, **parameters) or limit

    def _execute(self, name: str, parameters: dict[str, object]) -> Cursor:
        if isinstance(batch := parameters.get("batch"), list):
            parameters["batch"] = as_json(batch)
        for statement in self.queries[name].split(";\n"):
            cursor = self.connection.execute(statement, parameters)
        return cursor


@cache
def _list_decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(list[kind])


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def in_thread(pool: ThreadPool, work: Callable[[], T]) -> T:
    """Runs `work` in the thread pool and returns its result. Only the calling greenlet waits."""
    return start_in_thread(pool, work)()


def start_in_thread(pool: ThreadPool, work: Callable[[], T]) -> Callable[[], T]:
    """Starts `work` in the thread pool. Returns a function that waits for its result, or raises its exception."""

    def guarded() -> tuple[T] | Exception:  # the pool would print an exception as well as raise it
        try:
            return (work(),)
        except Exception as error:
            return error

    def wait() -> T:
        outcome = cast("tuple[T] | Exception", started.get())
        if isinstance(outcome, Exception):
            raise outcome
        return outcome[0]

    started = pool.spawn(guarded)
    return wait


class Store(ABC):
    """Runs transactions on a database, and reports what they changed. Each database has a subclass."""

    shared: bool  # whether other nodes may use it too
    description: str  # names the store in messages, without its password

    def __init__(self, queries: Mapping[str, str]) -> None:
        self.node: int | None = None
        self.on_notification: Callable[[Notification], None] = lambda notification: None
        self.on_failure: Callable[[Unavailable], None] = lambda error: None
        self.validate_options: OptionsValidator = lambda options: None  # it is called on the store's threads
        self._queries = queries
        self._clock_offset = time.time() - uptime()
        self._pools: dict[Access, ThreadPool] = {"read": ThreadPool(3), "write": ThreadPool(1), "lease": ThreadPool(1)}

    def now(self) -> float:
        """Returns the time on the store's clock, which is close to the wall clock but does not follow its jumps."""
        return uptime() + self._clock_offset

    def displaced(self) -> str | None:
        """Returns a message for the user if the store's files were deleted, moved or replaced, and otherwise None.

        Anything written after that would be lost at the next start.
        """
        return None

    def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs `work(tx, ...)`, which must only read. On PostgreSQL, a commit can fall between two of its queries."""
        return self._transact("read", lambda tx: work(tx, *args, **kwargs))

    def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs `work(tx, ...)`, and returns once its changes are on disk. Writes take turns across all nodes."""
        try:
            return self._transact("write", lambda tx: work(tx, *args, **kwargs))
        except Unavailable as error:
            self.on_failure(error)
            raise

    def lease(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs a transaction that changes this node's leases. It does not wait behind ordinary writes."""
        return self._transact("lease", lambda tx: work(tx, *args, **kwargs))

    def _transact(self, access: Access, work: Callable[[Tx], T]) -> T:
        node = self.node

        def transaction() -> tuple[T, Notification]:
            with self._transaction(access) as connection:
                tx = Tx(connection, self._queries, self.now(), node, self.validate_options)
                self._after_begin(tx, access)
                value = work(tx)
                if tx.notification.queue_changed:
                    tx.run("bump_revision")
                self._before_commit(tx, access)
            return value, tx.notification

        try:
            value, notification = in_thread(self._pools[access], transaction)
        except MemoryError:
            raise Unavailable("the daemon is out of memory") from None
        if access != "read":
            self.on_notification(notification)
        return value

    @abstractmethod
    def _transaction(self, access: Access) -> AbstractContextManager[Connection]:
        """Begins and ends a transaction on this thread's connection. The driver's errors are raised as Unavailable."""

    @abstractmethod
    def _after_begin(self, tx: Tx, access: Access) -> None:
        """Does what this database needs at the start of each transaction."""

    @abstractmethod
    def _before_commit(self, tx: Tx, access: Access) -> None:
        """Does what this database needs at the end of each transaction."""

    @abstractmethod
    def listen(self) -> None:
        """Starts to pass the notifications of other nodes to `on_notification` as well."""

    @abstractmethod
    def reclaim(self) -> bool:
        """Gives some unused space back to the file system. Returns whether there is more to give back."""

    @abstractmethod
    def close(self) -> None: ...
