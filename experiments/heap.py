"""Two habits of memory management that cost a run much time."""

import atexit
import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    """glibc gives it back to the system after every backward pass, and faulting it in again takes a tenth of the time.

    Blocks above 32 MB, such as whole large frames, still go back at once.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 2000 << 20)


@contextmanager
def importing() -> Iterator[None]:
    """The libraries make a million objects that never die. Spare the collector from searching them again and again."""
    first = "torch" not in sys.modules and gc.isenabled()
    if first:
        gc.disable()
        atexit.register(_end_messages)  # before the libraries register theirs, and so run after them
    try:
        yield
    finally:
        if first:
            gc.freeze()
            gc.enable()


def _end_messages() -> None:
    """Triton would list the spared objects as leaks, in 27 lines below the result. Freeing them takes seconds."""
    sys.stderr.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
