"""Small numeric inputs that trip tree libraries."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from flatcart import DecisionTreeClassifier, DecisionTreeRegressor

STEPS = np.arange(100.0)[:, None]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("gap", [1e-7, 1e-300])
def test_a_tiny_gap_is_split(gap):
    model = DecisionTreeClassifier().fit([[0], [gap]], [0, 1])
    assert model.predict([[0], [gap]]).tolist() == [0, 1]


@pytest.mark.parametrize("dtype", ["int64", "float64", "M8[s]"])
def test_timestamps_a_second_apart(dtype):
    X, y = (1_700_000_000 + np.arange(60)[:, None]).astype(dtype), np.arange(60) >= 30
    model = DecisionTreeClassifier().fit(X, y)
    assert (model.get_n_leaves(), model.score(X, y)) == (2, 1)


def test_a_value_on_the_threshold_goes_left():
    model = DecisionTreeClassifier().fit([[0.1], [0.4]], ["left", "right"])
    at = model.tree_.threshold[0]
    assert model.predict([[at], [np.nextafter(at, 1)]]).tolist() == ["left", "right"]


@pytest.mark.parametrize("scale", [1e-8, 1e-200, 1e200])
def test_scaled_targets_give_the_same_tree(rng, scale):
    y = rng.normal(size=100)
    plain, scaled = (DecisionTreeRegressor().fit(STEPS, y * s) for s in (1, scale))
    assert scaled.get_n_leaves() == 100
    assert_array_equal(scaled.tree_.threshold, plain.tree_.threshold)
    assert scaled.score(STEPS, y * scale) == pytest.approx(1)


def test_a_step_on_a_large_offset():
    model = DecisionTreeRegressor().fit(STEPS, 1e9 + (STEPS[:, 0] >= 50))
    assert (model.get_n_leaves(), model.tree_.impurity[0]) == (2, pytest.approx(0.25))


def test_constant_targets_give_one_leaf():
    model = DecisionTreeRegressor().fit(STEPS, np.full(100, 1234.567))
    assert (model.get_n_leaves(), model.predict([[3]])[0]) == (1, 1234.567)


def test_poisson_never_predicts_zero(rng):
    y = np.r_[np.zeros(50), rng.integers(1, 9, 50)]
    assert DecisionTreeRegressor(criterion="poisson").fit(STEPS, y).predict(STEPS).min() > 0


def test_identical_columns_give_the_same_tree_twice(rng):
    X, y = np.hstack([STEPS, STEPS]), rng.normal(size=100)
    first, second = (DecisionTreeRegressor().fit(X, y).tree_.feature for _ in range(2))
    assert_array_equal(first, second)
    assert {0, 1} <= set(first)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_wild_weights(rng, kind):
    X, y = rng.normal(size=(300, 3)), rng.integers(0, 3, 300)
    model = kind().fit(X, y, 10 ** rng.uniform(-25, 0, 300))
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.tree_.impurity.min() >= 0


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_integer_weights_repeat_or_drop_rows(rng, kind):
    X, y, weight = rng.normal(size=(200, 3)), rng.integers(0, 3, 200), rng.integers(0, 4, 200)
    repeated = kind().fit(X.repeat(weight, axis=0), y.repeat(weight))
    rows = rng.normal(size=(500, 3))
    assert_allclose(kind().fit(X, y, weight).predict(rows), repeated.predict(rows))


def test_missingness_is_the_class():
    X = np.where(STEPS % 3 == 0, np.nan, STEPS)
    model = DecisionTreeClassifier().fit(X, np.isnan(X[:, 0]))
    assert model.get_n_leaves() == 2
    assert model.predict([[np.nan], [-1e300], [1e300]]).tolist() == [True, False, False]


def test_missing_learned_to_go_left():
    X = np.where(STEPS < 10, np.nan, STEPS)
    model = DecisionTreeClassifier().fit(X, STEPS[:, 0] >= 20)
    assert model.tree_.missing_go_to_left[0]
    assert model.apply([[np.nan]]).tolist() == [1]
    assert model.decision_path([[np.nan]]).toarray().tolist() == [[1, 1, 0]]
    assert model.predict([[np.nan]]).tolist() == [False]


def test_infinity_is_a_number_at_predict():
    model = DecisionTreeRegressor().fit(STEPS, STEPS[:, 0])
    assert model.predict([[-np.inf], [np.inf]]).tolist() == [0, 99]


def test_a_very_deep_tree_fits_and_pickles():
    X, y = np.arange(1500)[:, None], np.arange(1500) % 2
    model = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert (model.get_depth(), model.score(X, y)) == (1499, 1)
