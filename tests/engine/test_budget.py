"""The memory budget for response bodies, and the time budget of a fetch."""

import gevent

from scraperd.engine.budget import MemoryBudget, TimeBudget


def test_bodies_that_together_exceed_the_memory_budget_all_finish_with_at_most_one_over_it():
    memory, held, peaks = MemoryBudget(100), {}, []

    def read(name):
        for size in (10, 40, 90):
            memory.take(name, size)
            held[name] = size
            peaks.append(sum(held.values()))
            gevent.sleep(0)
        del held[name]
        memory.release(name)

    gevent.joinall([gevent.spawn(read, n) for n in range(50)], timeout=30, raise_error=True)
    assert len(peaks) == 150 and 100 < max(peaks) <= 190


def test_a_fetch_that_is_killed_while_it_waits_for_memory_blocks_no_other():
    memory = MemoryBudget(100)
    memory.take("first", 60)
    large, small = gevent.spawn(memory.take, "large", 90), gevent.spawn(memory.take, "small", 30)
    gevent.sleep(0.001)
    assert not small.dead
    large.kill()
    memory.release("large")
    small.get(timeout=30)


def test_a_paused_memory_budget_gives_nothing_even_to_the_oldest_holder():
    memory = MemoryBudget(100)
    memory.take("old", 10)
    memory.set_paused(True)
    waiting = [gevent.spawn(memory.take, holder, 20) for holder in ("old", "new")]
    gevent.idle()
    assert not any(each.ready() for each in waiting)
    memory.set_paused(False)
    assert len(gevent.joinall(waiting, timeout=30)) == 2


def test_a_time_budget_is_never_charged_early_nor_for_a_stall():
    budget = TimeBudget(1.0, now=100.0)
    assert not budget.charge(160.0)
    assert [budget.charge(160.0 + tick / 4) for tick in range(1, 4)] == [False, False, True]
