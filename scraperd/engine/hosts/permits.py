"""A host's permits: a BoundedSemaphore whose limit can change while permits are out."""

from gevent.lock import BoundedSemaphore

from scraperd.model.limits import MAX_PER_HOST


class Permits:
    """The semaphore is as large as any limit can be, and the host itself holds the surplus."""

    __slots__ = ("_semaphore", "limit", "out")

    def __init__(self) -> None:
        self._semaphore = BoundedSemaphore(MAX_PER_HOST)
        self._semaphore.counter = 0
        self.limit = self.out = 0

    def take(self) -> "Permit":
        """Waits, in turn, for a free one."""
        self._semaphore.acquire()
        self.out += 1
        return Permit(self)

    def take_if_free(self) -> "Permit | None":
        return self.take() if self._semaphore.counter else None

    def set_limit(self, limit: int) -> None:
        """A lower limit takes effect as permits return."""
        self.limit = limit
        free = max(0, limit - self.out)
        self._semaphore.counter = min(self._semaphore.counter, free)
        for _ in range(free - self._semaphore.counter):
            self._semaphore.release()


class Permit:
    """A semaphore cannot tell whose release it is, so this can be released only once."""

    __slots__ = ("_permits",)

    def __init__(self, permits: Permits) -> None:
        self._permits: Permits | None = permits

    def release(self) -> None:
        permits, self._permits = self._permits, None
        if permits:
            permits.out -= 1
            permits.set_limit(permits.limit)
