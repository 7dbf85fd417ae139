"""Fits of shapes that are easy to neglect, on one thread. In brackets: the training error."""

from functools import partial

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
import tables
from report import SKLEARN
from tables import continuous

import flatcart

SECTION = "Corners"
N_CATEGORIES = 10
CATEGORIES = {"categorical_features": list(range(N_CATEGORIES))}  # scikit-learn gets the codes
RANDOM, SQRT = {"splitter": "random"}, {"max_features": "sqrt"}


def categories(n_rows, n_levels, n_classes):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, n_levels, (n_rows, N_CATEGORIES))
    effects = rng.standard_normal((N_CATEGORIES, n_levels))
    score = effects[np.arange(N_CATEGORIES), codes].sum(axis=1) + rng.standard_normal(n_rows) / 3
    return codes, score.argsort().argsort() * n_classes // n_rows


def one_hot(n_rows, n_levels=50):
    codes, y = categories(n_rows, n_levels, n_classes=2)
    return np.eye(n_levels, dtype=np.float32)[codes].reshape(n_rows, -1), y


def many_outputs(n_rows, n_outputs):
    X, rng = continuous(n_rows)[0], np.random.default_rng(1)
    return X, np.column_stack([tables.signal(X, rng) for _ in range(n_outputs)])


def weighted_outputs(n_rows, n_outputs):
    return *many_outputs(n_rows, n_outputs), np.random.default_rng(2).uniform(0.1, 1.1, n_rows)


def many_labels(n_rows, n_outputs):
    X, y = many_outputs(n_rows, n_outputs)
    return X, (y > 0).astype(int)


def unequal_outputs(n_rows):
    X, labels = many_labels(n_rows, 20)
    return X, np.column_stack([continuous(n_rows, 300)[1], labels])


def case(work, table, kind="DecisionTree", **parameters):
    return pytest.param(f"fit {work}", table, kind, parameters, id=work)


LEVELS, TWELVE = "ten 12-level categories, 100 classes", partial(categories, 5000, 12, 100)
CASES = [
    case(f"{LEVELS} (against codes)", TWELVE, **CATEGORIES),
    case(f"{LEVELS}, entropy (against codes)", TWELVE, criterion="entropy", **CATEGORIES),
    case("300 classes beside 20 binary outputs", partial(unequal_outputs, 1000)),
    case("the same outputs, depth 5", partial(unequal_outputs, 5000), max_depth=5),
    case("50 binary outputs", partial(many_labels, 2000, 50)),
    case("500 regression outputs", partial(many_outputs, 1000, 500)),
    case("500 regression outputs, random", partial(many_outputs, 1000, 500), **RANDOM),
    case("a random stump, 1,000,000 rows", partial(continuous, 10**6), max_depth=1, **RANDOM),
    case("500 one-hot columns, max_features sqrt", partial(one_hot, 20_000), **SQRT),
    case("2,000 classes, random", partial(continuous, 4000, 2000), **RANDOM),
    case(
        "a forest, 500 classes, entropy",
        partial(continuous, 2000, 500),
        "RandomForest",
        criterion="entropy",
    ),
    case("extra trees, 100 classes", partial(continuous, 5000, 100), "ExtraTrees"),
    case("extra trees on sparse text", tables.text_like, "ExtraTrees"),
    case(
        "extra trees, 3 outputs, uneven weights", partial(weighted_outputs, 5000, 3), "ExtraTrees"
    ),
    case("a forest, 30 x 20,000", partial(continuous, 30, 2, 0, 20_000), "RandomForest"),
    case(
        "extra trees of 2,000 leaves",
        partial(continuous, 5000),
        "ExtraTrees",
        max_leaf_nodes=2000,
    ),
]


@pytest.mark.parametrize(("work", "table", "kind", "parameters"), CASES)
def test_fit(race, work, table, kind, parameters):
    X, y, weight = (*table(), None)[:3]
    classifies, is_forest = y.dtype.kind == "i", kind != "DecisionTree"
    name = kind + ("Classifier" if classifies else "Regressor")
    parameters = parameters | {"random_state": 0} | ({"n_estimators": 10} if is_forest else {})
    ours = getattr(flatcart, name)(n_jobs=1, **parameters)
    parameters.pop("categorical_features", None)
    theirs = getattr(sklearn.ensemble if is_forest else sklearn.tree, name)(**parameters)

    def loss(name, model):
        return np.mean(model.predict(X) != y if classifies else (model.predict(X) - y) ** 2)

    rivals = {SKLEARN: partial(theirs.fit, X, y, weight)}
    race(work, partial(ours.fit, X, y, weight), rivals, loss)
    # Ties fall differently, and random draws much more so.
    slack = 0.25 if is_forest or "splitter" in parameters else 0.01
    assert loss("flatcart", ours) <= loss(SKLEARN, theirs) * (1 + slack) + (
        0.04 if is_forest else 1e-9
    )
