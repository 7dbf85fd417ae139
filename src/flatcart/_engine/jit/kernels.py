"""Decorators that compile a function on first use, for the one signature its annotations give.

Compiled code allocates nothing and returns numbers only: its callers own all memory.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing.templates import make_concrete_template

from flatcart._engine.jit.cache import CHECKS_BOUNDS, cached_njit
from flatcart._engine.jit.structs import check_argument, numba_type

Function = TypeVar("Function", bound=Callable[..., Any])


class _Once:
    """A cached property computed under Numba's lock. Python 3.11's own lock deadlocks with it."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self.compute, self.name = compute, compute.__name__

    def __get__(self, instance: Any, _: Any = None) -> Any:
        with global_compiler_lock:
            if self.name not in vars(instance):  # another thread may have been quicker
                vars(instance)[self.name] = self.compute(instance)
        return vars(instance)[self.name]


class _LinkOnlyLibrary(JITCodeLibrary):
    """Code that is optimised and assembled only as part of the kernels that call it.

    Numba would do both again at every level of calls, which doubles the time to compile.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Helper:
    def __init__(self, function: Any, inline: bool = False) -> None:
        self.function, self.inline = function, inline

    @_Once
    def parameters(self) -> dict[str, Any]:
        return {name: numba_type(kind) for name, kind in self.function.__annotations__.items()}

    @_Once
    def _numba_type_(self) -> Any:
        """Numba asks for this when it compiles a caller, and holds its lock."""
        *arguments, result = self.parameters.values()
        name, target = self.function.__name__, cpu_target.target_context
        flags: Any = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model, flags.forceinline = "numpy", self.inline
        library = _LinkOnlyLibrary(target.codegen(), name)
        compiled = compiler.compile_extra(
            cpu_target.typing_context, target, self.function, arguments, result, flags, {}, library
        )
        target.insert_user_function(self, compiled.fndesc, [library])
        return types.Function(make_concrete_template(name, self, [compiled.signature]))


class _Kernel(_Helper):
    @_Once
    def compiled(self) -> Any:
        *arguments, result = self.parameters.values()
        self.dispatcher = cached_njit(self.function, _nrt=False)
        self.dispatcher.compile(result(*arguments))
        (compiled,) = self.dispatcher.overloads.values()
        return compiled

    @_Once
    def address(self) -> int:
        return self.compiled.library.get_pointer_to_function(self.compiled.fndesc.llvm_func_name)

    def __call__(self, *arguments: Any) -> Any:
        if CHECKS_BOUNDS:
            for (name, kind), value in zip(self.parameters.items(), arguments, strict=False):
                check_argument(name, kind, value)
        return self.compiled.entry_point(*arguments)


KERNELS: list[_Kernel] = []


def kernel(function: Function) -> Function:
    """A cached `njit` function for Python to call, or for a kernel to call by its `address_of`."""
    KERNELS.append(_Kernel(function))
    return cast(Function, KERNELS[-1])


def helper(function: Function) -> Function:
    """A function that only compiled code calls."""
    return cast(Function, _Helper(function))


def inlined(function: Function) -> Function:
    """A helper for inner loops."""
    return cast(Function, _Helper(function, inline=True))


def address_of(function: Any) -> int:
    """Where a kernel's machine code is, for `intrinsics.call`.

    Plugging a kernel in by address means that it is compiled only for fits that need it, and its
    caller only once for all of them.
    """
    return function.address


def compile_all() -> None:
    """Compile, or load from the cache, every kernel that has been imported."""
    for declared in KERNELS:
        address_of(declared)
