"""The one policy for compiling and caching."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock

CHECKS_BOUNDS = bool(numba.config.BOUNDSCHECK)  # type: ignore[attr-defined]


def _engine_digest() -> str:
    digest = hashlib.sha256(f"{numba.__version__} {CHECKS_BOUNDS}".encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


_DIGEST = _engine_digest()


def cached_njit(function: Callable[..., Any], variant: str = "", **options: Any) -> Any:
    """Wrap `function` in a lazy, cached `njit` that releases the GIL.

    Numba names cache files after the function and watches only that function's own source file.
    The name therefore carries a digest of the whole engine, and `variant`: give each signature
    and each set of options its own, since processes that share a cache index can corrupt it.
    """
    twin = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    twin.__qualname__ = f"{function.__name__}_{variant}_{_DIGEST}"
    with global_compiler_lock:  # see the fork hooks below
        dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
            twin
        )
        with contextlib.suppress(RuntimeError):  # no folder is writable
            dispatcher.enable_caching()
    return dispatcher


if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for this lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
