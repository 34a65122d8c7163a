import gevent
import pytest

from scraperd.engine.budget import Budget
from scraperd.engine.hosts.health import FAILURES_UNTIL_DOWN, LONGEST_BACKOFF, Health, backoff
from scraperd.engine.hosts.permits import Permits
from scraperd.engine.schedule.threads import Threads


def test_a_permit_counts_once_however_often_it_is_released():
    permits = Permits()
    permits.set_limit(2)
    first, _ = permits.take(), permits.take()
    first.release()
    first.release()
    assert permits.out == 1


def test_a_lower_limit_takes_effect_as_permits_return_and_a_higher_one_at_once():
    permits = Permits()
    permits.set_limit(3)
    held = [permits.take() for _ in range(3)]
    permits.set_limit(1)
    waiting = [gevent.spawn(permits.take) for _ in range(2)]
    served = []
    for change in (*(permit.release for permit in held), lambda: permits.set_limit(2)):
        change()
        gevent.sleep(0.001)
        served.append(sum(greenlet.dead for greenlet in waiting))
    assert served == [0, 0, 1, 2]


def test_a_thread_that_was_handed_to_a_dying_greenlet_goes_to_the_next():
    threads = Threads(on_shortage=lambda: None)
    first, second = gevent.spawn(threads.take), gevent.spawn(threads.take)
    gevent.sleep(0.001)
    first.kill(block=False)
    threads.set_limit(1)
    second.get(timeout=5)
    assert (threads.running, threads.waiting) == (1, 0)


def test_a_budget_is_never_charged_early_nor_for_a_stall():
    budget = Budget(1.0, now=100.0)
    assert not budget.charge(160.0)
    assert [budget.charge(160.0 + tick / 4) for tick in range(1, 4)] == [False, False, True]


def test_backoff_doubles_with_jitter_up_to_its_cap():
    assert all(0.75 <= backoff(failures) / 2 ** (failures - 1) <= 1.25 for failures in range(1, 6))
    assert len({backoff(1) for _ in range(20)}) > 1 and backoff(10_000) == LONGEST_BACKOFF


def test_a_host_is_slowed_from_its_second_push_and_recovers_by_degrees():
    health, delays = Health(), []
    for _ in range(3):
        assert health.pushed_back(retry_after=7) == 7
        delays.append(health.delay)
    assert delays == [0, 0.5, 1]
    recovery = [health.answered() or health.delay for _ in range(10)]
    assert recovery == sorted(set(recovery), reverse=True) and recovery[0] == pytest.approx(0.87, abs=0.01)
    assert recovery[-1] == 0


def test_only_failures_in_a_row_make_a_host_down():
    health = Health()
    for _ in range(2):
        assert not any(health.failed(patience=600) for _ in range(FAILURES_UNTIL_DOWN - 1))
        health.answered()
    assert [health.failed(patience=600) > 0 for _ in range(FAILURES_UNTIL_DOWN)][-2:] == [False, True]
