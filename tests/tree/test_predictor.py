import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from random_trees import obvious_leaves, obvious_paths, probing_rows, random_tree

from flatcart import DecisionTreeRegressor
from flatcart._engine.predict import packing
from flatcart._inputs.matrices import sparse_rows

FLOATS = [np.float32, np.float64]
SHAPES = {
    "leaf": {"n_splits": 0},
    "stump": {"n_splits": 1},
    "balanced": {"n_splits": 255, "left_share": 0.5},
    "balanced_deep": {"n_splits": 20_000, "left_share": 0.5},
    "ragged": {"n_splits": 3000},
    "chain": {"n_splits": 1499, "left_share": 0},
    "one_column": {"n_splits": 50, "n_features": 1},
    "16_columns": {"n_splits": 500, "n_features": 16},
    "17_columns": {"n_splits": 500, "n_features": 17},
    "32_columns": {"n_splits": 500, "n_features": 32},
    "33_columns": {"n_splits": 500, "n_features": 33},
    "few_levels": {"n_splits": 300, "n_levels": 32},
    "many_levels": {"n_splits": 40, "n_features": 2, "n_levels": 40_000},
}


def layouts(X):
    yield X
    yield np.asfortranarray(X)
    yield np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3]
    yield np.asfortranarray(X[:, ::-1])[:, ::-1]
    yield X[::-1, ::-1].copy()[::-1, ::-1]
    yield np.frombuffer(b"." + X.tobytes(), X.dtype, offset=1).reshape(X.shape)
    yield X.astype(X.dtype.newbyteorder())


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_walk_agrees_with_the_obvious_one(shape, dtype):
    tree = random_tree(1, **SHAPES[shape])
    X = probing_rows(2, tree, 5003, dtype)
    expected = obvious_leaves(tree, X)
    for rows in layouts(X):
        for count in (0, 1, 63, 5003, 64, 65, 127):
            np.testing.assert_array_equal(tree.apply(rows[:count], 1), expected[:count])


@pytest.mark.slow
def test_rows_descend_more_tiles_than_the_cache_holds():
    tree = random_tree(1, 2**17, left_share=0.5)
    X = probing_rows(2, tree, 20_000, np.float32)
    expected = obvious_leaves(tree, X)
    for rows in layouts(X):
        np.testing.assert_array_equal(tree.apply(rows, 1), expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_values_on_and_beside_every_kind_of_threshold(dtype):
    for seed in range(150):
        tree = random_tree(seed, 3, n_features=1)
        X = probing_rows(seed, tree, 300, dtype)
        leaves = tree.apply(np.tile(X, (8, 1)))
        np.testing.assert_array_equal(leaves[:300], obvious_leaves(tree, X))


@pytest.mark.parametrize(
    ("dtype", "order", "n_levels"),
    [(np.float32, "C", 0), (np.float64, "F", 0), (np.float64, "C", 500), (">f4", "C", 0)],
)
def test_threads_change_nothing(dtype, order, n_levels):
    tree = random_tree(3, 1000, n_levels=n_levels)
    few = probing_rows(4, tree, 1001, np.float32)
    X = np.tile(few, (301, 1)).astype(dtype, order)
    np.testing.assert_array_equal(tree.apply(X), np.tile(obvious_leaves(tree, few), 301))


@pytest.mark.parametrize("dtype", [*"?bBhHiIqQeg", ">i4"])
def test_other_dtypes_are_read_as_their_values(dtype):
    tree = random_tree(5, 200, n_levels=5)
    X = np.random.default_rng(6).integers(-2, 5, (30_000, 5)).astype(dtype)
    expected = obvious_leaves(tree, X[-500:])
    np.testing.assert_array_equal(tree.apply(X)[-500:], expected)
    np.testing.assert_array_equal(tree.apply(X[-3:]), expected[-3:])


def test_large_integers_keep_their_digits():
    tree = random_tree(0, 1, n_features=1).replace(threshold=[2.0**30 + 0.5, -2, -2])
    X = np.tile(np.array([[2**30], [2**30 + 1]], np.int32), (2000, 1))
    np.testing.assert_array_equal(tree.apply(X), [1, 2] * 2000)


def test_masked_cells_are_missing():
    tree = random_tree(7, 100)
    X = np.ma.masked_less(np.random.default_rng(8).normal(size=(100, 5)), -1)
    np.testing.assert_array_equal(tree.apply(X), obvious_leaves(tree, X.filled(np.nan)))


@pytest.mark.parametrize("n_rows", [0, 5, 4001])
@pytest.mark.parametrize("dtype", [bool, np.int32, np.float64, "U5", "M8[s]", ">i2", object])
@pytest.mark.parametrize("entry", [(), (2,), (3, 1), (0,)])
def test_lookup_is_indexing_by_leaf(n_rows, dtype, entry):
    tree = random_tree(9, 100)
    X = probing_rows(10, tree, n_rows)
    numbers = np.random.default_rng(11).integers(9999, size=(tree.node_count, *entry))
    table = np.asfortranarray(numbers.astype(dtype))
    np.testing.assert_array_equal(tree.lookup(X, table), table[tree.apply(X)], strict=True)


@pytest.mark.parametrize("n_rows", [3, 4001])
def test_predictions_come_from_the_leaf(n_rows):
    tree = random_tree(12, 100, n_classes=(2, 3))
    X = probing_rows(13, tree, n_rows)
    value = tree.value[obvious_leaves(tree, X)]
    labels = np.array(["no", "yes", "maybe"])
    np.testing.assert_array_equal(tree.fractions(X), value)
    np.testing.assert_array_equal(tree.mean(X), value[:, :, 0])
    np.testing.assert_array_equal(tree.majority(X, labels[:2]), labels[value[:, 0, :2].argmax(1)])
    np.testing.assert_array_equal(tree.majority(X, labels, 1), labels[value[:, 1].argmax(1)])


@pytest.mark.parametrize("shape", ["leaf", "ragged", "chain", "few_levels"])
def test_decision_path_lists_the_visited_nodes(shape):
    tree = random_tree(14, **SHAPES[shape])
    X = probing_rows(15, tree, 200)
    path = tree.decision_path(X)
    assert path.shape == (200, tree.node_count)
    assert path.tolil().rows.tolist() == obvious_paths(tree, X)
    assert (path.data == 1).all()
    assert tree.decision_path(X[:0]).shape == (0, tree.node_count)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_a_cell_repeated_in_the_last_of_many_rows_is_added_up(n_threads):
    tree, n_rows = DecisionTreeRegressor().fit([[1], [2]], [0, 1]).tree_, 40_000
    starts = np.append(np.arange(n_rows), n_rows + 1)
    X = scipy.sparse.csr_array((np.ones(n_rows + 1), np.zeros(n_rows + 1, int), starts))
    np.testing.assert_array_equal(tree.apply(X, n_threads), [1] * (n_rows - 1) + [2])
    assert X.nnz == n_rows + 1


def test_sparse_rows_go_where_dense_ones_do():
    tree = random_tree(16, 500, n_features=30, n_levels=4)
    X = probing_rows(17, tree, 30_000)
    X[np.random.default_rng(18).random(X.shape) < 0.7] = 0
    matrix = scipy.sparse.csr_array(X)
    np.testing.assert_array_equal(tree.apply(sparse_rows(matrix)), tree.apply(X))
    np.testing.assert_array_equal(tree.apply(matrix[:100].tocsc()), tree.apply(X[:100]))


def peak_bytes(function):
    function()
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "F"), (">f8", "C"), ("i8", "F")])
def test_a_memory_map_is_never_copied_whole(tmp_path, dtype, order):
    tree = random_tree(19, 100, n_features=40)
    X = np.memmap(tmp_path / "X", dtype, "w+", shape=(100_000, 40), order=order)
    assert peak_bytes(lambda: tree.apply(X, 2)) < X.nbytes / 5


def test_packed_levels_take_memory_by_their_count_not_their_codes():
    tree = random_tree(20, 1, n_features=1, n_levels=5)
    tree = tree.replace(levels=[3, 2**24 + 1, 2**31 - 1], level_offsets=[0, 3, 3, 3])
    assert packing.pack(tree.arrays, 1, np.dtype(np.float32)).sets.nbytes < 100
    X = np.tile([[3], [4], [2**24], [2**24 + 1], [2**31 - 1], [2**31]], (500, 1))
    for dtype in FLOATS:
        rows = X.astype(dtype)
        np.testing.assert_array_equal(tree.apply(rows), obvious_leaves(tree, rows))


@pytest.mark.parametrize("shape", [(3, 4), (3, 6), (5,), (3, 5, 1), (4000, 4)])
def test_a_wrong_shape_is_refused(shape):
    with pytest.raises(ValueError, match="5 columns"):
        random_tree(21, 10).apply(np.zeros(shape))


def test_text_and_short_tables_are_refused():
    tree = random_tree(22, 10)
    with pytest.raises(TypeError, match="real numbers"):
        tree.apply(np.full((2, 5), "1"))
    with pytest.raises(ValueError, match="21 nodes"):
        tree.lookup(np.zeros((2, 5)), np.zeros(20))


@pytest.mark.slow
def test_a_processor_without_wide_vectors_gets_the_same_leaves(pytestconfig):
    script = """
import numpy as np
from random_trees import *
from flatcart._engine.jit.vectors import has_avx512
assert not has_avx512()
tree = random_tree(0, 500)
X = probing_rows(1, tree, 3000, np.float32)
assert (tree.apply(X) == obvious_leaves(tree, X)).all()
"""
    # Another processor is another cache entry under the same name, so it gets its own folder.
    cache = pytestconfig.rootpath / ".pytest_cache" / "generic-processor"
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(cache)}
    subprocess.run(
        [sys.executable, "-c", script], env=env, cwd=os.path.dirname(__file__), check=True
    )
