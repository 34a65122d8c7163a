"""A handler for each op of the socket protocol, under the op's name."""

from collections.abc import Callable
from typing import Any

from scraperd.protocol import requests
from scraperd.supervisor.caller import Caller
from scraperd.supervisor.daemon import Daemon
from scraperd.supervisor.ops import admin, lists, looking, reading, steering

HANDLERS: dict[Any, Callable[[Daemon, Caller, Any], object]] = {
    requests.Add: lists.add,
    requests.Append: lists.append,
    requests.Edit: lists.edit,
    requests.Copy: lists.copy,
    requests.Pause: steering.pause,
    requests.Resume: steering.resume,
    requests.Stop: steering.stop,
    requests.Move: steering.move,
    requests.Retry: steering.retry,
    requests.Delete: steering.delete,
    requests.Slots: steering.slots,
    requests.List: reading.list_tasks,
    requests.Show: reading.show,
    requests.Wait: reading.wait,
    requests.Results: reading.results,
    requests.Pages: reading.pages,
    requests.Log: reading.log,
    requests.Try: looking.try_url,
    requests.Fetchers: looking.fetchers,
    requests.Hosts: looking.hosts,
    requests.Failures: looking.failures,
    requests.Status: looking.status,
    requests.Metrics: looking.metrics,
    requests.Backup: admin.backup,
    requests.Reload: admin.reload,
    requests.Shutdown: admin.shutdown,
}
