"""A stable argsort for floats, several times quicker than comparing them."""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.jit.intrinsics import clear, larger, smaller
from flatcart._engine.jit.kernels import helper
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.views import Floats, Indices, Ints

LOW_HALF = 0xFFFFFFFF
_SHORT = 16  # runs up to twice as long are left to insertion
_MOST_BITS = 11


@struct
class Sorter(NamedTuple):
    """Put values in `values`; `sort` leaves their positions in `order` and them in `ordered`."""

    values: Floats
    ordered: Floats
    order: Ints
    spare: Ints
    counts: Indices
    pending: Indices


def make_sorter(size: int) -> Sorter:
    return Sorter(
        np.empty(size),
        np.empty(size),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(2 << _MOST_BITS, np.int32),
        np.empty(size // 8 + 2, np.int32),
    )


@helper
def _sort_roughly(sorter: Sorter, order: Ints) -> bool:
    """Radix-sort positions by a key that is linear in their value. False if all are equal."""
    values, spare, size = sorter.values, sorter.spare, len(order)
    low, high = math.inf, -math.inf
    for i in range(size):
        value = values[order[i] & LOW_HALF]
        low, high = smaller(value, low), larger(value, high)
    if low == high:
        return False
    bits = 5 if size < 128 else 8 if size < 6000 else _MOST_BITS
    mask = (1 << bits) - 1
    # The span may be too large to subtract or too small to invert.
    unit = 0.25 if high - low > 1e300 else 1e300 if high - low < 1e-290 else 1.0
    low *= unit
    scale = ((1 << 2 * bits) - 1) / (high * unit - low)
    fine, coarse = sorter.counts[: mask + 1], sorter.counts[mask + 1 : 2 * mask + 2]
    clear(sorter.counts[: 2 * mask + 2])
    for i in range(size):
        position = order[i] & LOW_HALF
        key = int((values[position] * unit - low) * scale)
        order[i] = key << 32 | position
        fine[key & mask] += 1
        coarse[key >> bits] += 1
    fine_total = coarse_total = 0
    for digit in range(mask + 1):
        fine[digit], fine_total = fine_total, fine_total + fine[digit]
        coarse[digit], coarse_total = coarse_total, coarse_total + coarse[digit]
    for i in range(size):
        word = order[i]
        digit = word >> 32 & mask
        place = fine[digit]
        spare[place], fine[digit] = word, place + 1
    for i in range(size):
        word = spare[i]
        digit = word >> 32 + bits
        place = coarse[digit]
        order[place], coarse[digit] = word, place + 1
    return True


@helper
def sort(sorter: Sorter, size: int) -> None:
    """Sort the first `size` values, which must be finite."""
    values, ordered, order, pending = sorter.values, sorter.ordered, sorter.order, sorter.pending
    for i in range(size):
        order[i] = i
    pending[0], pending[1] = 0, size
    n_pending = 2 if size > _SHORT else 0
    while n_pending:
        n_pending -= 2
        begin, end = pending[n_pending], pending[n_pending + 1]
        at = begin if _sort_roughly(sorter, order[begin:end]) else end
        while at + _SHORT < end:  # a long run of one key is sorted again at a finer scale
            key, first, at = order[at] >> 32, at, at + _SHORT
            if order[at] >> 32 == key:
                while first > begin and order[first - 1] >> 32 == key:
                    first -= 1
                while at < end and order[at] >> 32 == key:
                    at += 1
                pending[n_pending], pending[n_pending + 1] = first, at
                n_pending += 2
    for i in range(size):
        position = order[i] & LOW_HALF
        value, place = values[position], i
        while place > 0 and ordered[place - 1] > value:
            ordered[place], order[place] = ordered[place - 1], order[place - 1]
            place -= 1
        ordered[place], order[place] = value, position
