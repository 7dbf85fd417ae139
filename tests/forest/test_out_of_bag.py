import numpy as np
import pandas as pd
import pytest
from forest_tables import CLASSIFIERS, KINDS, numbers, raw, values
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score, f1_score, mean_absolute_error, r2_score

from flatcart import RandomForestClassifier, RandomForestRegressor
from flatcart._model import out_of_bag


def by_hand(model, X):
    """Each row's mean over the trees that did not draw it, and whether there are any."""
    mask = np.array([~np.isin(range(len(X)), rows) for rows in model.estimators_samples_])
    sums = sum((values(tree, X).T * counts).T for tree, counts in zip(model, mask, strict=True))
    return (sums.T / np.maximum(mask.sum(axis=0), 1)).T, mask.any(axis=0)


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_and_score(kind):
    X, y = raw(kind)
    model = kind(30, bootstrap=True, oob_score=True, random_state=0).fit(X, y)
    expected, _ = by_hand(model, X)
    if kind in CLASSIFIERS:
        assert_allclose(model.oob_decision_function_, expected)
        assert_allclose(model.oob_score_, accuracy_score(y, model.classes_[expected.argmax(1)]))
    else:
        assert_allclose(model.oob_prediction_, expected)
        assert_allclose(model.oob_score_, r2_score(y, expected))
    assert not hasattr(model.set_params(oob_score=False).fit(X, y), "oob_score_")


def test_a_callable_scores():
    X, y = numbers(RandomForestRegressor)
    model = RandomForestRegressor(30, oob_score=mean_absolute_error, random_state=0).fit(X, y)
    assert_allclose(model.oob_score_, abs(y - model.oob_prediction_).mean())
    model = RandomForestClassifier(30, oob_score=f1_score, random_state=0)
    model.fit(X, np.where(y > 0, "yes", "no"))
    assert model.oob_score_ == f1_score(y > 0, model.oob_decision_function_.argmax(axis=1))


def test_rows_that_every_tree_drew_or_that_have_no_weight_are_not_scored():
    X, y = numbers(RandomForestRegressor)
    y[:50] = np.nan
    with pytest.warns(UserWarning, match="do not have OOB scores") as caught:
        model = RandomForestRegressor(3, oob_score=True, random_state=0).fit(X, y, ~np.isnan(y))
    assert caught[0].filename == __file__
    expected, is_left_out = by_hand(model, X)
    scored = is_left_out & ~np.isnan(y)
    assert_allclose(model.oob_prediction_, expected)
    assert_allclose(model.oob_score_, r2_score(y[scored], expected[scored]))


def test_one_row_is_never_left_out():
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        model = RandomForestRegressor(3, oob_score=True, oob_importances=True).fit([[0]], [1])
    assert np.isnan([model.oob_score_, *model.oob_importances_]).all()


@pytest.mark.parametrize("kind", [RandomForestClassifier, RandomForestRegressor])
@pytest.mark.parametrize("block_cells", [1, 10**6])
def test_importances_are_the_fall_of_each_trees_score(kind, block_cells, monkeypatch):
    monkeypatch.setattr(out_of_bag, "_BLOCK_CELLS", block_cells)
    X, y = numbers(kind, 2000)
    X[:, 1] = np.where(X[:, 1] > 2, X[:, 1], 0)  # a shuffle changes few of these
    model = kind(20, oob_importances=True, random_state=0).fit(X, y)
    rng, falls = np.random.default_rng(0), np.zeros(5)
    for tree, drawn in zip(model, model.estimators_samples_, strict=True):
        rows = np.setdiff1d(range(2000), drawn)
        for feature in range(5):
            shuffled = X[rows]
            shuffled[:, feature] = rng.permutation(shuffled[:, feature])
            falls[feature] += tree.score(X[rows], y[rows]) - tree.score(shuffled, y[rows])
    assert falls[1] / 20 > 0.01
    assert_allclose(model.oob_importances_, falls / 20, rtol=0.1, atol=0.012)


def test_importances_do_not_favour_columns_of_many_values():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"flag": rng.random(1000) < 0.5, "noise": rng.random(1000), "constant": 1})
    y = X["flag"] ^ (rng.random(1000) < 0.3)
    model = RandomForestClassifier(oob_importances=True, random_state=0).fit(X, y)
    assert model.feature_importances_.argmax() == 1
    flag, noise, constant = model.oob_importances_
    assert flag > 3 * abs(noise) and constant == 0
