"""Allocation for kernels, which cannot allocate."""

import ctypes
import math

import numpy as np
from numpy.typing import DTypeLike

CACHE_LINE = 64  # bytes


def with_room(array: np.ndarray, size: int) -> np.ndarray:
    """`array`, or a longer copy if it has fewer than `size` rows."""
    if len(array) >= size:
        return array
    longer = np.empty((max(size, 2 * len(array)), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """An array that starts on a cache line, so that no vector of its items straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(n_bytes + CACHE_LINE, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))  # `memory.ctypes` is slow
    return np.ndarray(shape, dtype, memory, offset=-address % CACHE_LINE)


def join_records(parts: list[np.ndarray]) -> np.ndarray:
    """`np.concatenate`, which is slow on records unless it sees them as bytes."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)
