"""Tells this machine's lack of descriptors, ports or buffers from a fault of the host."""

import errno
import os

from gevent.monkey import get_original

from scraperd.model.errors import NotTried

_ERRNOS = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRINUSE, errno.EADDRNOTAVAIL, errno.EAGAIN}
_PAUSE = 0.25
_close = get_original("os", "close")  # gevent's may leave the closing for later


class Shortage(NotTried):
    def __init__(self, error: OSError) -> None:
        super().__init__(f"the daemon is short of descriptors, ports or buffers ({error.strerror})", _PAUSE)


def is_shortage(error: OSError) -> bool:
    return error.errno in _ERRNOS


def need_descriptor() -> None:
    """Raises Shortage if none is free. For use around libraries that would blame the host, or carry on in silence."""
    try:
        _close(os.eventfd(0))
    except OSError as error:
        if is_shortage(error):
            raise Shortage(error) from None
