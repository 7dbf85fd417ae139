"""Each search, forced on the same awkward input, against the oracle and against the other."""

import numpy as np
import pytest
from problems import (
    ADDITIVE,
    CRITERIA,
    HISTOGRAMS,
    MIXED,
    STARVED,
    as_sparse,
    assert_identical,
    assert_same_splits,
    classifies,
    grow,
    make_problem,
    make_target,
    slow_after,
)
from split_oracle import Oracle

from flatcart._engine import Dataset, Settings
from flatcart._engine.criteria import tweedie
from flatcart._engine.histogram import frontier


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", slow_after(12, range(40)))
def test_presorted_search_matches_the_oracle(criterion, seed):
    data, settings = make_problem(seed, criterion, 40)
    tree = grow(data, settings)
    Oracle(data, settings).check(tree)
    assert_identical(tree, grow(as_sparse(data), settings))


def test_levels_are_ordered_by_the_class_that_keeps_its_digits():
    data, settings = make_problem(9420, "entropy", 12)
    data = data._replace(weight=10 ** np.random.default_rng(420).uniform(-25, 0, 12))
    Oracle(data, settings).check(grow(data, settings))


def test_a_light_side_is_not_refused_because_its_weight_rounds_below_zero():
    data, settings = make_problem(7096, "absolute_error", 14)
    Oracle(data, settings).check(grow(data, settings))


@pytest.mark.parametrize("criterion", ADDITIVE)
@pytest.mark.parametrize("seed", slow_after(1, range(40, 52)))
def test_histogram_search_matches_the_oracle(criterion, seed):
    data, settings = make_problem(seed, criterion, 700, max_depth=3)  # several values to a bin
    Oracle(data, settings).check(grow(data, settings, budget=HISTOGRAMS))


@pytest.mark.parametrize("criterion", ADDITIVE)
@pytest.mark.parametrize("seed", range(52, 72))
@pytest.mark.slow
def test_searches_give_the_same_tree(criterion, seed):
    draws = {"max_features": 1} if seed % 4 == 0 else {}
    data, settings = make_problem(seed, criterion, 3000, most_levels=400, max_depth=6, **draws)
    if data.weight is not None:  # far lighter rows make cuts tie that are not the same
        data = data._replace(weight=np.where(data.weight < 1e-6, 0.5, data.weight))
    presorted = grow(as_sparse(data), settings)
    for budget in HISTOGRAMS, STARVED, MIXED:
        bounded = grow(data, settings, budget=budget)
        assert_same_splits(presorted, bounded)
        np.testing.assert_allclose(presorted.impurity, bounded.impurity, rtol=1e-7)


@pytest.mark.parametrize("criterion", ADDITIVE)
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_light_rows_beside_one_that_is_nearly_all_the_weight(criterion, seed):
    rng = np.random.default_rng(seed)
    X, weight = rng.standard_normal((24, 2)), 10 ** rng.uniform(-25, -19, 24)
    weight[0] = 1
    classes = np.array([4]) if classifies(criterion) else None
    y = rng.integers(1, 4, (24, 1)).astype(float if classes is None else np.int32)
    data, settings = Dataset(X, y, weight, np.zeros(2, np.int64), classes), Settings(criterion, 2)
    for budget in None, HISTOGRAMS:
        Oracle(data, settings).check(grow(data, settings, budget=budget))


def spike(rng, x):
    """Twelve neighbours, far fewer than a bin holds, and in the middle of one."""
    order = np.argsort(x)
    return np.isin(np.arange(len(x)), order[len(x) // 3 + 7 :][:12])


HARD_TARGETS = {
    "spike": lambda rng, x: 1e4 * spike(rng, x) + rng.random(len(x)),
    "outlier": lambda rng, x: 1e13 * (x == np.median(x[1:])) + rng.random(len(x)) + (x > 1),
    "step": lambda rng, x: 1e9 * (x > 0.3) + rng.random(len(x)) + (abs(x) > 1),
    "noise": lambda rng, x: rng.random(len(x)),
}


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("target", HARD_TARGETS)
@pytest.mark.parametrize("wild", [False, True])
@pytest.mark.slow
def test_bounds_hold_on_large_nodes(criterion, target, wild):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60_000, 3))
    y = HARD_TARGETS[target](rng, X[:, 1])[:, None]
    weight = 10 ** rng.uniform(-25, 0, len(X)) if wild else None
    data, settings = Dataset(X, y, weight, np.zeros(3, np.int64), None), Settings(criterion, 4)
    presorted = grow(as_sparse(data), settings)
    for budget in HISTOGRAMS, STARVED._replace(probe_bytes=100_000):
        bounded = grow(data, settings, budget=budget)
        np.testing.assert_array_equal(presorted.feature, bounded.feature)
        losses = [tree.impurity * tree.weighted_n_node_samples for tree in (presorted, bounded)]
        np.testing.assert_allclose(*losses, rtol=1e-6)
        if not wild:
            assert_same_splits(presorted, bounded)


@pytest.mark.parametrize("power", [1, 1.001, 1.2, 1.5, 1.8, 1.999, 2])
def test_tweedies_rough_score_is_never_below_its_exact_one(power, monkeypatch):
    """Cuts are dropped on the rough score alone. The formulas run here as plain Python."""
    for name in "_unit_score", "_box_cox":
        monkeypatch.setattr(tweedie, name, getattr(tweedie, name).function)
    monkeypatch.setattr(tweedie, "smaller", min)
    score, steps = tweedie._unscaled_score.function, np.geomspace(1e-15, 1, 200)
    ratios = [*np.geomspace(1e-100, 1e100, 200), *(1 - steps[:-1]), *(1 + steps)]
    if power < 2:
        ratios.append(0.0)
    for mean, weight in (1.0, 1.0), (3e-7, 1e5), (7e8, 1e-20):
        for ratio in ratios:
            side = weight, mean * weight * (ratio - 1), mean * weight * ratio
            exact = score(power, mean, *side, rough=False)
            assert score(power, mean, *side, rough=True) >= exact * (1 - 1e-12), ratio


def test_bounds_prune(monkeypatch):
    """Without this, the tests above could pass by sorting everything."""
    fetched, search = [], frontier.search_intervals

    def spy(*arguments):
        fetched.append(arguments[-1].found.values)
        search(*arguments)

    monkeypatch.setattr(frontier, "search_intervals", spy)
    rng = np.random.default_rng(1)
    X = rng.standard_normal((50_000, 10))
    y = X[:, [3]] ** 2 + X[:, [7]] + rng.standard_normal((len(X), 1))
    grow(Dataset(X, y, None, np.zeros(10, np.int64), None), Settings("squared_error", 4))
    assert 0 < sum(map(len, fetched)) < 0.05 * 4 * X.size


@pytest.mark.parametrize("criterion", slow_after(1, ADDITIVE))
@pytest.mark.parametrize("seed", range(3))
def test_all_subsets_of_twelve_levels(criterion, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 11 + (seed == 0), (90, 1)).astype(float)
    X[: 5 * seed] = np.nan
    y = np.column_stack([make_target(rng, X, criterion, 4) for _ in range(2)])
    classes = np.array([4, 4]) if y.dtype == np.int32 else None
    data, settings = Dataset(X, y, None, np.array([12]), classes), Settings(criterion, 1)
    Oracle(data, settings).check(grow(data, settings))


def test_leaf_limit_forbids_the_ordered_cuts():
    X, y = np.repeat([0.0, 1, 2], [1, 10, 1])[:, None], np.repeat([0.0, 5, 9], [1, 10, 1])[:, None]
    data = Dataset(X, y, None, np.array([3]), None)
    for budget in None, HISTOGRAMS:
        tree = grow(data, Settings("squared_error", min_samples_leaf=2), budget=budget)
        assert tree.levels.tolist() == [0, 2]


def test_the_oracle_notices_a_worse_split():
    data, settings = make_problem(1, "squared_error", 40, most_levels=0)
    settings = Settings("squared_error", 2)
    with pytest.raises(AssertionError, match="missed"):
        Oracle(data, settings).check(grow(data, settings._replace(min_samples_leaf=19)))
