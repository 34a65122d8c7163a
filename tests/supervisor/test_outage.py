"""Tests of the outage detector's decisions, on a simulated clock."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scraperd.protocol.engine_messages import Canary, Defer, PendingKey, Record, TaskLoad
from scraperd.supervisor.outage import (
    MAX_CANARIES,
    MAX_PROBE_INTERVAL,
    PROBE_INTERVAL,
    SAMPLE_INTERVAL,
    SAMPLE_SECONDS,
    SAVE_INTERVAL,
    OutageDetector,
    PlanChange,
    is_outage,
)

SITES = [Canary(f"site{n}.test", f"192.0.2.{n}", 80, True) for n in range(20)]
TICK = 0.125


def load(answered_at=0.0, resolved_at=0.0, canaries=()):
    return TaskLoad(0, 0, 0, 0.0, 0, answered_at, resolved_at, list(canaries))


class World:
    """Drives a detector as the daemon does, and records its effects."""

    def __init__(self, canaries=SITES[:2], max_outage_seconds=3600):
        self.detector, self.max_outage_seconds, self.now, self.sent = (
            OutageDetector(canaries),
            max_outage_seconds,
            100.0,
            0,
        )
        self.counted, self.requeued, self.messages, self.probes = [], [], [], []

    def fail(self, suspected_cause="network"):
        self.sent += 1
        self.take(
            self.detector.on_failure(
                "engine", Record(PendingKey(1, 7, self.sent), "{}", suspected_cause=suspected_cause), self.now
            )
        )

    def wait(self, seconds, probes_find):
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            self.take(self.detector.tick(self.now))
            if question := self.detector.due_probe(self.now):
                self.probes.append(question)
                self.take(self.detector.on_probe_result(question, probes_find, self.now, self.max_outage_seconds))

    def take(self, effects):
        for effect in effects:
            if isinstance(effect, PlanChange):
                self.messages.append(effect.message)
            else:
                (self.requeued if isinstance(effect.outcome, Defer) else self.counted).append(
                    effect.outcome.pending_key.ticket
                )


def in_an_outage(**settings):
    world = World(**settings)
    world.fail()
    world.wait(TICK, "no")
    return world


def test_a_failure_counts_at_once_while_no_host_has_ever_answered():
    world = World(canaries=[])
    world.fail()
    assert (world.counted, world.detector.state) == ([1], "up")


def test_a_later_answer_shows_that_the_host_was_at_fault_without_a_probe():
    world = World()
    world.fail()
    assert not world.counted
    world.detector.observe(load(answered_at=world.now + 0.01), world.now)
    world.wait(TICK, "no")
    assert (world.counted, world.probes, world.detector.state) == ([1], [], "up")


def test_a_failure_counts_once_a_canary_is_reached():
    world = World()
    world.fail()
    world.wait(TICK, "yes")
    assert (world.counted, world.messages, world.detector.state) == ([1], [], "up")


def test_an_answer_that_took_no_look_up_does_not_show_that_names_work():
    world = World()
    world.fail("names")
    world.detector.observe(load(answered_at=world.now + 0.01), world.now)
    world.wait(TICK, "no_name")
    assert (world.probes[0].cause, world.requeued, world.detector.state) == ("names", [1], "down")


def test_failures_stay_held_while_no_engine_can_probe():
    world = World()
    world.fail()
    world.wait(5, None)
    assert (world.counted, world.requeued, world.detector.state) == ([], [], "suspect")


def test_failures_cost_nothing_in_an_outage_and_count_again_soon_after_it():
    world = in_an_outage()
    world.fail()
    world.wait(PROBE_INTERVAL, "yes")
    world.fail()
    world.wait(PROBE_INTERVAL, "yes")
    world.fail()
    world.wait(TICK, "yes")
    assert (world.requeued, world.counted) == ([1, 2, 3], [4])
    assert "seems down" in world.messages[0] and world.messages[1:] == ["the network is back"]


def test_canaries_are_probed_in_turn_and_less_and_less_often():
    world = in_an_outage()
    world.wait(300, "no")
    times = [probe.asked_at for probe in world.probes]
    assert [probe.canaries[0] for probe in world.probes[:4]] == SITES[:2] * 2
    assert times[1] - times[0] == PROBE_INTERVAL
    assert MAX_PROBE_INTERVAL <= times[-1] - times[-2] <= MAX_PROBE_INTERVAL + SAMPLE_SECONDS


def test_real_urls_end_an_outage_in_which_only_the_canaries_are_dead():
    world = in_an_outage()
    for _ in range(round((SAMPLE_INTERVAL + MAX_PROBE_INTERVAL) / TICK)):
        if world.detector.state == "down":
            world.wait(TICK, "no")
    assert world.detector.state == "sampling"
    world.detector.observe(load(answered_at=world.now), world.now)
    world.wait(SAMPLE_SECONDS + MAX_PROBE_INTERVAL, "no")
    assert (world.detector.state, world.messages[-1]) == ("up", "the network is back")


def test_failures_count_again_after_network_down_after():
    world = in_an_outage(max_outage_seconds=5)
    world.wait(10, "no")
    world.fail()
    assert world.counted == [2] and "network_down_after" in world.messages[-1]


@pytest.mark.parametrize("reached", ["yes", "no"])
def test_a_task_that_leaves_during_a_probe_loses_no_attempt(reached):
    world = World()
    world.fail()
    question = world.detector.due_probe(world.now)
    world.take(world.detector.leave())
    world.take(world.detector.on_probe_result(question, reached, world.now, world.max_outage_seconds))
    assert (world.requeued, world.counted, world.messages) == ([1], [], [])


def test_the_latest_few_canaries_are_stored_when_they_are_new_and_then_rarely():
    detector = OutageDetector([])
    assert detector.observe(load(canaries=SITES), 1) == SITES[-MAX_CANARIES:]
    assert detector.observe(load(canaries=SITES[:1]), 2) is None
    assert detector.observe(load(canaries=SITES[1:2]), 2 + SAVE_INTERVAL)[-2:] == SITES[:2]


WAITS = st.tuples(st.sampled_from([TICK, 1, 40]), st.sampled_from(["yes", "no", "no_route", "no_name", None]))


@given(st.lists(st.sampled_from(["network", "names", "answer"]) | WAITS, max_size=15), st.sampled_from([0, 5, 3600]))
def test_whatever_the_network_does_each_failure_is_released_exactly_once(steps, max_outage_seconds):
    world = World(max_outage_seconds=max_outage_seconds)
    for step in steps:
        if step == "answer":
            world.detector.observe(load(world.now, world.now, SITES[:3]), world.now)
        elif isinstance(step, str):
            world.fail(step)
        else:
            world.wait(*step)
    world.take(world.detector.leave())
    assert sorted(world.counted + world.requeued) == list(range(1, world.sent + 1))


def test_one_site_that_has_gone_is_not_a_dead_network():
    site = [Canary(name, "192.0.2.1", 80, True) for name in ("a.test", "www.a.test")]
    assert not is_outage("no", site)
    assert is_outage("no", [*site, Canary("b.test", "192.0.2.2", 80, True)])
    assert is_outage("no", [Canary(name, "192.0.2.9", 3128, False) for name in ("a.test", "b.test")])
    assert is_outage("no_route", site[:1]) and is_outage("no_name", site) and not is_outage("no_name", site[:1])
