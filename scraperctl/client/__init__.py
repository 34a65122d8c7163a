"""The Python client, which has one method for each operation of the socket protocol.

`docs/reference/client.md` is its manual.
"""

from __future__ import annotations

import builtins
import math
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, Literal, TypeVar, cast

from scraperctl.client.connection import (
    OUTAGE_ERRORS,
    SOCKET_VARIABLE,
    DaemonConnection,
    ReconnectPolicy,
    connect,
    default_sockets,
)
from scraperctl.client.upload import Row, Rows, list_frames
from scraperd.model.errors import ScraperdError
from scraperd.protocol.frames import VERSION

if TYPE_CHECKING:
    from scraperctl.client.hold import NameHold
    from scraperd.protocol import views

__all__ = ["Client", "Row"]

T = TypeVar("T")
Task = int | str  # an id or a name
Options = Mapping[str, Any] | None
Only = Literal["ok", "failed"] | None
Result = dict[str, Any]

ENDED = ("completed", "stopped")
_MAX_WAIT_SECONDS = 30.0  # the longest that one `wait` request blocks
_WAIT_GRACE_SECONDS = 10.0  # a `wait` request that is this much overdue counts as an outage


class Client:
    """A client of the daemon's control socket.

    It opens a new connection for each request, so threads may share it and it keeps working after the daemon restarts.
    `timeout` applies only to short read-only requests. `tell` is called with a message when the daemon becomes
    unavailable during a wait, and again when it is back.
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
        self._notify = tell
        self._has_connected = False

    def add(
        self,
        rows: Rows,
        options: Options = None,
        *,
        default_name: str | None = None,
        stopped: bool = False,
        now: bool = False,
        recover: bool = False,
        owes_changes: bool = False,
    ) -> views.Intake:
        """Creates a task from a list of URLs. Returns the task, with counts of the accepted, merged and bad URLs.

        With `recover`, for which the caller must `hold` the task's name, an unfinished run of that name is taken over
        or replaced. `owes_changes` then promises that the caller will write the changes and call `delivered`.
        """
        arguments = {"stopped": stopped, "now": now, "recover": recover, "owes_changes": owes_changes}
        return self._upload("add", rows, options=options, default_name=default_name, **arguments)

    def hold(self, name: str) -> NameHold:
        """Keeps other clients from running this name until the hold is released. Raises Refused if one is doing so."""
        from scraperctl.client.hold import NameHold

        token = os.urandom(12).hex()
        return NameHold(lambda: self._open("hold", self._timeout, name=name, token=token))

    def undelivered(self, task: Task) -> builtins.list[views.UndeliveredRun]:
        """Returns the earlier good runs of this task's name whose changes are not reported as written."""
        return cast("list[views.UndeliveredRun]", self._call("undelivered", self._timeout, task=task))

    def delivered(self, tasks: Iterable[int], receipt: str | None = None) -> None:
        """Reports that these tasks' changes have been written.

        With a `receipt`, they stay undelivered, and the daemon stores that text for `undelivered` to return.
        """
        self._call("delivered", tasks=[*tasks], receipt=receipt)

    def append(self, task: Task, rows: Rows) -> views.Intake:
        return self._upload("append", rows, task=task)

    def edit(
        self, task: Task, options: Options = None, *, unset: Iterable[str] = (), urls: Rows | None = None
    ) -> views.Intake:
        """Changes a task's options. If `urls` is given, those replace the task's pending URLs."""
        return self._upload("edit", urls or (), task=task, options=options, unset=[*unset], urls=urls is not None)

    def copy(
        self, task: Task, options: Options = None, *, unset: Iterable[str] = (), stopped: bool = False
    ) -> views.Intake:
        return cast("views.Intake", self._call("copy", task=task, options=options, unset=[*unset], stopped=stopped))

    def retry(
        self, task: Task, options: Options = None, *, errors: Iterable[str] = (), unset: Iterable[str] = ()
    ) -> views.Retried:
        """Makes a task's failed URLs pending again. If `errors` is given, only those kinds of failure are retried."""
        return cast("views.Retried", self._call("retry", task=task, options=options, errors=[*errors], unset=[*unset]))

    def list(self, which: Literal["queue", "completed", "all"] = "queue") -> builtins.list[views.TaskView]:
        return cast("list[views.TaskView]", self._call("list", self._timeout, which=which))

    def show(self, task: Task) -> views.TaskView:
        return cast("views.TaskView", self._call("show", self._timeout, task=task))

    def pause(self, task: Task) -> views.TaskView:
        return cast("views.TaskView", self._call("pause", task=task))

    def resume(self, task: Task) -> views.TaskView:
        return cast("views.TaskView", self._call("resume", task=task))

    def stop(self, task: Task) -> views.TaskView:
        return cast("views.TaskView", self._call("stop", task=task))

    def move(self, task: Task, to: int | str) -> views.TaskView:
        return cast("views.TaskView", self._call("move", task=task, to=to))

    def delete(self, task: Task, force: bool = False) -> views.TaskView:
        return cast("views.TaskView", self._call("delete", task=task, force=force))

    def accept(self, task: Task) -> views.TaskView:
        """Makes a bad run good, so that the next run is compared with it."""
        return cast("views.TaskView", self._call("accept", task=task))

    def wait(self, task: Task, seconds: float | None = None, *, max_failed: int | str | None = None) -> views.TaskView:
        """Blocks until the task is completed or stopped, or until `seconds` have passed, and returns the task.

        With `max_failed`, the verdict that is returned goes by that limit and not by the task's own.
        """
        for view in self.watch(task, seconds, every=_MAX_WAIT_SECONDS, max_failed=max_failed):
            latest = view
        return latest

    def watch(
        self, task: Task, seconds: float | None = None, *, every: float = 1.0, max_failed: int | str | None = None
    ) -> Iterator[views.TaskView]:
        """Yields the task's state at once, then at intervals of `every` seconds, until it ends or `seconds` pass."""
        deadline, reconnect = _deadline(seconds), ReconnectPolicy(self._notify)
        view: views.TaskView | None = None
        while True:
            interval = max(0.0, min(every, _MAX_WAIT_SECONDS, deadline - time.monotonic())) if view else 0.0
            try:
                view = self._call(
                    "wait",
                    interval + _WAIT_GRACE_SECONDS,
                    task=view["id"] if view else task,
                    seconds=interval,
                    max_failed=max_failed,
                )
            except OUTAGE_ERRORS as error:
                if not view and time.monotonic() >= deadline:
                    raise
                self._wait_for_daemon(reconnect, error)
            else:
                reconnect.record_success()
                yield view
            if view and (view["status"] in ENDED or time.monotonic() >= deadline):
                return

    def results(self, task: Task, *, only: Only = None, follow: bool = False) -> Iterator[Result]:
        """Yields a task's results one by one. With `follow`, it keeps yielding new results until the task ends."""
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
        all_levels: bool = False,
    ) -> Generator[builtins.list[Result], None, views.TaskView | None]:
        """Yields a task's results in the batches that the daemon sends.

        The generator returns the task's final state, or None if `seconds` ran out. With `follow` or `patient`, it
        reconnects after an outage and resumes where it was. With `links`, each result includes the links of its page.
        With `all_levels`, a job's results include the good pages of its earlier levels.
        """
        import json  # imported here so that `scraperctl list` starts faster

        deadline, reconnect = _deadline(seconds), ReconnectPolicy(self._notify)
        after = None
        while time.monotonic() < deadline or after is None:
            try:
                with self._open(
                    "results", task=task, only=only, follow=follow, after=after, links=links, all_levels=all_levels
                ) as connection:
                    while (frame := connection.receive())[0] == "chunk":
                        chunk = frame[1]
                        reconnect.record_success()
                        task, after = chunk["task"]["id"] if "task" in chunk else task, chunk["after"]
                        if batch := json.loads(chunk["rows"] or "[]"):
                            yield batch
                        if (left := deadline - time.monotonic()) <= 0:
                            return None
                        connection.set_timeout(None if seconds is None else left)
                    return cast("views.TaskView", frame[1])
            except OUTAGE_ERRORS as error:
                if not (follow or patient):
                    raise
                if time.monotonic() < deadline or after is None:
                    self._wait_for_daemon(reconnect, error)
        return None

    def changes(self, task: Task) -> Iterator[Result]:
        return (row for batch in self.change_batches(task) for row in batch)

    def change_batches(
        self, task: Task, *, patient: bool = False, undelivered: bool = False
    ) -> Iterator[builtins.list[Result]]:
        """Yields batches of what is known so far to be new, changed or gone, compared with the task's --since run.

        With `undelivered`, it leaves out the changes that were delivered before the run was retried or accepted.
        """
        import json

        arguments = {"task": task, "undelivered": undelivered or None}
        for chunk in self._chunks(
            "changes", patient, lambda it: {"after": it["after"], "round": it["round"]}, **arguments
        ):
            yield json.loads(chunk["rows"])

    def jobs(self) -> builtins.list[views.JobView]:
        """Returns the newest task of each job or --name, with its verdict."""
        return cast("list[views.JobView]", self._call("jobs", self._timeout))

    def history(self, name: Task, *, key: str | int | None = None) -> Iterator[Result]:
        """Yields the runs of a name, oldest first. With `key`, it yields that item's fields in each good run."""
        return (row for batch in self.history_batches(name, key=key) for row in batch)

    def history_batches(self, name: Task, *, key: str | int | None = None) -> Iterator[builtins.list[Result]]:
        import json

        arguments = {"task": name, "key": None if key is None else str(key)}
        for chunk in self._chunks("history", False, lambda it: {"after": it["after"]}, **arguments):
            yield json.loads(chunk["rows"])

    def pages(self, task: Task, *, only: Only = None, patient: bool = False) -> Iterator[views.PageView]:
        """Yields the responses that a task stored because of --keep-pages or --download."""
        for chunk in self._chunks("pages", patient, lambda it: {"after": it[-1]["n"]}, task=task, only=only):
            yield from chunk

    def page_streams(self, task: Task, *, only: Only = None, patient: bool = False) -> Iterator[views.PageStream]:
        """Yields the same responses as `pages`, for bodies of any size and in little memory.

        `body` holds at most the first MiB, and `rest` yields the remainder in pieces.
        """
        for chunk in self._chunks(
            "pages", patient, lambda it: {"after": it[-1]["n"]}, task=task, only=only, only_starts=True
        ):
            for page in chunk:
                rest = self._chunks("body", patient, lambda it: {"after": it["after"]}, task=task, n=page["n"])
                yield page | {"rest": (part["data"] for part in rest) if page["size"] > len(page["body"]) else ()}

    def log(self, task: Task, after: int | None = None) -> builtins.list[views.EventView]:
        return cast("list[views.EventView]", self._call("log", self._timeout, task=task, after=after))

    def try_url(self, url: Row, options: Options = None) -> dict[str, Any]:
        """Fetches one URL without creating a task. Returns its `result`, and the `steps` that explain that result.

        As in a list, the URL may come with the other columns of its row.
        """
        import json

        text, columns = (url, None) if isinstance(url, str) else (url[0], json.dumps(url[1], default=str))
        return cast("dict[str, Any]", json.loads(self._call("try", url=text, options=options, columns=columns)))

    def suggest(
        self, rows: Rows, options: Options = None, *, examples: Mapping[str, Sequence[str]] | None = None
    ) -> views.SuggestionView:
        """Learns task options from a few pages of a list. `examples` has values of the first page, by field name."""
        import json

        reply = cast("str", self._upload("suggest", rows, options=options, examples=examples))
        return cast("views.SuggestionView", json.loads(reply))

    def repair(self, task: Task, *, with_urls: bool = False) -> views.RepairView:
        """Learns corrections to a task's selectors from the values of its last good run. It changes nothing."""
        import json

        urls = []
        with self._open("repair", task=task, with_urls=with_urls) as connection:
            while (reply := connection.receive())[0] == "chunk":
                urls += reply[1]
        return cast("views.RepairView", json.loads(reply[1]) | {"urls": urls})

    def fetchers(self) -> builtins.list[views.FetcherView]:
        return cast("list[views.FetcherView]", self._call("fetchers", self._timeout))

    def hosts(self, limit: int | None = None) -> builtins.list[views.HostView]:
        return cast("list[views.HostView]", self._call("hosts", self._timeout, limit=limit))

    def failures(self) -> builtins.list[views.FailureView]:
        return cast("list[views.FailureView]", self._call("failures", self._timeout))

    def status(self) -> views.StatusView:
        return cast("views.StatusView", self._call("status", self._timeout))

    def slots(self, to: int | str | None = None) -> views.SlotsView:
        return cast("views.SlotsView", self._call("slots", to=to))

    def metrics(self) -> str:
        return cast("str", self._call("metrics", self._timeout))

    def backup(self, file: IO[bytes]) -> int:
        """Writes a copy of the store to `file`, and returns its size in bytes."""
        size = 0
        with self._open("backup") as connection:
            for chunk in connection.chunks():
                file.write(chunk)
                size += len(chunk)
        return size

    def reload(self) -> builtins.list[str]:
        return cast("list[str]", self._call("reload"))

    def shutdown(self) -> int:
        """Shuts the daemon down, waits until it has exited, and returns its pid."""
        with self._open("shutdown") as connection:
            _, pid = connection.receive()
            connection.wait_for_close()
        return cast("int", pid)

    def patiently(self, request: Callable[[], T]) -> T:
        """Calls `request` and returns its result, retrying through an outage of up to a minute.

        The request must be read-only, because it may be sent more than once.
        """
        reconnect = ReconnectPolicy(self._notify)
        while True:
            try:
                answer = request()
            except OUTAGE_ERRORS as error:
                self._wait_for_daemon(reconnect, error)
            else:
                reconnect.record_success()
                return answer

    def _chunks(
        self, op: str, patient: bool, resume_arguments: Callable[[Any], dict[str, Any]], /, **arguments: Any
    ) -> Iterator[Any]:
        """Sends a streaming request and yields the chunks of its reply.

        If `patient`, the request is sent again after an outage. `resume_arguments` takes the last chunk received, and
        returns the arguments that make the daemon continue after it.
        """
        reconnect = ReconnectPolicy(self._notify)
        while True:
            try:
                with self._open(op, **arguments) as connection:
                    for chunk in connection.chunks():
                        reconnect.record_success()
                        arguments |= resume_arguments(chunk)
                        yield chunk
                return
            except OUTAGE_ERRORS as error:
                if not patient:
                    raise
                self._wait_for_daemon(reconnect, error)

    def _wait_for_daemon(self, reconnect: ReconnectPolicy, error: ScraperdError) -> None:
        """Pauses before a retry, or raises `error` if the outage has lasted too long.

        A client that has never connected raises it at once, since its socket path may be wrong.
        """
        if not self._has_connected:
            raise error
        reconnect.wait_or_raise(error)

    def _open(self, op: str, timeout: float | None = None, /, **arguments: Any) -> DaemonConnection:
        """Connects and sends one request, leaving out arguments that are None. The caller must close the connection."""
        if (options := arguments.get("options")) and ("{env:" in repr(options) or "{file:" in repr(options)):
            from scraperd.system.secrets import with_secrets_read  # it loads the options' declarations, which is slow

            arguments["options"] = with_secrets_read(options)
        # Remember which path answered, so that the client does not switch to another daemon while this one restarts.
        sock, self.socket_path = connect([self.socket_path] if self.socket_path else default_sockets())
        self._has_connected = True
        connection = DaemonConnection(sock, self.socket_path)
        connection.set_timeout(timeout)
        try:
            connection.send({"v": VERSION, "op": op} | {key: it for key, it in arguments.items() if it is not None})
        except BaseException:
            sock.close()
            raise
        return connection

    def _call(self, op: str, timeout: float | None = None, /, **arguments: Any) -> Any:
        """Sends one request and returns its reply."""
        with self._open(op, timeout, **arguments) as connection:
            return connection.receive()[1]

    def _upload(self, op: str, rows: Rows, /, **arguments: Any) -> views.Intake:
        """Sends a request that carries a list of URLs, and returns its reply.

        The daemon first answers `ready` with the task's options. Only then are the rows read and streamed.
        """
        with self._open(op, **arguments) as connection:
            key, value = connection.receive()
            if key == "ready":
                for frame in list_frames(rows, value):
                    connection.send(frame)
                key, value = connection.receive()
        return cast("views.Intake", value)


def _deadline(seconds: float | None) -> float:
    return math.inf if seconds is None else time.monotonic() + seconds
