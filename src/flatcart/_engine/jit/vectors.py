"""Vector operations on views of floats. LLVM maps them to whatever the processor has."""

from typing import Annotated, Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from flatcart._engine.jit.intrinsics import INT32, intrinsic
from flatcart._engine.jit.views import WORD, check_index, take_apart


def _vector(size: int) -> Any:
    return ir.VectorType(ir.DoubleType(), size)


def _pointer(context: Any, builder: Any, view: Any, args: Any, size: int) -> Any:
    """To the `size` floats of the view `args[0]` from index `args[1]` on."""
    data, (extent,) = take_apart(context, builder, view, args[0])
    check_index(context, builder, args[1], extent)
    check_index(context, builder, builder.add(args[1], WORD(size - 1)), extent)
    return builder.bitcast(builder.gep(data, [args[1]]), _vector(size).as_pointer())


class _Quad(types.Type):
    """Four floats in one register."""


_QUAD = _Quad("flatcart.quad")
Quad = Annotated[Any, _QUAD]


@register_model(_Quad)
class _QuadModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Quad) -> None:
        super().__init__(manager, kind, _vector(4))


@intrinsic
def quad(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        vector = _vector(4)(ir.Undefined)
        for lane, value in enumerate(args):
            vector = builder.insert_element(vector, value, INT32(lane))
        return vector

    return _QUAD(*[types.float64] * 4), lower


@intrinsic
def load_quad(typing: Any, view: Any, index: Any) -> Any:
    """`view[index:index + 4]`"""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, view, args, 4), align=8)

    return _QUAD(view, types.int64), lower


def _combine(operation: str, view: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        loaded = builder.load(_pointer(context, builder, view, args, 4), align=8)
        return getattr(builder, operation)(loaded, args[2])

    return _QUAD(view, types.int64, _QUAD), lower


@intrinsic
def plus_quad(typing: Any, view: Any, index: Any, value: Any) -> Any:
    """`view[index:index + 4] + value`"""
    return _combine("fadd", view)


@intrinsic
def minus_quad(typing: Any, view: Any, index: Any, value: Any) -> Any:
    """`view[index:index + 4] - value`"""
    return _combine("fsub", view)


@intrinsic
def store_quad(typing: Any, view: Any, index: Any, value: Any) -> Any:
    """`view[index:index + 4] = value`"""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, view, args, 4), align=8)

    return types.none(view, types.int64, _QUAD), lower


def _sixteen_of(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, 16)(ir.Undefined), value, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, 16)(None))


@intrinsic
def count_less(typing: Any, view: Any, index: Any, value: Any) -> Any:
    """`(view[index:index + 16] < value).sum()`"""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        sixteen = builder.load(_pointer(context, builder, view, args, 16), align=8)
        less = builder.fcmp_ordered("<", sixteen, _sixteen_of(builder, args[2]))
        return builder.ctpop(builder.zext(builder.bitcast(less, ir.IntType(16)), WORD))

    return types.int64(view, types.int64, types.float64), lower


@intrinsic
def add_beyond(typing: Any, view: Any, index: Any, lane: Any, value: Any) -> Any:
    """`view[index + lane + 1:index + 16] += value`"""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> None:
        pointer = _pointer(context, builder, view, args, 16)
        lanes = ir.VectorType(WORD, 16)(list(range(16)))
        beyond = builder.icmp_signed(">", lanes, _sixteen_of(builder, args[2]))
        sixteen = builder.load(pointer, align=8)
        added = builder.fadd(sixteen, _sixteen_of(builder, args[3]))
        builder.store(builder.select(beyond, added, sixteen), pointer, align=8)

    return types.none(view, types.int64, types.int64, types.float64), lower
