"""The one policy for compiling and caching.

Numba's own cache watches only a kernel's own source file, ignores a folder that it cannot write
to, and keeps an index that racing processes can corrupt. Here each kernel has a single file, named
by a digest of everything that its machine code depends on.
"""

import contextlib
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

_CONFIG: Any = numba.config
CHECKS_BOUNDS = bool(_CONFIG.BOUNDSCHECK)

_ENGINE = Path(__file__).parents[1]
_SOURCES = sorted(_ENGINE.rglob("*.py"))
_ENGINE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()
_VERSIONS = sys.implementation.cache_tag, numba.__version__, np.__version__


def _folders() -> list[Path]:
    """All are read, and the first that allows it is written."""
    if not _SOURCES:  # in an archive or a frozen program, an upgrade would go unnoticed
        return []
    if _CONFIG.CACHE_DIR:
        return [Path(_CONFIG.CACHE_DIR, "flatcart")]
    personal = Path(user_cache_dir("numba", appauthor=False), "flatcart")
    return [_ENGINE / "__pycache__"] + [personal] * personal.is_absolute()  # a user may lack a home


class _Cache(NullCache):
    """What a dispatcher loads from and saves to. A file that fails only costs a compilation."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        self._name = function.__qualname__
        self._identity = function.__module__, function.__code__.co_firstlineno, closure, options

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        processor = codegen.magic_tuple()
        key = _ENGINE_DIGEST, _VERSIONS, CHECKS_BOUNDS, processor, self._identity, signature
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return [folder / f"{self._name}.{digest}.nbc" for folder in _folders()]

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._paths(signature, context.codegen()):
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                payload = pickle.loads(path.read_bytes())
                # Numba would import its whole compiler here, which finished code does not need.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *payload)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        payload = serialize.dumps(compiled._reduce())
        for path in self._paths(signature, compiled.codegen):
            with contextlib.suppress(OSError):
                return _write_whole(path, payload)


def _write_whole(path: Path, payload: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.urandom(8).hex()}.tmp")
    try:
        draft.write_bytes(payload)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def cached_njit(function: Callable[..., Any], variant: str = "", **options: Any) -> Any:
    """Wrap `function` in a lazy, cached `njit` that releases the GIL.

    Give each set of options its own `variant`, which names the machine code and its cache file.
    """
    if _CONFIG.DISABLE_JIT:
        raise RuntimeError(
            "flatcart cannot run while NUMBA_DISABLE_JIT is set: its kernels use machine "
            "instructions that have no Python form. Unset it."
        )
    twin = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    twin.__qualname__ = f"{function.__name__}_{variant}"
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    with global_compiler_lock:  # see the fork hooks below
        dispatcher: Any = numba.njit(**options)(twin)
    dispatcher._cache = _Cache(twin, options)
    return dispatcher


if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for this lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
