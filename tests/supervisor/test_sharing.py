"""Tests of how threads and plans are divided among engines, and shards among nodes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scraperd.model.config import Network
from scraperd.model.options import Options
from scraperd.model.urls import SHARDS
from scraperd.protocol.engine_messages import Assignment, Plan, Report, TaskLoad
from scraperd.store.nodes import Node, share
from scraperd.supervisor.fleet.engine_process import plan_delta
from scraperd.supervisor.fleet.threads import ThreadAccount, ThreadTuner, fair_shares, rebalance_threads


@given(st.integers(1, 200), st.lists(st.integers(0, 300), min_size=1, max_size=8), st.integers(0, 99))
def test_no_thread_is_lost_or_left_idle_while_an_engine_wants_one(threads, demands, turn):
    shares = fair_shares(threads, demands, turn)
    assert sum(shares) == threads
    assert sum(map(min, shares, demands)) == min(threads, sum(demands))


def test_a_single_thread_rotates_among_the_engines():
    assert [fair_shares(1, [5, 5], turn) for turn in range(2)] == [[1, 0], [0, 1]]


class Engine:
    def __init__(self):
        self.shares, self.grants = ThreadAccount(), []
        self.send = self.grants.append
        self.report_loads({})

    def report_loads(self, loads):
        self.report = Report(0, self.shares.serial, 0, {}, [], [], [])
        self.shares.loads |= {task: TaskLoad(*load, 0, 0, 0, 0, 0, []) for task, load in loads.items()}


def test_a_grant_names_only_what_changes_and_a_thread_moves_only_once_it_is_let_go():
    engines = giver, taker = Engine(), Engine()
    rebalance_threads(engines, dict.fromkeys(range(1000), 4), 0)
    giver.report_loads({})
    taker.report_loads({7: (2, 5)})
    rebalance_threads(engines, dict.fromkeys(range(1000), 4), 0)
    assert [grant.threads for grant in giver.grants[1:]] == [{7: 0}] and not taker.grants[1:]
    giver.report_loads({})
    rebalance_threads(engines, dict.fromkeys(giver.shares.unsettled, 4), 0)
    assert [grant.threads for grant in taker.grants[1:]] == [{7: 4}]


def test_a_plan_carries_only_the_tasks_that_have_changed():
    def plan(tasks, closed=None):
        assignments = [Assignment(task, 0, Options(), task != closed, False, False) for task in tasks]
        return Plan(0, assignments, {}, 0, {}, Network(), 600)

    change = plan_delta(plan([2, 3, 4], closed=3), plan([1, 2, 3]))
    assert ([task.id for task in change.tasks], change.kept) == ([3, 4], {2})


@given(st.lists(st.integers(1, 64), min_size=1, max_size=20))
def test_nodes_share_all_the_shards_in_proportion_to_their_engines(engines):
    members = [Node(number, "", 0, "", count, 0, 0) for number, count in enumerate(engines, 1)]
    shares = [share(members, member.id) for member in members]
    assert sum(shares) == SHARDS
    assert all(abs(got - SHARDS * count / sum(engines)) < 1 for got, count in zip(shares, engines, strict=True))


def simulate(latency, capacity, permits, seconds=120):
    """Hosts with that many permits in all, behind a line that carries `capacity` pages a second."""
    tuner, rates, slowest = ThreadTuner(), [], 0
    for _ in range(seconds * 10):
        running = min(tuner.threads, permits)
        rate = min(running / latency, capacity)
        window = tuner.window
        window.seconds += 0.1
        window.fetches += rate / 10
        window.fetch_seconds += running / 10
        window.starved_seconds += 0.1 * (permits > running)
        tuner.adjust(timeout=10, is_cpu_saturated=False, most=10_000)
        rates.append(rate)
        slowest = max(slowest, running / rate)
    return sum(rates) / len(rates), slowest


@pytest.mark.parametrize(
    ("latency", "capacity", "permits"), [(0.005, 1000, 400), (0.5, 2000, 400), (0.5, 300, 9000), (0.2, 20, 9000)]
)
def test_auto_threads_come_near_the_best_rate_and_stay_far_from_the_timeout(latency, capacity, permits):
    rate, slowest = simulate(latency, capacity, permits)
    assert rate > 0.95 * min(permits / latency, capacity) and slowest < 5
