"""Linux facilities that the daemon's processes need: a steady clock, dying with the parent, limits and tuning."""

import ctypes
import gc
import os
import resource
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def uptime() -> float:
    """Returns the seconds since boot. Leases use this clock, since nobody can set it and it counts a suspend."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def die_with(parent: int, by: signal.Signals = signal.SIGKILL) -> None:
    """Has the kernel send this process a signal when its parent ends, for whatever reason. Call it in the child."""
    _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(by), 0, 0, 0)
    if os.getppid() != parent:  # the parent ended before prctl took effect
        os._exit(1)


_MAX_DESCRIPTORS = 2**20


def raise_descriptor_limit() -> None:
    """Raises the limit on open files as far as is allowed. Child processes inherit it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MAX_DESCRIPTORS)), hard))


@contextmanager
def loading_code() -> Iterator[None]:
    """Pauses the garbage collector during a block of imports, and then excludes the loaded objects from it.

    Modules are never freed, so scanning them would only waste time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_SPARE_BYTES = 8 * 2**20


def keep_spare_memory() -> None:
    """Tells glibc to keep a few megabytes of freed memory for the next page.

    It would otherwise return each page's parse tree to the kernel, and then fault the same memory in again.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # musl has none
        mallopt(_M_TRIM_THRESHOLD, _SPARE_BYTES)
        mallopt(_M_MMAP_THRESHOLD, _SPARE_BYTES // 2)
