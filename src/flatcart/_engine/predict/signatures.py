"""Kernels of one fixed signature, which are called without Numba's dispatch on types."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import extending, types
from numba.core.compiler_lock import global_compiler_lock

from flatcart._engine.jit.cache import cached_njit

# Their declared types describe them in Python, not inside a kernel.
intrinsic: Any = extending.intrinsic
uint64: Any = numba.uint64

# For the functions that kernels call. They allocate nothing, so they count no references.
HELPER_OPTIONS: Any = dict(_nrt=False, forceinline=True, error_model="numpy", no_cfunc_wrapper=True)
helper = extending.register_jitable(**HELPER_OPTIONS)


def reads(dtype: Any, ndim: int = 1) -> types.Array:
    """A contiguous array that the kernel only reads."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C", readonly=True)


def writes(dtype: Any, ndim: int = 1) -> types.Array:
    return reads(dtype, ndim).copy(readonly=False)


def matrix(dtype: Any, layout: Any = "A") -> types.Array:
    """Rows with any alignment, and by default any strides."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), 2, layout, readonly=True, aligned=False)


def compiled(
    function: Callable[..., Any], arguments: tuple[Any, ...], variant: str = "", **options: Any
) -> Callable[..., Any]:
    """Compile `function` or load it from the cache. The result trusts its arguments' types."""
    # Making the dispatcher takes other locks of Numba's, which a fork must not find held.
    with global_compiler_lock:
        return cached_njit(function, variant, **options).compile(arguments)
