"""Describes an engine's fetchers and hosts for the commands `scraperctl fetchers` and `scraperctl hosts`."""

import math
import time

from scraperd.engine.fetchers import FetcherPool
from scraperd.engine.politeness.host import Host, HostRegistry
from scraperd.model.text import format_time
from scraperd.protocol.engine_messages import ActiveHost
from scraperd.protocol.views import FetcherView, HostView


def busy_fetchers(pool: FetcherPool) -> list[FetcherView]:
    """Describes the fetchers that work for a listed task. Logins and `try` have negative ids, and are left out."""
    views = []
    for fetcher in pool.fetchers:
        if (queue := fetcher.queue) and queue.task.id > 0:
            alive = fetcher.attempt.budget.left if fetcher.attempt else queue.task.options.timeout
            views.append(
                FetcherView(
                    name=fetcher.name,
                    task=queue.task.id,
                    state=fetcher.state,
                    host=queue.host.name or "-",
                    alive=max(0, math.ceil(alive)),
                )
            )
    return views


def active_hosts(hosts: HostRegistry, task_ids: list[int]) -> list[ActiveHost]:
    """Describes the hosts that have work or are cooling down. One without a queue is listed with all `task_ids`."""
    shown = [*hosts, *hosts.idle_and_cooling_down()]
    return [ActiveHost(host.key, list(host.task_ids) or task_ids, _host_view(host)) for host in shown if host.name]


def _host_view(host: Host) -> HostView:
    left = host.available_at - time.monotonic()
    return HostView(
        host=host.name,
        permits=host.limits.permits,
        held=host.permits.held,
        delay=round(host.limits.delay, 3),
        permits_set_by=host.limits.permits_set_by,
        delay_set_by=host.limits.delay_set_by if host.limits.delay else None,
        pending=0,  # the supervisor counts them in the store
        resting=host.unavailable_reason if left > 0 else None,
        rest_until=format_time(math.ceil(time.time() + left)) if left > 0 else None,
        rest_seconds=round(left, 1) if left > 0 else None,
    )
