"""Pruning, explaining, saving and deploying."""

import pickle
from functools import cache, partial

import numpy as np
import pytest
import sklearn.tree
import tables
from report import SKLEARN
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

import flatcart

SECTION = "Prune, export and save"


def test_pruning_path(race):
    X, y = tables.continuous(40_000)

    def path(library):
        return library.DecisionTreeRegressor().cost_complexity_pruning_path(X, y).ccp_alphas

    rivals = {SKLEARN: partial(path, sklearn.tree)}
    answers = race("pruning path, 40,000 rows", partial(path, flatcart), rivals)
    np.testing.assert_allclose(answers["flatcart"][-1000:], answers[SKLEARN][-1000:], rtol=1e-6)


def test_cross_validation(race):
    X, y = tables.continuous(20_000)
    grid = {"ccp_alpha": np.geomspace(1e-5, 1e-1, 20)}
    search = GridSearchCV(sklearn.tree.DecisionTreeRegressor(), grid, cv=5)
    ours = partial(flatcart.DecisionTreeRegressorCV(cv=5).fit, X, y)
    work = "choose alpha by 5 folds, 20,000 rows (GridSearchCV, 20 alphas)"
    answers = race(work, ours, {SKLEARN: partial(search.fit, X, y)})
    assert 0.4 < answers["flatcart"].ccp_alpha_ / search.best_params_["ccp_alpha"] < 2.5


@cache
def large_trees():
    theirs = sklearn.tree.DecisionTreeRegressor().fit(*tables.continuous(100_000))
    return flatcart.from_sklearn(theirs), theirs


@pytest.mark.parametrize("name", ["text", "graphviz", "dict", "rules", "sql", "onnx"])
def test_export(race, name):
    (ours, theirs), function = large_trees(), f"export_{name}"
    sql = {"dialect": "duckdb", "max_leaves": ours.get_n_leaves()}
    options = {"text": {"max_depth": 1000}, "sql": sql}.get(name, {})
    rivals = {}
    if hasattr(sklearn.tree, function):
        rivals[SKLEARN] = partial(getattr(sklearn.tree, function), theirs, **options)
    export = partial(getattr(flatcart, function), ours, **options)
    assert race(f"{function}, 200,000 nodes", export, rivals)["flatcart"]


def small_trees():
    theirs = sklearn.tree.DecisionTreeRegressor(max_depth=6).fit(*tables.continuous(5000))
    return flatcart.from_sklearn(theirs), theirs


@cache
def forests():
    theirs = RandomForestClassifier(random_state=0).fit(*tables.continuous(5000, 2))
    return flatcart.from_sklearn(theirs), theirs


SAVED = {"200,000 nodes": large_trees, "depth 6": small_trees, "a forest of 100 trees": forests}


@pytest.mark.parametrize("step", ["save", "load"])
@pytest.mark.parametrize("name", SAVED)
def test_files(race, name, step, tmp_path):
    (ours, theirs), own_file, pickled = SAVED[name](), tmp_path / "ours", tmp_path / "theirs"
    steps = {
        "save": (
            lambda: flatcart.save(ours, own_file),
            lambda: pickled.write_bytes(pickle.dumps(theirs)),
        ),
        "load": (lambda: flatcart.load(own_file), lambda: pickle.loads(pickled.read_bytes())),
    }
    for save in steps["save"]:
        save()
    race(f"{step}, {name} (pickle)", steps[step][0], {SKLEARN: steps[step][1]})
    X = tables.continuous(1000, seed=1)[0]
    loaded = flatcart.load(own_file)
    np.testing.assert_array_equal(loaded.predict(X), theirs.predict(X))
    if hasattr(theirs, "tree_"):
        np.testing.assert_array_equal(loaded.tree_.value, theirs.tree_.value)
