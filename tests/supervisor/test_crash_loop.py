"""When repeated crashes of an engine count as a crash loop."""

import pytest

from scraperd.supervisor.fleet.engines import CrashLoopDetector


@pytest.mark.parametrize(
    ("lifetimes", "seconds_since", "is_loop"),
    [
        ([1, 1], 0, False),
        ([1, 1, 1], 0, True),
        ([1, 1, 1], 11, True),
        ([1, 1, 1], 13, False),
        ([30, 30, 30], 40, True),
        ([1, 1, 600, 1, 1], 0, False),
        ([600, 600, 600], 0, False),
    ],
)
def test_three_early_crashes_in_a_row_are_a_loop_until_an_engine_stays_up(lifetimes, seconds_since, is_loop):
    detector, now = CrashLoopDetector(), 0
    for lifetime in lifetimes:
        detector.record_crash(now, now := now + lifetime, "exited with 1")
    assert bool(detector.problem(now + seconds_since)) == is_loop
