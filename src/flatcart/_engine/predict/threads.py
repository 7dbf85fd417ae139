"""The `prange` loop over the rows, and when it is safe."""

import multiprocessing
import os
import sys
from functools import cache
from pathlib import Path

import numba
from numba import prange

from flatcart._engine.jit.decorators import parallel_kernel
from flatcart._engine.jit.intrinsics import smaller
from flatcart._engine.predict.layout import BLOCK, Walk, call_walk

_FLAGS_FIELD, _FORKED_WITHOUT_EXEC = 6, 0x40  # of a process's status, after its name


def _began_as_fork() -> bool:
    """Whether this process was forked before the import. Only Linux tells."""
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    return bool(int(fields[_FLAGS_FIELD]) & _FORKED_WITHOUT_EXEC)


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


@parallel_kernel
def walk_in_parallel(walk_rows: int, walk: Walk, start: int, stop: int, n_shares: int) -> None:
    """`walk_rows` is the address of a walk. Each thread gets a share of whole blocks."""
    share_rows = BLOCK * ((stop - start - 1) // (BLOCK * n_shares) + 1)
    for share in prange(n_shares):
        first = start + share_rows * share
        call_walk(walk_rows, walk, first, smaller(first + share_rows, stop))
