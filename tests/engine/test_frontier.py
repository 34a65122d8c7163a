"""Tests the frontier by itself. The tests stand in for the store and the fetchers."""

import time

import msgspec
import pytest

from scraperd.engine.outbox import Outbox
from scraperd.engine.politeness.host import HostRegistry
from scraperd.engine.scheduler import queues
from scraperd.engine.scheduler.frontier import Frontier
from scraperd.engine.scheduler.prefetch import MAX_QUEUES_PER_REQUEST
from scraperd.engine.scheduler.task import ActiveTask
from scraperd.model.config import Network
from scraperd.model.entry import Entry
from scraperd.model.options import Options
from scraperd.model.urls import SHARDS, host_key
from scraperd.protocol import engine_messages as messages
from scraperd.web.profile import Profile

A, B, C = host_key("a.test"), host_key("b.test"), host_key("c.test")
NAMES = {A: "a.test", B: "b.test", C: "c.test"}


class Rig(Outbox):
    """A frontier with a fake outbox and fetcher pool, which record its requests and the queues that want a fetcher."""

    has_capacity, is_busy = True, False

    def __init__(self):
        super().__init__(None, None)
        self.wants, self.queues = [], {}
        self.hosts = HostRegistry(self)
        self.own(range(SHARDS))
        self.frontier = Frontier(self.hosts, self, self)

    def send(self, message):
        self.wants.append(message)

    def assign(self, queue):
        self.queues[queue.task.id, queue.host.key] = queue

    def unassign(self, queue):
        self.queues.pop((queue.task.id, queue.host.key), None)

    def end_delays(self, hosts):
        self.ended_delays = hosts

    def own(self, shards):
        takeovers = dict.fromkeys(shards, messages.Takeover(-1e9, 0, 0))
        self.hosts.apply_plan(messages.Plan(1, [], takeovers, 0, {}, Network(), 600))

    def open(self, task, **options):
        options = Options(no_robots=True, **options)
        assignment = messages.Assignment(task, 0, options, True, False, False, f"task {task}")
        self.frontier.open(active := ActiveTask(assignment, lambda level: Profile(level, {}), lambda: None))
        return active

    def needs(self):
        self.frontier.prefetcher.send_request()
        return {need.task: need for need in self.wants.pop().task_requests} if self.wants else {}

    def searches(self):
        self.frontier.prefetcher.send_request()
        return self.wants.pop().searches if self.wants else []

    def feed(self, task, tickets, due=0, host_states=()):
        """Replies to the frontier with one URL for each ticket. `tickets` maps host keys to lists of tickets."""
        rows = [
            messages.PendingUrl(key, n, n, due, None, Entry(f"http://{NAMES[key]}/{n}"))
            for key in tickets
            for n in tickets[key]
        ]
        supply = messages.TaskUrls(task, msgspec.json.encode(rows).decode(), list(tickets))
        self.frontier.receive(messages.UrlBatch([supply], list(host_states)))

    def started(self, task, tickets, **options):
        active = self.open(task, **options)
        self.needs()
        self.feed(task, tickets)
        return active

    def fetch(self, queue):
        url = queue.take()
        self.mark_in_flight(pending_key := messages.PendingKey(queue.task.id, url.host, url.ticket))
        self.add_outcome(record := messages.Record(pending_key, "[]"))
        queue.finish(record)
        return pending_key


@pytest.fixture
def rig():
    return Rig()


def tickets(queue):
    return [url.ticket for url in queue.ready]


def test_a_task_scans_each_range_of_its_shards_with_one_request_outstanding(rig):
    rig.own([0, 1, 5])
    rig.open(1)
    assert rig.needs()[1].scan == (0, (2 << 55) - 1) and not rig.needs()
    rig.feed(1, {})
    assert rig.needs()[1].scan == (5 << 55, (6 << 55) - 1)
    rig.feed(1, {})
    assert not rig.needs()


def test_a_full_queue_is_refilled_after_its_last_ticket_and_an_exhausted_one_closes(rig):
    rig.started(1, {A: [1, 2, 3, 4], B: [5]})
    for key in (A, A, B):
        rig.fetch(rig.queues[1, key])
    assert rig.needs()[1].queues == [(A, 4, 16)] and [host.name for host in rig.hosts] == ["a.test"]


def test_urls_that_are_announced_while_a_request_is_outstanding_are_not_missed(rig):
    rig.started(1, {})
    rig.frontier.on_new_urls(1, [A])
    assert rig.needs()[1].queues == [(A, 0, 4)]
    rig.frontier.on_new_urls(1, [A])
    rig.feed(1, {})
    assert rig.needs()[1].queues == [(A, 0, 4)]


def test_a_store_that_could_not_be_read_is_asked_again(rig):
    rig.started(1, {})
    rig.frontier.on_new_urls(1, [A])
    rig.needs()
    rig.frontier.receive(messages.UrlBatch([], [], is_read=False))
    assert rig.needs()[1].queues == [(A, 0, 4)]


def test_a_url_is_not_fetched_twice_when_a_batch_was_read_before_its_commit(rig):
    rig.started(1, {A: [1]})
    pending_key = rig.fetch(rig.queues[1, A])
    rig.frontier.on_new_urls(1, [A])
    rig.needs()
    rig.frontier.acknowledge([pending_key])
    rig.feed(1, {A: [1, 2]})
    assert tickets(rig.queues[1, A]) == [2] and not rig.is_in_flight(pending_key)


def test_a_row_that_is_not_due_waits_for_its_time(rig):
    rig.open(1)
    rig.needs()
    rig.feed(1, {A: [1]}, due=30)
    rig.frontier.tick(time.monotonic() + 10)
    assert not rig.queues
    rig.frontier.tick(time.monotonic() + 31)
    assert tickets(rig.queues[1, A]) == [1]


def test_a_tasks_limits_apply_to_a_host_while_it_has_urls_there_and_name_the_task(rig):
    quick = rig.started(1, {A: [1]}, delay=0, per_host=3)
    slow = rig.started(2, {A: [1]}, delay=5, per_host=9)
    host = rig.queues[1, A].host
    rig.frontier.update_slowed_by()
    assert host.limits == (3, 5, "task 1", "task 2")
    assert (quick.slowed_by, slow.slowed_by["set_by"]) == ({"host": "a.test", "set_by": "task 2"}, "task 1")
    rig.frontier.close(slow)
    rig.frontier.update_slowed_by()
    assert (host.limits.delay, quick.slowed_by) == (0, None)


def test_queues_close_when_their_shard_moves_to_another_engine(rig):
    rig.started(1, {A: [1], B: [2]})
    rig.own([B >> 55])
    rig.frontier.on_shards_changed()
    assert list(rig.queues) == [(1, B)]


def test_a_crowded_frontier_evicts_a_host_with_a_long_cool_down_until_a_later_scan(rig, monkeypatch):
    rig.started(1, {A: [1], B: [2]})
    cooling_down = rig.queues[1, A].host
    cooling_down.cool_down(60, "it answered 429")
    monkeypatch.setattr(queues, "MAX_QUEUES", 4)
    rig.frontier.evict_queues(now := time.monotonic())
    assert list(rig.queues) == [(1, B)] and rig.ended_delays == {cooling_down}
    rig.frontier.tick(now + 1)
    assert rig.needs()[1].scan


def test_a_thousand_tasks_stay_within_the_limit_of_queues_and_start_at_different_hosts(rig):
    for task in range(1, 1001):
        rig.open(task)
    needs = {}
    while len(needs) < 1000:
        needs = (asked := rig.needs()) | needs
        assert sum(need.hosts for need in asked.values()) <= MAX_QUEUES_PER_REQUEST + messages.SCAN_HOSTS
        rig.frontier.receive(messages.UrlBatch([], []))
    assert sum(need.hosts for need in needs.values()) <= queues.MAX_QUEUES
    assert len({need.scan[0] for need in needs.values()}) > 100


def test_tasks_with_the_same_limits_never_search_for_each_other(rig):
    rig.open(2)
    rig.started(1, {A: [1]})
    assert not rig.searches() and rig.queues[1, A].host.permits.limit == 2


def test_a_host_waits_to_learn_of_stricter_tasks_and_again_when_the_strictest_leaves(rig):
    strict = {delay: rig.open(delay, delay=delay) for delay in (5, 7, 9)}
    rig.started(1, {A: [1]}, delay=0)
    host = rig.queues[1, A].host
    assert host.permits.limit == 0 and rig.searches() == [messages.StricterTaskSearch([9, 7, 5], [A])]
    rig.frontier.receive(messages.UrlBatch([], [], [(7, A)]))
    assert (host.permits.limit, host.limits.delay) == (2, 7)

    rig.frontier.close(strict[7])
    assert (host.permits.limit, host.limits.delay) == (0, 7) and rig.searches() == [
        messages.StricterTaskSearch([9, 5], [A])
    ]
    rig.frontier.receive(messages.UrlBatch([], [], is_read=False))
    assert host.permits.limit == 0 and rig.searches()
    rig.frontier.receive(messages.UrlBatch([], []))
    assert (host.permits.limit, host.limits.delay) == (2, 0)


def test_a_stricter_task_limits_active_hosts_when_it_starts_or_gets_urls_with_no_quota_left(rig, monkeypatch):
    rig.started(1, {A: [1]}, per_host=5)
    rig.open(2, per_host=1)
    assert rig.searches() == [messages.StricterTaskSearch([2], [A])]
    rig.frontier.receive(messages.UrlBatch([], []))
    monkeypatch.setattr(queues.TaskFrontiers, "unused_quota", lambda *_: 0)
    rig.frontier.on_new_urls(2, [A])
    assert rig.searches() == [messages.StricterTaskSearch([2], [A])]
    rig.frontier.receive(messages.UrlBatch([], [], [(2, A)]))
    assert rig.queues[1, A].host.permits.limit == 1


def test_a_queue_whose_batch_was_cut_for_its_size_asks_for_the_rest(rig):
    rig.open(1)
    rig.needs()
    url = messages.PendingUrl(A, 1, 1, 0, None, Entry("http://a.test/"), is_truncated=True)
    rig.frontier.receive(messages.UrlBatch([messages.TaskUrls(1, msgspec.json.encode([url]).decode(), [A])], []))
    rig.fetch(rig.queues[1, A])
    assert rig.needs()[1].queues == [(A, 1, 4)]


def task_without_quota(rig, monkeypatch):
    """Starts a task whose share is one queue, on host A, and lets it request a scan with its overflow quota."""
    monkeypatch.setattr(queues.TaskFrontiers, "_share", 1)
    active = rig.started(1, {A: [1]})
    assert not rig.needs()
    rig.frontier.evict_queues(time.monotonic())
    rig.frontier.tick(time.monotonic())
    assert rig.needs()[1].scan[0] == A + 1
    return active


def test_overflow_queues_rotate_through_a_tasks_hosts_while_its_regular_queues_stay(rig, monkeypatch):
    monkeypatch.setattr(queues, "OVERFLOW_QUEUES", 0)
    task_without_quota(rig, monkeypatch)
    rig.feed(1, {B: [2], C: [3]})
    assert len(rig.queues) == 3 and not rig.needs()
    rig.frontier.evict_queues(now := time.monotonic())
    rig.frontier.tick(now)
    assert list(rig.queues) == [(1, A)] and rig.needs()[1].scan[0] == C + 1


def test_an_overflow_queue_that_waits_for_a_busy_engine_stays_until_it_has_had_a_fetch(rig, monkeypatch):
    monkeypatch.setattr(queues, "OVERFLOW_QUEUES", 0)
    task_without_quota(rig, monkeypatch)
    rig.feed(1, {B: [2, 3], C: [4]})
    rig.is_busy = True
    rig.fetch(rig.queues[1, B])
    rig.frontier.evict_queues(time.monotonic())
    assert list(rig.queues) == [(1, A), (1, C)]


def test_overflow_queues_stay_when_all_of_a_tasks_hosts_fit(rig, monkeypatch):
    task_without_quota(rig, monkeypatch)
    rig.feed(1, {B: [2], C: [3]})
    for later in (20, 40):
        rig.frontier.tick(now := time.monotonic() + later)
        rig.frontier.evict_queues(now)
    assert len(rig.queues) == 3


def test_an_engine_with_too_many_blocked_fetchers_allows_only_a_few_overflow_queues(rig, monkeypatch):
    task_without_quota(rig, monkeypatch)
    rig.has_capacity = False
    rig.frontier.receive(messages.UrlBatch([], []))
    assert rig.needs()[1].hosts == queues.MIN_QUEUES
