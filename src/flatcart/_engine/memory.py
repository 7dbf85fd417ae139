"""Allocation for kernels, which cannot allocate."""

import math

import numpy as np


def with_room(array: np.ndarray, size: int) -> np.ndarray:
    """`array`, or a longer copy if it has fewer than `size` rows."""
    if len(array) >= size:
        return array
    longer = np.empty((max(size, 2 * len(array)), *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def aligned_empty(shape: tuple[int, ...]) -> np.ndarray:
    """Floats that start on a cache line, so that no vector of them straddles two."""
    size = math.prod(shape)
    memory = np.empty(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(shape)
