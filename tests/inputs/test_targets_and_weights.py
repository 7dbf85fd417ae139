import datetime as dt
import enum
import string
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import compute_sample_weight

from flatcart import DecisionTreeClassifier, DecisionTreeRegressor
from flatcart._inputs.factorize import factorize
from flatcart._inputs.targets import encode_labels, open_outputs
from flatcart.estimators.scores import r_squared

X = np.arange(4.0)[:, None]
Colour = enum.Enum("Colour", "RED BLUE")


@pytest.mark.parametrize("n_rows", [1, 50, 100_000])
@pytest.mark.parametrize(
    "pool",
    [
        np.array([False, True]),
        np.array([-1, 1]),
        np.arange(7, dtype=np.int32),
        np.array([-128, 0, 127], np.int8),
        np.array([3, 2**64 - 1], np.uint64),
        np.array([-(2**63), 5, 2**63 - 1]),
        np.array([1, 2, 5, 900], ">i4"),
        np.array([0.0, 1.0, 2.0], np.float32),
        np.array([0.5, 1.0, np.inf, np.nan]),
        np.arange(5000) * 10**7,
        np.array(["", "no", "yes", "yes!", "是"]),
        np.array([f"class {k}" for k in range(300)]),
        np.array([b"a", b"bcd"]),
        np.array(["2024-01-01", "1960-01-01"], "M8[D]"),
    ],
    ids=lambda pool: f"{pool.dtype}x{len(pool)}",
)
def test_factorize_agrees_with_sorting(pool, n_rows):
    rng = np.random.default_rng(0)
    for rare in (False, True):
        values = rng.choice(pool[rare:], n_rows)
        values[min(1, n_rows - 1)] = pool[0]  # in a row that sampling skips
        codes, distinct = factorize(values)
        assert_array_equal(distinct, np.unique(values))
        assert_array_equal(distinct[codes], values)


@pytest.mark.parametrize(
    "y",
    [
        ["b", "a", "c", "a"],
        [True, False, True, True],
        [1, "a", 2, "a"],
        [2.0, -1.0, 2.0, 7.0],
        [Colour.RED, Colour.BLUE, Colour.RED, Colour.RED],
        [dt.date(2024, 1, k) for k in (3, 1, 2, 1)],
        np.array([2**62 + 1, 2**62, 0, 0]),
        np.array(list("baca"), "T" if np.__version__ >= "2" else "U"),
        pd.Series(list("baca")),
        pd.Series(list("baca"), dtype=object),
        pd.Series([(1, 2), (0, 1), (1, 2), (0, 1)]),
        pd.Series(pd.Categorical([5, 3, 5, 9], [9, 7, 5, 3])),
        pd.Series([2**62 + 1, 2**62, 0, 0], dtype="Int64"),
        pd.Series([True, False, True, True], dtype="boolean"),
        pd.Categorical(list("baca")),
        pl.Series(list("baca")),
        pl.Series([4, 2, 4, 1]),
        pl.Series(list("baca"), dtype=pl.Categorical),
    ],
    ids=lambda y: type(y).__name__,
)
def test_labels_come_back_as_given(y):
    model = DecisionTreeClassifier().fit(X, y)
    assert model.predict(X).tolist() == list(y)
    assert len(model.classes_) == len(set(y)) and model.score(X, y) == 1


def test_classes_are_sorted_and_keep_their_dtype():
    for y in (np.array([3, 1, 2, 1], "u1"), pd.Categorical([3, 1, 2, 1], [3, 2, 1])):
        classes = DecisionTreeClassifier().fit(X, pd.Series(y)).classes_
        assert classes.tolist() == [1, 2, 3] and classes.dtype == np.asarray(y).dtype


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize(
    "form", [pl.Series, pa.array, lambda y: pa.chunked_array([y]), pd.DataFrame, np.vstack, tuple]
)
def test_forms_of_y(kind, form):
    assert kind().fit(X, form([3, 1, 2, 1])).predict(X).tolist() == [3, 1, 2, 1]


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2, np.nan, 1], "NaN"),
        ([1, 2, None, 1], "NaN"),
        (["1", "2", np.nan, "1"], "NaN"),
        (pd.Series([1, 2, pd.NA, 1], dtype="Int64"), "NaN"),
        (pd.Series(["1", "2", None, "1"]), "NaN"),
        (pl.Series([1, 2, None, 1]), "NaN"),
        (np.ma.masked_equal([1, 2, 3, 1], 3), "NaN"),
        ([1, 2, np.inf, 1], "infinity"),
        ([1, 2], "inconsistent"),
        (np.zeros((4, 0)), "shape"),
        (np.zeros((4, 1, 1)), "shape"),
        (None, "None"),
    ],
)
def test_bad_targets(kind, y, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X, y)


def test_targets_of_the_wrong_task():
    with pytest.raises(ValueError, match="continuous"):
        DecisionTreeClassifier().fit(X, [0.5, 1, 2, 3])
    with pytest.raises(ValueError, match=r"regressor's y holds text.*needs numbers"):
        DecisionTreeRegressor().fit(X, list("abab"))
    for y, weight in (([-1, 2, 3, 4], None), ([0, 0, 0, 0], None), ([0, 0, 0, 4], [1, 1, 1, 0])):
        with pytest.raises(ValueError, match="Poisson"):
            DecisionTreeRegressor(criterion="poisson").fit(X, y, weight)


def test_a_partition_is_coded_among_known_classes():
    classes = [np.array(["a", "b", "c"])]
    for labels, codes in ((["c", "z", "b"], [2, -1, 1]), ([], [])):
        outputs = open_outputs(pd.Series(labels, dtype=str), len(labels))
        assert encode_labels(outputs, classes)[:, 0].tolist() == codes


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ([1, -1, 1, 1], "negative in row 1"),
        ([1, 1, np.nan, 1], "NaN in row 2"),
        (pd.array([1, 1, None, 1]), "NaN in row 2"),
        ([1, 1, 1, np.inf], "infinite in row 3"),
        ([0, 0, 0, 0], "zero for all rows"),
        ([1, 1], "shape"),
        (list("111x"), "numbers"),
    ],
)
def test_bad_weights(weight, message):
    with pytest.raises(ValueError, match=f"sample_weight .*{message}"):
        DecisionTreeRegressor().fit(X, X[:, 0], weight)


@pytest.mark.parametrize(
    ("class_weight", "y"),
    [
        ("balanced", ["a", "b", "a", "a"]),
        ({"b": 3}, ["a", "b", "a", "c"]),
        ({0: 2, 1: 3, 9: 5}, [0, 1, 1, 1]),
        ("balanced", [[0, 1], [1, 1], [0, 2], [0, 1]]),
        ([{0: 2, 1: 1}, {1: 3, 2: 5}], [[0, 1], [1, 1], [0, 2], [0, 1]]),
    ],
)
def test_class_weights_multiply_sample_weights(class_weight, y):
    weight = np.array([1.0, 2, 3, 4])
    data = DecisionTreeClassifier(class_weight=class_weight)._read_problem(X, y, weight).data
    assert_allclose(data.weight, weight * compute_sample_weight(class_weight, np.array(y)))
    assert weight.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("n_rare", [0, 100_000])
def test_objects_are_grouped_by_value_whether_or_not_they_are_shared(n_rare):
    rng = np.random.default_rng(0)
    shared = np.array([f"level {k}" for k in range(700)], object)[rng.integers(0, 700, 500_000)]
    shared[rng.integers(0, len(shared), n_rare)] = [f"level {k % 900}" for k in range(n_rare)]
    codes, distinct = factorize(shared)
    assert sorted(distinct) == sorted(set(shared))
    assert_array_equal(distinct[codes], shared)


@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (DecisionTreeRegressor, [1, np.nan, 5, 5]),
        (DecisionTreeRegressor, [1, np.inf, 5, 5]),
        (DecisionTreeClassifier, [1, np.nan, 5, 5]),
        (DecisionTreeClassifier, ["a", None, "b", "b"]),
        (DecisionTreeClassifier, pl.Series(["a", None, "b", "b"])),
    ],
)
def test_a_row_of_zero_weight_needs_no_target(kind, y):
    kept, weight = [0, 2, 3], [1, 0, 1, 2]
    params = {"class_weight": "balanced"} if kind is DecisionTreeClassifier else {}
    model = kind(**params).fit(X, y, weight)
    without = kind(**params).fit(X[kept], [y[row] for row in kept], [1, 1, 2])
    for ours, theirs in zip(model.tree_.arrays, without.tree_.arrays, strict=True):
        assert_array_equal(ours, theirs)
    assert model.score(X, y, weight) == 1
    with pytest.raises(ValueError, match="first in row 1"):
        kind().fit(X, y, [0, 1, 1, 1])


@pytest.mark.parametrize("other", ["ckd\t", "CKD", "ckd."])
def test_two_spellings_of_a_label_stay_apart_with_a_warning(other):
    with pytest.warns(UserWarning) as caught:
        model = DecisionTreeClassifier().fit(X, ["ckd", other, "well", "well"])
    assert repr("ckd") in str(caught[0].message) and repr(other) in str(caught[0].message)
    assert len(model.classes_) == 3


def test_score_warns_of_labels_that_respell_the_classes():
    model = DecisionTreeClassifier().fit(X, ["<=50K", "<=50K", ">50K", ">50K"])
    with pytest.warns(UserWarning, match=r"'<=50K' and '<=50K\.'"):
        assert model.score(X, ["<=50K.", "<=50K.", ">50K.", ">50K."]) == 0


def test_letters_of_both_cases_are_classes_without_a_warning():
    with warnings.catch_warnings(action="error"):
        DecisionTreeClassifier().fit(np.arange(52)[:, None], list(string.ascii_letters))


@pytest.mark.parametrize("n_outputs", [1, 3, 40])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_r_squared_at_any_scale_and_width(n_outputs, scale, is_weighted):
    r2_score = pytest.importorskip("sklearn.metrics").r2_score
    rng = np.random.default_rng(n_outputs)
    truth = 1000 + rng.normal(size=(2000, n_outputs))
    predicted = truth + rng.normal(size=truth.shape)
    weight = rng.integers(3, size=2000) / 2 if is_weighted else None
    for _ in range(2):
        expected = r2_score(truth, predicted, sample_weight=weight)
        assert r_squared(truth * scale, predicted * scale, weight) == pytest.approx(expected)
        truth[:, :2], predicted[:, 0] = 4, 4  # constant outputs, one of them predicted right
