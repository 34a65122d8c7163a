"""The handlers for existing tasks: those that change the queue, and those that read tasks and stream their results."""

import zlib
from collections.abc import Iterator
from time import monotonic
from typing import Any, cast

import msgspec

from scraperd.model.columns import result_viewer
from scraperd.model.entry import ROLES
from scraperd.model.errors import Refused
from scraperd.model.limits import MAX_BODY_BYTES
from scraperd.model.options import Options, check_options, shown_options
from scraperd.model.result import KeptPage, LaterChunks, ResultRow, gives_rows, role_of
from scraperd.model.task import shown_verdict
from scraperd.model.text import format_time
from scraperd.model.verdict import judge
from scraperd.protocol import messages
from scraperd.protocol.views import PageView, Retried, SlotsView, TaskView, UndeliveredRun
from scraperd.store import bodies, lifecycle, queue, records, recovery
from scraperd.store.changes import baseline, redelivery
from scraperd.supervisor.config import options_editor
from scraperd.supervisor.control.context import OpContext
from scraperd.supervisor.control.server import ClientConnection
from scraperd.supervisor.greenlets import POLL_SECONDS, AdaptiveBatchSize

MAX_WAIT_SECONDS = 60.0
_ENDED = ("completed", "stopped")


def pause(context: OpContext, client: ClientConnection, request: messages.PauseRequest) -> TaskView:
    task = context.store.write(queue.apply_action, request.task, "pause", client.user)
    return _view_once_applied(context, client, task)


def stop(context: OpContext, client: ClientConnection, request: messages.StopRequest) -> TaskView:
    task = context.store.write(queue.apply_action, request.task, "stop", client.user)
    return _view_once_applied(context, client, task)


def resume(context: OpContext, client: ClientConnection, request: messages.ResumeRequest) -> TaskView:
    return context.views.show(context.store.write(queue.apply_action, request.task, "resume", client.user))


def move(context: OpContext, client: ClientConnection, request: messages.MoveRequest) -> TaskView:
    return context.views.show(context.store.write(queue.move, request.task, request.to, client.user))


def retry(context: OpContext, client: ClientConnection, request: messages.RetryRequest) -> Retried:
    """Makes a task's failed URLs pending again, and replies once all of them are."""
    kinds: list[str] = [*request.errors]
    task, work = context.store.write(
        queue.retry, request.task, kinds, options_editor(context.config_file.config, request), client.user
    )
    finished = work and context.background.finish(work)
    return Retried(task=context.views.show(task), retried=finished.changed if finished else 0)


def accept(context: OpContext, client: ClientConnection, request: messages.AcceptRequest) -> TaskView:
    return context.views.show(context.store.write(queue.accept, request.task, client.user))


def delete(context: OpContext, client: ClientConnection, request: messages.DeleteRequest) -> TaskView:
    """Deletes a task. If it held a slot, the reply waits until every node has stopped working on it."""
    task, position = context.store.write(queue.delete, request.task, request.force, client.user)
    if task.status in ("work", "paused"):
        context.membership.wait_for_all_nodes(client.check_connected)
    return context.views.view(task, position)


def slots(context: OpContext, client: ClientConnection, request: messages.SlotsRequest) -> SlotsView:
    if request.to is not None:
        context.store.write(queue.set_slots, None if request.to == "default" else request.to, client.user)
    total, used, stored = context.store.read(lifecycle.slots)
    return SlotsView(slots=total, used=used, stored=stored)


def _view_once_applied(context: OpContext, client: ClientConnection, task: int) -> TaskView:
    """Waits until every node has applied the change to the queue, and then returns the task's view."""
    context.membership.wait_for_all_nodes(client.check_connected)
    return context.views.show(task)


def list_tasks(context: OpContext, client: ClientConnection, request: messages.ListRequest) -> list[TaskView]:
    return [context.views.view(*pair) for pair in context.store.read(queue.list_tasks, request.which)]


def show(context: OpContext, client: ClientConnection, request: messages.ShowRequest) -> TaskView:
    return context.views.show(request.task)


def log(context: OpContext, client: ClientConnection, request: messages.LogRequest) -> list[dict[str, Any]]:
    return context.store.read(records.events, request.task, request.after)


def wait(context: OpContext, client: ClientConnection, request: messages.WaitRequest) -> TaskView:
    """Returns the task's view when it has completed or stopped, or when the time is up.

    The client asks again to wait longer.
    """
    deadline = monotonic() + min(request.seconds, MAX_WAIT_SECONDS)
    limit = None if request.max_failed is None else check_options({"max_failed": request.max_failed})["max_failed"]
    task, position = context.store.read(queue.show, request.task)
    with context.waiters.waiting_for(task.id, client):
        while task.status not in _ENDED and (left := deadline - monotonic()) > 0:
            context.queue_changed.wait(min(left, 1.0))
            client.check_connected()
            task, position = context.store.read(queue.show, task.id)
    view = context.views.view(task, position)
    if limit is not None and task.verdict and not task.verdict.accepted:
        task.options = msgspec.structs.replace(task.options, max_failed=limit)
        view.update(cast(TaskView, shown_verdict(judge(task))))
    return view


def stream_results(context: OpContext, client: ClientConnection, request: messages.ResultsRequest) -> TaskView:
    """Sends a task's results in chunks, and returns the task's view.

    They come in the order of the list. With `follow` they come in the order in which they finished, until the task
    ends. Each chunk has the cursor from which a broken stream can be resumed.
    """
    task, position = context.store.read(queue.show, request.task)
    after, batch_size = request.after, AdaptiveBatchSize(first=8, least=1, most=2000)
    read = records.results_by_arrival if request.follow else records.results_in_order
    to_view = result_viewer(shown_options(task.options), with_links=request.links)
    client.send("chunk", {"rows": b"[]", "after": after, "task": context.views.view(task, position)})
    while True:
        with batch_size.step() as limit:
            rows = context.store.read(read, task.id, after, limit)
            shown = [to_view(row) for row in rows if _is_asked_for(row, task.options, request)]
        if rows:
            after = rows[-1].arrival if request.follow else rows[-1].n
            client.send("chunk", {"rows": msgspec.json.encode(shown), "after": after})
            continue
        # The task was read before the rows, so that if it had ended by then, none can be missing.
        if not request.follow or task.status in _ENDED:
            return context.views.show(task.id)  # raises if it was deleted meanwhile, as rows may be missing
        with context.waiters.waiting_for(task.id, client):
            context.committed.wait(POLL_SECONDS)
        client.check_connected()
        task = context.store.read(records.find, task.id)


def stream_pages(context: OpContext, client: ClientConnection, request: messages.PagesRequest) -> TaskView:
    """Sends the responses that a task has kept, one in each chunk, and returns the task's view."""
    task, n = context.store.read(records.find, request.task), request.after
    while found := context.store.read(records.next_kept_page, task.id, n + 1):
        n, kept = found[0], msgspec.msgpack.decode(found[1], type=KeptPage)
        if kept.body is not None and kept.result.status and _matches_filter(kept.result.error, request.only):
            body = zlib.decompress(kept.body)
            size = len(body) + (kept.later.size if kept.later else 0)
            if kept.later and not request.only_starts:
                if size > MAX_BODY_BYTES:
                    raise Refused(f"the body of URL {n} is too large for one message. Ask for it with only_starts")
                body = b"".join([body, *later_chunks(context, kept.later, 0)])
            page = PageView(
                n=n,
                url=kept.url,
                fetched_at=format_time(kept.result.fetched_at),
                address=kept.address,
                status=kept.result.status,
                reason=kept.reason,
                headers=kept.headers,
                size=size,
                body=body,
                rendered=bool(kept.result.extras and kept.result.extras.rendered),
                screenshot=kept.screenshot,
                pdf=kept.pdf,
            )
            client.send("chunk", [page])
    return context.views.show(task.id)


def stream_body(context: OpContext, client: ClientConnection, request: messages.BodyRequest) -> TaskView:
    """Sends the rest of a large kept body in chunks, and returns the task's view.

    The client already has the start of the body from `stream_pages`.
    """
    task = context.store.read(records.find, request.task)
    found = context.store.read(records.next_kept_page, task.id, request.n)
    if not found or found[0] != request.n:
        raise Refused(f"{task.label} has no kept page for URL {request.n}")
    if later := msgspec.msgpack.decode(found[1], type=KeptPage).later:
        for after, data in enumerate(later_chunks(context, later, request.after), request.after + 1):
            client.send("chunk", {"after": after, "data": data})
    return context.views.show(task.id)


def later_chunks(context: OpContext, later: LaterChunks, start: int) -> Iterator[bytes]:
    for number in range(start, later.count):
        if (chunk := context.store.read(bodies.read_chunk, later.body, number)) is None:
            raise Refused("the kept page was deleted while it was being read")
        yield zlib.decompress(chunk)


def _is_asked_for(row: ResultRow, options: Options, request: messages.ResultsRequest) -> bool:
    """Returns whether a result passes the request's filter.

    Of a job's earlier levels, only failures and downloads are sent, unless the request asks for all levels.
    """
    is_shown = gives_rows(row.entry, options) or row.result.error or ROLES[role_of(row.entry, options)].is_file
    return bool(is_shown or request.all_levels) and _matches_filter(row.result.error, request.only)


def _matches_filter(error: str | None, only: messages.ResultFilter) -> bool:
    return only is None or (error is None) == (only == "ok")


def stream_changes(context: OpContext, client: ClientConnection, request: messages.ChangesRequest) -> TaskView:
    """Sends, in chunks, what has changed since the task that this one is compared with, and returns the task's view.

    An unfinished task is first compared as it stands. Each comparison has a round number, and the request fails if a
    new one replaces the rows while they are being sent.
    """
    task = context.store.read(records.find, request.task)
    if request.round is not None:
        wanted = request.round
    elif task.status == "completed" and task.tracking:
        wanted = task.tracking.round
    else:
        wanted = context.store.write(baseline.request_comparison, task.id)
    while (compared := _ready_round(context, task.id)) is None or compared < wanted:
        context.committed.wait(POLL_SECONDS)
        client.check_connected()
    task = context.store.read(records.find, task.id)  # it may have been judged meanwhile
    after, batch_size = request.after, AdaptiveBatchSize(first=64, least=1, most=4000)
    while request.round in (None, compared):
        with batch_size.step() as limit:
            rows = context.store.read(records.read_changes, task, after, limit)
        if not rows:
            break
        after = rows[-1][0]
        if request.undelivered and not (rows := context.store.read(redelivery.undelivered_among, task, rows)):
            continue
        client.send("chunk", {"rows": msgspec.json.encode([row for _, row in rows]), "after": after, "round": compared})
    if _ready_round(context, task.id) != compared or request.round not in (None, compared):
        raise Refused(f"{task.label} was compared anew while its changes were being read. Try again.")
    return context.views.show(task.id)


def undelivered(
    context: OpContext, client: ClientConnection, request: messages.UndeliveredRequest
) -> list[UndeliveredRun]:
    return context.store.read(recovery.earlier_undelivered, request.task)


def delivered(context: OpContext, client: ClientConnection, request: messages.DeliveredRequest) -> None:
    context.store.write(recovery.mark_delivered, request.tasks, request.receipt)


def _ready_round(context: OpContext, task: int) -> int | None:
    """Returns the round number of the task's latest comparison, or None while its rows are still being written."""
    tracking = context.store.read(records.find, task).tracking
    return tracking.round if tracking and tracking.state == "ready" else None
