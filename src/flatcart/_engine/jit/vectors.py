"""Operations on several floats at once. LLVM maps them to whatever the processor has."""

from functools import cache
from typing import Annotated, Any

from numba import types
from numba.extending import models, register_model

from flatcart._engine.jit.internals import INT32, INT64, Emitter, ir, lowering, processor
from flatcart._engine.jit.intrinsics import float64, int64, intrinsic
from flatcart._engine.jit.views import check_index

QUAD = 4  # floats in a `Quad`
OCTET = 8  # floats or words in the widest register
LANES = 16  # floats that the wider operations take


def _doubles(size: int) -> Any:
    return ir.VectorType(ir.DoubleType(), size)


def place_in(code: Emitter, view: Any, index: Any, size: int) -> Any:
    """Of the `size` items, of eight bytes each, of a view from `index` on."""
    data, extent = code.members(view)
    check_index(code, index, extent)
    check_index(code, code.builder.add(index, INT64(size - 1)), extent)
    return code.advance(data, index, ir.DoubleType())


def _load(code: Emitter, view: Any, index: Any, size: int = QUAD) -> Any:
    return code.load(place_in(code, view, index, size), _doubles(size), align=8)


class _QuadType(types.Type):
    """Four floats in one register."""


_QUAD = _QuadType("quad")
Quad = Annotated[Any, _QUAD]


@register_model(_QuadType)
class _QuadModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _QuadType) -> None:
        super().__init__(manager, kind, _doubles(QUAD))


@intrinsic
def quad(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    def emit(code: Emitter, *values: Any) -> Any:
        vector = _doubles(QUAD)(ir.Undefined)
        for lane, value in enumerate(values):
            vector = code.builder.insert_element(vector, value, INT32(lane))
        return vector

    return _QUAD(*[float64] * QUAD), lowering(emit)


@intrinsic
def quad_of_high_halves(typing: Any, views: Any, index: Any) -> Any:
    """Of `view[index]`, for each of four views of words."""

    def emit(code: Emitter, four_views: Any, position: Any) -> Any:
        builder, halves = code.builder, ir.VectorType(INT32, QUAD)(ir.Undefined)
        for lane in range(QUAD):
            word = place_in(code, builder.extract_value(four_views, lane), position, 1)
            half = code.load(code.advance(word, 1, INT32), INT32)
            halves = builder.insert_element(halves, half, INT32(lane))
        return builder.sitofp(halves, _doubles(QUAD))

    return _QUAD(views, int64), lowering(emit)


@intrinsic
def multiply_quads(typing: Any, a: Any, b: Any) -> Any:
    def emit(code: Emitter, *values: Any) -> Any:
        return code.builder.fmul(*values)

    return _QUAD(_QUAD, _QUAD), lowering(emit)


@intrinsic
def in_lane(typing: Any, vector: Any, lane: Any) -> Any:
    def emit(code: Emitter, *values: Any) -> Any:
        return code.builder.extract_element(*values)

    return float64(_QUAD, int64), lowering(emit)


@intrinsic
def load_quad(typing: Any, view: Any, index: Any) -> Any:
    """`view[index:index + 4]`"""
    return _QUAD(view, int64), lowering(_load)


@intrinsic
def plus_quad(typing: Any, view: Any, index: Any, value: Any) -> Any:
    """`view[index:index + 4] + value`"""

    def emit(code: Emitter, floats: Any, start: Any, vector: Any) -> Any:
        return code.builder.fadd(_load(code, floats, start), vector)

    return _QUAD(view, int64, _QUAD), lowering(emit)


@intrinsic
def add_quads(typing: Any, a: Any, b: Any) -> Any:
    def emit(code: Emitter, *values: Any) -> Any:
        return code.builder.fadd(*values)

    return _QUAD(_QUAD, _QUAD), lowering(emit)


@intrinsic
def minus_quad(typing: Any, view: Any, index: Any, value: Any) -> Any:
    """`view[index:index + 4] - value`"""

    def emit(code: Emitter, floats: Any, start: Any, vector: Any) -> Any:
        return code.builder.fsub(_load(code, floats, start), vector)

    return _QUAD(view, int64, _QUAD), lowering(emit)


@intrinsic
def store_quad(typing: Any, view: Any, index: Any, value: Any) -> Any:
    """`view[index:index + 4] = value`"""

    def emit(code: Emitter, floats: Any, start: Any, vector: Any) -> None:
        code.store(place_in(code, floats, start, QUAD), vector, align=8)

    return types.none(view, int64, _QUAD), lowering(emit)


def _extreme_quad(comparison: str) -> Any:
    def emit(code: Emitter, *values: Any) -> Any:
        return code.builder.select(code.builder.fcmp_ordered(comparison, *values), *values)

    return _QUAD(_QUAD, _QUAD), lowering(emit)


@intrinsic
def larger_quad(typing: Any, a: Any, b: Any) -> Any:
    """`larger` in each lane."""
    return _extreme_quad(">")


@intrinsic
def smaller_quad(typing: Any, a: Any, b: Any) -> Any:
    return _extreme_quad("<")


@intrinsic
def lanes_at_most(typing: Any, a: Any, b: Any) -> Any:
    """An integer whose bit `k` is `a[k] <= b[k]`."""

    def emit(code: Emitter, *values: Any) -> Any:
        builder = code.builder
        bits = builder.bitcast(builder.fcmp_ordered("<=", *values), ir.IntType(QUAD))
        return builder.zext(bits, INT64)

    return int64(_QUAD, _QUAD), lowering(emit)


def in_all_lanes(builder: Any, value: Any, size: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, size)(ir.Undefined), value, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, size)(None))


def lane_mask(builder: Any, bits: Any, size: int) -> Any:
    """For each of `size` lanes, whether its bit is set."""
    lowest = builder.trunc(bits, ir.IntType(size))
    return builder.bitcast(lowest, ir.VectorType(ir.IntType(1), size))


@intrinsic
def quad_of_one(typing: Any, value: Any) -> Any:
    def emit(code: Emitter, number: Any) -> Any:
        return in_all_lanes(code.builder, number, QUAD)

    return _QUAD(float64), lowering(emit)


def _add_where(builder: Any, vector: Any, mask: Any, number: Any) -> Any:
    """To choose after adding can end in a masked store, which some processors do slowly."""
    numbers = in_all_lanes(builder, number, vector.type.count)
    return builder.fadd(vector, builder.select(mask, numbers, vector.type(None)))


@intrinsic
def plus_where(typing: Any, totals: Any, lanes: Any, value: Any) -> Any:
    """`totals` with `value` added in each lane whose bit is set in `lanes`."""

    def emit(code: Emitter, vector: Any, bits: Any, number: Any) -> Any:
        return _add_where(code.builder, vector, lane_mask(code.builder, bits, QUAD), number)

    return _QUAD(_QUAD, int64, float64), lowering(emit)


@intrinsic
def count_less(typing: Any, view: Any, index: Any, value: Any) -> Any:
    """`(view[index:index + 16] < value).sum()`"""

    def emit(code: Emitter, floats: Any, start: Any, limit: Any) -> Any:
        builder, lanes = code.builder, _load(code, floats, start, LANES)
        less = builder.fcmp_ordered("<", lanes, in_all_lanes(builder, limit))
        return builder.ctpop(builder.zext(builder.bitcast(less, ir.IntType(LANES)), INT64))

    return int64(view, int64, float64), lowering(emit)


@intrinsic
def add_beyond(typing: Any, view: Any, index: Any, lane: Any, value: Any) -> Any:
    """`view[index + lane + 1:index + 16] += value`"""

    def emit(code: Emitter, floats: Any, start: Any, last_kept: Any, amount: Any) -> None:
        builder, lanes = code.builder, _load(code, floats, start, LANES)
        positions = ir.VectorType(INT64, LANES)(list(range(LANES)))
        beyond = builder.icmp_signed(">", positions, in_all_lanes(builder, last_kept))
        added = _add_where(builder, lanes, beyond, amount)
        code.store(place_in(code, floats, start, LANES), added, align=8)

    return types.none(view, int64, int64, float64), lowering(emit)


_SINGLES, _WORDS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(INT32, LANES)


@cache
def _has_features(*wanted: str) -> bool:
    _, _, features = processor()
    return set(wanted) <= set(features.split(","))


def has_avx2() -> bool:
    return _has_features("+avx", "+avx2")


def has_avx512() -> bool:
    """Whether `compare_picked` can be compiled."""
    return _has_features("+avx", "+avx512f")


@intrinsic
def transpose_square(typing: Any, source: Any, stride: Any, n_columns: Any, target: Any) -> Any:
    """Turn sixteen float32 of each of sixteen columns into rows, all given by address.

    Columns lie `stride` bytes apart, and the last one stands in for those past `n_columns`. The
    rows are written 32 floats apart.
    """
    zipped = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
    zips = _WORDS(zipped[:LANES]), _WORDS(zipped[LANES:])

    def emit(code: Emitter, first: Any, step: Any, count: Any, out: Any) -> None:
        builder, vectors = code.builder, []
        last = builder.sub(count, INT64(1))
        for column in map(INT64, range(LANES)):
            column = builder.select(builder.icmp_signed("<", column, last), column, last)
            vectors.append(code.load(builder.add(first, builder.mul(column, step)), _SINGLES, 1))
        for _ in range(4):  # four perfect shuffles transpose 16 by 16
            pairs = zip(vectors[: LANES // 2], vectors[LANES // 2 :], strict=True)
            vectors = [builder.shuffle_vector(*pair, order) for pair in pairs for order in zips]
        for row, vector in enumerate(vectors):
            code.store(code.advance(out, 2 * row, _SINGLES), vector, align=4)

    return types.none(int64, int64, int64, int64), lowering(emit)
