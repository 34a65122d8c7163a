"""What an engine's fetchers and hosts are doing, for `fetchers` and `hosts`."""

import math
import time

from scraperd.engine.crew.pool import Crew
from scraperd.engine.hosts.host import Host
from scraperd.engine.hosts.register import HostRegister
from scraperd.model.units import show_time
from scraperd.protocol.engine_messages import ActiveHost
from scraperd.protocol.views import FetcherView, HostView


def busy_fetchers(crew: Crew) -> list[FetcherView]:
    views = []
    for fetcher in crew.fetchers:
        if (lane := fetcher.lane) and lane.work.id > 0:
            alive = fetcher.attempt.budget.left if fetcher.attempt else lane.work.brief.options.timeout
            views.append(
                FetcherView(
                    name=fetcher.name,
                    task=lane.work.id,
                    state=fetcher.state,
                    host=lane.host.name or "-",
                    alive=max(0, math.ceil(alive)),
                )
            )
    return views


def active_hosts(hosts: HostRegister, tasks: list[int]) -> list[ActiveHost]:
    shown = [*hosts, *hosts.resting_idle()]
    return [ActiveHost(host.key, list(host.tasks) or tasks, _view(host)) for host in shown if host.name]


def _view(host: Host) -> HostView:
    left = host.free_at - time.monotonic()
    return HostView(
        host=host.name,
        permits=host.pace.permits,
        held=host.permits.out,
        delay=round(host.pace.delay, 3),
        permits_set_by=host.pace.permits_set_by,
        delay_set_by=host.pace.delay_set_by if host.pace.delay else None,
        pending=0,  # the supervisor counts them in the store
        resting=host.why if left > 0 else None,
        rest_until=show_time(math.ceil(time.time() + left)) if left > 0 else None,
        rest_seconds=round(left, 1) if left > 0 else None,
    )
