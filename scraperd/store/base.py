"""What both stores have in common: transactions that run off the hub's thread, and news of what they changed."""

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
from scraperd.store.stored_options import Vet
from scraperd.system.clock import uptime

P = ParamSpec("P")
T = TypeVar("T")
Access = Literal["read", "write", "lease"]  # leases have a connection of their own, so that no write holds them up


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    def execute(self, sql: Any, parameters: Any, /) -> Cursor: ...


class News(msgspec.Struct, omit_defaults=True):
    """What a transaction did that others wait for."""

    queue: bool = False  # statuses, options or order changed
    chores: bool = False
    nodes: bool = False
    pending: dict[int, set[int] | None] = {}  # by task, the hosts that have new rows; None for any
    changes: dict[str, int] = {}  # rows that a comparison has found, by kind
    lines: list[str] = []  # for the log of the node that did it

    def add_pending(self, task: int, hosts: Iterable[int]) -> None:
        if (known := self.pending.setdefault(task, set())) is not None:
            known.update(hosts)


@dataclass
class Tx:
    connection: Connection
    queries: Mapping[str, str]
    now: float  # on the store's clock
    node: int | None  # who runs it
    vet: Vet
    news: News = field(default_factory=News)

    def run(self, name: str, /, **parameters: object) -> int:
        """Returns the number of rows changed."""
        return self._execute(name, parameters).rowcount

    def rows(self, name: str, /, **parameters: object) -> list[Any]:
        return self._execute(name, parameters).fetchall()

    def value(self, name: str, /, **parameters: object) -> Any:
        rows = self.rows(name, **parameters)
        return rows[0][0] if rows else None

    def json(self, name: str, /, **parameters: object) -> str:
        """A packed query's items, as a JSON array."""
        return f"[{self.value(name, **parameters) or ''}]"

    def items(self, name: str, kind: type[T], /, **parameters: object) -> list[T]:
        items: list[T] = _list_decoder(kind).decode(self.json(name, **parameters))  # type: ignore[arg-type]
        return items

    def fitting(self, sizes: str, limit: int, /, **parameters: object) -> int:
        """`limit`, or less if that many of the rows that the query `sizes` measures would overfill a batch."""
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
    """Runs `work` there while only this greenlet waits."""
    return start_in_thread(pool, work)()


def start_in_thread(pool: ThreadPool, work: Callable[[], T]) -> Callable[[], T]:
    """Returns a function that waits for the outcome."""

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
    shared: bool  # whether other nodes may use it too
    description: str  # with no password

    def __init__(self, queries: Mapping[str, str]) -> None:
        self.node: int | None = None
        self.on_news: Callable[[News], None] = lambda news: None
        self.on_failure: Callable[[Unavailable], None] = lambda error: None
        self.vet: Vet = lambda options: None  # for what the store cannot judge; it runs on the store's threads
        self._queries = queries
        self._clock_offset = time.time() - uptime()
        self._pools: dict[Access, ThreadPool] = {"read": ThreadPool(3), "write": ThreadPool(1), "lease": ThreadPool(1)}

    def now(self) -> float:
        """The store's clock: near the wall clock, but deaf to its jumps."""
        return uptime() + self._clock_offset

    def displaced(self) -> str | None:
        """Why what is written now would be lost at the next start, if it would."""
        return None

    def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._transact("read", lambda tx: work(tx, *args, **kwargs))

    def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Returns once the change is on disk. Writes take turns, over all nodes."""
        try:
            return self._transact("write", lambda tx: work(tx, *args, **kwargs))
        except Unavailable as error:
            self.on_failure(error)
            raise

    def lease(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._transact("lease", lambda tx: work(tx, *args, **kwargs))

    def _transact(self, access: Access, work: Callable[[Tx], T]) -> T:
        node = self.node

        def transaction() -> tuple[T, News]:
            with self._transaction(access) as connection:
                tx = Tx(connection, self._queries, self.now(), node, self.vet)
                self._opened(tx, access)
                value = work(tx)
                if tx.news.queue:
                    tx.run("bump_revision")
                self._closing(tx, access)
            return value, tx.news

        try:
            value, news = in_thread(self._pools[access], transaction)
        except MemoryError:
            raise Unavailable("the daemon is out of memory") from None
        if access != "read":
            self.on_news(news)
        return value

    @abstractmethod
    def _transaction(self, access: Access) -> AbstractContextManager[Connection]:
        """Begins and ends a transaction on this thread's connection. The driver's errors come out as Unavailable."""

    @abstractmethod
    def _opened(self, tx: Tx, access: Access) -> None: ...

    @abstractmethod
    def _closing(self, tx: Tx, access: Access) -> None: ...

    @abstractmethod
    def listen(self) -> None:
        """From now on, other nodes' news goes to `on_news` too."""

    @abstractmethod
    def reclaim(self) -> bool:
        """Gives some unused space back to the file system. Returns whether there is more to give."""

    @abstractmethod
    def close(self) -> None: ...
