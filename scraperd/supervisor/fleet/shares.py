"""What the supervisor knows of each task's threads in one engine. Reports and grants carry only the changes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from scraperd.protocol.engine_messages import TaskLoad


@dataclass
class Shares:
    serial: int = 0  # of the last grant
    granted: dict[int, int] = field(default_factory=dict)
    may_run: dict[int, int] = field(default_factory=dict)  # the most threads that it can be using
    loads: dict[int, TaskLoad] = field(default_factory=dict)  # the last of each
    unsettled: set[int] = field(default_factory=set)  # tasks to look at again, once the last grant is in force

    def running(self, task: int) -> int:
        return self.loads[task].running if task in self.loads else 0

    def demand(self, task: int) -> int:
        return load.running + load.waiting if (load := self.loads.get(task)) else 0

    def forget(self, tasks: Iterable[int]) -> None:
        for task in tasks:
            self.granted.pop(task, None)
            self.may_run.pop(task, None)
            self.loads.pop(task, None)
            self.unsettled.discard(task)
