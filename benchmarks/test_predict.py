"""Predicting with the same tree: scikit-learn's own, taken over by `from_sklearn`."""

from functools import cache, partial

import numpy as np
import peers
import pytest
import tables
from report import ONE_THREAD, SKLEARN
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import flatcart

SECTION = "Predict"
LAYOUTS = {
    "float32": lambda X: X,
    "float64": lambda X: X.astype(float),
    "Fortran order": np.asfortranarray,
    "a tenth NaN": lambda X: np.where(X > 1.28, np.nan, X),
}


@cache
def forest_of_one(depth, n_classes):
    Forest = RandomForestClassifier if n_classes else RandomForestRegressor
    forest = Forest(1, bootstrap=False, max_features=None, max_depth=depth, random_state=0)
    return forest.fit(*tables.continuous(100_000, n_classes))


def compare(race, work, goals, theirs, method, X, others=()):
    ours, alone = flatcart.from_sklearn(theirs), flatcart.from_sklearn(theirs).set_params(n_jobs=1)
    models = {ONE_THREAD: alone, SKLEARN: theirs}
    rivals = {name: partial(getattr(model, method), X) for name, model in models.items()}
    answers = race(work, partial(getattr(ours, method), X), rivals | dict(others), goals)
    np.testing.assert_array_equal(answers["flatcart"], answers[SKLEARN])
    if "oneDAL" in answers:  # which works in float32
        assert np.isclose(answers["oneDAL"], answers[SKLEARN], atol=1e-5).mean() > 0.999


@pytest.mark.parametrize(
    ("method", "n_rows", "layout", "depth", "goals"),
    [
        ("predict", 2_000_000, "float32", 8, (15, 2)),
        ("predict", 2_000_000, "float32", None, (12, 2)),
        ("predict_proba", 2_000_000, "float32", 8, (8, None)),
        ("predict_proba", 2_000_000, "float32", None, (8, None)),
        ("apply", 2_000_000, "float32", 8, (8, None)),
        ("predict", 2_000_000, "float64", 8, (8, None)),
        ("predict", 2_000_000, "Fortran order", 8, (8, None)),
        ("predict", 2_000_000, "a tenth NaN", 8, (8, None)),
        ("predict", 10_000, "float32", 8, (2, 2)),
        ("predict", 1, "float32", 8, (25, 2)),
    ],
)
def test_arrays(race, method, n_rows, layout, depth, goals):
    forest = forest_of_one(depth, 2 if method == "predict_proba" else 0)
    X = LAYOUTS[layout](tables.continuous(n_rows, seed=9)[0])
    work = f"{method} {n_rows:,} x 20, {layout}, {f'depth {depth}' if depth else 'unlimited'}"
    others = {"oneDAL": peers.onedal_predictor(forest, X)} if goals[1] else {}
    compare(race, work, goals, forest.estimators_[0], method, X, others)


@pytest.mark.parametrize("dtype", ["category", "str"])
def test_frames(race, dtype):
    levels = ["carrier", "origin", "dest"]
    theirs = DecisionTreeRegressor(max_depth=8, categorical_features=levels, random_state=0)
    theirs.fit(*tables.flights_frame(dtype=dtype))
    X, _ = tables.flights_frame(1_000_000, dtype)
    compare(race, f"predict a frame of 1,000,000 rows, {dtype}", (5, None), theirs, "predict", X)


def test_sparse(race):
    theirs = DecisionTreeClassifier(random_state=0).fit(*tables.text_like())
    X, _ = tables.text_like(100_000)
    compare(race, "predict sparse text, 100,000 rows", (2, None), theirs, "predict", X)
