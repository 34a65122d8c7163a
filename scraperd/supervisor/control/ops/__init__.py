"""The table of handlers for the operations ("ops") of the control socket.

A handler takes the context, the client's connection and the decoded request, and returns the reply. It may send chunks
of a stream before that. If it raises a `ScraperdError`, the client gets that error.
"""

from collections.abc import Callable, Mapping
from typing import Any

from scraperd.protocol import messages
from scraperd.supervisor.control.context import OpContext
from scraperd.supervisor.control.ops import learn, node, runs, submit, tasks
from scraperd.supervisor.control.server import ClientConnection

HANDLERS: Mapping[Any, Callable[[OpContext, ClientConnection, Any], object]] = {
    messages.AddRequest: submit.add,
    messages.HoldRequest: submit.hold,
    messages.UndeliveredRequest: tasks.undelivered,
    messages.DeliveredRequest: tasks.delivered,
    messages.AppendRequest: submit.append,
    messages.EditRequest: submit.edit,
    messages.CopyRequest: submit.copy,
    messages.TryRequest: submit.try_url,
    messages.SuggestRequest: learn.suggest,
    messages.RepairRequest: learn.repair,
    messages.PauseRequest: tasks.pause,
    messages.ResumeRequest: tasks.resume,
    messages.StopRequest: tasks.stop,
    messages.MoveRequest: tasks.move,
    messages.RetryRequest: tasks.retry,
    messages.AcceptRequest: tasks.accept,
    messages.DeleteRequest: tasks.delete,
    messages.SlotsRequest: tasks.slots,
    messages.ListRequest: tasks.list_tasks,
    messages.ShowRequest: tasks.show,
    messages.WaitRequest: tasks.wait,
    messages.ResultsRequest: tasks.stream_results,
    messages.ChangesRequest: tasks.stream_changes,
    messages.PagesRequest: tasks.stream_pages,
    messages.BodyRequest: tasks.stream_body,
    messages.LogRequest: tasks.log,
    messages.JobsRequest: runs.jobs,
    messages.HistoryRequest: runs.stream_history,
    messages.FetchersRequest: node.fetchers,
    messages.HostsRequest: node.hosts,
    messages.FailuresRequest: node.failures,
    messages.StatusRequest: node.status,
    messages.MetricsRequest: node.metrics,
    messages.BackupRequest: node.backup,
    messages.ReloadRequest: node.reload,
    messages.ShutdownRequest: node.shutdown,
}
