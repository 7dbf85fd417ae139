"""Deciding sixteen splits at once, on a row that fits two AVX-512 registers."""

from typing import Any

from numba import types

from flatcart._engine.jit.internals import INT32, INT64, Emitter, ir, lowering
from flatcart._engine.jit.intrinsics import int64, intrinsic
from flatcart._engine.jit.vectors import LANES, lane_mask

_SINGLES, _WORDS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(INT32, LANES)
SIGN_BIT = 2**31  # of a float32
SET_BIT = 2**5  # of a pick; the first that does not tell its column


def _pick(code: Emitter, cells: Any, count: Any, picks: Any) -> Any:
    builder, halves = code.builder, []
    present = builder.sub(builder.shl(INT64(1), count), INT64(1))
    for half in range(2):  # masked, so that nothing past the row's end is read
        mask = lane_mask(builder, builder.lshr(present, INT64(half * LANES)), LANES)
        start = code.pointer(builder.add(cells, INT64(half * 4 * LANES)), _SINGLES)
        operands = start, INT32(1), mask, _SINGLES(None)  # aligned to a byte; zeros elsewhere
        halves.append(code.call("llvm.masked.load.v16f32.p0", _SINGLES, *operands))
    permute = "llvm.x86.avx512.vpermi2var.ps.512"
    picked = builder.bitcast(code.call(permute, _SINGLES, halves[0], picks, halves[1]), _WORDS)
    signs = builder.and_(picks, _WORDS([SIGN_BIT] * LANES))
    return builder.bitcast(builder.xor(picked, signs), _SINGLES)


def _as_bits(code: Emitter, truths: Any) -> Any:
    return code.builder.zext(code.builder.bitcast(truths, ir.IntType(LANES)), INT64)


@intrinsic
def compare_picked(typing: Any, row: Any, n_columns: Any, picks: Any, bounds: Any) -> Any:
    """A bit for each of sixteen lanes: `row[picks[lane]] >= bounds[lane]`, all given by address.

    The row is up to 32 float32. A pick with `SIGN_BIT` set negates its value.
    """

    def emit(code: Emitter, cells: Any, count: Any, picks_at: Any, bounds_at: Any) -> Any:
        picked = _pick(code, cells, count, code.load(picks_at, _WORDS, align=4))
        limits = code.load(bounds_at, _SINGLES, align=4)
        return _as_bits(code, code.builder.fcmp_ordered(">=", picked, limits))

    return int64(int64, int64, int64, int64), lowering(emit)


def _order_picked(has_sets: bool) -> Any:
    result = types.UniTuple(int64, 2)

    def emit(code: Emitter, cells: Any, picks_at: Any, bounds_at: Any) -> Any:
        builder, picks = code.builder, code.load(picks_at, _WORDS, align=4)
        picked = _pick(code, cells, INT64(2 * LANES), picks)
        bounds = code.load(bounds_at, _SINGLES, align=4)
        above, ties = (builder.fcmp_ordered(order, picked, bounds) for order in (">", "=="))
        if has_sets:
            is_set = _have_bit(code, picks, SET_BIT)
            above = builder.select(is_set, _are_members(code, picked, bounds), above)
            ties = builder.and_(ties, builder.not_(is_set))
        return code.aggregate(result, [_as_bits(code, above), _as_bits(code, ties)])

    return result(int64, int64, int64), lowering(emit)


def _have_bit(code: Emitter, words: Any, bit: int) -> Any:
    return code.builder.icmp_unsigned(
        "!=", code.builder.and_(words, _WORDS([bit] * LANES)), _WORDS(None)
    )


def _are_members(code: Emitter, numbers: Any, sets: Any) -> Any:
    """These instructions, unlike LLVM's own, are defined for numbers that are out of range."""
    builder, every_lane, usual_rounding = code.builder, ir.IntType(LANES)(-1), INT32(4)
    truncate = "llvm.x86.avx512.mask.cvttps2dq.512"
    whole = code.call(truncate, _WORDS, numbers, _WORDS(None), every_lane, usual_rounding)
    shifted = code.call("llvm.x86.avx512.psrlv.d.512", _WORDS, builder.bitcast(sets, _WORDS), whole)
    is_whole = builder.fcmp_ordered("==", builder.sitofp(whole, _SINGLES), numbers)
    return builder.and_(_have_bit(code, shifted, 1), is_whole)


@intrinsic
def order_picked(typing: Any, row: Any, picks: Any, bounds: Any) -> Any:
    """Like `compare_picked` on 32 columns, but gives the bits for `>` and those for `==`."""
    return _order_picked(has_sets=False)


@intrinsic
def search_picked(typing: Any, row: Any, picks: Any, bounds: Any) -> Any:
    """Like `order_picked`, but where a pick has `SET_BIT`, `>` means `in` a bound of 32 bits."""
    return _order_picked(has_sets=True)
