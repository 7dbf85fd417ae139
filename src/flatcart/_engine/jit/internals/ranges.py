"""`range` in a quarter of the instructions that Numba writes for it, and LLVM then removes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin, models, register_model

from flatcart._engine.jit.internals.emitting import INT64, Emitter


class _Range(types.SimpleIterableType):
    """The start, the stop and the step."""


class _Counter(types.SimpleIteratorType):
    """A pointer to the next number, and the range."""


_COUNTER = _Counter("counter", types.int64)
_RANGE = _Range("plain range", _COUNTER)
_THREE_WORDS = ir.ArrayType(INT64, 3)


@register_model(_Range)
class _RangeModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Range) -> None:
        super().__init__(manager, kind, _THREE_WORDS)


@register_model(_Counter)
class _CounterModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Counter) -> None:
        super().__init__(manager, kind, ir.LiteralStructType([INT64.as_pointer(), _THREE_WORDS]))


class _Template(AbstractTemplate):
    key = "plain range"

    def generic(self, args: Any, keywords: Any) -> Any:
        are_whole = all(isinstance(kind, types.Integer | types.Boolean) for kind in args)
        is_valid = are_whole and 1 <= len(args) <= 3 and not keywords
        return _RANGE(*[types.int64] * len(args)) if is_valid else None


PLAIN_RANGE = types.Function(_Template)


@lower_builtin(_Template.key, types.VarArg(types.int64))
def _make_range(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    code = Emitter(context, builder)
    if len(values) == 3:
        is_zero = builder.icmp_signed("==", values[2], INT64(0))
        code.raise_if(is_zero, ValueError, "range() arg 3 must not be zero")
    result = _THREE_WORDS([0, 0, 1])
    for position, value in enumerate(values, start=int(len(values) == 1)):
        result = builder.insert_value(result, value, position)
    return result


@lower_builtin("getiter", _Range)
def _start_counting(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    with builder.goto_entry_block():
        following = builder.alloca(INT64)
    builder.store(builder.extract_value(values[0], 0), following)
    return Emitter(context, builder).aggregate(_COUNTER, [following, values[0]])


@lower_builtin("iternext", _Counter)
def _count(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    following, stop, step = (builder.extract_value(values[0], at) for at in (0, [1, 1], [1, 2]))
    number = builder.load(following)
    builder.store(builder.add(number, step, flags=["nsw"]), following)
    is_below, is_above = (builder.icmp_signed(order, number, stop) for order in "<>")
    exists = builder.select(builder.icmp_signed(">", step, INT64(0)), is_below, is_above)
    return Emitter(context, builder).aggregate(signature.return_type, [number, exists])
