"""A limit on requests in flight, such as the share of a task's threads that is granted to this engine."""

from collections import OrderedDict
from collections.abc import Callable

from gevent.event import Event


class Threads:
    """First come, first served, and cheap with thousands in line, which gevent's semaphores are not."""

    def __init__(self, on_shortage: Callable[[], None]) -> None:
        self.limit = self.running = 0
        self._line: OrderedDict[Event, None] = OrderedDict()
        self._on_shortage = on_shortage

    @property
    def waiting(self) -> int:
        return len(self._line)

    @property
    def are_all_busy(self) -> bool:
        return self.running >= max(self.limit, 1)

    def take(self, *, ahead: bool = False) -> None:
        if self.running < self.limit:
            self.running += 1
            return
        if not self._line:
            self._on_shortage()
        self._line[turn := Event()] = None
        if ahead:
            self._line.move_to_end(turn, last=False)
        try:
            turn.wait()
        except BaseException:
            if turn.is_set():
                self.release()
            else:
                del self._line[turn]
            raise

    def release(self) -> None:
        self.running -= 1
        if self._line:
            self.set_limit(self.limit)

    def set_limit(self, limit: int) -> None:
        self.limit = limit
        while self._line and self.running < limit:
            self.running += 1
            self._line.popitem(last=False)[0].set()
