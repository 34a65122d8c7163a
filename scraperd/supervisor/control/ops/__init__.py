"""A handler for each op of the socket protocol, under the op's name."""

from collections.abc import Callable
from typing import Any

from scraperd.protocol import messages
from scraperd.supervisor.control.caller import Caller
from scraperd.supervisor.control.ops import admin, lists, looking, steering, viewing
from scraperd.supervisor.daemon import Daemon

HANDLERS: dict[Any, Callable[[Daemon, Caller, Any], object]] = {
    messages.Add: lists.add,
    messages.Append: lists.append,
    messages.Edit: lists.edit,
    messages.Copy: lists.copy,
    messages.Pause: steering.pause,
    messages.Resume: steering.resume,
    messages.Stop: steering.stop,
    messages.Move: steering.move,
    messages.Retry: steering.retry,
    messages.Delete: steering.delete,
    messages.Slots: steering.slots,
    messages.List: viewing.list_tasks,
    messages.Show: viewing.show,
    messages.Wait: viewing.wait,
    messages.Results: viewing.results,
    messages.Pages: viewing.pages,
    messages.Log: viewing.log,
    messages.Try: looking.try_url,
    messages.Fetchers: looking.fetchers,
    messages.Hosts: looking.hosts,
    messages.Failures: looking.failures,
    messages.Status: looking.status,
    messages.Metrics: looking.metrics,
    messages.Backup: admin.backup,
    messages.Reload: admin.reload,
    messages.Shutdown: admin.shutdown,
}
