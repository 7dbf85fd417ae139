"""Inputs of shapes and types that are easy to neglect, on one thread."""

from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tables
from report import SKLEARN
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import flatcart

SECTION = "Corners"
N_TRAINING_ROWS, N_LEVELS = 2000, 100_000
EQUAL_DTYPES = "pandas, an equal dtype made anew each time"
OTHER_DTYPES = "pandas, the levels in another order each time"
LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
MIXES = {
    "float64": ["f8"],
    "booleans": ["?"],
    "floats, integers and booleans": ["f8", "i8", "?"],
    "float32 and float64": ["f4", "f8"],
}


def compare(race, work, theirs, method, *arguments):
    """Both have the same tree."""
    ours = flatcart.from_sklearn(theirs).set_params(n_jobs=1)
    rivals = {SKLEARN: partial(getattr(theirs, method), *arguments)}
    answers = race(work, partial(getattr(ours, method), *arguments), rivals)
    return answers["flatcart"], answers[SKLEARN]


def wide_table(n_rows, n_columns, mix):
    X, y = tables.continuous(n_rows, n_features=n_columns)
    types = np.resize(MIXES[mix], n_columns)
    columns = (x > 0 if t == "?" else (10 * x).astype(t) for x, t in zip(X.T, types, strict=True))
    return {f"x{i}": column for i, column in enumerate(columns)}, y


@pytest.mark.parametrize(
    ("library", "n_rows", "n_columns", "mix"),
    [
        ("polars", 1, 200, "float64"),
        ("polars", 1, 2000, "float64"),
        ("polars", 1000, 200, "float64"),
        ("polars", 1000, 2000, "float64"),
        ("pyarrow", 1000, 2000, "float64"),
        ("pandas", 1, 200, "floats, integers and booleans"),
        ("pandas", 1000, 2000, "floats, integers and booleans"),
        ("pandas", 1000, 200, "booleans"),
        ("pandas", 1000, 200, "float32 and float64"),
        ("pandas", 20_000, 200, "float32 and float64"),
    ],
)
def test_wide_frames(race, library, n_rows, n_columns, mix):
    columns, y = wide_table(N_TRAINING_ROWS, n_columns, mix)
    theirs = DecisionTreeRegressor(max_depth=8, max_features=50, random_state=0)
    theirs.fit(pd.DataFrame(columns), y)
    frame = LIBRARIES[library](wide_table(n_rows, n_columns, mix)[0])
    work = f"predict {n_rows:,} x {n_columns:,}, {library}, {mix}"
    np.testing.assert_array_equal(*compare(race, work, theirs, "predict", frame))


@pytest.mark.parametrize("kind", ["object", "text"])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(20_000, 20), (1, 500)])
def test_arrays_of_objects_and_text(race, n_rows, n_columns, kind):
    theirs = DecisionTreeRegressor(max_depth=8, random_state=0)
    theirs.fit(*tables.continuous(N_TRAINING_ROWS, n_features=n_columns))
    X = tables.continuous(n_rows, seed=9, n_features=n_columns)[0]
    X = X.astype(object if kind == "object" else str)
    work = f"predict {n_rows:,} x {n_columns:,}, {kind} array"
    np.testing.assert_array_equal(*compare(race, work, theirs, "predict", X))


@pytest.mark.parametrize("form", ["CSR", "CSR with unsorted indices", "CSC"])
def test_sparse_float32(race, form):
    weigh = TfidfTransformer().fit_transform
    X, y = tables.text_like(N_TRAINING_ROWS)
    theirs = DecisionTreeClassifier(max_depth=8, random_state=0).fit(weigh(X), y)
    X = weigh(tables.text_like(50_000)[0]).astype(np.float32).asformat(form[:3].lower())
    if "unsorted" in form:
        backwards = np.arange(X.shape[1])[::-1]
        X = X[:, backwards].sorted_indices()[:, backwards]
        assert not X.has_sorted_indices
    work = f"predict sparse tf-idf, 50,000 rows, float32 {form}"
    np.testing.assert_array_equal(*compare(race, work, theirs, "predict", X))


def many_levels():
    """A frame with a categorical dtype, the same with its codes, and a target."""
    rng = np.random.default_rng(0)
    codes, x = rng.integers(N_LEVELS, size=2 * N_LEVELS), rng.standard_normal(2 * N_LEVELS)
    shops = pd.Categorical.from_codes(codes, [f"shop {i}" for i in range(N_LEVELS)])
    y = x + 3 * rng.standard_normal(N_LEVELS)[codes]
    return pd.DataFrame({"shop": shops, "x": x}), pd.DataFrame({"shop": codes, "x": x}), y


def test_fit_many_levels(race):
    frame, coded, y = many_levels()
    ours = flatcart.DecisionTreeRegressor(max_depth=8, n_jobs=1)
    theirs = DecisionTreeRegressor(max_depth=8, random_state=0)
    work = f"fit {len(y):,} rows with {N_LEVELS:,} levels, against codes"
    race(work, partial(ours.fit, frame, y), {SKLEARN: partial(theirs.fit, coded, y)})
    assert ours.score(frame, y) > theirs.score(coded, y)


def test_one_row_of_many_levels(race):
    frame, coded, y = many_levels()
    ours = flatcart.DecisionTreeRegressor(max_depth=8, n_jobs=1).fit(frame, y)
    theirs = DecisionTreeRegressor(max_depth=8, random_state=0).fit(coded, y)
    work = f"predict one row with {N_LEVELS:,} levels, against codes"
    rivals = {SKLEARN: partial(theirs.predict, coded[:1])}
    answers = race(work, partial(ours.predict, frame[:1]), rivals)
    assert answers["flatcart"] == ours.predict(frame)[0]


@pytest.mark.parametrize("form", ["pandas", "polars Enum", EQUAL_DTYPES, OTHER_DTYPES])
def test_all_rows_of_many_levels(race, form):
    frame, coded, y = many_levels()
    ours = flatcart.DecisionTreeRegressor(max_depth=8, n_jobs=1).fit(frame, y)
    theirs = DecisionTreeRegressor(max_depth=8, random_state=0).fit(coded, y)
    expected, shops = ours.predict(frame), frame.shop.cat.categories.tolist()
    frames = [frame]
    if form == "polars Enum":
        frames, coded = (
            [pl.from_pandas(frame).cast({"shop": pl.Enum(shops)})],
            pl.from_pandas(coded),
        )
    elif form != "pandas":  # the model remembers only the last dtype
        levels = shops if form == EQUAL_DTYPES else shops[::-1]
        frames.append(frame.assign(shop=pd.Categorical(frame.shop.tolist(), levels)))
    batches = cycle(frames)
    work = f"predict {len(y):,} rows with {N_LEVELS:,} levels, {form}, against codes"
    rivals = {SKLEARN: partial(theirs.predict, coded)}
    answers = race(work, lambda: ours.predict(next(batches)), rivals)
    np.testing.assert_array_equal(answers["flatcart"], expected)


def many_outputs(n_rows, n_outputs):
    X, y = tables.continuous(n_rows)
    return X, y[:, None] + np.random.default_rng(0).standard_normal((n_rows, n_outputs))


def test_predict_many_outputs(race):
    X, Y = many_outputs(N_TRAINING_ROWS, 30)
    theirs = DecisionTreeClassifier(random_state=0).fit(X, Y > 0)
    work = "predict 100 rows, 30 outputs of classes"
    np.testing.assert_array_equal(*compare(race, work, theirs, "predict", X[:100]))


@pytest.mark.parametrize("form", ["", " in polars", " of classes"])
def test_score_many_outputs(race, form):
    X, Y = many_outputs(N_TRAINING_ROWS, 100)
    kind, Y = (DecisionTreeClassifier, Y > 0) if "classes" in form else (DecisionTreeRegressor, Y)
    theirs = kind(max_depth=8, random_state=0).fit(X, Y)
    truth = pl.DataFrame(Y[:100]) if "polars" in form else Y[:100]
    work = f"score 100 rows, 100 outputs{form}"
    np.testing.assert_allclose(*compare(race, work, theirs, "score", X[:100], truth))


@pytest.mark.parametrize("has_gaps", [False, True])
def test_wide_forests(race, has_gaps):
    X, y = tables.continuous(30_000, n_features=100)
    if has_gaps:
        X = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    theirs = RandomForestRegressor(20, max_features=10, random_state=0).fit(X[:5000], y[:5000])
    work = f"predict 30,000 x 100{', a tenth NaN' if has_gaps else ''}, forest of 20"
    np.testing.assert_allclose(*compare(race, work, theirs, "predict", X))


def test_forest_of_many_levels(race):
    X, y = tables.flights_frame()
    theirs = RandomForestRegressor(10, categorical_features="from_dtype", random_state=0)
    theirs.fit(X[::5], y[::5])
    work = f"predict the flights frame, with {X.dest.nunique()} destinations, forest of 10"
    np.testing.assert_allclose(*compare(race, work, theirs, "predict", X))


def test_forest_paths(race):
    X, y = tables.continuous(N_TRAINING_ROWS)
    theirs = RandomForestRegressor(20, max_features=5, random_state=0).fit(X, y)
    work = "decision_path of 100 rows, forest of 20"
    (ours, _), (expected, _) = compare(race, work, theirs, "decision_path", X[:100])
    assert (ours != expected).nnz == 0
