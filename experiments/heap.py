"""Keep freed tensors' memory for the next pass."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    """glibc gives it back to the system after every backward pass, and faulting it in again takes a tenth of the time.

    Blocks above 32 MB, such as whole large frames, still go back at once.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 2000 << 20)
