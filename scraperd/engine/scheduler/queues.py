"""The frontier's data: a queue of URLs for each task and host, and the quotas that bound the number of these queues.

The store holds all pending URLs. An engine buffers only the first few of each host, and only for as many hosts as fit.
Each task finds more hosts by scanning the engine's shards in the order of the hosts' keys.
"""

import random
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest
from itertools import groupby, islice
from operator import attrgetter
from time import monotonic
from typing import Literal, Protocol

from scraperd.engine.politeness.host import Host, HostRegistry
from scraperd.engine.politeness.limits import TaskLimits
from scraperd.engine.scheduler.task import ActiveTask
from scraperd.model.lifecycle import Lifecycle
from scraperd.model.urls import SHARD_SHIFT, host_name, parse_listed
from scraperd.protocol.engine_messages import SCAN_HOSTS, SCAN_ROWS, Defer, PendingUrl, Record, SavedHostState
from scraperd.protocol.views import HostFailure, HostLimit

MAX_QUEUES = 2048  # the working tasks share these evenly
MIN_QUEUES = 2  # for each task, however many tasks there are
BASE_QUEUES = 256  # a task opens more than this only while its threads lack work
OVERFLOW_QUEUES = 1024  # for tasks that have used up their share; when these are all in use, one still gets MIN_QUEUES
ROTATED_QUEUES = 256  # at most this many overflow queues move on to other hosts in a round, since each costs a read
EVICT_SECONDS = 5.0  # in a crowded frontier, a host that will not be ready within this time makes way for others

RESCAN_SECONDS = 10.0  # the supervisor announces new URLs, so a scan without a cause is only a safety net
QUICK_RESCAN_SECONDS = 0.5
SKIP_SECONDS = 0.05
_FULL_SPEED_TASKS = 100  # with more tasks than this, each one scans less often
_SAMPLED_QUEUES = 8

QueueState = Literal["synced", "behind", "requested", "requested_stale", "closed"]
QueueEvent = Literal["invalidate", "request", "reply", "close"]

# A synced queue has seen all of its rows in the store. "invalidate" says that the store may have more of them.
# If that happens while a request is out, the reply may lack those rows, so the queue is still behind after it.
TRANSITIONS: dict[QueueState, dict[QueueEvent, QueueState]] = {
    "synced":          {"invalidate": "behind",                                  "close": "closed"},
    "behind":          {"invalidate": "behind",          "request": "requested", "close": "closed"},
    "requested":       {"invalidate": "requested_stale", "reply": "synced",      "close": "closed"},
    "requested_stale": {"invalidate": "requested_stale", "reply": "behind",      "close": "closed"},
    "closed":          {"invalidate": "closed",          "reply": "closed"},
}  # fmt: skip


class HostQueue:
    """Buffers the first few of one task's pending URLs on one host."""

    __slots__ = (
        "_levels", "_on_change", "awaited_acks", "batch_size", "deferred", "has_canary", "has_run", "host",
        "last_ticket", "lifecycle", "ready", "running", "task",
    )  # fmt: skip

    def __init__(self, task: ActiveTask, host: Host, on_change: Callable[["HostQueue"], None]) -> None:
        self.task, self.host = task, host
        self.lifecycle: Lifecycle[QueueState, QueueEvent] = Lifecycle(TRANSITIONS, "synced")
        self.ready: deque[PendingUrl] = deque()  # the URLs that are due
        self.deferred = 0  # how many are not due yet; the frontier holds them
        self.running = 0
        self.awaited_acks: set[int] = set()  # the tickets of outcomes that may add rows here once they are stored
        self.last_ticket = 0  # of the rows that have come from the store
        self.batch_size = SCAN_ROWS  # how many rows were last requested
        self.has_run = False
        self.has_canary = False  # whether its host has been reported as a canary
        self._on_change = on_change
        self._levels: dict[int, set[int]] = {}  # for a job, the tickets of the URLs that are here, by their level

    @property
    def limits(self) -> TaskLimits:
        """The limits that the task asks for on this host: in a job, the strictest of the levels that have URLs here."""
        levels = self.task.levels
        if len(levels) == 1:
            return levels[0].limits
        present = [levels[index] for index in self._levels] or levels
        return min((level.limits for level in present), key=lambda limits: (limits.per_host, limits.delay))

    @property
    def is_closed(self) -> bool:
        return self.lifecycle.state == "closed"

    @property
    def is_exhausted(self) -> bool:
        """Whether the queue has no URL left, in memory or in the store, and expects none."""
        has_work = self.ready or self.running or self.deferred or self.awaited_acks
        return not has_work and self.lifecycle.state == "synced"

    @property
    def needs_refill(self) -> bool:
        """Whether the queue is running low while the store may have more rows for it."""
        size = self.batch_size
        return self.lifecycle.state == "behind" and len(self.ready) <= size // 2 and self.deferred < 2 * size

    def request_refill(self, max_rows: int) -> tuple[int, int, int]:
        """Returns what to ask the store for: the host's key, the last ticket seen, and a number of rows.

        The number grows with each refill, so that a host with many URLs needs few reads.
        """
        self.lifecycle.on("request")
        self.batch_size = min(self.batch_size * 4 if self.last_ticket else SCAN_ROWS, max_rows)
        return self.host.key, self.last_ticket, self.batch_size

    def advance(self, urls: list[PendingUrl], saved: SavedHostState | None) -> None:
        """Moves the queue's position past rows that have come from the store. The frontier enqueues the URLs itself."""
        for url in urls if len(self.task.levels) > 1 else ():
            self._levels.setdefault(url.entry.level, set()).add(url.ticket)
        if not self.last_ticket:
            self._set_up_host(urls[0], saved)
        elif self._levels:
            self._update_limits()
        self.last_ticket = urls[-1].ticket
        if urls[-1].is_truncated:
            self.batch_size = len(urls)
        if len(urls) >= self.batch_size:
            self.lifecycle.on("invalidate")

    def _set_up_host(self, first: PendingUrl, saved: SavedHostState | None) -> None:
        """Names the host after the queue's first URL, restores its saved state, and applies the task's limits to it."""
        host = self.host
        if not host.name and not self.task.options.offline:
            url = parse_listed((first.progress and first.progress.url) or first.entry.revealed.url)
            host.set_name(host_name(url) if url else "")
        if saved and not host.is_restored:
            host.restore(saved)
        host.is_restored = True
        host.apply_task_limits(self.task.id, self.limits)

    def _update_limits(self) -> None:
        """Changes the host's limits as a job's levels come and go. With no URL here, the last limits stay."""
        applied = self.host.task_limits.by_task.get(self.task.id)
        if self._levels and applied and not self.is_closed and applied != (limits := self.limits):
            self.host.apply_task_limits(self.task.id, limits)

    def take(self) -> PendingUrl:
        """Removes and returns the next URL that is due. The caller must call `finish` with its outcome."""
        url = self.ready.popleft()
        self.running += 1
        self.has_run = True
        self._on_change(self)
        return url

    def finish(self, outcome: Record | Defer) -> None:
        self.running -= 1
        for index, tickets in list(self._levels.items()):
            tickets.discard(outcome.pending_key.ticket)
            if not tickets:
                del self._levels[index]
                self._update_limits()
        # The outcome may add rows on this host. If the queue closed until they came, the task's limits would stop
        # applying to the host's other tasks in the meantime.
        if len(self.host.task_ids) > 1 and (isinstance(outcome, Defer) or outcome.links):
            self.awaited_acks.add(outcome.pending_key.ticket)
        self._on_change(self)


class ScanCursor:
    """One task's position in a pass over the engine's shards, in search of hosts that have pending URLs."""

    def __init__(self, shards: Sequence[int], slowness: float) -> None:
        """Consecutive shards are scanned as one range of host keys. `slowness` multiplies the pauses between scans."""
        runs = [[shard for _, shard in run] for _, run in groupby(enumerate(shards), lambda pair: pair[1] - pair[0])]
        self.ranges = deque((run[0] << SHARD_SHIFT, ((run[-1] + 1) << SHARD_SHIFT) - 1) for run in runs)
        self.due_at = 0.0  # no scan, and no new pass, starts before this time
        self._has_missed_host = False
        self._slowness = slowness * random.uniform(0.75, 1)  # with jitter, so no task always reaches a host first

    def advance(self, found: list[int], limit: int, now: float) -> None:
        """Moves past the hosts that a scan of the first range found. Fewer than `limit` means that it is done."""
        _, high = self.ranges.popleft()
        if len(found) >= limit and found[-1] < high:
            self.ranges.appendleft((found[-1] + 1, high))
        elif not self.ranges:
            self.due_at = now + (QUICK_RESCAN_SECONDS * self._slowness if self._has_missed_host else RESCAN_SECONDS)

    def rescan_soon(self, now: float) -> None:
        """Makes the next pass start soon, because a host that has pending URLs was left without a queue."""
        self._has_missed_host = True
        if not self.ranges:
            self.due_at = min(self.due_at, now + QUICK_RESCAN_SECONDS * self._slowness)

    def skip_host(self, now: float) -> None:
        """Leaves out a host that is cooling down, and pauses the scan, which could otherwise take all the CPU."""
        self.rescan_soon(now)
        self.due_at = now + SKIP_SECONDS * self._slowness


@dataclass(slots=True, eq=False)
class TaskFrontier:
    """One working task's part of the frontier: its host queues, and its scan for more hosts."""

    task: ActiveTask
    cursor: ScanCursor
    queues: dict[int, HostQueue] = field(default_factory=dict)  # by host key, the oldest first
    needing_refill: set[HostQueue] = field(default_factory=set)
    overflow_quota: int = 0  # how many queues it may have beyond its share
    overflow: set[HostQueue] = field(default_factory=set)  # the queues that count against that quota
    rotated_at: float = 0.0

    @property
    def wants_more_hosts(self) -> bool:
        """Whether the task's scan is due, and more hosts would help to keep its threads busy."""
        if not self.cursor.ranges or monotonic() < self.cursor.due_at:
            return False
        threads = self.task.threads
        return len(self.queues) < BASE_QUEUES or threads.waiting < 16 + threads.limit // 2

    def update_slowed_by(self) -> None:
        """Updates the task's `slowed_by` and `failing`, which `show` displays, from a sample of its oldest queues.

        `slowed_by` names the source of a limit that is stricter than the task's own, if that is the commonest case in
        the sample. `failing` is set if the last fetch failed on at least half of the sampled hosts.
        """
        hosts = [queue.host for queue in islice(self.queues.values(), _SAMPLED_QUEUES)]
        route = self.task.levels[0].limits.route_key
        failing = [
            HostFailure(host=host.name, detail=detail) for host in hosts if (detail := host.last_failures.get(route))
        ]
        self.task.failing = failing[0] if failing and 2 * len(failing) >= len(hosts) else None
        sources = [host.limits.stricter_source(self.task.levels[0].limits) for host in hosts]
        source = Counter(sources).most_common(1)[0][0] if any(sources) else None
        self.task.slowed_by = HostLimit(host=hosts[sources.index(source)].name, set_by=source) if source else None


class SupportsFetching(Protocol):
    """The part of `FetcherPool` that the scheduler uses. The pool itself depends on the scheduler."""

    @property
    def has_capacity(self) -> bool: ...
    @property
    def is_busy(self) -> bool: ...
    def assign(self, queue: HostQueue) -> None: ...
    def unassign(self, queue: HostQueue) -> None: ...
    def end_delays(self, hosts: set[Host]) -> None: ...


class TaskFrontiers(dict[int, TaskFrontier]):
    """The frontiers of all working tasks, by task id. It decides how many host queues each of them may have."""

    def __init__(self, hosts: HostRegistry, pool: SupportsFetching) -> None:
        self._hosts, self._pool = hosts, pool
        self.queue_count = 0

    def new_cursor(self, task_id: int) -> ScanCursor:
        shards = self._hosts.shards
        # Tasks with few queues each start at different shards, or they would all wait for the same few hosts.
        start = task_id * 89 % len(shards) if shards and self._share < SCAN_HOSTS else 0
        return ScanCursor(shards[start:] + shards[:start], slowness=max(1.0, len(self) / _FULL_SPEED_TASKS))

    def add_queue(self, queue: HostQueue) -> None:
        frontier = self[queue.task.id]
        if len(frontier.overflow) < frontier.overflow_quota and not self._unused_share(frontier):
            frontier.overflow.add(queue)
        frontier.queues[queue.host.key] = queue
        self.queue_count += 1

    def remove_queue(self, queue: HostQueue) -> None:
        frontier = self[queue.task.id]
        del frontier.queues[queue.host.key]
        frontier.needing_refill.discard(queue)
        frontier.overflow.discard(queue)
        self.queue_count -= 1

    def queues_of(self, host: Host) -> list[HostQueue]:
        return [self[task_id].queues[host.key] for task_id in host.task_ids]

    # Quotas

    @property
    def _share(self) -> int:
        return max(MIN_QUEUES, MAX_QUEUES // max(len(self), 1))

    def unused_quota(self, frontier: TaskFrontier) -> int:
        """Returns how many more host queues a task may open, from its share and its overflow quota together."""
        quota = frontier.overflow_quota if self._pool.has_capacity else min(frontier.overflow_quota, MIN_QUEUES)
        return self._unused_share(frontier) + max(0, quota - len(frontier.overflow))

    def _unused_share(self, frontier: TaskFrontier) -> int:
        used = len(frontier.queues) - len(frontier.overflow)
        has_few = frontier.task.threads.running + used < 16
        return max(0, self._share - used) if has_few or self._pool.has_capacity else 0

    def should_scan(self, frontier: TaskFrontier) -> bool:
        return frontier.wants_more_hosts and self.unused_quota(frontier) > 0

    def rotate_overflow(self, now: float) -> Iterator[HostQueue]:
        """Redistributes the overflow quota, and yields the overflow queues that the caller must close at once.

        An overflow queue is one that a task has beyond its even share of `MAX_QUEUES`. A task with more hosts than its
        share uses these to rotate through its hosts, so that slow hosts do not delay the others. The queues within its
        share stay open, so their fetchers keep their places in the line for permits.
        """
        full = [frontier for frontier in self.values() if frontier.wants_more_hosts and not self.unused_quota(frontier)]
        for frontier in self.values():
            # Unused quota is taken back, except for one queue, which lets the scan go on.
            frontier.overflow_quota = min(frontier.overflow_quota, len(frontier.overflow) + 1)
        chosen = nsmallest(ROTATED_QUEUES // MIN_QUEUES, full, key=attrgetter("rotated_at"))
        is_engine_busy = self._pool.is_busy
        for frontier in chosen:
            frontier.rotated_at, frontier.overflow_quota = now, 0
            yield from _expired_overflow(frontier, is_engine_busy=is_engine_busy)
        spare = min(ROTATED_QUEUES, OVERFLOW_QUEUES - sum(frontier.overflow_quota for frontier in self.values()))
        for frontier in chosen:
            frontier.overflow_quota = max(MIN_QUEUES, spare // len(chosen), len(frontier.overflow))

    # Eviction

    @property
    def is_crowded(self) -> bool:
        """Whether some task has used half of its share, or the pool has too many blocked fetchers."""
        half = self._share // 2
        return any(len(frontier.queues) >= half for frontier in self.values()) or not self._pool.has_capacity

    def hosts_to_evict(self, now: float) -> set[Host]:
        """Returns the hosts that will not be ready for a long time, if the frontier is crowded."""
        if not self.is_crowded:
            return set()
        return {host for host in self._hosts if _is_blocked_for_long(host, self.queues_of(host), now)}

    def surplus_queues(self) -> Iterator[HostQueue]:
        """Yields the queues beyond each task's share, if there are far too many. Shares shrink as more tasks start."""
        for frontier in self.values() if self.queue_count > MAX_QUEUES * 3 // 2 else ():
            regular = [queue for queue in frontier.queues.values() if queue not in frontier.overflow]
            for queue in regular[self._share :]:
                if not queue.running and not queue.host.task_limits.is_sole_strictest(frontier.task.id):
                    yield queue


def _expired_overflow(frontier: TaskFrontier, *, is_engine_busy: bool) -> Iterator[HostQueue]:
    """Yields the task's overflow queues that should make way for other hosts.

    Those are the queues that have had a fetch. If neither the engine nor the task's threads are the bottleneck, the
    other queues must be waiting for their hosts, and they are yielded too.
    """
    is_held_up_by_us = is_engine_busy or frontier.task.threads.waiting
    for queue in list(frontier.overflow):
        if queue.host.task_limits.is_sole_strictest(frontier.task.id):
            frontier.overflow.remove(queue)  # if it closed, the search for stricter tasks would only reopen it
        elif queue.has_run or not is_held_up_by_us:
            yield queue


def _is_blocked_for_long(host: Host, queues: list[HostQueue], now: float) -> bool:
    """Returns whether a cool-down or a delay keeps every request from the host for more than `EVICT_SECONDS`."""
    if any(queue.running for queue in queues):
        return False
    all_held = host.permits.held >= host.limits.permits or not queues
    return (host.is_cooling_down and host.available_at > now + EVICT_SECONDS) or (
        all_held and host.delay_ends_at > now + EVICT_SECONDS
    )
