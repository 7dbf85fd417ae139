"""The few machine operations that kernels need and Numba lacks. They take no time to compile.

Each returns its signature, and the function that writes its instructions.
"""

from typing import Any

from numba import extending, types

from flatcart._engine.jit.internals import INT32, INT64, Emitter, ir, lowering
from flatcart._engine.jit.structs import NUMBER_TYPES
from flatcart._engine.jit.views import View, check_index, make_view
from flatcart._engine.memory import CACHE_LINE

intrinsic: Any = extending.intrinsic  # callers do not pass the first argument, `typing`
int64, float64 = types.int64, types.float64


def _count_bytes(code: Emitter, view: View, shape: list[Any]) -> Any:
    size = INT64(code.size_of(view.dtype))
    for extent in shape:
        size = code.builder.mul(size, extent)
    return size


@intrinsic
def clear(typing: Any, view: Any) -> Any:
    """Set a whole view to zero."""

    def emit(code: Emitter, value: Any) -> None:
        data, *shape = code.members(value)
        code.clear_bytes(data, _count_bytes(code, view, shape))

    return types.none(view), lowering(emit)


@intrinsic
def copy(typing: Any, target: Any, source: Any) -> Any:
    """Copy all of `source` to the start of `target`. They may overlap."""

    def emit(code: Emitter, target_value: Any, source_value: Any) -> None:
        start, room, *_ = code.members(target_value)
        data, *shape = code.members(source_value)
        check_index(code, shape[0], code.builder.add(room, INT64(1)))
        code.move_bytes(start, data, _count_bytes(code, source, shape))

    return (types.none(target, source), lowering(emit)) if target == source else None


@intrinsic
def view_as(typing: Any, view: Any, dtype: Any) -> Any:
    """The memory of a view, as one of a single dimension and of the given NumPy scalar type."""
    result = View(dtype.instance_type)

    def emit(code: Emitter, value: Any, _: Any) -> Any:
        data, *shape = code.members(value)
        size = INT64(code.size_of(result.dtype))
        length = code.builder.udiv(_count_bytes(code, view, shape), size)
        return make_view(code, result, data, [length])

    return result(view, dtype), lowering(emit)


@intrinsic(prefer_literal=True)
def on_stack(typing: Any, length: Any, dtype: Any) -> Any:
    """A view of constant length that lasts until the calling function returns."""
    result = View(dtype.instance_type)

    def emit(code: Emitter, *_: Any) -> Any:
        data = code.on_stack(code.stored_type(result.dtype), length.literal_value, CACHE_LINE)
        return make_view(code, result, data, [INT64(length.literal_value)])

    return result(length, dtype), lowering(emit)


@intrinsic
def address_in(typing: Any, view: Any, index: Any) -> Any:
    """The address of `view[index]`, which need not exist."""

    def emit(code: Emitter, value: Any, position: Any) -> Any:
        data, _, *inner_shape = code.members(value)
        offset = _count_bytes(code, view, [position, *inner_shape])
        return code.builder.add(code.builder.ptrtoint(data, INT64), offset)

    return int64(view, int64), lowering(emit)


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Start loading this memory into the cache. Any address is harmless."""

    def emit(code: Emitter, place: Any) -> None:
        for_reading, keep_close, as_data = INT32(0), INT32(3), INT32(1)
        pointer = code.pointer(place)
        code.call("llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, keep_close, as_data)

    return types.none(int64), lowering(emit)


@intrinsic
def rarely(typing: Any, condition: Any) -> Any:
    """The condition, with a hint to keep the code for it out of the way."""

    def emit(code: Emitter, truth: Any) -> Any:
        return code.call("llvm.expect.i1", truth.type, truth, truth.type(0))

    return types.boolean(types.boolean), lowering(emit)


@intrinsic
def load(typing: Any, address: Any, dtype: Any) -> Any:
    """The number of this NumPy scalar type at an address, aligned or not."""
    kind = dtype.instance_type

    def emit(code: Emitter, place: Any, _: Any) -> Any:
        return code.load(place, code.stored_type(kind), align=1)

    return kind(int64, dtype), lowering(emit)


@intrinsic
def load_number(typing: Any, address: Any, number_type: Any) -> Any:
    """Read one of `NUMBER_TYPES`, given by position, as a float: one kernel serves every dtype."""

    def emit(code: Emitter, place: Any, position: Any) -> Any:
        builder, result = code.builder, code.on_stack(ir.DoubleType())
        done = builder.append_basic_block()
        cases = [builder.append_basic_block() for _ in NUMBER_TYPES]
        switch = builder.switch(position, cases[0])
        switch.set_weights([1] + [1000 if name[0] == "f" else 1 for name in NUMBER_TYPES])
        for number, (name, case) in enumerate(zip(NUMBER_TYPES, cases, strict=True)):
            switch.add_case(INT64(number), case)
            builder.position_at_end(case)
            kind = getattr(types, "u1" if name == "b1" else name)
            value = code.load(place, code.stored_type(kind), align=1)
            code.store(result, code.convert(value, kind, float64))
            builder.branch(done)
        builder.position_at_end(done)
        return code.load(result, ir.DoubleType())

    return float64(int64, int64), lowering(emit)


@intrinsic
def float_bits(typing: Any, value: Any) -> Any:
    return int64(float64), lowering(lambda code, number: code.builder.bitcast(number, INT64))


@intrinsic
def from_bits(typing: Any, bits: Any) -> Any:
    return float64(int64), lowering(lambda code, word: code.builder.bitcast(word, ir.DoubleType()))


@intrinsic
def shift_right(typing: Any, word: Any, places: Any) -> Any:
    """`word >> places`, with zeros shifted in."""
    return int64(int64, int64), lowering(lambda code, *values: code.builder.lshr(*values))


@intrinsic
def join_halves(typing: Any, high: Any, low: Any) -> Any:
    """Two numbers of 32 bits in one word, which orders by `high`. Only that may be negative."""

    def emit(code: Emitter, high_value: Any, low_value: Any) -> Any:
        return code.builder.or_(code.builder.shl(high_value, INT64(32)), low_value)

    return int64(int64, int64), lowering(emit)


@intrinsic
def high_half(typing: Any, word: Any) -> Any:
    return int64(int64), lowering(lambda code, value: code.builder.ashr(value, INT64(32)))


@intrinsic
def low_half(typing: Any, word: Any) -> Any:
    return int64(int64), lowering(lambda code, value: code.builder.and_(value, INT64(2**32 - 1)))


@intrinsic
def larger(typing: Any, a: Any, b: Any) -> Any:
    """`max` of two floats or integers in one instruction. It is `b` if either is NaN."""
    return _extreme(">", a, b)


@intrinsic
def smaller(typing: Any, a: Any, b: Any) -> Any:
    return _extreme("<", a, b)


def _extreme(comparison: str, *kinds: Any) -> Any:
    kind = float64 if any(isinstance(kind, types.Float) for kind in kinds) else int64

    def emit(code: Emitter, *values: Any) -> Any:
        compare = code.builder.fcmp_ordered if kind == float64 else code.builder.icmp_signed
        return code.builder.select(compare(comparison, *values), *values)

    return kind(kind, kind), lowering(emit)
