"""Tells someone who waits for a task why it is not getting on, each reason once."""

import contextlib

from scraperctl.client import Client
from scraperctl.client.patience import AWAY
from scraperctl.display.tasks import title
from scraperctl.display.terminal import note
from scraperd.model.status import HOLDS_SLOT
from scraperd.protocol.views import TaskView

_MOST_NAMED = 3
_MOST_LISTED = 200  # a longer queue is not fetched for the sake of three names


class Holdups:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._told: set[str] = set()
        self._pending: int | None = None

    def tell(self, task: TaskView) -> None:
        stalled, self._pending = self._pending in (None, task["pending"]), task["pending"]
        reason: str = "halted" if task["status"] == "work" and stalled else task["status"]
        reason = "declined" if task.get("declined") else reason
        if reason in self._told:
            return
        with contextlib.suppress(*AWAY):
            if sentence := self._explain(reason, task):
                self._told.add(reason)
                note(sentence)

    def _explain(self, reason: str, task: TaskView) -> str | None:
        match reason:
            case "waitSlot" | "declined":
                return self._queued(task)
            case "paused":
                return f"Task {title(task)} is paused. `scraperctl resume {task['id']}` goes on with it."
            case "halted":
                halted = self._client.status()["halted"]
                return halted and f"Work is halted: {halted}"
        return None

    def _queued(self, task: TaskView) -> str | None:
        if why := task.get("declined"):
            return f"Task {title(task)} waits, since {why}."
        if task["waits_for"]:
            return f"Task {title(task)} waits for the results of task {task['waits_for']}."
        status = self._client.status()
        if not status["slots"]:
            return f"Task {title(task)} is queued, and there are no slots. `scraperctl slots 1` makes one."
        if sum(count for name, count in status["tasks"].items() if name != "completed") > _MOST_LISTED:
            return f"Task {title(task)} is queued, at position {task['position']}."
        ahead = [
            f"{other['id']} ({other['name']}{', paused' * (other['status'] == 'paused')})"
            for other in self._client.list()
            if other["id"] != task["id"] and _is_ahead(other, task)
        ]
        more = f" and {len(ahead) - _MOST_NAMED} more" if len(ahead) > _MOST_NAMED else ""
        names = ", ".join(ahead[:_MOST_NAMED]) + more
        return names and f"Task {title(task)} is queued behind task{'s' * (len(ahead) > 1)} {names}."


def _is_ahead(other: TaskView, task: TaskView) -> bool:
    if other["status"] == "waitSlot" and not other["waits_for"]:
        return (other["position"] or 0) < (task["position"] or 0)
    return other["status"] in HOLDS_SLOT
