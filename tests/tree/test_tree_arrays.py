import contextlib
import pickle
import warnings
from itertools import product

import numpy as np
import pytest
from random_trees import obvious_leaves, obvious_paths, probing_rows, random_tree
from sklearn import datasets
from sklearn import tree as sklearn_tree

from flatcart import DecisionTreeRegressor
from flatcart._engine import TreeArrays
from flatcart.tree import Tree


@pytest.fixture
def tree():
    """Splits at 0, 1 (categorical) and 4; leaves at 2, 3, 5 and 6."""
    return random_tree(0, 3, left_share=0.5).replace(
        feature=[1, 0, -2, -2, 2, -2, -2],
        threshold=[0, np.nan, -2, -2, 1, -2, -2],
        level_offsets=[0, 0, 2, 2, 2, 2, 2, 2],
        levels=[1, 4],
    )


def assert_same(first, second):
    for ours, theirs in zip(first.arrays, second.arrays, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_it_answers_as_scikit_learns_tree_does():
    X, y = datasets.make_friedman1(300, random_state=0)
    X = X.astype(np.float32)
    limits = {"max_depth": 4, "min_samples_leaf": 12}
    ours = DecisionTreeRegressor(**limits).fit(X, y).tree_
    theirs = sklearn_tree.DecisionTreeRegressor(**limits).fit(X, y).tree_
    names = """children_left children_right feature threshold value impurity n_node_samples
        weighted_n_node_samples node_count n_leaves max_depth n_features n_outputs n_classes
        max_n_classes"""
    for name in names.split():
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-6, err_msg=name)
    np.testing.assert_array_equal(ours.compute_node_depths(), theirs.compute_node_depths())
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    for normalize in (True, False):
        np.testing.assert_allclose(
            ours.compute_feature_importances(normalize),
            theirs.compute_feature_importances(normalize),
        )


def test_a_single_leaf_has_no_importances():
    leaf = random_tree(0, 0)
    np.testing.assert_array_equal(leaf.compute_feature_importances(), np.zeros(5), strict=True)
    assert leaf.max_depth == 0


@pytest.mark.parametrize("name", [*TreeArrays._fields, "children_left", "n_classes"])
def test_no_edit_in_place_gets_through(tree, name):
    before = pickle.loads(pickle.dumps(tree))
    array = getattr(tree, name)
    with pytest.raises(ValueError, match="read-only"):
        array[0] = 99
    with pytest.raises(ValueError, match="WRITEABLE"):
        array.flags.writeable = True
    with pytest.raises(AttributeError):
        setattr(tree, name, array.copy())
    assert isinstance(array.base, bytes)
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(AttributeError):
        array.dtype = np.uint8
    array.__setstate__(np.zeros(1).__reduce__()[2])
    assert_same(tree, before)


@pytest.mark.parametrize("name", ["n_features", "node_count", "arrays", "anything_else"])
def test_no_other_attribute_can_be_set(tree, name):
    with pytest.raises(AttributeError):
        setattr(tree, name, 1)


def test_a_tree_cannot_be_filled_a_second_time(tree):
    with pytest.raises(AttributeError, match="replace"):
        tree.__setstate__(tree.collapse([0]).__getstate__())
    assert tree.node_count == 7


def test_it_shares_no_memory_with_what_it_is_given_or_gives(tree):
    given = TreeArrays(*(array.copy() for array in tree.arrays))
    built = Tree(given, 5, [1])
    X = np.zeros((1, 5))
    outputs = [built.mean(X), built.fractions(X), built.compute_node_depths()]
    for array in [*given, *outputs, built.__getstate__()["right"]]:
        array[...] = 77
    assert_same(built, tree)
    assert built.max_depth == 2


def test_a_replaced_tree_predicts_by_its_new_arrays():
    X, y = datasets.make_friedman1(3000, random_state=0)
    model = DecisionTreeRegressor(max_depth=3).fit(X, y)
    before = model.predict(X)
    threshold = model.tree_.threshold.copy()
    threshold[0] = 0.9
    model.tree_ = edited = model.tree_.replace(threshold=threshold, value=model.tree_.value + 1)
    np.testing.assert_array_equal(model.predict(X), edited.value[obvious_leaves(edited, X), 0, 0])
    assert (model.predict(X) != before + 1).any()


FAULTS = [
    ("left", 0, 0, "directly follow"),
    ("left", 0, -1, "two children or none"),
    ("left", 6, 7, "comes after"),
    ("right", 0, 7, "comes after"),
    ("right", 4, 0, "comes after"),
    ("right", 0, 5, "one parent"),
    ("right", [0, 1], [3, 4], "preorder"),
    ("feature", 0, 5, "feature must be"),
    ("feature", 0, -2, "feature must be"),
    ("feature", 2, 0, "feature must be"),
    ("threshold", 0, np.nan, "NaN at the splits"),
    ("threshold", 1, 0.5, "NaN at the splits"),
    ("level_offsets", 7, 3, "must ascend"),
    ("level_offsets", 1, -1, "must ascend"),
    ("level_offsets", 2, 1, "leaf must have no levels"),
    ("levels", 0, 4, "levels must ascend"),
    ("levels", 0, -1, "levels must ascend"),
    ("missing_go_to_left", 0, 2, "0 or 1"),
    ("value", 3, np.inf, "finite"),
    ("impurity", 3, np.nan, "NaN"),
    ("n_node_samples", 3, -1, "negative"),
    ("weighted_n_node_samples", 3, np.nan, "negative or NaN"),
    ("missing_seen", 6, 2, "missing_seen must be 0 or 1"),
    ("level_offsets", 0, 1, "must ascend"),
    ("right", 0, -1, "comes after"),
    ("right", 0, 2**40, "comes after"),
]


@pytest.mark.parametrize(("name", "where", "wrong", "message"), FAULTS)
def test_a_broken_tree_is_refused_by_replace_and_by_unpickling(tree, name, where, wrong, message):
    state = tree.__getstate__()
    state[name][where] = wrong
    with pytest.raises(ValueError, match=message):
        tree.replace(**{name: state[name]})
    damaged = pickle.dumps(
        Tree._trusted(tree.arrays._replace(**{name: state[name]}), 5, np.ones(1))
    )
    with pytest.raises(ValueError, match=message):
        pickle.loads(damaged)


def subtree_end(right, node):
    """None unless the subtree is in preorder."""
    if node >= len(right):
        return None
    if right[node] == -1:
        return node + 1
    return subtree_end(right, right[node]) if subtree_end(right, node + 1) == right[node] else None


def test_of_all_links_between_five_nodes_only_those_in_preorder_are_taken():
    tree, n_taken = random_tree(0, 2), 0
    for right in product(*([-1, *range(node + 2, 6)] for node in range(5))):
        is_leaf = np.equal(right, -1)
        left, feature = np.where(is_leaf, -1, np.arange(1, 6)), np.where(is_leaf, -2, 0)
        is_tree = subtree_end(right, 0) == 5
        n_taken += is_tree
        with contextlib.nullcontext() if is_tree else pytest.raises(ValueError, match="Invalid"):
            tree.replace(left=left, right=right, feature=feature)
    assert n_taken == 2


def test_a_read_only_view_of_memory_that_can_change_is_copied(tree):
    value = tree.value.copy()
    view = value.view()
    view.flags.writeable = False
    built = tree.replace(value=view)
    value[...] = 77
    assert_same(built, tree)


@pytest.mark.parametrize("name", TreeArrays._fields)
def test_wrong_shapes_and_types_are_refused(tree, name):
    array = getattr(tree, name)
    for wrong in (array[:-1], array[None], array.astype(str), None):
        with pytest.raises(ValueError, match="Invalid tree"):
            tree.replace(**{name: wrong})


def test_numbers_that_would_change_on_conversion_are_refused(tree):
    with pytest.raises(ValueError, match="integers"):
        tree.replace(levels=[1, 2**32 + 4])
    with pytest.raises(ValueError, match="integers"):
        tree.replace(feature=tree.feature + 0.5)
    with pytest.raises(TypeError, match="no array 'thresholds'"):
        tree.replace(thresholds=tree.threshold)


@pytest.mark.parametrize("seed", range(20))
def test_collapse_cuts_each_path_at_its_first_collapsed_node(seed):
    tree = random_tree(seed, 60, n_levels=9)
    nodes = np.random.default_rng(seed).integers(tree.node_count, size=seed).tolist()
    X = probing_rows(seed, tree, 200)
    stops = [next((n for n in path if n in nodes), path[-1]) for path in obvious_paths(tree, X)]
    collapsed = tree.collapse(nodes)
    assert_same(collapsed, collapsed.replace())
    np.testing.assert_array_equal(collapsed.fractions(X), tree.value[stops])


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_deep_tree_pickles(protocol):
    tree = random_tree(0, 1499, n_levels=4, left_share=0)
    restored = pickle.loads(pickle.dumps(tree, protocol))
    assert_same(restored, tree)
    assert restored.max_depth == 1499
