"""The graph runs in onnxruntime, and gives the model's own answers."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from export.export_cases import NAMES, ORIGINS, as_number, case, decimal_case, records
from onnx.reference import ReferenceEvaluator

from flatcart import DecisionTreeClassifier, DecisionTreeRegressor, export_onnx
from flatcart.export import onnx_inputs


def run(model, feed, **options):
    graph = export_onnx(model, **options)
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


@pytest.mark.parametrize("name", NAMES)
def test_gives_the_models_own_answers(name):
    model, _, rows = case(name)
    results = run(model, onnx_inputs(model, rows))
    assert results["leaf"].tolist() == model.apply(rows).tolist()
    if name == "several classes":
        for output, probabilities in enumerate(model.predict_proba(rows)):
            assert np.array_equal(results[f"prediction_{output}"], model.predict(rows)[:, output])
            assert np.array_equal(results[f"probabilities_{output}"], probabilities)
        return
    assert results["prediction"].tolist() == model.predict(rows).tolist()
    if hasattr(model, "classes_"):
        assert np.array_equal(results["probabilities"], model.predict_proba(rows))


def test_inputs_made_as_the_manual_says():
    model, _, rows = case("values")
    table, feed = records(rows), {}
    for name in rows.columns:
        cells = [row[name] for row in table]
        if name in ("town", "shop"):
            feed[name] = np.array([cell or "" for cell in cells], dtype=object)
        else:
            feed[name] = np.array([np.nan if cell is None else as_number(cell) for cell in cells])
    assert np.array_equal(run(model, feed)["prediction"], model.predict(rows))


def test_ordered_levels_and_every_spelling_are_fed_as_they_are():
    model, _, rows = case("ordered and respelled")
    feed = {name: rows[name].astype(object).fillna("").to_numpy() for name in ("grade", "town")}
    feed["stars"] = rows.stars.to_numpy(float)
    assert np.array_equal(run(model, feed)["leaf"], model.apply(rows))


def test_numbers_and_dates_that_were_text_are_fed_as_numbers():
    X = pd.DataFrame({"price": ["1.5", "?", "9"], "day": ["2024-01-01", "2024-03-01", ""]})
    model = DecisionTreeRegressor().fit(X, [0, 1, 2])
    assert run(model, onnx_inputs(model, X))["prediction"].tolist() == [0, 1, 2]
    with pytest.raises(Exception, match="Unexpected input data type"):
        run(model, {name: X[name].to_numpy(object) for name in X})


def test_single_precision_and_sparse_input():
    random = np.random.default_rng(0)
    X = (random.normal(size=(300, 4)) * (random.random((300, 4)) < 0.6)).astype(np.float32)
    model = DecisionTreeRegressor().fit(X, random.normal(size=300))
    feed = onnx_inputs(model, scipy.sparse.csr_array(X), dtype=np.float32)
    assert np.array_equal(feed["X"], X)
    assert np.array_equal(run(model, feed, dtype=np.float32)["prediction"], model.predict(X))
    with pytest.raises(ValueError, match="float32 or float64"):
        export_onnx(model, dtype=np.int64)


@pytest.mark.parametrize("n_levels", [3, 31, 33, 70, 2000])
def test_nested_splits_on_many_levels(n_levels):
    random = np.random.default_rng(n_levels)
    X = pd.DataFrame(random.integers(0, n_levels, (3000, 2)), columns=["a", "b"]).astype("category")
    model = DecisionTreeRegressor(max_depth=10).fit(X, random.normal(size=3000))
    rows = pd.DataFrame(random.integers(-1, n_levels + 1, (3000, 2)), columns=["a", "b"])
    feed = {name: rows[name].to_numpy(float) for name in rows}
    assert np.array_equal(run(model, feed)["leaf"], model.apply(rows))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.array([3, 200], np.uint8), [3, 200]),
        (pd.Series([7, 9], dtype="category"), [7, 9]),
        (np.array(["2024-01-01", "2025-01-01"], "M8[D]"), ["2024-01-01", "2025-01-01"]),
    ],
)
def test_labels_keep_their_type_or_become_text(labels, expected):
    X = np.array([[0.0], [1.0]])
    model = DecisionTreeClassifier().fit(X, labels)
    assert run(model, {"X": X})["prediction"].tolist() == expected


@pytest.mark.parametrize("n_levels", [3, 70])
def test_levels_in_the_reference_evaluator(n_levels):
    X = pd.DataFrame({"town": pd.Categorical([f"town {k}" for k in range(n_levels)])})
    model = DecisionTreeRegressor(discount_levels_above=None).fit(X, np.arange(n_levels))
    prediction, _ = ReferenceEvaluator(export_onnx(model)).run(None, onnx_inputs(model, X))
    assert prediction.tolist() == list(range(n_levels))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("origin", ORIGINS)
def test_rows_on_thresholds(origin, dtype):
    model, _, rows = decimal_case(origin, dtype)
    leaves = model.apply(rows)
    assert np.array_equal(run(model, {"X": rows.to_numpy()}, dtype=dtype)["leaf"], leaves)
    assert np.array_equal(run(model, onnx_inputs(model, rows))["leaf"], leaves)
    reference = ReferenceEvaluator(export_onnx(model, dtype=dtype))
    assert np.array_equal(reference.run(["leaf"], {"X": rows[:200].to_numpy()})[0], leaves[:200])


def test_single_precision_leaves_dates_as_doubles():
    X = pd.DataFrame({"at": pd.date_range("2024", periods=50, freq="s"), "dose": 0.5})
    model = DecisionTreeRegressor().fit(X, np.arange(50))
    feed = onnx_inputs(model, X, dtype=np.float32)
    assert run(model, feed, dtype=np.float32)["prediction"].tolist() == list(range(50))


def test_single_precision_is_refused_where_it_is_too_coarse():
    model = DecisionTreeRegressor().fit(pd.DataFrame({"at": [1700000011, 1700000012]}), [0, 1])
    with pytest.raises(ValueError, match="too coarse for column 'at'"):
        export_onnx(model, dtype=np.float32)


def test_a_deep_tree_loads_on_a_small_stack():
    x = np.arange(3000.0)[:, None]
    model = DecisionTreeClassifier().fit(x, np.arange(3000) % 2)
    assert model.get_depth() == 2999
    earlier = threading.stack_size(512 * 1024)  # a thread's default on macOS
    try:
        with ThreadPoolExecutor(1) as pool:
            results = pool.submit(run, model, {"X": x}).result()
    finally:
        threading.stack_size(earlier)
    assert np.array_equal(results["leaf"], model.apply(x))


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_bushy_tree_in_pieces(depth, monkeypatch):
    monkeypatch.setattr("flatcart.export.onnx_graph._PIECE_DEPTH", depth)
    model, _, rows = case("classes")
    assert np.array_equal(run(model, onnx_inputs(model, rows))["leaf"], model.apply(rows))
