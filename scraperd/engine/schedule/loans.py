"""Lends spare lanes to the tasks that have used up their share, so that slow hosts can't keep the others waiting.

A task's own lanes stay, and so keep their places in their hosts' lines. Its borrowed ones go round its other hosts.
"""

from collections.abc import Iterator
from heapq import nsmallest
from operator import attrgetter

from scraperd.engine.schedule.lane import Lane
from scraperd.engine.schedule.windows import LEAST_LANES, Window, Windows

SPARE_LANES = 1024  # when they are all out, a task still gets LEAST_LANES
LANES_PER_ROUND = 256  # that move on to other hosts, since each costs a read


def lend(windows: Windows, now: float, *, is_busy: bool) -> Iterator[Lane]:
    """One round. Yields the borrowed lanes whose turn is over, each of which must be closed at once."""
    cramped = [window for window in windows.values() if window.seeks_hosts and not windows.room(window)]
    for window in windows.values():
        window.loan = min(window.loan, len(window.borrowed) + 1)  # one is left free, for a lap to get through
    chosen = nsmallest(LANES_PER_ROUND // LEAST_LANES, cramped, key=attrgetter("lent_at"))
    for window in chosen:
        window.lent_at, window.loan = now, 0
        yield from _recall(window, is_busy=is_busy)
    spare = min(LANES_PER_ROUND, SPARE_LANES - sum(window.loan for window in windows.values()))
    for window in chosen:
        window.loan = max(LEAST_LANES, spare // len(chosen), len(window.borrowed))


def _recall(window: Window, *, is_busy: bool) -> Iterator[Lane]:
    is_own_wait = is_busy or window.work.threads.waiting  # a lane that has had no turn may not be its host's fault
    for lane in list(window.borrowed):
        if lane.host.claims.is_decisive(window.work.id):
            window.borrowed.remove(lane)  # it would only come back as a rival
        elif lane.has_run or not is_own_wait:
            yield lane
