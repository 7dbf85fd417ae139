"""An octet is eight floats that `+`, `-` and `*` work on together.

A comparison of two octets gives an integer, with a bit for each lane.
"""

import operator
from typing import Annotated, Any

import numpy as np
from numba import types
from numba.extending import lower_builtin, models, register_model

from flatcart._engine.jit.internals import INT32, INT64, Emitter, declare_operation, ir, lowering
from flatcart._engine.jit.intrinsics import float64, int64, intrinsic
from flatcart._engine.jit.vectors import OCTET, lane_mask
from flatcart._engine.jit.views import View, make_view

_DOUBLES, _BITS = ir.VectorType(ir.DoubleType(), OCTET), ir.IntType(OCTET)


class _OctetType(types.Type):
    pass


_OCTET = _OctetType("octet")
_OCTETS = View(_OCTET)
Octets = Annotated[np.ndarray, _OCTETS]


@register_model(_OctetType)
class _OctetModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _OctetType) -> None:
        super().__init__(manager, kind, _DOUBLES)


def _declare(operation: Any, result: Any, emit: Any) -> None:
    declare_operation(operation, _OctetType, lambda *_: result(_OCTET, _OCTET))
    lower_builtin(operation, _OctetType, _OctetType)(lowering(emit))


def _declare_comparison(operation: Any, sign: str) -> None:
    def emit(code: Emitter, *values: Any) -> Any:
        builder = code.builder
        return builder.zext(builder.bitcast(builder.fcmp_ordered(sign, *values), _BITS), INT64)

    _declare(operation, int64, emit)


_declare(operator.add, _OCTET, lambda code, *values: code.builder.fadd(*values))
_declare(operator.sub, _OCTET, lambda code, *values: code.builder.fsub(*values))
_declare(operator.mul, _OCTET, lambda code, *values: code.builder.fmul(*values))
_declare_comparison(operator.le, "<=")
_declare_comparison(operator.gt, ">")
_declare_comparison(operator.eq, "==")


@intrinsic
def as_octets(typing: Any, floats: Any) -> Any:
    """A view of floats as one of octets. It must start on a cache line."""

    def emit(code: Emitter, view: Any) -> Any:
        data, length = code.members(view)
        return make_view(code, _OCTETS, data, [code.builder.udiv(length, INT64(OCTET))])

    return _OCTETS(View(float64)), lowering(emit)


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """One float in every lane."""

    def emit(code: Emitter, number: Any) -> Any:
        first = code.builder.insert_element(_DOUBLES(ir.Undefined), number, INT32(0))
        return code.builder.shuffle_vector(first, first, ir.VectorType(INT32, OCTET)(None))

    return _OCTET(float64), lowering(emit)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where the processor has it."""

    def emit(code: Emitter, *values: Any) -> Any:
        return code.call("llvm.fmuladd.v8f64", _DOUBLES, *values)

    return _OCTET(_OCTET, _OCTET, _OCTET), lowering(emit)


@intrinsic
def where(typing: Any, bits: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes whose bit is set among the lowest eight, and `b` in the others."""

    def emit(code: Emitter, pattern: Any, *values: Any) -> Any:
        return code.builder.select(lane_mask(code.builder, pattern, OCTET), *values)

    return _OCTET(int64, _OCTET, _OCTET), lowering(emit)
