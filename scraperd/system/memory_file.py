"""Creates files that exist only in memory."""

import ctypes
import os

_MFD_CLOEXEC = 1


def create_memory_file(name: str) -> int:
    """Returns the descriptor of a new, empty file that has no path. The name only labels it in /proc.

    Unlike a temporary file, it works while the disk is full or stalled. The C library is called directly because some
    builds of Python, such as conda's, have no `os.memfd_create`.
    """
    fd: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _MFD_CLOEXEC)
    if fd < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return fd
