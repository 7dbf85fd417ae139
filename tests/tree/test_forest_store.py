"""A `Forest` against the trees that went into it, and against a loop over them."""

import copy
import os
import pickle
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from random_trees import obvious_leaves, probing_rows, random_tree
from scipy import sparse
from sklearn import ensemble

import flatcart
from flatcart._engine.predict.forest import predictor
from flatcart._inputs.matrices import sparse_rows
from flatcart._model.forest import Forest

Classifier, Regressor = flatcart.DecisionTreeClassifier, flatcart.DecisionTreeRegressor
ROUNDED = "value", "impurity", "weighted_n_node_samples"


def table(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n_rows)


def in_classes(y, n_classes):
    return y.argsort().argsort() * n_classes // len(y)


def two_outputs(y):
    return np.column_stack([in_classes(y, 2), in_classes(np.sin(y), 5)])


GROWN = {
    "regression": (Regressor, {}, np.asarray),
    "far from zero": (Regressor, {}, lambda y: y + 1e9),
    "huge": (Regressor, {}, lambda y: y * 1e200),
    "two targets": (Regressor, {"min_samples_leaf": 4}, lambda y: np.column_stack([y, y * y])),
    "median": (Regressor, {"criterion": "absolute_error"}, np.asarray),
    "poisson": (Regressor, {"criterion": "poisson"}, np.abs),
    "monotonic": (Regressor, {"monotonic_cst": [1, -1, 0, 0, 0]}, np.asarray),
    "pruned": (Regressor, {"ccp_alpha": 0.02}, np.asarray),
    "no splits": (Regressor, {}, np.ones_like),
    "pure": (Classifier, {}, lambda y: in_classes(y, 2)),
    "one class": (Classifier, {}, lambda y: in_classes(y, 1)),
    "entropy": (Classifier, {"criterion": "entropy", "max_depth": 5}, lambda y: in_classes(y, 7)),
    "balanced": (Classifier, {"class_weight": "balanced", "max_depth": 4}, lambda y: y > 1),
    "two labels": (Classifier, {"min_samples_leaf": 2}, two_outputs),
}


def grown_trees(case):
    kind, parameters, target = GROWN[case]
    X, y = table()
    weights = np.random.default_rng(1).poisson(size=(4, len(X)))
    models = [kind(max_features=3, random_state=seed, **parameters) for seed in range(4)]
    trees = [m.fit(X, target(y), w).tree_ for m, w in zip(models, weights, strict=True)]
    return trees, models[0].criterion


def random_trees(n_levels=0, n_classes=(1,)):
    trees = [random_tree(n, n, 5, n_levels, n_classes) for n in (40, 0, 1, 300, 7)]
    return [*trees, random_tree(2, 600, 5, n_levels, n_classes, left_share=0.9999)]


def rows_for(trees, n_rows, dtype=np.float64):
    X = probing_rows(0, trees[3], n_rows, dtype)
    if len(trees[3].levels):
        X[:, 0] = np.where(abs(X[:, 0]) < 1e-3, 0, X[:, 0])  # codes are whole, or far from it
    return X


def looped_average(trees, X):
    return sum(tree.fractions(X) for tree in trees) / len(trees)


def assert_same_state(found, expected):
    for name, array in expected.state().items():
        np.testing.assert_array_equal(found.state()[name], array, name, strict=True)


def assert_holds(forest, trees):
    assert forest.node_counts.tolist() == [tree.node_count for tree in trees]
    for found, tree in zip(forest, trees, strict=True):
        found.replace()  # which checks it
        for name, array in tree.arrays._asdict().items():
            exact = tree.feature < 0 if name in ROUNDED else ...
            np.testing.assert_array_equal(getattr(found, name)[exact], array[exact], strict=True)
            np.testing.assert_allclose(getattr(found, name), array, 1e-11, err_msg=name)


@pytest.mark.parametrize("case", GROWN)
def test_grown_trees_come_back_and_predict_alike(case):
    trees, criterion = grown_trees(case)
    forest, X = pickle.loads(pickle.dumps(Forest.of_trees(trees, criterion))), table(300, 1)[0]
    assert_holds(forest, trees)
    np.testing.assert_array_equal(forest.average(X, False, 1), looped_average(trees, X))
    assert forest.used_features == frozenset().union(*(tree.used_features for tree in trees))


@pytest.mark.parametrize("criterion", [None, "entropy"])
@pytest.mark.parametrize("n_classes", [(1,), (1, 1), (3,), (2, 4)])
def test_figures_that_follow_no_rule_are_kept(criterion, n_classes):
    trees = random_trees(100, n_classes)
    assert_holds(Forest.from_state(Forest.of_trees(trees, criterion).state()), trees)


@pytest.mark.parametrize("case", ["regression", "two targets", "pure", "entropy", "two labels"])
def test_figures_that_follow_are_left_out(case):
    forest = Forest.of_trees(*grown_trees(case))
    state = forest.state()
    impure_leaves = sum(np.count_nonzero(tree.impurity[tree.feature < 0]) for tree in forest)
    assert len(state["impurity"]) - impure_leaves + len(state["split_value"]) < 10


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_levels", [0, 8, 33, 200, 5000])
@pytest.mark.parametrize("n_rows", [0, 1, 50, 700])
def test_leaves_are_those_of_the_obvious_walk(dtype, n_levels, n_rows):
    trees = random_trees(n_levels)
    forest, X = Forest.of_trees(trees, None), rows_for(trees, n_rows, dtype)
    for rows in X, np.where(np.isnan(X), 0, X):
        expected = np.column_stack([obvious_leaves(tree, rows) for tree in trees])
        for held in rows, np.asfortranarray(rows), sparse_rows(sparse.csr_array(rows)):
            np.testing.assert_array_equal(forest.apply(held, False, 2), expected)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f2", ">f4", "g"])
def test_any_dtype_and_strides(dtype):
    trees, X = random_trees(8), (abs(table()[0]) * 2).astype(dtype)[::-2, ::-1]
    found = Forest.of_trees(trees, None).average(X, False, 1)
    np.testing.assert_array_equal(found, looped_average(trees, X.astype(float)))


@pytest.mark.parametrize("n_features", [1, 31, 32, 33, 200])
def test_narrow_and_wide_rows(n_features):
    trees = [random_tree(seed, 500, n_features) for seed in range(3)]
    X = np.random.default_rng(0).normal(size=(3000, n_features))
    X[abs(X) < 1] = 0
    forest, expected = Forest.of_trees(trees, None), looped_average(trees, X)
    for held in X, sparse_rows(sparse.csr_array(X)):
        np.testing.assert_array_equal(forest.average(held, False, 1), expected)


@pytest.mark.parametrize("n_levels", [0, 8, 200, 5000])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_many_rows_are_partitioned_down_to_the_obvious_leaves(n_levels, has_gaps, monkeypatch):
    """A row on a threshold stops the partition of its node, so few of these are."""
    monkeypatch.setattr("flatcart._engine.predict.forest.tiles.has_avx512", lambda: False)
    trees, rng = random_trees(n_levels), np.random.default_rng(0)
    probes = rows_for(trees, 5000)
    X = np.where(rng.random(probes.shape) < 0.002, probes, rng.normal(size=probes.shape))
    X[:, 0] = probes[:, 0] if n_levels else X[:, 0]
    X[np.isnan(X) | (rng.random(X.shape) < 0.1)] = np.nan if has_gaps else 0.25
    expected = np.column_stack([obvious_leaves(tree, X) for tree in trees])
    np.testing.assert_array_equal(Forest.of_trees(trees, None).apply(X, False, 1), expected)


@pytest.mark.parametrize("n_classes", [(2,), (7,), (2, 3)])
@pytest.mark.parametrize("last_scale", [1, 50, -50])
def test_the_majority_is_that_of_all_trees_whatever_their_values(n_classes, last_scale):
    trees = random_trees(n_classes=n_classes)
    trees = [*[trees[0]] * 8, *trees[:-1], trees[-1].replace(value=trees[-1].value * last_scale)]
    forest, X = Forest.of_trees(trees, None), rows_for(trees, 700)
    expected = looped_average(trees, X).argmax(axis=2)
    np.testing.assert_array_equal(forest.majority(X, False, 2), expected)


@pytest.mark.parametrize("leaf", [1, 10])
def test_settled_rows_skip_the_last_trees_and_ties_go_to_the_first_class(leaf):
    X, y = table()
    model = flatcart.RandomForestClassifier(10, min_samples_leaf=leaf, random_state=0)
    forest, X = model.fit(X, in_classes(y, 2)).forest_, table(1000, seed=1)[0]
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    n_trees = forest._linked().sums(X, False, 1, None, until_settled=True).sum(axis=1).round()
    assert (n_trees.min(), n_trees.max()) == (6, 10)


def test_float32_can_be_read_as_printed():
    trees = [tree.replace(threshold=tree.threshold.clip(-9, 9).round(1)) for tree in random_trees()]
    forest, X = Forest.of_trees(trees, None), table(3000)[0].round(1).astype(np.float32)
    expected = np.column_stack([tree.for_float32().apply(X) for tree in trees])
    np.testing.assert_array_equal(forest.apply(X, True, 1), expected)
    assert (forest.apply(X, False, 1) != expected).any()


@pytest.mark.parametrize("n_classes", [(1,), (3,)])
def test_averages_have_the_same_bits_for_any_threads_and_batches(n_classes):
    trees = random_trees(n_classes=n_classes) * 10
    forest, X = Forest.of_trees(trees, None), table(12_000)[0]
    expected = looped_average(trees, X)
    np.testing.assert_array_equal(forest.average(X, False, 2), expected)
    with ThreadPoolExecutor(3) as pool:
        batches = np.split(X, [1, 3, 100, 357, 3000])
        parts = list(pool.map(lambda rows: forest.average(rows, False, 2), batches))
    np.testing.assert_array_equal(np.concatenate(parts), expected)


@pytest.mark.parametrize("n_rows", [20, 3000])
def test_only_counted_trees_are_averaged(n_rows):
    trees, X = random_trees(), table(n_rows)[0]
    counted = np.random.default_rng(0).random((len(trees), n_rows)) < 0.4
    counted[:, 0] = False
    sums = sum(tree.mean(X)[:, 0] * mask for tree, mask in zip(trees, counted, strict=True))
    found = Forest.of_trees(trees, None).average(X, False, 2, counted)
    np.testing.assert_array_equal(found[:, 0, 0], sums / np.maximum(counted.sum(axis=0), 1))


def test_the_state_does_not_depend_on_how_trees_were_joined():
    trees = [*grown_trees("pure")[0], *grown_trees("balanced")[0]]
    halves = [Forest.of_trees(half, "gini") for half in (trees[:3], trees[3:])]
    assert_same_state(Forest.join(halves), Forest.of_trees(trees, "gini"))
    assert_holds(Forest.join(halves), trees)


def test_it_is_a_sequence_that_tells_of_its_splits():
    trees = random_trees(40)
    forest = Forest.of_trees(trees, None)
    assert [tree.node_count for tree in (forest[-1], *forest[1:3])] == [1201, 1, 3]
    assert forest.highest_levels().tolist() == [39, -1, -1, -1, -1]
    expected = np.concatenate([tree.threshold[tree.feature == 2] for tree in trees])
    np.testing.assert_array_equal(forest.thresholds_of(2), expected)


def test_mistakes_are_named():
    forest = Forest.of_trees(random_trees(), None)
    with pytest.raises(IndexError, match="no tree 6"):
        forest[6]
    with pytest.raises(ValueError, match="reads 5 columns"):
        forest.apply(np.zeros((2, 4)), False, 1)
    with pytest.raises(ValueError, match="counted has shape"):
        forest.average(np.zeros((2, 5)), False, 1, np.ones((2, 6), bool))
    with pytest.raises(ValueError, match="same columns"):
        Forest.of_trees([random_tree(0, 3), random_tree(0, 3, n_features=6)], None)
    with pytest.raises(ValueError, match="at least one"):
        Forest.join([])


@pytest.mark.parametrize("case", ["random", "entropy", "regression"])
def test_a_damaged_state_is_refused_or_sound(case):
    trees = random_trees(40, (3,))[:3] if case == "random" else grown_trees(case)[0]
    forest, X = Forest.of_trees(trees, None), table(30)[0]
    rng, n_refused = np.random.default_rng(0), 0
    for name in list(forest.state()) * 15:
        state = forest.state()
        array, harm = state[name], rng.integers(6)
        if harm < 3 and len(array):
            array.view(np.uint8)[rng.integers(array.nbytes)] = rng.choice([0, 1, 255, 127, 9])
        else:
            state[name] = [array[1:], array[None], array != 0, np.tile(array, 2), None, -array][
                harm
            ]
        try:
            damaged = Forest.from_state(state)
        except ValueError:
            n_refused += 1
            continue
        if damaged.n_features == 5 and damaged.n_classes.max() < 1000:
            checked = [tree.replace() for tree in damaged]
            np.testing.assert_array_equal(damaged.average(X, False, 1), looped_average(checked, X))
    assert n_refused > 100


@pytest.mark.parametrize(
    ("kind", "n_classes", "leaf"),
    [
        ("RandomForestRegressor", 0, 1),
        ("ExtraTreesRegressor", 0, 1),
        ("RandomForestClassifier", 2, 1),
        ("RandomForestClassifier", 2, 5),
        ("RandomForestClassifier", 30, 5),
        ("ExtraTreesClassifier", 300, 1),
    ],
)
def test_it_is_a_fraction_of_scikit_learns_size(kind, n_classes, leaf):
    X, y = table(3000)
    y = in_classes(y, n_classes) if n_classes else y
    options = {"n_estimators": 4, "min_samples_leaf": leaf, "random_state": 0}
    theirs = len(pickle.dumps(getattr(ensemble, kind)(**options).fit(X, y)))
    state = getattr(flatcart, kind)(**options).fit(X, y).forest_.state()
    Forest.from_state(state).average(X, False, 1)
    tracemalloc.start()
    forest = Forest.from_state(state)
    forest.average(X, False, 1)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(pickle.dumps(forest)) < theirs / 5
    assert held < theirs / 3


@pytest.mark.parametrize("run_values", [1, 700, 10**6])
def test_trees_expanded_together_are_those_expanded_alone(run_values, monkeypatch):
    monkeypatch.setattr("flatcart._model.forest._RUN_VALUES", run_values)
    leaf = random_tree(0, 0)
    forest = Forest.of_trees([leaf, *random_trees(8), leaf], None)
    alone = forest[:]
    for found, tree in zip(forest, alone, strict=True):
        for array, expected in zip(found.arrays, tree.arrays, strict=True):
            np.testing.assert_array_equal(array, expected, strict=True)
    sums = sum(tree.compute_feature_importances() for tree in alone)
    np.testing.assert_allclose(forest.compute_feature_importances(), sums / sums.sum(), 1e-12)


@pytest.mark.parametrize(("scale", "message"), [(1e200, "overflows"), (1e-200, "underflows")])
def test_importances_are_refused_if_any_impurity_is_out_of_range(scale, message):
    X, y = table(50)
    trees = [flatcart.DecisionTreeRegressor().fit(X, y * unit).tree_ for unit in (1, scale)]
    with pytest.raises(ValueError, match=message):
        Forest.of_trees(trees, None).compute_feature_importances()


def test_a_deep_copy_shares_the_trees_and_outlives_a_new_fit():
    X, y = table(50)
    for model in flatcart.DecisionTreeRegressor(), flatcart.RandomForestRegressor(3):
        twin, before = copy.deepcopy(model.fit(X, y)), model.predict(X)
        assert twin._grown() is model._grown()
        model.fit(X, -y)
        np.testing.assert_array_equal(twin.predict(X), before)


def test_importances_are_scikit_learns():
    theirs = ensemble.RandomForestRegressor(5, random_state=0).fit(*table())
    trees = [flatcart.from_sklearn(member).tree_ for member in theirs.estimators_]
    found = Forest.of_trees(trees, None).compute_feature_importances()
    np.testing.assert_allclose(found, theirs.feature_importances_, 1e-9)


@pytest.mark.skipif(sys.platform != "linux", reason="signals and forks")
@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.slow
@pytest.mark.usefixtures("hearing_ctrl_c")
def test_ctrl_c_ends_a_walk_within_a_tree(monkeypatch, n_threads):
    chain = random_tree(0, 20_000, 1, left_share=0)
    forest = Forest.of_trees([chain.replace(threshold=np.full(40_001, -2.0))], None)
    walk, jobs = predictor.walk_block, []

    def interrupted_walk(job, start, *others):
        jobs.append(job)
        if start == 0:
            time.sleep(0.2)  # Python misses a signal that comes just as a thread begins to wait
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        walk(job, start, *others)

    forest.average(np.zeros((600, 1)), False, 1)
    monkeypatch.setattr(predictor, "walk_block", interrupted_walk)
    with pytest.raises(KeyboardInterrupt):
        forest.average(np.zeros((2_000_000, 1)), False, n_threads)
    assert np.count_nonzero(jobs[0].sums) < 500_000


@pytest.mark.skipif(sys.platform != "linux", reason="signals and forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_predicts_on_threads_too():
    forest, X = Forest.of_trees(random_trees(), None), table(20_000)[0]
    expected = forest.average(X, False, 2)
    if (pid := os.fork()) == 0:
        status = 1
        try:
            signal.alarm(100)
            status = int((forest.average(X, False, 2) != expected).any())
        finally:
            os._exit(status)
    assert os.waitpid(pid, 0)[1] == 0
