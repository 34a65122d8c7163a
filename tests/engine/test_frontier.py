"""The frontier by itself, with the test in the parts of the store and the fetchers."""

import time

import msgspec
import pytest

from scraperd.engine.hosts.register import HostRegister
from scraperd.engine.outbox import Outbox
from scraperd.engine.schedule import loans, windows
from scraperd.engine.schedule.asking import MAX_WANTED_LANES
from scraperd.engine.schedule.frontier import Frontier
from scraperd.engine.schedule.work import Work
from scraperd.model.config import Network
from scraperd.model.options import Options
from scraperd.model.result import Entry
from scraperd.model.urls import SHARDS, host_key
from scraperd.protocol import engine_messages
from scraperd.web.profile import Profile

A, B, C = host_key("a.test"), host_key("b.test"), host_key("c.test")
NAMES = {A: "a.test", B: "b.test", C: "c.test"}


class Rig(Outbox):
    has_room, is_busy = True, False

    def __init__(self):
        super().__init__(None, None)
        self.wants, self.lanes = [], {}
        self.hosts = HostRegister(self)
        self.own(range(SHARDS))
        self.frontier = Frontier(self.hosts, self, self)

    def send(self, message):
        self.wants.append(message)

    def assign(self, lane):
        self.lanes[lane.work.id, lane.host.key] = lane

    def dismiss(self, lane):
        self.lanes.pop((lane.work.id, lane.host.key), None)

    def end_waits(self, hosts):
        self.ended_waits = hosts

    def own(self, shards):
        takeovers = dict.fromkeys(shards, engine_messages.Takeover(-1e9, 0, 0))
        self.hosts.apply(engine_messages.Plan(1, [], takeovers, 0, {}, Network(), 600))

    def open(self, task, **options):
        options = Options(no_robots=True, **options)
        assignment = engine_messages.Assignment(task, 0, options, True, False, False, f"task {task}")
        self.frontier.open(work := Work(assignment, Profile(options, {}), lambda: None))
        return work

    def needs(self):
        self.frontier.asker.ask()
        return {need.task: need for need in self.wants.pop().needs} if self.wants else {}

    def searches(self):
        self.frontier.asker.ask()
        return self.wants.pop().searches if self.wants else []

    def feed(self, task, tickets, due=0, notes=()):
        """`tickets` are by host."""
        rows = [
            engine_messages.PendingUrl(key, n, n, due, None, Entry(f"http://{NAMES[key]}/{n}"))
            for key in tickets
            for n in tickets[key]
        ]
        supply = engine_messages.TaskUrls(task, msgspec.json.encode(rows).decode(), list(tickets))
        self.frontier.receive(engine_messages.UrlBatch([supply], list(notes)))

    def started(self, task, tickets, **options):
        work = self.open(task, **options)
        self.needs()
        self.feed(task, tickets)
        return work

    def fetch(self, lane):
        job = lane.take()
        self.expect(place := engine_messages.PendingKey(lane.work.id, job.host, job.ticket))
        self.put(record := engine_messages.Record(place, "[]"))
        lane.finish(record)
        return place


@pytest.fixture
def rig():
    return Rig()


def tickets(lane):
    return [job.ticket for job in lane.jobs]


def test_a_task_scans_each_run_of_its_shards_with_one_question_out_at_a_time(rig):
    rig.own([0, 1, 5])
    rig.open(1)
    assert rig.needs()[1].scan == (0, (2 << 55) - 1) and not rig.needs()
    rig.feed(1, {})
    assert rig.needs()[1].scan == (5 << 55, (6 << 55) - 1)
    rig.feed(1, {})
    assert not rig.needs()


def test_a_lane_that_was_filled_asks_for_more_after_its_last_ticket_and_a_short_one_closes(rig):
    rig.started(1, {A: [1, 2, 3, 4], B: [5]})
    for key in (A, A, B):
        rig.fetch(rig.lanes[1, key])
    assert rig.needs()[1].lanes == [(A, 4, 16)] and [host.name for host in rig.hosts] == ["a.test"]


def test_a_nudge_that_crosses_an_answer_is_not_lost(rig):
    rig.started(1, {})
    rig.frontier.nudge(1, [A])
    assert rig.needs()[1].lanes == [(A, 0, 4)]
    rig.frontier.nudge(1, [A])
    rig.feed(1, {})
    assert rig.needs()[1].lanes == [(A, 0, 4)]


def test_a_store_that_could_not_be_read_is_asked_again(rig):
    rig.started(1, {})
    rig.frontier.nudge(1, [A])
    rig.needs()
    rig.frontier.receive(engine_messages.UrlBatch([], [], is_read=False))
    assert rig.needs()[1].lanes == [(A, 0, 4)]


def test_a_row_is_not_fetched_twice_for_a_feed_that_was_read_before_its_commit(rig):
    rig.started(1, {A: [1]})
    place = rig.fetch(rig.lanes[1, A])
    rig.frontier.nudge(1, [A])
    rig.needs()
    rig.frontier.acknowledge([place])
    rig.feed(1, {A: [1, 2]})
    assert tickets(rig.lanes[1, A]) == [2] and not rig.is_in_flight(place)


def test_a_row_that_is_not_due_waits_for_its_time(rig):
    rig.open(1)
    rig.needs()
    rig.feed(1, {A: [1]}, due=30)
    rig.frontier.tick(time.monotonic() + 10)
    assert not rig.lanes
    rig.frontier.tick(time.monotonic() + 31)
    assert tickets(rig.lanes[1, A]) == [1]


def test_a_tasks_limits_bind_a_host_for_as_long_as_it_has_rows_there_and_are_named(rig):
    quick = rig.started(1, {A: [1]}, delay=0, per_host=3)
    slow = rig.started(2, {A: [1]}, delay=5, per_host=9)
    host = rig.lanes[1, A].host
    rig.frontier.find_who_slows()
    assert host.pace == (3, 5, "task 1", "task 2")
    assert (quick.slowed_by, slow.slowed_by["set_by"]) == ({"host": "a.test", "set_by": "task 2"}, "task 1")
    rig.frontier.close(slow)
    rig.frontier.find_who_slows()
    assert (host.pace.delay, quick.slowed_by) == (0, None)


def test_lanes_on_shards_that_are_given_up_close(rig):
    rig.started(1, {A: [1], B: [2]})
    rig.own([B >> 55])
    rig.frontier.change_shards()
    assert list(rig.lanes) == [(1, B)]


def test_in_a_crowd_a_host_that_rests_long_makes_way_until_a_later_lap(rig, monkeypatch):
    rig.started(1, {A: [1], B: [2]})
    resting = rig.lanes[1, A].host
    resting.rest(60, "it answered 429")
    monkeypatch.setattr(windows, "MAX_LANES", 4)
    rig.frontier.make_room(now := time.monotonic())
    assert list(rig.lanes) == [(1, B)] and rig.ended_waits == {resting}
    rig.frontier.tick(now + 1)
    assert rig.needs()[1].scan


def test_a_thousand_tasks_open_no_more_lanes_than_there_is_room_for_and_start_at_different_hosts(rig):
    for task in range(1, 1001):
        rig.open(task)
    needs = {}
    while len(needs) < 1000:
        needs = (asked := rig.needs()) | needs
        assert sum(need.hosts for need in asked.values()) <= MAX_WANTED_LANES + engine_messages.SCAN_HOSTS
        rig.frontier.receive(engine_messages.UrlBatch([], []))
    assert sum(need.hosts for need in needs.values()) <= windows.MAX_LANES
    assert len({need.scan[0] for need in needs.values()}) > 100


def test_tasks_with_the_same_limits_never_search_for_each_other(rig):
    rig.open(2)
    rig.started(1, {A: [1]})
    assert not rig.searches() and rig.lanes[1, A].host.permits.limit == 2


def test_a_host_waits_to_learn_of_stricter_tasks_and_again_when_the_strictest_leaves(rig):
    strict = {delay: rig.open(delay, delay=delay) for delay in (5, 7, 9)}
    rig.started(1, {A: [1]}, delay=0)
    host = rig.lanes[1, A].host
    assert host.permits.limit == 0 and rig.searches() == [engine_messages.StricterTaskSearch([9, 7, 5], [A])]
    rig.frontier.receive(engine_messages.UrlBatch([], [], [(7, A)]))
    assert (host.permits.limit, host.pace.delay) == (2, 7)

    rig.frontier.close(strict[7])
    assert (host.permits.limit, host.pace.delay) == (0, 7) and rig.searches() == [
        engine_messages.StricterTaskSearch([9, 5], [A])
    ]
    rig.frontier.receive(engine_messages.UrlBatch([], [], is_read=False))
    assert host.permits.limit == 0 and rig.searches()
    rig.frontier.receive(engine_messages.UrlBatch([], []))
    assert (host.permits.limit, host.pace.delay) == (2, 0)


def test_a_stricter_task_binds_the_hosts_in_use_as_it_starts_or_gets_rows_with_no_room(rig, monkeypatch):
    rig.started(1, {A: [1]}, per_host=5)
    rig.open(2, per_host=1)
    assert rig.searches() == [engine_messages.StricterTaskSearch([2], [A])]
    rig.frontier.receive(engine_messages.UrlBatch([], []))
    monkeypatch.setattr(windows.Windows, "room", lambda *_: 0)
    rig.frontier.nudge(2, [A])
    assert rig.searches() == [engine_messages.StricterTaskSearch([2], [A])]
    rig.frontier.receive(engine_messages.UrlBatch([], [], [(2, A)]))
    assert rig.lanes[1, A].host.permits.limit == 1


def test_a_lane_whose_rows_were_cut_for_their_size_asks_for_the_rest(rig):
    rig.open(1)
    rig.needs()
    job = engine_messages.PendingUrl(A, 1, 1, 0, None, Entry("http://a.test/"), is_cut=True)
    rig.frontier.receive(
        engine_messages.UrlBatch([engine_messages.TaskUrls(1, msgspec.json.encode([job]).decode(), [A])], [])
    )
    rig.fetch(rig.lanes[1, A])
    assert rig.needs()[1].lanes == [(A, 1, 4)]


def cramped(rig, monkeypatch):
    """A task whose one lane is on A. Returns it with its next scan asked for."""
    monkeypatch.setattr(windows.Windows, "_share", 1)
    work = rig.started(1, {A: [1]})
    assert not rig.needs()
    rig.frontier.make_room(time.monotonic())
    rig.frontier.tick(time.monotonic())
    assert rig.needs()[1].scan[0] == A + 1
    return work


def test_a_task_with_no_room_borrows_lanes_that_move_on_while_its_own_keep_their_place(rig, monkeypatch):
    monkeypatch.setattr(loans, "SPARE_LANES", 0)
    cramped(rig, monkeypatch)
    rig.feed(1, {B: [2], C: [3]})
    assert len(rig.lanes) == 3 and not rig.needs()
    rig.frontier.make_room(now := time.monotonic())
    rig.frontier.tick(now)
    assert list(rig.lanes) == [(1, A)] and rig.needs()[1].scan[0] == C + 1


def test_a_borrowed_lane_that_waits_for_the_engine_stays_until_it_has_had_a_turn(rig, monkeypatch):
    monkeypatch.setattr(loans, "SPARE_LANES", 0)
    cramped(rig, monkeypatch)
    rig.feed(1, {B: [2, 3], C: [4]})
    rig.is_busy = True
    rig.fetch(rig.lanes[1, B])
    rig.frontier.make_room(time.monotonic())
    assert list(rig.lanes) == [(1, A), (1, C)]


def test_borrowed_lanes_stay_when_all_of_a_tasks_hosts_fit(rig, monkeypatch):
    cramped(rig, monkeypatch)
    rig.feed(1, {B: [2], C: [3]})
    for later in (20, 40):
        rig.frontier.tick(now := time.monotonic() + later)
        rig.frontier.make_room(now)
    assert len(rig.lanes) == 3


def test_an_engine_with_too_many_fetchers_lends_only_a_few_lanes(rig, monkeypatch):
    cramped(rig, monkeypatch)
    rig.has_room = False
    rig.frontier.receive(engine_messages.UrlBatch([], []))
    assert rig.needs()[1].hosts == windows.LEAST_LANES
