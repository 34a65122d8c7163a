"""A host's permits and health, and a task's threads."""

import gevent
import pytest

from scraperd.engine.politeness.health import FAILURES_UNTIL_DOWN, MAX_BACKOFF, HostHealth, backoff
from scraperd.engine.politeness.limits import Permits
from scraperd.engine.scheduler.task import ConcurrencyLimiter


def test_a_permit_counts_once_however_often_it_is_released():
    permits = Permits()
    permits.set_limit(2)
    first, _ = permits.take(), permits.take()
    first.release()
    first.release()
    assert permits.held == 1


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
    threads = ConcurrencyLimiter(on_shortage=lambda: None)
    first, second = gevent.spawn(threads.take), gevent.spawn(threads.take)
    gevent.sleep(0.001)
    first.kill(block=False)
    threads.set_limit(1)
    second.get(timeout=5)
    assert (threads.running, threads.waiting) == (1, 0)


def test_backoff_doubles_with_jitter_up_to_its_cap():
    assert all(0.75 <= backoff(failures) / 2 ** (failures - 1) <= 1.25 for failures in range(1, 6))
    assert len({backoff(1) for _ in range(20)}) > 1 and backoff(10_000) == MAX_BACKOFF


def test_a_host_is_slowed_from_its_second_429_and_recovers_gradually():
    health, delays = HostHealth(), []
    for _ in range(3):
        assert health.record_throttling(retry_after=7) == 7
        delays.append(health.min_delay)
    assert delays == [0, 0.5, 1]
    recovery = [health.record_success() or health.min_delay for _ in range(10)]
    assert recovery == sorted(set(recovery), reverse=True) and recovery[0] == pytest.approx(0.87, abs=0.01)
    assert recovery[-1] == 0


def test_only_failures_in_a_row_make_a_host_down():
    health = HostHealth()
    for _ in range(2):
        assert not any(health.record_failure(give_up_after=600) for _ in range(FAILURES_UNTIL_DOWN - 1))
        health.record_success()
    assert [health.record_failure(give_up_after=600) > 0 for _ in range(FAILURES_UNTIL_DOWN)][-2:] == [False, True]
