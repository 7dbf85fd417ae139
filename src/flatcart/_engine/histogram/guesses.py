"""Guessing a value's bin from a table, which is quicker than searching the edges.

The table is indexed on a scale that is linear near an origin and logarithmic far from it, so it
suits skewed and heavy-tailed features too. Each guess is checked: a bad one only costs time.
"""

import math
from typing import Annotated

import numpy as np

from flatcart._engine.jit.decorators import helper, inlined
from flatcart._engine.jit.intrinsics import float_bits, larger, smaller
from flatcart._engine.jit.structs import Record
from flatcart._engine.jit.views import Bytes, Floats

N_GUESSES = 4096  # for each feature: sixteen to a bin, and still a small part of the cache


class Scale(Record):
    origin: float
    unit: float  # how far from the origin the scale stays linear
    base: int  # the origin's place in the table
    shift: int


Scales = Annotated[np.ndarray, Scale.view()]


@inlined
def _stretch(distance: float, unit: float) -> int:
    """A float's bits grow like its logarithm. Two are dropped, so that differences fit a word."""
    stretched = (float_bits(abs(distance) + unit) - float_bits(unit)) >> 2
    return -stretched if distance < 0.0 else stretched


@inlined
def place_of(value: float, origin: float, unit: float, base: int, shift: int) -> int:
    place = base + (_stretch(value - origin, unit) >> shift)
    return larger(smaller(place, N_GUESSES - 1), 0)


@helper
def _fit_scale(scale: Scale, edges: Floats, origin_edge: int, unit_edge: int) -> int:
    """Spread the edges over the table, and count the places that they fall into."""
    origin = edges[origin_edge]
    unit = edges[unit_edge] - origin
    low, high = _stretch(edges[0] - origin, unit), _stretch(edges[len(edges) - 1] - origin, unit)
    shift = 0
    while (high - low) >> shift > N_GUESSES - 4:  # leaves a place beyond each end
        shift += 1
    scale.origin, scale.unit, scale.base, scale.shift = origin, unit, 1 - (low >> shift), shift
    n_places, previous = 0, -1
    for i in range(len(edges)):
        place = place_of(edges[i], origin, unit, scale.base, shift)
        n_places += place != previous
        previous = place
    return n_places


@inlined
def make_guesses(edges: Floats, scale: Scale, guesses: Bytes) -> None:
    """Fill one feature's scale and table from its edges, which end in infinity."""
    n = 1
    while edges[n] < math.inf:
        n += 1
    edges = edges[:n]
    # The edges at the origin and one unit from it, for a skewed, bell-shaped or peaked feature.
    shapes = (0, n // 16), (n // 2, 3 * n // 4), (n // 2, 17 * n // 32)
    best, most_places = shapes[0], 0
    for shape in shapes:
        n_places = _fit_scale(scale, edges, shape[0], shape[1])
        if n_places > most_places:
            best, most_places = shape, n_places
    _fit_scale(scale, edges, best[0], best[1])

    n_filled = 0
    for code in range(n):
        last = place_of(edges[code], scale.origin, scale.unit, scale.base, scale.shift)
        for place in range(n_filled, last + 1):
            guesses[place] = code
        n_filled = larger(n_filled, last + 1)
    for place in range(n_filled, N_GUESSES):
        guesses[place] = n if edges[0] < math.inf else 0
