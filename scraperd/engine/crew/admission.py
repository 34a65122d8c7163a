"""Keeps an engine from beginning requests faster than it can read their answers, which would pile up in memory."""

from contextlib import suppress

import gevent
from gevent.event import Event

from scraperd.engine.schedule.threads import Threads

USUAL_RUNNING = 256
STEP = 16  # more may begin each time that the engine runs out of things to do
PATIENCE = 0.1  # or after this long, so that no work can shut all others out


class Admission:
    """Requests that wait for slow hosts leave the engine idle, so any number of them can be in flight."""

    def __init__(self) -> None:
        self._has_line = Event()
        self.places = Threads(self._has_line.set)
        self.places.set_limit(USUAL_RUNNING)

    def admit_forever(self) -> None:
        while self._has_line.wait():
            with suppress(TimeoutError), gevent.Timeout(PATIENCE, TimeoutError):
                gevent.idle()
            self.places.set_limit(self.places.running + STEP)
            self.places.set_limit(USUAL_RUNNING)
            if not self.places.waiting:
                self._has_line.clear()
