import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, inspection, model_selection
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_estimator

from flatcart import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

KINDS = [DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor]
X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = model_selection.train_test_split(X, y, random_state=0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
def test_check_estimator(kind):
    results = check_estimator(kind(), on_fail=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("kind", KINDS)
def test_parameters_and_defaults_are_scikit_learns(kind):
    theirs = getattr(sklearn.tree, kind.__name__)().get_params()
    theirs.pop("categorical_features", None)
    assert theirs.items() <= kind().get_params().items()


def test_clone_is_unfitted_and_equal():
    model = DecisionTreeClassifier(max_depth=2, class_weight={0: 2}).fit(X, y)
    twin = clone(model)
    assert twin.get_params() == model.get_params()
    assert not hasattr(twin, "tree_") and not hasattr(twin, "n_features_in_")
    assert is_classifier(twin) and is_regressor(DecisionTreeRegressor())


def test_pipeline():
    pipeline = make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=3)).fit(X, y)
    assert_array_equal(pipeline.predict(X), clone(pipeline[-1]).fit(X, y).predict(X))
    assert "DecisionTreeClassifier" in estimator_html_repr(pipeline)
    assert "DecisionTreeClassifier(max_depth=3)" in repr(pipeline)


@pytest.mark.slow
def test_grid_search_in_processes_matches_serial():
    serial, parallel = (
        model_selection.GridSearchCV(
            DecisionTreeClassifier(), {"max_depth": [1, 3]}, cv=3, n_jobs=n, error_score="raise"
        ).fit(X, y)
        for n in (1, 2)
    )
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (serial, parallel)))
    assert parallel.best_params_ == {"max_depth": 3}


def test_metadata_routing_of_sample_weight():
    weight = np.where(y == 0, 5.0, 1.0)
    train, test = np.arange(0, len(y), 2), np.arange(1, len(y), 2)
    model = DecisionTreeClassifier(max_depth=2)
    direct = clone(model).fit(X[train], y[train], weight[train])
    options = {"cv": [(train, test)], "params": {"sample_weight": weight}}
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        model.set_fit_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(sklearn.exceptions.UnsetMetadataPassedError):
            model_selection.cross_validate(model, X, y, **options)
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        routed = model_selection.cross_validate(model, X, y, **options)
        make_pipeline(model).fit(X[train], y[train], sample_weight=weight[train])
    assert_array_equal(model.predict_proba(X), direct.predict_proba(X))
    assert routed["test_score"][0] == direct.score(X[test], y[test], weight[test])


@pytest.mark.parametrize("meta", [ensemble.BaggingClassifier, ensemble.AdaBoostClassifier])
def test_ensembles_of_classifiers_beat_one_tree(meta):
    tree = DecisionTreeClassifier(max_depth=1 if meta is ensemble.AdaBoostClassifier else None)
    many = meta(tree, n_estimators=30, random_state=0).fit(X_train, y_train)
    assert many.score(X_test, y_test) > tree.fit(X_train, y_train).score(X_test, y_test)


@pytest.mark.parametrize("meta", [ensemble.BaggingRegressor, ensemble.AdaBoostRegressor])
def test_ensembles_of_regressors_beat_one_tree(meta):
    X, y = load_diabetes(return_X_y=True)
    tree = DecisionTreeRegressor(max_depth=6)
    many = meta(tree, n_estimators=30, random_state=0).fit(X[:300], y[:300])
    assert many.score(X[300:], y[300:]) > tree.fit(X[:300], y[:300]).score(X[300:], y[300:])


def test_calibration_lowers_log_loss():
    raw, calibrated = (
        log_loss(y_test, model.fit(X_train, y_train).predict_proba(X_test))
        for model in (DecisionTreeClassifier(), CalibratedClassifierCV(DecisionTreeClassifier()))
    )
    assert calibrated < raw / 2


def test_inspection_of_a_frame_with_text():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(300), "colour": rng.choice(["red", "blue"], 300)})
    target = np.where(frame.colour == "red", 4.0, 1.0)
    model = DecisionTreeRegressor().fit(frame, target)
    shuffled = inspection.permutation_importance(model, frame, target, random_state=0)
    assert shuffled.importances_mean[0] == 0 and shuffled.importances_mean[1] > 1
    curve = inspection.partial_dependence(model, frame, ["colour"], categorical_features=["colour"])
    assert_allclose(curve.average, [[1, 4]])
    assert_allclose(inspection.partial_dependence(model, frame, ["x"]).average, target.mean())


@pytest.mark.parametrize("selector", [SelectFromModel, RFE])
def test_feature_selection_finds_the_signal(selector):
    assert selector(DecisionTreeClassifier()).fit(X[:, :3], X[:, 1] > 20).get_support()[1]


def test_nothing_optional_is_imported():
    script = """
import sys, flatcart
optional = {"sklearn", "pandas", "polars", "pyarrow", "matplotlib", "tqdm", "narwhals"}
try:
    flatcart.DecisionTreeClassifier().predict([[0]])
except ValueError as error:
    assert "not fitted" in str(error) and isinstance(error, AttributeError)
assert flatcart.DecisionTreeClassifier().fit([[0], [1]], [3, 4]).predict([[1]]) == 4
print(sorted(optional & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.strip() == "[]", run.stderr
