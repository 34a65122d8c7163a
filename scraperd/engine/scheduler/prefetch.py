"""Asks the store for what the frontier needs: more URLs, more hosts, and the stricter tasks on each host."""

from bisect import bisect_left, insort
from collections import defaultdict
from typing import NamedTuple

from gevent.event import Event

from scraperd.engine.outbox import Outbox
from scraperd.engine.politeness.host import Host, HostRegistry
from scraperd.engine.politeness.limits import Strictness
from scraperd.engine.scheduler.queues import HostQueue, ScanCursor, TaskFrontier, TaskFrontiers
from scraperd.protocol.engine_messages import SCAN_HOSTS, SCAN_ROWS, StricterTaskSearch, TaskUrlRequest, UrlRequest

MAX_BUFFERED_URLS = 12_000  # in all host queues together
MAX_BATCH_ROWS = 256  # for one refill of one queue
BYTES_PER_ROW = 1024  # a queue gets this much for each row that it may hold, and so fewer rows if they are longer
MAX_QUEUES_PER_REQUEST = 512  # each queue gets at least one row, however long that row is
MAX_PAIRS_PER_REQUEST = 50_000  # pairs of a host and a task that the search for stricter tasks may check


class PendingRead(NamedTuple):
    """What the outstanding request asks for one task. It is kept so that the reply can be matched to it."""

    frontier: TaskFrontier
    queues: dict[int, HostQueue]  # the queues to refill, by host key
    cursor: ScanCursor | None  # None if no scan was requested
    max_hosts: int  # how many hosts the scan may return


class Prefetcher:
    """Batches the frontier's reads into one outstanding request to the supervisor."""

    def __init__(self, frontiers: TaskFrontiers, stricter_tasks: "StricterTaskLookup", outbox: Outbox) -> None:
        self._frontiers, self._stricter_tasks, self._outbox = frontiers, stricter_tasks, outbox
        self._scheduled: dict[int, None] = {}  # the ids of the tasks that may need a read, in turn
        self._wake = Event()
        self._outstanding: dict[int, PendingRead] | None = None

    @property
    def is_awaiting_reply(self) -> bool:
        return self._outstanding is not None

    def schedule(self, task_id: int, *, urgent: bool = True) -> None:
        """Adds the task's reads to the next request. Only an `urgent` call causes that request to be sent."""
        self._scheduled[task_id] = None
        if urgent:
            self._wake.set()

    def schedule_searches(self) -> None:
        """Causes a request if any host waits for a search for stricter tasks."""
        if self._stricter_tasks.has_searches:
            self._wake.set()

    def prefetch_forever(self) -> None:
        while self._wake.wait():
            self._wake.clear()
            self.send_request()

    def send_request(self) -> None:
        """Sends one request for all that is scheduled, unless a request is outstanding or nothing is needed."""
        if self.is_awaiting_reply:
            return
        max_rows = max(SCAN_ROWS, min(MAX_BATCH_ROWS, MAX_BUFFERED_URLS // max(self._frontiers.queue_count, 1)))
        requests, reads, left = [], {}, MAX_QUEUES_PER_REQUEST
        while self._scheduled and left > 0:
            del self._scheduled[task_id := next(iter(self._scheduled))]
            if (frontier := self._frontiers.get(task_id)) is None:
                continue
            low = [frontier.needing_refill.pop() for _ in range(min(len(frontier.needing_refill), left))]
            queues = {queue.host.key: queue for queue in low}
            hosts = min(self._frontiers.unused_quota(frontier), SCAN_HOSTS) if frontier.wants_more_hosts else 0
            if queues or hosts:
                reads[task_id] = PendingRead(frontier, queues, frontier.cursor if hosts else None, hosts)
                scan = frontier.cursor.ranges[0] if hosts else None
                requests.append(TaskUrlRequest(task_id, [queue.request_refill(max_rows) for queue in low], scan, hosts))
                left -= len(queues) + hosts
        searches = self._stricter_tasks.take_searches()
        if requests or searches:
            self._outstanding = reads
            self._outbox.send(UrlRequest(requests, searches, max_rows * BYTES_PER_ROW))
        else:
            self._stricter_tasks.finish_searches(succeeded=True)
            self.schedule_searches()

    def finish_request(self) -> dict[int, PendingRead]:
        """Ends the outstanding request when its reply has come, and returns what each task had asked for.

        Those tasks are scheduled again, in case they need more.
        """
        reads, self._outstanding = self._outstanding or {}, None
        self._scheduled |= dict.fromkeys(reads)
        self._wake.set()
        return reads


class StricterTaskLookup:
    """Finds the tasks whose limits must apply to a host although they have no queue for it in memory.

    A host obeys the strictest limits of all tasks that have URLs there, but there are too few host queues for every
    task to have one on each of its hosts. So whenever some working task is stricter than all that are known on a host,
    the store is asked for the strictest task with URLs there, and the host gives out no permit until the answer comes.
    """

    def __init__(self, hosts: HostRegistry) -> None:
        self._hosts = hosts
        self._tasks: dict[int, Strictness] = {}
        # For each field of `Strictness`, a sorted list of (its negated value, task id), so the strictest come first.
        self._rankings: list[list[tuple[float, int]]] = [[] for _ in Strictness._fields]
        self._to_check_everywhere: set[Strictness] = set()  # of tasks that may have new URLs on any host
        self._hosts_to_search: set[Host] = set()
        self._hosts_being_searched: list[Host] = []

    @property
    def has_searches(self) -> bool:
        return bool(self._hosts_to_search or self._to_check_everywhere)

    def add_task(self, task_id: int, strictness: Strictness) -> None:
        """Registers a task that has begun to work, or updates one that has been edited."""
        self.remove_task(task_id)
        self._tasks[task_id] = strictness
        for ranking, value in zip(self._rankings, strictness, strict=True):
            insort(ranking, (-value, task_id))
        self.check_all_hosts(task_id)

    def remove_task(self, task_id: int) -> None:
        if strictness := self._tasks.pop(task_id, None):
            for ranking, value in zip(self._rankings, strictness, strict=True):
                del ranking[bisect_left(ranking, (-value, task_id))]

    def check_all_hosts(self, task_id: int) -> None:
        """Schedules a check of every active host against this task, unless no other task is laxer than it."""
        laxest = Strictness._make(-ranking[-1][0] for ranking in self._rankings)
        if self._tasks[task_id].exceeds(laxest):
            self._to_check_everywhere.add(self._tasks[task_id])

    def check_host(self, host: Host, strictness: Strictness | None = None) -> None:
        """Checks whether a task of this strictness would tighten the host's limits, if it had URLs there.

        If so, the host gives out no permits until the store has been searched for such a task. Without `strictness`,
        the host is compared with the strictest of all working tasks.
        """
        if (present := host.task_limits.strictness) and self._tasks:
            strictness = strictness or Strictness._make(-ranking[0][0] for ranking in self._rankings)
            if strictness.exceeds(present):
                self._hosts_to_search.add(host)
                host.suspend()

    def take_searches(self) -> list[StricterTaskSearch]:
        """Returns the searches for the next request. Hosts that have the same stricter tasks share one search."""
        if self._to_check_everywhere:
            strictest = Strictness._make(map(max, zip(*self._to_check_everywhere, strict=True)))
            self._to_check_everywhere.clear()
            for host in self._hosts:
                self.check_host(host, strictest)
        hosts: dict[tuple[int, int], list[int]] = defaultdict(list)  # by ranking, and how many tasks in it are stricter
        pairs = 0
        while self._hosts_to_search and pairs < MAX_PAIRS_PER_REQUEST:
            self._hosts_being_searched.append(host := self._hosts_to_search.pop())
            for index, value in enumerate(host.task_limits.strictness or ()):
                if stricter := bisect_left(self._rankings[index], (-value,)):
                    hosts[index, stricter].append(host.key)
                    pairs += stricter
        return [
            StricterTaskSearch([task_id for _, task_id in self._rankings[index][:stricter]], keys)
            for (index, stricter), keys in hosts.items()
        ]

    def finish_searches(self, *, succeeded: bool) -> None:
        """Resumes the searched hosts, once the found tasks' limits are applied. Failed searches are repeated."""
        searched, self._hosts_being_searched = self._hosts_being_searched, []
        for host in searched:
            if not succeeded:
                self._hosts_to_search.add(host)
            elif host not in self._hosts_to_search:
                host.resume()
