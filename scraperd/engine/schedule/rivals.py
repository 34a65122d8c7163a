"""Finds the tasks whose limits must bind a host although they have no lane there.

Lanes are too few for every task to have one on each of its hosts. So whenever some working task is stricter than all
that are on a host, the store is asked for the strictest with URLs there, and the host waits for the answer.
"""

from bisect import bisect_left, insort
from collections import defaultdict

from scraperd.engine.hosts.host import Host
from scraperd.engine.hosts.pace import Strictness
from scraperd.engine.hosts.register import HostRegister
from scraperd.protocol.engine_messages import StricterTaskSearch

MAX_PAIRS = 50_000  # of a host and a task, in one Want


class Rivals:
    def __init__(self, hosts: HostRegister) -> None:
        self._hosts = hosts
        self._tasks: dict[int, Strictness] = {}
        # For each measure of strictness, (its negative, task): so the strictest come first.
        self._ranks: list[list[tuple[float, int]]] = [[] for _ in Strictness._fields]
        self._unlooked: set[Strictness] = set()  # of tasks that may have URLs on any host
        self._doubted: set[Host] = set()
        self._asked: list[Host] = []

    @property
    def has_questions(self) -> bool:
        return bool(self._doubted or self._unlooked)

    def enter(self, task: int, strictness: Strictness) -> None:
        """A task has begun to work, or has been edited."""
        self.leave(task)
        self._tasks[task] = strictness
        for rank, measure in zip(self._ranks, strictness, strict=True):
            insort(rank, (-measure, task))
        self.suspect_everywhere(task)

    def leave(self, task: int) -> None:
        if strictness := self._tasks.pop(task, None):
            for rank, measure in zip(self._ranks, strictness, strict=True):
                del rank[bisect_left(rank, (-measure, task))]

    def suspect_everywhere(self, task: int) -> None:
        laxest = Strictness._make(-rank[-1][0] for rank in self._ranks)
        if self._tasks[task].exceeds(laxest):
            self._unlooked.add(self._tasks[task])

    def suspect(self, host: Host, strictness: Strictness | None = None) -> None:
        """Holds the host back if a task of this strictness, or else any, would make its limits stricter."""
        if (present := host.claims.strictness) and self._tasks:
            strictness = strictness or Strictness._make(-rank[0][0] for rank in self._ranks)
            if strictness.exceeds(present):
                self._doubted.add(host)
                host.suspend()

    def ask(self) -> list[StricterTaskSearch]:
        if self._unlooked:
            strictest = Strictness._make(map(max, zip(*self._unlooked, strict=True)))
            self._unlooked.clear()
            for host in self._hosts:
                self.suspect(host, strictest)
        hosts: dict[tuple[int, int], list[int]] = defaultdict(list)  # by rank, and how many in it are stricter
        pairs = 0
        while self._doubted and pairs < MAX_PAIRS:
            self._asked.append(host := self._doubted.pop())
            for index, measure in enumerate(host.claims.strictness or ()):
                if stricter := bisect_left(self._ranks[index], (-measure,)):
                    hosts[index, stricter].append(host.key)
                    pairs += stricter
        return [
            StricterTaskSearch([task for _, task in self._ranks[index][:stricter]], keys)
            for (index, stricter), keys in hosts.items()
        ]

    def settle(self, *, is_answered: bool) -> None:
        """The rivals that were found have made their claims."""
        asked, self._asked = self._asked, []
        for host in asked:
            if not is_answered:
                self._doubted.add(host)
            elif host not in self._doubted:
                host.resume()
