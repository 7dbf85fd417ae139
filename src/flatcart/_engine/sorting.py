"""A stable argsort for floats, several times quicker than comparing them.

Values get integer keys, which are radix-sorted in two digits. Long runs of one key are sorted again
at a finer scale. Insertion sort finishes the short ones.

Keys follow the floats' bits, which give each power of two the same room. So skewed values are
spread as well as even ones.
"""

from typing import NamedTuple

import numpy as np

from flatcart._engine.jit.decorators import helper, inlined
from flatcart._engine.jit.intrinsics import (
    clear,
    float_bits,
    high_half,
    join_halves,
    larger,
    low_half,
    smaller,
)
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Floats, Indices, Ints

_SHORT_RUN = 16  # runs up to twice as long are left to insertion
_KEYS_A_VALUE = 32  # so that few share one, yet counting the keys does not dominate
_MOST_STEPS = 2**63 - 1
MOST_DIGIT_BITS = 11  # so that the counts of both digits stay in the first-level cache

# While it is being sorted, `order` holds each position together with its key.
key_of, position_of = high_half, low_half


@struct
class Sorter(NamedTuple):
    """Put values in `values`; `sort` leaves their positions in `order` and them in `ordered`."""

    values: Floats
    ordered: Floats
    order: Ints
    spare: Ints
    counts: Indices
    long_runs: Indices  # a stack of where each begins and ends


def make_sorter(size: int) -> Sorter:
    return Sorter(
        values=np.empty(size),
        ordered=np.empty(size),
        order=np.empty(size, np.int64),
        spare=np.empty(size, np.int64),
        counts=np.empty(2 << MOST_DIGIT_BITS, np.int32),
        long_runs=np.empty(2 * (size // _SHORT_RUN + 1), np.int32),
    )


NO_SORTER = make_sorter(0)


@inlined
def _digit_bits(size: int) -> int:
    bits = 1
    while bits < MOST_DIGIT_BITS and 1 << (2 * bits) < _KEYS_A_VALUE * size:
        bits += 1
    return bits


@inlined
def steps_from_zero(value: float) -> int:
    """How many floats it lies from zero, with its sign."""
    steps = float_bits(abs(value))
    return -steps if value < 0.0 else steps


@inlined
def _close_gap(steps: int, gap: int) -> float:
    return steps - larger(smaller(steps, gap), -gap)


@helper
def _sort_by_key(sorter: Sorter, values: Floats, order: Ints) -> bool:
    """Give the positions of these values keys, and sort them by those. False if all are equal."""
    spare, size = sorter.spare, len(order)
    low, high = _MOST_STEPS, -_MOST_STEPS
    gap = _MOST_STEPS  # the floats between zero and the nearest other value, which get no keys
    for i in range(size):
        steps = steps_from_zero(values[i])
        low, high = smaller(steps, low), larger(steps, high)
        gap = smaller((abs(steps) - 1) & _MOST_STEPS, gap)
    if low == high:
        return False

    bits = _digit_bits(size)
    radix, first = 1 << bits, _close_gap(low, gap)
    scale = (radix * radix - 1) / (_close_gap(high, gap) - first)
    for i in range(size):
        key = int((_close_gap(steps_from_zero(values[i]), gap) - first) * scale)
        order[i] = join_halves(key, position_of(order[i]))
    fine, coarse = sorter.counts[:radix], sorter.counts[radix : 2 * radix]
    clear(sorter.counts[: 2 * radix])
    for i in range(size):
        key = key_of(order[i])
        fine[key & (radix - 1)] += 1
        coarse[key >> bits] += 1

    fine_total = coarse_total = 0
    for digit in range(radix):
        fine[digit], fine_total = fine_total, fine_total + fine[digit]
        coarse[digit], coarse_total = coarse_total, coarse_total + coarse[digit]
    for i in range(size):
        word = order[i]
        digit = key_of(word) & (radix - 1)
        place = fine[digit]
        spare[place], fine[digit] = word, place + 1
    for i in range(size):
        word = spare[i]
        digit = key_of(word) >> bits
        place = coarse[digit]
        order[place], coarse[digit] = word, place + 1
    return True


@helper
def sort(sorter: Sorter, size: int) -> None:
    """Sort the first `size` values, which must be finite."""
    values, ordered, order, runs = sorter.values, sorter.ordered, sorter.order, sorter.long_runs
    for i in range(size):
        order[i] = i
    runs[0], runs[1] = 0, size
    n_stacked = 2 if size > _SHORT_RUN else 0
    while n_stacked:
        n_stacked -= 2
        begin, end = runs[n_stacked], runs[n_stacked + 1]
        for i in range(begin, end):
            ordered[i] = values[position_of(order[i])]
        if not _sort_by_key(sorter, ordered[begin:end], order[begin:end]):
            continue
        at = begin
        while at + _SHORT_RUN < end:
            first, key = at, key_of(order[at])
            at += _SHORT_RUN
            if key_of(order[at]) == key:
                while first > begin and key_of(order[first - 1]) == key:
                    first -= 1
                while at < end and key_of(order[at]) == key:
                    at += 1
                runs[n_stacked], runs[n_stacked + 1] = first, at
                n_stacked += 2

    for i in range(size):
        position = position_of(order[i])
        value, place = values[position], i
        while place > 0 and ordered[place - 1] > value:
            ordered[place], order[place] = ordered[place - 1], order[place - 1]
            place -= 1
        ordered[place], order[place] = value, position
