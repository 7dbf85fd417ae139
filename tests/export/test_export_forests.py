"""A forest goes to ONNX whole. Every other export takes its trees one at a time."""

import numpy as np
import onnx
import onnxruntime
import pytest
from forest_cases import KINDS, fit_forest, listings
from onnx.reference import ReferenceEvaluator

import flatcart
from flatcart import RandomForestClassifier, RandomForestRegressor, export_onnx, onnx_inputs


def in_onnxruntime(graph, feed):
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, feed)


def in_reference(graph, feed):
    return ReferenceEvaluator(graph).run(None, feed)


def check(model, rows, run=in_onnxruntime, **options):
    graph = export_onnx(model, **options)
    onnx.checker.check_model(graph, full_check=True)
    expected = [model.predict(rows)]
    if hasattr(model, "classes_"):
        labels, fractions = expected[0].reshape(len(rows), -1).T, model.predict_proba(rows)
        pairs = zip(labels, fractions if type(fractions) is list else [fractions], strict=True)
        expected = [array for pair in pairs for array in pair]
    found = run(graph, onnx_inputs(model, rows, **options))
    for result, wanted in zip(found, [*expected, model.apply(rows)], strict=True):
        assert result.tolist() == wanted.tolist()


@pytest.mark.parametrize("run", [in_onnxruntime, in_reference])
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_onnx_gives_the_forests_own_answers(kind, n_outputs, run):
    rows = listings(100, seed=1)[0].replace({"Lima": "unseen"})
    check(fit_forest(kind, n_outputs, min_samples_leaf=3), rows, run)


@pytest.mark.parametrize("n_trees", [1, 2, 10])
def test_ties_and_lone_leaves_in_onnx(n_trees):
    X, y = np.arange(12.0)[:, None], np.arange(12) % 3
    for depth in None, 1:
        model = RandomForestClassifier(n_trees, max_samples=2, max_depth=depth, random_state=0)
        check(model.fit(X, y), X)


def test_float32_inputs_agree_or_the_column_is_named():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2)).round(2)
    model = RandomForestRegressor(5, random_state=0).fit(X[:500], X[:500].sum(axis=1))
    check(model, X.astype(np.float32), dtype=np.float32)
    X[:, 1] = 1.7e9 + rng.integers(5000, size=len(X))
    with pytest.raises(ValueError, match="too coarse for column 1"):
        export_onnx(model.fit(X, X[:, 1]), dtype=np.float32)


def test_a_forest_too_large_for_onnx_is_refused(monkeypatch):
    monkeypatch.setattr("flatcart.export.onnx._MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="2 GiB"):
        export_onnx(fit_forest("RandomForestRegressor"))


FOR_ONE_TREE = {
    "explain": lambda model: flatcart.explain(model, listings()[0].iloc[0]),
    **{
        name: getattr(flatcart, f"export_{name}")
        for name in ("dict", "graphviz", "html", "rules", "sql", "text")
    },
}


@pytest.mark.parametrize("name", FOR_ONE_TREE)
@pytest.mark.parametrize("kind", KINDS[:2])
def test_exports_of_one_tree_point_to_the_members(kind, name):
    model = fit_forest(kind, n_estimators=1, max_depth=3)
    with pytest.raises(TypeError, match=r"single tree.*model\.estimators_\["):
        FOR_ONE_TREE[name](model)
    assert any(column in str(FOR_ONE_TREE[name](model.estimators_[0])) for column in listings()[0])
