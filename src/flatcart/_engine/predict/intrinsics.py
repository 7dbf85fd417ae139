"""Machine operations that Numba does not offer."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from flatcart._engine.predict.signatures import intrinsic


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, cgutils.voidptr_t), [offset])


@intrinsic
def prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    """Start loading the memory `offset` bytes into `array`. Any offset is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        int32 = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = _address(context, builder, array, *arguments)
        for_reading, keep_close, data_cache = int32(0), int32(3), int32(1)
        builder.call(function, [address, for_reading, keep_close, data_cache])

    return types.void(array, types.intp), generate


@intrinsic
def copy_bytes(
    typing_context: Any, source: Any, start: Any, target: Any, position: Any, count: Any
) -> Any:
    """`target[position:][:count] = source[start:][:count]`; one move where `count` is constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        reading = _address(context, builder, source, *arguments[0:2])
        writing = _address(context, builder, target, *arguments[2:4])
        cgutils.raw_memcpy(builder, writing, reading, arguments[4], 1)

    return types.void(source, types.intp, target, types.intp, types.intp), generate


@intrinsic
def as_float(typing_context: Any, word: Any) -> Any:
    """The float that has the bits of an integer of the same width."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return (types.float32 if word.bitwidth == 32 else types.float64)(word), generate


@intrinsic(prefer_literal=True)
def stack_array(typing_context: Any, length: Any) -> Any:
    """A uint64 array of constant length that lasts until the calling function returns."""
    array_type = types.Array(types.uint64, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = cgutils.alloca_once(builder, ir.IntType(64), size=length.literal_value)
        return array_over(context, builder, array_type, data, (length.literal_value,))

    return array_type(length), generate


def array_over(context: Any, builder: Any, kind: Any, data: Any, shape: tuple[int, ...]) -> Any:
    """A C-ordered array of constant shape over memory that it does not own."""
    array = context.make_array(kind)(context, builder)
    itemsize = kind.dtype.bitwidth // 8
    strides = [cgutils.intp_t(itemsize * math.prod(shape[k + 1 :])) for k in range(len(shape))]
    populate_array(array, data, list(map(cgutils.intp_t, shape)), strides, itemsize, meminfo=None)
    return array._getvalue()
