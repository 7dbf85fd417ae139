"""All that the histogram search asks of bins: they keep the order, and their ranges are true."""

import numpy as np
import pytest

from flatcart._engine import InfiniteValueError, Team, make_bins, sample_rows
from flatcart._engine.histogram.encoding import encode

N_ROWS = 9001


def awkward_table(dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    normal, share = rng.standard_normal(N_ROWS), rng.random(N_ROWS)
    columns = [
        normal,
        np.exp(3 * normal),
        np.sort(np.sinh(normal * abs(normal))),
        np.where(share < 0.4, 0.0, abs(normal)),
        np.where(share < 0.3, 7.0, 7 + normal),
        np.where(share < 0.2, np.nan, normal),
        np.where(share < 0.5, normal - 1e6, normal + 1e3),
        (share - 0.5) * limits.max,
        normal * 1000 * limits.smallest_subnormal,
        1 + (share * 1500).round() * limits.eps,
        (4 * normal).round(),
        np.zeros(N_ROWS),
    ]
    return np.column_stack(columns).astype(dtype)


def binned(X, n_threads):
    with Team(n_threads) as team, np.errstate(all="raise"):
        bins = make_bins(X[sample_rows(len(X))], np.zeros(X.shape[1], np.int64), 4, team)
        return encode(X, bins, team, transposes=True)


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_value_lies_in_the_range_of_its_bin_and_of_no_other(dtype, n_threads):
    X = awkward_table(dtype)
    _, bins, codes, columns = binned(X, n_threads)
    assert np.array_equal(codes.T, columns)
    for feature, values in enumerate(X.T.astype(float)):
        first, missing = bins.offsets[feature], bins.offsets[feature + 1] - 1
        lows, highs = bins.lows[first:missing], bins.highs[first:missing]
        is_used = lows <= highs
        assert (highs[is_used][:-1] < lows[is_used][1:]).all()
        is_present = ~np.isnan(values)
        assert (first + columns[feature, ~is_present].astype(int) == missing).all()
        own, values = columns[feature, is_present], values[is_present]
        assert ((lows[own] <= values) & (values <= highs[own])).all()


def test_a_bin_of_one_tied_value_has_no_wider_range():
    X = awkward_table(np.float64)[:, [3, 4]]
    _, bins, codes, _ = binned(X, 1)
    for feature, value in enumerate([0.0, 7.0]):
        [bucket] = bins.offsets[feature] + np.unique(codes[X[:, feature] == value, feature])
        assert bins.lows[bucket] == bins.highs[bucket] == value


@pytest.mark.parametrize("value", [-np.inf, np.inf])
@pytest.mark.parametrize("n_infinite", [1, 500])
def test_infinity_is_found_whether_or_not_the_sample_has_it(value, n_infinite):
    X = awkward_table(np.float64)
    X[1 : 1 + n_infinite, 1] = value
    with pytest.raises(InfiniteValueError):
        binned(X, 1)
