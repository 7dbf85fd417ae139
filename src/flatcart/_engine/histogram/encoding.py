"""Replacing each value of X by the code of its bin."""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.data import FLOAT32, cell_address
from flatcart._engine.histogram.bins import N_EDGES, Bins, join_ranges, missing_code
from flatcart._engine.histogram.guesses import place_of
from flatcart._engine.jit.claims import Claims, claimed
from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import larger, load_number, smaller, view_as
from flatcart._engine.jit.structs import Strided, struct
from flatcart._engine.jit.vectors import LANES, count_less
from flatcart._engine.jit.views import NO_BYTES2, Bytes, Bytes2, Floats, Ints
from flatcart._engine.team import Team

_TILE = 256  # rows, which stay in the cache while one feature after another is read
_MOST_TILES = 32  # of an item. Threads that write neighbouring parts of a column slow each other
_ITEMS_A_THREAD = 8
_CELL_COST = 2  # nanoseconds


@struct
class Binned(NamedTuple):
    """X with its bins and codes."""

    X: Strided
    bins: Bins
    codes: Bytes2  # by row and feature
    columns: Bytes2  # the same, transposed; empty where memory is dearer than time


@inlined
def column_of(table: Binned, feature: int) -> tuple[Bytes, int]:
    """One feature's codes, and the step from row to row."""
    if len(table.columns):
        return table.columns[feature], 1
    return view_as(table.codes, np.uint8)[feature:], table.X.n_columns


@inlined
def _read_tile(X: Strided, first: int, feature: int, number_type: int, values: Floats) -> None:
    for i in range(len(values)):
        values[i] = load_number(cell_address(X, first + i, feature), number_type)


@inlined
def _encode_tile(table: Binned, feature: int, first: int, values: Floats, places: Ints) -> None:
    """In several short loops, since the processor then overlaps many rows."""
    X, bins, codes = table.X, table.bins, table.codes[first:]
    if X.number_type == FLOAT32:  # a constant, so that the loop does not ask for each cell
        _read_tile(X, first, feature, FLOAT32, values)
    else:
        _read_tile(X, first, feature, X.number_type, values)

    scale = bins.scales[feature]
    origin, unit, base, shift = scale.origin, scale.unit, scale.base, scale.shift
    for i in range(len(values)):
        places[i] = place_of(values[i], origin, unit, base, shift)

    edges, guesses, missing = (
        bins.edges[feature],
        bins.guesses[feature],
        missing_code(bins, feature),
    )
    lows, highs = bins.lows[bins.offsets[feature] :], bins.highs[bins.offsets[feature] :]
    for i in range(len(values)):
        value, code = values[i], int(guesses[places[i]])
        code += highs[code] < value
        is_in_range = larger(lows[code], value) <= smaller(highs[code], value)  # in one comparison
        if not is_in_range:  # a bad guess, or a new extreme
            code = LANES * count_less(edges, N_EDGES, value)
            code += count_less(edges, code, value)
            lows[code], highs[code] = smaller(value, lows[code]), larger(value, highs[code])
            code = missing if math.isnan(value) else code
        codes[i, feature] = places[i] = code

    if len(table.columns):
        column = table.columns[feature][first:]
        for i in range(len(values)):
            column[i] = places[i]


@kernel
def _encode(claims: Claims, table: Binned, item_rows: int, values: Floats, places: Ints) -> None:
    """Fill the codes, and widen the bins' ranges. An item is some tiles of rows."""
    for item in claimed(claims):
        end = smaller((item + 1) * item_rows, table.X.n_rows)
        for first in range(item * item_rows, end, _TILE):
            for feature in range(table.X.n_columns):
                _encode_tile(table, feature, first, values[: smaller(_TILE, end - first)], places)


def encode(X: np.ndarray, bins: Bins, team: Team, transposes: bool) -> Binned:
    """The ranges of the resulting bins are widened by this X alone."""
    table = Binned(
        X=X,
        bins=bins,
        codes=np.empty(X.shape, np.uint8),
        columns=np.empty(X.shape[::-1], np.uint8) if transposes else NO_BYTES2,
    )
    bins_of: dict[int, Bins] = {}
    item_rows = _TILE * min(1 + len(X) // (_TILE * _ITEMS_A_THREAD * team.size), _MOST_TILES)

    def encode_tiles(thread: int, claims: np.ndarray) -> None:
        if thread not in bins_of:
            bins_of[thread] = bins._replace(lows=bins.lows.copy(), highs=bins.highs.copy())
        own = table._replace(bins=bins_of[thread])
        _encode(claims, own, item_rows, np.empty(_TILE), np.empty(_TILE, np.int64))

    team.share(encode_tiles, -(-len(X) // item_rows), _CELL_COST * X.size)
    return table._replace(bins=join_ranges(list(bins_of.values())))
