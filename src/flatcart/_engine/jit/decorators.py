"""Decorators that compile a function on first use, for the one signature its annotations give.

Compiled code allocates nothing and returns numbers only: its callers own all memory.

A function that is declared inside another may use that one's variables as constants, be they
numbers, types or helpers. Such a *factory* builds the same code around different helpers.
"""

import ast
import gc
import hashlib
import inspect
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, cast

from flatcart._engine.jit import door, internals, notice  # noqa: F401, `door` teaches Numba types
from flatcart._engine.jit.cache import HAS_SOURCE, CacheFile
from flatcart._engine.jit.interrupts import ctrl_c_held
from flatcart._engine.jit.structs import numba_type

Function = TypeVar("Function", bound=Callable[..., Any])
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

NO_CALLBACK = 0  # in place of an address, where a fit has nothing to do


class _Once:
    """A cached property computed under Numba's lock. Python 3.11's own lock deadlocks with it."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self.compute, self.name = compute, compute.__name__

    def __get__(self, instance: Any, _: Any = None) -> Any:
        with internals.compiler_lock:
            if self.name not in vars(instance):  # another thread may have been quicker
                vars(instance)[self.name] = self.compute(instance)
        return vars(instance)[self.name]


def _signature_of(function: Any) -> Any:
    *arguments, result = map(numba_type, function.__annotations__.values())
    return result(*arguments)


class _Declared:
    def __init__(self, function: Any) -> None:
        self.function = function

    def __repr__(self) -> str:
        """Names the function in any process, with the constants that its factory gave it."""
        constants = [cell.cell_contents for cell in self.function.__closure__ or ()]
        return f"{self.function.__module__}.{self.function.__qualname__}{constants or ''}"

    @_Once
    def signature(self) -> Any:
        return _signature_of(self.function)

    def _with_unique_name(self) -> Any:
        """The linker tells functions apart by name, and those of one factory would share theirs."""
        function = self.function
        renamed = FunctionType(
            function.__code__, function.__globals__, closure=function.__closure__
        )
        digest = hashlib.sha256(repr(self).encode()).hexdigest()[:8]
        renamed.__qualname__ = f"{function.__name__}_{digest}"
        return renamed


def _refuse_unsupported_indexing(function: Any) -> None:
    """Views take no negative indices and no steps, and would misread both in silence."""
    if not HAS_SOURCE:
        return
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))):
        if not isinstance(node, ast.Subscript):
            continue
        for index in node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]:
            ends = [index.lower, index.upper] if isinstance(index, ast.Slice) else [index]
            if getattr(index, "step", None) or any(map(_is_negated, ends)):
                raise TypeError(
                    f"{function.__name__} uses {ast.unparse(node)}, but compiled code supports "
                    "neither negative indices nor steps."
                )


def _is_negated(expression: ast.expr | None) -> bool:
    return isinstance(expression, ast.UnaryOp) and isinstance(expression.op, ast.USub)


class _Helper(_Declared):
    def __init__(self, function: Any, inline: bool) -> None:
        super().__init__(function)
        self.inline = inline

    @_Once
    def _numba_type_(self) -> Any:
        """Numba asks for this when it compiles a caller."""
        _refuse_unsupported_indexing(self.function)
        return internals.compile_for_linking(self._with_unique_name(), self.signature, self.inline)


class _CheckedCache(CacheFile):
    """Checks a kernel's source only when it is about to be compiled, which keeps starts quick."""

    def __init__(self, declared: _Declared) -> None:
        super().__init__(declared.function.__name__, f"{declared!r} {declared.signature}")
        self._function = declared.function

    def load(self) -> bytes | None:
        if (payload := super().load()) is None:
            _refuse_unsupported_indexing(self._function)
            notice.announce_compiling()
        return payload


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes millions of objects, which the collector would search again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Kernel(_Declared):
    from_python = True

    def __init__(self, function: Any, threaded: bool = False) -> None:
        super().__init__(function)
        self.threaded = threaded
        _KERNELS.append(self)

    @_Once
    def code(self) -> internals.MachineCode:
        if internals.config.DISABLE_JIT:
            raise RuntimeError(
                "flatcart cannot run while NUMBA_DISABLE_JIT is set: its kernels use machine "
                "instructions that have no Python form. Unset it."
            )
        function, cache = self._with_unique_name(), _CheckedCache(self)
        # LLVM calls back into Python, where an exception is dropped and leaves no code.
        with ctrl_c_held(), _collector_paused():
            return internals.MachineCode(
                function, self.signature, cache, self.from_python, self.threaded
            )

    def __call__(self, *arguments: Any) -> Any:
        return self.code.entry_point(*arguments)


class _Callback(Kernel):
    from_python = False  # so it needs no door, and compiles much sooner

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError(f"{self.function.__name__} is a callback: Python cannot call it.")


class Interface(_Declared, Generic[Parameters, Result]):
    """Compiled code calls it with an address, and then the arguments of the function there."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        vars(self)["signature"] = _signature_of(function)  # so that `address_of` takes no lock

    def __call__(self, address: int, *_: Parameters.args, **__: Parameters.kwargs) -> Result:
        raise TypeError(f"{self.function.__name__} is an interface: Python cannot call it.")

    @_Once
    def _numba_type_(self) -> Any:
        return internals.declare_call_by_address(self.function, self.signature)

    def address_of(self, implementation: Any) -> int:
        """Where the machine code of a callback or kernel is. It is compiled now, if need be."""
        if implementation is None:
            return NO_CALLBACK
        if implementation.signature != self.signature:
            raise TypeError(f"{implementation!r} does not have the signature of {self!r}.")
        return implementation.code.address


_KERNELS: list[Kernel] = []


def kernel(function: Function) -> Function:
    """A cached `njit` function that Python calls. It releases the GIL."""
    return cast(Function, Kernel(function))


def parallel_kernel(function: Function) -> Function:
    """A kernel with a `prange` loop."""
    return cast(Function, Kernel(function, threaded=True))


def callback(function: Function) -> Function:
    """A cached function that compiled code calls through an `interface`.

    It is compiled only for the fits that need it, and its caller only once for all of them.
    """
    return cast(Function, _Callback(function))


def interface(function: Callable[Parameters, Result]) -> Interface[Parameters, Result]:
    """The signature and the contract of some callbacks. Its body is never run."""
    return Interface(function)


def helper(function: Function) -> Function:
    """A function that compiled code calls by name, and that is compiled into each caller."""
    return cast(Function, _Helper(function, inline=False))


def inlined(function: Function) -> Function:
    """A helper for inner loops."""
    return cast(Function, _Helper(function, inline=True))


def compile_declared() -> None:
    """Compile, or load from the cache, every kernel and callback that has been declared."""
    notice.silence()  # whoever asks for this expects the wait
    for declared in _KERNELS:
        _ = declared.code
