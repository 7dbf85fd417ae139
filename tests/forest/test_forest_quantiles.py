"""On made-up tables, whose distributions are known. Real ones are in test_forest_quality.py."""

import pickle

import numpy as np
import pytest
from forest_tables import REGRESSORS, numbers
from numpy.testing import assert_allclose, assert_array_equal

from flatcart import RandomForestRegressor
from flatcart._model import calibration, quantiles

X, y = numbers(RandomForestRegressor)


def widening(n_rows, seed):
    """Positive, skewed targets, whose spread rises with the first column."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 3))
    return X, rng.gamma(3, 0.2 + X[:, 0])


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"min_samples_leaf": 10},
        {"max_depth": 3},
        {"ccp_alpha": 0.01},
        {"criterion": "gamma", "max_depth": 4},
        {"criterion": "absolute_error", "max_depth": 4},
    ],
    ids=str,
)
def test_each_level_has_its_share_of_new_rows_below_it(kind, parameters):
    model = kind(40, random_state=0, **parameters).fit(*widening(4000, 0))
    X, y = widening(4000, 1)
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    found = model.predict_quantiles(X, levels)
    assert_allclose((y[:, None] <= found).mean(axis=0), levels, atol=0.05)
    assert (np.diff(found) >= 0).all() and (found > 0).all()
    width = found[:, -1] - found[:, 0]
    assert width[X[:, 0] > 0.8].mean() > 1.7 * width[X[:, 0] < 0.2].mean()


@pytest.mark.parametrize("parameters", [{"max_depth": 9}, {"min_samples_leaf": 0.2}], ids=str)
def test_a_table_much_larger_than_the_pilots(parameters):
    model = RandomForestRegressor(20, random_state=0, **parameters).fit(*widening(60_000, 0))
    X, y = widening(4000, 1)
    low, high = model.predict_quantiles(X, [0.05, 0.95]).T
    assert 0.87 < ((low <= y) & (y <= high)).mean() < 0.93


def test_rows_count_by_their_weight():
    rng = np.random.default_rng(0)
    y = rng.random(4000)
    model = RandomForestRegressor(30, random_state=0).fit(np.zeros((4000, 1)), y, y)
    assert_allclose(model.predict_quantiles([[0]], [0.25, 0.81]), [[0.5, 0.9]], atol=0.03)


@pytest.mark.parametrize("scale", [1e-200, 1e6, 1e200])
def test_the_units_of_y_do_not_matter(scale):
    plain, scaled = (RandomForestRegressor(20, random_state=0).fit(X, y * s) for s in (1, scale))
    widths = [np.diff(m.predict_quantiles(X + 0.1, [0.1, 0.9])).mean() for m in (plain, scaled)]
    assert_allclose(widths[1] / scale, widths[0], rtol=0.1)


def test_shapes_and_batches(monkeypatch):
    model = RandomForestRegressor(10, random_state=0).fit(X, np.column_stack([y, np.full(300, 7)]))
    found = model.predict_quantiles(X, [0.9, 0, 1])
    assert found.shape == (300, 2, 3) and (found[:, 1] == 7).all()
    monkeypatch.setattr(quantiles, "_BLOCK_CELLS", 1)
    assert_array_equal(model.predict_quantiles(X, [0.9, 0, 1]), found)
    assert model.fit(X, y).predict_quantiles(X, 0.5).shape == (300, 1)
    assert model.predict_quantiles(X[:0], [0.1, 0.9]).shape == (0, 2)


@pytest.mark.parametrize("levels", [[5, 95], [np.nan], [], [[0.5]], "mean", None])
def test_bad_levels_are_refused(levels):
    with pytest.raises(ValueError, match="numbers from 0 to 1"):
        RandomForestRegressor(2).fit(X, y).predict_quantiles(X, levels)


def test_a_forest_that_held_out_no_rows_says_so():
    with pytest.raises(ValueError, match="too few rows"):
        RandomForestRegressor(2).fit(X[:1], y[:1]).predict_quantiles(X, [0.5])


def test_calibrating_later_gives_the_same_and_no_training_row_is_pickled(monkeypatch):
    rows, targets = X.copy(), y.copy()
    later = RandomForestRegressor(random_state=0).fit(rows, targets)
    rows[:], targets[:] = 0, 0
    monkeypatch.setattr(calibration.Pilot, "can_wait_beside", lambda *_: False)
    at_once = RandomForestRegressor(random_state=0).fit(X, y)
    assert later._pilot is not None and at_once._pilot is None
    pickled = pickle.dumps(later)
    assert not any(row.tobytes() in pickled for row in X)
    for model in later, pickle.loads(pickled):
        assert_array_equal(model.predict_quantiles(X, 0.9), at_once.predict_quantiles(X, 0.9))
