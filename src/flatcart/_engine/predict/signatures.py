"""Kernels of one fixed signature, which are called without Numba's dispatch on types."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from flatcart._engine.jit.cache import cached_njit


def reads(dtype: Any, ndim: int = 1) -> types.Array:
    """A contiguous array that the kernel only reads."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C", readonly=True)


def writes(dtype: Any, ndim: int = 1) -> types.Array:
    return reads(dtype, ndim).copy(readonly=False)


def matrix(dtype: Any) -> types.Array:
    """Rows with any strides and alignment."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), 2, "A", readonly=True, aligned=False)


def compiled(
    function: Callable[..., Any], arguments: tuple[Any, ...], variant: str = "", **options: Any
) -> Callable[..., Any]:
    """Compile `function` or load it from the cache. The result trusts its arguments' types."""
    return cached_njit(function, variant, **options).compile(arguments)
