"""Choosing each feature's bins. Any that keep the order are correct, and good ones are fast."""

import math
from typing import NamedTuple

import numpy as np

from flatcart._engine.data import dense_cell
from flatcart._engine.histogram.guesses import N_GUESSES, Scale, Scales, make_guesses
from flatcart._engine.jit.decorators import inlined, kernel
from flatcart._engine.jit.intrinsics import larger
from flatcart._engine.jit.structs import Strided, struct
from flatcart._engine.jit.vectors import LANES
from flatcart._engine.jit.views import Bytes2, Floats, Floats2, Ints
from flatcart._engine.memory import aligned_empty
from flatcart._engine.problem import InfiniteValueError
from flatcart._engine.team import Team

MOST_BINS = 255  # and one for missing values
N_EDGES = 256
_HISTOGRAM_BYTES = 32 << 20  # many features times many classes get fewer bins,
_FEWEST_BINS = 15  # but not so few that bounds prune nothing
_FREQUENT = 4  # a value that would fill so many bins gets one to itself
_LEAST_SAMPLE, _MOST_SAMPLE = 2048, 32768  # rows: 8 to 128 for each bin
_GOLDEN_RATIO = 0.6180339887498949  # its multiples are as unlike any rhythm as can be
_SAMPLE_COST = 10  # nanoseconds to sort a cell and place the edges


@struct
class Bins(NamedTuple):
    """A feature's buckets start at `offsets[feature]`; its last is for missing values.

    A categorical feature has a bucket for each level. If those are too many for a byte it is
    *wide*, and its codes are read from X.
    """

    offsets: Ints
    edges: Floats2  # by feature: the `N_EDGES` upper edges, then every sixteenth of them again
    scales: Scales
    guesses: Bytes2
    lows: Floats  # by bucket: a range that holds its values in all rows, and no other's
    highs: Floats


def sample_rows(n_rows: int) -> np.ndarray:
    """Rows spread over the table, in no rhythm that its own could match."""
    size = min(n_rows, max(_LEAST_SAMPLE, min(n_rows // 128, _MOST_SAMPLE)))
    steps = np.arange(size, dtype=np.float64)
    jitter = steps * _GOLDEN_RATIO
    jitter -= np.floor(jitter)
    return ((steps + jitter) * (n_rows / size)).astype(np.int64)


@inlined
def _place_edges(sample: Floats, most_bins: int, edges: Floats) -> int:
    """Write the edges for one feature's sorted sample, and return the number of bins.

    Bins narrow towards the ends, where a cut leaves few rows on one side and bounds are loosest.
    A frequent value gets a bin to itself, which then never needs looking into.
    """
    size = n_distinct = 0
    while size < len(sample) and not math.isnan(sample[size]):
        n_distinct += size == 0 or sample[size] != sample[size - 1]
        size += 1
    n_edges = first = 0
    passed = 0.0
    while first < size and n_edges < most_bins - 1:
        value, end = sample[first], first + 1
        while end < size and sample[end] == value:
            end += 1
        n_free = most_bins - 1 - n_edges
        is_frequent = (end - first) * most_bins > _FREQUENT * size
        if is_frequent and n_free > (n_distinct if n_distinct < n_free + 2 else 1):
            edges[n_edges] = value - larger(abs(value) * 1.5e-16, 5e-324)  # the float before it
            n_edges += n_edges == 0 or edges[n_edges] > edges[n_edges - 1]
        share = end / size
        reached = 0.5 * (1.0 + math.sqrt(share) - math.sqrt(1.0 - share))  # steep at both ends
        if is_frequent or n_distinct <= n_free or (reached - passed) * n_free >= 1.0 - passed:
            edges[n_edges], passed = value, reached
            n_edges += 1
        first, n_distinct = end, n_distinct - 1
    return n_edges + 1


@kernel
def _bin_features(samples: Floats2, first: int, n_levels: Ints, most_bins: int, bins: Bins) -> None:
    """Fill in the features from `first` on, with each one's number of buckets for an offset."""
    for feature in range(first, first + len(samples)):
        edges, n_bins = bins.edges[feature], n_levels[feature]
        for code in range(N_EDGES):
            edges[code] = code if code < n_bins - 1 and code < MOST_BINS - 1 else math.inf
        if not n_levels[feature]:
            n_bins = _place_edges(samples[feature - first], most_bins, edges)
        bins.offsets[feature + 1] = n_bins + 1
        for lane in range(LANES):
            edges[N_EDGES + lane] = edges[LANES * lane + LANES - 1]
        make_guesses(edges, bins.scales[feature], bins.guesses[feature])


def make_bins(sample: np.ndarray, n_levels: np.ndarray, width: int, team: Team) -> Bins:
    """Bins that suit a sample of the rows. Their `lows` and `highs` are still to be widened."""
    n_features = len(n_levels)
    most_bins = _HISTOGRAM_BYTES // (8 * width * n_features)
    most_bins = min(max(most_bins, _FEWEST_BINS), MOST_BINS)
    bins = Bins(
        offsets=np.zeros(n_features + 1, np.int64),
        edges=aligned_empty((n_features, N_EDGES + LANES)),
        scales=np.empty(n_features, Scale.dtype),
        guesses=np.empty((n_features, N_GUESSES), np.uint8),
        lows=np.empty(0),
        highs=np.empty(0),
    )
    group = -(-n_features // team.size)

    def bin_group(first: int) -> np.ndarray:
        """Returns how often each feature's sorted sample rises."""
        samples = np.array(sample[:, first : first + group].T, np.float64, order="C")
        samples.sort(axis=1)
        _bin_features(samples, first, n_levels, most_bins, bins)
        return np.count_nonzero(samples[:, 1:] > samples[:, :-1], axis=1)

    n_rises = team.map(bin_group, range(0, n_features, group), _SAMPLE_COST * sample.size)
    np.cumsum(bins.offsets, out=bins.offsets)
    is_continuous = (np.concatenate(n_rises) > 2 * most_bins) & (n_levels == 0)
    return _with_first_ranges(bins, np.flatnonzero(is_continuous))


def _with_first_ranges(bins: Bins, continuous: np.ndarray) -> Bins:
    """Ranges start empty, and encoding is slow for each value that widens one.

    So the bins of `continuous` features, which their values will nearly fill, start full. Those
    that come near 0 do not, since most of the floats in them would be nearer to it than any value.
    """
    lows, highs = np.full(bins.offsets[-1], np.inf), np.full(bins.offsets[-1], -np.inf)
    edges = bins.edges[continuous, :MOST_BINS]
    before, last = edges[:, :-1], edges[:, 1:]
    with np.errstate(under="ignore"):
        is_full = (last / 2 < before) | (last < before / 2)
        buckets = (bins.offsets[continuous, None] + np.arange(1, MOST_BINS))[is_full]
        lows[buckets], highs[buckets] = np.nextafter(before[is_full], np.inf), last[is_full]
    return bins._replace(lows=lows, highs=highs)


def join_ranges(parts: list[Bins]) -> Bins:
    """The bins of all rows, from those that each saw some. Refuses infinite values."""
    lows = np.minimum.reduce([part.lows for part in parts])
    highs = np.maximum.reduce([part.highs for part in parts])
    infinite = (lows == -np.inf) | (highs == np.inf)
    if infinite.any():
        raise InfiniteValueError(int(parts[0].offsets.searchsorted(infinite.argmax(), "right")) - 1)
    return parts[0]._replace(lows=lows, highs=highs)


@inlined
def missing_code(bins: Bins, feature: int) -> int:
    return bins.offsets[feature + 1] - bins.offsets[feature] - 1


@inlined
def is_wide(bins: Bins, feature: int) -> bool:
    return missing_code(bins, feature) > MOST_BINS


@inlined
def wide_code(bins: Bins, X: Strided, row: int, feature: int) -> int:
    value = dense_cell(X, row, feature)
    return missing_code(bins, feature) if math.isnan(value) else int(value)
