"""The manager: a greenlet that ticks, counts down each running fetcher's budget, and kills those that spent it."""

from collections.abc import Callable
from time import monotonic

import gevent
from gevent.event import Event

from scraperd.engine.budget import TICK_SECONDS
from scraperd.engine.crew.pool import Crew
from scraperd.engine.outbox import Outbox

IDLE_TICK_SECONDS = 2.0


def manage(crew: Crew, outbox: Outbox, has_tasks: Event, on_tick: Callable[[float], None]) -> None:
    while True:
        if has_tasks.is_set():
            gevent.sleep(TICK_SECONDS)
        else:
            has_tasks.wait(IDLE_TICK_SECONDS)
        now = monotonic()
        kill_stuck(crew, outbox, now)
        on_tick(now)
        crew.assign_unstaffed()


def kill_stuck(crew: Crew, outbox: Outbox, now: float) -> None:
    for fetcher in crew.running:
        if (attempt := fetcher.attempt) and attempt.budget.charge(now):
            text = f"{fetcher.name} spent its budget on {attempt.host.name}, and was killed"
            outbox.tell(attempt.place.task, "timeout", text, fetcher.name)
            crew.replace(fetcher)
