"""Measures the working tasks: their speed, their threads, what limits them, and when they will finish."""

import math
import os
import resource
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from time import monotonic, time
from typing import Any, cast

import psutil

from scraperd.model.config import Ceiling, ceiling_for
from scraperd.model.limits import MAX_THREADS
from scraperd.model.task import Task, shown_task
from scraperd.model.text import format_time
from scraperd.protocol.engine_messages import DELAY_REASON, SavedHostState, TaskLoad
from scraperd.protocol.views import HostCoolDown, HostFailure, HostLimit, Limit, SlowHost, TaskView
from scraperd.supervisor.fleet.engine_process import EngineProcess
from scraperd.supervisor.fleet.threads import ThreadTuner

RATE_SECONDS = 30
BUSY_PERCENT = 90


class TaskMeter:
    """The recent rate, latency and thread shortage of one working task, and its thread tuner."""

    def __init__(self) -> None:
        self.tuner = ThreadTuner()
        self.latency = 0.0
        self.slowed_by: HostLimit | None = None
        self.failing: HostFailure | None = None
        self.starved = 0.0  # the recent share of the time in which it lacked threads
        self._samples: deque[tuple[float, int]] = deque()
        self._is_starved, self._counted_at = False, monotonic()

    def sample(self, task: Task, now: float) -> None:
        """Records the task's count of results at most once a second, and drops samples too old for the rate."""
        if not self._samples or now - self._samples[-1][0] >= 0.9:
            self._samples.append((now, task.last_arrival))
        while now - self._samples[0][0] > RATE_SECONDS + 2 * task.options.delay:
            self._samples.popleft()

    @property
    def lacks_threads(self) -> bool:
        """Whether the task has been waiting for threads for most of the last few seconds."""
        since = min(monotonic() - self._counted_at, 2.0)
        return self.starved + (self._is_starved - self.starved) * since / 2 > 0.5

    def rate(self, task: Task, now: float) -> float:
        """Returns the task's recent results per second, over all nodes."""
        since, arrived = self._samples[0]
        return max(task.last_arrival - arrived, 0) / max(now - since, 1.0)

    def record_load(self, load: TaskLoad, is_starved: bool, now: float) -> None:
        """Adds an engine's report to the averages and to the tuner's window.

        Engines report whenever something changes, so the previous report's state is assumed to have lasted until now.
        """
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


class ProgressTracker:
    """Keeps a `TaskMeter` for each working task, and adds the live figures to the task views that clients get."""

    def __init__(self) -> None:
        self.timeouts = 0  # fetchers killed for spending their budget, since the start
        self._meters: dict[int, TaskMeter] = {}
        self._tasks: dict[int, Task] = {}
        self._host_states: dict[int, SavedHostState] = {}
        self._host_states_read_at = 0.0
        self._is_cpu_saturated = self._cores_are_busy = False
        self._descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]

    def update_tasks(self, tasks: Sequence[Task], host_states: Sequence[SavedHostState]) -> None:
        """Replaces the known tasks with those that hold a slot now, and samples the progress of the working ones."""
        self._tasks = {task.id: task for task in tasks}
        self._host_states, self._host_states_read_at = {state.host: state for state in host_states}, monotonic()
        self._meters = {task.id: self._meters.get(task.id) or TaskMeter() for task in tasks if task.status == "work"}
        for task_id, meter in self._meters.items():
            meter.sample(self._tasks[task_id], monotonic())

    def measure_cores(self) -> None:
        """Notes whether every core that the daemon may use is busy. The daemon calls this every second."""
        if not self._tasks:
            return
        with suppress(OSError, psutil.Error):  # as when descriptors run out; the last reading stands
            percents = psutil.cpu_percent(percpu=True)
            ours = [percents[core] for core in os.sched_getaffinity(0) if core < len(percents)]
            self._cores_are_busy = min(ours, default=0) > BUSY_PERCENT

    def threads(self, tasks: Iterable[int]) -> dict[int, int]:
        """Returns the number of threads that each of the tasks may use now, leaving out tasks that hold no slot.

        A paused task keeps its threads, for its requests in flight.
        """
        return {task: self._threads(self._tasks[task]) for task in tasks if task in self._tasks}

    def _threads(self, task: Task) -> int:
        if task.options.threads != "auto":
            return task.options.threads
        return self._meters[task.id].tuner.threads if task.id in self._meters else 1

    def record_loads(self, loads: Mapping[int, TaskLoad], engines: Sequence[EngineProcess]) -> None:
        """Updates the meters of the tasks in an engine's report, and tunes those with `--threads auto`."""
        self.timeouts += sum(load.timeouts for load in loads.values())
        if not self._tasks:
            return
        now = monotonic()
        working = [engine for engine in engines if engine.report and engine.cpu_percent > 10]
        self._is_cpu_saturated = bool(working) and all(engine.cpu_percent > BUSY_PERCENT for engine in working)
        for task_id in loads.keys() & self._meters.keys():
            meter = self._meters[task_id]
            all_loads = [load for engine in engines if (load := engine.shares.loads.get(task_id))]
            meter.slowed_by = next((load.slowed_by for load in all_loads if load.slowed_by), None)
            meter.failing = next((load.failing for load in all_loads if load.failing), None)
            is_starved = sum(load.running + load.waiting for load in all_loads) > self._threads(self._tasks[task_id])
            meter.record_load(loads[task_id], is_starved, now)
            if (options := self._tasks[task_id].options).threads == "auto":
                most = min(MAX_THREADS, max(2, self._descriptors * len(engines) // 3 // len(self._meters)))
                meter.tuner.adjust(options.timeout, self._is_cpu_saturated, most)

    def view(
        self, task: Task, position: int | None, ceilings: Mapping[str, Ceiling], outside_limit: Limit | None
    ) -> TaskView:
        """Returns a task's view. For a working task it adds the rate, time left, threads, and what limits it.

        `outside_limit` is set if the disk or the network holds the task back, which no meter can tell.
        """
        view: dict[str, Any] = shown_task(task, position)
        if task.status == "work" and (meter := self._meters.get(task.id)):
            rate, slowest = (
                meter.rate(task, monotonic()),
                slowest_host(task, ceilings, self._host_states, meter.latency),
            )
            estimates = [*([task.pending / rate] if rate else []), *([slowest["seconds"]] if slowest else [])]
            rest, limit = self._longest_cool_down(task), outside_limit or self._limit(task, meter)
            # Rates and delays do not tell how long any of these will last.
            is_predictable = estimates and limit not in ("network", "failures", "login", "bookkeeping")
            view["rate"], view["seconds_left"] = round(rate, 2), round(max(estimates), 1) if is_predictable else None
            view["threads"], view["limited_by"], view["resting"] = self._threads(task), limit, rest
            view["slowed_by"], view["failing"] = (None if limit == "failures" else meter.slowed_by), meter.failing
        return cast(TaskView, view)

    def _longest_cool_down(self, task: Task) -> HostCoolDown | None:
        """Returns the cool-down that ends last, among those of the task's busiest hosts."""
        states = (state for key in task.busiest if (state := self._host_states.get(key)))
        cool_downs = (state for state in states if state.cool_down_reason != DELAY_REASON)
        state = max(cool_downs, key=lambda state: state.cool_down, default=None)
        if state is None or (left := state.cool_down - (monotonic() - self._host_states_read_at)) <= 0:
            return None
        name, until = task.busiest[state.host][0], format_time(math.ceil(time() + left))
        return HostCoolDown(host=name, reason=state.cool_down_reason, until=until, seconds=round(left, 1))

    def _limit(self, task: Task, meter: TaskMeter) -> Limit:
        if task.is_held_back or not task.pending:
            return "login" if task.awaits_login else "bookkeeping"
        if self._is_cpu_saturated or (self._cores_are_busy and meter.lacks_threads and meter.latency < 0.25):
            return "cpu"
        return "threads" if meter.lacks_threads else "failures" if meter.failing else "hosts"


def slowest_host(
    task: Task, ceilings: Mapping[str, Ceiling], host_states: Mapping[int, SavedHostState], latency: float = 0.0
) -> SlowHost | None:
    """Returns the host whose limits make the task take longest, with the least time that its URLs need, or None."""
    options, hosts = task.options, []
    for key, (name, urls) in task.busiest.items():
        ceiling = ceiling_for(ceilings, name)
        permits, delay = min(options.per_host, ceiling.per_host), max(options.delay, ceiling.delay)
        state = host_states.get(key) or SavedHostState(key)
        if state.crawl_delay and not options.no_robots:
            permits, delay = 1, max(delay, state.crawl_delay)
        if seconds := state.cool_down + math.ceil(urls / permits) * (delay + latency) - delay:
            is_ceiling = ceiling.delay >= options.delay and ceiling.per_host <= options.per_host
            hosts.append(SlowHost(host=name, urls=urls, seconds=round(seconds, 1), ceiling=is_ceiling))
    return max(hosts, key=lambda host: host["seconds"], default=None)
