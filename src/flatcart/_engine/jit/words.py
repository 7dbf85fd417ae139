"""Operations on several 64-bit integers at once, such as the entries of an attribute list."""

from typing import Any

import numpy as np
from numba import types

from flatcart._engine.jit.internals import INT32, INT64, Emitter, ir, lowering
from flatcart._engine.jit.intrinsics import int64, intrinsic
from flatcart._engine.jit.vectors import (
    OCTET,
    QUAD,
    has_avx2,
    has_avx512,
    in_all_lanes,
    lane_mask,
    place_in,
)


@intrinsic
def part_words(typing: Any, view: Any, at: Any, bits: Any, clear_at: Any, set_at: Any) -> Any:
    """Copy eight words from `view[at:]` to two places, by whether their bits are clear or set.

    Returns how many are set. All eight words from either place on may be overwritten.
    """

    def emit(code: Emitter, words: Any, start: Any, pattern: Any, *targets: Any) -> Any:
        builder, octet = code.builder, ir.VectorType(INT64, OCTET)
        loaded = code.load(place_in(code, words, start, OCTET), octet, align=8)
        for target, picked in zip(targets, (builder.not_(pattern), pattern), strict=True):
            _store_picked(code, place_in(code, words, target, OCTET), loaded, picked)
        return builder.ctpop(pattern)

    return int64(view, *[int64] * 4), lowering(emit)


@intrinsic
def join_unless(typing: Any, highs: Any, lows: Any, left_out: Any, out: Any) -> Any:
    """`join_halves` of up to eight pairs, but for those whose high half is `left_out`.

    Returns how many words that makes. Eight pairs are read, and eight words may be overwritten.
    """

    def emit(code: Emitter, high_view: Any, low_view: Any, unwanted: Any, words: Any) -> Any:
        builder, octet = code.builder, ir.VectorType(INT64, OCTET)
        (high_data, _), (low_data, length) = code.members(high_view), code.members(low_view)
        halves = ir.VectorType(INT32, OCTET)
        high, low = (builder.sext(code.load(at, halves, 4), octet) for at in (high_data, low_data))
        is_wanted = builder.icmp_signed("!=", high, in_all_lanes(builder, unwanted, OCTET))
        picked = builder.and_(is_wanted, _first_lanes(builder, length, OCTET))
        bits = builder.zext(builder.bitcast(picked, ir.IntType(OCTET)), INT64)
        joined = builder.or_(builder.shl(high, octet([32] * OCTET)), low)
        _store_picked(code, place_in(code, words, INT64(0), OCTET), joined, bits)
        return builder.ctpop(bits)

    return int64(highs, lows, int64, out), lowering(emit)


def _first_lanes(builder: Any, count: Any, size: int) -> Any:
    lanes = ir.VectorType(INT64, size)(list(range(size)))
    return builder.icmp_signed("<", lanes, in_all_lanes(builder, count, size))


def _store_picked(code: Emitter, place: Any, octet: Any, bits: Any) -> None:
    """The words whose bits are set, side by side."""
    if has_avx512():
        _store_compressed(code, place, octet, bits)
    elif has_avx2():
        _store_permuted(code, place, octet, bits)
    else:
        _store_one_by_one(code, place, octet, bits)


def _store_compressed(code: Emitter, place: Any, octet: Any, bits: Any) -> None:
    mask = lane_mask(code.builder, bits, OCTET)
    packed = code.call("llvm.x86.avx512.mask.compress.v8i64", octet.type, octet, octet, mask)
    code.store(place, packed, align=8)


def _picking_orders() -> bytes:
    """For each pattern of four bits, the halves of the picked words and then of the others."""
    is_picked = np.arange(1 << QUAD)[:, None] >> np.arange(QUAD) & 1
    words = np.argsort(-is_picked, kind="stable")
    return np.dstack([2 * words, 2 * words + 1]).astype(np.int32).tobytes()


def _store_permuted(code: Emitter, place: Any, octet: Any, bits: Any) -> None:
    builder, halves = code.builder, ir.VectorType(INT32, 2 * QUAD)
    orders = code.constant(_picking_orders())
    for first in 0, QUAD:
        lanes = ir.VectorType(INT32, QUAD)(list(range(first, first + QUAD)))
        words = builder.bitcast(builder.shuffle_vector(octet, octet, lanes), halves)
        pattern = builder.and_(builder.lshr(bits, INT64(first)), INT64((1 << QUAD) - 1))
        order = code.load(code.advance(orders, pattern, halves), halves, align=1)
        code.store(place, code.call("llvm.x86.avx2.permd", halves, words, order), align=8)
        place = code.advance(place, builder.ctpop(pattern), INT64)


def _store_one_by_one(code: Emitter, place: Any, octet: Any, bits: Any) -> None:
    builder = code.builder
    for lane in range(OCTET):  # a word that is not picked is overwritten by the next
        code.store(place, builder.extract_element(octet, INT32(lane)))
        step = builder.and_(builder.lshr(bits, INT64(lane)), INT64(1))
        place = code.advance(place, step, INT64)


def _order_pairs(builder: Any, words: Any, distance: int, partner_bits: int) -> Any:
    """One step of a sorting network. Of each pair, the lane without `distance` gets the lesser."""
    size = words.type.count
    lanes = ir.VectorType(INT32, size)
    partners = builder.shuffle_vector(words, words, lanes([i ^ partner_bits for i in range(size)]))
    lesser = builder.select(builder.icmp_signed("<", words, partners), words, partners)
    greater = builder.select(builder.icmp_signed(">", words, partners), words, partners)
    picks = [i + size if i & distance else i for i in range(size)]
    return builder.shuffle_vector(lesser, greater, lanes(picks))


@intrinsic(prefer_literal=True)
def sort_words(typing: Any, view: Any, size: Any, out: Any) -> Any:
    """`out[:] = sorted(view[:len(out)])`, by a bitonic network that reads `view[:size]`.

    `size` is a constant power of two, and no less than `len(out)`.
    """
    n_lanes = size.literal_value

    def emit(code: Emitter, source: Any, _: Any, target: Any) -> None:
        builder, kind = code.builder, ir.VectorType(INT64, n_lanes)
        data, length = code.members(target)
        counts = _first_lanes(builder, length, n_lanes)
        words = code.load(place_in(code, source, INT64(0), n_lanes), kind, align=8)
        words = builder.select(counts, words, kind([2**63 - 1] * n_lanes))
        for stage in range(n_lanes.bit_length() - 1):
            words = _order_pairs(builder, words, 1 << stage, (2 << stage) - 1)
            for step in reversed(range(stage)):
                words = _order_pairs(builder, words, 1 << step, 1 << step)
        name, place = f"llvm.masked.store.v{n_lanes}i64.p0", code.pointer(data, kind)
        code.call(name, ir.VoidType(), words, place, INT32(8), counts)

    return types.none(view, size, out), lowering(emit)
