"""Sends random commands and restarts to a daemon, and compares its queue with a simple model after each one."""

import random

import pytest

from scraperd.model.errors import Refused
from tests.support.daemon import eventually
from tests.support.site import silence

HOLDS = ("work", "paused")


class Model:
    """A queue in memory that is simple enough to be obviously right."""

    def __init__(self):
        self.queue, self.status, self.extra, self.slots = [], {}, set(), 1

    def fill(self):
        for task in self.queue:
            used = sum(self.status[other] in HOLDS and other not in self.extra for other in self.queue)
            if self.status[task] == "waitSlot" and (used < self.slots or task in self.extra):
                self.status[task] = "work"

    def act(self, task, action):
        """Applies a pause, resume or stop, and returns whether it is allowed."""
        status = self.status[task]
        if status == "completed" or (action == "pause" and status not in HOLDS):
            return False
        if action == "stop":
            self.extra.discard(task)
        resumed = {"paused": "work", "stopped": "waitSlot"}.get(status, status)
        self.status[task] = {"pause": "paused", "stop": "stopped", "resume": resumed}[action]
        return True

    def move(self, task, to):
        here = self.queue.index(task)
        there = {"up": here - 1, "down": here + 1, "top": 0, "bottom": 99}[to] if isinstance(to, str) else to - 1
        self.queue.remove(task)
        self.queue.insert(max(there, 0), task)


def is_allowed(request, *args):
    try:
        request(*args)
    except Refused:
        return False
    return True


@pytest.mark.parametrize("seed", [1, 2])
def test_the_queue_follows_the_model(daemon, site, seed):
    chance, model, client, highest = random.Random(seed), Model(), daemon.client, 0
    never = site.route("/never", silence)
    commands = ["add", "copy", "act", "move", "delete", "slots", "complete"]
    for turn in range(160):
        [command] = chance.choices(commands, [4, 1, 8, 4, 2, 2, 1]) if model.queue else ["add"]
        task = chance.choice(list(model.status) or [0])
        if turn % 50 == 49:
            # A node that is killed leaves its lease behind, for which `pause` would wait.
            daemon.terminate() if daemon.store or chance.random() < 0.3 else daemon.kill()
            daemon.start()
        elif command in ("add", "copy"):
            how = chance.choice(["queued", "stopped", "now"] if command == "add" else ["queued", "stopped"])
            if command == "add":
                new = daemon.add([never], timeout=3600, stopped=how == "stopped", now=how == "now")
            elif model.status[task] != "completed":
                new = client.copy(task, stopped=how == "stopped")["task"]["id"]
            else:
                continue
            assert new > highest
            highest, model.status[new] = new, "stopped" if how == "stopped" else "waitSlot"
            model.queue.append(new)
            model.extra |= {new} if how == "now" else set()
        elif command == "act":
            action = chance.choice(["pause", "resume", "stop"])
            assert is_allowed(getattr(client, action), task) == model.act(task, action)
        elif command == "move":
            to = chance.choice(["up", "down", "top", "bottom", chance.randint(1, 12)])
            assert is_allowed(client.move, task, to) == (task in model.queue)
            if task in model.queue:
                model.move(task, to)
        elif command == "delete":
            force = chance.random() < 0.5
            allowed = is_allowed(client.delete, task, force)
            assert allowed == (force or model.status[task] not in HOLDS)
            if allowed:
                model.queue = [other for other in model.queue if other != task]
                del model.status[task]
        elif command == "slots":
            model.slots = client.slots(chance.randint(0, 3))["slots"]
        elif model.status[task] == "work":
            client.edit(task, urls=site.pages(1, 2))
            eventually(lambda task=task: daemon.status_of(task) == "completed")
            model.queue.remove(task)
            model.status[task] = "completed"
        model.fill()
        assert [shown["id"] for shown in client.list()] == model.queue
        assert {shown["id"]: shown["status"] for shown in client.list("all")} == model.status
