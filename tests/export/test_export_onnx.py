"""The graph runs in onnxruntime, and gives the model's own answers."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse
from export.export_cases import NAMES, as_number, case, records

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


def test_a_tree_too_deep_for_the_runtime_is_refused():
    x = np.arange(2100)
    with pytest.raises(ValueError, match="too deep"):
        export_onnx(DecisionTreeClassifier().fit(x[:, None], x % 2))
