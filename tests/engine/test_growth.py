"""Random draws, best-first order, threads, units and dtypes."""

import heapq

import numpy as np
import pytest
from problems import (
    CRITERIA,
    HISTOGRAMS,
    MIXED,
    as_sparse,
    assert_identical,
    assert_same_splits,
    grow,
    make_problem,
    slow_after,
)
from split_oracle import Oracle

from flatcart._engine import Budget, Dataset, InfiniteValueError, Settings
from flatcart._engine.presorted import source


def regression(n_rows, n_features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features))
    y = X[:, :1] * X[:, -1:] + rng.standard_normal((n_rows, 1))
    return Dataset(X, y, None, np.zeros(n_features, np.int64), None)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("draws", [{"max_features": 1}, {"random_splits": True}])
@pytest.mark.parametrize("seed", range(8))
def test_drawn_splits_are_legal(criterion, draws, seed):
    data, settings = make_problem(seed, criterion, 40, **draws)
    tree = grow(data, settings)
    Oracle(data, settings).check(tree)
    assert_identical(tree, grow(as_sparse(data), settings))


@pytest.mark.parametrize("n_threads", [1, 3])
def test_sorting_on_demand_gives_the_presorted_tree(n_threads):
    data = regression(5000, 40)
    settings = Settings("squared_error", max_features=3, seed=5, n_threads=n_threads)
    data.X[:, ::2] = data.X[:, ::2].round()
    assert_identical(grow(data, settings), grow(as_sparse(data), settings))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(6))
def test_nodes_too_large_to_presort_give_the_same_tree(criterion, seed, monkeypatch):
    data, settings = make_problem(seed, criterion, 300, random_splits=seed == 0)
    presorted = grow(data, settings)
    monkeypatch.setattr(source, "_LISTED_CELLS", 100)
    assert_identical(grow(data, settings), presorted)


def test_a_huge_target_does_not_hide_the_others():
    data, settings = regression(200, 2), Settings("squared_error")
    y, weight = data.y.copy(), np.ones(200)
    y[0], weight[0] = 1e200, 0
    assert (grow(data._replace(y=y), settings).left < 0).sum() == 200
    dropped = data._replace(X=data.X[1:], y=data.y[1:])
    assert_identical(
        grow(data._replace(y=y * 1e100, weight=weight), settings._replace(max_depth=4)),
        grow(dropped._replace(y=dropped.y * 1e100), settings._replace(max_depth=4)),
    )


def test_random_thresholds_are_uniform():
    data = regression(50, 1)
    settings = Settings("squared_error", 1, random_splits=True)
    drawn = np.sort([grow(data, settings._replace(seed=seed)).threshold[0] for seed in range(999)])
    shares = (drawn - data.X.min()) / np.ptp(data.X)
    assert abs(shares - np.linspace(0, 1, 999)).max() < 0.06


def test_ties_are_spread_over_equal_columns():
    data = regression(2000, 1)
    data = data._replace(X=np.repeat(data.X, 4, axis=1), n_levels=np.zeros(4, np.int64))
    features = grow(data, Settings("squared_error")).feature
    assert np.bincount(features[features >= 0]).min() > 400


def test_splits_without_gain_are_taken():
    X = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    y = np.array([[0], [1], [1], [0]], np.int32)
    for budget in None, HISTOGRAMS:
        data = Dataset(X, y, None, np.zeros(2, np.int64), np.array([2]))
        assert len(grow(data, Settings("gini"), budget=budget).left) == 7


@pytest.mark.parametrize("budget", [None, MIXED])
@pytest.mark.parametrize("n_leaves", [2, 7, 150])
def test_best_first_takes_the_highest_gains(budget, n_leaves):
    data, settings = regression(20_000, 3), Settings("squared_error", n_threads=2)
    full = grow(data, settings)
    loss = full.impurity * full.weighted_n_node_samples
    gain = loss - loss[full.left] - loss[full.right]
    frontier, thresholds = [(-gain[0], 0)], []
    while len(thresholds) < n_leaves - 1:
        _, node = heapq.heappop(frontier)
        thresholds.append(full.threshold[node])
        for child in full.left[node], full.right[node]:
            if full.left[child] >= 0:
                heapq.heappush(frontier, (-gain[child], child))
    tree = grow(data, settings._replace(max_leaf_nodes=n_leaves), budget=budget)
    assert sorted(tree.threshold[tree.left >= 0]) == sorted(thresholds)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", slow_after(2, range(5)))
def test_threads_never_change_the_tree(criterion, seed):
    extra = [{}, {}, {"max_features": 1}, {"random_splits": True}, {"max_leaf_nodes": 99}][seed]
    data, settings = make_problem(seed, criterion, 40_000, most_levels=300, max_depth=14, **extra)
    alone = grow(data, settings)
    for n_threads in 2, 7:
        assert_identical(alone, grow(data, settings._replace(n_threads=n_threads)))


@pytest.mark.parametrize("criterion", ["squared_error", "quantile", "poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("scale", [1e-300, 1e-8, 3.0, 1e150, 1e300])
def test_units_do_not_matter(criterion, scale):
    data = regression(8000, 2)
    data = data._replace(y=abs(data.y), weight=np.random.default_rng(1).uniform(1, 2, 8000))
    settings = Settings(criterion, 9)
    tree = grow(data, settings)
    scaled = grow(data._replace(y=data.y * scale), settings)
    assert_same_splits(tree, scaled)
    np.testing.assert_allclose(scaled.value, tree.value * scale)
    assert_same_splits(tree, grow(data._replace(weight=data.weight * scale), settings))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"])
@pytest.mark.parametrize("budget", [None, HISTOGRAMS])
def test_any_dtype_and_strides_are_read_in_place(dtype, budget):
    data, settings = regression(400, 6), Settings("squared_error", 4)
    X = np.asfortranarray((20 * data.X).astype(int).astype(dtype))[::-1, ::2]
    data = data._replace(X=X, n_levels=data.n_levels[:3])
    clean = data._replace(X=np.ascontiguousarray(X, float))
    assert_identical(grow(data, settings, budget=budget), grow(clean, settings, budget=budget))


@pytest.mark.parametrize("n_rows", [30, 3000, 30_000])
@pytest.mark.parametrize("extra", [{}, {"max_features": 1}, {"random_splits": True}])
@pytest.mark.parametrize("form", [lambda data: data, as_sparse])
def test_infinity_is_found_by_every_search(n_rows, extra, form):
    data = regression(n_rows, 9)
    data.X[n_rows // 2, 7] = -np.inf
    with pytest.raises(InfiniteValueError) as caught:
        grow(form(data), Settings("squared_error", 1, n_threads=2, **extra))
    assert caught.value.feature == 7


def test_progress_rises_to_one():
    shares = []
    grow(regression(60_000, 5), Settings("squared_error"), shares.append)
    assert len(shares) > 5 and shares == sorted(shares) and 0.99 < shares[-1] <= 1


def test_a_dominant_small_node_may_share_a_grower_with_its_siblings():
    """The histogram search leaves nodes of 70 and 30 rows, which make one bundle."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 3))
    y = 100.0 * (X[:, :1] > np.quantile(X[:, 0], 0.7)) + rng.standard_normal((100, 1))
    data = Dataset(X, y, None, np.zeros(3, np.int64), None)
    settings = Settings("squared_error", n_threads=2)
    tree = grow(data, settings, budget=Budget(np.array([90], np.int64)))
    assert tree.n_node_samples[1] == 70
    assert_same_splits(tree, grow(data, settings))
