"""Slow pages are stopped at their limit of CPU time, and never hold up the engine's heartbeat."""

import time

import gevent
import pytest
from gevent.event import Event

from scraperd.engine.budget import TimeBudget
from scraperd.engine.parser import MAX_BUSY_SECONDS, ParseContext, Parser
from scraperd.model.errors import FetchError
from scraperd.protocol.engine_messages import PendingKey
from scraperd.protocol.parse_marker import ParseMarker


def test_a_series_of_slow_pages_does_not_hold_up_the_heartbeat():
    wanted, turns = Event(), []
    parser = Parser(marker := ParseMarker(), wanted.set)

    def page():
        time.sleep(MAX_BUSY_SECONDS * 1.1)  # it blocks the hub, as parsing does
        turns.append("page")
        parser.tick()

    def beat():
        while wanted.wait():
            wanted.clear()
            gevent.sleep(0.001)
            turns.append("beat")

    fetchers = [gevent.spawn(ParseContext(parser, PendingKey(1, 1, n), TimeBudget(10, 0)), page) for n in range(4)]
    heart = gevent.spawn(beat)
    gevent.joinall(fetchers, raise_error=True)
    heart.kill()
    marker.close()
    assert turns.count("page") == 4 and "page page" not in " ".join(turns)


def test_a_page_has_one_limit_of_cpu_time_for_all_of_its_steps():
    parser = Parser(marker := ParseMarker(), lambda: None)
    slow, other = (ParseContext(parser, PendingKey(1, 1, n), TimeBudget(10, 0)) for n in range(2))
    slow.cpu_left = 0.3

    def step():
        until = time.process_time() + 0.1
        while time.process_time() < until:
            sum(range(10_000))

    with parser.limiting_cpu():
        with pytest.raises(FetchError, match="took more than"):
            for _ in range(50):
                slow(step)
        other(step)
    assert marker.take() is None
    marker.close()
