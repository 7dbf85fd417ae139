"""Which rows and weights each tree gets, and that it is the exact tree of those."""

import numpy as np
import pytest
from forest_tables import CLASSIFIERS, numbers, raw
from numpy.testing import assert_allclose, assert_array_equal
from split_oracle import Oracle

from flatcart import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

CASES = [
    (RandomForestClassifier, {}),
    (RandomForestClassifier, {"max_features": None, "criterion": "entropy", "max_samples": 0.5}),
    (RandomForestClassifier, {"max_features": None, "class_weight": "balanced"}),
    (RandomForestClassifier, {"max_features": None, "class_weight": "balanced_subsample"}),
    (RandomForestClassifier, {"bootstrap": False, "min_weight_fraction_leaf": 0.05}),
    (RandomForestRegressor, {}),
    (RandomForestRegressor, {"max_features": 2, "min_samples_leaf": 3, "max_samples": 150}),
    (RandomForestRegressor, {"max_leaf_nodes": 6, "min_impurity_decrease": 0.01}),
    (RandomForestRegressor, {"monotonic_cst": {"size": 1}}),
    *[
        (RandomForestRegressor, {"criterion": criterion, "max_depth": 3, "quantile": 0.8})
        for criterion in ("absolute_error", "quantile", "poisson", "gamma", "tweedie")
    ],
    (ExtraTreesClassifier, {}),
    (ExtraTreesRegressor, {"bootstrap": True}),
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("kind", "parameters"), CASES)
@pytest.mark.slow
def test_each_member_against_the_oracle_on_its_bootstrap(kind, parameters, weighted):
    X, y = raw(kind, 50)
    y = y if kind in CLASSIFIERS else np.exp(y / 3)
    weight = np.random.default_rng(0).choice([0, 0.5, 1, 2.5], 50) if weighted else None
    model = kind(3, random_state=1, **parameters).fit(X, y, weight)
    data, settings, *_ = model._read_problem(X, y, weight)
    for tree, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        counts = np.bincount(rows, minlength=50).astype(float)
        if parameters.get("class_weight") == "balanced_subsample":
            drawn = np.bincount(data.y[rows, 0], minlength=3)
            counts *= len(rows) / np.count_nonzero(drawn) / np.maximum(drawn, 1)[data.y[:, 0]]
        drawn_data = data._replace(weight=counts) if model.bootstrap else data
        Oracle(drawn_data, settings).check(tree.tree_.arrays)


def test_weights_are_chances():
    X, y = numbers(RandomForestRegressor)
    weight = np.repeat([0.0, 1.0, 3.0], 100)
    y[:100] = np.nan
    model = RandomForestRegressor(50, max_depth=1, random_state=0).fit(X, y, weight)
    weight[:] = 1  # the model has its own copy
    shares = np.bincount(np.concatenate(model.estimators_samples_) // 100) / (50 * 300)
    assert_allclose(shares, [0, 0.25, 0.75], atol=0.015)
    assert shares[0] == 0


@pytest.mark.parametrize(
    ("max_samples", "weight", "n_draws"),
    [
        (None, None, 300),
        (None, 2, 300),
        (40, 2, 40),
        (0.5, None, 150),
        (0.5, 2, 300),
        (1.5, 1, 450),
    ],
)
def test_the_number_of_draws(max_samples, weight, n_draws):
    model = RandomForestRegressor(2, max_samples=max_samples)
    model.fit(*numbers(RandomForestRegressor), weight)
    assert list(map(len, model.estimators_samples_)) == [n_draws] * 2
    assert model[0].tree_.weighted_n_node_samples[0] == n_draws


def test_a_share_of_tiny_weights_warns():
    with pytest.warns(UserWarning, match="draws only 1 row") as caught:
        RandomForestRegressor(2, max_samples=0.5).fit(*numbers(RandomForestRegressor), 1 / 300)
    assert caught[0].filename == __file__


def test_without_a_bootstrap_each_tree_has_every_row():
    model = ExtraTreesRegressor(2).fit(*numbers(ExtraTreesRegressor))
    assert_array_equal(model.estimators_samples_, [np.arange(300)] * 2)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
def test_balancing_evens_out_the_weight_of_the_classes(kind, class_weight):
    X, y = numbers(kind)
    model = kind(60, max_depth=1, class_weight=class_weight, random_state=0).fit(X, y, 1 + 4 * y)
    roots = np.array([tree.tree_.value[0, 0] for tree in model])
    is_by_chance = model.bootstrap and class_weight == "balanced"
    assert_allclose(
        roots.mean(axis=0) if is_by_chance else roots, 1 / 3, 0.05 if is_by_chance else 1e-9
    )


@pytest.mark.parametrize("class_weight", [None, "balanced_subsample"])
def test_a_class_that_a_tree_did_not_draw_keeps_its_column(class_weight):
    X, y = numbers(RandomForestClassifier)
    y[0] = -1
    model = RandomForestClassifier(20, class_weight=class_weight, random_state=0).fit(X, y)
    lacking = [0 not in rows for rows in model.estimators_samples_]
    assert any(lacking)
    assert [tree.predict_proba(X[:1])[0, 0] == 0 for tree in model] == lacking


def test_poisson_where_a_bootstrap_draws_only_zeros():
    X, y = numbers(RandomForestRegressor)[0], np.append(1.0, np.zeros(299))
    model = RandomForestRegressor(20, criterion="poisson", random_state=0).fit(X, y)
    assert 0 < model.predict(X[:1])[0] < 1
