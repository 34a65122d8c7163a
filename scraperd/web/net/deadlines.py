"""A time limit on a block of network calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import gevent


@contextmanager
def deadline(seconds: float | None, error: Callable[[], Exception | None]) -> Iterator[None]:
    """Interrupts the block after that long with what `error` returns, unless that is None."""
    if seconds is None:
        yield
        return
    waiting = gevent.getcurrent()
    # At a low priority, so that after a stall of the hub, what has arrived meanwhile is seen first.
    timer = gevent.get_hub().loop.timer(seconds, priority=-1)
    timer.start(lambda: (raised := error()) and waiting.throw(raised), update=True)
    try:
        yield
    finally:
        timer.close()
