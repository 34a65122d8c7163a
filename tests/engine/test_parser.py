import time

import gevent
import pytest
from gevent.event import Event

from scraperd.engine.budget import Budget
from scraperd.engine.parser import TURN_SECONDS, Parser, Parsing
from scraperd.model.errors import FetchError
from scraperd.protocol.engine_messages import PendingKey
from scraperd.protocol.parse_marker import ParseMarker


def test_a_line_of_slow_pages_leaves_the_heartbeat_its_turns():
    wanted, turns = Event(), []
    parser = Parser(note := ParseMarker(), wanted.set)

    def page():
        time.sleep(TURN_SECONDS * 1.1)  # it blocks the hub, as parsing does
        turns.append("page")
        parser.tick()

    def beat():
        while wanted.wait():
            wanted.clear()
            gevent.sleep(0.001)
            turns.append("beat")

    fetchers = [gevent.spawn(Parsing(parser, PendingKey(1, 1, n), Budget(10, 0)), page) for n in range(4)]
    heart = gevent.spawn(beat)
    gevent.joinall(fetchers, raise_error=True)
    heart.kill()
    note.close()
    assert turns.count("page") == 4 and "page page" not in " ".join(turns)


def test_a_page_has_one_limit_of_cpu_time_for_all_of_its_steps():
    parser = Parser(note := ParseMarker(), lambda: None)
    slow, other = (Parsing(parser, PendingKey(1, 1, n), Budget(10, 0)) for n in range(2))
    slow.cpu_left = 0.3

    def step():
        until = time.process_time() + 0.1
        while time.process_time() < until:
            sum(range(10_000))

    with parser.timing():
        with pytest.raises(FetchError, match="took more than"):
            for _ in range(50):
                slow(step)
        other(step)
    assert note.take() is None
    note.close()
