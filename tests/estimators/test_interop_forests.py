"""Forests from and to scikit-learn predict as they did."""

import pickle

import numpy as np
import pytest
from forest_cases import KINDS, fit_forest, listings, targets
from sklearn import ensemble
from sklearn.exceptions import NotFittedError

import flatcart
from flatcart import from_sklearn, to_sklearn

NUMBERS = ["area", "rooms", "lift"]
with_categories = pytest.mark.skipif(
    "categorical_features" not in ensemble.RandomForestRegressor().get_params(),
    reason="needs scikit-learn 1.10",
)


def assert_alike(ours, theirs, rows):
    np.testing.assert_array_equal(ours.apply(rows), theirs.apply(rows))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-6)
    if not hasattr(ours, "classes_"):
        np.testing.assert_allclose(ours.predict(rows), theirs.predict(rows), 1e-14)
        return
    np.testing.assert_array_equal(ours.predict(rows), theirs.predict(rows))
    np.testing.assert_equal(ours.predict_proba(rows), theirs.predict_proba(rows))


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_from_scikit_learn_and_back(kind, n_outputs):
    (X, y), rows = listings(), listings(2000, seed=1)[0][NUMBERS]
    theirs = getattr(ensemble, kind)(8, min_samples_leaf=2, random_state=0)
    theirs.fit(X[NUMBERS], targets(kind, y, n_outputs), np.linspace(0.1, 1, len(X)))
    ours = from_sklearn(theirs)
    assert type(ours) is getattr(flatcart, kind)
    assert (ours.n_estimators, ours.min_samples_leaf, ours.bootstrap) == (8, 2, theirs.bootstrap)
    assert not hasattr(ours, "estimators_samples_")
    assert_alike(ours, theirs, rows)
    assert_alike(ours, to_sklearn(ours), rows)


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_to_scikit_learn(kind, n_outputs):
    ours, (X, y) = fit_forest(kind, n_outputs, NUMBERS), listings()
    theirs = pickle.loads(pickle.dumps(to_sklearn(ours)))
    assert type(theirs) is getattr(ensemble, kind)
    assert_alike(ours, theirs, listings(2000, seed=1)[0][NUMBERS])
    theirs.set_params(warm_start=True, n_estimators=8).fit(X[NUMBERS], targets(kind, y, n_outputs))
    assert len(theirs.predict(X[NUMBERS])) == len(X)


@with_categories
@pytest.mark.parametrize("kind", KINDS)
def test_categories_go_both_ways(kind):
    (X, y), columns = listings(), ["area", "town", "rooms"]
    rows = listings(500, seed=1)[0][columns].fillna({"town": "unseen"})
    theirs = getattr(ensemble, kind)(6, categorical_features=["town"], random_state=0)
    is_dear = (y.price > 100) * 1
    theirs.fit(X[columns].astype({"town": "category"}), is_dear)
    assert_alike(from_sklearn(theirs), theirs, rows)
    ours = fit_forest(kind, columns=columns)
    with pytest.raises(ValueError, match="'town' by category"):
        to_sklearn(ours)
    assert_alike(ours, to_sklearn(ours, categorical_splits=True), rows)


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("kind", KINDS[:2])
def test_out_of_bag_results_go_both_ways(kind, n_outputs):
    X, y = listings()
    y = (y > y.median()).astype(int).iloc[:, :n_outputs].squeeze()
    theirs = getattr(ensemble, kind)(30, oob_score=True, random_state=0).fit(X[NUMBERS], y)
    name = "oob_decision_function_" if kind.endswith("Classifier") else "oob_prediction_"
    for model in from_sklearn(theirs), to_sklearn(from_sklearn(theirs)):
        assert model.oob_score_ == theirs.oob_score_
        np.testing.assert_array_equal(getattr(model, name), getattr(theirs, name), strict=True)


def test_what_cannot_be_converted_is_named():
    with pytest.raises(ValueError, match="column 'listed'"):
        to_sklearn(fit_forest("RandomForestRegressor", columns=["area", "listed"]))
    seconds = 1.7e9 + np.arange(2000.0)[:, None]
    with pytest.raises(ValueError, match="too coarse for column 0"):
        to_sklearn(flatcart.RandomForestRegressor(3).fit(seconds, seconds[:, 0] % 7))
    with pytest.raises(NotFittedError):
        from_sklearn(ensemble.RandomForestClassifier())
    with pytest.raises(TypeError, match="GradientBoosting"):
        from_sklearn(ensemble.GradientBoostingRegressor(n_estimators=1).fit([[0], [1]], [0, 1]))
