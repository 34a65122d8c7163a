"""The manager: a greenlet that ticks, counts down each running fetcher's budget, and kills those that spent it."""

from collections.abc import Callable
from time import monotonic

import gevent
from gevent.event import Event

from scraperd.engine.budget import TICK_SECONDS
from scraperd.engine.crew.pool import Crew

IDLE_TICK_SECONDS = 2.0


def manage(crew: Crew, enforce_plan: Callable[[], None], has_tasks: Event) -> None:
    tidied_at = monotonic()
    while True:
        if has_tasks.is_set():
            gevent.sleep(TICK_SECONDS)
        else:
            has_tasks.wait(IDLE_TICK_SECONDS)
        now = monotonic()
        kill_stuck(crew, now)
        enforce_plan()
        crew.frontier.tick(now)
        crew.tools.parser.tick()
        crew.assign_unstaffed()
        if now - tidied_at >= 1:
            tidied_at = now
            crew.frontier.shelve_resting_hosts(now)
            crew.tools.web.expire_idle()


def kill_stuck(crew: Crew, now: float) -> None:
    for fetcher in crew.running:
        if fetcher.attempt and (visit := fetcher.attempt.visit).budget.charge(now):
            text = f"{fetcher.name} spent its budget on {visit.host.name}, and was killed"
            crew.tools.outbox.tell(visit.work.id, "timeout", text, fetcher.name)
            crew.replace(fetcher)
