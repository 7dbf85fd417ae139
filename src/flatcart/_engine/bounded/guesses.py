"""Guessing a value's bin from a table, which is quicker than searching the edges.

The table is indexed on a scale that is linear near an origin and logarithmic far from it, so it
suits skewed and heavy-tailed features too. Each guess is checked: a bad one only costs time.
"""

import math
from typing import Annotated

import numpy as np

from flatcart._engine.jit.intrinsics import float_bits, larger, smaller
from flatcart._engine.jit.kernels import helper, inlined, kernel
from flatcart._engine.jit.structs import Record
from flatcart._engine.jit.views import Bytes2, Floats, Floats2

CELLS = 4096


class Scale(Record):
    origin: float
    unit: float  # how far from the origin the scale stays linear
    base: int  # the origin's cell
    shift: int


Scales = Annotated[np.ndarray, Scale.view()]


@inlined
def _stretch(distance: float, unit: float) -> int:
    """A float's bits grow like its logarithm."""
    stretched = float_bits(abs(distance) + unit) - float_bits(unit) >> 2
    return -stretched if distance < 0.0 else stretched


@inlined
def cell_of(value: float, origin: float, unit: float, base: int, shift: int) -> int:
    return larger(smaller(base + (_stretch(value - origin, unit) >> shift), CELLS - 1), 0)


@helper
def _fit_scale(scale: Scale, edges: Floats, origin: float, unit: float) -> int:
    """Spread the edges over the table, and count the cells that they fall into."""
    low, high = _stretch(edges[0] - origin, unit), _stretch(edges[len(edges) - 1] - origin, unit)
    shift = 0
    while high - low >> shift > CELLS - 4:
        shift += 1
    scale.origin, scale.unit, scale.base, scale.shift = origin, unit, 1 - (low >> shift), shift
    n_cells, previous = 0, -1
    for i in range(len(edges)):
        cell = cell_of(edges[i], origin, unit, scale.base, shift)
        n_cells, previous = n_cells + (cell != previous), cell
    return n_cells


@kernel
def make_guesses(all_edges: Floats2, scales: Scales, guesses: Bytes2) -> int:
    """Centre each feature's scale on its middle or first edge, whichever parts the most edges."""
    for feature in range(len(scales)):
        edges, scale, n = all_edges[feature], scales[feature], 1
        while edges[n] < math.inf:
            n += 1
        edges, middle, most_cells, best = edges[:n], n // 2, 0, 0
        for turn in range(4):  # three candidates, then the best of them again
            candidate = turn if turn < 3 else best
            origin = edges[middle if candidate else 0]
            n_cells = _fit_scale(
                scale, edges, origin, edges[(n // 16, 3 * n // 4, 17 * n // 32)[candidate]] - origin
            )
            if n_cells > most_cells:
                most_cells, best = n_cells, candidate
        filled = 0
        for code in range(n):
            last = cell_of(edges[code], scale.origin, scale.unit, scale.base, scale.shift)
            for cell in range(filled, last + 1):
                guesses[feature, cell] = code
            filled = larger(filled, last + 1)
        for cell in range(filled, CELLS):
            guesses[feature, cell] = n if edges[0] < math.inf else 0
    return 0
