"""Tells systemd that the daemon is alive, and in one line what it is doing."""

import gevent

from scraperd.supervisor.flow.planner import Planner
from scraperd.system.systemd import Notifier

STATUS_SECONDS = 2.0


def reassure_forever(planner: Planner, notifier: Notifier) -> None:
    seconds = min(STATUS_SECONDS, (notifier.watchdog_seconds or float("inf")) / 3)
    while True:
        gevent.sleep(seconds)
        notifier.notify(*(["WATCHDOG=1"] if notifier.watchdog_seconds else []), status_line(planner))


def status_line(planner: Planner) -> str:
    if halted := planner.halted:
        return f"STATUS=Halted: {halted}"
    tasks = [task for task in planner.snapshot.tasks if task.stage == "listed"]
    progress = [f"{task.label}: {task.status}, {task.total - task.pending} of {task.total}" for task in tasks[:5]]
    return f"STATUS={'; '.join(progress) or 'Idle'}"
