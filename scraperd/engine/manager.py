"""The manager is a greenlet that ticks ten times a second, and kills the fetchers whose time budget has run out."""

from collections.abc import Callable
from time import monotonic

import gevent
from gevent.event import Event

from scraperd.engine.budget import TICK_SECONDS
from scraperd.engine.fetchers import FetcherPool
from scraperd.engine.outbox import Outbox

IDLE_TICK_SECONDS = 2.0  # while the engine has no task


def manage(pool: FetcherPool, outbox: Outbox, has_tasks: Event, on_tick: Callable[[float], None]) -> None:
    """Runs the manager for ever. Each tick also calls `on_tick`, which does the engine's other periodic work."""
    while True:
        if has_tasks.is_set():
            gevent.sleep(TICK_SECONDS)
        else:
            has_tasks.wait(IDLE_TICK_SECONDS)
        now = monotonic()
        kill_stuck_fetchers(pool, outbox, now)
        on_tick(now)
        pool.assign_backlog()


def kill_stuck_fetchers(pool: FetcherPool, outbox: Outbox, now: float) -> None:
    """Charges each running fetcher's time budget, and replaces those that have no time left."""
    for fetcher in pool.running:
        if (attempt := fetcher.attempt) and attempt.budget.charge(now):
            text = f"{fetcher.name} spent its budget on {attempt.host.name}, and was killed"
            outbox.log_event(attempt.pending_key.task, "timeout", text, fetcher.name)
            pool.replace(fetcher)
