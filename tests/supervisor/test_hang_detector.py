"""An engine that has hung is replaced promptly, and one that only lacks CPU time is not."""

from itertools import cycle

import pytest

from scraperd.protocol.engine_messages import HEARTBEAT_LIMIT
from scraperd.supervisor.fleet.engine_process import CpuSample, HangDetector
from scraperd.supervisor.fleet.engines import WATCH_SECONDS


def seconds_until_killed(pattern):
    """Each step of the pattern, which repeats, is a status and the share of a core that the engine has had."""
    silence, cpu = HangDetector(), 0.0
    for step, (status, share) in enumerate(cycle(pattern), 1):
        cpu += share * WATCH_SECONDS
        silence.add_silence(WATCH_SECONDS, CpuSample(status, cpu) if silence.is_suspect else None)
        if silence.seconds > HEARTBEAT_LIMIT:
            return step * WATCH_SECONDS
    return None


@pytest.mark.parametrize(
    "step", [("running", 1), ("sleeping", 0), ("sleeping", 0.05), ("disk-sleep", 0), ("stopped", 0)]
)
def test_an_engine_that_spins_is_blocked_or_is_stopped_is_killed_promptly(step):
    assert HEARTBEAT_LIMIT < seconds_until_killed([step]) <= HEARTBEAT_LIMIT + 0.5


@pytest.mark.parametrize(
    "tenth", [[("running", 0.1)], [("stopped", 0.1)], [("stopped", 0)] * 4 + [("running", 0.5)]], ids=str
)
def test_a_starved_engine_has_more_cpu_time_than_a_page_may_take(tenth):
    assert 3.5 < seconds_until_killed(tenth) / 10 < HEARTBEAT_LIMIT
