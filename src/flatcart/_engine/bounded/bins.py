"""Mapping each value to a one-byte bin. Any order-keeping map is correct; a good one is faster."""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.bounded.guesses import CELLS, Scale, Scales, cell_of, make_guesses
from flatcart._engine.data import FLOAT32, Matrix, cell_address, dense_cell
from flatcart._engine.jit.intrinsics import fetch_add, larger, read_number, smaller
from flatcart._engine.jit.kernels import inlined, kernel
from flatcart._engine.jit.structs import struct
from flatcart._engine.jit.vectors import count_less
from flatcart._engine.jit.views import Bytes2, Floats, Floats2, Ints
from flatcart._engine.memory import aligned_empty
from flatcart._engine.problem import InfiniteValueError

MOST_BINS = 255  # and one for missing values
_HISTOGRAM_BYTES = 32 << 20  # many features times many classes get fewer bins
_FEWEST_BINS = 15
TILE = 512  # rows


@struct
class Bins(NamedTuple):
    """A feature's buckets start at `offsets[feature]`; its last is for missing values.

    A categorical feature has a bucket for each level. If those are too many for a byte it is
    *wide*, and its codes are read from X.
    """

    offsets: Ints
    edges: Floats2  # by feature: the 256 upper edges, then every sixteenth of them again
    scales: Scales
    guesses: Bytes2
    lows: Floats  # by bucket: the least and greatest value in it, over all rows
    highs: Floats


def sample_rows(n_rows: int) -> np.ndarray:
    """Rows spread over the table, in no rhythm that its own could match."""
    size = min(n_rows, max(2048, min(n_rows // 128, 32768)))
    steps = np.arange(size)
    return ((steps + steps * 0.6180339887498949 % 1.0) * (n_rows / size)).astype(np.int64)


@kernel
def _place_edges(sample: Floats, most_bins: int, edges: Floats) -> int:
    """Write the edges for one feature's sorted sample, and return the number of bins.

    Bins narrow towards the ends, where a cut leaves few rows on one side and bounds are loosest.
    A frequent value gets a bin to itself, which then never needs looking into.
    """
    size = n_distinct = 0
    while size < len(sample) and sample[size] == sample[size]:
        n_distinct += size == 0 or sample[size] != sample[size - 1]
        size += 1
    n_edges = first = 0
    passed = 0.0
    while first < size and n_edges < most_bins - 1:
        value, end = sample[first], first + 1
        while end < size and sample[end] == value:
            end += 1
        spare = most_bins - 1 - n_edges
        is_frequent = (end - first) * most_bins > 4 * size
        if is_frequent and spare > (n_distinct if n_distinct < spare + 2 else 1):
            edges[n_edges] = value - larger(abs(value) * 2.3e-16, 5e-324)
            n_edges += n_edges == 0 or edges[n_edges] > edges[n_edges - 1]
        share = end / size
        reached = 0.5 * (1.0 + math.sqrt(share) - math.sqrt(1.0 - share))
        if is_frequent or n_distinct <= spare or (reached - passed) * spare >= 1.0 - passed:
            edges[n_edges], passed = value, reached
            n_edges += 1
        first, n_distinct = end, n_distinct - 1
    return n_edges + 1


def make_bins(sample: np.ndarray, n_levels: np.ndarray, width: int) -> Bins:
    """Bins that suit a sample of the rows. Their `lows` and `highs` are still to be found."""
    n_features = len(n_levels)
    most_bins = _HISTOGRAM_BYTES // (8 * width * n_features)
    most_bins = min(max(most_bins, _FEWEST_BINS), MOST_BINS)
    columns = np.array(sample.T, np.float64, order="C")
    columns.sort(axis=1)
    edges = aligned_empty((n_features, 256 + 16))
    edges[:] = np.inf
    sizes = n_levels + 1
    for feature, levels in enumerate(n_levels.tolist()):
        if levels:
            edges[feature, : min(levels, MOST_BINS) - 1] = np.arange(min(levels, MOST_BINS) - 1)
        else:
            sizes[feature] += _place_edges(columns[feature], most_bins, edges[feature])
    edges[:, 256:] = edges[:, 15:256:16]
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    scales, guesses = np.empty(n_features, Scale.dtype), np.empty((n_features, CELLS), np.uint8)
    make_guesses(edges, scales, guesses)
    return Bins(
        offsets, edges, scales, guesses, np.full(offsets[-1], np.inf), np.full(offsets[-1], -np.inf)
    )


def join_ranges(parts: list[Bins]) -> Bins:
    """The bins of all rows, from those that each saw some. Refuses infinite values."""
    lows = np.minimum.reduce([part.lows for part in parts])
    highs = np.maximum.reduce([part.highs for part in parts])
    infinite = (lows == -np.inf) | (highs == np.inf)
    if infinite.any():
        raise InfiniteValueError(int(parts[0].offsets.searchsorted(infinite.argmax(), "right")) - 1)
    return parts[0]._replace(lows=lows, highs=highs)


@inlined
def is_wide(bins: Bins, feature: int) -> bool:
    return bins.offsets[feature + 1] - bins.offsets[feature] > MOST_BINS + 1


@inlined
def wide_code(bins: Bins, X: Matrix, row: int, feature: int) -> int:
    value = dense_cell(X, row, feature)
    return int(value) if value == value else bins.offsets[feature + 1] - bins.offsets[feature] - 1


@inlined
def _read_tile(X: Matrix, first: int, feature: int, number_type: int, values: Floats) -> None:
    for i in range(len(values)):
        values[i] = read_number(cell_address(X, first + i, feature), number_type)


@inlined
def _encode_tile(
    X: Matrix, bins: Bins, feature: int, first: int, codes: Bytes2, values: Floats, cells: Ints
) -> None:
    """In several short loops, since the processor then overlaps many rows."""
    offset, edges, guesses = bins.offsets[feature], bins.edges[feature], bins.guesses[feature]
    lows, highs = bins.lows[offset:], bins.highs[offset:]
    missing = bins.offsets[feature + 1] - offset - 1
    if X.number_type == FLOAT32:  # a constant, so that the loop does not ask for each cell
        _read_tile(X, first, feature, FLOAT32, values[: len(codes)])
    else:
        _read_tile(X, first, feature, X.number_type, values[: len(codes)])
    scale = bins.scales[feature]
    origin, unit, base, shift = scale.origin, scale.unit, scale.base, scale.shift
    for i in range(len(codes)):
        cells[i] = cell_of(values[i], origin, unit, base, shift)
    for i in range(len(codes)):
        value, code = values[i], int(guesses[cells[i]])
        code += edges[code] < value
        if not (lows[code] <= value) & (value <= highs[code]):
            code = 16 * count_less(edges, 256, value)
            code += count_less(edges, code, value)
            lows[code], highs[code] = smaller(value, lows[code]), larger(value, highs[code])
            code = code if value == value else missing
        codes[i, feature] = cells[i] = code


@kernel
def encode(
    claims: Ints,
    X: Matrix,
    bins: Bins,
    codes: Bytes2,
    columns: Bytes2,
    values: Floats,
    places: Ints,
) -> int:
    """Fill `codes` and `columns`, and widen the bins' ranges. The scratch holds a `TILE`."""
    while True:
        first = fetch_add(claims, TILE)
        if first >= len(codes):
            return 0
        tile = codes[first : smaller(first + TILE, len(codes))]
        for feature in range(len(bins.edges)):
            _encode_tile(X, bins, feature, first, tile, values, places)
            if len(columns):
                column = columns[feature][first:]
                for i in range(len(tile)):
                    column[i] = places[i]
