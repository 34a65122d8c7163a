"""Gathers what the lanes, the laps and the rivals need from the store into one question at a time."""

from typing import NamedTuple

from gevent.event import Event

from scraperd.engine.outbox import Outbox
from scraperd.engine.schedule.lane import Lane
from scraperd.engine.schedule.lap import Lap
from scraperd.engine.schedule.rivals import Rivals
from scraperd.engine.schedule.windows import Window, Windows
from scraperd.protocol.engine_messages import SCAN_HOSTS, SCAN_ROWS, TaskUrlRequest, UrlRequest

MAX_JOBS = 12_000
MAX_BATCH = 256
JOB_BYTES = 1024  # a lane gets this much for each row that it may hold, and so fewer rows if they are longer
MAX_WANTED_LANES = 512  # each brings at least one row, however long


class Asked(NamedTuple):
    window: Window
    lanes: dict[int, Lane]
    lap: Lap | None  # if it asked for a scan,
    hosts: int  # of this many


class Asker:
    def __init__(self, windows: Windows, rivals: Rivals, outbox: Outbox) -> None:
        self._windows, self._rivals, self._outbox = windows, rivals, outbox
        self._wanting: dict[int, None] = {}  # the tasks that may have something to ask for, in turn
        self._wake = Event()
        self._asked: dict[int, Asked] | None = None

    @property
    def awaits_answer(self) -> bool:
        return self._asked is not None

    def want(self, task: int, *, at_once: bool = True) -> None:
        self._wanting[task] = None
        if at_once:
            self._wake.set()

    def mind_rivals(self) -> None:
        if self._rivals.has_questions:
            self._wake.set()

    def ask_forever(self) -> None:
        while self._wake.wait():
            self._wake.clear()
            self.ask()

    def ask(self) -> None:
        if self.awaits_answer:
            return
        most = max(SCAN_ROWS, min(MAX_BATCH, MAX_JOBS // max(self._windows.lane_count, 1)))
        needs, asked, left = [], {}, MAX_WANTED_LANES
        while self._wanting and left > 0:
            del self._wanting[task := next(iter(self._wanting))]
            if (window := self._windows.get(task)) is None:
                continue
            hungry = [window.hungry.pop() for _ in range(min(len(window.hungry), left))]
            lanes = {lane.host.key: lane for lane in hungry}
            hosts = min(self._windows.room(window), SCAN_HOSTS) if window.seeks_hosts else 0
            if lanes or hosts:
                asked[task] = Asked(window, lanes, window.lap if hosts else None, hosts)
                scan = window.lap.ranges[0] if hosts else None
                needs.append(TaskUrlRequest(task, [lane.ask(most) for lane in hungry], scan, hosts))
                left -= len(lanes) + hosts
        searches = self._rivals.ask()
        if needs or searches:
            self._asked = asked
            self._outbox.send(UrlRequest(needs, searches, most * JOB_BYTES))
        else:
            self._rivals.settle(is_answered=True)
            self.mind_rivals()

    def take_answered(self) -> dict[int, Asked]:
        """What each task had asked for, now that the answer is here. Each may want more."""
        asked, self._asked = self._asked or {}, None
        self._wanting |= dict.fromkeys(asked)
        self._wake.set()
        return asked
