"""Columns that people really hold are refused for float32 only if rows would change sides."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import flatcart
from flatcart import DecisionTreeRegressor, ExtraTreeRegressor, RandomForestRegressor, to_sklearn


def test_splits_within_the_noise_of_arithmetic_are_refused():
    rng = np.random.default_rng(0)
    after, before = rng.normal(50, 2, (2, 2000, 1)).round(1)
    X, y = after - before, rng.normal(size=2000)
    model = DecisionTreeRegressor().fit(X, y)
    assert (model.apply(X) != model.apply(X.astype(np.float32))).mean() > 0.01
    with pytest.raises(ValueError, match="too coarse for column 0"):
        to_sklearn(model)
    model.fit(X.round(1), y)  # as the message advises
    assert_array_equal(to_sklearn(model).apply(X.round(1)), model.apply(X.round(1)))


def test_random_splits_of_small_whole_numbers_are_taken():
    rng = np.random.default_rng(0)
    months = 202000 + 100 * rng.integers(5, size=(2000, 1)) + rng.integers(1, 13, (2000, 1))
    model = ExtraTreeRegressor(random_state=0).fit(months, rng.normal(size=2000))
    assert_array_equal(to_sklearn(model).apply(months), model.apply(months))


def sums_of_tenths():
    """Some are 0.6 and others 0.6000000000000001, and y tells them apart."""
    a, b = np.random.default_rng(0).integers(6, size=(2, 1000))
    return (0.1 * a + 0.1 * b)[:, None], a.astype(float)


def sines_of_hours():
    hours = np.arange(1000) % 24
    return np.sin(hours * np.pi / 12)[:, None], hours.astype(float)


@pytest.mark.parametrize("table", [sums_of_tenths, sines_of_hours])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(),
        ExtraTreeRegressor(random_state=0),
        ExtraTreeRegressor(criterion="absolute_error", random_state=0),  # which keeps lists
        RandomForestRegressor(3, random_state=0),
    ],
    ids=repr,
)
def test_a_short_threshold_between_twins_is_refused(table, model, tmp_path):
    X, y = table()
    model.fit(X, y)
    assert np.mean(model.predict(X) != model.predict(X.astype(np.float32))) > 0.01
    flatcart.save(model, tmp_path / "model")
    for copy in model, flatcart.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert copy.schema_.twin_cuts == model.schema_.twin_cuts != frozenset()
        with pytest.raises(ValueError, match="too coarse for column 0"):
            to_sklearn(copy)
    model.fit(X.round(4), y)
    assert_array_equal(to_sklearn(model).apply(X.round(4)), model.apply(X.round(4)))


def test_a_split_between_twins_that_was_pruned_is_no_obstacle():
    X, y = sums_of_tenths()
    stump = DecisionTreeRegressor().fit(X, y + 100 * (X[:, 0] > 0.45)).prune(n_leaves=2)
    assert stump.schema_.twin_cuts
    assert_array_equal(to_sklearn(stump).apply(X), stump.apply(X))


def test_a_warm_start_adds_its_splits_between_twins():
    X, y = sums_of_tenths()
    forest = RandomForestRegressor(2, warm_start=True).fit(X.round(1), y)
    assert not forest.schema_.twin_cuts
    forest.set_params(n_estimators=4).fit(X, y)
    with pytest.raises(ValueError, match="too coarse for column 0"):
        to_sklearn(forest)
