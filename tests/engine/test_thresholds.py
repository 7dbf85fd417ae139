"""Thresholds are short decimals, and a float32 is the number that it prints as."""

import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

import flatcart
from flatcart import DecisionTreeRegressor
from flatcart._engine import as_printed


def through_text(values):
    return values.astype(str).astype(np.float64)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "below, above, expected",
    [(42.3, 42.4, 42.35), (0.1, 0.2, 0.15), (-0.1, 0.3, 0.1), (1e-9, 2e-9, 1.5e-9), (-3, 3, 0.0)],
)
def test_a_threshold_is_the_decimal_midpoint_and_itself_goes_left(below, above, expected, dtype):
    model = DecisionTreeRegressor().fit(np.array([[below], [above]], dtype), [0, 1])
    assert repr(float(model.tree_.threshold[0])) == repr(expected)
    for kind in np.float64, np.float32:
        rows = np.array([[expected], [np.nextafter(kind(expected), kind(np.inf))]], kind)
        assert model.predict(rows).tolist() == [0, 1]
        assert model.predict(np.tile(rows, (5000, 1))).tolist() == [0, 1] * 5000


@pytest.mark.parametrize("places", [0, 1, 3, 6, 8])
@pytest.mark.parametrize("n_rows", [300, 60_000])  # one for each search
def test_every_threshold_of_a_tree_is_exact_in_decimal(places, n_rows):
    rng = np.random.default_rng(places)
    X = (100 * rng.standard_normal((n_rows, 5))).round(places)
    tree = DecisionTreeRegressor(max_depth=8).fit(X, X[:, 0] * X[:, 1]).tree_
    exponents = [Decimal(repr(t)).as_tuple().exponent for t in tree.threshold.tolist()]
    assert min(exponents) >= -(places + 1)


def test_as_printed_agrees_with_numpy():
    rng = np.random.default_rng(0)
    values = (rng.standard_normal(50_000) * 10.0 ** rng.integers(-9, 20, 50_000)).astype("f4")
    values = np.append(values, np.array([0, np.inf, -np.inf, np.nan, 0.1, 2**24 + 2], "f4"))
    np.testing.assert_array_equal(as_printed(values), through_text(values))
    extremes = np.array([1e-45, 1e-38, 1e-30, 3.4028235e38], "f4")
    np.testing.assert_allclose(as_printed(extremes), through_text(extremes), rtol=1e-15)


@pytest.mark.parametrize("n_rows", [300, 60_000])
def test_float32_gives_the_tree_of_the_numbers_that_it_prints_as(n_rows):
    X = np.random.default_rng(0).standard_normal((n_rows, 5), np.float32)
    y = X[:, 0] * X[:, 1].astype(float)
    narrow, wide = (DecisionTreeRegressor().fit(rows, y).tree_ for rows in (X, through_text(X)))
    np.testing.assert_array_equal(narrow.threshold, wide.threshold)


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("start", [0.1, 1 - 2e-6, -7e8, 1e-42])
def test_neighbouring_floats_are_parted_however_they_are_read(splitter, start):
    X = (np.float32(start).view(np.int32) + np.arange(200, dtype="i4")).view("f4")[:, None]
    y = np.arange(200.0)
    model = DecisionTreeRegressor(splitter=splitter, random_state=0).fit(X, y)
    for rows in X, X.astype(np.float64), as_printed(X):
        np.testing.assert_array_equal(model.predict(rows), y)


def test_a_model_from_an_older_file_still_reads_float32_bit_for_bit(tmp_path):
    model = flatcart.load(Path(__file__).parents[1] / "tree" / "version_1.flatcart")
    flatcart.save(model, tmp_path / "again")
    assert model.schema_.widens_float32 and flatcart.load(tmp_path / "again").schema_.widens_float32

    new = DecisionTreeRegressor().fit([[0.1], [0.2]], [0, 1])
    flatcart.save(new, tmp_path / "new")
    row = np.array([[0.15]], np.float32)
    assert flatcart.load(tmp_path / "new").predict(row) == 0
    new.schema_ = flatcart.schema.Schema(1, widens_float32=True)
    assert new.predict(row) == 1


def test_a_pickle_from_before_printed_floats_reads_them_as_it_did():
    model = flatcart.DecisionTreeRegressor().fit([[0.1], [0.2]], [0, 1])
    row = np.float32([[0.15]])
    assert pickle.loads(pickle.dumps(model)).predict(row) == 0
    del vars(model.schema_)["widens_float32"]
    assert pickle.loads(pickle.dumps(model)).predict(row) == 1


@pytest.mark.parametrize("rescale", [lambda X: (X - X.mean(0)) / X.std(0), lambda X: X / 7 - 4])
def test_rescaled_whole_numbers_go_the_same_way_in_every_form(rescale):
    rng = np.random.default_rng(0)
    X, y = rng.integers(10, 80, (2000, 4)).astype(float), rng.standard_normal(300)
    expected, scaled = DecisionTreeRegressor().fit(X[:300], y).predict(X), rescale(X)
    model = DecisionTreeRegressor().fit(scaled[:300], y)
    for each in model, flatcart.to_sklearn(model):
        np.testing.assert_array_equal(each.predict(scaled), expected)
        np.testing.assert_array_equal(each.predict(scaled.astype(np.float32)), expected)
