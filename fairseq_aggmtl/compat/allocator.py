"""Keeps freed memory in the process.

glibc maps each large tensor and unmaps it when freed, so every step incurs page faults:
a third of the time for a small model. This is the effect of ``MALLOC_MMAP_MAX_=0`` and a large
``MALLOC_TRIM_THRESHOLD_``, with nothing for the user to set.
"""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_MAX_THRESHOLD = -1  # as a size_t, the largest threshold


def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, _MAX_THRESHOLD)
