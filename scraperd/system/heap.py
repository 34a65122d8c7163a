"""Tells the C library's allocator to keep some freed memory for the next page."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_SPARE_BYTES = 8 * 2**20


def keep_spare_memory() -> None:
    """glibc would hand each page's tree back to the kernel, and then fault the same memory in again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # musl has none
        mallopt(_M_TRIM_THRESHOLD, _SPARE_BYTES)
        mallopt(_M_MMAP_THRESHOLD, _SPARE_BYTES // 2)
