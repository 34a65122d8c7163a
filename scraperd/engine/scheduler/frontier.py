"""The frontier keeps a bounded part of the store's pending URLs in memory, by host, and refills it as it drains."""

import heapq
from collections.abc import Iterable
from itertools import chain, count, groupby
from operator import attrgetter
from time import monotonic

import msgspec

from scraperd.engine.outbox import Outbox
from scraperd.engine.politeness.health import MAX_BACKOFF
from scraperd.engine.politeness.host import HostRegistry
from scraperd.engine.scheduler.prefetch import Prefetcher, StricterTaskLookup
from scraperd.engine.scheduler.queues import EVICT_SECONDS, HostQueue, SupportsFetching, TaskFrontier, TaskFrontiers
from scraperd.engine.scheduler.task import ActiveTask
from scraperd.protocol.engine_messages import SCAN_ROWS, PendingKey, PendingUrl, SavedHostState, TaskUrls, UrlBatch

_decode_urls = msgspec.json.Decoder(list[PendingUrl]).decode


class Frontier:
    """Opens, fills and closes the host queues of all working tasks, and gets a fetcher for each that has a URL due."""

    def __init__(self, hosts: HostRegistry, outbox: Outbox, pool: SupportsFetching) -> None:
        self._hosts, self._outbox, self._pool = hosts, outbox, pool
        self._frontiers, self._stricter_tasks = TaskFrontiers(hosts, pool), StricterTaskLookup(hosts)
        self.prefetcher = Prefetcher(self._frontiers, self._stricter_tasks, outbox)
        self._deferred: list[tuple[float, int, HostQueue, PendingUrl]] = []  # a heap of URLs, by when they are due
        self._tie_breaker = count()
        self._postponed_acks: list[PendingKey] = []

    # Changes that the supervisor announces

    def open(self, task: ActiveTask) -> None:
        """Starts scheduling a task's URLs."""
        self._frontiers[task.id] = TaskFrontier(task, self._frontiers.new_cursor(task.id))
        self._stricter_tasks.add_task(task.id, task.strictness)
        self.prefetcher.schedule(task.id)

    def close(self, task: ActiveTask) -> None:
        """Stops scheduling a task's URLs, and drops those in memory. Requests in flight are left to finish."""
        self._stricter_tasks.remove_task(task.id)
        for queue in list(self._frontiers[task.id].queues.values()):
            self._close_queue(queue)
        del self._frontiers[task.id]

    def apply_edit(self, task: ActiveTask) -> None:
        """Applies an edited task's new limits to each of its hosts."""
        if frontier := self._frontiers.get(task.id):
            self._stricter_tasks.add_task(task.id, task.strictness)
            for queue in frontier.queues.values():
                if task.id in queue.host.task_limits.by_task:
                    queue.host.apply_task_limits(task.id, queue.limits)
                    self._stricter_tasks.check_host(queue.host)
            self.prefetcher.schedule(task.id)

    def on_shards_changed(self) -> None:
        """Closes the queues of hosts that this engine no longer owns, and starts every task's scan again."""
        for task_id, frontier in self._frontiers.items():
            for queue in [queue for key, queue in frontier.queues.items() if not self._hosts.owns(key)]:
                self._close_queue(queue)
            frontier.cursor = self._frontiers.new_cursor(task_id)
            self.prefetcher.schedule(task_id)

    def on_new_urls(self, task_id: int, host_keys: Iterable[int] | None) -> None:
        """Handles a notice that the store has new URLs of a task on these hosts. None stands for any host.

        Each host's queue is refilled or opened. If the task has no quota for another queue, a scan finds it later.
        """
        if not (frontier := self._frontiers.get(task_id)):
            return
        if host_keys is None:
            frontier.cursor.rescan_soon(monotonic())
            self._stricter_tasks.check_all_hosts(task_id)
        for key in frontier.queues.copy() if host_keys is None else filter(self._hosts.owns, host_keys):
            queue = frontier.queues.get(key)
            if queue is None and self._frontiers.unused_quota(frontier):
                queue = self._open_queue(frontier, key)
            if queue:
                queue.lifecycle.on("invalidate")
                self._update_queue(queue)
            else:
                frontier.cursor.rescan_soon(monotonic())
                if host := self._hosts.active(key):
                    self._stricter_tasks.check_host(host, frontier.task.strictness)
        self.prefetcher.schedule_searches()

    def acknowledge(self, keys: list[PendingKey]) -> None:
        """Handles the supervisor's acknowledgement that these URLs' outcomes are stored.

        If a batch of URLs has been requested, it may have been read before that commit, and may still list these URLs
        as pending. They therefore count as in flight until that batch arrives, so that they are not fetched twice.
        """
        self._postponed_acks += keys
        if self.prefetcher.is_awaiting_reply:
            return
        acks, self._postponed_acks = self._postponed_acks, []
        self._outbox.acknowledge(acks)
        for key in acks:
            frontier = self._frontiers.get(key.task)
            if frontier and (queue := frontier.queues.get(key.host)) and key.ticket in queue.awaited_acks:
                queue.awaited_acks.remove(key.ticket)
                queue.lifecycle.on("invalidate")
                self._update_queue(queue)

    # Periodic work

    def tick(self, now: float) -> None:
        """Enqueues the deferred URLs that have become due, and schedules the scans and refills that are due."""
        while self._deferred and self._deferred[0][0] <= now:
            *_, queue, url = heapq.heappop(self._deferred)
            queue.deferred -= 1
            if not queue.is_closed:
                queue.ready.append(url)
                self._update_queue(queue)
        for task_id, frontier in self._frontiers.items():
            if not frontier.cursor.ranges and now >= frontier.cursor.due_at:
                frontier.cursor = self._frontiers.new_cursor(task_id)
            if frontier.needing_refill or self._frontiers.should_scan(frontier):
                self.prefetcher.schedule(task_id)

    def evict_queues(self, now: float) -> None:
        """Closes queues to make room for other hosts: those of blocked hosts, and those beyond their task's share.

        Nothing is lost, since the store has the URLs and the hosts' cool-downs. A later scan brings them back.
        """
        frontiers = self._frontiers
        if hosts := frontiers.hosts_to_evict(now):
            self._pool.end_delays(hosts)
        for queue in chain(
            *map(frontiers.queues_of, hosts), frontiers.surplus_queues(), frontiers.rotate_overflow(now)
        ):
            frontiers[queue.task.id].cursor.rescan_soon(now)
            self._close_queue(queue)
        self._deferred = [entry for entry in self._deferred if not entry[2].is_closed]
        heapq.heapify(self._deferred)

    def update_slowed_by(self) -> None:
        for frontier in self._frontiers.values():
            frontier.update_slowed_by()

    # Replies from the store

    def receive(self, batch: UrlBatch) -> None:
        """Handles the reply to the prefetcher's request: fills and opens queues, and applies stricter tasks' limits."""
        reads = self.prefetcher.finish_request()
        saved = {state.host: state for state in batch.host_states}
        for part in batch.task_urls:
            if (read := reads.get(part.task)) and self._frontiers.get(part.task) is read.frontier:
                self._receive_urls(read.frontier, part, read.queues, saved)
                if read.cursor is read.frontier.cursor:
                    read.frontier.cursor.advance(part.scanned, read.max_hosts, monotonic())
        for read in reads.values():
            for queue in read.queues.values():
                queue.lifecycle.on("reply")
                if not batch.is_read:
                    queue.lifecycle.on("invalidate")
                self._update_queue(queue)
        for task_id, key in batch.stricter_tasks:
            self._add_stricter_task(task_id, key)
        self._stricter_tasks.finish_searches(succeeded=batch.is_read)
        self.acknowledge([])

    def _receive_urls(
        self, frontier: TaskFrontier, part: TaskUrls, requested: dict[int, HostQueue], saved: dict[int, SavedHostState]
    ) -> None:
        """Hands one task's rows to the queues that requested them, and opens queues for the hosts that a scan found."""
        now = monotonic()
        for key, rows in groupby(_decode_urls(part.urls), attrgetter("host")):
            state = saved.get(key)
            if queue := requested.get(key):
                self._fill_queue(queue, list(rows), state, now)
            elif queue := frontier.queues.get(key):
                queue.lifecycle.on("invalidate")  # it refills itself, since only it knows its last ticket
            elif state and state.cool_down > EVICT_SECONDS and self._frontiers.is_crowded:
                frontier.cursor.skip_host(now)
            elif self._hosts.owns(key):
                self._fill_queue(queue := self._open_queue(frontier, key), list(rows), state, now)
            if queue:
                self._update_queue(queue)

    def _add_stricter_task(self, task_id: int, key: int) -> None:
        """Applies the limits of a stricter task that the store found on a host.

        The task gets a queue for the host even if that exceeds its quota, because its limits are lifted only when that
        queue closes.
        """
        frontier, host = self._frontiers.get(task_id), self._hosts.active(key)
        if frontier and host and host.task_limits.by_task:
            queue = frontier.queues.get(key) or self._open_queue(frontier, key)
            host.apply_task_limits(task_id, queue.limits)
            queue.lifecycle.on("invalidate")
            self._update_queue(queue)
        elif host:
            self._stricter_tasks.check_host(host)  # that task has stopped, so look for the next strictest

    # Host queues

    def _open_queue(self, frontier: TaskFrontier, key: int) -> HostQueue:
        queue = HostQueue(frontier.task, self._hosts.add_task(key, frontier.task.id), self._update_queue)
        self._frontiers.add_queue(queue)
        return queue

    def _fill_queue(self, queue: HostQueue, urls: list[PendingUrl], saved: SavedHostState | None, now: float) -> None:
        """Adds rows from the store to a queue. It skips those in flight, and sets aside those that are not yet due."""
        if queue.is_closed:
            return
        is_first_task = not queue.host.task_limits.by_task
        queue.advance(urls, saved)
        if is_first_task:
            self._stricter_tasks.check_host(queue.host)
        for url in urls:
            if self._outbox.is_in_flight(PendingKey(queue.task.id, url.host, url.ticket)):
                # If the queue closed, the search for stricter tasks would find this row and reopen it at once.
                if len(queue.host.task_ids) > 1:
                    queue.awaited_acks.add(url.ticket)
            elif url.due > 0:
                queue.deferred += 1
                heapq.heappush(self._deferred, (now + min(url.due, MAX_BACKOFF), next(self._tie_breaker), queue, url))
            else:
                queue.ready.append(url)

    def _update_queue(self, queue: HostQueue) -> None:
        """Gives a queue whatever it needs after a change: a fetcher, a refill, or closing."""
        if queue.ready:
            self._pool.assign(queue)
        if queue.needs_refill:
            self._frontiers[queue.task.id].needing_refill.add(queue)
            # While it still has some URLs, it can wait for the next tick and share a request with other queues.
            self.prefetcher.schedule(queue.task.id, urgent=len(queue.ready) <= SCAN_ROWS)
        elif queue.is_exhausted:
            self._close_queue(queue)
            if self._frontiers.should_scan(self._frontiers[queue.task.id]):
                self.prefetcher.schedule(queue.task.id)

    def _close_queue(self, queue: HostQueue) -> None:
        host = queue.host
        queue.lifecycle.on("close")
        queue.ready.clear()
        self._frontiers.remove_queue(queue)
        self._pool.unassign(queue)
        if host.task_limits.is_sole_strictest(queue.task.id):
            host.task_limits.remove(queue.task.id)
            self._stricter_tasks.check_host(host)  # this must suspend the host before its limits are relaxed
            self.prefetcher.schedule_searches()
        host.remove_task(queue.task.id)
