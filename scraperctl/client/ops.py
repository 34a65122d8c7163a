"""The ops of the socket protocol as methods."""

from __future__ import annotations

import builtins
import math
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import IO, TYPE_CHECKING, Any, Literal, TypeVar, cast

from scraperctl.client.exchange import Exchange
from scraperctl.client.patience import AWAY, Patience
from scraperctl.client.sockets import SOCKET_VARIABLE, connect, usual_sockets
from scraperctl.client.upload import Rows, list_frames
from scraperd.model.errors import ScraperdError
from scraperd.protocol.frames import VERSION

if TYPE_CHECKING:
    from scraperd.protocol import views

T = TypeVar("T")
Task = int | str  # an id or a name
Options = Mapping[str, Any] | None
Only = Literal["ok", "failed"] | None
Result = dict[str, Any]

ENDED = ("completed", "stopped")
_LONGEST_WAIT = 30.0  # of one `wait` op
_WAIT_GRACE = 10.0  # beyond which a daemon that has not answered a `wait` op counts as away


class Client:
    """Makes a connection for each request, so threads may share it and it outlives a restart of the daemon.

    `timeout` bounds the requests that only read a little. `tell` hears when the daemon goes away and comes back.
    """

    def __init__(
        self,
        socket_path: str | os.PathLike[str] | None = None,
        *,
        timeout: float | None = 60.0,
        tell: Callable[[str], object] = lambda _: None,
    ) -> None:
        self.socket_path = os.fspath(socket_path or os.environ.get(SOCKET_VARIABLE, "")) or None
        self._timeout = timeout
        self._tell = tell
        self._has_connected = False

    def add(
        self,
        rows: Rows,
        options: Options = None,
        *,
        default_name: str | None = None,
        stopped: bool = False,
        now: bool = False,
    ) -> views.Intake:
        return self._upload("add", rows, options=options, default_name=default_name, stopped=stopped, now=now)

    def append(self, task: Task, rows: Rows) -> views.Intake:
        return self._upload("append", rows, task=task)

    def edit(
        self, task: Task, options: Options = None, *, unset: Iterable[str] = (), urls: Rows | None = None
    ) -> views.Intake:
        return self._upload("edit", urls or (), task=task, options=options, unset=[*unset], urls=urls is not None)

    def copy(
        self, task: Task, options: Options = None, *, unset: Iterable[str] = (), stopped: bool = False
    ) -> views.Intake:
        return cast("views.Intake", self._ask("copy", task=task, options=options, unset=[*unset], stopped=stopped))

    def retry(
        self, task: Task, options: Options = None, *, errors: Iterable[str] = (), unset: Iterable[str] = ()
    ) -> views.Retried:
        return cast("views.Retried", self._ask("retry", task=task, options=options, errors=[*errors], unset=[*unset]))

    def list(self, which: Literal["queue", "completed", "all"] = "queue") -> builtins.list[views.TaskView]:
        return cast("list[views.TaskView]", self._ask("list", self._timeout, which=which))

    def show(self, task: Task) -> views.TaskView:
        return cast("views.TaskView", self._ask("show", self._timeout, task=task))

    def pause(self, task: Task) -> views.TaskView:
        return cast("views.TaskView", self._ask("pause", task=task))

    def resume(self, task: Task) -> views.TaskView:
        return cast("views.TaskView", self._ask("resume", task=task))

    def stop(self, task: Task) -> views.TaskView:
        return cast("views.TaskView", self._ask("stop", task=task))

    def move(self, task: Task, to: int | str) -> views.TaskView:
        return cast("views.TaskView", self._ask("move", task=task, to=to))

    def delete(self, task: Task, force: bool = False) -> views.TaskView:
        return cast("views.TaskView", self._ask("delete", task=task, force=force))

    def wait(self, task: Task, seconds: float | None = None) -> views.TaskView:
        """The task once it is completed or stopped, or as it is when the time is up."""
        for view in self.watch(task, seconds, every=_LONGEST_WAIT):
            latest = view
        return latest

    def watch(self, task: Task, seconds: float | None = None, *, every: float = 1.0) -> Iterator[views.TaskView]:
        """The task now, at each interval, and when it ends or the time is up."""
        deadline, patience = _deadline(seconds), Patience(self._tell)
        view: views.TaskView | None = None
        while True:
            turn = max(0.0, min(every, _LONGEST_WAIT, deadline - time.monotonic())) if view else 0.0
            try:
                view = self._ask("wait", turn + _WAIT_GRACE, task=view["id"] if view else task, seconds=turn)
            except AWAY as error:
                if not view and time.monotonic() >= deadline:
                    raise
                self._bear(patience, error)
            else:
                patience.heard()
                yield view
            if view and (view["status"] in ENDED or time.monotonic() >= deadline):
                return

    def results(self, task: Task, *, only: Only = None, follow: bool = False) -> Iterator[Result]:
        return (result for batch in self.result_batches(task, only=only, follow=follow) for result in batch)

    def result_batches(
        self,
        task: Task,
        *,
        only: Only = None,
        follow: bool = False,
        seconds: float | None = None,
        patient: bool = False,
        links: bool = False,
    ) -> Generator[builtins.list[Result], None, views.TaskView | None]:
        """The results as the daemon sends them. Returns the task as it was at the end, or None if `seconds` ran out.

        With `follow` or `patient`, it rides out a daemon that is away. With `links`, a result has those of its page.
        """
        import json  # not needed by the commands that must start fastest

        deadline, patience = _deadline(seconds), Patience(self._tell)
        after = None
        while time.monotonic() < deadline or after is None:
            try:
                with self._open("results", task=task, only=only, follow=follow, after=after, links=links) as exchange:
                    while (frame := exchange.receive())[0] == "chunk":
                        chunk = frame[1]
                        patience.heard()
                        task, after = chunk["task"]["id"] if "task" in chunk else task, chunk["after"]
                        if batch := json.loads(chunk["rows"] or "[]"):
                            yield batch
                        if (left := deadline - time.monotonic()) <= 0:
                            return None
                        exchange.limit_silence(None if seconds is None else left)
                    return cast("views.TaskView", frame[1])
            except AWAY as error:
                if not (follow or patient):
                    raise
                if time.monotonic() < deadline or after is None:
                    self._bear(patience, error)
        return None

    def changes(self, task: Task) -> Iterator[Result]:
        return (row for batch in self.change_batches(task) for row in batch)

    def change_batches(self, task: Task, *, patient: bool = False) -> Iterator[builtins.list[Result]]:
        """What is new, changed or gone since the task that this one is compared with, as far as is known."""
        import json

        for chunk in self._chunks(
            "changes", patient, lambda it: {"after": it["after"], "round": it["round"]}, task=task
        ):
            yield json.loads(chunk["rows"])

    def pages(self, task: Task, *, only: Only = None, patient: bool = False) -> Iterator[views.PageView]:
        for chunk in self._chunks("pages", patient, lambda it: {"after": it[-1]["n"]}, task=task, only=only):
            yield from chunk

    def log(self, task: Task, after: int | None = None) -> builtins.list[views.EventView]:
        return cast("list[views.EventView]", self._ask("log", self._timeout, task=task, after=after))

    def try_url(self, url: str, options: Options = None) -> dict[str, Any]:
        """The `result` that a task would get, and the `steps` that led to it."""
        import json

        return cast("dict[str, Any]", json.loads(self._ask("try", url=url, options=options)))

    def fetchers(self) -> builtins.list[views.FetcherView]:
        return cast("list[views.FetcherView]", self._ask("fetchers", self._timeout))

    def hosts(self, limit: int | None = None) -> builtins.list[views.HostView]:
        return cast("list[views.HostView]", self._ask("hosts", self._timeout, limit=limit))

    def failures(self) -> builtins.list[views.FailureView]:
        return cast("list[views.FailureView]", self._ask("failures", self._timeout))

    def status(self) -> views.StatusView:
        return cast("views.StatusView", self._ask("status", self._timeout))

    def slots(self, to: int | str | None = None) -> views.SlotsView:
        return cast("views.SlotsView", self._ask("slots", to=to))

    def metrics(self) -> str:
        return cast("str", self._ask("metrics", self._timeout))

    def backup(self, file: IO[bytes]) -> int:
        """Writes a copy of the store, and returns its size."""
        size = 0
        with self._open("backup") as exchange:
            for chunk in exchange.chunks():
                file.write(chunk)
                size += len(chunk)
        return size

    def reload(self) -> builtins.list[str]:
        return cast("list[str]", self._ask("reload"))

    def shutdown(self) -> int:
        """Returns the daemon's pid, once it has exited."""
        with self._open("shutdown") as exchange:
            _, pid = exchange.receive()
            exchange.await_close()
        return cast("int", pid)

    def patiently(self, request: Callable[[], T]) -> T:
        """Repeats a request that only reads, for as long as `wait` would ride out a daemon that is away."""
        patience = Patience(self._tell)
        while True:
            try:
                answer = request()
            except AWAY as error:
                self._bear(patience, error)
            else:
                patience.heard()
                return answer

    def _chunks(
        self, op: str, patient: bool, place_of: Callable[[Any], dict[str, Any]], /, **arguments: Any
    ) -> Iterator[Any]:
        """`place_of` gives the arguments that resume the answer after a chunk."""
        patience = Patience(self._tell)
        while True:
            try:
                with self._open(op, **arguments) as exchange:
                    for chunk in exchange.chunks():
                        patience.heard()
                        arguments |= place_of(chunk)
                        yield chunk
                return
            except AWAY as error:
                if not patient:
                    raise
                self._bear(patience, error)

    def _bear(self, patience: Patience, error: ScraperdError) -> None:
        if not self._has_connected:
            raise error
        patience.bear(error)

    def _open(self, op: str, timeout: float | None = None, /, **arguments: Any) -> Exchange:
        # The path that answered is kept: while that daemon restarts, another one must not be taken for it.
        connection, self.socket_path = connect([self.socket_path] if self.socket_path else usual_sockets())
        self._has_connected = True
        exchange = Exchange(connection, self.socket_path)
        exchange.limit_silence(timeout)
        try:
            exchange.send({"v": VERSION, "op": op} | {key: it for key, it in arguments.items() if it is not None})
        except BaseException:
            connection.close()
            raise
        return exchange

    def _ask(self, op: str, timeout: float | None = None, /, **arguments: Any) -> Any:
        with self._open(op, timeout, **arguments) as exchange:
            return exchange.receive()[1]

    def _upload(self, op: str, rows: Rows, /, **arguments: Any) -> views.Intake:
        with self._open(op, **arguments) as exchange:
            key, value = exchange.receive()
            if key == "ready":
                for frame in list_frames(rows, value):
                    exchange.send(frame)
                key, value = exchange.receive()
        return cast("views.Intake", value)


def _deadline(seconds: float | None) -> float:
    return math.inf if seconds is None else time.monotonic() + seconds
