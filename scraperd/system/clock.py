"""The clock that leases and the store's times are measured on."""

import time


def uptime() -> float:
    """A clock that nothing sets, and that goes on through a suspend."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
