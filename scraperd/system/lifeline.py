"""Ties a child process's life to its parent's."""

import ctypes
import os
import signal

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def die_with(parent: int, by: signal.Signals = signal.SIGKILL) -> None:
    """To be called in the child. The kernel then sends the signal when the parent ends, however it ends."""
    _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(by), 0, 0, 0)
    if os.getppid() != parent:  # it ended before we asked
        os._exit(1)
