"""Tables and comparisons for the tests of the forests."""

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

import flatcart

CLASSIFIERS = [flatcart.RandomForestClassifier, flatcart.ExtraTreesClassifier]
REGRESSORS = [flatcart.RandomForestRegressor, flatcart.ExtraTreesRegressor]
KINDS = CLASSIFIERS + REGRESSORS


def numbers(kind, n_rows=300, n_features=5, seed=0):
    """Only the first two columns matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    y = 2 * X[:, 0] + X[:, 1] + rng.normal(size=n_rows) / 2
    return X, np.digitize(y, [-1, 2]) if kind in CLASSIFIERS else y


def raw(kind, n_rows=300, seed=0):
    """Text, dates and gaps."""
    X, y = numbers(kind, n_rows, seed=seed)
    frame = pd.DataFrame(
        {
            "size": np.where(X[:, 4] > 1.3, np.nan, X[:, 0]),
            "town": np.array(["Bergen", "Oslo", "Tromsø"])[np.digitize(X[:, 1], [-0.5, 0.5])],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta((X[:, 2] * 99).round(), "D"),
        }
    )
    return frame, np.array(["low", "mid", "top"])[y] if kind in CLASSIFIERS else y


def values(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


def assert_same_forest(first, second, X):
    for ours, theirs in zip(first, second, strict=True):
        assert ours.random_state == theirs.random_state
        for a, b in zip(ours.tree_.arrays, theirs.tree_.arrays, strict=True):
            assert_array_equal(a, b)
    assert_array_equal(values(first, X), values(second, X))
    assert_array_equal(first.estimators_samples_, second.estimators_samples_)
    for name in "oob_score_", "oob_prediction_", "oob_decision_function_", "oob_importances_":
        assert_array_equal(getattr(first, name, None), getattr(second, name, None))
    if hasattr(first, "predict_quantiles"):
        assert_array_equal(*(model.predict_quantiles(X, [0.1, 0.9]) for model in (first, second)))
