"""`estimators_`, used as the list that it is in scikit-learn."""

import copy
import pickle
import random

import numpy as np
import pytest
from forest_tables import KINDS, assert_same_forest, numbers, raw
from numpy.testing import assert_allclose, assert_array_equal

import flatcart
from flatcart import RandomForestClassifier, RandomForestRegressor

X, y = numbers(RandomForestRegressor)


@pytest.fixture
def model():
    return RandomForestRegressor(6, max_depth=4, random_state=0).fit(X, y)


def seeds(trees):
    return [tree.random_state for tree in trees]


def assert_predicts_as(model, trees):
    assert seeds(model) == seeds(trees)
    assert_allclose(model.predict(X), np.mean([tree.predict(X) for tree in trees], axis=0))


@pytest.mark.parametrize("kind", KINDS)
def test_members_are_real_trees(kind, tmp_path):
    X, y = raw(kind)
    model = kind(3, max_depth=4, max_features=None, random_state=0).fit(X, y)
    tree = model.estimators_[-1]
    assert (
        type(tree) is type(model.estimator_) and tree.max_depth == model.estimator_.max_depth == 4
    )
    assert tree.splitter == ("random" if "Extra" in kind.__name__ else "best")
    assert "size" in flatcart.export_text(tree)
    flatcart.save(tree, tmp_path / "tree")
    assert_array_equal(flatcart.load(tmp_path / "tree").predict(X), tree.predict(X))
    with pytest.raises(TypeError, match="needs a single tree"):
        flatcart.export_text(model)


def test_reading(model):
    trees = list(model.estimators_)
    assert len(model) == len(model.estimators_) == len(trees) == 6
    assert seeds(model[1::2]) == seeds(trees[1::2]) and seeds([model[np.int64(-2)]]) == seeds(
        trees[4:5]
    )
    assert seeds(reversed(model.estimators_)) == seeds(trees[::-1])
    assert seeds(np.array(model.estimators_)) == seeds(trees)
    assert seeds(pickle.loads(pickle.dumps(model.estimators_))) == seeds(trees)
    assert set(seeds(random.sample(model.estimators_, 3))) < set(seeds(trees))
    assert trees[2] in model.estimators_ and model.estimators_.index(trees[2]) == 2
    assert trees[2].prune(0.5) not in model.estimators_ and "tree" not in model.estimators_
    with pytest.raises(IndexError):
        model[6]


@pytest.mark.parametrize(
    "edit",
    [
        lambda trees: trees.pop(),
        lambda trees: trees.remove(trees[2]),
        lambda trees: trees.append(trees[0]),
        lambda trees: trees.insert(-1, trees[0].prune(0.5)),
        lambda trees: trees.extend(trees[:2]),
        lambda trees: trees.reverse(),
        lambda trees: trees.sort(key=lambda tree: tree.score(X, y), reverse=True),
        lambda trees: trees.__setitem__(1, trees[4]),
        lambda trees: trees.__delitem__(slice(1, 4)),
        lambda trees: random.Random(0).shuffle(trees),
    ],
)
def test_editing_the_list_edits_the_forest(model, edit):
    trees = list(model)
    edit(trees)
    edit(model.estimators_)
    assert_predicts_as(model, trees)


def test_slices_and_copies_are_lists_of_their_own(model):
    for trees in model.estimators_[:], copy.copy(model.estimators_), [] + model.estimators_:  # noqa: RUF005
        del trees[:]
    assert len(model) == 6


@pytest.mark.parametrize("wrap", [list, iter, lambda trees: trees])
def test_assigning_a_subset_and_then_all_again(model, wrap):
    whole, everyone = copy.deepcopy(model), model.estimators_
    model.estimators_ = wrap(everyone[:3])
    assert_predicts_as(model, list(whole)[:3])
    assert_array_equal(model.estimators_samples_, whole.estimators_samples_[:3])
    model.estimators_ = everyone
    assert_same_forest(model, whole, X)


def test_merging_forests_and_adding_a_tree(model):
    other = RandomForestRegressor(2, random_state=1).fit(X[:99], y[:99])
    lone = flatcart.DecisionTreeRegressor(random_state=5).fit(X, y)
    trees = [*model, *other, lone]
    model.estimators_ += other.estimators_
    model.estimators_ = model.estimators_ + [lone]  # noqa: RUF005
    assert_predicts_as(pickle.loads(pickle.dumps(model)), trees)
    assert not hasattr(model, "estimators_samples_")


def test_an_edit_drops_out_of_bag_results():
    model = RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y)
    model.estimators_.pop()
    assert not hasattr(model, "oob_score_")


@pytest.mark.parametrize(
    ("trees", "message"),
    [
        (lambda: [], "at least one tree"),
        (lambda: ["tree"], "Expected a fitted flatcart"),
        (lambda: [flatcart.DecisionTreeRegressor()], "not fitted"),
        (lambda: [RandomForestRegressor(1).fit(X, y)], "trees, not forests"),
        (lambda: RandomForestRegressor(1).fit(X[:, :2], y).estimators_, "2 columns in place of 5"),
        (lambda: RandomForestClassifier(1).fit(X, y > 0).estimators_, "is a classifier"),
    ],
)
def test_what_does_not_belong_is_refused(model, trees, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.estimators_ = trees()
    assert len(model) == 6
