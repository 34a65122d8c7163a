"""What an outage watch decides, on a clock of the test's own."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scraperd.protocol.engine_messages import Canary, Defer, PendingKey, Record, TaskLoad
from scraperd.supervisor.flow.outage import LONGEST_PROBE_GAP, PROBE_GAP, SAMPLE_GAP, SAMPLE_SECONDS, OutageWatch, Turn
from scraperd.supervisor.flow.witnesses import REMEMBER_GAP, WITNESSES

SITES = [Canary(f"site{n}.test", f"192.0.2.{n}", 80, True) for n in range(20)]
TICK = 0.125


def load(answered_at=0.0, resolved_at=0.0, witnesses=()):
    return TaskLoad(0, 0, 0, 0.0, 0, answered_at, resolved_at, list(witnesses))


class World:
    """Drives a watch as the daemon does, and notes what comes of it."""

    def __init__(self, witnesses=SITES[:2], patience=3600):
        self.watch, self.patience, self.now, self.sent = OutageWatch(witnesses), patience, 100.0, 0
        self.counted, self.excused, self.news, self.probes = [], [], [], []

    def fail(self, doubt="network"):
        self.sent += 1
        self.take(self.watch.judge("engine", Record(PendingKey(1, 7, self.sent), "{}", doubt=doubt), self.now))

    def wait(self, seconds, probes_find):
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            self.take(self.watch.tick(self.now))
            if question := self.watch.question(self.now):
                self.probes.append(question)
                self.take(self.watch.answer(question, probes_find, self.now, self.patience))

    def take(self, effects):
        for effect in effects:
            if isinstance(effect, Turn):
                self.news.append(effect.news)
            else:
                (self.excused if isinstance(effect.outcome, Defer) else self.counted).append(
                    effect.outcome.place.ticket
                )


def in_an_outage(**settings):
    world = World(**settings)
    world.fail()
    world.wait(TICK, "no")
    return world


def test_a_failure_counts_at_once_while_no_host_has_ever_answered():
    world = World(witnesses=[])
    world.fail()
    assert (world.counted, world.watch.state) == ([1], "up")


def test_a_later_answer_shows_that_the_host_was_at_fault_without_a_probe():
    world = World()
    world.fail()
    assert not world.counted
    world.watch.observe(load(answered_at=world.now + 0.01), world.now)
    world.wait(TICK, "no")
    assert (world.counted, world.probes, world.watch.state) == ([1], [], "up")


def test_a_failure_counts_once_a_witness_is_reached():
    world = World()
    world.fail()
    world.wait(TICK, "yes")
    assert (world.counted, world.news, world.watch.state) == ([1], [], "up")


def test_an_answer_that_took_no_look_up_does_not_show_that_names_work():
    world = World()
    world.fail("names")
    world.watch.observe(load(answered_at=world.now + 0.01), world.now)
    world.wait(TICK, "no_name")
    assert (world.probes[0].doubt, world.excused, world.watch.state) == ("names", [1], "down")


def test_failures_stay_held_while_no_engine_can_probe():
    world = World()
    world.fail()
    world.wait(5, None)
    assert (world.counted, world.excused, world.watch.state) == ([], [], "doubting")


def test_failures_cost_nothing_in_an_outage_and_count_again_soon_after_it():
    world = in_an_outage()
    world.fail()
    world.wait(PROBE_GAP, "yes")
    world.fail()
    world.wait(PROBE_GAP, "yes")
    world.fail()
    world.wait(TICK, "yes")
    assert (world.excused, world.counted) == ([1, 2, 3], [4])
    assert "seems down" in world.news[0] and world.news[1:] == ["the network is back"]


def test_witnesses_are_probed_in_turn_and_ever_more_seldom():
    world = in_an_outage()
    world.wait(300, "no")
    times = [probe.asked_at for probe in world.probes]
    assert [probe.witnesses[0] for probe in world.probes[:4]] == SITES[:2] * 2
    assert times[1] - times[0] == PROBE_GAP
    assert LONGEST_PROBE_GAP <= times[-1] - times[-2] <= LONGEST_PROBE_GAP + SAMPLE_SECONDS


def test_real_urls_end_an_outage_in_which_only_the_witnesses_are_dead():
    world = in_an_outage()
    for _ in range(round((SAMPLE_GAP + LONGEST_PROBE_GAP) / TICK)):
        if world.watch.state == "down":
            world.wait(TICK, "no")
    assert world.watch.state == "sampling"
    world.watch.observe(load(answered_at=world.now), world.now)
    world.wait(SAMPLE_SECONDS + LONGEST_PROBE_GAP, "no")
    assert (world.watch.state, world.news[-1]) == ("up", "the network is back")


def test_failures_count_again_after_network_down_after():
    world = in_an_outage(patience=5)
    world.wait(10, "no")
    world.fail()
    assert world.counted == [2] and "network_down_after" in world.news[-1]


@pytest.mark.parametrize("reached", ["yes", "no"])
def test_a_task_that_leaves_during_a_probe_loses_no_attempt(reached):
    world = World()
    world.fail()
    question = world.watch.question(world.now)
    world.take(world.watch.leave())
    world.take(world.watch.answer(question, reached, world.now, world.patience))
    assert (world.excused, world.counted, world.news) == ([1], [], [])


def test_the_latest_few_witnesses_are_stored_when_they_are_new_and_then_seldom():
    watch = OutageWatch([])
    assert watch.observe(load(witnesses=SITES), 1) == SITES[-WITNESSES:]
    assert watch.observe(load(witnesses=SITES[:1]), 2) is None
    assert watch.observe(load(witnesses=SITES[1:2]), 2 + REMEMBER_GAP)[-2:] == SITES[:2]


WAITS = st.tuples(st.sampled_from([TICK, 1, 40]), st.sampled_from(["yes", "no", "no_route", "no_name", None]))


@given(st.lists(st.sampled_from(["network", "names", "answer"]) | WAITS, max_size=15), st.sampled_from([0, 5, 3600]))
def test_whatever_the_network_does_each_failure_gets_exactly_one_verdict(steps, patience):
    world = World(patience=patience)
    for step in steps:
        if step == "answer":
            world.watch.observe(load(world.now, world.now, SITES[:3]), world.now)
        elif isinstance(step, str):
            world.fail(step)
        else:
            world.wait(*step)
    world.take(world.watch.leave())
    assert sorted(world.counted + world.excused) == list(range(1, world.sent + 1))
