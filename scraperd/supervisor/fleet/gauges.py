"""How fast the working tasks go, how many threads they get, what limits them, and when they will be done."""

import math
import os
import resource
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any, cast

import psutil

from scraperd.model.config import Ceiling, ceiling_for
from scraperd.model.limits import MAX_THREADS
from scraperd.model.task import Task, shown_task
from scraperd.protocol.engine_messages import SavedHostState, TaskLoad
from scraperd.protocol.views import HostLimit, Limit, SlowHost, TaskView
from scraperd.supervisor.fleet.engine_process import EngineProcess
from scraperd.supervisor.fleet.tuner import Tuner

RATE_SECONDS = 30
BUSY_PERCENT = 90


class Gauge:
    def __init__(self) -> None:
        self.tuner = Tuner()
        self.latency = 0.0
        self.slowed_by: HostLimit | None = None
        self.starved = 0.0  # the recent share of the time in which it lacked threads
        self._samples: deque[tuple[float, int]] = deque()
        self._is_starved, self._counted_at = False, monotonic()

    def sample(self, task: Task, now: float) -> None:
        if not self._samples or now - self._samples[-1][0] >= 0.9:
            self._samples.append((now, task.last_arrival))
        while now - self._samples[0][0] > RATE_SECONDS + 2 * task.options.delay:
            self._samples.popleft()

    @property
    def lacks_threads(self) -> bool:
        since = min(monotonic() - self._counted_at, 2.0)
        return self.starved + (self._is_starved - self.starved) * since / 2 > 0.5

    def rate(self, task: Task, now: float) -> float:
        since, arrived = self._samples[0]
        return max(task.last_arrival - arrived, 0) / max(now - since, 1.0)

    def count(self, load: TaskLoad, is_starved: bool, now: float) -> None:
        """A load comes whenever something changes, so the time since the last was spent as that one said."""
        window = self.tuner.window
        elapsed, self._counted_at = min(now - self._counted_at, 1.0), now
        self.starved += (self._is_starved - self.starved) * elapsed / 2
        window.seconds += elapsed
        window.starved_seconds += elapsed * self._is_starved
        self._is_starved = is_starved
        window.fetches += load.fetches
        window.fetch_seconds += load.seconds
        window.timeouts += load.timeouts
        if load.fetches:
            self.latency += (load.seconds / load.fetches - self.latency) * (0.1 if self.latency else 1)


class Gauges:
    def __init__(self) -> None:
        self.timeouts = 0  # fetchers killed for spending their budget, since the start
        self._gauges: dict[int, Gauge] = {}
        self._tasks: dict[int, Task] = {}
        self._notes: dict[int, SavedHostState] = {}
        self._cpu_is_spent = self._cores_are_busy = False
        self._descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]

    def follow(self, tasks: Sequence[Task], notes: Sequence[SavedHostState]) -> None:
        """Takes the tasks that hold a slot, as they are in the store now."""
        self._tasks = {task.id: task for task in tasks}
        self._notes = {note.host: note for note in notes}
        self._gauges = {task.id: self._gauges.get(task.id) or Gauge() for task in tasks if task.status == "work"}
        for task_id, gauge in self._gauges.items():
            gauge.sample(self._tasks[task_id], monotonic())

    def measure_cores(self) -> None:
        if not self._tasks:
            return
        with suppress(OSError, psutil.Error):  # as when descriptors run out; the last reading stands
            percents = psutil.cpu_percent(percpu=True)
            ours = [percents[core] for core in os.sched_getaffinity(0) if core < len(percents)]
            self._cores_are_busy = min(ours, default=0) > BUSY_PERCENT

    def threads(self, tasks: Iterable[int]) -> dict[int, int]:
        """What those that hold a slot may use now. A paused one keeps its share, for its requests in flight."""
        return {task: self._threads(self._tasks[task]) for task in tasks if task in self._tasks}

    def _threads(self, task: Task) -> int:
        if task.options.threads != "auto":
            return task.options.threads
        return self._gauges[task.id].tuner.threads if task.id in self._gauges else 1

    def count(self, loads: Mapping[int, TaskLoad], engines: Sequence[EngineProcess]) -> None:
        self.timeouts += sum(load.timeouts for load in loads.values())
        if not self._tasks:
            return
        now = monotonic()
        working = [engine for engine in engines if engine.report and engine.cpu_percent > 10]
        self._cpu_is_spent = bool(working) and all(engine.cpu_percent > BUSY_PERCENT for engine in working)
        for task_id in loads.keys() & self._gauges.keys():
            gauge = self._gauges[task_id]
            all_loads = [load for engine in engines if (load := engine.shares.loads.get(task_id))]
            gauge.slowed_by = next((load.slowed_by for load in all_loads if load.slowed_by), None)
            is_starved = sum(load.running + load.waiting for load in all_loads) > self._threads(self._tasks[task_id])
            gauge.count(loads[task_id], is_starved, now)
            if (options := self._tasks[task_id].options).threads == "auto":
                most = min(MAX_THREADS, max(2, self._descriptors * len(engines) // 3 // len(self._gauges)))
                gauge.tuner.adjust(options.timeout, self._cpu_is_spent, most)

    def view(self, task: Task, position: int | None, ceilings: Mapping[str, Ceiling], disk_limits: bool) -> TaskView:
        view: dict[str, Any] = shown_task(task, position)
        if task.status == "work" and (gauge := self._gauges.get(task.id)):
            rate, slowest = gauge.rate(task, monotonic()), slowest_host(task, ceilings, self._notes, gauge.latency)
            estimates = [*([task.pending / rate] if rate else []), *([slowest["seconds"]] if slowest else [])]
            view["rate"], view["seconds_left"] = round(rate, 2), round(max(estimates), 1) if estimates else None
            view["threads"], view["limited_by"] = self._threads(task), self._limit(gauge, disk_limits)
            view["slowed_by"] = gauge.slowed_by
        return cast(TaskView, view)

    def _limit(self, gauge: Gauge, disk_limits: bool) -> Limit:
        if disk_limits:
            return "disk"
        if self._cpu_is_spent or (self._cores_are_busy and gauge.lacks_threads and gauge.latency < 0.25):
            return "cpu"
        return "threads" if gauge.lacks_threads else "hosts"


def slowest_host(
    task: Task, ceilings: Mapping[str, Ceiling], notes: Mapping[int, SavedHostState], latency: float = 0.0
) -> SlowHost | None:
    """The host whose limits set the least time that the task can still take."""
    options, hosts = task.options, []
    for key, (name, urls) in task.busiest.items():
        ceiling = ceiling_for(ceilings, name)
        permits, delay = min(options.per_host, ceiling.per_host), max(options.delay, ceiling.delay)
        note = notes.get(key) or SavedHostState(key)
        if note.crawl_delay and not options.no_robots:
            permits, delay = 1, max(delay, note.crawl_delay)
        if seconds := note.rest + math.ceil(urls / permits) * (delay + latency) - delay:
            is_ceiling = ceiling.delay >= options.delay and ceiling.per_host <= options.per_host
            hosts.append(SlowHost(host=name, urls=urls, seconds=round(seconds, 1), ceiling=is_ceiling))
    return max(hosts, key=lambda host: host["seconds"], default=None)
