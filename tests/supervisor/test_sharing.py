"""The arithmetic by which threads, shards and blame are shared out."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scraperd.model.urls import SHARDS
from scraperd.protocol.link import Witness
from scraperd.store.nodes import Node, share
from scraperd.supervisor.fleet.grants import fair_shares
from scraperd.supervisor.fleet.tuner import Tuner
from scraperd.supervisor.flow.witnesses import is_outage


@given(st.integers(1, 200), st.lists(st.integers(0, 300), min_size=1, max_size=8), st.integers(0, 99))
def test_no_thread_is_lost_or_left_idle_while_an_engine_wants_one(threads, demands, turn):
    shares = fair_shares(threads, demands, turn)
    assert sum(shares) == threads
    assert sum(map(min, shares, demands)) == min(threads, sum(demands))


def test_a_single_thread_goes_round():
    assert [fair_shares(1, [5, 5], turn) for turn in range(2)] == [[1, 0], [0, 1]]


@given(st.lists(st.integers(1, 64), min_size=1, max_size=20))
def test_nodes_share_all_the_shards_in_proportion_to_their_engines(engines):
    members = [Node(number, "", 0, "", count, 0, 0) for number, count in enumerate(engines, 1)]
    shares = [share(members, member.id) for member in members]
    assert sum(shares) == SHARDS
    assert all(abs(got - SHARDS * count / sum(engines)) < 1 for got, count in zip(shares, engines, strict=True))


def test_one_site_that_has_gone_is_not_a_dead_network():
    site = [Witness(name, "192.0.2.1", 80, True) for name in ("a.test", "www.a.test")]
    assert not is_outage("no", site)
    assert is_outage("no", [*site, Witness("b.test", "192.0.2.2", 80, True)])
    assert is_outage("no", [Witness(name, "192.0.2.9", 3128, False) for name in ("a.test", "b.test")])
    assert is_outage("no_route", site[:1]) and is_outage("no_name", site) and not is_outage("no_name", site[:1])


def simulate(latency, capacity, permits, seconds=120):
    """Hosts with that many permits in all, behind a line that carries `capacity` pages a second."""
    tuner, rates, slowest = Tuner(), [], 0
    for _ in range(seconds * 10):
        running = min(tuner.threads, permits)
        rate = min(running / latency, capacity)
        window = tuner.window
        window.seconds += 0.1
        window.fetches += rate / 10
        window.fetch_seconds += running / 10
        window.starved_seconds += 0.1 * (permits > running)
        tuner.adjust(timeout=10, cpu_is_spent=False, most=10_000)
        rates.append(rate)
        slowest = max(slowest, running / rate)
    return sum(rates) / len(rates), slowest


@pytest.mark.parametrize(
    ("latency", "capacity", "permits"), [(0.005, 1000, 400), (0.5, 2000, 400), (0.5, 300, 9000), (0.2, 20, 9000)]
)
def test_auto_threads_come_near_the_best_rate_and_stay_far_from_the_timeout(latency, capacity, permits):
    rate, slowest = simulate(latency, capacity, permits)
    assert rate > 0.95 * min(permits / latency, capacity) and slowest < 5
