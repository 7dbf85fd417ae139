"""Compiling kernels and helpers, and teaching Numba our calls, operations and attributes."""

import inspect
import pickle
from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core import cgutils, compiler, serialize
from numba.core.caching import NullCache
from numba.core.callconv import RETCODE_USEREXC
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import infer_getattr

from flatcart._engine.jit.internals.libraries import LinkOnlyLibrary
from flatcart._engine.jit.internals.pipeline import DialectCompiler


class _CacheAdapter(NullCache):
    def __init__(self, cache: Any) -> None:
        self._cache = cache

    def load_overload(self, signature: Any, context: Any) -> Any:
        if (payload := self._cache.load()) is None:
            return None
        # Numba would import its whole compiler here, which finished code does not need.
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # addresses that hold in this process only
            self._cache.save(serialize.dumps(compiled._reduce()))


class MachineCode:
    """A function compiled by `njit`, or loaded from a `cache` that can `load` and `save` bytes."""

    def __init__(
        self, function: Any, signature: Any, cache: Any, from_python: bool, threaded: bool
    ) -> None:
        self._dispatcher: Any = numba.njit(  # type: ignore[call-overload]
            nogil=True,
            parallel=threaded,
            error_model="numpy",  # a division does not test for zero
            no_cpython_wrapper=not from_python,
            no_cfunc_wrapper=True,
            pipeline_class=compiler.Compiler if threaded else DialectCompiler,
            _nrt=threaded,  # only Numba's own code for `prange` allocates
        )(function)
        self._dispatcher._cache = _CacheAdapter(cache)
        self.entry_point = self._dispatcher.compile(signature)
        (compiled,) = self._dispatcher.overloads.values()
        self.address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def compile_for_linking(function: Any, signature: Any, inline: bool) -> Any:
    """Compile a function that only compiled code calls, and return its Numba type."""
    typing, target = cpu_target.typing_context, cpu_target.target_context
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model, flags.forceinline = "numpy", inline
    library = LinkOnlyLibrary(target.codegen(), function.__name__)
    compiled = DialectCompiler(
        typing, target, library, signature.args, signature.return_type, flags, {}
    ).compile_extra(function)
    name = compiled.fndesc.mangled_name
    kind = target.call_conv.get_function_type(signature.return_type, signature.args)

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        library.link_into_caller(context)
        callee = cgutils.get_or_insert_function(builder.module, kind, name)
        return _call(context, builder, callee, signature, values)

    target.insert_func_defn([(lower, function, signature.args)])
    return _function_type(function, signature, inspect.signature(function))


def _call(context: Any, builder: Any, callee: Any, signature: Any, values: Any) -> Any:
    """As Numba calls a function, but in few instructions, since the dialect catches nothing."""
    with builder.goto_entry_block():
        result = builder.alloca(context.call_conv.get_return_type(signature.return_type).pointee)
    exception = context.call_conv._get_excinfo_argument(builder.function)
    arguments = context.get_arg_packer(signature.args).as_arguments(builder, values)
    status = builder.call(callee, [result, exception, *arguments])
    with cgutils.if_unlikely(builder, builder.icmp_signed(">=", status, RETCODE_USEREXC)):
        builder.ret(status)
    return context.get_returned_value(builder, signature.return_type, builder.load(result))


def declare_call_by_address(function: Any, signature: Any) -> Any:
    """The Numba type of a function that takes an address, and calls what has `signature` there."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = context.call_conv.get_function_type(signature.return_type, signature.args)
        callee = builder.inttoptr(values[0], kind.as_pointer())
        return _call(context, builder, callee, signature, values[1:])

    with_address = signature.return_type(types.int64, *signature.args)
    cpu_target.target_context.insert_func_defn([(lower, function, with_address.args)])
    address = inspect.Parameter("address", inspect.Parameter.POSITIONAL_ONLY)
    parameters = inspect.Signature([address, *inspect.signature(function).parameters.values()])
    return _function_type(function, with_address, parameters)


def _function_type(function: Any, signature: Any, parameters: inspect.Signature) -> Any:
    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, args: Any, keywords: Any) -> Any:
            given = parameters.bind(*args, **keywords).args
            for found, wanted in zip(given, signature.args, strict=True):
                truncates = isinstance(found, types.Float) and not isinstance(wanted, types.Float)
                if truncates or self.context.can_convert(found, wanted) is None:
                    return None
            return signature.replace(pysig=parameters)

    return types.Function(Template)


def declare_operation(operation: Any, kind: type, make_signature: Callable[..., Any]) -> None:
    """Type a built-in operation whose first operand is of this class of types."""

    class Template(AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            return make_signature(*args) if isinstance(args[0], kind) else None

    infer_global(operation)(Template)


def declare_attributes(kind: type, type_of: Callable[[Any, str], Any]) -> None:
    @infer_getattr
    class Template(AttributeTemplate):
        key = kind

        def generic_resolve(self, owner: Any, name: str) -> Any:  # type: ignore[override]
            return type_of(owner, name)
