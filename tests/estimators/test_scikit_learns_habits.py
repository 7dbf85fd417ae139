"""What scripts written for scikit-learn's trees do besides fitting and predicting."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

import flatcart
from flatcart import DecisionTreeClassifier, DecisionTreeRegressor

FRAME = pd.DataFrame({"age": np.arange(40.0) % 8, "fare": np.arange(40.0)})
OLD = FRAME.age > 3
both_libraries = pytest.mark.parametrize("library", [sklearn.tree, flatcart.tree])


@pytest.mark.parametrize(
    "script",
    [
        "from flatcart.tree import *; names = vars()",
        "from flatcart import tree; names = {name: getattr(tree, name) for name in wanted}",
        "import flatcart; names = {name: getattr(flatcart.tree, name) for name in wanted}",
    ],
)
@pytest.mark.slow
def test_every_import_from_sklearn_tree_has_its_twin(script):
    check = "assert all(callable(names[name]) for name in wanted)"
    command = f"wanted = {sklearn.tree.__all__}\n{script}\n{check}"
    subprocess.run([sys.executable, "-c", command], check=True)


def test_flatcart_tree_holds_the_same_objects_as_flatcart():
    for name in set(sklearn.tree.__all__) - {"BaseDecisionTree"}:
        assert getattr(flatcart.tree, name) is getattr(flatcart, name)
    assert isinstance(flatcart.ExtraTreeRegressor(), flatcart.tree.BaseDecisionTree)
    assert not hasattr(flatcart.tree, "plot_trees")


@pytest.mark.parametrize("kind", [flatcart.ExtraTreeClassifier, flatcart.ExtraTreeRegressor])
def test_extra_trees_split_at_random(kind):
    first, again, other = (kind(random_state=seed).fit(FRAME, OLD) for seed in (0, 0, 1))
    assert first.score(FRAME, OLD) == 1
    assert first.tree_.threshold[0] == again.tree_.threshold[0] != other.tree_.threshold[0]
    assert repr(kind(splitter="best")) == f"{kind.__name__}(splitter='best')"


def test_shaps_kernel_explainer_takes_predict():
    shap = pytest.importorskip("shap")
    model = DecisionTreeRegressor().fit(FRAME, OLD)
    values = shap.KernelExplainer(model.predict, FRAME).shap_values(FRAME[3:5], silent=True)
    assert_allclose(values, [[-0.5, 0], [0.5, 0]], atol=1e-9)
    assert list(model.feature_names_in_) == ["age", "fare"]


def test_feature_names_can_be_set_and_removed():
    model = DecisionTreeClassifier().fit(FRAME.to_numpy(), OLD)
    model.feature_names_in_ = np.array(["age", "fare"])
    assert_array_equal(model.predict(FRAME[["fare", "age"]]), OLD)
    for names in ["age"], ["age", "age"]:
        with pytest.raises(ValueError, match="2 distinct names"):
            model.feature_names_in_ = names
    del model.feature_names_in_
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(model.predict(FRAME.add_prefix("new ")), OLD)


@both_libraries
def test_a_subclass_with_further_keywords(library):
    class Noted(library.DecisionTreeClassifier):
        def __init__(self, note="", **kwargs):
            super().__init__(**kwargs)
            self.note = note

    model = Noted("draft", max_depth=1).fit(FRAME, FRAME.age)
    assert (model.get_depth(), model.get_params()) == (1, {"note": "draft"})
    assert repr(clone(model)) == "Noted(note='draft')"


@both_libraries
def test_a_subclass_with_an_estimator_as_a_parameter(library):
    class Scaled(library.DecisionTreeClassifier):
        def __init__(self, scaler=None, max_depth=None):
            super().__init__(max_depth=max_depth)
            self.scaler = scaler

    model = Scaled().set_params(scaler__with_std=False, scaler=StandardScaler())
    assert model.get_params()["scaler__with_std"] is False
    assert list(model.get_params(deep=False)) == ["max_depth", "scaler"]
    assert repr(model) == "Scaled(scaler=StandardScaler(with_std=False))"
    search = GridSearchCV(model, {"scaler__with_mean": [False]}, cv=2).fit(FRAME, OLD)
    assert search.best_estimator_.scaler.with_mean is False


@both_libraries
def test_the_settings_for_display_are_followed(library):
    model = library.DecisionTreeClassifier().fit(FRAME, OLD)
    with sklearn.config_context(display="text", print_changed_only=False):
        assert not hasattr(model, "_repr_html_")
        assert "max_depth=None" in repr(model)
    assert "<div" in model._repr_html_()


def test_scikit_learns_exports_draw_the_truth_or_nothing():
    numeric = DecisionTreeClassifier().fit(FRAME, OLD)
    assert "x[0] <= 3.5" in sklearn.tree.export_graphviz(numeric)
    for export in sklearn.tree.export_text, sklearn.tree.plot_tree:
        with pytest.raises(TypeError, match="must be an instance of"):
            export(numeric)
    categorical = DecisionTreeClassifier().fit(pd.DataFrame({"sex": ["f", "m"] * 2}), [0, 1] * 2)
    with pytest.raises(TypeError, match=r"flatcart\.export_graphviz"):
        sklearn.tree.export_graphviz(categorical)
    assert np.isnan(categorical.tree_.threshold[0])
