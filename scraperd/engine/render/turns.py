"""When a page's request may go out: to its own host under permits, and to any other through the engine's turnstile."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from weakref import WeakValueDictionary

import gevent
from gevent.event import Event
from gevent.lock import Semaphore

from scraperd.engine.hosts.host import Host
from scraperd.engine.hosts.permits import Permit
from scraperd.engine.recent import Recent
from scraperd.model.config import Ceiling, ceiling_for
from scraperd.model.errors import FetchError
from scraperd.model.units import show_duration

MAX_RESTS = 1024
USUAL_REST = 10.0  # for a host that pushes back and names no time


class OwnHost:
    """The page's own permit, and any that it has found free. It never waits for one."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._borrowed: list[Permit] = []
        self._free = Semaphore(1)

    @property
    def has_line(self) -> bool:
        return self._free.linkcount() > 0

    def turn(self) -> Semaphore:
        if self._free.locked() and (permit := self._host.permits.take_if_free()):
            self._borrowed.append(permit)
            self._free.release()
        return self._free

    def give_back(self, delay: float) -> None:
        """The borrowed permits are held through the delay, as the page's own is."""
        borrowed, self._borrowed, self._free = self._borrowed, [], Semaphore(1)
        if borrowed:
            gevent.spawn_later(delay, self._release, borrowed)

    def _release(self, permits: list[Permit]) -> None:
        for permit in permits:
            permit.release()
        self._host.retire_if_idle()


class _Turnstile:
    """First come, first served. The strictest limit among the requests that are open holds for all."""

    def __init__(self) -> None:
        self._open: dict[Event, int] = {}
        self._line: deque[tuple[Event, int]] = deque()

    @contextmanager
    def turn(self, limit: int) -> Iterator[None]:
        self._line.append((called := Event(), limit))
        try:
            self._call_next()
            called.wait()
            yield
        finally:
            if self._open.pop(called, None) is None:
                self._line.remove((called, limit))
            self._call_next()

    def _call_next(self) -> None:
        while self._line and len(self._open) < min([self._line[0][1], *self._open.values()]):
            called, limit = self._line.popleft()
            self._open[called] = limit
            called.set()


class OtherHosts:
    """Shared by all of an engine's pages. Such a host may be another engine's, so its permits play no part."""

    def __init__(self) -> None:
        self.ceilings: dict[str, Ceiling] = {}
        self._turnstiles: WeakValueDictionary[str, _Turnstile] = WeakValueDictionary()
        self._rests: Recent[float] = Recent(MAX_RESTS)

    @contextmanager
    def turn(self, name: str, limit: int) -> Iterator[None]:
        turnstile = self._turnstiles.setdefault(name, _Turnstile())
        with turnstile.turn(min(limit, ceiling_for(self.ceilings, name).per_host)):
            if (left := (self._rests.get(name) or 0.0) - monotonic()) > 0:
                raise FetchError("http", f"{name} has asked to be left alone for {show_duration(left)}", passing=True)
            yield

    def rest(self, name: str, seconds: float | None) -> None:
        self._rests.put(name, monotonic() + (USUAL_REST if seconds is None else seconds))
