"""The discount of features with many levels, against the oracle and across the searches."""

import numpy as np
import pytest
from problems import (
    ADDITIVE,
    CRITERIA,
    HISTOGRAMS,
    STARVED,
    as_sparse,
    assert_same_splits,
    grow,
    make_problem,
    make_target,
    slow_after,
)
from split_oracle import Oracle

from flatcart._engine import Dataset, Settings


def with_levels(seed, criterion, n_rows, n_levels, **overrides):
    """Beside the usual columns, one of levels that tell something, and one of mere names."""
    data, settings = make_problem(seed, criterion, n_rows, min_impurity_decrease=0, **overrides)
    rng = np.random.default_rng(seed)
    ranks = data.y[:, 0].argsort().argsort() / n_rows
    telling = ((ranks + rng.random(n_rows) * rng.choice([0.3, 1, 3])) * 0.8 * n_levels).astype(int)
    X = np.column_stack([data.X, telling % n_levels, rng.integers(n_levels, size=n_rows)])
    X[rng.random(n_rows) < 0.1, -2] = np.nan
    weight = None if seed % 2 else rng.choice([0.3, 1, 9], n_rows)
    data = data._replace(X=X, weight=weight, n_levels=np.append(data.n_levels, [n_levels] * 2))
    return data, settings._replace(monotonic=None, discount_levels_above=n_levels - 1)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", slow_after(2, range(8)))
@pytest.mark.slow
def test_each_search_matches_the_oracle(criterion, seed):
    data, settings = with_levels(seed, criterion, 40, 5, random_splits=seed == 7, max_depth=4)
    for budget in None, HISTOGRAMS:
        Oracle(data, settings).check(grow(data, settings, budget=budget))


@pytest.mark.parametrize("criterion", ADDITIVE)
@pytest.mark.parametrize("seed", range(6))
def test_the_searches_agree_on_hundreds_of_levels(criterion, seed):
    data, settings = with_levels(seed, criterion, 3000, [40, 300, 900][seed % 3], max_depth=5)
    presorted = grow(as_sparse(data), settings)
    for budget in HISTOGRAMS, STARVED:
        assert_same_splits(presorted, grow(data, settings, budget=budget))


def test_the_oracle_notices_a_missing_discount():
    X = np.column_stack([np.arange(8.0), [0, 0, 0, 0, 1, 1, 1, 1]])
    y = np.array([[0.0, 0, 0, 1, 0, 1, 1, 1]]).T
    data = Dataset(X, y, None, np.array([8, 0], np.int64), None)
    settings = Settings("squared_error", 1, discount_levels_above=7)
    assert grow(data, settings).feature[0] == 1
    with pytest.raises(AssertionError, match="all noise"):
        Oracle(data, settings).check(grow(data, settings._replace(discount_levels_above=8)))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_column_of_identifiers_changes_nothing(criterion):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 4, (500, 2)), rng.permutation(500)]).astype(float)
    y = make_target(rng, X[:, :2], criterion, 3)[:, None]
    classes = np.array([3], np.int64) if y.dtype == np.int32 else None
    data = Dataset(X, y, None, np.array([0, 0, 500], np.int64), classes)
    settings = Settings(criterion, discount_levels_above=12)
    without = data._replace(X=X[:, :2], n_levels=data.n_levels[:2])
    assert_same_splits(grow(data, settings), grow(without, settings))


@pytest.mark.parametrize("weighting", ["balanced", "survey", "exposure"])
def test_uneven_weights_do_not_make_noise_look_real(weighting):
    rng, n_rows = np.random.default_rng(0), 20_000
    y, weight = rng.standard_normal(n_rows), np.exp(1.5 * rng.standard_normal(n_rows))
    if weighting == "balanced":
        y = (y > 1.9).astype(float)
        weight = np.where(y, 1 / y.mean(), 1 / (1 - y.mean()))
    if weighting == "exposure":
        y /= np.sqrt(weight)
    X = rng.integers(0, 200, (n_rows, 1)).astype(float)
    data = Dataset(X, y[:, None], weight, np.array([200], np.int64), None)
    settings = Settings("squared_error", 1, discount_levels_above=12)
    assert len(grow(data, settings).left) == 1
    assert len(grow(data._replace(y=data.y + X % 2), settings).left) == 3


def test_limits_apply_to_the_whole_gain():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 20, (200, 1)).astype(float)
    data = Dataset(X, X % 2 + rng.standard_normal((200, 1)), None, np.array([20], np.int64), None)
    tree = grow(data, Settings("squared_error", 1))
    loss = tree.impurity * tree.n_node_samples / 200
    settings = Settings("squared_error", 1, discount_levels_above=12)
    for budget in None, HISTOGRAMS:
        limited = settings._replace(min_impurity_decrease=0.99 * (loss[0] - loss[1] - loss[2]))
        assert_same_splits(grow(data, limited, budget=budget), tree)
