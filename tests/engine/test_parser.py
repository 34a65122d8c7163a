import time

import gevent

from scraperd.engine.budget import Budget
from scraperd.engine.parser import TURN_SECONDS, Parser, Parsing
from scraperd.protocol.link import Place
from scraperd.protocol.parse_note import ParseNote


def test_a_line_of_slow_pages_leaves_the_heartbeat_its_turns():
    parser, turns = Parser(note := ParseNote()), []

    def page():
        time.sleep(TURN_SECONDS * 1.1)  # it blocks the hub, as parsing does
        turns.append("page")

    def beat():
        while True:
            gevent.sleep(0.01)
            turns.append("beat")

    fetchers = [gevent.spawn(Parsing(parser, Place(1, 1, n), Budget(10, 0)), page) for n in range(4)]
    others = [gevent.spawn(parser.parse_forever), gevent.spawn(beat)]
    gevent.joinall(fetchers, raise_error=True)
    gevent.killall(others)
    note.close()
    assert turns.count("page") == 4 and "page page" not in " ".join(turns)
