"""When `prange` is safe, and plain threads for when it is not."""

import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numba

_FORKED_WITHOUT_EXEC = 0x40


def _began_as_fork() -> bool:
    """Whether this process was forked before the import. Only Linux tells."""
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    return bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)


_UNFORKED_PID = None if _began_as_fork() else os.getpid()


@cache
def start_layer() -> str:
    """Start Numba's threading layer and name it, leaving the start method open for the user."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    numba.get_num_threads()
    if chosen is None:
        multiprocessing.set_start_method(None, force=True)
    return numba.threading_layer()


def prange_is_safe() -> bool:
    """OpenMP kills or hangs a forked child, and workqueue aborts when two threads meet in it."""
    if os.getpid() != _UNFORKED_PID:
        return False
    return start_layer() != "workqueue" or len(sys._current_frames()) == 1


def run_shares(task: Callable[[int, int], None], n_rows: int, n_shares: int) -> None:
    """Call `task(start, stop)` on even shares of the rows, each in a thread of its own."""
    if n_shares == 1:
        return task(0, n_rows)
    edges = [share * n_rows // n_shares for share in range(n_shares + 1)]
    with ThreadPoolExecutor(n_shares - 1) as pool:
        others = pool.map(task, edges[1:-1], edges[2:])
        task(0, edges[1])
        list(others)
